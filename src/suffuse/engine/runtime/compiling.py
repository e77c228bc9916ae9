"""The one way that Suffuse compiles a kernel."""

import os
import zlib
from collections.abc import Callable
from contextlib import suppress
from functools import cache
from pathlib import Path
from typing import Any

from numba import njit
from numba.core import event
from numba.core.caching import FunctionCache

from suffuse.progress import reporter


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
    return zlib.crc32(Path(path).read_bytes()) if os.path.isfile(path) else 0


def kernel(function: Callable[..., Any]) -> Any:
    """Compile on first use, without the GIL, and cache on disk where a folder is writable.

    Numba's cache ignores edits in other files, so a kernel calls only what its own file defines, and `prefetch`.
    """
    # Numba writes its index before the code. Under a new name for each edit, a failed write cannot revive old code.
    function.__qualname__ += f"_{_checksum(function.__code__.co_filename):08x}"
    compiled = njit(nogil=True, error_model="numpy", no_cfunc_wrapper=True)(function)
    with suppress(RuntimeError):
        compiled._cache = _ForgivingCache(function)
    return compiled


class _CompileListener(event.Listener):
    def on_start(self, happening: Any) -> None:
        reporter.get().compiling()

    def on_end(self, happening: Any) -> None:
        """Numba requires both hooks."""


event.register("numba:compile", _CompileListener())
