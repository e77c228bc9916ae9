"""A parser for each kind of column. It gives a cell's value, or null where the cell is not of that kind."""

from collections.abc import Callable
from contextlib import suppress
from dataclasses import replace

import numpy as np
import polars as pl

from suffuse.errors import show
from suffuse.graph.spelling import MISSING_WORDS
from suffuse.read.dates import DATE_LIKE, TIME_OF_DAY, order_refusal, read_dates, seconds_of
from suffuse.read.table import Batch, Table

_TRUTHS = {"true": 1.0, "false": 0.0, "yes": 1.0, "no": 0.0, "1": 1.0, "0": 0.0}
_NUMBER = r"^[+-]?((\d+([.,]\d*)?|[.,]\d+)(e[+-]?\d+)?|\d{1,3}(,\d{3})+(\.\d+)?|\d{1,3}(\.\d{3})+(,\d+)?|inf(inity)?)$"
_CODES = "usd|eur|gbp|chf|jpy|cny|cad|aud|nzd|sek|nok|dkk|pln|czk|huf|inr|brl|mxn|zar|sgd|hkd|krw|rub|try|aed|kr|zł|rs"
_CURRENCY = rf"(?:\b(?:us|ca?|au?|nz|hk|r)\$|\p{{Sc}}|^(?:{_CODES})\.?|(?:{_CODES})$)"
_DOLLARS = r"^[(+-]?[$£¥₹]"  # Those who write these first mark thousands by commas.
_VECTOR = r"^[\[({].*[\])}]$|^[^\s,;]+(\s*[,;]\s*[^\s,;]+)+$"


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


def durations(cells: pl.Series) -> pl.Series:
    """In seconds, from hours and minutes, and perhaps seconds."""
    parts = where(cells.str.contains(TIME_OF_DAY), cells).str.split_exact(":", 2).struct.unnest()
    hours, minutes, seconds = parts.cast(pl.Float64)
    return 3600 * hours + 60 * minutes + seconds.fill_null(0)


def _bare_amounts(cells: pl.Series) -> pl.Series:
    """Without a currency or a percent sign, and with a debit's mark as a leading minus."""
    text = cells.str.replace("\u2212", "-").str.replace(rf"^({_CURRENCY}) ?-+$|^-+ ?({_CURRENCY})$", "0")
    text = text.str.replace_all(rf" ?(%|{_CURRENCY}) ?", "").str.replace(r" ?cr$", "")
    return text.str.replace(r"^\((.*)\)$|^(.*\d) ?(?:-|dr)$", "-${1}${2}")


class Parsers:
    """For one column, whose cells may come in batches. Each method takes `tidied` cells."""

    def __init__(self, table: Table, position: int, *, is_strict: bool = True) -> None:
        """To guess a kind, it is not strict: it works on a copy of the table, and leaves doubts open."""
        self.table = table if is_strict else replace(table)
        self.described = table.describe(position)
        self.is_strict = is_strict

    def boolean(self, cells: pl.Series, lines: pl.Series) -> pl.Series:
        if cells.dtype == pl.String:
            return cells.replace_strict(_TRUTHS, default=None, return_dtype=pl.Float64)
        numbers = self.number(cells, lines)
        return where(numbers * (numbers - 1) == 0, numbers)

    def number(self, cells: pl.Series, lines: pl.Series) -> pl.Series:
        if cells.dtype.is_numeric() or cells.dtype == pl.Boolean:
            return cells.cast(pl.Float64)
        if cells.dtype in (pl.Time, pl.Duration):
            return pl.Series(seconds_of(cells), nan_to_null=True)
        if cells.dtype != pl.String:
            return _nothing(cells)
        if 2 * cells.str.contains(TIME_OF_DAY).sum() > cells.count():
            return durations(cells)
        text = _bare_amounts(cells)
        spaced = text.str.contains(r"^[+-]?\d{1,3}([ '\u2019]\d{3})+([.,]\d+)?$")
        text = where(spaced, text.str.replace_all("[ '\u2019]", "")).fill_null(text)
        text = where(text.str.contains(_NUMBER), text)
        if 2 * text.count() < cells.count():  # So few numbers raise no question of their decimal mark.
            return text.cast(pl.Float64, strict=False)
        if (
            self.table.decimal is None
            and cells.str.contains(_DOLLARS).any()
            and not text.str.contains(r",\d\d?$").any()
        ):
            self.table.decimal = "."
        self.table.favours_decimal_comma |= cells.str.contains("€").any()
        numbers = self.table.with_decimal_points(Batch(lines, [text]), text).cast(pl.Float64, strict=False)
        is_percent = cells.str.contains("%", literal=True)
        plain = numbers.filter(~is_percent).drop_nulls().abs()
        are_shares = is_percent.any() and (plain > 0).any() and (plain <= 1).all()
        return where(is_percent, numbers / 100).fill_null(numbers) if are_shares else numbers

    def date(self, cells: pl.Series, lines: pl.Series) -> pl.Series:
        """A column that proves an order settles it for the table. One that only sorts the rows needs none."""
        if cells.dtype == pl.String:
            cells = where(cells.str.contains(DATE_LIKE), cells)
        if not cells.count() or not (cells.dtype == pl.String or cells.dtype.is_temporal()):
            return _nothing(cells)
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
