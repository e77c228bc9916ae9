"""Who has which items: a 0/1 matrix in CSR form."""

from dataclasses import dataclass
from functools import cached_property

import numpy as np

from suffuse.engine.arrays import Ints, run_starts
from suffuse.engine.search import find_entries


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
