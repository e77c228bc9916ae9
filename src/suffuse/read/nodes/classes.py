"""The names of the classes: a list, or a table of names and descriptions."""

import csv
import io
import re
from collections.abc import Iterable
from typing import Any

import polars as pl

from suffuse.errors import InputError, show, type_name
from suffuse.graph.ids import series_of
from suffuse.graph.spelling import looks_of
from suffuse.read.columns import LABEL_NAMES, named, names_an_id, words_of
from suffuse.read.edges.graphs import format_of
from suffuse.read.files import is_path, open_text, options_of, origin_of
from suffuse.read.formats.containers import open_table
from suffuse.read.formats.delimited import delimited_table, read_lines
from suffuse.read.formats.layout import Cells, TableKind, TextOptions
from suffuse.read.roles.chooser import Roles
from suffuse.read.table import Table, is_frame, table_of_frame
from suffuse.read.values.cells import as_text

_NAMES = (*LABEL_NAMES[:-2], "classname", "topic", "topics", "categories", "tag", "tags", "name", "names")
_MARKS = "\t;|,"


def _names_columns(cells: Cells) -> bool:
    return named(cells, (*_NAMES, "description")) is not None and all(
        len(words_of(each)) < 3 for each in cells
    )


_KIND = TableKind(_names_columns, lambda *_: False, 1, "Quote a description that holds the separator.")


def _of_table(table: Table) -> pl.DataFrame:
    """All the other columns of text describe a class."""
    cells, roles = table.read_all(), Roles(table)
    roles.by_name("classes", _NAMES)
    position = roles["classes"] or 0
    others = [
        as_text(each).alias(str(at))
        for at, each in enumerate(cells.columns)
        if at != position and (table.name_of(at).lower() == "name" or not names_an_id(table.name_of(at)))
    ]
    described = pl.concat_str(*others, separator=". ", ignore_nulls=True) if others else pl.lit("")
    return pl.select(label=series_of(cells.columns[position]), description=described).drop_nulls("label")


def _of_file(path: Any) -> pl.DataFrame:
    """A name may hold a comma, so the lines are a table only if nearly all have the same separator."""
    options = TextOptions(encoding=options_of(path).get("encoding"))
    if format_of(path) != "text":
        with open_table(path, options, _KIND, format_of(path)) as table:
            return _of_table(table)
    with open_text(path, options.encoding, table=True) as stream:
        # A line with no letter or digit is a rule or a fence round the list.
        lines = [
            line if re.search(r"[^\W_]", line) and not line.startswith("```") else "\n"
            for line in read_lines(stream, origin_of(path))
        ]
    bare = [
        text for line in lines if (text := line.strip().strip(_MARKS).strip()) and not text.startswith("# ")
    ]
    for mark in _MARKS:
        rows = [row for row in csv.reader(bare, delimiter=mark) if row[1:]]
        if len(rows) > max(1, len(bare) - 2) or any(map(_names_columns, rows)):
            return _of_table(
                delimited_table(
                    io.StringIO("".join(lines), newline=""),
                    origin_of(path),
                    TextOptions(delimiter=mark),
                    _KIND,
                )
            )
    names = [next(csv.reader([each]))[0] if each[0] == each[-1] == '"' else each for each in bare]
    header = next((at for at, name in enumerate(names[:3]) if _names_columns([name])), -1)
    return pl.DataFrame({"label": pl.Series(names[header + 1 :], dtype=pl.String), "description": ""})


def read_classes(source: Any) -> pl.DataFrame:
    """Give a frame of label and description, which may be empty text."""
    if is_path(source):
        frame = _of_file(source)
    elif is_frame(source):
        frame = _of_table(table_of_frame(source))
    elif hasattr(source, "keys") and not hasattr(source, "iloc"):
        described = [str(each or "") for each in source.values()]
        frame = pl.DataFrame({"label": series_of(list(source)), "description": described})
    elif isinstance(source, Iterable):
        frame = pl.DataFrame({"label": series_of(list(source)), "description": ""}).drop_nulls()
    else:
        raise InputError(
            f"`classes` must be names, a mapping to descriptions, or a table; got a {type_name(source)}."
        )
    if frame.is_empty():
        raise InputError("`classes` names no class.")
    if len(twice := frame["label"].filter(looks_of(frame["label"]).is_duplicated())):
        raise InputError(
            f"`classes` has two classes with the name {show(twice[0])}. Give each a name of its own."
        )
    return frame
