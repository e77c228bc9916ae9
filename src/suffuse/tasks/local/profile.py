"""The network community profile: the least conductance found at each size. Leskovec and others, 2009."""

from collections.abc import Iterator
from typing import Any

import numpy as np
import polars as pl

from suffuse.dataset.graphs import as_graph, largest_component
from suffuse.engine.adjacency import Adjacency
from suffuse.engine.arrays import Floats, Ints, random_generator
from suffuse.engine.push import Sparse, workspace
from suffuse.engine.threads import row_chunks, run_tasks, using_threads
from suffuse.errors import InputError, check_choice, check_count, check_range, counted
from suffuse.graph.ids import Ids
from suffuse.progress import track
from suffuse.tasks.local.cuts import (
    REFINEMENTS,
    conductance_of,
    densities_of,
    fiedler_vector,
    refine_set,
    smaller_side,
    sweep_scores,
)
from suffuse.typing import GraphLike
from suffuse.write import charts

_DAMPINGS = (0.9, 0.99)  # The first finds tight sets cheaply, and the second loose ones.
_MOST_SEEDS = 20_000  # for each rung; more would mostly find the same small sets again
_EVERY_SIZE = 100  # Beyond it, a row of the table stands for sizes within `_SIZE_STEP` of each other.
_SIZE_STEP = 1.05  # finer than a logarithmic plot can show
_SCREENED = 128  # seeds for each compiled call; one at a time, a small push is mostly Python's overhead
_ROUNDS = 8  # Between rounds, beaten sets are freed and the progress bar moves.


