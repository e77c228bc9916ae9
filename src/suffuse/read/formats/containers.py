"""Any file of rows and columns as a table: delimited text, Parquet or xlsx."""

import io
import os
import re
from collections.abc import Iterator, Sequence
from contextlib import contextmanager, suppress
from dataclasses import replace
from uuid import UUID

import polars as pl

from suffuse.engine.memory import require_memory
from suffuse.errors import InputError, show
from suffuse.graph.ids import series_of
from suffuse.read.files import (
    PathLike,
    extension_of,
    is_compressed,
    open_bytes,
    open_text,
    origin_of,
    parsing,
    read_whole,
)
from suffuse.read.formats.delimited import delimited_table, read_lines
from suffuse.read.formats.layout import (
    SPACES,
    QuoteError,
    Row,
    TableKind,
    TextOptions,
    is_remark,
    parse_delimiter,
    split_rows,
)
from suffuse.read.formats.sheets import sheet_text
from suffuse.read.table import Batch, Table, ordinary_cells, table_of_frame

_PARQUET_ROWS = 2**20  # Fewer pay Polars' overhead more often; more take memory.
_SAMPLED_LINES = 1000  # enough to tell the separator
_ROW_GROWTH = 40  # bytes of Python's objects for each character


def _holds_uuids(column: pl.Series) -> bool:
    """Polars does not say which columns of bytes Parquet marks as UUIDs."""
    values = column.drop_nulls().to_list()
    return {len(value) for value in values} == {16} and not all(
        value.decode("latin-1").isprintable() and value.isascii() for value in values
    )


def _readable(frame: pl.DataFrame, uuids: set[str]) -> pl.DataFrame:
    """Bytes as the text that a CSV export would hold; other bytes than UUIDs and UTF-8, in hexadecimal."""

    def spelled(value: bytes, name: str) -> str:
        with suppress(ValueError):
            return str(UUID(bytes=value)) if name in uuids else value.decode()
        return value.hex()

    return frame.with_columns(
        pl.Series(
            column.name,
            [None if value is None else spelled(value, column.name) for value in column],
            pl.String,
        )
        for column in frame.select(pl.col(pl.Binary))
    )


