"""Logistic and softmax regression with a few weights, by Newton's method."""

from dataclasses import dataclass

import numpy as np

from suffuse.engine.arrays import Floats, row_maxima


def sigmoid(logits: Floats) -> Floats:
    return 0.5 + 0.5 * np.tanh(logits / 2)


def fit_logistic(
    features: Floats, truth: Floats, offset: Floats, ridge: float, counts: Floats | float = 1.0
) -> Floats:
    """The weights w that minimise the log loss of sigmoid(offset + features w), plus ridge |w|^2 / 2."""

    def loss(weights: Floats) -> float:
        logits = offset + features @ weights
        softened = np.maximum(logits, 0) + np.log1p(np.exp(-np.abs(logits)))  # Faster than `logaddexp`.
        return float((counts * (softened - truth * logits)).sum() + ridge / 2 * weights @ weights)

    weights = np.zeros(features.shape[1])
    current = loss(weights)
    for _ in range(50):
        chances = sigmoid(offset + features @ weights)
        gradient = features.T @ (counts * (chances - truth)) + ridge * weights
        hessian = (features.T * (counts * chances * (1 - chances))) @ features + ridge * np.eye(len(weights))
        move = np.linalg.solve(hessian, gradient)
        if gradient @ move < 1e-6:
            break
        while (lower := loss(weights - move)) > current and gradient @ move > 1e-9:
            move /= 2
        weights, current = weights - move, lower
    return weights


def softmax(logits: Floats) -> Floats:
    powers = np.exp(logits - row_maxima(logits)[..., None])
    powers /= np.einsum("...c->...", powers)[..., None]
    return powers


@dataclass(frozen=True)
class SoftmaxFit:
    weights: Floats
    left_out: Floats  # rows x features: the weights without each row, to first order


def fit_softmax(features: Floats, truth: Floats, start: Floats, ridge: Floats) -> SoftmaxFit:
    """Classes share one weight for each feature (features x rows x classes). The `ridge` pulls towards `start`."""
    truth = truth.astype(features.dtype)
    counts = truth.sum(axis=1)
    observed = np.einsum("frc,rc->rf", features, truth)
    flat, places = features.reshape(len(features), -1), np.flatnonzero(truth)
    amounts = truth.take(places)

    def loss_and_chances(weights: Floats) -> tuple[float, Floats]:
        chances = softmax((weights.astype(flat.dtype) @ flat).reshape(truth.shape))
        likelihood = amounts @ np.log(chances.take(places) + np.float64(1e-300))
        return float(ridge @ (weights - start) ** 2 / 2 - likelihood), chances

    weights = start.astype(np.float64)
    current, chances = loss_and_chances(weights)
    for _ in range(50):
        expected = np.einsum("frc,rc->rf", features, chances)
        by_row = expected * counts[:, None] - observed
        hessian = (flat * (chances * counts[:, None]).ravel()) @ flat.T - (expected.T * counts) @ expected
        hessian = hessian + np.diag(ridge)
        gradient = by_row.sum(axis=0, dtype=np.float64) + ridge * (weights - start)
        move = np.linalg.solve(hessian, gradient)
        if gradient @ move < 1e-2:
            break
        while (tried := loss_and_chances(weights - move))[0] > current and gradient @ move > 1e-9:
            move /= 2
        weights, (current, chances) = weights - move, tried
    return SoftmaxFit(weights, weights + by_row @ np.linalg.inv(hessian))
