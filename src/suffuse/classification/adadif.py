"""AdaDIF: each class learns its own mix of walk lengths.

With f = sum of theta_k p_k, a class with indicator y minimises, over the labelled rows L,

    sum over i in L of (y_i / |L| - f_i)^2 / d_i  +  smoothness * f' D^-1 (D - A) D^-1 f.

Costs steps + 1 passes over the edges. Berberidis, Nikolakopoulos and Giannakis, 2019.
"""

from collections.abc import Sequence

import numpy as np

from suffuse.classification.fits import Fit
from suffuse.classification.landings import Landings
from suffuse.classification.settings import Settings
from suffuse.engine.arrays import Floats, Ints
from suffuse.engine.series import Heat, PageRank, Profile, truncated_weights
from suffuse.engine.simplex import minimize_on_simplex, minimize_with_unit_sum
from suffuse.engine.walk import Walk
from suffuse.evaluation.labelled import LabelledRows

_DEFAULT_RIDGE = 1e-3  # times the mean of Q's diagonal
_ROWS_AT_ONCE = 2**12


def dictionary(steps: int) -> Floats:
    """Five PageRank and five heat profiles, as columns, spread over the walk's length."""
    profiles: list[Profile] = [PageRank(damping) for damping in (0.5, 0.7, 0.85, 0.95, 0.99)]
    profiles += [Heat(share * steps) for share in (0.1, 0.25, 0.5, 0.75, 1.0)]
    return np.stack([truncated_weights(profile, steps) for profile in profiles], axis=1)


class _Objective:
    """Each class's objective as a quadratic in the weights of the columns of `basis` (by default, of single steps)."""

    def __init__(self, landings: Landings, labelled: LabelledRows, basis: Floats | None) -> None:
        self.basis = basis
        size = landings.steps if basis is None else basis.shape[1]
        self.gram = np.zeros((labelled.n_classes, size, size))
        self.linear = np.zeros((labelled.n_classes, size))
        for start in range(0, len(labelled), _ROWS_AT_ONCE):
            rows = slice(start, min(start + _ROWS_AT_ONCE, len(labelled)))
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

    def minimize(self, settings: Settings) -> Floats:
        matrices = self.gram + (settings.smoothness or 0) * self.roughness
        ridge = settings.ridge or (_DEFAULT_RIDGE if settings.mode == "unconstrained" else 0)
        if ridge:
            scale = np.einsum("ckk->c", matrices) / matrices.shape[1]
            matrices += np.maximum(ridge * scale, 1e-30)[:, None, None] * np.eye(matrices.shape[1])
        solve = minimize_with_unit_sum if settings.mode == "unconstrained" else minimize_on_simplex
        weights = solve(matrices, self.linear)
        return weights if self.basis is None else weights @ self.basis.T


def _objective(landings: Landings, labelled: LabelledRows, mode: str | None) -> _Objective:
    return _Objective(landings, labelled, dictionary(landings.steps) if mode == "dictionary" else None)


def learn(operator: Walk, labelled: LabelledRows, settings: Settings) -> tuple[Floats, Landings]:
    """The step weights, and the walk that they mix."""
    assert settings.steps is not None
    landings = Landings(operator, labelled.seeds(), settings.steps, labelled.rows, moments=True, keep=True)
    return _objective(landings, labelled, settings.mode).minimize(settings), landings


def fit(operator: Walk, labelled: LabelledRows, settings: Settings, seed: int) -> Fit:
    weights, landings = learn(operator, labelled, settings)
    return Fit(landings.mix(weights), weights)


def score_rows(
    operator: Walk, labelled: LabelledRows, rows: Ints, candidates: Sequence[Settings]
) -> list[Floats]:
    """Scores at `rows` for settings that share their `steps`, from one walk."""
    assert candidates[0].steps is not None
    watched = np.concatenate([labelled.rows, rows])
    landings = Landings(operator, labelled.seeds(), candidates[0].steps, watched, moments=True)
    objectives = {mode: _objective(landings, labelled, mode) for mode in {each.mode for each in candidates}}
    tail = slice(len(labelled), None)
    return [landings.mix_watched(objectives[each.mode].minimize(each), tail) for each in candidates]
