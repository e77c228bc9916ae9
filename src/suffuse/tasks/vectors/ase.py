"""Adaptive-similarity embedding: held-out edges choose the walk lengths, and the transform.

Eigenvectors of the walk, weighted by walk lengths, and how held-out edges choose those weights.

With S = (I + D^-1/2 A D^-1/2) / 2, the similarity is the sum over k of theta_k S^k.
Berberidis and Giannakis, 2018.
"""

from collections import Counter, deque
from dataclasses import dataclass

import numpy as np

from suffuse.engine.adjacency import Adjacency
from suffuse.engine.arrays import Floats, Ints, unit_rows
from suffuse.engine.eigen import Spectrum, fix_signs, nontrivial_spectrum
from suffuse.engine.fitting.simplex import minimize_on_simplex
from suffuse.engine.limits import is_large
from suffuse.engine.operator import Operator
from suffuse.features.factors import log_factors, major_rows, restricted, walked_sums
from suffuse.learn.metrics import area_under_roc

_DRAWS_PER_EDGE = 10  # Bounded, so that sampling ends on stars and cliques too.
_PRECISE_NODES = 20_000  # Beyond this, float32 residuals will do.
TRANSFORMS = ("auto", "linear", "log")
_SPLIT_TOLERANCE = 4e-3  # loose: it only ranks walk lengths
_FINAL_TOLERANCE = 2e-3  # Tighter costs products; `embedding.py` measures the vectors' quality.
_LEAST_PAIRS = 100  # Fewer cannot tell the transforms apart.
_DEFAULT_LOG_STEPS = 3  # the middle of the range, where no edge can be held out
_MOST_LOG_STEPS = 5  # Longer sums blur neighbours together.


@dataclass(frozen=True)
class EdgeSplit:
    thinned: Adjacency
    pairs: Ints
    signs: Floats  # +1 for a held-out edge, -1 for a pair that is no edge

    @property
    def usable(self) -> bool:
        return bool((self.signs > 0).any() and (self.signs < 0).any())


def _draw_edges(adjacency: Adjacency, count: int, rng: np.random.Generator, by_node: bool) -> Ints:
    """Distinct edges whose removal leaves every node a neighbour."""
    sizes, draws = np.diff(adjacency.indptr), _DRAWS_PER_EDGE * count
    if by_node:
        sources = rng.choice(np.flatnonzero(sizes), draws)
        entries = adjacency.indptr[sources] + rng.integers(sizes[sources])
    else:
        entries = rng.integers(len(adjacency.indices), size=draws)
        sources = np.searchsorted(adjacency.indptr, entries, "right") - 1
    ends = np.sort([sources, adjacency.indices[entries]], axis=0)
    spare = sizes[ends] - 1 - adjacency.has_edges(ends.ravel(), ends.ravel()).reshape(2, -1)
    taken: dict[tuple[int, int], None] = {}
    lost: Counter[int] = Counter()
    for one, other, first_spare, second_spare in zip(*ends.tolist(), *spare.tolist(), strict=True):
        if (
            one != other
            and (one, other) not in taken
            and lost[one] < first_spare
            and lost[other] < second_spare
        ):
            taken[one, other] = None
            lost.update((one, other))
            if len(taken) == count:
                break
    return np.array(list(taken), np.int64).reshape(-1, 2).T


def split_at(adjacency: Adjacency, edges: Ints, rng: np.random.Generator) -> EdgeSplit:
    """Remove `edges` in both directions. Only pairs whose ends both keep a neighbour are asked about."""
    thinned = adjacency.without_edges(*edges)
    edges = edges[:, (thinned.degrees[edges] > 0).all(axis=0) & (edges[0] != edges[1])]
    drawn = rng.choice(np.flatnonzero(thinned.degrees), (2, _DRAWS_PER_EDGE * edges.shape[1]))
    others = drawn[:, (drawn[0] != drawn[1]) & ~adjacency.has_edges(*drawn)][:, : edges.shape[1]]
    return EdgeSplit(
        thinned, np.hstack([edges, others]), np.repeat([1.0, -1.0], [edges.shape[1], others.shape[1]])
    )


