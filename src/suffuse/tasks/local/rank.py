"""`rank`: PageRank and heat scores from seeds, to a guaranteed error in the 1-norm."""

from functools import cached_property
from typing import Any, Unpack, overload

import numpy as np
import polars as pl

from suffuse.dask.graph import PartitionedGraph
from suffuse.dask.partition import PartitionedScores, PartitionedTable
from suffuse.dataset.graphs import as_graph_anywhere
from suffuse.dataset.nodes import as_seeds
from suffuse.engine.arrays import Floats
from suffuse.engine.memory import require_memory, running
from suffuse.engine.operator import Seeds
from suffuse.engine.series import Heat, PageRank, Profile, chebyshev_sum
from suffuse.engine.walk import DirectedWalk
from suffuse.errors import InputError, check_choice, check_range, counted, show_some
from suffuse.graph.graph import Graph
from suffuse.graph.ids import Ids
from suffuse.progress import track
from suffuse.read.files import PathLike
from suffuse.typing import Client, GraphLike, Resources, SeedsLike
from suffuse.write import charts

_MOST_PLOTTED = 10_000  # rows that a cluster sends for a plot


def _follow_arcs(operator: DirectedWalk, seeds: Seeds, weights: Floats) -> Floats:
    """The power series, in which a node with no way out sends its mass back to the seeds."""
    pulling = operator.along_arcs()
    start = pulling.seed(seeds)
    block = pulling.seed(seeds)
    spare = pulling.empty(1)
    total = pulling.zeros(1)
    for weight in track(weights.tolist(), "Walking"):
        pulling.accumulate(total, block, weight)
        pulling.step(block, spare)
        pulling.accumulate(spare, start, operator.stranded(block))
        block, spare = spare, block
    return pulling.masses(total, 1)


def rank_from_seeds(
    operator: DirectedWalk, seeds: Seeds, profile: Profile, *, tolerance: float, directed: bool
) -> Any:
    """One column of scores, as the operator holds masses."""
    degrees = operator.degrees_of(seeds.rows)
    if directed or not degrees.all():
        return _follow_arcs(operator, seeds, profile.powers(tolerance))
    # No Chebyshev term is longer than the seed in the D^-1 norm, which bounds the 1-norm over sqrt(volume).
    amplification = np.sqrt(operator.volume * (seeds.masses**2 / degrees).sum())
    precise = operator.in_float64()
    total = chebyshev_sum(precise, precise.seed(seeds), profile.chebyshev(tolerance / amplification))
    return precise.masses(total, 1, signed=False)


class Ranking:
    """`scores` follow `nodes`, which are the graph's, and sum to 1 within the tolerance.

    Examples:
        >>> graph = suffuse.example()[0]
        >>> round(float(suffuse.rank(graph, 42).scores.sum()), 6)
        1.0
    """

    def __init__(self, graph: Graph, scores: Floats) -> None:
        self.graph, self.scores = graph, scores

    @property
    def nodes(self) -> list[Any]:
        """The ids, in the order of `scores`."""
        return self.graph.nodes

    def to_frame(self) -> pl.DataFrame:
        """node, score: highest first."""
        order = np.argsort(-self.scores, kind="stable")
        return pl.DataFrame({"node": self.graph.ids.take(order), "score": self.scores[order]})

    def top(self, count: int) -> pl.DataFrame:
        """The first rows of `to_frame`."""
        return self.to_frame().head(count)

    def plot(self) -> charts.Figure:
        """The highest scores."""
        return charts.page(lambda axes: charts.falling(axes, self.scores, "score"))

    def __repr__(self) -> str:
        return f"Ranking({counted(len(self.scores), 'node')}, led by {show_some(self.to_frame()['node'], 3)})"


def _rank_part(ids: Ids, scores: Floats) -> pl.DataFrame:
    return pl.DataFrame({"node": ids.series, "score": scores[:, 0]})


