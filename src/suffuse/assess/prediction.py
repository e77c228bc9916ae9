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
from suffuse.dataset.comparison import LEAST_COMPARED, other_rows
from suffuse.dataset.dataset import Dataset
from suffuse.dataset.numbers import Numbers
from suffuse.dataset.target import Target
from suffuse.dataset.training import TrainingSet
from suffuse.engine.arrays import Floats, Ints, Mask, nonzero_rows
from suffuse.engine.memory import release
from suffuse.engine.search import hop_distances
from suffuse.engine.walk import gather_rows
from suffuse.errors import InputError
from suffuse.features.attributes import fit_encoding
from suffuse.features.edges import EdgeFeature
from suffuse.graph.places import Places, origins_of
from suffuse.learn.folds import Folds, HeldOut
from suffuse.learn.methods.auto import Numeric, on_best_scale
from suffuse.learn.methods.method import Fit, Method, cross_validate, tuned
from suffuse.learn.methods.student import STUDENT
from suffuse.learn.model import Learnt
from suffuse.learn.relations import with_edge_feature
from suffuse.learn.settings import Settings
from suffuse.learn.stack.plan import Plan
from suffuse.learn.stack.self_taught import check_named_classes
from suffuse.learn.stack.sources import Stack
from suffuse.learn.stack.stacking import rows_as_of, snapshot_moments
from suffuse.learn.trust.audit import suspect_rows
from suffuse.learn.trust.calibration import (
    Calibrated,
    calibrate_classes,
    calibrate_numbers,
    fit_confidence,
    least_values,
    require_values,
    with_degrees,
)
from suffuse.learn.trust.corrections import NOT_COMPARED, LabelBias
from suffuse.learn.trust.precision import least_confidence
from suffuse.learn.trust.survey import QUICKLY_SAMPLED, SAMPLED_NODES, Familiar, Survey

_FOLDS = 5  # More would learn from more labels, and cost a walk each.
_ROWS_AT_ONCE = 2**20  # bounds the memory of a table in the making


