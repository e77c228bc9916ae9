import numpy as np
import oracles
import pytest
from hypothesis import assume, given
from hypothesis import strategies as st
from samples import TRIANGLES, TRIANGLES_CSV, clique, graph_of, matrices, path_graph, planted
from scipy.linalg import null_space

import suffuse


def assert_optimal(matrix, seeds, kappas, result):
    """The constraints, and the certificate of global optimality."""
    degrees = matrix.sum(axis=0)
    roots, seed = np.sqrt(degrees), np.isin(np.arange(len(matrix)), seeds) * 1.0
    seed = roots * (seed - degrees @ seed / degrees.sum())
    seed /= np.linalg.norm(seed)
    laplacian, vectors = (
        np.eye(len(matrix)) - matrix / np.outer(roots, roots),
        result.vectors * roots[:, None],
    )
    known = np.column_stack([roots / np.linalg.norm(roots), vectors])
    np.testing.assert_allclose(known.T @ known, np.eye(len(kappas) + 1), atol=1e-7)
    for number, (kappa, vector, gamma) in enumerate(zip(kappas, vectors.T, result.gammas, strict=True)):
        free = null_space(known[:, : number + 1].T)
        assert vector @ seed >= np.sqrt(kappa) - 1e-7
        assert result.eigenvalues[number] == pytest.approx(vector @ laplacian @ vector)
        assert gamma <= np.linalg.eigvalsh(free.T @ laplacian @ free)[0] + 1e-7
        if np.isfinite(gamma):
            image, pull = free.T @ (laplacian @ vector - gamma * vector), free.T @ seed
            multiple = image @ pull / (pull @ pull)
            np.testing.assert_allclose(image, multiple * pull, atol=1e-6)
            assert multiple >= -1e-7
            assert multiple * (vector @ seed - np.sqrt(kappa)) == pytest.approx(0, abs=1e-6)


@pytest.mark.parametrize("kappas", [[0.3], [0.1] * 4, [0.001, 0.001, 0.2], [1.0], [0.0, 0.0]])
@pytest.mark.parametrize("n", [50, 450])
def test_the_vectors_are_optimal(kappas, n):
    matrix = planted(n, inside=6 / n, across=0.5 / n, weighted=True)[0]
    assert_optimal(matrix, [3, 6], kappas, suffuse.local_eigenvectors(matrix, [3, 6], kappa=kappas))


@given(matrices(9), st.lists(st.sampled_from([0.01, 0.1]), min_size=1, max_size=2))
def test_small_graphs_with_their_symmetries(matrix, kappas):
    matrix = np.maximum(matrix, np.eye(len(matrix), k=1) + np.eye(len(matrix), k=-1))
    try:
        result = suffuse.local_eigenvectors(matrix, len(matrix) // 2, kappa=kappas)
    except suffuse.InputError:
        assume(False)
    assert_optimal(matrix, [len(matrix) // 2], kappas, result)


@pytest.mark.parametrize(("n", "kappas"), [(11, [0.3]), (11, [0.1, 0.1, 0.1]), (401, [0.005, 0.005])])
def test_the_hard_case(n, kappas):
    result = suffuse.local_eigenvectors(path_graph(n), n // 2, kappa=kappas)
    assert_optimal(path_graph(n).to_scipy().toarray(), [n // 2], kappas, result)
    assert kappas != [0.3] or result.eigenvalues[0] == pytest.approx(0.181091, abs=1e-6)


def test_reference_values(shared):
    result = suffuse.local_eigenvectors(shared / "data" / "dolphins" / "edges.tsv.gz", 0, kappa=[0.2] * 4)
    np.testing.assert_allclose(result.eigenvalues, [0.150572, 0.279987, 0.384700, 0.497325], atol=1e-6)


def test_mov_is_pagerank_and_its_sweep_obeys_cheeger():
    matrix = planted(weighted=True)[0]
    degrees, result = matrix.sum(axis=0), suffuse.local_eigenvectors(matrix, 0, kappa=0.8)
    damping = 1 / (1 - result.gammas[0])
    pagerank = np.linalg.solve(
        np.eye(120) - damping * oracles.walk_matrix(matrix), (1 - damping) * np.eye(120)[0]
    )
    expected = (pagerank / degrees - 1 / degrees.sum()) * np.sign(1 - damping)
    np.testing.assert_allclose(result.vectors[:, 0], expected / np.sqrt(expected**2 @ degrees), atol=1e-8)
    assert suffuse.cluster(matrix, 0, kappa=0.8).conductance <= np.sqrt(2 * result.eigenvalues[0])


@pytest.mark.parametrize(
    ("edges", "kappas", "cause"),
    [
        (TRIANGLES, [0.6, 0.6], "infeasible"),
        (clique("abcde"), [0.2, 0.2], "infeasible"),
        (TRIANGLES, [0.1] * 6, "room"),
    ],
)
def test_infeasible_requests_are_refused(edges, kappas, cause):
    with pytest.raises(suffuse.InputError, match=cause):
        suffuse.local_eigenvectors(graph_of(edges), "a", kappa=kappas)


def test_other_components_get_zeros():
    alone, beside = (
        suffuse.local_eigenvectors(graph_of(edges), "a").vectors
        for edges in (TRIANGLES, [*TRIANGLES, ("x", "y")])
    )
    np.testing.assert_allclose(beside, np.vstack([alone, [[0], [0]]]))


@pytest.mark.parametrize("n", [60, 500])
def test_the_diffusion_map_matches_a_dense_solve(n):
    matrix = planted(n, inside=9 / n, across=1 / n, weighted=True)[0]
    roots = np.sqrt(matrix.sum(axis=0))
    values, vectors = np.linalg.eigh((np.eye(n) + matrix / np.outer(roots, roots)) / 2)
    result = suffuse.embed(matrix, method="diffusion-map", dim=3, time=2)
    np.testing.assert_allclose(result.eigenvalues, values[-2:-5:-1])
    expected = vectors[:, -2:-5:-1] / roots[:, None] * values[-2:-5:-1] ** 2
    np.testing.assert_allclose(np.abs(result.vectors), np.abs(expected), atol=1e-5)


def test_small_components_do_not_fill_a_diffusion_map():
    graph = graph_of(TRIANGLES + [(f"p{pair}", f"q{pair}") for pair in range(40)])
    with pytest.warns(suffuse.SuffuseWarning, match="80 nodes"):
        first = suffuse.embed(graph, method="diffusion-map", dim=4).vectors[:6, 0]
    assert (np.sign(first * first[0]) == [1, 1, 1, -1, -1, -1]).all()


def test_the_command(run, write):
    edges = write("edges.csv", TRIANGLES_CSV)
    rows = run("embed", edges, "--method", "local", "--from", "a", "--kappa", 0.2, "--kappa", 0.1).rows
    expected = suffuse.local_eigenvectors(edges, "a", kappa=[0.2, 0.1]).vectors
    np.testing.assert_allclose([[float(row["x0"]), float(row["x1"])] for row in rows], expected)
    assert "--from" in run("embed", edges, "--method", "local").err
