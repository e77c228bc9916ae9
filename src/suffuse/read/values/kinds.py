"""What kind of thing a column holds. The kind that nine cells in ten fit wins, and the other cells are gaps."""

from collections.abc import Mapping
from dataclasses import dataclass
from typing import Any

import numpy as np
import polars as pl

from suffuse.engine.arrays import Mask
from suffuse.errors import InputError, collecting_warnings, counted, show, warn
from suffuse.graph.spelling import UNSPACED_SCRIPTS
from suffuse.read.columns import names_a_reference
from suffuse.read.table import Batch, Table
from suffuse.read.values.cells import as_text, tidied
from suffuse.read.values.dates import DATE_LIKE, GIVE_THE_FORMAT, by_format
from suffuse.read.values.parsers import Parsers

KINDS = ("number", "date", "boolean", "category", "text", "vector", "ignore")
_TRIED = ("boolean", "date", "number", "vector")  # Among those that fit equally many cells, the earlier wins.
_MOSTLY, _LEAST_FITTING = 0.9, 4  # In a short column, all cells but one will do, if they are so many.
_SAMPLED = 2000  # cells; enough to choose a kind
_MOST_NAMED = 20  # columns of a kind, in a summary
# Up to so many distinct integers may be codes; and so may more, if they are scattered and each is on several rows.
_FEW_INTEGERS, _MOST_CODES, _ROWS_A_CODE = 60, 500, 5
_LONGEST_TIME = 48  # characters, with the name of a zone
_PROSE_WORDS = 2.5  # in the mean cell; a name has fewer


@dataclass(frozen=True)
class Parsed:
    """`values` are a series of floats, strings or arrays, with null for a gap; or a matrix."""

    name: str
    kind: str
    values: Any
    parser: str  # the kind whose parser read the cells: whole numbers may be guessed to be a category
    reason: str = ""  # why it has the kind "ignore"
    is_named: bool = False  # The user named it, so it is never left out.
    listed: Mask | None = None  # the nodes that its table has a row for, once it is matched to a graph


def fits(n_read: int, n_filled: int) -> bool:
    return n_read >= min(_MOSTLY * n_filled, max(n_filled - 1, _LEAST_FITTING))


def _are_codes(cells: pl.Series) -> bool:
    """Digits of one length, some with a leading zero, as postal codes are."""
    if cells.dtype != pl.String or not cells.str.contains(r"^0\d+$").any():
        return False
    length = cells.str.len_bytes().mode().max()
    return fits(int(cells.str.contains(rf"^\d{{{length!s}}}$").sum()), len(cells))


def _is_prose(text: pl.Series) -> bool:
    words = text.str.count_matches(rf"[{UNSPACED_SCRIPTS}]{{1,2}}|\w+").to_numpy().mean()
    spaced = text.str.contains(rf"[\s,;|{UNSPACED_SCRIPTS}]").to_numpy().mean() > 0.5
    return bool(spaced and words >= _PROSE_WORDS and text.n_unique() > len(text) / 5)


