"""Adaptive-similarity embedding: held-out edges choose the walk lengths, and the transform."""

from collections import deque
from dataclasses import dataclass

import numpy as np

from suffuse.embedding.edge_splits import EdgeSplit, hold_out_edges
from suffuse.embedding.logarithmic import log_factors, walked_sums
from suffuse.embedding.spectral import fit_simplex_svm, step_similarities, weighted_rows
from suffuse.engine.arrays import Floats, Ints, unit_rows
from suffuse.engine.limits import is_large
from suffuse.engine.solvers.eigen import Spectrum, fix_signs, nontrivial_spectrum
from suffuse.engine.walk.operator import Operator
from suffuse.labels.metrics import area_under_roc

TRANSFORMS = ("auto", "linear", "log")
_SPLIT_TOLERANCE = 4e-3  # loose: it only ranks walk lengths
_FINAL_TOLERANCE = 2e-3  # Tighter costs products; `embedding.py` measures the vectors' quality.
_LEAST_PAIRS = 100  # Fewer cannot tell the transforms apart.
_DEFAULT_LOG_STEPS = 3  # the middle of the range, where no edge can be held out
_MOST_LOG_STEPS = 5  # Longer sums blur neighbours together.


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
    adjacency, log_steps = operator.adjacency, min(settings.steps, _MOST_LOG_STEPS)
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
