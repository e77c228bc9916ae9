"""Array types, and allocation on cache-line boundaries."""

from typing import Any, TypeAlias

import numpy as np
from numpy.typing import DTypeLike, NDArray

from suffuse.errors import check_count

Array: TypeAlias = NDArray[Any]
Floats: TypeAlias = NDArray[np.floating[Any]]
Ints: TypeAlias = NDArray[np.integer[Any]]
Mask: TypeAlias = NDArray[np.bool_]

CACHE_LINE = 64  # bytes
FLOAT32_BYTES = 4
FLOAT64_BYTES = 8
_SHORT_ROW = 64


def aligned_empty(rows: int, width: int, dtype: DTypeLike) -> Floats:
    size = rows * width * np.dtype(dtype).itemsize
    memory = np.empty(size + CACHE_LINE, np.uint8)
    skip = -memory.ctypes.data % CACHE_LINE
    return memory[skip : skip + size].view(dtype).reshape(rows, width)


def run_starts(ordered: Array) -> Mask:
    """Mark the first of each run of equal values."""
    starts = np.ones(len(ordered), bool)
    np.not_equal(ordered[1:], ordered[:-1], out=starts[1:])
    return starts


def nonzero_rows(matrix: Array) -> Mask:
    return (matrix != 0) @ np.ones(matrix.shape[1], bool)  # `any` is slow along short rows.


def inverse_lengths(matrix: Floats) -> Floats:
    """One over each row's length, and 0 for a row of zeros."""
    lengths = np.sqrt(np.einsum("ij,ij->i", matrix, matrix))
    return np.divide(1, lengths, out=lengths, where=lengths > 0)


def unit_rows(matrix: Floats) -> Floats:
    return matrix * inverse_lengths(matrix)[:, None]


def row_shares(scores: Floats) -> Floats:
    """Scale the last axis to sum 1, ignoring negative entries; rows without mass stay zero."""
    positive = np.maximum(scores, 0)
    totals = np.einsum("...c->...", positive)[..., None]  # On short rows it is far faster than a sum.
    positive /= np.where(totals > 0, totals, 1)
    return positive


def row_maxima(matrix: Floats) -> Floats:
    """Give the largest along the last axis. On short rows, NumPy spends most of its time between them."""
    if matrix.ndim != 2 or not 0 < matrix.shape[1] <= _SHORT_ROW:
        return matrix.max(axis=-1)
    return np.ascontiguousarray(matrix.T).max(axis=0)


def rank_shares(values: Array, ordered: Array) -> Floats:
    """The share of the rising array `ordered` that lies below each value, a tie counting half."""
    order = np.argsort(values, axis=None)  # Searches in rising order are several times as fast.
    rising, shares = np.ravel(values)[order], np.empty(len(order))
    shares[order] = np.searchsorted(ordered, rising, "left") + np.searchsorted(ordered, rising, "right")
    return shares.reshape(np.shape(values)) / (2 * max(1, len(ordered)))


def evenly(count: int, most: int) -> Ints:
    """At most `most` positions below `count`, evenly spread."""
    return np.arange(0, count, -(-count // most) or 1)


def is_geometric(value: Any) -> bool:
    return getattr(value, "edge_index", None) is not None


def is_tensor(value: Any) -> bool:
    return hasattr(value, "detach") and not is_geometric(value) and hasattr(value, "layout")


def as_array(value: Any) -> Any:
    """A tensor's values, for NumPy or SciPy; anything else as it is."""
    if not is_tensor(value):
        return value
    value = value.detach().cpu()
    # NumPy has no bfloat16.
    value = value.float() if value.is_floating_point() and value.element_size() < 4 else value
    if "sparse" not in str(value.layout):
        return value.numpy()
    from scipy.sparse import coo_array

    entries = value.to_sparse_coo().coalesce()
    return coo_array((entries.values().numpy(), tuple(entries.indices().numpy())), shape=tuple(value.shape))


def random_generator(seed: int) -> np.random.Generator:
    check_count("seed", seed, least=0)
    return np.random.default_rng(seed)
