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
from suffuse.read.dates import seconds_of


class PandasFrame(Protocol):
    def itertuples(self) -> Iterable[Any]: ...


FRAME = "The frame"
Frame: TypeAlias = pl.DataFrame | pl.LazyFrame | PandasFrame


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

    def read_all(self) -> Batch:
        batches = list(self.read(range(self.width)))
        if not self.width or not sum(len(batch.lines) for batch in batches):
            raise InputError(f"{self.origin} holds no rows.")
        parts = zip(*(batch.columns for batch in batches), strict=True)
        columns = [join_series(each) if len(each) > 1 else each[0] for each in parts]
        return Batch(pl.concat([batch.lines for batch in batches]), columns)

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

    def require(self, batch: Batch, position: int, what: str, advice: str = "") -> pl.Series:
        """A column of the batch in which no cell may be blank."""
        values = batch.columns[position]
        if values.has_nulls():
            index = values.is_null().arg_true()[0]
            others = [column[index] for column in batch.columns if column[index] is not None]
            beside = f" beside {show(others[0])}" if others else ""
            raise InputError(f"{self.place(batch, index)}: the {what} is missing{beside}. {advice}".strip())
        return values

    def numbers(self, batch: Batch, position: int, what: str, advice: str = "") -> Floats:
        """A column of the batch as float64; a cell that is blank or not a number is an error."""
        values = self.require(batch, position, what, advice)
        if values.dtype == pl.Object:
            values = pl.Series([str(value) for value in values])
        text = self.with_decimal_points(batch, values) if values.dtype == pl.String else values
        if not (values.dtype.is_numeric() or values.dtype in (pl.String, pl.Boolean)):
            raise InputError(
                f"{self.origin}: the {what} must be a number, not {values.dtype}. {advice}".strip()
            )
        numbers = text.cast(pl.Float64, strict=False)
        if numbers.has_nulls():
            index = numbers.is_null().arg_true()[0]
            problem = f"the {what} {show(values[index])} is not a number"
            raise InputError(f"{self.place(batch, index)}: {problem}. {advice}".strip())
        return numbers.to_numpy(writable=True)

    def _decimal_of(self, batch: Batch, text: pl.Series) -> str | None:
        """None, if no mark in these numbers could stand for thousands. The table's other columns may settle a doubt."""
        if proven := _proven_decimal(text):
            return proven
        marked = text.filter(text.str.contains("[.,]"))
        has_both = all(marked.str.contains(mark, literal=True).any() for mark in ".,")
        if not len(marked) or not (has_both or marked.str.contains(r"^[+-]?[1-9]\d{0,2}[.,]\d{3}$").all()):
            return None
        cells = pl.Series([cell for row in self.sample for cell in row], dtype=pl.String)
        marks = set(cells.str.extract(r"^-?\d+([.,])(\d\d?|\d{4,})$").drop_nulls())
        if len(marks) == 1 and not has_both:
            return marks.pop()
        mark = "," if marked.str.contains(",").any() else "."
        index = text.str.contains(mark, literal=True).arg_true()[0]
        raise InputError(
            f"{self.place(batch, index)}: the {'comma' if mark == ',' else 'point'} in {show(text[index])} could mark "
            "decimals or thousands. Pass `decimal=','` or `decimal='.'` to name the decimal mark."
        )

    def with_decimal_points(self, batch: Batch, text: pl.Series) -> pl.Series:
        if self.decimal is None and (
            self.favours_decimal_comma or text.str.contains(",", literal=True).any()
        ):
            self.decimal = self._decimal_of(batch, text)
        if self.decimal is None:
            return text.str.replace(",", ".", literal=True)
        group = "." if self.decimal == "," else ","
        pattern = rf"^[+-]?[0-9]{{1,3}}([{group}][0-9]{{3}})+([{self.decimal}][0-9]*)?$"
        cell = pl.first()
        cleaned = (
            pl.when(cell.str.contains(pattern))
            .then(cell.str.replace_all(group, "", literal=True))
            .when(~cell.str.contains(group, literal=True))
            .then(cell)
        )
        return text.to_frame().select(cleaned.str.replace(",", ".", literal=True)).to_series()


def _proven_decimal(text: pl.Series) -> str | None:
    """A number with both marks shows which is which, as 1,234.5 and 1,234,567 do, unless another contradicts it."""
    for mark, group in (".,", ",."):
        grouped = text.filter(text.str.contains(group, literal=True))
        fits = grouped.str.contains(rf"^[+-]?[0-9]{{1,3}}([{group}][0-9]{{3}})+([{mark}][0-9]+)?$")
        if fits.all() and grouped.str.contains(f"[{mark}]|[{group}].*[{group}]").any():
            return mark
    return None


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
    if isinstance(column.dtype, np.dtype) and kind in "iufb":
        return pl.Series(column.to_numpy(), nan_to_null=True)
    cells = column.astype(object).where(column.notna(), None).tolist()
    return (
        pl.Series(cells, dtype=pl.Float64 if kind == "f" else pl.Boolean)
        if kind in "fb"
        else series_of(cells)
    )


def _sampled_times(moments: pl.Series) -> pl.Series:
    seconds = pl.Series(moments.name, seconds_of(moments), nan_to_null=True)
    return (seconds * 1e6).cast(pl.Int64, strict=False).cast(pl.Datetime("us"))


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
            frame.to_series(index)
            if isinstance(frame, pl.DataFrame)
            else _pandas_column(frame.iloc[:, index])
        )

    def read(columns: Sequence[int]) -> Iterator[Batch]:
        yield Batch(pl.int_range(1, len(frame) + 1, eager=True), [column(index) for index in columns])

    head = frame.head(100)
    if isinstance(head, pl.DataFrame):  # Python cannot hold every timestamp.
        head = head.with_columns(_sampled_times(each) for each in head if each.dtype == pl.Datetime)
    rows = head.rows() if isinstance(head, pl.DataFrame) else head.itertuples(index=False)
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
