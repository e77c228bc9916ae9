"""One class, rare classes, base rates, and the further labels of a multi-label job."""

import numpy as np
import polars as pl
import pytest
from samples import ENDS, ENDS_CSV, TRIANGLES, TRIANGLES_CSV, first_labels, graph_of, large_planted
from sklearn.metrics import average_precision_score, precision_score, recall_score, roc_auc_score

import suffuse
from suffuse.learn.metrics import ClassFigures


@pytest.fixture(scope="module")
def rare():
    graph, blocks = large_planted(6000, 10, degree=8, inside=0.45)
    return graph, 1 * (blocks == 0)


def labels_by_count(truth, common, scarce):
    rows = np.append(np.flatnonzero(truth == 0)[:common], np.flatnonzero(truth == 1)[:scarce])
    return dict(zip(rows.tolist(), truth[rows].tolist(), strict=True))


def test_one_class_claims_nothing(run, write):
    with pytest.warns(suffuse.SuffuseWarning, match="use find"):
        result = suffuse.classify(graph_of(TRIANGLES), {"a": "X", "b": "X"})
    assert result.estimate is None
    assert result.to_frame().filter(status="predicted")["confidence"].is_null().all()
    done = run("classify", write("e.csv", TRIANGLES_CSV), write("l.csv", "a,X\nb,X\n"))
    assert (done.status, "accuracy" in done.err, "find" in done.err) == (0, False, True)


def test_base_rates_mend_the_calibration(rare):
    graph, truth = rare
    labels = labels_by_count(truth, 150, 150)
    others = np.delete(np.arange(len(truth)), list(labels))
    rate = truth[others].mean()
    with pytest.warns(suffuse.SuffuseWarning, match="unlike the others"):
        plain = suffuse.classify(graph, labels)
    corrected = suffuse.classify(graph, labels, base_rates={1: rate})
    assert not plain.estimate.representative
    assert plain.probabilities[others, 1].mean() == pytest.approx(rate, abs=0.03)
    assert corrected.probabilities[others, 1].mean() == pytest.approx(rate, abs=0.03)
    table = corrected.to_frame()[others]
    np.testing.assert_array_equal(table["label"], corrected.probabilities[others].argmax(axis=1))
    right = (table["label"].to_numpy() == truth[others]).mean()
    assert corrected.estimate.expected_accuracy == pytest.approx(right, abs=0.03)


@pytest.mark.parametrize(
    ("rates", "words"),
    [
        ({"X": 0}, "must lie in"),
        ({"X": 1.5}, "must lie in"),
        ({"Z": 0.1}, "no class"),
        ([0.1], "must map"),
    ],
)
def test_wrong_base_rates_are_refused(rates, words):
    with pytest.raises(suffuse.InputError, match=words):
        suffuse.classify(graph_of(TRIANGLES), ENDS, base_rates=rates)


def test_the_base_rate_flag(run, write):
    files = write("e.csv", TRIANGLES_CSV), write("l.csv", ENDS_CSV)
    rows = run("classify", *files, "--base-rate", "X=0.1%").rows
    assert [row["label"] for row in rows] == ["X", *"YYYYY"]
    assert "--base-rate needs a share" in run("classify", *files, "--base-rate", "X=few").err


def test_a_rare_class_that_ranks_well_gets_no_warning(rare):
    graph, truth = rare
    estimate = suffuse.classify(graph, labels_by_count(truth, 1000, 60)).estimate
    assert estimate.auc > 0.7
    assert estimate.accuracy < estimate.baseline + 0.02
    assert estimate.by_class["held_out"].to_list() == [1000, 60]


def test_class_figures_match_scikit_learn():
    rng = np.random.default_rng(0)
    truth = np.eye(3, dtype=bool)[rng.integers(3, size=200)]
    scores, weights = (truth + 2 * rng.random(truth.shape)).round(1), rng.uniform(0.5, 2, 200)
    predicted = np.eye(3, dtype=bool)[scores.argmax(axis=1)]
    found, options = (
        ClassFigures.of(scores, predicted, truth, weights),
        {"average": None, "sample_weight": weights},
    )
    np.testing.assert_allclose(found.auc, roc_auc_score(truth, scores, **options))
    np.testing.assert_allclose(found.average_precision, average_precision_score(truth, scores, **options))
    np.testing.assert_allclose(found.precision, precision_score(truth, predicted, **options))
    np.testing.assert_allclose(found.recall, recall_score(truth, predicted, **options))


def test_evaluate_judges_each_class(rare):
    graph, truth = rare
    table = suffuse.evaluate(
        graph, first_labels(truth, 6000), method="auto", fraction=0.2, trials=1, by_class=True
    )
    assert table["label"].to_list() == [0, 1]
    assert table["auc"].min() > 0.8
    assert table["recall"][0] > table["recall"][1]


def test_a_labelled_node_is_offered_the_label_that_it_lacks():
    graph, blocks = large_planted(1500, 3)
    labels = {node: ["a", "also a"] if blocks[node] == 0 else ["bc"[blocks[node] - 1]] for node in range(450)}
    offered = suffuse.classify(graph, labels | {0: ["a"]}).further_labels()
    assert offered.filter(pl.col("node") == 0)["label"].to_list() == ["also a"]
    with pytest.raises(suffuse.InputError, match="multi-label"):
        suffuse.classify(graph, first_labels(blocks, 90)).further_labels()
