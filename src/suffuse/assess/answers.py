"""From scores to labels, confidences and statuses, for any rows."""

from collections.abc import Callable
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np

from suffuse.dataset.classes import Classes
from suffuse.dataset.numbers import Numbers
from suffuse.engine.adjacency import Adjacency
from suffuse.engine.arrays import Floats, Ints, Mask, nonzero_rows
from suffuse.engine.dense import row_chunks
from suffuse.engine.memory import windows
from suffuse.engine.search import nearest_source
from suffuse.engine.threads import run_tasks, thread_count
from suffuse.learn.confidence import Confidence, Places
from suffuse.learn.ranges import Ranges

STATUSES = ("given", "predicted", "uncertain", "unreachable")
GIVEN, PREDICTED, UNCERTAIN, UNREACHABLE = range(4)
_CELLS_AT_ONCE = 2**18  # Fewer pay Python's overhead more often; more leave the cache.


@dataclass(frozen=True)
class Answers:
    """An entry for each label of each row, by row and then by falling confidence.

    An abstention has class -1, and an unreachable row has NaN for its confidence too.
    """

    rows: Ints
    classes: Ints
    confidence: Floats
    statuses: Ints


def scored_rows(scores: Floats) -> Mask:
    parts = [np.empty(0, bool)]
    for window in map(scores.__getitem__, windows(scores)):
        parts += run_tasks(nonzero_rows, np.array_split(window, thread_count()))
    return np.concatenate(parts)


def origins_of(adjacency: Adjacency, scores: Floats, known: Ints) -> Ints:
    """The row whose scores or labels decide each row: itself, the nearest scored row, or -1 if unreachable."""
    scored = scored_rows(scores)
    scored[known] = True
    reachable = np.zeros(len(adjacency.component_volumes), bool)
    reachable[adjacency.components[scored]] = True
    if (scored == reachable[adjacency.components]).all():
        return np.where(scored, np.arange(len(scored), dtype=np.int32), -1)
    return nearest_source(adjacency.indptr, adjacency.indices, np.flatnonzero(scored))


def deciding_scores(labelled: Classes, scores: Floats, origins: Ints) -> Floats:
    """What ranks the classes: the origins' given labels, or else their `scores`, which are overwritten."""
    given, positions = labelled.locate(origins)
    scores[given] = labelled.indicator[positions[given]]
    return scores


@dataclass(frozen=True)
class Labeller:
    labelled: Classes
    scores_at: Callable[[Ints], Floats]
    confidence: Confidence

    def _scores(self, places: Places) -> Floats:
        origins = np.where(places.origins >= 0, places.origins, places.rows)
        return deciding_scores(self.labelled, self.scores_at(origins), origins)

    def _spans(self, places: Places) -> list[slice]:
        return row_chunks(max(len(places.rows), 1), max(1, _CELLS_AT_ONCE // self.labelled.n_classes))

    def probabilities(self, places: Places) -> Floats:
        found = np.empty((len(places.rows), self.labelled.n_classes))

        def fill(span: slice) -> None:
            part = places.take(span)
            chances = self.confidence.probabilities(self._scores(part), part)
            found[span] = np.where(part.origins[:, None] >= 0, chances, 0)

        run_tasks(fill, self._spans(places))
        return found

    def predict(self, places: Places, least: float) -> Answers:
        parts = run_tasks(lambda span: self._predict_part(places.take(span), least), self._spans(places))
        return Answers(*map(np.concatenate, zip(*parts, strict=True)))

    def _predict_part(self, places: Places, least: float) -> tuple[np.ndarray, ...]:
        given = self.labelled.locate(places.rows)[0]
        entries, classes, confidence = self.confidence.decide(self._scores(places), places, given, least)
        cases = [places.origins[entries] < 0, given[entries], confidence < least]
        statuses = np.select(cases, [UNREACHABLE, GIVEN, UNCERTAIN], PREDICTED).astype(np.int8)
        classes = np.where(statuses >= UNCERTAIN, -1, classes).astype(np.int32)
        return places.rows[entries], classes, np.where(statuses == UNREACHABLE, np.nan, confidence), statuses


class Valuations(NamedTuple):
    rows: Ints
    values: Floats  # the value, the low end and the high end, as three rows; NaN where a row is unreachable
    statuses: Ints


@dataclass(frozen=True)
class Valuer:
    known: Numbers
    scores_at: Callable[[Ints], Floats]
    ranges: Ranges

    def predict(self, places: Places, _least: float = 0.0) -> Valuations:
        """A row that the walk missed takes the value of the nearest row that has one."""
        origins = np.where(places.origins >= 0, places.origins, places.rows)
        scores, (known, positions) = (
            self.scores_at(origins)[:, 0].astype(np.float64),
            self.known.locate(origins),
        )
        scores[known] = self.known.values[positions[known], 0]
        halves = self.ranges.half_widths(scores, places.degrees)
        values = self.known.scale.restored(scores + np.array([[0], [-1], [1]]) * halves)
        given = known & ~places.borrowed
        values[:, given], values[:, places.origins < 0] = self.known.given[positions[given]], np.nan
        statuses = np.select([places.origins < 0, given], [UNREACHABLE, GIVEN], PREDICTED).astype(np.int8)
        return Valuations(places.rows, values, statuses)
