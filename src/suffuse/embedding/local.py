"""Locally biased eigenvectors: MOV (Mahoney, Orecchia and Vishnoi, 2012) and its successors (Hansen and Mahoney, 2014).

Vector t minimises x'Lx with x'Dx = 1 and x'Ds >= sqrt(kappa_t), D-orthogonal to 1 and to the earlier vectors. All of
them lie in the Krylov space of the seed vector s, so one Lanczos run serves every vector and every shift gamma. The
exception is the hard case, in which s misses an eigenvector: an independent eigensolve adds those to the space.
"""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from suffuse.embedding.biased_problems import solve_diagonal, solve_tridiagonal
from suffuse.engine.adjacency import Adjacency
from suffuse.engine.arrays import Floats, Ints
from suffuse.engine.runtime.dense import serial_blas
from suffuse.engine.runtime.memory import require_memory
from suffuse.engine.solvers.eigen import nontrivial_spectrum
from suffuse.engine.solvers.lanczos import Lanczos, all_below
from suffuse.engine.walk.operator import Operator
from suffuse.errors import InputError, counted, warn

_TOLERANCE = 1e-8  # on the residual; well above the rounding of float64
_MOST_STEPS = 3000  # Each keeps a vector in memory.
_FIRST_STEPS = 40  # enough to see how fast the residual falls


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

    diagonal, beside = 1 - np.array(run.diagonal), -np.array(run.beside[:-1])
    if not len(seed) and (found := solve_tridiagonal(diagonal, beside, kappas)):
        return found
    ritz, rotation = eigh_tridiagonal(diagonal, beside) if run.steps else (diagonal, np.empty((0, 0)))
    values, overlaps = np.append(ritz, 1 - known.values), np.append(run.length * rotation[:1], seed)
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
        earlier, goal = (run.steps, residual), int(min(run.steps + more + 4, 1.5 * run.steps, _MOST_STEPS))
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
