"""One view of a file or a frame: named or numbered columns, read in batches that know their lines."""

import re
from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass, field, replace
from typing import Any, Protocol, TypeAlias

import numpy as np
import polars as pl

from suffuse.engine.arrays import Floats
from suffuse.errors import InputError, show, show_some, type_name, warn
from suffuse.graph.ids import join_series, series_of
from suffuse.read.columns import Column, locate

SECONDS_A_DAY = 86_400


YEAR_1000, YEAR_10000 = (
    -30_610_224_000,
    253_402_300_800,
)  # Outside them lie misread years, and marks for "never".


class PandasFrame(Protocol):
    def itertuples(self) -> Iterable[Any]: ...


FRAME = "The frame"
Frame: TypeAlias = pl.DataFrame | pl.LazyFrame | PandasFrame


class NoRowsError(InputError):
    """A caller that can do with none catches it."""


@dataclass(frozen=True)
class Batch:
    lines: pl.Series
    columns: list[pl.Series]

    def filter(self, kept: Any) -> "Batch":
        """A column that was not read stays empty."""
        return Batch(
            self.lines.filter(kept), [each.filter(kept) if len(each) else each for each in self.columns]
        )


@dataclass
class Table:
    """`read` takes column indices. A blank cell is null, and `sample` holds the first rows as text."""

    origin: str
    header: list[str] | None
    width: int
    read: Callable[[Sequence[int]], Iterator[Batch]]
    sample: list[list[str]]
    unit: str = "line"
    decimal: str | None = None
    date_order: str | None = None  # for dates that could be read in several
    time_format: str | None = None  # for those that are not read by themselves
    notes: list[str] = field(default_factory=list)
    header_in_doubt: bool = False
    favours_decimal_comma: bool = False
    first_line: str = ""  # of text, where a comment may say what it holds
    default_names: list[str] | None = None  # of a frame's columns, such as 0, 1 and 2, which are no header
    typed: list[dict[str, Any]] | None = (
        None  # of a workbook: by column, the value behind each text that was none
    )

    def locate(self, column: Column | None, option: str) -> int | None:
        return locate(self.header or self.default_names, self.width, column, option, self.origin)

    def read_all(self, *, rechunk: bool = True) -> Batch:
        batches = list(self.read(range(self.width)))
        if not self.width or not sum(len(batch.lines) for batch in batches):
            raise NoRowsError(f"{self.origin} holds no rows.")
        parts = zip(*(batch.columns for batch in batches), strict=True)
        columns = [join_series(each, rechunk=rechunk) if len(each) > 1 else each[0] for each in parts]
        return Batch(pl.concat([batch.lines for batch in batches]), columns)

    def sampled(self, column: int) -> pl.Series:
        """The first cells of a column, as text."""
        return pl.Series([row[column] or None for row in self.sample if len(row) > column], dtype=pl.String)

    def held(self, kept: Callable[[list[pl.Series]], pl.Series] | None = None) -> "Table":
        """Give a copy that holds its rows, or those that are `kept`, and so can be read again."""
        whole = self.read_all(rechunk=False)
        whole = whole if kept is None else whole.filter(kept(whole.columns))
        return replace(
            self, read=lambda columns: iter([Batch(whole.lines, [whole.columns[at] for at in columns])])
        )

    def name_of(self, column: int) -> str:
        names = self.header or self.default_names
        return names[column] if names else str(column + 1)

    def describe(self, column: int) -> str:
        return f"column {show(self.header[column]) if self.header else self.name_of(column)}"

    def with_constants(self, values: Mapping[str, Any]) -> "Table":
        """With a further column for each, unless the table has no header or has that name."""
        added = [name for name in values if self.header and name not in self.header]

        def read(columns: Sequence[int]) -> Iterator[Batch]:
            own = [at for at in columns if at < self.width] or [0]
            for batch in self.read(own):
                cells = dict(zip(own, batch.columns, strict=True))
                for at, name in enumerate(added, self.width):
                    cells[at] = series_of([values[name]]).new_from_index(0, len(batch.lines))
                yield Batch(batch.lines, [cells[at] for at in columns])

        if not added:
            return self
        sample = [[*row, *(str(values[name]) for name in added)] for row in self.sample]
        return replace(
            self,
            header=[*(self.header or ()), *added],
            width=self.width + len(added),
            read=read,
            sample=sample,
        )

    def place(self, batch: Batch, index: int) -> str:
        return f"{self.origin}, {self.unit} {batch.lines[index]}"

    def ids(self, batch: Batch, position: int, what: str) -> pl.Series:
        """A column of the batch in which every cell is an id."""
        cells = self.require(batch, position, what)
        if cells.dtype == pl.Float32 and (cells.abs() > 2**24).any():
            raise InputError(
                f"{self.origin}: the {what} ids are 32-bit floats, which round different ids to one. "
                "Export them as integers."
            )
        return series_of(cells)

    def require(self, batch: Batch, position: int, what: str, advice: str = "") -> pl.Series:
        """A column of the batch in which no cell may be blank."""
        values = batch.columns[position]
        if values.has_nulls():
            index = values.is_null().arg_true()[0]
            others = [column[index] for column in batch.columns if column[index] is not None]
            beside = f" beside {show(others[0])}" if others else ""
            raise InputError(f"{self.place(batch, index)}: the {what} is missing{beside}. {advice}".strip())
        return values


