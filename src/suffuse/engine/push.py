"""Strongly local kernels: their cost follows the nodes that they touch, not the graph.

They work in scratch arrays of the graph's size, which are made once, and which each kernel leaves zero.
"""

from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from typing import NamedTuple
from weakref import WeakKeyDictionary

import numpy as np

from suffuse.engine.adjacency import Adjacency
from suffuse.engine.arrays import Floats, Ints, Mask
from suffuse.engine.compiling import kernel
from suffuse.engine.threads import stop_if_abandoned

_TOUCHED = 1e-290  # Stands for zero at a node that is listed already.
_WORK_AT_ONCE = 2**24  # edges; a kernel cannot hear Ctrl-C, so it returns this often


class Sparse(NamedTuple):
    """A vector by its distinct rows."""

    rows: Ints
    values: Floats

    def where(self, selection: np.ndarray) -> "Sparse":
        return Sparse(self.rows[selection], self.values[selection])

    def in_row_order(self) -> "Sparse":
        return self.where(np.argsort(self.rows))


@dataclass(frozen=True)
class Pushed:
    scores: Sparse
    residual: Sparse
    work: int  # edges visited


@kernel
def _start(
    degrees: Floats, floats: Floats, ints: Ints, seeds: Ints, masses: Floats, damping: float, limit: float
) -> int:
    """Returns how many seeds wait to be pushed."""
    residual, touched, queue, waiting = floats[1], ints[0], ints[1], 0
    for index in range(len(seeds)):
        node = touched[index] = queue[waiting] = seeds[index]
        residual[node] = max((1 - damping) * masses[index], _TOUCHED)
        waiting += residual[node] > limit * degrees[node]
    return waiting


@kernel
def _push(
    indptr: Ints,
    indices: Ints,
    weights: Floats | None,
    degrees: Floats,
    floats: Floats,
    ints: Ints,
    size: int,
    waiting: int,
    damping: float,
    limit: float,
    kept: float,
) -> tuple[int, int, int]:
    """Goes on from `size` touched and `waiting` queued nodes, for a while. Returns both anew, and the work done."""
    scores, residual, touched, queue, later = floats[0], floats[1], ints[0], ints[1], ints[2]
    work = 0
    while waiting and work < _WORK_AT_ONCE:
        added = 0
        for node in queue[:waiting]:
            start, stop = indptr[node], indptr[node + 1]
            moved = residual[node] - kept * degrees[node]
            residual[node] = max(kept * degrees[node], _TOUCHED)
            # A node with no way out keeps all that would come back to it.
            scores[node] += moved if stop > start else moved / (1 - damping)
            share = damping * moved / degrees[node]
            work += stop - start
            # Both lists are written every time, and grow only when they should: no branch can be mispredicted.
            for edge in range(np.uint64(start), np.uint64(stop)):
                other = np.uint32(indices[edge])
                old, bar = residual[other], limit * degrees[other]
                new = residual[other] = max(
                    old + (share if weights is None else share * weights[edge]), _TOUCHED
                )
                touched[np.uint64(size)] = later[np.uint64(added)] = other
                size += old == 0
                added += (old <= bar) & (new > bar)
        queue, later, waiting = later, queue, added
    ints[1, :waiting] = queue[:waiting].copy()
    return size, waiting, work


@kernel
def _spread(
    indptr: Ints,
    indices: Ints,
    weights: Floats | None,
    total: Floats,
    touched: Ints,
    rows: Ints,
    values: Floats,
    own: Floats,
) -> int:
    size = len(rows)
    for index in range(size):
        touched[index] = rows[index]
        total[rows[index]] = max(own[index], _TOUCHED)
    for index in range(len(rows)):
        for edge in range(indptr[rows[index]], indptr[rows[index] + 1]):
            other = touched[size] = indices[edge]
            size += total[other] == 0
            total[other] += max(values[index] if weights is None else values[index] * weights[edge], _TOUCHED)
    return size


@kernel
def _collect(source: Floats, rows: Ints, values: Floats) -> None:
    for index in range(len(rows)):
        values[index] = source[rows[index]] if source[rows[index]] > 1e10 * _TOUCHED else 0
        source[rows[index]] = 0


@kernel
def _prefix_cuts(
    indptr: Ints, indices: Ints, weights: Floats | None, inside: Floats, order: Ints, cuts: Floats
) -> None:
    cut, crossing = 0.0, 0.0
    for index, node in enumerate(order):
        inside[node] = 0.5  # A self-loop then counts for nothing.
        for edge in range(indptr[node], indptr[node + 1]):
            sign = 1 - 2 * inside[indices[edge]]
            cut += sign if weights is None else sign * weights[edge]
            crossing += sign
        inside[node] = 1
        # Rounding must not leave a cut where no edge is.
        cut = cuts[index] = max(cut, 0) if crossing else 0.0
    for node in order:
        inside[node] = 0


