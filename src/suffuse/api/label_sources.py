"""Whatever users pass for labels, as one table of nodes and labels."""

import glob
import os
from collections.abc import Iterator, Sequence
from dataclasses import replace
from typing import Any

import numpy as np
import polars as pl

from suffuse.errors import InputError, read_by, show, type_name
from suffuse.graph.foreign import as_array, is_tensor
from suffuse.graph.networks import is_networkx
from suffuse.inputs.table import AttributeTable
from suffuse.io.files import extension_of
from suffuse.io.graphs import ATTRIBUTE_FORMATS, format_of
from suffuse.io.label_cells import labels_of_indicators, labels_of_lists, labels_of_table, retyped
from suffuse.io.label_table import LabelChoices, LabelTable
from suffuse.io.labels import read_label_file
from suffuse.io.tables import rows_of_table
from suffuse.io.writers import TABLE_EXTENSIONS
from suffuse.tables.columns import LABEL_NAMES, Column, Position, named
from suffuse.tables.ids import Ids, plain, series_of
from suffuse.tables.layout import TextOptions
from suffuse.tables.nodes import id_column, pandas_index, with_kinds
from suffuse.tables.table import Batch, is_frame, is_pandas_frame, table_of_frame

_FRAME = "The frame of labels"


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
    return replace(found, column=name if isinstance(name, str) else None)


def _of_frame(frame: Any, choices: LabelChoices, ids: Ids) -> LabelTable:
    table = with_kinds(table_of_frame(frame, _FRAME), ids)
    position = table.locate(choices.column, "value_column" if choices.numbers else "label_column")
    if position is None and table.width < 3:
        return labels_of_table(table, None, choices)
    taken, index = (
        (named(table.header, LABEL_NAMES), None) if position is None else (position, pandas_index(frame))
    )
    nodes = id_column(table, lambda at: next(table.read([at])).columns[0], index, ids, taken)
    if nodes is None:
        return _of_attribute_table(replace(AttributeTable.of(table, index), by_index=True), choices, ids)
    return labels_of_table(table, Position(nodes), choices)


def _of_attribute_table(source: AttributeTable, choices: LabelChoices, ids: Ids) -> LabelTable:
    table, option = source.table, "value_column" if choices.numbers else "label_column"
    if (position := table.locate(choices.column, option)) is None:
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


def _of_tensor(values: Any, ids: Ids) -> LabelTable:
    """As PyTorch Geometric's `y`: a value for each node, with a negative class or NaN for none."""
    if values.size != len(ids):
        raise InputError(
            f"A tensor of labels needs one value for each of the {len(ids):,} nodes; its shape is {values.shape}."
        )
    values = values.ravel()
    rows = np.flatnonzero(~np.isnan(values) if values.dtype.kind == "f" else values >= 0)
    return labels_of_table(
        table_of_frame(pl.DataFrame({"node": ids.take(rows), "label": values[rows]}), "The tensor of labels")
    )


def _in_memory(labels: Any, ids: Ids, choices: LabelChoices) -> LabelTable:
    if isinstance(labels, LabelTable):
        return labels
    if isinstance(labels, AttributeTable):
        return _of_attribute_table(labels, choices, ids)
    if is_tensor(labels):
        return retyped(_of_tensor(as_array(labels), ids), choices)
    if is_networkx(labels):
        return retyped(_of_network(labels, "label" if choices.column is None else choices.column), choices)
    if is_frame(labels) and choices.format == "indicators":
        return labels_of_indicators(
            table_of_frame(labels, _FRAME), None, pandas_index(labels) if _has_no_ids(labels) else None
        )
    if is_frame(labels) and choices.format == "lists":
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
    return retyped(_of_mapping(labels, choices.column or getattr(labels, "name", None)), choices)


def _has_no_ids(frame: Any) -> bool:
    return is_pandas_frame(frame) and frame.iloc[:, 0].dropna().isin([0, 1]).all()


def _is_source(value: Any) -> bool:
    if isinstance(value, str):
        return bool(glob.glob(value)) or os.path.exists(value) or extension_of(value) in TABLE_EXTENSIONS
    return isinstance(value, os.PathLike | AttributeTable) or is_frame(value) or hasattr(value, "items")


def label_table(labels: Any, ids: Ids, choices: LabelChoices) -> LabelTable:
    if isinstance(labels, list | tuple) and labels and all(map(_is_source, labels)):
        first, *others = labels
        return label_table(first, ids, choices).joined(
            [
                label_table(each, ids, LabelChoices(time=choices.time, numbers=choices.numbers))
                for each in others
            ]
        )
    if not isinstance(labels, str | os.PathLike):
        return choices.applied(_in_memory(labels, ids, choices))
    if format_of(labels) in ATTRIBUTE_FORMATS and choices.column is not None:
        return read_label_file(labels, TextOptions(), choices, attribute=str(choices.column))
    with read_by("read_labels"):
        return read_label_file(labels, TextOptions(), choices, ids=ids)
