"""Opaque ids in canonical order, and the way from an id to its row."""

from bisect import bisect_left
from collections.abc import Hashable, Iterable, Sequence
from contextlib import suppress
from decimal import Decimal
from functools import cached_property
from typing import Any

import numpy as np
import polars as pl

from suffuse.engine.arrays import Ints
from suffuse.errors import InputError, type_name

_INTEGER = r"^[+-]?[0-9]+$"
_EXACT_FLOATS = 2**53  # Beyond it, a float may be another integer rounded.
_FEW = 32  # Up to this many ids are found by bisection, at a cost that ignores the graph's size.


def plain(value: Any) -> Any:
    """A scalar of NumPy or PyTorch as Python's own."""
    return value.item() if getattr(value, "ndim", None) == 0 else value


def _simplest(value: Any) -> Any:
    value = plain(value)
    if isinstance(value, float | Decimal):
        return None if value != value else value
    return None if type(value).__name__ in ("NAType", "NaTType") else value  # pandas' marks for a gap


def _is_whole(value: Any) -> bool:
    if isinstance(value, float):
        return value.is_integer() and abs(value) <= _EXACT_FLOATS
    return type(value) is int or (isinstance(value, Decimal) and value.is_finite() and value == int(value))


def series_of(values: Iterable[Any]) -> pl.Series:
    """Values as strings, as int64, or else as the Python objects that they are. None and NaN are null.

    Whole numbers are integers, whatever their type: one gap makes pandas hold a column of them as floats.
    """
    if isinstance(values, np.ndarray) and values.dtype.kind in "iuf":
        values = pl.Series(values, nan_to_null=True)
    if isinstance(values, pl.Series):
        if values.dtype in (pl.String, pl.Categorical, pl.Enum):
            return values.cast(pl.String)
        whole = values.dtype.is_float() and ((values % 1 == 0) & (values.abs() <= _EXACT_FLOATS)).all()
        if whole or values.dtype.is_integer():
            with suppress(pl.exceptions.InvalidOperationError):
                return values.cast(pl.Int64)
        values = values.to_list()
    items = list(values)
    if not (kinds := set(map(type, items))) <= {str, int}:
        items = list(map(_simplest, items))
        if all(item is None or _is_whole(item) for item in items):
            items = [None if item is None else int(item) for item in items]
        kinds = set(map(type, items)) - {type(None)}
    with suppress(OverflowError, TypeError, UnicodeError):
        if kinds <= {str}:
            return pl.Series(items, dtype=pl.String)
        if kinds == {int}:
            return pl.Series(items, dtype=pl.Int64)
    return pl.Series(items, dtype=pl.Object)


def ordinary(series: pl.Series) -> pl.Series:
    """Objects that are all floats, or all Booleans, as a column that any format can hold."""
    kinds = set(map(type, series)) if series.dtype == pl.Object else set()
    if kinds and (kinds == {bool} or kinds - {int} == {float}):
        return pl.Series(series.to_list(), dtype=pl.Boolean if bool in kinds else pl.Float64, strict=False)
    return series


def _sort_objects(items: Sequence[Any]) -> list[int]:
    if all(isinstance(item, int | float) for item in items):
        return sorted(range(len(items)), key=items.__getitem__)
    with suppress(TypeError):
        if all(isinstance(item, tuple) for item in items):
            return sorted(range(len(items)), key=items.__getitem__)
    return sorted(range(len(items)), key=lambda index: (str(items[index]), type(items[index]).__name__))


def _by_value(spelling: str) -> tuple[Decimal, str]:
    return Decimal(spelling), spelling


def _all_integers(spellings: pl.Series) -> bool:
    return all(bool(part.str.contains(_INTEGER).all()) for part in (spellings.head(64), spellings))


def canonical_order(distinct: pl.Series, *, as_text: bool = False) -> Ints:
    """The order that sorts ids: numerically when all are integers, ties by spelling."""
    if distinct.dtype == pl.Object:
        return np.array(_sort_objects(distinct.to_list()), np.int64)
    if distinct.dtype != pl.String or as_text or not _all_integers(distinct):
        return distinct.arg_sort().to_numpy()
    numbers = distinct.cast(pl.Int64, strict=False)
    if numbers.has_nulls():
        spellings = distinct.to_list()
        return np.array(sorted(range(len(spellings)), key=lambda index: _by_value(spellings[index])))
    frame = pl.DataFrame({"number": numbers, "spelling": distinct})
    return frame.select(pl.arg_sort_by("number", "spelling")).to_series().to_numpy()