def is_pandas_frame(value: Any) -> bool:
    return hasattr(value, "iloc") and hasattr(value, "columns")


def is_frame(value: Any) -> bool:
    return isinstance(value, pl.DataFrame | pl.LazyFrame) or is_pandas_frame(value)


def index_of(frame: Any) -> pl.Series | None:
    """A pandas frame's index, unless it only counts the rows."""
    if not is_pandas_frame(frame) or np.array_equal(frame.index, np.arange(len(frame))):
        return None
    return series_of(frame.index.tolist())


def _pandas_column(column: Any) -> pl.Series:
    kind = column.dtype.kind
    if kind == "M":
        moments = pl.Series(column.to_numpy("datetime64[us]"))
        return moments.dt.replace_time_zone("UTC") if getattr(column.dtype, "tz", None) else moments
    if kind == "m":
        return pl.Series(column.to_numpy("timedelta64[us]"))
    if isinstance(column.dtype, np.dtype) and kind in "iufb":
        return pl.Series(column.to_numpy(), nan_to_null=True)
    cells = column.astype(object).where(column.notna(), None).tolist()
    return (
        pl.Series(cells, dtype=pl.Float64 if kind == "f" else pl.Boolean)
        if kind in "fb"
        else series_of(cells)
    )


def seconds_of(moments: pl.Series) -> Floats:
    """Since 1970, or since midnight, whatever the type's own unit. A time without a zone counts as UTC."""
    counts = moments.to_physical().cast(pl.Float64)
    if moments.dtype == pl.Date:
        return (counts * SECONDS_A_DAY).to_numpy(writable=True)
    seconds = counts.to_numpy() / {"ms": 1e3, "us": 1e6, "ns": 1e9}[getattr(moments.dtype, "time_unit", "ns")]
    return np.where(
        (np.abs(counts.to_numpy()) < 9e18) & (seconds > 2 * YEAR_1000) & (seconds < YEAR_10000),
        seconds,
        np.nan,
    )


def ordinary_cells(cells: pl.Series) -> pl.Series:
    """Give a column in a type that Python can hold every cell of. A time that it cannot, such as infinity, is a gap."""
    if hasattr(cells.dtype, "ext_storage"):
        cells = cells.ext.storage()
    if cells.dtype not in (pl.Date, pl.Datetime):
        return cells
    counts, is_held = cells.to_physical(), np.abs(seconds_of(cells) - 1e11) < 1.5e11
    zone = getattr(cells.dtype, "time_zone", None)
    if zone and zone[0] in "+-":  # Polars reads such a zone, and then fails on it.
        cells = counts.cast(pl.Datetime(getattr(cells.dtype, "time_unit", "us"), "UTC"))
    return (
        cells
        if is_held.sum() == cells.count()
        else pl.select(pl.when(pl.Series(is_held)).then(cells)).to_series().alias(cells.name)
    )


def table_of_frame(frame: Any, origin: str = FRAME) -> Table:
    """A Polars or pandas frame. Default column names count as no header."""
    if not is_frame(frame):
        raise InputError(f"Expected a Polars or pandas frame; got a {type_name(frame)}.")
    if isinstance(frame, pl.LazyFrame):
        frame = frame.collect()
    names = [str(name) for name in frame.columns]
    unnamed = all(re.fullmatch(r"(column_)?[0-9]+", name) for name in names)

    def column(index: int) -> pl.Series:
        return (
            ordinary_cells(frame.to_series(index))
            if isinstance(frame, pl.DataFrame)
            else _pandas_column(frame.iloc[:, index])
        )

    def read(columns: Sequence[int]) -> Iterator[Batch]:
        yield Batch(pl.int_range(1, len(frame) + 1, eager=True), [column(index) for index in columns])

    head = frame.head(100)
    rows = (
        pl.DataFrame(list(map(ordinary_cells, head))).rows()
        if isinstance(head, pl.DataFrame)
        else head.itertuples(index=False)
    )
    sample = [["" if cell is None else str(cell) for cell in row] for row in rows]
    return Table(
        origin, None if unnamed else names, len(names), read, sample, unit="row", default_names=names
    )


def is_number(cell: str) -> bool:
    return bool(re.fullmatch(r"[+-]?([0-9][0-9.,]*|[.,][0-9]+)([eE][+-]?[0-9]+)?", cell))


def warn_of_header(origin: str, row: Sequence[str], *, is_header: bool) -> None:
    warn(
        f"{origin}: the first row ({show_some(row)}) was read as {'a header' if is_header else 'data'}, but could be "
        "either. Pass `header=True` or `header=False` to settle it."
    )
