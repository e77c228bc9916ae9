"""Ridge regression whose penalty is chosen by exact leave-one-out error."""

from dataclasses import dataclass

import numpy as np

from suffuse.engine.arrays import Floats

_PENALTIES = (0.1, 0.3, 1.0, 3.0, 10.0, 30.0)  # for rows of about unit length; each costs a pass over them


@dataclass(frozen=True, eq=False)
class Ridge:
    coefficients: Floats
    intercept: Floats

    def predict(self, inputs: Floats) -> Floats:
        return inputs @ self.coefficients.astype(inputs.dtype) + self.intercept.astype(inputs.dtype)


def _principal_axes(centred: Floats) -> tuple[Floats, Floats]:
    """The Gram matrix's eigenvalues and eigenvectors, by way of the smaller side."""
    if len(centred) >= centred.shape[1]:
        return np.linalg.eigh(centred.T @ centred)
    values, vectors = np.linalg.eigh(centred @ centred.T)
    kept = values > 1e-10 * max(values[-1], 1e-30)
    return values[kept], centred.T @ (vectors[:, kept] / np.sqrt(values[kept]))


def fit_ridge(inputs: Floats, targets: Floats) -> tuple[Ridge, Floats]:
    """The fit, and each row's prediction from the others."""
    centre, mean = inputs.mean(axis=0, dtype=np.float64), targets.mean(axis=0)
    if len(inputs) < 2:
        return Ridge(np.zeros((len(centre), len(mean))), mean), np.zeros(targets.shape)
    centred, deviations = inputs - centre, targets - mean
    values, vectors = _principal_axes(centred)
    rotated = centred @ vectors
    moments, squares = rotated.T @ deviations, rotated**2

    def errors(penalty: float) -> Floats:
        leverage = squares @ (1 / (values + penalty)) + 1 / len(inputs)
        return (deviations - rotated @ (moments / (values + penalty)[:, None])) / (1 - leverage[:, None])

    penalty = min(_PENALTIES, key=lambda each: float((errors(each) ** 2).sum()))
    coefficients = vectors @ (moments / (values + penalty)[:, None])
    # Leaving a row out lowers the mean of its own class, which would give its label away.
    left_out = targets - errors(penalty) + deviations / (len(inputs) - 1)
    return Ridge(coefficients, mean - centre @ coefficients), left_out
