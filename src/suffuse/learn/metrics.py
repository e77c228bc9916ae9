"""Scores of predictions against the truth, as fractions."""

from dataclasses import dataclass

import numpy as np

from suffuse.engine.adjacency import Adjacency
from suffuse.engine.arrays import Floats, Ints, Mask, rank_shares


def top_classes(scores: Floats, counts: Ints) -> Mask:
    """Mark each row's `counts` best classes; the earlier class wins a tie."""
    chosen = np.zeros(scores.shape, bool)
    if counts.max(initial=1) == 1:
        chosen[np.arange(len(scores)), scores.argmax(axis=1)] = True
    else:
        order = np.argsort(-scores, axis=1, kind="stable")
        np.put_along_axis(chosen, order, np.arange(scores.shape[1]) < counts[:, None], axis=1)
    return chosen


def hits_by_row(scores: Floats, truth: Mask) -> Ints:
    """How many of its true classes each row gets, when told how many it has."""
    return (top_classes(scores, truth.sum(axis=1)) & truth).sum(axis=1)


def f1_scores(predicted: Mask, truth: Mask) -> tuple[float, float]:
    """Micro-F1, and macro-F1 over the classes that occur in either. Both are 0 without rows."""
    doubled = 2 * (predicted & truth).sum(axis=0)
    totals = predicted.sum(axis=0) + truth.sum(axis=0)
    if not (occurring := totals > 0).any():
        return 0.0, 0.0
    return float(doubled.sum() / totals.sum()), float((doubled[occurring] / totals[occurring]).mean())


def area_under_roc(scores: Floats, positive: Mask) -> float:
    """The chance that a positive outscores a negative, a tie counting half."""
    return float(rank_shares(scores[positive], np.sort(scores[~positive])).mean())


def ranking_curves(scores: Floats, positive: Mask, weights: Floats) -> tuple[Floats, Floats]:
    """The weight of the positives and of the negatives down to each distinct score, from the highest."""
    order = np.argsort(-scores, kind="stable")
    ends = np.append(np.diff(scores[order]) != 0, True)
    return np.cumsum((weights * positive)[order])[ends], np.cumsum((weights * ~positive)[order])[ends]


def ranking_quality(scores: Floats, positive: Mask, weights: Floats) -> tuple[float, float]:
    """The area under the ROC curve, and the average precision; NaN unless both sides occur."""
    if positive.all() or not positive.any():
        return np.nan, np.nan
    hits, misses = ranking_curves(scores, positive, weights)
    gained = np.diff(hits, prepend=0) / hits[-1]
    beaten = 1 - (misses - np.diff(misses, prepend=0) / 2) / misses[-1]
    return float(gained @ beaten), float(gained @ (hits / (hits + misses)))


def conductances(adjacency: Adjacency, groups: Ints) -> Floats:
    """Each group's cut over the smaller of its volume and the rest's; 0 where nothing is cut."""
    own = groups[adjacency.arc_sources()]
    volumes = np.bincount(groups, adjacency.degrees)
    crossing = own != groups[adjacency.indices]
    cuts = np.bincount(
        own[crossing], None if adjacency.weights is None else adjacency.weights[crossing], len(volumes)
    )
    return np.divide(
        cuts, np.minimum(volumes, adjacency.volume - volumes), out=np.zeros(len(cuts)), where=cuts > 0
    )


@dataclass(frozen=True, eq=False)
class ClassFigures:
    """An entry for each class, against all the others. NaN marks a figure that the rows cannot give."""

    counts: Ints
    masses: Floats  # the counts, by the rows' weights
    precision: Floats
    recall: Floats
    auc: Floats
    average_precision: Floats

    @classmethod
    def of(cls, ranking: Floats, predicted: Mask, truth: Mask, weights: Floats) -> "ClassFigures":
        """From rows by classes, and each row's weight."""
        hits = weights @ (predicted & truth)
        with np.errstate(invalid="ignore"):
            precision, recall = hits / (weights @ predicted), hits / (weights @ truth)
        qualities = [ranking_quality(*pair, weights) for pair in zip(ranking.T, truth.T, strict=True)]
        return cls(truth.sum(axis=0), weights @ truth, precision, recall, *np.array(qualities).T)

    def overall(self, values: Floats) -> float:
        """The mean over the classes; of two classes, the rarer one's."""
        if len(values) == 2:
            return float(values[1 - np.argmax(self.masses)])
        return float(np.nanmean(values)) if not np.isnan(values).all() else np.nan
