"""The strongly local diffusions and the flows, against dense oracles."""

from itertools import combinations, islice

import numpy as np
import oracles
import pytest
from hypothesis import assume, given
from hypothesis import strategies as st
from samples import matrices, planted
from scipy.linalg import cholesky, expm, solve_triangular
from scipy.optimize import nnls

import suffuse
from suffuse.engine.push import Sparse, workspace
from suffuse.tasks.local.cuts import improve
from suffuse.tasks.local.search import evolving_sets, local_heat, nibble_walk

SEED = Sparse(np.array([0]), np.ones(1))


def dense(n, rows, values):
    vector = np.zeros(n)
    vector[list(rows)] = list(values)
    return vector


def subsets(n):
    return (np.isin(np.arange(n), part) for size in range(n + 1) for part in combinations(range(n), size))


def cut(matrix, inside):
    return matrix[inside][:, ~inside].sum()


@given(matrices(), st.sampled_from([0, 0.5, 1]), st.sampled_from([1e-2, 1e-4]))
def test_push_keeps_its_invariants(matrix, rho, tau):
    degrees, n, damping, slack = matrix.sum(axis=0), len(matrix), 0.8, 0.1
    seed = degrees.argmax()
    result = suffuse.local_pagerank(matrix, seed, damping=damping, tau=tau, rho=rho, slack=slack)
    scores, residual = (
        dense(n, result.nodes, result.scores),
        dense(n, result.residual, result.residual.values()),
    )
    system, start = np.eye(n) - damping * oracles.walk_matrix(matrix), (1 - damping) * np.eye(n)[seed]
    np.testing.assert_allclose(residual, start - system @ scores, atol=1e-12)
    shortfall = np.linalg.solve(system, start) - scores
    assert (shortfall >= -1e-12).all()
    assert (shortfall <= (1 + slack) * tau / (1 - damping) * degrees + 1e-12).all()
    assert result.work * matrix[matrix > 0].min() <= 1 / ((1 - rho + slack) * tau)
    assert (result.scores > 0).all()


def test_full_rho_solves_the_l1_problem():
    matrix, seeds, damping, tau = planted(60, weighted=True)[0], [0, 3], 0.85, 6e-4
    degrees, inside, alpha = matrix.sum(axis=0), np.isin(np.arange(60), seeds), 1 / damping - 1
    volume = degrees[seeds].sum()
    upper = cholesky(np.diag((1 + alpha) * degrees) - matrix)
    linear = alpha * degrees * inside - tau * volume / damping * degrees
    best = degrees * nnls(upper, solve_triangular(upper, linear, trans="T"))[0] / volume
    result = suffuse.local_pagerank(
        matrix, {node: degrees[node] for node in seeds}, damping=damping, tau=tau, rho=1
    )
    scores, residual = (
        dense(60, result.nodes, result.scores),
        dense(60, result.residual, result.residual.values()),
    )
    assert 2 < len(result.nodes) < 60
    assert result.nodes == np.flatnonzero(best).tolist()
    assert (np.abs(best - scores) <= 1e-6 * tau / (1 - damping) * degrees).all()
    assert (residual <= (1 + 1e-6) * tau * degrees).all()
    np.testing.assert_allclose(residual[result.nodes], tau * degrees[result.nodes], rtol=2e-6)
    assert degrees[result.nodes].sum() <= (1 - damping) / tau


def test_the_cut_graphs_minorant_is_pagerank():
    matrix, seeds = planted(40, weighted=True)[0], [1, 4]
    degrees = matrix.sum(axis=0)
    start = dense(40, seeds, degrees[seeds] / degrees[seeds].sum())
    expected = np.linalg.solve(np.eye(40) - 0.9 * oracles.walk_matrix(matrix), 0.1 * start)
    found = suffuse.cut_graph(matrix, seeds, damping=0.9).minorant()
    np.testing.assert_allclose(degrees * found / degrees[seeds].sum(), expected, rtol=1e-7)


@given(matrices(8), st.sampled_from([0.3, 0.6, 0.9]))
def test_the_minimum_cut_matches_brute_force(matrix, damping):
    degrees, seeds = matrix.sum(axis=0), np.arange(len(matrix)) % 3 == 0

    def cost(inside):
        return cut(matrix, inside) + (1 / damping - 1) * degrees[inside != seeds].sum()

    nodes, weight = suffuse.cut_graph(matrix, np.flatnonzero(seeds), damping=damping).min_cut()
    assert weight == pytest.approx(min(map(cost, subsets(len(matrix)))))
    assert weight == pytest.approx(cost(np.isin(np.arange(len(matrix)), nodes)))


