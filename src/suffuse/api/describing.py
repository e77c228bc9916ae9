"""Whatever users pass as attributes, matched to a graph."""

import os
from collections.abc import Sequence
from contextlib import nullcontext
from dataclasses import dataclass, field, replace
from typing import Any, NamedTuple

import numpy as np
import polars as pl

from suffuse.api.attributes import as_table
from suffuse.engine.arrays import Ints, Mask
from suffuse.errors import InputError, counted, read_by, show, show_some, warn
from suffuse.graph.foreign import as_array, is_geometric
from suffuse.graph.graph import Graph
from suffuse.inputs.dataset import Dataset
from suffuse.inputs.kinds import Parsed
from suffuse.inputs.leaks import warn_of_leaks
from suffuse.inputs.likeness import LEFT_OUT, without_telltales
from suffuse.inputs.nodes import MATRIX, NodeTable
from suffuse.inputs.table import AttributeTable, Readings, match_rows
from suffuse.io.attributes import MATRIX_EXTENSIONS, read_attribute_matrix
from suffuse.io.files import extension_of, origin_of
from suffuse.tables.columns import Column, unused_name
from suffuse.tables.ids import Ids
from suffuse.tables.table import is_frame
from suffuse.targets.base import Target
from suffuse.targets.classes import Classes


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
    notes: tuple[str, ...] = ()
    rows_of: dict[str, Mask] = field(
        default_factory=dict
    )  # by column, the nodes that its table has a row for

    def unlabelled(self, seed: int) -> Dataset:
        return Dataset(
            self.graph.operator, Classes(np.empty(0, np.int64), np.empty((0, 0), bool)), seed, self.nodes
        )

    def extended(self, further: Ids) -> "Described":
        if not len(further):
            return self
        padded = {name: np.pad(each, (0, len(further))) for name, each in self.rows_of.items()}
        nodes = self.nodes and self.nodes.padded(len(further))
        return replace(self, graph=self.graph.with_isolated(further), nodes=nodes, rows_of=padded)

    def with_columns(self, columns: Sequence[Parsed], rows: Mask) -> "Described":
        """A column fills the gaps of an earlier one of its name and kind, unless they disagree on a node."""
        kept, kinds, rows_of = (
            dict(self.nodes.columns if self.nodes else {}),
            dict(self.kinds),
            dict(self.rows_of),
        )
        for column in columns:
            earlier = kept.get(column.name)
            if (
                earlier
                and earlier.values.dtype == column.values.dtype
                and not (earlier.values != column.values).any()
            ):
                kept[column.name] = replace(earlier, values=earlier.values.fill_null(column.values))
                rows_of[column.name] = rows_of[column.name] | rows
            elif column.kind == "ignore":
                kinds.setdefault(column.name, f"left out ({column.reason})")
            else:
                name = unused_name(column.name, kept)
                kept[name], kinds[name], rows_of[name] = replace(column, name=name), column.kind, rows
        described = rows if self.nodes is None else rows | self.nodes.described
        return replace(self, nodes=NodeTable(kept, described) if kept else None, kinds=kinds, rows_of=rows_of)

    def trusted(self, known: Target, wanted: Mask | None = None) -> "Described":
        """Without the columns that tell the known nodes from the `wanted` others."""
        if self.nodes is None:
            return self
        nodes, names = without_telltales(self.nodes, self.rows_of, known, wanted)
        return replace(self, nodes=nodes, kinds=self.kinds | dict.fromkeys(names, LEFT_OUT))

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


def _in_graph_order(graph: Graph, matrix: Any, origin: str) -> Any:
    ids, order = graph.ids, graph._given_order
    if order is None:
        if ids.series.dtype == pl.String and not ids.are_numerals:
            warn(
                f"{origin} has no ids, so its rows went to the nodes in sorted order: {show_some(ids.series, 3)} "
                "If that is not its order, give a table with a column of ids."
            )
        return matrix
    if (np.diff(order) > 0).all():
        return matrix
    if ids.series.equals(pl.int_range(len(ids), eager=True)):
        warn(
            f"{origin} was read in the order of the graph's nodes, which starts {show_some(ids.take(order), 3)} "
            "If row 0 is for node 0, add the nodes to the graph in that order."
        )
    return matrix[np.argsort(order)]


