"""What the known nodes that lie near a node in the graph's embeddings say of it.

An embedding's axes are arbitrary, and move when the graph changes. So no weight on them is kept: on each graph the
embedding is made again, and the target is regressed on it. Only the weight of that prediction is learnt.

What the known nodes that are like a node, both in the embedding and in their attributes, say of it.

An attribute may mean one thing in one part of a graph, and another elsewhere. As with the embeddings alone, the
regression is made again on each graph.
"""

from collections.abc import Callable
from dataclasses import dataclass
from functools import partial

import numpy as np

from suffuse.dataset.dataset import Dataset
from suffuse.engine.arrays import Floats, inverse_lengths, unit_rows
from suffuse.engine.eigen import nontrivial_spectrum
from suffuse.engine.fitting.ridge import KernelRidge, Ridge, fit_kernel_ridge, fit_ridge
from suffuse.engine.operator import Operator
from suffuse.engine.rows import NodeColumns, Rows
from suffuse.engine.threads import ahead, serial_blas
from suffuse.engine.walk import gather_rows
from suffuse.features.attributes import AttributeFeature
from suffuse.features.factors import log_factors, major_rows, restricted, walked_factors
from suffuse.features.feature import Feature

EMBEDDING, NEAR_EMBEDDING, SPECTRAL = "log embedding", "near embedding", "spectral embedding"
EXACT_EMBEDDING = "exact log embedding"  # A few examples cannot make up for rough vectors.
# Passes over the edges. Rough vectors regress as well as exact ones, which on a mesh take thousands.
_LOG_PRODUCTS, _EIGEN_PRODUCTS = 4, 150

Embedder = Callable[[Operator, int, np.random.Generator], Floats]
JOINT = "kernel on embedding and attributes"


def _logarithmic(
    operator: Operator, dimensions: int, rng: np.random.Generator, products: int = _LOG_PRODUCTS
) -> Floats:
    """Three parts side by side: the sum of the factors' first steps, and then steps 0 and 1 apart."""
    factors = log_factors(operator.adjacency, dimensions, rng, products, spare=0)
    parts = np.zeros((operator.n_nodes, 3, dimensions), np.float32)
    total = np.zeros_like(factors, np.float32)
    for step, rows in enumerate(walked_factors(operator, factors, 3)):
        total += rows
        if step < 2:
            np.multiply(rows, 0.5**0.5, out=parts[:, 1 + step, : rows.shape[1]])
    np.multiply(total, inverse_lengths(total)[:, None], out=parts[:, 0, : total.shape[1]])
    return parts.reshape(operator.n_nodes, -1)


def _spectral(operator: Operator, dimensions: int, rng: np.random.Generator) -> Floats:
    found = nontrivial_spectrum(operator, dimensions, tolerance=4e-3, rng=rng, budget=_EIGEN_PRODUCTS)
    rows = unit_rows(found.vectors[:, : len(found.values)] * found.values**2).astype(np.float32)
    return np.pad(rows, ((0, 0), (0, dimensions - rows.shape[1])))


# How each embedding is made, and which parts of the result are its own.
_EMBEDDERS: dict[str, tuple[Embedder, int, int]] = {
    EMBEDDING: (_logarithmic, 0, 1),
    NEAR_EMBEDDING: (_logarithmic, 1, 3),
    EXACT_EMBEDDING: (partial(_logarithmic, products=2 * _LOG_PRODUCTS), 0, 1),
    SPECTRAL: (_spectral, 0, 1),
}


def _of_major_components(operator: Operator, embed: Embedder, dimensions: int, seed: int) -> Floats:
    major = major_rows(operator.adjacency, dimensions)
    with serial_blas():
        rows = embed(restricted(operator, major), dimensions, np.random.default_rng(seed))
    if len(major) == operator.n_nodes:
        return rows
    vectors = np.zeros((operator.n_nodes, rows.shape[1]), np.float32)
    vectors[major] = rows
    return vectors


