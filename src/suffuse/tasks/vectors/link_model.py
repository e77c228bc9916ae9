"""Link prediction: embedding, neighbourhood and degree evidence, weighed on held-out edges."""

import numpy as np
import polars as pl

from suffuse.engine.adjacency import Adjacency
from suffuse.engine.arrays import CACHE_LINE, Floats, Ints, inverse_lengths, unit_rows
from suffuse.engine.compiling import kernel, prefetch
from suffuse.engine.eigen import nontrivial_spectrum
from suffuse.engine.fitting.logistic import fit_logistic, sigmoid
from suffuse.engine.limits import is_large
from suffuse.engine.operator import Operator
from suffuse.engine.threads import row_chunks, run_ranges, run_tasks, serial_blas
from suffuse.features.factors import major_rows, restricted
from suffuse.progress import track
from suffuse.tasks.vectors.ase import (
    AseSettings,
    fit_simplex_svm,
    hold_out_edges,
    step_powers,
    step_similarities,
)

_HUB_VISITS = 2000  # A hub's other neighbours are weak candidates, and visiting all of them is quadratic.
_SCREEN_SLOTS = 2**12  # a power of two that stays in the first-level cache
_SCREEN_GAIN = 8  # A target with over this many times the source's neighbours is searched, not screened.
_AHEAD = 8  # pairs; their rows arrive while the earlier ones are searched
_FITTED_EDGES = 5000  # plenty for 14 weights; more would thin the graph
_LEAST_PAIRS = 40  # about three for each weight
_RIDGE = 1.0  # on standardised columns; it matters only on small graphs
_MOST_COSINES = 2e9  # Beyond this many, candidates come from two hops alone.
_TOLERANCE = 2e-3  # as `embed` has
# On a graph of more entries, the eigensolve stops after about this many products. Vectors that are still rough by
# then lie in the noise, and `speed.py companions` finds the same AUC.
_PRODUCTS = 20
_PAIRS_AHEAD = 4  # pairs; their vectors arrive while the earlier ones are multiplied
_SETTINGS = AseSettings()


@kernel
def _ask_for_row(indptr: Ints, indices: Ints, node: int) -> None:
    """Its two ends, which are all of a short row. The processor sees a long one coming."""
    prefetch(indices, indptr[node])
    prefetch(indices, indptr[node + 1] - 1)


@kernel
def _intersect(indptr: Ints, indices: Ints, pairs: Ints, evidence: Floats, first: int, stop: int) -> None:
    """Where a run of pairs shares its source, the source's neighbours are hashed, to screen out most searches."""
    screen, hashed = np.full(_SCREEN_SLOTS, -1, np.int32), -1
    for pair in range(first, stop):
        source, target = pairs[0, pair], pairs[1, pair]
        prefetch(indptr, pairs[1, min(pair + 2 * _AHEAD, stop - 1)])
        _ask_for_row(indptr, indices, pairs[1, min(pair + _AHEAD, stop - 1)])
        if source != hashed and pair + 1 < stop and pairs[0, pair + 1] == source:
            hashed = source
            for edge in range(indptr[source], indptr[source + 1]):
                screen[indices[edge] & (_SCREEN_SLOTS - 1)] = source
        source_size, target_size = indptr[source + 1] - indptr[source], indptr[target + 1] - indptr[target]
        screened = source == hashed and target_size <= _SCREEN_GAIN * source_size
        listed, searched = (target, source) if screened or target_size < source_size else (source, target)
        low, end = indptr[searched], indptr[searched + 1]
        for edge in range(indptr[listed], indptr[listed + 1]):
            shared, high = indices[edge], end
            if screened and screen[shared & (_SCREEN_SLOTS - 1)] != source:
                continue
            while low < high:
                middle = (low + high) // 2
                if indices[middle] < shared:
                    low = middle + 1
                else:
                    high = middle
            if low < end and indices[low] == shared and shared != source and shared != target:
                degree = max(indptr[shared + 1] - indptr[shared], 2)
                evidence[pair, 0] += 1 / np.log(degree)
                evidence[pair, 1] += 1 / degree


