"""A column leaks if it speaks for the answer among the known nodes and not among the others, or is later than they.

Case notes are written once a node has its label. Held-out labels have them too, so no validation can show the harm.
"""

from collections.abc import Callable, Sequence
from dataclasses import replace
from functools import cached_property, partial
from typing import Any

import numpy as np
import polars as pl

from suffuse.dataset.comparison import (
    LEAST_COMPARED,
    LEAST_IN_GROUP,
    are_far_fewer,
    other_rows,
    said_nearby,
    shares_differ,
)
from suffuse.dataset.dataset import Dataset
from suffuse.dataset.numbers import Numbers
from suffuse.dataset.target import Target
from suffuse.engine.arrays import Floats, Ints, Mask, nonzero_rows, rank_shares, run_starts
from suffuse.errors import show_some, warn
from suffuse.graph.events import EventBatch
from suffuse.graph.numbering import encode
from suffuse.read.edges.edges import Events, EventSource
from suffuse.read.node_table import MATRIX, NodeTable
from suffuse.read.table import SECONDS_A_DAY

_FILLED = "it is filled mostly where the answer is known"
_COPY = "it copies the known answers, and says nothing of the kind elsewhere"
_LATER = "it holds dates from after the labels"
_MOST_EDGE_COLUMNS = 12
_MOST_JUDGED = 5000  # known nodes; more would only slow the check
_PURE, _TELLING_SHARE = (
    0.9,
    0.4,
)  # Values tell a class if nearly all their rows have it, and they cover so much of it.
_STRONG, _FAINT = (
    0.5,
    0.1,
)  # shares: of the answers' variance that a column explains, and of its agreement that is left
_BINS, _MOST_WORDS = 20, 20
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


