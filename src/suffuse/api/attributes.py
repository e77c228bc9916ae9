"""`read_attributes`, and whatever users pass as attributes, matched to a graph."""

import os
from collections.abc import Mapping, Sequence
from contextlib import nullcontext
from dataclasses import dataclass, field, replace
from typing import Any, NamedTuple

import numpy as np
import polars as pl

from suffuse.engine.adjacency import Adjacency
from suffuse.engine.arrays import Ints
from suffuse.errors import InputError, check_choice, counted, read_by, show_some, type_name, warn
from suffuse.graph.foreign import as_array
from suffuse.graph.graph import Graph
from suffuse.graph.networks import is_networkx
from suffuse.inputs.dataset import Dataset
from suffuse.inputs.leaks import warn_of_leaks
from suffuse.inputs.nodes import MATRIX, NodeTable
from suffuse.inputs.table import AttributeTable, Readings, match_rows
from suffuse.io.attributes import (
    MATRIX_EXTENSIONS,
    network_table,
    read_attribute_matrix,
    read_attribute_table,
)
from suffuse.io.files import PathLike, extension_of, origin_of
from suffuse.tables.columns import Column
from suffuse.tables.ids import AppendedIds, Ids
from suffuse.tables.layout import TextOptions
from suffuse.tables.nodes import pandas_index
from suffuse.tables.table import Frame, is_frame, table_of_frame
from suffuse.targets.classes import Classes
from suffuse.typing import AttributesLike, Network


def read_attributes(
    source: PathLike | Frame | Network,
    *,
    graph: Graph | None = None,
    node_column: Column | None = None,
    columns: Sequence[Column] | None = None,
    kinds: Mapping[Column, str] | None = None,
    format: str | None = None,
    delimiter: str | None = None,
    header: bool | None = None,
    encoding: str | None = None,
    decimal: str | None = None,
    sheet: str | int | None = None,
    id_attribute: str | None = None,
) -> AttributeTable:
    """Read a table about the nodes, and choose among its columns. Pass the result as `attributes`.

    Args:
        source: A path, a frame or a NetworkX graph.
        graph: The graph that the table is about, which helps to find its header.
        node_column: The column of ids.
        columns: Use only these columns.
        kinds: Overrule how columns are read: as "number", "date", "boolean", "category", "text" or "vector"; or
            "ignore".
        format: The format, if the extension does not say.
        delimiter: A character, "::", or "tab", "space", "comma", "semicolon" or "pipe".
        header: Whether the first row names the columns.
        encoding: The text encoding; by default, UTF-8.
        decimal: The decimal mark, "." or ",".
        sheet: A workbook's sheet, by name or by number from 1.
        id_attribute: In GraphML, GEXF, GML or JSON, the node attribute that holds the ids.

    Returns:
        The table.

    Examples:
        >>> graph, labels, attributes = suffuse.example()
        >>> table = suffuse.read_attributes(attributes, columns=["ink_4e", "ink_5e"], kinds={"ink_5e": "category"})
        >>> suffuse.classify(graph, labels, attributes=table).attribute_kinds
        {'ink_4e': 'number', 'ink_5e': 'category'}
    """
    if decimal is not None:
        check_choice("decimal", decimal, (".", ","))
    columns = [columns] if isinstance(columns, str | int) else columns
    if isinstance(source, str | os.PathLike):
        options = TextOptions(
            delimiter=delimiter,
            header=header,
            encoding=encoding,
            decimal=decimal,
            sheet=sheet,
            id_attribute=id_attribute,
        )
        wanted = [node_column, *(columns or ()), *(kinds or ())]
        table = read_attribute_table(source, format, options, wanted, None if graph is None else graph.ids)
    elif is_networkx(source):
        table = network_table(source, "The NetworkX graph")
    elif is_frame(source):
        table = AttributeTable.of(
            replace(table_of_frame(source, "The frame of attributes"), decimal=decimal), pandas_index(source)
        )
    else:
        raise InputError(
            f"`attributes` must be a path, a frame, a matrix or a NetworkX graph; got a {type_name(source)}."
        )
    return table.choosing(node_column or table.node_column, columns, kinds or {})


class Fitted(NamedTuple):
    """What a saved model was fitted on."""

    columns: Readings
    classes: pl.Series
    multi_label: bool


@dataclass(frozen=True)
class Described:
    """A graph, with the nodes that only its attributes name after its own, and how each column was read."""

    graph: Graph
    nodes: NodeTable | None = None
    kinds: dict[str, str] = field(default_factory=dict)

    def unlabelled(self, seed: int) -> Dataset:
        return Dataset(
            self.graph.operator, Classes(np.empty(0, np.int64), np.empty((0, 0), bool)), seed, self.nodes
        )

    def warn_of_leaks_among(self, sets: Sequence[Ints], seed: int) -> None:
        """Of a column that tells the examples from as many other nodes."""
        if self.nodes is not None:
            examples = np.unique(np.concatenate(sets))
            others = np.random.default_rng(seed).permutation(
                np.delete(np.arange(self.graph.n_nodes), examples)
            )
            rows = np.append(examples, others[: len(examples)])
            both = Classes.from_pairs(rows, 1 * (np.arange(len(rows)) < len(examples)), 2)
            warn_of_leaks(self.nodes.take(both.rows).as_numbers(), both.indicator)


