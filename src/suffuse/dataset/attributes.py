"""Whatever users pass as attributes, matched to a graph."""

import os
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field, replace
from typing import Any

import numpy as np
import polars as pl

from suffuse.dask.graph import PartitionedGraph
from suffuse.dask.nodes import match_in_parts, read_in_pieces
from suffuse.dataset.dataset import Dataset
from suffuse.dataset.labels import NO_IDS
from suffuse.engine.adjacency import Adjacency
from suffuse.engine.arrays import as_array, is_geometric
from suffuse.errors import InputError, check_choice, counted, read_by, show, show_some, type_name, warn
from suffuse.graph.graph import Graph
from suffuse.graph.ids import Ids
from suffuse.graph.numbering import encode
from suffuse.graph.spelling import check_meeting, near_miss
from suffuse.progress import note
from suffuse.read.columns import Column
from suffuse.read.edges.objects import is_networkx
from suffuse.read.files import File, is_path, listed, options_of, origin_of, overridden
from suffuse.read.formats.cells import is_cells, obs_frame, open_cells
from suffuse.read.formats.layout import TextOptions
from suffuse.read.node_table import MATRIX, NodeTable, matrix_reading, merged
from suffuse.read.nodes.attributes import (
    AttributeTable,
    Readings,
    is_matrix,
    match_rows,
    network_table,
    read_attribute_matrix,
    read_attribute_table,
)
from suffuse.read.roles.ids import pandas_index
from suffuse.read.table import is_frame, table_of_frame
from suffuse.read.values.kinds import Parsed


@dataclass(frozen=True)
class AttributeReading:
    """How a file or a frame becomes a table about the nodes."""

    text: TextOptions = field(default_factory=TextOptions)
    node_column: Column | None = None
    columns: Sequence[Column] | None = None
    kinds: Mapping[Column, str] | None = None
    one_of_several: bool = False  # A column that an option names then belongs to the tables that have it.


def open_table_of_nodes(source: Any, graph: Any, reading: AttributeReading) -> AttributeTable:
    reading = overridden(reading, options_of(source))
    text, node_column, kinds = reading.text, reading.node_column, reading.kinds or {}
    if text.decimal is not None:
        check_choice("decimal", text.decimal, (".", ","))
    columns = None if reading.columns is None else listed(reading.columns)
    if is_cells(source):
        cells_in = open_cells(source)
        table = replace(
            AttributeTable.of(table_of_frame(obs_frame(cells_in), "obs"), pandas_index(cells_in.obs)),
            by_index=True,
        )
    elif is_path(source):
        wanted = [node_column, *(columns or ()), *kinds]
        if isinstance(graph, PartitionedGraph):
            table = read_in_pieces(graph, source, text.format, text, wanted)
        else:
            table = read_attribute_table(source, text.format, text, wanted, graph and graph.ids)
    elif is_networkx(source):
        table = network_table(source, "The NetworkX graph")
    elif is_frame(source):
        cells = replace(table_of_frame(source, "The frame of attributes"), decimal=text.decimal)
        table = AttributeTable.of(cells, pandas_index(source))
    else:
        raise InputError(
            f"`attributes` must be a path, a frame, a matrix or a NetworkX graph; got a {type_name(source)}."
        )
    if isinstance(source, File):
        rows = "on the workers" if table.pieces else counted(len(table.cells.lines), "row")
        note(f"{source}: {rows}, {counted(table.table.width, 'column')}")
    if reading.one_of_several:
        columns = [name for name in columns or () if table._has(name)] or None
        kinds = {name: kind for name, kind in kinds.items() if table._has(name)}
        node_column = node_column if table._has(node_column) else None
    return table.choosing(table.node_column if node_column is None else node_column, columns, kinds)


def as_table(source: Any, graph: Any, *, one_of_several: bool = False) -> AttributeTable:
    if isinstance(source, AttributeTable):
        return source
    is_series = hasattr(source, "iloc") and hasattr(source, "to_frame")
    with read_by("read_attributes"):
        return open_table_of_nodes(
            source.to_frame() if is_series else source, graph, AttributeReading(one_of_several=one_of_several)
        )


