"""Arrays that live in temporary files, for what does not fit in memory."""

import math
import mmap
import os
import tempfile
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager
from typing import IO, Any

import numpy as np
from numpy.typing import DTypeLike

from suffuse.engine.arrays import Array
from suffuse.engine.runtime.memory import fits
from suffuse.errors import InputError

_WINDOW = 2**24  # bytes of a mapped array that are resident at a time


@contextmanager
def writing_scratch() -> Iterator[None]:
    try:
        yield
    except OSError as error:
        raise InputError(
            f"Cannot write a scratch file in {tempfile.gettempdir()}: {error.strerror or error}. "
            "Set TMPDIR to a folder with more room."
        ) from error


def mapped(file: IO[bytes], dtype: DTypeLike, shape: tuple[int, ...] | None = None) -> Array:
    """The whole of a file. The mapping outlives the file object."""
    file.flush()
    mapping = mmap.mmap(file.fileno(), 0)
    return np.ndarray(shape or len(mapping) // np.dtype(dtype).itemsize, dtype, mapping)


def scratch_array(shape: tuple[int, ...], dtype: DTypeLike) -> Array:
    size = math.prod(shape) * np.dtype(dtype).itemsize
    with writing_scratch(), tempfile.TemporaryFile() as file:
        file.truncate(size)
        if hasattr(os, "posix_fallocate"):  # On a full disk, writing to a sparse mapping kills the process.
            os.posix_fallocate(file.fileno(), 0, size)
        return mapped(file, dtype, shape)


def large_empty(shape: tuple[int, ...], dtype: DTypeLike) -> Array:
    """In memory if as much again is left free."""
    size = math.prod(shape) * np.dtype(dtype).itemsize
    return np.empty(shape, dtype) if fits(2 * size) else scratch_array(shape, dtype)


def release(array: Array) -> None:
    """Hand a scratch array's pages back to the system. It reads the same afterwards."""
    if isinstance(array.base, mmap.mmap) and hasattr(mmap, "MADV_DONTNEED"):
        array.base.madvise(mmap.MADV_DONTNEED)


def windows(array: Array) -> Iterator[slice]:
    """Runs of rows that cover the array. A scratch array is released after each."""
    size = max(1, _WINDOW // max(1, array[:1].nbytes))
    for start in range(0, len(array), size):
        yield slice(start, start + size)
        release(array)


def fill_tile(whole: Array, tile: slice, part: Array) -> None:
    for rows in windows(whole):
        whole[rows, tile] = part[rows, : tile.stop - tile.start]


def joined_tiles(tiles: Sequence[slice], compute: Callable[[slice], Any]) -> Any:
    """The results for tiles of columns, side by side. Several go to a scratch array."""
    if len(tiles) == 1:
        return compute(tiles[0])
    whole = None
    for tile in tiles:
        part = compute(tile)
        whole = scratch_array((len(part), tiles[-1].stop), part.dtype) if whole is None else whole
        fill_tile(whole, tile, part)
        del part
    return whole
