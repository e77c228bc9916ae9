"""Tables about the nodes, read by the workers and dealt out to the parts. Only samples reach the client."""

import os
from collections.abc import Callable, Collection, Sequence
from copy import copy
from dataclasses import dataclass, replace
from typing import Any

import numpy as np
import polars as pl

from suffuse.dask.operator import PartitionedBlock
from suffuse.dask.partition import Partition
from suffuse.dask.shards import Mode, Shard, State
from suffuse.dask.workers import Future, Workers, voiced, with_warnings
from suffuse.engine.arrays import Floats, Ints
from suffuse.engine.operator import padded_width
from suffuse.errors import InputError, collecting_warnings, show
from suffuse.graph.ids import Ids, join_series
from suffuse.read.columns import Column, Position
from suffuse.read.files import PartPath, PathLike, check_readable, files_of, origin_of
from suffuse.read.formats.layout import TextOptions
from suffuse.read.node_table import NodeTable, merged
from suffuse.read.nodes.attributes import (
    AttributeTable,
    Readings,
    are_totals,
    match_rows,
    parse_columns,
    read_attribute_table,
)
from suffuse.read.roles.ids import check_overlap
from suffuse.read.table import Batch
from suffuse.read.values.kinds import Parsed

_SAMPLED_ROWS = 2**15  # enough to tell the kind of each column

Encode = Callable[[NodeTable], Floats]


def _joined(batches: Sequence[Batch]) -> Batch:
    columns = [join_series(each) for each in zip(*(batch.columns for batch in batches), strict=True)]
    return Batch(pl.concat([batch.lines.cast(pl.Int64) for batch in batches]), columns)


def _detached(source: AttributeTable) -> AttributeTable:
    """Without its open file, so that it can travel."""
    return replace(source, table=replace(source.table, read=iter))  # type: ignore[arg-type]


def _read(
    path: str, constants: dict[str, Any], format: str | None, options: TextOptions, wanted: Sequence[Any]
) -> AttributeTable:
    (part := PartPath(path)).constants = constants
    return _detached(read_attribute_table(part, format, options, wanted, None))


def _sample(piece: AttributeTable, most: int) -> AttributeTable:
    rng, count = np.random.default_rng(0), len(piece.cells.lines)
    return replace(piece, cells=piece.cells.filter(rng.random(count) * count < most))


def _filled_in(piece: AttributeTable, position: int) -> Batch:
    return piece.cells.filter(piece.cells.columns[position].is_not_null())


@dataclass(frozen=True)
class TablePieces:
    workers: Workers
    parts: list[Future]

    def rows_filled_in(self, position: int) -> Batch:
        return _joined(self.workers.gather(self.workers.each(_filled_in, self.parts, shared=[position])))