def _extended(graph: Graph, further: Ids) -> Graph:
    if not len(further):
        return graph
    old = graph.adjacency
    adjacency = Adjacency(np.pad(old.indptr, (0, len(further)), "edge"), old.indices, old.weights)
    return Graph(AppendedIds(graph.ids, further), adjacency, notes=graph.notes)


def _of_matrix(graph: Graph, matrix: Any, origin: str) -> Described:
    from suffuse.views.encoders import matrix_reading

    matrix = matrix.tocsr() if hasattr(matrix, "tocsr") else np.asarray(matrix)
    matrix = matrix.reshape(-1, 1) if matrix.ndim == 1 else matrix
    if matrix.ndim != 2 or matrix.dtype.kind not in "biuf" or not matrix.shape[1]:
        raise InputError(
            f"{origin} must be a matrix of real numbers; it is {matrix.dtype}, of shape {matrix.shape}."
        )
    if matrix.shape[0] != graph.n_nodes:
        raise InputError(
            f"{origin} has {counted(matrix.shape[0], 'row')}, and the graph {counted(graph.n_nodes, 'node')}. A matrix "
            "needs a row for each, in the order of graph.nodes; a table with a column of ids may have any rows."
        )
    return Described(
        graph, NodeTable.of_matrix(matrix), {counted(matrix.shape[1], "column"): matrix_reading(matrix)}
    )


def _of_table(
    graph: Graph, table: AttributeTable, label_column: str | None, fitted: Readings | None
) -> Described:
    matched = match_rows(table, graph.ids, label_column, fitted)
    kinds = {each.name: f"left out ({each.reason})" if each.reason else each.kind for each in matched.columns}
    used = [each for each in matched.columns if each.kind != "ignore"]
    missing = graph.n_nodes + len(matched.further) - len(matched.described)
    if len(matched.further) and 2 * missing > graph.n_nodes:
        warn(
            f"{table.table.origin} has no row for {missing:,} of the graph's {counted(graph.n_nodes, 'node')}, and "
            f"names {len(matched.further):,} that the graph lacks: {show_some(matched.further.series)}. "
            "Are the ids spelled alike in both?"
        )
    graph = _extended(graph, matched.further)
    if not used and not fitted:
        reasons = "; ".join(f"{name}: {kind}" for name, kind in list(kinds.items())[:10]) or "it has only ids"
        warn(f"{table.table.origin} has no column to learn from ({reasons}), so the graph alone was used.")
        return Described(graph, None, kinds)

    described = np.bincount(matched.described, minlength=graph.n_nodes) > 0
    return Described(graph, NodeTable({each.name: each for each in used}, described), kinds)


def as_table(attributes: Any, graph: Graph) -> AttributeTable:
    if isinstance(attributes, AttributeTable):
        return attributes
    if hasattr(attributes, "iloc") and hasattr(attributes, "to_frame"):  # a pandas series
        attributes = attributes.to_frame()
    with read_by("read_attributes"):
        return read_attributes(attributes, graph=graph)


def _described(graph: Graph, attributes: Any, label_column: str | None, fitted: Readings | None) -> Described:
    if attributes is None:
        return Described(graph)
    if isinstance(attributes, str | os.PathLike) and extension_of(attributes) in MATRIX_EXTENSIONS:
        return _of_matrix(graph, read_attribute_matrix(attributes), origin_of(attributes))
    if hasattr(attributes, "ndim") and not is_frame(attributes) and not hasattr(attributes, "iloc"):
        return _of_matrix(graph, as_array(attributes), "The matrix of attributes")
    with nullcontext() if isinstance(attributes, AttributeTable) else read_by("read_attributes"):
        return _of_table(graph, as_table(attributes, graph), label_column, fitted)


def describe_nodes(
    graph: Graph, attributes: AttributesLike | None, label_column: str | None, fitted: Fitted | None = None
) -> Described:
    """`label_column` is the name under which the labels were read."""
    if fitted is None:
        return _described(graph, attributes, label_column, None)
    if attributes is not None and not fitted.columns:
        raise InputError("The model was fitted without `attributes`. Leave them out, or fit again with them.")
    described = _described(graph, attributes, label_column, fitted.columns)
    present = {} if described.nodes is None else described.nodes.columns
    if missing := [name for name in fitted.columns if name not in present]:
        needed = (
            "a matrix"
            if missing == [MATRIX]
            else f"the {'columns' if missing[1:] else 'column'} {show_some(missing, 20)}"
        )
        given = f"These have {show_some(described.kinds, 20)}." if described.kinds else "None were given."
        raise InputError(f"The model needs `attributes` with {needed}. {given}")
    return described
