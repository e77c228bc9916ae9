"""Weights W between items, from co-occurrence counts, which are formed one row at a time.

For item j and its nearest items N by cosine, the regression (Ning and Karypis, 2011) minimises

    |r_j - R_N w|^2 / 2 + l1 |w|_1 + l2 |w|^2 / 2  over w >= 0.
"""

from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property
from typing import NamedTuple

import numpy as np

from suffuse.engine.adjacency import Adjacency
from suffuse.engine.arrays import Floats, Ints, run_starts
from suffuse.engine.compiling import kernel
from suffuse.engine.search import find_entries
from suffuse.engine.threads import run_tasks
from suffuse.progress import track

_GRAM_CELLS = 2**27  # of all the small Gram matrices that are held at once
_PARTS = 32  # enough to share between threads
_TOLERANCE = 1e-5  # on the weights; finer changes hardly move a ranking
_MOST_SWEEPS = 500  # a bound on the time for items that are nearly copies
_LEAST_WEIGHT = 1e-7  # Smaller ones are rounding, and would slow every step.


@dataclass(frozen=True, eq=False)
class Histories:
    indptr: Ints  # int64
    items: Ints  # int32, rising within a user
    n_items: int

    @classmethod
    def from_pairs(cls, users: Ints, items: Ints, n_users: int, n_items: int) -> "Histories":
        keys = users.astype(np.int64) << 32 | items
        keys.sort()
        keys = keys[run_starts(keys)]
        return cls(np.searchsorted(keys, np.arange(n_users + 1) << 32), keys.astype(np.int32), n_items)

    @property
    def n_users(self) -> int:
        return len(self.indptr) - 1

    @cached_property
    def sizes(self) -> Ints:
        return np.diff(self.indptr)

    @cached_property
    def popularity(self) -> Ints:
        return np.bincount(self.items, minlength=self.n_items)

    def owners(self) -> Ints:
        """The user of each entry of `items`."""
        return np.repeat(np.arange(self.n_users, dtype=np.int32), self.sizes)

    def transposed(self) -> "Histories":
        return Histories.from_pairs(self.items, self.owners(), self.n_items, self.n_users)

    def take(self, users: Ints) -> "Histories":
        indptr = np.append(0, np.cumsum(self.sizes[users]))
        entries = np.repeat(self.indptr[users] - indptr[:-1], self.sizes[users]) + np.arange(indptr[-1])
        return Histories(indptr, self.items[entries], self.n_items)

    def without(self, entries: Ints) -> "Histories":
        """Drop entries, given in rising order."""
        return Histories(
            self.indptr - np.searchsorted(entries, self.indptr), np.delete(self.items, entries), self.n_items
        )

    def entries_of(self, users: Ints, items: Ints) -> Ints:
        return find_entries(self.indptr, self.items, users, items)

    def hide_one(self, users: Ints, rng: np.random.Generator) -> tuple["Histories", Ints]:
        """The histories less a random item of each of these rising users, and those items."""
        entries = self.indptr[users] + rng.integers(self.sizes[users])
        return self.without(entries), self.items[entries]


class Neighbourhoods(NamedTuple):
    """Each item's neighbours in CSR form, nearest first, with the users that each pair shares."""

    indptr: Ints
    items: Ints
    shared: Floats


@kernel
def _count_row(
    by_item: tuple[Ints, Ints], by_user: tuple[Ints, Ints], item: int, counts: Ints, touched: Ints
) -> int:
    size = 0
    for user in by_item[1][by_item[0][item] : by_item[0][item + 1]]:
        for entry in range(np.uint64(by_user[0][user]), np.uint64(by_user[0][user + 1])):
            other = np.uint32(by_user[1][entry])
            touched[np.uint64(size)] = other
            size += counts[other] == 0
            counts[other] += 1
    return size


@kernel
def _nearest(
    by_item: tuple[Ints, Ints],
    by_user: tuple[Ints, Ints],
    scales: Floats,
    floor: float,
    part: Ints,
    found: Ints,
    shared: Floats,
) -> None:
    counts = np.zeros(len(scales), np.int32)
    touched = np.empty(len(scales) + 1, np.int32)
    most = found.shape[1]
    best = np.empty(most)
    for item in part:
        best[:] = 0
        for other in touched[: _count_row(by_item, by_user, item, counts, touched)]:
            count, counts[other] = counts[other], 0
            cosine, at = count * scales[other], most - 1
            if (
                cosine < best[at]
                or count <= floor
                or other == item
                or (cosine == best[at] and other > found[item, at])
            ):
                continue
            while at and (cosine > best[at - 1] or (cosine == best[at - 1] and other < found[item, at - 1])):
                best[at] = best[at - 1]
                found[item, at] = found[item, at - 1]
                shared[item, at] = shared[item, at - 1]
                at -= 1
            best[at], found[item, at], shared[item, at] = cosine, other, count


