"""`local_pagerank`, and the cut problem that it relaxes."""

from dataclasses import dataclass
from functools import cached_property
from typing import Any

import numpy as np
import polars as pl

from suffuse.dataset.graphs import as_graph
from suffuse.dataset.nodes import as_seeds
from suffuse.engine.arrays import Floats
from suffuse.engine.flow import minorant, source_side
from suffuse.engine.push import Pushed, Sparse, workspace
from suffuse.errors import check_range, counted
from suffuse.graph.graph import Graph
from suffuse.graph.spelling import find_rows
from suffuse.tasks.local.search import LIMIT_SLACK
from suffuse.typing import GraphLike, SeedsLike
from suffuse.write import charts


class LocalPageRank:
    """`nodes` and `scores` hold the support alone, in the graph's order. `work` counts the edges visited.

    Examples:
        >>> graph = suffuse.example()[0]
        >>> suffuse.local_pagerank(graph, 42).to_frame().columns
        ['node', 'score']
    """

    def __init__(self, graph: Graph, pushed: Pushed) -> None:
        self.graph, self.work, self._pushed = graph, pushed.work, pushed
        self.rows, self.scores = pushed.scores.in_row_order()

    @cached_property
    def nodes(self) -> list[Any]:
        """The ids that have a score."""
        return self.graph.ids.take(self.rows).to_list()

    @cached_property
    def residual(self) -> dict[Any, float]:
        """(1 - damping) v - (I - damping P) scores, by node, where it is not zero."""
        residual = self._pushed.residual
        rows, values = residual.where(residual.values > 0).in_row_order()
        return dict(zip(self.graph.ids.take(rows).to_list(), values.tolist(), strict=True))

    def to_frame(self) -> pl.DataFrame:
        """node, score: highest first."""
        order = np.argsort(-self.scores, kind="stable")
        return pl.DataFrame({"node": self.graph.ids.take(self.rows[order]), "score": self.scores[order]})

    def plot(self) -> charts.Figure:
        """The scores, by falling size."""
        return charts.page(lambda axes: charts.falling(axes, self.scores, "score"))

    def __repr__(self) -> str:
        return (
            f"LocalPageRank({counted(len(self.rows), 'node')}, holding {self.scores.sum():.1%} of the mass)"
        )


def local_pagerank(
    graph: GraphLike,
    seeds: SeedsLike,
    *,
    damping: float = 0.99,
    tau: float | None = None,
    rho: float = 0.0,
    slack: float | None = None,
) -> LocalPageRank:
    """Personalised PageRank by push, in a time that does not depend on the graph's size.

    Each score falls short of the true one by at most (1 + slack) tau / (1 - damping) times the node's degree.

    Args:
        graph: A graph, in any of the forms that `classify` takes.
        seeds: An id, several, a mapping from id to weight, or a path.
        damping: The chance of walking on.
        tau: The tolerance; by default, 1e-6 over the mean weight.
        rho: A push leaves rho tau of residual for each unit of degree. With 1, the result solves an l1-regularised
            problem.
        slack: With `rho=1`, what lets the push stop (1e-6).

    Returns:
        The scores of the nodes that it reached.

    Examples:
        >>> graph = suffuse.example()[0]
        >>> len(suffuse.local_pagerank(graph, 42, damping=0.8, tau=1e-3).nodes) < graph.n_nodes
        True
    """
    check_range("damping", damping, 0, 1)
    check_range("rho", rho, 0, 1, ends="[]")
    check_range(
        "slack", slack := LIMIT_SLACK * (rho == 1) if slack is None else slack, 1e-12 * (rho == 1), ends="[)"
    )
    graph = as_graph(graph)
    check_range("tau", tau := 1e-6 / graph.adjacency.mean_weight if tau is None else tau, 1e-250)
    start = Sparse(*as_seeds(seeds, graph))
    with workspace(graph.adjacency) as space:
        return LocalPageRank(graph, space.push(start, damping, tau, rho, slack))


@dataclass(frozen=True, eq=False, repr=False)
class CutGraph:
    """A graph whose nodes are tied to a `source` and a `sink` by these weights, in the order of `graph.nodes`.

    Examples:
        >>> import numpy
        >>> bells = numpy.array([[0, 1], [1, 2], [0, 2], [2, 3], [3, 4], [4, 5], [3, 5]])
        >>> (suffuse.cut_graph(bells, [0, 1]).source > 0).tolist()
        [True, True, False, False, False, False]
    """

    graph: Graph
    source: Floats
    sink: Floats

    def min_cut(self) -> tuple[list[Any], float]:
        """The fewest nodes on the source's side of a minimum cut, and the cut's weight."""
        side = source_side(self.graph.adjacency, self.source - self.sink)
        with workspace(self.graph.adjacency) as space:
            inner = space.prefix_cuts(np.flatnonzero(side))[-1:].sum()
        weight = inner + self.source[~side].sum() + self.sink[side].sum()
        return self.graph.ids.take(np.flatnonzero(side)).to_list(), float(weight)

    def minorant(self) -> Floats:
        """The values that minimise the weighted squared differences over all edges, with source 1 and sink 0."""
        return minorant(self.graph.adjacency, self.source, self.sink)

    def __repr__(self) -> str:
        return f"CutGraph({np.count_nonzero(self.source):,} of {counted(len(self.source), 'node')} tied to the source)"


def cut_graph(graph: GraphLike, seeds: SeedsLike, *, damping: float = 0.99) -> CutGraph:
    """The localised cut graph: with alpha = 1 / damping - 1, seeds tie to the source by alpha d, others to the sink.

    Its minorant, times the degrees over the seeds' volume, is PageRank from the seeds in proportion to degree.

    Args:
        graph: A graph, in any of the forms that `classify` takes.
        seeds: An id, or several.
        damping: The chance of walking on.

    Returns:
        The graph with its ties to the source and the sink.

    Examples:
        >>> import numpy
        >>> bells = numpy.array([[0, 1], [1, 2], [0, 2], [2, 3], [3, 4], [4, 5], [3, 5]])
        >>> suffuse.cut_graph(bells, [0, 1]).minorant().shape
        (6,)
    """
    check_range("damping", damping, 0, 1)
    graph = as_graph(graph)
    ties = (1 / damping - 1) * graph.adjacency.degrees
    inside = np.zeros(graph.n_nodes, bool)
    inside[find_rows(graph.ids, seeds)] = True
    return CutGraph(graph, ties * inside, ties * ~inside)
