"""Attributes as evidence, and what a result offers beside its table."""

import numpy as np
import pandas as pd
import polars as pl
import pytest
import scipy.sparse as sp
from hypothesis import given, settings
from hypothesis import strategies as st
from samples import first_labels, large_planted, matrices, planted

import suffuse
from suffuse.dataset.building import build_dataset
from suffuse.dataset.inputs import Inputs
from suffuse.engine.fitting.ridge import fit_kernel_ridge
from suffuse.estimators import DiffusionClassifier
from suffuse.features import attributes as names
from suffuse.learn.settings import Settings


def noisy_vectors(truth, signal, width=8, seed=0):
    rng = np.random.default_rng(seed)
    return rng.normal(size=(len(truth), width)) + signal * np.eye(width)[truth]


def accuracy(result, truth, skip):
    return (result.to_frame()["label"].to_numpy() == truth)[skip:].mean()


def test_views_match_their_dense_formulas():
    matrix, truth = planted(40, weighted=True)
    data = build_dataset(
        Inputs(graph=matrix, attributes=noisy_vectors(truth, 1), needs_labels=False), Settings()
    )
    features = names.AttributeFeature.fit(data).at(data, np.arange(40))
    own, mean = features[names.OWN], matrix / matrix.sum(axis=1, keepdims=True)
    np.testing.assert_allclose(features[names.SECOND_HOP], mean @ mean @ own, atol=1e-5)
    roots = np.sqrt(1 + features["degree"])
    for name, damping in names.DAMPINGS.items():
        exact = (1 - damping) * np.linalg.solve(np.eye(40) - damping * mean, own / roots)
        assert np.linalg.norm(features[name] - exact) < 0.02 * np.linalg.norm(own / roots)


def test_kernel_ridge_leaves_each_row_out_exactly():
    rng = np.random.default_rng(0)
    inputs = rng.normal(size=(25, 3))
    targets = np.sin(inputs[:, :2])
    model, left_out = fit_kernel_ridge(inputs, targets)
    kernel = np.exp(-model.sharpness * ((inputs[:, None] - inputs) ** 2).sum(axis=2))
    mean = targets.mean(axis=0)
    expected = mean + kernel[0, 1:] @ np.linalg.solve(kernel[1:, 1:] + 0.1 * np.eye(24), targets[1:] - mean)
    np.testing.assert_allclose(left_out[0], expected, atol=1e-4)


def test_attributes_add_to_a_faint_graph_and_the_result_says_so():
    graph, truth = large_planted(1200, 4, degree=6, inside=0.45)
    labels = first_labels(truth, 120)
    alone = suffuse.classify(graph, labels)
    both = suffuse.classify(graph, labels, attributes=noisy_vectors(truth, 1.5))
    assert accuracy(both, truth, 120) > accuracy(alone, truth, 120) + 0.15
    assert both.estimate.without_attributes == pytest.approx(alone.estimate.accuracy, abs=0.04)
    assert both.estimate.expected_accuracy == pytest.approx(accuracy(both, truth, 120), abs=0.08)
    assert both.evidence["weight"].sum() == pytest.approx(1)
    assert both.evidence["source"][0] == "student"


def test_worthless_attributes_or_edges_do_no_harm():
    graph, truth = large_planted(1200, 4, degree=8, inside=0.6)
    labels = first_labels(truth, 120)
    noise = suffuse.classify(graph, labels, attributes=noisy_vectors(truth, 0))
    assert accuracy(noise, truth, 120) > accuracy(suffuse.classify(graph, labels), truth, 120) - 0.015
    vectors = noisy_vectors(truth, 2)
    shuffled = suffuse.classify(large_planted(1200, 4, inside=0)[0], labels, attributes=vectors)
    assert accuracy(shuffled, truth, 120) > (vectors[:, :4].argmax(axis=1) == truth).mean() - 0.05


def test_dense_labels_that_mean_nothing_are_not_found_predictable():
    graph, truth = large_planted(600, 5, degree=16, inside=0)
    with pytest.warns(suffuse.SuffuseWarning, match="says little"):
        assert suffuse.classify(graph, first_labels(truth, 400)).estimate.accuracy < 0.27


@pytest.mark.filterwarnings("ignore:Attribute .* alone predicts")
@pytest.mark.parametrize("n_labels", [2, 4, 40])
def test_a_row_with_no_edge_is_labelled_from_its_attributes(n_labels):
    matrix, truth = planted(80, 2, inside=0.5, across=0.0)
    colours = ["red", "blue"]
    table = pl.DataFrame({"node": [*range(80), 900, 901], "colour": colours * 41})
    result = suffuse.classify(matrix, first_labels(truth, n_labels), attributes=table)
    assert result.to_frame().tail(2).select("node", "label", "status").rows() == [
        (900, 0, "predicted"),
        (901, 1, "predicted"),
    ]
    assert accuracy(result, np.append(truth, [0, 1]), 0) == 1


