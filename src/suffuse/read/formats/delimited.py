"""Delimited text as a table, read in blocks so that memory does not grow with the file.

Polars parses every block in which each line is one row. A block with irregular quotes goes to the
standard library's parser, because Polars can lose rows there without a word.
"""

import io
import re
from collections import deque
from collections.abc import Iterator, Sequence
from dataclasses import replace
from itertools import chain
from typing import IO

import polars as pl

from suffuse.errors import InputError, check_choice, counted, show, warn
from suffuse.progress import note
from suffuse.read.formats.layout import (
    DELIMITER_NAMES,
    MARKERS,
    SPACES,
    Layout,
    QuoteError,
    Row,
    TableKind,
    TextOptions,
    find_layout,
    split_rows,
)
from suffuse.read.table import Batch, Table, is_number

MAX_LINE = 2**20  # characters; a longer line is no table's
_BLOCK = 2**23  # characters; less pays Polars' overhead more often, and more takes memory
_SAMPLE_ROWS = 200  # enough to tell the layout
_SAMPLE_CHARACTERS = 2**22  # cuts the sample short where lines are very long
_SAMPLE_LINES = 2**20  # and where they are blank
_COLONS = "::"  # as in MovieLens; it is read as a tab
# What a spreadsheet would run, behind any apostrophes. A plain signed number or @name runs nothing.
FORMULA = r"^'*[\t\r ]*(=|@.*[^\w.]|[+-].*[^\d\s.,%eE\p{Sc}+-]|[+-][eE]|[+-].*[\d.,%\s][+-].)"
_LINE = "line"
_DICTIONARY = r"^[ \t]*(\S+)[ \t]+(\S+)[ \t]+(\{.*\})[ \t\r]*$"


def _too_long(origin: str, line: int) -> InputError:
    return InputError(f"{origin}, line {line}: the line is longer than the limit of {MAX_LINE:,} characters.")


def read_lines(stream: IO[str], origin: str, before: int = 0) -> Iterator[str]:
    """Lines within the length limit, without a byte-order mark."""
    for number, text in enumerate(iter(lambda: stream.readline(MAX_LINE + 2), ""), before + 1):
        if len(text.rstrip("\r\n")) > MAX_LINE:
            raise _too_long(origin, number)
        if number == 1 and "\0" in text[:64]:
            raise InputError(
                f"{origin} is not plain text. If it is UTF-16, pass `encoding='utf-16-le'` or `encoding='utf-16-be'`."
            )
        yield text.removeprefix("\ufeff") if number == 1 else text


def _read_sample(stream: IO[str], origin: str) -> list[str]:
    lines, rows, size = [], 0, 0
    for text in read_lines(stream, origin):
        lines.append(text)
        if text.strip() and not re.match(r"[#%][\s#%]", text):
            rows, size = rows + 1, size + len(text)
        if rows >= _SAMPLE_ROWS or size > _SAMPLE_CHARACTERS or len(lines) >= _SAMPLE_LINES:
            break
    return lines


