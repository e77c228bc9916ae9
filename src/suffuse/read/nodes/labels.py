"""Whatever users pass for labels, as one table of nodes and labels."""

import glob
import os
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace
from typing import Any

import numpy as np
import polars as pl

from suffuse.engine.arrays import as_array, is_tensor
from suffuse.errors import InputError, read_by, show, type_name
from suffuse.graph.ids import Ids, plain, series_of
from suffuse.read.columns import Column, Position
from suffuse.read.edges.graphs import ATTRIBUTE_FORMATS, format_of, read_node_labels
from suffuse.read.edges.objects import is_networkx
from suffuse.read.files import (
    TABLE_EXTENSIONS,
    PathLike,
    extension_of,
    files_of,
    is_path,
    options_of,
    origin_of,
    overridden,
)
from suffuse.read.formats.containers import open_table, read_rows, rows_of_table
from suffuse.read.formats.layout import Cells, TextOptions
from suffuse.read.nodes.attributes import AttributeTable
from suffuse.read.nodes.label_table import (
    ON_EDGES,
    LabelChoices,
    LabelTable,
    NoLabelsError,
    labels_of_indicators,
    labels_of_lists,
    labels_of_table,
    retyped,
)
from suffuse.read.points import Points
from suffuse.read.roles.headers import attribute_kind, label_kind
from suffuse.read.roles.ids import pandas_index, with_kinds
from suffuse.read.table import Batch, is_frame, is_pandas_frame, table_of_frame, warn_of_header

_FRAME = "The frame of labels"


@dataclass(frozen=True)
class LabelReading:
    """How a file becomes labels."""

    text: TextOptions
    choices: LabelChoices
    node_column: Column | None = None
    attribute: str | None = None  # of the nodes of a graph file


def read_gene_sets(path: PathLike, options: TextOptions) -> pl.DataFrame:
    """GMT: each row is a set's name, a description and then its members, between tabs."""
    rows = read_rows(path, replace(options, delimiter=options.delimiter or "\t"))
    if short := next((row for row in rows if len(row.cells) < 2 or not row.cells[0]), None):
        raise InputError(
            f"{origin_of(path)}, line {short.line}: a gene set needs a name, a description and members, between tabs."
        )
    pairs = [(member, row.cells[0]) for row in rows for member in row.cells[2:] if member]
    return pl.DataFrame(pairs, {"node": pl.String, "label": pl.String}, orient="row")


def _read_pairs(
    path: PathLike,
    options: TextOptions,
    node_column: Column | None,
    choices: LabelChoices,
    format: str,
    ids: Ids | None,
) -> LabelTable:
    doubts: list[Cells] = []
    kind = label_kind(
        node_column,
        choices.label_column,
        choices.time_column,
        *(ids.kinds if ids else ()),
        is_node=None if ids is None else ids.has,
        doubt=doubts.append,
    )
    with open_table(path, options, kind, format) as table:
        table = with_kinds(table, ids)
        found = labels_of_table(table, node_column, choices, ids)
        labels = found.frame
        if doubts and (
            table.header
            or (labels["label"] == doubts[0][1]).sum() == 1 < len(labels) - labels["label"].n_unique()
        ):
            warn_of_header(table.origin, doubts[0], is_header=bool(table.header))
    return found


def read_label_file(path: PathLike, reading: LabelReading, ids: Ids | None) -> LabelTable:
    """A folder or a pattern gives the labels of all its files, each with its own layout.

    The graph's `ids`, where they are known, help to tell a header from a first row.
    """
    reading = overridden(reading, options_of(path))
    options, choices = reading.text, reading.choices
    node_column, attribute = reading.node_column, reading.attribute

    def read(path: PathLike) -> LabelTable:
        origin, format = origin_of(path), format_of(path, options.format)
        if format in ATTRIBUTE_FORMATS:
            name = attribute or (None if choices.label_column is None else str(choices.label_column))
            frame = read_node_labels(path, format, name, options)
            return retyped(LabelTable(frame, origin, name, lists_several=True), choices)
        if attribute is not None:
            raise InputError(
                f"`attribute` needs a file with node attributes ({', '.join(ATTRIBUTE_FORMATS)}), which "
                f"{origin} is not. {ON_EDGES}"
            )
        if extension_of(path) == "gmt" and choices.label_format is None:
            return LabelTable(read_gene_sets(path, options), origin, None, lists_several=True)
        if choices.label_format == "lists":
            return labels_of_lists(read_rows(path, options, format), origin, options.header, ids)
        if choices.label_format == "indicators":
            kind = attribute_kind(node_column, is_node=None if ids is None else ids.has)
            with open_table(path, options, kind, format) as table:
                return labels_of_indicators(table, node_column)
        return _read_pairs(path, options, node_column, choices, format, ids)

    found, *further = map(read, files_of(path))
    return choices.applied(replace(found.joined(further), origin=origin_of(path)))


def _of_mapping(labels: Any, name: Column | None) -> LabelTable:
    several = (list, tuple, set, frozenset, np.ndarray)
    nodes, values = [], []
    for node, value in labels.items():
        if type(value) in (int, str):  # the usual case, and much the quickest
            own = [value]
        else:
            value = as_array(value)
            own = list(value) if isinstance(value, several) and getattr(value, "ndim", None) != 0 else [value]
        nodes += [node if type(node) in (int, str) else plain(node)] * len(own)
        values += own
    frame = pl.DataFrame({"node": series_of(nodes), "label": series_of(values)})
    found = labels_of_table(table_of_frame(frame, "The mapping of labels"))
    return replace(found, column=name if isinstance(name, str) else None, lists_several=True)


