"""Whether the labelled nodes are like the others: in their degrees, and in how near they lie to other labels.

Labels are dealt into folds that walk side by side. A labelled node is measured without its own fold, and a sampled
other node without a random one, so that for random labels the two cannot be told apart.
"""

from typing import Any

import numpy as np

from suffuse.dataset.dataset import Dataset
from suffuse.engine.arrays import Floats, Ints, nonzero_rows, rank_shares
from suffuse.engine.limits import is_large
from suffuse.engine.operator import Seeds
from suffuse.engine.rows import NodeColumns, Rows
from suffuse.engine.walk import walk_from
from suffuse.learn.corrections import Bias, LabelBias

_SAMPLED_NODES = 5000  # They give a mean confidence to a third of a point.
# The folds walk until they have reached nearly all the sample. On a large graph there are two.
_FOLDS, _STEPS, _DAMPING, _NEARLY_ALL = 8, 12, 0.85, 0.9
_LEAST_STEPS = 6  # Fewer would make much of a few labels that happen to be neighbours.
_LONG_STEPS = 20  # Where so long a walk is still thin, a bottleneck keeps the labels out.
# A gap in mean rank must pass this size, and this many standard errors. Labels that lie together raise each other's
# densities, so that gap varies more. See `bias.py honesty`.
_LEAST_GAP, _DEGREE_ERRORS, _DENSITY_ERRORS = 0.06, 3.0, 4.0
_LEAST_NODES = 20  # on each side; a rank test on fewer shows nothing
NOT_COMPARED = LabelBias(np.empty((0, 2)), np.empty((0, 2)))


def _bias(labelled: Floats, weights: Floats, others: Floats, errors: float) -> Bias:
    effective = weights.sum() ** 2 / (weights**2).sum()
    gap = float(np.average(rank_shares(labelled, np.sort(others)), weights=weights) - 0.5)
    return Bias(gap, abs(gap) > max(_LEAST_GAP, errors * np.sqrt((1 / effective + 1 / len(others)) / 12)))


def _seeds(data: Dataset, weights: Floats, numbers: Ints, folds: int) -> Seeds:
    """Of a total mass that gives density 1 once it has mixed."""
    return Seeds(data.target.rows, numbers, weights * data.walk.volume / weights.sum(), folds)


def _near_weights(steps: int) -> Floats:
    return _DAMPING ** np.arange(steps) * (1 - _DAMPING) / (1 - _DAMPING**_STEPS)


def _densities(data: Dataset, weights: Floats, watched: Ints, rng: np.random.Generator) -> Floats:
    """At the labelled rows and then at the `watched` ones."""
    large, count = is_large(data.walk.n_entries), len(data.target)
    folds = 2 if large else _FOLDS
    rows = np.append(data.target.rows, watched)
    numbers = np.append(rng.permutation(count), np.arange(len(watched))) % folds
    blocks = walk_from(data.walk, _seeds(data, weights, numbers[:count], folds), _STEPS)
    by_fold = np.zeros((len(rows), folds), data.walk.dtype)
    others = numbers[:, None] != np.arange(folds)
    # `Likeness` is fitted to these densities and applied to `label_density`, so sets of classes need the whole walk.
    least_steps = _STEPS if not data.target.exclusive else 1 if large else _LEAST_STEPS
    for step, (weight, block) in enumerate(zip(_near_weights(_STEPS).tolist(), blocks, strict=True), 1):
        by_fold += weight * data.walk.gather(block, rows, folds)
        if step >= least_steps and nonzero_rows((by_fold * others)[count:]).mean() > _NEARLY_ALL:
            break
    return np.einsum("rf,rf->r", by_fold, others, dtype=np.float64) * folds / (folds - 1)


def unknown_sample(data: Dataset) -> Ints:
    """Random rows that matter, and are not known."""
    count = data.walk.n_nodes if data.wanted is None else len(data.wanted)
    drawn = data.random().choice(count, min(_SAMPLED_NODES, count), replace=False)
    rows = np.sort(drawn if data.wanted is None else data.wanted[drawn])
    return rows[~data.target.locate(rows)[0]]


def measure_bias(data: Dataset, weights: Floats, sample: Ints) -> LabelBias:
    """`weights` say how many nodes each known row stands for."""
    walk, rows, rng = data.walk, data.target.rows, data.random()
    if min(len(rows), len(sample)) < _LEAST_NODES:
        return NOT_COMPARED
    components, places, counts = np.unique(walk.components_of(rows), return_inverse=True, return_counts=True)
    # Only a label with another in its component is in the place of a node that gets a prediction.
    compared = counts[places] > 1
    reachable = sample[np.isin(walk.components_of(sample), components)]
    if min(compared.sum(), len(reachable)) < _LEAST_NODES:
        return NOT_COMPARED
    traits = np.column_stack(
        [walk.degrees_of(np.append(rows, reachable)), _densities(data, weights, reachable, rng)]
    )
    ours, theirs = traits[: len(rows)][compared], traits[len(rows) :]
    degree = _bias(ours[:, 0], weights[compared], theirs[:, 0], _DEGREE_ERRORS)
    density = _bias(ours[:, 1], weights[compared], theirs[:, 1], _DENSITY_ERRORS)
    if density.clear and density.gap < 0:
        # With a fixed count of labels for each class, each has one fewer beside it than other nodes have.
        sizes = np.bincount(strata := data.target.strata)[strata][compared].clip(2)
        allowed = _bias(ours[:, 1] * sizes / (sizes - 1), weights[compared], theirs[:, 1], _DENSITY_ERRORS)
        density = Bias(density.gap, allowed.clear and allowed.gap < 0)
    return LabelBias(ours, theirs, degree, density)


def _side_by_side(rows: Rows) -> Floats:
    return np.hstack([rows["near"], rows["far"]])


def label_density(data: Dataset, weights: Floats) -> Any:
    """For every node, held as scores are: the density of labels near it, and that of a long walk from them."""
    walk, near, far = data.walk, data.walk.zeros(1), data.walk.zeros(1)
    seeds = _seeds(data, weights, np.zeros(len(weights), np.int64), 1)
    for step, block in enumerate(walk_from(walk, seeds, _LONG_STEPS)):
        if step < _STEPS:
            walk.accumulate(near, block, _near_weights(_STEPS)[step])
        if step >= _LONG_STEPS - 2:  # One step alone would miss half of a bipartite graph.
            walk.accumulate(far, block, 0.5)
    return walk.map_rows(_side_by_side, {"near": NodeColumns(near, 1), "far": NodeColumns(far, 1)}, 2)
