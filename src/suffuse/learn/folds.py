"""The one way to hold known nodes out."""

from collections.abc import Iterator
from dataclasses import dataclass

import numpy as np

from suffuse.engine.arrays import Ints, Mask


@dataclass(frozen=True, eq=False)
class Folds:
    numbers: Ints  # each row's fold, or -1 for a row that is never held out
    count: int

    @classmethod
    def deal(cls, strata: Ints, count: int, rng: np.random.Generator) -> "Folds":
        """Every fold gets its share of each stratum."""
        shuffled, numbers = rng.permutation(len(strata)), np.empty(len(strata), np.int64)
        numbers[shuffled[np.argsort(strata[shuffled], kind="stable")]] = np.arange(len(strata)) % count
        return cls(numbers, count)

    @property
    def held(self) -> Mask:
        return self.numbers >= 0

    def __iter__(self) -> Iterator[Mask]:
        """The rows of each fold that has any."""
        return (rows for fold in range(self.count) if (rows := self.numbers == fold).any())

    def among(self, allowed: Mask) -> "Folds":
        return Folds(np.where(allowed, self.numbers, -1), self.count)

    def first(self, count: int) -> "Folds":
        return Folds(np.where(self.numbers < count, self.numbers, -1), min(count, self.count))

    def until(self, enough: int) -> "Folds":
        """As many folds as it takes to hold out so many rows."""
        totals = np.cumsum(np.bincount(self.numbers[self.held], minlength=self.count))
        return self.first(1 + int(np.searchsorted(totals, enough)))
