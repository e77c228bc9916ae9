"""Where the labels are silent, the result says so; and chances and amounts add up."""

import numpy as np
import polars as pl
import pytest
from worlds import TRUTH, N, ties

import suffuse

EDGES = ties(alike=0.9)[0]
RNG = np.random.default_rng(4)
SHOWN = [node for node in range(N // 2) if node % 3 < 2]
LABELS = {node: node % 3 for node in SHOWN}
IS_NEW = TRUTH == 2
pytestmark = pytest.mark.filterwarnings("ignore:The (labelled|known) nodes are unlike")


@pytest.mark.parametrize("options", [{}, {"quick": True}, {"method": "adadif"}])
def test_a_class_with_no_label_is_unfamiliar(options, tmp_path):
    result = suffuse.classify(EDGES, LABELS, **options)
    table = result.to_frame()
    flagged = (table["status"] == "unfamiliar").to_numpy()
    assert flagged[IS_NEW].mean() > 0.85
    assert flagged[~IS_NEW].mean() < 0.03
    assert (table["label"].count(), table["confidence"].null_count()) == (N, flagged.sum())
    assert np.median(result.familiarity[IS_NEW]) < 0.02 < 0.3 < np.median(result.familiarity[~IS_NEW])
    assert result.probabilities[flagged].sum(axis=1) == pytest.approx(1)
    assert f"{flagged.sum()} " in str(result)
    result.save(tmp_path / "m.npz")
    blanked = suffuse.load_model(tmp_path / "m.npz").predict(EDGES, min_confidence=0.1).to_frame()
    assert blanked["status"].equals(table["status"])
    assert blanked["label"].null_count() == flagged.sum()


def test_columns_show_what_the_walk_cannot():
    nodes = pl.DataFrame({"node": range(N), "x": RNG.normal(TRUTH == 1, 0.3), "age": RNG.normal(IS_NEW, 0.1)})
    flagged = suffuse.classify(ties()[0], LABELS, attributes=nodes).to_frame()["status"] == "unfamiliar"
    assert flagged.to_numpy()[IS_NEW].mean() > 0.85


def test_random_labels_leave_every_node_familiar():
    for seed in range(5):
        rows = np.random.default_rng(seed).choice(N, 150, replace=False)
        table = suffuse.classify(EDGES, {int(row): int(row % 3) for row in rows}, quick=True).to_frame()
        assert "unfamiliar" not in table["status"]


def test_unfamiliar_nodes_get_no_range_and_their_turn():
    table = (
        suffuse.regress(EDGES, {node: node % 3 + RNG.random() for node in SHOWN}).to_frame().filter(IS_NEW)
    )
    assert table["value"].count() == len(table)
    assert table["low"].null_count() == (table["status"] == "unfamiliar").sum() > 0.85 * len(table)
    assert IS_NEW[suffuse.suggest(EDGES, LABELS, 10).nodes].sum() >= 7


def test_biased_labels_keep_a_rare_class_rare():
    ring = pl.DataFrame(
        {"source": np.arange(4000).repeat(3), "target": (np.arange(4000)[:, None] + [1, 2, 3]).ravel() % 4000}
    )
    is_rare = RNG.random(4000) < 0.05
    with pytest.warns(suffuse.SuffuseWarning):
        chances = suffuse.classify(ring, dict(enumerate(is_rare[:1000].tolist()))).probabilities[1000:, 1]
    assert 1 / 1.5 < chances.mean() / is_rare[:1000].mean() < 1.5


@pytest.mark.filterwarnings("ignore:The data says little")
@pytest.mark.parametrize("zeros", [0, 0.6])
def test_amounts_add_up(zeros):
    amounts = np.exp(RNG.normal(TRUTH, 1.2)) * (RNG.random(N) > zeros)
    table = suffuse.regress(EDGES, dict(enumerate(amounts[:400]))).to_frame()[400:]
    assert table["value"].mean() == pytest.approx(amounts[:400].mean(), rel=0.15)
    assert table["low"].min() >= 0
