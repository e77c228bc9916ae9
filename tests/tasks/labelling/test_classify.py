import numpy as np
import oracles
import pandas as pd
import polars as pl
import pytest
import scipy.sparse as sp
from hypothesis import given
from hypothesis import strategies as st
from samples import (
    ENDS,
    TRIANGLES,
    clique,
    first_labels,
    graph_of,
    labels_of,
    large_planted,
    matrices,
    path_graph,
    planted,
)
from scipy.linalg import expm
from scipy.stats import rankdata

import suffuse
from suffuse.learn.methods.adadif import dictionary
from suffuse.learn.settings import METHODS

every_method = pytest.mark.parametrize("method", METHODS)


def assert_close(scores, expected, tolerance=1e-4):
    assert np.abs(scores - expected).max() <= tolerance * np.abs(expected).max()


def check_against_oracle(matrix, members_by_class, result, steps, smoothness, basis=None):
    labelled = np.unique(np.concatenate(members_by_class))
    basis = np.eye(steps) if basis is None else basis
    for column, members in enumerate(members_by_class):
        weights = result.step_weights[column]
        assert_close(
            result.scores[:, column], oracles.landing_probabilities(matrix, members, steps) @ weights
        )
        residuals = oracles.adadif_residuals(matrix, labelled, members, steps, smoothness)
        best = np.sum((residuals @ basis @ oracles.least_norm_on_simplex(residuals @ basis)) ** 2)
        assert np.sum((residuals @ weights) ** 2) == pytest.approx(best, rel=1e-6)


@pytest.mark.parametrize("weighted", [False, True])
@pytest.mark.parametrize(
    ("mode", "smoothness"), [("simplex", 15), ("simplex", 0.01), ("simplex", 1e4), ("dictionary", 15)]
)
def test_adadif_matches_dense_oracle(weighted, mode, smoothness):
    matrix, truth = planted(weighted=weighted)
    result = suffuse.classify(
        matrix, first_labels(truth, 14), method="adadif", mode=mode, smoothness=smoothness
    )
    members = [np.arange(start, 14, 3) for start in range(3)]
    check_against_oracle(
        matrix, members, result, 20, smoothness, dictionary(20) if mode == "dictionary" else None
    )


@pytest.mark.parametrize(("name", "steps", "smoothness"), [("cora", 20, 15), ("blogcatalog", 10, 5)])
def test_adadif_matches_oracle_on_real_graphs(shared, name, steps, smoothness):
    graph = suffuse.read_graph(shared / "data" / name / "edges.tsv.gz")
    labels = suffuse.read_labels(shared / "data" / name / "labels.tsv.gz")
    labels = labels.filter(pl.col("node").cast(int) % 10 == 0, pl.col("label").cast(int) < 5)
    result = suffuse.classify(
        graph, labels, label_format="pairs", method="adadif", steps=steps, smoothness=smoothness
    )
    members = [graph.ids.find(labels.filter(label=label)["node"]) for label in result.classes]
    check_against_oracle(graph.to_scipy(), members, result, steps, smoothness)


def test_unconstrained_mode_reaches_below_the_simplex():
    matrix, truth = planted()
    result = suffuse.classify(
        matrix, first_labels(truth, 15), method="adadif", mode="unconstrained", steps=5, ridge=1e-12
    )
    residuals = oracles.adadif_residuals(matrix, np.arange(15), np.arange(0, 15, 3), 5, 15)
    expected = np.linalg.solve(residuals.T @ residuals, np.ones(5))
    np.testing.assert_allclose(result.step_weights[0], expected / expected.sum(), rtol=1e-2)
    assert result.step_weights.min() < 0


@pytest.mark.parametrize("mode", ["simplex", "dictionary"])
@pytest.mark.parametrize("blocks", [0, 1, 3])
def test_walking_again_gives_the_same_scores(monkeypatch, mode, blocks):
    matrix, truth = planted()
    kept = suffuse.classify(matrix, first_labels(truth, 15), method="adadif", mode=mode, smoothness=1).scores
    monkeypatch.setattr("suffuse.engine.operator._KEPT_BYTES", blocks * 120 * 16)
    again = suffuse.classify(matrix, first_labels(truth, 15), method="adadif", mode=mode, smoothness=1).scores
    np.testing.assert_array_equal(again, kept)


