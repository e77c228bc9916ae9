"""A column is trusted only if it looks alike on the known nodes and on the others.

Case notes are written once a node has its label. Held-out labels have them too, so no validation can show the harm.
"""

from collections.abc import Iterable, Sequence
from dataclasses import replace
from typing import Any

import numpy as np
import polars as pl

from suffuse.dataset.classes import Classes
from suffuse.dataset.dataset import Dataset
from suffuse.dataset.target import Target
from suffuse.engine.arrays import Floats, Ints, Mask
from suffuse.errors import show, show_some, warn
from suffuse.graph.graph import Graph
from suffuse.read.node_table import MATRIX, NodeTable

WARNING = (
    "Left out of the attributes: {}. Such a column is filled for the labelled nodes far more often than for the "
    "others, so it would flatter the stated figures and mislead the predictions. If the other nodes are of another "
    "kind, name those that matter with `only`."
)
LEFT_OUT = "left out (filled mostly where the answer is known)"
_SAMPLED, _LEAST = 20_000, 10  # nodes: more change no verdict, and fewer show nothing
_ERRORS = 4  # standard errors by which the shares of filled cells must differ
_LEAST_LABELS = 10  # With fewer, a column may match them by chance.
_MOST_LABELS = 5000  # More would only slow the check.
# A column is suspect if it makes fewer errors than both these shares: of all labels, and of a blind guess's.
_ERROR, _RELATIVE_ERROR = 0.03, 0.1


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


def _is_filled_for_the_known(
    ours: Mask, theirs: Mask, strata: Ints, has_row: Mask, others_for_each: float
) -> bool:
    """`has_row` marks the others that the column's table lists. `others_for_each` is the ratio of the two counts."""
    if ours.sum() < _LEAST or (ours.mean() - theirs.mean()) ** 2 < _ERRORS**2 * ours.mean() / len(theirs):
        return False
    # The labels may favour a rare class that has the column by nature, so the class with the most gaps sets the bar.
    sizes = np.bincount(strata)
    least = (np.bincount(strata, ours)[sizes > 0] / sizes[sizes > 0]).min()
    mostly_ours = theirs.mean() * max(5, 2 * others_for_each) < ours.mean()
    return bool(mostly_ours or (has_row.sum() >= _LEAST and theirs[has_row].mean() < least / 2))


def _leaking_parts(matrix: Any, known: Ints, others: Ints, strata: Ints, ratio: float) -> list[int]:
    """Columns of a matrix. In a sparse one a zero is no gap, so all of them go or none."""
    every = np.ones(len(others), bool)
    if not isinstance(matrix, np.ndarray):
        filled = np.diff(matrix.indptr) > 0
        return list(
            range(
                matrix.shape[1]
                * _is_filled_for_the_known(filled[known], filled[others], strata, every, ratio)
            )
        )
    ours, theirs = matrix[known], matrix[others]
    blank = np.flatnonzero(np.isnan(theirs).any(axis=0) | ~theirs.any(axis=0)).tolist()
    return [
        at
        for at in blank
        if _is_filled_for_the_known(
            np.nan_to_num(ours[:, at]) != 0, np.nan_to_num(theirs[:, at]) != 0, strata, every, ratio
        )
    ]


def without_leaking_columns(
    table: NodeTable, target: Target, wanted: Ints | None
) -> tuple[NodeTable | None, list[str]]:
    """The table, if any of it is left, and the names of the columns that went. `wanted` limits the other nodes."""
    rng = np.random.default_rng(0)
    count = len(table) if wanted is None else len(wanted)
    drawn = rng.choice(count, min(_SAMPLED, count), replace=False)
    unknown = np.setdiff1d(drawn if wanted is None else wanted[drawn], target.rows)
    some = target.take(np.sort(rng.permutation(len(target))[:_SAMPLED]))
    sample = table.take(np.append(some.rows, unknown))
    known = np.arange(len(some))
    if len(others := _peers(sample, known, len(some) + np.arange(len(unknown)))) < _LEAST:
        return table, []
    ratio, names = count * len(others) / len(drawn) / len(target), []
    for name, column in sample.columns.items():
        if column.kind != MATRIX:
            filled = _is_filled(column.values, known, others)
            names += (
                [name]
                if _is_filled_for_the_known(*filled, some.strata, np.asarray(column.listed)[others], ratio)
                else []
            )
        elif telling := _leaking_parts(column.values, known, others, some.strata, ratio):
            whole = table.columns[name]
            if len(telling) == whole.values.shape[1]:
                names.append(name)
            else:
                blanked = np.where(np.isin(np.arange(whole.values.shape[1]), telling), 0, whole.values)
                table = replace(table, columns=table.columns | {name: replace(whole, values=blanked)})
                names += [f"column {at}" for at in telling]
    return table.without(names), names


