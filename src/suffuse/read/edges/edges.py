"""A graph that keeps the rows that it was read from, as events."""

from collections.abc import Callable, Sequence
from copy import copy
from dataclasses import dataclass, replace
from datetime import date
from functools import cached_property
from typing import Any, NamedTuple, Protocol, Self

import numpy as np

from suffuse.engine.adjacency import Adjacency
from suffuse.engine.arrays import Floats, Ints
from suffuse.engine.operator import Operator
from suffuse.engine.threads import run_tasks
from suffuse.engine.walk import Walk
from suffuse.errors import InputError, counted, read_by
from suffuse.graph.edges import EdgeRules, build_rows, finished
from suffuse.graph.events import EventBatch, EventCounts, Sorter, adjacencies, weighted_sum
from suffuse.graph.graph import Graph
from suffuse.graph.ids import Ids
from suffuse.graph.numbering import encode
from suffuse.read.columns import simplified
from suffuse.read.node_table import NodeTable, with_summaries
from suffuse.read.roles.ends import WEIGHT_NAMES
from suffuse.read.values.times import Clock, moment_of

USED_KINDS = ("number", "boolean", "category")

GRAPH_OPTIONS = ("source", "target", "weight", "bipartite", "unweighted", "duplicates", "decimal")

Summariser = Callable[[Sequence[EventBatch], range], dict[str, Floats]]  # gives columns for a run of rows


class Schema(NamedTuple):
    """How a table of events was read."""

    kinds: dict[str, str]  # of each column besides the ends, or why it was left out
    clock: Clock | None
    options: dict[str, Any]  # those of `read_edges` that chose the columns
    cutoff: float | None = None  # Later events were dropped.
    directions: tuple[
        tuple[str, ...], ...
    ] = ()  # the names of the source and the target, in each kind of table
    undated: tuple[str, ...] = ()  # the tables that have no times
    time_doubt: str | None = None  # on why no column was taken for the time, though one may be
    presumed: str | None = None  # a column with no name that was taken for the weights
    are_named: bool = False  # The user picked the columns, so none is left out.

    def columns_of(self, *kinds: str) -> tuple[str, ...]:
        return tuple(name for name, kind in self.kinds.items() if kind in kinds)

    @property
    def is_summarised(self) -> bool:
        """By default, a table that has only ends and weights is a plain graph."""
        further = set(self.columns_of(*USED_KINDS, "time", "relation")) - {self.presumed}
        further -= {
            name for name in further if simplified(name) in WEIGHT_NAMES or name == self.options.get("weight")
        }
        return bool(further) or len(self.directions) > 1 or not self.options.get("by_default")

    def check_times(self) -> None:
        """Before any is compared with another."""
        if problem := self.time_doubt or (self.clock and self.clock.fault):
            with read_by("read_edges"):
                raise InputError(problem)


class EventSource(Protocol):
    """`Events`, or their twin on a cluster."""

    @property
    def schema(self) -> Schema: ...
    @property
    def event_counts(self) -> EventCounts: ...

    def summarised(self, summarise: Summariser, nodes: Any) -> Any: ...

    def at_rows(self, function: Callable[[Sequence[EventBatch], Ints], Floats], rows: Ints) -> Floats: ...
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

    def before_own(self, rows: Ints, times: Floats) -> "Events":
        """Without the events that came after the time of either end, where that is one of these rows."""
        moments = np.full(self.n_nodes, np.inf)
        moments[rows] = times
        return self.before(moments)

    def summarised(self, summarise: Summariser, nodes: NodeTable | None) -> NodeTable | None:
        """The table, with further columns for all the nodes."""
        return with_summaries(nodes, summarise(self.batches, range(self.n_nodes)))

    def settled(self, clock: Clock) -> Self:
        """With the order of day and month that the `clock` has."""
        if clock == self.schema.clock:
            return self
        batches = [each.in_order(clock.orders[0]) for each in self.batches]
        return replace(self, batches=batches, schema=self.schema._replace(clock=clock))

    def at_rows(self, function: Callable[[Sequence[EventBatch], Ints], Floats], rows: Ints) -> Floats:
        """The `function` gives a row for each of these rising nodes, from events that include all of theirs."""
        return function(self.batches, rows)

    def adjacency(self) -> Adjacency:
        """Of all the relations alike."""
        edges = [each.edges for each in self.batches]
        return finished(build_rows(self.n_nodes, range(self.n_nodes), edges, self.rules)[0], 0, self.rules)

    def walks(self, sort: Sorter, count: int) -> Callable[[Floats], Walk]:
        """Gives the walk for any weights of the relations."""
        if count == 1:
            edges = [sort(each)[0] for each in self.batches]
            adjacency = finished(
                build_rows(self.n_nodes, range(self.n_nodes), edges, self.rules)[0], 0, self.rules
            )
            return lambda _: Operator(adjacency)
        parts = adjacencies(self.batches, sort, count, self.n_nodes, range(self.n_nodes), self.rules)
        return lambda weights: Operator(weighted_sum(parts, weights, self.n_nodes))


def cutoff_for(
    moment: date | str | float, schema: Schema | None, option: str = "as_of"
) -> tuple[float, Clock]:
    if schema is not None:
        schema.check_times()
    if schema is None or schema.clock is None:
        with read_by("read_edges"):
            raise InputError(
                f"These edges have no times, so `{option}` cannot cut them. Name their column with `time`."
            )
    return moment_of(moment, schema.clock, option)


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
        self._read_with = {
            name: value for name, value in events.schema.options.items() if name in GRAPH_OPTIONS
        }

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

        An edge with a blank time is dropped, and a table with no column of times is kept whole.
        """
        cutoff, clock = cutoff_for(moment, self._events.schema)
        return self._settled(clock)._before(cutoff)

    def _settled(self, clock: Clock) -> "Edges":
        edges = copy(self)
        edges._events = self._events.settled(clock)
        return edges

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
        edges = Edges(ids, adjacency, events, directed=self.directed, notes=notes)
        edges._sources = None if self._sources is None else self._sources[seen][np.argsort(kept)]
        return edges

    def undirected(self) -> "Edges":
        """These edges, with every arc as an edge of the walk. The events keep their directions."""
        return (
            Edges(self.ids, self._events.adjacency(), self._events, notes=self.notes)
            if self.directed
            else self
        )

    def __repr__(self) -> str:
        return f"Edges({counted(self.n_nodes, 'node')}, {counted(self.n_events, 'event')})"
