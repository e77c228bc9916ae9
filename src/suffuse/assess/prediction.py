"""A method on one dataset, freshly fitted or from a saved model, and the confidences that follow from its scores."""

from collections.abc import Callable, Iterator
from dataclasses import dataclass, replace
from functools import cached_property, partial
from typing import Any, Self

import numpy as np

from suffuse.assess.answers import PREDICTED, Answers, Labeller, Valuer, deciding_scores, origins_of
from suffuse.assess.bias import label_density, measure_bias, unknown_sample
from suffuse.assess.estimate import Estimate, Trial
from suffuse.dataset.classes import Classes
from suffuse.dataset.dataset import Dataset
from suffuse.dataset.numbers import Numbers
from suffuse.engine.arrays import Array, Floats, Ints, nonzero_rows, row_shares, run_starts
from suffuse.engine.memory import release
from suffuse.engine.search import hop_distances, nearest_other_source
from suffuse.engine.walk import gather_rows
from suffuse.errors import InputError, counted
from suffuse.features.edges import EdgeFeature
from suffuse.learn.audit import suspect_rows
from suffuse.learn.auto import Numeric, on_best_scale
from suffuse.learn.confidence import Confidence, Places
from suffuse.learn.corrections import LabelBias
from suffuse.learn.folds import Fit, Folds, HeldOut
from suffuse.learn.method import Method, cross_validate, tuned
from suffuse.learn.model import Learnt
from suffuse.learn.ranges import Ranges, least_values
from suffuse.learn.relations import fit_edge_feature
from suffuse.learn.settings import Settings
from suffuse.learn.weighing import significance

# Up to this share of held-out labels is not worth a search of the graph, and counts as guessed.
_FEW_MISSED = 0.01
# Scores that were fitted as chances need less correction. And the newest labels were scored by an earlier fit, so
# they show how far the chances are off, but hardly how they should be reordered.
_FIRMNESS, _FIRMNESS_OVER_TIME = 4, 200
_FOLDS = 5  # More would learn from more labels, and cost a walk each.
_ROWS_AT_ONCE = 2**20  # bounds the memory of a table in the making
_RANGE_FOLDS = 10
_LEAST_R2, _ERRORS = 0.03, 2.0  # A gain over guessing counts if it passes this, and so many standard errors.


def with_edge_feature(data: Dataset, kind: type[Method]) -> tuple[Dataset, EdgeFeature | None]:
    """Only a method that reads attributes learns from events."""
    if data.events is None or not kind.reads_attributes:
        return replace(data, events=None), None
    feature = fit_edge_feature(data)
    return feature.applied(data), feature


