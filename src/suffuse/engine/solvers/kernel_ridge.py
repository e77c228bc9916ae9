"""Ridge regression with a Gaussian kernel, and its exact leave-one-out values."""

from dataclasses import dataclass
from functools import cached_property

import numpy as np

from suffuse.engine.arrays import Floats
from suffuse.engine.runtime.dense import whitener
from suffuse.engine.solvers.ridge import fit_ridge

_PENALTIES = (0.1, 1.0)  # for clean labels and for noisy ones; each costs an inverse
_MOST_EXACT = 2500  # rows; the inverse is cubic in them
LANDMARKS = 1000  # stand for the rows beyond that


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


def fit_kernel_ridge(inputs: Floats, targets: Floats, sharpness: float) -> tuple[KernelRidge, Floats]:
    """The fit, and each row's prediction from the others. `sharpness` is relative to the mean square distance."""
    inputs, mean = inputs.astype(np.float32, copy=False), targets.mean(axis=0)
    sharpness /= 2 * float(inputs.var(axis=0).sum()) + 1e-3
    if len(inputs) <= _MOST_EXACT:
        kernel = _gaussian(inputs, inputs, sharpness)
        solutions = (_solve(kernel, targets - mean, penalty) for penalty in _PENALTIES)
        coefficients, errors = min(solutions, key=lambda each: float((each[1] ** 2).sum()))
        return KernelRidge(inputs, sharpness, coefficients, mean), targets - errors
    landmarks = inputs[np.linspace(0, len(inputs) - 1, LANDMARKS).astype(int)]
    basis = whitener(_gaussian(landmarks, landmarks, sharpness).astype(np.float64), 1e-6)
    ridge, left_out = fit_ridge(_gaussian(inputs, landmarks, sharpness) @ basis, targets)
    return KernelRidge(landmarks, sharpness, basis @ ridge.coefficients, ridge.intercept), left_out