@kernel
def _screen(
    indptr: Ints,
    indices: Ints,
    weights: Floats | None,
    degrees: Floats,
    floats: Floats,
    ints: Ints,
    seeds: Ints,
    damping: float,
    tau: float,
    volume: float,
    records: Floats,
    breakers: Mask,
) -> None:
    for index in range(len(seeds)):
        seed = seeds[index : index + 1]
        size = len(seed)
        waiting = _start(degrees, floats, ints, seed, np.ones(1), damping, tau)
        while waiting:
            size, waiting, _ = _push(
                indptr, indices, weights, degrees, floats, ints, size, waiting, damping, tau, 0.0
            )
        touched = ints[0, :size]
        rows = np.sort(touched[floats[0][touched] > 0])
        order = rows[np.argsort(-floats[0][rows] / degrees[rows], kind="mergesort")][: len(records)]
        for row in touched:
            floats[0, row] = floats[1, row] = 0
        cuts, inside = np.empty(len(order)), 0.0
        _prefix_cuts(indptr, indices, weights, floats[0], order, cuts)
        for place, row in enumerate(order):
            inside += degrees[row]
            if cuts[place] < records[place] * min(inside, volume - inside) * (1 - 1e-9):
                records[place] = cuts[place] / min(inside, volume - inside)
                breakers[index] = True


class Workspace:
    """One thread's scratch space on one graph. Get it from `workspace`."""

    def __init__(self, adjacency: Adjacency) -> None:
        self._matrix = (adjacency.indptr, adjacency.indices, adjacency.weights)
        self.degrees, self.volume, self.unit = adjacency.degrees, adjacency.volume, adjacency.mean_weight
        self._floats = np.zeros((2, adjacency.n_nodes))
        self._ints = np.empty((3, adjacency.n_nodes + 1), np.int32)

    def _take(self, which: int, size: int) -> Sparse:
        taken = Sparse(self._ints[0, :size].copy(), np.empty(size))
        _collect(self._floats[which], *taken)
        return taken

    def push(self, seeds: Sparse, damping: float, tau: float, rho: float = 0.0, slack: float = 0.0) -> Pushed:
        """Andersen, Chung and Lang's push, until every residual is at most (1 + slack) tau d."""
        space = (self.degrees, self._floats, self._ints)
        rule = (float(damping), (1.0 + slack) * tau)
        size = len(seeds.rows)
        waiting = _start(*space, seeds.rows.astype(np.int32), seeds.values, *rule)
        work = 0
        while waiting:
            stop_if_abandoned()
            size, waiting, done = _push(*self._matrix, *space, size, waiting, *rule, float(rho * tau))
            work += done
        scores = self._take(0, size)
        return Pushed(scores.where(scores.values > 0), self._take(1, size), work)

    def record_breakers(self, seeds: Ints, damping: float, tau: float, records: Floats) -> Ints:
        """The seeds whose own push has a sweep set that beats the least conductance yet seen at its size."""
        breakers = np.zeros(len(seeds), bool)
        task = (seeds.astype(np.int32), float(damping), float(tau), float(self.volume), records.copy())
        _screen(*self._matrix, self.degrees, self._floats, self._ints, *task, breakers)
        return seeds[breakers]

    def spread(self, vector: Sparse, own: Floats) -> Sparse:
        """A times a non-negative vector, plus `own` on that vector's rows, which come first."""
        rows = vector.rows.astype(np.int32, copy=False)
        return self._take(0, _spread(*self._matrix, self._floats[0], self._ints[0], rows, vector.values, own))

    def step(self, mass: Sparse, stay: float = 0.0) -> Sparse:
        """A step of the walk that stays put with chance `stay`, from rows that have an edge."""
        moving = Sparse(mass.rows, (1 - stay) * mass.values / self.degrees[mass.rows])
        return self.spread(moving, stay * mass.values)

    def prefix_cuts(self, order: Ints) -> Floats:
        cuts = np.empty(len(order))
        _prefix_cuts(*self._matrix, self._floats[0], order.astype(np.int32, copy=False), cuts)
        return cuts


_idle: WeakKeyDictionary[Adjacency, list[Workspace]] = WeakKeyDictionary()


@contextmanager
def workspace(adjacency: Adjacency) -> Iterator[Workspace]:
    idle = _idle.setdefault(adjacency, [])
    try:
        space = idle.pop()
    except IndexError:
        space = Workspace(adjacency)
    yield space
    idle.append(space)  # Not after an error or Ctrl-C, which may have left it dirty.
