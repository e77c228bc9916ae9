"""The sources that are fitted to the known nodes. `SOURCES` lists those that the plan chooses among."""

from abc import abstractmethod
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from functools import partial
from typing import Any, ClassVar, NamedTuple

import numpy as np

from suffuse.dataset.dataset import Dataset
from suffuse.dataset.numbers import Numbers
from suffuse.dataset.target import Loss, Target
from suffuse.engine.arrays import Floats, Ints
from suffuse.engine.fitting.boosting import ROUNDS, Trees, depth_for, fit_trees
from suffuse.engine.fitting.ridge import LANDMARKS, KernelRidge, Ridge, fit_kernel_ridge, fit_ridge
from suffuse.engine.rows import Rows
from suffuse.engine.threads import run_tasks
from suffuse.features.attributes import FAR, HOP, OWN, SECOND_HOP, SMOOTHINGS
from suffuse.features.degrees import BENDS, DEGREES
from suffuse.features.feature import Feature
from suffuse.features.walks import DIFFUSION, LAST_STEPS, PAGERANK, step_name
from suffuse.learn.folds import Folds
from suffuse.learn.stack.sources import Evidence, Source

ROLES, OWN_ATTRIBUTES = "roles", "own attributes"
TOO_LARGE, TOO_FEW, QUICK = "the job is too large", "too few nodes are known", "the job is to be quick"
LEAST_TO_REGRESS, _LEAST_FOR_TREES = 50, 200  # known nodes; with fewer, the fit is noise
_LEAST_FOR_EACH_ROLE = 8  # labels a class; roles have three inputs for each class
_MOST_ROLE_COLUMNS = 128  # The regression's cost is cubic in the classes.
_MOST_KERNEL_WORK = 2e8 * LANDMARKS  # nodes times landmarks times dimensions: a few seconds
_MOST_TREE_DIMENSIONS, _MOST_TREE_CELLS = 96, 2**22  # On wider vectors, trees are no better than kernels.
_TREE_FOLDS, _PLENTY = 4, 8000  # Of so many rows, half teach a forest as much.


class Job(NamedTuple):
    """What a source may ask of a job, to judge its own cost and worth."""

    target: Target
    n_nodes: int
    width: int  # of the attributes' vectors; 0 without any
    large: bool
    quick: bool
    has_meaning: bool  # A sentence encoder reads some of the attributes.

    @property
    def n_columns(self) -> int:
        return self.target.values.shape[1]

    @property
    def affords_kernels(self) -> bool:
        # The exponential costs about as much as a hundred more dimensions.
        return self.n_nodes * min(len(self.target), LANDMARKS) * (4 * self.width + 200) <= _MOST_KERNEL_WORK


@dataclass(frozen=True)
class Training:
    """Known rows, with the held-out ones first. Inputs that come from other known nodes cover only those."""

    inputs: Rows
    values: Floats
    strata: Ints
    n_held: int
    loss: Loss
    seed: int
    data: Dataset | None = None  # with the `features`, for a source that also learns from the other nodes
    features: Sequence[Feature] = ()
    groups: Ints | None = None  # Rows of one group are alike, and so are held out together.


class FittedSource(Source):
    """A source that says which jobs it suits, what stands in its way, and how it is fitted."""

    title: ClassVar[str]  # what summaries and explanations call it
    needs: ClassVar[Mapping[str, float]]  # the inputs that it cannot do without, each with its weight
    takes_all_threads: ClassVar[bool] = False

    @classmethod
    def suits(cls, job: Job) -> bool:
        return bool(job.width) or not any(name in SMOOTHINGS for name in cls.needs)

    @classmethod
    def obstacle(cls, job: Job) -> str | None:
        """Say why a job that it suits must do without it."""
        return None

    @classmethod
    @abstractmethod
    def fit(cls, training: Training) -> Evidence: ...


def _side_by_side(inputs: Rows, weights: Mapping[str, float]) -> Floats:
    count = min(len(inputs[name]) for name in weights)
    parts = [
        inputs[name][:count] if weight == 1 else weight * inputs[name][:count]
        for name, weight in weights.items()
    ]
    return parts[0] if len(parts) == 1 else np.concatenate(parts, axis=1, dtype=np.float32)


@dataclass(frozen=True, eq=False)
class Regressed(FittedSource):
    """A regression on some inputs, side by side. It is a ridge regression, unless a subclass says otherwise."""

    weights: dict[str, float]  # of its inputs, by name
    regressor: Ridge | KernelRidge | Trees

    stored_as = "Regression name weights regressor"
    takes: ClassVar[Mapping[str, float]] = {}  # further inputs, where the job has them

    @property
    def reads(self) -> tuple[str, ...]:
        return tuple(self.weights)

    def signals(self, inputs: Rows, loss: Loss) -> list[Floats]:
        joined, regressor = _side_by_side(inputs, self.weights), self.regressor
        predicted = regressor.predict(joined)
        return loss.signals(loss.scores(predicted) if isinstance(regressor, Trees) else predicted)

    @classmethod
    def regress(cls, inputs: Floats, training: Training) -> tuple[Any, Floats]:
        """Give the regressor, and each row's prediction from the others."""
        return fit_ridge(inputs, training.values[: len(inputs)])

    @classmethod
    def fit(cls, training: Training) -> Evidence:
        weights = {**cls.needs, **{name: each for name, each in cls.takes.items() if name in training.inputs}}
        regressor, left_out = cls.regress(_side_by_side(training.inputs, weights), training)
        return Evidence(
            cls(cls.title, weights, regressor), training.loss.signals(left_out[: training.n_held])
        )


