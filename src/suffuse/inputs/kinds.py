"""What kind of thing a column holds, and its values in that kind's type."""

from collections.abc import Callable, Mapping
from dataclasses import dataclass
from typing import Any

import numpy as np
import polars as pl

from suffuse.errors import InputError, counted, show, warn
from suffuse.tables.spelling import MISSING_WORDS
from suffuse.tables.table import Batch, Table

KINDS = ("number", "date", "boolean", "category", "text", "vector", "ignore")
_TRUTHS = {"true": 1.0, "false": 0.0, "yes": 1.0, "no": 0.0, "1": 1.0, "0": 0.0}
_NUMBER = r"^[+-]?(([0-9][0-9.,]*|[.,][0-9]+)(e[+-]?[0-9]+)?|inf(inity)?)$"
_SPACED_NUMBER = r"^[+-]?[0-9]{1,3}([ '][0-9]{3})+([.,][0-9]+)?$"
_UNITS = r"^[$€£¥] ?| ?[%$€£¥]$"
_DAYS = ("%Y-%m-%d", "%Y/%m/%d", "%d/%m/%Y", "%m/%d/%Y", "%d.%m.%Y", "%d-%m-%Y", "%d %b %Y", "%b %d, %Y")
_TIMES = ("", " %H:%M", " %H:%M:%S%.f", "T%H:%M:%S%.f", "T%H:%M:%S%.f%#z", " %H:%M:%S%.f%#z")
_MOST_NAMED = 20  # columns of a kind, in a summary
# A column with this share of numbers is one of numbers, with slips; so is one with this many, and a single slip.
_MOSTLY, _LEAST_NUMBERS = 0.9, 4
_FEW_INTEGERS = 32  # Up to this many distinct ones may be codes; more are counts or measures.
_PROSE_WORDS = 2.5  # in the mean cell; a name has fewer


@dataclass(frozen=True)
class Parsed:
    """`values` are a series of floats, strings or arrays, with null for a gap; or a matrix."""

    name: str
    kind: str
    values: Any
    parser: str  # the kind whose parser read the cells: whole numbers may be guessed to be a category
    reason: str = ""  # why it has the kind "ignore"


def _as_text(cells: pl.Series) -> pl.Series:
    if cells.dtype == pl.List(pl.String):
        return cells.list.join(" ")
    if cells.dtype.is_nested() or cells.dtype in (pl.Object, pl.Binary, pl.Duration):
        return pl.Series([None if cell is None else str(cell) for cell in cells.to_list()], dtype=pl.String)
    return cells.cast(pl.String)


def _where(kept: pl.Series, values: pl.Series) -> pl.Series:
    return pl.select(pl.when(kept).then(values)).to_series()


def seconds_of(moments: pl.Series) -> pl.Series:
    """Whatever the type's own unit, so that a saved model reads any of them."""
    if moments.dtype in (pl.Time, pl.Duration):
        return moments.cast(pl.Duration("us")).to_physical() / 1e6
    return moments.dt.epoch("us") / 1e6


class _Column:
    """Each `as_` method gives the values in one kind, or None if they are not of that kind."""

    def __init__(self, table: Table, batch: Batch, position: int) -> None:
        self.table = table
        self.batch = batch
        self.cells = batch.columns[position]
        self.described = table.describe(position)
        if self.cells.dtype == pl.Object:
            self.cells = _from_objects(self.cells)
        if self.cells.dtype in (pl.String, pl.Categorical, pl.Enum):
            text = self.cells.cast(pl.String).str.normalize("NFKC").str.strip_chars().str.to_lowercase()
            self.cells = _where(~text.is_in(MISSING_WORDS), text)

    def as_boolean(self) -> pl.Series | None:
        if self.cells.dtype == pl.Boolean or (
            self.cells.dtype.is_numeric() and (self.cells * (self.cells - 1) == 0).all()
        ):
            return self.cells.cast(pl.Float64)
        if self.cells.dtype == pl.String and self.cells.drop_nulls().is_in(list(_TRUTHS)).all():
            return self.cells.replace_strict(_TRUTHS, return_dtype=pl.Float64)
        return None

    def as_number(self) -> pl.Series | None:
        if self.cells.dtype.is_numeric() or self.cells.dtype == pl.Boolean:
            return self.cells.cast(pl.Float64).fill_nan(None)
        if self.cells.dtype != pl.String:
            return None
        text = self.cells.str.replace(_UNITS, "")
        text = _where(text.str.contains(_SPACED_NUMBER), text.str.replace_all("[ ']", "")).fill_null(text)
        numeric = text.str.contains(_NUMBER) & ~text.str.contains(r"\..*\.[0-9]{4}$|\.[0-9]{1,2}\.")
        if numeric.sum() < min(_MOSTLY * text.count(), max(text.count() - 1, _LEAST_NUMBERS)):
            return None
        if len(slips := (~numeric).arg_true()):
            warn(
                f"{self.table.place(self.batch, slips[0])}: {show(text[slips[0]])} is not a number, as the rest of "
                f"{self.described} is. It was read as a gap ({counted(len(slips), 'cell')} in all)."
            )
        places, values = numeric.arg_true(), np.full(len(text), np.nan)
        numbers = Batch(self.batch.lines.gather(places), [text.gather(places)])
        values[places] = self.table.numbers(numbers, 0, f"value in {self.described}")
        return pl.Series(values, nan_to_null=True)

    def as_date(self) -> pl.Series | None:
        if self.cells.dtype.is_temporal():
            return seconds_of(self.cells)
        if self.cells.dtype != pl.String or not self.cells.str.contains(r"[0-9]{4}").all():
            return None
        text = self.cells.str.to_uppercase()
        for form in (day + time for day in _DAYS for time in _TIMES):
            if not text.drop_nulls().head(20).str.to_datetime(form, strict=False).has_nulls():
                moments = text.str.to_datetime(form, strict=False)
                if moments.count() == text.count():
                    return seconds_of(moments)
        return None

    def as_vector(self) -> pl.Series | None:
        lists = self.cells
        if lists.dtype == pl.String and lists.str.contains(r"^\[[-+0-9.e,\s]+\]$").all():
            lists = lists.str.extract_all(r"[-+0-9.e]+").cast(pl.List(pl.Float32), strict=False)
        if not isinstance(lists.dtype, pl.List | pl.Array) or not lists.dtype.inner.is_numeric():
            return None
        lists = lists.cast(pl.List(pl.Float32))
        lengths = lists.drop_nulls().list.len().unique().sort()
        if len(lengths) > 1:
            raise InputError(
                f"{self.table.origin}: the vectors in {self.described} have lengths from {lengths[0]} to "
                f"{lengths[-1]}. Give them one length, or the column the kind text in `kinds`."
            )
        return lists.list.to_array(lengths[0]) if len(lengths) and lengths[0] else None

    def as_category(self) -> pl.Series:
        numbers = self.cells.dtype.is_float() and (self.cells.fill_nan(None) % 1 == 0).all()
        return _as_text(self.cells.cast(pl.Int64, strict=False) if numbers else self.cells).str.strip_suffix(
            "."
        )

    def guess(self) -> tuple[str, pl.Series, str]:
        if not self.cells.count():
            return "ignore", self.cells, "empty"
        # A leading zero marks a code, such as a postal one.
        is_code = self.cells.dtype == pl.String and self.cells.str.contains("^0[0-9]+$").any()
        for kind in ("boolean", "vector", "date", *["number"] * (not is_code)):
            if (values := self.parser(kind)()) is not None:
                return _guess_number(values) if kind == "number" else (kind, values, "")
        return _guess_text(_as_text(self.cells), tags=self.cells.dtype.is_nested())

    def parser(self, kind: str) -> Callable[[], pl.Series | None]:
        return {
            "number": self.as_number,
            "date": self.as_date,
            "boolean": self.as_boolean,
            "vector": self.as_vector,
        }.get(kind, self.as_category)


