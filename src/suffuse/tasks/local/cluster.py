"""`cluster` and `cluster_each`, and their result."""

import os
from collections.abc import Iterable
from dataclasses import dataclass
from functools import cached_property
from typing import Any, TypedDict, Unpack

import numpy as np
import polars as pl

from suffuse.dataset.graphs import as_graph, largest_component
from suffuse.dataset.nodes import as_seeds
from suffuse.engine.arrays import Floats, Ints, random_generator
from suffuse.engine.push import Sparse, workspace
from suffuse.engine.threads import run_tasks, using_threads
from suffuse.errors import InputError, check_choice, check_count, check_range, counted, warn
from suffuse.graph.graph import Graph
from suffuse.graph.spelling import find_rows
from suffuse.progress import track
from suffuse.read.nodes.examples import read_seeds
from suffuse.tasks.local.cuts import (
    REFINEMENTS,
    conductance_of,
    fiedler_vector,
    refine_set,
    smaller_side,
    sweep_in_order,
)
from suffuse.tasks.local.search import ClusterSettings, find_community, refined
from suffuse.typing import GraphLike, Node, NodesLike, SeedsLike
from suffuse.write import charts

_QUERIES_AT_ONCE = 256  # between updates of the progress bar


@dataclass(frozen=True, eq=False, repr=False)
class Cluster:
    """`nodes` are the seeds, then the other members by falling `scores`: the diffusion over the degree.

    `rows` are their places in `graph.nodes`. `conductance` is the weight that leaves the set, over the smaller of
    its volume and the rest's. A cut with no seed also has the Laplacian's second `eigenvalue`.

    Examples:
        >>> import numpy
        >>> bells = numpy.array([[0, 1], [1, 2], [0, 2], [2, 3], [3, 4], [4, 5], [3, 5]])
        >>> round(suffuse.cluster(bells, 0).conductance, 3)
        0.143
    """

    graph: Graph
    rows: Ints
    scores: Floats
    conductance: float
    eigenvalue: float | None = None

    @cached_property
    def nodes(self) -> list[Any]:
        """The members' ids."""
        return self.graph.ids.take(self.rows).to_list()

    @property
    def cheeger_bounds(self) -> tuple[float, float] | None:
        """No set has a conductance below the first figure, and the sweep cut's is at most the second."""
        return None if self.eigenvalue is None else (self.eigenvalue / 2, (2 * self.eigenvalue) ** 0.5)

    def to_frame(self) -> pl.DataFrame:
        """node, score."""
        return pl.DataFrame({"node": self.graph.ids.take(self.rows), "score": self.scores})

    def plot(self) -> charts.Figure:
        """The conductance of each prefix of the members."""
        with workspace(self.graph.adjacency) as space:
            conductances = sweep_in_order(space, Sparse(self.rows, self.scores)).conductances(space.volume)
        return charts.page(lambda axes: charts.sweep(axes, conductances))

    def __len__(self) -> int:
        return len(self.rows)

    def __repr__(self) -> str:
        return f"Cluster({counted(len(self), 'node')}, conductance {self.conductance:.4g})"


def _settings(method: str | None, **options: Any) -> ClusterSettings:
    if method is None:
        hints = {
            "time": "heat",
            "steps": "nibble",
            "kappa": "mov",
            "damping": "push",
            "rho": "push",
            "tau": "push",
        }
        method = next((hint for name, hint in hints.items() if options.get(name) is not None), "auto")
    return ClusterSettings(method, **options).with_defaults()


def _round_seeds(graph: Graph, seeds: Sparse, settings: ClusterSettings, seed: int) -> Cluster:
    if len(seeds.rows) > (limit := settings.size or settings.max_size or len(seeds.rows)):
        raise InputError(
            f"{counted(len(seeds.rows), 'seed')} do not fit in a cluster of {counted(limit, 'node')}."
        )
    with workspace(graph.adjacency) as space:
        linked = space.degrees[seeds.rows] > 0
        found = Sparse(seeds.rows[~linked], seeds.values[~linked])
        if linked.any():
            start = Sparse(seeds.rows[linked], seeds.values[linked] / seeds.values[linked].sum())
            rest = find_community(graph.adjacency, space, start, settings, seed)
            found = Sparse(np.append(found.rows, rest.rows), np.append(found.values, rest.values))
        return Cluster(graph, *found, conductance_of(space, found.rows))


def _bisect(graph: Graph, settings: ClusterSettings, seed: int) -> Cluster:
    if settings.method != "auto" or settings.size or settings.max_size:
        raise InputError(
            "Without a seed, cluster cuts the whole graph in two, and takes only refine. Give `seeds`."
        )
    rows, adjacency = largest_component(graph, "cut")
    value, vector = fiedler_vector(adjacency, 1e-7, random_generator(seed))
    side = smaller_side(adjacency, vector)[0]
    with workspace(adjacency) as space:
        side = refined(adjacency, space, side, settings, None) if settings.refine else side
        return Cluster(graph, rows[side.rows], side.values, conductance_of(space, side.rows), value)


