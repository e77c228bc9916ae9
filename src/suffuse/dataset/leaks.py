"""A column is trusted only if it looks alike on the known nodes and on the others, and is no later than the labels.

Case notes are written once a node has its label. Held-out labels have them too, so no validation can show the harm.
"""

from collections.abc import Sequence
from dataclasses import replace
from functools import partial
from typing import Any

import numpy as np
import polars as pl

from suffuse.dataset.dataset import Dataset
from suffuse.dataset.target import Target
from suffuse.engine.arrays import Floats, Ints, Mask, rank_shares
from suffuse.errors import show_some, warn
from suffuse.graph.events import EventBatch
from suffuse.read.edges.edges import Events, EventSource
from suffuse.read.node_table import MATRIX, NodeTable
from suffuse.read.table import SECONDS_A_DAY

_FILLED = "it is filled mostly where the answer is known"
_COPY = "it copies the known answers, and is mostly one value elsewhere"
_LATER = "it holds dates from after the labels"
_MOST_EDGE_COLUMNS = 12
_MOST_JUDGED = 5000  # nodes of each side; more would only slow the check
_MOSTLY = 0.6  # of the other nodes
_COPY_ERROR = 0.15  # of a blind guess's
_LATER_SHARE = 0.02  # of the labelled nodes; fewer are slips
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


def _filled_for_the_known(table: NodeTable, target: Target, wanted: Ints | None) -> list[str]:
    """`wanted` limits the other nodes."""
    rng = np.random.default_rng(0)
    count = len(table) if wanted is None else len(wanted)
    drawn = rng.choice(count, min(_SAMPLED, count), replace=False)
    unknown = np.setdiff1d(drawn if wanted is None else wanted[drawn], target.rows)
    some = target.take(np.sort(rng.permutation(len(target))[:_SAMPLED]))
    sample, known = table.take(np.append(some.rows, unknown)), np.arange(len(some))
    others = _peers(sample, known, len(some) + np.arange(len(unknown)))
    if len(others) < _LEAST:
        return []
    ratio, names = count * len(others) / len(drawn) / len(target), []
    for name, column in sample.columns.items():
        if column.kind == MATRIX:
            parts = _leaking_parts(column.values, known, others, some.strata, ratio)
            names += [name] if len(parts) == column.values.shape[1] else [f"column {at}" for at in parts]
        elif _is_filled_for_the_known(
            *_is_filled(column.values, known, others), some.strata, np.asarray(column.listed)[others], ratio
        ):
            names.append(name)
    return names


def _relative_error(values: Floats, known: Target) -> float:
    """Of giving each row the answer of the row with the nearest value, beside that of giving it any row's."""
    shuffled = np.random.default_rng(0).permutation(len(values))  # Their order may follow the answers.
    order = shuffled[np.argsort(values[shuffled], kind="stable")]
    gaps = np.diff(values[order], prepend=-np.inf, append=np.inf)
    nearest = order[np.arange(len(order)) + np.where(gaps[1:] < gaps[:-1], 1, -1)]
    truth = known.values.astype(np.float32)
    return float(
        np.abs(truth[order] - truth[nearest]).sum() / (np.abs(truth - truth[shuffled]).sum() or np.nan)
    )


