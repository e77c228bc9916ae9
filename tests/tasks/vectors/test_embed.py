from pathlib import Path

import networkx as nx
import numpy as np
import polars as pl
import pytest
from hypothesis import given
from hypothesis import strategies as st
from samples import TRIANGLES, TRIANGLES_CSV, graph_of, large_planted, matrices, planted
from scipy.optimize import minimize
from sklearn.linear_model import LogisticRegression

import suffuse
from suffuse.features.factors import log_factors
from suffuse.tasks.vectors.ase import fit_simplex_svm
from suffuse.tasks.vectors.maps import flatten


def test_raw_ase_is_the_best_low_rank_approximation():
    matrix = planted(weighted=True)[0]
    result = suffuse.embed(matrix, dim=8, raw=True)
    lazy = (np.eye(120) + matrix / np.sqrt(np.outer(matrix.sum(axis=0), matrix.sum(axis=0)))) / 2
    values, vectors = np.linalg.eigh(
        sum(w * np.linalg.matrix_power(lazy, k) for k, w in enumerate(result.step_weights, 1))
    )
    np.testing.assert_allclose(
        result.vectors @ result.vectors.T, vectors[:, -8:] * values[-8:] @ vectors[:, -8:].T, atol=1e-9
    )
    assert result.step_weights.sum() == pytest.approx(1)


def test_log_factors_match_a_dense_svd():
    matrix = planted(inside=0.6, weighted=True)[0]
    similarity = np.log1p(matrix * matrix.sum() / np.outer(matrix.sum(axis=0), matrix.sum(axis=0)))
    left, values, _ = np.linalg.svd(similarity / similarity[matrix > 0].mean())
    factors = log_factors(suffuse.Graph.from_scipy(matrix).adjacency, 3, np.random.default_rng(0))
    np.testing.assert_allclose(factors @ factors.T, left[:, :3] * values[:3] @ left[:, :3].T, atol=2e-3)


def test_simplex_svm_matches_a_general_solver():
    rng = np.random.default_rng(0)
    signs = np.repeat([1.0, -1.0], 100)
    features = rng.normal(size=(200, 4)) + signs[:, None] * [0.1, 0.8, 0.6, -0.3]

    def loss(weights):
        return (
            np.maximum(0, 1 - signs * (features @ weights) / np.abs(features).mean()).mean()
            + 0.01 * weights @ weights
        )

    best = minimize(
        loss, np.full(4, 0.25), bounds=[(0, 1)] * 4, constraints={"type": "eq", "fun": lambda w: w.sum() - 1}
    )
    assert loss(fit_simplex_svm(features * 1e-3, signs, 0.01)) <= best.fun + 1e-4


@pytest.mark.parametrize(
    "options", [{}, {"transform": "log"}, {"transform": "linear"}, {"method": "spectral"}]
)
def test_vectors_work_as_they_are_whatever_the_threads(options):
    graph, truth = large_planted(3000, 4)
    one, other = (suffuse.embed(graph, dim=16, threads=threads, **options).vectors for threads in (1, 2))
    assert one.tobytes() == other.tobytes()
    assert LogisticRegression().fit(one[:200], truth[:200]).score(one[200:], truth[200:]) > 0.9


@pytest.mark.filterwarnings("ignore:The graph fills")
@given(matrices(), st.integers(1, 15), st.sampled_from(["auto", "log"]))
def test_any_graph_gets_finite_rows(matrix, dim, transform):
    vectors = suffuse.embed(matrix, dim=dim, transform=transform).vectors
    assert vectors.shape == (len(matrix), dim)
    assert np.isfinite(vectors).all()
    assert not vectors[~matrix.any(axis=0)].any()


@pytest.mark.parametrize("graph", [nx.star_graph(30), nx.complete_graph(30), nx.cycle_graph(40)])
def test_repeated_eigenvalues_give_the_same_bytes(graph):
    assert suffuse.embed(graph, dim=5).vectors.tobytes() == suffuse.embed(graph, dim=5).vectors.tobytes()


