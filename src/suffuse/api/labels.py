"""Whatever users pass for labels, as rows and classes."""

import glob
import os
from dataclasses import dataclass, replace
from typing import Any

import numpy as np
import polars as pl

from suffuse.backends.dask.graph import PartitionedGraph
from suffuse.engine.arrays import Ints
from suffuse.errors import InputError, counted, read_by, show, show_some, type_name, warn
from suffuse.graph.foreign import as_array, is_tensor
from suffuse.graph.graph import Graph
from suffuse.graph.networks import is_networkx
from suffuse.inputs.table import AttributeTable
from suffuse.io.files import extension_of
from suffuse.io.graphs import ATTRIBUTE_FORMATS, format_of
from suffuse.io.labels import (
    LabelChoices,
    LabelTable,
    labels_of_indicators,
    labels_of_lists,
    labels_of_table,
    read_label_file,
)
from suffuse.io.tables import rows_of_table
from suffuse.io.writers import TABLE_EXTENSIONS
from suffuse.learn.recipe import Recipe
from suffuse.tables.columns import LABEL_NAMES, Column, Position, named
from suffuse.tables.encoding import encode
from suffuse.tables.ids import Ids, ordinary, plain, series_of
from suffuse.tables.layout import TextOptions
from suffuse.tables.lookalikes import LABELS, MANY_INTEGERS, check_layout
from suffuse.tables.nodes import id_column, pandas_index
from suffuse.tables.spelling import mismatch, near_miss, warn_of_twins
from suffuse.tables.table import is_frame, is_pandas_frame, table_of_frame
from suffuse.targets.classes import Classes, ClassSets
from suffuse.typing import LabelsLike

_FRAME = "The frame of labels"
_MANY_CLASSES = 20  # With fewer, numbers that are both classes and ids are no surprise.
_FEW_CONFLICTS = 0.05  # Up to this share of nodes with several labels, they look like mistakes.


def _of_mapping(labels: Any, name: Column | None) -> LabelTable:
    several = (list, tuple, set, frozenset, np.ndarray)
    pairs = [
        (node, each)
        for node, value in ((plain(node), as_array(value)) for node, value in labels.items())
        for each in (value if isinstance(value, several) and getattr(value, "ndim", None) != 0 else [value])
    ]
    frame = pl.DataFrame(
        {name: series_of([pair[at] for pair in pairs]) for at, name in enumerate(("node", "label"))}
    )
    found = labels_of_table(table_of_frame(frame, "The mapping of labels"))
    return replace(found, column=name if isinstance(name, str) else None)


def _of_frame(frame: Any, label_column: Column | None, ids: Ids) -> LabelTable:
    table = table_of_frame(frame, _FRAME)
    position = table.locate(label_column, "label_column")
    if position is None and table.width < 3:
        return labels_of_table(table)
    taken, index = (
        (named(table.header, LABEL_NAMES), None) if position is None else (position, pandas_index(frame))
    )
    nodes = id_column(table, lambda at: next(table.read([at])).columns[0], index, ids, taken)
    if nodes is None:
        return _of_mapping(frame.iloc[:, position], frame.columns[position])
    return labels_of_table(table, Position(nodes), label_column)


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
        frame = labels.to_frame()
        position = labels.table.locate(choices.column, "label_column")
        if position is None:
            raise InputError("Name the table's column of labels with `label_column`.")
        pairs = pl.DataFrame(
            {"node": labels.nodes(ids, Position(position))[1], "label": frame.to_series(position)}
        )
        column = labels.table.name_of(position) if labels.table.header else Position(position)
        return replace(labels_of_table(table_of_frame(pairs, labels.table.origin)), column=column)
    if is_tensor(labels):
        return _of_tensor(as_array(labels), ids)
    if is_networkx(labels):
        return _of_network(labels, "label" if choices.column is None else choices.column)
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
        return _of_frame(labels, choices.column, ids)
    if not hasattr(labels, "items"):
        raise InputError(
            "labels must be a mapping from node to label, a frame of nodes and labels, or a path; "
            f"got a {type_name(labels)}. Leave unlabelled nodes out."
        )
    return _of_mapping(labels, choices.column or getattr(labels, "name", None))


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
            [label_table(each, ids, LabelChoices()) for each in others]
        )
    if not isinstance(labels, str | os.PathLike):
        return choices.applied(_in_memory(labels, ids, choices))
    if format_of(labels) in ATTRIBUTE_FORMATS and choices.column is not None:
        return read_label_file(labels, TextOptions(), choices, attribute=str(choices.column))
    with read_by("read_labels"):
        return read_label_file(labels, TextOptions(), choices, ids=ids)


