"""What the walks from a set of examples bring to each node, and to each example from the others.

Every set walks twice: from examples of equal mass, and from examples whose mass is their degree. Densities are
relative to that of a walk that has mixed.
"""

from collections.abc import Iterator, Sequence

import numpy as np

from suffuse.engine.arrays import Floats, Ints
from suffuse.engine.limits import is_large
from suffuse.engine.operator import Operator, Seeds
from suffuse.engine.series import PageRank, truncated_weights
from suffuse.engine.walk import walk_from
from suffuse.learn.left_out import CANCELLATION, return_densities

MIXES = ("step 1", "step 2", "pagerank", "long pagerank")
SEEDINGS = ("", " from hubs")
_DAMPINGS = (0.85, 0.95)  # A third gains nothing in `find.py accuracy`.
_STEPS, _STEPS_IF_LARGE = 30, 8  # A large, dense graph is crossed in fewer, and each is dear.
_DENSE_DEGREE = 10  # entries for each node
_CHEAP_WALKS = 4e9  # edges times columns times steps: a fraction of a second
_FOLDS = 4  # With two seedings they fill half a cache line; more would double a large graph's time.
_SETS_AT_ONCE = 32  # Their columns fill the widest row that stays in registers.


def _mixes(walk: Operator, quick: bool) -> Floats:
    large = is_large(walk.n_entries) and walk.n_entries > _DENSE_DEGREE * walk.n_nodes
    steps = _STEPS_IF_LARGE if large or quick else _STEPS
    return np.vstack([np.eye(2, steps), *(truncated_weights(PageRank(each), steps) for each in _DAMPINGS)])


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
    totals *= (walk.volume / mass[:, None]).astype(totals.dtype)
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


def walk_sets(walk: Operator, sets: Sequence[Ints], *, quick: bool = False) -> Iterator[dict[int, Floats]]:
    """A few sets at a time, by their positions. Each has examples, all of them in an edge.

    Examples are left out one at a time where that is cheap, and sets share the walks that it takes.
    """
    mixes = _mixes(walk, quick)
    most = max(_FOLDS, _CHEAP_WALKS / (walk.n_entries * mixes.shape[1] / 2) * (not is_large(walk.n_entries)))
    small = [at for at, rows in enumerate(sets) if len(rows) <= most]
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
