"""Locally biased eigenvectors: MOV (Mahoney, Orecchia and Vishnoi, 2012) and its successors (Hansen and Mahoney, 2014).

Vector t minimises x'Lx with x'Dx = 1 and x'Ds >= sqrt(kappa_t), D-orthogonal to 1 and to the earlier vectors. All of
them lie in the Krylov space of the seed vector s, so one Lanczos run serves every vector and every shift gamma. The
exception is the hard case, in which s misses an eigenvector: an independent eigensolve adds those to the space.

The small problems behind locally biased eigenvectors: least y'Ty with |y| = 1 and (y'seed)^2 >= kappa.

Each vector is sought in the orthogonal complement of the earlier ones. Both solvers return the vectors as columns,
and their shifts gamma.
"""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from suffuse.engine.adjacency import Adjacency
from suffuse.engine.arrays import Floats, Ints
from suffuse.engine.eigen import nontrivial_spectrum
from suffuse.engine.krylov import Lanczos, all_below
from suffuse.engine.memory import require_memory
from suffuse.engine.operator import Operator
from suffuse.engine.threads import serial_blas
from suffuse.errors import InputError, counted, warn

_UNSEEN = 1e-18  # a squared correlation that is only rounding
_LEAST_LOG_SHIFT = -18  # Closer to the spectrum, the solve loses half its digits.
_TOLERANCE = 1e-8  # on the residual; well above the rounding of float64
_MOST_STEPS = 3000  # Each keeps a vector in memory.
_FIRST_STEPS = 40  # enough to see how fast the residual falls


def _solve_one(values: Floats, seed: Floats, kappa: float) -> tuple[Floats, float]:
    """The unit y of least y' diag(values) y with (y'seed)^2 >= kappa, and its gamma. `values` rise."""
    from scipy.optimize import brentq

    lowest, reach = values - values[0] < 1e-11, seed @ seed
    gaps = np.where(lowest, 0, values - values[0])
    within = float(seed[lowest] @ seed[lowest])
    first = seed * lowest / np.sqrt(within) if within > _UNSEEN else np.eye(1, len(seed))[0]
    if within >= kappa:
        return first, values[0]
    if kappa >= reach * (1 - 1e-10):
        return seed / np.sqrt(reach), -np.inf

    def surplus(log_shift: float) -> float:
        vector = seed / (gaps + np.exp(log_shift))
        return float((vector @ seed) ** 2 / (vector @ vector) - kappa)

    if within <= _UNSEEN:
        rest = np.divide(seed, gaps, out=np.zeros(len(seed)), where=~lowest)
        rest *= np.sqrt(kappa) / (rest @ seed)
        if rest @ rest <= 1:
            return rest + np.sqrt(1 - rest @ rest) * first, values[0]
    shift = np.exp(brentq(surplus, -60, 30, xtol=1e-13)) if surplus(-60) < 0 else np.exp(-60)
    vector = seed / (gaps + shift)
    return vector / np.linalg.norm(vector), values[0] - shift


def solve_diagonal(values: Floats, seed: Floats, kappas: Sequence[float]) -> tuple[Floats, Floats]:
    """For T = diag(values), in every case, at a cost that is cubic in its size."""
    from scipy.linalg import eigh

    basis, vectors, gammas = np.eye(len(values)), [], []
    for number, kappa in enumerate(kappas, 1):
        if kappa > (left := float(seed @ seed)) + 1e-9:
            raise InputError(
                f"kappa {kappa:g} is infeasible for vector {number}: the earlier vectors leave only {left:.6g} of "
                "the seeds' squared correlation. Lower the kappas."
            )
        vector, gamma = _solve_one(values, seed, min(kappa, left))
        vectors.append(basis @ vector)
        gammas.append(gamma)
        if number < len(kappas):
            # Projecting the vector out, and giving it the eigenvalue 3, puts it last.
            image = values * vector
            cross = np.outer(vector, image - (3 + vector @ image) / 2 * vector)
            values, rotation = eigh(np.diag(values) - cross - cross.T, driver="evd", check_finite=False)
            values, basis, seed = values[:-1], basis @ rotation[:, :-1], seed @ rotation[:, :-1]
    return np.stack(vectors, axis=1), np.array(gammas)


