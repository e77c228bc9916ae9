"""Reductions along short rows, where NumPy's own spend most of their time between rows."""

import numpy as np

from suffuse.engine.arrays import Floats, Ints
from suffuse.engine.compiling import kernel


@kernel
def _shares(scores: Floats, factors: Floats, shares: Floats) -> None:
    for row in range(len(scores)):
        total = 0.0
        for column in range(len(factors)):
            shares[row, column] = max(scores[row, column], 0) * factors[column]
            total += shares[row, column]
        inverse = 1 / total if total > 1e-300 else 0.0
        for column in range(len(factors)):
            shares[row, column] *= inverse


def weighted_shares(scores: Floats, factors: Floats | None = None) -> Floats:
    """`row_shares` of a matrix, after multiplying each column by its factor."""
    shares = np.empty(scores.shape, scores.dtype)
    factors = np.ones(scores.shape[1], scores.dtype) if factors is None else factors.astype(scores.dtype)
    _shares(np.ascontiguousarray(scores), factors, shares)
    return shares


@kernel
def _leaders(scores: Floats, best: Ints, shares: Floats) -> None:
    for row in range(len(scores)):
        total, first, second, leader = 0.0, -np.inf, 0.0, 0
        for column in range(scores.shape[1]):
            score = scores[row, column]
            total += max(score, 0)
            second = max(second, min(score, first))
            leader = column if score > first else leader
            first = max(first, score)
        best[row] = leader
        shares[0, row] = max(first, 0) / max(total, 1e-300)
        shares[1, row] = second / max(total, 1e-300)


def leaders(scores: Floats) -> tuple[Ints, Floats]:
    """Each row's best column; and, as two rows, the shares of the best and of the runner-up."""
    best = np.empty(len(scores), np.int32)
    shares = np.empty((2, len(scores)))
    _leaders(np.ascontiguousarray(scores, np.float64), best, shares)
    return best, shares