@dataclass(frozen=True)
class Labels:
    """Distinct pairs of row and class. `strays` are labelled nodes that the graph lacks: their rows follow its own."""

    rows: Ints
    codes: Ints
    classes: Ids
    strays: Ids
    n_labelled: int
    multi_label: bool

    def among(self, classes: pl.Series, *, multi_label: bool) -> "Labels":
        """With the classes of a saved model."""
        known = Ids(series_of(classes))
        codes = known.find(series_of(self.classes.series))
        if codes.min() < 0:  # A file spells the model's Booleans and floats as text.
            spellings = [str(each).lower() for each in classes]
            texts = [str(each).lower() for each in self.classes.series]
            typed = classes.dtype in (pl.Boolean, pl.Float64)
            codes = (
                np.array([spellings.index(each) if each in spellings else -1 for each in texts])
                if typed
                else codes
            )
        if codes.min() < 0:
            raise InputError(
                f"The model does not know the class {show_some(self.classes.series.filter(codes < 0))}. Its classes "
                f"are {show_some(classes, 20)}. Correct the labels, or fit again."
            )
        if self.multi_label and not multi_label:
            raise InputError(
                "The model gives one label a node, and some of these nodes have several. Fit again."
            )
        return replace(self, codes=codes[self.codes], classes=Ids(classes), multi_label=multi_label)


def _check_classes(
    classes: Ids, codes: Ints, n_labelled: int, ids: Ids, strays: Ids, table: LabelTable
) -> None:
    """Warn of labels that seem to be something else."""
    many = len(classes) >= max(_MANY_CLASSES, n_labelled / 2)
    if (
        many
        and len(classes) >= 0.9 * len(ids)
        and classes.series.dtype == pl.String
        and (ids.find(classes.series) < 0).all()
    ):
        raise InputError(
            f"{table.origin} gives nearly every node a class of its own. If these are names, choose the labels with "
            "`label_column`. If they are numbers, use regress."
        )
    if (
        classes.series.dtype.is_integer() and len(classes) < MANY_INTEGERS
    ):  # A few integers can pass for nothing else.
        return
    warn_of_twins(classes)
    sizes = pl.DataFrame({"label": [str(label) for label in classes.series], "count": np.bincount(codes)})
    are_nodes = (
        (ids.find(classes.series) >= 0) | (strays.find(classes.series) >= 0)
        if many and len(strays)
        else False
    )
    check_layout(
        LABELS, sizes.with_columns(is_node=are_nodes, column=pl.lit(str(table.column))), table.origin
    )


def as_labels(labels: LabelsLike, graph: Graph | PartitionedGraph) -> Labels:
    table = label_table(labels, graph.ids, LabelChoices())
    frame = table.frame.filter(graph.ids.find(table.frame["node"]) >= 0) if table.optional else table.frame
    rows, (classes, codes) = graph.ids.find(frame["node"]), encode(frame["label"])
    known = rows >= 0
    if not known.any():
        raise InputError(
            f"None of the labelled nodes is in the graph. The labels have {mismatch(frame['node'], graph.ids)}"
        )
    strays, stray_rows = encode(frame["node"].filter(~known))
    rows[~known] = graph.n_nodes + stray_rows
    if len(strays):
        warn(
            f"{counted(len(strays), 'labelled node')} not in any edge, kept as isolated: {show_some(strays.series)}."
            + near_miss(strays.series, graph.ids)
        )
    rows, codes = np.divmod(np.unique(rows * len(classes) + codes), len(classes))
    distinct, counts = np.unique(rows, return_counts=True)
    conflicts = distinct[(counts > 1) & (distinct < graph.n_nodes)]
    if not table.optional and 0 < len(conflicts) <= max(3, _FEW_CONFLICTS * len(distinct)):
        warn(
            f"Several labels on {counted(len(conflicts), 'node')} make the job multi-label. "
            f"If they are conflicts, correct them: {show_some(graph.ids.take(conflicts), 10)}."
        )
    if not table.optional:
        _check_classes(classes, codes, len(distinct), graph.ids, strays, table)
    return Labels(
        rows, codes, Ids(ordinary(classes.series)), strays, len(distinct), len(rows) > len(distinct)
    )


def labelled_rows(graph: Graph | PartitionedGraph, labels: Labels, recipe: Recipe) -> Classes:
    """The labels of the graph's own nodes, once it is known that the job fits in memory."""
    recipe.check_size(
        graph.n_nodes if isinstance(graph, Graph) else 0, labels.n_labelled, len(labels.classes)
    )
    inside = labels.rows < graph.n_nodes
    kind = ClassSets if labels.multi_label else Classes
    return kind.from_pairs(labels.rows[inside], labels.codes[inside], len(labels.classes))
