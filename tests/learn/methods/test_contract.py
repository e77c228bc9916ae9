"""What every method must do, and how little a new method or source needs."""

from dataclasses import dataclass
from typing import ClassVar

import numpy as np
import pytest
from samples import first_labels, large_planted, planted

import suffuse
from suffuse.learn.methods.method import Fit, Method
from suffuse.learn.settings import METHODS


@pytest.mark.parametrize("method", METHODS)
def test_every_method_keeps_the_contract(method):
    matrix, truth = planted(inside=0.6, across=0.01, weighted=True)
    matrix, labels = np.pad(matrix, (0, 1)), first_labels(truth, 30)
    result = suffuse.classify(matrix, labels, method=method)
    table = result.to_frame()
    assert table["status"].to_list() == ["given"] * 30 + ["predicted"] * 90 + ["unreachable"]
    assert (table["label"][:120].to_numpy() == truth).mean() > 0.9
    assert table["confidence"][:120].is_between(0, 1).all()
    assert not result.scores[-1].any()
    assert result.estimate.accuracy > result.estimate.baseline
    again = suffuse.classify(matrix * 1e9, labels, method=method, threads=1, **result.parameters)
    assert again.to_frame()["label"].equals(table["label"])
    assert set(result.explain(40)["node"]) <= set(labels)
    listed = {name: [value] for name, value in result.parameters.items()}
    assert suffuse.evaluate(matrix, labels, method=method, folds=2, **listed)["micro_f1"][0] > 0.6


def test_every_parameter_reaches_evaluate():
    matrix, truth = planted()
    table = suffuse.evaluate(
        matrix,
        first_labels(truth, 30),
        method=["robust", "zhou"],
        ridge=[1, 9],
        quantile=0.9,
        tau=1e-4,
        folds=2,
    )
    assert table["parameters"].to_list() == [
        "steps=50 ridge=1 quantile=0.9",
        "steps=50 ridge=9 quantile=0.9",
        "damping=0.99 tau=0.0001",
    ]


@dataclass(frozen=True)
class Hops(Method):
    hops: int = 1

    name = "hops"
    grid: ClassVar = {"hops": (1, 4)}

    def fit(self, data):
        block, spare = data.walk.seed(data.labelled.seeds()), data.walk.empty(data.labelled.n_classes)
        for _ in range(self.hops):
            data.walk.step(block, spare)
            block, spare = spare, block
        return Fit(data.walk.masses(block, data.labelled.n_classes))


def test_a_new_method_gets_tuning_evaluation_and_confidences(monkeypatch, run, write):
    monkeypatch.setitem(METHODS, "hops", Hops)
    graph, truth = large_planted(3000, 3, degree=8)
    labels = first_labels(truth, 150)
    result = suffuse.classify(graph, labels, method="hops", tune=True)
    assert result.parameters == {"hops": 4}
    table = result.to_frame()[150:]
    right = (table["label"].to_numpy() == truth[150:]).mean()
    assert table["confidence"].mean() == pytest.approx(right, abs=0.06)
    assert suffuse.evaluate(graph, labels, method="hops", tune=True)["micro_f1"][0] > 0.85
    edges = write("edges.csv", graph.to_frame().write_csv())
    given = write("labels.csv", "".join(f"{node},{label}\n" for node, label in labels.items()))
    assert "hops 4" in run("classify", edges, given, "--method", "hops", "--tune", "--verbose").err
