"""Conjugate gradients and Lanczos vectors on the block walk."""

from collections.abc import Callable

import numpy as np

from suffuse.engine.arrays import Floats, Mask
from suffuse.engine.memory import require_memory
from suffuse.engine.operator import Block, Operator
from suffuse.errors import InputError, warn
from suffuse.progress import track

_SLOW_STEPS, _WARNED_STEPS = 300, 5000  # Social graphs take about a hundred steps, and meshes a thousand.
_DRIFT = 1e-11  # the overlap with earlier vectors at which a new one is cleaned
_EXHAUSTED = 1e-11  # A shorter new vector is only rounding.
_MISS_CHANCE = 1e-5  # that a random vector hides an eigenvector; less costs more steps


def _ratio(above: Floats, below: Floats, active: Mask) -> Floats:
    return np.divide(above, below, out=np.zeros_like(above), where=active & (below > 0))


def solve_shifted(
    operator: Operator,
    residual: Block,
    *,
    tolerance: float,
    shortcut: Callable[[], Block | None] = lambda: None,
) -> Block:
    """Solve x - walk(x) = residual, which is overwritten, to a relative residual of `tolerance`.

    The walk must lose mass, and be symmetric under the operator's degrees. If the solve is slow, `shortcut` is asked
    for the solution, once.
    """
    solution, direction, image = (operator.zeros(residual.shape[1]) for _ in range(3))
    norms = operator.accumulate(direction, residual, 1.0, norms=True)
    goal = tolerance**2 * norms
    for step in track(range(1000 + 4 * operator.n_nodes), "Solving"):
        if not (active := norms > goal).any():
            return solution
        if step == _SLOW_STEPS and (found := shortcut()) is not None:
            return found
        if step == _WARNED_STEPS:
            warn(
                f"The solver has taken {step:,} steps, as it does on long paths. Method adadif is far faster."
            )
        curvature = operator.step(direction, image, gain=-1, keep=1, moments=True)[0]
        length = _ratio(norms, curvature, active)
        operator.accumulate(solution, direction, length)
        earlier = norms
        norms = operator.accumulate(residual, image, -length, norms=True)
        operator.accumulate(direction, residual, 1.0, keep=_ratio(norms, earlier, active))
    raise InputError(
        "The linear solver did not converge on this graph. Choose another method, such as adadif."
    )


class Lanczos:
    """An orthonormal basis of the Krylov space of `start`, with the orthonormal rows of `locked` projected out."""

    def __init__(self, operator: Operator, start: Floats, locked: Floats) -> None:
        self._operator, self._locked, self._weighted = operator, locked, locked * operator.degrees
        self.diagonal: list[float] = []
        self.beside: list[float] = []
        self._vectors = np.array(start)[None]
        self.length = self.coupling = self._normalise(self._vectors[0])
        # A random mix of the vectors shows lost orthogonality in one product, so that most steps skip the cleaning.
        self._sketch, self._clean_next = np.zeros(len(start)), False

    @property
    def steps(self) -> int:
        return len(self.diagonal)

    @property
    def exhausted(self) -> bool:
        return self.coupling == 0

    def _normalise(self, vector: Floats) -> float:
        vector -= (self._weighted @ vector).dot(self._locked)
        length = float(np.sqrt((vector * self._operator.degrees) @ vector))
        vector /= max(length, _EXHAUSTED)
        return length if length > _EXHAUSTED else 0.0

    def extend(self, steps: int) -> None:
        require_memory(8 * (steps + 1) * len(self._sketch), f"A Lanczos run of {steps:,} steps")
        vectors = np.empty((steps + 1, len(self._sketch)))
        degrees = self._operator.degrees
        vectors[: len(self._vectors)], self._vectors = self._vectors, vectors
        while (step := self.steps) < steps and not self.exhausted:
            current, new = vectors[step], vectors[step + 1]
            new[:] = vectors[step - 1] if step else 0
            self.diagonal.append(
                self._operator.step(current[:, None], new[:, None], recall=-self.coupling, moments=True)[0, 0]
            )
            new -= self.diagonal[-1] * current
            self._sketch += np.cos(step * step) * degrees * current
            self.coupling = self._normalise(new)
            drifted = abs(self._sketch @ new) > _DRIFT or self.coupling < 1e-4
            if drifted or self._clean_next:
                new -= (vectors[: step + 1] @ (degrees * new)) @ vectors[: step + 1]
                self.coupling *= self._normalise(new)
                self.coupling *= self.coupling > _EXHAUSTED
            self._clean_next = drifted and not self._clean_next  # The recurrence has two terms.
            self.beside.append(self.coupling)

    def combine(self, coefficients: Floats) -> Floats:
        """A row for each column of coefficients."""
        return coefficients.T @ self._vectors[: self.steps]


def all_below(operator: Operator, locked: Floats, bound: float, steps: int, rng: np.random.Generator) -> bool:
    """Whether, away from the rows of `locked`, the walk has no eigenvalue above `bound`. False if `steps` do not tell.

    Conjugate gradients on bound - walk cannot shrink a random vector's part along such an eigenvector without
    meeting negative curvature.
    """
    degrees, weighted = operator.degrees, locked * operator.degrees
    residual = rng.standard_normal(operator.n_nodes) / np.sqrt(degrees)
    residual -= (weighted @ residual) @ locked
    direction = residual.copy()
    image = np.empty(operator.n_nodes)
    norm = (residual * degrees) @ residual
    for _ in range(steps):
        if norm < _MISS_CHANCE**2:
            return True
        curvature = operator.step(direction[:, None], image[:, None], gain=-1, keep=bound, moments=True)[0, 0]
        if curvature <= 0:
            break
        residual -= norm / curvature * image
        residual -= (weighted @ residual) @ locked
        earlier, norm = norm, (residual * degrees) @ residual
        direction = residual + norm / earlier * direction
    return False
