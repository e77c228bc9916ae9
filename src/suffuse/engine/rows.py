"""Mapping a function over the rows of blocks, a run of rows at a time."""

from collections.abc import Callable, Mapping
from typing import Any, NamedTuple

from suffuse.engine.arrays import Floats
from suffuse.engine.memory import release
from suffuse.engine.threads import row_chunks, run_tasks, serial_blas

Rows = Mapping[str, Floats]  # the same rows of several blocks, by name
RowFunction = Callable[[Rows], Floats]

_CELLS_AT_ONCE = 2**16  # Fewer pay Python's overhead more often; more leave the cache.
_CELLS_RESIDENT = 2**21  # of each block, between releases of scratch pages


class NodeColumns(NamedTuple):
    """The first `n_columns` of a block."""

    block: Any
    n_columns: int


def map_rows(
    function: RowFunction, columns: Mapping[str, NodeColumns], result: Floats, n_columns: int
) -> Floats:
    """Fill the first `n_columns` of `result`, and clear any others."""

    def fill(rows: slice) -> None:
        result[rows, :n_columns] = function(
            {name: block[rows, :count] for name, (block, count) in columns.items()}
        )
        result[rows, n_columns:] = 0

    widest = max(n_columns, *(each.n_columns // 4 for each in columns.values()))
    size = max(512, _CELLS_AT_ONCE // widest)
    chunks = row_chunks(len(result), size)
    with serial_blas():
        for group in row_chunks(len(chunks), max(4, _CELLS_RESIDENT // (size * widest))):
            run_tasks(fill, chunks[group])
            for array in (result, *(each.block for each in columns.values())):
                release(array)
    return result
