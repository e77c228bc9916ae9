"""A regression on one dataset, freshly fitted or from a saved model, and what held-out values say of it."""

from collections.abc import Callable
from dataclasses import dataclass, replace
from functools import partial

import numpy as np

from suffuse.assess.coverage import compare_coverage, unknown_sample
from suffuse.assess.run import with_edge_view
from suffuse.engine.arrays import Array, Floats, Ints, nonzero_rows
from suffuse.errors import InputError, counted
from suffuse.inputs.dataset import Dataset
from suffuse.learn.fits import Fit, HeldOut
from suffuse.learn.folds import Folds
from suffuse.learn.methods.numeric import Numeric, on_best_scale
from suffuse.learn.weighing import significance
from suffuse.model.model import Learnt
from suffuse.model.valuing import Valuer
from suffuse.targets.numbers import Numbers
from suffuse.targets.ranges import Ranges, least_values

_FOLDS = 10
_LEAST_R2, _ERRORS = 0.03, 2.0  # A gain over guessing counts if it passes this, and so many standard errors.


@dataclass(frozen=True)
class NumberEstimate:
    """What held-out values say of a regression, in the user's units.

    Attributes:
        r2: One less the squared error over the variance. Guessing the mean gets 0.
        mean_absolute_error: Of the predictions.
        baseline_error: The mean absolute error of guessing the mean.
        coverage: The share of held-out values that lay within their ranges.
        n_held_out: Their count.
        uninformative: True if the predictions are not clearly better than that guess.
        differences: How the known nodes are unlike the others, as phrases.

    Examples:
        >>> graph, _, table = suffuse.example()
        >>> estimate = suffuse.regress(graph, table.select("node", "ink_3e")[::5]).estimate
        >>> estimate.mean_absolute_error < estimate.baseline_error
        True
    """

    r2: float
    mean_absolute_error: float
    baseline_error: float
    coverage: float
    n_held_out: int
    uninformative: bool
    differences: tuple[str, ...] = ()

    @classmethod
    def of(cls, truth: Floats, predicted: Floats, covered: Array, guess: float | Floats) -> "NumberEstimate":
        unit = np.abs(truth - truth.mean()).max() or 1
        errors, misses = np.abs(truth - predicted), np.abs(truth - guess)
        r2 = float(1 - np.mean((errors / unit) ** 2) / (np.var(truth / unit) or np.nan))
        is_better = (
            significance((misses - errors) / unit) > _ERRORS
            and errors.mean() < (1 - _LEAST_R2 / 2) * misses.mean()
        )
        return cls(
            r2, float(errors.mean()), float(misses.mean()), float(covered.mean()), len(truth), not is_better
        )

    @property
    def representative(self) -> bool:
        """False if the known nodes are unlike the others."""
        return not self.differences

    def sentences(self) -> list[str]:
        """The estimate in words, as the command's summary gives it."""
        return [
            f"Held-out R²: {self.r2:.3f} on {counted(self.n_held_out, 'node')}; guessing the mean: 0",
            f"Held-out mean absolute error: {self.mean_absolute_error:,.4g}; "
            f"guessing the mean: {self.baseline_error:,.4g}",
            f"The ranges covered {self.coverage:.1%} of the held-out values",
        ]


@dataclass(frozen=True, eq=False)
class NumberRun:
    data: Dataset  # with all the known values
    fit: Fit
    learnt: Learnt

    @classmethod
    def fitted(cls, given: Dataset, method: Numeric, coverage: float) -> "NumberRun":
        given, edges = with_edge_view(given, Numeric)
        _require_values(len(given.usable().target), coverage)
        given = _on_scale_of(given, on_best_scale(given.usable()))
        fit = method.fit(given.usable())
        assert fit.held_out is not None
        held = fit.held_out.take(nonzero_rows(fit.held_out.scores))
        held = (
            held.take(wanted)
            if (wanted := given.is_wanted(held.target.rows)).sum() >= least_values(coverage)
            else held
        )
        _require_values(len(held.target), coverage)
        degrees = given.walk.degrees_of(held.target.rows) if held.degrees is None else held.degrees
        ranges = Ranges.fit(held.scores[:, 0], held.target.values[:, 0], degrees, coverage)
        return cls(
            given,
            fit,
            Learnt(method, None, fit.stack, edges, ranges, replace(held, degrees=degrees), given.seed),
        )

    @classmethod
    def applied(cls, given: Dataset, learnt: Learnt) -> "NumberRun":
        return cls(given, learnt.apply(given.usable()), learnt)

    @property
    def known(self) -> Numbers:
        assert isinstance(self.data.target, Numbers)
        return self.data.target

    @property
    def predictor(self) -> Callable[[Callable[[Ints], Floats]], Valuer]:
        assert isinstance(self.learnt.confidence, Ranges)
        return partial(Valuer, self.known, ranges=self.learnt.confidence)

    def held_out_values(self) -> tuple[Floats, Floats]:
        """Given and predicted, in the user's units."""
        held = self.learnt.held_out
        assert isinstance(held.target, Numbers)
        return held.target.given, held.target.scale.restored(held.scores[:, 0])

    def estimate(self) -> NumberEstimate:
        assert isinstance(self.learnt.confidence, Ranges)
        covered = _covered(self.learnt.held_out, self.learnt.confidence.coverage, self.data.random())
        truth, predicted = self.held_out_values()
        linked = self.data.linked()
        differences = compare_coverage(
            linked, np.ones(len(linked.target)), unknown_sample(self.data)
        ).differences()
        return replace(
            NumberEstimate.of(truth, predicted, covered, float(truth.mean())), differences=tuple(differences)
        )


def _require_values(count: int, coverage: float) -> None:
    if count < least_values(coverage):
        raise InputError(
            f"A range that covers {coverage:.0%} needs at least {least_values(coverage)} known values that others can "
            f"speak for; there are {count}. Give more, or lower `coverage`."
        )


def _on_scale_of(data: Dataset, other: Dataset) -> Dataset:
    target, chosen = data.target, other.target
    assert isinstance(target, Numbers)
    assert isinstance(chosen, Numbers)
    if chosen.scale.offset is None or target.given.min() + chosen.scale.offset <= 0:
        return data
    return data.with_target(
        replace(target, values=chosen.scale.standardised(target.given)[:, None], scale=chosen.scale)
    )


def _covered(held: HeldOut, coverage: float, rng: np.random.Generator) -> Floats:
    """Each value is judged by ranges that were fitted without it."""
    scores, truth, degrees = held.scores[:, 0], held.target.values[:, 0], np.asarray(held.degrees)
    covered = np.empty(len(truth))
    for own in Folds.deal(held.target.strata, _FOLDS, rng):
        ranges = Ranges.fit(scores[~own], truth[~own], degrees[~own], coverage)
        covered[own] = np.abs(scores - truth)[own] <= ranges.half_widths(scores[own], degrees[own])
    return covered
