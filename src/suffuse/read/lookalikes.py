"""What an input may be, other than what it was given as. Each reader runs the checks for its role."""

import re
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from typing import Any, Generic, TypeVar

import numpy as np
import polars as pl

from suffuse.errors import InputError, show
from suffuse.read.columns import named, words_of
from suffuse.read.table import Table, is_number

Evidence = TypeVar("Evidence")
SIGN_NAMES = ("sign", "polarity", "valence", "sentiment", "linksentiment", "trust", "vote", "rating")
AS_THEY_ARE = "To take each label for a class as it stands, pass `label_format='pairs'`."


class MeasurementsError(InputError):
    """A task that serves numbers too catches it."""


@dataclass(frozen=True)
class Lookalike(Generic[Evidence]):
    """`seems` returns something false, or else a value that the texts may quote as {}."""

    name: str
    seems: Callable[[Evidence], Any]
    advice: str
    error: type[InputError] = InputError


def check_layout(lookalikes: Sequence[Lookalike[Evidence]], evidence: Evidence, origin: str) -> None:
    for each in lookalikes:
        if found := each.seems(evidence):
            raise each.error(f"{origin} looks like {each.name}. {each.advice}".replace("{}", show(found)))


# By a file's first bytes.


def _starts(name: str, pattern: bytes, advice: str) -> Lookalike[bytes]:
    return Lookalike(
        name, lambda head: bool(re.match(rb"(?:\xef\xbb\xbf)?(?:" + pattern + b")", head)), advice
    )


_EXPORT = "Suffuse does not read that. Export it as CSV or Parquet."
_UNPACK = "Give it the extension of its compression, or unpack it first."

ANY_FILE = (
    _starts(
        "a Git LFS pointer", rb"version https://git-lfs\.github\.com/", "Fetch the file itself: git lfs pull"
    ),
)
ANY_TEXT = (
    _starts(
        "a zip archive or a workbook",
        rb"PK\x03\x04",
        "Give it the extension .zip or .xlsx, or export it as CSV.",
    ),
    _starts("a compressed file", rb"BZh\d1AY&SY|\xfd7zXZ\x00|\x28\xb5\x2f\xfd", _UNPACK),
    _starts(
        "an archive of several files", rb"(?s:.{257})ustar[\x00 ]|7z\xbc\xaf|Rar!\x1a", "Unpack it first."
    ),
    _starts("an old Excel workbook", rb"\xd0\xcf\x11\xe0", "Save it as .xlsx or CSV."),
    _starts("a Parquet file", rb"PAR1\x15", "Give it the extension .parquet."),
    _starts("a Suffuse store", rb"\x89SUFFUSE", "Give it the extension .suffuse."),
    _starts("a NumPy array", rb"\x93NUMPY", "Load it in Python, and pass the array."),
    _starts("an Arrow file", rb"ARROW1\x00", _EXPORT),
    _starts("an HDF5 file", rb"\x89HDF", _EXPORT),
    _starts("a pickle", rb"\x80[\x02-\x05]", _EXPORT),
    _starts("an R data file", rb"(RDX\d\n)?X\n\x00\x00", _EXPORT),
    _starts("an SQLite database", rb"SQLite format 3\x00", _EXPORT),
    _starts("a PDF document", rb"%PDF-\d", _EXPORT),
    _starts("a web page", rb"\s*(?i:<!doctype html|<html[\s>])", "If it was downloaded, fetch the raw file."),
)
TEXT_TABLE = (
    *ANY_TEXT,
    _starts(
        "a Graphviz DOT file",
        rb'(?:\s|//.*\n|/\*(?s:.*?)\*/)*+(?i:strict\s+)?(?i:(di)?graph)(\s+("[^"\n]*"|\w+))?\s*\{(?!\x27|\})',
        _EXPORT,
    ),
    _starts(
        "XML", rb"\s*<(\?xml|graphml|gexf)\s", "For a graph, pass `format='graphml'` or `format='gexf'`."
    ),
    _starts(
        "JSON", rb'\s*(\[\s*)?\{\s*"[^"\n]*"\s*:|\s*\[\s*\[', "For a node-link graph, pass `format='json'`."
    ),
    _starts("GML", rb"((Creator|Version) .*\n|\s)*graph\s*\[\s", "For a graph, pass `format='gml'`."),
    _starts("a Matrix Market file", rb"%%?MatrixMarket ", "For a graph, pass `format='mtx'`."),
    _starts("a Pajek file", rb"(?i:(\*network.*\n)?\*vertices\s+\d)", "For a graph, pass `format='pajek'`."),
    _starts("a UCINET DL file", rb"(?i:dl[\s,]+n\s*=)", _EXPORT),
    _starts("a GUESS GDF file", rb"nodedef>", _EXPORT),
    _starts("a DIMACS file", rb"(c\b.*\n)*p (edge|sp|col|max) +\d+ +\d", _EXPORT),
)


# By the first rows of a table of edges whose ends the user has not named.