class PartitionedRanking:
    """As `Ranking`. `nodes`, `scores` and `to_frame` bring everything to the client; `top` and `write` do not.

    Examples:
        >>> from dask.distributed import Client
        >>> suffuse.write_graph(suffuse.example()[0], "edges.parquet")
        >>> with Client(processes=False, dashboard_address=None) as client:
        ...     print(suffuse.rank("edges.parquet", 42, tol=0.1, client=client).top(1)["node"][0])
        42
    """

    def __init__(self, graph: PartitionedGraph, scores: PartitionedScores) -> None:
        self.graph, self._scores = graph, scores

    @property
    def nodes(self) -> list[Any]:
        """Every id, brought to the client."""
        return self.graph.nodes

    @cached_property
    def scores(self) -> Floats:
        """Every score, brought to the client."""
        return self._scores.collect()[:, 0]

    @cached_property
    def _table(self) -> PartitionedTable:
        workers = self.graph.operator.workers
        return PartitionedTable(
            workers, workers.each(_rank_part, self.graph.ids.parts, self._scores.parts)
        ).falling_by("score")

    def top(self, count: int) -> pl.DataFrame:
        """The first rows of `to_frame`."""
        return self._table.collect(count)

    def to_frame(self) -> pl.DataFrame:
        """node, score: highest first."""
        return self._table.collect()

    def write(self, folder: PathLike) -> None:
        """Write that table as a folder of Parquet parts, which the workers must be able to reach."""
        self._table.write(folder)

    def plot(self) -> charts.Figure:
        """The highest scores."""
        scores = self.top(_MOST_PLOTTED)["score"].to_numpy()
        return charts.page(lambda axes: charts.falling(axes, scores, "score"))

    def __repr__(self) -> str:
        return f"PartitionedRanking({counted(self.graph.n_nodes, 'node')})"


def _profile(method: str, damping: float | None, time: float | None) -> Profile:
    check_choice("method", method, ("ppr", "heat"))
    if (time if method == "ppr" else damping) is not None:
        raise InputError("`damping` belongs to method ppr, and `time` to method heat.")
    if method == "heat":
        check_range("time", time := 5.0 if time is None else time, 0)
        return Heat(time)
    check_range("damping", damping := 0.85 if damping is None else damping, 0, 1)
    return PageRank(damping)


class RankOptions(Resources, total=False):
    method: str
    damping: float | None
    time: float | None
    tol: float
    directed: bool | None


@overload
def rank(
    graph: GraphLike, seeds: SeedsLike, *, client: None = None, **options: Unpack[RankOptions]
) -> Ranking: ...
@overload
def rank(
    graph: PathLike, seeds: SeedsLike, *, client: Client, **options: Unpack[RankOptions]
) -> PartitionedRanking: ...
@overload
def rank(
    graph: PartitionedGraph, seeds: SeedsLike, *, client: Client | None = None, **options: Unpack[RankOptions]
) -> PartitionedRanking: ...
def rank(
    graph: GraphLike | PartitionedGraph,
    seeds: SeedsLike,
    *,
    method: str = "ppr",
    damping: float | None = None,
    time: float | None = None,
    tol: float = 1e-9,
    directed: bool | None = None,
    threads: int | None = None,
    memory: int | str | None = None,
    client: Client | None = None,
) -> Ranking | PartitionedRanking:
    """Score every node by personalised PageRank or the heat kernel.

    Args:
        graph: A graph, in any of the forms that `classify` takes.
        seeds: An id, several, a mapping or a pandas series from id to weight, a vector of weights, or a path.
        method: "ppr" or "heat".
        damping: ppr's chance of walking on (0.85).
        time: heat's mean walk length (5).
        tol: The most that the errors of all scores may sum to.
        directed: Follow arcs; by default, if the graph was built directed. A node with no way out sends its mass
            back to the seeds.
        threads: The thread count; by default, all cores.
        memory: A limit for the whole process, such as "6GB".
        client: A Dask client, to work on its cluster.

    Returns:
        The scores. With a `client`, or a graph read with one, they stay on the cluster.

    Examples:
        >>> graph = suffuse.example()[0]
        >>> suffuse.rank(graph, 42).top(1)["node"].to_list()
        [42]
    """
    profile = _profile(method, damping, time)
    check_range("tol", tol, 1e-13, 1, ends="[)")
    with running(threads, memory):
        graph = as_graph_anywhere(graph, client, directed=directed)
        assert isinstance(graph, Graph | PartitionedGraph)
        rows, masses = as_seeds(seeds, graph)
        if isinstance(graph, Graph):
            # Following arcs takes a transposed copy of the matrix.
            require_memory(
                90 * graph.n_nodes + 28 * graph.n_edges * graph.directed,
                f"Ranking {counted(graph.n_nodes, 'node')}",
            )
        start = Seeds(rows, np.zeros_like(rows), masses, 1)
        scores = rank_from_seeds(graph.operator, start, profile, tolerance=tol, directed=graph.directed)
    return Ranking(graph, scores[:, 0]) if isinstance(graph, Graph) else PartitionedRanking(graph, scores)
