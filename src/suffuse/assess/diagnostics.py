"""How a fitted model does on its held-out labels, class by class and by confidence."""

from typing import NamedTuple

import numpy as np

from suffuse.assess.local_run import LocalRun
from suffuse.assess.walk_length import step_accuracies
from suffuse.engine.arrays import Floats, Ints, nonzero_rows
from suffuse.labels.metrics import ranking_curves, top_classes
from suffuse.learn.folds import Folds
from suffuse.learn.plan import ENOUGH_HELD_OUT, fold_count
from suffuse.targets.confidence import Places

_FOLDS, _MOST_BINS, _LEAST_IN_BIN = 5, 10, 20  # Smaller bins would show only noise.
_MOST_POINTS = 200  # on a curve; more would only swell the page


class Reliability(NamedTuple):
    """For groups of held-out nodes, by rising confidence."""

    confidence: Floats
    accuracy: Floats
    sizes: Floats


def confusion(run: LocalRun) -> Floats:
    """Given by predicted class. A missed label of a node with several is split over the node's wrong ones."""
    truth = run.trial.truth
    predicted = top_classes(run.trial.deciding, truth.sum(axis=1))
    wrong = predicted & ~truth
    return np.diag((truth & predicted).sum(axis=0)) + (truth & ~predicted).T @ (
        wrong / wrong.sum(axis=1, keepdims=True).clip(1)
    )


def reliability(run: LocalRun) -> Reliability:
    """Of each node's best class. Its confidence comes from a calibration that did not see it."""
    scored = nonzero_rows(run.learnt.held_out.scores)
    held_out = run.learnt.held_out.take(scored)
    degrees = np.asarray(held_out.degrees)
    best, chances = held_out.scores.argmax(axis=1), np.empty(len(held_out.scores))
    for own in Folds.deal(held_out.target.strata, _FOLDS, run.data.random()):
        confidence = run.calibrated(held_out.take(~own), degrees[~own])
        found = confidence.of_classes(held_out.scores[own], Places.held_out(degrees[own]))
        chances[own] = found[np.arange(len(found)), best[own]]
    right = held_out.target.values[np.arange(len(best)), best]
    bins = np.array_split(
        np.argsort(chances, kind="stable"), np.clip(len(best) // _LEAST_IN_BIN, 1, _MOST_BINS)
    )
    return Reliability(*np.array([(chances[each].mean(), right[each].mean(), len(each)) for each in bins]).T)


def step_signature(run: LocalRun, steps: int) -> Floats:
    """The held-out accuracy of each walk length alone, from as many folds as hold out enough labels."""
    data = run.data.linked()
    labelled, folds = data.labelled, Folds.deal(data.target.strata, fold_count(data), data.random())
    splits = ((labelled.take(~own), labelled.take(own)) for own in folds.until(ENOUGH_HELD_OUT))
    return np.mean([step_accuracies(data.walk, *split, steps) for split in splits], axis=0)


def precision_recall(run: LocalRun, codes: Ints) -> list[tuple[Floats, Floats]]:
    """For each of these classes, the recall and the precision down the held-out nodes."""
    trial = run.trial
    curves: list[tuple[Floats, Floats]] = []
    for code in codes:
        hits, misses = ranking_curves(trial.ranking[:, code], trial.truth[:, code], trial.weights)
        rises = np.flatnonzero(np.diff(hits, prepend=0))
        rises = rises[:: -1 - len(rises) // _MOST_POINTS][::-1]
        curves.append((hits[rises] / (hits[-1] or 1), hits[rises] / (hits + misses)[rises]))
    return curves