def _shifted_solution(diagonal: Floats, beside: Floats, share: float) -> tuple[Floats, float] | None:
    """The unit (T - gamma)^-1 e1 whose first entry squared is `share`, if a gamma well below T's spectrum gives it."""
    from scipy.linalg import eigvalsh_tridiagonal, lapack
    from scipy.optimize import brentq

    lowest = eigvalsh_tridiagonal(diagonal, beside, select="i", select_range=(0, 0))[0]

    def solution(log_shift: float) -> Floats:
        vector = lapack.dptsv(diagonal - lowest + np.exp(log_shift), beside, np.eye(len(diagonal), 1))[2][
            :, 0
        ]
        return vector / np.sqrt(vector @ vector)

    if not solution(_LEAST_LOG_SHIFT)[0] ** 2 < share < solution(8)[0] ** 2:
        return None
    root = brentq(lambda log_shift: solution(log_shift)[0] ** 2 - share, _LEAST_LOG_SHIFT, 8, xtol=1e-13)
    return solution(root), lowest - np.exp(root)


def solve_tridiagonal(
    diagonal: Floats, beside: Floats, kappas: Sequence[float]
) -> tuple[Floats, Floats] | None:
    """For a tridiagonal T and the seed e1, in the usual case alone, at a quadratic cost; otherwise None.

    Removing (T - gamma)^-1 e1 is a step of the QL algorithm, which leaves a problem of the same form.
    """
    bases: list[Floats] = []
    vectors, gammas, reach = [], [], 1.0
    for kappa in kappas:
        if len(diagonal) < 3 or (found := _shifted_solution(diagonal, beside, kappa / reach)) is None:
            return None
        vector = found[0]
        tails = np.sqrt(np.cumsum(found[0][::-1] ** 2)[::-1])
        if tails[-1] < 1e-140:
            return None
        basis = np.tril(np.outer(vector, -vector[:-1] / (tails[:-1] * tails[1:])), -1)
        np.fill_diagonal(basis, tails[1:] / tails[:-1])
        image = diagonal[:, None] * basis
        image[1:] += beside[:, None] * basis[:-1]
        image[:-1] += beside[:, None] * basis[1:]
        diagonal = np.einsum("ij,ij->j", basis, image)
        beside = np.einsum("ij,ij->j", basis[:, 1:], image[:, :-1])
        for earlier in reversed(bases):
            vector = earlier @ vector
        vectors.append(vector)
        gammas.append(found[1])
        bases.append(basis)
        reach *= tails[1] ** 2
    return np.stack(vectors, axis=1), np.array(gammas)


class _Solution(NamedTuple):
    vectors: Floats  # rows
    gammas: Floats


class _Eigenpairs(NamedTuple):
    values: Floats  # of the walk
    vectors: Floats  # rows


def _solve_small(
    run: Lanczos, known: _Eigenpairs, seed: Floats, kappas: Sequence[float]
) -> tuple[Floats, Floats]:
    """Coefficients on the Lanczos vectors, then on the `known` eigenvectors; `seed` is its overlaps with those."""
    from scipy.linalg import block_diag, eigh_tridiagonal

    diagonal = 1 - np.array(run.diagonal)
    beside = -np.array(run.beside[:-1])
    if not len(seed) and (found := solve_tridiagonal(diagonal, beside, kappas)):
        return found
    ritz, rotation = eigh_tridiagonal(diagonal, beside) if run.steps else (diagonal, np.empty((0, 0)))
    values = np.append(ritz, 1 - known.values)
    overlaps = np.append(run.length * rotation[:1], seed)
    order = np.argsort(values, kind="stable")
    vectors, gammas = solve_diagonal(values[order], overlaps[order], kappas[: len(values)])
    return block_diag(rotation, np.eye(len(seed)))[:, order] @ vectors, gammas


