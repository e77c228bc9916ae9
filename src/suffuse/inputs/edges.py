"""A graph that keeps the rows that it was read from."""

from collections.abc import Sequence
from dataclasses import replace
from datetime import date

import numpy as np

from suffuse.engine.adjacency import Adjacency
from suffuse.errors import InputError, counted
from suffuse.graph.graph import Graph
from suffuse.inputs.events import Events, Schema
from suffuse.inputs.times import moment_of
from suffuse.tables.encoding import encode
from suffuse.tables.ids import Ids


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
