from itertools import islice

import numpy as np
import oracles
import pytest
from hypothesis import given
from hypothesis import strategies as st
from samples import (
    ENDS,
    ENDS_CSV,
    TRIANGLES,
    TRIANGLES_CSV,
    clique,
    first_labels,
    graph_of,
    large_planted,
    matrices,
    planted,
)

import suffuse
from suffuse.learn.methods.adadif import alternate
from suffuse.learn.metrics import area_under_roc
from suffuse.learn.settings import METHODS


@pytest.fixture(scope="module")
def corrupted():
    graph, truth = large_planted(2000, 4)
    return graph, truth, {node: int(truth[node] + (node < 40)) % 4 for node in range(400)}


@pytest.mark.parametrize("method", ["left-out", "sampled"])
def test_rare_class_in_an_audit(method):
    graph = graph_of([*clique(range(6)), *clique(range(6, 12)), (5, 6)])
    labels = {node: "XY"[node // 6] for node in range(12)} | {2: "Y", 11: "Z"}
    options = {"fraction": 0.4} if method == "sampled" else {}
    table = suffuse.audit(graph, labels, method=method, **options).to_frame()
    assert table.columns == ["node", "label", "suggested", "suspicion", "status"]
    assert table.row(0)[:3] == (2, "Y", "X")
    assert table.row(-1) == (11, "Z", None, None, "unassessed")


@pytest.mark.parametrize("method", ["left-out", "sampled"])
def test_flipped_labels_rank_first(corrupted, method):
    graph, truth, labels = corrupted
    table = suffuse.audit(graph, labels, method=method).to_frame()
    wrong = table["node"].to_numpy() < 40
    assert area_under_roc(table["suspicion"].to_numpy(), wrong) > 0.97
    assert (table["suggested"].to_numpy() == truth[table["node"]])[wrong].mean() > 0.9


def test_suspicion_starts_from_a_dense_walk_without_the_label(monkeypatch):
    monkeypatch.setattr("suffuse.learn.trust.audit._RIDGE", 1e9)
    matrix, truth = planted(inside=0.4)
    table = suffuse.audit(matrix, first_labels(truth, 12)).to_frame().sort("node")
    for node in range(12):
        groups = [[other for other in range(column, 12, 3) if other != node] for column in range(3)]
        scores = [
            oracles.landing_probabilities(matrix, group, 32)[node] @ 0.99 ** np.arange(32) for group in groups
        ]
        assert table["suspicion"][node] == pytest.approx(1 - scores[node % 3] / sum(scores), abs=1e-3)


def test_sampling_finds_a_wrong_patch():
    edges = [*clique(range(30)), *clique(range(30, 60)), *clique(range(60, 66)), (0, 30)]
    edges = [(*edge, 20.0 if edge[0] >= 60 else 1.0) for edge in edges + [(60 + i % 6, i) for i in range(30)]]
    labels = {node: "XY"[node >= 30] for node in range(66)}
    table = suffuse.audit(graph_of(edges), labels, method="sampled").to_frame()
    assert set(table["node"][:6]) == set(range(60, 66))
    with pytest.raises(suffuse.InputError, match="No draw reached"):
        suffuse.audit(graph_of(edges), labels, method="sampled", min_accuracy=1)


@pytest.mark.filterwarnings("ignore::suffuse.SuffuseWarning")
@given(matrices(), st.sampled_from(["left-out", "sampled"]), st.data())
def test_every_label_gets_one_verdict(matrix, method, data):
    classes = st.one_of(st.sampled_from("XYZ"), st.just("XY"))
    labels = data.draw(st.dictionaries(st.integers(0, len(matrix) - 1), classes, min_size=1)) | {99: "X"}
    table = suffuse.audit(
        matrix, {node: list(each) for node, each in labels.items()}, method=method
    ).to_frame()
    assert sorted(table["node", "label"].rows()) == sorted(
        (node, one) for node in labels for one in labels[node]
    )
    assert table["suspicion"].is_sorted(descending=True, nulls_last=True)
    assert (table["suspicion"].is_null() == (table["status"] == "unassessed")).all()


def test_robust_objective_never_rises_and_its_weights_are_optimal():
    rng = np.random.default_rng(0)
    walks, targets = rng.random((3, 5, 40)), rng.random((3, 40)) ** 4
    rounds = list(islice(alternate(walks, targets, 0.1, 0.8), 30))
    assert np.diff([each.objective for each in rounds]).max() < 1e-9
    assert 0 < np.count_nonzero(rounds[-1].outlying) < 20
    ridge = np.sqrt(0.1 * (walks**2).sum(axis=2).mean()) * np.eye(5)
    expected = oracles.least_norm_on_simplex(np.vstack([(walks[0] - targets[0]).T, ridge]))
    np.testing.assert_allclose(rounds[0].weights[0], expected, atol=1e-6)


def test_dropped_labels_are_reported_and_stay_given():
    graph, truth = large_planted(2000, 4, inside=0.95)
    labels = {node: int(truth[node] + (node < 40)) % 4 for node in range(400)}
    result = suffuse.classify(graph, labels, method="adadif", drop_suspects=True)
    assert result.outliers == sorted(suffuse.audit(graph, labels).suspects)
    assert len(result.outliers) > 20
    assert max(result.outliers) < 40
    assert result.to_frame()["label"][:400].to_list() == list(labels.values())


def test_robust_scores_diffuse_all_but_the_outliers():
    matrix, truth = planted()
    result = suffuse.classify(matrix, first_labels(truth, 60) | {0: 1, 1: 2}, method="robust", quantile=0.1)
    assert result.outliers[:2] == [0, 1]
    assert len(result.outliers) < 6
    for label in range(3):
        kept = np.setdiff1d(np.arange(label, 60, 3), result.outliers)
        expected = oracles.landing_probabilities(matrix, kept, 50) @ result.step_weights[label]
        np.testing.assert_allclose(result.scores[:, label], expected, rtol=1e-4)


@pytest.mark.parametrize("method", [method for method in METHODS if method != "auto"])
@pytest.mark.parametrize("node", [1, 50])
def test_shares_sum_to_the_scores(method, node):
    matrix, truth = planted(weighted=True)
    result = suffuse.classify(matrix, first_labels(truth, 15), method=method)
    table = result.explain(node)
    sums = np.bincount(table["label"], table["share"], 3)
    np.testing.assert_allclose(sums, result.scores[node], rtol=1e-4)
    assert table["share"].is_sorted(descending=True)


def test_a_share_is_that_labels_own_diffusion():
    matrix, truth = planted(weighted=True)
    result = suffuse.classify(matrix, first_labels(truth, 15), method="adadif")
    for node, label, _, share, _ in result.explain(50).iter_rows():
        expected = oracles.landing_probabilities(matrix, [node], 20)[50] @ result.step_weights[label] / 5
        assert share == pytest.approx(expected)


def test_nothing_to_explain():
    result = suffuse.classify(graph_of([*TRIANGLES, ("x", "y")]), ENDS)
    with pytest.warns(suffuse.SuffuseWarning, match="nothing to explain"):
        assert result.explain("x").is_empty()


def test_commands(run, write):
    files = write("edges.csv", TRIANGLES_CSV), write("labels.csv", ENDS_CSV)
    rows = run("explain", *files, "--node", "b").rows
    assert [(row["node"], row["label"], row["distance"]) for row in rows] == [
        ("a", "X", "1"),
        ("f", "Y", "3"),
    ]
    assert run("explain", *files, "--node", "typo").status == 2
    assert [row["status"] for row in run("audit", *files).rows] == ["unassessed"] * 2
