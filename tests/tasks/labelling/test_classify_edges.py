"""Labels on edges, through public names; and their inputs, against plain loops."""

from datetime import date

import numpy as np
import polars as pl
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from sklearn.metrics import average_precision_score, roc_auc_score

import suffuse

PAYMENTS = suffuse.example_payments(labelled=True)[0]
RNG = np.random.default_rng(0)
N = 6000
QUALITY = RNG.normal(size=300)
VOTES = pl.DataFrame({"voter": RNG.integers(300, size=N), "subject": RNG.integers(300, size=N)})
TRUTH = np.where(QUALITY[VOTES["subject"]] + RNG.normal(0, 0.5, N) > 0, "for", "against")
SHOWN = RNG.random(N) < 0.4


def votes(shown=SHOWN, truth=TRUTH, **columns):
    return VOTES.with_columns(**columns, vote=pl.when(pl.Series(shown)).then(pl.Series(truth)))


def chances(result):
    return result.probabilities[:, 1]


@pytest.fixture(scope="module")
def voted():
    return suffuse.classify_edges(votes(), label_column="vote")


@pytest.fixture(scope="module")
def paid():
    return suffuse.classify_edges(PAYMENTS, label_column="is_fraud")


def test_the_stated_accuracy_and_the_confidences_hold(voted):
    table = voted.to_frame()
    assert table[:, :3].equals(votes())
    assert (table["status"] == "given").to_list() == SHOWN.tolist()
    accuracy = (table["predicted"].to_numpy() == TRUTH)[~SHOWN].mean()
    assert accuracy > 0.79
    assert voted.estimate.expected_accuracy == pytest.approx(accuracy, abs=voted.estimate.margin)
    assert table["confidence"].filter(~SHOWN).mean() == pytest.approx(accuracy, abs=0.03)


def test_random_labels_are_called_so():
    """Trees that saw the held-out labels in other rows' inputs would state an AUC near 0.6."""
    with pytest.warns(suffuse.SuffuseWarning, match="says little"):
        result = suffuse.classify_edges(votes(truth=RNG.permutation(TRUTH)), label_column="vote")
    assert result.estimate.auc < 0.55


@pytest.mark.filterwarnings("ignore::suffuse.SuffuseWarning")
@settings(max_examples=15)
@given(st.integers(0, 2**32), st.booleans())
def test_inputs_agree_with_plain_loops(seed, is_dated):
    rng = np.random.default_rng(seed)
    ends, days, labels = rng.integers(6, size=(2, 40)), rng.integers(12, size=40), np.arange(40) % 3
    table = pl.DataFrame({"source": ends[0], "target": ends[1], "day": days, "label": labels})
    table = table.with_columns(pl.col("label").replace(2, None))
    prediction = suffuse.classify_edges(
        table, label_column="label", label_time=None if is_dated else False
    )._prediction
    rows, describer = np.flatnonzero(labels == 2), prediction.describer
    starts = np.cumsum([0, *(each.width for each in describer.feature.topics)])
    for row, inputs in zip(rows, describer.at(rows, prediction.data.target), strict=True):
        seen = days < days[row] if is_dated else np.ones(40, bool)
        for start, topic in zip(starts, describer.feature.topics, strict=False):
            own = seen & (ends[topic.side] == ends[topic.end, row])
            known = labels[own & (labels < 2)]
            if topic.kind == "count":
                assert inputs[start : start + 2].tolist() == [own.sum(), len(set(ends[1 - topic.side, own]))]
            elif topic.kind == "labels":
                mean = (known - describer.feature.prior[1]).sum() / (len(known) + 2)
                assert inputs[start : start + 2] == pytest.approx([len(known), mean], abs=1e-5)
            elif topic.kind == "pair" and ends[0, row] != ends[1, row]:
                assert inputs[start] == (own & (ends[1 - topic.side] == ends[1, row])).sum()


