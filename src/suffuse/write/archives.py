"""Fitted results as versioned `.npz` archives: plain arrays, and one JSON description. Nothing is pickled."""

import io
import json
from typing import Any

import numpy as np

from suffuse.engine.arrays import Array
from suffuse.errors import InputError, NotSavedError
from suffuse.graph.ids import Ids, canonical_order, series_of
from suffuse.read.files import PathLike, content_of, origin_of, parsing
from suffuse.write.files import replacing

_VERSIONS = {"embedding": 1, "recommender": 1, "model": 3}  # the newest; every earlier one opens too
_DESCRIPTION = "suffuse"


def ids_as_array(ids: Ids, path: PathLike) -> Array:
    """UTF-8 JSON, since NumPy's own strings drop trailing NULs and pad every id to the longest."""
    values = ids.series.to_list()
    if not all(isinstance(value, str | int) for value in values):
        raise InputError(f"Cannot write {path}: it can hold only ids that are strings or integers.")
    return np.frombuffer(json.dumps(values).encode(), np.uint8)


def ids_of_array(array: Array) -> Ids:
    series = series_of(json.loads(array.tobytes()))
    if not np.array_equal(canonical_order(series), np.arange(len(series))):
        raise ValueError("its ids are out of order")
    return Ids(series)


def write_archive(path: PathLike, kind: str, description: dict[str, Any], arrays: dict[str, Any]) -> None:
    text = json.dumps({"kind": kind, "version": _VERSIONS[kind]} | description)
    present: dict[str, Any] = {_DESCRIPTION: np.array(text)} | {
        name: array for name, array in arrays.items() if array is not None
    }
    np.savez(content := io.BytesIO(), **present)  # A compressed stream cannot seek.
    with replacing(path) as stream:
        stream.write(content.getbuffer())


def read_archive(path: PathLike, kind: str) -> tuple[dict[str, Any], dict[str, Any]]:
    content = io.BytesIO(content_of(path))
    with parsing(path, f"Suffuse {kind}"):
        arrays = dict(np.load(content, allow_pickle=False)) if content.getvalue().startswith(b"PK") else {}
        if _DESCRIPTION not in arrays:
            raise NotSavedError(f"{origin_of(path)} is not a {kind} that Suffuse saved.")
        description = json.loads(arrays.pop(_DESCRIPTION).item())
        found = description.pop("kind"), description.pop("version")
    if found not in [(kind, version + 1) for version in range(_VERSIONS[kind])]:
        raise InputError(
            f"{origin_of(path)} holds a saved {found[0]} of version {found[1]}, not a {kind} of version "
            f"{_VERSIONS[kind]}."
            + (" A newer release of Suffuse wrote it, and is needed to read it." if found[0] == kind else "")
        )
    return description, arrays
