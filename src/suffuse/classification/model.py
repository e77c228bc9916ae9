"""A fitted method, and the labels that follow from its scores."""

from dataclasses import dataclass
from functools import cached_property

import numpy as np

from suffuse.classification.audit import suspect_rows
from suffuse.classification.calibration import Calibration, Estimate, estimate_accuracy
from suffuse.classification.fits import HeldOut
from suffuse.classification.methods import cross_validate, fit_method
from suffuse.classification.settings import Settings
from suffuse.classification.tuning import tune_settings
from suffuse.engine.arrays import Floats, Ints, Mask, nonzero_rows
from suffuse.engine.memory import require_memory
from suffuse.engine.operator import Operator
from suffuse.engine.search import nearest_source
from suffuse.engine.threads import run_tasks
from suffuse.errors import counted
from suffuse.evaluation.labelled import LabelledRows

STATUSES = ("given", "predicted", "uncertain", "unreachable")
GIVEN, PREDICTED, UNCERTAIN, UNREACHABLE = range(4)
_CELLS_AT_ONCE = 2**18


@dataclass(frozen=True)
class Predictions:
    """An entry for each label of each row, by row and then by falling confidence.

    An abstention has class -1, and an unreachable row has NaN for its confidence too.
    """

    rows: Ints
    classes: Ints
    confidence: Floats
    statuses: Ints


def check_job_size(n_nodes: int, n_labelled: int, n_classes: int, settings: Settings) -> None:
    advice = (
        "Does the label column hold ids? Choose it with --label-column." if 2 * n_classes > n_labelled else ""
    )
    steps = settings.steps or 20
    per_node = 16 if settings.method in ("adadif", "robust", "ppr", "heat") else 60
    needed = n_classes * (per_node * n_nodes + (4 * steps + 24) * n_labelled + 32 * steps**2)
    require_memory(
        needed, f"Labelling {counted(n_nodes, 'node')} with {counted(n_classes, 'class', 'classes')}", advice
    )


class Model:
    """Scores are computed at once. The cross-validation behind confidences waits until they are asked for."""

    def __init__(
        self,
        operator: Operator,
        labelled: LabelledRows,
        settings: Settings,
        *,
        tune: bool = False,
        drop_suspects: bool = False,
        seed: int = 0,
    ) -> None:
        self.operator, self.labelled, self.seed = operator, labelled, seed
        # A labelled node in no edge has nowhere to send its mass.
        self._linked = self.seeded = labelled.take(operator.degrees_of(labelled.rows) > 0)
        if drop_suspects and len(self.seeded):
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
        return np.setdiff1d(self._linked.rows, self.sources.rows)

    @cached_property
    def held_out(self) -> HeldOut:
        known = self.fit.held_out or self._tuned_on
        known = known or cross_validate(self.operator, self.seeded, [self.settings], self.seed)[0]
        # Dropped suspects count too, or dropping the hard labels would flatter the estimate.
        dropped = np.setdiff1d(self._linked.rows, self.seeded.rows)
        dropped = dropped[:: max(1, round(len(self.seeded) / max(1, len(known.labelled))))]
        rows = np.append(known.labelled.rows, dropped)
        scores = np.vstack([known.scores, self.fit.deciding[dropped]])[np.argsort(rows)]
        return HeldOut(self._linked.take(np.isin(self._linked.rows, rows)), scores)

    @cached_property
    def calibration(self) -> Calibration:
        return Calibration(self.held_out, self.operator.degrees_of(self.held_out.labelled.rows), self.seeded)

    @cached_property
    def estimate(self) -> Estimate | None:
        return estimate_accuracy(self.held_out, self.seeded)

    @cached_property
    def origins(self) -> Ints:
        """The row whose scores or labels decide each row: itself, the nearest scored row, or -1 if unreachable."""
        adjacency = self.operator.adjacency
        scored = nonzero_rows(self.fit.scores)
        scored[self.labelled.rows] = True
        reachable = np.zeros(len(adjacency.component_volumes), bool)
        reachable[adjacency.components[self.labelled.rows]] = True
        if (scored == reachable[adjacency.components]).all():
            return np.where(scored, np.arange(len(scored), dtype=np.int32), -1)
        return nearest_source(adjacency.indptr, adjacency.indices, np.flatnonzero(scored))

    def _given(self, rows: Ints) -> tuple[Mask, Ints]:
        positions = np.searchsorted(self.labelled.rows, rows).clip(max=len(self.labelled) - 1)
        return self.labelled.rows[positions] == rows, positions

    def deciding_scores(self, rows: Ints) -> Floats:
        """What ranks the classes of reachable rows: their origin's given labels, or else its scores."""
        origins = self.origins[rows]
        scores = self.fit.deciding[origins]
        given, positions = self._given(origins)
        scores[given] = self.labelled.indicator[positions[given]]
        return scores

    def predict(self, rows: Ints, min_confidence: float = 0.0) -> Predictions:
        calibration, size = self.calibration, max(1, _CELLS_AT_ONCE // self.labelled.n_classes)
        reachable = self.origins[rows] >= 0

        def run(start: int) -> tuple[np.ndarray, ...]:
            span = slice(start, start + size)
            return self._predict_part(rows[span], reachable[span], calibration, min_confidence)

        return Predictions(
            *map(np.concatenate, zip(*run_tasks(run, range(0, max(len(rows), 1), size)), strict=True))
        )

    def _predict_part(
        self, rows: Ints, reachable: Mask, calibration: Calibration, least: float
    ) -> tuple[np.ndarray, ...]:
        scores = self.deciding_scores(rows)
        best, given = scores.argmax(axis=1), self._given(rows)[0]
        chances = calibration.chances(scores, np.where(reachable & ~given, self.operator.degrees_of(rows), 1))
        # A class borrowed from the nearest scored node is trusted no more than a blind guess.
        borrowed = self.origins[rows] != rows
        chances[borrowed] = np.minimum(chances[borrowed], 1 / max(2, scores.shape[1]))
        chances[given] = 1
        if self.labelled.multi_label:
            chosen = np.where(
                given[:, None], scores > 0, (chances >= max(calibration.threshold, least)) & (scores > 0)
            )
            chosen[borrowed] = False
            lacking = ~chosen.any(axis=1) | ~borrowed & (chances[np.arange(len(rows)), best] >= least)
            chosen[lacking, best[lacking]] = True
            entries, classes = np.nonzero(chosen)
            order = np.lexsort((-chances[entries, classes], entries))
            entries, classes = entries[order], classes[order]
            confidence = chances[entries, classes]
        else:
            entries, classes, confidence = np.arange(len(rows)), best, chances[:, 0]
        cases = [~reachable[entries], given[entries], confidence < least]
        statuses = np.select(cases, [UNREACHABLE, GIVEN, UNCERTAIN], PREDICTED).astype(np.int8)
        classes = np.where(statuses >= UNCERTAIN, -1, classes).astype(np.int32)
        return rows[entries], classes, np.where(statuses == UNREACHABLE, np.nan, confidence), statuses