@pytest.mark.parametrize("tau", [1e-3, 1e-6])
def test_heat_and_nibble_err_from_below_within_their_bounds(tau):
    matrix = planted(weighted=True)[0]
    degrees, walk = matrix.sum(axis=0), oracles.walk_matrix(matrix)
    with workspace(suffuse.Graph.from_scipy(matrix).adjacency) as space:
        heat, steps = local_heat(space, SEED, 4.0, tau), list(nibble_walk(space, SEED, 8, tau))
    errors = (expm(4 * (walk - np.eye(120)))[:, 0] - dense(120, *heat)) / degrees
    assert -1e-15 <= errors.min() <= errors.max() <= tau
    for step, mass in enumerate(steps, 1):
        errors = (np.linalg.matrix_power((np.eye(120) + walk) / 2, step)[:, 0] - dense(120, *mass)) / degrees
        assert -1e-15 <= errors.min() <= errors.max() <= step * tau
        assert degrees[mass.rows].sum() <= 1 / tau
    assert len(steps) >= 7


def test_evolving_sets_average_to_the_lazy_walk():
    matrix, rng, mean = planted(12, 2, 0.6, 0.1, weighted=True)[0], np.random.default_rng(0), np.zeros(12)
    adjacency = suffuse.Graph.from_scipy(matrix).adjacency
    with workspace(adjacency) as space:
        for _ in range(3000):
            ((walker, members),) = islice(evolving_sets(adjacency, space, SEED, 3, rng), 2, 3)
            assert walker in members.rows
            mean[members.rows] += (
                adjacency.degrees[members.rows] / adjacency.degrees[members.rows].sum() / 3000
            )
    expected = np.linalg.matrix_power((np.eye(12) + oracles.walk_matrix(matrix)) / 2, 3)[:, 0]
    np.testing.assert_allclose(mean, expected, atol=0.02)


@pytest.mark.parametrize("seed", range(4))
def test_flow_refinement_matches_brute_force(seed):
    matrix, reference = planted(12, 2, 0.7, 0.1, weighted=True, seed=seed)[0], np.array([0, 1, 2, 4])
    degrees, given, adjacency = (
        matrix.sum(axis=0),
        np.isin(np.arange(12), reference),
        suffuse.Graph.from_scipy(matrix).adjacency,
    )
    base, ratios = degrees[given].sum() / degrees[~given].sum(), []
    table = np.array(
        [
            (cut(matrix, each), degrees[each & given].sum(), degrees[each & ~given].sum())
            for each in subsets(12)
        ]
    )
    for sigma, local in ((base, False), (base + 0.2, True), (base + 2, True), (np.inf, True)):
        with workspace(adjacency) as space:
            rows, ratio = improve(adjacency, space, reference, sigma, local=local)
        gains = table[:, 1] - min(sigma, 1e9) * table[:, 2]
        assert ratio == pytest.approx((table[gains > 1e-9, 0] / gains[gains > 1e-9]).min())
        assert (
            suffuse.conductance(matrix, rows) - 1e-12
            <= ratio
            <= suffuse.conductance(matrix, reference) + 1e-12
        )
        ratios.append(ratio)
    assert (np.diff(ratios) >= -1e-12).all()


@given(matrices(9))
def test_cheegers_inequality_brackets_the_fiedler_cut(matrix):
    matrix = matrix + np.eye(len(matrix), k=1) + np.eye(len(matrix), k=-1)
    degrees, found = matrix.sum(axis=0), suffuse.cluster(matrix)
    proper = [each for each in subsets(len(matrix)) if 0 < each.sum() < len(matrix)]
    least = min(cut(matrix, each) / min(degrees[each].sum(), degrees[~each].sum()) for each in proper)
    second = np.linalg.eigvalsh(np.eye(len(matrix)) - matrix / np.sqrt(np.outer(degrees, degrees)))[1]
    assert found.eigenvalue == pytest.approx(second)
    low, high = found.cheeger_bounds
    assert low - 1e-9 <= least <= found.conductance + 1e-9 <= high + 2e-9


@given(matrices(), st.sampled_from(["mqi", "local-flow", "flow"]))
def test_refinement_never_raises_the_conductance(matrix, method):
    nodes = list(range(0, len(matrix), 2))
    assume(suffuse.conductance(matrix, nodes) > 0)
    assert (
        suffuse.refine(matrix, nodes, method=method).conductance <= suffuse.conductance(matrix, nodes) + 1e-9
    )
