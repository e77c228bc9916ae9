"""Cache blocking: a step in several passes, each of which gathers from one stripe of the nodes.

A row's sum goes on where the last stripe left it, in the same order, so the result has the same bits.
Whether stripes pay depends on the graph and the cache, and can therefore be settled by the clock.
"""

import mmap
from collections.abc import Iterator
from contextlib import contextmanager
from time import perf_counter
from typing import Any, NamedTuple

import numpy as np

from suffuse.engine.arrays import Floats, Ints
from suffuse.engine.compiling import kernel
from suffuse.engine.memory import fits
from suffuse.engine.threads import run_ranges
from suffuse.engine.walk_kernels import RUN

STRIPE_BYTES = 2**24  # about half of a last-level cache; `walk.py` times stripes
_LEAST_ENTRIES = 3  # of a row in a stripe, on average; with fewer, the extra passes cost more than they save


class Rows(NamedTuple):
    indptr: Ints
    indices: Ints
    weights: Floats | None


def stripe_count(n_rows: int, n_entries: int, source_bytes: int) -> int:
    """1 where stripes are not worth a trial."""
    count = -(-source_bytes // STRIPE_BYTES)
    return count if 3 <= count <= min(16, n_entries // max(1, _LEAST_ENTRIES * n_rows)) else 1


@kernel
def _count(indptr: Ints, indices: Ints, bounds: Ints, pointers: Ints, first: int, stop: int) -> None:
    for row in range(first, stop):
        entries, taken = indices[indptr[row] : indptr[row + 1]], np.int32(0)
        # A long row is summed in runs, so all of it goes to the last stripe.
        for stripe in range(len(bounds) if len(entries) <= RUN else 0):
            below, bound = np.int32(0), bounds[stripe]
            for entry in range(len(entries)):
                below += np.int32(entries[entry] < bound)
            pointers[stripe, row + 1], taken = below - taken, below
        pointers[-1, row + 1] = len(entries) - taken


@kernel
def _deal(indptr: Ints, values: Any, pointers: Ints, dealt: Any, first: int, stop: int) -> None:
    for row in range(first, stop):
        entry = np.uint64(indptr[row])
        for stripe in range(len(pointers)):
            for place in range(pointers[stripe, row], pointers[stripe, row + 1]):
                dealt[np.uint64(place)] = values[entry]
                entry += np.uint64(1)


def cut_stripes(rows: Rows, n_sources: int, count: int) -> list[Rows]:
    n_nodes, work = len(rows.indptr) - 1, len(rows.indices)
    bounds = (np.arange(1, count) * n_sources // count).astype(np.int32)
    pointers = np.zeros((count, n_nodes + 1), np.int64)
    run_ranges(lambda *span: _count(rows.indptr, rows.indices, bounds, pointers, *span), n_nodes, work=work)
    np.cumsum(pointers.ravel(), out=pointers.ravel())

    def deal(values: Any) -> Any:
        dealt = np.empty(len(values), values.dtype)
        run_ranges(lambda *span: _deal(rows.indptr, values, pointers, dealt, *span), n_nodes, work=work)
        return dealt

    indices = deal(rows.indices)
    weights = None if rows.weights is None else deal(rows.weights)
    return [Rows(indptr, indices, weights) for indptr in pointers]


class StripeTrial:
    """Times two steps whole and two in stripes, and keeps the faster way. A race only skews the timing."""

    def __init__(self, rows: Rows, count: int) -> None:
        self._whole, self._count = [rows], count
        self._passes, self._seconds = self._whole, list[float]()

    @contextmanager
    def passes(self, source: Floats, target: Floats, n_columns: int) -> Iterator[list[Rows]]:
        """The matrices to walk in turn. The time that the `with` block takes is put down to `n_columns`."""
        if self._count == 1 or len(self._seconds) >= 4:
            yield self._passes
            return
        size = sum(each.nbytes for each in self._whole[0] if each is not None)
        if len(self._seconds) == 2 and fits(4 * (size + source.nbytes)):
            self._passes = cut_stripes(self._whole[0], len(source), self._count)
        # The first touch of fresh memory can cost more than stripes save, and must stay off the clock.
        pages = target.view(np.uint8).ravel()[:: mmap.PAGESIZE]
        run_ranges(
            lambda first, stop: np.bitwise_or(own := pages[first:stop], 0, out=own),
            len(pages),
            work=target.size,
        )
        start = perf_counter()
        yield self._passes
        self._seconds.append((perf_counter() - start) / n_columns)
        if len(self._seconds) == 4 and min(self._seconds[:2]) < min(self._seconds[2:]):
            self._passes = self._whole