class Run:
    """Scores are computed at once. The cross-validation behind confidences waits until they are asked for."""

    def __init__(
        self,
        given: Dataset,
        data: Dataset,
        method: Method,
        fit: Fit,
        factors: Floats | None,
        edges: EdgeFeature | None,
    ) -> None:
        self.labelled = given.labelled  # all the labels
        self.usable = given.usable().labelled  # those that can teach
        self.data = data  # with those that the method was given
        self.method = method
        self.fit = fit
        self.factors = factors  # see `Classes.rate_factors`
        self.edges = edges

    @classmethod
    def fitted(cls, given: Dataset, settings: Settings, factors: Floats | None = None) -> Self:
        given, edges = with_edge_feature(given, settings.kind)
        data, method, tuned_on = given.usable(), settings.method(given.target), None
        if settings.drop_suspects and len(data.target):
            data = data.with_target(data.labelled.without(suspect_rows(data)))
        if settings.tune:
            method, tuned_on = tuned(data.linked(), method, settings.given)
        fit = method.fit(data)
        return cls(given, data, method, replace(fit, held_out=fit.held_out or tuned_on), factors, edges)

    @classmethod
    def applied(cls, given: Dataset, learnt: Learnt, unwalked: Ints, held_out: HeldOut) -> Self:
        """`given` has been prepared. The walk does not start from the rows `unwalked`.

        `held_out` has those of the model's that are here too.
        """
        data = given.usable()
        walked = data.with_target(data.labelled.without(np.isin(data.target.rows, unwalked)))
        fit = replace(learnt.apply(walked), walked=walked.target, held_out=held_out)
        assert isinstance(learnt.confidence, Confidence)
        run = cls(given, data, learnt.method, fit, learnt.confidence.factors, learnt.edges)
        run.learnt = learnt
        return run

    @property
    def walked(self) -> Dataset:
        """With the labels that the walk started from."""
        return self.data if self.fit.walked is None else self.data.with_target(self.fit.walked)

    @property
    def outliers(self) -> Ints:
        suspects = np.setdiff1d(self.usable.rows, self.data.target.rows)
        return suspects if self.fit.outliers is None else np.union1d(suspects, self.fit.outliers)

    @cached_property
    def held_out(self) -> HeldOut:
        known = self.fit.held_out or cross_validate(self.data, [self.method])[0]
        if len(self.usable) == len(self.data.target) or known.since is not None:
            return known
        # Dropped suspects count too, or dropping the hard labels would flatter the estimate.
        dropped = np.setdiff1d(self.usable.rows, self.data.target.rows)
        dropped = dropped[:: max(1, round(len(self.data.target) / max(1, len(known.target))))]
        rows, scores = np.append(known.target.rows, dropped), self.fit.deciding[dropped]
        both = (
            each if each is None else np.vstack([each, scores])[np.argsort(rows)]
            for each in (known.scores, known.graph_alone)
        )
        return HeldOut(self.usable.take(np.isin(self.usable.rows, rows)), *both)  # type: ignore[arg-type]

    def _nearest_others(self) -> tuple[Ints, Ints] | None:
        """For each usable label, the position of the nearest other one and the edges to it; None on a cluster."""
        return None

    def _judged(self, confidence: Confidence) -> tuple[HeldOut, Confidence]:
        """A held-out label that the walk missed gets the class of the nearest other, as such a node would.

        One that no other label has a path to is left out, since such a node gets no prediction.
        """
        held_out, missed = self.held_out, ~nonzero_rows(self.held_out.scores)
        if not missed.any() or held_out.since is not None:
            return held_out, confidence
        _, places, sizes = np.unique(self.data.walk.components_of(self.usable.rows), False, True, True)
        positions = self.usable.locate(held_out.target.rows)[1]
        missed &= sizes[places[positions]] > 1
        if missed.mean() > _FEW_MISSED and (nearest := self._nearest_others()) is not None:
            others, hops = (each[positions[missed]] for each in nearest)
            held_out = replace(held_out, scores=held_out.scores.copy())
            held_out.scores[missed] = self.usable.indicator[others]
            right = nonzero_rows(self.usable.indicator[others] & held_out.target.values[missed])
            confidence = confidence.with_misses(hops, right)
        return held_out.take(missed | nonzero_rows(held_out.scores)), confidence

    def calibrated(self, held_out: HeldOut, degrees: Floats) -> Confidence:
        scored, sizes = nonzero_rows(held_out.scores), self.data.labelled.class_sizes + 1.0
        scores, truth, places = (
            held_out.scores[scored],
            held_out.target.values[scored],
            Places.held_out(degrees[scored]),
        )
        likeliest = self.method.picks_likeliest
        firmness = _FIRMNESS_OVER_TIME if held_out.since is not None else _FIRMNESS if likeliest else 1
        return self.labelled.confidence.fit(
            scores, truth, places, sizes, likeliest=likeliest, firmness=firmness
        )

    @cached_property
    def learnt(self) -> Learnt:
        confidence = self.calibrated(self.held_out, self._degrees_of(self.held_out))
        held_out, confidence = self._judged(replace(confidence, factors=self.factors))
        wanted = self.data.is_wanted(held_out.target.rows)
        if held_out.target.values[wanted].any(axis=0).sum() > 1:  # Labels of one class would give no figure.
            held_out = held_out.take(wanted)
        held_out, fit = replace(held_out, degrees=self._degrees_of(held_out)), self.fit
        return Learnt(
            self.method, fit.step_weights, fit.stack, self.edges, confidence, held_out, self.data.seed
        )

    def _degrees_of(self, held_out: HeldOut) -> Floats:
        return (
            self.data.walk.degrees_of(held_out.target.rows) if held_out.degrees is None else held_out.degrees
        )

    @property
    def _plain_confidence(self) -> Confidence:
        assert isinstance(self.learnt.confidence, Confidence)
        return self.learnt.confidence

    @property
    def _held(self) -> tuple[Floats, Places]:
        return self.learnt.held_out.scores, Places.held_out(self._degrees_of(self.learnt.held_out))

    @property
    def commonness(self) -> Floats:
        """The share of nodes that has each class."""
        return self._plain_confidence.true_shares(self.labelled.class_sizes / len(self.labelled))

    @cached_property
    def _linked(self) -> tuple[Dataset, Floats]:
        """With the labels in an edge, and how many nodes each stands for."""
        linked = self.data.with_target(self.usable).linked()
        return linked, linked.labelled.row_weights(self.factors)

    @cached_property
    def sample(self) -> Ints:
        """Of the rows that get a prediction."""
        return unknown_sample(self.data.with_target(self.usable))

    @cached_property
    def coverage(self) -> LabelBias:
        return measure_bias(*self._linked, self.sample)

    @cached_property
    def label_density(self) -> Any:
        """None, unless confidences need a correction for bias."""
        return None if self.coverage.representative else label_density(*self._linked)

    @cached_property
    def confidence(self) -> Confidence:
        if self.coverage.representative:
            return self._plain_confidence
        return self._plain_confidence.allowing_for(self.coverage)

    def scores_at(self, rows: Ints) -> Floats:
        return self.fit.deciding[rows]

    def places(self, rows: Ints) -> Places:
        """Of unlabelled rows. Without a search of the graph, a row that the walk missed borrows from any label."""
        walk, first = self.data.walk, self.labelled.rows[0]
        reachable = np.isin(walk.components_of(rows), walk.components_of(self.labelled.rows))
        origins = np.where(nonzero_rows(self.scores_at(rows)), rows, np.where(reachable, first, -1))
        return Places(
            rows,
            origins,
            walk.degrees_of(rows),
            None if self.label_density is None else self.label_density[rows],
        )

    @property
    def labeller(self) -> Labeller:
        return self.predictor(self.scores_at)

    @property
    def predictor(self) -> Callable[[Callable[[Ints], Floats]], Labeller]:
        """For scores that are held elsewhere."""
        return partial(Labeller, self.labelled, confidence=self.confidence)

    def predict(self, rows: Ints, min_confidence: float = 0.0) -> Answers:
        return self.labeller.predict(self.places(rows), min_confidence)

    @cached_property
    def trial(self) -> Trial:
        labelled = self.learnt.held_out.target
        assert isinstance(labelled, Classes)
        scores, places = self._held
        scored = nonzero_rows(scores)[:, None]
        deciding = scores if self.factors is None else self.confidence.of_classes(scores, places)
        ranking = np.where(scored, row_shares(scores), row_shares(self.commonness))
        deciding = np.where(scored, deciding, self.commonness)
        return Trial(
            labelled.indicator, ranking, deciding, self.commonness, labelled.row_weights(self.factors)
        )

    def _expected_accuracy(self, min_confidence: float) -> float:
        """By the mean confidence of a sample's predictions."""
        accuracy = self.trial.accuracy_of(self.trial.deciding)
        made = self.predict(self.sample, min_confidence) if len(self.sample) else None
        if made is None or not (firsts := run_starts(made.rows) & (made.statuses == PREDICTED)).any():
            return accuracy
        return self.confidence.expected(float(made.confidence[firsts].mean()), accuracy, self._held)

    def estimate(self, min_confidence: float = 0.0) -> Estimate | None:
        if self.labelled.n_classes < 2 or not (held_out := self.learnt.held_out).scores.any():
            return None
        alone = held_out.graph_alone
        alone = alone if alone is None or self.factors is None else alone * self.factors
        expected = self._expected_accuracy(min_confidence)
        return Estimate.of(self.trial, self.labelled.multi_label, expected, self.coverage, alone)