def hold_out_edges(
    adjacency: Adjacency, count: int, rng: np.random.Generator, *, by_node: bool = False
) -> EdgeSplit:
    """Up to `count` edges, drawn uniformly or, `by_node`, as a uniform node's uniform neighbour."""
    edges = (
        _draw_edges(adjacency, count, rng, by_node) if len(adjacency.indices) else np.empty((2, 0), np.int64)
    )
    return split_at(adjacency, edges, rng)


def step_powers(values: Floats, steps: int) -> Floats:
    """The eigenvalues of S^1 to S^steps, a column each."""
    return np.clip((1 + values[:, None]) / 2, 0, 1) ** np.arange(1, steps + 1)


def weighted_rows(spectrum: Spectrum, step_weights: Floats, rows: Ints | slice = slice(None)) -> Floats:
    gains = np.sqrt(step_powers(spectrum.values, len(step_weights)) @ step_weights)
    return spectrum.vectors[rows, : len(gains)] * gains.astype(spectrum.vectors.dtype)


def step_similarities(operator: Operator, spectrum: Spectrum, pairs: Ints, steps: int) -> Floats:
    """Each pair's entry of S^1 to S^steps, as far as the spectrum and the trivial eigenvectors give it."""
    adjacency, count = operator.adjacency, len(spectrum.values)
    products = spectrum.vectors[pairs[0], :count] * spectrum.vectors[pairs[1], :count]
    one, other = adjacency.components[pairs]
    trivial = (one == other) * adjacency.mean_weight / adjacency.component_volumes[one]
    scale = np.sqrt(operator.degrees[pairs]).prod(axis=0)
    return (products @ step_powers(spectrum.values, steps) + trivial[:, None]) * scale[:, None]


def fit_simplex_svm(features: Floats, signs: Floats, ridge: float) -> Floats:
    """The simplex weights that minimise the mean of max(0, 1 - sign * features theta) plus ridge |theta|^2.

    Features are first divided by their mean size, which depends on the graph's. Each round minimises
    exactly a quadratic that touches the hinge from above, so the loss never rises.
    """
    signed = features * signs[:, None] / (np.abs(features).mean() or 1)
    count = features.shape[1]
    weights = np.full(count, 1 / count)
    for _ in range(300):
        curvature = 1 / (4 * np.maximum(np.abs(1 - signed @ weights), 1e-4) * len(signed))
        matrix = (signed.T * curvature) @ signed + ridge * np.eye(count)
        vector = -(2 * curvature + 1 / (2 * len(signed))) @ signed
        earlier = weights
        weights = minimize_on_simplex(matrix[None], vector[None])[0]
        if np.abs(weights - earlier).max() < 1e-5:
            break
    return weights