def _error_of(values: Floats, truth: Mask) -> float:
    """Of giving each row the label of the row with the nearest value."""
    order = np.argsort(values, kind="stable")
    gaps = np.diff(values[order], prepend=-np.inf, append=np.inf)
    nearest = order[np.arange(len(order)) + np.where(gaps[1:] < gaps[:-1], 1, -1)]
    return float(1 - (truth[order] & truth[nearest]).any(axis=1).mean())


def _suspect_error(values: Floats, truth: Mask) -> float:
    """The error if it is suspiciously low, and else 1."""
    if len(values) < _LEAST_LABELS:
        return 1.0
    error = _error_of(
        np.nan_to_num(values.astype(np.float64), nan=-1e300, posinf=1e300, neginf=-1e300), truth
    )
    return error if error < min(_ERROR, _RELATIVE_ERROR * (1 - truth.mean(axis=0).max())) else 1.0


def leaks_in(columns: Iterable[tuple[str, Floats]], truth: Mask) -> dict[str, str]:
    """A sentence on each suspect column. Each column has a number for each labelled row."""
    found = {}
    # Rows are shuffled, since their order may follow the labels.
    sample = np.random.default_rng(0).permutation(len(truth))[:_MOST_LABELS]
    for name, values in columns if len(truth) >= _LEAST_LABELS else ():
        # The gaps count as a value, and are then left out: newer labels may be missing from a copy of the column.
        filled = sample[~np.isnan(values[sample])]
        errors = [
            _suspect_error(values[rows], truth[rows])
            for rows in (sample, filled)
            if 2 * len(rows) >= len(sample)
        ]
        if (error := min(errors)) < 1:
            found[name] = (
                f"Attribute {show(name)} alone predicts {1 - error:.0%} of the labels, so it is probably the label "
                "under another name."
            )
    return found


def _nodes_of_the_same_kinds(data: Dataset, known: Ints) -> Ints | None:
    """The nodes that matter; or else those of the known nodes' kinds, if ids show them."""
    if data.wanted is not None or not data.graph.ids.kinds or not isinstance(data.graph, Graph):
        return data.wanted
    kinds = data.graph.ids.series.str.extract("^([^:]*)")
    return kinds.is_in(kinds.gather(known).unique().to_list()).arg_true().to_numpy()


def _examples_beside_others(data: Dataset, sets: Sequence[Ints]) -> Classes:
    examples = np.unique(np.concatenate(sets))
    others = data.random().permutation(np.delete(np.arange(data.walk.n_nodes), examples))
    rows = np.append(examples, others[: len(examples)])
    return Classes.from_pairs(rows, 1 * (np.arange(len(rows)) < len(examples)), 2)


def without_leaks(data: Dataset) -> Dataset:
    """Without the columns that tell the known nodes from the others. One that gives the classes away gets a warning."""
    known = contrast = data.target
    if data.nodes is None or (data.examples is None and not len(known)):
        return data
    if data.examples is not None:
        contrast = _examples_beside_others(data, data.examples.linked)
        known = contrast.take(contrast.values[:, 1])
    leaks = (
        leaks_in(data.nodes.take(contrast.rows).as_numbers(), contrast.values)
        if isinstance(contrast, Classes)
        else {}
    )
    nodes, names = without_leaking_columns(data.nodes, known, _nodes_of_the_same_kinds(data, known.rows))
    if names:
        warn(
            " ".join(
                [WARNING.format(show_some(names, 20)), *(leaks.pop(name) for name in names if name in leaks)]
            )
        )
    for sentence in leaks.values():
        warn(f"{sentence} If so, leave it out: give it the kind ignore.")
    return replace(
        data, nodes=nodes, kinds=data.kinds | {name: LEFT_OUT for name in names if name in data.kinds}
    )
