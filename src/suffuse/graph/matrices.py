"""From a SciPy matrix, which is never trusted, to an adjacency matrix."""

from copy import copy
from typing import Any, Protocol, TypeAlias

import numpy as np

from suffuse.engine.adjacency import Adjacency
from suffuse.engine.arrays import Array, Ints
from suffuse.engine.compiling import kernel
from suffuse.engine.limits import check_node_count, check_weight_range, check_weights
from suffuse.engine.threads import run_ranges
from suffuse.errors import InputError
from suffuse.graph.edges import EdgeRules, adjacency_from_rows

_SAMPLED_CELLS = 2**21  # of rows, for the edges that are looked at
_MOST_SAMPLED = 2000  # edges
_CLEARLY, _ERRORS = -0.15, 3  # a correlation, and its least size in standard errors


class SparseMatrix(Protocol):
    def tocsr(self) -> Any: ...


Matrix: TypeAlias = Array | SparseMatrix
_MIX = np.uint64(0x9E3779B97F4A7C15)  # 2^64 over the golden ratio


@kernel
def _survey(indptr: Ints, indices: Ints, bits: Array, first: int, stop: int) -> tuple[int, int]:
    """Count entries out of order, and sum a hash of each entry that its mirror image cancels.

    One streaming pass then shows symmetry, where a transpose would jump round memory.
    """
    disorder, balance = 0, np.uint64(0)
    for row in range(first, stop):
        last = -1
        for edge in range(indptr[row], indptr[row + 1]):
            column: Any = np.int64(indices[edge])
            disorder += column <= last
            last = column
            mixed = np.uint64(min(row, column) << 32 | max(row, column)) * _MIX
            mixed = (mixed ^ mixed >> np.uint64(32)) * _MIX
            if len(bits):
                mixed = (mixed ^ mixed >> np.uint64(32) ^ bits[edge]) * _MIX
                mixed = (mixed ^ mixed >> np.uint64(32)) * _MIX
            balance += (mixed ^ mixed >> np.uint64(29)) * np.uint64(int(column > row) - int(column < row))
    return disorder, balance  # type: ignore[return-value]


def check_compressed(indptr: Ints, indices: Ints, shape: tuple[int, int], origin: str) -> None:
    """Refuse CSR arrays that would send a kernel out of bounds."""
    sound = len(indptr) == shape[0] + 1 and indptr[0] == 0 and indptr[-1] == len(indices)
    if not sound or (indptr[1:] < indptr[:-1]).any():
        raise InputError(f"{origin} is damaged: its row pointers do not rise from 0 to the count of entries.")
    if len(indices) and not (indices.min() >= 0 and indices.max() < shape[1]):
        raise InputError(f"{origin} is damaged: an index lies outside 0 to {shape[1] - 1}.")


def checked_matrix(matrix: Any, origin: str) -> Any:
    """The matrix as CSR or COO, after the checks that SciPy's own conversions leave out."""
    from scipy.sparse import coo_array, issparse

    if matrix.ndim != 2 or matrix.dtype.kind not in "biuf":
        raise InputError(
            f"{origin} must hold real numbers in two dimensions; it is {matrix.dtype} {matrix.shape}."
        )
    check_node_count(max(matrix.shape), origin=origin)
    if not issparse(matrix):
        return coo_array(matrix.astype(np.float64))
    if matrix.format in ("csr", "csc"):
        shape = matrix.shape if matrix.format == "csr" else matrix.shape[::-1]
        check_compressed(matrix.indptr, matrix.indices, shape, origin)
        if len(matrix.data) != len(matrix.indices):
            raise InputError(f"{origin} is damaged: its values and indices differ in number.")
        return matrix.tocsr()
    try:
        if matrix.format == "bsr":
            copy(matrix).check_format()
        entries = matrix.tocoo()
        return coo_array((entries.data, (entries.row, entries.col)), shape=matrix.shape)
    except ValueError as error:
        raise InputError(f"{origin} is damaged: {error}.") from error


def adjacency_from_matrix(
    matrix: Any, rules: EdgeRules, origin: str = "The matrix", *, base: int = 0
) -> Adjacency:
    """Messages number rows and columns from `base`."""
    matrix = checked_matrix(matrix, origin)
    n_nodes = matrix.shape[0]
    if n_nodes != matrix.shape[1] or not n_nodes:
        raise InputError(f"{origin} must be square, with at least one node; its shape is {matrix.shape}.")
    ones = not len(matrix.data) or matrix.data.min() == 1 == matrix.data.max()
    weights = None if ones or rules.unweighted else matrix.data.astype(np.float64)
    if weights is not None:

        def place(index: int) -> str:
            row, column = (int(axis[index]) + base for axis in matrix.tocoo().coords)
            return f"{origin}, row {row}, column {column}: the weight {weights[index]:g}"

        check_weights(weights, place)
    if matrix.format == "csr" and rules.duplicates != "sum" and (ones or matrix.data.all()):
        indptr = matrix.indptr.astype(np.int64)
        indices = matrix.indices.astype(np.int32)
        bits = np.empty(0, np.uint64) if weights is None else weights.view(np.uint64)
        parts = run_ranges(lambda *span: _survey(indptr, indices, bits, *span), n_nodes, work=len(indices))
        disorder, balance = map(sum, zip(*parts, strict=True))
        if not disorder and (rules.directed or balance % 2**64 == 0):
            if weights is not None:
                check_weight_range(weights)
            return Adjacency(indptr, indices, weights)
    entries = matrix.tocoo()
    kept = entries.data != 0
    values = None if rules.unweighted else entries.data[kept].astype(np.float64)
    return adjacency_from_rows(n_nodes, entries.row[kept], entries.col[kept], values, rules)


def is_complete(adjacency: Adjacency) -> bool:
    """Nearly: equal points are no distance apart."""
    return len(adjacency.indices) >= 0.9 * adjacency.n_nodes * (adjacency.n_nodes - 1)


def refuse_distances(adjacency: Adjacency, origin: str) -> None:
    """The heavier an affinity, the more alike its two ends' rows are. With distances it is the reverse."""
    if adjacency.weights is None or adjacency.n_loops:
        return
    count = np.clip(_SAMPLED_CELLS * adjacency.n_nodes // len(adjacency.indices), 100, _MOST_SAMPLED)
    entries = np.random.default_rng(0).choice(
        len(adjacency.indices), min(count, len(adjacency.indices)), replace=False
    )
    ends = np.searchsorted(adjacency.indptr, entries, "right") - 1, adjacency.indices[entries]
    matrix = adjacency.to_scipy() / adjacency.weights.max()
    weights = adjacency.weights[entries] / adjacency.weights.max()
    # Where few pairs are linked, which ones says more than how heavily.
    pattern = not is_complete(adjacency)
    first, second = (matrix[end].sign() if pattern else matrix[end] for end in ends)
    # The edge itself is in both rows, at different places, and would make any heavy edge's ends look unlike.
    own = 1 if pattern else weights**2
    lengths = np.sqrt(((first**2).sum(axis=1) - own).clip(0) * ((second**2).sum(axis=1) - own).clip(0))
    cosines = (first * second).sum(axis=1) / (lengths + 1e-12)
    if min(cosines.std(), weights.std()) < 1e-6:
        return
    if np.corrcoef(weights, cosines)[0, 1] < min(_CLEARLY, -_ERRORS / np.sqrt(len(entries))):
        raise InputError(
            f"{origin} looks like distances, but a larger weight must mean a closer tie. "
            "Turn them into affinities first, such as exp(-distance^2 / width^2). "
            "If they are affinities, give each node one with itself."
        )
