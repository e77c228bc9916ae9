"""Dense float64 twins of the methods, written from the formulas alone."""

import numpy as np
from scipy.optimize import nnls


def walk_matrix(matrix):
    degrees = matrix.sum(axis=0)
    return matrix / np.where(degrees > 0, degrees, 1)


def landing_probabilities(matrix, members, steps):
    walk, mass, columns = walk_matrix(matrix), np.zeros(matrix.shape[0]), []
    mass[members] = 1 / len(members)
    for _ in range(steps):
        columns.append(mass := walk @ mass)
    return np.stack(columns, axis=1)


def adadif_residuals(matrix, labelled, members, steps, smoothness):
    """R such that the objective at weights t, which sum to 1, is |R t|^2."""
    degrees = matrix.sum(axis=0)
    landings = landing_probabilities(matrix, members, steps)
    target = np.isin(labelled, members) / len(labelled)
    misfit = (landings[labelled] - target[:, None]) / np.sqrt(degrees[labelled])[:, None]
    i, j = matrix.nonzero()
    densities = landings / np.where(degrees > 0, degrees, 1)[:, None]
    return np.vstack(
        [misfit, np.sqrt(smoothness * matrix[i, j] / 2)[:, None] * (densities[i] - densities[j])]
    )


def least_norm_on_simplex(residuals):
    """Non-negative least squares against a row of ones has the same solution, up to scale."""
    triangle = np.linalg.qr(residuals, mode="r")
    system = np.vstack([triangle / np.abs(triangle).max(), np.ones(residuals.shape[1])])
    weights = nnls(system, np.eye(len(system))[-1], maxiter=10_000)[0]
    return weights / weights.sum()


def seed_columns(n, labels):
    indicator = np.zeros((n, len(set(labels.values()))))
    indicator[list(labels), list(labels.values())] = 1
    return indicator
