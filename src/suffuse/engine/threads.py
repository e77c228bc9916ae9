"""A thread pool for `nogil` kernels that is safe under callers' threads and under fork.

Products of tall matrices, in fixed chunks on Suffuse's own threads.

BLAS's threads would spin beside the walk's, and would let the thread count change the last bits.
"""

import os
import sys
import threading
from collections.abc import Callable, Iterator, Sequence
from concurrent.futures import ThreadPoolExecutor, wait
from contextlib import contextmanager
from contextvars import ContextVar, copy_context
from functools import cache
from itertools import pairwise
from threading import Event
from typing import Any, TypeVar

import numpy as np

from suffuse.engine.arrays import Floats
from suffuse.errors import SuffuseWarning, check_count, collecting_warnings, warn

Task = TypeVar("Task")
Result = TypeVar("Result")

MAX_THREADS = 1024  # More is surely a slip.
# Below this many memory accesses, waking a thread costs more than it saves.
INLINE_WORK = 400_000

_requested: ContextVar[int | None] = ContextVar("threads", default=None)
_abandoned: ContextVar[Event | None] = ContextVar("abandoned", default=None)
_pool, _spare = ThreadPoolExecutor(MAX_THREADS, "suffuse"), ThreadPoolExecutor(1, "suffuse-ahead")
_is_spare_busy = Event()
_CHUNK_ROWS = 1024  # They stay in the cache, and few enough terms are summed in float32.
_MOST_PARTS = 32  # More threads could share the work, but each part holds its own sums.
_lock = threading.Lock()
_users: list[Any] = []


def _replace_pool() -> None:
    # A forked child inherits the pool's bookkeeping but none of its threads.
    global _pool, _spare
    _pool, _spare = ThreadPoolExecutor(MAX_THREADS, "suffuse"), ThreadPoolExecutor(1, "suffuse-ahead")
    _is_spare_busy.clear()


if hasattr(os, "register_at_fork"):
    os.register_at_fork(after_in_child=_replace_pool)


@cache
def _usable_cores() -> int:
    from polars import thread_pool_size  # It follows the affinity, and a container's quota.

    return thread_pool_size()


def thread_count() -> int:
    return _requested.get() or _usable_cores()


class _AbandonedError(Exception):
    """Another thread has failed, or was interrupted."""


def stop_if_abandoned() -> None:
    """For a long task to call now and then. Only the main thread hears Ctrl-C."""
    if (abandoned := _abandoned.get()) is not None and abandoned.is_set():
        raise _AbandonedError


@contextmanager
def using_threads(count: int | None) -> Iterator[None]:
    """Set the thread count for the calling thread; None leaves it as it is."""
    if count is not None:
        check_count("threads", count, most=MAX_THREADS)
    token = _requested.set(count or _requested.get())
    try:
        yield
    finally:
        _requested.reset(token)


def run_tasks(function: Callable[[Task], Result], tasks: Sequence[Task]) -> list[Result]:
    """Map over tasks on the pool and the calling thread. Work that a task starts runs inline.

    A task sees the caller's memory limit and reporter, and its warnings come from the caller's thread.
    """
    helpers = min(thread_count() - _is_spare_busy.is_set(), len(tasks)) - 1
    if helpers < 1:
        return [function(task) for task in tasks]
    results: list[Any] = [None] * len(tasks)
    waiting, abandoned = list(reversed(range(len(tasks)))), Event()

    def drain() -> None:
        with using_threads(1):
            try:
                while (index := _pop(waiting)) is not None:
                    results[index] = function(tasks[index])
            finally:
                waiting.clear()  # After an error or Ctrl-C the other threads stop too.

    def help_out() -> list[SuffuseWarning]:
        _abandoned.set(abandoned)
        with collecting_warnings() as messages:
            drain()
        return messages

    futures = [_pool.submit(copy_context().run, help_out) for _ in range(helpers)]
    try:
        drain()
        messages = [message for future in futures if not future.cancel() for message in future.result()]
    except BaseException:
        abandoned.set()
        wait([future for future in futures if not future.cancel()])
        raise
    for message in messages:
        warn(message)
    return results


