import numpy as np
import oracles
import polars as pl
import pytest
import scipy.sparse as sp
from samples import first_labels, labels_of, large_planted, planted
from scipy.optimize import minimize
from scipy.special import log_softmax

import suffuse
from suffuse.dataset.classes import Classes
from suffuse.dataset.dataset import Dataset
from suffuse.engine.fitting.logistic import fit_softmax
from suffuse.engine.fitting.ridge import fit_ridge
from suffuse.learn import left_out
from suffuse.learn.folds import Folds


def accuracy(result, truth, shown):
    return (result.scores.argmax(axis=1) == truth)[shown:].mean()


@pytest.mark.parametrize("weighted", [False, True])
def test_left_out_densities_match_walks_without_each_label(weighted):
    matrix, truth = planted(weighted=weighted)
    labelled = Classes.from_pairs(np.arange(12), truth[:12], 3)
    found = left_out.leave_out(
        Dataset(suffuse.Graph.from_scipy(matrix).operator, labelled), np.eye(5)[:, :, None], None
    )
    for row in range(12):
        for column in range(3):
            others = [other for other in range(column, 12, 3) if other != row]
            expected = (
                oracles.landing_probabilities(matrix, others, 5)[row]
                / matrix[row].sum()
                * matrix[matrix > 0].mean()
            )
            np.testing.assert_allclose(found[:, row, column], expected, rtol=1e-3, atol=1e-9)


def test_folds_never_see_their_own_labels():
    pairs = sp.block_diag([[[0, 1], [1, 0]]] * 200)
    labelled = Classes.from_pairs(np.arange(0, 400, 2), np.arange(200) % 2, 2)
    found = left_out.leave_out(
        Dataset(suffuse.Graph.from_scipy(pairs).operator, labelled),
        np.eye(4)[:, :, None],
        Folds.deal(labelled.strata, 10, np.random.default_rng(0)).until(50),
    )
    assert found.shape == (4, 60, 2)
    assert not found.any()


def test_ridge_leaves_rows_out_exactly(monkeypatch):
    monkeypatch.setattr("suffuse.engine.fitting.ridge._PENALTIES", (3.0,))
    inputs, targets = np.random.default_rng(0).normal(size=(2, 30, 4))
    without = fit_ridge(inputs[1:], targets[1:])[0]
    design = np.column_stack([inputs[1:], np.ones(29)])
    expected = np.linalg.solve(design.T @ design + np.diag([3, 3, 3, 3, 0]), design.T @ targets[1:])
    np.testing.assert_allclose(without.predict(inputs), np.column_stack([inputs, np.ones(30)]) @ expected)
    recentred = without.predict(inputs[:1])[0] + targets.mean(axis=0) - targets[1:].mean(axis=0)
    np.testing.assert_allclose(fit_ridge(inputs, targets)[1][0], recentred)


def test_softmax_matches_a_general_optimiser():
    rng = np.random.default_rng(0)
    truth = np.eye(4)[rng.integers(4, size=300)]
    features, start = rng.normal(size=(3, 300, 4)) + truth, np.array([1.0, 0, 0])

    def optimum(rows):
        def loss(weights):
            return (weights - start) @ (weights - start) - (truth * log_softmax(features.T @ weights, 0).T)[
                rows
            ].sum()

        return minimize(loss, start).x

    fit = fit_softmax(features, truth, start, np.full(3, 2.0))
    np.testing.assert_allclose(fit.weights, optimum(slice(None)), atol=0.02)
    np.testing.assert_allclose(
        fit.left_out[0] - fit.weights, optimum(slice(1, None)) - optimum(slice(None)), atol=1e-3
    )


def test_with_few_labels_on_a_dense_graph_auto_is_adadif():
    matrix, truth = planted(inside=0.3)
    auto, adadif = (
        suffuse.classify(matrix, first_labels(truth, 6), method=name) for name in ("auto", "adadif")
    )
    assert auto.trust == 0
    np.testing.assert_allclose(
        auto.scores, adadif.scores / adadif.scores.sum(axis=1, keepdims=True), atol=1e-6
    )


@pytest.mark.filterwarnings("ignore:The labelled nodes are unlike")  # The ring joins the first nodes.
def test_auto_learns_that_unlike_nodes_attract():
    matrix, truth = planted(600, 3, inside=0, across=0.03)
    auto, adadif = (
        suffuse.classify(matrix, first_labels(truth, 150), method=name) for name in ("auto", "adadif")
    )
    assert accuracy(auto, truth, 150) > 0.8 > 0.6 > accuracy(adadif, truth, 150)
    np.testing.assert_allclose(auto.scores.sum(axis=1), 1, rtol=1e-5)


