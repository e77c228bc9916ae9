import numpy as np
import pytest
import scipy.sparse as sp
from hypothesis import given
from hypothesis import strategies as st
from samples import TRIANGLES, graph_of, matrices
from scipy.linalg import expm

import suffuse


@given(matrices(), st.booleans(), st.sampled_from([1e-3, 1e-10]), st.sampled_from([0.1, 0.85, 0.97]))
def test_scores_are_within_the_stated_tolerance(matrix, directed, tol, damping):
    matrix = np.triu(matrix) + np.diag(np.diag(matrix, -1), -1) if directed else matrix
    seeds, identity, degrees = np.zeros(len(matrix)), np.eye(len(matrix)), matrix.sum(axis=1)
    seeds[:2] = 0.25, 0.75
    walk = np.where(degrees > 0, matrix.T / np.where(degrees > 0, degrees, 1), seeds[:, None])
    graph = suffuse.Graph.from_scipy(matrix, directed=directed)
    pagerank = suffuse.rank(graph, {0: 1, 1: 3}, damping=damping, tol=tol).scores
    assert np.abs(pagerank - (1 - damping) * np.linalg.solve(identity - damping * walk, seeds)).sum() <= tol
    heat = suffuse.rank(graph, {0: 1, 1: 3}, method="heat", time=20 * damping, tol=tol).scores
    assert np.abs(heat - expm(20 * damping * (walk - identity)) @ seeds).sum() <= tol


def test_tolerance_does_not_grow_with_size():
    matrix = sp.coo_array(([1, 1], ([0, 1], [1, 2])), shape=(100_003, 100_003))
    np.testing.assert_allclose(
        suffuse.rank(matrix, 0, damping=0.85).scores[:3], [0.345, 0.459, 0.195], atol=5e-4
    )


def test_dangling_nodes(run, write):
    rows = run("rank", write("arcs.csv", "a,b\nb,c\n"), "--from", "b", "--directed").rows
    assert [(row["node"], round(float(row["score"]), 3)) for row in rows] == [
        ("b", 0.541),
        ("c", 0.459),
        ("a", 0),
    ]


def test_unknown_seed():
    with pytest.raises(suffuse.InputError, match="Unknown seed: 'typo'"):
        suffuse.rank(graph_of(TRIANGLES), ["a", "typo"])


def test_arcs_cannot_be_followed_once_merged():
    with pytest.raises(suffuse.InputError, match="built undirected"):
        suffuse.rank(graph_of(TRIANGLES), "a", directed=True)
