"""A parser for each kind of column. It gives a cell's value, or null where the cell is not of that kind."""

from collections.abc import Callable
from contextlib import suppress
from functools import partial

import numpy as np
import polars as pl

from suffuse.errors import show, warn
from suffuse.graph.spelling import MISSING_WORDS
from suffuse.read.table import Batch, Table

_TRUTHS = {"true": 1.0, "false": 0.0, "yes": 1.0, "no": 0.0, "1": 1.0, "0": 0.0}
_NUMBER = r"^[+-]?((\d+([.,]\d*)?|[.,]\d+)(e[+-]?\d+)?|\d{1,3}(,\d{3})+(\.\d+)?|\d{1,3}(\.\d{3})+(,\d+)?|inf(inity)?)$"
_VECTOR = r"^[\[({].*[\])}]$|^[^\s,;]+(\s*[,;]\s*[^\s,;]+)+$"
# Where two formats fit equally, the earlier wins.
_DAYS = (
    *("%Y-%m-%d", "%Y/%m/%d"),
    *(
        day + year
        for day in ("%d/%m/", "%m/%d/", "%d.%m.", "%d-%m-", "%m-%d-", "%d-%b-")
        for year in ("%Y", "%y")
    ),
    *("%d %B %Y", "%B %d, %Y", "%B %d %Y"),
)
_CLOCKS = (
    "",
    *(f"{mark}%H:%M{rest}" for mark in " T" for rest in (":%S%.f", "", ":%S%.f%#z", "%#z", ":%S%.f %#z")),
    *(" %I:%M %p", " %I:%M:%S %p"),
)
_YEAR_1000 = -30_610_224_000  # in seconds; an earlier date is a year of two digits, misread
_SAMPLED = 10_000  # distinct days; enough to choose a format


def where(kept: pl.Series, values: pl.Series) -> pl.Series:
    return pl.select(pl.when(kept).then(values)).to_series()


def as_text(cells: pl.Series) -> pl.Series:
    if cells.dtype == pl.List(pl.String):
        return cells.list.join(" ")
    if cells.dtype.is_nested() or cells.dtype in (pl.Object, pl.Binary, pl.Duration):
        return pl.Series([None if cell is None else str(cell) for cell in cells.to_list()], dtype=pl.String)
    return cells.cast(pl.String)


def _from_objects(cells: pl.Series) -> pl.Series:
    """Python objects in the Polars type that holds them all, or else as text."""
    items = [cell.tolist() if isinstance(cell, np.ndarray) else cell for cell in cells]
    with suppress(TypeError, ValueError, OverflowError, pl.exceptions.PolarsError):
        typed = pl.Series(items, strict=False)
        if typed.dtype != pl.Object and typed.count() == cells.count():
            return typed
    return as_text(cells)


def tidied(cells: pl.Series) -> pl.Series:
    """With text in one form and case, and with null for a gap however it was written."""
    cells = _from_objects(cells) if cells.dtype == pl.Object else cells
    if cells.dtype not in (pl.String, pl.Categorical, pl.Enum):
        return cells.fill_nan(None) if cells.dtype.is_float() else cells
    text = cells.cast(pl.String).str.normalize("NFKC").str.strip_chars().str.to_lowercase()
    return where(~text.is_in(MISSING_WORDS), text)


def _nothing(cells: pl.Series) -> pl.Series:
    return pl.repeat(None, len(cells), dtype=pl.Float64, eager=True)


def seconds_of(moments: pl.Series) -> pl.Series:
    """Since 1970, whatever the type's own unit. A time without a zone counts as UTC."""
    if moments.dtype in (pl.Time, pl.Duration):
        return moments.cast(pl.Duration("us")).to_physical() / 1e6
    return moments.dt.epoch("us") / 1e6


def _dates_in(text: pl.Series, day: str) -> pl.Series:
    """Each way of writing the time of day is tried on the cells that are still unread."""
    found = np.full(len(text), np.nan)
    unread = np.flatnonzero(text.is_not_null().to_numpy())
    for clock in _CLOCKS:
        if len(unread):
            seconds = seconds_of(
                text.gather(unread).str.to_datetime(day + clock, strict=False, time_unit="us")
            )
            found[unread] = where(seconds > _YEAR_1000, seconds).to_numpy()
            unread = unread[np.isnan(found[unread])]
    return pl.Series(found, nan_to_null=True)