@pytest.mark.parametrize("weighted", [False, True])
def test_fixed_diffusions_match_dense_oracles(weighted):
    matrix, truth = planted(weighted=weighted)
    labels, walk, identity = first_labels(truth, 10), oracles.walk_matrix(matrix), np.eye(len(matrix))
    indicator = oracles.seed_columns(len(matrix), labels)
    seeds = indicator / indicator.sum(axis=0)
    for damping in (0.3, 0.98, 0.9999):
        expected = (1 - damping) * np.linalg.solve(identity - damping * walk, seeds)
        assert_close(suffuse.classify(matrix, labels, method="ppr", damping=damping).scores, expected, 1e-5)
    for time in (0.1, 5, 300):
        assert_close(
            suffuse.classify(matrix, labels, method="heat", time=time).scores,
            expm(time * (walk - identity)) @ seeds,
            1e-5,
        )
    cut_short = (walk @ seeds + 0.5 * walk @ walk @ seeds) / 1.5
    assert_close(suffuse.classify(matrix, labels, method="ppr", damping=0.5, steps=2).scores, cut_short)
    laplacian = np.diag(matrix.sum(axis=0)) - matrix
    indicator[10:] = np.linalg.solve(laplacian[10:, 10:], matrix[10:, :10] @ indicator[:10])
    assert_close(suffuse.classify(matrix, labels, method="harmonic").scores, indicator, 1e-7)


@pytest.mark.parametrize("method", ["zhou", "andersen-lang", "joachims"])
def test_cut_diffusions_match_dense_solves(method):
    matrix, truth = planted()
    labels, degrees = first_labels(truth, 10), np.diag(matrix.sum(axis=0))
    seeds, alpha = oracles.seed_columns(len(matrix), labels), 1 / 0.99 - 1
    ties = np.diag(seeds.sum(axis=1)) if method == "joachims" else alpha * degrees
    expected = np.linalg.solve(
        degrees - matrix + ties, degrees @ seeds if method == "andersen-lang" else seeds
    )
    assert_close(suffuse.classify(matrix, labels, method=method).scores, expected, 1e-7)
    by_rank = rankdata(-expected, "min", axis=0).argmin(axis=1)
    assert list(labels_of(suffuse.classify(matrix, labels, method=method, rounding="rank")).values())[
        10:
    ] == list(by_rank[10:])
    if method == "zhou":
        pushed = suffuse.classify(matrix, labels, method=method, tau=1e-7).scores
        assert 0 <= (expected - pushed).min() <= (expected - pushed).max() <= 4 * 1.1e-7 / 0.01 / alpha
    if method == "joachims":
        np.testing.assert_allclose(expected.sum(axis=1), 1)


def test_harmonic_is_linear_on_a_long_path():
    scores = suffuse.classify(path_graph(1001), {0: "X", 1000: "Y"}, method="harmonic").scores
    np.testing.assert_allclose(scores[:, 1], np.linspace(0, 1, 1001), atol=1e-6)


@every_method
def test_no_path_to_a_label(method):
    result = suffuse.classify(graph_of([*TRIANGLES, ("x", "y")]), ENDS, method=method)
    table = result.to_frame()
    assert table["label"].to_list() == [*"XXXYYY", None, None]
    assert table["status"].to_list() == ["given", *["predicted"] * 4, "given", "unreachable", "unreachable"]
    assert table["confidence"].to_list() == [
        1,
        None,
        None,
        None,
        None,
        1,
        None,
        None,
    ]  # No label can be held out.
    assert np.isfinite(result.scores).all()
    assert not result.scores[6:].any()


@every_method
def test_the_walk_stops_short(method):
    assert (
        list(labels_of(suffuse.classify(path_graph(100), {0: "X", 99: "Y"}, method=method)).values())
        == ["X"] * 50 + ["Y"] * 50
    )


def test_rounding_noise_is_no_score():
    edges = [(i, i + 1, 0.1 + i % 7) for i in range(60)] + [(60, leaf, 0.3) for leaf in range(61, 3000)]
    result = suffuse.classify(graph_of(edges), {0: "X", 1: "Y"}, method="adadif")
    assert not result.scores[23:].any()
    assert result.probabilities[23:].max() == pytest.approx(0.5)


@every_method
@pytest.mark.parametrize("values", [(-1, 1), (10, 2_000_000), (False, True), (0.5, "half")])
def test_no_label_value_is_reserved(method, values):
    result = suffuse.classify(graph_of(TRIANGLES), dict(zip("af", values, strict=True)), method=method)
    assert list(labels_of(result).values()) == [values[0]] * 3 + [values[1]] * 3


def test_uneven_label_counts():
    bridges = [(i, 10 + (i + shift) % 10) for i in range(10) for shift in (0, 1)]
    graph = graph_of(clique(range(10)) + clique(range(10, 20)) + bridges)
    result = suffuse.classify(graph, dict.fromkeys(range(8), "X") | {10: "Y"}, method="adadif")
    assert list(labels_of(result).values()) == ["X"] * 10 + ["Y"] * 10


@every_method
@pytest.mark.parametrize("factor", [1e-12, 1e12])
def test_the_scale_of_weights_changes_nothing(method, factor):
    matrix, truth = planted(weighted=True)
    plain, scaled = (
        suffuse.classify(matrix * each, first_labels(truth, 12), method=method) for each in (1, factor)
    )
    assert labels_of(plain) == labels_of(scaled)


