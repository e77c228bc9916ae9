"""The one comparison of two sets of nodes: the labelled ones with the others, or today's with those of a fit.

Leaks, unfamiliar nodes, biased labels and broken data are all found by its three tests. Each asks that a difference
be large, and also that chance would seldom give it.
"""

from typing import Any, NamedTuple

import numpy as np

from suffuse.dataset.dataset import Dataset
from suffuse.dataset.target import Target
from suffuse.engine.arrays import Floats, Ints, Mask
from suffuse.engine.walk import mixed_densities

LEAST_COMPARED = 20  # rows on each side; a test on fewer shows nothing
LEAST_IN_GROUP = 8  # labels; the lack of fewer is no surprise
CHANCE = 1e-3  # of a false alarm, in each test
_ERRORS = 3.3  # the standard errors that go with that chance
_STEPS = 4
_FAR_FEWER = 0.13  # a group's rate of labels, beside the others'


def other_rows(data: Dataset, known: Target, most: int) -> Ints:
    """Draw random rows that matter, and are not known."""
    count = data.n_wanted
    # The user may have drawn the known nodes from the same seed.
    drawn = data.random().spawn(1)[0].choice(count, min(most, count), replace=False)
    rows = np.sort(drawn if data.wanted is None else data.wanted[drawn])
    return rows[~known.locate(rows)[0]]


def effective_count(weights: Floats) -> float:
    """Give the count of unweighted rows that would say as much (Kish)."""
    return float(weights.sum() ** 2 / ((weights**2).sum() or 1))


class Gap(NamedTuple):
    """The chance that one of ours outranks one of theirs, less a half."""

    size: float = 0.0
    error: float = np.inf

    @classmethod
    def between(
        cls,
        ours: Floats,
        theirs: Floats,
        own_weights: Floats | None = None,
        their_weights: Floats | None = None,
    ) -> "Gap":
        own = np.ones(len(ours)) if own_weights is None else own_weights
        order, own_order = np.argsort(theirs), np.argsort(ours)
        ours, own = ours[own_order], own[own_order]
        other = np.ones(len(theirs)) if their_weights is None else their_weights[order]
        below = np.append(0, np.cumsum(other)) / other.sum()
        ranks = sum(below[np.searchsorted(theirs[order], ours, side)] for side in ("left", "right")) / 2
        error = np.sqrt((1 / effective_count(own) + 1 / effective_count(other)) / 12)
        return cls(float(np.average(ranks, weights=own) - 0.5), float(error))

    def passes(self, least: float) -> bool:
        return abs(self.size) > max(least, _ERRORS * self.error)


def _column_means(rows: Floats) -> Floats:
    return np.einsum("rc->c", rows, dtype=np.float64) / len(rows)


def shares_differ(ours: Floats, theirs: Floats, least: float) -> bool:
    """Tell whether two sets of rows of shares differ, on average, by this total variation and beyond chance."""
    if not len(ours) or not len(theirs):
        return False
    gap = np.abs(_column_means(ours) - _column_means(theirs)).sum() / 2
    if gap <= least:
        return False
    errors = np.sqrt(np.vstack([ours, theirs]).var(axis=0) * (1 / len(ours) + 1 / len(theirs)))
    # By chance, half of a gap's size has a mean of 0.4 standard errors, and a spread of 0.3.
    return bool(gap > least + 0.4 * errors.sum() + _ERRORS * 0.3 * np.linalg.norm(errors))


def are_far_fewer(found: Any, due: Any) -> Any:
    return found < _FAR_FEWER * due


def lacking(standing: Floats, is_known: Mask, expected: Floats, least: float) -> tuple[float, float]:
    """Find the standing up to which rows have the most surprising lack of labels, or -inf; and that surprise."""
    if (total := is_known.sum()) < LEAST_IN_GROUP:
        return -np.inf, least
    order = np.argsort(standing)
    ends = np.flatnonzero(np.diff(standing[order]) > 0)
    found = np.cumsum(is_known[order])[ends] / total
    due = (np.cumsum(expected[order])[ends] / expected.sum()).clip(1e-9, 1 - 1e-9)
    is_rare = are_far_fewer(found * (1 - due), due * (1 - found))
    ends, found, due = ends[is_rare], found[is_rare], due[is_rare]
    # Chernoff's bound on the binomial tail.
    surprise = total * (found * np.log((found + 1e-12) / due) + (1 - found) * np.log((1 - found) / (1 - due)))
    if surprise.max(initial=0) <= least:
        return -np.inf, least
    return float(standing[order[ends[surprise.argmax()]]]), float(surprise.max())


def said_nearby(data: Dataset, known: Target, rows: Ints) -> Floats:
    """Give what a short walk from half of the known rows says at some rows. No known row's own half speaks of it."""
    halves = data.random().permutation(len(known)) % 2
    is_known, positions = known.locate(rows)
    own, found = (
        np.where(is_known, halves[positions], np.arange(len(rows)) % 2),
        np.zeros((len(rows), known.values.shape[1])),
    )
    for half in (0, 1):
        seeds = known.take(halves != half).seeds()
        densities = mixed_densities(data.walk, seeds, rows[own == half], np.ones((1, _STEPS, 1)))[0]
        found[own == half] = known.loss().nearby(densities * known.diffusion_mass)
    return found
