"""Edges as events: each row of a table is kept, with its direction, its time and its other columns."""

from collections import Counter
from collections.abc import Callable, Iterable, Sequence
from dataclasses import dataclass, field, replace
from typing import Any, NamedTuple

import numpy as np

from suffuse.engine.adjacency import Adjacency
from suffuse.engine.arrays import Array, Floats, Ints, Mask
from suffuse.graph.edges import EdgeBatch, EdgeRules, build_rows

_FEW_INTEGERS = 8  # A column of numbers with no more distinct values may hold codes.


_MOST_LEVELS, _LEAST_SHARE = 6, 0.005  # of a category's values that get a column
_MOST_STRAY_TIMES, _SAMPLED = 64, 2000


def commonest(counts: dict[str, int], most: int) -> tuple[str, ...]:
    return tuple(sorted(counts, key=lambda level: (-counts[level], level))[:most])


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


class Ledger(NamedTuple):
    """Where a batch came from, and the cells that its arrays do not hold exactly. Evidence quotes them."""

    origin: str
    unit: str  # what its lines are called
    ends: tuple[str, ...]  # the names of their columns
    header: Sequence[str]
    lines: Ints
    cells: dict[str, Any]  # series, with an entry for each of those lines
    id_column: str | None


@dataclass(frozen=True)
class EventBatch:
    edges: EdgeBatch  # Its weights are the sizes of the numbers in the column of weights.
    times: Floats | None  # None for a table without times, and NaN for one that could not be read
    numbers: dict[str, Floats]
    categories: dict[str, Coded]
    relations: Coded
    lines: Ints  # in its file or frame
    rival_times: dict[str, Floats] = field(
        default_factory=dict
    )  # by order of day and month, while that is open
    ledger: Ledger | None = None  # A cluster keeps none.

    def in_order(self, order: str) -> "EventBatch":
        return replace(self, times=self.rival_times[order], rival_times={}) if self.rival_times else self

    def __len__(self) -> int:
        return len(self.edges.sources)

    def __sizeof__(self) -> int:
        return self.edges.__sizeof__() + len(self) * (13 + 4 * len(self.numbers) + len(self.categories))

    def values_of(self, column: str, level: str | float | None = None) -> Array | None:
        """A column of numbers; or whether each event has a level. None, if this batch's table lacks the column."""
        if isinstance(level, str):
            return self.categories[column].among([level]) + 1 if column in self.categories else None
        numbers = self.numbers.get(column)
        return numbers if level is None or numbers is None else numbers == level

    def take(self, kept: Mask) -> "EventBatch":
        if kept.all():
            return self
        return EventBatch(
            self.edges.take(kept),
            None if self.times is None else self.times[kept],
            {name: each[kept] for name, each in self.numbers.items()},
            {name: Coded(codes[kept], levels) for name, (codes, levels) in self.categories.items()},
            Coded(self.relations.codes[kept], self.relations.levels),
            self.lines[kept],
            ledger=self.ledger,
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
    values: dict[str, set[float]] = field(
        default_factory=dict
    )  # of each number: all if few, and else its extremes too
    lows: dict[str, float] = field(
        default_factory=dict
    )  # of each number: a third of its positive values lie below
    n_dated: int = 0
    early: float = np.inf  # Hardly any time lies before it.
    last_times: Floats = field(default_factory=lambda: np.empty(0))  # rising

    @classmethod
    def of(cls, batch: EventBatch) -> "EventCounts":
        counts = cls(
            batch.relations.counts(), {name: each.counts() for name, each in batch.categories.items()}
        )
        for name, each in batch.numbers.items():
            counts.values[name] = _telling_values(each[~np.isnan(each)])
            sample = each[:: 1 + len(each) // _SAMPLED]
            if len(positive := np.sort(sample[sample > 0])):
                counts.lows[name] = float(positive[len(positive) // 3])
        if batch.times is not None and len(times := batch.times[~np.isnan(batch.times)]):
            places = len(times) // 100, max(0, len(times) - _MOST_STRAY_TIMES)
            times = np.partition(times, places)
            counts.n_dated, counts.early, counts.last_times = len(times), times[places[0]], times[places[1] :]
        return counts

    @classmethod
    def total(cls, parts: Iterable["EventCounts"]) -> "EventCounts":
        whole = cls()
        for part in parts:
            whole.relations += part.relations
            whole.lows = part.lows | whole.lows
            whole.n_dated += part.n_dated
            whole.early = min(whole.early, part.early)
            whole.last_times = np.sort(np.append(whole.last_times, part.last_times))[-_MOST_STRAY_TIMES:]
            for name, counts in part.levels.items():
                whole.levels.setdefault(name, Counter()).update(counts)
            for name, values in part.values.items():
                whole.values.setdefault(name, set()).update(values)
        return whole

    @property
    def latest(self) -> float:
        """The data's own today. A few times far beyond all the others are slips, or marks for "never"."""
        last = self.last_times[-1 - self.n_dated // 100 :]
        if not len(last):
            return -np.inf
        jumps = np.flatnonzero(np.diff(last) > (last[0] - self.early) / 5)
        return float(last[jumps[0] if len(jumps) and last[0] > self.early else -1])

    def codes_of(self, name: str) -> list[float]:
        """The values of a number, if they are a few integers."""
        values = sorted(self.values[name])
        return (
            values if 2 < len(values) <= _FEW_INTEGERS and all(each.is_integer() for each in values) else []
        )

    def common_levels(self, name: str) -> tuple[str, ...]:
        counts = self.levels[name]
        least = _LEAST_SHARE * counts.total()
        common = commonest({level: count for level, count in counts.items() if count > least}, _MOST_LEVELS)
        return common[:-1] if len(common) == len(counts) <= 2 else common  # The last of two says nothing new.


def _telling_values(values: Floats) -> set[float]:
    distinct = np.unique(values[:1000])
    distinct = np.unique(values) if len(distinct) <= _FEW_INTEGERS else distinct
    return {
        *distinct[: _FEW_INTEGERS + 1].tolist(),
        *([float(values.min()), float(values.max())] if len(values) else []),
    }


Sorter = Callable[[EventBatch], tuple[EdgeBatch, Ints]]  # gives the edges to walk, and the relation of each


def adjacencies(
    batches: Sequence[EventBatch], sort: Sorter, count: int, n_nodes: int, span: range, rules: EdgeRules
) -> list[Adjacency]:
    """For each relation, these rows of its matrix."""
    sorted_batches = [sort(batch) for batch in batches]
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
