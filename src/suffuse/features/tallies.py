"""Counts and statistics of the events at each node, in one direction."""

from collections.abc import Callable, Sequence
from typing import NamedTuple

import numpy as np

from suffuse.engine.arrays import Array, Floats, Ints, Mask, run_starts
from suffuse.engine.compiling import kernel
from suffuse.graph.events import EventBatch

_COUNT, _MEAN, _SQUARES, _LEAST, _GREATEST, _NEGATIVE = range(6)


@kernel
def _tally(slots: Ints, values: Floats, table: Floats) -> None:
    """Welford's update, since the squares of amounts or times would cancel."""
    for at in range(len(slots)):
        value, slot = values[at], slots[at]
        if slot >= 0 and value == value:
            table[slot, _COUNT] += 1
            gap = value - table[slot, _MEAN]
            table[slot, _MEAN] += gap / table[slot, _COUNT]
            table[slot, _SQUARES] += gap * (value - table[slot, _MEAN])
            table[slot, _LEAST] = min(table[slot, _LEAST], value)
            table[slot, _GREATEST] = max(table[slot, _GREATEST], value)
            table[slot, _NEGATIVE] += value < 0


class Scope(NamedTuple):
    """The nodes to summarise, each in a slot of its own."""

    # from events' ends and times; -1 for an event that does not count
    slots_of: Callable[[Ints, Floats | None], Ints]
    size: int
    now: float | Floats  # from when ages are counted

    @classmethod
    def of_span(cls, span: range, now: float) -> "Scope":
        def slots_of(ends: Ints, _: Floats | None) -> Ints:
            return np.where(
                (ends >= span.start) & (ends < span.stop), ends - np.int32(span.start), np.int32(-1)
            )

        return cls(slots_of, len(span), now)

    @classmethod
    def before(cls, rows: Ints, moments: Floats, n_nodes: int) -> "Scope":
        """Each of these distinct rows sees only its events from before its own moment."""
        places = np.full(n_nodes, -1, np.int32)
        places[rows] = np.arange(len(rows))

        def slots_of(ends: Ints, times: Floats | None) -> Ints:
            slots = places[ends]
            return slots if times is None else np.where(times < moments[slots], slots, np.int32(-1))

        return cls(slots_of, len(rows), moments)


class Tallies:
    """Of the events that leave each node, or that reach it. `chosen` marks those of one relation."""

    def __init__(
        self,
        batches: Sequence[EventBatch],
        scope: Scope,
        outgoing: bool,
        chosen: Callable[[EventBatch], Mask] | None,
    ) -> None:
        self._batches, self._scope, self._outgoing, self._chosen = batches, scope, outgoing, chosen

    def _slots(self, batch: EventBatch) -> Ints:
        slots = self._scope.slots_of(
            batch.edges.sources if self._outgoing else batch.edges.targets, batch.times
        )
        return slots if self._chosen is None else np.where(self._chosen(batch), slots, np.int32(-1))

    def counts(self) -> tuple[Ints, Ints]:
        """Of events, and of distinct peers."""
        keys, filled = np.empty(sum(map(len, self._batches)), np.int64), 0
        for batch in self._batches:
            slots = self._slots(batch)
            peers = batch.edges.targets if self._outgoing else batch.edges.sources
            own = (slots.astype(np.int64) << 32 | peers)[slots >= 0]
            keys[filled : filled + len(own)], filled = own, filled + len(own)
        (keys := keys[:filled]).sort()
        starts = np.searchsorted(keys, np.arange(self._scope.size + 1) << 32)
        repeats = np.bincount(keys[~run_starts(keys)] >> 32, minlength=self._scope.size)
        return np.diff(starts), np.diff(starts) - repeats

    def statistics(self, values_of: Callable[[EventBatch], Array | None]) -> dict[str, Floats]:
        """NaN where a node has no value, but for the sum."""
        table = np.tile([0, 0, 0, np.inf, -np.inf, 0], (self._scope.size, 1))
        for batch in self._batches:
            if (values := values_of(batch)) is not None:
                _tally(self._slots(batch), values.astype(np.float64), table)
        count, total = table[:, _COUNT], table[:, _COUNT] * table[:, _MEAN]
        table[count == 0] = np.nan
        table[:, _SQUARES] = np.sqrt(table[:, _SQUARES].clip(0) / count)
        table[:, _NEGATIVE] /= count
        return {
            "total": total,
            **dict(zip(("mean", "spread", "least", "greatest", "negative"), table.T[1:], strict=True)),
        }
