"""Where each node gets its answer from: its own scores, or those of the nearest node that has any."""

from typing import NamedTuple

import numpy as np

from suffuse.engine.adjacency import Adjacency
from suffuse.engine.arrays import Floats, Ints, Mask, nonzero_rows
from suffuse.engine.memory import windows
from suffuse.engine.search import nearest_source
from suffuse.engine.threads import run_tasks, thread_count


class Places(NamedTuple):
    """Rows, and what their confidence depends on besides their scores."""

    rows: Ints
    origins: Ints  # the row whose scores or labels decide each: itself, the nearest scored row, or -1
    degrees: Floats
    standing: Floats | None = None  # see `Survey.everywhere`; None if the labels are like all the nodes
    hops: Ints | None = None  # to the nearest label, if any row needs them

    @classmethod
    def held_out(cls, degrees: Floats) -> "Places":
        return cls(np.arange(len(degrees)), np.arange(len(degrees)), degrees)

    def take(self, span: slice | Ints | Mask) -> "Places":
        return Places._make([None if each is None else each[span] for each in self])

    @property
    def positive_degrees(self) -> Floats:
        return np.where(self.degrees > 0, self.degrees, 1)

    @property
    def borrowed(self) -> Mask:
        return self.origins != self.rows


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
