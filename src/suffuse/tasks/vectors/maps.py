"""Vectors flattened to two dimensions, to be looked at."""

import numpy as np

from suffuse.engine.arrays import Floats, Ints
from suffuse.engine.compiling import kernel
from suffuse.engine.fitting.logistic import softmax

MOST_POINTS = 1500  # More would slow t-SNE, and only crowd the picture.
_PERPLEXITY = 30  # t-SNE's usual count of effective neighbours
_PHASES = ((12, 0.5, 100), (1, 0.8, 250))  # exaggeration, momentum, rounds: groups form, and then spread


def sample_rows(count: int, seed: int) -> Ints:
    return np.sort(np.random.default_rng(seed).choice(count, min(count, MOST_POINTS), replace=False))


def _affinities(vectors: Floats) -> Floats:
    """Symmetric, with sum 1. Each row's Gaussian is as wide as gives it the wanted perplexity."""
    squares = np.einsum("ij,ij->i", vectors, vectors)
    distances = squares[:, None] + squares - 2 * vectors @ vectors.T
    np.fill_diagonal(distances, np.inf)
    count = min(3 * _PERPLEXITY, len(vectors) - 1)
    nearest = np.argpartition(distances, count - 1, axis=1)[:, :count]
    gaps = np.take_along_axis(distances, nearest, axis=1)
    gaps -= gaps.min(axis=1, keepdims=True)
    gaps /= gaps.mean(axis=1, keepdims=True) + 1e-30
    log_sharpness = np.zeros((len(vectors), 1))
    for move in 8 * 0.5 ** np.arange(16):
        chances = softmax(-np.exp(log_sharpness) * gaps)
        entropy = -(chances * np.log(chances + 1e-300)).sum(axis=1, keepdims=True)
        log_sharpness += np.where(entropy > np.log(count / 3), move, -move)
    affinities = np.zeros(distances.shape, np.float32)
    np.put_along_axis(affinities, nearest, chances / (2 * len(vectors)), axis=1)
    return affinities + affinities.T


@kernel
def _add_forces(affinities: Floats, x: Floats, y: Floats, forces: Floats) -> None:
    """Rows of `forces`: the pull along x and y, the push along x and y, and the closeness of all points."""
    pull_x, pull_y, push_x, push_y, total = forces[0], forces[1], forces[2], forces[3], forces[4]
    for other in range(len(x)):
        row, other_x, other_y = affinities[other], x[other], y[other]
        for point in range(len(x)):
            across, up = x[point] - other_x, y[point] - other_y
            closeness = np.float32(1) / (np.float32(1) + across * across + up * up)
            push_x[point] += closeness * closeness * across
            push_y[point] += closeness * closeness * up
            total[point] += closeness
        for point in range(len(x)):
            across, up = x[point] - other_x, y[point] - other_y
            pull = row[point] / (np.float32(1) + across * across + up * up)
            pull_x[point] += pull * across
            pull_y[point] += pull * up


def flatten(vectors: Floats) -> Floats:
    """By exact t-SNE, which keeps neighbours together. Its longer distances mean little.

    At this size, all pairs in a vectorised loop are several times quicker than scikit-learn's tree.
    """
    if len(vectors) < 4 or vectors.shape[1] <= 2 or not np.ptp(vectors, axis=0).any():
        return np.pad(vectors, ((0, 0), (0, 1)))[:, :2]
    centred = vectors - vectors.mean(axis=0, dtype=np.float64)
    affinities = _affinities(centred)
    start = np.linalg.svd(centred, full_matrices=False)[0][:, :2]
    points = np.ascontiguousarray(1e-3 * start.T, np.float32)
    velocity = np.zeros_like(points)
    for exaggeration, momentum, rounds in _PHASES:
        for _ in range(rounds):
            forces = np.zeros((5, len(vectors)), np.float32)
            _add_forces(affinities, *points, forces)
            gradient = exaggeration * forces[:2] - forces[2:4] / (forces[4].sum() - len(vectors))
            velocity = momentum * velocity - len(vectors) / exaggeration * gradient
            points += velocity
    return points.T
