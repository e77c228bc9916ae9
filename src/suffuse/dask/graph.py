"""A graph whose ids, matrix and events stay on a cluster's workers."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass, field, replace
from datetime import date
from typing import Any

import numpy as np
import polars as pl

from suffuse.dask import shards
from suffuse.dask.nodes import PartitionedNodes
from suffuse.dask.numbering import Request, number_edges
from suffuse.dask.operator import PartitionedOperator
from suffuse.dask.partition import Partition, PartitionedIds
from suffuse.dask.workers import Future, Workers
from suffuse.engine.adjacency import Adjacency
from suffuse.engine.arrays import Floats, Ints
from suffuse.engine.limits import check_weight_spread
from suffuse.engine.operator import needs_float64
from suffuse.engine.search import join_block, join_forests
from suffuse.errors import InputError, collecting_warnings, counted
from suffuse.graph.edges import EdgeRules, warn_of_directions
from suffuse.graph.events import EventBatch, EventCounts, Sorter, adjacencies, weighted_sum
from suffuse.graph.ids import join_series
from suffuse.read.edges.edges import Schema, Summariser, cutoff_for
from suffuse.read.edges.events import EventReader
from suffuse.read.edges.graphs import TABLE_FORMATS, parts_of
from suffuse.read.edges.tables import notes_of, reading_options, warn_of_headers
from suffuse.read.files import STDIO, PathLike, check_readable, origin_of
from suffuse.read.node_table import NodeTable, with_summaries
from suffuse.read.values.kinds import describe_kinds


@dataclass(frozen=True, eq=False, repr=False)
class PartitionedGraph:
    """What `read_graph` returns when it is given a client. `classify`, `regress` and `rank` take it.

    Examples:
        >>> from dask.distributed import Client
        >>> suffuse.write_graph(suffuse.example()[0], "edges.parquet")
        >>> with Client(processes=False, dashboard_address=None) as client:
        ...     print(suffuse.read_graph("edges.parquet", client=client).n_nodes)
        1797
    """

    ids: PartitionedIds
    operator: PartitionedOperator
    n_edges: int
    weighted: bool
    directed: bool
    notes: tuple[str, ...]
    _read_with: dict[str, Any] = field(default_factory=dict, kw_only=True)  # as in `Graph`
    _events: Any = field(default=None, kw_only=True)
    _source: tuple[PathLike, Request] = field(kw_only=True)

    @property
    def n_nodes(self) -> int:
        """The count of nodes."""
        return len(self.ids)

    @property
    def nodes(self) -> list[Any]:
        """Every id, brought to the client."""
        return self.ids.take(np.arange(self.n_nodes)).to_list()

    def _including(self, further: Sequence[pl.Series]) -> "PartitionedGraph":
        """With these nodes too, in no edge. The files are read again."""
        if not sum(map(len, further)):
            return self
        (path, request), client = self._source, self.operator.workers.client
        nodes = join_series(further)
        converted = nodes.cast(self.ids.series.dtype, strict=False)
        request = replace(request, nodes=nodes if converted.has_nulls() else converted)
        with collecting_warnings():  # They came the first time.
            return (
                read_events_in_parts(client, path, request)
                if request.events
                else read_in_parts(client, path, request)[0]
            )

    def __repr__(self) -> str:
        size = f"{counted(self.n_nodes, 'node')}, {counted(self.n_edges, 'arc' if self.directed else 'edge')}"
        return f"PartitionedGraph({size}, {counted(len(self.ids.parts), 'part')})"


def _touching(batches: list[Any], span: range) -> list[Any]:
    return [batch.touching(span) for batch in batches]


def _forest(shard: shards.Shard, spans: list[range]) -> Ints:
    parent = np.arange(spans[-1].stop, dtype=np.int32)
    # An edge between two parts is in both, and either one will do.
    for part, (block, span) in enumerate(zip(shard.blocks, spans, strict=True)):
        if part == shard.part or (part < shard.part) == bool((part + shard.part) % 2):
            join_block(block.indptr, block.indices, spans[shard.part].start, span.start, parent)
    return parent


def _joined(forests: list[Ints]) -> Ints:
    parent = forests[0].copy()
    join_forests(parent, forests[-1])
    return parent


def _roots_in(roots: Ints, span: range) -> Ints:
    return roots[span.start : span.stop].copy()


def _with_components(shard: shards.Shard, components: Ints) -> shards.Shard:
    return replace(shard, components=components)


def _find_components(partition: Partition, parts: list[Future]) -> list[Future]:
    """Merge the parts' spanning forests in pairs, which takes no more rounds on a long path than on a star."""
    workers, stride = partition.workers, 2
    forests = workers.each(_forest, parts, shared=[partition.spans])
    while stride == 2 or len(forests) > 1:
        forests = [
            workers.submit(at * stride // 2, _joined, forests[at : at + 2])
            for at in range(0, len(forests), 2)
        ]
        stride *= 2
    roots = [workers.submit(0, _roots_in, forests[0], span) for span in partition.spans]
    return workers.each(_with_components, parts, roots)


def _flattened(buckets: list[list[Any]]) -> list[Any]:
    return [batch for bucket in buckets for batch in bucket]


def operator_of(
    partition: Partition, parts: list[Future], summaries: list[shards.Summary]
) -> PartitionedOperator:
    entries, weights = (
        np.array([getattr(each, name) for each in summaries]) for name in ("entries", "weights")
    )
    least = weights[:, 0].min()
    most = weights[:, 1].max()
    total = sum(weights[:, 2].tolist())
    check_weight_spread(least, most, total)
    unit = total / entries.sum() if entries.any() else 1.0
    return PartitionedOperator(partition, parts, entries, shards.Mode(unit, bool(needs_float64(least, unit))))


def read_in_parts(
    client: Any, path: PathLike, request: Request
) -> tuple[PartitionedGraph, list[Future], list[Future], Any]:
    """Also the batches that each piece read; those that touch each part; and the reader of any further columns."""
    paths, format = parts_of(path, request.format)
    if format not in TABLE_FORMATS or str(path) == STDIO:
        raise InputError(
            f"A cluster reads files of edges, as Parquet or text, which {origin_of(path)} is not."
        )
    check_readable(paths[0])
    workers, rules = Workers(client), request.rules
    ids, pieces, readings, events = number_edges(
        workers, paths, origin_of(path), replace(request, format=format)
    )
    partition, spans = ids.partition, ids.partition.spans
    touching = workers.each(_flattened, [workers.each(_touching, pieces, shared=[span]) for span in spans])
    parts = workers.each(shards.build_shard, range(len(spans)), touching, shared=[spans, rules])
    if events is None:  # Let the workers forget them.
        pieces = touching = []
    futures = workers.each(shards.summarise, parts)
    parts = parts if rules.directed else _find_components(partition, parts)
    operator = operator_of(partition, parts, summaries := workers.gather(futures))
    warn_of_directions(sum(each.differing for each in summaries), rules)
    warn_of_headers(readings, ids, lambda pair: operator.edge_counts_of(pair).sum() <= 2)
    n_edges = (
        operator.n_entries
        if rules.directed
        else (operator.n_entries + sum(each.loops for each in summaries)) // 2
    )
    weighted = any(each.weights[:2] != (1, 1) for each in summaries if any(each.entries))
    graph = PartitionedGraph(
        ids, operator, n_edges, weighted, rules.directed, tuple(notes_of(readings)), _source=(path, request)
    )
    graph._read_with.update(reading_options(request.columns, rules, readings[0].decimal))
    return graph, pieces, touching, events


def _counted(batches: list[EventBatch]) -> tuple[EventCounts, int]:
    return EventCounts.total(map(EventCounts.of, batches)), sum(map(len, batches))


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
    event_counts: EventCounts
    rules: EdgeRules

    def summarised(self, summarise: Summariser, nodes: Any) -> PartitionedNodes:
        partition = self.operator.partition
        tables = [None] * len(self.parts) if nodes is None else nodes.parts
        return PartitionedNodes(
            partition,
            partition.workers.each(_summarised, self.parts, partition.spans, tables, shared=[summarise]),
        )

    def at_rows(self, function: Callable[[Sequence[EventBatch], Ints], Floats], rows: Ints) -> Floats:
        partition = self.operator.partition
        own = [rows[at] for at in partition.positions(rows)]
        return np.concatenate(partition.workers.gather(partition.workers.each(function, self.parts, own)))

    def walks(self, sort: Sorter, count: int) -> Callable[[Floats], PartitionedOperator]:
        plain, workers, spans = self.operator, self.operator.workers, self.operator.partition.spans
        relations = workers.each(
            _by_relation, self.parts, spans, shared=[sort, count, plain.n_nodes, self.rules]
        )

        def walk(weights: Floats) -> PartitionedOperator:
            parts = workers.each(_reweighted, plain.shards, relations, shared=[weights, spans])
            summaries = workers.gather(workers.each(shards.summarise, parts))
            if (
                sum(sum(each.entries) for each in summaries) != plain.n_entries
            ):  # Edges of weight 0 came or went.
                parts = _find_components(plain.partition, parts)
            return operator_of(plain.partition, parts, summaries)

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

    @property
    def column_kinds(self) -> dict[str, str]:
        """How each column besides the ends was read, or why it was left out."""
        return dict(self._events.schema.kinds)

    def as_of(self, moment: date | str | float) -> "PartitionedEdges":
        """As `Edges.as_of`. The files are read again."""
        (path, request), schema = self._source, self._events.schema
        cutoff, clock = cutoff_for(moment, schema)
        assert request.events is not None
        wanted = replace(
            request.events.wanted,
            date_order=clock.proven_order,
            before=cutoff if schema.cutoff is None else min(cutoff, schema.cutoff),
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
    all_counts, counts = zip(*workers.gather(workers.each(_counted, pieces)), strict=True)
    events = PartitionedEvents(
        graph.operator,
        touching,
        reader.schema(request.columns, request.rules),
        EventCounts.total(all_counts),
        request.rules,
    )
    if events.schema.clock is not None:
        events.schema.clock.settled(None)  # The workers keep one reading of each time.
    notes = (*graph.notes, *filter(None, [describe_kinds(reader.kinds)]))
    return PartitionedEdges(**vars(replace(graph, notes=notes, _events=events)), n_events=sum(counts))
