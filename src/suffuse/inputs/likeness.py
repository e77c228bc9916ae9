"""A column is trusted only if it looks alike on the known nodes and on the others.

Case notes are written once a node has its label. Held-out labels have them too, so no validation can show the harm.
"""

from collections.abc import Mapping
from dataclasses import replace
from typing import Any

import numpy as np
import polars as pl

from suffuse.engine.arrays import Ints, Mask
from suffuse.inputs.nodes import MATRIX, NodeTable
from suffuse.targets.base import Target

WARNING = (
    "Left out of the attributes: {}. Such a column is filled for the labelled nodes far more often than for the "
    "others, so it would flatter the stated figures and mislead the predictions. If the other nodes are of another "
    "kind, name those that matter with `only`."
)
LEFT_OUT = "left out (filled mostly where the answer is known)"
_SAMPLED, _LEAST = 20_000, 10  # nodes: more change no verdict, and fewer show nothing
_ERRORS = 4  # standard errors by which the shares of filled cells must differ


def _peers(table: NodeTable, known: Ints, others: Ints) -> Ints:
    """The others of the same kind, where a column such as `kind` has one value for all the known nodes."""
    for column in (each for each in table.columns.values() if each.kind == "category"):
        own = column.values.gather(known).unique()
        if len(own) == 1 and not own.has_nulls():
            same = (column.values.gather(others) == own[0]).fill_null(False).to_numpy()
            others = others[same] if same.sum() >= _LEAST else others
    return others


def _is_filled(values: pl.Series, known: Ints, others: Ints) -> tuple[Mask, Mask]:
    """A value that nearly all the others have, such as 0 or "not checked", counts as a gap."""
    ours, theirs = values.gather(known), values.gather(others)
    usual = theirs.mode().head(1) if not values.dtype.is_nested() else theirs.clear(1)
    if theirs.eq_missing(usual).to_numpy().mean() < 0.99:
        usual = theirs.clear(1)
    own, other = ((each.is_not_null() & each.ne_missing(usual)).to_numpy() for each in (ours, theirs))
    return own, other


def _tells(ours: Mask, theirs: Mask, strata: Ints, has_row: Mask, others_for_each: float) -> bool:
    """`has_row` marks the others that the column's table lists. `others_for_each` is the ratio of the two counts."""
    if ours.sum() < _LEAST or (ours.mean() - theirs.mean()) ** 2 < _ERRORS**2 * ours.mean() / len(theirs):
        return False
    # The labels may favour a rare class that has the column by nature, so the class with the most gaps sets the bar.
    sizes = np.bincount(strata)
    least = (np.bincount(strata, ours)[sizes > 0] / sizes[sizes > 0]).min()
    mostly_ours = theirs.mean() * max(5, 2 * others_for_each) < ours.mean()
    return bool(mostly_ours or (has_row.sum() >= _LEAST and theirs[has_row].mean() < least / 2))


def _blanked(matrix: Any, known: Ints, others: Ints, strata: Ints, ratio: float) -> tuple[Any, list[int]]:
    """A dense matrix without its telling columns. In a sparse one a zero is no gap, so it goes whole or stays."""
    every = np.ones(len(others), bool)
    if not isinstance(matrix, np.ndarray):
        filled = np.diff(matrix.indptr) > 0
        return (None, [0]) if _tells(filled[known], filled[others], strata, every, ratio) else (matrix, [])
    ours, theirs = matrix[known], matrix[others]
    blank = np.isnan(theirs).any(axis=0) | ~theirs.any(axis=0)
    telling = [
        int(at)
        for at in np.flatnonzero(blank)
        if _tells(np.nan_to_num(ours[:, at]) != 0, np.nan_to_num(theirs[:, at]) != 0, strata, every, ratio)
    ]
    if len(telling) == matrix.shape[1]:
        return None, telling
    return np.where(np.isin(np.arange(matrix.shape[1]), telling), 0, matrix) if telling else matrix, telling


def without_telltales(
    table: NodeTable, rows_of: Mapping[str, Mask], target: Target, wanted: Mask | None
) -> tuple[NodeTable | None, list[str]]:
    """The table, if any of it is left, and the names of the columns that went. `wanted` limits the other nodes."""
    free = np.ones(len(table), bool) if wanted is None else wanted.copy()
    free[target.rows] = False
    rng = np.random.default_rng(0)
    sample = rng.choice(rows := np.flatnonzero(free), min(_SAMPLED, len(rows)), replace=False)
    some = target.take(np.sort(rng.permutation(len(target))[:_SAMPLED]))
    if len(others := _peers(table, some.rows, sample)) < _LEAST:
        return table, []
    ratio, columns, names, shown = (
        len(rows) * len(others) / len(sample) / len(target),
        dict(table.columns),
        [],
        [],
    )
    for name, column in table.columns.items():
        if column.kind == MATRIX:
            matrix, telling = _blanked(column.values, some.rows, others, some.strata, ratio)
            columns[name] = replace(column, values=matrix)
            names += [name] * (matrix is None)
            shown += [name] if matrix is None else [f"column {at}" for at in telling]
        elif _tells(*_is_filled(column.values, some.rows, others), some.strata, rows_of[name][others], ratio):
            names.append(name)
            shown.append(name)
    return replace(table, columns=columns).without(names), shown
