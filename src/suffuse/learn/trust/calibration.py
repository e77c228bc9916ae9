"""From a fit's held-out scores to its confidences or ranges, and to the rows that its stated figures rest on.

Ranges round predicted numbers, by normalised conformal prediction.

The size of a node's error is regressed on its degree and its prediction. Held-out errors, in units of that size, then
give the quantile that covers the share asked for.
"""

from dataclasses import dataclass, replace
from typing import Any, NamedTuple

import numpy as np

from suffuse.dataset.dataset import Dataset
from suffuse.dataset.numbers import Means, Numbers, Scale
from suffuse.engine.arrays import Floats, nonzero_rows
from suffuse.engine.fitting.ridge import Ridge, fit_ridge
from suffuse.engine.search import nearest_other_source
from suffuse.errors import InputError
from suffuse.learn.folds import Folds, HeldOut
from suffuse.learn.trust.confidence import Confidence, OneClass, SeveralClasses

_LEAST_SIZE = 0.3  # of the mean error; a linear fit could promise none at all
# Up to this share of held-out labels is not worth a search of the graph, and counts as guessed.
_FEW_MISSED = 0.01
# Scores that were fitted as chances need less correction. And the newest labels were scored by an earlier fit, so
# they show how far the chances are off, but hardly how they should be reordered.
_FIRMNESS, _FIRMNESS_OVER_TIME = 4, 200
_RANGE_FOLDS = 10


def least_values(coverage: float) -> int:
    """Among fewer held-out errors, even the greatest would not cover so much."""
    return max(5, int(np.ceil(coverage / (1 - coverage) - 1e-9)))


def _traits(scores: Floats, degrees: Floats) -> Floats:
    clipped = scores.clip(-3, 3)
    return np.column_stack([np.log1p(degrees), degrees == 0, clipped, np.abs(clipped)]).astype(np.float64) / 3


@dataclass(frozen=True, eq=False)
class Ranges:
    coverage: float
    sizes: Ridge
    least_size: float
    factor: float
    means: Means | None = None  # A model of version 1 has none, and gives medians.
    # If no known value is negative, no prediction is. This takes back what cutting them off at 0 adds to their total.
    discount: float | None = None

    @classmethod
    def fit(cls, scores: Floats, truth: Floats, degrees: Floats, coverage: float) -> "Ranges":
        errors = np.abs(scores - truth)
        sizes, left_out = fit_ridge(_traits(scores, degrees), errors[:, None])
        least = _LEAST_SIZE * float(errors.mean()) + 1e-12
        ratios = np.sort(errors / np.maximum(left_out[:, 0], least))
        # Half a standard error more keeps one unlucky set of few values from falling far short.
        share = coverage + np.sqrt(coverage * (1 - coverage) / len(ratios)) / 2
        return cls(coverage, sizes, least, float(ratios[min(len(ratios) - 1, int(len(ratios) * share))]))

    def half_widths(self, scores: Floats, degrees: Floats) -> Floats:
        return self.factor * np.maximum(self.sizes.predict(_traits(scores, degrees))[:, 0], self.least_size)

    def figures(self, scores: Floats, degrees: Floats, scale: Scale) -> Floats:
        """The value, its low end and its high end, in the user's units."""
        values = (
            scale.restored(scores) * (self.discount or 1) if self.means is None else self.means.of(scores)
        )
        low, high = scale.restored(scores + np.outer([-1, 1], self.half_widths(scores, degrees)))
        figures = np.column_stack([values, np.minimum(low, values), np.maximum(high, values)])
        return figures if self.discount is None else figures.clip(0)


class Calibrated(NamedTuple):
    confidence: Any  # a `Confidence` or `Ranges`, before any correction for bias
    held_out: HeldOut  # with its degrees


def with_degrees(held_out: HeldOut, data: Dataset) -> HeldOut:
    if held_out.degrees is not None:
        return held_out
    return replace(held_out, degrees=data.walk.degrees_of(held_out.target.rows))


