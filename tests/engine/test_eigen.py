import networkx as nx
import numpy as np
import pytest
import scipy.sparse as sp
from hypothesis import given
from samples import large_planted, matrices, path_graph, planted

import suffuse
from suffuse.engine import eigen


def check(graph, k, tol=1e-3, **options):
    matrix = suffuse.Graph.from_networkx(graph).to_scipy().toarray() if isinstance(graph, nx.Graph) else graph
    roots = np.sqrt(np.where(matrix.any(axis=0), matrix.sum(axis=0), 1))
    normalised = matrix / roots / roots[:, None]
    values, vectors = suffuse.eigenpairs(matrix, k, tol=tol, **options)
    np.testing.assert_allclose(values, np.linalg.eigvalsh(normalised)[::-1][:k], atol=tol)
    assert np.linalg.norm(normalised @ vectors - vectors * values, axis=0).max() <= 1.01 * tol
    np.testing.assert_allclose(vectors.T @ vectors, np.eye(k), atol=1e-4)


@given(matrices())
def test_tiny_graphs(matrix):
    check(matrix, len(matrix), 1e-9)
    check(matrix, len(matrix) // 2, 1e-9)


@pytest.mark.parametrize(
    "graph",
    [
        planted(700, weighted=True)[0],
        nx.grid_2d_graph(25, 30),
        nx.cycle_graph(600),
        nx.star_graph(600),
        nx.complete_graph(400),
        nx.complete_bipartite_graph(200, 300),
        nx.hypercube_graph(9),
        nx.balanced_tree(3, 6),
        nx.ring_of_cliques(60, 10),
        nx.barbell_graph(200, 100),
        nx.disjoint_union_all(
            [nx.gnm_random_graph(200, 500, seed=1)] * 3 + [nx.empty_graph(5), nx.path_graph(2)]
        ),
        nx.disjoint_union_all([nx.path_graph(2)] * 300),
    ],
)
@pytest.mark.parametrize(("k", "tol"), [(2, 1e-3), (20, 1e-3), (20, 1e-8)])
def test_hard_spectra(graph, k, tol):
    check(graph, k, tol)


@pytest.mark.parametrize("k", [6, 100])
def test_a_long_path(k):
    values = suffuse.eigenpairs(path_graph(1500), k)[0]
    np.testing.assert_allclose(1 - values, 1 - np.cos(np.pi * np.arange(k) / 1499), rtol=0.01, atol=1e-6)


def test_a_warm_start_saves_filtering(monkeypatch):
    graph = large_planted(3000, 8)[0]
    values, vectors = suffuse.eigenpairs(graph, 8, tol=1e-4)
    monkeypatch.setattr(eigen._Subspace, "filter", lambda *_: pytest.fail("filtered"))
    np.testing.assert_allclose(suffuse.eigenpairs(graph, 8, start=vectors)[0], values, atol=1e-5)


def test_stopping_short_warns(monkeypatch):
    monkeypatch.setattr(eigen, "MAX_PRODUCTS", 20)
    with pytest.warns(suffuse.SuffuseWarning, match="stopped short"):
        suffuse.eigenpairs(sp.eye_array(5000, k=1), 4)
