"""What the known nodes that lie near a node in the graph's embedding say of it.

An embedding's axes are arbitrary, and move when the graph changes. So no weight on them is kept: on each graph the
embedding is made again, and the target is regressed on it. Only the weight of that prediction is learnt.
"""

from collections import deque
from dataclasses import dataclass
from functools import partial

import numpy as np

from suffuse.embedding.components import major_rows, restricted
from suffuse.embedding.logarithmic import log_factors, walked_sums
from suffuse.engine.arrays import Floats, unit_rows
from suffuse.engine.runtime.dense import serial_blas
from suffuse.engine.solvers.ridge import Ridge, fit_ridge
from suffuse.engine.walk.operator import Operator
from suffuse.engine.walk.rows import NodeColumns, Rows
from suffuse.inputs.dataset import Dataset
from suffuse.views.base import View

EMBEDDING = "log embedding"
_STEPS = 3  # as `embed` takes, where no edge can be held out


def _embed(operator: Operator, dimensions: int, seed: int) -> Floats:
    vectors = np.zeros((operator.n_nodes, dimensions), np.float32)
    if len(major := major_rows(operator.adjacency, dimensions)):
        inner = restricted(operator, major)
        with serial_blas():
            factors = log_factors(inner.adjacency, dimensions, np.random.default_rng(seed))
            rows = deque(walked_sums(inner, factors, _STEPS), maxlen=1)[0]
        vectors[major, : rows.shape[1]] = unit_rows(rows)
    return vectors


def embedding(data: Dataset, dimensions: int) -> NodeColumns:
    """Rows of length 1, or of zeros in a small component."""
    return data.walk.derived((dimensions, data.seed), partial(_embed, dimensions=dimensions, seed=data.seed))


def _predicted(rows: Rows, ridge: Ridge) -> Floats:
    return ridge.predict(rows[EMBEDDING])


@dataclass(frozen=True, eq=False)
class EmbeddingView(View):
    dimensions: int

    def regression(self, data: Dataset) -> tuple[Ridge, Floats]:
        """Also each known node's prediction from the others."""
        vectors = data.walk.gather(embedding(data, self.dimensions).block, data.target.rows, self.dimensions)
        with serial_blas():
            return fit_ridge(vectors, 1.0 * data.target.values)

    def left_out(self, data: Dataset) -> dict[str, Floats]:
        return {EMBEDDING: self.regression(data)[1]}

    def columns(self, data: Dataset) -> dict[str, NodeColumns]:
        predict, count = partial(_predicted, ridge=self.regression(data)[0]), data.target.values.shape[1]
        block = data.walk.map_block(predict, {EMBEDDING: embedding(data, self.dimensions)}, count)
        return {EMBEDDING: NodeColumns(block, count)}

    def inputs(self, rows: Rows) -> dict[str, Floats]:
        return {EMBEDDING: rows[EMBEDDING]}
