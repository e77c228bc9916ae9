"""Compressed files, and the limit on how far they may expand."""

import gzip
import io
import lzma
import zipfile
from collections.abc import Callable
from itertools import chain
from typing import IO, Any

from suffuse.errors import InputError, show_some

CODECS = {
    "gz": "gzip",
    "bz2": "bz2",
    "xz": "xz",
    "zst": "zstd",
    "zip": "zip",
}  # by extension, as fsspec names them
# Edge lists shrink 3 to 10 times, and GraphML up to 50. Only what is large and shrinks far more is refused.
FREE_EXPANSION, MOST_RATIO = 2**27, 250
_PROBE, _READ_AHEAD = 2**20, 2**21  # bytes unpacked at once; the most that a codec reads before it needs them
_GZIP_MAGIC = b"\x1f\x8b"


def check_expansion(size: int, packed: int, origin: str) -> None:
    if size > max(FREE_EXPANSION, MOST_RATIO * packed):
        raise InputError(
            f"{origin} expands to over {FREE_EXPANSION >> 20} MiB and over {MOST_RATIO} times its own size, which is "
            "the limit. If it is sound, unpack it first, or save it in another format."
        )


class _Counted(io.RawIOBase):
    """Reads from another stream, and reports the count of bytes so far."""

    def __init__(self, stream: Any, origin: str, watch: Callable[[int], None] = lambda count: None) -> None:
        self._stream = stream
        self._origin = origin
        self._watch = watch
        self._count = 0

    def readable(self) -> bool:
        return True

    def tell(self) -> int:
        return self._count

    def readinto(self, buffer: Any) -> int:
        try:
            size = self._stream.readinto(buffer)
        except Exception as error:  # Each codec has its own.
            raise InputError(f"Cannot read {self._origin}: {error}.") from error
        self._count += size
        self._watch(self._count)
        return size


class _XzStreams(io.RawIOBase):
    """The format allows zeros between its streams, where the standard library's reader stops without a word."""

    def __init__(self, packed: Any) -> None:
        self._packed, self._decoder = packed, lzma.LZMADecompressor()

    def readinto(self, buffer: Any) -> int:
        while True:
            if self._decoder.eof:
                chunks = chain([self._decoder.unused_data], iter(lambda: self._packed.read(_PROBE), b""))
                if not (data := next(filter(None, (each.lstrip(b"\0") for each in chunks)), b"")):
                    return 0
                self._decoder = lzma.LZMADecompressor()
            elif (
                not (data := self._packed.read(_PROBE) if self._decoder.needs_input else b"")
                and self._decoder.needs_input
            ):
                raise EOFError("the file ends before its last stream does")
            if found := self._decoder.decompress(data, len(buffer)):
                buffer[: len(found)] = found
                return len(found)


def only_member(archive: Any, origin: str) -> str:
    """The one file in a zip, which is a path or a stream. Finder's hidden files do not count."""
    try:
        with zipfile.ZipFile(archive) as opened:
            names = [name for name in opened.namelist() if name.rpartition("/")[2][:1] not in ("", ".")]
    except (zipfile.BadZipFile, NotImplementedError, ValueError) as error:
        raise InputError(f"Cannot read {origin}: {error}.") from error
    if len(names) != 1:
        raise InputError(
            f"{origin} must hold one file; it holds {show_some(names) or 'none'}. Unpack it first."
        )
    return names[0]


def _opener(codec: str) -> Any:
    if codec == "gzip":  # the usual one; importing fsspec takes as long as a small job
        return gzip.open
    from fsspec.compression import compr

    return compr[codec]


def _unpacking(packed: Any, codec: str, origin: str) -> io.BufferedReader:
    member = {"filename": only_member(packed, origin)} if codec == "zip" else {}
    try:
        unpacked = _XzStreams(packed) if codec == "xz" else _opener(codec)(packed, mode="rb", **member)
    except (
        zipfile.BadZipFile,
        RuntimeError,
        ValueError,
    ) as error:  # such as a password, or an unknown method
        raise InputError(f"Cannot read {origin}: {error}.") from error
    return io.BufferedReader(
        _Counted(unpacked, origin, lambda size: check_expansion(size, packed.tell(), origin)), _PROBE
    )


def decompressed(stream: Any, extension: str, origin: str) -> IO[bytes]:
    """By the last `extension`; but gzip by its first bytes, so that it can come from stdin."""
    is_gzip = stream.peek(2)[:2] == _GZIP_MAGIC
    if not is_gzip and (extension == "gz" or extension not in CODECS):
        return stream
    codec = CODECS["gz" if is_gzip else extension]
    if not stream.seekable():
        return _unpacking(_Counted(stream, origin), codec, origin)
    # A parser may be a thousand times slower than this, so a file that starts suspiciously is followed up first.
    start, probe = stream.tell(), _unpacking(stream, codec, origin)
    while probe.read(_PROBE) and probe.tell() > MOST_RATIO * (stream.tell() - _READ_AHEAD):
        pass
    stream.seek(start)
    return _unpacking(stream, codec, origin)


def compressing(stream: IO[bytes], extension: str) -> Any:
    if extension == "gz":  # With no name and no time, the same table gives the same bytes.
        return gzip.GzipFile("", "wb", 6, stream, mtime=0)
    return _opener(CODECS[extension])(stream, mode="wb")
