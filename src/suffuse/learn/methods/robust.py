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

from suffuse.engine.arrays import Floats
from suffuse.engine.solvers.simplex import minimize_on_simplex
from suffuse.errors import check_count, check_range
from suffuse.inputs.dataset import Dataset
from suffuse.learn.fits import Fit
from suffuse.learn.landings import mix_steps
from suffuse.learn.left_out import leave_out
from suffuse.learn.methods.base import MAX_STEPS, Method
from suffuse.learn.plan import folds_for

_MOST_ROUNDS = 100  # a bound on the time; the objective usually settles far sooner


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


@dataclass(frozen=True)
class Robust(Method):
    # Chosen on `corruption.py`: a heavy ridge spreads the weights, so that one wrong label sways them little.
    steps: int = 50
    ridge: float = 1000.0
    quantile: float = 0.5

    name = "robust"
    cell_bytes = 16

    def __post_init__(self) -> None:
        check_count("steps", self.steps, most=MAX_STEPS)
        check_range("ridge", self.ridge, 0, 1e100)
        check_range("quantile", self.quantile, 0, 1, ends="[]")

    def fit(self, data: Dataset) -> Fit:
        labelled = data.labelled
        if not len(labelled):
            return Fit(np.zeros((data.walk.n_nodes, labelled.n_classes)))
        roots = np.sqrt(data.walk.degrees_of(labelled.rows))
        densities = leave_out(data, np.eye(self.steps)[:, :, None], folds_for(data, self.steps))
        walks = np.multiply(densities.transpose(2, 0, 1), roots, order="C")
        targets, earlier = labelled.indicator.T / (len(labelled) * roots), np.inf
        for last in alternate(walks, targets, self.ridge, self.quantile):
            if earlier - last.objective <= 1e-9 * last.objective:
                break
            earlier = last.objective
        fitted = np.einsum("ckr,ck->rc", walks, last.weights)
        disputed = ~labelled.indicator[np.arange(len(labelled)), fitted.argmax(axis=1)] & fitted.any(axis=1)
        kept = labelled.without((last.outlying > 0) & disputed)
        scores = mix_steps(data.walk, kept.seeds(), last.weights)
        return Fit(scores, last.weights, walked=kept, outliers=np.setdiff1d(labelled.rows, kept.rows))
