"""A method on one dataset, freshly fitted or from a saved model, and all that follows from its scores."""

import math
from collections.abc import Callable, Iterator
from dataclasses import dataclass, replace
from functools import cached_property, partial
from typing import Any

import numpy as np

from suffuse.assess.answers import Answerer, Answers
from suffuse.assess.drift import moved_columns
from suffuse.dataset.classes import Classes
from suffuse.dataset.dataset import Dataset
from suffuse.dataset.numbers import Numbers
from suffuse.dataset.training import TrainingSet
from suffuse.engine.arrays import Floats, Ints, nonzero_rows
from suffuse.engine.memory import release
from suffuse.engine.search import hop_distances
from suffuse.engine.walk import gather_rows
from suffuse.features.edges import EdgeFeature
from suffuse.graph.places import Places, origins_of
from suffuse.learn.folds import Folds, HeldOut
from suffuse.learn.methods.auto import on_best_scale
from suffuse.learn.methods.method import Fit, Method, cross_validate, tuned
from suffuse.learn.model import Learnt
from suffuse.learn.relations import with_edge_feature
from suffuse.learn.settings import Settings
from suffuse.learn.stack.plan import Plan
from suffuse.learn.stack.sources import Stack
from suffuse.learn.stack.stacking import rows_as_of, snapshot_moments
from suffuse.learn.trust.audit import suspect_rows
from suffuse.learn.trust.calibration import (
    Calibrated,
    calibrate_classes,
    calibrate_numbers,
    fit_confidence,
    require_values,
)
from suffuse.learn.trust.corrections import LabelBias
from suffuse.learn.trust.survey import Survey, groups_of, unknown_sample

_FOLDS = 5  # More would learn from more labels, and cost a walk each.
_ROWS_AT_ONCE = 2**20  # bounds the memory of a table in the making