class _Sides:
    """Samples of the known nodes and of the others, on which a column is put to the test."""

    def __init__(self, data: Dataset) -> None:
        known = data.contrast
        self._data, self._all_known = data, known
        self.known = known.take(np.sort(data.random().permutation(len(known))[:_MOST_JUDGED]))
        self.others = other_rows(data, known, _SAMPLED)
        self._truth = 1.0 * self.known.values
        # However rare a class is, the others should have about as many members as the labels, if they are as many.
        n_others = max(1, data.n_wanted - len(known))
        self._due = (
            min(1, n_others / max(1, len(known)))
            * len(self.others)
            / n_others
            * len(known)
            / max(1, len(self.known))
        )

    def _never_occur(self, hits: Floats, counts: Ints, elsewhere: Callable[[Ints], int]) -> bool:
        """Tell whether the values that give a class away hardly occur among the others.

        `hits` are values by classes.
        """
        if isinstance(self.known, Numbers):
            return False
        telling = (hits >= _PURE * counts[:, None]) & (counts >= LEAST_IN_GROUP / 2)[:, None]
        for own, total, tells in zip(hits.T, self._truth.sum(axis=0), telling.T, strict=True):
            values = np.flatnonzero(tells)[np.argsort(-own[tells], kind="stable")[:_MOST_WORDS]]
            if own[values].sum() >= max(LEAST_IN_GROUP, _TELLING_SHARE * total):
                absent = [at for at in values if are_far_fewer(elsewhere(at), own[at] * self._due)]
                if own[absent].sum() >= max(LEAST_IN_GROUP, _TELLING_SHARE * total):
                    return True
        return False

    @cached_property
    def _nearby(self) -> Floats:
        return said_nearby(self._data, self._all_known, np.append(self.known.rows, self.others))

    def _disagrees_elsewhere(self, said: Floats) -> bool:
        """Tell whether what a column says agrees with the graph among the known rows, and far less among the others."""
        slopes, errors, count = [], [], len(self.known)
        for own, nearby in zip(np.split(said, [count]), np.split(self._nearby, [count]), strict=True):
            own, nearby = own[nonzero_rows(nearby)], nearby[nonzero_rows(nearby)]
            if len(own) < LEAST_COMPARED or not (spread := own.var(axis=0).sum()):
                return False
            products = ((own - own.mean(axis=0)) * (nearby - nearby.mean(axis=0))).sum(axis=1) / spread
            slopes.append(products.mean())
            errors.append(products.std() / np.sqrt(len(own)))
        is_gone = (
            slopes[1] < min(_FAINT * slopes[0], 0) + 2 * errors[1] or abs(slopes[1]) < _FAINT**2 * slopes[0]
        )
        return bool(is_gone and slopes[0] - slopes[1] > _ERRORS * np.hypot(*errors))

    def values_leak(self, values: Floats) -> bool:
        """Judge a column of numbers or codes, at the known rows and then at the others."""
        count = len(self.known)
        if min(count, len(self.others)) < _LEAST:
            return False
        values = np.nan_to_num(values.astype(np.float64), nan=-1e300, posinf=1e299, neginf=-1e299)
        codes = self._codes(values)
        counts, elsewhere = (
            np.bincount(each, minlength=codes.max() + 1) for each in np.split(codes, [count])
        )
        hits, mean, own = self._hits(codes), self._truth.mean(axis=0), codes[:count]
        if self._never_occur(hits, counts, elsewhere.__getitem__):
            return True
        left_out = (hits[own] - self._truth + mean / 10) / (counts[own, None] - 0.9)
        error = np.square(self._truth - left_out).sum() / (np.square(self._truth - mean).sum() or np.nan)
        if not error < 1 - _STRONG:
            return False
        # No honest column is exact. One that is, and has mostly one value elsewhere, was filled in from the answers.
        is_usual = values == np.partition(values[count:], len(self.others) // 2)[len(self.others) // 2]
        usual = np.eye(2)[1 * is_usual]
        is_exact = error < (_FAINT if isinstance(self.known, Numbers) else _FAINT**2)
        if is_exact and is_usual[count:].mean() > 0.5 and shares_differ(usual[:count], usual[count:], _FAINT):
            return True
        return self._disagrees_elsewhere(((hits + mean / 10) / (counts[:, None] + 0.1))[codes])

    def _hits(self, codes: Ints) -> Floats:
        """Sum the known answers by their rows' codes."""
        hits = np.zeros((codes.max() + 1, self._truth.shape[1]))
        np.add.at(hits, codes[: len(self.known)], self._truth)
        return hits

    def _codes(self, values: Floats) -> Ints:
        """Code few values singly, with one more code for those of no known node; and many by runs of one answer."""
        known = values[: len(self.known)]
        if len(distinct := np.unique(known)) <= max(_BINS, len(known) / LEAST_IN_GROUP):
            return np.where(np.isin(values, distinct), np.searchsorted(distinct, values), len(distinct))
        bins = np.linspace(0, 1, 2 + min(_BINS, len(known) // LEAST_IN_GROUP))[1:-1]
        hits = self._hits(codes := np.searchsorted(np.quantile(known, bins), values))
        if isinstance(self.known, Numbers):
            return codes
        answers = np.where(hits.max(axis=1) >= _PURE * hits.sum(axis=1), hits.argmax(axis=1), -1)
        return np.cumsum(run_starts(answers) | (answers < 0), dtype=np.int64)[codes]

    def words_leak(self, texts: pl.Series) -> bool:
        ours, theirs = texts[: len(self.known)], texts[len(self.known) :]
        pairs = (
            ours.str.extract_all(r"\w+")
            .to_frame("word")
            .with_row_index()
            .explode("word")
            .drop_nulls()
            .unique()
        )
        words, codes = encode(pairs["word"])
        hits = np.zeros((len(words), self._truth.shape[1]))
        np.add.at(hits, codes, self._truth[pairs["index"].to_numpy()])

        def elsewhere(at: Ints) -> int:
            return int(theirs.str.contains(rf"\b{words.series[int(at)]}\b").sum())

        return len(words) > 0 and self._never_occur(hits, np.bincount(codes), elsewhere)


def _leaks_among_nodes(data: Dataset, nodes: NodeTable) -> tuple[NodeTable | None, dict[str, str]]:
    sides = _Sides(data)
    known, sample = sides.known, nodes.take(np.append(sides.known.rows, sides.others))
    leaking = [name for name, values in sample.as_numbers() if sides.values_leak(values)]
    leaking += [
        name for name, each in sample.columns.items() if each.kind == "text" and sides.words_leak(each.values)
    ]
    reasons = dict.fromkeys(leaking, _COPY)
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
    named = {name for name, each in nodes.columns.items() if each.is_named}
    reasons = {} if MATRIX in filled else reasons
    reasons = {
        name: why for name, why in (reasons | dict.fromkeys(filled, _FILLED)).items() if name not in named
    }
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
    sides = _Sides(data)
    known, others = sides.known, sides.others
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
            both = np.concatenate([ours[:, at], theirs[:, at]])
            if not events.schema.are_named and any(map(sides.values_leak, both.T)):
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
