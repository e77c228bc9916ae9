"""A source or an encoder is one object, and one line in a list."""

from dataclasses import dataclass
from typing import ClassVar

import numpy as np
import polars as pl
from samples import first_labels, large_planted

import suffuse
from suffuse.features import encoders, encoding
from suffuse.learn.stack import plan, regressions
from suffuse.learn.stack.sources import Evidence

N = 900


@dataclass(frozen=True, eq=False)
class Parity(encoders.Encoder):
    stored_as = "Parity column"

    @classmethod
    def fit(cls, column, options):
        return cls(column.name) if column.kind == "number" else None

    def features(self, values):
        return 3 * (values.to_numpy()[:, None] % 2)


@dataclass(frozen=True, eq=False)
class OddDegree(regressions.FittedSource):
    means: np.ndarray

    stored_as = "OddDegree name means"
    title = "odd degree"
    needs: ClassVar = {"degree": 1.0}
    reads = ("degree",)

    def signals(self, inputs, loss):
        return loss.signals(self.means[inputs["degree"][:, 0].astype(int) % 2])

    @classmethod
    def fit(cls, training):
        odd = training.inputs["degree"][:, 0] % 2
        source = cls(cls.title, np.array([training.values[odd == each].mean(axis=0) for each in (0, 1)]))
        return Evidence(
            source, [each[: training.n_held] for each in source.signals(training.inputs, training.loss)]
        )


def learnt_and_saved(graph, truth, path, attributes=None):
    result = suffuse.classify(graph, first_labels(truth, 300), attributes=attributes)
    assert (result.scores.argmax(axis=1) == truth).mean() > 0.97
    result.save(path)
    assert suffuse.load_model(path).predict(graph, attributes=attributes).to_frame().equals(result.to_frame())
    return result


def test_an_encoder_from_outside_is_used_saved_and_quoted(tmp_path):
    encoding.ENCODERS.append(Parity)
    try:
        serials = np.random.default_rng(0).integers(10**6, size=N)
        table = pl.DataFrame({"node": range(N), "takings": serials})
        result = learnt_and_saved(large_planted(N, 1)[0], serials % 2, tmp_path / "model.npz", table)
        assert result.review(1, 50)["reason_1"].str.starts_with("takings is").any()
    finally:
        encoding.ENCODERS.remove(Parity)


def test_a_source_from_outside_is_weighed_saved_and_named(tmp_path):
    plan.SOURCES.append(OddDegree)
    try:
        graph = large_planted(N, 1)[0]
        result = learnt_and_saved(graph, graph.adjacency.degrees.astype(int) % 2, tmp_path / "model.npz")
        assert result.evidence["source"][0] == "odd degree"
        assert "odd degree" in result.explain(range(N - 9, N), by_source=True, top=None)["source"].to_list()
    finally:
        plan.SOURCES.remove(OddDegree)