def _are_plain_numbers(cells: pl.Series) -> bool:
    """The usual column needs no trial of each parser, which counts in a wide table."""
    if cells.dtype.is_numeric() or cells.dtype in (pl.Time, pl.Duration):
        return bool(cells.count()) and not (cells.dtype.is_float() and cells.is_nan().all())
    if cells.dtype != pl.String:
        return False
    sample = cells.gather_every(1 + len(cells) // _SAMPLED)
    return 0 < sample.count() == sample.str.contains(r"^-?(0|[1-9]\d*)(\.\d+)?(e-?\d+)?$").sum()


def guess_parser(table: Table, batch: Batch, position: int) -> str | None:
    """From a sample of the cells. None, if they are all gaps."""
    if _are_plain_numbers(batch.columns[position]):
        return "number"
    if batch.columns[position].dtype == pl.Datetime:  # It may be too large to spell.
        return "date"
    filled = batch.columns[position].is_not_null().arg_true()
    for stride in dict.fromkeys([1 + len(filled) // _SAMPLED, 1]):
        rows = filled.gather_every(stride)
        cells = tidied(batch.columns[position].gather(rows))
        if cells.count():
            break
    else:
        return None
    lines = batch.lines.gather(rows).filter(cells.is_not_null())
    cells = cells.drop_nulls()
    parsers = Parsers(table, position, is_strict=False)
    with collecting_warnings():  # They come again when the whole column is read.
        counts = {kind: parsers.of(kind)(cells, lines).count() for kind in _TRIED}
    best = max(counts, key=counts.__getitem__)
    if fits(counts[best], len(cells)) and not (best == "number" and _are_codes(cells)):
        # Past the sample, a count that is mostly 0 or 1 may be 2.
        return (
            "number"
            if best == "boolean" and counts["number"] == len(cells) and cells.dtype != pl.Boolean
            else best
        )
    return "text" if cells.dtype.is_nested() or _is_prose(as_text(cells)) else "category"


class ColumnReader:
    """Reads a column's cells with one parser, batch by batch, and keeps count of those that do not fit."""

    def __init__(self, table: Table, position: int, parser: str) -> None:
        self.table = table
        self.parser = parser
        self._parsers = Parsers(table, position)
        self._n_read = self._n_misfits = 0
        self._first_misfit = ""

    def read(self, raw: pl.Series, lines: pl.Series) -> pl.Series:
        table = self.table
        values = self._parsers.of(self.parser)(raw if self.parser == "number" else tidied(raw), lines)
        cells = raw if values.count() == raw.count() else tidied(raw)
        if len(misfits := (values.is_null() & cells.is_not_null()).arg_true()) and not self._n_misfits:
            self._first_misfit = (
                f"{table.place(Batch(lines, []), misfits[0])}: {show(raw[[misfits[0]]].to_list()[0])}"
            )
        self._n_read = self._n_read + values.count()
        self._n_misfits = self._n_misfits + len(misfits)
        return values

    def report(self, *, strict: bool = False) -> None:
        """Of the cells that did not fit: an error if they are many, or if it is `strict`; and else a warning."""
        if not self._n_misfits:
            return
        described = self._parsers.described
        if strict or not fits(self._n_read, self._n_read + self._n_misfits):
            raise InputError(
                f"{self._first_misfit} is not a {self.parser}, so {described} cannot be read as kind {self.parser}."
            )
        warn(
            f"{self._first_misfit} is not a {self.parser}, as the rest of {described} is. "
            f"It was read as a gap ({counted(self._n_misfits, 'cell')} in all)."
        )


def _kind_of_numbers(values: pl.Series) -> tuple[str, str]:
    known = values.drop_nulls().to_numpy()
    if not np.isfinite(known).all() or (known % 1).any():
        return "number", ""
    distinct, counts = np.unique(known, return_counts=True)
    if set(distinct[:3]) == {0, 1}:
        return "boolean", ""
    if len(distinct) == len(values) == np.ptp(distinct) + 1 > _FEW_INTEGERS:
        return "ignore", "it numbers the rows"
    scattered = np.ptp(distinct) > 2 * len(distinct) and fits((counts >= _ROWS_A_CODE).sum(), len(counts))
    are_codes = len(distinct) <= min(_MOST_CODES if scattered else _FEW_INTEGERS, len(known) / _ROWS_A_CODE)
    return "category" if are_codes else "number", ""


def guessed_kind(parser: str, values: pl.Series) -> tuple[str, str]:
    """What the values of a parser that nobody asked for are best used as; and for "ignore", why."""
    if parser == "number":
        return _kind_of_numbers(values)
    if parser == "category" and values.drop_nulls().n_unique() == values.count() > 2:
        return "ignore", "a different value in each row"
    return parser, ""


def refuse_unread_numbers(table: Table, position: int, parser: str, values: pl.Series, advice: str) -> None:
    """Numbers or dates in a spelling that no rule reads would pass for ids or for a category, and say nothing."""
    if parser not in ("category", "text") or 2 * values.n_unique() < values.count():
        return
    cells = values.drop_nulls().head(_SAMPLED)
    is_time = (
        cells.str.contains(DATE_LIKE)
        & cells.str.contains(r"\d:\d\d")
        & (cells.str.len_chars() < _LONGEST_TIME)
    )
    if 2 * is_time.sum() > len(cells) > _LEAST_FITTING:
        raise InputError(
            f"{table.origin}: {table.describe(position)} holds times such as {show(cells[0])}. "
            f"{GIVE_THE_FORMAT} Or {advice}."
        )
    amounts = cells.filter(cells.str.contains(r"^[^\w]{0,3}\d[\d,]*([.,]\d+ ?[^\d\s]{0,8}| [^\d\s]{1,3})$"))
    if 2 * len(amounts) > len(cells) > _LEAST_FITTING:
        odd = cells.filter(cells.cast(pl.Float64, strict=False).is_null()).first()
        raise InputError(
            f"{table.origin}: {table.describe(position)} is mostly digits, but {show(odd)} cannot be read as a "
            f"number. Write plain numbers, or {advice}."
        )


def parse_column(
    table: Table, batch: Batch, position: int, kind: str | None, *, keep: bool = False
) -> Parsed:
    """By the `kind` that the user gave, or else by a guess. With `keep`, a constant column is not left out."""
    name, cells = table.name_of(position), by_format(batch.columns[position], table.time_format)
    batch = Batch(batch.lines, [*batch.columns[:position], cells])
    asked, parser = kind is not None, kind or guess_parser(table, batch, position)
    if parser is None or parser == "ignore":
        return Parsed(name, "ignore", cells, "ignore", "empty" if parser is None else "as asked")
    reader = ColumnReader(table, position, parser)
    values = reader.read(cells, batch.lines)
    reader.report()
    if not kind:
        refuse_unread_numbers(table, position, parser, values, "give its kind with `kinds`")
    kind, reason = (kind, "") if kind else guessed_kind(parser, values)
    if (
        not asked
        and names_a_reference(name)
        and kind in ("number", "category")
        and 2 * values.n_unique() > values.count() > _FEW_INTEGERS
    ):
        kind, reason = "ignore", "an id"
    if kind != "ignore" and not keep and values.eq_missing(values.head(1)).all():
        kind, reason = "ignore", "constant"
    return Parsed(name, kind, values, parser, reason)


def describe_kinds(kinds: Mapping[str, str]) -> str:
    """Kind by kind, with the columns that were read so."""
    parts = []
    for kind in dict.fromkeys(kinds.values()):
        names = [name for name, own in kinds.items() if own == kind]
        more = f" and {len(names) - _MOST_NAMED:,} more" if len(names) > _MOST_NAMED else ""
        parts.append(f"{kind}: {', '.join(names[:_MOST_NAMED])}{more}")
    return "; ".join(parts)
