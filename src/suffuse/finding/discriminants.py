"""How far each node lies towards a set of examples, in an embedding or among the attributes."""

import numpy as np

from suffuse.engine.arrays import Floats, Ints

_SURVEYED_NODES = 2**15  # enough for a covariance
# Of the typical variance. A few examples cannot support a fuller whitening: see `find.py accuracy`.
_SHRINKAGE = 10.0


class Discriminant:
    """Fisher's, between the examples and all nodes. The covariance is that of all nodes, so sets share it."""

    def __init__(self, vectors: Floats) -> None:
        self._vectors = vectors
        sample = self._at(slice(None, None, 1 + len(self._vectors) // _SURVEYED_NODES))
        self._centre = sample.mean(axis=0)
        covariance = (sample - self._centre).T @ (sample - self._centre) / len(sample)
        typical = (covariance**2).sum() / (covariance.trace() or 1) or 1
        self._precision = np.linalg.inv(covariance + _SHRINKAGE * typical * np.eye(len(covariance)))

    def _at(self, rows: Ints | slice) -> Floats:
        return self._vectors[rows].astype(np.float64)

    def direction(self, examples: Ints) -> Floats:
        return self._precision @ (self._at(examples).mean(axis=0) - self._centre)

    def scores(self, examples: Ints) -> Floats:
        """At every node. An example's comes from the others."""
        own = self._at(examples) - self._centre
        direction = self.direction(examples)
        found = self._vectors @ direction.astype(self._vectors.dtype) - np.float32(self._centre @ direction)
        found[examples] = ((own.sum(axis=0) - own) @ self._precision * own).sum(axis=1) / max(1, len(own) - 1)
        return found