def shared_neighbours(adjacency: Adjacency, pairs: Ints) -> Floats:
    """Two columns, which ignore weights: the Adamic-Adar and the resource-allocation index."""
    pairs, evidence = np.ascontiguousarray(pairs, np.int64), np.zeros((pairs.shape[1], 2))
    arrays = (adjacency.indptr, adjacency.indices, pairs, evidence)
    run_ranges(lambda *span: _intersect(*arrays, *span), len(evidence), work=50 * len(evidence))
    return evidence


@kernel
def _two_hops(indptr: Ints, indices: Ints, sources: Ints, mass: Floats, touched: Ints, best: Ints) -> None:
    masses = np.empty(best.shape[1])  # of the nodes found, falling
    for position, source in enumerate(sources):
        size, found, kept = 0, best[position], 0
        for edge in range(indptr[source], indptr[source + 1]):
            _ask_for_row(indptr, indices, indices[edge])
        for edge in range(indptr[source], indptr[source + 1]):
            start, stop = indptr[indices[edge]], indptr[indices[edge] + 1]
            for onward in range(start, min(stop, start + _HUB_VISITS)):
                # With no branch on what is loaded, the cache misses overlap.
                node = touched[size] = indices[onward]
                size += mass[node] == 0
                mass[node] += 1 / (stop - start)
        mass[source] = 0
        for edge in range(indptr[source], indptr[source + 1]):
            mass[indices[edge]] = 0
        masses[:] = 0
        for node in touched[:size]:
            own, mass[node] = mass[node], 0
            if own > masses[-1]:
                slot = min(kept, len(found) - 1)
                while slot > 0 and masses[slot - 1] < own:
                    found[slot], masses[slot] = found[slot - 1], masses[slot - 1]
                    slot -= 1
                found[slot], masses[slot], kept = node, own, kept + 1


def two_hop_candidates(adjacency: Adjacency, sources: Ints, count: int) -> Ints:
    """For each source, the `count` nodes that two steps most often reach but one does not; -1 fills the rest."""
    best = np.full((len(sources), count), -1, np.int64)
    scratch = np.zeros(adjacency.n_nodes), np.empty(adjacency.n_nodes + 1, np.int32)
    _two_hops(adjacency.indptr, adjacency.indices, sources.astype(np.int64), *scratch, best)
    return best


