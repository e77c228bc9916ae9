"""The graph that every public function takes."""

from collections.abc import Sequence
from copy import copy
from functools import cached_property
from typing import TYPE_CHECKING, Any

import numpy as np
import polars as pl

from suffuse.engine.adjacency import Adjacency
from suffuse.engine.arrays import Array, Ints, Mask, as_array
from suffuse.engine.operator import Operator
from suffuse.errors import InputError, counted, type_name
from suffuse.graph.edges import EdgeRules, adjacency_from_rows
from suffuse.graph.ids import AppendedIds, Ids
from suffuse.graph.matrices import Matrix, adjacency_from_matrix, is_complete, refuse_distances
from suffuse.graph.spelling import find_rows

if TYPE_CHECKING:
    from scipy.sparse import csr_array

    from suffuse.read.columns import Column
    from suffuse.read.edges.objects import Network
    from suffuse.read.table import Frame


class Graph:
    """An immutable graph with nodes in canonical order. Make one with `read_graph` or a `from_` method.

    The builders share three options. `directed` keeps arcs, which only `rank` follows. `unweighted` ignores
    weights. `duplicates` merges the two directions of a pair: "max" (the default), "sum", "mean" or "min".

    Examples:
        >>> import polars as pl
        >>> suffuse.Graph.from_edges(pl.DataFrame({"source": ["a", "b"], "target": ["b", "c"]}))
        Graph(3 nodes, 2 edges, unweighted)
    """

    def __init__(
        self, ids: Ids, adjacency: Adjacency, *, directed: bool = False, notes: Sequence[str] = ()
    ) -> None:
        self.ids = ids
        self.adjacency = adjacency
        self.directed = directed
        self.notes = tuple(notes)
        self._given_order: Ints | None = None  # the rows, in the order of the object that a call was given
        self._read_with: dict[str, Any] = {}  # the options that its table was read with
        self._sources: Mask | None = (
            None  # the nodes that stand first in its rows, if none stands on both sides
        )
        self._events: Any = None  # its rows, if they were kept
        self._labels: Any = None  # the `Points` that it links, if they have labels

    @classmethod
    def from_scipy(
        cls,
        matrix: Matrix,
        *,
        directed: bool = False,
        unweighted: bool = False,
        duplicates: str | None = None,
    ) -> "Graph":
        """A square sparse or dense matrix, whose nodes are 0 to n - 1. The matrix is copied."""
        if not isinstance(getattr(matrix := as_array(matrix), "dtype", None), np.dtype):
            raise InputError(f"Expected a SciPy or NumPy matrix; got a {type_name(matrix)}.")
        rules = EdgeRules(directed=directed, unweighted=unweighted, duplicates=duplicates)
        adjacency = adjacency_from_matrix(matrix, rules)
        if is_complete(adjacency):
            refuse_distances(adjacency, "The matrix")
        return cls(Ids.counting(adjacency.n_nodes), adjacency, directed=directed)

    @classmethod
    def from_edges(
        cls,
        frame: "Frame | Array",
        *,
        source: "Column | None" = None,
        target: "Column | None" = None,
        weight: "Column | None" = None,
        bipartite: bool | None = None,
        directed: bool = False,
        unweighted: bool = False,
        duplicates: str | None = None,
    ) -> "Graph":
        """A Polars or pandas frame with a row for each edge. Columns go by name, or by number from 1."""
        from suffuse.read.edges.objects import EdgeColumns, TextOptions, graph_of_frame

        columns = EdgeColumns(source=source, target=target, weight=weight, bipartite=bipartite)
        rules = EdgeRules(directed=directed, unweighted=unweighted, duplicates=duplicates)
        return graph_of_frame(frame, TextOptions(), columns, rules)

    @classmethod
    def from_networkx(
        cls,
        network: "Network",
        *,
        weight: str | None = None,
        directed: bool = False,
        unweighted: bool = False,
        duplicates: str | None = None,
    ) -> "Graph":
        """Any NetworkX graph. Weights come from the edge attribute `weight`, by default the one so named."""
        from suffuse.read.edges.objects import read_network

        rules = EdgeRules(directed=directed, unweighted=unweighted, duplicates=duplicates)
        return read_network(network, weight, rules, "The NetworkX graph")

    @cached_property
    def nodes(self) -> list[Any]:
        """The ids, in canonical order."""
        return self.ids.series.to_list()

    @property
    def n_nodes(self) -> int:
        """The count of nodes."""
        return self.adjacency.n_nodes

    @property
    def n_edges(self) -> int:
        """Distinct unordered pairs, a self-loop counting once; arcs, if the graph is directed."""
        entries = len(self.adjacency.indices)
        return entries if self.directed else (entries + self.adjacency.n_loops) // 2

    @property
    def weighted(self) -> bool:
        """Whether any edge weighs other than 1."""
        return self.adjacency.weights is not None

    @cached_property
    def operator(self) -> Operator:
        return Operator(self.adjacency)

    def rows_of(self, nodes: Any) -> Ints:
        return find_rows(self.ids, nodes, "node")

    def to_scipy(self) -> "csr_array":
        """A copy of the adjacency matrix, with rows in `nodes` order."""
        return self.adjacency.to_scipy()

    def to_frame(self) -> pl.DataFrame:
        """Each edge once: source, target and, if the graph has them, weight."""
        sources = self.adjacency.arc_sources()
        targets = self.adjacency.indices
        weights = self.adjacency.weights
        kept = np.ones(len(sources), bool) if self.directed else sources <= targets
        ends = {"source": self.ids.take(sources[kept]), "target": self.ids.take(targets[kept])}
        return pl.DataFrame(ends if weights is None else ends | {"weight": pl.Series(weights[kept])})

    def undirected(self) -> "Graph":
        """This graph with every arc as an edge."""
        if not self.directed:
            return self
        arcs = self.adjacency
        merged = adjacency_from_rows(self.n_nodes, arcs.arc_sources(), arcs.indices, arcs.weights)
        return Graph(self.ids, merged, notes=self.notes)

    def __repr__(self) -> str:
        size = f"{counted(self.n_nodes, 'node')}, {counted(self.n_edges, 'arc' if self.directed else 'edge')}"
        return f"Graph({size}, {'weighted' if self.weighted else 'unweighted'})"


def with_isolated(graph: Graph, further: Ids) -> Graph:
    """A copy of the same class, with further nodes after its own that are in no edge."""
    old, grown = graph.adjacency, copy(graph)
    grown.ids = AppendedIds(graph.ids, further)
    grown.adjacency = Adjacency(np.pad(old.indptr, (0, len(further)), "edge"), old.indices, old.weights)
    for cached in ("nodes", "operator"):
        vars(grown).pop(cached, None)
    return grown
