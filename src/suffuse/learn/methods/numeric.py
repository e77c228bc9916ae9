"""The default method's stack, for numbers."""

from dataclasses import dataclass, replace

import numpy as np

from suffuse.engine.arrays import nonzero_rows
from suffuse.engine.walk.mixing import walk_from
from suffuse.engine.walk.operator import Seeds
from suffuse.engine.walk.series import PageRank, truncated_weights
from suffuse.errors import warn
from suffuse.inputs.dataset import Dataset
from suffuse.learn.fits import Fit, HeldOut
from suffuse.learn.methods.base import Method
from suffuse.learn.plan import Plan
from suffuse.learn.stack import Stack
from suffuse.learn.stacking import fit_by_folds
from suffuse.targets.numbers import Numbers, Scale
from suffuse.views.walks import WalkView

_DAMPING = 0.6  # Values are alike over shorter distances than classes are; the other mixes reach further.
_STEPS, _FEW_STEPS, _MOST_STEPS = 12, 6, 60
_WATCHED = 2000  # nodes, which show how far the walks have got
_HARDLY_ANY, _MANY = 0.002, 0.05  # shares of the nodes that the walks miss
_LEAST_SKEW = 1.0  # With less, logarithms are not worth a trial.


def _reach(data: Dataset) -> tuple[int, float]:
    """The steps that take the known values to nearly all the nodes with a path to one, and the share still missed.

    Ranges are measured only where the walks arrive. To walk further would blur a graph that mixes fast.
    """
    walk, known = data.walk, data.target.rows
    rng = data.random().spawn(1)[0]  # The user may have drawn the known nodes from the same seed.
    watched = np.unique(rng.integers(walk.n_nodes, size=_WATCHED))
    watched = watched[np.isin(walk.components_of(watched), walk.components_of(known))]
    missed, steps = ~np.isin(watched, known), 0
    seeds = Seeds(known, np.zeros(len(known), np.int64), np.ones(len(known)), 1)
    blocks = walk_from(walk, seeds, _MOST_STEPS)
    while steps < _MOST_STEPS and missed.sum() > _HARDLY_ANY * len(watched):
        missed &= ~nonzero_rows(walk.gather(next(blocks), watched, 1))
        steps += 1
    return steps, missed.sum() / max(len(watched), 1)


def _stack(data: Dataset, least_steps: int, *, quick: bool) -> tuple[Stack, HeldOut]:
    plan = Plan.of(data, quick=quick)
    steps = max(least_steps, _FEW_STEPS if quick or plan.large else _STEPS)
    walks = WalkView.fit(data.target, truncated_weights(PageRank(_DAMPING), steps)[:, None], steps)
    return fit_by_folds(data, plan, walks)


def _held_out_error(data: Dataset, least_steps: int) -> float:
    """Both the absolute and the squared error count: one alone is too fond of logarithms, the other too noisy."""
    held_out = _stack(data, least_steps, quick=True)[1]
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
    steps = _reach(data)[0]
    return min(data, logarithms, key=lambda each: _held_out_error(each, steps))


@dataclass(frozen=True)
class Numeric(Method):
    quick: bool | None = None

    name = "regress"
    on_cluster = reads_attributes = tiled = True

    def fit(self, data: Dataset) -> Fit:
        steps, missed = _reach(data)
        if missed > _MANY:
            warn(
                f"About {missed:.0%} of the nodes lie over {steps} edges from every known value. The estimate and "
                "the ranges were measured on nearer nodes, and may not hold for these. Give values among them."
            )
        stack, held_out = _stack(data, steps, quick=bool(self.quick))
        return Fit(stack.apply(data), held_out=held_out, stack=stack)
