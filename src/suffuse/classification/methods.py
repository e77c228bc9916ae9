"""The methods by name, and their scores on labels that they did not see."""

from collections.abc import Sequence
from types import ModuleType

import numpy as np

from suffuse.classification import adadif, auto, cuts, fixed, robust
from suffuse.classification.fits import Fit, HeldOut
from suffuse.classification.left_out import ENOUGH_HELD_OUT, fold_count
from suffuse.classification.settings import Settings
from suffuse.engine.arrays import Floats, Ints
from suffuse.engine.walk import Walk
from suffuse.evaluation.labelled import LabelledRows
from suffuse.evaluation.splits import fold_numbers

CUT_METHODS = ("harmonic", "zhou", "andersen-lang", "joachims")
# Each has `fit`, and may have `score_rows` to try many settings at a few rows from one walk.
_MODULES: dict[str, ModuleType] = {
    "auto": auto,
    "adadif": adadif,
    "robust": robust,
    "ppr": fixed,
    "heat": fixed,
}
_MODULES |= dict.fromkeys(CUT_METHODS, cuts)


def fit_method(operator: Walk, labelled: LabelledRows, settings: Settings, seed: int) -> Fit:
    return _MODULES[settings.method].fit(operator, labelled, settings, seed)


def _score_rows(
    operator: Walk, labelled: LabelledRows, rows: Ints, candidates: Sequence[Settings], seed: int
) -> list[Floats]:
    module = _MODULES[candidates[0].method]
    if hasattr(module, "score_rows"):
        return module.score_rows(operator, labelled, rows, candidates)
    return [module.fit(operator, labelled, each, seed).deciding[rows] for each in candidates]


def cross_validate(
    operator: Walk, labelled: LabelledRows, candidates: Sequence[Settings], seed: int
) -> list[HeldOut]:
    """Hold out fold after fold, until enough labels have been. A class's only label is never held out."""
    folds = fold_count(operator, labelled)
    numbers = fold_numbers(labelled, folds, np.random.default_rng(seed))
    numbers[~labelled.in_company] = -1
    positions = [np.empty(0, np.int64)]
    parts: list[list[Floats]] = [[np.empty((0, labelled.n_classes))] * len(candidates)]
    for fold in range(folds):
        held = np.flatnonzero(numbers == fold)
        if 0 < len(held) < len(labelled) and sum(map(len, positions)) < ENOUGH_HELD_OUT:
            positions.append(held)
            parts.append(
                _score_rows(operator, labelled.take(numbers != fold), labelled.rows[held], candidates, seed)
            )
    held = np.concatenate(positions)
    order = np.argsort(held)
    return [
        HeldOut(labelled.take(held[order]), np.concatenate(scores)[order])
        for scores in zip(*parts, strict=True)
    ]
