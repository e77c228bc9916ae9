import multiprocessing
import os
import warnings
from concurrent.futures import ThreadPoolExecutor

import numpy as np
import pytest
import scipy.sparse as sp
from hypothesis import given
from hypothesis import strategies as st
from oracles import least_norm_on_simplex
from samples import first_labels, large_planted, matrices, planted
from scipy.sparse.csgraph import connected_components

import suffuse
from suffuse.engine.fitting.simplex import minimize_on_simplex
from suffuse.engine.operator import Operator
from suffuse.engine.threads import run_tasks, using_threads


@pytest.mark.parametrize(
    ("columns", "weighted", "precise"),
    [
        (1, False, True),
        (3, True, False),
        (16, False, False),
        (39, False, False),
        (130, True, False),
        (70, False, True),
    ],
)
def test_fused_step_matches_dense_algebra(columns, weighted, precise):
    matrix = planted(300, inside=0.9, across=0.3, weighted=weighted)[0]
    operator = Operator(suffuse.Graph.from_scipy(matrix).adjacency, precise=precise)
    source, previous, total = np.random.default_rng(0).random((3, 300, columns))
    blocks = [operator.block_of(values) for values in (source, previous, total)]
    moments = operator.step(
        *blocks[:2], gain=2, keep=0.5, recall=-1, total=blocks[2], share=0.25, moments=True
    )
    expected = 2 * (matrix @ source) / matrix.sum(axis=1)[:, None] + 0.5 * source - previous
    tolerance = 1e-12 if precise else 1e-5
    np.testing.assert_allclose(blocks[1][:, :columns], expected, atol=tolerance)
    np.testing.assert_allclose(blocks[2][:, :columns], total + 0.25 * expected, atol=tolerance)
    products = [operator.degrees @ (expected * source), operator.degrees @ expected**2]
    np.testing.assert_allclose(moments[:, :columns], products, rtol=tolerance)


def test_a_hub_sums_without_drift():
    n = 300_000
    star = sp.coo_array((np.ones(n - 1), (np.zeros(n - 1, int), np.arange(1, n))), shape=(n, n))
    operator = suffuse.Graph.from_scipy(star).operator
    target = operator.empty(4)
    operator.step(operator.block_of(np.full((n, 4), 0.1)), target)
    np.testing.assert_allclose(target[0], 0.1, rtol=2e-6)


@given(matrices(30))
def test_components_match_scipy(matrix):
    found = suffuse.Graph.from_scipy(matrix).adjacency.components
    np.testing.assert_array_equal(found, connected_components(matrix)[1])


@given(st.integers(0, 10**6), st.integers(1, 25), st.integers(1, 30), st.integers(0, 12))
def test_simplex_program_is_exact_however_ill_conditioned(seed, size, rank, decades):
    rng = np.random.default_rng(seed)
    residuals = (rng.normal(size=(rank, size)) + 1) * np.logspace(0, -decades, rank)[:, None]
    weights = minimize_on_simplex((residuals.T @ residuals)[None], np.zeros((1, size)))[0]
    assert weights.min() >= 0
    assert weights.sum() == pytest.approx(1)
    best = np.sum((residuals @ least_norm_on_simplex(residuals)) ** 2)
    assert np.sum((residuals @ weights) ** 2) <= best * (1 + 1e-8) + 1e-11


@pytest.fixture(scope="module")
def job():
    graph, truth = large_planted(30_000, 5)
    return lambda threads=2: (
        suffuse.classify(graph, first_labels(truth, 300), method="adadif", threads=threads).scores
    )


def test_thread_count_changes_no_bit(job):
    assert job(1).tobytes() == job(2).tobytes() == job(5).tobytes()


def test_calls_from_several_threads_agree(job):
    with ThreadPoolExecutor(4) as pool:
        assert {scores.tobytes() for scores in pool.map(job, [2] * 8)} == {job().tobytes()}


@pytest.mark.skipif(not hasattr(os, "fork"), reason="needs fork")
def test_pool_survives_a_fork():
    import threading

    def meet():
        barrier = threading.Barrier(2, timeout=20)
        with using_threads(2):
            assert sorted(run_tasks(lambda _: barrier.wait(), [0, 1])) == [0, 1]

    meet()
    with warnings.catch_warnings():
        warnings.simplefilter("ignore")
        child = multiprocessing.get_context("fork").Process(target=meet)
        child.start()
    child.join(60)
    assert child.exitcode == 0


def test_a_failing_task_raises_in_the_caller():
    with using_threads(2), pytest.raises(ZeroDivisionError):
        run_tasks(lambda value: 1 / value, [1, 2, 0, 3])