def ask_for_a_check(noun: str = "node") -> str:
    command = "suggest" if noun == "node" else "classify-edges"
    return f"To measure any job, label the {noun}s that {command} --check 100 draws"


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
        if given.labels.descriptions:
            check_named_classes(data, settings.reads_attributes)
        method = settings.method(given.target)
        tuned_on = None
        if settings.drop_suspects and len(data.target):
            data = data.with_target(data.labelled.without(suspect_rows(data)))
        if settings.tune:
            method, tuned_on = tuned(data.linked(), method, settings.given)
        fit = method.fit(data)
        prediction = cls(
            given, data, settings, method, replace(fit, held_out=fit.held_out or tuned_on), edges, factors
        )
        if isinstance(method, Numeric) and data.target.times is None and prediction.survey.bias.lie_together:
            far = prediction.survey.share_beyond_the_labels
            fit = method.fit_for_far_nodes(data, far)
            return cls(given, data, settings, method, fit, edges, factors)
        return prediction

    @classmethod
    def applied(cls, given: Dataset, model: Learnt, settings: Settings) -> "Prediction":
        """The walk leaves out the labels that the fit's did, and those that it held out keep their scores."""
        walked = data = given.usable()
        same, positions = model.training.recalled(data)
        held = model.held_out.take(same[model.held_out.target.rows])
        held = held.take(np.argsort(positions[held.target.rows]))
        own = data.target.take(positions[held.target.rows])
        held = replace(held, target=replace(own, is_checked=held.target.is_checked))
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
        if data.target.checked.any():  # The model has not seen today's check, but its walk starts from it.
            rows = data.target.take(data.target.checked)
            prediction.held_out = HeldOut(rows, prediction._scores_by_folds(rows, _FOLDS))
        return prediction

    @cached_property
    def model(self) -> Learnt:
        confidence, held_out = self.calibrated
        training = TrainingSet.of(self.given, np.setdiff1d(self.usable.target.rows, self.walked.target.rows))
        training = replace(training, moved=tuple(moved_columns(self.fit.stack, self.data.nodes)))
        if self.fit.stack is not None and any(each.stands_alone for each in self.fit.stack.sources):
            reads_meaning = not isinstance(self.data.target, Numbers) and bool(
                fit_encoding(self.data).sentences
            )
            training = replace(training, choices=training.choices | {"reads_meaning": reads_meaning})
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
        return np.setdiff1d(self.usable.target.rows, self.data.target.rows, assume_unique=True)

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
        return other_rows(
            self.usable, self.usable.target, QUICKLY_SAMPLED if self.settings.is_quick else SAMPLED_NODES
        )

    @cached_property
    def survey(self) -> Survey:
        data, known = self.usable, self.usable.target
        sample = self.sample[self._origins_at(self.sample) >= 0]
        weights = np.ones(len(known)) if self.factors is None else data.labelled.row_weights(self.factors)
        scores = self._decided_by(sample)
        return Survey(data, weights, sample, self.held_out, scores, self.fit.stack, self.settings.is_quick)

    @cached_property
    def check(self) -> HeldOut | None:
        """The held-out rows that were drawn at random, if they are enough to speak for all the nodes."""
        if not (checked := self.held_out.target.checked).any():
            return None
        held = self.held_out.take(checked) if self.is_applied else self.calibrated.held_out
        held = with_degrees(held.take(held.target.checked & nonzero_rows(held.scores)), self.data)
        return held if len(held.target) >= LEAST_COMPARED else None

    @property
    def blank_checks(self) -> int:
        """The count of the check's rows that were left without a label."""
        is_saved = self.is_applied and not self.given.target.checked.any()
        return self.model.training.blank_checks if is_saved else self.given.labels.blank_checks

    @property
    def bias(self) -> LabelBias:
        return self.survey.bias if self.check is None else NOT_COMPARED

    @property
    def familiar(self) -> Familiar:
        if self.check is not None:
            return Familiar()
        stack = self.fit.stack
        is_partly_named = stack is not None and stack.by_name is not None and self.states_confidence
        return replace(
            self.survey.familiar, unlabelled=self.labelled.class_sizes == 0 if is_partly_named else None
        )

    @property
    def standing(self) -> Any:
        """It costs a walk, and is None where no answer depends on it."""
        is_needed = self.familiar.needs_standing or not (
            self.data.target.exclusive or self.bias.representative
        )
        return self.survey.everywhere if is_needed else None

    @cached_property
    def tested(self) -> tuple[HeldOut, Floats | None]:
        """The rows that the stated figures rest on, and their importance weights if they need any."""
        if self.check is not None:
            return self.check, None
        held, weights = self.calibrated.held_out, self.bias.weights
        if weights is None or not np.ptp(weights):
            return held, None
        held = with_degrees(self.held_out, self.data) if self.is_applied else held
        if len(held.target) < LEAST_COMPARED:  # The model's own labels are not in this graph.
            return self.calibrated.held_out, None
        return held, weights[self.usable.target.locate(held.target.rows)[1]]

    @property
    def states_confidence(self) -> bool:
        """Whether confidences or ranges hold anywhere."""
        is_measured = len(self.given.target) > 0 and bool(self.calibrated.held_out.scores.any())
        return is_measured and not self.bias.lie_together

    @cached_property
    def confidence(self) -> Any:
        """The calibration, as it holds for the nodes of this graph that have no label."""
        plain, (held, weights) = self.calibrated.confidence, self.tested
        if isinstance(self.data.target, Numbers):
            is_enough = self.check is not None and len(held.target) >= least_values(plain.coverage)
            return calibrate_numbers(self.data, held, plain.coverage).confidence if is_enough else plain
        if self.data.target.n_walked < 2:
            return plain
        if self.check is not None or weights is not None:
            scored = nonzero_rows(held.scores)
            plain = plain.matched_to(held.take(scored), None if weights is None else weights[scored])
        if self.bias.representative:
            return plain
        places = Places.held_out(self.data.walk.degrees_of(self.survey.sample))
        taught = 1 - (self.fit.stack.influence.get(STUDENT, 0) if self.fit.stack else 0)
        return plain.allowing_for(self.bias, self.survey.scores, places, taught)

    def least_confidence(self, precision: float, code: int | None = None) -> float:
        """Find the confidence from which labels have this precision; or the chance from which a class has."""
        held = self.tested[0]
        if (
            not self.bias.representative
            or (self.factors is not None and self.check is None)
            or not held.scores.any()
        ):
            why = (
                f"the labelled {self.data.noun}s are no fair sample: "
                f"{' and '.join(self.bias.differences or ['they are too few, or have base rates'])}"
            )
            raise InputError(
                f"`precision` cannot be certified, since {why}. {ask_for_a_check(self.data.noun)}."
            )
        held = held.take(nonzero_rows(held.scores))
        if code is None:
            rows, classes, chances = self.confidence.decide(
                held.scores, held.places, np.zeros(len(held.target), bool), 0
            )
        else:
            rows, classes, chances = (
                slice(None),
                code,
                self.confidence.of_classes(held.scores, held.places)[:, code],
            )
        return least_confidence(chances, held.target.values[rows, classes], precision)

    @cached_property
    def min_confidence(self) -> float:
        precision = self.settings.precision
        return max(self.settings.min_confidence, 0 if precision is None else self.least_confidence(precision))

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
        return np.where(
            nonzero_rows(self.scores_at(rows)), rows, np.where(reachable, known[0] if len(known) else -1, -1)
        )

    def places(self, rows: Ints) -> Places:
        origins = self._origins_at(rows)
        hops = self._hops[rows] if self.data.is_local and ((origins != rows) & (origins >= 0)).any() else None
        standing = None if self.standing is None else self.standing[rows]
        return Places(rows, origins, self.data.walk.degrees_of(rows), standing, hops)

    @property
    def make_answerer(self) -> Callable[[Callable[[Ints], Floats]], Answerer]:
        """It takes a way to the scores, which may be held elsewhere."""
        return partial(
            Answerer,
            self.given.target,
            self.confidence,
            self.min_confidence,
            self.familiar,
            self.states_confidence,
        )

    def answers(self, rows: Ints) -> Answers:
        return self.make_answerer(self.scores_at).answers(self.places(rows))

    def all_answers(self) -> Iterator[Answers]:
        """A run of rows at a time, to bound the memory."""
        if self._every_answer is not None:
            return iter([self._every_answer])
        return map(self.answers, self.data.wanted_runs(_ROWS_AT_ONCE))

    @cached_property
    def _every_answer(self) -> Answers | None:
        """Where the sample is much of the graph, it is cheapest to answer once for all."""
        is_small = self.data.is_local and 0 < self.data.n_wanted <= 4 * SAMPLED_NODES
        return self.answers(next(self.data.wanted_runs(_ROWS_AT_ONCE))) if is_small else None

    def sampled_answers(self) -> Answers:
        return self._every_answer or self.answers(self.sample)

    # The rest is for classes, on this machine.

    @property
    def commonness(self) -> Floats:
        """The share of nodes that has each class."""
        sizes = self.labelled.class_sizes + (not len(self.labelled))
        return self.calibrated.confidence.true_shares(sizes / (len(self.labelled) or len(sizes)))

    def _scores_from(self, others: Dataset, rows: Ints) -> Floats:
        if (stack := self.fit.stack) is None:
            return self.method.score_rows(others, rows, [self.method])[0]
        return stack.scores(gather_rows(others.walk, stack.columns(others), rows))

    def _scores_from_the_past(self, stack: Stack, times: Floats) -> Floats:
        moments = snapshot_moments(times, Plan.of(self.data, quick=self.settings.is_quick).snapshots)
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
        scores[np.searchsorted(labelled.rows, missing.rows)] = self._scores_by_folds(missing, count)
        return scores

    def _scores_by_folds(self, known: Target, count: int) -> Floats:
        scores = np.zeros(known.values.shape)
        for held in Folds.deal(known.strata, count, self.data.random()):
            others = self.data.take(~np.isin(self.data.target.rows, known.rows[held]))
            if len(others.target):
                scores[held] = self._scores_from(others, known.rows[held])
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
        return Answerer(self.given.target, None, 0, Familiar(), False, self.scores_at).scores(places)

    def deciding_scores(self, rows: Ints) -> Floats:
        """What ranks the classes at each row."""
        scores = self._decided_by(rows)
        if self.factors is None:
            return scores
        given = self.labelled.locate(rows)[0]
        return np.where(given[:, None], scores, self.confidence.of_classes(scores, self.places(rows)))

    def likeliest(self, code: int, count: int, left_out: Ints, least: float) -> tuple[Ints, Floats, Mask]:
        """List the unlabelled rows with the highest chance of a class, with that chance, and mark the unfamiliar.

        Those come last, and the score settles a tie. With a `least` chance, only familiar rows that have it count.
        """
        best = []
        for rows in self.data.wanted_runs(_ROWS_AT_ONCE):
            rows = rows[(self.origins[rows] >= 0) & ~self.labelled.locate(rows)[0] & ~np.isin(rows, left_out)]
            places, chances = self.places(rows), self.probabilities(rows)[:, code]
            unfamiliar = self.familiar.leaves_out(
                self._decided_by(rows).argmax(axis=1), places.degrees, places.standing
            )
            keys = np.array([-self.scores_at(rows)[:, code], -chances, unfamiliar])
            first = np.lexsort(keys)
            first = first[(chances[first] >= least) & ~(unfamiliar[first] & (least > 0))][:count]
            best.append((rows[first], keys[:, first]))
        rows, keys = (np.hstack(each) for each in zip(*best, strict=True))
        first = np.lexsort(keys)[:count]
        unfamiliar = keys[2, first] > 0
        return (
            rows[first],
            np.where(unfamiliar | (not self.states_confidence), np.nan, -keys[1, first]),
            unfamiliar,
        )
