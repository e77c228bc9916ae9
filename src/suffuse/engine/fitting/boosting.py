"""Boosted trees as plain arrays. Each tree is complete and serves all outputs, so a row passes it without a branch."""

from collections.abc import Callable
from dataclasses import dataclass

import numpy as np

from suffuse.engine.arrays import Array, Floats, Ints
from suffuse.engine.compiling import kernel
from suffuse.engine.threads import stop_if_abandoned

ROUNDS, _RATE = 50, 0.12  # Twice the rounds at half the rate are no better in `attributes.py accuracy`.
_BINS, _LEAST_IN_LEAF, _RIDGE = 64, 10, 1.0
_SKETCHED = 6  # outputs
_COLUMN_SHARE = 0.5  # Each tree sees this share of the inputs, which saves time and overfits less.
_ROWS_PER_LEAF, _DEPTHS = 150, (3, 5)  # Deeper trees overfit few rows.

# From rows by outputs of the sums so far: the loss's first and second derivatives.
Derivatives = Callable[[Floats], tuple[Floats, Floats]]


@kernel
def _best_cut(sums: Floats, total: Floats) -> tuple[float, int]:
    """`sums` are by bin: the first derivatives, the second ones, and then the count of rows."""
    outputs = len(total) // 2
    left = np.zeros(len(total))
    best = 0.0
    place = -1
    for cut in range(len(sums) - 1):
        gain = 0.0
        for at in range(len(total)):
            left[at] += sums[cut, at]
        if sums[cut, -1] == 0 or min(left[-1], total[-1] - left[-1]) < _LEAST_IN_LEAF:
            continue
        for at in range(outputs):
            slope, bend = total[at], total[outputs + at]
            gain += left[at] ** 2 / (left[outputs + at] + _RIDGE) - slope**2 / (bend + _RIDGE)
            gain += (slope - left[at]) ** 2 / (bend - left[outputs + at] + _RIDGE)
        if gain > best:
            best, place = gain, cut
    return best, place


@kernel
def _grow(bins: Array, tried: Ints, terms: Floats, columns: Ints, cuts: Ints, leaves: Ints) -> None:
    """Level by level. A node that is not worth cutting sends every row to its left."""
    first, width = 0, terms.shape[1]
    leaves[:] = 0
    while first < len(columns):
        gains, total = np.zeros(first + 1), np.zeros((first + 1, width))
        for row in range(len(leaves)):
            for at in range(width):
                total[leaves[row], at] += terms[row, at]
        for column in tried:
            sums = np.zeros((first + 1, _BINS, width))
            for row in range(len(leaves)):
                for at in range(width):
                    sums[leaves[row], bins[column, row], at] += terms[row, at]
            for node in range(first + 1):
                gain, cut = _best_cut(sums[node], total[node])
                if gain > gains[node]:
                    gains[node], columns[first + node], cuts[first + node] = gain, column, cut
        for row in range(len(leaves)):
            node = first + leaves[row]
            leaves[row] = 2 * leaves[row] + (bins[columns[node], row] > cuts[node])
        first = 2 * first + 1


@kernel
def _descend(inputs: Floats, columns: Ints, limits: Floats, values: Floats, totals: Floats) -> None:
    inner, nodes = columns.shape[1], np.zeros(64, np.uint32)
    for start in range(0, len(inputs), len(nodes)):  # Rows go down side by side, to hide each one's waits.
        count = min(len(nodes), len(inputs) - start)
        for tree in range(len(columns)):
            nodes[:] = 0
            while nodes[0] < inner:
                for at in range(count):
                    node = nodes[at]
                    nodes[at] = 2 * node + 1 + (inputs[start + at, columns[tree, node]] > limits[tree, node])
            for at in range(count):
                for output in range(totals.shape[1]):
                    totals[start + at, output] += values[tree, nodes[at] - inner, output]


@dataclass(frozen=True, eq=False)
class Trees:
    columns: Ints  # trees by inner nodes, in the order of a heap
    limits: Floats  # A row with a greater value goes to the right.
    values: Floats  # trees by leaves by outputs

    def __post_init__(self) -> None:
        count, leaves, _ = self.values.shape  # The kernel checks no index.
        if not self.columns.shape == self.limits.shape == (count, leaves - 1) or leaves.bit_count() != 1:
            raise ValueError("its trees are not complete")

    @classmethod
    def average(cls, forests: list["Trees"]) -> "Trees":
        columns = np.concatenate([each.columns for each in forests])
        limits = np.concatenate([each.limits for each in forests])
        return cls(columns, limits, np.concatenate([each.values for each in forests]) / len(forests))

    def predict(self, inputs: Floats) -> Floats:
        if self.columns.max() >= inputs.shape[1]:
            raise ValueError("its trees read a column that the inputs lack")
        totals = np.zeros((len(inputs), self.values.shape[2]), np.float32)
        columns = self.columns.astype(np.uint32, copy=False)
        _descend(np.ascontiguousarray(inputs, np.float32), columns, self.limits, self.values, totals)
        return totals


def depth_for(n_rows: int) -> int:
    return int(np.clip(np.log2(n_rows / _ROWS_PER_LEAF) + 1, *_DEPTHS))


def _sketched(slopes: Floats, bends: Floats, rng: np.random.Generator) -> tuple[Floats, Floats]:
    """Among many outputs, a few random mixes choose the cuts nearly as well (Iosipoi and Vakhrushev, 2022)."""
    if slopes.shape[1] == 2 and np.allclose(slopes[:, 0], -slopes[:, 1]):  # Of two classes, one says it all.
        return slopes[:, :1], bends[:, :1]
    if slopes.shape[1] <= 2 * _SKETCHED:
        return slopes, bends
    mixes = rng.standard_normal((slopes.shape[1], _SKETCHED))
    return slopes @ mixes, bends @ mixes**2


def fit_trees(
    inputs: Floats, start: Floats, derivatives: Derivatives, depth: int, seed: int, rounds: int = ROUNDS
) -> Trees:
    """Newton's boosting, from the sums `start`, which all rows share."""
    rng = np.random.default_rng(seed)
    (n_rows, width) = inputs.shape
    outputs = len(start)
    by_column = np.ascontiguousarray(inputs.T, np.float32)
    edges = np.sort(by_column, axis=1)[:, np.arange(1, _BINS + 1) * (n_rows - 1) // _BINS]
    bins = np.array([np.searchsorted(*pair) for pair in zip(edges, by_column, strict=True)], np.uint8)
    limits = edges + np.float32(1e-5)  # so that rounding moves no row across a cut
    limits[:, -1] = np.inf
    columns = np.zeros((rounds, 2**depth - 1), np.uint32)
    cuts = np.full((rounds, 2**depth - 1), _BINS - 1)
    values = np.zeros((rounds, 2**depth, outputs), np.float32)
    totals = np.tile(start, (n_rows, 1))
    leaves = np.empty(n_rows, np.int64)
    for tree in range(rounds):
        stop_if_abandoned()
        slopes, bends = derivatives(totals)
        terms = np.hstack([*_sketched(slopes, bends, rng), np.ones((n_rows, 1))])
        tried = np.sort(rng.permutation(width)[: max(1, round(_COLUMN_SHARE * width))])
        _grow(bins, tried, terms, columns[tree], cuts[tree], leaves)
        sums = np.array([np.bincount(leaves, each, 2**depth) for each in (*slopes.T, *bends.T)]).T
        values[tree] = -_RATE * sums[:, :outputs] / (sums[:, outputs:] + _RIDGE)
        totals += values[tree][leaves]
    values[0] += start
    return Trees(columns, limits[columns, cuts], values)
