"""A weight for each relation, by what the walk then says of held-out nodes."""

from dataclasses import replace

import numpy as np

from suffuse.dataset.dataset import Dataset
from suffuse.engine.arrays import Floats
from suffuse.engine.limits import is_large
from suffuse.engine.series import PageRank, truncated_weights
from suffuse.engine.threads import serial_blas
from suffuse.features.edges import LEAST_WEIGHT, EdgeFeature
from suffuse.learn.folds import Folds
from suffuse.learn.left_out import leave_out
from suffuse.learn.plan import ENOUGH_HELD_OUT
from suffuse.learn.weighing import significance
from suffuse.progress import track
from suffuse.read.edges import Events

# `events.py relations` measures these.
_LEVELS = (LEAST_WEIGHT, 0.2, 1.0, 5.0)
_STEPS, _DAMPING, _FOLDS, _MOST_COLUMNS = 12, 0.95, 8, 64
_LEAST_GAIN = 1.0  # standard errors of held-out log-likelihood
_LEAST_KNOWN = 10


class _RelationTrial:
    """Gives each held-out node's log-likelihood, for any weights of the relations."""

    def __init__(self, feature: EdgeFeature, data: Dataset) -> None:
        target, large = data.target, is_large(data.walk.n_entries)
        if target.times is not None and isinstance(data.events, Events):
            moments = np.full(data.walk.n_nodes, np.inf)
            moments[target.rows] = target.times  # What came after a label must not speak for it.
            data = replace(data, events=data.events.before(moments), cache={})
        folds = (
            Folds.deal(target.strata, _FOLDS, data.random()).among(target.can_hold_out).until(ENOUGH_HELD_OUT)
        )
        self._folds = folds.first(
            max(1 if large else 4, _MOST_COLUMNS // (4 if large else 1) // target.n_walked)
        )
        self._mix = truncated_weights(PageRank(_DAMPING), _STEPS // (2 if large else 1))[None, :, None]
        self._data = data
        self._walks = feature.walks(data)
        self._loss = target.loss()
        self._truth = target.values[self._folds.held].astype(np.float64)

    def log_likelihoods(self, weights: Floats) -> Floats:
        loss = self._loss
        data = replace(self._data, walk=self._walks(weights))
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


def fit_edge_feature(data: Dataset) -> EdgeFeature:
    """From equal weights, it takes the best change to one relation, for as long as that is a clear gain."""
    assert data.events is not None
    feature = EdgeFeature.fit(data.events)
    if len(feature.relations) == 1 or data.target.can_hold_out.sum() < _LEAST_KNOWN:
        return feature
    trial, weights = _RelationTrial(feature, data), feature.weights
    current = trial.log_likelihoods(weights)
    for _ in track(range(1 if is_large(data.walk.n_entries) else len(weights)), "Weighing relations"):
        candidates = _changes(weights)
        found = np.array([trial.log_likelihoods(each) for each in candidates])
        gains = np.where(significance(found - current) > _LEAST_GAIN, (found - current).sum(axis=1), 0)
        if not gains.any():
            break
        weights, current = candidates[gains.argmax()], found[gains.argmax()]
    return replace(feature, weights=weights / weights.max())


def with_edge_feature(data: Dataset) -> tuple[Dataset, EdgeFeature | None]:
    """With any events turned into summaries and a weighted walk."""
    if data.events is None:
        return data, None
    feature = fit_edge_feature(data)
    return feature.applied(data), feature
