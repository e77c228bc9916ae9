"""A parser for each kind of column. It gives a cell's value, or null where the cell is not of that kind."""

from collections.abc import Callable
from dataclasses import replace

import polars as pl

from suffuse.errors import show
from suffuse.read.table import Batch, Table
from suffuse.read.values.cells import as_text, nothing, tidied, where
from suffuse.read.values.dates import DATE_LIKE, order_refusal, read_dates
from suffuse.read.values.numbers import parse_numbers
from suffuse.read.values.words import truths

_VECTOR = r"^[\[({].*[\])}]$|^[^\s,;]+(\s*[,;]\s*[^\s,;]+)+$"


class Parsers:
    """For one column, whose cells may come in batches. Each method takes `tidied` cells."""

    def __init__(self, table: Table, position: int, *, is_strict: bool = True) -> None:
        """To guess a kind, it is not strict: it works on a copy of the table, and leaves doubts open."""
        self.table = table if is_strict else replace(table)
        self.described = table.describe(position)
        self.is_strict = is_strict

    def boolean(self, cells: pl.Series, lines: pl.Series) -> pl.Series:
        if cells.dtype == pl.Boolean:
            return cells.cast(pl.Float64)
        return (
            truths(as_text(cells)) if cells.dtype == pl.String or cells.dtype.is_numeric() else nothing(cells)
        )

    def number(self, cells: pl.Series, lines: pl.Series) -> pl.Series:
        return parse_numbers(self.table, cells, lines)

    def date(self, cells: pl.Series, lines: pl.Series) -> pl.Series:
        """A column that proves an order settles it for the table. One that only sorts the rows needs none."""
        if cells.dtype == pl.String:
            cells = where(cells.str.contains(DATE_LIKE), cells)
        if not cells.count() or not (cells.dtype == pl.String or cells.dtype.is_temporal()):
            return nothing(cells)
        dates = read_dates(cells)
        orders = [order for order in dates.readings if order == self.table.date_order] or list(dates.readings)
        if len(dates.readings) == 1:
            self.table.date_order = self.table.date_order or orders[0]
        elif (
            dates.in_doubt
            and self.is_strict
            and len({dates.readings[each].argsort(kind="stable").tobytes() for each in orders}) > 1
        ):
            first = cells.is_not_null().arg_true()[0]
            raise order_refusal(f"{show(cells[first])} ({self.table.place(Batch(lines, []), first)})", orders)
        return pl.Series(dates.readings[orders[0]], nan_to_null=True)

    def vector(self, cells: pl.Series, lines: pl.Series) -> pl.Series:
        """Of the commonest length."""
        if cells.dtype == pl.String:
            parts = where(cells.str.contains(_VECTOR), cells).str.extract_all(r"[^\s,;\[\](){}]+")
            numbers = parts.cast(pl.List(pl.Float32), strict=False)
            cells = where(
                (numbers.list.drop_nulls().list.len() == parts.list.len()) & (parts.list.len() > 1), numbers
            )
        if not isinstance(cells.dtype, pl.List | pl.Array) or not cells.dtype.inner.is_numeric():
            return nothing(cells)
        lists = cells.cast(pl.List(pl.Float32))
        if not (length := max(lists.list.len().drop_nulls().mode(), default=0)):
            return nothing(cells)
        return where(lists.list.len() == length, lists).list.to_array(length)

    def category(self, cells: pl.Series, lines: pl.Series) -> pl.Series:
        whole = cells.dtype.is_float() and (cells % 1 == 0).all()
        return as_text(cells.cast(pl.Int64, strict=False) if whole else cells).str.strip_suffix(".")

    def text(self, cells: pl.Series, lines: pl.Series) -> pl.Series:
        return as_text(cells)

    def of(self, kind: str) -> Callable[[pl.Series, pl.Series], pl.Series]:
        return getattr(self, kind)


def yeses_among(cells: pl.Series) -> pl.Series | None:
    """Mark the cells that say yes. None, unless all say yes or no and both occur."""
    if cells.dtype.is_nested():
        return None
    words = as_text(tidied(cells))
    said = truths(words)
    return (
        (said == 1).fill_null(False)
        if said.count() == words.count() and said.drop_nulls().n_unique() == 2
        else None
    )
