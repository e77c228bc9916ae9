"""How much memory a job may take, its refusal before it starts, and temporary files for what does not fit."""

import math
import mmap
import os
import re
import tempfile
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager
from contextvars import ContextVar
from pathlib import Path
from typing import IO, Any

import numpy as np
import psutil
from numpy.typing import DTypeLike

from suffuse.engine.arrays import Array
from suffuse.engine.threads import using_threads
from suffuse.errors import InputError, show

NEGLIGIBLE = 2**26  # Fewer bytes than this are not worth asking the system about.
_limit: ContextVar[int | None] = ContextVar("memory", default=None)
_WINDOW = 2**24  # bytes of a mapped array that are resident at a time


def limit_files(root: Path, membership: Path) -> list[Path]:
    """Of the process's control groups and all above them, in v2 and v1. psutil and Dask see only the topmost."""
    lines = membership.read_text().splitlines() if os.access(membership, os.R_OK) else []
    files = []
    for _, controllers, group in (line.split(":", 2) for line in ["0::/", "0:memory:/", *lines]):
        if not controllers or "memory" in controllers.split(","):
            top, name = (root / "memory", "memory.limit_in_bytes") if controllers else (root, "memory.max")
            own = Path(group.lstrip("/"))
            files += [top / folder / name for folder in (own, *own.parents)]
    return list(dict.fromkeys(files))


_CONTAINER_LIMITS = limit_files(Path("/sys/fs/cgroup"), Path("/proc/self/cgroup"))


def parse_size(size: int | str) -> int:
    """Bytes, from a count of them or from text such as 6GB or 512 MiB."""
    found = re.fullmatch(r"\s*([0-9]{1,18}(?:[.][0-9]+)?)\s*(?:([kmgt])(i?))?b?\s*", str(size).lower())
    if found is None:
        raise InputError(f"`memory` must be a size such as 6GB or 512MiB; got {show(size)}.")
    return int(float(found[1]) * (1024 if found[3] else 1000) ** " kmgt".index(found[2] or " "))


def _resident_bytes() -> int:
    return psutil.Process().memory_info().rss


def limit_of(size: int | str | None) -> int | None:
    """The limit in bytes, if the process is still under it. None stands for the limit in force."""
    if size is None:
        return _limit.get()
    if (limit := parse_size(size)) < (held := _resident_bytes()) + NEGLIGIBLE:
        raise InputError(
            f"A memory limit of {show(size)} leaves no room: this process already holds {held / 1e9:,.2f} GB."
        )
    return limit


@contextmanager
def using_memory(limit: int | None) -> Iterator[None]:
    """Limit the whole process's resident bytes, for the work that the calling thread plans."""
    token = _limit.set(limit or _limit.get())
    try:
        yield
    finally:
        _limit.reset(token)


def free_bytes() -> int:
    stated = (path.read_text().strip() for path in _CONTAINER_LIMITS if os.access(path, os.R_OK))
    limits = [_limit.get(), *(int(text) for text in stated if text.isdigit())]
    # Buffers, compiled code and the allocators' slack are in nobody's estimate.
    left = [limit - _resident_bytes() - NEGLIGIBLE for limit in limits if limit is not None]
    return max(min([psutil.virtual_memory().available, *left]), 0)


def fits(needed: float) -> bool:
    return needed <= NEGLIGIBLE or needed <= free_bytes()


def require_memory(needed: float, job: str, advice: str = "") -> None:
    if not fits(needed):
        free = f"{free_bytes() / 1e9:,.1f} GB is free{'' if _limit.get() is None else ' under `memory`'}"
        raise InputError(f"{job} needs about {needed / 1e9:,.1f} GB of memory, and {free}. {advice}".strip())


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


@contextmanager
def running(threads: int | None, memory: int | str | None = None) -> Iterator[None]:
    """With a call's `threads` and `memory` in force."""
    with using_threads(threads), using_memory(limit_of(memory)):
        yield
