"""The methods by name, and their scores on labels that they did not see."""

from collections.abc import Sequence
from dataclasses import dataclass
from types import ModuleType

import numpy as np

from suffuse.classification import adadif, fixed, harmonic
from suffuse.classification.settings import Fit, Settings
from suffuse.engine.arrays import Floats, Ints
from suffuse.engine.operator import Operator
from suffuse.evaluation.labelled import LabelledRows
from suffuse.evaluation.splits import fold_numbers

# Each has `fit`, and may have `score_rows` to try many settings at a few rows from one walk.
_MODULES: dict[str, ModuleType] = {"adadif": adadif, "ppr": fixed, "heat": fixed, "harmonic": harmonic}
_ENOUGH_HELD_OUT = 2000
_SMALL_WALK = 2**26  # edges times columns; beyond it, five folds do for ten


@dataclass(frozen=True)
class HeldOut:
    """Some of the labels, each scored by a fit that left it out."""

    labelled: LabelledRows
    scores: Floats


def fit_method(operator: Operator, labelled: LabelledRows, settings: Settings) -> Fit:
    return _MODULES[settings.method].fit(operator, labelled, settings)


def _score_rows(
    operator: Operator, labelled: LabelledRows, rows: Ints, candidates: Sequence[Settings]
) -> list[Floats]:
    module = _MODULES[candidates[0].method]
    if hasattr(module, "score_rows"):
        return module.score_rows(operator, labelled, rows, candidates)
    return [module.fit(operator, labelled, each).scores[rows] for each in candidates]


def cross_validate(
    operator: Operator, labelled: LabelledRows, candidates: Sequence[Settings], seed: int
) -> list[HeldOut]:
    """Hold out fold after fold, until enough labels have been. A class's only label is never held out."""
    folds = 10 if operator.n_entries * labelled.n_classes < _SMALL_WALK else 5
    numbers = fold_numbers(labelled, folds, np.random.default_rng(seed))
    numbers[~labelled.indicator[:, labelled.class_sizes > 1].any(axis=1)] = -1
    positions = [np.empty(0, np.int64)]
    parts: list[list[Floats]] = [[np.empty((0, labelled.n_classes))] * len(candidates)]
    for fold in range(folds):
        held = np.flatnonzero(numbers == fold)
        if 0 < len(held) < len(labelled) and sum(map(len, positions)) < _ENOUGH_HELD_OUT:
            positions.append(held)
            parts.append(
                _score_rows(operator, labelled.take(numbers != fold), labelled.rows[held], candidates)
            )
    held = np.concatenate(positions)
    order = np.argsort(held)
    return [
        HeldOut(labelled.take(held[order]), np.concatenate(scores)[order])
        for scores in zip(*parts, strict=True)
    ]
