"""Whatever users pass as attributes, matched to a graph."""

import os
from collections.abc import Sequence
from contextlib import nullcontext
from dataclasses import dataclass, field, replace
from typing import Any, NamedTuple

import numpy as np
import polars as pl

from suffuse.dataset.classes import Classes
from suffuse.dataset.dataset import Dataset
from suffuse.dataset.leaks import LEFT_OUT, WARNING, leaks_in, without_leaking_columns
from suffuse.dataset.nodes import listed_nodes
from suffuse.dataset.numbers import Scale
from suffuse.dataset.target import Target
from suffuse.engine.arrays import Ints
from suffuse.errors import InputError, counted, read_by, show, show_some, warn
from suffuse.features.edges import EdgeFeature
from suffuse.graph.graph import Graph, with_isolated
from suffuse.graph.ids import Ids
from suffuse.graph.numbering import encode
from suffuse.graph.spelling import mismatch
from suffuse.read.attributes import (
    AttributeTable,
    Readings,
    is_matrix,
    listed,
    match_rows,
    read_attribute_matrix,
)
from suffuse.read.columns import Column
from suffuse.read.edges import Events
from suffuse.read.files import origin_of
from suffuse.read.kinds import Parsed
from suffuse.read.node_table import MATRIX, NodeTable, merged
from suffuse.read.objects import as_array, is_geometric
from suffuse.tasks.files import as_table


class FittedOn(NamedTuple):
    """What a saved model was fitted on."""

    columns: Readings
    classes: pl.Series
    multi_label: bool
    scale: Scale | None  # of numbers


@dataclass(frozen=True)
class Described:
    """A graph, with the nodes that only its attributes name after its own, and how each column was read."""

    graph: Any  # a `Graph` or a `PartitionedGraph`
    nodes: NodeTable | None = None
    kinds: dict[str, str] = field(default_factory=dict)
    notes: tuple[str, ...] = ()
    wanted: Ints | None = None  # the rows that matter, if not all

    def dataset(self, target: Target, seed: int) -> Dataset:
        events = getattr(self.graph, "_events", None)
        events = replace(events, n_nodes=self.graph.n_nodes) if isinstance(events, Events) else events
        return Dataset(self.graph.operator, target, seed, self.nodes, events, wanted=self.wanted)

    def unlabelled(self, seed: int) -> Dataset:
        """With no labels to weigh them by, relations keep their first weights."""
        data = self.dataset(Classes(np.empty(0, np.int64), np.empty((0, 0), bool)), seed)
        return data if data.events is None else EdgeFeature.fit(data.events).applied(data)

    def including(self, nodes: pl.Series) -> "Described":
        """With those of the nodes that the graph lacks, as isolated ones."""
        return self.extended(encode(nodes.filter(self.graph.ids.find(nodes) < 0))[0])

    def limited_to(self, only: Any) -> "Described":
        if only is None:
            return self
        nodes = listed_nodes(only, self.graph.ids)
        if (self.graph.ids.find(nodes) < 0).all():
            raise InputError(
                f"None of the nodes of `only` is in the graph. It has {mismatch(nodes, self.graph.ids)}"
            )
        grown = self.including(nodes) if isinstance(self.graph, Graph) else self
        if len(absent := nodes.filter((rows := grown.graph.ids.find(nodes)) < 0)):
            warn(f"On a cluster, the nodes of `only` that are in no edge are left out: {show_some(absent)}.")
        return replace(grown, wanted=np.unique(rows[rows >= 0]))

    def _peers_of(self, known: Ints) -> Ints | None:
        """The nodes that matter; or else those of the known nodes' kinds, if ids show them."""
        ids = self.graph.ids
        if self.wanted is not None or not ids.kinds or not isinstance(self.graph, Graph):
            return self.wanted
        kinds = ids.series.str.extract("^([^:]*)")
        return kinds.is_in(kinds.gather(known).unique().to_list()).arg_true().to_numpy()

    def extended(self, further: Ids) -> "Described":
        if not len(further):
            return self
        return replace(
            self,
            graph=with_isolated(self.graph, further),
            nodes=self.nodes and self.nodes.padded(len(further)),
        )

    def with_nodes(self, nodes: NodeTable | None, columns: Sequence[Parsed], note: str) -> "Described":
        """`nodes` now has these columns of a further table, unless they were left out."""
        kinds, kept = dict(self.kinds), {} if nodes is None else nodes.columns
        for column in columns:
            kinds.setdefault(column.name, f"left out ({column.reason})" if column.reason else column.kind)
        kinds |= {name: each.kind for name, each in kept.items() if name != MATRIX}
        return replace(self, nodes=nodes, kinds=kinds, notes=(*self.notes, note))

    def trusted(self, known: Target, contrast: Target | None) -> "Described":
        """Without the columns that tell the known nodes from the others.

        A column that gives away the classes of `contrast` gets a warning.
        """
        if self.nodes is None:
            return self
        leaks = (
            {} if contrast is None else leaks_in(self.nodes.take(contrast.rows).as_numbers(), contrast.values)
        )
        nodes, names = without_leaking_columns(self.nodes, known, self._peers_of(known.rows))
        if names:
            warn(
                " ".join(
                    [
                        WARNING.format(show_some(names, 20)),
                        *(leaks.pop(name) for name in names if name in leaks),
                    ]
                )
            )
        for sentence in leaks.values():
            warn(f"{sentence} If so, leave it out: give it the kind ignore.")
        return replace(
            self, nodes=nodes, kinds=self.kinds | {name: LEFT_OUT for name in names if name in self.kinds}
        )

    def trusted_for(self, sets: Sequence[Ints], seed: int) -> "Described":
        """The examples are contrasted with as many other nodes."""
        if self.nodes is None:
            return self
        examples = np.unique(np.concatenate(sets))
        others = np.random.default_rng(seed).permutation(np.delete(np.arange(self.graph.n_nodes), examples))
        rows = np.append(examples, others[: len(examples)])
        both = Classes.from_pairs(rows, 1 * (np.arange(len(rows)) < len(examples)), 2)
        return self.trusted(both.take(both.values[:, 1]), both)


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
    from suffuse.features.encoders import matrix_reading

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
    return replace(found, nodes=nodes, kinds=kinds)


def _with_table(
    found: Described,
    table: AttributeTable,
    reserved: Sequence[Column],
    fitted: Readings | None,
    keep_blanks: bool,
) -> Described:
    graph, origin = found.graph, table.table.origin
    if not isinstance(graph, Graph):
        from suffuse.dask.nodes import match_in_parts

        return found.with_nodes(*match_in_parts(table, graph, found.nodes, reserved, fitted))
    matched = match_rows(
        table,
        graph.ids,
        reserved,
        fitted,
        found.nodes.columns if found.nodes else (),
        keep_blanks=keep_blanks,
    )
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
    found = found.extended(matched.further)
    has_row = np.bincount(matched.described, minlength=found.graph.n_nodes) > 0
    return found.with_nodes(merged(found.nodes, matched.columns, has_row), matched.columns, matched.note)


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


def describe_nodes(
    graph: Graph,
    attributes: Any,
    reserved: Sequence[Column],
    fitted: FittedOn | None = None,
    *,
    keep_blanks: bool = True,
) -> Described:
    """From one source of attributes or a list of them. The `reserved` columns hold the labels and their times."""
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
            found = _with_table(found, as_table(source, found.graph), reserved, readings, keep_blanks)
    _check_columns(found, readings or {})
    return found
