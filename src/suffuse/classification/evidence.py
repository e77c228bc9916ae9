"""What `auto` knows about each pair of node and class. No labelled node sees its own label in it."""

from weakref import WeakKeyDictionary

import numpy as np

from suffuse.classification.left_out import LeftOut
from suffuse.embedding.ase import Choice, embed_rows
from suffuse.embedding.components import major_rows, restricted
from suffuse.engine.arrays import Floats, Ints, row_shares, unit_rows
from suffuse.engine.eigen import nontrivial_spectrum
from suffuse.engine.operator import Operator
from suffuse.engine.ridge import Ridge, fit_ridge
from suffuse.engine.series import PageRank, truncated_weights
from suffuse.evaluation.labelled import LabelledRows

SINGLE_STEPS = (1, 2, 3, 4, 6, 10)
ANCHOR_FEATURES, PRIOR_FEATURE = 2, 2
# Past these sizes, or with fewer labels, the embeddings are left out.
MOST_NODES, MOST_EDGES, LEAST_LABELS = 100_000, 2_000_000, 50
_MOST_ROLE_CLASSES = 128
_ROLE_STEPS = slice(1, 4)
_LEAST_SPREAD = 0.4
_DIMENSIONS = 100
_EIGEN_PRODUCTS = 150
_embedded: WeakKeyDictionary[Operator, tuple[int, list[Floats]]] = WeakKeyDictionary()


def step_mixes(step_weights: Floats) -> Floats:
    """Mixes x steps x classes: AdaDIF's own weights, then single steps, then PageRank."""
    steps = max(step_weights.shape[1], *SINGLE_STEPS)
    mixes = np.zeros((2 + len(SINGLE_STEPS), steps, len(step_weights)))
    mixes[0, : step_weights.shape[1]] = step_weights.T
    mixes[np.arange(1, len(mixes) - 1), np.array(SINGLE_STEPS) - 1] = 1
    mixes[-1] = truncated_weights(PageRank(0.85), steps)[:, None]
    return mixes


def _embeddings(operator: Operator, seed: int) -> list[Floats]:
    """The spectral and the logarithmic embedding, in unit rows; kept, since labels change more often than graphs."""
    if (known := _embedded.get(operator)) and known[0] == seed:
        return known[1]
    rng, major = np.random.default_rng(seed), major_rows(operator.adjacency, _DIMENSIONS)
    inner = restricted(operator, major)
    spectrum = nontrivial_spectrum(inner, _DIMENSIONS, tolerance=4e-3, rng=rng, budget=_EIGEN_PRODUCTS)
    spectral = spectrum.vectors[:, : len(spectrum.values)] * spectrum.values.astype(np.float32) ** 2
    embeddings = []
    for rows in (spectral, embed_rows(inner, _DIMENSIONS, Choice("log", np.ones(4)), rng)):
        embeddings.append(np.zeros((operator.n_nodes, rows.shape[1]), np.float32))
        embeddings[-1][major] = unit_rows(rows)
    _embedded[operator] = seed, embeddings
    return embeddings


def _degree_columns(operator: Operator) -> Floats:
    """A node's log degree, its neighbours' mean one, and the log of how much of their walks it gets; standardised."""
    degrees = operator.degrees
    own, around = (
        operator.block_of(np.column_stack([np.log1p(degrees), 1 / np.maximum(degrees, 1)])),
        operator.empty(2),
    )
    operator.step(own, around)
    columns = [own[:, 0], around[:, 0], np.log1p(around[:, 1] * degrees)]
    return np.column_stack([(each - each.mean()) / (each.std() + 1e-2) for each in columns]).astype(
        np.float32
    )


def _with_bends(columns: Floats) -> list[Floats]:
    """Soft steps let a linear fit give a class the middle degrees."""
    return [0.5 * columns, *(0.3 * np.tanh(2 * (columns - knot)) for knot in (-1, 0, 1))]


class Evidence:
    """Features x rows x classes: AdaDIF's shares, the prior, each mix's shares, and up to three regressions.

    Two regress the labels on an embedding. The third sees all classes' nearby shares and the degrees, and so
    learns roles, and which classes attract each other.
    """

    def __init__(self, operator: Operator, labelled: LabelledRows, left_out: LeftOut, seed: int) -> None:
        self._sizes = labelled.class_sizes.astype(np.float32)
        self.prior = (self._sizes + 0.5) / (self._sizes + 0.5).sum()
        self._embeddings: list[Floats] = []
        self._degree_columns: Floats | None = None
        self._ridges: list[Ridge] = []
        rows, shares = left_out.labelled.rows, self._shares(left_out.densities)
        # On a graph that mixes fast, late steps differ little between classes, but that little is reliable.
        spreads = np.sqrt(shares[1:].var(axis=2).sum(axis=1) / max(1, len(rows)) * labelled.n_classes)
        self._gains = np.clip(_LEAST_SPREAD / (spreads + 1e-9), 1, 30)[:, None, None].astype(np.float32)
        if len(labelled) >= LEAST_LABELS:
            if operator.n_nodes <= MOST_NODES and operator.n_entries <= 2 * MOST_EDGES:
                self._embeddings = _embeddings(operator, seed)
            if labelled.n_classes <= _MOST_ROLE_CLASSES:
                self._degree_columns = _degree_columns(operator)
            targets = left_out.labelled.indicator.astype(np.float64)
            self._ridges = [fit_ridge(inputs, targets) for inputs in self._inputs(rows, shares)]
        self.left_out_features = self._features(shares, [ridge.left_out for ridge in self._ridges])

    def _shares(self, densities: Floats) -> Floats:
        """AdaDIF gives every class the same mass; the other mixes give every label the same."""
        shares = densities.copy()
        shares[1:] *= self._sizes
        return row_shares(shares)

    def _inputs(self, rows: Ints | slice, shares: Floats) -> list[Floats]:
        embedded = [embedding[rows] for embedding in self._embeddings]
        if self._degree_columns is None:
            return embedded
        return [
            *embedded,
            np.hstack([*shares[_ROLE_STEPS], *_with_bends(self._degree_columns[rows]), *embedded[:1]]),
        ]

    def _features(self, shares: Floats, regressions: list[Floats]) -> Floats:
        columns = [
            np.log(shares[0] + 1e-3 / len(self.prior)),
            shares[0],
            np.log(self.prior),
            *(shares[1:] * self._gains),
        ]
        for predicted in regressions:
            columns += [2 * predicted, np.log(np.maximum(predicted, 0) + 0.3 * self.prior) / 2]
        return np.stack(np.broadcast_arrays(*columns))

    def features(self, rows: slice, densities: Floats) -> Floats:
        shares = self._shares(densities)
        inputs = self._inputs(rows, shares)
        return self._features(
            shares, [ridge.predict(each) for ridge, each in zip(self._ridges, inputs, strict=True)]
        )
