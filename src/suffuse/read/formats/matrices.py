"""Matrix Market, SciPy `.npz` and MATLAB `.mat`, through SciPy."""

import io
import re
from typing import Any

import numpy as np
import polars as pl

from suffuse.engine.limits import check_node_count
from suffuse.errors import InputError, show, show_some
from suffuse.graph.matrices import checked_matrix
from suffuse.read.files import PathLike, content_of, origin_of, parsing

_GROWTH = 8  # Checking and parsing hold about this many copies of a file.
_INTEGER = r"[+-]?\d+"
_REAL = r"[+-]?(?i:(\d+\.?\d*|\.\d+)(e[+-]?\d+)?|nan|inf(inity)?)"


def _check_entries(data: bytes, layout: str, field: str, origin: str) -> None:
    """SciPy reads a number up to its first odd character, so that 2,5 would pass for 2."""
    lines = pl.Series([data]).cast(pl.String).str.split("\n")[0]
    place = r"\d+\s+\d+" if layout == "coordinate" else ""
    entry = (
        place
        if field == "pattern"
        else place + (r"\s+" if place else "") + (_INTEGER if field == "integer" else _REAL)
    )
    size_line = (~lines.str.contains(r"^\s*(%|$)")).arg_true()[0]
    faults = (~lines[size_line + 1 :].str.contains(rf"^\s*({entry}\s*)?$")).arg_true()
    if len(faults):
        line = size_line + 1 + faults[0]
        raise InputError(f"{origin}, line {line + 1}: {show(lines[line].strip())} is not a {field} entry.")


def load_matrix_market(path: PathLike) -> tuple[Any, bool]:
    """The matrix, and whether it is only a pattern."""
    from scipy.io import mminfo, mmread

    origin = origin_of(path)
    data = (
        content_of(path, _GROWTH).removeprefix(b"\xef\xbb\xbf").replace(b"\r\n", b"\n").replace(b"\r", b"\n")
        + b"\n"
    )
    if data.startswith(b"%MatrixMarket"):
        # networkrepository.com drops one % from the banner, and may put one before the size.
        data = re.sub(rb"\A(.*\n)%+ *(\d+ \d+ \d+ *\n)", rb"\1\2", b"%" + data)
    with parsing(path, "Matrix Market"):
        rows, columns, entries, layout, field, symmetry = mminfo(io.BytesIO(data))
        check_node_count(max(rows, columns), origin=origin)
        if entries > len(data):
            raise InputError(f"{origin} declares {entries:,} entries, more than a file of its size can hold.")
        if rows != columns or not rows or field == "complex":
            raise InputError(f"{origin} must be a real square matrix; it is {field}, {rows} by {columns}.")
        _check_entries(data, layout, field, origin)
        if (
            layout != "coordinate"
            and symmetry != "general"
            and len(data.split(b"\n")) > entries + data.count(b"%") + 4
        ):
            raise InputError(f"{origin} holds more entries than it declares.")
        return mmread(io.BytesIO(data)), field == "pattern"


def load_npz(path: PathLike) -> Any:
    from scipy.sparse import load_npz

    with parsing(path, "SciPy sparse .npz"):
        return load_npz(io.BytesIO(content_of(path)))


def _mat_variables(path: PathLike) -> dict[str, Any]:
    from scipy.io import loadmat

    with parsing(path, "MATLAB (version 7 or older)"):
        variables = loadmat(io.BytesIO(content_of(path)))
    return {name: value for name, value in variables.items() if not name.startswith("__")}


def load_mat(path: PathLike) -> Any:
    variables = _mat_variables(path)
    square = [
        name for name, value in variables.items() if value.ndim == 2 and value.shape[0] == value.shape[1] > 1
    ]
    if "network" not in variables and len(square) != 1:
        raise InputError(
            f"{origin_of(path)} needs a matrix named 'network', or just one square matrix. "
            f"It holds: {show_some(variables, 20) or 'nothing'}."
        )
    return variables["network" if "network" in variables else square[0]]


def load_mat_labels(path: PathLike, name: str | None) -> pl.DataFrame:
    """A matrix of nodes by classes, or one vector of classes."""
    variables, name = _mat_variables(path), name or "group"
    if name not in variables:
        raise InputError(
            f"{origin_of(path)} has no variable {show(name)}. Choose `attribute` from {show_some(variables, 20)}."
        )
    group = checked_matrix(variables[name], f"{origin_of(path)}, variable {show(name)},")
    if 1 in group.shape:
        values = group.toarray().ravel()
        nodes = np.flatnonzero(np.isfinite(values))
        labels = values[nodes] if (values[nodes] % 1).any() else values[nodes].astype(np.int64)
    else:
        nodes, labels = group.nonzero()
    return pl.DataFrame({"node": nodes, "label": labels})