def test_weights_of_extreme_range():
    graph = graph_of([(*edge, 1e-200 if "a" in edge else 1.0) for edge in TRIANGLES] + [("f", "g", 1e-100)])
    result = suffuse.classify(graph, ENDS, method="adadif")
    assert np.isfinite(result.scores).all()
    np.testing.assert_allclose(result.scores.sum(axis=0), 1)


@pytest.mark.filterwarnings("ignore::suffuse.SuffuseWarning")
@given(matrices(), st.sampled_from(list(METHODS)), st.data())
def test_invariants_on_any_graph(matrix, method, data):
    classes = st.one_of(st.sampled_from("XYZ"), st.just(["X", "Y"]))
    labels = data.draw(st.dictionaries(st.integers(0, len(matrix) - 1), classes, min_size=1))
    before = matrix.copy()
    result = suffuse.classify(matrix, labels, method=method)
    components = sp.csgraph.connected_components(matrix)[1]
    table = result.to_frame()
    assert np.isfinite(result.scores).all()
    assert table["node"].unique(maintain_order=True).to_list() == list(range(len(matrix)))
    for (node,), rows in table.group_by("node"):
        if node in labels:
            assert set(rows["label"]) == set(labels[node])
            assert set(rows["status"]) == {"given"}
        elif components[node] in components[list(labels)]:
            assert set(rows["status"]) == {"predicted"}
            assert rows["confidence"].is_between(0, 1).all()
        else:
            assert rows.rows() == [(node, None, None, "unreachable")]
    np.testing.assert_array_equal(matrix, before)


def test_labels_in_every_form(write):
    graph = suffuse.read_graph(write("edges.csv", "1,2\n2,3\n3,4\n"))
    forms = [
        {1: "X", 4: "Y", 2: None},
        {"1": ["X"], "4": "Y"},
        pl.DataFrame({"label": ["X", "Y"], "node": [1, 4]}),
        pd.DataFrame([[1, "X"], [4, "Y"], [2, np.nan]]),
        pd.Series({1: "X", 4: "Y"}),
        write("labels.csv", "1,X\n2,\n4,Y\n"),
    ]
    for labels in forms:
        assert labels_of(suffuse.classify(graph, labels)) == {"1": "X", "2": "X", "3": "Y", "4": "Y"}


def test_a_labelled_node_in_no_edge_is_kept():
    with pytest.warns(suffuse.SuffuseWarning, match="1 labelled node not in any edge.*'ghost'"):
        result = suffuse.classify(graph_of(TRIANGLES), ENDS | {"ghost": "Z"})
    assert result.to_frame().row(-1) == ("ghost", "Z", 1.0, "given")
    assert result.scores.shape == (7, 3)
    assert result.nodes == [*"abcdef", "ghost"]


@pytest.mark.parametrize(
    ("labels", "options", "message"),
    [
        ({"A": "X"}, {}, "None of the labelled nodes.*'A'.*'a'"),
        ({}, {}, "no labels"),
        (["X", "Y"], {}, "mapping"),
        (ENDS, {"method": "magic"}, "method must be one of"),
        (ENDS, {"method": "ppr", "damping": 1}, "damping must lie"),
        (ENDS, {"method": "heat", "damping": 0.5}, "does not apply"),
        (ENDS, {"method": "adadif", "steps": 0}, "steps must be"),
        (ENDS, {"method": "adadif", "smoothness": float("nan")}, "smoothness must lie"),
        (ENDS, {"threads": 0}, "threads must be"),
    ],
)
def test_bad_arguments(labels, options, message):
    with pytest.raises(suffuse.InputError, match=message):
        suffuse.classify(graph_of(TRIANGLES), labels, **options)


def test_as_many_classes_as_nodes_is_refused():
    n = 400_000
    with pytest.raises(suffuse.InputError, match=r"400,000 classes .* needs about .* GB.*hold ids"):
        suffuse.classify(sp.eye_array(n, k=1), pl.DataFrame({"node": np.arange(n), "label": np.arange(n)}))


def test_tuning_beats_poor_defaults_and_respects_given_values():
    graph, truth = large_planted(20_000, 16, degree=20, inside=0.7)
    labels = first_labels(truth, 400)
    plain, tuned = (suffuse.classify(graph, labels, method="adadif", tune=tune) for tune in (False, True))
    assert (tuned.scores.argmax(axis=1) == truth).mean() > 0.05 + (
        plain.scores.argmax(axis=1) == truth
    ).mean()
    assert suffuse.classify(graph, labels, method="heat", tune=True).parameters["time"] > 5
    assert suffuse.classify(graph, labels, method="ppr", damping=0.5, tune=True).parameters["damping"] == 0.5
