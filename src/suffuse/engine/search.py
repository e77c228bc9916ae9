"""Self-loops, connected components and breadth-first search on CSR arrays."""

import numpy as np

from suffuse.engine.arrays import Ints
from suffuse.engine.compiling import kernel


@kernel
def count_loops(indptr: Ints, indices: Ints) -> int:
    loops = 0
    for row in range(len(indptr) - 1):
        for edge in range(indptr[row], indptr[row + 1]):
            loops += indices[edge] == row
    return loops


@kernel
def _root(parent: Ints, node: int) -> int:
    while parent[node] != node:
        parent[node] = parent[parent[node]]
        node = parent[node]
    return node


@kernel
def _join(indptr: Ints, indices: Ints, parent: Ints, skipped: int, most: int) -> None:
    for row in range(len(parent)):
        if parent[row] == skipped:
            continue
        for edge in range(indptr[row], min(indptr[row + 1], indptr[row] + most)):
            first = _root(parent, row)
            second = _root(parent, np.int64(indices[edge]))
            parent[max(first, second)] = min(first, second)
    for row in range(len(parent)):
        parent[row] = parent[parent[row]]


@kernel
def join_block(indptr: Ints, indices: Ints, first_row: int, first_column: int, parent: Ints) -> None:
    """Add a block of a larger matrix to a forest in which each component's root is its first row."""
    for row in range(len(indptr) - 1):
        for edge in range(indptr[row], indptr[row + 1]):
            first = _root(parent, first_row + row)
            second = _root(parent, first_column + indices[edge])
            parent[max(first, second)] = min(first, second)


@kernel
def join_forests(parent: Ints, other: Ints) -> None:
    """Add another such forest, and point every row at its root."""
    for row in range(len(parent)):
        first = _root(parent, row)
        second = _root(parent, np.int64(other[row]))
        parent[max(first, second)] = min(first, second)
    for row in range(len(parent)):
        parent[row] = parent[parent[row]]


def connected_components(indptr: Ints, indices: Ints) -> Ints:
    """Number the components of a symmetric graph, in the order of their first rows.

    Two edges a node nearly always assemble the giant component, whose rows can then be skipped:
    an edge that leaves it is also seen from its other end.
    """
    rows = np.arange(len(indptr) - 1, dtype=np.int32)
    parent = rows.copy()
    _join(indptr, indices, parent, -1, 2)
    giant = int(np.bincount(parent[:: 1 + len(rows) // 4096], minlength=1).argmax())
    _join(indptr, indices, parent, giant, len(indices))
    return (np.cumsum(parent == rows, dtype=np.int32) - 1)[parent]


@kernel
def _search_outwards(indptr: Ints, indices: Ints, origin: Ints, queue: Ints, size: int, rise: int) -> None:
    head = 0
    while head < size:
        node = queue[head]
        head += 1
        for edge in range(indptr[node], indptr[node + 1]):
            if origin[indices[edge]] < 0:
                origin[indices[edge]] = origin[node] + rise
                queue[size] = indices[edge]
                size += 1


def _spread_marks(indptr: Ints, indices: Ints, sources: Ints, marks: Ints, rise: int) -> Ints:
    origin = np.full(len(indptr) - 1, -1, np.int32)
    origin[sources] = marks
    queue = np.empty_like(origin)
    queue[: len(sources)] = sources
    _search_outwards(indptr, indices, origin, queue, len(sources), rise)
    return origin


def nearest_source(indptr: Ints, indices: Ints, sources: Ints) -> Ints:
    """For each row, the source fewest edges away (the earlier source on a tie), or -1."""
    return _spread_marks(indptr, indices, sources, sources, 0)


def hop_distances(indptr: Ints, indices: Ints, sources: int | Ints) -> Ints:
    """For each row, the fewest edges from any source, or -1."""
    return _spread_marks(indptr, indices, np.atleast_1d(sources), np.array([0]), 1)


@kernel
def _cross_borders(
    indptr: Ints, indices: Ints, owners: Ints, hops: Ints, others: Ints, lengths: Ints
) -> None:
    for row in range(len(owners)):
        owner = owners[row]
        for edge in range(indptr[row], indptr[row + 1] if owner >= 0 else 0):
            end = indices[edge]
            if owners[end] != owner and (others[owner] < 0 or hops[row] + 1 + hops[end] < lengths[owner]):
                others[owner], lengths[owner] = owners[end], hops[row] + 1 + hops[end]


def nearest_other_source(indptr: Ints, indices: Ints, sources: Ints) -> tuple[Ints, Ints]:
    """For each source, the position of the nearest other one and the edges to it, or -1.

    The path to it leaves the nodes nearest the one for those nearest the other, so one search finds them all.
    """
    owners = _spread_marks(indptr, indices, sources, np.arange(len(sources)), 0)
    others, lengths = np.full((2, len(sources)), -1)
    _cross_borders(indptr, indices, owners, hop_distances(indptr, indices, sources), others, lengths)
    return others, lengths


@kernel
def _bisect_rows(indptr: Ints, indices: Ints, rows: Ints, columns: Ints, found: Ints) -> None:
    for pair in range(len(rows)):
        low, high = indptr[rows[pair]], indptr[rows[pair] + 1]
        while low < high:
            middle = (low + high) // 2
            if indices[middle] < columns[pair]:
                low = middle + 1
            else:
                high = middle
        found[pair] = low if low < indptr[rows[pair] + 1] and indices[low] == columns[pair] else -1


def find_entries(indptr: Ints, indices: Ints, rows: Ints, columns: Ints) -> Ints:
    """The position in `indices` of each pair of row and column, or -1."""
    found = np.empty(len(rows), np.int64)
    _bisect_rows(indptr, indices, rows.astype(np.int64), columns.astype(np.int64), found)
    return found
