"""`rank`, and its result."""

from typing import TYPE_CHECKING, Any

import numpy as np
import polars as pl

from suffuse.api.inputs import as_graph, as_seeds
from suffuse.api.partitioned import PartitionedRanking, as_partitioned
from suffuse.clustering.ranking import rank_from_seeds
from suffuse.distributed.graph import PartitionedGraph
from suffuse.engine.arrays import Floats
from suffuse.engine.memory import limit_of, require_memory, using_memory
from suffuse.engine.operator import Seeds
from suffuse.engine.series import Heat, PageRank, Profile
from suffuse.engine.threads import using_threads
from suffuse.errors import InputError, check_choice, check_range, counted, show_some
from suffuse.graph.graph import Graph
from suffuse.plots import charts

if TYPE_CHECKING:
    from matplotlib.figure import Figure


class Ranking:
    """`scores` follow `nodes`, which are the graph's, and sum to 1 within the tolerance."""

    def __init__(self, graph: Graph, scores: Floats) -> None:
        self.graph, self.scores = graph, scores

    @property
    def nodes(self) -> list[Any]:
        return self.graph.nodes

    def to_frame(self) -> pl.DataFrame:
        """node, score: highest first."""
        order = np.argsort(-self.scores, kind="stable")
        return pl.DataFrame({"node": self.graph.ids.take(order), "score": self.scores[order]})

    def top(self, count: int) -> pl.DataFrame:
        return self.to_frame().head(count)

    def plot(self) -> "Figure":
        return charts.page(lambda axes: charts.falling(axes, self.scores, "score"))

    def __repr__(self) -> str:
        return f"Ranking({counted(len(self.scores), 'node')}, led by {show_some(self.to_frame()['node'], 3)})"


def _profile(method: str, damping: float | None, time: float | None) -> Profile:
    check_choice("method", method, ("ppr", "heat"))
    if (time if method == "ppr" else damping) is not None:
        raise InputError("damping belongs to method ppr, and time to method heat.")
    if method == "heat":
        check_range("time", time := 5.0 if time is None else time, 0)
        return Heat(time)
    check_range("damping", damping := 0.85 if damping is None else damping, 0, 1)
    return PageRank(damping)


def rank(
    graph: Any,
    seeds: Any,
    *,
    method: str = "ppr",
    damping: float | None = None,
    time: float | None = None,
    tol: float = 1e-9,
    directed: bool | None = None,
    threads: int | None = None,
    memory: int | str | None = None,
    client: Any = None,
) -> Any:
    """Score every node by personalised PageRank (`damping`, 0.85) or the heat kernel (`time`, 5).

    `seeds` is an id, several, or a mapping from id to weight. The errors of all scores sum to at most `tol`.
    Arcs are followed if the graph was built `directed`; a node with no way out sends its mass back to the seeds.
    Returns a `Ranking`; or a `PartitionedRanking`, with `memory` and `client` as in `classify`.
    """
    profile = _profile(method, damping, time)
    check_range("tol", tol, 1e-13, 1, ends="[)")
    on_cluster = client is not None or isinstance(graph, PartitionedGraph)
    with using_threads(threads), using_memory(limit_of(memory)):
        graph = (
            as_partitioned(graph, client, directed=directed)
            if on_cluster
            else as_graph(graph, directed=directed)
        )
        rows, masses = as_seeds(seeds, graph)
        if not on_cluster:
            # Following arcs takes a transposed copy of the matrix.
            require_memory(
                90 * graph.n_nodes + 28 * graph.n_edges * graph.directed,
                f"Ranking {counted(graph.n_nodes, 'node')}",
            )
        start = Seeds(rows, np.zeros_like(rows), masses, 1)
        scores = rank_from_seeds(graph.operator, start, profile, tolerance=tol, directed=graph.directed)
    return PartitionedRanking(graph, scores) if on_cluster else Ranking(graph, scores[:, 0])