@kernel
def _fill_grams(
    by_item: tuple[Ints, Ints],
    by_user: tuple[Ints, Ints],
    near: tuple[Ints, Ints],
    uses: tuple[Ints, Ints],
    owners: Ints,
    offsets: Ints,
    part: Ints,
    grams: Floats,
) -> None:
    """An item's row of counts goes into every Gram matrix that it is in. `uses` lists its entries of `near`."""
    counts = np.zeros(len(offsets), np.int32)
    touched = np.empty(len(offsets), np.int32)
    for item in part:
        if uses[0][item] == uses[0][item + 1]:
            continue
        size = _count_row(by_item, by_user, item, counts, touched)
        for entry in uses[1][uses[0][item] : uses[0][item + 1]]:
            start, stop = near[0][owners[entry]], near[0][owners[entry] + 1]
            row = grams[offsets[owners[entry]] + (entry - start) * (stop - start) :]
            for at, other in enumerate(near[1][start:stop]):
                row[at] = counts[np.uint32(other)]
        for other in touched[:size]:
            counts[other] = 0


@kernel
def _descend(
    indptr: Ints, shared: Floats, grams: Floats, offsets: Ints, penalties: Floats, part: Ints, weights: Floats
) -> None:
    """Coordinate descent. Each penalty starts from the solution for the one before."""
    for item in part:
        start, size = indptr[item], indptr[item + 1] - indptr[item]
        slope = shared[start : start + size].copy()
        point = np.zeros(size, np.float32)
        for index in range(len(penalties)):
            l1, l2 = penalties[index, 0], penalties[index, 1]
            for _ in range(_MOST_SWEEPS):
                moved = np.float32(0)
                for at in range(size):
                    if point[at] == 0 and slope[at] <= l1:
                        continue
                    row = grams[offsets[item] + at * size :]
                    change = max((slope[at] - l1 - l2 * point[at]) / (row[at] + l2), -point[at])
                    point[at] += change
                    moved = max(moved, abs(change))
                    for other in range(size):
                        slope[other] -= change * row[other]
                if moved < _TOLERANCE:
                    break
            for at in range(size):
                weights[index, start + at] = point[at]


def _dealt(items: Ints) -> list[Ints]:
    """Dealt like cards, since popular items cost far more."""
    return [items[first::_PARTS].copy() for first in range(_PARTS)]


def _as_matrix(near: Neighbourhoods, weights: Floats) -> Adjacency:
    """W transposed: row j holds the weights into item j."""
    from scipy.sparse import csr_array

    size = len(near.indptr) - 1
    kept = np.flatnonzero(weights > _LEAST_WEIGHT)
    arrays = (weights[kept], near.items[kept], np.searchsorted(kept, near.indptr))
    return Adjacency.from_canonical(csr_array(arrays, shape=(size, size)))


class CoOccurrences:
    def __init__(self, histories: Histories) -> None:
        users = histories.transposed()
        self._matrices = (users.indptr, users.items), (histories.indptr, histories.items)
        self._scales = 1 / np.sqrt(np.maximum(histories.popularity, 1))

    def nearest(self, most: int, floor: float = 0.0) -> Neighbourhoods:
        """By cosine, among the items that share more than `floor` users."""
        count = len(self._scales)
        found = np.zeros((count, most), np.int32)
        shared = np.zeros((count, most), np.float32)
        run_tasks(
            lambda part: _nearest(*self._matrices, self._scales, float(floor), part, found, shared),
            _dealt(np.arange(count)),
        )
        kept = shared > 0
        return Neighbourhoods(np.append(0, np.cumsum(kept.sum(axis=1))), found[kept], shared[kept])

    def cosine(self, near: Neighbourhoods) -> Adjacency:
        return _as_matrix(
            near, near.shared * self._scales[near.items] * np.repeat(self._scales, np.diff(near.indptr))
        )

    def regressions(self, near: Neighbourhoods, penalties: Sequence[tuple[float, float]]) -> list[Adjacency]:
        """One model for each pair of l1 and l2, from one set of Gram matrices."""
        sizes, count = np.diff(near.indptr), len(self._scales)
        ends = np.append(0, np.cumsum(sizes**2))
        owners = np.repeat(np.arange(count, dtype=np.int32), sizes)
        weights = np.zeros((len(penalties), len(near.items)), np.float32)
        table = np.array(penalties, np.float32)

        def solve(batch: Ints) -> None:
            entries = np.arange(near.indptr[batch[0]], near.indptr[batch[-1] + 1])
            uses = Histories.from_pairs(near.items[entries], entries, count, len(near.items))
            offsets = ends - ends[batch[0]]
            grams = np.empty(offsets[batch[-1] + 1], np.float32)
            shared = (*self._matrices, near[:2], (uses.indptr, uses.items), owners, offsets)
            run_tasks(lambda part: _fill_grams(*shared, part, grams), _dealt(np.arange(count)))
            run_tasks(
                lambda part: _descend(near.indptr, near.shared, grams, offsets, table, part, weights),
                _dealt(batch),
            )

        for batch in track(
            np.split(np.arange(count), np.flatnonzero(np.diff(ends[:-1] // _GRAM_CELLS)) + 1),
            "Relating items",
        ):
            solve(batch)
        return [_as_matrix(near, each) for each in weights]
