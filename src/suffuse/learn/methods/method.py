"""What every method has, and what it may override."""

from abc import ABC, abstractmethod
from collections.abc import Collection, Mapping, Sequence
from dataclasses import dataclass, fields, replace
from itertools import product
from typing import Any, ClassVar, Self

import numpy as np

from suffuse.dataset.dataset import Dataset
from suffuse.dataset.target import Target
from suffuse.engine.arrays import FLOAT32_BYTES, FLOAT64_BYTES, Floats, Ints
from suffuse.engine.operator import Seeds
from suffuse.engine.walk import walk_from
from suffuse.errors import InputError
from suffuse.learn.folds import Folds, HeldOut
from suffuse.learn.metrics import hits_by_row
from suffuse.learn.stack.plan import ENOUGH_HELD_OUT, fold_count
from suffuse.learn.stack.sources import Stack

MAX_STEPS = 1000  # The objectives grow with its square.
USUAL_STEPS = 20  # Longer walks gain little on the graphs of `accuracy.py walk_length`.


@dataclass(frozen=True)
class Fit:
    scores: Floats  # nodes x the target's columns
    step_weights: Floats | None = None  # classes x steps
    walked: Target | None = None  # the known nodes that the walk started from, if not all
    outliers: Ints | None = None  # the rows whose labels were judged wrong
    held_out: HeldOut | None = None  # if the method has them anyway
    rounded: Floats | None = None  # what picks a row's class, if not its scores
    stack: Stack | None = None  # the evidence that was weighed, if the method weighs any
    differences: tuple[str, ...] = ()  # of the known rows from the others, if the method compared them

    @property
    def deciding(self) -> Floats:
        return self.scores if self.rounded is None else self.rounded


@dataclass(frozen=True)
class Method(ABC):
    """A subclass's fields are its parameters, with their defaults. `__post_init__` checks them."""

    name: ClassVar[str]
    grid: ClassVar[Mapping[str, Sequence[Any]]] = {}  # the values that tuning tries
    multi_label_defaults: ClassVar[Mapping[str, Any]] = {}
    on_cluster: ClassVar[bool] = False  # It asks only what `Walk` offers.
    reads_attributes: ClassVar[bool] = False
    tiled: ClassVar[bool] = False  # It can walk a few classes at a time.
    cell_bytes: ClassVar[int] = 60  # for each node and class, when all classes walk at once

    @classmethod
    def for_target(cls, target: Target | None, given: Mapping[str, Any]) -> Self:
        """With the defaults that suit the target, for the parameters that are not `given`."""
        return cls(**{**({} if target is None or target.exclusive else cls.multi_label_defaults), **given})

    @abstractmethod
    def fit(self, data: Dataset) -> Fit:
        """Score every node."""

    @classmethod
    def score_rows(cls, data: Dataset, rows: Ints, candidates: Sequence[Self]) -> list[Floats]:
        """Each candidate's scores at a few rows. They differ only along the grid, so may share a walk."""
        return [each.fit(data).deciding[rows] for each in candidates]

    def explain(self, data: Dataset, fit: Fit, row: int) -> Floats:
        """Labelled rows by classes: each label's share of the row's diffusion scores.

        The walk is reversible: what a label sends to a node is, up to the degrees, what that node sends to it.
        """
        operator, labelled = data.operator.in_float64(), data.labelled
        densities = self.densities_from(data, fit, Seeds(np.array([row]), np.array([0]), np.ones(1), 1))
        return labelled.indicator * densities * operator.degrees[row] / np.maximum(labelled.class_sizes, 1)

    def densities_from(self, data: Dataset, fit: Fit, start: Seeds) -> Floats:
        """At the labelled rows, those of each class's diffusion, were it to begin at `start`."""
        if fit.step_weights is None:
            raise InputError(f"The scores of method {self.name} do not split into shares.")
        operator = data.operator.in_float64()
        blocks = walk_from(operator, start, fit.step_weights.shape[1])
        return (
            np.hstack([operator.gather(block, data.labelled.rows, 1) for block in blocks])
            @ fit.step_weights.T
        )

    @property
    def picks_likeliest(self) -> bool:
        """Whether the best score is meant to mark the likeliest class. A plain diffusion ignores their sizes."""
        return False

    def terminal_weights(self, data: Dataset, column: int) -> tuple[Floats, Floats]:
        """Each node's tie to the source and to the sink, for one class."""
        raise InputError(f"Only the cut-based methods have a source-sink graph, and {self.name} is none.")

    def learning_bytes(self, n_labelled: int, n_classes: int) -> int:
        steps = self.parameters.get("steps", USUAL_STEPS)
        landings = steps * n_labelled * n_classes * FLOAT32_BYTES
        held_out = 3 * n_labelled * n_classes * FLOAT64_BYTES  # scores, levels and shares
        objectives = 4 * n_classes * steps**2 * FLOAT64_BYTES  # Gram, roughness, their sum, the solver's copy
        return landings + held_out + objectives

    @classmethod
    def parameter_names(cls) -> list[str]:
        return [field.name for field in fields(cls)]

    @property
    def parameters(self) -> dict[str, Any]:
        return {name: value for name, value in vars(self).items() if value is not None}


def describe(parameters: Mapping[str, Any]) -> str:
    return " ".join(
        f"{name}={value:g}" if isinstance(value, float) else f"{name}={value}"
        for name, value in parameters.items()
    )


def cross_validate(data: Dataset, candidates: Sequence[Method]) -> list[HeldOut]:
    """Hold out fold after fold, until enough labels have been. A class's only label is never held out."""
    target = data.target
    folds = Folds.deal(target.strata, fold_count(data), data.random())
    folds = folds.among(target.can_hold_out).until(ENOUGH_HELD_OUT).with_checks(target)
    scores = np.zeros((len(candidates), folds.held.sum(), target.n_walked))
    for held in folds:
        scores[:, held[folds.held]] = candidates[0].score_rows(
            data.take(~held), target.rows[held], candidates
        )
    return [HeldOut(target.take(folds.held), each) for each in scores]


def tuned(data: Dataset, default: Method, fixed: Collection[str]) -> tuple[Method, HeldOut]:
    """Search the grid of the parameters that are not `fixed`. A default yields only to a gain of a standard error."""
    grid = {name: values for name, values in default.grid.items() if name not in fixed}
    others = (replace(default, **dict(zip(grid, values, strict=True))) for values in product(*grid.values()))
    candidates = list(dict.fromkeys([default, *others]))
    results = cross_validate(data, candidates)
    hits = np.array(
        [hits_by_row(each.scores, each.target.values) * each.scores.any(axis=1) for each in results]
    )
    gains = hits - hits[0]
    best = int((gains.sum(axis=1) - np.sqrt((gains**2).sum(axis=1))).argmax())
    return candidates[best], results[best]
