"""Working out, from the first lines of delimited text, where its table starts and what separates its cells."""

import csv
import re
from collections import Counter
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass
from itertools import chain
from typing import NamedTuple

from suffuse.errors import InputError, show, warn
from suffuse.read.table import is_number

SPACES = " "
MARKERS = ("#", "%")
DELIMITER_NAMES = {"\t": "tab", ";": "semicolon", "|": "pipe", ",": "comma", SPACES: "space"}
_MOST_TITLES = 10  # More lines above a header are data.

Cells = list[str]


class Row(NamedTuple):
    line: int  # the row's last line, counting from 1
    cells: Cells  # stripped
    marked: bool  # starts with # or %, outside quotes
    start: int  # the row's first line

    @property
    def filled(self) -> int:
        """The count of cells, without trailing separators."""
        return max((index + 1 for index, cell in enumerate(self.cells) if cell), default=0)


@dataclass(frozen=True)
class TableKind:
    """What one kind of table knows of its own headers."""

    names_columns: Callable[[Cells], bool]  # certainly a header
    is_header: Callable[[Cells, list[Cells]], bool]  # a judgement of a first row, given the rows below
    least_width: int = 2
    ragged_advice: str = ""  # for rows of uneven length
    has_prose: bool = False  # Its first cell may start as a comment does, so a row is known by its width.


@dataclass(frozen=True, kw_only=True)
class TextOptions:
    format: str | None = None
    delimiter: str | None = None
    header: bool | None = None
    encoding: str | None = None
    decimal: str | None = None
    time_format: str | None = None
    sheet: str | int | None = None  # of a workbook
    id_attribute: str | None = None  # of the nodes of a graph file


@dataclass(frozen=True)
class Layout:
    delimiter: str
    skipped_lines: int  # titles and the header
    header: Cells | None
    header_is_certain: bool
    width: int
    sample: list[Cells]
    titles: list[Row]


def is_remark(text: str, delimiter: str) -> bool:
    """Whether a line is a comment whatever the table's width: its marker stands alone or is doubled."""
    marked = re.match(r"[ \t]*[#%](?:([\s#%])|$)", text)
    return marked is not None and (delimiter == SPACES or marked[1] != delimiter)


def _width_of(text: str, delimiter: str) -> int:
    return re.sub(r'"[^"]*"', "", text).count(delimiter) + 1


def split_rows(
    lines: Iterator[str],
    delimiter: str,
    *,
    before: int = 0,
    strict: bool = False,
    more: Iterator[str] | None = None,
    data_width: int | None = None,
) -> Iterator[Row]:
    """The rows of `lines`, without blank ones and remarks; but one of `data_width` cells is a row.

    A quoted cell may run on into `more`.
    """
    number = before

    def record(first: str) -> Iterator[str]:
        nonlocal number
        yield first
        for text in chain(lines, more or ()):
            number += 1
            yield text

    for text in lines:
        start = number = number + 1
        if text in ("\n", "\r\n") or (
            is_remark(text, delimiter) and _width_of(text, delimiter) != data_width
        ):
            continue
        if delimiter == SPACES:
            text = re.sub(r'\t(?=[^"]*(?:"[^"]*"[^"]*)*$)', " ", text).lstrip(" ")
        marked = text.lstrip(" \t").startswith(MARKERS)
        checked = strict and not _is_padded(text, delimiter)
        source = [text] if marked else record(text)
        reader = csv.reader(source, delimiter=delimiter, skipinitialspace=True, strict=checked)
        try:
            cells = [cell.strip() for cell in next(reader)]
        except csv.Error as error:
            if strict and not marked:
                raise QuoteError(start, text) from error
            continue
        if any(cells):
            yield Row(number, cells, marked, start)


def _is_padded(text: str, delimiter: str) -> bool:
    """Whether the quotes are sound, but for spaces round them, which the strict parser would refuse."""
    mark = re.escape(delimiter)
    cell = rf'(?: *+"[^"{mark}]*+" *+|[^"{mark}]*+)'
    return (
        delimiter != SPACES and '" ' in text and bool(re.fullmatch(rf"{cell}(?:{mark}{cell})*+[\r\n]*", text))
    )


class QuoteError(Exception):
    def __init__(self, line: int, text: str) -> None:
        super().__init__(
            f"line {line}: the quotes in {show(text.strip())} do not close, or text follows them. "
            'Inside a quoted cell, write a quote as "".'
        )


def _usual_width(rows: Sequence[Row]) -> int:
    widths = Counter(row.filled for row in rows if row.filled > 1 and not row.marked)
    widths = widths or Counter(row.filled for row in rows if row.filled > 1)
    return max(widths, key=lambda width: (widths[width], -width), default=1)


def named_header(rows: Sequence[Row], kind: TableKind, delimiter: str) -> int | None:
    """The position of a row that is certainly the header."""
    unmarked = 0
    for position, row in enumerate(rows):
        below = [other for other in rows[position + 1 : position + 20] if not other.marked]
        # A title in words may mention "from" and "to", but is wider than the table below it.
        fits = delimiter != SPACES or not below or row.filled <= max(other.filled for other in below)
        if fits and len(row.cells) >= kind.least_width and kind.names_columns(row.cells):
            return position
        if (unmarked := unmarked + (not row.marked)) > _MOST_TITLES:
            break
    return None


