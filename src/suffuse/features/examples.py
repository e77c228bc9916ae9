"""What a set of examples says of each node, and of each example from the others: by walks, and by likeness.

Every set walks twice: from examples of equal mass, and from examples whose mass is their degree. Densities are
relative to that of a walk that has mixed.
"""

from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass, replace
from functools import partial
from typing import TypeVar

import numpy as np

from suffuse.dataset.dataset import Dataset
from suffuse.dataset.positives import Positives
from suffuse.engine.arrays import Floats, Ints
from suffuse.engine.fitting.ridge import Ridge
from suffuse.engine.operator import Operator, Seeds
from suffuse.engine.rows import NodeColumns, Rows
from suffuse.engine.series import PageRank, truncated_weights
from suffuse.engine.threads import run_tasks
from suffuse.engine.walk import CANCELLATION, return_densities, walk_from
from suffuse.features.embeddings import EMBEDDING, EXACT_EMBEDDING, embedding
from suffuse.features.feature import Feature
from suffuse.features.walks import DIFFUSION, PAGERANK, step_name

_MIXES = (step_name(1), step_name(2), PAGERANK, DIFFUSION)
_FLOORS = np.array(
    [1, 1, 0.05, 0.05], np.float32
)  # under each mix's logarithm; a short walk often misses a member
_SURVEYED_NODES = 2**15  # enough for a covariance
_SHRINKAGE = 10.0  # of the typical variance. A few examples cannot support a fuller whitening.
_DAMPINGS = (0.85, 0.95)  # A third gains nothing in `find.py accuracy`.
_FOLDS = 4  # With two seedings they fill half a cache line; more would double a large graph's time.
_SETS_AT_ONCE = 32  # Their columns fill the widest row that stays in registers.


Result = TypeVar("Result")


def _masses(walk: Operator, rows: Ints) -> Floats:
    return np.column_stack([np.ones(len(rows)), walk.degrees[rows]])


def _spread(walk: Operator, groups: Sequence[Ints], mixes: Floats) -> list[Floats]:
    """For each mix, nodes by groups by seedings."""
    rows, width = np.concatenate(groups), 2 * len(groups)
    columns = 2 * np.repeat(np.arange(len(groups)), [len(each) for each in groups])[:, None] + np.arange(2)
    seeds = Seeds(np.repeat(rows, 2), columns.ravel(), _masses(walk, rows).ravel(), width)
    totals = [walk.zeros(width) for _ in mixes]
    for weights, block in zip(mixes.T, walk_from(walk, seeds, mixes.shape[1]), strict=True):
        for index in np.flatnonzero(weights):
            walk.accumulate(totals[index], block, weights[index])
    return [total[:, :width].reshape(-1, len(groups), 2) for total in totals]


def _relative(walk: Operator, rows: Ints, totals: Floats, own: Floats, own_masses: Floats) -> Floats:
    """Mixes by seedings by nodes. At the examples, the part that is their `own` is taken out."""
    mass = _masses(walk, rows).sum(axis=0)
    others = totals[:, :, rows] - own
    totals *= (walk.volume / np.where(mass > 0, mass, np.inf)[:, None]).astype(totals.dtype)
    remaining = np.maximum(mass - own_masses, 1e-30).T
    totals[:, :, rows] = np.where(others > CANCELLATION * own, others, 0) * walk.volume / remaining
    return totals


def _by_folds(walk: Operator, rows: Ints, mixes: Floats) -> Floats:
    numbers = np.arange(len(rows)) % _FOLDS
    parts = _spread(walk, [rows[numbers == fold] for fold in range(_FOLDS)], mixes)
    own = np.stack([part[rows, numbers].T for part in parts])
    fold_masses = np.array([_masses(walk, rows[numbers == fold]).sum(axis=0) for fold in range(_FOLDS)])
    totals = np.empty((len(parts), 2, walk.n_nodes), walk.dtype)
    for part, total in zip(parts, totals, strict=True):
        np.matmul(np.tile(np.eye(2, dtype=walk.dtype), _FOLDS), part.reshape(len(part), -1).T, out=total)
    return _relative(walk, rows, totals, own, fold_masses[numbers])


