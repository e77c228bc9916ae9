"""Reading edge files on the workers, and giving their ids the rows that one machine would.

Each task reads a piece of the input and numbers its own ids. A sample of those cuts the canonical order into
parts; each part merges its run of every piece's ids, and tells the pieces their rows.
"""

import os
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from copy import deepcopy
from dataclasses import dataclass, replace
from itertools import pairwise
from typing import Any, NamedTuple

import numpy as np
import polars as pl

from suffuse.dask.partition import Partition, PartitionedIds
from suffuse.dask.workers import Future, Workers, voice
from suffuse.engine.arrays import Ints
from suffuse.engine.limits import MAX_NODES
from suffuse.errors import InputError, SuffuseWarning, collecting_warnings
from suffuse.graph.edges import EdgeBuffer, EdgeRules
from suffuse.graph.ids import Ids, join_series
from suffuse.graph.numbering import IdEncoder, encode
from suffuse.read.edges.events import EventReader
from suffuse.read.edges.graphs import edge_table
from suffuse.read.edges.tables import Reading, check_alike, node_kinds, read_into
from suffuse.read.files import PathLike, is_compressed, parsing
from suffuse.read.formats.containers import parquet_table
from suffuse.read.formats.layout import TextOptions
from suffuse.read.roles.ends import EdgeColumns
from suffuse.read.table import Table

_WORKER_BYTES_PER_EDGE = 600  # A part is small enough to be built beside the others that its worker holds.
_TEXT_BYTES_PER_EDGE, _GZIP_BYTES_PER_EDGE = 14, 5  # for short ids, which errs towards more parts
_SAMPLE = 500  # ids from each piece: parts come out even to a few percent


@dataclass(frozen=True)
class FileShare:
    """A file, or for Parquet the i-th of n runs of its rows."""

    path: str
    share: tuple[int, int]
    constants: dict[str, Any]  # from the folders that it lies in


@dataclass(frozen=True)
class Request:
    format: Any  # one of the table formats; or None, until the paths have shown which
    options: TextOptions
    columns: EdgeColumns
    rules: EdgeRules
    events: EventReader | None = None  # A piece reads the further columns with a copy of it.
    nodes: pl.Series | None = None  # that are in no edge


@dataclass(frozen=True)
class _Piece:
    ids: Ids
    batches: list[Any]  # of edges or of events, by row of `ids`
    readings: list[Reading]
    warnings: list[SuffuseWarning]
    events: EventReader | None  # without its batches

    def __sizeof__(self) -> int:
        return sum(each.__sizeof__() for each in (self.ids, *self.batches))


@dataclass(frozen=True)
class _Merged:
    ids: Ids
    rows: list[Ints]  # of each piece's run

    def __sizeof__(self) -> int:
        return self.ids.__sizeof__() + sum(each.nbytes for each in self.rows)


class _Report(NamedTuple):
    readings: list[Reading]
    warnings: list[SuffuseWarning]
    are_numerals: bool
    sample: pl.Series
    events: EventReader | None


def _estimate_edges(path: PathLike, format: str) -> float:
    zipped = is_compressed(path)
    if format == "parquet" and not zipped:
        with parsing(path, "Parquet"):
            return (
                pl.scan_parquet(str(path), glob=False, hive_partitioning=False)
                .select(pl.len())
                .collect()
                .item()
            )
    return os.path.getsize(path) / (_GZIP_BYTES_PER_EDGE if zipped else _TEXT_BYTES_PER_EDGE)


def _deal(workers: Workers, paths: Sequence[PathLike], format: str) -> tuple[list[list[FileShare]], int]:
    """Sources for each piece, about even in size, and the count of parts that the graph needs."""
    sizes = [_estimate_edges(path, format) for path in paths]
    count = len(workers) * max(
        1, int(np.ceil(sum(sizes) * _WORKER_BYTES_PER_EDGE / workers.memory / len(workers)))
    )
    pieces: list[list[FileShare]] = [[] for _ in range(count)]
    loads = np.zeros(count)
    for path, size in zip(paths, sizes, strict=True):
        runs = max(1, round(size * count / max(sum(sizes), 1))) if format == "parquet" else 1
        for run in range(runs):
            pieces[lightest := int(loads.argmin())].append(
                FileShare(os.path.abspath(path), (run, runs), getattr(path, "constants", {}))
            )
            loads[lightest] += size / runs
    return [piece for piece in pieces if piece], count


@contextmanager
def _opened(source: FileShare, request: Request) -> Iterator[Table]:
    if request.format == "parquet":
        yield parquet_table(source.path, source.share).with_constants(source.constants)
    else:
        with edge_table(source.path, request.format, request.options, request.columns) as table:
            yield table.with_constants(source.constants)


