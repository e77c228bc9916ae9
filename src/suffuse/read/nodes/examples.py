"""Lists of seeds: an id on each line, or in the first column of a table with a header."""

import csv
import io
import re
from collections.abc import Iterable
from dataclasses import replace

import polars as pl

from suffuse.errors import InputError, show
from suffuse.graph.ids import Ids, series_of
from suffuse.progress import note
from suffuse.read.columns import LABEL_NAMES, NODE_NAMES, Column, matching, simplified
from suffuse.read.edges.graphs import format_of
from suffuse.read.files import PathLike, extension_of, open_text, options_of, origin_of, overridden
from suffuse.read.formats.containers import open_table
from suffuse.read.formats.delimited import delimited_table, read_lines
from suffuse.read.formats.layout import TextOptions
from suffuse.read.nodes.labels import read_gene_sets
from suffuse.read.roles.chooser import Roles
from suffuse.read.roles.headers import THINGS, attribute_kind
from suffuse.read.roles.ids import with_kinds
from suffuse.read.table import Batch, NoRowsError, Table
from suffuse.read.values.kinds import guess_parser
from suffuse.read.values.numbers import required_numbers
from suffuse.read.values.parsers import yeses_among
from suffuse.read.values.times import time_columns

_HEADERS = {*NODE_NAMES, *THINGS, "seed", "example", "positive", "case", "from"}
_MOST_TITLES = 10  # More lines above a header are data.
_DELIMITERS = ",;|\t"
_SET_NAMES = ("set", "setname", "setid", *LABEL_NAMES)
_SAMPLED_LINES = 200  # enough to tell a list from a table
_CELL = r'[^\s,;|"]+'


def _spellings(text: str) -> list[str]:
    """A line as it stands, then without the quotes and empty cells that a spreadsheet adds."""
    bare = text.strip(_DELIMITERS + " ")
    return [text, bare, next(csv.reader([bare]))[0].strip() if re.fullmatch(r'"([^"]|"")*"', bare) else bare]


def _first_cell(text: str, delimiter: str) -> str:
    return re.findall(f'^ *"(?:[^"]|"")*"|^[^{delimiter}]*', text)[0]


def _starts_with_header(text: str) -> bool:
    name = simplified(re.split(f"[{_DELIMITERS}]", text.strip(_DELIMITERS))[0])
    return any(name.removesuffix(ending) in _HEADERS for ending in ("", "s", "id", "name"))


def is_listed(text: str, ids: Ids) -> bool:
    return bool((ids.find_each(_spellings(text.strip())) >= 0).any())


def parse_seeds(lines: Iterable[str], ids: Ids) -> tuple[list[str], list[tuple[int, str]]]:
    """Known ids, and unknown ones with their lines.

    The graph's own `ids` tell a seed from a comment, and from a header with any titles above it.
    """
    seeds: list[str] = []
    strays: list[tuple[int, str]] = []
    delimiter = None  # of a table whose first column holds the seeds
    for line, text in enumerate(lines, 1):
        spellings = _spellings((text if delimiter is None else _first_cell(text, delimiter)).strip())
        if (known := next((each for each in spellings if ids.has(each)), None)) is not None:
            seeds.append(known)
        elif not seeds and len(strays) <= _MOST_TITLES and _starts_with_header(text):
            header = text.strip(_DELIMITERS + " \r\n")
            delimiter = next((mark for mark in header if mark in _DELIMITERS), None)
            strays.clear()
        elif spellings[-1] and not text.lstrip().startswith(("#", "%")):
            strays.append((line, spellings[-1]))
    return seeds, strays


def read_seeds(path: PathLike, ids: Ids) -> list[str]:
    origin = origin_of(path)
    with open_text(path, options_of(path).get("encoding")) as stream:
        seeds, strays = parse_seeds(read_lines(stream, origin), ids)
    if strays:
        raise InputError(
            f"{origin}, line {strays[0][0]}: unknown seed {show(strays[0][1])}. Give one node's id on each line."
        )
    if not seeds:
        raise InputError(f"{origin} holds no seeds.")
    return seeds


def _yeses(table: Table, cells: Batch, node: int) -> pl.Series | None:
    answers = {at: yeses_among(each) for at, each in enumerate(cells.columns) if at != node}
    found = [at for at, each in answers.items() if each is not None]
    if len(found) > 1:
        raise InputError(
            f"{table.origin}: {' and '.join(map(table.describe, found[:2]))} could both say which rows are examples. "
            "Choose with `set_column`."
        )
    return answers[found[0]] if found else None


