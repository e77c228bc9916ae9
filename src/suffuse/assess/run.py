"""A method on one dataset, freshly fitted or from a saved model, and the confidences that follow from its scores."""

from collections.abc import Callable
from dataclasses import replace
from functools import cached_property, partial
from typing import Any, Self

import numpy as np

from suffuse.assess.coverage import compare_coverage, exposures, unknown_sample
from suffuse.assess.estimate import Estimate, Trial
from suffuse.engine.arrays import Floats, Ints, nonzero_rows, row_shares, run_starts
from suffuse.inputs.dataset import Dataset
from suffuse.learn.audit import suspect_rows
from suffuse.learn.fits import Fit, HeldOut
from suffuse.learn.methods.base import Method
from suffuse.learn.recipe import Recipe
from suffuse.learn.relations import fit_edge_view
from suffuse.learn.validation import cross_validate, tuned
from suffuse.model.labelling import PREDICTED, Labeller, Predictions
from suffuse.model.model import Learnt
from suffuse.targets.classes import Classes
from suffuse.targets.confidence import Confidence, Places
from suffuse.targets.corrections import Coverage
from suffuse.views.edges import EdgeView

# Up to this share of held-out labels is not worth a search of the graph, and counts as guessed.
_FEW_MISSED = 0.01
# Scores that were fitted as chances need less correction. And the newest labels were scored by an earlier fit, so
# they show how far the chances are off, but hardly how they should be reordered.
_FIRMNESS, _FIRMNESS_OVER_TIME = 4, 200


def with_edge_view(data: Dataset, kind: type[Method]) -> tuple[Dataset, EdgeView | None]:
    """Only a method that reads attributes learns from events."""
    if data.events is None or not kind.reads_attributes:
        return replace(data, events=None), None
    view = fit_edge_view(data)
    return view.applied(data), view


class Run:
    """Scores are computed at once. The cross-validation behind confidences waits until they are asked for."""

    def __init__(
        self,
        given: Dataset,
        data: Dataset,
        method: Method,
        fit: Fit,
        factors: Floats | None,
        edges: EdgeView | None,
    ) -> None:
        self.labelled = given.labelled  # all the labels
        self.usable = given.usable().labelled  # those that can teach
        self.data = data  # with those that the method was given
        self.method = method
        self.fit = fit
        self.factors = factors  # see `Classes.rate_factors`
        self.edges = edges

    @classmethod
    def fitted(cls, given: Dataset, recipe: Recipe, factors: Floats | None = None) -> Self:
        given, edges = with_edge_view(given, recipe.kind)
        data, method, tuned_on = given.usable(), recipe.method(given.target), None
        if recipe.drop_suspects and len(data.target):
            data = data.with_target(data.labelled.without(suspect_rows(data)))
        if recipe.tune:
            method, tuned_on = tuned(data.linked(), method, recipe.given)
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
    def coverage(self) -> Coverage:
        return compare_coverage(*self._linked, self.sample)

    @cached_property
    def exposures(self) -> Any:
        """None, unless confidences need a correction for bias."""
        return None if self.coverage.representative else exposures(*self._linked)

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
            rows, origins, walk.degrees_of(rows), None if self.exposures is None else self.exposures[rows]
        )

    @property
    def labeller(self) -> Labeller:
        return self.predictor(self.scores_at)

    @property
    def predictor(self) -> Callable[[Callable[[Ints], Floats]], Labeller]:
        """For scores that are held elsewhere."""
        return partial(Labeller, self.labelled, confidence=self.confidence)

    def predict(self, rows: Ints, min_confidence: float = 0.0) -> Predictions:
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