class _BlockReader:
    def __init__(
        self, stream: IO[str], head: list[str], layout: Layout, origin: str, kind: TableKind, colons: bool
    ) -> None:
        self.advice = kind.ragged_advice
        has_shape = layout.header and layout.delimiter != SPACES and (kind.has_prose or layout.width > 3)
        self.data_width = layout.width if has_shape else None
        self.colons = colons
        self.stream = stream
        self.head = head
        self.layout = layout
        self.origin = origin
        self.line = layout.skipped_lines
        self.names = [str(index) for index in range(layout.width + 1)]
        self.marked_id: str | None = None
        self.marks_are_ids = False
        first_cells = [row[0] for row in layout.sample if not row[0].startswith(MARKERS)]
        self.numeric_ids = bool(first_cells) and all(map(is_number, first_cells))

    def read(self, columns: Sequence[int]) -> Iterator[Batch]:
        start = "".join(self.head[self.layout.skipped_lines :])
        while text := start + self.stream.read(_BLOCK):
            start = ""
            text = self._finish_line(text)
            frame = self._tidy(self._parse(text.replace(_COLONS, "\t") if self.colons else text), columns)
            if "'" in text:
                cells = pl.col(pl.String)
                is_guarded = cells.str.starts_with("'") & cells.str.contains(FORMULA)
                frame = frame.with_columns(pl.when(is_guarded).then(cells.str.slice(1)).otherwise(cells))
            if self.marked_id and not self.marks_are_ids:
                self.marks_are_ids = any(frame[str(at)].str.contains("^[#%]").any() for at in columns if at)
            if len(frame):
                yield Batch(frame[_LINE], [frame[str(column)] for column in columns])
        if self.marked_id and not self.marks_are_ids:
            warn(
                f"{self.origin}: {show(self.marked_id)} was read as an id, since its line has the table's "
                "shape. To make such a line a comment, put a space after the marker."
            )

    def _finish_line(self, text: str) -> str:
        if not text.endswith("\n"):
            text += self.stream.readline(MAX_LINE + 1)
        # An overlong line covers one of these windows, so clean text costs a few short searches.
        window = MAX_LINE // 2
        offsets = range(0, len(text) - window, window)
        if any(all(text.find(end, at, at + window) < 0 for end in "\n\r") for at in offsets):
            deque(read_lines(io.StringIO(text, newline=""), self.origin, self.line), maxlen=0)
        return text

    def _parse(self, text: str) -> pl.DataFrame:
        """Every cell as text, with one more column for whatever lies beyond the table's width."""
        mark = self.layout.delimiter
        plain = text.replace("\r\n", "\n").replace("\r", "\n") if "\r" in text else text
        # A header of our own fixes the width, and keeps Polars from taking the first bytes for a zip's.
        plain = "\n".join((mark.join(self.names), plain))
        if any(marker in plain for marker in MARKERS):
            plain = re.sub(r"\n[ \t]*[#%].*", self._blank_if_comment, plain)
        quoted = '"' in plain
        if quoted and not _quotes_are_regular(plain, mark):
            return self._parse_irregular(text)
        if mark == SPACES and not quoted:
            plain = _single_spaces(plain)
        try:
            frame = pl.read_csv(
                plain.encode(), separator=mark, quote_char='"' if quoted else None, infer_schema=False
            )
        except pl.exceptions.ComputeError:
            return self._parse_irregular(text)
        if not plain.isascii() or any(padding in plain for padding in ' \t\v\f"' if padding != mark):
            frame = _stripped(frame)
        frame = frame.with_row_index(_LINE, self.line + 1)
        self.line += len(frame)
        return frame

    def _is_comment(self, row: Row) -> bool:
        """A line that starts with a marker is a row all the same if it has the table's shape."""
        if len(row.cells) == self.data_width and row.cells[1:] != (self.layout.header or [])[1:]:
            return self.numeric_ids
        if not 1 < len(row.cells) >= self.layout.width >= row.filled:
            return True
        if self.numeric_ids and (is_number(row.cells[0][1:]) or not is_number(row.cells[1])):
            return True
        self.marked_id = self.marked_id or row.cells[0]
        return False

    def _blank_if_comment(self, match: re.Match[str]) -> str:
        row = next(split_rows(iter([match[0][1:]]), self.layout.delimiter, data_width=self.data_width), None)
        return "\n" if row is None or self._is_comment(row) else match[0]

    def _parse_irregular(self, text: str) -> pl.DataFrame:
        lines = list(io.StringIO(text, newline=""))
        end, width = self.line + len(lines), self.layout.width
        more = read_lines(self.stream, self.origin, end)
        records = []
        try:
            for row in split_rows(
                iter(lines),
                self.layout.delimiter,
                before=self.line,
                strict=True,
                more=more,
                data_width=self.data_width,
            ):
                end = max(end, row.line)
                if not (row.marked and self._is_comment(row)):
                    beyond = next(filter(None, row.cells[width:]), None)
                    records.append(
                        (row.start, *[cell or None for cell in (row.cells + [""] * width)[:width]], beyond)
                    )
        except QuoteError as error:
            raise InputError(f"{self.origin}, {error}") from error
        self.line = end
        return pl.DataFrame(records, {_LINE: pl.UInt32} | dict.fromkeys(self.names, pl.String), orient="row")

    def _tidy(self, frame: pl.DataFrame, columns: Sequence[int]) -> pl.DataFrame:
        first = str(columns[0])
        if frame[self.names[-1]].is_not_null().any():
            extra = frame.filter(pl.col(self.names[-1]).is_not_null()).row(0, named=True)
            raise InputError(
                f"{self.origin}, line {extra[_LINE]}: {show(extra[self.names[-1]])} lies beyond the table's "
                f"{counted(self.layout.width, 'column')}. Quote cells that contain the separator, or name the "
                f"separator with `delimiter`. {self.advice}".strip()
            )
        if frame[first].has_nulls():
            frame = frame.filter(pl.any_horizontal(pl.col(self.names).is_not_null()))
        header = self.layout.header
        if header and self.layout.header_is_certain and (frame[first] == header[columns[0]]).any():
            repeats = pl.all_horizontal(pl.col(str(column)).eq_missing(header[column]) for column in columns)
            if len(found := frame.filter(repeats)):
                note(f"{self.origin}, line {found[_LINE][0]}: the header is repeated here, and was skipped.")
                frame = frame.filter(~repeats)
        return frame


