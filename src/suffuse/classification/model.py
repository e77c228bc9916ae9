"""A fitted method, and the labels that follow from its scores."""

from collections.abc import Iterator
from functools import cached_property
from typing import Generic, TypeVar

import numpy as np

from suffuse.classification.audit import suspect_rows
from suffuse.classification.calibration import Calibration, Estimate, estimate_accuracy
from suffuse.classification.fits import HeldOut
from suffuse.classification.labelling import Labeller, Predictions, scored_rows
from suffuse.classification.methods import cross_validate, fit_method
from suffuse.classification.settings import Settings
from suffuse.classification.tuning import tune_settings
from suffuse.engine.arrays import Floats, Ints
from suffuse.engine.memory import require_memory
from suffuse.engine.operator import RESULT_BYTES, Operator
from suffuse.engine.scratch import release
from suffuse.engine.search import nearest_source
from suffuse.engine.walk import Walk
from suffuse.errors import counted
from suffuse.evaluation.labelled import LabelledRows

_TILED_METHODS = ("auto", "adadif", "ppr", "heat")
_ROWS_AT_ONCE = 2**20
AnyWalk = TypeVar("AnyWalk", bound=Walk)


def check_job_size(n_nodes: int, n_labelled: int, n_classes: int, settings: Settings) -> None:
    """`n_nodes` counts the nodes whose scores this process holds."""
    steps, tiled = settings.steps or 20, settings.method in _TILED_METHODS
    needed = n_classes * ((4 * steps + 24) * n_labelled + 32 * steps**2) + RESULT_BYTES * n_nodes
    advice = "" if tiled else f"These methods take less: {', '.join(_TILED_METHODS)}."
    if 2 * n_classes > n_labelled:
        # Tiles would get through such a job, but only after hours, and it is surely a mistake.
        tiled, advice = False, "Does the label column hold ids? Choose it with --label-column."
    needed += (
        0
        if tiled
        else n_classes * n_nodes * (16 if settings.method in ("adadif", "robust", "ppr", "heat") else 60)
    )
    labels = f"{counted(n_labelled, 'label')} of {counted(n_classes, 'class', 'classes')}"
    require_memory(
        needed, f"Spreading {labels}" + f" over {counted(n_nodes, 'node')}" * bool(n_nodes), advice
    )


class Model(Generic[AnyWalk]):
    """Scores are computed at once. The cross-validation behind confidences waits until they are asked for."""

    def __init__(
        self,
        operator: AnyWalk,
        labelled: LabelledRows,
        settings: Settings,
        *,
        tune: bool = False,
        drop_suspects: bool = False,
        seed: int = 0,
    ) -> None:
        self.operator, self.labelled, self.seed = operator, labelled, seed
        # A labelled node in no edge has nowhere to send its mass.
        self.linked = self.seeded = labelled.take(operator.degrees_of(labelled.rows) > 0)
        if drop_suspects and len(self.seeded):
            assert isinstance(operator, Operator)
            self.seeded = self.seeded.without(suspect_rows(operator, self.seeded, seed))
        self.settings, self._tuned_on = settings.with_defaults(labelled.multi_label), None
        if tune:
            self.settings, self._tuned_on = tune_settings(operator, self.seeded, settings, seed)
        self.fit = fit_method(operator, self.seeded, self.settings, seed)

    @property
    def sources(self) -> LabelledRows:
        """The labels that were diffused."""
        return self.seeded if self.fit.sources is None else self.fit.sources

    @property
    def outliers(self) -> Ints:
        return np.setdiff1d(self.linked.rows, self.sources.rows)

    @cached_property
    def held_out(self) -> HeldOut:
        known = self.fit.held_out or self._tuned_on
        known = known or cross_validate(self.operator, self.seeded, [self.settings], self.seed)[0]
        # Dropped suspects count too, or dropping the hard labels would flatter the estimate.
        dropped = np.setdiff1d(self.linked.rows, self.seeded.rows)
        dropped = dropped[:: max(1, round(len(self.seeded) / max(1, len(known.labelled))))]
        rows = np.append(known.labelled.rows, dropped)
        scores = np.vstack([known.scores, self.fit.deciding[dropped]])[np.argsort(rows)]
        return HeldOut(self.linked.take(np.isin(self.linked.rows, rows)), scores)

    @cached_property
    def calibration(self) -> Calibration:
        return Calibration(self.held_out, self.operator.degrees_of(self.held_out.labelled.rows), self.seeded)

    @cached_property
    def estimate(self) -> Estimate | None:
        return estimate_accuracy(self.held_out, self.seeded)


class LocalModel(Model[Operator]):
    """A model whose graph and scores are in this process."""

    @cached_property
    def origins(self) -> Ints:
        """The row whose scores or labels decide each row: itself, the nearest scored row, or -1 if unreachable."""
        adjacency = self.operator.adjacency
        scored = scored_rows(self.fit.scores)
        scored[self.labelled.rows] = True
        reachable = np.zeros(len(adjacency.component_volumes), bool)
        reachable[adjacency.components[self.labelled.rows]] = True
        if (scored == reachable[adjacency.components]).all():
            return np.where(scored, np.arange(len(scored), dtype=np.int32), -1)
        return nearest_source(adjacency.indptr, adjacency.indices, np.flatnonzero(scored))

    def _scores_at(self, rows: Ints) -> Floats:
        scores = self.fit.deciding[rows]
        release(self.fit.deciding)
        return scores

    def deciding_scores(self, rows: Ints) -> Floats:
        return Labeller(self.labelled, self._scores_at).deciding_scores(self.origins[rows])

    def predict(self, rows: Ints, min_confidence: float = 0.0) -> Predictions:
        return Labeller(self.labelled, self._scores_at).predict(
            rows, self.origins[rows], self.operator.degrees[rows], self.calibration, min_confidence
        )

    def predict_all(self, min_confidence: float) -> Iterator[Predictions]:
        """A run of rows at a time, to bound the memory."""
        n_nodes = self.operator.n_nodes
        for start in range(0, n_nodes, _ROWS_AT_ONCE):
            yield self.predict(
                np.arange(start, min(start + _ROWS_AT_ONCE, n_nodes), dtype=np.int32), min_confidence
            )
