"""What a stack would see at a node, if one feature of the attributes were ordinary there or at its neighbours."""

from typing import Any, NamedTuple

import numpy as np
import scipy.sparse as sp

from suffuse.engine.arrays import Floats, Ints, evenly
from suffuse.engine.walk.rows import Rows
from suffuse.inputs.dataset import Dataset
from suffuse.views.attributes import DAMPINGS, HOP, OWN, SECOND_HOP, AttributeView

_MOST_NEIGHBOURS = 200  # They stand for all of a hub's.
_MOST_FEATURES = 200  # Those that lie furthest from the ordinary are tried.


class Departures(NamedTuple):
    """How far some features lie from their ordinary values, each as a move of a node's vector."""

    features: Ints  # positions among all the encoders' features
    own: Floats
    around: Floats  # of the neighbours' mean


def _dense(part: Any) -> Floats:
    return part.toarray() if sp.issparse(part) else part


class Counterfactuals:
    def __init__(self, view: AttributeView, data: Dataset) -> None:
        self.encoding, self.data = view.encoding, data
        self.names = [name for each in self.encoding.encoders for name in each.names]
        self._ordinary = np.concatenate([each[:-1] for each in self.encoding.moments])
        self._starts = np.cumsum([len(each) - 1 for each in self.encoding.moments])[:-1]

    def neighbours(self, row: int) -> tuple[Ints, Floats]:
        """With the share of the node's edge weight that goes to each."""
        adjacency = self.data.operator.adjacency
        entries = np.arange(*adjacency.indptr[row : row + 2])
        entries = entries[evenly(len(entries), _MOST_NEIGHBOURS)]
        weights = np.ones(len(entries)) if adjacency.weights is None else adjacency.weights[entries]
        return adjacency.indices[entries], weights / (weights.sum() or 1)

    def departures(self, row: int) -> Departures:
        assert self.data.nodes is not None
        neighbours, shares = self.neighbours(row)
        table = self.data.nodes.take(np.append(row, neighbours))
        mixes = np.array([np.eye(len(table))[0], np.append(0, shares)]) * table.described
        values = np.hstack([mixes @ each for each in self.encoding.features(table)])
        amounts = values - mixes.sum(axis=1, keepdims=True) * self._ordinary
        sizes = np.abs(amounts).sum(axis=0)
        features = np.sort(np.argsort(-sizes, kind="stable")[: min(_MOST_FEATURES, np.count_nonzero(sizes))])
        picks = sp.eye_array(len(sizes), format="csr")[features].tocsc()
        bounds = zip([0, *self._starts], [*self._starts, len(sizes)], strict=True)
        axes = self.encoding.combined([picks[:, start:stop] for start, stop in bounds])
        return Departures(features, *(each[features, None] * axes for each in amounts))

    def without(self, row: int, rows: Rows, own: Floats, around: Floats) -> dict[str, Floats]:
        """The node's `rows`, once for each move that is undone. Paths of up to two edges carry the change."""
        degrees, (neighbours, shares) = self.data.operator.degrees, self.neighbours(row)
        inward = 1 / np.sqrt(1 + degrees[row]), shares @ (1 / np.sqrt(1 + degrees[neighbours]))
        returning = shares @ (shares * degrees[row] / degrees[neighbours]).clip(max=1)
        responses = {OWN: (1, 0), HOP: (0, 1), SECOND_HOP: (returning, 0)}
        for name, damping in DAMPINGS.items():
            staying = (1 - damping) / (1 - damping**2 * returning)
            responses[name] = (staying * inward[0], staying * damping * inward[1])
        changed = {name: np.repeat(values, len(own), axis=0) for name, values in rows.items()}
        for name in responses.keys() & changed.keys():
            changed[name] -= responses[name][0] * own + responses[name][1] * around
        return changed
