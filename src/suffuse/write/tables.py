"""Writing tables: CSV, TSV, Parquet and xlsx."""

import io
import json
import sys
from collections.abc import Callable
from datetime import date, datetime
from typing import IO, Any

import polars as pl

from suffuse.engine.memory import require_memory
from suffuse.errors import InputError, import_extra, show
from suffuse.progress import note
from suffuse.read.files import STDIO, PathLike, extension_of
from suffuse.read.formats.cells import AnnData, obs_frame, open_cells
from suffuse.read.formats.delimited import FORMULA
from suffuse.read.nodes.attributes import AttributeTable
from suffuse.read.table import table_of_frame
from suffuse.write.files import XLSX_CHARACTERS, XLSX_COLUMNS, XLSX_ROWS, replacing

_XLSX_CELL_BYTES = 400  # in XlsxWriter's tables, and then as XML
_WIDEST_COLUMN, _MEASURED_ROWS = 70, 1000  # characters; and the rows that set a width
_CONTROL = r"[\x00-\x08\x0b-\x1f\x7f-\x9f]"
_CELLS_AT_ONCE = 2**20  # bounds the text that is held before it is written


def spelled(frame: pl.DataFrame) -> pl.DataFrame:
    """Python objects, such as NetworkX's tuple ids, as text."""
    objects = (column for column in frame if column.dtype == pl.Object)
    return frame.with_columns(
        pl.Series(column.name, [None if value is None else str(value) for value in column], pl.String)
        for column in objects
    )


def _flattened(frame: pl.DataFrame) -> pl.DataFrame:
    """For formats of plain cells: lists and structs as JSON, durations as in ISO 8601, and bytes in hexadecimal."""
    nested = (column for column in frame if column.dtype.is_nested())
    return frame.with_columns(
        pl.col(pl.Categorical, pl.Enum).cast(pl.String),
        pl.col(pl.Duration).dt.to_string("iso"),
        pl.col(pl.Binary).bin.encode("hex"),
        *(pl.Series(each.name, [_as_json(cell) for cell in each.to_list()], pl.String) for each in nested),
    )


def _as_json(cell: Any) -> str | None:
    return None if cell is None else json.dumps(cell, default=str, ensure_ascii=False)


def _first_match(frame: pl.DataFrame, pattern: str) -> str | None:
    """Among the header and the cells."""
    for column in (pl.Series(frame.columns, dtype=pl.String), *frame.select(pl.col(pl.String))):
        if len(found := column.filter(column.str.contains(pattern))):
            return found[0]
    return None


def _with_text(frame: pl.DataFrame, change: Callable[[Any], Any]) -> pl.DataFrame:
    """In the header and the cells."""
    names = dict(zip(frame.columns, change(pl.Series(frame.columns)), strict=True))
    return frame.with_columns(change(pl.col(pl.String))).rename(names)


def _guarded(frame: pl.DataFrame) -> pl.DataFrame:
    if (formula := _first_match(frame, FORMULA)) is not None:
        note(f"Text that a spreadsheet would run, such as {show(formula)}, has an apostrophe before it")
        frame = _with_text(frame, lambda text: text.str.replace(FORMULA, "'$0"))
    # Where a semicolon is the separator, quotes protect only the first column.
    if (formula := _first_match(later := frame[:, 1:], "; *=")) is not None:
        note(
            f"Text that a spreadsheet would run, such as {show(formula)}, has an apostrophe after its semicolon"
        )
        frame = frame.with_columns(later.select(pl.col(pl.String).str.replace_all(";( *=)", ";'$1")))
    return frame


def _write_text(frame: pl.DataFrame, stream: IO[bytes], separator: str) -> None:
    style: Any = "necessary"
    if _first_match(frame, r"[=@+#%\x{feff}-]") is not None:
        frame = _guarded(frame)
        # Unquoted, a leading # or % could be taken for a comment, and what follows a semicolon for a formula.
        style = style if _first_match(frame, r"^[#%\x{feff}]|[;\t] *[=@+-]") is None else "non_numeric"
    size = _CELLS_AT_ONCE // frame.width
    for start in range(0, max(len(frame), 1), size):
        part = frame.slice(start, size)
        text = part.write_csv(separator=separator, include_header=not start, quote_style=style)
        waiting = memoryview(text.encode())
        while waiting:  # An unbuffered stdout may take only a part.
            waiting = waiting[stream.write(waiting) :]


class _Exact(float):
    """XlsxWriter spells a number with 16 digits, and some need 17."""

    def __format__(self, spec: str) -> str:
        return repr(float(self))


def _write_cell(sheet: Any, place: tuple[int, int], value: Any, formats: dict[Any, Any]) -> None:
    """In its own type where a sheet can hold that exactly, and else as text."""
    if isinstance(value, bool):
        sheet.write_boolean(*place, value)
    elif isinstance(value, float) and abs(value) < float("inf"):
        sheet.write_number(*place, _Exact(value))
    elif isinstance(value, int) and abs(value) < 10**15:
        sheet.write_number(*place, value)
    elif type(value) in formats and value.year > 1900 and getattr(value, "tzinfo", None) is None:
        sheet.write_datetime(*place, value, formats[type(value)])
    elif value is not None:
        sheet.write_string(*place, str(value))