def test_later_rows_change_no_earlier_score(paid, tmp_path):
    early = PAYMENTS.filter(pl.col("date") < date(2024, 4, 26))
    result = suffuse.classify_edges(early, label_column="is_fraud")
    np.testing.assert_allclose(chances(result), chances(paid)[: len(early)], atol=1e-6)
    result.save(tmp_path / "m.npz")
    later = PAYMENTS.with_columns(
        is_fraud=pl.when(pl.int_range(pl.len()) < len(early)).then("is_fraud").otherwise(1)
    )
    applied = suffuse.load_model(tmp_path / "m.npz").predict(later)
    np.testing.assert_allclose(chances(applied)[: len(early)], chances(result), atol=1e-6)


def test_dated_labels_are_tested_forward(paid):
    assert "Held out were the newest labels" in str(paid)
    is_known = PAYMENTS["is_fraud"].is_not_null().to_numpy()
    hidden = is_known & (PAYMENTS["date"] >= date(2024, 4, 1)).to_numpy()
    table = PAYMENTS.with_columns(is_fraud=pl.when(pl.Series(~hidden)).then("is_fraud"))
    result = suffuse.classify_edges(table, label_column="is_fraud")
    found = average_precision_score(PAYMENTS["is_fraud"].filter(hidden), chances(result)[hidden])
    assert 0.6 < found > result.estimate.average_precision - 0.2


def test_every_row_comes_out_with_loops_repeats_and_gaps():
    odd = pl.DataFrame(
        {"voter": [1, 1, 5, None], "subject": [1, 1, 5, None], "vote": [None, "for", None, None]}
    )
    table = pl.concat([votes()[:50], odd, votes()[50:]])
    with pytest.warns(suffuse.SuffuseWarning, match="blank end"):
        found = suffuse.classify_edges(table, label_column="vote").to_frame()
    assert found[:, :3].equals(table)
    assert found["status"][50:54].to_list() == ["predicted", "given", "predicted", "unreachable"]


def test_the_order_of_the_rows_hardly_matters(voted):
    order = RNG.permutation(N)
    shuffled = suffuse.classify_edges(votes()[order], label_column="vote")
    assert np.abs(chances(shuffled) - chances(voted)[order])[~SHOWN[order]].mean() < 0.02


def test_many_classes_and_a_table_of_nodes():
    kinds = RNG.integers(4, size=3000)
    edges = pl.DataFrame({"source": RNG.integers(3000, size=N), "target": RNG.integers(3000, size=N)})
    truth, nodes = (
        kinds[edges["target"]],
        pl.DataFrame({"node": range(3000), "kind": [f"k{each}" for each in kinds]}),
    )
    table = edges.with_columns(relation_kind=pl.when(pl.Series(SHOWN)).then(pl.Series(truth)))
    alone, joined = (
        suffuse.classify_edges(table, label_column="relation_kind", attributes=each).to_frame()["predicted"]
        for each in (None, nodes)
    )
    assert (alone.to_numpy() == truth).mean() < 0.85
    assert (joined.to_numpy() == truth).mean() > 0.99


def test_a_column_that_restates_the_label_decides_or_leaks():
    rating = pl.Series(np.where(TRUTH == "for", 1, -1) * RNG.integers(1, 11, N))
    result = suffuse.classify_edges(votes(rating=rating), label_column="vote")
    assert "'rating' decides the label" in str(result)
    assert (result.to_frame()["predicted"].to_numpy() == TRUTH).all()
    with pytest.warns(suffuse.SuffuseWarning, match="'rating'"):
        result = suffuse.classify_edges(
            votes(rating=pl.when(pl.Series(SHOWN)).then(rating)), label_column="vote"
        )
    assert result.estimate.accuracy < 0.9
    assert roc_auc_score(TRUTH[~SHOWN], chances(result)[~SHOWN]) > 0.85