def diffusion_map(
    operator: Operator, dim: int, time: float, rng: np.random.Generator
) -> tuple[Ints, Floats, Floats]:
    """The rows of the major components, their coordinates, and the eigenvalues of M, which may be fewer than `dim`.

    Contrasts between those components have eigenvalue 1, and come first.
    """
    rows = major_rows(operator.adjacency, dim, most=1 + dim // 2)
    if not len(rows):
        return rows, np.empty((0, 0)), np.empty(0)
    inner = restricted(operator, rows)
    roots = np.sqrt(np.bincount(inner.adjacency.components, inner.degrees))[:, None]
    contrasts = np.linalg.qr(roots, mode="complete")[0][:, 1:] / roots
    tolerance = 1e-7 if len(rows) <= _PRECISE_NODES else 1e-4
    spectrum = nontrivial_spectrum(inner, dim - contrasts.shape[1], tolerance=tolerance, rng=rng)
    vectors = np.hstack([contrasts[inner.adjacency.components], spectrum.vectors[:, : len(spectrum.values)]])
    values = np.append(np.ones(contrasts.shape[1]), np.clip((1 + spectrum.values) / 2, 0, 1))
    fix_signs(vectors, rng)
    return rows, vectors * (values**time / np.sqrt(inner.adjacency.mean_weight)), values


@dataclass(frozen=True)
class AseSettings:
    steps: int = 10
    transform: str = "auto"
    sample_size: int = 1000
    splits: int | None = None
    ridge: float = 0.01


@dataclass(frozen=True)
class Choice:
    """`step_weights` start at step 1 for the linear transform, and at step 0 for the logarithmic one."""

    transform: str
    step_weights: Floats
    warm_start: Floats | None = None


def cosines(rows: Floats) -> Floats:
    """Of pairs of vectors, stacked as (2, pairs, dimensions)."""
    return np.einsum("ij,ij->i", unit_rows(rows[0]), unit_rows(rows[1]))


def _log_areas(
    operator: Operator, split: EdgeSplit, dim: int, steps: int, rng: np.random.Generator
) -> list[float]:
    sums = walked_sums(operator, log_factors(operator.adjacency, dim, rng), steps)
    return [area_under_roc(cosines(total[split.pairs]), split.signs > 0) for total in sums]


def linear_cosines(spectrum: Spectrum, step_weights: Floats, pairs: Ints) -> Floats:
    return cosines(np.stack([weighted_rows(spectrum, step_weights, ends) for ends in pairs]))


def choose_similarity(
    operator: Operator, dim: int, settings: AseSettings, rng: np.random.Generator
) -> Choice:
    adjacency = operator.adjacency
    log_steps = min(settings.steps, _MOST_LOG_STEPS)
    size = min(settings.sample_size, max(1, operator.n_entries // 20))
    thetas, linear_areas, log_areas, start, asked = [], [], [], None, 0
    for _ in range(settings.splits or (1 if is_large(operator.n_entries) else 2)):
        if not (split := hold_out_edges(adjacency, size, rng, by_node=True)).usable:
            continue
        thinned, asked = Operator(split.thinned), asked + len(split.signs)
        if settings.transform != "linear":
            log_areas.append(_log_areas(thinned, split, dim, log_steps, rng))
        if settings.transform != "log":
            spectrum = nontrivial_spectrum(thinned, dim, tolerance=_SPLIT_TOLERANCE, rng=rng, start=start)
            features = step_similarities(thinned, spectrum, split.pairs, settings.steps)
            thetas.append(fit_simplex_svm(features, split.signs, settings.ridge))
            linear_areas.append(
                area_under_roc(linear_cosines(spectrum, thetas[-1], split.pairs), split.signs > 0)
            )
            start = spectrum.vectors
    by_length = (
        np.mean(log_areas, axis=0) if log_areas else np.eye(log_steps)[min(_DEFAULT_LOG_STEPS, log_steps) - 1]
    )
    contested = settings.transform == "auto" and asked >= _LEAST_PAIRS
    if settings.transform == "log" or (contested and by_length.max() > np.mean(linear_areas)):
        count = int(by_length.argmax()) + 2
        return Choice("log", np.full(count, 1 / count))
    return Choice(
        "linear", np.mean(thetas, axis=0) if thetas else np.full(settings.steps, 1 / settings.steps), start
    )


def spectrum_of(
    operator: Operator, dim: int, rng: np.random.Generator, start: Floats | None = None
) -> Spectrum:
    spectrum = nontrivial_spectrum(operator, dim, tolerance=_FINAL_TOLERANCE, rng=rng, start=start)
    fix_signs(spectrum.vectors, rng)
    return spectrum


def embed_rows(operator: Operator, dim: int, choice: Choice, rng: np.random.Generator) -> Floats:
    """Up to `dim` columns, for a graph with no isolated node."""
    if choice.transform == "linear":
        return weighted_rows(spectrum_of(operator, dim, rng, choice.warm_start), choice.step_weights)
    sums = walked_sums(operator, log_factors(operator.adjacency, dim, rng), len(choice.step_weights) - 1)
    return deque(sums, maxlen=1)[0]