def _with_matrix(found: Described, matrix: Any, origin: str) -> Described:
    from suffuse.views.encoders import matrix_reading

    graph, matrix = found.graph, matrix.tocsr() if hasattr(matrix, "tocsr") else np.asarray(matrix)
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
    if found.nodes is not None:
        raise InputError(
            f"{origin} is a second matrix among the `attributes`. Put the two side by side first."
        )
    nodes = NodeTable.of_matrix(_in_graph_order(graph, matrix, origin))
    kinds = {counted(matrix.shape[1], "column"): matrix_reading(matrix)}
    return replace(found, nodes=nodes, kinds=kinds, rows_of={MATRIX: nodes.described})


def _with_table(
    found: Described,
    table: AttributeTable,
    label_column: Column | None,
    fitted: Readings | None,
    keep_blanks: bool,
) -> Described:
    graph, origin = found.graph, table.table.origin
    matched = match_rows(table, graph.ids, label_column, fitted, found.rows_of, keep_blanks=keep_blanks)
    missing = graph.n_nodes - (matched.described < graph.n_nodes).sum()
    if 2 * missing > graph.n_nodes and len(matched.further) > 0.1 * (graph.n_nodes - missing):
        warn(
            f"{origin} has no row for {missing:,} of the graph's {counted(graph.n_nodes, 'node')}, and "
            f"names {len(matched.further):,} that the graph lacks: {show_some(matched.further.series)}. "
            "Are the ids spelled alike in both?"
        )
    if not fitted and all(each.kind == "ignore" for each in matched.columns):
        reasons = "; ".join(f"{each.name}: left out ({each.reason})" for each in matched.columns[:10])
        warn(f"{origin} has no column to learn from ({reasons or 'it has only ids'}), so it was not used.")
    found = replace(found, notes=(*found.notes, matched.note)).extended(matched.further)
    return found.with_columns(
        matched.columns, np.bincount(matched.described, minlength=found.graph.n_nodes) > 0
    )


def is_matrix(source: Any) -> bool:
    if isinstance(source, str | os.PathLike):
        return extension_of(source) in MATRIX_EXTENSIONS
    return is_geometric(source) or (
        hasattr(source, "ndim") and not is_frame(source) and not hasattr(source, "iloc")
    )


def _matrix_in(source: Any) -> tuple[Any, str]:
    if isinstance(source, str | os.PathLike):
        return read_attribute_matrix(source), origin_of(source)
    return as_array(source.x if is_geometric(source) else source), "The matrix of attributes"


def _check_columns(found: Described, fitted: Readings) -> None:
    if missing := [name for name in fitted if found.nodes is None or name not in found.nodes.columns]:
        columns = f"the columns {show_some(missing, 20)}" if missing[1:] else f"the column {show(missing[0])}"
        given = f"These have {show_some(found.kinds, 20)}." if found.kinds else "None were given."
        raise InputError(
            f"The model needs `attributes` with {'a matrix' if missing == [MATRIX] else columns}. {given}"
        )


def listed(attributes: Any) -> list[Any]:
    return (
        []
        if attributes is None
        else list(attributes)
        if isinstance(attributes, list | tuple)
        else [attributes]
    )


def describe_nodes(
    graph: Graph,
    attributes: Any,
    label_column: Column | None,
    fitted: Fitted | None = None,
    *,
    keep_blanks: bool = True,
) -> Described:
    """From one source of attributes or a list of them. `label_column` is where the labels were read."""
    found, tables, readings = Described(graph), [], None if fitted is None else fitted.columns
    if listed(attributes) and readings is not None and not readings:
        raise InputError("The model was fitted without `attributes`. Leave them out, or fit again with them.")
    for source in listed(attributes):
        if is_matrix(source):
            found = _with_matrix(found, *_matrix_in(source))
        else:
            tables.append(source)
    for source in tables:
        with nullcontext() if isinstance(source, AttributeTable) else read_by("read_attributes"):
            found = _with_table(found, as_table(source, found.graph), label_column, readings, keep_blanks)
    _check_columns(found, readings or {})
    return found