class Parsers:
    """For one column, whose cells may come in batches. Each method takes `tidied` cells."""

    def __init__(self, table: Table, position: int) -> None:
        self.table, self.described = table, table.describe(position)
        self._day: str | None = None

    def boolean(self, cells: pl.Series, lines: pl.Series) -> pl.Series:
        if cells.dtype == pl.String:
            return cells.replace_strict(_TRUTHS, default=None, return_dtype=pl.Float64)
        numbers = self.number(cells, lines)
        return where(numbers * (numbers - 1) == 0, numbers)

    def number(self, cells: pl.Series, lines: pl.Series) -> pl.Series:
        if cells.dtype.is_numeric() or cells.dtype == pl.Boolean:
            return cells.cast(pl.Float64)
        if cells.dtype != pl.String:
            return _nothing(cells)
        text = cells.str.replace("\u2212", "-").str.replace(r"^\((.*)\)$", "-$1")
        text = text.str.replace_all(r" ?[%\p{Sc}] ?", "")
        spaced = text.str.contains(r"^[+-]?\d{1,3}([ '\u2019]\d{3})+([.,]\d+)?$")
        text = where(spaced, text.str.replace_all("[ '\u2019]", "")).fill_null(text)
        text = where(text.str.contains(_NUMBER), text)
        if 2 * text.count() < cells.count():  # So few numbers raise no question of their decimal mark.
            return text.cast(pl.Float64, strict=False)
        return self.table.with_decimal_points(Batch(lines, [text]), text).cast(pl.Float64, strict=False)

    def _choose_day(self, text: pl.Series, lines: pl.Series) -> str:
        distinct = text.drop_nulls().str.extract(r"^(.*?)([ T]\d{1,2}:.*)?$").unique(maintain_order=True)
        sample = distinct.gather_every(1 + len(distinct) // _SAMPLED)
        read = partial(sample.str.to_datetime, strict=False, time_unit="us")
        found = {day: where((each := seconds_of(read(day))) > _YEAR_1000, each) for day in _DAYS}
        best, *rivals = (
            day for day in _DAYS if found[day].count() == max(map(pl.Series.count, found.values()))
        )
        if 2 * found[best].count() > len(sample) and any(
            not found[day].equals(found[best]) for day in rivals
        ):
            first = text.is_not_null().arg_true()[0]
            warn(
                f"{self.table.place(Batch(lines, []), first)}: {show(text[first])} in {self.described} was read with "
                "the day first, but the month could be. To settle it, write the dates as 2024-12-31."
            )
        return best

    def date(self, cells: pl.Series, lines: pl.Series) -> pl.Series:
        if cells.dtype.is_temporal():
            return seconds_of(cells)
        if cells.dtype != pl.String or not cells.str.contains(r"\d[-/., ]+\w+[-/., ]+\d|\d,? \d{4}").any():
            return _nothing(cells)
        text = cells.str.to_uppercase().str.replace(r" ?(UTC|GMT)$|(\d)Z$", "${2}")
        self._day = self._day or self._choose_day(text, lines)
        return _dates_in(text, self._day)

    def vector(self, cells: pl.Series, lines: pl.Series) -> pl.Series:
        """Of the commonest length."""
        if cells.dtype == pl.String:
            parts = where(cells.str.contains(_VECTOR), cells).str.extract_all(r"[^\s,;\[\](){}]+")
            numbers = parts.cast(pl.List(pl.Float32), strict=False)
            cells = where(
                (numbers.list.drop_nulls().list.len() == parts.list.len()) & (parts.list.len() > 1), numbers
            )
        if not isinstance(cells.dtype, pl.List | pl.Array) or not cells.dtype.inner.is_numeric():
            return _nothing(cells)
        lists = cells.cast(pl.List(pl.Float32))
        if not (length := max(lists.list.len().drop_nulls().mode(), default=0)):
            return _nothing(cells)
        return where(lists.list.len() == length, lists).list.to_array(length)

    def category(self, cells: pl.Series, lines: pl.Series) -> pl.Series:
        whole = cells.dtype.is_float() and (cells % 1 == 0).all()
        return as_text(cells.cast(pl.Int64, strict=False) if whole else cells).str.strip_suffix(".")

    def text(self, cells: pl.Series, lines: pl.Series) -> pl.Series:
        return as_text(cells)

    def of(self, kind: str) -> Callable[[pl.Series, pl.Series], pl.Series]:
        return getattr(self, kind)
