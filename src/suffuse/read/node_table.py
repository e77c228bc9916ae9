"""Typed columns with a value for each node of a graph."""

from collections.abc import Callable, Collection, Iterator, Mapping, Sequence
from dataclasses import dataclass, replace
from enum import Enum
from functools import partial
from typing import Any

import numpy as np
import polars as pl

from suffuse.engine.arrays import Floats, Ints, Mask
from suffuse.engine.threads import row_chunks, run_tasks, serial_blas
from suffuse.engine.walk import AnyBlock, Walk
from suffuse.read.columns import unused_name
from suffuse.read.values.kinds import Parsed

MATRIX = "matrix"  # the kind, and the name, of attributes that came as one
SUMMARY = "edge summary"  # stands for the parser of a column that was worked out from the edges
MOST_DIMENSIONS = 256  # More gain little in `attributes.py accuracy`, and every source pays for each.
_SPARSE_SHARE = 0.1  # A wide matrix with fewer entries is sparse, however it is stored.
_MOST_COMPARED = 256  # columns of a matrix; a wider one is no table with the label left in
_LEAST_ROWS_AT_ONCE, _MOST_CHUNKS = 2**12, 64  # Smaller runs of rows pay Python's overhead too often.


class MatrixKind(Enum):
    VECTORS = "vectors"
    COUNTS = "counts, weighted by tf-idf"
    WEIGHTS = "weights of terms"


def matrix_reading(matrix: Any) -> MatrixKind:
    is_dense = isinstance(matrix, np.ndarray)
    is_wide = matrix.shape[1] > MOST_DIMENSIONS
    if is_dense and not (is_wide and np.count_nonzero(matrix) < _SPARSE_SHARE * matrix.size):
        return MatrixKind.VECTORS
    entries = matrix[matrix != 0] if is_dense else matrix.data
    entries = entries[np.isfinite(entries)]
    if entries.min(initial=0) >= 0 and (entries == np.floor(entries)).all():
        return MatrixKind.COUNTS
    return MatrixKind.WEIGHTS if is_wide else MatrixKind.VECTORS


def _padded(values: Any, count: int) -> Any:
    if isinstance(values, pl.Series):
        return pl.concat([values, values.clear(count)])
    if values.ndim == 1:
        return np.pad(values, (0, count))
    if isinstance(values, np.ndarray):
        return np.vstack([values, np.full((count, values.shape[1]), np.nan, np.float32)])
    (values := values.copy()).resize(values.shape[0] + count, values.shape[1])
    return values


def _changed(column: Parsed, change: Callable[[Any], Any]) -> Parsed:
    return replace(
        column, values=change(column.values), listed=None if column.listed is None else change(column.listed)
    )


