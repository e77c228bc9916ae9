"""A saved model checks itself, on the labelled nodes that it knows, before it scores other data."""

from collections.abc import Iterator
from typing import TYPE_CHECKING, Any

import numpy as np
import polars as pl

from suffuse.dataset.comparison import LEAST_COMPARED, Gap
from suffuse.dataset.dataset import Dataset
from suffuse.dataset.training import TrainingSet, edge_counts
from suffuse.engine.arrays import Floats, Ints, Mask, evenly, nonzero_rows, row_shares
from suffuse.engine.walk import gather_rows
from suffuse.errors import InputError, show, show_some, spelled_number
from suffuse.features.attributes import AttributeFeature
from suffuse.learn.folds import HeldOut
from suffuse.learn.metrics import area_under_roc
from suffuse.learn.model import Learnt
from suffuse.learn.stack.sources import Stack
from suffuse.read.edges.edges import Events
from suffuse.read.node_table import SUMMARY, NodeTable
from suffuse.read.table import SECONDS_A_DAY

if TYPE_CHECKING:
    from suffuse.features.encoding import Encoding

_SAMPLED_ROWS, _LEAST_ROWS = 4096, 30

# A mean has drifted if it moved by so many standard deviations, and a spread if it shrank or grew by this factor.
_SHIFT, _STRETCH = 0.75, 3.0

# Errors may grow by this factor and this much, since the check walks from fewer labels.
_WORSE = 1.25
_SLACK = 0.15
_LEAST_HELD = 10
_OTHER_UNIT = 8  # A typical value that changes by this factor in a day is in another unit.
_OVERRULE = "If the data is right, pass `allow_drift=True`."
_LEAST_HISTORY, _CHANGE = 0.3, 0.2  # of the links that the known nodes had


def _has_moved(then: Floats, now: Floats, count: int) -> bool:
    variance = max(then[-1], 0.05)  # A rare flag may become a little less rare.
    shift = np.sqrt(np.sum((now[:-1] - then[:-1]) ** 2) / variance)
    stretch = np.sqrt(max(now[-1], 0.05) / variance)
    return bool(shift > _SHIFT + 3 / np.sqrt(count) or not 1 / _STRETCH < stretch < _STRETCH)


def _drifted_columns(encoding: "Encoding", table: NodeTable) -> Iterator[str]:
    from suffuse.features.encoding import moments

    if len(sample := table.sample(_SAMPLED_ROWS)) >= _LEAST_ROWS:
        for encoder, then, features in zip(
            encoding.encoders, encoding.moments, encoding.features(sample), strict=True
        ):
            if _has_moved(then, moments(features), len(sample)):
                yield encoder.column


def moved_columns(stack: Stack | None, table: NodeTable | None) -> list[str]:
    """Those that are far from what the encoders were fitted on. One of another kind is refused."""
    names: list[str] = []
    for feature in stack.features if stack else ():
        if isinstance(feature, AttributeFeature) and table is not None:
            sample = table.sample(_SAMPLED_ROWS)
            for encoder in feature.encoding.encoders:
                encoder.check(sample.columns[encoder.column].values)
            names += _drifted_columns(feature.encoding, table)
    return list(dict.fromkeys(names))


