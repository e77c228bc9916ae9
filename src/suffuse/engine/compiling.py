"""The one way that Suffuse compiles a kernel.

Asking for memory ahead of its use, so that a kernel's cache misses overlap.

Numba's cache ignores edits in this file: after one, delete the `__pycache__` folders of its users.
"""

import os
import zlib
from collections.abc import Callable
from contextlib import suppress
from functools import cache
from pathlib import Path
from typing import Any

import numba
from llvmlite import ir
from numba import njit, types
from numba.core import cgutils, event
from numba.core.caching import FunctionCache
from numba.extending import intrinsic

from suffuse.progress import reporter

_I32 = ir.IntType(32)


class _ForgivingCache(FunctionCache):
    """A damaged entry is compiled again, and one that cannot be saved is done without. `cache=True` raises on both."""

    def load_overload(self, signature: Any, context: Any) -> Any:
        try:
            return super().load_overload(signature, context)
        except Exception:  # Unpickling damaged bytes can raise anything.
            with suppress(OSError):
                self.flush()
            return None

    def save_overload(self, signature: Any, result: Any) -> None:
        with suppress(Exception):
            super().save_overload(signature, result)


@cache
def _checksum(path: str) -> int:
    source = Path(path).read_bytes() if os.path.isfile(path) else b""
    return zlib.crc32(source + numba.__version__.encode())


def kernel(function: Callable[..., Any], **options: bool) -> Any:
    """Compile on first use, without the GIL, and cache on disk where a folder is writable.

    Numba's cache ignores edits in other files, so a kernel calls only what its own file defines, and `prefetch`.
    """
    # Numba writes its index before the code. A new name for each edit or upgrade keeps a failed write from reviving
    # old code.
    function.__qualname__ += f"_{_checksum(function.__code__.co_filename):08x}"
    compiled = njit(nogil=True, error_model="numpy", no_cfunc_wrapper=True, **options)(function)
    with suppress(RuntimeError):
        compiled._cache = _ForgivingCache(function)
    return compiled


def lean_kernel(function: Callable[..., Any]) -> Any:
    """Compile a kernel that makes no array. It counts no references, which can be most of the work on rows."""
    return kernel(function, _nrt=False, forceinline=True)


class _CompileListener(event.Listener):
    def on_start(self, happening: Any) -> None:
        reporter.get().compiling()

    def on_end(self, happening: Any) -> None:
        """Numba requires both hooks."""


event.register("numba:compile", _CompileListener())


def emit_prefetch(builder: Any, pointer: Any, locality: int) -> None:
    """`locality` runs from 0, for a line that is read once, to 3, for one to keep in every cache."""
    line = builder.bitcast(pointer, cgutils.voidptr_t)
    signature = ir.FunctionType(ir.VoidType(), [cgutils.voidptr_t, _I32, _I32, _I32])
    function = cgutils.get_or_insert_function(builder.module, signature, "llvm.prefetch.p0")
    builder.call(function, [line, _I32(0), _I32(locality), _I32(1)])


@intrinsic
def prefetch(typing: Any, array: Any, place: Any) -> Any:
    """Ask for the cache line of a contiguous array's item. A place past its end does no harm."""

    def generate(context: Any, builder: Any, signature: Any, arguments: Any) -> None:
        data = context.make_array(array)(context, builder, arguments[0]).data
        emit_prefetch(builder, builder.gep(data, [arguments[1]]), 3)

    return types.void(array, types.intp), generate
