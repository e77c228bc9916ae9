"""Which labels the other labels speak against."""

from dataclasses import dataclass

import numpy as np

from suffuse.dataset.classes import Classes
from suffuse.dataset.dataset import Dataset
from suffuse.engine.arrays import Floats, Ints, Mask, nonzero_rows, row_shares
from suffuse.engine.fitting.logistic import fit_softmax, softmax
from suffuse.engine.operator import Seeds
from suffuse.engine.series import PageRank, truncated_weights
from suffuse.engine.threads import row_chunks, serial_blas
from suffuse.engine.walk import Walk, walk_from
from suffuse.errors import InputError
from suffuse.learn.left_out import leave_out
from suffuse.learn.metrics import hits_by_row
from suffuse.learn.stack.plan import folds_for
from suffuse.progress import track

_STEPS = 32  # The audit's defaults were chosen on `corruption.py`. Longer walks cost time in proportion.
# The short walk often misses a class, so its floor is higher.
_DAMPINGS, _FLOORS = (0.99, 0.5), np.array([1e-3, 0.1])
# A heavy ridge keeps wrong labels from bending the powers.
_POWERS, _RIDGE = np.array([1.0, 0.0, 0.5]), 100.0
_MOST_CELLS = 2**19  # of rows by classes: plenty for three powers
_SUSPECT_ODDS = 4  # A label is suspect when another class has this many times its evidence.
_SAMPLED_DAMPING, _SAMPLED_STEPS, _SAMPLED_FLOOR = 0.85, 10, 1e-9  # short, since each of many draws walks


@dataclass(frozen=True)
class Verdicts:
    """An entry for each label, in the order of `np.nonzero(labelled.indicator)`.

    Where there is no evidence, the suspicion is NaN and the suggested class is -1.
    """

    suspicion: Floats
    suggested: Ints
    suspect: Mask


def audit_shares(labelled: Classes, shares: Floats, suspicion: Floats | None = None) -> Verdicts:
    """A node's other labels neither help a label nor count against it."""
    positions, classes = np.nonzero(labelled.indicator)
    own = shares[positions, classes]
    others = np.where(labelled.indicator, 0, shares)
    rival = others.argmax(axis=1)[positions]
    rest = others.sum(axis=1)[positions]
    assessed = (own + rest > 0) & (labelled.class_sizes[classes] > 1)
    if suspicion is None:
        suspicion = rest / np.where(assessed, own + rest, 1)
    against = others[positions, rival]
    # A true member of a rare class often looks like the common one, so the evidence must outweigh the odds of that.
    rarity = (labelled.class_sizes[rival] / labelled.class_sizes[classes]).clip(min=1)
    return Verdicts(
        np.where(assessed, suspicion, np.nan).astype(np.float64),
        np.where(assessed, np.where(against > own, rival, classes), -1),
        assessed & (against > _SUSPECT_ODDS * own * rarity),
    )


def left_out_shares(data: Dataset) -> Floats:
    """Each class's share of what reaches a labelled row from the others.

    That is a product of powers of a long PageRank, a short one and the class's size. The powers start from
    those that suit few labels, and move as far as they explain the left-out labels better.
    """
    mixes = np.stack([truncated_weights(PageRank(damping), _STEPS) for damping in _DAMPINGS])
    labelled = data.labelled
    densities = leave_out(data, mixes[:, :, None], folds_for(data, _STEPS))
    reached, sizes = nonzero_rows(densities[0]), labelled.class_sizes

    def features(rows: Ints | slice) -> Floats:
        logs = np.log(row_shares(densities[:, rows]) + _FLOORS[:, None, None] / len(sizes))
        return np.concatenate([logs, np.broadcast_to(np.log(sizes + 0.5), logs[:1].shape)])

    sample = np.flatnonzero(reached & labelled.can_hold_out)
    sample = sample[:: 1 + len(sample) * len(sizes) // _MOST_CELLS]
    with serial_blas():
        powers = fit_softmax(
            features(sample), 1.0 * labelled.indicator[sample], _POWERS, np.full(3, _RIDGE)
        ).weights
        shares = [softmax(np.tensordot(powers, features(rows), 1)) for rows in row_chunks(len(labelled))]
    return np.concatenate(shares) * reached[:, None] * (sizes > 0)


def audit_left_out(data: Dataset) -> Verdicts:
    """The suspicion is one minus the label's share."""
    shares = left_out_shares(data) if len(data.labelled) else np.zeros(data.labelled.indicator.shape)
    return audit_shares(data.labelled, shares)


def _diffuse_draw(operator: Walk, labelled: Classes, drawn: Mask) -> Floats:
    """The sum over k of 0.85^k (D^-1/2 A D^-1/2)^k Y, at the labelled rows."""
    roots = np.sqrt(operator.degrees_of(labelled.rows))
    positions, classes = np.nonzero(labelled.indicator & drawn[:, None])
    seeds = Seeds(labelled.rows[positions], classes, roots[positions], labelled.n_classes)
    total = np.zeros(labelled.indicator.shape)
    for step, block in enumerate(walk_from(operator, seeds, _SAMPLED_STEPS), 1):
        total += _SAMPLED_DAMPING**step * operator.gather(block, labelled.rows, labelled.n_classes)
    return total * roots[:, None]


def audit_sampled(data: Dataset, draws: int, fraction: float, min_accuracy: float) -> Verdicts:
    """GraphSAC (Ioannidis, Berberidis and Giannakis, 2019).

    The suspicion is the mean of -log(the label's share) over the draws that left it out. Draws are small, so
    that the members of a wrong patch seldom vouch for each other.
    """
    labelled, rng = data.labelled, np.random.default_rng(data.seed)
    size = max(1, round(fraction * len(labelled)))
    positions, classes = np.nonzero(labelled.indicator)
    losses = np.zeros(len(positions))
    counts = np.zeros(len(labelled))
    total = np.zeros(labelled.indicator.shape)
    best = 0.0
    for _ in track(range(draws), "Drawing labels"):
        left = rng.permutation(len(labelled)) >= size
        scores = _diffuse_draw(data.walk, labelled, ~left)
        reached = left & nonzero_rows(scores)
        hits = hits_by_row(scores[reached], labelled.indicator[reached]).sum()
        accuracy = hits / max(1, labelled.indicator[left].sum())
        best = max(best, accuracy)
        if accuracy >= min_accuracy:
            shares = row_shares(scores + _SAMPLED_FLOOR)
            losses -= np.log(shares[positions, classes]) * left[positions]
            counts += left
            total[reached] += shares[reached]
    if best < min_accuracy:
        raise InputError(
            f"No draw reached `min_accuracy` {min_accuracy:g}; the best got {best:.3f}. Lower it."
        )
    return audit_shares(labelled, row_shares(total), losses / np.maximum(counts, 1)[positions])


def suspect_rows(data: Dataset) -> Mask:
    """The labelled rows all of whose labels are suspect."""
    labelled, verdicts = data.labelled, audit_left_out(data)
    return np.bincount(np.nonzero(labelled.indicator)[0], ~verdicts.suspect, len(labelled)) == 0
