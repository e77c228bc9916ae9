"""The events behind an alert, and lists of only what is new."""

from datetime import date

import numpy as np
import polars as pl
import pytest

import suffuse

PAYMENTS, CASES = suffuse.example_payments(labelled=True)
PAYMENTS = PAYMENTS.drop("is_fraud")


@pytest.fixture(scope="module")
def result():
    return suffuse.classify(PAYMENTS, CASES, quick=True)


def events_of(table):
    named = table.select("node", "reason_1", id=pl.col("evidence").str.split("; ")).explode("id")
    return named.join(PAYMENTS, on="id", maintain_order="left")


def test_evidence_is_three_of_the_nodes_own_events(result):
    events = events_of(result.review("fraud"))
    assert (
        events.select((pl.col("node") == pl.col("payer")) | (pl.col("node") == pl.col("payee")))
        .to_series()
        .all()
    )
    assert events.group_by("node").agg(pl.col("id").n_unique())["id"].is_between(1, 3).all()
    assert len(events) > 280


def test_reasons_speak_in_the_users_columns(result):
    reasons = result.review("fraud").unpivot(["reason_1", "reason_2", "reason_3"])["value"].drop_nulls()
    assert not reasons.str.contains(r"outgoing|incoming|\b1 (times|days)").any()
    assert reasons.str.contains("pay(er|ee)").mean() > 0.6


def test_the_event_that_a_reason_rests_on_is_named(tmp_path):
    rng = np.random.default_rng(0)
    amounts, payers = rng.uniform(5, 50, 12_000).round(2), np.arange(12_000) % 1000
    odd = rng.integers(12, size=100) * 1000 + np.arange(0, 1000, 10)
    amounts[odd] = 1_234_567.89
    table = pl.DataFrame({"payer": payers, "payee": rng.integers(1000, size=12_000), "amount": amounts})
    table.write_csv(tmp_path / "e.csv")
    labels = {str(node): "ok" if node % 10 else "fraud" for node in range(500)}
    found = suffuse.classify(tmp_path / "e.csv", labels)
    listed = found.review("fraud", 30)
    assert listed["evidence"].str.split("; ").list.first().to_list() == [
        f"line {odd[int(node) // 10] + 2}" for node in listed["node"]
    ]
    found.write_review(tmp_path / "list.html", "fraud", 1)
    assert ">1234567.89<" in (tmp_path / "list.html").read_text()


def test_parts_give_the_same_evidence_as_one_table(result):
    parts = suffuse.classify([PAYMENTS[:9000], PAYMENTS[9000:]], CASES, quick=True)
    assert parts.review("fraud", 30).equals(result.review("fraud", 30))


def test_since_lists_the_nodes_with_a_new_event_and_shows_it(result):
    new = PAYMENTS.filter(pl.col("date") >= date(2024, 4, 28))
    table, whole = result.review("fraud", 40, since="2024-04-28"), result.review("fraud", 3000)
    active = {*new["payer"], *new["payee"]}
    assert table["node"].to_list() == [node for node in whole["node"] if node in active][:40]
    assert set(table["evidence"].str.split("; ").list.first()) <= set(new["id"])
    assert result.review("fraud", since=date(2025, 1, 1)).is_empty()


def test_since_needs_times(result):
    with pytest.raises(suffuse.InputError, match="must be a date"):
        result.review("fraud", since="lately")
    graph, labels, _ = suffuse.example()
    with pytest.raises(suffuse.InputError, match="no times, so `since`"):
        suffuse.classify(graph, labels).review(7, since=3)