def _does_far_worse(stack: Stack, fitted: HeldOut, data: Dataset, first: Mask) -> bool | None:
    """Than in the fit, on some labels that are held out, the `first` before others. None, if they are too few."""
    order = data.random().permutation(len(data.target))
    order = order[first[order]] if first.sum() >= _LEAST_ROWS else order
    held = np.isin(np.arange(len(data.target)), order[: min(_SAMPLED_ROWS, len(data.target) // 3)])
    if min(held.sum(), len(fitted.target)) < _LEAST_HELD:
        return None
    scores = stack.scores(gather_rows(data.walk, stack.columns(data.take(~held)), data.target.rows[held]))
    if (reached := nonzero_rows(scores)).sum() < _LEAST_HELD:
        return None
    target, scores = data.target.take(held).take(reached), scores[reached]
    now, then = target.errors(scores), fitted.target.errors(fitted.scores)
    if now.mean() - 3 * now.std() / np.sqrt(len(now)) > _WORSE * then.mean() + _SLACK:
        return True
    if target.values.shape[1] != 2 or not (fewer := target.values.sum(axis=0).min()):
        return False
    # A model that misses every case of a rare class still makes few errors.
    aucs = [
        area_under_roc(row_shares(each)[:, 1], known.values[:, 1])
        for each, known in ((scores, target), (fitted.scores, fitted.target))
    ]
    return bool(aucs[1] - aucs[0] > _SLACK + 0.6 / np.sqrt(fewer))


def _links_have_changed(training: TrainingSet, data: Dataset) -> bool:
    """At the nodes that the model knows. Edges that lack most of their history are refused."""
    rows = data.graph.ids.find(training.known)
    if training.degrees is None or (rows >= 0).sum() < 2:
        return True
    now, then = np.where(rows >= 0, edge_counts(data, rows.clip(0)), 0), training.degrees
    events = data.graph._events
    is_whole = events is not None and events.schema.cutoff is None and training.recalled(data)[0].any()
    if is_whole and np.median(now[then > 0] / then[then > 0]) < _LEAST_HISTORY:
        raise InputError(
            f"The model's labelled nodes had {then.sum():,.0f} links in the fit, and have {now.sum():,.0f} here. "
            "It needs the whole history of the edges, with the new rows added."
        )
    return bool(np.abs(now - then).sum() > _CHANGE * then.sum())


def _is_out_of_bounds(new: Any, column: Any, new_rows: Ints) -> bool:
    """Tell whether new values lie a whole range beyond the old ones. For what is no number, any move counts."""
    if not isinstance(new, pl.Series) or not new.dtype.is_float():
        return True
    old = np.delete(column.to_numpy(), new_rows)
    if not new.count() or np.isnan(old).all():
        return True
    low, high = np.nanquantile(old, [0.01, 0.99])
    return not 2 * low - high <= np.nanmedian(new.to_numpy()) <= 2 * high - low


def check_newest_events(model: Learnt, data: Dataset) -> None:
    """Refuse a day since the fit on which a column is in another unit. The whole history's summaries would hide it."""
    events, feature = data.events, model.edges
    if feature is None or not isinstance(events, Events) or (clock := events.schema.clock) is None:
        return
    day = SECONDS_A_DAY * clock.unit if clock.unit else clock.grain
    since = events.event_counts.latest - max(day, 1e-9) if feature.latest is None else feature.latest
    for name in feature.numbers:
        pairs = [
            (each.times, np.abs(each.numbers[name]))
            for each in events.batches
            if each.times is not None and name in each.numbers
        ]
        times, sizes = (np.concatenate([np.empty(0), *(pair[at] for pair in pairs)]) for at in (0, 1))
        old, is_new = sizes[(times <= since) & (sizes > 0)], (times > since) & (sizes > 0)
        old, times, sizes = old[evenly(len(old), _SAMPLED_ROWS)], times[is_new], sizes[is_new]
        days = times // day * day if day else np.full(len(times), times.min(initial=np.inf))
        starts, counts = np.unique(days, return_counts=True)
        for start in starts[counts >= LEAST_COMPARED] if len(old) >= LEAST_COMPARED else ():
            own = sizes[days == start]
            ratio = np.median(own) / np.median(old)
            if max(ratio, 1 / ratio) > _OTHER_UNIT and Gap.between(own, old).passes(0.3):
                raise InputError(
                    f"The edges' {show(name)} is typically {spelled_number(float(np.median(own)))} at "
                    f"{clock.spelled(start)}, "
                    f"and was {spelled_number(float(np.median(old)))} before. Check its unit. {_OVERRULE}"
                )


def check_drift(model: Learnt, data: Dataset, moved: list[str], new_rows: Ints) -> None:
    stack, training = model.stack, model.training
    if stack is None:
        return
    moved = [name for name in moved if name not in training.moved]
    same, positions = training.same_answers(data)
    changed = ~np.isin(np.arange(len(data.target)), positions[same])
    if _links_have_changed(training, data) or moved or changed.sum() >= _LEAST_ROWS:
        fails = _does_far_worse(stack, model.held_out, data, changed)
        if fails or (moved and fails is None):
            where = f" It has moved most in {show_some(moved, 6)}." if moved else ""
            raise InputError(
                f"This data has drifted too far from that of the fit for the model to get its own labels right.{where} "
                "Check the ids, the units and the meaning of the labels, or fit again. " + _OVERRULE
            )
    if data.nodes is not None:
        new = data.nodes.take(new_rows[:: 1 + len(new_rows) // _SAMPLED_ROWS])
        # New nodes have later dates, fewer edges and lower ages as a matter of course.
        moved = [
            name for name in moved_columns(stack, new) if new.columns[name].parser not in ("date", SUMMARY)
        ]
        if names := [
            name
            for name in moved
            if _is_out_of_bounds(new.columns[name].values, data.nodes.columns[name].values, new_rows)
        ]:
            raise InputError(
                f"The new nodes have drifted far from those of the fit, in {show_some(names, 20)}. "
                "Check the units, or fit again. " + _OVERRULE
            )
