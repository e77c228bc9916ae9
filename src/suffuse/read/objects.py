"""Arrays of edges, and other libraries' graphs, which are known by their shape so that none is imported."""

from typing import Any, Protocol, TypeGuard

import numpy as np
import polars as pl

from suffuse.engine.adjacency import Adjacency
from suffuse.engine.arrays import Array
from suffuse.engine.limits import check_node_count, check_weights
from suffuse.errors import InputError, show, show_some
from suffuse.graph.edges import EdgeRules, adjacency_from_rows
from suffuse.graph.ids import Ids, series_of
from suffuse.graph.numbering import encode
from suffuse.read.lookalikes import EDGES, SIGN_NAMES, EdgeFacts, check_layout


class IGraph(Protocol):
    def get_edgelist(self) -> Any: ...


class GeometricData(Protocol):
    @property
    def edge_index(self) -> Any: ...


def is_igraph(value: Any) -> bool:
    return hasattr(value, "get_edgelist") and hasattr(value, "vs")


def is_geometric(value: Any) -> bool:
    return getattr(value, "edge_index", None) is not None


def is_tensor(value: Any) -> bool:
    return hasattr(value, "detach") and not is_geometric(value) and hasattr(value, "layout")


def as_array(value: Any) -> Any:
    """A tensor's values, for NumPy or SciPy; anything else as it is."""
    if not is_tensor(value):
        return value
    value = value.detach().cpu()
    value = (
        value.float() if value.is_floating_point() and value.element_size() < 4 else value
    )  # NumPy has no bfloat16.
    if "sparse" not in str(value.layout):
        return value.numpy()
    from scipy.sparse import coo_array

    entries = value.to_sparse_coo().coalesce()
    return coo_array((entries.values().numpy(), tuple(entries.indices().numpy())), shape=tuple(value.shape))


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


def read_igraph(graph: Any, directed: bool) -> tuple[Ids, Adjacency]:
    """Ids come from the attribute `name`, and weights from `weight`."""
    origin = "The igraph graph"
    names = series_of(graph.vs["name"] if "name" in graph.vs.attributes() else range(graph.vcount()))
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
    origin, ends = "The PyTorch Geometric graph", np.asarray(as_array(data.edge_index))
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


def is_networkx(value: object) -> TypeGuard[Network]:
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


def _as_float(value: Any) -> float:
    try:
        return float(value)
    except (TypeError, ValueError, OverflowError):
        return np.nan


def read_network(
    network: Any, weight: str | None, rules: EdgeRules, origin: str
) -> tuple[Ids, Adjacency, str]:
    """Also returns a note on the weights. An edge without the weight attribute weighs 1, as in NetworkX."""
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
            np.array([_as_float(value) for value in values]),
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
    check_layout(EDGES, EdgeFacts(signed=next(signs, None)), origin)
    if rules.directed and not network.is_directed():
        rules = EdgeRules(duplicates=rules.duplicates)
    return ids, adjacency_from_rows(len(ids), ends[:, 0], ends[:, 1], weights, rules), note
