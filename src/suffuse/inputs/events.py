"""The events of a graph, wherever they are held."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from typing import Any, NamedTuple, Protocol

import numpy as np

from suffuse.engine.adjacency import Adjacency
from suffuse.engine.arrays import Floats
from suffuse.engine.runtime.threads import run_tasks
from suffuse.engine.walk.operator import Operator
from suffuse.engine.walk.protocol import Walk
from suffuse.graph.edges import EdgeRules, build_rows, finished
from suffuse.graph.events import Census, EventBatch, Sorter, adjacencies, weighted_sum
from suffuse.inputs.nodes import NodeTable, with_summaries
from suffuse.inputs.times import Clock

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

    @property
    def time_columns(self) -> tuple[str, ...]:
        return tuple(name for name, kind in self.kinds.items() if kind == "time")


class EventSource(Protocol):
    """`Events`, or their twin on a cluster."""

    @property
    def schema(self) -> Schema: ...
    @property
    def census(self) -> Census: ...

    def summarised(self, summarise: Summariser, nodes: Any) -> Any: ...
    def walks(self, sort: Sorter, count: int) -> Callable[[Floats], Walk]: ...


@dataclass(frozen=True, eq=False)
class Events:
    batches: list[EventBatch]
    n_nodes: int
    schema: Schema
    rules: EdgeRules

    @cached_property
    def census(self) -> Census:
        return Census.total(run_tasks(Census.of, self.batches))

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