def _write_sheet(frame: pl.DataFrame, stream: IO[bytes], path: PathLike) -> None:
    cells = (pl.Series(frame.columns), *spelled(frame).select(pl.col(pl.String)))
    # A sheet counts an emoji as two characters.
    sizes = (each.str.len_chars() + each.str.count_matches(r"[\x{10000}-\x{10ffff}]") for each in cells)
    overlong = any((each > XLSX_CHARACTERS).any() for each in sizes)
    if len(frame) > XLSX_ROWS or frame.width > XLSX_COLUMNS or overlong:
        raise InputError(
            f"Cannot write {path}: a sheet holds {XLSX_ROWS:,} rows of {XLSX_COLUMNS:,} cells of "
            f"{XLSX_CHARACTERS:,} characters at most. Write .csv or .parquet."
        )
    require_memory(_XLSX_CELL_BYTES * len(frame) * frame.width, f"Writing {path}", "Write .csv or .parquet.")
    buffer = io.BytesIO()
    with import_extra("xlsxwriter", "excel").Workbook(buffer, {"in_memory": True}) as book:
        book.set_properties({"created": datetime(2000, 1, 1)})  # The same table gives the same bytes.
        sheet = book.add_worksheet()
        formats = {
            date: book.add_format({"num_format": "yyyy-mm-dd"}),
            datetime: book.add_format({"num_format": "yyyy-mm-dd hh:mm:ss"}),
        }
        bold = book.add_format({"bold": True})
        sheet.freeze_panes(1, 0)
        for index, column in enumerate(frame):
            texts = [column.name, *(str(each) for each in column.head(_MEASURED_ROWS) if each is not None)]
            sheet.set_column(index, index, min(_WIDEST_COLUMN, 2 + max(map(len, texts))))
            sheet.write_string(0, index, column.name, bold)
            for row, value in enumerate(column, 1):
                _write_cell(sheet, (row, index), value, formats)
    stream.write(buffer.getbuffer())


def _write_parquet(frame: pl.DataFrame, stream: IO[bytes]) -> None:
    try:
        frame.write_parquet(stream)
    except pl.exceptions.ComputeError as error:  # So Polars reports a full disk.
        raise OSError(str(error).splitlines()[0]) from error


def _write_cells(cells: Any, path: PathLike) -> None:
    if isinstance(cells, pl.DataFrame):
        raise InputError(f"Cannot write {path}: only a job on an AnnData gives one.")
    import h5py

    cells.strings_to_categoricals()
    if cells.obs.index.name in cells.obs.columns:  # The format has one name space for both.
        cells.obs.index.name = None
    with h5py.File(content := io.BytesIO(), "w") as file:  # HDF5 crashes the process when a disk fills.
        import_extra("anndata.io", "cells").write_elem(file, "/", cells)
    with replacing(path) as stream:
        stream.write(content.getbuffer())


def _escape_controls(frame: pl.DataFrame) -> pl.DataFrame:
    controls = [chr(code) for code in (*range(9), *range(11, 32), *range(127, 160))]
    escapes = [f"\\x{ord(control):02x}" for control in controls]
    return _with_text(frame, lambda text: text.str.replace_many(controls, escapes))


def write_table(frame: pl.DataFrame | AnnData, path: PathLike | None = None) -> None:
    """Write a table as the command does. The file is replaced only once the new one is whole.

    Args:
        frame: The table, or an AnnData.
        path: A .csv, .tsv, .parquet or .xlsx file, or .h5ad for an AnnData; by default, stdout.

    Examples:
        >>> suffuse.write_table(suffuse.example()[1], "labels.parquet")
    """
    extension = "csv" if path is None else extension_of(path)
    if path is not None and extension == "h5ad":
        _write_cells(frame, path)
        return
    if not isinstance(frame, pl.DataFrame):
        frame = AttributeTable.of(table_of_frame(obs_frame(open_cells(frame)))).to_frame()
    frame = frame if extension == "xlsx" else spelled(frame)
    frame = frame if extension == "parquet" else _flattened(frame)
    if path is None or str(path) == STDIO:
        hazardous = sys.stdout.isatty() and _first_match(frame, _CONTROL) is not None
        _write_text(_escape_controls(frame) if hazardous else frame, sys.stdout.buffer, ",")
        sys.stdout.buffer.flush()
        return
    with replacing(path) as stream:
        if extension == "parquet":
            _write_parquet(frame, stream)
        elif extension == "xlsx":
            _write_sheet(frame, stream, path)
        else:
            _write_text(frame, stream, "\t" if extension == "tsv" else ",")


def write_word2vec(frame: pl.DataFrame, path: PathLike) -> None:
    """A frame of ids and coordinates, in the text format that gensim loads."""
    frame = spelled(frame)
    if (spaced := _first_match(frame, r"\s|^$")) is not None:
        raise InputError(
            f"Cannot write {path}: word2vec text cannot hold the id {show(spaced)}. Write .npz or .csv."
        )
    with replacing(path) as stream:
        stream.write(f"{len(frame)} {frame.width - 1}\n".encode())
        for part in frame.iter_slices(_CELLS_AT_ONCE // frame.width):
            stream.write(part.write_csv(separator=" ", include_header=False, quote_style="never").encode())
