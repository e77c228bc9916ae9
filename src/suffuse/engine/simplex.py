"""Small quadratic programs over the probability simplex."""

import numpy as np

from suffuse.engine.arrays import Floats, Ints
from suffuse.engine.compiling import kernel


@kernel
def _newton_direction(
    matrix: Floats, gradient: Floats, support: Ints, size: int, work: Floats, move: Floats
) -> None:
    """The Newton step within a face. The last weight of the support absorbs the constraint.

    Pivots are floored, since rounding can leave the matrix slightly indefinite; the step still descends.
    """
    last, free = support[size - 1], size - 1
    for i in range(free):
        for j in range(free):
            a, b = support[i], support[j]
            work[i, j] = (matrix[a, b] - matrix[a, last]) - (matrix[last, b] - matrix[last, last])
        move[i] = (gradient[last] - gradient[support[i]]) / 2
    for i in range(free):
        work[i, i] = max(
            work[i, i], 1e-15 * (abs(matrix[support[i], support[i]]) + abs(matrix[last, last])), 1e-100
        )
        for j in range(i + 1, free):
            factor = work[j, i] / work[i, i]
            move[j] -= factor * move[i]
            for k in range(i + 1, free):
                work[j, k] -= factor * work[i, k]
    move[free] = 0
    for i in range(free - 1, -1, -1):
        for j in range(i + 1, free):
            move[i] -= work[i, j] * move[j]
        move[i] /= work[i, i]
        move[free] -= move[i]


@kernel
def _solve_all(
    matrices: Floats,
    vectors: Floats,
    solutions: Floats,
    support: Ints,
    gradient: Floats,
    work: Floats,
    move: Floats,
) -> None:
    count = vectors.shape[1]
    for problem in range(len(vectors)):
        matrix, vector, point = matrices[problem], vectors[problem], solutions[problem]
        size, settled = 0, True
        for k in range(count):
            if point[k] > 0:
                support[size] = k
                size += 1
        for _ in range(50 * count):
            level, magnitude, steepest = 0.0, 0.0, -1
            for k in range(count):
                gradient[k] = vector[k]
                for i in range(size):
                    gradient[k] += 2 * matrix[k, support[i]] * point[support[i]]
                level += point[k] * gradient[k]
                magnitude += point[k] * (abs(vector[k]) + abs(matrix[k, k]))
                if point[k] == 0 and (steepest < 0 or gradient[k] < gradient[steepest]):
                    steepest = k
            if settled:
                if steepest < 0 or gradient[steepest] >= level - 1e-13 * magnitude:
                    break
                support[size] = steepest
                size += 1
            _newton_direction(matrix, gradient, support, size, work, move)
            length, blocking = 1.0, -1
            for i in range(size):
                if point[support[i]] + length * move[i] < 0:
                    length, blocking = -point[support[i]] / move[i], i
            if length == 0:
                break
            kept = 0
            for i in range(size):
                k = support[i]
                point[k] = 0 if i == blocking else max(point[k] + length * move[i], 0)
                if point[k] > 0:
                    support[kept] = k
                    kept += 1
            size, settled = kept, blocking < 0


def minimize_on_simplex(matrices: Floats, vectors: Floats) -> Floats:
    """For each Q and b of a stack, the t >= 0 with sum 1 that minimises t'Qt + b't.

    An active-set method, which is exact however ill-conditioned Q is, and leaves most weights at zero.
    """
    corners = np.einsum("pkk->pk", matrices) + vectors
    size = np.maximum(np.abs(matrices).max(axis=(1, 2)), np.abs(vectors).max(axis=1))
    size[size == 0] = 1
    count = vectors.shape[1]
    solutions = np.zeros(vectors.shape)
    solutions[np.arange(len(vectors)), corners.argmin(axis=1)] = 1
    scaled = (
        np.ascontiguousarray(matrices / size[:, None, None]),
        np.ascontiguousarray(vectors / size[:, None]),
    )
    scratch = (np.empty(count, np.int64), np.empty(count), np.empty((count, count)), np.empty(count))
    _solve_all(*scaled, solutions, *scratch)
    return solutions / solutions.sum(axis=1, keepdims=True)


def minimize_with_unit_sum(matrices: Floats, vectors: Floats) -> Floats:
    """As `minimize_on_simplex`, for positive definite Q, but weights may be negative."""
    solved = np.linalg.solve(matrices, np.stack([-vectors / 2, np.ones_like(vectors)], axis=2))
    free, correction = solved[..., 0], solved[..., 1]
    return free + correction * ((1 - free.sum(axis=1)) / correction.sum(axis=1))[:, None]
