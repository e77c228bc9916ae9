"""Logistic and softmax regression with a few weights, by Newton's method."""

import numpy as np

from suffuse.engine.arrays import Floats


def sigmoid(logits: Floats) -> Floats:
    return 0.5 + 0.5 * np.tanh(logits / 2)


def fit_logistic(features: Floats, truth: Floats, offset: Floats, ridge: float) -> Floats:
    """The weights w that minimise the log loss of sigmoid(offset + features w), plus ridge |w|^2 / 2."""

    def loss(weights: Floats) -> float:
        logits = offset + features @ weights
        return float(np.logaddexp(0, logits).sum() - truth @ logits + ridge / 2 * weights @ weights)

    weights = np.zeros(features.shape[1])
    current = loss(weights)
    for _ in range(50):
        chances = sigmoid(offset + features @ weights)
        gradient = features.T @ (chances - truth) + ridge * weights
        hessian = (features.T * (chances * (1 - chances))) @ features + ridge * np.eye(len(weights))
        move = np.linalg.solve(hessian, gradient)
        if gradient @ move < 1e-6:
            break
        while (lower := loss(weights - move)) > current and gradient @ move > 1e-9:
            move /= 2
        weights, current = weights - move, lower
    return weights
