"""With few labels, a regression on the attributes learns from the stack's own predictions."""

import numpy as np
import polars as pl
import pytest
import scipy.sparse as sp
from worlds import TRUTH, N, accuracy, ties

import suffuse
from suffuse.learn.stack import plan

EDGES = ties(2500, alike=0.65)[0]
RNG = np.random.default_rng(0)
WORDS = RNG.normal(0.55 * np.eye(3)[TRUTH].repeat(4, 1) @ np.eye(12, 60), 1)
LABELS = dict(enumerate(TRUTH[:15].tolist()))


@pytest.fixture(scope="module")
def result():
    return suffuse.classify(EDGES, LABELS, attributes=WORDS)


@pytest.mark.filterwarnings("ignore:The labelled nodes are unlike")
def test_it_gains_and_does_not_flatter(shared, monkeypatch):
    folder = shared / "data" / "attributed" / "citeseer"
    nodes = pl.read_csv(folder / "nodes.csv.gz")
    ends = pl.read_csv(folder / "edges.csv.gz").to_numpy().T
    matrix = sp.csr_array((np.ones(ends.shape[1]), ends), shape=(len(nodes),) * 2)
    labels = nodes.drop_nulls().sample(fraction=1, shuffle=True, seed=0).group_by("label").head(10)
    found = []
    for most in (60, 0):
        monkeypatch.setattr(plan, "FEW_LABELS", most)
        result = suffuse.classify((matrix + matrix.T).sign(), labels, attributes=folder / "attributes.npz")
        found.append(
            [(result.to_frame()["label"] == nodes["label"]).mean(), result.estimate.expected_accuracy]
        )
    gain, claimed = np.subtract(*found)
    assert gain > 0.02 > claimed


@pytest.mark.filterwarnings("ignore:The labelled nodes are unlike")
def test_the_shares_that_it_learnt_are_not_allowed_for_twice(shared):
    folder = shared / "data" / "attributed" / "coauthor-cs"
    nodes = pl.read_csv(folder / "nodes.csv.gz")
    labels = nodes.sample(fraction=1, shuffle=True, seed=0).group_by("label").head(20)
    result = suffuse.classify(folder / "edges.csv.gz", labels, attributes=folder / "attributes.npz")
    truth = nodes["label"].to_numpy()
    by_scores, by_chances = (
        (each.argmax(axis=1) == truth).mean() for each in (result.scores, result.probabilities)
    )
    assert by_chances > by_scores - 0.013


def test_a_model_and_an_explanation_hold_it(result, tmp_path):
    result.save(tmp_path / "m.npz")
    assert (
        suffuse.load_model(tmp_path / "m.npz")
        .predict(EDGES, attributes=WORDS)
        .to_frame()
        .equals(result.to_frame())
    )
    second, first = np.argsort(result.scores[300])[-2:]
    shares = result.explain(300, top=None)
    lead = shares.filter(label=first)["share"].sum() - shares.filter(label=second)["share"].sum()
    assert "student" in result.evidence["source"]
    assert lead == pytest.approx(np.log(result.scores[300, first] / result.scores[300, second]), abs=0.01)


def test_attributes_that_cannot_imitate_have_no_student():
    found = suffuse.classify(ties(alike=0.8)[0], LABELS, attributes=RNG.normal(size=(N, 1)))
    assert "student" not in found.evidence["source"]
    assert accuracy(found) > 0.9