@kernel
def _weighted_products(vectors: Floats, pairs: Ints, weights: Floats, products: Floats) -> None:
    for pair in range(pairs.shape[1]):
        coming = vectors[pairs[1, min(pair + _PAIRS_AHEAD, pairs.shape[1] - 1)]]
        for column in range(0, len(coming), CACHE_LINE // vectors.itemsize):
            prefetch(coming, column)
        one, other, first, second = vectors[pairs[0, pair]], vectors[pairs[1, pair]], 0.0, 0.0
        for column in range(weights.shape[1]):
            first += weights[0, column] * (one[column] * other[column])
            second += weights[1, column] * (one[column] * other[column])
        products[0, pair], products[1, pair] = first, second


class _PairEvidence:
    """`similar` is the evidence of the same nodes with a few edges less, whose eigenvectors need only a polish."""

    def __init__(
        self, adjacency: Adjacency, dim: int, rng: np.random.Generator, similar: "_PairEvidence | None" = None
    ) -> None:
        self.adjacency, self.major = adjacency, major_rows(adjacency, dim)
        self.operator = restricted(Operator(adjacency), self.major)
        start = None if similar is None else similar.vectors[self.major]
        large = is_large(self.operator.n_entries)
        budget = (_PRODUCTS if similar is None else 0) if large else None
        self.spectrum = nontrivial_spectrum(
            self.operator, dim, tolerance=_TOLERANCE, rng=rng, start=start, budget=budget
        )
        self.positions = np.full(adjacency.n_nodes, -1)
        self.positions[self.major] = np.arange(len(self.major))
        self.vectors: Floats = np.zeros((adjacency.n_nodes, self.spectrum.vectors.shape[1]), np.float32)
        self.vectors[self.major] = self.spectrum.vectors
        self._gains = step_powers(self.spectrum.values, 5).mean(axis=1)
        self._inverse_lengths = np.concatenate(
            [inverse_lengths(self._weighted_rows(rows)) for rows in row_chunks(adjacency.n_nodes, 2**12)]
        )
        self.log_sizes = np.log1p(np.diff(adjacency.indptr))

    def _weighted_rows(self, rows: slice = slice(None)) -> Floats:
        return self.vectors[rows, : len(self._gains)] * np.sqrt(self._gains, dtype=np.float32)

    def directions(self) -> Floats:
        return unit_rows(self._weighted_rows())

    def _similarity_and_cosine(self, pairs: Ints, step_weights: Floats) -> tuple[Floats, Floats]:
        """`similarities` under the step weights, and the cosine of `directions`, in one pass over the vectors."""
        mixed = step_powers(self.spectrum.values, len(step_weights)) @ step_weights
        products, adjacency = np.empty(pairs.shape), self.adjacency
        _weighted_products(
            self.vectors, np.ascontiguousarray(pairs), np.stack([mixed, self._gains]), products
        )
        one, other = adjacency.components[pairs]
        unit = self.operator.unit
        trivial = (one == other) * unit / np.maximum(adjacency.component_volumes[one], 1e-300)
        scale = np.sqrt(adjacency.degrees[pairs] / unit).prod(axis=0) * (self.positions[pairs] >= 0).all(
            axis=0
        )
        similarity = (products[0] + np.where(scale > 0, trivial, 0)) * scale * len(self.major)
        return similarity, products[1] * self._inverse_lengths[pairs].prod(axis=0)

    def similarities(self, pairs: Ints) -> Floats:
        inner = self.positions[pairs]
        result = np.zeros((pairs.shape[1], _SETTINGS.steps))
        embedded = (inner >= 0).all(axis=0)
        result[embedded] = step_similarities(
            self.operator, self.spectrum, inner[:, embedded], _SETTINGS.steps
        )
        return result * len(self.major)

    def features(self, pairs: Ints, step_weights: Floats) -> Floats:
        """The first column is the embedding's similarity on its own, and the second is Adamic-Adar's."""
        similarity, cosine = self._similarity_and_cosine(pairs, step_weights)
        adamic_adar, allocation = shared_neighbours(self.adjacency, pairs).T
        low, high = np.sort(self.log_sizes[pairs], axis=0)
        together = np.equal(*self.adjacency.components[pairs])
        embedding = [np.arcsinh(10 * similarity), cosine, cosine * low, together]
        neighbourhood = [np.sqrt(allocation), adamic_adar > 0, np.sqrt(adamic_adar) * low]
        degrees = [low, high, low * high, high**2]
        return np.stack(
            [np.arcsinh(similarity), np.log1p(adamic_adar), *embedding, *neighbourhood, *degrees], axis=1
        )


class LinkModel:
    """A score is the chance of an edge, were edges and other pairs equally common."""

    def __init__(self, adjacency: Adjacency, dim: int, rng: np.random.Generator) -> None:
        self.step_weights = np.full(_SETTINGS.steps, 1 / _SETTINGS.steps)
        split = hold_out_edges(adjacency, min(_FITTED_EDGES, max(1, len(adjacency.indices) // 20)), rng)
        self.fitted = split.usable and len(split.signs) >= _LEAST_PAIRS
        thinned = None
        if self.fitted:
            thinned = _PairEvidence(split.thinned, dim, rng)
            self.step_weights = fit_simplex_svm(
                thinned.similarities(split.pairs), split.signs, _SETTINGS.ridge
            )
            features = thinned.features(split.pairs, self.step_weights)
            centre, spread = features.mean(axis=0), features.std(axis=0) + 1e-3
            design = np.column_stack([(features - centre) / spread, np.ones(len(features))])
            with serial_blas():
                weights = fit_logistic(design, (split.signs + 1) / 2, np.zeros(len(design)), _RIDGE)
            self._weights, self._bias = weights[:-1] / spread, weights[-1] - centre / spread @ weights[:-1]
        self.evidence = _PairEvidence(adjacency, dim, rng, thinned)

    def components(self, pairs: Ints) -> Floats:
        """Three columns that rank pairs: the model's log odds, the embedding alone and Adamic-Adar alone."""

        def part(span: slice) -> Floats:
            features = self.evidence.features(pairs[:, span], self.step_weights)
            logits = (
                features @ self._weights + self._bias
                if self.fitted
                else features[:, 0] / 4 + 2 * features[:, 1] - 1
            )
            return np.column_stack([logits, features[:, :2]])

        with serial_blas():
            return np.vstack([np.empty((0, 3)), *run_tasks(part, row_chunks(pairs.shape[1], 2**13))])

    def score(self, pairs: Ints) -> Floats:
        return sigmoid(self.components(pairs)[:, 0])

    def _best_for(self, sources: Ints, top: int, directions: Floats | None) -> tuple[Ints, Floats]:
        adjacency = self.evidence.adjacency
        count = min(2 * top + 10, adjacency.n_nodes - 1)
        targets = two_hop_candidates(adjacency, sources, count)
        if directions is not None:
            distances = -directions[sources] @ directions.T
            for row, source in zip(distances, sources, strict=True):
                row[adjacency.indices[adjacency.indptr[source] : adjacency.indptr[source + 1]]] = row[
                    source
                ] = 2
            targets = np.hstack([targets, np.argpartition(distances, count, axis=1)[:, :count]])
        targets.sort(axis=1)
        pairs = np.stack([np.broadcast_to(sources[:, None], targets.shape), targets])
        missing = np.diff(targets, prepend=-1) > 0
        if directions is not None:  # Where a node has few non-neighbours, its nearest include the others.
            missing &= targets != sources[:, None]
            missing[missing] = ~adjacency.has_edges(*pairs[:, missing])
        logits = np.full(targets.shape, -np.inf)
        logits[missing] = self.components(pairs[:, missing])[:, 0]
        best = np.argsort(-logits, axis=1, kind="stable")[:, :top]
        rows, places = np.nonzero(np.take_along_axis(missing, best, axis=1))
        return pairs[:, rows, best[rows, places]], logits[rows, best[rows, places]]

    def best_missing(self, sources: Ints, top: int) -> tuple[Ints, Floats]:
        """Each source's `top` likeliest new neighbours, best first; a pair found from both ends comes once."""
        n_nodes = self.evidence.adjacency.n_nodes
        by_cosine = len(sources) * n_nodes <= _MOST_COSINES
        chunks = row_chunks(len(sources), max(1, 2**22 // n_nodes) if by_cosine else 2**11)
        directions = self.evidence.directions() if by_cosine else None
        parts = []
        with serial_blas():
            for group in track(row_chunks(len(chunks), 16), "Scoring candidates"):
                parts += run_tasks(lambda span: self._best_for(sources[span], top, directions), chunks[group])
        pairs = np.hstack([part[0] for part in parts])
        logits = np.concatenate([part[1] for part in parts])
        found = pl.DataFrame({"pair": pairs.min(axis=0) * n_nodes + pairs.max(axis=0), "logit": logits})
        distinct = found.with_row_index().unique("pair", keep="first")
        order = distinct.sort("logit", "pair", descending=[True, False])["index"].to_numpy()
        return pairs[:, order], sigmoid(logits[order])
