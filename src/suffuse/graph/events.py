"""Edges as events: each row of a table is kept, with its direction, its time and its other columns."""

from collections import Counter
from collections.abc import Callable, Iterable, Sequence
from dataclasses import dataclass, field, replace
from typing import NamedTuple

import numpy as np

from suffuse.engine.adjacency import Adjacency
from suffuse.engine.arrays import Floats, Ints, Mask
from suffuse.graph.edges import EdgeBatch, EdgeRules, build_rows

_FEW_INTEGERS = 8  # A column of numbers with no more distinct values may hold codes.


class Coded(NamedTuple):
    """A category, with -1 for a gap or a rare value."""

    codes: Ints
    levels: tuple[str, ...]

    def among(self, levels: Sequence[str], other: int = -1) -> Ints:
        """Positions in another list of levels."""
        positions = [levels.index(each) if each in levels else other for each in self.levels]
        return np.array([*positions, other], np.int8)[self.codes]

    def counts(self) -> Counter[str]:
        totals = np.bincount(self.codes[self.codes >= 0], minlength=len(self.levels))
        return +Counter(dict(zip(self.levels, totals.tolist(), strict=True)))


@dataclass(frozen=True)
class EventBatch:
    edges: EdgeBatch  # Its weights are the sizes of the numbers in the column of weights.
    times: Floats | None  # None for a table without times, and NaN for one that could not be read
    numbers: dict[str, Floats]
    categories: dict[str, Coded]
    relations: Coded

    def __len__(self) -> int:
        return len(self.edges.sources)

    def __sizeof__(self) -> int:
        return self.edges.__sizeof__() + len(self) * (9 + 4 * len(self.numbers) + len(self.categories))

    def take(self, kept: Mask) -> "EventBatch":
        if kept.all():
            return self
        return EventBatch(
            self.edges.take(kept),
            None if self.times is None else self.times[kept],
            {name: each[kept] for name, each in self.numbers.items()},
            {name: Coded(codes[kept], levels) for name, (codes, levels) in self.categories.items()},
            Coded(self.relations.codes[kept], self.relations.levels),
        )

    def renumbered(self, rows: Ints) -> "EventBatch":
        return replace(self, edges=self.edges.renumbered(rows))

    def touching(self, span: range) -> "EventBatch":
        return self.take(self.edges.touches(span))

    def before(self, moment: float | Floats) -> "EventBatch":
        """One moment, or one for each node: an event must then be early for both its ends."""
        if self.times is None:
            return self
        if isinstance(moment, np.ndarray):
            moment = np.minimum(moment[self.edges.sources], moment[self.edges.targets])
        return self.take(self.times < moment)


@dataclass
class EventCounts:
    """What some events hold. Those of several batches add up."""

    relations: Counter[str] = field(default_factory=Counter)
    levels: dict[str, Counter[str]] = field(default_factory=dict)  # of each category
    # of each number: all if few, and else its extremes too
    values: dict[str, set[float]] = field(default_factory=dict)
    latest: float = -np.inf

    @classmethod
    def of(cls, batch: EventBatch) -> "EventCounts":
        values = {name: _telling_values(each[~np.isnan(each)]) for name, each in batch.numbers.items()}
        latest = -np.inf if batch.times is None else float(np.fmax.reduce(batch.times, initial=-np.inf))
        return cls(
            batch.relations.counts(),
            {name: each.counts() for name, each in batch.categories.items()},
            values,
            latest,
        )

    @classmethod
    def total(cls, parts: Iterable["EventCounts"]) -> "EventCounts":
        whole = cls()
        for part in parts:
            whole.relations += part.relations
            whole.latest = max(whole.latest, part.latest)
            for name, counts in part.levels.items():
                whole.levels.setdefault(name, Counter()).update(counts)
            for name, values in part.values.items():
                whole.values.setdefault(name, set()).update(values)
        return whole

    def codes_of(self, name: str) -> list[float]:
        """The values of a number, if they are a few integers."""
        values = sorted(self.values[name])
        return (
            values if 2 < len(values) <= _FEW_INTEGERS and all(each.is_integer() for each in values) else []
        )


def _telling_values(values: Floats) -> set[float]:
    distinct = np.unique(values[:1000])
    distinct = np.unique(values) if len(distinct) <= _FEW_INTEGERS else distinct
    return {
        *distinct[: _FEW_INTEGERS + 1].tolist(),
        *([float(values.min()), float(values.max())] if len(values) else []),
    }


Sorter = Callable[[EventBatch], Ints]  # gives each event the number of its relation


def adjacencies(
    batches: Sequence[EventBatch], sort: Sorter, count: int, n_nodes: int, span: range, rules: EdgeRules
) -> list[Adjacency]:
    """For each relation, these rows of its matrix."""
    sorted_batches = [(batch.edges, sort(batch)) for batch in batches]
    return [
        build_rows(
            n_nodes, span, [edges.take(numbers == relation) for edges, numbers in sorted_batches], rules
        )[0]
        for relation in range(count)
    ]


def weighted_sum(parts: Sequence[Adjacency], weights: Floats, n_nodes: int) -> Adjacency:
    matrices = [weight * part.to_scipy(n_nodes) for part, weight in zip(parts, weights, strict=True)]
    total = sum(matrices[1:], matrices[0])
    return Adjacency.from_canonical(total)
