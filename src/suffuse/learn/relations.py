"""A weight for each relation, and a reading for a lone column of numbers, by how held-out nodes then fare."""

from dataclasses import replace
from functools import cache, partial

import numpy as np

from suffuse.dataset.dataset import Dataset
from suffuse.engine.arrays import Floats, rank_shares
from suffuse.engine.series import PageRank, truncated_weights
from suffuse.engine.threads import serial_blas
from suffuse.features.edges import AS_READ, CODES, LEAST_WEIGHT, NO_WEIGHT, EdgeFeature
from suffuse.features.nearest import with_nearest_rows
from suffuse.learn.folds import Folds
from suffuse.learn.left_out import leave_out
from suffuse.learn.stack.plan import ENOUGH_HELD_OUT, walk_is_large
from suffuse.learn.stack.weighing import significance
from suffuse.progress import track
from suffuse.read.edges.edges import Events

# `events.py relations` measures these.
_LEVELS = (LEAST_WEIGHT, 0.2, 1.0, 5.0)
_STEPS, _DAMPING, _FOLDS, _MOST_COLUMNS = 12, 0.95, 8, 64
_LEAST_GAIN = 1.0  # standard errors of held-out log-likelihood
_CLEAR_GAIN = 2.5  # to overrule how a column was read
_LEAST_KNOWN, _ENOUGH_EDGES = 10, 500


class _RelationTrial:
    """Gives each held-out node's log-likelihood, for any way of walking the events."""

    def __init__(self, data: Dataset) -> None:
        target, large = data.target, walk_is_large(data.walk)
        if target.times is not None and isinstance(data.events, Events):
            data = replace(data, events=data.events.before_own(target.rows, target.times), cache={})
        folds = (
            Folds.deal(target.strata, _FOLDS, data.random()).among(target.can_hold_out).until(ENOUGH_HELD_OUT)
        )
        self._folds = folds.first(
            max(1 if large else 4, _MOST_COLUMNS // (4 if large else 1) // target.n_walked)
        )
        self._mix = truncated_weights(PageRank(_DAMPING), _STEPS // (2 if large else 1))[None, :, None]
        self._data = data
        self.log_likelihoods = cache(self._log_likelihoods)
        self._loss = target.loss()
        self._truth = target.values[self._folds.held].astype(np.float64)

    def _log_likelihoods(self, feature: EdgeFeature) -> Floats:
        loss = self._loss
        is_as_read = (
            feature.reading == AS_READ and len(feature.relations) == 1 and self._data.target.times is None
        )
        data = (
            self._data if is_as_read else replace(self._data, walk=feature.walks(self._data)(feature.weights))
        )
        nearby = loss.nearby(leave_out(data, self._mix * data.target.diffusion_mass, self._folds)[0])
        signals = np.array(np.broadcast_arrays(*loss.of_diffusion(nearby, 1.0), loss.constant()), np.float64)
        start = np.eye(len(signals))[0]
        with serial_blas():
            fitted = loss.fit(signals, self._truth, start, np.where(start, 0.1, 3.0))
        return loss.log_likelihoods(np.einsum("frc,rf->rc", signals, fitted.left_out), self._truth)


def _changes(weights: Floats) -> list[Floats]:
    """Each sets one relation to another level."""
    changed = (
        np.where(np.arange(len(weights)) == at, level, weights)
        for at in range(len(weights))
        for level in _LEVELS
    )
    return [each for each in changed if (each != weights).any() and each.max() >= 1]


def _best_of(
    trial: _RelationTrial, current: EdgeFeature, others: list[EdgeFeature], least: float
) -> EdgeFeature:
    gains = np.array([trial.log_likelihoods(each) for each in others]) - trial.log_likelihoods(current)
    totals = np.where(significance(gains) > least, gains.sum(axis=1), 0)
    return others[totals.argmax()] if totals.any() else current


def _with_weights(trial: _RelationTrial, feature: EdgeFeature, large: bool) -> EdgeFeature:
    """From equal weights, it takes the best change to one relation, for as long as that is a clear gain."""
    if len(feature.relations) == 1:
        return feature
    for _ in track(range(1 if large else len(feature.relations)), "Weighing relations"):
        changed = [replace(feature, weights=each) for each in _changes(feature.weights)]
        if (best := _best_of(trial, feature, changed, _LEAST_GAIN)) is feature:
            break
        feature = best
    return replace(feature, weights=feature.weights / feature.weights.max())


def _says_nothing(data: Dataset, column: str, levels: tuple[str, ...]) -> bool:
    """Whether many edges join known nodes, and their values show nothing of how alike the two ends are."""
    if not isinstance(data.events, Events):
        return False
    target, values, gaps = data.target, [], []
    places = np.full(data.walk.n_nodes, -1, np.int32)
    places[target.rows] = np.arange(len(target))
    for batch in data.events.batches:
        own = np.flatnonzero(places[batch.edges.sources] >= 0)
        own = own[places[batch.edges.targets[own]] >= 0][: _ENOUGH_EDGES * 10]
        first, second = (
            1.0 * target.values[places[ends[own]]] for ends in (batch.edges.sources, batch.edges.targets)
        )
        if column in batch.numbers or column in batch.categories:
            values.append(
                np.nan_to_num(batch.numbers[column][own])
                if column in batch.numbers
                else batch.categories[column].among(levels)[own]
            )
            gaps.append(np.abs(first - second).sum(axis=1))
    if sum(map(len, values)) < _ENOUGH_EDGES:
        return False
    found, unlike = np.concatenate(values), np.concatenate(gaps)
    traits = found == np.arange(len(levels))[:, None] if levels else rank_shares(found, np.sort(found))[None]
    return bool(
        np.abs(significance((traits - traits.mean(axis=1, keepdims=True)) * (unlike - unlike.mean()))).max()
        < _CLEAR_GAIN
    )


def with_edge_feature(data: Dataset) -> tuple[Dataset, EdgeFeature | None]:
    """With any events turned into summaries and a weighted walk; or with links, for a table that had none."""
    if data.events is None:
        return with_nearest_rows(data), None
    feature = EdgeFeature.fit(data.events, data.left_out_of_edges)
    readings, judged = feature.readings(data.events), data.contrast
    says_nothing = cache(partial(_says_nothing, data.with_target(judged)))
    readings = [
        each
        for each in readings
        if each.reading == NO_WEIGHT
        or (each.reading == CODES and each.lone_number in each.numbers)
        or not says_nothing(each.lone_number, each.relations if each.reading == CODES else ())
    ]
    if (readings or len(feature.relations) > 1) and judged.can_hold_out.sum() >= _LEAST_KNOWN:
        trial, large = _RelationTrial(data.with_target(judged)), walk_is_large(data.walk)
        feature = _with_weights(trial, feature, large)
        readings = [
            _with_weights(trial, each, large)
            if each.reading == CODES
            else replace(each, weights=feature.weights)
            for each in readings
        ]
        feature = _best_of(trial, feature, readings, _CLEAR_GAIN) if readings else feature
    if not feature.is_summarised and feature.reading == AS_READ:
        return replace(data, events=None), None
    return feature.applied(data), feature