def open_attributes(attributes: Any, graph: Any) -> list[Any]:
    """Each source as a table, but for a matrix. Its options may choose no columns of that."""
    sources = listed(attributes)
    several = len(sources) > 1
    opened = [
        each
        if is_matrix(each) and (several or not {"columns", "kinds", "node_column"} & options_of(each).keys())
        else as_table(each, graph, one_of_several=several)
        for each in sources
    ]
    for options in map(options_of, sources if several else ()):
        for name in (
            *listed(options.get("node_column")),
            *listed(options.get("columns")),
            *options.get("kinds", ()),
        ):
            if not any(isinstance(each, AttributeTable) and each._has(name) for each in opened):
                raise InputError(f"None of the `attributes` tables has a column {show(name)}.")
    return opened


def graph_of_rows(source: Any, reserved: Sequence[Column]) -> tuple[Graph, list[Any]]:
    """Give a node in no edge for each row of a table or a matrix; and that source, with its ids chosen."""
    if source is None:
        raise InputError("Give the edges; or `attributes`, whose rows are then linked to their nearest.")
    if isinstance(source, AttributeTable):
        ids = encode((source := source.with_own_ids(reserved)).nodes(NO_IDS)[1].drop_nulls())[0]
    else:
        ids = Ids.counting(_matrix_in(source)[0].shape[0])
    if not len(ids):
        raise InputError("The `attributes` have no rows.")
    return Graph(ids, Adjacency(np.zeros(len(ids) + 1, np.int64), np.empty(0, np.int32), None)), [source]


def check_order_of_nodes(graph: Graph, *, is_given: bool) -> None:
    """For a matrix, which has no ids. Only a `Graph` that `is_given` has shown the user its order."""
    ids, order = graph.ids, graph._given_order
    if order is None:
        is_doubtful = not is_given and ids.series.dtype == pl.String and not ids.are_numerals
    else:
        is_doubtful = bool((np.diff(order) < 0).any()) and ids.series.equals(
            pl.int_range(len(ids), eager=True)
        )
    if is_doubtful:
        raise InputError(
            "A matrix of `attributes` has no ids, and its rows could go with these nodes in more than one order. "
            "Give a table with a column of ids."
        )


def _with_matrix(data: Dataset, matrix: Any, origin: str) -> Dataset:
    graph = data.graph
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
    if data.nodes is not None:
        raise InputError(
            f"{origin} is a second matrix among the `attributes`. Put the two side by side first."
        )
    nodes = NodeTable.of_matrix(
        matrix if graph._given_order is None else matrix[np.argsort(graph._given_order)]
    )
    kinds = {counted(matrix.shape[1], "column"): matrix_reading(matrix).value}
    return replace(data, nodes=nodes, kinds=kinds)


def _with_columns(data: Dataset, nodes: NodeTable | None, columns: Sequence[Parsed], note: str) -> Dataset:
    """`nodes` now has these columns of a further table, unless they were left out."""
    kinds = dict(data.kinds)
    for column in columns:
        kinds.setdefault(column.name, f"left out ({column.reason})" if column.reason else column.kind)
    if nodes is not None:
        kinds |= {name: each.kind for name, each in nodes.columns.items() if name != MATRIX}
    return replace(data, nodes=nodes, kinds=kinds, notes=(*data.notes, note))