def cluster(
    graph: GraphLike,
    seeds: SeedsLike | None = None,
    *,
    method: str | None = None,
    size: int | None = None,
    max_size: int | None = None,
    refine: str | None = None,
    damping: float | None = None,
    tau: float | None = None,
    rho: float | None = None,
    time: float | None = None,
    steps: int | None = None,
    kappa: float | None = None,
    seed: int = 0,
    threads: int | None = None,
) -> Cluster:
    """The community round `seeds`, which it always holds. With none, the smaller side of the Fiedler cut.

    Args:
        graph: A graph, in any of the forms that `classify` takes.
        seeds: An id, several, a mapping from id to weight, or a path.
        method: "auto" chooses its own scale. "push", "heat", "nibble", "evolving" and "mov" take the prefix of
            least conductance of one diffusion; only the cost of mov grows with the graph. A parameter given alone
            picks its method.
        size: Take this many nodes.
        max_size: Take at most this many nodes.
        refine: Then lower the conductance by maximum flows: "mqi" only removes nodes; "local-flow" and "flow" also
            add.
        damping: push's chance of walking on (0.99).
        tau: The tolerance of push, heat or nibble; less reaches further.
        rho: The share of tau that a push leaves behind (0).
        time: heat's mean walk length (10).
        steps: The walk's length: for nibble 40, and for evolving 100.
        kappa: mov's squared correlation with the seeds (0.05).
        seed: The random seed.
        threads: The thread count; by default, all cores.

    Returns:
        The members, with the set's conductance.

    Examples:
        >>> import numpy
        >>> bells = numpy.array([[0, 1], [1, 2], [0, 2], [2, 3], [3, 4], [4, 5], [3, 5]])
        >>> sorted(suffuse.cluster(bells, 0).nodes)
        [0, 1, 2]
    """
    settings = _settings(
        method,
        size=size,
        max_size=max_size,
        refine=refine,
        damping=damping,
        tau=tau,
        rho=rho,
        time=time,
        steps=steps,
        kappa=kappa,
    )
    check_count("seed", seed, least=0)
    with using_threads(threads):
        graph = as_graph(graph)
        if seeds is None:
            return _bisect(graph, settings, seed)
        found = _round_seeds(graph, Sparse(*as_seeds(seeds, graph)), settings, seed)
    if size and len(found) < size and not refine:
        warn(f"The diffusion reaches only {counted(len(found), 'node')}, fewer than the {size:,} asked for.")
    return found


class ClusterOptions(TypedDict, total=False):
    size: int | None
    max_size: int | None
    refine: str | None
    damping: float | None
    tau: float | None
    rho: float | None
    time: float | None
    steps: int | None
    kappa: float | None


def cluster_each(
    graph: GraphLike,
    seeds: Iterable[Node] | os.PathLike[str],
    *,
    method: str | None = None,
    seed: int = 0,
    threads: int | None = None,
    **options: Unpack[ClusterOptions],
) -> list[Cluster]:
    """A cluster for each of many seeds, on all threads.

    Args:
        graph: A graph, in any of the forms that `classify` takes.
        seeds: The ids, or the path of a file with one on each line.
        method: As in `cluster`.
        seed: The random seed.
        threads: The thread count; by default, all cores.
        **options: The other options of `cluster`.

    Returns:
        The clusters, in the order of the seeds.

    Examples:
        >>> import numpy
        >>> bells = numpy.array([[0, 1], [1, 2], [0, 2], [2, 3], [3, 4], [4, 5], [3, 5]])
        >>> [sorted(each.nodes) for each in suffuse.cluster_each(bells, [0, 5])]
        [[0, 1, 2], [3, 4, 5]]
    """
    settings = _settings(method, **options)
    check_count("seed", seed, least=0)
    with using_threads(threads):
        graph = as_graph(graph)
        rows = find_rows(graph.ids, read_seeds(seeds, graph.ids) if isinstance(seeds, os.PathLike) else seeds)

        def query(row: int) -> Cluster:
            return _round_seeds(graph, Sparse(np.array([row]), np.ones(1)), settings, seed)

        parts = track(np.array_split(rows, 1 + len(rows) // _QUERIES_AT_ONCE), "Clustering")
        return [found for part in parts for found in run_tasks(query, part.tolist())]


def refine(graph: GraphLike, nodes: NodesLike, *, method: str = "local-flow", delta: float = 0.3) -> Cluster:
    """Improve a set by maximum flows.

    Args:
        graph: A graph, in any of the forms that `classify` takes.
        nodes: The ids of the set.
        method: "mqi" finds the best subset, "flow" is FlowImprove, and "local-flow" is its local form.
        delta: The larger it is, the less local-flow strays.

    Returns:
        A set near `nodes` of no higher conductance. Given nodes score 1, and added ones 0.

    Examples:
        >>> import numpy
        >>> bells = numpy.array([[0, 1], [1, 2], [0, 2], [2, 3], [3, 4], [4, 5], [3, 5]])
        >>> sorted(suffuse.refine(bells, [0, 1], method="flow").nodes)
        [0, 1, 2]
    """
    check_choice("method", method, REFINEMENTS)
    check_range("delta", delta, 0)
    graph = as_graph(graph)
    given = np.unique(find_rows(graph.ids, nodes, "node"))
    with workspace(graph.adjacency) as space:
        rows = refine_set(graph.adjacency, space, given, method, delta)
        return Cluster(graph, rows, np.isin(rows, given).astype(np.float64), conductance_of(space, rows))


def conductance(graph: GraphLike, nodes: NodesLike) -> float:
    """How well a set is cut off from the rest.

    Args:
        graph: A graph, in any of the forms that `classify` takes.
        nodes: The ids of the set.

    Returns:
        The weight that leaves the set, over the smaller of its volume and the rest's; 0 if none does.

    Examples:
        >>> import numpy
        >>> bells = numpy.array([[0, 1], [1, 2], [0, 2], [2, 3], [3, 4], [4, 5], [3, 5]])
        >>> round(suffuse.conductance(bells, [0, 1, 2]), 3)
        0.143
    """
    graph = as_graph(graph)
    with workspace(graph.adjacency) as space:
        return conductance_of(space, np.unique(find_rows(graph.ids, nodes, "node")))
