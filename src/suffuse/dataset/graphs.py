"""Whatever users pass for a graph or for nodes, as rows and arrays."""

import os
from collections.abc import Hashable, Iterable
from typing import Any

import numpy as np
import polars as pl

from suffuse.dask.graph import PartitionedGraph
from suffuse.engine.adjacency import Adjacency
from suffuse.engine.arrays import Ints
from suffuse.errors import InputError, check_count, read_by, show_some, type_name, warn
from suffuse.graph.graph import Graph
from suffuse.graph.ids import Ids, plain, series_of
from suffuse.graph.spelling import near_miss
from suffuse.learn.settings import task_refusal
from suffuse.read.objects import (
    as_array,
    edge_frame,
    is_geometric,
    is_igraph,
    is_networkx,
    read_geometric,
    read_igraph,
)
from suffuse.read.table import is_frame
from suffuse.tasks.files import read_graph
from suffuse.typing import GraphLike


def as_graph(value: Any, *, directed: bool | None = False) -> Graph:
    """With `directed` None, a `Graph` stays as it was built."""
    if isinstance(value, Graph):
        if directed and not value.directed:
            raise InputError("This graph was built undirected. Build it again with directed=True.")
        return value.undirected() if directed is False else value
    if isinstance(value, PartitionedGraph):
        raise task_refusal()
    if isinstance(value, str | os.PathLike):
        with read_by("read_graph"):
            return read_graph(value, directed=bool(directed))
    if is_frame(value) or edge_frame(value := as_array(value)) is not None:
        return Graph.from_edges(value, directed=bool(directed))
    if is_networkx(value):
        graph = Graph.from_networkx(value, directed=bool(directed))
        graph._given_order = graph.ids.find(series_of(list(value.nodes)))
        return graph
    if is_igraph(value) or is_geometric(value):
        read = read_igraph if is_igraph(value) else read_geometric
        graph = Graph(*read(value, bool(directed)), directed=bool(directed))
        if is_igraph(value) and "name" in value.vs.attributes():
            graph._given_order = graph.ids.find(series_of(value.vs["name"]))
        return graph
    if hasattr(value, "dtype") and hasattr(value, "ndim"):
        return Graph.from_scipy(value, directed=bool(directed))
    raise InputError(
        f"A graph must be a Graph, a path, a matrix, a frame or an array of edges, or a graph of NetworkX, "
        f"igraph or PyTorch Geometric; got a {type_name(value)}."
    )


def as_partitioned(
    graph: GraphLike | PartitionedGraph, client: Any, *, directed: bool | None = False
) -> PartitionedGraph:
    if isinstance(graph, str | os.PathLike):
        return read_graph(graph, directed=bool(directed), client=client)
    if not isinstance(graph, PartitionedGraph):
        raise InputError(
            f"A cluster builds its graph from files, so that it can rebuild what a lost worker held; got a "
            f"{type_name(graph)}. Pass a path or a pattern such as 'edges/*.parquet'."
        )
    if directed is not None and directed != graph.directed:
        raise InputError(f"This job needs the graph read with `directed={directed}`.")
    return graph


def random_generator(seed: int) -> np.random.Generator:
    check_count("seed", seed, least=0)
    return np.random.default_rng(seed)


def is_one_node(ids: Ids, nodes: Any) -> bool:
    if isinstance(nodes, tuple | frozenset) and all(isinstance(part, Hashable) for part in nodes):
        return ids.series.dtype == pl.Object and ids.has(nodes)
    return (
        isinstance(nodes, str | bytes) or not isinstance(nodes, Iterable) or getattr(nodes, "ndim", None) == 0
    )


def find_rows(ids: Ids, nodes: Any, what: str = "seed") -> Ints:
    """The rows of one id or of many, in their order; an unknown id is an error."""
    nodes = as_array(nodes)
    wanted = [plain(nodes)] if is_one_node(ids, nodes) else list(nodes)
    if not wanted:
        raise InputError(f"Give at least one {what}.")
    rows = ids.find_each(wanted) if len(wanted) < 1000 else ids.find(series_of(wanted))
    if rows.min() < 0:
        unknown = [node for node, row in zip(wanted, rows, strict=True) if row < 0]
        hint = near_miss(pl.Series([str(node) for node in unknown[:100]]), ids) + ids.advice
        raise InputError(
            f"Unknown {what}: {show_some(unknown)}.{hint} Known ids look like {show_some(ids.series, 3)}"
        )
    return rows


def largest_component(graph: Graph, done: str) -> tuple[Ints, Adjacency]:
    """For jobs that any other component would make trivial."""
    rows, adjacency = graph.adjacency.largest_component()
    if len(rows) < 2:
        raise InputError(f"The graph cannot be {done}: its largest component has one node.")
    if len(rows) < graph.n_nodes:
        warn(
            f"The graph is not connected, so only its largest component, of {len(rows):,} nodes, was {done}."
        )
    return rows, adjacency
