"""From scores to labels or values, with their confidences or ranges and their statuses, for any rows."""

from collections.abc import Callable, Iterable
from dataclasses import dataclass
from typing import Any, NamedTuple

import numpy as np
import polars as pl

from suffuse.dataset.numbers import Numbers
from suffuse.dataset.target import Target
from suffuse.engine.arrays import Floats, Ints
from suffuse.engine.threads import row_chunks, run_tasks
from suffuse.graph.ids import Ids
from suffuse.graph.places import Places
from suffuse.learn.trust.survey import Familiar
from suffuse.read.roles.chooser import STATUSES

GIVEN, PREDICTED, UNCERTAIN, UNREACHABLE, UNFAMILIAR = range(5)
_CELLS_AT_ONCE = 2**18  # Fewer pay Python's overhead more often; more leave the cache.


class Answers(NamedTuple):
    """An entry for each label or value of each row, by row and then by falling confidence."""

    rows: Ints
    classes: Ints  # -1 for a value, or an abstention
    figures: (
        Floats  # one column of confidences; or the value, its low end and its high end. NaN if unreachable.
    )
    statuses: Ints

    @classmethod
    def end_to_end(cls, parts: Iterable["Answers"]) -> "Answers":
        return cls(*map(np.concatenate, zip(*parts, strict=True)))

    def to_frame(self, nodes: pl.Series, classes: Ids) -> pl.DataFrame:
        """A job of numbers has no `classes`."""
        if len(classes):
            confidence = pl.Series(self.figures[:, 0].round(6), nan_to_null=True)
            columns = {"label": classes.take_or_null(self.classes), "confidence": confidence}
        else:
            values = (pl.Series(each, nan_to_null=True) for each in self.figures.T)
            columns = dict(zip(("value", "low", "high"), values, strict=True))
        return pl.DataFrame({"node": nodes, **columns, "status": pl.Series(STATUSES).gather(self.statuses)})


@dataclass(frozen=True)
class Answerer:
    """It is plain data but for `scores_at`, so a cluster's workers can each make one."""

    known: Target
    confidence: Any  # a `Confidence` or `Ranges`
    min_confidence: float
    familiar: Familiar
    states_confidence: bool  # or ranges
    scores_at: Callable[[Ints], Floats]

    def scores(self, places: Places) -> Floats:
        """What decides each row: its origin's known answer, or else its origin's scores."""
        origins = np.where(places.origins >= 0, places.origins, places.rows)
        scores = self.scores_at(origins)
        scores = scores.astype(np.float64) if isinstance(self.known, Numbers) else scores
        is_known, positions = self.known.locate(origins)
        scores[is_known] = self.known.values[positions[is_known]]
        return scores

    def _by_runs(self, work: Callable[[Places], Any], places: Places) -> list[Any]:
        size = max(1, _CELLS_AT_ONCE // self.known.values.shape[1])
        return run_tasks(lambda span: work(places.take(span)), row_chunks(max(len(places.rows), 1), size))

    def probabilities(self, places: Places) -> Floats:
        def of_run(part: Places) -> Floats:
            return np.where(
                part.origins[:, None] >= 0, self.confidence.probabilities(self.scores(part), part), 0
            )

        return np.concatenate(self._by_runs(of_run, places), dtype=np.float64)

    def answers(self, places: Places) -> Answers:
        return Answers.end_to_end(self._by_runs(self._answers, places))

    def _answers(self, places: Places) -> Answers:
        scores = self.scores(places)
        given, positions = self.known.locate(places.rows)
        unfamiliar = self.familiar.leaves_out(scores.argmax(axis=1), places.degrees, places.standing)
        if isinstance(self.known, Numbers):
            figures = self.confidence.figures(scores[:, 0], places.degrees, self.known.scale)
            figures[given] = self.known.given[positions[given], None]
            entries, classes = np.arange(len(given)), np.full(len(given), -1)
            uncertain, unfamiliar = (
                np.zeros(len(given), bool),
                unfamiliar | places.borrowed,
            )  # No range was measured there.
        else:
            entries, classes, confidence = self.confidence.decide(scores, places, given, self.min_confidence)
            figures = confidence[:, None]
            uncertain = (confidence < self.min_confidence) | (
                self.min_confidence > 0 and not self.states_confidence
            )
        cases = [places.origins[entries] < 0, given[entries], unfamiliar[entries], uncertain]
        statuses = np.select(cases, [UNREACHABLE, GIVEN, UNFAMILIAR, UNCERTAIN], PREDICTED).astype(np.int8)
        figures[statuses == UNREACHABLE] = np.nan
        is_unstated = statuses == UNFAMILIAR if self.states_confidence else statuses != GIVEN
        figures[is_unstated, -2:] = np.nan  # the confidence, or the ends of the range
        has_label = (statuses <= PREDICTED) | ((statuses == UNFAMILIAR) & (not self.min_confidence))
        return Answers(
            places.rows[entries], np.where(has_label, classes, -1).astype(np.int32), figures, statuses
        )