@dataclass(frozen=True, eq=False)
class NodeTable:
    """`described` marks the nodes that the user's table has a row for."""

    columns: dict[str, Parsed]
    described: Mask

    @classmethod
    def of_matrix(cls, matrix: Any) -> "NodeTable":
        if not getattr(
            matrix, "has_sorted_indices", True
        ):  # Sorted once, in linear time, and never in place.
            matrix = matrix.tocsc().tocsr()
        return cls({MATRIX: Parsed(MATRIX, MATRIX, matrix, MATRIX)}, np.ones(matrix.shape[0], bool))

    @classmethod
    def end_to_end(cls, tables: Sequence["NodeTable"]) -> "NodeTable":
        columns = {}
        for name, first in tables[0].columns.items():
            parts = [each.columns[name] for each in tables]
            listed = (
                None if first.listed is None else np.concatenate([np.asarray(each.listed) for each in parts])
            )
            columns[name] = replace(first, values=pl.concat([each.values for each in parts]), listed=listed)
        return cls(columns, np.concatenate([each.described for each in tables]))

    def __sizeof__(self) -> int:
        """For a cluster's workers, which hold no matrices."""
        sizes = (
            each.values.estimated_size()
            for each in self.columns.values()
            if isinstance(each.values, pl.Series)
        )
        return int(sum(sizes)) + len(self.described)

    def __len__(self) -> int:
        return len(self.described)

    def padded(self, count: int) -> "NodeTable":
        """With so many further nodes, which it does not describe."""
        columns = {name: _changed(each, partial(_padded, count=count)) for name, each in self.columns.items()}
        return NodeTable(columns, np.pad(self.described, (0, count)))

    def without(self, names: Collection[str]) -> "NodeTable | None":
        """A column of a matrix becomes zeros."""
        kept = {name: each for name, each in self.columns.items() if name not in names}
        if MATRIX in kept and names:
            values = kept[MATRIX].values
            goes = np.array([f"column {at}" in names for at in range(values.shape[1])])
            values = (
                np.where(goes, 0, values)
                if isinstance(values, np.ndarray)
                else values.multiply(~goes).tocsr()
            )
            kept[MATRIX] = replace(kept[MATRIX], values=values) if goes.any() else kept[MATRIX]
        return replace(self, columns=kept) if kept else None

    def take(self, rows: Ints | slice) -> "NodeTable":
        columns = {name: _changed(each, lambda values: values[rows]) for name, each in self.columns.items()}
        return NodeTable(columns, self.described[rows])

    def sample(self, most: int) -> "NodeTable":
        """Of the described nodes. It is random, since the kinds of node may take turns in the order of ids."""
        rows = np.flatnonzero(self.described)
        if len(rows) > most:
            rows = np.sort(np.random.default_rng(0).choice(rows, most, replace=False))
        return self if len(rows) == len(self) else self.take(rows)

    def encoded(self, walk: Walk, encode: Callable[["NodeTable"], Floats], width: int) -> AnyBlock:
        """A block with a vector for each node."""
        block = walk.empty(width)

        def fill(rows: slice) -> None:
            block[rows, :width], block[rows, width:] = encode(self.take(rows)), 0

        with serial_blas():
            run_tasks(fill, row_chunks(len(self), max(_LEAST_ROWS_AT_ONCE, len(self) // _MOST_CHUNKS)))
        return block

    def as_numbers(self) -> Iterator[tuple[str, Floats]]:
        """Each plain column, with a number for each distinct value and NaN for a gap."""
        for name, column in self.columns.items():
            values = column.values
            if not isinstance(values, pl.Series):
                if values.shape[1] <= _MOST_COMPARED:
                    dense = values.toarray() if hasattr(values, "toarray") else values
                    yield from ((f"column {at}", each) for at, each in enumerate(dense.T))
            elif column.kind not in ("vector", "text"):
                numbers = values if values.dtype.is_float() else values.hash() % 2**32
                yield name, np.where(values.is_null(), np.nan, numbers)


def with_summaries(table: NodeTable | None, summaries: Mapping[str, Floats]) -> NodeTable | None:
    """Every node has summaries, if only counts of 0."""
    if not summaries:
        return table
    columns = {
        name: Parsed(name, "number", pl.Series(each, nan_to_null=True), SUMMARY)
        for name, each in summaries.items()
    }
    own = {} if table is None else table.columns
    return NodeTable(own | columns, np.ones(len(next(iter(summaries.values()))), bool))


def merged(table: NodeTable | None, columns: Sequence[Parsed], listed: Mask) -> NodeTable | None:
    """With the columns of a further table. One fills the gaps of an earlier one of its name, unless they disagree."""
    kept = {} if table is None else dict(table.columns)
    for column in (each for each in columns if each.kind != "ignore"):
        earlier = kept.get(column.name)
        if (
            earlier
            and earlier.values.dtype == column.values.dtype
            and not (earlier.values != column.values).any()
        ):
            kept[column.name] = replace(
                earlier,
                values=earlier.values.fill_null(column.values),
                listed=listed | np.asarray(earlier.listed),
            )
        else:
            name = unused_name(column.name, kept)
            kept[name] = replace(column, name=name, listed=listed)
    return NodeTable(kept, listed if table is None else listed | table.described) if kept else None