def test_auto_walks_further_than_adadif_where_that_pays():
    graph, truth = large_planted(120_000, 16, degree=20, inside=0.7)
    one, two = (suffuse.classify(graph, first_labels(truth, 1200), threads=threads) for threads in (1, 2))
    assert accuracy(one, truth, 1200) > 0.99
    np.testing.assert_array_equal(one.scores, two.scores)


@pytest.mark.filterwarnings("ignore:The graph says little")
def test_balanced_favours_rare_classes():
    graph, blocks = large_planted(4000, 8, degree=8, inside=0.3)
    truth = (blocks == 0).astype(int)
    plain, balanced = (
        suffuse.classify(graph, first_labels(truth, 800), balanced=each) for each in (False, True)
    )
    assert accuracy(plain, truth, 800) > 0.86
    assert (
        balanced.scores.argmax(axis=1)[truth == 1].mean()
        > 0.1 + plain.scores.argmax(axis=1)[truth == 1].mean()
    )


@pytest.mark.parametrize("options", [{}, {"drop_suspects": True}, {"method": "robust"}])
def test_random_labels_leak_nothing_and_get_a_warning(options):
    graph, _ = large_planted(3000, 3)
    labels = first_labels(np.random.default_rng(0).integers(3, size=3000), 900)
    with pytest.warns(suffuse.SuffuseWarning, match="says little"):
        assert (result := suffuse.classify(graph, labels, **options)).estimate.accuracy < 0.4
    assert result.to_frame()["confidence"][900:].mean() < result.estimate.baseline + 0.05


@pytest.mark.parametrize("method", ["auto", "adadif"])
def test_confidence_is_calibrated_and_abstaining_pays(method):
    graph, truth = large_planted(8000, 4, degree=6, inside=0.55)
    result = suffuse.classify(graph, first_labels(truth, 1200), method=method, min_confidence=0.7)
    table = result.to_frame().with_columns(right=result.scores.argmax(axis=1) == truth)[1200:]
    sure, unsure = table.filter(status="predicted"), table.filter(status="uncertain")
    for part in (sure, unsure):
        assert part["right"].mean() == pytest.approx(part["confidence"].mean(), abs=0.05)
    assert unsure["label"].is_null().all()
    assert unsure["confidence"].max() <= 0.7 <= sure["confidence"].min()
    assert result.estimate.accuracy == pytest.approx(table["right"].mean(), abs=0.05)


def test_each_node_gets_its_own_number_of_labels():
    graph, blocks = large_planted(1500, 3)
    sets = [["X"], ["X", "Y"], ["Y", "Z", "W"]]
    table = suffuse.classify(graph, {node: sets[blocks[node]] for node in range(300)}).to_frame()
    found = table.group_by("node").agg("label")
    assert np.mean([set(labels) == set(sets[blocks[node]]) for node, labels in found.iter_rows()]) > 0.95


@pytest.mark.filterwarnings("ignore:The labelled nodes are unlike")  # The ring joins the first nodes.
def test_tuning_auto_tunes_its_diffusion():
    matrix, truth = planted()
    result = suffuse.classify(matrix, first_labels(truth, 30), tune=True, balanced=True, mode="dictionary")
    assert (result.method, result.parameters["mode"], result.parameters["balanced"]) == (
        "auto",
        "dictionary",
        True,
    )
    assert np.mean(np.array(list(labels_of(result).values())) == truth) > 0.9


@pytest.mark.parametrize(("name", "share", "least"), [("wikipedia", 0.1, 0.46), ("chameleon", 0.2, 0.52)])
def test_auto_on_real_graphs(shared, name, share, least):
    files = [shared / "data" / name / f"{part}.tsv.gz" for part in ("edges", "labels")]
    table = suffuse.evaluate(*files, method=["auto", "adadif"], fraction=share, trials=1)
    assert table.select(pl.col("micro_f1") > least).to_series().to_list() == [True, False]


def test_a_few_labels_that_are_all_right_do_not_make_it_certain():
    matrix, truth = planted(inside=0.6, across=0.01)
    assert suffuse.classify(matrix, first_labels(truth, 30)).evidence["source"].to_list() == ["diffusion"]