def _from_objects(cells: pl.Series) -> pl.Series:
    """Python objects in the Polars type that holds them all, or else as text."""
    items = [cell.tolist() if isinstance(cell, np.ndarray) else cell for cell in cells]
    try:
        typed = pl.Series(items, strict=False)
    except (TypeError, ValueError, OverflowError, pl.exceptions.PolarsError):
        return _as_text(cells)
    return typed if typed.dtype != pl.Object and typed.count() == cells.count() else _as_text(cells)


def _guess_number(values: pl.Series) -> tuple[str, pl.Series, str]:
    known = values.drop_nulls().to_numpy()
    if not len(known) or not np.isfinite(known).all() or (known % 1).any():
        return "number", values, ""
    distinct = np.unique(known)
    if set(distinct[:3]) == {0, 1}:
        return "boolean", values, ""
    if len(distinct) == len(values) == np.ptp(distinct) + 1 > _FEW_INTEGERS:
        return "ignore", values, "it numbers the rows"
    few = len(distinct) <= min(_FEW_INTEGERS, len(known) / 5)
    return "category" if few else "number", values, ""


def _guess_text(text: pl.Series, *, tags: bool) -> tuple[str, pl.Series, str]:
    known = text.drop_nulls()
    distinct = known.n_unique()
    words = known.str.count_matches(r"\w+").to_numpy().mean()
    spaced = known.str.contains(r"[\s,;|]").to_numpy().mean() > 0.5
    if tags or (spaced and words >= _PROSE_WORDS and distinct > len(known) / 5):
        return "text", text, ""
    if distinct == len(known) > 2:
        return "ignore", text, "a different value in each row"
    return "category", text.str.strip_suffix("."), ""


def parse_column(
    table: Table, batch: Batch, position: int, kind: str | None, *, keep: bool = False
) -> Parsed:
    """By the `kind` that the user gave, or else by a guess. With `keep`, a constant column is not left out."""
    name = table.header[position] if table.header else str(position + 1)
    if kind == "ignore":
        return Parsed(name, kind, batch.columns[position], kind, "as asked")
    column, reason = _Column(table, batch, position), ""
    if kind is None:
        kind, values, reason = column.guess()
    elif keep and not column.cells.count():
        values = column.cells.cast(pl.String if kind in ("category", "text") else pl.Float64)
    elif (found := column.parser(kind)()) is None:
        example = next(iter(batch.columns[position].drop_nulls()), None)
        raise InputError(
            f"{table.origin}: {column.described} cannot be read as kind {kind}. It has values such as {show(example)}."
        )
    else:
        values = found
    parser = "number" if values.dtype.is_float() and kind == "category" else kind
    if kind != "ignore" and not keep and values.eq_missing(values.head(1)).all():
        kind, reason = "ignore", "constant"
    return Parsed(name, kind, values, parser, reason)


def describe_kinds(kinds: Mapping[str, str]) -> str:
    """Kind by kind, with the columns that were read so."""
    parts = []
    for kind in dict.fromkeys(kinds.values()):
        names = [name for name, own in kinds.items() if own == kind]
        more = f" and {len(names) - _MOST_NAMED:,} more" * (len(names) > _MOST_NAMED)
        parts.append(f"{kind}: {', '.join(names[:_MOST_NAMED])}{more}")
    return "; ".join(parts)
