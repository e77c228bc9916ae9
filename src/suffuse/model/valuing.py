"""From scores to values, ranges and statuses, for any rows."""

from collections.abc import Callable
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np

from suffuse.engine.arrays import Floats, Ints
from suffuse.model.labelling import GIVEN, PREDICTED, UNREACHABLE
from suffuse.targets.confidence import Places
from suffuse.targets.numbers import Numbers
from suffuse.targets.ranges import Ranges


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