def test_labels_in_a_second_table(paid):
    labels = PAYMENTS.select("id", "is_fraud").drop_nulls().reverse()
    result = suffuse.classify_edges(PAYMENTS.drop("is_fraud"), labels)
    np.testing.assert_allclose(result.probabilities, paid.probabilities)


@pytest.mark.parametrize(
    ("edges", "labels", "message"),
    [
        (votes(np.zeros(N, bool)), None, "No row has a label"),
        (votes(SHOWN & (TRUTH == "for")), None, "Every label is 'for'"),
        (
            PAYMENTS.drop("is_fraud"),
            pl.DataFrame({"id": ["Q1", "Q2"], "vote": [0, 1]}),
            "matches an edge.*'q1'|'Q1'",
        ),
    ],
)
def test_labels_that_cannot_teach_are_refused(edges, labels, message):
    with pytest.raises(suffuse.InputError, match=message):
        suffuse.classify_edges(edges, labels, label_column="vote")


@pytest.mark.filterwarnings("ignore:The graph says little")
def test_labels_from_leads_get_no_figure_until_a_check():
    table = votes((VOTES["subject"] < 90).to_numpy())
    with pytest.warns(suffuse.SuffuseWarning, match="lie together"):
        result = suffuse.classify_edges(table, label_column="vote")
    assert result.estimate.expected_accuracy is None
    check = result.draw_check(300)
    result = suffuse.classify_edges(
        table, label_column="vote", checked=check.with_columns(vote=TRUTH[check["row"] - 1])
    )
    found = result.to_frame().with_columns(truth=TRUTH).filter(status="predicted")
    accuracy = (found["predicted"] == found["truth"]).mean()
    # The check is also the only teacher at those ends, and each test hides a fifth of it.
    assert accuracy - 0.1 < result.estimate.expected_accuracy < accuracy + result.estimate.margin


def test_a_precision_is_met():
    table = suffuse.classify_edges(votes(), label_column="vote", precision=0.9).to_frame()
    kept = table.with_columns(truth=TRUTH).filter(status="predicted")
    assert (kept["predicted"] == kept["truth"]).mean() >= 0.9
    assert len(kept) > (~SHOWN).sum() / 3


def test_a_list_gives_reasons_and_earlier_rows_at_the_same_ends(paid):
    table = paid.review(1, 50)
    assert table["is_fraud"].is_null().all()
    assert table["probability"].to_list() == pytest.approx(chances(paid)[table["row"] - 1], abs=1e-6)
    assert table["reason_1"].null_count() == 0
    rows = {each["id"]: each for each in PAYMENTS.iter_rows(named=True)}
    for own in table.iter_rows(named=True):
        for other in map(rows.get, own["evidence"].split("; ")):
            assert other["date"] < own["date"]
            assert {other["payer"], other["payee"]} & {own["payer"], own["payee"]}
        for known, through in (
            each.split(", through ") for each in (own["linked"] or "").split("; ") if each
        ):
            assert (rows[known]["is_fraud"], through in (own["payer"], own["payee"])) == (1, True)
    assert paid.review(1, 10, seen=table[:40])["id"].to_list() == table["id"][40:].to_list()
    assert paid.review(1, 10, since="2024-04-25")["date"].min() >= date(2024, 4, 25)


def test_the_daily_commands(run, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    run("demo", "--payments", "--folder", ".")
    fit = run("classify-edges", "payments.csv", "--label-column", "is_fraud", "--save", "m.npz")
    applied = run("classify-edges", "payments-next-day.csv", "--load", "m.npz")
    assert applied.rows[: len(fit.rows)] == fit.rows
    review = ["review", "payments-next-day.csv", "--load", "m.npz", "--class", 1]
    assert len(run(*review, "--edges", "--precision", 0.9).rows) > 20
    assert "--edges" in run(*review).err
    assert "does not run on a cluster" in run("classify-edges", "payments.csv", "--workers", 2).err
