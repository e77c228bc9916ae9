"""Arrays of edges, and other libraries' graphs, which are known by their shape so that none is imported."""

from collections.abc import Callable
from contextlib import nullcontext
from dataclasses import replace
from typing import Any, Protocol

import numpy as np
import polars as pl

from suffuse.engine.adjacency import Adjacency
from suffuse.engine.arrays import Array, Floats, as_array, is_geometric
from suffuse.engine.limits import check_node_count, check_weights
from suffuse.errors import InputError, show, show_some, type_name
from suffuse.graph.edges import EdgeRules, adjacency_from_rows
from suffuse.graph.graph import Graph
from suffuse.graph.ids import Ids, series_of
from suffuse.graph.numbering import encode
from suffuse.read.columns import simplified
from suffuse.read.edges.tables import read_edge_tables, warn_of_signs
from suffuse.read.formats.layout import TextOptions
from suffuse.read.lookalikes import SIGN_NAMES
from suffuse.read.roles.ends import WEIGHT_NAMES, EdgeColumns
from suffuse.read.table import table_of_frame
from suffuse.read.values.cells import from_objects
from suffuse.read.values.numbers import parse_numbers


class IGraph(Protocol):
    def get_edgelist(self) -> Any: ...


class GeometricData(Protocol):
    @property
    def edge_index(self) -> Any: ...


def is_igraph(value: Any) -> bool:
    return hasattr(value, "get_edgelist") and hasattr(value, "vs")


def edge_frame(array: Any) -> pl.DataFrame | None:
    """Of integers in two columns or two rows. A square array is a matrix."""
    if not isinstance(array, np.ndarray) or array.dtype.kind not in "iu" or array.ndim != 2:
        return None
    if 2 not in array.shape or array.shape == (2, 2):
        return None
    sources, targets = np.asarray(array if len(array) == 2 else array.T)
    return pl.DataFrame({"source": sources, "target": targets})


def _adjacency(n_nodes: int, ends: Array, weights: Any, rules: EdgeRules, origin: str) -> Adjacency:
    if not n_nodes:
        raise InputError(f"{origin} holds no nodes.")
    if weights is not None:
        weights = np.array(weights, np.float64).ravel()
        if len(weights) != ends.shape[1]:
            raise InputError(f"{origin} has {len(weights):,} weights for {ends.shape[1]:,} edges.")
        check_weights(weights, lambda at: f"{origin}, edge {at}: the weight {weights[at]:g}")
    sources, targets = ends.astype(np.int32, order="C")
    return adjacency_from_rows(n_nodes, sources, targets, weights, rules)


def _names_in(graph: Any) -> Any:
    """igraph keeps the ids of a NetworkX graph under a name of its own."""
    return next(
        (graph.vs[each] for each in ("name", "_nx_name") if each in graph.vs.attributes()),
        range(graph.vcount()),
    )


def read_igraph(graph: Any, directed: bool) -> tuple[Ids, Adjacency]:
    """Ids come from the attribute `name`, and weights from `weight`."""
    origin = "The igraph graph"
    names = series_of(_names_in(graph))
    if names.has_nulls() or len((encoded := encode(names))[0]) < len(names):
        raise InputError(f"{origin} needs a name of its own on each vertex, or no names at all.")
    ids, rows = encoded
    ends = rows[np.array(graph.get_edgelist(), np.int64).reshape(-1, 2).T]
    weights = graph.es["weight"] if "weight" in graph.es.attributes() else None
    return ids, _adjacency(
        len(ids), ends, weights, EdgeRules(directed=directed and graph.is_directed()), origin
    )


def read_geometric(data: Any, directed: bool) -> tuple[Ids, Adjacency]:
    """Nodes count from 0, and weights come from `edge_weight` or `weight`."""
    origin = "The PyTorch Geometric graph"
    ends = np.asarray(as_array(data.edge_index))
    if ends.ndim != 2 or len(ends) != 2 or ends.dtype.kind not in "iu":
        raise InputError(
            f"{origin} needs two rows of integers in edge_index; it has {ends.dtype} {ends.shape}."
        )
    n_nodes = int(getattr(data, "num_nodes", None) or ends.max(initial=-1) + 1)
    check_node_count(n_nodes, origin=origin)
    if ends.size and not 0 <= ends.min() <= ends.max() < n_nodes:
        raise InputError(f"{origin} has an index in edge_index outside 0 to {n_nodes - 1}.")
    given = (getattr(data, name, None) for name in ("edge_weight", "weight"))
    weights = as_array(next((each for each in given if each is not None), None))
    return Ids.counting(n_nodes), _adjacency(n_nodes, ends, weights, EdgeRules(directed=directed), origin)


class Network(Protocol):
    """A NetworkX graph."""

    @property
    def nodes(self) -> Any: ...

    def is_multigraph(self) -> bool: ...


def is_networkx(value: object) -> bool:
    return hasattr(value, "is_multigraph") and hasattr(value, "edges")


def _weight_key(edges: list[tuple[Any, Any, dict[Any, Any]]], weight: str | None, origin: str) -> Any:
    keys = sorted({key for *_, attributes in edges for key in attributes}, key=str, reverse=True)
    key = (
        weight
        if weight in keys
        else next((key for key in keys if str(key).lower() == (weight or "weight").lower()), None)
    )
    if key is None and weight is not None:
        raise InputError(
            f"{origin} has no edge attribute {show(weight)}. It has: {show_some(keys, 20) or 'none'}."
        )
    return key


def _as_weights(values: list[Any], origin: str) -> Floats:
    table = table_of_frame(pl.DataFrame({"weight": pl.Series(values, dtype=pl.Object)}), origin)
    cells = table.read_all()
    return parse_numbers(table, cells.columns[0], cells.lines).to_numpy(writable=True)


