"""Held-out quality of methods, by the literature's protocol."""

import numpy as np

from suffuse.assess.local_run import LocalRun
from suffuse.engine.arrays import Mask, nonzero_rows, row_shares
from suffuse.errors import InputError, check_count, check_range
from suffuse.labels.classes import ClassFigures
from suffuse.labels.metrics import f1_scores, top_classes
from suffuse.learn.folds import Folds
from suffuse.model.labelling import PREDICTED
from suffuse.targets.classes import Classes

CLASS_FIGURES = ("precision", "recall", "auc", "average_precision")


def _draw_per_class(labelled: Classes, count: int, rng: np.random.Generator) -> Mask:
    """`count` rows of each class, or all of a class that has fewer."""
    drawn = np.zeros(len(labelled), bool)
    for members in labelled.indicator.T:
        drawn[rng.permutation(np.flatnonzero(members))[:count]] = True
    return drawn


def training_masks(
    labelled: Classes,
    *,
    folds: int | None,
    per_class: int | None,
    fraction: float | None,
    trials: int | None,
    seed: int,
) -> list[Mask]:
    """Five folds unless told otherwise; random draws are repeated ten times, and folds once."""
    if sum(option is not None for option in (folds, per_class, fraction)) > 1:
        raise InputError("Give just one of `folds`, `per_class` and `fraction`.")
    if trials is not None:
        check_count("trials", trials, most=10_000)
    rng = np.random.default_rng(seed)
    if per_class is not None:
        check_count("per_class", per_class)
        masks = [_draw_per_class(labelled, per_class, rng) for _ in range(trials or 10)]
    elif fraction is not None:
        check_range("fraction", fraction, 0, 1)
        size = max(1, round(fraction * len(labelled)))
        masks = [rng.permutation(len(labelled)) < size for _ in range(trials or 10)]
    else:
        check_count("folds", 5 if folds is None else folds, least=2)
        count = min(folds or 5, len(labelled))
        masks = [~held for _ in range(trials or 1) for held in Folds.deal(labelled.strata, count, rng)]
    if any(mask.all() or not mask.any() for mask in masks):
        raise InputError(
            f"With {len(labelled)} labelled nodes, this split leaves none to test or none to learn from."
        )
    return masks


def _class_figures(run: LocalRun, test: Classes, predicted: Mask) -> dict[str, float]:
    """Overall, and then by class number."""
    found = ClassFigures.of(
        row_shares(run.deciding_scores(test.rows)), predicted, test.indicator, np.ones(len(test))
    )
    figures = {name: found.overall(getattr(found, name)) for name in CLASS_FIGURES}
    return figures | {
        f"{name} {at}": value for name in CLASS_FIGURES for at, value in enumerate(getattr(found, name))
    }


def assess(run: LocalRun, test: Classes, min_confidence: float = 0.0) -> dict[str, float]:
    """F1 over the test rows that get an answer, each told how many labels it has; NaN if none does.

    With several labels a node, the `own` figures let the model choose that number.
    """
    answered = run.origins[test.rows] >= 0
    own = np.zeros(test.indicator.shape, bool)
    if test.multi_label or min_confidence:
        predictions = run.predict(test.rows, min_confidence)
        made = predictions.statuses == PREDICTED
        own[np.searchsorted(test.rows, predictions.rows[made]), predictions.classes[made]] = True
        answered = nonzero_rows(own)
    truth = test.indicator[answered]
    ranked = top_classes(run.deciding_scores(test.rows[answered]), truth.sum(axis=1))
    figures = dict(zip(("micro_f1", "macro_f1"), f1_scores(ranked, truth), strict=True))
    if test.multi_label:
        figures |= dict(zip(("own_micro_f1", "own_macro_f1"), f1_scores(own[answered], truth), strict=True))
    figures |= _class_figures(run, test.take(answered), ranked)
    if not answered.any():
        figures = dict.fromkeys(figures, np.nan)
    return figures | {"abstained": float(1 - answered.mean())}