def test_several_labels_a_node_gain_from_attributes():
    graph, truth = large_planted(800, 4, degree=6, inside=0.5)
    tagged = np.random.default_rng(1).random(800) < 0.4
    vectors = np.column_stack(
        [noisy_vectors(truth, 1), tagged + np.random.default_rng(2).normal(0, 0.4, 800)]
    )
    labels = {node: [int(truth[node]), *[9] * int(tagged[node])] for node in range(800)}
    table = suffuse.evaluate(graph, labels, attributes=vectors, method="auto", fraction=0.2, trials=1)
    assert table["attributes"].to_list() == [True, False]
    assert table["micro_f1"][0] > table["micro_f1"][1] + 0.08


def test_audit_finds_wrong_labels_by_their_attributes():
    graph, truth = large_planted(400, 3, inside=0)
    labels = first_labels(truth, 200) | {5: 0, 7: 2}
    assert set(suffuse.audit(graph, labels, attributes=noisy_vectors(truth, 5)).to_frame()["node"][:2]) == {
        5,
        7,
    }


def test_the_estimator_takes_rows_in_the_order_of_its_samples():
    graph, truth = large_planted(300, 3, inside=0.2)
    y, vectors = np.where(np.arange(300) < 60, truth, -1), noisy_vectors(truth, 3)
    for attributes in (vectors, pd.DataFrame(vectors, index=range(500, 800)).add_prefix("x")):
        model = DiffusionClassifier("precomputed").fit(graph.to_scipy(), y, attributes=attributes)
        assert (model.transduction_ == truth).mean() > 0.9


@pytest.mark.filterwarnings("ignore::suffuse.SuffuseWarning")
@settings(max_examples=25)
@given(matrices(), st.integers(0, 99), st.booleans())
def test_probabilities_agree_with_the_table(matrix, seed, described):
    rng, n = np.random.default_rng(seed), len(matrix)
    labels = {0: 0, 1: 1} | {
        int(node): int(rng.integers(3)) for node in rng.integers(2, n + 1, n // 2) if node < n
    }
    result = suffuse.classify(matrix, labels, attributes=rng.normal(size=(n, 2)) if described else None)
    table, chances = result.to_frame(), result.probabilities
    made = (table["status"] == "predicted").to_numpy()
    np.testing.assert_allclose(chances.sum(axis=1), table["status"] != "unreachable", atol=1e-6)
    stated = made & table["confidence"].is_not_null().to_numpy()
    np.testing.assert_allclose(chances.max(axis=1)[stated], table["confidence"].filter(stated), atol=1e-5)
    assert (
        np.array(result.classes)[chances.argmax(axis=1)][made].tolist()
        == table["label"].filter(made).to_list()
    )
    assert not (described and "unreachable" in table["status"])


@pytest.mark.parametrize("method", ["auto", "adadif", "harmonic"])
def test_a_labelled_row_holds_what_the_others_say(method):
    matrix, truth = planted(inside=0.4)
    result = suffuse.classify(matrix, first_labels(truth, 30) | {0: 1, 60: 7}, method=method)
    assert result.probabilities[[0, 60]].argmax(axis=1).tolist() == [0, 0]


@pytest.mark.parametrize("library", [pd, pl])
def test_join_keeps_the_users_table(library):
    edges = pl.DataFrame({"source": ["1", "2", "4"], "target": ["2", "3", "5"]})
    own = library.DataFrame({"status": list("wxyz"), "id": [3, 77, 4, 3]})
    if library is pd:
        own.index = [9, 8, 7, 6]
    found = suffuse.classify(edges, {1: 10, 5: 20}).join(own, probabilities=True)
    assert type(found) is type(own)
    assert list(found.columns) == [
        "status",
        "id",
        "predicted",
        "confidence",
        "status_2",
        "probability_10",
        "probability_20",
    ]
    assert found[["status", "id"]].equals(own)
    assert found["predicted"].to_list() == [10, None, 20, 10]


def test_threads_and_the_kind_of_matrix_change_nothing():
    graph, truth = large_planted(300, 3)
    counts = np.random.default_rng(0).poisson(0.02 + 0.1 * (np.arange(300) % 3 == truth[:, None]))
    one = suffuse.classify(graph, first_labels(truth, 60), attributes=counts, threads=1)
    other = suffuse.classify(graph, first_labels(truth, 60), attributes=sp.coo_matrix(counts), threads=3)
    assert one.to_frame().equals(other.to_frame())


@pytest.mark.slow
@pytest.mark.parametrize(("name", "least"), [("cora", 0.83), ("citeseer", 0.71)])
def test_citation_graphs(shared, name, least):
    folder = shared / "data" / "attributed" / name
    nodes = pl.read_csv(folder / "nodes.csv.gz")
    matrix = sp.coo_array(sp.load_npz(folder / "attributes.npz"))
    ends = pl.read_csv(folder / "edges.csv.gz").to_numpy().T
    graph = sp.coo_array((np.ones(ends.shape[1]), ends), shape=(len(nodes),) * 2)
    labels = nodes.drop_nulls().sample(fraction=0.1, seed=0)
    table = suffuse.classify(graph, labels, attributes=matrix).join(nodes).filter(status="predicted")
    assert (table["label"] == table["predicted"]).mean() > least
