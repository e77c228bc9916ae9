"""Small quadratic programs over the probability simplex."""

import numpy as np

from suffuse.engine.arrays import Floats


def _newton_direction(matrix: Floats, gradient: Floats) -> Floats:
    """Within a face. The last weight absorbs the constraint.

    Curvatures are floored, since rounding can leave the matrix slightly indefinite; the step still descends.
    """
    reduced = (matrix[:-1, :-1] - matrix[:-1, -1:]) - (matrix[-1:, :-1] - matrix[-1, -1])
    values, vectors = np.linalg.eigh(reduced)
    floor = 1e-15 * np.abs(matrix.diagonal()).max() + 1e-100
    move = vectors @ ((gradient[-1] - gradient[:-1]) / 2 @ vectors / np.maximum(values, floor))
    return np.append(move, -move.sum())


def _solve(matrix: Floats, vector: Floats) -> Floats:
    point, is_settled = np.zeros(len(vector)), True
    support = np.argmin(matrix.diagonal() + vector, keepdims=True)
    point[support] = 1
    magnitudes = np.abs(vector) + np.abs(matrix.diagonal())
    for _ in range(50 * len(vector)):
        gradient = vector + 2 * matrix @ point
        if is_settled:
            steepest = np.where(point > 0, np.inf, gradient).argmin()
            if point[steepest] or gradient[steepest] >= point @ (gradient - 1e-13 * magnitudes):
                break
            support = np.append(support, steepest)
        move = _newton_direction(matrix[support[:, None], support], gradient[support])
        room = np.divide(point[support], -move, out=np.full(len(move), np.inf), where=move < 0)
        if not (length := min(1, room.min())):
            break
        point[support] = np.where(room <= length, 0, np.maximum(point[support] + length * move, 0))
        support, is_settled = support[point[support] > 0], length == 1
    return point / point.sum()


def minimize_on_simplex(matrices: Floats, vectors: Floats) -> Floats:
    """For each Q and b of a stack, the t >= 0 with sum 1 that minimises t'Qt + b't.

    An active-set method, which is exact however ill-conditioned Q is, and leaves most weights at zero.
    """
    sizes = np.maximum(np.abs(matrices).max(axis=(1, 2)), np.abs(vectors).max(axis=1))
    sizes[sizes == 0] = 1
    solutions = map(_solve, matrices / sizes[:, None, None], vectors / sizes[:, None])
    return np.array(list(solutions)).reshape(vectors.shape)


def minimize_with_unit_sum(matrices: Floats, vectors: Floats) -> Floats:
    """As `minimize_on_simplex`, for positive definite Q, but weights may be negative."""
    solved = np.linalg.solve(matrices, np.stack([-vectors / 2, np.ones_like(vectors)], axis=2))
    free, correction = solved[..., 0], solved[..., 1]
    return free + correction * ((1 - free.sum(axis=1)) / correction.sum(axis=1))[:, None]
