"""The default method's stack, for numbers."""

from dataclasses import dataclass, replace

import numpy as np

from suffuse.engine.walk.series import PageRank, truncated_weights
from suffuse.inputs.dataset import Dataset
from suffuse.learn.fits import Fit, HeldOut
from suffuse.learn.methods.base import Method
from suffuse.learn.plan import Plan
from suffuse.learn.stack import Stack
from suffuse.learn.stacking import fit_by_folds
from suffuse.targets.numbers import Numbers, Scale
from suffuse.views.walks import WalkView

_DAMPING = 0.6  # Values are alike over shorter distances than classes are; the other mixes reach further.
_STEPS, _FEW_STEPS = 12, 6
_LEAST_SKEW = 1.0  # With less, logarithms are not worth a trial.


def _stack(data: Dataset, *, quick: bool) -> tuple[Stack, HeldOut]:
    plan = Plan.of(data, quick=quick)
    steps = _FEW_STEPS if quick or plan.large else _STEPS
    walks = WalkView.fit(data.target, truncated_weights(PageRank(_DAMPING), steps)[:, None], steps)
    return fit_by_folds(data, plan, walks)


def _held_out_error(data: Dataset) -> float:
    """Both the absolute and the squared error count: one alone is too fond of logarithms, the other too noisy."""
    held_out = _stack(data, quick=True)[1]
    assert isinstance(held_out.target, Numbers)
    given, predicted = held_out.target.given, held_out.target.scale.restored(held_out.scores[:, 0])
    errors = np.abs(predicted - given) / (given.max() or 1)
    return float(errors.mean() * np.sqrt(np.mean(errors**2)))


def on_best_scale(data: Dataset) -> Dataset:
    """With the values or their logarithms, whichever a quick fit predicts better in the user's units."""
    target = data.target
    assert isinstance(target, Numbers)
    if target.given.min() < 0 or np.mean(target.values**3) < _LEAST_SKEW:
        return data
    scale = Scale.fit(
        target.given, 0.0 if target.given.all() else float(target.given[target.given > 0].min())
    )
    logarithms = data.with_target(
        replace(target, values=scale.standardised(target.given)[:, None], scale=scale)
    )
    return min(data, logarithms, key=_held_out_error)


@dataclass(frozen=True)
class Numeric(Method):
    quick: bool | None = None

    name = "regress"
    on_cluster = reads_attributes = tiled = True

    def fit(self, data: Dataset) -> Fit:
        stack, held_out = _stack(data, quick=bool(self.quick))
        return Fit(stack.apply(data), held_out=held_out, stack=stack)
