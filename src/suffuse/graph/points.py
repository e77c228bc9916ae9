"""Feature vectors, checked once, and seen a few rows at a time so that a mapped file is never copied whole."""

from collections.abc import Callable
from dataclasses import dataclass, replace
from typing import Any

import numpy as np

from suffuse.engine.arrays import Array, Floats, Ints, unit_rows
from suffuse.engine.limits import check_node_count
from suffuse.engine.threads import row_chunks, run_tasks
from suffuse.errors import InputError

METRICS = ("euclidean", "cosine")
_CELLS_AT_ONCE = 2**20  # bounds each thread's memory
_LARGE = 2**26  # cells; a larger float32 input is worked on as it is
_UNEVEN = 100  # the ratio of two columns' spreads at which all get one scale
_MOST_VALUE = 1e100  # Squares of larger ones could overflow when summed.


@dataclass(frozen=True)
class Space:
    """Points as (values - centre) * scale, in unit rows if `cosine`. A distance times `unit` is the user's."""

    values: Array
    centre: Floats
    scale: Floats
    unit: float
    cosine: bool

    def __len__(self) -> int:
        return len(self.values)

    @property
    def width(self) -> int:
        return self.values.shape[1]

    def chunks(self, per_row: int = 1) -> list[slice]:
        return row_chunks(len(self), max(1, _CELLS_AT_ONCE // (self.width * per_row)))

    def rows(self, selection: Ints | slice) -> Floats:
        block = np.subtract(self.values[selection], self.centre, dtype=self.centre.dtype)
        block *= self.scale
        return unit_rows(block) if self.cosine else block

    def squared_distances(self, queries: "Space", rows: Ints | slice, candidates: Ints) -> Floats:
        """From each of the queries' `rows` to its own candidates here, by differences, which lose no digits."""
        if self.cosine:
            gaps = self.rows(candidates.ravel()).reshape(*candidates.shape, -1)
            gaps -= queries.rows(rows)[:, None]
        else:
            gaps = self.values[candidates].astype(self.centre.dtype, copy=False)
            gaps -= queries.values[rows][:, None]
            gaps *= self.scale
        return np.einsum("rcd,rcd->rc", gaps, gaps)

    def holding(self, values: Array) -> "Space":
        """Other points, seen in the same way."""
        return replace(self, values=values)


def _column_moments(values: Array, place: Callable[[int, int], str], cosine: bool) -> tuple[Floats, Floats]:
    """Each column's mean and spread. On the way, refuses the first value that cannot be used."""
    origin = np.nan_to_num(values[0].astype(np.float64), posinf=0, neginf=0)

    def survey(rows: slice) -> Any:
        block = values[rows].astype(np.float64)
        if not -_MOST_VALUE < block.min() <= block.max() < _MOST_VALUE:
            row, column = np.argwhere(~(np.abs(block) < _MOST_VALUE))[0]
            fault = (
                "is missing"
                if np.isnan(block[row, column])
                else f"is {block[row, column]:g}, beyond {_MOST_VALUE:g}"
            )
            return f"{place(rows.start + row, column)}: the value {fault}. Fill it in, or drop the row."
        if cosine and not (filled := block.any(axis=1)).all():
            return f"{place(rows.start + filled.argmin(), 0)}: the whole row is zero, and has no cosine."
        block -= origin
        return block.sum(axis=0), np.einsum("ij,ij->j", block, block)

    parts = run_tasks(survey, row_chunks(len(values), max(1, _CELLS_AT_ONCE // values.shape[1])))
    if fault := next((part for part in parts if isinstance(part, str)), None):
        raise InputError(fault)
    means, squares = np.sum(parts, axis=0) / len(values)
    return origin + means, np.sqrt(np.maximum(squares - means**2, 0))


def space_of(
    values: Array,
    *,
    metric: str,
    standardize: bool | None,
    origin: str,
    place: Callable[[int, int], str],
) -> Space:
    """`place` says where a row and column lie, for messages."""
    if values.ndim != 2 or values.dtype.kind not in "biuf" or len(values) < 2 or not values.shape[1]:
        raise InputError(
            f"{origin} must hold real numbers, for two points or more; it is {values.dtype} {values.shape}."
        )
    check_node_count(len(values), origin=origin)
    cosine = metric == "cosine"
    means, spreads = _column_moments(values, place, cosine and not standardize)
    varying = spreads[spreads > 0]
    typical = np.quantile(varying, 0.5, method="lower") if len(varying) else 1.0
    if standardize is None:  # One column must not decide the distances by its unit.
        others = np.linalg.norm(np.sort(varying)[:-1])
        ratio = spreads.max() / typical
        standardize = bool(
            ratio > _UNEVEN or (len(varying) > 2 and ratio > _UNEVEN**0.5 and spreads.max() > 2 * others)
        )
    # A power of two keeps ties exact.
    unit = 1.0 if standardize else 2.0 ** np.frexp(max(spreads.max(), np.abs(means).max() * cosine))[1]
    scale = 1 / np.where(spreads > 0, spreads, 1) if standardize else np.full(len(means), 1 / unit)
    dtype = (
        np.float32
        if values.size > _LARGE and values.itemsize <= 4 and values.dtype.kind == "f"
        else np.float64
    )
    centre = means * (standardize or not cosine)
    return Space(values, centre.astype(dtype), scale.astype(dtype), 1.0 if cosine else unit, cosine)