def _fit(rows: Sequence[Row]) -> float:
    """The share of the rows below any titles that a delimiter splits."""
    rows = [row for row in rows if not row.marked] or rows
    first = next((at for at, row in enumerate(rows) if len(row.cells) > 1), len(rows))
    body = rows[first:] if first <= min(_MOST_TITLES, len(rows) / 2) else rows
    split = sum(len(row.cells) > 1 for row in body) / max(len(body), 1)
    return split - 1e-6 * (len(rows) - len(body))


def _only_in_prose_or_numbers(rows: Sequence[Row], delimiter: str) -> bool:
    """Whether every `delimiter` inside the cells of `rows` reads as punctuation or as a decimal comma."""
    pattern = re.compile(re.escape(delimiter) + r"(?! )")
    cells = [(index, cell) for row in rows for index, cell in enumerate(row.cells) if pattern.search(cell)]
    return all(index >= 2 and is_number(cell) for index, cell in cells)


def _choose_delimiter(lines: Sequence[str], kind: TableKind, origin: str) -> str:
    splits = {mark: list(split_rows(iter(lines), mark)) for mark in DELIMITER_NAMES}
    for mark, rows in splits.items():
        position = named_header(rows, kind, mark)
        if position is not None and len(rows[position].cells) > 1 and _fit(rows[position:]) > 0.5:
            if mark != "\t" or not _is_aligned(rows[position:], splits[SPACES]):
                return mark
            return SPACES
    fits = {mark: _fit(rows) for mark, rows in splits.items()}
    explicit = [mark for mark in fits if mark != SPACES and fits[mark] > 0.5]
    if not explicit:
        widths = [len(row.cells) for row in splits[SPACES]]
        if (
            kind.has_prose and widths[:1] == [1] and len(set(widths)) > 2
        ):  # One column of text, under its name.
            return ","
        return SPACES if fits[SPACES] > 0 else max((",", *fits), key=fits.__getitem__)
    best, *rivals = [mark for mark in explicit if fits[mark] == max(fits[mark] for mark in explicit)]
    if best == "\t" and _is_aligned(splits[best], splits[SPACES]):
        return SPACES
    rivals = [mark for mark in rivals if best != "\t" and not _only_in_prose_or_numbers(splits[best], mark)]
    if _usual_width(splits[best]) == 2 and _is_spaced_edge_list(splits[SPACES]):
        rivals.append(SPACES)
    if rivals:
        names = " or ".join(DELIMITER_NAMES[mark] for mark in (best, *rivals))
        example = lines[splits[best][-1].start - 1].strip()
        raise InputError(
            f"{origin}: in lines such as {show(example)}, the separator could be {names}. "
            f"Name it with `delimiter`."
        )
    return best


def _is_spaced_edge_list(rows: Sequence[Row]) -> bool:
    """Whether white space gives two ends, which share ids, and a number: as in `1 2 0,5`."""
    cells = [row.cells for row in rows if not row.marked]
    if not all(len(row) > 2 and is_number(row[2]) and not row[1].endswith((",", ";", "|")) for row in cells):
        return False
    return not {row[0] for row in cells}.isdisjoint(row[1] for row in cells)


def _is_aligned(by_tabs: Sequence[Row], by_spaces: Sequence[Row]) -> bool:
    """Whether tabs only pad columns: they give uneven rows where runs of white space give even ones."""
    uneven = any(len(row.cells) < 2 or "" in row.cells[: row.filled] for row in by_tabs[1:] if not row.marked)
    return uneven and len({row.filled for row in by_spaces if not row.marked}) == 1


def parse_delimiter(text: str) -> str:
    named = {name: mark for mark, name in DELIMITER_NAMES.items()} | {"\\t": "\t", "whitespace": SPACES}
    mark = named.get(text.lower(), text)
    if len(mark) != 1 or not mark.isascii() or mark in '"\r\n':
        raise InputError(
            f"`delimiter` must be one ASCII character, or one of {', '.join(named)}; got {show(text)}."
        )
    return mark


def _commented_header(
    lines: Sequence[str], first: Row, width: int, delimiter: str, kind: TableKind
) -> Cells | None:
    """Column names in the comment above the table, as SNAP and NumPy write them."""
    above = next((text for text in reversed(lines[: first.start - 1]) if text.strip()), "")
    row = (
        next(split_rows(iter([above.lstrip("#% \t")]), delimiter), None)
        if is_remark(above, delimiter)
        else None
    )
    return row.cells[:width] if row and row.filled == width and kind.names_columns(row.cells) else None