class Prediction(Run):
    @cached_property
    def origins(self) -> Ints:
        return origins_of(self.data.operator.adjacency, self.fit.scores, self.labelled.rows)

    @cached_property
    def _hops(self) -> Ints:
        adjacency = self.data.operator.adjacency
        return hop_distances(adjacency.indptr, adjacency.indices, self.labelled.rows)

    def _nearest_others(self) -> tuple[Ints, Ints]:
        adjacency = self.data.operator.adjacency
        return nearest_other_source(adjacency.indptr, adjacency.indices, self.usable.rows)

    def places(self, rows: Ints) -> Places:
        label_density = None if self.label_density is None else self.label_density[rows]
        origins = self.origins[rows]
        hops = self._hops[rows] if ((origins != rows) & (origins >= 0)).any() else None
        return Places(rows, origins, self.data.operator.degrees[rows], label_density, hops)

    def scores_at(self, rows: Ints) -> Floats:
        scores = self.fit.deciding.take(rows, axis=0)
        release(self.fit.deciding)
        return scores

    def _scores_from(self, others: Dataset, rows: Ints) -> Floats:
        if (stack := self.fit.stack) is None:
            return self.method.score_rows(others, rows, [self.method])[0]
        return stack.scores(gather_rows(others.walk, stack.columns(others), rows))

    @cached_property
    def left_out_scores(self) -> Floats:
        """At every labelled row, from the other labels. Rows that were not held out before take further walks."""
        labelled, known = self.labelled, self.held_out
        scores = np.zeros(labelled.indicator.shape)
        scores[np.searchsorted(labelled.rows, known.target.rows)] = known.scores
        missing = self.usable.take(~np.isin(self.usable.rows, known.target.rows))
        count = max(1, -(-_FOLDS * len(missing) // max(1, len(self.usable))))
        for rows in (missing.rows[held] for held in Folds.deal(missing.strata, count, self.data.random())):
            if len((others := self.data.take(~np.isin(self.data.target.rows, rows))).target):
                scores[np.searchsorted(labelled.rows, rows)] = self._scores_from(others, rows)
        return scores

    def left_out_probabilities(self) -> Floats:
        """At every labelled row, from the other labels."""
        scores, places = self.left_out_scores, Places.held_out(self.data.operator.degrees[self.labelled.rows])
        # Of a node that no other label reaches, the others say only how common each class is.
        return np.where(
            scores.any(axis=1, keepdims=True), self.confidence.of_classes(scores, places), self.commonness
        )

    def probabilities(self) -> Floats:
        """Nodes by classes. A labelled row holds what the other labels say of it, and an unreachable one zeros."""
        found = self.labeller.probabilities(self.places(np.arange(self.data.walk.n_nodes)))
        found[self.labelled.rows] = self.left_out_probabilities()
        return found

    def deciding_scores(self, rows: Ints) -> Floats:
        """What ranks the classes at each row."""
        scores = deciding_scores(self.labelled, self.scores_at(self.origins[rows]), self.origins[rows])
        if self.factors is None:
            return scores
        given = self.labelled.locate(rows)[0]
        return np.where(given[:, None], scores, self.confidence.of_classes(scores, self.places(rows)))

    def predict_all(self, min_confidence: float) -> Iterator[Answers]:
        """A run of rows at a time, to bound the memory."""
        for rows in self.data.wanted_runs(_ROWS_AT_ONCE):
            yield self.predict(rows, min_confidence)

    def likeliest(self, code: int, count: int) -> tuple[Ints, Floats]:
        """The unlabelled rows with the highest chance of a class, and that chance. The score settles a tie."""
        best: list[tuple[Ints, Floats, Floats]] = []
        for rows in self.data.wanted_runs(_ROWS_AT_ONCE):
            rows = rows[(self.origins[rows] >= 0) & ~self.labelled.locate(rows)[0]]
            chances, scores = (
                self.labeller.probabilities(self.places(rows))[:, code],
                self.scores_at(rows)[:, code],
            )
            first = np.lexsort((-scores, -chances))[:count]
            best.append((rows[first], chances[first], scores[first]))
        rows, chances, scores = map(np.concatenate, zip(*best, strict=True))
        first = np.lexsort((-scores, -chances))[:count]
        return rows[first], chances[first]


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
        given, edges = with_edge_feature(given, Numeric)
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
        differences = measure_bias(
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
    for own in Folds.deal(held.target.strata, _RANGE_FOLDS, rng):
        ranges = Ranges.fit(scores[~own], truth[~own], degrees[~own], coverage)
        covered[own] = np.abs(scores - truth)[own] <= ranges.half_widths(scores[own], degrees[own])
    return covered
