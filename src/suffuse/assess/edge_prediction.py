"""A prediction whose rows are edges. Its confidences, figures, checks and lists are those of any prediction."""

from dataclasses import dataclass, replace
from functools import cached_property
from typing import Any

import numpy as np
import polars as pl

from suffuse.assess.prediction import Prediction
from suffuse.dataset.dataset import Dataset
from suffuse.dataset.edge_labels import identities
from suffuse.dataset.training import TrainingSet
from suffuse.engine.arrays import Floats, Ints
from suffuse.features.edge_inputs import Describer
from suffuse.features.edges import EdgeFeature
from suffuse.learn.folds import HeldOut
from suffuse.learn.methods.method import Fit
from suffuse.learn.methods.on_edges import OnEdges, scores_by_folds, scores_of
from suffuse.learn.model import Learnt
from suffuse.learn.settings import Settings
from suffuse.learn.trust.calibration import Calibrated
from suffuse.learn.trust.corrections import NOT_COMPARED, LabelBias
from suffuse.learn.trust.survey import Familiar


@dataclass(eq=False)
class EdgePrediction(Prediction):
    @classmethod
    def fitted(cls, given: Dataset, settings: Settings) -> "EdgePrediction":
        factors, method = settings.rate_factors(given), OnEdges()
        columns = EdgeFeature.fit(given.edges.graph._events, given.left_out_of_edges)
        return cls(given, given, settings, method, method.fit(given), columns, factors)

    @classmethod
    def applied(cls, given: Dataset, model: Learnt, settings: Settings) -> "EdgePrediction":
        stack: Any = model.stack
        scores = scores_of(stack, Describer(stack.features[0], given))
        fit = Fit(
            scores, held_out=model.held_out, stack=stack, differences=model.training.choices["differences"]
        )
        prediction = cls(
            given, given, settings, model.method, fit, model.edges, model.confidence.factors, True
        )
        prediction.calibrated, prediction.model = Calibrated(model.confidence, model.held_out), model
        if given.target.checked.any():
            rows = given.target.take(given.target.checked)
            prediction.held_out = HeldOut(rows, prediction._left_out(np.flatnonzero(given.target.checked)))
        return prediction

    @cached_property
    def model(self) -> Learnt:
        (confidence, held), data = self.calibrated, self.given
        nodes = {} if data.nodes_at_ends is None else data.nodes_at_ends.columns
        training = TrainingSet(
            known=pl.Series(data.target.rows),
            target=replace(data.target, rows=np.arange(len(data.target))),
            unwalked=data.target.rows[:0],
            classes=data.labels.classes.series,
            columns={name: (each.kind, each.parser) for name, each in nodes.items()},
            nodes=None,
            choices=data.choices
            | {"identities": identities(data.edges, data.target.rows), "differences": self.fit.differences},
            blank_checks=data.labels.blank_checks,
        )
        return Learnt(self.method, None, self.fit.stack, self.edges, confidence, held, data.seed, training)

    @property
    def bias(self) -> LabelBias:
        """No weights could make up for it, so edges that differ leave no figure, unless there is a check."""
        if self.check is not None or not self.fit.differences:
            return NOT_COMPARED
        return replace(NOT_COMPARED, differences=self.fit.differences, lie_together=True)

    @property
    def familiar(self) -> Familiar:
        return Familiar()

    @cached_property
    def confidence(self) -> object:
        plain = self.calibrated.confidence
        return plain if self.check is None else plain.matched_to(self.check, None)

    @cached_property
    def origins(self) -> Ints:
        return np.arange(self.data.walk.n_nodes, dtype=np.int32)

    @cached_property
    def describer(self) -> Describer:
        """It is made again when it is needed, since it is as large as the table."""
        stack: Any = self.fit.stack
        return Describer(stack.features[0], self.data)

    def _left_out(self, positions: Ints) -> Floats:
        assert self.fit.stack is not None
        if self.data.edges.is_dated:
            return self.fit.scores[self.labelled.rows[positions]]
        return scores_by_folds(self.fit.stack, self.describer, positions)

    @cached_property
    def left_out_scores(self) -> Floats:
        scores, is_held = np.zeros(self.labelled.values.shape), np.zeros(len(self.labelled), bool)
        if not self.is_applied and not self.data.edges.is_dated:
            held = self.labelled.locate(self.held_out.target.rows)[1]
            scores[held], is_held[held] = self.held_out.scores, True
        if not is_held.all():
            scores[~is_held] = self._left_out(np.flatnonzero(~is_held))
        return scores