class Ids:
    """Distinct ids in canonical order. An integer and its plain spelling find each other.

    `as_text` marks a run of a larger set of ids, which is not all integers even if this run is.
    """

    def __init__(self, series: pl.Series, *, as_text: bool = False) -> None:
        self.series = series
        self._as_text = as_text
        self._are_objects = series.dtype not in (pl.String, pl.Int64)
        self.advice = ""  # for when other ids match none of these
        self.kinds: tuple[str, ...] = ()  # of node, if each id starts with one and a colon

    def __sizeof__(self) -> int:
        return 16 * len(self.series) + int(self.series.estimated_size())

    @classmethod
    def counting(cls, count: int) -> "Ids":
        return cls(pl.int_range(count, eager=True))

    def __len__(self) -> int:
        return len(self.series)

    def take(self, rows: Ints) -> pl.Series:
        if (
            self.series.dtype == pl.Int64 and not self.series.has_nulls()
        ):  # A call of Polars has a high fixed cost.
            return pl.Series(self.series.name, self._numbers[rows])
        return self.series.gather(rows)

    def take_or_null(self, rows: Ints) -> pl.Series:
        """Null for -1."""
        if rows.min(initial=0) >= 0:
            return self.take(rows)
        return self.series.gather(pl.Series(np.maximum(rows, 0)).set(pl.Series(rows < 0), None))

    def find(self, wanted: pl.Series) -> Ints:
        """The row of each id, or -1."""
        if self._are_objects or wanted.dtype == pl.Object or len(wanted) <= _FEW:
            return self.find_each(wanted.to_list())
        converted = wanted.cast(self.series.dtype, strict=False)
        if self.series.dtype == pl.String:
            rows = pl.DataFrame({"id": self.series}).with_row_index("row")
            joined = pl.DataFrame({"id": converted}).join(rows, on="id", how="left", maintain_order="left")
            return joined["row"].cast(pl.Int64).fill_null(-1).to_numpy(writable=True)
        exact, numbers = np.ones(len(wanted), bool), converted.to_numpy()
        if wanted.dtype != pl.Int64 or wanted.has_nulls():
            exact = (converted.cast(wanted.dtype) == wanted).fill_null(False).to_numpy()
            numbers = converted.fill_null(0).to_numpy()
        places = np.searchsorted(self._numbers, numbers).clip(max=len(self) - 1)
        return np.where(exact & (self._numbers[places] == numbers), places, -1)

    def find_each(self, wanted: Iterable[Any]) -> Ints:
        return np.array([self._find_one(plain(node)) for node in wanted], np.int64)

    def has(self, node: Any) -> bool:
        return bool(self.find_each([node])[0] >= 0)

    def _find_one(self, node: Any) -> int:
        if not isinstance(node, Hashable):
            raise InputError(f"An id must be hashable; got a {type_name(node)}.")
        if self._are_objects:
            return self._object_rows.get(node, self._object_rows.get(str(node), -1))
        if isinstance(node, float) and node.is_integer():
            node = int(node)
        if not isinstance(node, int | str):
            return -1
        spelling = str(node)
        is_integer = spelling.isascii() and spelling[spelling.startswith(("+", "-")) :].isdigit()
        if self.series.dtype == pl.Int64:
            if not is_integer or len(spelling) > 20 or abs(int(spelling)) > 2**63:
                return -1
            row = int(self._numbers.searchsorted(min(int(spelling), 2**63 - 1)))
        else:
            row = self.count_before(spelling) if is_integer or not self.are_numerals else len(self)
        return row if row < len(self) and str(self.series[row]) == spelling else -1

    def count_before(self, node: Any) -> int:
        """The place that an id of the same kind would take among these."""
        if self.are_numerals:
            return bisect_left(self.series, _by_value(node), key=_by_value)
        return bisect_left(self.series, node)

    @cached_property
    def are_numerals(self) -> bool:
        """Whether the ids are text that is ordered by value."""
        return self.series.dtype == pl.String and not self._as_text and _all_integers(self.series)

    @cached_property
    def _numbers(self) -> Ints:
        return self.series.to_numpy()

    @cached_property
    def _object_rows(self) -> dict[Any, int]:
        nodes = self.series.to_list()
        return {str(node): row for row, node in enumerate(nodes)} | {
            node: row for row, node in enumerate(nodes)
        }


class AppendedIds(Ids):
    """A graph's ids, and further ones after them, so that the graph's own keep their rows."""

    def __init__(self, first: Ids, further: Ids) -> None:
        converted = further.series
        if pl.Object not in (first.series.dtype, converted.dtype):
            converted = converted.cast(first.series.dtype, strict=False)
            if not converted.cast(further.series.dtype).equals(further.series):
                converted = further.series
        super().__init__(join_series([first.series, converted]))
        self.kinds = first.kinds
        self._first = first
        self._further = further

    def _merged(self, first: Ints, further: Ints) -> Ints:
        return np.where((first < 0) & (further >= 0), len(self._first) + further, first)

    def find(self, wanted: pl.Series) -> Ints:
        return self._merged(self._first.find(wanted), self._further.find(wanted))

    def find_each(self, wanted: Iterable[Any]) -> Ints:
        listed = list(wanted)
        return self._merged(self._first.find_each(listed), self._further.find_each(listed))


def join_series(parts: Sequence[pl.Series], *, rechunk: bool = True) -> pl.Series:
    """Concatenate ids, keeping each one's type."""
    parts = [part for part in parts if len(part)] or parts[:1]
    if len({part.dtype for part in parts}) == 1 and parts[0].dtype != pl.Object:
        return pl.concat(parts, rechunk=rechunk)
    return series_of([value for part in parts for value in part.to_list()])


def end_to_end(frames: Sequence[pl.DataFrame]) -> pl.DataFrame:
    """Frames with the same columns, which may hold Python objects."""
    return pl.DataFrame(
        {name: join_series([each[name] for each in frames], rechunk=False) for name in frames[0].columns}
    )
