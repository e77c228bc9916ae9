"""Edge arrays, and igraph's and PyTorch Geometric's graphs, known by their shape so that neither is imported."""

from typing import Any, Protocol

import numpy as np
import polars as pl

from suffuse.engine.adjacency import Adjacency
from suffuse.engine.arrays import Array
from suffuse.engine.limits import check_node_count, check_weights
from suffuse.errors import InputError
from suffuse.graph.edges import EdgeRules, adjacency_from_rows
from suffuse.tables.encoding import encode
from suffuse.tables.ids import Ids, series_of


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
