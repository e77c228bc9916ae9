"""Ridge regressions, linear and with a Gaussian kernel, whose penalty is chosen by exact leave-one-out error."""

from dataclasses import dataclass
from functools import cached_property

import numpy as np

from suffuse.engine.arrays import Floats
from suffuse.engine.threads import whitener

_PENALTIES = (0.1, 0.3, 1.0, 3.0, 10.0, 30.0)  # for rows of about unit length
_KERNEL_PENALTIES = (0.1, 1.0)  # for clean labels and for noisy ones; each costs an inverse
_MOST_EXACT = 2500  # rows; the inverse is cubic in them
LANDMARKS = (
    512  # They stand for the rows beyond that; and sooner if rows are wide, since each is dear to apply.
)


@dataclass(frozen=True, eq=False)
class Ridge:
    coefficients: Floats
    intercept: Floats

    def widened(self, parts: int, width: int) -> "Ridge":
        """Read inputs of several parts of this width, of which the fit saw only the leading columns."""
        own = self.coefficients.reshape(parts, -1, len(self.intercept))
        padded = np.pad(own, ((0, 0), (0, width - own.shape[1]), (0, 0)))
        return Ridge(padded.reshape(-1, len(self.intercept)), self.intercept)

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
    centre = inputs.mean(axis=0, dtype=np.float64)
    mean = targets.mean(axis=0)
    if len(inputs) < 2:
        return Ridge(np.zeros((len(centre), len(mean))), mean), np.zeros(targets.shape)
    centred, deviations = inputs - centre, targets - mean
    values, vectors = _principal_axes(centred)
    rotated = centred @ vectors
    moments, squares = rotated.T @ deviations, rotated**2

    shrinkages = 1 / (values + np.array(_PENALTIES)[:, None])
    fitted = rotated @ np.hstack(
        [moments * each[:, None] for each in shrinkages]
    )  # One product serves them all.
    leverages = squares @ shrinkages.T + 1 / len(inputs)
    errors = (deviations[:, None] - fitted.reshape(len(inputs), len(_PENALTIES), -1)) / (
        1 - leverages[:, :, None]
    )
    best = int(np.einsum("rpc,rpc->p", errors, errors).argmin())
    coefficients = vectors @ (moments * shrinkages[best, :, None])
    # Leaving a row out lowers the mean of its own class, which would give its label away.
    left_out = targets - errors[:, best] + deviations / (len(inputs) - 1)
    return Ridge(coefficients, mean - centre @ coefficients), left_out


def _square_lengths(rows: Floats) -> Floats:
    return np.einsum("ij,ij->i", rows, rows)


def _gaussian(inputs: Floats, landmarks: Floats, sharpness: float, lengths: Floats | None = None) -> Floats:
    """`lengths` are the landmarks' square lengths, if they are at hand."""
    exponents = (2 * sharpness * inputs) @ landmarks.T
    exponents -= sharpness * _square_lengths(inputs)[:, None]
    exponents -= sharpness * (_square_lengths(landmarks) if lengths is None else lengths)
    return np.exp(np.minimum(exponents, 0, out=exponents), out=exponents)


@dataclass(frozen=True, eq=False)
class KernelRidge:
    landmarks: Floats
    sharpness: float
    coefficients: Floats
    intercept: Floats

    @cached_property
    def _lengths(self) -> Floats:
        return _square_lengths(self.landmarks)

    def predict(self, inputs: Floats) -> Floats:
        kernel = _gaussian(
            inputs.astype(np.float32, copy=False), self.landmarks, self.sharpness, self._lengths
        )
        return kernel @ self.coefficients.astype(np.float32) + self.intercept.astype(np.float32)


def _solve(kernel: Floats, deviations: Floats, penalty: float) -> tuple[Floats, Floats]:
    """The coefficients, and the leave-one-out errors."""
    from scipy.linalg.lapack import spotrf, strtri

    shifted = kernel + penalty * np.eye(len(kernel), dtype=np.float32)
    root = strtri(spotrf(shifted.T, lower=True, overwrite_a=True)[0], lower=True, overwrite_c=True)[0]
    coefficients = root.T @ (root @ deviations.astype(np.float32))
    return coefficients, coefficients / np.einsum("ij,ij->j", root, root)[:, None]


def _landmarks(inputs: Floats) -> Floats:
    """Evenly spaced rows, each moved to the mean of the rows nearest to it. So half as many do as well."""
    starts = inputs[np.linspace(0, len(inputs) - 1, LANDMARKS).astype(int)]
    nearest = (inputs @ starts.T - _square_lengths(starts) / 2).argmax(axis=1)
    order = np.argsort(nearest, kind="stable")
    _, firsts, counts = np.unique(nearest[order], return_index=True, return_counts=True)
    return np.add.reduceat(inputs[order], firsts) / counts[:, None].astype(np.float32)


def fit_kernel_ridge(inputs: Floats, targets: Floats) -> tuple[KernelRidge, Floats]:
    """The fit, and each row's prediction from the others. The kernel's width is the mean square distance."""
    inputs = inputs.astype(np.float32, copy=False)
    mean = targets.mean(axis=0)
    sharpness = 1 / (2 * float(inputs.var(axis=0).sum()) + 1e-3)
    if len(inputs) <= (_MOST_EXACT if inputs.shape[1] <= LANDMARKS else 2 * LANDMARKS):
        kernel = _gaussian(inputs, inputs, sharpness)
        solutions = (_solve(kernel, targets - mean, penalty) for penalty in _KERNEL_PENALTIES)
        coefficients, errors = min(solutions, key=lambda each: float((each[1] ** 2).sum()))
        return KernelRidge(inputs, sharpness, coefficients, mean), targets - errors
    landmarks = _landmarks(inputs)
    basis = whitener(_gaussian(landmarks, landmarks, sharpness).astype(np.float64), 1e-6)
    ridge, left_out = fit_ridge(_gaussian(inputs, landmarks, sharpness) @ basis.astype(np.float32), targets)
    return KernelRidge(landmarks, sharpness, basis @ ridge.coefficients, ridge.intercept), left_out
