"""AdaDIF: each class learns its own mix of walk lengths.

With f = sum of theta_k p_k, a class with indicator y minimises, over the labelled rows L,

    sum over i in L of (y_i / |L| - f_i)^2 / d_i  +  smoothness * f' D^-1 (D - A) D^-1 f.

Costs steps + 1 passes over the edges. Berberidis, Nikolakopoulos and Giannakis, 2019.

Robust AdaDIF: step weights are fitted on left-out landings, beside a sparse matrix O of outliers.

With R_c the left-out landing probabilities at the labelled rows, it minimises

    sum over c of |D^-1/2 (o_c + y_c / |L| - R_c theta_c)|^2 + ridge |theta_c|^2
    + penalty * sum over i of |O_i| / sqrt(d_i)

in turns (Berberidis, Nikolakopoulos and Giannakis, 2019). A label is dropped if its row of O is not zero and its
left-out scores favour another class. Without the second test, low degree alone would make a label an outlier.
"""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from typing import ClassVar, Self

import numpy as np

from suffuse.dataset.classes import Classes
from suffuse.dataset.dataset import Dataset
from suffuse.engine.arrays import Floats, Ints
from suffuse.engine.fitting.simplex import minimize_on_simplex, minimize_with_unit_sum
from suffuse.engine.series import Heat, PageRank, Profile, truncated_weights
from suffuse.engine.threads import row_chunks
from suffuse.errors import check_choice, check_count, check_range
from suffuse.learn.landings import Landings, mix_steps
from suffuse.learn.left_out import leave_out
from suffuse.learn.methods.method import MAX_STEPS, USUAL_STEPS, Fit, Method
from suffuse.learn.stack.plan import folds_for

MODES = ("simplex", "dictionary", "unconstrained")
_DEFAULT_RIDGE = 1e-3  # times the mean of Q's diagonal
_CELLS_AT_ONCE = 2**21  # bounds the float64 copy of the landings
_MOST_ROUNDS = 100  # a bound on the time; the objective usually settles far sooner


def dictionary(steps: int) -> Floats:
    """Five PageRank and five heat profiles, as columns, spread over the walk's length."""
    profiles: list[Profile] = [PageRank(damping) for damping in (0.5, 0.7, 0.85, 0.95, 0.99)]
    profiles += [Heat(share * steps) for share in (0.1, 0.25, 0.5, 0.75, 1.0)]
    return np.stack([truncated_weights(profile, steps) for profile in profiles], axis=1)


class _Objective:
    """Each class's objective as a quadratic in the weights of single steps, or of the dictionary's profiles."""

    def __init__(self, landings: Landings, labelled: Classes, mode: str) -> None:
        self.basis = basis = dictionary(landings.steps) if mode == "dictionary" else None
        size = landings.steps if basis is None else basis.shape[1]
        self.gram = np.zeros((labelled.n_classes, size, size))
        self.linear = np.zeros((labelled.n_classes, size))
        for rows in row_chunks(len(labelled), 1 + _CELLS_AT_ONCE // (landings.steps * labelled.n_classes)):
            roots = np.sqrt(landings.degrees[rows])
            # The weights sum to 1, so the stationary part moves into the target.
            offset = landings.levels[rows].T * roots - labelled.indicator[rows].T / (len(labelled) * roots)
            walks = np.multiply(landings.densities[:, rows].transpose(2, 0, 1), roots, order="C")
            walks = walks if basis is None else basis.T @ walks
            self.gram += walks @ walks.transpose(0, 2, 1)
            self.linear += 2 * (walks @ offset[:, :, None])[:, :, 0]
        # Reversibility makes the roughness matrix Hankel, so no walk has to be stored.
        lengths = np.arange(1, landings.steps + 1)
        roughness = -np.diff(landings.moments, axis=0).T[:, lengths[:, None] + lengths]
        self.roughness = roughness if basis is None else basis.T @ roughness @ basis

    def minimize(self, method: "AdaDif") -> Floats:
        matrices = self.gram + method.smoothness * self.roughness
        ridge = method.ridge or (_DEFAULT_RIDGE if method.mode == "unconstrained" else 0)
        if ridge:
            scale = np.einsum("ckk->c", matrices) / matrices.shape[1]
            matrices += np.maximum(ridge * scale, 1e-30)[:, None, None] * np.eye(matrices.shape[1])
        solve = minimize_with_unit_sum if method.mode == "unconstrained" else minimize_on_simplex
        weights = solve(matrices, self.linear)
        return weights if self.basis is None else weights @ self.basis.T


@dataclass(frozen=True)
class AdaDif(Method):
    steps: int = USUAL_STEPS
    smoothness: float = 15.0  # the paper's; more favours longer walks
    mode: str = "simplex"
    ridge: float | None = None

    name = "adadif"
    grid: ClassVar = {"smoothness": (0.1, 1.0, 5.0, 15.0, 50.0, 200.0, 1e3, 1e4, 1e6), "mode": MODES}
    multi_label_defaults: ClassVar = {"steps": 10, "smoothness": 5.0}
    on_cluster = tiled = True
    cell_bytes = 16

    def __post_init__(self) -> None:
        check_count("steps", self.steps, most=MAX_STEPS)
        check_range("smoothness", self.smoothness, 0, 1e100, ends="[)")
        check_choice("mode", self.mode, MODES)
        if self.ridge is not None:
            check_range("ridge", self.ridge, 0, 1e100)

    def _landings(self, data: Dataset, *, keep: bool) -> Landings:
        return Landings(
            data.walk, data.labelled.seeds(), self.steps, data.labelled.rows, moments=True, keep=keep
        )

    def learn(self, data: Dataset) -> Floats:
        """The step weights alone."""
        return _Objective(self._landings(data, keep=False), data.labelled, self.mode).minimize(self)

    def fit(self, data: Dataset) -> Fit:
        landings = self._landings(data, keep=True)
        weights = _Objective(landings, data.labelled, self.mode).minimize(self)
        return Fit(landings.mix(weights), weights)

    @classmethod
    def score_rows(cls, data: Dataset, rows: Ints, candidates: Sequence[Self]) -> list[Floats]:
        labelled = data.linked().labelled
        watched = np.concatenate([labelled.rows, rows])
        landings = Landings(data.walk, labelled.seeds(), candidates[0].steps, watched, moments=True)
        objectives = {
            mode: _Objective(landings, labelled, mode) for mode in {each.mode for each in candidates}
        }
        tail = slice(len(labelled), None)
        return [landings.mix_watched(objectives[each.mode].minimize(each), tail) for each in candidates]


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
        targets = labelled.indicator.T / (len(labelled) * roots)
        earlier = np.inf
        for last in alternate(walks, targets, self.ridge, self.quantile):
            if earlier - last.objective <= 1e-9 * last.objective:
                break
            earlier = last.objective
        fitted = np.einsum("ckr,ck->rc", walks, last.weights)
        disputed = ~labelled.indicator[np.arange(len(labelled)), fitted.argmax(axis=1)] & fitted.any(axis=1)
        kept = labelled.without((last.outlying > 0) & disputed)
        scores = mix_steps(data.walk, kept.seeds(), last.weights)
        return Fit(scores, last.weights, walked=kept, outliers=np.setdiff1d(labelled.rows, kept.rows))