@dataclass(eq=False)
class Prediction:
    """For classes or numbers, here or on a cluster.

    Scores are computed at once. The cross-validation behind confidences waits until they are asked for.
    """

    given: Dataset  # with all that is known
    data: Dataset  # with what the method was given
    settings: Settings
    method: Method
    fit: Fit
    edges: EdgeFeature | None
    factors: Floats | None  # see `Classes.rate_factors`
    is_applied: bool = False  # It comes from a saved model.

    @classmethod
    def fitted(cls, given: Dataset, settings: Settings) -> "Prediction":
        factors = settings.rate_factors(given)
        given, edges = with_edge_feature(given if settings.reads_attributes else replace(given, events=None))
        if isinstance(given.target, Numbers):
            require_values(len(given.usable().target), settings.coverage)
            given = on_best_scale(given)
        data = given.usable()
        method = settings.method(given.target)
        tuned_on = None
        if settings.drop_suspects and len(data.target):
            data = data.with_target(data.labelled.without(suspect_rows(data)))
        if settings.tune:
            method, tuned_on = tuned(data.linked(), method, settings.given)
        fit = method.fit(data)
        return cls(
            given, data, settings, method, replace(fit, held_out=fit.held_out or tuned_on), edges, factors
        )

    @classmethod
    def applied(cls, given: Dataset, model: Learnt, settings: Settings) -> "Prediction":
        """The walk leaves out the labels that the fit's did, and those that it held out keep their scores."""
        walked = data = given.usable()
        same, positions = model.training.recalled(data)
        held = model.held_out.take(same[model.held_out.target.rows])
        held = held.take(np.argsort(positions[held.target.rows]))
        held = replace(held, target=data.target.take(positions[held.target.rows]))
        unwalked = model.training.unwalked[same[model.training.unwalked]]
        if len(unwalked):
            walked = data.with_target(
                data.labelled.without(np.isin(np.arange(len(data.target)), positions[unwalked]))
            )
        fit = replace(model._apply(walked), walked=walked.target, held_out=held)
        prediction = cls(
            given, data, settings, model.method, fit, model.edges, getattr(model.confidence, "factors", None)
        )
        prediction.calibrated = Calibrated(model.confidence, model.held_out)
        prediction.model = model
        prediction.is_applied = True
        return prediction

    @cached_property
    def model(self) -> Learnt:
        confidence, held_out = self.calibrated
        training = TrainingSet.of(self.given, np.setdiff1d(self.usable.target.rows, self.walked.target.rows))
        training = replace(training, moved=tuple(moved_columns(self.fit.stack, self.data.nodes)))
        held = replace(held_out.target, rows=self.given.target.locate(held_out.target.rows)[1])
        learnt = self.method, self.fit.step_weights, self.fit.stack, self.edges, confidence
        return Learnt(*learnt, replace(held_out, target=held), self.data.seed, training)

    @property
    def labelled(self) -> Classes:
        return self.given.labelled

    @cached_property
    def usable(self) -> Dataset:
        """With the labels that can teach."""
        return self.given.usable()

    @property
    def walked(self) -> Dataset:
        """With the labels that the walk started from."""
        return self.data if self.fit.walked is None else self.data.with_target(self.fit.walked)

    @property
    def _suspects(self) -> Ints:
        return np.setdiff1d(self.usable.target.rows, self.data.target.rows)

    @property
    def outliers(self) -> Ints:
        return self._suspects if self.fit.outliers is None else np.union1d(self._suspects, self.fit.outliers)

    @cached_property
    def held_out(self) -> HeldOut:
        known = self.fit.held_out or cross_validate(self.data, [self.method])[0]
        if not len(self._suspects) or known.since is not None:
            return known
        # Dropped suspects count too, or dropping the hard labels would flatter the estimate.
        dropped = self._suspects[:: max(1, round(len(self.data.target) / max(1, len(known.target))))]
        rows = np.append(known.target.rows, dropped)

        def with_dropped(scores: Floats) -> Floats:
            return np.vstack([scores, self.fit.deciding[dropped]])[np.argsort(rows)]

        alone = None if known.graph_alone is None else with_dropped(known.graph_alone)
        return HeldOut(
            self.usable.target.take(np.isin(self.usable.target.rows, rows)), with_dropped(known.scores), alone
        )

    @cached_property
    def calibrated(self) -> Calibrated:
        if isinstance(self.data.target, Numbers):
            return calibrate_numbers(self.data, self.held_out, self.settings.coverage)
        confidence = replace(
            fit_confidence(self.data, self.held_out, likeliest=self.method.picks_likeliest),
            factors=self.factors,
        )
        return calibrate_classes(self.usable, self.held_out, confidence)

    @cached_property
    def sample(self) -> Ints:
        """Of the rows that get a prediction."""
        return unknown_sample(self.usable)

    @cached_property
    def survey(self) -> Survey:
        data, known = self.usable, self.usable.target
        sample = self.sample[self._origins_at(self.sample) >= 0]
        groups: Ints = np.zeros(len(known) + len(sample), np.int64)
        if isinstance(known, Classes) and known.exclusive:
            groups = groups_of(known, self.held_out, self._decided_by(sample).argmax(axis=1))
        weights = np.ones(len(known)) if self.factors is None else data.labelled.row_weights(self.factors)
        return Survey(data, weights, sample, groups, self.fit.stack)

    @property
    def bias(self) -> LabelBias:
        return self.survey.bias

    @property
    def standing(self) -> Any:
        """It costs a walk, and is None where no answer depends on it."""
        is_needed = np.isfinite(self.survey.bars).any() or not (
            self.data.target.exclusive or self.bias.representative
        )
        return self.survey.everywhere if is_needed else None

    @cached_property
    def confidence(self) -> Any:
        plain = self.calibrated.confidence
        is_biased = isinstance(self.data.target, Classes) and not self.bias.representative
        return plain.allowing_for(self.bias) if is_biased else plain

    @cached_property
    def origins(self) -> Ints:
        origins = origins_of(self.data.operator.adjacency, self.fit.scores, self.given.target.rows)
        origins[self.given.strays] = -1
        return origins

    @cached_property
    def _hops(self) -> Ints:
        adjacency = self.data.operator.adjacency
        return hop_distances(adjacency.indptr, adjacency.indices, self.given.target.rows)

    def scores_at(self, rows: Ints) -> Floats:
        if not self.data.is_local:
            return self.fit.deciding[rows]
        scores = self.fit.deciding.take(rows, axis=0)
        release(self.fit.deciding)
        return scores

    def _origins_at(self, rows: Ints) -> Ints:
        if self.data.is_local:
            return self.origins[rows]
        # Without a search of the graph, a row that the walk missed borrows from any label.
        walk, known = self.data.walk, self.given.target.rows
        reachable = np.isin(walk.components_of(rows), walk.components_of(known))
        return np.where(nonzero_rows(self.scores_at(rows)), rows, np.where(reachable, known[0], -1))

    def places(self, rows: Ints) -> Places:
        origins = self._origins_at(rows)
        hops = self._hops[rows] if self.data.is_local and ((origins != rows) & (origins >= 0)).any() else None
        standing = None if self.standing is None else self.standing[rows]
        return Places(rows, origins, self.data.walk.degrees_of(rows), standing, hops)

    @property
    def make_answerer(self) -> Callable[[Callable[[Ints], Floats]], Answerer]:
        """It takes a way to the scores, which may be held elsewhere."""
        return partial(
            Answerer, self.given.target, self.confidence, self.settings.min_confidence, self.survey.bars
        )

    def answers(self, rows: Ints) -> Answers:
        return self.make_answerer(self.scores_at).answers(self.places(rows))

    def all_answers(self) -> Iterator[Answers]:
        """A run of rows at a time, to bound the memory."""
        return map(self.answers, self.data.wanted_runs(_ROWS_AT_ONCE))

    # The rest is for classes, on this machine.

    @property
    def commonness(self) -> Floats:
        """The share of nodes that has each class."""
        return self.calibrated.confidence.true_shares(self.labelled.class_sizes / len(self.labelled))

    def _scores_from(self, others: Dataset, rows: Ints) -> Floats:
        if (stack := self.fit.stack) is None:
            return self.method.score_rows(others, rows, [self.method])[0]
        return stack.scores(gather_rows(others.walk, stack.columns(others), rows))

    def _scores_from_the_past(self, stack: Stack, times: Floats) -> Floats:
        moments = snapshot_moments(times, Plan.of(self.data, quick="quick" in self.settings.given).snapshots)
        rows = rows_as_of(
            self.usable, stack.features, self.usable.target.rows, times, moments, among_peers=True
        )
        scores = np.zeros(self.labelled.indicator.shape)
        scores[self.labelled.locate(self.usable.target.rows)[1]] = stack.scores(rows)
        return scores

    @cached_property
    def left_out_scores(self) -> Floats:
        """At every labelled row, from the other labels. Rows that were not held out before take further walks."""
        labelled, usable, known = self.labelled, self.usable.target, self.held_out
        if usable.times is not None and self.fit.stack is not None:
            return self._scores_from_the_past(self.fit.stack, usable.times)
        scores = np.zeros(labelled.indicator.shape)
        scores[np.searchsorted(labelled.rows, known.target.rows)] = known.scores
        missing = usable.take(~np.isin(usable.rows, known.target.rows))
        count = max(1, math.ceil(_FOLDS * len(missing) / max(1, len(usable))))
        for held in Folds.deal(missing.strata, count, self.data.random()):
            others = self.data.take(~np.isin(self.data.target.rows, missing.rows[held]))
            if len(others.target):
                scores[np.searchsorted(labelled.rows, missing.rows[held])] = self._scores_from(
                    others, missing.rows[held]
                )
        return scores

    def left_out_probabilities(self) -> Floats:
        """At every labelled row, from the other labels."""
        scores = self.left_out_scores
        chances = self.confidence.of_classes(
            scores, Places.held_out(self.data.operator.degrees[self.labelled.rows])
        )
        # Of a node that no other label reaches, the others say only how common each class is.
        return np.where(scores.any(axis=1, keepdims=True), chances, self.commonness)

    def probabilities(self, rows: Ints) -> Floats:
        """Rows by classes. An unreachable row has zeros."""
        return self.make_answerer(self.scores_at).probabilities(self.places(rows))

    def _decided_by(self, rows: Ints) -> Floats:
        places = Places(rows, self._origins_at(rows), np.empty(0))
        return Answerer(self.given.target, None, 0, np.empty(0), self.scores_at).scores(places)

    def deciding_scores(self, rows: Ints) -> Floats:
        """What ranks the classes at each row."""
        scores = self._decided_by(rows)
        if self.factors is None:
            return scores
        given = self.labelled.locate(rows)[0]
        return np.where(given[:, None], scores, self.confidence.of_classes(scores, self.places(rows)))

    def likeliest(self, code: int, count: int, seen: Ints) -> tuple[Ints, Floats]:
        """The unlabelled rows with the highest chance of a class, and that chance. The score settles a tie."""
        best: list[tuple[Ints, Floats, Floats]] = []
        for rows in self.data.wanted_runs(_ROWS_AT_ONCE):
            rows = rows[(self.origins[rows] >= 0) & ~self.labelled.locate(rows)[0] & ~np.isin(rows, seen)]
            chances = self.probabilities(rows)[:, code]
            scores = self.scores_at(rows)[:, code]
            first = np.lexsort((-scores, -chances))[:count]
            best.append((rows[first], chances[first], scores[first]))
        rows, chances, scores = map(np.concatenate, zip(*best, strict=True))
        first = np.lexsort((-scores, -chances))[:count]
        return rows[first], chances[first]