def _quotes_are_regular(plain: str, delimiter: str) -> bool:
    """Whether every quote opens or closes a whole cell on one line."""
    mark = f"\\x{ord(delimiter):02x}"
    cell = r'(?:"(?:[^"\n]|"")*"|' + (r'[^"\s]+)' if delimiter == SPACES else rf'[^"\n{mark}]*)')
    row = f"(?:{cell}(?:{mark}{cell})*)?"
    return pl.Series([plain]).str.contains(rf"\A{row}(?:\n{row})*\z")[0]


def _single_spaces(plain: str) -> str:
    text = pl.Series([plain.replace("\t", " ")])
    if text.str.contains("  |\n ")[0]:
        text = text.str.replace_all("  +", " ").str.replace_all("\n ", "\n", literal=True)
    return text[0]


def _stripped(frame: pl.DataFrame) -> pl.DataFrame:
    frame = frame.with_columns(pl.all().str.strip_chars())
    blank = [column.name for column in frame if (column == "").any()]
    return frame.with_columns(pl.when(pl.col(name) != "").then(pl.col(name)) for name in blank)


def _dictionary_table(stream: IO[str], head: list[str], origin: str) -> Table:
    """NetworkX's edge list, `a b {'weight': 2.0}`, with a column for each attribute of the first lines."""
    keys = list(dict.fromkeys(key for text in head for key in re.findall(r"[{,] ?'(\w+)': ", text)))

    def read(columns: Sequence[int]) -> Iterator[Batch]:
        lines = pl.DataFrame({"text": list(chain(head, read_lines(stream, origin, len(head))))})
        lines = lines.with_row_index(_LINE, 1).with_columns(pl.col("text").str.strip_chars())
        fits = pl.col("text").str.contains(_DICTIONARY)
        lines = lines.filter(fits | ~pl.col("text").str.contains(r"^([#%]|$)"))
        if len(faults := lines.filter(~fits)):
            line, text = faults.row(0)
            raise InputError(
                f"{origin}, line {line}: {show(text)} is not two ids and a {{...}} of attributes."
            )
        source, target, attributes = lines["text"].str.extract_groups(_DICTIONARY).struct.unnest()
        if "weight" not in keys and attributes.str.contains("'weight': ").any():
            raise InputError(f"{origin}: only later edges have a weight. Give the first edges one too.")
        values = [attributes.str.extract(rf"[{{,] ?'{key}': (?:np\.\w+\()?'?([^,')}}]*)") for key in keys]
        cells = [source, target, *(column.fill_null("1") for column in values)]
        yield Batch(lines[_LINE], [cells[column] for column in columns])

    return Table(origin, ["source", "target", *keys], 2 + len(keys), read, [], notes=["NetworkX edge list"])


def _has_colons(head: list[str]) -> bool:
    """Ids may hold "::" too, so no usual separator must fit; or, as in a table of titles, a number must come first."""
    lines = [text.strip() for text in head if text.strip() and not text.lstrip().startswith(MARKERS)]
    if not lines or not all(_COLONS in text for text in lines):
        return False
    fitting = [mark for mark in DELIMITER_NAMES if all(mark in text for text in lines)]
    return not fitting or (
        fitting[0] in " |" and all(re.match(r"\d+::[^:]+::", text) for text in lines[1:] or lines)
    )


def delimited_table(stream: IO[str], origin: str, options: TextOptions, kind: TableKind) -> Table:
    if options.decimal is not None:
        check_choice("decimal", options.decimal, (".", ","))
    head = _read_sample(stream, origin)
    first = next((text for text in head if text.strip() and text.lstrip()[0] not in "#%"), "")
    if options.delimiter is None and re.fullmatch(r"\s*[^\s,]+\s+\S+\s+\{('.*)?\}\s*", first):
        return _dictionary_table(stream, head, origin)
    if colons := options.delimiter == _COLONS or (options.delimiter is None and _has_colons(head)):
        head = [text.replace(_COLONS, "\t") for text in head]
        options = replace(options, delimiter="\t")
    layout = find_layout(head, options, kind, origin)
    name = show(_COLONS) if colons else DELIMITER_NAMES.get(layout.delimiter, show(layout.delimiter))
    notes = [f"{name}-separated", "with a header" if layout.header else "no header"]
    if layout.titles:
        notes.append(f"{counted(len(layout.titles), 'title line')} skipped")
    reader = _BlockReader(stream, head, layout, origin, kind, colons)
    return Table(
        origin,
        layout.header,
        layout.width,
        reader.read,
        layout.sample,
        decimal=options.decimal,
        favours_decimal_comma=layout.delimiter == ";",
        notes=notes,
        first_line=head[0],
        header_in_doubt=not layout.header_is_certain
        and not any(map(is_number, layout.header or layout.sample[0])),
    )