def _steps(count: int, weight: float = 1.0) -> dict[str, float]:
    """Odd and even steps tell unlike neighbours from like ones."""
    return {step_name(step): weight for step in range(1, count + 1)}


def _each(*names: str) -> dict[str, float]:
    return dict.fromkeys(names, 1.0)


class NodeRoles(Regressed):
    """What a node's degree says beside its neighbours' classes, for labels that are roles and not communities."""

    title, needs, takes = ROLES, _each(DEGREES, BENDS), _steps(1) | _each(DIFFUSION, LAST_STEPS)

    @classmethod
    def obstacle(cls, job: Job) -> str | None:
        least = max(LEAST_TO_REGRESS, _LEAST_FOR_EACH_ROLE * job.n_columns * job.target.exclusive)
        if job.quick or job.n_columns > _MOST_ROLE_COLUMNS:
            return QUICK if job.quick else TOO_LARGE
        return TOO_FEW if len(job.target) < least else None


class Kernel(Regressed):
    title, needs = "kernel on attributes by hop", _each(OWN, HOP)
    takes: ClassVar = {SECOND_HOP: 1.0, DEGREES: 0.5, **_steps(2, 0.5)}

    @classmethod
    def obstacle(cls, job: Job) -> str | None:
        return QUICK if job.quick else None if job.affords_kernels else TOO_LARGE

    @classmethod
    def regress(cls, inputs: Floats, training: Training) -> tuple[Any, Floats]:
        return fit_kernel_ridge(inputs, training.values[: len(inputs)])


class RidgeByHop(Regressed):
    """For classes it buys nothing beside the kernel, so it stands in for that."""

    title, needs, takes = "attributes by hop", _each(OWN, HOP), _each(SECOND_HOP)

    @classmethod
    def suits(cls, job: Job) -> bool:
        return super().suits(job) and (isinstance(job.target, Numbers) or Kernel.obstacle(job) is not None)


class RidgeOnEverything(Regressed):
    """It sets a node's attributes against its neighbours' values, which nothing else does in a quick job."""

    title, needs = "ridge on everything", _each(OWN, HOP)
    takes = _each(SECOND_HOP, DEGREES, DIFFUSION, PAGERANK) | _steps(3)

    @classmethod
    def suits(cls, job: Job) -> bool:
        """The walks of dated values change from one snapshot to the next, and mislead it."""
        return super().suits(job) and isinstance(job.target, Numbers) and job.target.times is None


class OwnAttributes(Regressed):
    title, needs, stands_alone = OWN_ATTRIBUTES, _each(OWN), True


class FarAttributes(Regressed):
    title, needs = "far attributes", _each(FAR)


class Boosted(Regressed):
    title, needs, takes = "trees on attributes", _each(OWN, HOP), _each(SECOND_HOP, DEGREES)
    takes_all_threads = True
    deeper, rounds = 0, ROUNDS

    @classmethod
    def obstacle(cls, job: Job) -> str | None:
        reasons = {
            QUICK: job.quick,
            TOO_FEW: len(job.target) < _LEAST_FOR_TREES,
            "a node has several labels": not job.target.exclusive,
            TOO_LARGE: cls.is_too_dear(job),
            "the attributes are too wide": OWN in cls.needs and job.width > _MOST_TREE_DIMENSIONS,
        }
        return next((reason for reason, applies in reasons.items() if applies), None)

    @classmethod
    def is_too_dear(cls, job: Job) -> bool:
        return job.n_nodes * job.n_columns > _MOST_TREE_CELLS

    @classmethod
    def regress(cls, inputs: Floats, training: Training) -> tuple[Any, Floats]:
        """Average one forest for each fold, so that each row gets a prediction that did not see it.

        Where no row is held out, one forest does.
        """
        loss = training.loss
        values = training.values[: len(inputs)]
        left_out = np.empty_like(training.values)
        count = _TREE_FOLDS if len(inputs) < _PLENTY else _TREE_FOLDS // 2
        folds = Folds.deal(training.strata[: len(inputs)], count, np.random.default_rng(training.seed))

        if training.groups is not None and len(np.unique(training.groups % count)) == count:
            folds = Folds(training.groups % count, count)
        if not training.n_held:
            folds = Folds(np.full(len(inputs), -1), 1)

        def fit(fold: int) -> Trees:
            held = np.flatnonzero(folds.numbers == fold)
            derivatives = partial(loss.derivatives, truth=np.delete(values, held, axis=0))
            start = loss.constant().astype(np.float64)
            depth = depth_for(len(inputs)) + cls.deeper
            trees = fit_trees(
                np.delete(inputs, held, axis=0), start, derivatives, depth, training.seed + fold, cls.rounds
            )
            left_out[held] = loss.scores(trees.predict(inputs[held]))
            return trees

        return Trees.average(run_tasks(fit, range(folds.count))), left_out


class TreesOnEverything(Boosted):
    """One column of numbers makes them cheap, and they can set the attributes against the neighbours' values."""

    title, needs = "trees on everything", _each(DEGREES)
    takes = _each(OWN, HOP, DIFFUSION, PAGERANK) | _steps(3)

    @classmethod
    def suits(cls, job: Job) -> bool:
        return isinstance(job.target, Numbers)

    @classmethod
    def is_too_dear(cls, job: Job) -> bool:
        return job.large


def fitted_evidence(sources: Sequence[type[FittedSource]], training: Training) -> list[Evidence]:
    side_by_side = run_tasks(
        lambda each: each.fit(training), [each for each in sources if not each.takes_all_threads]
    )
    return [*side_by_side, *(each.fit(training) for each in sources if each.takes_all_threads)]
