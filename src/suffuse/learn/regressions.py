"""Sources that regress the target on some of the features' inputs, side by side."""

from collections.abc import Callable, Collection, Mapping
from dataclasses import dataclass
from functools import partial
from typing import NamedTuple

import numpy as np

from suffuse.dataset.target import Loss
from suffuse.engine.arrays import Floats, Ints
from suffuse.engine.boosting import Trees, depth_for, fit_trees
from suffuse.engine.ridge import KernelRidge, Ridge, fit_kernel_ridge, fit_ridge
from suffuse.engine.rows import Rows
from suffuse.engine.threads import run_tasks
from suffuse.features.attributes import FAR, HOP, NEAR, OWN, SECOND_HOP, SMOOTHINGS
from suffuse.features.degrees import BENDS, DEGREES
from suffuse.features.walks import DIFFUSION, LAST_STEPS, PAGERANK, step_name
from suffuse.learn.folds import Folds
from suffuse.learn.sources import Evidence, Source

ROLES, OWN_ATTRIBUTES, TREES = "roles", "own attributes", "trees on attributes"
KERNELS = ("kernel on attributes by hop", "kernel on far attributes")
TREES_ON_ALL = "trees on everything"
BESIDE_KERNELS = ("attributes by hop", "near attributes")  # They then buy nothing: see `ablation.py jointly`.
_TREE_FOLDS, _PLENTY = 4, 8000  # Of so many rows, half teach a forest as much.

Regressor = Ridge | KernelRidge | Trees


@dataclass(frozen=True)
class Training:
    """Known rows, with the held-out ones first. Inputs that come from other known nodes cover only those."""

    inputs: Rows
    values: Floats
    strata: Ints
    n_held: int
    loss: Loss
    seed: int


def _side_by_side(inputs: Rows, weights: Mapping[str, float]) -> Floats:
    count = min(len(inputs[name]) for name in weights)
    parts = [
        inputs[name][:count] if weight == 1 else weight * inputs[name][:count]
        for name, weight in weights.items()
    ]
    return parts[0] if len(parts) == 1 else np.concatenate(parts, axis=1, dtype=np.float32)


@dataclass(frozen=True, eq=False)
class Regressed(Source):
    weights: dict[str, float]  # of its inputs, by name
    regressor: Regressor

    @property
    def reads(self) -> tuple[str, ...]:
        return tuple(self.weights)

    def signals(self, inputs: Rows, loss: Loss) -> list[Floats]:
        joined = _side_by_side(inputs, self.weights)
        regressor = self.regressor
        predicted = (
            loss.scores(regressor.totals(joined))
            if isinstance(regressor, Trees)
            else regressor.predict(joined)
        )
        return loss.signals(predicted)


def _ridge(inputs: Floats, training: Training) -> tuple[Regressor, Floats]:
    return fit_ridge(inputs, training.values[: len(inputs)])


def _kernel(inputs: Floats, training: Training, sharpness: float) -> tuple[Regressor, Floats]:
    return fit_kernel_ridge(inputs, training.values[: len(inputs)], sharpness)


def _trees(inputs: Floats, training: Training) -> tuple[Regressor, Floats]:
    """The mean of one forest for each fold, so that each row gets a prediction that did not see it."""
    loss = training.loss
    values = training.values[: len(inputs)]
    left_out = np.empty_like(training.values)
    count = _TREE_FOLDS if len(inputs) < _PLENTY else _TREE_FOLDS // 2
    folds = Folds.deal(training.strata[: len(inputs)], count, np.random.default_rng(training.seed))

    def fit(fold: int) -> Trees:
        held = np.flatnonzero(folds.numbers == fold)
        derivatives = partial(loss.derivatives, truth=np.delete(values, held, axis=0))
        start = loss.constant().astype(np.float64)
        depth = depth_for(len(inputs))
        trees = fit_trees(np.delete(inputs, held, axis=0), start, derivatives, depth, training.seed + fold)
        left_out[held] = loss.scores(trees.totals(inputs[held]))
        return trees

    return Trees.average(run_tasks(fit, range(folds.count))), left_out


class Design(NamedTuple):
    """How a regression is fitted, and on what. It does without the further inputs that a job lacks."""

    fit: Callable[[Floats, Training], tuple[Regressor, Floats]]
    needed: Mapping[str, float]
    further: Mapping[str, float] = {}
    for_classes: bool = True

    @property
    def of_attributes(self) -> bool:
        return any(name in SMOOTHINGS for name in self.needed)

    def can_read(self, smoothings: Collection[str]) -> bool:
        return all(name in smoothings or name not in SMOOTHINGS for name in self.needed)


def _steps(count: int, weight: float) -> dict[str, float]:
    """Odd and even steps tell unlike neighbours from like ones."""
    return {step_name(step): weight for step in range(1, count + 1)}


_BY_HOP = {OWN: 1.0, HOP: 1.0}
_WALKS = {DIFFUSION: 1.0, PAGERANK: 1.0, **_steps(3, 1)}
REGRESSIONS = {
    ROLES: Design(_ridge, {DEGREES: 1, BENDS: 1}, {**_steps(1, 1), DIFFUSION: 1, LAST_STEPS: 1}),
    KERNELS[0]: Design(
        partial(_kernel, sharpness=1.0), _BY_HOP, {SECOND_HOP: 1, DEGREES: 0.5, **_steps(2, 0.5)}
    ),
    KERNELS[1]: Design(partial(_kernel, sharpness=1.5), {FAR: 1}),
    "attributes by hop": Design(_ridge, _BY_HOP, {SECOND_HOP: 1}),
    OWN_ATTRIBUTES: Design(_ridge, {OWN: 1}),
    "near attributes": Design(_ridge, {NEAR: 1}),
    "far attributes": Design(_ridge, {FAR: 1}),
    TREES: Design(_trees, _BY_HOP, {SECOND_HOP: 1, DEGREES: 1}),
    # One column makes these cheap, and lets the attributes' part be set against the neighbours' values.
    "ridge on everything": Design(_ridge, _BY_HOP, {SECOND_HOP: 1, DEGREES: 1, **_WALKS}, for_classes=False),
    TREES_ON_ALL: Design(_trees, {DEGREES: 1}, {OWN: 1, HOP: 1, **_WALKS}, for_classes=False),
}


def regression_evidence(names: Collection[str], training: Training) -> list[Evidence]:
    def fit(name: str) -> Evidence:
        design = REGRESSIONS[name]
        weights = {
            **design.needed,
            **{key: each for key, each in design.further.items() if key in training.inputs},
        }
        regressor, left_out = design.fit(_side_by_side(training.inputs, weights), training)
        return Evidence(
            Regressed(name, weights, regressor), training.loss.signals(left_out[: training.n_held])
        )

    # The trees' folds take all the threads by themselves.
    trees = [name for name in names if REGRESSIONS[name].fit is _trees]
    return [*run_tasks(fit, [name for name in names if name not in trees]), *map(fit, trees)]
