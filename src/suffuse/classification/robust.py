"""Robust AdaDIF: step weights are fitted on left-out landings, beside a sparse matrix O of outliers.

With R_c the left-out landing probabilities at the labelled rows, it minimises

    sum over c of |D^-1/2 (o_c + y_c / |L| - R_c theta_c)|^2 + ridge |theta_c|^2
    + penalty * sum over i of |O_i| / sqrt(d_i)

in turns (Berberidis, Nikolakopoulos and Giannakis, 2019). A label is dropped if its row of O is not zero and its
left-out scores favour another class. Without the second test, low degree alone would make a label an outlier.
"""

from collections.abc import Iterator
from dataclasses import dataclass

import numpy as np

from suffuse.classification.fits import Fit
from suffuse.classification.landings import mix_steps
from suffuse.classification.left_out import leave_out
from suffuse.classification.settings import Settings
from suffuse.engine.arrays import Floats
from suffuse.engine.operator import Operator
from suffuse.engine.simplex import minimize_on_simplex
from suffuse.evaluation.labelled import LabelledRows

_MOST_ROUNDS = 100


@dataclass(frozen=True)
class Round:
    weights: Floats  # classes x steps
    outlying: Floats  # the length of each row of D^-1/2 O
    objective: float


def alternate(walks: Floats, targets: Floats, ridge: float, quantile: float) -> Iterator[Round]:
    """`walks` (classes x steps x rows) and `targets` (classes x rows) are already divided by sqrt(d).

    Fixed constants do not carry from graph to graph. So the ridge is relative to the mean of R'R's diagonal,
    and the penalty is twice a `quantile` of the first residuals.
    """
    gram = (walks @ walks.transpose(0, 2, 1)).astype(np.float64)
    ridge *= np.einsum("ckk->ck", gram).mean() or 1
    gram += ridge * np.eye(walks.shape[1])
    outliers, limit = np.zeros_like(targets), None
    for _ in range(_MOST_ROUNDS):
        weights = minimize_on_simplex(gram, -2 * np.einsum("ckr,cr->ck", walks, targets + outliers))
        residuals = np.einsum("ckr,ck->cr", walks, weights) - targets
        lengths = np.linalg.norm(residuals, axis=0)
        limit = np.quantile(lengths, quantile, method="higher") if limit is None else limit
        excess = np.maximum(lengths - limit, 0)
        outliers = residuals * (excess / np.maximum(lengths, 1e-300))
        misfit = ((lengths - excess) ** 2).sum()
        yield Round(weights, excess, float(misfit + ridge * (weights**2).sum() + 2 * limit * excess.sum()))


def fit(operator: Operator, labelled: LabelledRows, settings: Settings, seed: int) -> Fit:
    assert settings.steps is not None
    if not len(labelled):
        return Fit(np.zeros((operator.n_nodes, labelled.n_classes)))
    roots = np.sqrt(operator.degrees_of(labelled.rows))
    densities = leave_out(operator, labelled, np.eye(settings.steps)[:, :, None], seed).densities
    walks = np.multiply(densities.transpose(2, 0, 1), roots, order="C")
    targets, earlier = labelled.indicator.T / (len(labelled) * roots), np.inf
    for last in alternate(walks, targets, settings.ridge or 0, settings.quantile or 0):
        if earlier - last.objective <= 1e-9 * last.objective:
            break
        earlier = last.objective
    fitted = np.einsum("ckr,ck->rc", walks, last.weights)
    disputed = ~labelled.indicator[np.arange(len(labelled)), fitted.argmax(axis=1)] & fitted.any(axis=1)
    kept = labelled.without((last.outlying > 0) & disputed)
    return Fit(mix_steps(operator, kept.seeds(), last.weights), last.weights, sources=kept)