def _converge(run: Lanczos, known: _Eigenpairs, seed: Floats, kappas: Sequence[float]) -> _Solution:
    goal, earlier = max(_FIRST_STEPS, 2 * len(kappas)), (0, 1.0)
    while True:
        run.extend(goal)
        found, gammas = _solve_small(run, known, seed, kappas)
        residual = np.abs(found[run.steps - 1]).max() * run.coupling
        if residual <= _TOLERANCE or run.steps >= _MOST_STEPS:
            break
        # Residuals fall about geometrically, which tells how far there is to go.
        rate = np.log(earlier[1] / residual) / (run.steps - earlier[0])
        more = np.log(residual / _TOLERANCE) / rate if rate > 0 else np.inf
        earlier = (run.steps, residual)
        goal = int(min(run.steps + more + 4, 1.5 * run.steps, _MOST_STEPS))
    if residual > _TOLERANCE:
        warn(
            f"The local eigenvectors stopped short, at residual {residual:.2g}. Larger kappas converge sooner."
        )
    return _Solution(run.combine(found[: run.steps]) + found[run.steps :].T @ known.vectors, gammas)


def _solve(
    operator: Operator, seed: Floats, constants: Floats, kappas: Sequence[float], rng: np.random.Generator
) -> _Solution:
    nothing = _Eigenpairs(np.empty(0), np.empty((0, operator.n_nodes)))
    vectors, gammas = _converge(Lanczos(operator, seed, constants), nothing, np.empty(0), kappas)
    # With no direction below any gamma, each Lagrangian is convex, which certifies the vectors.
    if len(gammas) == len(kappas) and (
        gammas.max() <= 0
        or all_below(operator, np.vstack([constants, vectors]), 1 - gammas.max(), _MOST_STEPS, rng)
    ):
        return _Solution(vectors, gammas)
    spectrum = nontrivial_spectrum(operator, len(kappas), tolerance=1e-10, rng=rng)
    known = _Eigenpairs(spectrum.values, spectrum.vectors[:, : len(kappas)].T)
    run = Lanczos(operator, seed, np.vstack([constants, known.vectors]))
    return _converge(run, known, known.vectors @ (seed * operator.degrees), kappas)


def locally_biased(
    adjacency: Adjacency, seeds: Ints, kappas: Sequence[float], rng: np.random.Generator
) -> tuple[Ints, Floats, Floats]:
    """The rows of the components that hold seeds, the vectors on them as columns, and each vector's gamma.

    The seeds must have edges. Every such component's constant vector counts as trivial.
    """
    rows = np.flatnonzero(np.isin(adjacency.components, adjacency.components[seeds]))
    inner = adjacency if len(rows) == adjacency.n_nodes else adjacency.subgraph(rows)
    operator = Operator(inner, precise=True)
    volumes = inner.component_volumes / inner.mean_weight
    if len(kappas) > (room := len(rows) - len(volumes)):
        raise InputError(
            f"The seeds' part of the graph has room for {counted(room, 'vector')}, not {len(kappas)}."
        )
    require_memory(24 * len(volumes) * len(rows), f"Seeds in {counted(len(volumes), 'component')}")
    constants = (inner.components == np.arange(len(volumes))[:, None]) / np.sqrt(volumes)[:, None]
    seed = np.isin(rows, seeds).astype(np.float64)
    if seed.all():
        raise InputError("The seeds fill their components, so no vector can set them apart.")
    seed -= (constants @ (seed * operator.degrees)) @ constants
    with serial_blas():
        vectors, gammas = _solve(operator, seed / np.sqrt(seed**2 @ operator.degrees), constants, kappas, rng)
    return rows, np.ascontiguousarray(vectors.T) / np.sqrt(inner.mean_weight), gammas


def roughness(operator: Operator, vectors: Floats) -> Floats:
    """x'Lx of each column."""
    operator = operator.in_float64()
    block = operator.block_of(vectors)
    sums = operator.step(block, operator.empty(block.shape[1]), gain=-1, keep=1, moments=True)
    return sums[0, : vectors.shape[1]] * operator.adjacency.mean_weight
