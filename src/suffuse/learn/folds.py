"""The one way to hold known nodes out."""

from collections.abc import Iterator
from dataclasses import dataclass

import numpy as np

from suffuse.dataset.target import Target
from suffuse.engine.arrays import Floats, Ints, Mask
from suffuse.graph.places import Places


@dataclass(frozen=True, eq=False)
class Folds:
    numbers: Ints  # each row's fold, or -1 for a row that is never held out
    count: int

    @classmethod
    def deal(cls, strata: Ints, count: int, rng: np.random.Generator) -> "Folds":
        """Every fold gets its share of each stratum."""
        shuffled = rng.permutation(len(strata))
        numbers = np.empty(len(strata), np.int64)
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

    def with_checks(self, target: Target) -> "Folds":
        """Hold out every row of a check too, since the stated figures rest on them."""
        added = target.checked & target.can_hold_out & ~self.held
        return Folds(np.where(added, np.cumsum(added) % self.count, self.numbers), self.count)

    def first(self, count: int) -> "Folds":
        return Folds(np.where(self.numbers < count, self.numbers, -1), min(count, self.count))

    def until(self, enough: int) -> "Folds":
        """As many folds as it takes to hold out so many rows."""
        totals = np.cumsum(np.bincount(self.numbers[self.held], minlength=self.count))
        return self.first(1 + int(np.searchsorted(totals, enough)))


@dataclass(frozen=True, eq=False)
class HeldOut:
    """Some of the known nodes, each scored by a fit that left it out."""

    target: Target
    scores: Floats
    graph_alone: Floats | None = None  # the scores without the attributes, if there are any
    degrees: Floats | None = None  # those that the nodes had when they were scored, if not today's
    since: float | None = None  # They are the labels from this time on, each predicted from earlier ones.

    @property
    def places(self) -> Places:
        return Places.held_out(np.asarray(self.degrees))

    def take(self, selection: Ints | Mask) -> "HeldOut":
        alone, degrees = (
            None if each is None else each[selection] for each in (self.graph_alone, self.degrees)
        )
        return HeldOut(self.target.take(selection), self.scores[selection], alone, degrees, self.since)