def _set_position(roles: Roles, cells: Batch, node: int) -> int | None:
    table = roles.table
    roles.by_name("set_column", _SET_NAMES)
    if roles["set_column"] is not None or table.width == 1:
        return roles["set_column"]
    if table.width == 2:
        other = cells.columns[1 - node].filter(cells.columns[node].is_not_null())
        if other.n_unique() <= 1:
            return None
        # A column with gaps may be one of remarks, and the rows without one would be lost.
        are_groups = not other.has_nulls() and other.n_unique() < len(other)
        if are_groups and guess_parser(table, cells, 1 - node) != "date":
            return 1 - node
    note(f"{table.origin}: one set of examples, from {table.describe(node)}")
    return None


def examples_of_table(
    table: Table, ids: Ids, set_column: Column | None, *, ids_only: bool = False
) -> pl.DataFrame:
    """A frame of `node`, and perhaps of `set` or `weight`. A row whose set is blank is no example."""
    table = with_kinds(table, ids)
    cells = table.read_all()
    roles = Roles(table, set_column=set_column)
    roles.by_ids("node_column", ids, cells.columns.__getitem__)
    node = roles["node_column"] or 0
    columns = {"node": series_of(cells.columns[node])}
    if ids_only:
        return pl.DataFrame(columns).drop_nulls()
    yeses = None
    roles.by_name("weight", ["weight"])
    if set_column is None and (weight := roles["weight"]) is not None:
        columns["weight"] = pl.Series(required_numbers(table, cells, weight, "weight"))
    elif (position := _set_position(roles, cells, node)) is not None:
        columns["set"] = series_of(cells.columns[position])
        yeses = yeses_among(columns["set"])
    else:
        yeses = _yeses(table, cells, node)
    if yeses is not None:
        columns = {"node": columns["node"].filter(yeses)}
    frame = pl.DataFrame(columns)
    if time_columns(table, {at: each for at, each in enumerate(cells.columns) if at != node}):
        frame = frame.with_columns(time=True)  # It marks examples that have dates.
    return frame.filter(pl.all_horizontal(pl.all().is_not_null()))


def _listed(lines: list[str], ids: Ids) -> pl.Series | None:
    """None if the lines are a table's. An id in a list may hold spaces and commas, so only the graph can tell."""
    filled = [text for text in lines if text.strip()]
    if len(filled) == 1 and (ids.find_each(cells := re.findall(_CELL, filled[0])) >= 0).sum() > 1:
        return pl.Series([filled[0].strip()] if is_listed(filled[0], ids) else cells)
    sample = filled[:_SAMPLED_LINES]
    whole = sum(is_listed(text, ids) for text in sample)
    split = sum((ids.find_each(re.findall(_CELL, text)[:3]) >= 0).any() for text in sample)
    if 2 * whole < split or (not whole and any(mark in text for text in sample for mark in ",;\t")):
        return None
    seeds, strays = parse_seeds(lines, ids)
    is_header = [
        line == 1 and text.isalpha() and any(map(str.isdigit, "".join(seeds[:9]))) for line, text in strays
    ]
    return pl.Series([*seeds, *(text for _, text in strays[any(is_header) :])], dtype=pl.String)


def _read(
    path: PathLike, ids: Ids, options: TextOptions, set_column: Column | None, ids_only: bool
) -> pl.DataFrame:
    if extension_of(path) == "gmt":
        return read_gene_sets(path, options).rename({"label": "set"})
    kind = attribute_kind(set_column, *ids.kinds, is_node=ids.has)
    if (format := format_of(path)) != "text" or options.sheet is not None:
        with open_table(path, options, replace(kind, least_width=1), format) as table:
            return examples_of_table(table, ids, set_column, ids_only=ids_only)
    with open_text(path, options.encoding, table=True) as stream:
        lines = list(read_lines(stream, origin_of(path)))
    names_a_kind = any(matching(ids.kinds, text.strip()) for text in lines[:1])
    kind = replace(kind, least_width=1) if names_a_kind else kind
    if (
        set_column is None
        and options.delimiter is None
        and not names_a_kind
        and (nodes := _listed(lines, ids)) is not None
    ):
        return pl.DataFrame({"node": nodes})
    table = delimited_table(io.StringIO("".join(lines), newline=""), origin_of(path), options, kind)
    return examples_of_table(table, ids, set_column, ids_only=ids_only)


def read_examples(
    path: PathLike, ids: Ids, set_column: Column | None = None, *, ids_only: bool = False
) -> pl.DataFrame:
    """As `examples_of_table`."""
    frame = _read(path, ids, overridden(TextOptions(), options_of(path)), set_column, ids_only)
    if frame.is_empty():
        raise NoRowsError(f"{origin_of(path)} lists no node.")
    return frame
