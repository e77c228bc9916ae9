"""How many edges a node has, and how many its neighbours have."""

from dataclasses import dataclass

import numpy as np

from suffuse.dataset.dataset import Dataset
from suffuse.engine.arrays import Floats
from suffuse.engine.rows import NodeColumns, Rows
from suffuse.engine.walk import Walk, gather_rows
from suffuse.features.feature import Feature

DEGREE, DEGREES, BENDS = "degree", "degrees", "bends of degrees"
_AROUND = "neighbours' degrees"


def _terms(rows: Rows) -> Floats:
    return np.hstack([np.log1p(rows[DEGREE]), 1 / np.maximum(rows[DEGREE], 1)])


def _columns(walk: Walk) -> dict[str, NodeColumns]:
    own, around = {DEGREE: walk.degree_column()}, walk.empty(2)
    walk.step(walk.map_block(_terms, own, 2), around)
    return own | {_AROUND: NodeColumns(around, 2)}


def _logarithms(rows: Rows) -> Floats:
    """As three rows: a node's log degree, its neighbours' mean one, and the log of how much of their walks it gets."""
    own, around = rows[DEGREE][:, 0].astype(np.float32), rows[_AROUND]
    return np.array([np.log1p(own), around[:, 0], np.log1p(around[:, 1] * own)], np.float32)


@dataclass(frozen=True, eq=False)
class DegreeFeature(Feature):
    centre: Floats
    spread: Floats

    @classmethod
    def fit(cls, data: Dataset) -> "DegreeFeature":
        columns = data.remembered(DEGREES, lambda: _columns(data.walk))
        logs = _logarithms(gather_rows(data.walk, columns, data.sampled_rows))
        return cls(
            (DEGREE, DEGREES, BENDS), logs.mean(axis=1, keepdims=True), logs.std(axis=1, keepdims=True) + 1e-2
        )

    def columns(self, data: Dataset) -> dict[str, NodeColumns]:
        return data.remembered(DEGREES, lambda: _columns(data.walk))

    def inputs(self, rows: Rows) -> dict[str, Floats]:
        """Standardised logarithms, and soft steps that let a linear fit give a class the middle degrees."""
        logs = (_logarithms(rows) - self.centre) / self.spread
        bends = np.vstack([np.tanh(2 * (logs - knot)) for knot in (-1, 0, 1)])
        return {DEGREE: rows[DEGREE], DEGREES: 0.5 * logs.T, BENDS: 0.3 * bends.T}
