"""A workbook's sheet as CSV text, since people type sheets as freely as text.

openpyxl streams the cells that are there, and keeps numbers exact. Faster readers allocate the whole used range, and
abort the process on one stray far cell.
"""

import csv
import io
import re
import zipfile
from collections.abc import Iterator
from itertools import islice
from typing import Any

from suffuse.engine.memory import require_memory
from suffuse.errors import InputError, import_extra, show, show_some, warn
from suffuse.read.columns import matching
from suffuse.read.files import PathLike, content_of, origin_of, parsing

_GROWTH = 4  # bytes in memory for each of the sheet's XML
_CELL_BYTES = 20  # for each cell of the table, filled or not


def _text(value: Any) -> str:
    if isinstance(value, str):  # A workbook spells a control character as _x000D_.
        return re.sub("_x(00[01][0-9A-Fa-f])_", lambda found: chr(int(found[1], 16)), value).strip()
    if isinstance(value, bool):
        return str(value).lower()
    return (
        str(int(value))
        if isinstance(value, float) and value.is_integer() and abs(value) < 1e21
        else str(value)
    )


def _filled_rows(sheet: Any) -> Iterator[tuple[int, dict[int, Any]]]:
    """Each row's number, and its values by column. An error such as #N/A is a gap."""
    sheet.reset_dimensions()  # Writers often state them wrongly.
    for row in filter(None, sheet.iter_rows()):
        if filled := [cell for cell in row if cell.value not in (None, "") and cell.data_type != "e"]:
            yield filled[0].row, {cell.column: cell.value for cell in filled}


def _with_merged_cells(
    openpyxl: Any, data: bytes, sheet: Any, rows: dict[int, dict[int, Any]]
) -> list[tuple[int, dict[int, Any]]]:
    """A cell that is merged down a column gives each row its value. One across a row is a title."""
    with zipfile.ZipFile(io.BytesIO(data)) as archive:
        ranges = re.findall(rb'mergeCell ref="([A-Z0-9:]+)"', archive.read(sheet._worksheet_path))
    for column, top, _, bottom in (openpyxl.utils.range_boundaries(each.decode()) for each in ranges):
        for row in (
            range(top + 1, min(bottom, max(rows, default=0)) + 1) if column in rows.get(top, ()) else ()
        ):
            rows.get(row, {})[column] = rows[top][column]
    return list(rows.items())


def _refuse_uncomputed(openpyxl: Any, data: bytes, sheet: Any, origin: str) -> None:
    """A program that writes a formula leaves its result blank, or writes 0 and asks for all to be computed."""
    with zipfile.ZipFile(io.BytesIO(data)) as archive:
        sheets = (archive.read(name) for name in archive.namelist() if "/worksheets/" in name)
        if not any(re.search(rb"<(\w+:)?f[ >]", each) for each in sheets):
            return
        asks = any(
            b'fullCalcOnLoad="1"' in archive.read(name) for name in archive.namelist() if "workbook" in name
        )
    formulas = openpyxl.load_workbook(io.BytesIO(data), read_only=True)[sheet.title]
    formulas.reset_dimensions()
    pairs = (
        pair
        for rows in zip(formulas.iter_rows(), sheet.iter_rows(), strict=True)
        for pair in zip(*rows, strict=True)
    )
    results = {
        own.coordinate: each.value for own, each in pairs if own.data_type == "f" and each.data_type == "n"
    }
    blank = [name for name, value in results.items() if value is None]
    if cells := blank or (list(results) if asks and not any(results.values()) else []):
        raise InputError(
            f"{origin}, cell {cells[0]}: its formula has never been computed. Open the workbook in a spreadsheet "
            "program, and save it."
        )


def _headings(sheet: Any) -> set[frozenset[str]]:
    """The first rows that could be its header."""
    rows = (cells.values() for _, cells in islice(_filled_rows(sheet), 3))
    return {frozenset(_text(each).lower() for each in row) for row in rows if len(row) > 1}


def _choose(sheets: list[Any], wanted: str | int | None, origin: str) -> tuple[Any, list[str]]:
    """The sheet to read, and the names of others that might have been meant."""
    names = [sheet.title for sheet in sheets]
    if wanted is None:
        filled = [sheet for sheet in sheets if sheet.sheet_state == "visible" and any(_filled_rows(sheet))]
        if not filled:
            raise InputError(
                f"{origin} is empty, or its cells are in hidden sheets. `sheet` picks from {show_some(names, 20)}."
            )
        own, *others = map(_headings, filled)
        if twins := [sheet.title for sheet, each in zip(filled[1:], others, strict=True) if own & each]:
            raise InputError(
                f"{origin}: the sheets {show_some([filled[0].title, *twins])} have the same columns. "
                "Put their rows on one sheet, or choose one with `sheet`."
            )
        return filled[0], [sheet.title for sheet in filled[1:]]
    found = matching(names, str(wanted)) or [at for at in range(len(names)) if str(at + 1) == str(wanted)]
    if not found:
        raise InputError(f"{origin} has no sheet {show(wanted)} for `sheet`. It has {show_some(names, 20)}.")
    return sheets[found[0]], []


def sheet_text(path: PathLike, wanted: str | int | None) -> tuple[str, str, list[dict[str, Any]]]:
    """The sheet's name; its rows on their own lines, without the columns that hold nothing; and `Table.typed`."""
    origin, openpyxl = origin_of(path), import_extra("openpyxl", "excel")
    with parsing(path, "xlsx"):
        book = openpyxl.load_workbook(
            io.BytesIO(data := content_of(path, _GROWTH)), read_only=True, data_only=True
        )
        sheet, others = _choose(book.worksheets, wanted, origin)
        rows = _with_merged_cells(openpyxl, data, sheet, dict(_filled_rows(sheet)))
        _refuse_uncomputed(openpyxl, data, sheet, origin)
    if others:
        warn(
            f"{origin} has {len(others) + 1} sheets, and only {show(sheet.title)} was read. `sheet` picks another."
        )
    columns = sorted({column for _, cells in rows for column in cells})
    require_memory(_CELL_BYTES * len(rows) * len(columns), f"Reading {origin}")
    text, last = io.StringIO(), 0
    # Quotes keep #1 from being a comment.
    writer = csv.writer(text, quoting=csv.QUOTE_ALL, lineterminator="\n")
    for number, cells in rows:
        text.write("\n" * (number - last - 1))
        writer.writerow([_text(cells.get(column, "")) for column in columns])
        last = number
    values = ([cells.get(column, "") for _, cells in rows] for column in columns)
    return (
        sheet.title,
        text.getvalue(),
        [{_text(each): each for each in own if not isinstance(each, str)} for own in values],
    )