def ahead(work: Callable[[], Result], *, is_worth_it: bool = True) -> Callable[[], Result]:
    """Start work on a spare thread, and give a function that returns its result.

    On a small graph one step is too short to share out, but a whole walk can run beside other work. Whoever asks for a
    result before the work has started does it themselves.
    """
    if not is_worth_it or (threads := thread_count()) == 1:
        return cache(work)

    def run() -> Result:
        _is_spare_busy.set()
        try:
            with using_threads(1 + threads // 2):  # `run_tasks` takes one off.
                return work()
        finally:
            _is_spare_busy.clear()

    future = _spare.submit(copy_context().run, run)

    def result() -> Result:
        if future.cancel():
            return work()
        if future.running():
            _is_spare_busy.clear()  # This thread is about to wait, so the work may have its core.
        return future.result()

    return cache(result)


def _pop(waiting: list[int]) -> int | None:
    try:
        return waiting.pop()
    except IndexError:
        return None


def run_ranges(function: Callable[[int, int], Result], count: int, *, work: float) -> list[Result]:
    """Call `function(first, stop)` on ranges that cover `count` items, which cost `work` in all."""
    threads = thread_count()
    # Spare parts let a thread that the system delays hand work to the others.
    rounds = min(8, max(1, int(work // (5 * INLINE_WORK * threads))))
    parts = 1 if work < INLINE_WORK or threads == 1 else max(1, min(count, threads * rounds))
    cuts = [count * part // parts for part in range(parts + 1)]
    return run_tasks(lambda span: function(*span), list(pairwise(cuts)))


@cache
def _controller(with_scipy: bool) -> Any:
    """A scan of the loaded libraries is slow, so it is made again only when SciPy has brought a BLAS of its own."""
    from threadpoolctl import ThreadpoolController

    return ThreadpoolController()


@contextmanager
def serial_blas() -> Iterator[None]:
    """The limit is process-wide, so the first caller sets it and the last one lifts it."""
    with _lock:
        _users.append(
            _users[0]
            if _users
            else _controller("scipy.linalg" in sys.modules).limit(limits=1, user_api="blas")
        )
    try:
        yield
    finally:
        with _lock:
            limit = _users.pop()
            if not _users:
                limit.restore_original_limits()


def row_chunks(count: int, size: int = _CHUNK_ROWS) -> list[slice]:
    return [slice(start, min(start + size, count)) for start in range(0, count, size)]


def cross_products(left: Floats, *rights: Floats, weights: Floats | None = None) -> list[Floats]:
    """left' diag(weights) right for each right, summed over chunks in float64."""
    chunks = row_chunks(len(left))
    parts = min(_MOST_PARTS, len(chunks))

    def part(first: int) -> list[Floats]:
        totals = [np.zeros((left.shape[1], right.shape[1])) for right in rights]
        for rows in chunks[first::parts]:
            scaled = left[rows] if weights is None else left[rows] * weights[rows, None].astype(left.dtype)
            for total, right in zip(totals, rights, strict=True):
                total += scaled.T @ right[rows]
        return totals  # type: ignore[return-value]

    with serial_blas():
        return [np.sum(terms, axis=0) for terms in zip(*run_tasks(part, range(parts)), strict=True)]


def multiply(tall: Floats, small: Floats, out: Floats | None = None) -> Floats:
    """tall @ small, in the precision of `tall`. `out` may be `tall` itself."""
    small = np.ascontiguousarray(small, tall.dtype)
    result = np.empty((len(tall), small.shape[1]), tall.dtype) if out is None else out
    with serial_blas():
        run_tasks(lambda rows: np.matmul(tall[rows], small, out=result[rows]), row_chunks(len(tall)))
    return result


def whitener(gram: Floats, floor: float) -> Floats:
    """W with W' gram W = I, without the directions that are weaker than `floor` once columns have length 1."""
    lengths = np.sqrt(gram.diagonal())
    scale = np.divide(1, lengths, out=np.zeros_like(lengths), where=lengths > 0)
    values, vectors = np.linalg.eigh(gram * scale * scale[:, None])
    kept = values > floor * values.max(initial=0)
    return scale[:, None] * vectors[:, kept] / np.sqrt(values[kept])