def read_in_pieces(
    graph: Any, path: PathLike, format: str | None, options: TextOptions, wanted: Sequence[Column | None]
) -> AttributeTable:
    """A piece for each file."""
    check_readable(path)
    workers, files = graph.operator.workers, files_of(path)
    paths = [os.path.abspath(each) for each in files]
    constants = [getattr(each, "constants", {}) for each in files]
    pieces = voiced(
        workers,
        workers.each(
            with_warnings(_read), paths, constants, shared=[format, options, [*wanted, *graph.ids.kinds]]
        ),
    )
    first, *others = samples = workers.gather(
        workers.each(_sample, pieces, shared=[1 + _SAMPLED_ROWS // len(files)])
    )
    if other := next((each.table for each in others if each.table.header != first.table.header), None):
        raise InputError(
            f"The parts {first.table.origin} and {other.origin} of {origin_of(path)} differ in their columns."
        )
    table = replace(first.table, origin=origin_of(path))
    return AttributeTable(
        table, _joined([each.cells for each in samples]), pieces=TablePieces(workers, pieces)
    )


def _own_rows(piece: AttributeTable, ids: Ids, node_column: Position, kinds: tuple[str, ...]) -> Batch:
    (own := copy(ids)).kinds = kinds
    return piece.cells.filter(ids.find(replace(piece, node_column=node_column).nodes(own)[1]) >= 0)


def _ids_in(piece: AttributeTable, node_column: Position, kinds: tuple[str, ...]) -> pl.Series:
    (none := Ids(pl.Series(dtype=pl.String))).kinds = kinds
    nodes = replace(piece, node_column=node_column).nodes(none)[1].drop_nulls()
    return nodes.filter(~are_totals(nodes))


def _absent(nodes: pl.Series, ids: Ids) -> pl.Series:
    return nodes.filter(ids.find(nodes) < 0)


def further_nodes(source: AttributeTable, ids: Any, reserved: Sequence[Column]) -> pl.Series:
    """The ids of a table's rows that are in no edge."""
    position, nodes = source.nodes(ids, reserved)
    check_overlap(source.table.origin, nodes, ids.find(nodes), ids)
    if source.pieces is None or position is None:
        return _absent(nodes.filter(~are_totals(nodes)).drop_nulls(), ids)
    workers = source.pieces.workers
    parts = workers.each(_ids_in, source.pieces.parts, shared=[Position(position), ids.kinds])
    for own in ids.parts:
        parts = workers.each(_absent, parts, shared=[own])
    return join_series(workers.gather(parts))


def _matched(
    ids: Ids,
    batches: list[Batch],
    earlier: NodeTable | None,
    source: AttributeTable,
    kinds: tuple[str, ...],
    readings: Readings,
    blanks: list[Parsed],
) -> NodeTable | None:
    """A part that has no row in the table gets the `blanks`, which are its columns with no cell."""
    (own := copy(ids)).kinds = kinds
    taken = () if earlier is None else earlier.columns
    if not any(len(each.lines) for each in batches):
        return merged(
            earlier,
            [replace(each, values=each.values.clear(len(ids))) for each in blanks],
            np.zeros(len(ids), bool),
        )
    matched = match_rows(replace(source, cells=_joined(batches)), own, (), readings, taken)
    return merged(earlier, matched.columns, np.bincount(matched.described, minlength=len(ids)) > 0)


def _encoded(shard: Shard, table: NodeTable, mode: Mode, encode: Encode, width: int) -> State:
    return State(table.encoded(shard.own(mode), encode, width))


def _count_described(table: NodeTable) -> int:
    return int(table.described.sum())


class PartitionedNodes(NodeTable):
    """Its own `columns` have no cells: they give the names and the kinds."""

    partition: Partition
    parts: list[Future]

    def __init__(self, partition: Partition, parts: list[Future]) -> None:
        first, *others = partition.workers.gather(
            partition.workers.each(NodeTable.take, parts, shared=[slice(0)])
        )
        if odd := next(
            (name for each in others for name in each.columns.keys() ^ first.columns.keys()), None
        ):
            raise InputError(
                f"Two tables of `attributes` disagree on the column {show(odd)}. Rename one of them."
            )
        super().__init__(first.columns, first.described)
        vars(self).update(partition=partition, parts=parts)

    def __len__(self) -> int:
        return int(self.partition.starts[-1])

    def take(self, rows: Ints | slice) -> NodeTable:
        assert not isinstance(rows, slice)
        workers = self.partition.workers
        positions = self.partition.positions(rows)
        own = [rows[at] - start for at, start in zip(positions, self.partition.starts, strict=False)]
        found = NodeTable.end_to_end(workers.gather(workers.each(NodeTable.take, self.parts, own)))
        return found.take(np.argsort(np.concatenate(positions), kind="stable"))

    def sample(self, most: int) -> NodeTable:
        workers = self.partition.workers
        counts = np.array(workers.gather(workers.each(_count_described, self.parts)))
        shares = np.ceil(most * counts / max(1, counts.sum())).astype(int).tolist()
        return NodeTable.end_to_end(workers.gather(workers.each(NodeTable.sample, self.parts, shares)))

    def without(self, names: Collection[str]) -> NodeTable | None:
        if self.columns.keys() <= set(names):
            return None
        return (
            PartitionedNodes(
                self.partition, self.partition.workers.each(NodeTable.without, self.parts, shared=[names])
            )
            if names
            else self
        )

    def encoded(self, walk: Any, encode: Encode, width: int) -> PartitionedBlock:
        parts = self.partition.workers.each(
            _encoded, walk.shards, self.parts, shared=[walk.mode, encode, width]
        )
        return PartitionedBlock(padded_width(width, walk.dtype), parts)


def match_in_parts(
    source: AttributeTable, graph: Any, earlier: Any, reserved: Sequence[Column], fitted: Readings | None
) -> tuple[NodeTable | None, list[Parsed], str]:
    """The merged table; the columns of this one, as its sample gives them; and a note on its ids."""
    ids, workers, origin = graph.ids, graph.operator.workers, source.table.origin
    position = source.nodes(ids, reserved)[0]
    if position is None:
        raise InputError(f"On a cluster, {origin} needs its ids in a column, and not in its index.")
    with collecting_warnings():  # The parts give them, for all the rows.
        columns = parse_columns(
            source, position, reserved, fitted, () if earlier is None else earlier.columns
        )
    blanks = [replace(each, values=each.values.clear()) for each in columns if each.kind != "ignore"]
    note = f"{origin}: ids from {source.table.describe(position)}"
    if not blanks:
        return earlier, columns, note
    pieces = source.pieces.parts if source.pieces else [workers.submit(0, _detached, _detached(source))]
    buckets = [
        workers.each(_own_rows, pieces, shared=[own, Position(position), ids.kinds]) for own in ids.parts
    ]
    bare = replace(
        _detached(source),
        cells=Batch(pl.Series(), []),
        node_column=Position(position),
        pieces=None,
        index=None,
    )
    shared = [bare, ids.kinds, {each.name: (each.kind, each.parser) for each in blanks}, blanks]
    parts = workers.each(
        with_warnings(_matched),
        ids.parts,
        buckets,
        earlier.parts if earlier else [None] * len(buckets),
        shared=shared,
    )
    return PartitionedNodes(ids.partition, voiced(workers, parts)), columns, note