def parquet_table(path: PathLike, share: tuple[int, int] = (0, 1)) -> Table:
    """With `share` (i, n), only the i-th of n runs of its rows."""
    origin = origin_of(path)
    # Otherwise Polars refuses a file with a zone such as +05:30, which it reads rightly.
    os.environ.setdefault("POLARS_IGNORE_TIMEZONE_PARSE_ERROR", "1")
    with open_bytes(path) as stream, parsing(path, "Parquet"):
        seekable = extension_of(path) == "parquet" and not is_compressed(path)
        frame = pl.scan_parquet(
            origin if seekable else io.BytesIO(read_whole(stream, origin)),
            glob=False,
            hive_partitioning=False,
        )
        count, faults = frame.select(pl.len()).collect().item(), dict[int, str]()

        def cells(columns: Sequence[int], start: int, length: int) -> list[pl.Series]:
            """A column that Polars cannot read is blank, and stops only a job that requires it."""
            try:
                with parsing(path, "Parquet"):
                    return frame.select(pl.nth(columns)).slice(start, length).collect().get_columns()
            except InputError as error:
                if len(columns) > 1:
                    return [cells([at], start, length)[0] for at in columns]
                faults[columns[0]] = str(error)
                return [pl.Series(names[columns[0]], [None] * min(length, count - start), pl.String)]

        names = frame.collect_schema().names()
        head = pl.DataFrame(cells(range(len(names)), 0, 100))
        if len(faults) == len(names) > 0:
            raise InputError(faults[0])
        uuids = {column.name for column in head.select(pl.col(pl.Binary)) if _holds_uuids(column)}
        table = table_of_frame(_readable(head, uuids), origin)

    def read(columns: Sequence[int]) -> Iterator[Batch]:
        first, stop = (count * (share[0] + end) // share[1] for end in (0, 1))
        for start in range(first, stop, _PARQUET_ROWS):
            part = _readable(pl.DataFrame(cells(columns, start, min(_PARQUET_ROWS, stop - start))), uuids)
            if lost := [
                at for at in columns if at in faults and head[:, at].count()
            ]:  # Its first rows were sound.
                raise InputError(faults[lost[0]])
            yield Batch(
                pl.int_range(start + 1, start + 1 + len(part), eager=True), list(map(ordinary_cells, part))
            )

    return replace(table, read=read, notes=["Parquet"])


def container_of(path: PathLike, options: TextOptions, format: str | None = None) -> str:
    """Whether the rows are held as "parquet", "xlsx" or "text"."""
    format = {"pq": "parquet"}.get(extension := format or extension_of(path), extension)
    if options.sheet is not None and format != "xlsx":
        raise InputError(f"`sheet` applies only to a workbook, which {origin_of(path)} is not.")
    return format if format in ("parquet", "xlsx") else "text"


@contextmanager
def open_table(
    path: PathLike, options: TextOptions, kind: TableKind, format: str | None = None
) -> Iterator[Table]:
    with _opened(path, options, kind, format) as table:
        table.time_format = options.time_format
        yield table


@contextmanager
def _opened(path: PathLike, options: TextOptions, kind: TableKind, format: str | None) -> Iterator[Table]:
    container = container_of(path, options, format)
    origin = origin_of(path)
    constants = getattr(path, "constants", {})
    if container == "parquet":
        yield parquet_table(path).with_constants(constants)
    elif container == "xlsx":
        name, text, typed = sheet_text(path, options.sheet)
        table = delimited_table(io.StringIO(text, newline=""), origin, replace(options, delimiter=","), kind)
        yield replace(table, unit="row", notes=[f"sheet {show(name)}", *table.notes[1:]], typed=typed)
    else:
        # Whoever names the format knows better than the file's first bytes.
        with open_text(path, options.encoding, table=options.delimiter is None) as stream:
            yield delimited_table(stream, origin, options, kind).with_constants(constants)


def _list_delimiter(lines: list[str]) -> str:
    split = [
        text.strip() for text in lines if re.search(r"[\s,;|]", text.strip()) and not is_remark(text, SPACES)
    ]
    return next((mark for mark in "\t;,|" if 2 * sum(mark in text for text in split) > len(split)), SPACES)


def read_rows(path: PathLike, options: TextOptions, format: str | None = None) -> list[Row]:
    """Every row with all its cells, for layouts in which rows may differ in length."""
    container = container_of(path, options, format)
    origin = origin_of(path)
    if container == "parquet":
        return rows_of_table(parquet_table(path))
    if container == "xlsx":
        lines = io.StringIO(sheet_text(path, options.sheet)[1], newline="").readlines()
        delimiter = ","
    else:
        with open_text(path, options.encoding, table=options.delimiter is None) as stream:
            lines = list(read_lines(stream, origin))
        delimiter = (
            _list_delimiter(lines[:_SAMPLED_LINES])
            if options.delimiter is None
            else parse_delimiter(options.delimiter)
        )
    require_memory(_ROW_GROWTH * sum(map(len, lines)), f"Reading {origin}")
    try:
        rows = list(split_rows(iter(lines), delimiter, strict=True))
    except QuoteError as error:
        raise InputError(f"{origin}, {error}") from error
    if not rows:
        raise InputError(f"{origin} is empty, or holds only comments.")
    return rows


def rows_of_table(table: Table) -> list[Row]:
    """As text, with any header first."""
    cells = zip(*map(series_of, table.read_all().columns), strict=True)
    body = [["" if cell is None else str(cell) for cell in row] for row in cells]
    return [Row(line, row, False, line) for line, row in enumerate([table.header or [], *body]) if any(row)]