def fit_confidence(data: Dataset, held_out: HeldOut, *, likeliest: bool) -> Confidence:
    held = with_degrees(held_out, data).take(nonzero_rows(held_out.scores))
    firmness = _FIRMNESS if likeliest else 1
    return (OneClass if data.target.exclusive else SeveralClasses).fit(
        held.scores,
        held.target.values,
        held.places,
        data.labelled.class_sizes + 1.0,
        likeliest=likeliest,
        firmness=firmness if held.since is None else _FIRMNESS_OVER_TIME,
    )


def _with_missed(usable: Dataset, held_out: HeldOut, confidence: Confidence) -> tuple[HeldOut, Confidence]:
    """A held-out label that the walk missed gets the class of the nearest other, as such a node would.

    One that no other label has a path to is left out, since such a node gets no prediction.
    """
    labelled, missed = usable.labelled, ~nonzero_rows(held_out.scores)
    if not missed.any() or held_out.since is not None:
        return held_out, confidence
    components = usable.walk.components_of(labelled.rows)
    _, places, sizes = np.unique(components, return_inverse=True, return_counts=True)
    positions = labelled.locate(held_out.target.rows)[1]
    missed &= sizes[places[positions]] > 1
    if missed.mean() > _FEW_MISSED and usable.is_local:
        adjacency = usable.operator.adjacency
        nearest = nearest_other_source(adjacency.indptr, adjacency.indices, labelled.rows)
        others, hops = (each[positions[missed]] for each in nearest)
        held_out = replace(held_out, scores=held_out.scores.copy())
        held_out.scores[missed] = labelled.indicator[others]
        right = nonzero_rows(labelled.indicator[others] & held_out.target.values[missed])
        confidence = confidence.with_misses(hops, right)
    return held_out.take(missed | nonzero_rows(held_out.scores)), confidence


def calibrate_classes(usable: Dataset, held_out: HeldOut, confidence: Confidence) -> Calibrated:
    held_out, confidence = _with_missed(usable, held_out, confidence)
    wanted = usable.is_wanted(held_out.target.rows)
    if held_out.target.values[wanted].any(axis=0).sum() > 1:  # Labels of one class would give no figure.
        held_out = held_out.take(wanted)
    return Calibrated(confidence, with_degrees(held_out, usable))


def require_values(count: int, coverage: float) -> None:
    if count < least_values(coverage):
        raise InputError(
            f"A range that covers {coverage:.0%} needs at least {least_values(coverage)} known values that others can "
            f"speak for; there are {count}. Give more, or lower `coverage`."
        )


def calibrate_numbers(data: Dataset, held_out: HeldOut, coverage: float) -> Calibrated:
    held = with_degrees(held_out, data).take(nonzero_rows(held_out.scores))
    wanted = data.is_wanted(held.target.rows)
    held = held.take(wanted) if wanted.sum() >= least_values(coverage) else held
    require_values(len(held.target), coverage)
    assert isinstance(held.target, Numbers)
    ranges = Ranges.fit(held.scores[:, 0], held.target.values[:, 0], held.places.degrees, coverage)
    if held.target.scale.offset is not None and held.target.given.any():
        ranges = replace(ranges, means=Means.fit(held.scores[:, 0].astype(np.float64), held.target))
    elif data.known_values.given.min() >= 0:
        values = held.target.scale.restored(held.scores[:, 0])
        ranges = replace(ranges, discount=float(max(values.mean(), 0) / (values.clip(0).mean() or 1)))
    return Calibrated(ranges, held)


def covered_by_ranges(held: HeldOut, coverage: float, rng: np.random.Generator) -> Floats:
    """Each value is judged by ranges that were fitted without it."""
    scores = held.scores[:, 0]
    truth = held.target.values[:, 0]
    degrees = np.asarray(held.degrees)
    covered = np.empty(len(truth))
    for own in Folds.deal(held.target.strata, _RANGE_FOLDS, rng):
        ranges = Ranges.fit(scores[~own], truth[~own], degrees[~own], coverage)
        covered[own] = np.abs(scores - truth)[own] <= ranges.half_widths(scores[own], degrees[own])
    return covered