def _read_piece(sources: list[FileShare], request: Request) -> _Piece:
    encoder = IdEncoder()
    edges = EdgeBuffer(request.rules)
    sink = deepcopy(request.events)
    tables = (_opened(source, request) for source in sources)
    with collecting_warnings() as messages:
        readings, _ = read_into(tables, request.columns, request.rules, encoder, edges, sink)
    check_alike(readings, "the graph")
    if request.nodes is not None and edges.count:
        encoder.encode(request.nodes)
    if encoder.dtype == pl.Object:
        raise InputError(f"{sources[0].path}: on a cluster, ids must be all text or all 64-bit integers.")
    ids, rows = encoder.finish()
    if sink is None:
        return _Piece(ids, list(edges.batches(rows)), readings, messages, None)
    sink.renumber(rows)
    return _Piece(ids, sink.batches, readings, messages, replace(sink, batches=[]))


def _report(piece: _Piece) -> _Report:
    """The sample is half nodes and half ends of edges, since parts should be even in both."""
    ends = np.concatenate(
        [np.empty(0, np.int32), *(getattr(batch, "edges", batch).sources for batch in piece.batches)]
    )
    rows = [each[:: 1 + len(each) // _SAMPLE] for each in (np.arange(len(piece.ids)), ends)]
    return _Report(
        piece.readings,
        piece.warnings,
        piece.ids.are_numerals,
        piece.ids.take(np.concatenate(rows)),
        piece.events,
    )


def _in_text_order(piece: _Piece) -> _Piece:
    ids, rows = encode(piece.ids.series, as_text=True)
    return replace(piece, ids=ids, batches=[batch.renumbered(rows) for batch in piece.batches])


def _run_of_ids(piece: _Piece, bounds: list[Any]) -> Ids:
    first, stop = (None if bound is None else piece.ids.count_before(bound) for bound in bounds)
    return Ids(piece.ids.series[first:stop])


def _merge(runs: list[Ids], as_text: bool) -> _Merged:
    encoder = IdEncoder()
    codes = [encoder.encode(run.series) for run in runs]
    ids, rows = encoder.finish(as_text=as_text)
    return _Merged(ids, [rows[each] for each in codes])


def _ids_of(merged: _Merged) -> Ids:
    return merged.ids


def _rows_for(merged: _Merged, piece: int, start: int) -> Ints:
    return merged.rows[piece] + np.int32(start)


def _renumber(piece: _Piece, runs: list[Ints]) -> list[Any]:
    rows = np.concatenate(runs)
    return [batch.renumbered(rows) for batch in piece.batches]


def _first_ids(reports: list[_Report], count: int, as_text: bool) -> list[Any]:
    """Where the parts after the first begin. None is empty."""
    ids, rows = encode(join_series([report.sample for report in reports]), as_text=as_text)
    cuts = np.unique(np.sort(rows)[np.arange(1, count) * len(rows) // count])
    return ids.take(cuts[cuts > 0]).to_list()


def number_edges(
    workers: Workers, paths: Sequence[PathLike], origin: str, request: Request
) -> tuple[PartitionedIds, list[Future], list[Reading], EventReader | None]:
    """The ids, each piece's batches by row, how the files were read, and how their further columns were."""
    sources, count = _deal(workers, paths, request.format)
    pieces = workers.each(_read_piece, sources, shared=[request])
    reports = workers.gather(workers.each(_report, pieces))
    events, agree = EventReader.agreed([each.events for each in reports]) if request.events else (None, True)
    if not agree:  # Each piece guessed the columns' kinds from its own rows.
        pieces = workers.each(_read_piece, sources, shared=[replace(request, events=events)])
        reports = workers.gather(workers.each(_report, pieces))
    readings = sorted((each for report in reports for each in report.readings), key=lambda each: each.origin)
    voice([message for report in reports for message in report.warnings])
    check_alike(readings, origin)
    filled = [(piece, report) for piece, report in zip(pieces, reports, strict=True) if len(report.sample)]
    if not filled:
        raise InputError(f"{origin} holds no edges.")
    as_text = not all(report.are_numerals for _, report in filled)
    pieces = [
        workers.submit(at, _in_text_order, piece) if as_text and report.are_numerals else piece
        for at, (piece, report) in enumerate(filled)
    ]
    bounds = pairwise([None, *_first_ids(reports, count, as_text), None])
    merged = [
        workers.submit(part, _merge, workers.each(_run_of_ids, pieces, shared=[list(pair)]), as_text)
        for part, pair in enumerate(bounds)
    ]
    ids = workers.each(_ids_of, merged)
    starts = np.cumsum([0, *workers.gather(workers.each(len, ids))])
    if starts[-1] > MAX_NODES:
        raise InputError(f"{origin} has {starts[-1]:,} nodes; the limit is {MAX_NODES:,}.")
    runs = [
        workers.each(_rows_for, merged, [at] * len(merged), starts[:-1].tolist()) for at in range(len(pieces))
    ]
    (whole := PartitionedIds(Partition(workers, starts), ids)).kinds = node_kinds(readings)
    return whole, workers.each(_renumber, pieces, runs), readings, events