def walk_sets(walk: Operator, sets: Sequence[Ints], mixes: Floats, most: int) -> Iterator[dict[int, Floats]]:
    """A few sets at a time, by their positions. Each has examples, all of them in an edge.

    Examples are left out one at a time in sets of up to `most`, and sets share the walks that it takes.
    """
    small = [at for at, rows in enumerate(sets) if len(rows) <= max(_FOLDS, most)]
    for at in sorted(set(range(len(sets))) - set(small)):
        yield {at: _by_folds(walk, sets[at], mixes)}
    if not small:
        return
    examples = np.unique(np.concatenate([sets[at] for at in small]))
    returns = mixes @ return_densities(walk, examples, mixes.shape[1])
    # Twice the mixes, for the blocks and for each set's copy; and two blocks to walk in.
    size = max(1, walk.tiles(2 * min(len(small), _SETS_AT_ONCE), 2 * len(mixes) + 2)[0].stop // 2)
    for batch in (small[start : start + size] for start in range(0, len(small), size)):
        parts, found = _spread(walk, [sets[at] for at in batch], mixes), {}
        for place, at in enumerate(batch):
            rows, masses = sets[at], _masses(walk, sets[at])
            own = returns[:, None, np.searchsorted(examples, rows)] * masses.T
            found[at] = _relative(
                walk, rows, np.array([part[:, place].T for part in parts], order="C"), own, masses
            )
        yield found


@dataclass(frozen=True, eq=False)
class ExampleWalks(Feature):
    mixes: Floats  # by steps

    @classmethod
    def of_length(cls, steps: int) -> "ExampleWalks":
        names = tuple(mix + seeding for mix in _MIXES for seeding in ("", " from hubs"))
        damped = (truncated_weights(PageRank(each), steps) for each in _DAMPINGS)
        return cls(names, np.vstack([np.eye(2, steps), *damped]))

    def map_sets(
        self, work: Callable[[int, Dataset], Result], data: Dataset, sets: Sequence[Ints], most: int
    ) -> list[Result]:
        """Do some work on each set's dataset. The sets walk side by side, and each finds its walks done."""

        def of_set(item: tuple[int, Floats]) -> tuple[int, Result]:
            at, walked = item
            return at, work(
                at, replace(data, target=Positives.at(sets[at]), cache=data.cache | {self: walked})
            )

        batches = walk_sets(data.operator, sets, self.mixes, most)
        found = dict(pair for batch in batches for pair in run_tasks(of_set, list(batch.items())))
        return [found[at] for at in range(len(sets))]

    def columns(self, data: Dataset) -> dict[str, NodeColumns]:
        walked = data.cache[self].reshape(len(self.names), -1, 1)
        return {name: NodeColumns(each, 1) for name, each in zip(self.names, walked, strict=True)}

    def inputs(self, rows: Rows) -> dict[str, Floats]:
        floors = np.repeat(_FLOORS, 2)
        return {name: np.log(rows[name] + floor) for name, floor in zip(self.names, floors, strict=True)}


class Discriminant:
    """Fisher's, between the examples and all nodes. The covariance is that of all nodes, so sets share it."""

    def __init__(self, vectors: Floats) -> None:
        self._vectors = vectors
        sample = self._at(slice(None, None, 1 + len(self._vectors) // _SURVEYED_NODES))
        self._centre = sample.mean(axis=0)
        covariance = (sample - self._centre).T @ (sample - self._centre) / len(sample)
        typical = (covariance**2).sum() / (covariance.trace() or 1) or 1
        self._precision = np.linalg.inv(covariance + _SHRINKAGE * typical * np.eye(len(covariance)))

    def _at(self, rows: Ints | slice) -> Floats:
        return self._vectors[rows].astype(np.float64)

    def towards(self, examples: Ints) -> Ridge:
        direction = self._precision @ (self._at(examples).mean(axis=0) - self._centre)[:, None]
        return Ridge(direction, -self._centre @ direction)

    def left_out(self, examples: Ints) -> Floats:
        """Score each example by the others."""
        own = self._at(examples) - self._centre
        return ((own.sum(axis=0) - own) @ self._precision * own).sum(axis=1) / max(1, len(own) - 1)

    def scores(self, examples: Ints) -> Floats:
        """Score every node, and each example by the others."""
        found = self.towards(examples).predict(self._vectors)[:, 0]
        found[examples] = self.left_out(examples)
        return found


@dataclass(frozen=True, eq=False)
class LikenessFeature(Feature):
    """A node's likeness to the examples in the graph's embeddings, which are made again on each graph."""

    dimensions: int

    def discriminants(self, data: Dataset) -> dict[str, Discriminant]:
        def fit(name: str) -> Discriminant:
            whole, own = embedding(data, EXACT_EMBEDDING if name == EMBEDDING else name, self.dimensions)
            return Discriminant(whole.block[:, own])

        return {name: data.remembered(("likeness", name), partial(fit, name)) for name in self.names}

    def columns(self, data: Dataset) -> dict[str, NodeColumns]:
        found = self.discriminants(data).items()
        return {name: NodeColumns(each.scores(data.target.rows)[:, None], 1) for name, each in found}

    def inputs(self, rows: Rows) -> dict[str, Floats]:
        return {name: rows[name] for name in self.names}