def _count_titles(rows: Sequence[Row], width: int, delimiter: str, kind: TableKind) -> int:
    def is_title(row: Row) -> bool:
        if row.marked and row.filled != width:
            return True
        if sum(map(bool, row.cells)) < min(width, 2):
            # With a separator after it, a lone cell may be a row with a gap, unless it reads as prose.
            return (len(row.cells) == 1 or " " in "".join(row.cells)) and not is_number("".join(row.cells))
        return delimiter == SPACES and row.filled > width and not all(map(is_number, row.cells[width:]))

    count = next((at for at, row in enumerate(rows) if not is_title(row)), 0)
    return count if sum(not row.marked for row in rows[:count]) <= _MOST_TITLES else 0


def _is_sentence(
    lines: Sequence[str], rows: Sequence[Row], width: int, delimiter: str, kind: TableKind
) -> bool:
    """Whether the first row is a title with punctuation, such as `Accounts, March 2024`, and the second the header."""
    if len(rows) < 3 or delimiter == SPACES or not len(rows[0].cells) != width == rows[1].filled:
        return False
    title, header = (f"{delimiter} " in lines[row.start - 1] for row in rows[:2])
    return title and not header and kind.is_header(rows[1].cells, [row.cells for row in rows[2:]])


def _refuse_stray_rows(
    lines: Sequence[str], titles: list[Row], body: list[Row], width: int, origin: str
) -> None:
    """A first row with another separator looks like a title, but for its cells."""
    known = {cell for row in body for cell in row.cells[:2] if not is_number(cell)}
    for text, line in ((lines[row.start - 1].strip(), row.start) for row in titles):
        cells = re.findall(r"[^\s,;|]+", text)
        if 2 <= len(cells) <= width and (all(map(is_number, cells[:2])) or known & set(cells[:2])):
            raise InputError(
                f"{origin}, line {line}: {show(text)} looks like a row, but has another separator than those below. "
                "Correct it, or for any run of tabs and spaces pass `delimiter='space'`."
            )


def _has_row_names(header: Row, body: list[Row], *, certain: bool) -> bool:
    """R gives its column of row names no name. A header that is `certain` to name the ids leaves them only numbers."""
    firsts = [row.cells[0] for row in body]
    if {len(row.cells) for row in body} != {len(header.cells) + 1} or not any(row.cells[-1] for row in body):
        return False
    return (
        firsts == [str(number + 1) for number in range(len(body))]
        if certain
        else len(set(firsts)) == len(body)
    )


def find_layout(lines: Sequence[str], options: TextOptions, kind: TableKind, origin: str) -> Layout:
    if options.delimiter is None:
        delimiter = _choose_delimiter(lines, kind, origin)
    else:
        delimiter = parse_delimiter(options.delimiter)
    rows = list(split_rows(iter(lines), delimiter))
    if not rows:
        raise InputError(f"{origin} is empty, or holds only comments.")
    position = None if options.header is False else named_header(rows, kind, delimiter)
    certain = position is not None or options.header is not None
    width = _usual_width(rows)
    start = _count_titles(rows, width, delimiter, kind) if position is None else position
    if (
        position is None
        and options.header is not False
        and _is_sentence(lines, rows[start:], width, delimiter, kind)
    ):
        start += 1
    if start == 0 and len(rows) > 1 and lines[0].strip()[:-1] == "sep=":  # Excel's hint at the separator
        start = 1
    is_quoted = all(lines[row.start - 1].startswith('"') for row in rows)
    from_r = (
        position is None
        and is_quoted
        and options.header is not False
        and _has_row_names(rows[0], rows[1:], certain=False)
    )
    start = 0 if from_r else start
    titles = [row for row in rows[:start] if not row.marked]
    first = rows[start]
    body = [row for row in rows[start + 1 :] if not row.marked or row.filled == width]
    if position is not None or options.header is not None:
        has_header = position is not None or bool(options.header)
    else:
        has_header = from_r or kind.is_header(first.cells, [row.cells for row in body])
    if has_header:
        header: Cells | None = [
            first.cells[0].lstrip("#%"),
            *first.cells[1 : max(first.filled, kind.least_width)],
        ]
        if _has_row_names(first, body, certain=position is not None):
            header = ["", *first.cells]
        width = len(header or ())
    else:
        body.insert(0, first)
        lengths = {len(row.cells) for row in body}
        if len(lengths) == 1 and max(lengths) > 3:  # The last column may be mostly blank.
            width = max(width, *(row.filled for row in body))
        width = max(width, min(kind.least_width, max(len(row.cells) for row in body)))
        if sum(row.filled == width + 1 for row in body) > 0 and delimiter != SPACES and width == 2:
            width += all(is_number(row.cells[2]) for row in body if row.filled > 2)
        header = None if options.header is False else _commented_header(lines, first, width, delimiter, kind)
        certain = certain or header is not None
    if not has_header:
        _refuse_stray_rows(lines, titles, body, width, origin)
    if titles and (not has_header or sum(row.filled == width for row in titles) > 1):
        warn(
            f"{origin}: skipped the text above line {first.start} as a title, starting with "
            f"{show(lines[titles[0].start - 1].strip())}."
        )
    skipped = first.line if has_header else first.start - 1
    return Layout(delimiter, skipped, header, certain, width, [row.cells for row in body], titles)