def test_too_few_nodes_are_padded():
    with pytest.warns(suffuse.SuffuseWarning, match="only 5 of the 100"):
        assert not suffuse.embed(graph_of(TRIANGLES)).vectors[:, 5:].any()


def test_components_do_not_fill_the_embedding():
    rows = suffuse.embed(graph_of(TRIANGLES + [(f"p{i}", f"q{i}") for i in range(40)]), dim=4).vectors
    distances = np.linalg.norm(rows[:6, None] - rows[:6], axis=2)
    assert max(distances[:3, :3].max(), distances[3:, 3:].max()) < distances[:2, 4:].min()
    assert distances[:3, :3].mean() < distances[:3, 3:].min()


def test_a_saved_embedding_places_new_nodes(run, write, tmp_path):
    run("embed", write("edges.csv", TRIANGLES_CSV), "--dim", 3, "-o", saved := tmp_path / "saved.npz")
    run(
        "embed", write("new.csv", "g,a\ng,b\nh,g\n"), "--extend", saved, "-o", grown := tmp_path / "grown.npz"
    )
    before, after = suffuse.load_embedding(saved), suffuse.load_embedding(grown)
    np.testing.assert_array_equal(after.vectors[:6], before.vectors)
    np.testing.assert_allclose(after.vectors[6:], [before.vectors[:2].mean(axis=0)] * 2, atol=1e-6)
    assert {row["node"] for row in run("similar", grown, "--to", "g", "--top", 3).rows} == {"a", "b", "h"}


def test_a_version_1_embedding_opens():
    embedding = suffuse.load_embedding(Path(__file__).parents[2] / "fixtures" / "embedding-v1.npz")
    assert (embedding.nodes, embedding.vectors.shape, embedding.codes.shape) == (
        list("abcdef"),
        (6, 3),
        (6, 1),
    )
    assert embedding.similar("a")["node"][0] == "b"


def test_word2vec_text(tmp_path):
    (embedding := suffuse.embed(graph_of(TRIANGLES), dim=2)).save(path := tmp_path / "out.vec")
    head, *lines = (line.split(" ") for line in path.read_text().splitlines())
    assert (head, [line[0] for line in lines]) == (["6", "2"], embedding.nodes)
    np.testing.assert_array_equal(np.float32([line[1:] for line in lines]), embedding.vectors)
    with pytest.raises(suffuse.InputError, match="'a b'"):
        suffuse.embed(graph_of([("a b", "c"), ("c", "d")]), dim=1).save(path)


def test_codes_keep_neighbours_and_count_bits():
    graph, truth = large_planted(1000, 4, inside=0.9)
    embedding = suffuse.embed(graph, dim=8, bits=128)
    near = embedding.similar(0)
    assert (truth[near["node"]] == truth[0]).all()
    codes = [int(code, 16) for code in embedding.to_frame()["code"]]
    assert (
        near["similarity"].to_list()
        == sorted((1 - (code ^ codes[0]).bit_count() / 64 for code in codes[1:]), reverse=True)[:10]
    )


def test_partition():
    table = suffuse.embed(graph_of(TRIANGLES), dim=1).partition(graph_of(TRIANGLES), 2)
    assert table.equals(
        pl.DataFrame({"node": list("abcdef"), "cluster": [0, 0, 0, 1, 1, 1], "conductance": [1 / 7] * 6})
    )


def test_a_map_keeps_neighbours_as_well_as_scikit_learn_does():
    from sklearn.datasets import load_digits
    from sklearn.manifold import TSNE, trustworthiness

    images = load_digits().data[:300]
    theirs = trustworthiness(images, TSNE(max_iter=500, random_state=0).fit_transform(images))
    assert trustworthiness(images, flatten(images)) > theirs - 0.01
