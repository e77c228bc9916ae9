"""Products of tall matrices, in fixed chunks on Suffuse's own threads.

BLAS's threads would spin beside the walk's, and would let the thread count change the last bits.
"""

import sys
import threading
from collections.abc import Iterator
from contextlib import contextmanager
from functools import cache
from typing import Any

import numpy as np

from suffuse.engine.arrays import Floats
from suffuse.engine.threads import run_tasks

_CHUNK_ROWS = 1024  # They stay in the cache, and few enough terms are summed in float32.
_MOST_PARTS = 32  # More threads could share the work, but each part holds its own sums.
_lock = threading.Lock()
_users: list[Any] = []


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