def embedding(data: Dataset, name: str, dimensions: int) -> tuple[NodeColumns, slice]:
    """A block, and the columns of it that hold rows of length 1; or of zeros, in a small component."""
    embed, first, stop = _EMBEDDERS[name]
    compute = partial(_of_major_components, embed=embed, dimensions=dimensions, seed=data.seed)
    whole = data.walk.derived((embed, dimensions, data.seed), compute)
    return whole, slice(first * dimensions, stop * dimensions)


def _predicted(rows: Rows, ridge: Ridge, own: slice) -> Floats:
    return ridge.predict(rows[EMBEDDING][:, own])


@dataclass(frozen=True, eq=False)
class EmbeddingFeature(Feature):
    dimensions: int

    def start(self, data: Dataset) -> None:
        """Begin to embed the graph on a spare thread."""
        data.cache[self] = ahead(partial(embedding, data, self.names[0], self.dimensions))

    def _regression(self, data: Dataset, name: str) -> tuple[Ridge, Floats]:
        """Also each known node's prediction from the others."""
        whole, own = embedding(data, name, self.dimensions)

        def fit() -> tuple[Ridge, Floats]:
            vectors = data.walk.gather(whole.block, data.target.rows, whole.n_columns)[:, own]
            with serial_blas():
                return fit_ridge(vectors, 1.0 * data.target.values)

        return data.remembered((name, self.dimensions, data.target), fit)

    def left_out(self, data: Dataset) -> dict[str, Floats]:
        if wait := data.cache.pop(self, None):
            wait()
        return {name: self._regression(data, name)[1] for name in self.names}

    def columns(self, data: Dataset) -> dict[str, NodeColumns]:
        found, count = {}, data.target.values.shape[1]
        for name in self.names:
            whole, own = embedding(data, name, self.dimensions)
            predict = partial(_predicted, ridge=self._regression(data, name)[0], own=own)
            found[name] = NodeColumns(data.walk.map_block(predict, {EMBEDDING: whole}, count), count)
        return found

    def inputs(self, rows: Rows) -> dict[str, Floats]:
        return {name: rows[name] for name in self.names}


def _joined(rows: Rows, attributes: AttributeFeature, part: slice) -> Floats:
    return np.hstack([rows[EMBEDDING][:, part], *attributes.inputs(rows).values()])


def _kernel_predicted(rows: Rows, kernel: KernelRidge, attributes: AttributeFeature, part: slice) -> Floats:
    return kernel.predict(_joined(rows, attributes, part))


@dataclass(frozen=True, eq=False)
class JointFeature(Feature):
    dimensions: int
    attributes: AttributeFeature

    def _read(self, data: Dataset) -> tuple[dict[str, NodeColumns], slice]:
        whole, part = embedding(data, EMBEDDING, self.dimensions)
        return {EMBEDDING: whole, **self.attributes.columns(data)}, part

    def _regression(self, data: Dataset) -> tuple[KernelRidge, Floats]:
        """Also each known node's prediction from the others."""

        def fit() -> tuple[KernelRidge, Floats]:
            columns, part = self._read(data)
            vectors = _joined(gather_rows(data.walk, columns, data.target.rows), self.attributes, part)
            with serial_blas():
                return fit_kernel_ridge(vectors, data.target.values)

        return data.remembered((JOINT, self.dimensions, data.target), fit)

    def left_out(self, data: Dataset) -> dict[str, Floats]:
        return {JOINT: self._regression(data)[1]}

    def columns(self, data: Dataset) -> dict[str, NodeColumns]:
        (columns, part), count = self._read(data), data.target.values.shape[1]
        predict = partial(
            _kernel_predicted, kernel=self._regression(data)[0], attributes=self.attributes, part=part
        )
        return {JOINT: NodeColumns(data.walk.map_block(predict, columns, count), count)}

    def inputs(self, rows: Rows) -> dict[str, Floats]:
        return {JOINT: rows[JOINT]}
