"""From unweighted arcs to sorted, distinct rows, on all threads.

Arcs are dealt into buckets of neighbouring rows. A bucket then fits the cache, where a radix sort is quick.
"""

from typing import NamedTuple

import numpy as np

from suffuse.engine.adjacency import Adjacency
from suffuse.engine.arrays import Ints
from suffuse.engine.compiling import kernel
from suffuse.engine.threads import row_chunks, run_ranges, run_tasks

_BUCKET_ARCS = 2**15  # With their spare copy they fill half a megabyte of cache.
_MOST_BUCKETS = 2**12  # Dealing to more places at once would itself leave the cache.
_PIECE_ARCS = 2**19  # Fewer share out more evenly; more keep the table of counts small.
_DIGIT = 11  # bits; a digit's counts stay in the first cache


class Arcs(NamedTuple):
    sources: Ints
    targets: Ints


@kernel
def _count(sources: Ints, first: int, stop: int, shift: int, counts: Ints) -> None:
    for source in sources:
        if first <= source < stop:
            counts[(source - first) >> shift] += 1


@kernel
def _deal(
    sources: Ints, targets: Ints, first: int, stop: int, shift: int, width: int, cursors: Ints, keys: Ints
) -> None:
    """A key is the row within its bucket, above `width` bits of column."""
    for arc in range(len(sources)):
        if first <= sources[arc] < stop:
            row = np.int64(sources[arc] - first)
            keys[cursors[row >> shift]] = (row & ((1 << shift) - 1)) << width | targets[arc]
            cursors[row >> shift] += 1


@kernel
def _sort_distinct(keys: Ints, spare: Ints, places: Ints, bits: int, width: int, row_sizes: Ints) -> int:
    """Leave the distinct keys' columns at the front, in order, and return their count."""
    source, target, digit = keys, spare, np.uint64(len(places) - 1)
    for low in range(0, bits, _DIGIT):
        for value in range(len(places)):
            places[value] = 0
        for key in source:
            places[np.uint64(key >> low) & digit] += 1
        total = 0
        for value in range(len(places)):
            places[value], total = total, total + places[value]
        for key in source:
            slot = np.uint64(key >> low) & digit
            target[np.uint64(places[slot])] = key
            places[slot] += 1
        source, target = target, source
    size, last = 0, -1
    for key in source:
        if key != last:
            row_sizes[key >> width] += 1
            keys[size] = key & ((1 << width) - 1)
            size, last = size + 1, key
    return size


def sorted_rows(n_nodes: int, span: range, arcs: list[Arcs]) -> Adjacency:
    """The rows in `span`. The list is emptied, to free memory on the way."""
    n_arcs = sum(len(each.sources) for each in arcs)
    width = n_nodes.bit_length()
    shift = (len(span) // min(_MOST_BUCKETS, 1 + n_arcs // _BUCKET_ARCS)).bit_length()
    pieces = [
        Arcs(sources[run], targets[run])
        for sources, targets in arcs
        for run in row_chunks(len(sources), _PIECE_ARCS)
    ]
    arcs.clear()
    counts = np.zeros((len(pieces) + 1, (len(span) >> shift) + 1), np.int64)
    run_tasks(
        lambda at: _count(pieces[at].sources, span.start, span.stop, shift, counts[at + 1]),
        range(len(pieces)),
    )
    bounds = np.append(0, np.cumsum(counts.sum(axis=0)))
    cursors = bounds[:-1] + np.cumsum(counts, axis=0)
    keys = np.empty(bounds[-1], np.int64)
    run_tasks(
        lambda at: _deal(*pieces[at], span.start, span.stop, shift, width, cursors[at], keys),
        range(len(pieces)),
    )
    pieces.clear()
    indptr = np.zeros(len(span) + 1, np.int64)
    kept = np.zeros(len(bounds), np.int64)

    def sort(first: int, stop: int) -> None:
        spare = np.empty(np.diff(bounds[first : stop + 1]).max(), np.int64)
        places = np.empty(2**_DIGIT, np.int64)
        for bucket in range(first, stop):
            own, row_sizes = keys[bounds[bucket] : bounds[bucket + 1]], indptr[1 + (bucket << shift) :]
            kept[bucket + 1] = _sort_distinct(own, spare[: len(own)], places, shift + width, width, row_sizes)

    run_ranges(sort, len(bounds) - 1, work=n_arcs)
    starts, indices = np.cumsum(kept), np.empty(kept.sum(), np.int32)

    def gather(first: int, stop: int) -> None:
        for bucket in range(first, stop):
            indices[starts[bucket] : starts[bucket + 1]] = keys[bounds[bucket] :][: kept[bucket + 1]]

    run_ranges(gather, len(bounds) - 1, work=n_arcs)
    return Adjacency(np.cumsum(indptr, out=indptr), indices)
