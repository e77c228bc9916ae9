"""Conjugate gradients on the block walk, for all columns at once."""

from collections.abc import Callable

import numpy as np

from suffuse.engine.arrays import Floats, Mask
from suffuse.engine.walk.operator import Block, Operator
from suffuse.errors import warn
from suffuse.progress import track

_SLOW_STEPS, _WARNED_STEPS = 300, 5000  # Social graphs take about a hundred steps, and meshes a thousand.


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
        earlier, norms = norms, operator.accumulate(residual, image, -length, norms=True)
        operator.accumulate(direction, residual, 1.0, keep=_ratio(norms, earlier, active))
    warn("The linear solver stopped before it converged, so the scores are approximate.")
    return solution
