"""On a large graph the default walks only as far as its labels ask. Here every graph counts as large."""

import numpy as np
import oracles
import pytest
import scipy.sparse as sp
from samples import first_labels, large_planted

import suffuse
from suffuse.learn.methods import walk_length
from suffuse.learn.stack import weighing


@pytest.fixture(autouse=True)
def _every_graph_is_large(monkeypatch):
    monkeypatch.setattr("suffuse.engine.limits._LARGE_GRAPH", 0)


def accuracy(result, truth):
    return (result.scores.argmax(axis=1) == truth).mean()


def test_clear_classes_take_one_short_walk():
    graph, truth = large_planted(6000, 4, degree=24)
    result = suffuse.classify(graph, first_labels(truth, 1200))
    steps, walked = result.step_weights.shape[1], result._prediction.walked.target
    assert steps < 7
    assert accuracy(result, truth) > 0.998
    matrix = graph.to_scipy().toarray()
    landings = [
        oracles.landing_probabilities(matrix, walked.rows[own], steps)[:, -1] for own in walked.indicator.T
    ]
    np.testing.assert_allclose(result.scores, np.transpose(landings / np.sum(landings, axis=0)), rtol=1e-4)


def test_a_mesh_still_gets_a_long_walk():
    line = sp.diags_array([np.ones(299)], offsets=[1])
    mesh = sp.kron(line, sp.eye_array(300)) + sp.kron(sp.eye_array(300), line)
    truth = np.arange(300**2) // 300 // 100
    rows = np.random.default_rng(0).choice(len(truth), 1000, replace=False)
    result = suffuse.classify(mesh + mesh.T, dict(zip(rows.tolist(), truth[rows].tolist(), strict=True)))
    assert result.step_weights.shape[1] == 20
    assert (result.to_frame()["label"].to_numpy() == truth).mean() > 0.97


def test_unlike_neighbours_still_get_other_evidence():
    rng, truth = np.random.default_rng(0), np.arange(6000) % 3
    sources, targets = rng.integers(6000, size=(2, 30_000))
    targets = np.where(rng.random(30_000) < 0.5, targets - targets % 3 + (sources + 1) % 3, targets)
    graph = sp.coo_array((np.ones(30_000), (sources, targets)), shape=(6000, 6000)).tocsr().sign()
    auto, adadif = (
        suffuse.classify(graph, first_labels(truth, 1200), method=name) for name in ("auto", "adadif")
    )
    assert auto.trust == 1
    assert accuracy(auto, truth) > accuracy(adadif, truth) + 0.1


def test_the_walk_stops_early_only_when_every_class_is_settled():
    graph, truth = large_planted(20_000, 4, degree=24)
    rng = np.random.default_rng(0)
    rare = np.repeat(np.arange(20_000, 20_060), 2)
    edges = np.vstack([graph.to_frame().to_numpy(), np.column_stack([rare, rng.integers(20_000, size=120)])])
    truth = np.append(truth, [4] * 60)
    labels = {int(row): int(truth[row]) for row in (*range(5000), *range(20_000, 20_020))}
    assert (suffuse.classify(edges, labels).scores.argmax(axis=1) == 4)[20_020:].mean() > 0.5


def test_forward_mixes_follow_their_recurrence():
    step = np.random.default_rng(0).random((6, 6)) / 6
    walks = [np.eye(6), step]
    for _ in range(4):
        walks.append(step @ walks[-1] - 0.85 / 5 * walks[-2])
    powers = np.array([np.linalg.matrix_power(step, power) for power in range(1, 6)])
    apart = ~np.eye(6, dtype=bool)  # What never leaves a labelled node speaks for no other.
    mixed = np.tensordot(walk_length.forward_mixes(5, 5.0), powers, 1)
    np.testing.assert_allclose(mixed[:, apart], np.array(walks[1:])[:, apart])


def test_faint_classes_gain_from_not_turning_back(monkeypatch):
    graph, truth = large_planted(30_000, 8, degree=20, inside=0.3)
    forward = suffuse.classify(graph, labels := first_labels(truth, 600))
    monkeypatch.setattr(walk_length, "_ECHO", 0)
    plain = suffuse.classify(graph, labels)
    assert forward.step_weights.shape[1] < plain.step_weights.shape[1]
    assert accuracy(forward, truth) > accuracy(plain, truth) + 0.02


def test_the_walk_stops_before_rounding_hides_the_classes():
    graph, truth = large_planted(8000, 4, degree=200, inside=0.09)
    result = suffuse.classify(graph, first_labels(truth, 800))
    assert result.step_weights.shape[1] < 7
    assert result.estimate.accuracy == pytest.approx(accuracy(result, truth), abs=0.06)


def test_a_likelier_fit_that_gets_fewer_right_is_not_trusted(monkeypatch):
    rng, truth = np.random.default_rng(0), np.arange(60_000) % 6
    sources, targets = rng.integers(60_000, size=(2, 600_000))
    targets = np.where(rng.random(600_000) < 0.6, targets - targets % 6 + (sources + 1) % 6, targets)
    edges, labels = np.column_stack([sources, targets]), first_labels(truth, 2500)
    guarded = accuracy(suffuse.classify(edges, labels), truth)
    monkeypatch.setattr(weighing, "_CLEAR", np.inf)
    assert guarded > accuracy(suffuse.classify(edges, labels), truth) + 0.03
