"""A graph that keeps the rows that it was read from, as events."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace
from datetime import date
from functools import cached_property
from typing import Any, NamedTuple, Protocol

import numpy as np

from suffuse.engine.adjacency import Adjacency
from suffuse.engine.arrays import Floats
from suffuse.engine.operator import Operator
from suffuse.engine.threads import run_tasks
from suffuse.engine.walk import Walk
from suffuse.errors import InputError, counted
from suffuse.graph.edges import EdgeRules, build_rows, finished
from suffuse.graph.events import EventBatch, EventCounts, Sorter, adjacencies, weighted_sum
from suffuse.graph.graph import Graph
from suffuse.graph.ids import Ids
from suffuse.graph.numbering import encode
from suffuse.read.node_table import NodeTable, with_summaries
from suffuse.read.times import Clock, moment_of

Summariser = Callable[[Sequence[EventBatch], range], dict[str, Floats]]  # gives columns for a run of rows


class Schema(NamedTuple):
    """How a table of events was read."""

    kinds: dict[str, str]  # of each column besides the ends, or why it was left out
    clock: Clock | None
    options: dict[str, Any]  # those of `read_edges` that chose the columns
    cutoff: float | None = None  # Later events were dropped.
    # the names of the source and the target, in each kind of table
    directions: tuple[tuple[str, ...], ...] = ()
    undated: tuple[str, ...] = ()  # the tables that have no times

    @property
    def time_columns(self) -> tuple[str, ...]:
        return tuple(name for name, kind in self.kinds.items() if kind == "time")


class EventSource(Protocol):
    """`Events`, or their twin on a cluster."""

    @property
    def schema(self) -> Schema: ...
    @property
    def event_counts(self) -> EventCounts: ...

    def summarised(self, summarise: Summariser, nodes: Any) -> Any: ...
    def walks(self, sort: Sorter, count: int) -> Callable[[Floats], Walk]: ...


@dataclass(frozen=True, eq=False)
class Events:
    batches: list[EventBatch]
    n_nodes: int
    schema: Schema
    rules: EdgeRules

    @cached_property
    def event_counts(self) -> EventCounts:
        return EventCounts.total(run_tasks(EventCounts.of, self.batches))

    def before(self, moment: float | Floats) -> "Events":
        """One moment, or one for each node."""
        cutoff = self.schema.cutoff
        if not isinstance(moment, np.ndarray):
            cutoff = moment if cutoff is None else min(moment, cutoff)
        batches = [each.before(moment) for each in self.batches]
        return replace(self, batches=batches, schema=self.schema._replace(cutoff=cutoff))

    def summarised(self, summarise: Summariser, nodes: NodeTable | None) -> NodeTable | None:
        """The table, with further columns for all the nodes."""
        return with_summaries(nodes, summarise(self.batches, range(self.n_nodes)))

    def adjacency(self) -> Adjacency:
        """Of all the relations alike."""
        edges = [each.edges for each in self.batches]
        return finished(build_rows(self.n_nodes, range(self.n_nodes), edges, self.rules)[0], 0, self.rules)

    def walks(self, sort: Sorter, count: int) -> Callable[[Floats], Walk]:
        """Gives the walk for any weights of the relations."""
        if count == 1:
            return lambda _: Operator(self.adjacency())
        parts = adjacencies(self.batches, sort, count, self.n_nodes, range(self.n_nodes), self.rules)
        return lambda weights: Operator(weighted_sum(parts, weights, self.n_nodes))


def cutoff_for(moment: date | str | float, schema: Schema) -> float:
    if schema.clock is None:
        raise InputError(
            "These edges have no times, so `as_of` cannot cut them. Name their column with `time`."
        )
    return moment_of(moment, schema.clock, "as_of")


class Edges(Graph):
    """A graph whose edges keep their directions, times, relations and other columns. `read_edges` makes it.

    It goes wherever a `Graph` does. The tasks that take attributes also learn from its columns.

    Examples:
        >>> import polars as pl
        >>> frame = pl.DataFrame({"payer": [*"abc"], "payee": [*"bcd"], "amount": [5.5, 9, 2], "day": [1, 2, 3]})
        >>> suffuse.read_edges(frame).as_of(3)
        Edges(3 nodes, 2 events)
    """

    def __init__(
        self,
        ids: Ids,
        adjacency: Adjacency,
        events: Events,
        *,
        directed: bool = False,
        notes: Sequence[str] = (),
    ) -> None:
        super().__init__(ids, adjacency, directed=directed, notes=notes)
        self._events = events

    @property
    def n_events(self) -> int:
        """The count of rows. A pair that repeats is several events, and one edge."""
        return sum(map(len, self._events.batches))

    @property
    def column_kinds(self) -> dict[str, str]:
        """How each column besides the ends was read, or why it was left out."""
        return dict(self._events.schema.kinds)

    def as_of(self, moment: date | str | float) -> "Edges":
        """The edges from before this moment, and the nodes that they join. Dated labels from then on are ignored too.

        An edge whose time could not be read is dropped, and a table with no column of times is kept whole.
        """
        return self._before(cutoff_for(moment, self._events.schema))

    def _before(self, cutoff: float) -> "Edges":
        events = self._events.before(cutoff)
        seen = np.zeros(self.n_nodes, bool)
        for batch in events.batches:
            seen[batch.edges.sources] = seen[batch.edges.targets] = True
        assert events.schema.clock is not None
        if not seen.any():
            raise InputError(f"No edge is from before {events.schema.clock.spelled(cutoff)}.")
        ids, kept = encode(self.ids.take(np.flatnonzero(seen)))
        ids.kinds, rows = self.ids.kinds, np.zeros(self.n_nodes, np.int32)
        rows[seen] = kept
        events = replace(events, batches=[each.renumbered(rows) for each in events.batches], n_nodes=len(ids))
        adjacency = replace(events, rules=replace(events.rules, directed=self.directed)).adjacency()
        notes = (*self.notes, f"as of {events.schema.clock.spelled(cutoff)}")  # type: ignore[union-attr]
        return Edges(ids, adjacency, events, directed=self.directed, notes=notes)

    def undirected(self) -> "Edges":
        """These edges, with every arc as an edge of the walk. The events keep their directions."""
        return (
            Edges(self.ids, self._events.adjacency(), self._events, notes=self.notes)
            if self.directed
            else self
        )

    def __repr__(self) -> str:
        return f"Edges({counted(self.n_nodes, 'node')}, {counted(self.n_events, 'event')})"
