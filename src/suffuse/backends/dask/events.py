"""Edges with their further columns, on a cluster. Each part holds the events that touch it."""

from collections.abc import Callable
from dataclasses import dataclass, field, replace
from datetime import date
from typing import Any

from suffuse.backends.dask import shards
from suffuse.backends.dask.graph import PartitionedGraph, operator_of, read_in_parts
from suffuse.backends.dask.nodes import PartitionedNodes
from suffuse.backends.dask.numbering import Request
from suffuse.backends.dask.operator import PartitionedOperator
from suffuse.backends.dask.workers import Future
from suffuse.engine.adjacency import Adjacency
from suffuse.engine.arrays import Floats
from suffuse.errors import InputError, counted
from suffuse.graph.edges import EdgeRules
from suffuse.graph.events import Census, EventBatch, Sorter, adjacencies, weighted_sum
from suffuse.inputs.edges import cutoff_for
from suffuse.inputs.events import Schema, Summariser
from suffuse.inputs.kinds import describe_kinds
from suffuse.inputs.nodes import NodeTable, with_summaries
from suffuse.io.events import EventReader
from suffuse.io.files import PathLike


def _census(batches: list[EventBatch]) -> tuple[Census, int]:
    return Census.total(map(Census.of, batches)), sum(map(len, batches))


def _summarised(
    batches: list[EventBatch], span: range, table: NodeTable | None, summarise: Summariser
) -> NodeTable | None:
    return with_summaries(table, summarise(batches, span))


def _by_relation(
    batches: list[EventBatch], span: range, sort: Sorter, count: int, n_nodes: int, rules: EdgeRules
) -> list[Adjacency]:
    return adjacencies(batches, sort, count, n_nodes, span, rules)


def _reweighted(
    shard: shards.Shard, parts: list[Adjacency], weights: Floats, spans: list[range]
) -> shards.Shard:
    return shards.with_rows(shard, weighted_sum(parts, weights, spans[-1].stop), spans)


@dataclass(frozen=True, eq=False)
class PartitionedEvents:
    """An `EventSource`."""

    operator: PartitionedOperator
    parts: list[Future]
    schema: Schema
    census: Census
    rules: EdgeRules

    def summarised(self, summarise: Summariser, nodes: Any) -> PartitionedNodes:
        partition, tables = (
            self.operator.partition,
            [None] * len(self.parts) if nodes is None else nodes.parts,
        )
        return PartitionedNodes(
            partition,
            partition.workers.each(_summarised, self.parts, partition.spans, tables, shared=[summarise]),
        )

    def walks(self, sort: Sorter, count: int) -> Callable[[Floats], PartitionedOperator]:
        plain, workers, spans = self.operator, self.operator.workers, self.operator.partition.spans
        relations = workers.each(
            _by_relation, self.parts, spans, shared=[sort, count, plain.n_nodes, self.rules]
        )

        def walk(weights: Floats) -> PartitionedOperator:
            parts = workers.each(_reweighted, plain.shards, relations, shared=[weights, spans])
            return operator_of(plain.partition, parts, workers.gather(workers.each(shards.summarise, parts)))

        return walk


@dataclass(frozen=True, eq=False, repr=False)
class PartitionedEdges(PartitionedGraph):
    """What `read_edges` returns when it is given a client. `classify` and `regress` take it.

    Examples:
        >>> from dask.distributed import Client
        >>> suffuse.example_payments()[0].write_parquet("payments.parquet")
        >>> with Client(processes=False, dashboard_address=None) as client:
        ...     print(suffuse.read_edges("payments.parquet", client=client).column_kinds["date"])
        time
    """

    n_events: int
    _events: PartitionedEvents
    _source: tuple[PathLike, Request] = field(repr=False)

    @property
    def column_kinds(self) -> dict[str, str]:
        """How each column besides the ends was read, or why it was left out."""
        return dict(self._events.schema.kinds)

    def as_of(self, moment: date | str | float) -> "PartitionedEdges":
        """As `Edges.as_of`. The files are read again."""
        (path, request), schema = self._source, self._events.schema
        cutoff = cutoff_for(moment, schema)
        assert request.events is not None
        wanted = replace(
            request.events.wanted, before=cutoff if schema.cutoff is None else min(cutoff, schema.cutoff)
        )
        events = replace(request.events, wanted=wanted, kinds=dict(schema.kinds))
        return read_events_in_parts(self.operator.workers.client, path, replace(request, events=events))

    def __repr__(self) -> str:
        return f"PartitionedEdges({counted(self.n_nodes, 'node')}, {counted(self.n_events, 'event')})"


def read_events_in_parts(client: Any, path: PathLike, request: Request) -> PartitionedEdges:
    if request.rules.directed:
        raise InputError("On a cluster, `directed` serves only `rank`, for which `read_graph` is enough.")
    graph, pieces, touching, reader = read_in_parts(client, path, request)
    assert isinstance(reader, EventReader)
    workers = graph.operator.workers
    censuses, counts = zip(*workers.gather(workers.each(_census, pieces)), strict=True)
    events = PartitionedEvents(
        graph.operator,
        touching,
        reader.schema(request.columns, request.rules),
        Census.total(censuses),
        request.rules,
    )
    notes = (*graph.notes, *filter(None, [describe_kinds(reader.kinds)]))
    return PartitionedEdges(
        **vars(replace(graph, notes=notes)), n_events=sum(counts), _events=events, _source=(path, request)
    )