def _is_matrix(table: Table) -> bool:
    """Square as far as the sample shows, all numbers but for row names; and named alike, sparse or symmetric."""
    rows = [row for at, row in enumerate(table.sample) if at or all(map(is_number, row[1:]))]
    names = [name for name in table.header or table.sample[0] if name] if table.sample else []
    below = [row[0] for row in table.sample[table.header is None :]]
    if (
        len(below) > 1
        and below[:30] in (names[:30], names[1:31])
        and table.width > 2
        and len(below) <= table.width
    ):
        return all(is_number(cell) for row in table.sample[1:] for cell in row[1:] if cell)
    if table.width < 4 or not min(table.width - 1, 30) <= len(rows) <= table.width:
        return False
    if not all(len(row) == table.width and all(map(is_number, row[1:])) for row in rows):
        return False
    size = min(len(rows), table.width - 1)
    corners = ([tuple(row[skip : skip + size]) for row in rows[:size]] for skip in (0, 1))
    zeros = sum(not cell.strip("0.,") for row in rows for cell in row)
    return (table.width > 4 and 2 * zeros > len(rows) * table.width) or any(
        each == list(zip(*each, strict=True)) for each in corners
    )


def _is_edge_index(table: Table) -> bool:
    """Two edges with a weight and a time are four wide too, but their last cells are no small numbers."""
    if table.header is not None or len(table.sample) not in (2, 3) or table.width < 4:
        return False
    if len(table.sample) == 3 and table.sample[0] != [str(number) for number in range(table.width)]:
        return False  # pandas numbers the columns
    first, second = table.sample[-2:]
    if table.width == 4:
        return all(cell.isdigit() and len(cell) < 3 for cell in first + second)
    return all(map(is_number, first + second)) or len(set(first) & set(second)) > 1


def _cytoscape_name(table: Table) -> str | None:
    position = named(table.header, ("name", "sharedname"))
    cells = [row[position] for row in table.sample if position is not None and len(row) > position]
    return cells[0] if cells and all(re.fullmatch(r".+ \(.+\) .+", cell) for cell in cells) else None


EDGE_TABLE: tuple[Lookalike[Table], ...] = (
    Lookalike(
        "a table of vectors, not edges",
        lambda table: (table.header or [])[:2] == ["node", "x0"],
        "Give a graph, or a saved .npz to similar.",
    ),
    Lookalike(
        "an adjacency matrix, not a list of edges",
        _is_matrix,
        "Read it with `format='matrix'`. If it does list edges, pass `source` and `target`.",
    ),
    Lookalike(
        "an edge_index: a row of sources over a row of targets",
        _is_edge_index,
        "Transpose it, so that each edge has a row; or in Python, pass the array itself.",
    ),
    Lookalike(
        "Cytoscape's table of edges, which keeps both ends in one cell, as in {}",
        _cytoscape_name,
        "Export the network as SIF or GraphML. If the table has columns for the ends, pass `source` and `target`.",
    ),
)


# By the distinct labels, as a frame of `label`, `count`, `is_node`, and the `column` that they stood in.

_MANY_VALUES = 100  # distinct decimal numbers
MANY_INTEGERS, _OLDEST = 12, 120
_MEASURES = set("age year count n num total price amount size days visits income".split())


def _list_mark(classes: pl.DataFrame) -> str | None:
    """A mark inside labels, whose pieces are labels too. Names and places hold commas, so those need more proof."""
    labels = classes["label"]
    for mark in ";|,":
        if not (marked := labels.str.contains(mark, literal=True)).any():
            continue
        lists = labels.filter(marked & ~labels.str.contains(r"^[\d.+-]+,\d+$"))
        pieces = pl.Series([each.strip() for label in lists for each in label.split(mark)], dtype=pl.String)
        if pieces.is_in(labels.to_list()).any() or (mark != "," and pieces.is_duplicated().any()):
            return mark
    return None


def _are_measurements(classes: pl.DataFrame) -> bool:
    decimals = classes["label"].str.contains(r"^[+-]?\d*[.,]\d+([eE][+-]?\d+)?$").sum()
    return decimals >= max(_MANY_VALUES, len(classes) / 2) or _are_counts(classes)


def _are_counts(classes: pl.DataFrame) -> bool:
    """Codes of classes start near 0, and are used all along their range. Ages start higher, and counts thin out."""
    values = classes["label"].cast(pl.Int64, strict=False)
    if values.has_nulls() or len(values) < MANY_INTEGERS:
        return False
    each = np.repeat(values.to_numpy(), classes["count"].to_numpy())
    low, middle, high = each.min(), np.median(each), each.max()
    starts_high = low > len(values) / 5 >= 4 and high - low < 3 * len(values) and high <= _OLDEST
    thins_out = high > 4 * len(values) and middle - low < (high - low) / 5
    return bool(starts_high or thins_out or _MEASURES & set(words_of(classes["column"][0])))


LABELS: tuple[Lookalike[pl.DataFrame], ...] = (
    Lookalike(
        "it lists several labels in a cell", _list_mark, f"`label_split={{}}` splits them. {AS_THEY_ARE}"
    ),
    Lookalike(
        "a list of edges, since its labels are nodes",
        lambda classes: 2 * classes["is_node"].sum() > len(classes),
        f"Give the graph first, and the labels second. {AS_THEY_ARE}",
    ),
    Lookalike(
        "measurements, and not classes",
        _are_measurements,
        f"To predict numbers, use regress; or pick another column with `label_column`. {AS_THEY_ARE}",
        MeasurementsError,
    ),
)