def _copies_the_answers(ours: Floats, theirs: Floats, known: Target) -> bool:
    """A column that is as strong, but is spread alike among the other nodes, will predict them too."""
    if min(len(ours), len(theirs)) < _LEAST:
        return False
    ours, theirs = (
        np.nan_to_num(each.astype(np.float64), nan=-1e300, posinf=1e299, neginf=-1e299)
        for each in (ours, theirs)
    )
    usual = np.partition(theirs, len(theirs) // 2)[len(theirs) // 2]
    own, other = np.mean(ours != usual), np.mean(theirs != usual)
    pooled = (own * len(ours) + other * len(theirs)) / (len(ours) + len(theirs))
    error = np.sqrt(pooled * (1 - pooled) * (1 / len(ours) + 1 / len(theirs)))
    is_unlike = other < 1 - _MOSTLY and own > max(1.5 * other, other + (_ERRORS - 1) * error)
    return bool(is_unlike and _relative_error(ours, known) < _COPY_ERROR)


def _sides(data: Dataset) -> tuple[Target, Ints]:
    """Samples of the known nodes and of the others."""
    rng, known = np.random.default_rng(0), data.contrast
    peers = data.wanted
    count = data.walk.n_nodes if peers is None else len(peers)
    drawn = rng.choice(count, min(_MOST_JUDGED, count), replace=False)
    others = np.setdiff1d(drawn if peers is None else peers[drawn], known.rows)
    return known.take(np.sort(rng.permutation(len(known))[:_MOST_JUDGED])), others


def _leaks_among_nodes(data: Dataset, nodes: NodeTable) -> tuple[NodeTable | None, dict[str, str]]:
    known, others = _sides(data)
    sample, reasons = nodes.take(np.append(known.rows, others)), {}
    for name, values in sample.as_numbers() if data.examples is None else ():
        if _copies_the_answers(values[: len(known)], values[len(known) :], known):
            reasons[name] = _COPY
    if known.times is not None and data.clock is not None and data.clock.unit:
        # Label times were rounded down to the edges' grain, and moved back for an unknown zone.
        latest = (known.times + data.clock.grain) / data.clock.unit + SECONDS_A_DAY
        for name, column in sample.columns.items():
            if (
                column.kind == "date"
                and np.mean(column.values.to_numpy()[: len(known)] >= latest) > _LATER_SHARE
            ):
                reasons[name] = _LATER
    examples = data.target if data.examples is None else data.contrast.take(data.contrast.values[:, 1])
    filled = _filled_for_the_known(nodes, examples, data.wanted)
    reasons = dict.fromkeys(filled, _FILLED) | reasons
    return nodes.without(reasons), reasons


def varied_columns(events: EventSource) -> list[str]:
    counts = events.event_counts
    return [
        name
        for name in events.schema.kinds
        if len(counts.values.get(name, ())) > 1 or len(counts.levels.get(name, ())) > 1
    ]


def _edge_means(batches: Sequence[EventBatch], rows: Ints, columns: list[tuple[str, str | None]]) -> Floats:
    """Rows by columns by directions: the mean over a node's edges, or 0 if it has none."""
    sums = np.zeros((2, len(rows), len(columns), 2))
    places = np.full(rows.max(initial=0) + 2, -1, np.int32)
    places[rows] = np.arange(len(rows))
    for batch in batches:
        for side, ends in enumerate((batch.edges.sources, batch.edges.targets)):
            slots = places.take(ends, mode="clip")
            own = batch.take(slots >= 0)
            slots = slots[slots >= 0]
            for at, column in enumerate(columns):
                if (values := own.values_of(*column)) is not None:
                    sums[0, :, at, side] += np.bincount(slots, np.nan_to_num(values), len(rows))
                    sums[1, :, at, side] += np.bincount(slots, ~np.isnan(values), len(rows))
    return sums[0] / sums[1].clip(1)


def _strength(means: Floats, known: Target) -> float:
    """The greatest correlation of the ranks of any of these columns with any of the answers."""
    ranks = np.column_stack([rank_shares(each, np.sort(each)) for each in means.T])
    sides = ((each - each.mean(axis=0)) / (each.std(axis=0) + 1e-9) for each in (ranks, 1.0 * known.values))
    return float(np.abs(next(sides).T @ next(sides)).max(initial=0)) / len(known)


def _judged_edge_columns(data: Dataset, events: EventSource) -> tuple[dict[str, str], list[str]]:
    """The columns that leak; and those that say least, if there are too many. Their places decide nothing."""
    names, reasons = sorted(varied_columns(events)), {}
    known, others = _sides(data)
    if names and len(known) >= _LEAST and events.schema.is_summarised:
        counts, rows = events.event_counts, np.union1d(known.rows, others)
        columns = [
            (name, level)
            for name in names
            for level in ([None] if name in counts.values else counts.common_levels(name))
        ]
        if known.times is not None and isinstance(events, Events):
            events = events.before_own(known.rows, known.times)
        means = events.at_rows(partial(_edge_means, columns=columns), rows)
        ours, theirs = (means[np.searchsorted(rows, each)] for each in (known.rows, others))
        strengths = dict.fromkeys(names, 0.0)
        for at, (name, _) in enumerate(columns):
            if data.examples is None and any(
                _copies_the_answers(ours[:, at, side], theirs[:, at, side], known) for side in (0, 1)
            ):
                reasons[name] = _COPY
            elif len(names) > _MOST_EDGE_COLUMNS:
                strengths[name] = max(strengths[name], _strength(ours[:, at], known))
        names.sort(key=lambda name: -strengths[name])
    return reasons, [name for name in names if name not in reasons][_MOST_EDGE_COLUMNS:]


def without_leaks(data: Dataset) -> Dataset:
    """Without the columns, of nodes or of edges, that would flatter the stated figures and mislead the answers."""
    reasons: dict[str, str] = {}
    if data.nodes is not None and len(data.contrast):
        nodes, reasons = _leaks_among_nodes(data, data.nodes)
        data = replace(data, nodes=nodes)
    if data.events is not None:
        of_edges, weakest = _judged_edge_columns(data, data.events)
        data = replace(data, left_out_of_edges=(*of_edges, *weakest))
        reasons |= of_edges
    for reason in dict.fromkeys(reasons.values()):
        names = show_some((name for name in reasons if reasons[name] == reason), 20)
        advice = (
            " If the other nodes are of another kind, name those that matter with `only`."
            if reason != _LATER
            else ""
        )
        warn(f"Left out of the attributes: {names}, since {reason}.{advice}")
    return replace(
        data, kinds=data.kinds | {name: f"left out ({reason})" for name, reason in reasons.items()}
    )