def _of_frame(frame: Any, choices: LabelChoices, ids: Ids) -> LabelTable:
    table = with_kinds(table_of_frame(frame, _FRAME), ids)
    if choices.label_column is not None and (index := pandas_index(frame)) is not None:
        return _of_attribute_table(AttributeTable.of(table, index), choices, ids)
    return labels_of_table(table, None, choices, ids)


def _of_attribute_table(source: AttributeTable, choices: LabelChoices, ids: Ids) -> LabelTable:
    table, option = source.table, choices.column_option
    if (position := table.locate(choices.label_column, option)) is None:
        raise InputError(f"Name the table's column of labels with `{option}`.")
    source = (
        source if source.pieces is None else replace(source, cells=source.pieces.rows_filled_in(position))
    )
    cells = [*source.cells.columns, source.nodes(ids, [Position(position)])[1]]

    def read(columns: Sequence[int]) -> Iterator[Batch]:
        yield Batch(source.cells.lines, [cells[at] for at in columns])

    header = table.header and [*table.header, ""]
    return labels_of_table(
        replace(table, header=header, width=len(cells), read=read), Position(table.width), choices
    )


def _of_network(network: Any, name: Column) -> LabelTable:
    values = network.nodes(data=name, default=network.graph.get("node_default", {}).get(name))
    if not (found := {node: value for node, value in values if value is not None}):
        raise InputError(
            f"No node of the NetworkX graph has the attribute {show(name)}. Name one with `label_column`."
        )
    return _of_mapping(found, name)


def _of_tensor(values: Any, ids: Ids, numbers: bool) -> LabelTable:
    """As PyTorch Geometric's `y`: a value for each node, with a negative class or NaN for none."""
    if values.size != len(ids):
        raise InputError(
            f"A tensor of labels needs one value for each of the {len(ids):,} nodes; its shape is {values.shape}."
        )
    values = values.ravel()
    rows = np.flatnonzero(~np.isnan(values) if values.dtype.kind == "f" or numbers else values >= 0)
    return labels_of_table(
        table_of_frame(pl.DataFrame({"node": ids.take(rows), "label": values[rows]}), "The tensor of labels")
    )


def _in_memory(labels: Any, ids: Ids, choices: LabelChoices) -> LabelTable:
    if isinstance(labels, AttributeTable):
        with read_by("read_attributes"):
            return _of_attribute_table(labels, choices, ids)
    if isinstance(labels, Points) and labels.labels is not None:
        return retyped(LabelTable(labels.labels.drop_nulls(), labels.origin, choices.label_column), choices)
    if is_tensor(labels):
        return retyped(_of_tensor(as_array(labels), ids, choices.numbers), choices)
    if is_networkx(labels):
        return retyped(
            _of_network(labels, "label" if choices.label_column is None else choices.label_column), choices
        )
    if is_frame(labels) and choices.label_format == "indicators":
        return labels_of_indicators(
            table_of_frame(labels, _FRAME), None, pandas_index(labels) if _has_no_ids(labels) else None
        )
    if is_frame(labels) and choices.label_format == "lists":
        return labels_of_lists(
            rows_of_table(replace(table_of_frame(labels, _FRAME), header=None)), _FRAME, False, ids
        )
    if is_pandas_frame(labels) and labels.shape[1] == 1:
        labels = labels.iloc[:, 0]  # Its index holds the nodes.
    if is_frame(labels):
        return _of_frame(labels, choices, ids)
    if not hasattr(labels, "items"):
        raise InputError(
            "labels must be a mapping from node to label, a frame of nodes and labels, or a path; "
            f"got a {type_name(labels)}. Leave unlabelled nodes out."
        )
    return retyped(_of_mapping(labels, choices.label_column or getattr(labels, "name", None)), choices)


def _has_no_ids(frame: Any) -> bool:
    return is_pandas_frame(frame) and frame.iloc[:, 0].dropna().isin([0, 1]).all()


def _is_source(value: Any) -> bool:
    if isinstance(value, str):
        return bool(glob.glob(value)) or os.path.exists(value) or extension_of(value) in TABLE_EXTENSIONS
    return (
        isinstance(value, os.PathLike | AttributeTable | Points) or is_frame(value) or hasattr(value, "items")
    )


def label_table(labels: Any, ids: Ids, choices: LabelChoices) -> LabelTable:
    """Of a list of sources, the first is read by the `choices`, and the others are plain pairs."""
    if isinstance(labels, list | tuple) and labels and all(map(_is_source, labels)):
        first = label_table(labels[0], ids, choices)
        plain_pairs = replace(
            choices,
            label_column=None,
            unlabelled=None,
            label_split=None,
            label_format=None,
            finds_time=first.dates is not None,
        )
        return first.joined([label_table(each, ids, plain_pairs) for each in labels[1:]])
    if not is_path(labels):
        return choices.applied(_in_memory(labels, ids, choices))
    with read_by("read_labels"):
        return read_label_file(labels, LabelReading(TextOptions(), choices), ids)


def check_table(check: Any, ids: Ids, choices: LabelChoices) -> LabelTable:
    """Read the labels of nodes that were drawn at random, in any form that labels take."""
    own = LabelChoices(
        label_split=choices.label_split, label_time=False, numbers=choices.numbers, is_check=True
    )
    try:
        table = label_table(check, ids, own)
    except NoLabelsError as error:
        raise InputError("`checked` has no label filled in. Label its nodes, or leave it out.") from error
    if table.checked is not None:
        return table
    nodes = (
        series_of([plain(node) for node, _ in check.items()])
        if hasattr(check, "items") and not is_frame(check)
        else table.frame["node"]
    )
    return replace(table, checked=nodes)