def _with_table(
    data: Dataset,
    table: AttributeTable,
    reserved: Sequence[Column],
    fitted: Readings | None,
    keep_blanks: bool,
) -> Dataset:
    graph, origin = data.graph, table.table.origin
    if not isinstance(graph, Graph):
        return _with_columns(data, *match_in_parts(table, graph, data.nodes, reserved, fitted))
    matched = match_rows(
        table, graph.ids, reserved, fitted, data.nodes.columns if data.nodes else (), keep_blanks=keep_blanks
    )
    n_matched = (matched.described < graph.n_nodes).sum()
    check_meeting(matched.further.series, graph.ids.series, n_matched, origin)
    hint = near_miss(matched.further.series, graph.ids)
    if hint or (2 * n_matched < graph.n_nodes and len(matched.further) > 0.1 * n_matched):
        further = matched.further.series
        warn(f"{origin} names {counted(len(further), 'node')} in no edge: {show_some(further)}.{hint}")
    holds_labels = any(each.reason == "labels" for each in matched.columns)
    if not fitted and not holds_labels and all(each.kind == "ignore" for each in matched.columns):
        reasons = "; ".join(f"{each.name}: left out ({each.reason})" for each in matched.columns[:10])
        warn(f"{origin} has no column to learn from ({reasons or 'it has only ids'}), so it was not used.")
    data = data.extended(matched.further)
    has_row = np.bincount(matched.described, minlength=data.graph.n_nodes) > 0
    return _with_columns(data, merged(data.nodes, matched.columns, has_row), matched.columns, matched.note)


def _matrix_in(source: Any) -> tuple[Any, str]:
    if is_path(source):
        return read_attribute_matrix(source), origin_of(source)
    return as_array(source.x if is_geometric(source) else source), "The matrix of attributes"


def _check_columns(data: Dataset, fitted: Readings) -> None:
    if missing := [name for name in fitted if data.nodes is None or name not in data.nodes.columns]:
        columns = f"the columns {show_some(missing, 20)}" if missing[1:] else f"the column {show(missing[0])}"
        given = f"These have {show_some(data.kinds, 20)}." if data.kinds else "None were given."
        raise InputError(
            f"The model needs `attributes` with {'a matrix' if missing == [MATRIX] else columns}. {given}"
        )


def _layout_of(source: AttributeTable) -> dict[str, Any]:
    table = source.table
    return {"name": os.path.basename(table.origin), "header": table.header or (), "decimal": table.decimal}


def as_fitted(sources: list[Any], layouts: Sequence[Mapping[str, Any]]) -> list[Any]:
    """The tables in the order of a model's fit, and with its decimal marks. Headers tell them apart, or else names."""
    placed, free = [], list(range(len(layouts)))
    for source in sources:
        place = len(layouts)
        if isinstance(source, AttributeTable) and free:
            own = _layout_of(source)
            distances = {
                at: (len({*own["header"]} ^ {*layouts[at]["header"]}), own["name"] != layouts[at]["name"])
                for at in free
            }
            free.remove(place := min(free, key=distances.__getitem__))
            source = replace(
                source, table=replace(source.table, decimal=own["decimal"] or layouts[place]["decimal"])
            )
        placed.append((place, source))
    return [source for _, source in sorted(placed, key=lambda pair: pair[0])]


def with_attributes(
    data: Dataset,
    sources: list[Any],
    reserved: Sequence[Column],
    fitted: Readings | None,
    *,
    keep_blanks: bool,
) -> Dataset:
    """From what `open_attributes` gave. The `reserved` columns hold the labels and their times."""
    if sources and fitted is not None and not fitted:
        raise InputError("The model was fitted without `attributes`. Leave them out, or fit again with them.")
    for matrix in filter(is_matrix, sources):
        data = _with_matrix(data, *_matrix_in(matrix))
    for table in (each for each in sources if isinstance(each, AttributeTable)):
        with read_by("read_attributes"):
            time_format = table.table.time_format or data.choices.get("time_format")
            table = replace(
                table,
                table=replace(
                    table.table, date_order=data.choices.get("date_order"), time_format=time_format
                ),
            )
            data = _with_table(data, table, reserved, fitted, keep_blanks)
            layouts = (*data.choices.get("tables", ()), _layout_of(table))
            data = replace(
                data, choices=data.choices | {"date_order": table.table.date_order, "tables": layouts}
            )
    _check_columns(data, fitted or {})
    return data
