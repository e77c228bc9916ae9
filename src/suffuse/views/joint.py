"""What the known nodes that are like a node, both in the embedding and in their attributes, say of it.

An attribute may mean one thing in one part of a graph, and another elsewhere. As with the embeddings alone, the
regression is made again on each graph.
"""

from dataclasses import dataclass
from functools import partial

import numpy as np

from suffuse.engine.arrays import Floats
from suffuse.engine.runtime.dense import serial_blas
from suffuse.engine.solvers.kernel_ridge import KernelRidge, fit_kernel_ridge
from suffuse.engine.walk.protocol import gather_rows
from suffuse.engine.walk.rows import NodeColumns, Rows
from suffuse.inputs.dataset import Dataset
from suffuse.views.attributes import AttributeView
from suffuse.views.base import View
from suffuse.views.embeddings import EMBEDDING, embedding

JOINT = "kernel on embedding and attributes"
_SHARPNESS = 1.0


def _joined(rows: Rows, attributes: AttributeView, part: slice) -> Floats:
    return np.hstack([rows[EMBEDDING][:, part], *attributes.inputs(rows).values()])


def _predicted(rows: Rows, kernel: KernelRidge, attributes: AttributeView, part: slice) -> Floats:
    return kernel.predict(_joined(rows, attributes, part))


@dataclass(frozen=True, eq=False)
class JointView(View):
    dimensions: int
    attributes: AttributeView

    def _read(self, data: Dataset) -> tuple[dict[str, NodeColumns], slice]:
        whole, part = embedding(data, EMBEDDING, self.dimensions)
        return {EMBEDDING: whole, **self.attributes.columns(data)}, part

    def _regression(self, data: Dataset) -> tuple[KernelRidge, Floats]:
        """Also each known node's prediction from the others."""

        def fit() -> tuple[KernelRidge, Floats]:
            columns, part = self._read(data)
            vectors = _joined(gather_rows(data.walk, columns, data.target.rows), self.attributes, part)
            with serial_blas():
                return fit_kernel_ridge(vectors, data.target.values, _SHARPNESS)

        return data.remembered((JOINT, self.dimensions, data.target), fit)

    def left_out(self, data: Dataset) -> dict[str, Floats]:
        return {JOINT: self._regression(data)[1]}

    def columns(self, data: Dataset) -> dict[str, NodeColumns]:
        (columns, part), count = self._read(data), data.target.values.shape[1]
        predict = partial(_predicted, kernel=self._regression(data)[0], attributes=self.attributes, part=part)
        return {JOINT: NodeColumns(data.walk.map_block(predict, columns, count), count)}

    def inputs(self, rows: Rows) -> dict[str, Floats]:
        return {JOINT: rows[JOINT]}