class BestSets:
    """For each size up to half the nodes, the order whose prefix is the best set so far."""

    def __init__(self, n_nodes: int) -> None:
        self.conductances = np.full(n_nodes // 2, np.inf)
        self._owners = np.zeros(n_nodes // 2, np.int64)
        self._orders: dict[int, Ints] = {}
        self._offers = 0

    def offer(self, order: Ints, conductances: Floats) -> None:
        conductances = conductances[: len(self.conductances)]
        better = np.flatnonzero(conductances < self.conductances[: len(conductances)] * (1 - 1e-9))
        if len(better):
            self._offers += 1
            self.conductances[better], self._owners[better] = conductances[better], self._offers
            self._orders[self._offers] = order[: better[-1] + 1].copy()

    def forget_beaten(self) -> None:
        self._orders = {owner: self._orders[owner] for owner in np.unique(self._owners).tolist() if owner}

    def rows_at(self, size: int) -> Ints:
        return np.sort(self._orders[int(self._owners[size - 1])][:size])

    def shown_sizes(self) -> Ints:
        sizes = np.flatnonzero(np.isfinite(self.conductances)) + 1
        steps = np.ceil(np.log(sizes / _EVERY_SIZE) / np.log(_SIZE_STEP))
        bins = np.where(sizes <= _EVERY_SIZE, sizes, _EVERY_SIZE + steps)
        order = np.lexsort((self.conductances[sizes - 1], bins))
        return sizes[order[np.unique(bins[order], return_index=True)[1]]]


def _batches(
    adjacency: Adjacency, effort: float, rng: np.random.Generator
) -> Iterator[tuple[Ints, float, float]]:
    """Seeds, damping and tau, over a ladder of volumes. Each rung may visit about the same number of edges."""
    entries = len(adjacency.indices)
    work = effort * min(max(500 * entries, 5e7), 1e9)
    for reach in 16 * 4.0 ** np.arange(max(2, np.log(entries) / np.log(4) - 1)):
        for damping in _DAMPINGS:
            count = min(max(2, work * (1 - damping) / reach), effort * _MOST_SEEDS + 1, adjacency.n_nodes)
            seeds = rng.choice(adjacency.n_nodes, int(count), replace=False)
            for part in np.array_split(seeds, min(_ROUNDS, -(-len(seeds) // 16))):
                yield part, damping, (1 - damping) / (reach * adjacency.mean_weight)


def _offer_pushes(best: BestSets, adjacency: Adjacency, seeds: Ints, damping: float, tau: float) -> None:
    def sweep(seed: int) -> tuple[Ints, Floats] | None:
        with workspace(adjacency) as space:
            mass = space.push(Sparse(np.array([seed]), np.ones(1)), damping, tau).scores
            found = sweep_scores(space, densities_of(space, mass), len(best.conductances))
        conductances = found.conductances(adjacency.volume)
        better = (conductances < best.conductances[: len(conductances)]).any()
        return (found.order.rows, conductances) if better else None

    def screen(span: slice) -> Ints:
        with workspace(adjacency) as space:
            return space.record_breakers(seeds[span], damping, tau, best.conductances)

    if len(seeds) > _SCREENED:
        seeds = np.concatenate(run_tasks(screen, row_chunks(len(seeds), _SCREENED)))
    for found in filter(None, run_tasks(sweep, seeds.tolist())):
        best.offer(*found)
    best.forget_beaten()


def _offer_refined(best: BestSets, adjacency: Adjacency, method: str) -> None:
    def refine(size: int) -> tuple[Ints, Floats]:
        with workspace(adjacency) as space:
            rows = refine_set(adjacency, space, best.rows_at(size), method)
            return rows, np.append(np.full(len(rows) - 1, np.inf), conductance_of(space, rows))

    for sizes in track(np.array_split(best.shown_sizes(), 4 * _ROUNDS), "Refining"):
        for found in run_tasks(refine, sizes.tolist()):
            best.offer(*found)


def best_sets(adjacency: Adjacency, effort: float, refine: str | None, rng: np.random.Generator) -> BestSets:
    """Of a connected graph, by sweeps of the Fiedler vector from both ends, and of many pushes."""
    best, rows = BestSets(adjacency.n_nodes), np.arange(adjacency.n_nodes)
    vector = fiedler_vector(adjacency, 1e-4, rng, rough=True)[1]
    with workspace(adjacency) as space:
        for sign in (1, -1):
            found = sweep_scores(space, Sparse(rows, sign * vector))
            best.offer(found.order.rows, found.conductances(adjacency.volume))
    for batch in track(list(_batches(adjacency, effort, rng)), "Sweeping"):
        _offer_pushes(best, adjacency, *batch)
    if refine is not None:
        _offer_refined(best, adjacency, refine)
    return best


def conductance_ratios(adjacency: Adjacency, best: BestSets, sizes: Ints, seed: int) -> Floats:
    """Each set's conductance over that of its own Fiedler cut: NaN for one node, infinite if it falls apart."""
    matrix = adjacency.to_scipy()

    def ratio(size: int) -> float:
        rows = best.rows_at(size)
        inner = Adjacency.from_canonical(matrix[rows][:, rows], weighted=adjacency.weights is not None)
        if size == 1 or inner.components.any():
            return np.nan if size == 1 else np.inf
        vector = fiedler_vector(inner, 1e-4, np.random.default_rng(seed), rough=True)[1]
        return float(best.conductances[size - 1] / smaller_side(inner, vector)[1])

    parts = track(np.array_split(sizes, 4 * _ROUNDS), "Cutting the best sets")
    return np.array([value for part in parts for value in run_tasks(ratio, part.tolist())])


class Profile:
    """The best set that was found at each size.

    Examples:
        >>> import numpy
        >>> bells = numpy.array([[0, 1], [1, 2], [0, 2], [2, 3], [3, 4], [4, 5], [3, 5]])
        >>> len(suffuse.profile(bells).best_set(3))
        3
    """

    def __init__(self, ids: Ids, best: BestSets, table: pl.DataFrame) -> None:
        self._ids, self._best, self._table = ids, best, table

    def best_set(self, size: int) -> list[Any]:
        """Its nodes, for any size up to half of all."""
        check_count("size", size, most=len(self._best.conductances))
        if not np.isfinite(self._best.conductances[size - 1]):
            raise InputError(f"No set of {counted(size, 'node')} was found.")
        return self._ids.take(self._best.rows_at(size)).to_list()

    def to_frame(self) -> pl.DataFrame:
        """size, conductance, ratio: every size to 100, then the best within each step of 5%.

        The ratio is the conductance over that of the best cut inside the set, so a small one marks a set that is
        both cohesive and apart. It is empty for one node, and infinite for a set in several pieces.
        """
        return self._table.clone()

    def plot(self) -> charts.Figure:
        """The conductance and the ratio against the size."""
        return charts.page(
            lambda axes: charts.profile(axes, self._table, "conductance"),
            lambda axes: charts.profile(axes, self._table, "ratio"),
        )

    def __repr__(self) -> str:
        size, least, _ = self._table.sort("conductance", "size").row(0)
        return f"Profile({counted(len(self._table), 'size')}, least conductance {least:.4g} at {counted(size, 'node')})"


def profile(
    graph: GraphLike,
    *,
    effort: float = 1.0,
    refine: str | None = None,
    seed: int = 0,
    threads: int | None = None,
) -> Profile:
    """How well sets of each size can be cut off from the largest component: upper bounds, from many local sweeps.

    Args:
        graph: A graph, in any of the forms that `classify` takes.
        effort: Multiplies the number of sweeps.
        refine: Also improve the best sets by flows, as in `cluster`.
        seed: The random seed.
        threads: The thread count; by default, all cores.

    Returns:
        The best set at each size.

    Examples:
        >>> import numpy
        >>> bells = numpy.array([[0, 1], [1, 2], [0, 2], [2, 3], [3, 4], [4, 5], [3, 5]])
        >>> suffuse.profile(bells).to_frame()["size"].to_list()
        [1, 2, 3]
    """
    check_range("effort", effort, 0, 1000, ends="(]")
    if refine is not None:
        check_choice("refine", refine, REFINEMENTS)
    with using_threads(threads):
        graph = as_graph(graph)
        rows, adjacency = largest_component(graph, "profiled")
        best = best_sets(adjacency, effort, refine, random_generator(seed))
        sizes = best.shown_sizes()
        ratios = pl.Series(conductance_ratios(adjacency, best, sizes, seed), nan_to_null=True)
    table = pl.DataFrame({"size": sizes, "conductance": best.conductances[sizes - 1], "ratio": ratios})
    return Profile(Ids(graph.ids.take(rows)), best, table)