def read_network(network: Any, weight: str | None, rules: EdgeRules, origin: str) -> Graph:
    """An edge without the weight attribute weighs 1, as in NetworkX."""
    if not is_networkx(network):
        raise InputError(f"Expected a NetworkX graph; got a {type_name(network)}.")
    if not len(network):
        raise InputError(f"{origin} holds no nodes.")
    ids, rows = encode(series_of(list(network)))
    row_of = dict(zip(network, rows.tolist(), strict=True))
    edges = list(network.edges(data=True))
    ends = np.array([(row_of[source], row_of[target]) for source, target, _ in edges], np.int32).reshape(
        -1, 2
    )
    key = None if rules.unweighted else _weight_key(edges, weight, origin)
    weights, note = None, "no weights"
    if key is not None:
        default = network.graph.get("edge_default", {}).get(key, 1)
        values = [attributes.get(key, default) for *_, attributes in edges]
        weights, note = (
            _as_weights(values, origin),
            f"weights from attribute {show(key)}",
        )
        check_weights(
            weights, lambda at: f"{origin}, edge {show_some(edges[at][:2])}: the weight {show(values[at])}"
        )
    signs = (
        name
        for *_, attributes in edges
        for name, value in attributes.items()
        if name != key and str(name).lower() in SIGN_NAMES and str(value).startswith("-")
    )
    if sign := next(signs, None):
        warn_of_signs(origin, sign)
    directed = rules.directed
    if directed and not network.is_directed():
        rules = EdgeRules(duplicates=rules.duplicates)
    adjacency = adjacency_from_rows(len(ids), ends[:, 0], ends[:, 1], weights, rules)
    return Graph(ids, adjacency, directed=directed, notes=[note])


def graph_of_frame(frame: Any, text: TextOptions, columns: EdgeColumns, rules: EdgeRules) -> Graph:
    ends = edge_frame(as_array(frame))
    table = replace(table_of_frame(frame if ends is None else ends), decimal=text.decimal)
    return read_edge_tables([nullcontext(table)], table.origin, columns, rules)


def is_graph_object(value: Any) -> bool:
    return is_networkx(value) or is_igraph(value) or is_geometric(value)


def graph_of_object(
    value: Any, directed: bool, with_columns: Callable[[Any, pl.Series], Graph | None] | None = None
) -> Graph:
    """Where the object has an order of its own, a matrix of attributes follows that."""
    if hasattr(value, "edge_types") and hasattr(value, "to_homogeneous"):
        raise InputError("A HeteroData cannot be read as it is. Pass its to_homogeneous().")
    if is_networkx(value):
        names = series_of(list(value.nodes))
        graph = (with_columns and with_columns(value, names)) or Graph.from_networkx(value, directed=directed)
    elif is_graph_object(value):
        graph = Graph(
            *(read_igraph if is_igraph(value) else read_geometric)(value, directed), directed=directed
        )
        names = series_of(_names_in(value)) if is_igraph(value) else graph.ids.series
        graph = (with_columns and with_columns(value, names)) or graph
    elif hasattr(value, "dtype") and hasattr(value, "ndim"):
        return Graph.from_scipy(value, directed=directed)
    else:
        raise InputError(
            f"A graph must be a Graph, a path, a matrix, a frame or an array of edges, or a graph of NetworkX, "
            f"igraph or PyTorch Geometric; got a {type_name(value)}."
        )
    graph._given_order = None if is_geometric(value) else graph.ids.find(names)
    return graph


def _geometric_columns(data: Any, count: int) -> dict[str, Any]:
    usual = {
        "t": "time",
        "edge_time": "time",
        "edge_weight": "weight",
        "edge_type": "relation",
        "msg": "edge_attr",
    }
    columns: dict[str, Any] = {}
    for name in ("edge_attr", "time", "weight", *usual):
        values = np.asarray(as_array(getattr(data, name, None)))
        if values.shape[:1] == (count,) and (name := usual.get(name, name)) == "edge_attr":
            columns |= {f"{name}_{at}": each for at, each in enumerate(1.0 * values.reshape(count, -1).T)}
        elif values.shape[:1] == (count,) and values.size == count:
            columns[name] = values.ravel()
    return columns


def edges_with_columns(graph: Any) -> pl.DataFrame | None:
    """Give the edges of another library's graph as a table, if they have more than weights."""
    if is_geometric(graph):
        sources, targets = np.asarray(as_array(graph.edge_index))
        columns = _geometric_columns(graph, len(sources))
    elif is_igraph(graph):
        names, columns = list(_names_in(graph)), {name: graph.es[name] for name in graph.es.attributes()}
        sources, targets = ([names[each[end]] for each in graph.get_edgelist()] for end in (0, 1))
    else:
        edges, defaults = list(graph.edges(data=True)), graph.graph.get("edge_default", {})
        sources, targets = ([each[end] for each in edges] for end in (0, 1))
        keys = dict.fromkeys(key for *_, own in edges for key in own if key not in ("source", "target"))
        columns = {str(key): [own.get(key, defaults.get(key)) for *_, own in edges] for key in keys}
    weights = [name for name in columns if simplified(name) in WEIGHT_NAMES]
    if len(columns) == len(weights):
        return None
    columns |= {
        name: [1 if each is None else each for each in columns[name]]
        for name in weights
        if isinstance(columns[name], list)
    }
    cells = {
        name: pl.Series(each)
        if isinstance(each, np.ndarray)
        else from_objects(pl.Series(each, dtype=pl.Object))
        for name, each in columns.items()
    }
    return pl.DataFrame({"source": series_of(sources), "target": series_of(targets), **cells})
