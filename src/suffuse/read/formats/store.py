"""The `.suffuse` store: a graph's own arrays, mapped into memory where they lie.

Version 1, little-endian: the header below, then int64 row pointers, int32 indices, float64 weights if
there are any, and the ids as an Arrow IPC stream. Each part starts at a multiple of 64 bytes.
"""

import os
import struct
import zlib
from typing import IO, Any

import numpy as np
import polars as pl

from suffuse.engine.adjacency import Adjacency
from suffuse.engine.limits import MAX_NODES
from suffuse.engine.threads import run_tasks
from suffuse.errors import InputError
from suffuse.graph.graph import Graph
from suffuse.graph.ids import Ids
from suffuse.graph.matrices import check_compressed
from suffuse.read.files import STDIO, PathLike, open_bytes, origin_of, parsing, read_whole

VERSION = 1
_MAGIC = b"\x89SUFFUSE"
# Magic, version, directed, the four parts' sizes in bytes, their CRC-32s, and the CRC-32 of all that.
_HEADER = struct.Struct("<8sII4Q4I")
_CHECK = struct.Struct("<I")
_ALIGNMENT = 64  # a cache line


def _offsets(sizes: list[int]) -> list[int]:
    offsets = [2 * _ALIGNMENT]
    for size in sizes:
        offsets.append(offsets[-1] + size + -size % _ALIGNMENT)
    return offsets


def write_store(graph: Graph, stream: IO[bytes]) -> None:
    adjacency = graph.adjacency
    ids = graph.ids.series.to_frame("node").write_ipc_stream(None, compression="uncompressed").getvalue()
    weights = np.empty(0) if adjacency.weights is None else adjacency.weights
    arrays = (adjacency.indptr, adjacency.indices, weights, np.frombuffer(ids, np.uint8))
    parts: list[Any] = [np.ascontiguousarray(array).view(np.uint8) for array in arrays]
    header = _HEADER.pack(_MAGIC, VERSION, graph.directed, *map(len, parts), *run_tasks(zlib.crc32, parts))
    for part in (header + _CHECK.pack(zlib.crc32(header)), *parts):
        stream.write(part)
        stream.write(bytes(-len(part) % _ALIGNMENT))


def read_store(path: PathLike) -> Graph:
    origin = origin_of(path)
    with open_bytes(path) as stream:
        mappable = str(path) != STDIO and stream.seekable() and stream.peek()
        # Copy-on-write keeps the file safe, and the arrays writable, so that no kernel compiles twice.
        data: Any = (
            np.asarray(np.memmap(os.fspath(path), np.uint8, "c"))
            if mappable
            else np.frombuffer(bytearray(read_whole(stream, origin, 2)), np.uint8)
        )
    if len(data) < 2 * _ALIGNMENT or bytes(data[: len(_MAGIC)]) != _MAGIC:
        raise InputError(f"{origin} is not a Suffuse store, or its start is damaged.")
    _, version, directed, *fields = _HEADER.unpack_from(data)
    if version != VERSION:
        raise InputError(
            f"{origin} is damaged, or a store of version {version}; this Suffuse reads version {VERSION}."
        )
    damaged = InputError(
        f"{origin} is damaged: its contents do not match its checksums. Convert the source again."
    )
    sizes, checksums = fields[:4], fields[4:]
    offsets = _offsets(sizes)
    if _CHECK.unpack_from(data, _HEADER.size)[0] != zlib.crc32(data[: _HEADER.size]) or offsets[-1] != len(
        data
    ):
        raise damaged
    parts = [data[offset : offset + size] for offset, size in zip(offsets, sizes, strict=False)]
    if run_tasks(zlib.crc32, parts) != checksums:
        raise damaged
    with parsing(path, "Suffuse store"):
        indptr, indices, weights = (
            part.view(dtype) for part, dtype in zip(parts, ("<i8", "<i4", "<f8"), strict=False)
        )
        ids = pl.read_ipc_stream(parts[3].tobytes())["node"]
    check_compressed(indptr, indices, (len(ids), len(ids)), origin)
    if len(weights) and not (len(weights) == len(indices) and weights.min() > 0 and weights.max() < np.inf):
        raise damaged
    if not 0 < len(ids) <= MAX_NODES:
        raise damaged
    adjacency = Adjacency(indptr, indices, weights if len(weights) else None)
    return Graph(Ids(ids), adjacency, directed=bool(directed), notes=["Suffuse store"])
