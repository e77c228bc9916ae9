"""The labelled nodes beside the rest: leaks, false certainty and false alarms."""

import numpy as np
import polars as pl
import pytest
from samples import large_planted

import suffuse

pytestmark = pytest.mark.filterwarnings("ignore::suffuse.SuffuseWarning")
N = 3000
GRAPH, TRUTH = large_planted(N, 2, degree=8, inside=0.7)
KNOWN = np.arange(N) < 300
LABELS = dict(enumerate(TRUTH[KNOWN].tolist()))


def rng():
    return np.random.default_rng(0)


def table(**columns):
    return pl.DataFrame({"node": range(N), **columns})


def others(result):
    return result.to_frame().filter(pl.col("status") != "given")


@pytest.mark.parametrize("as_words", [False, True])
def test_a_value_that_only_labelled_frauds_have_is_left_out(as_words):
    state = np.where(KNOWN & (TRUTH == 1), "banned", rng().choice(["new", "active", "dormant"], N))
    if as_words:
        state = [
            f"{' '.join(rest)} {own}"
            for own, rest in zip(state, rng().choice([*"abcdefghijklmnop"], (N, 4)), strict=True)
        ]
    assert (
        suffuse.classify(GRAPH, LABELS, attributes=table(state=state))
        .attribute_kinds["state"]
        .startswith("left out")
    )
    named = suffuse.read_attributes(table(state=state), columns=["state"])
    assert (
        not suffuse.classify(GRAPH, LABELS, attributes=named).attribute_kinds["state"].startswith("left out")
    )


def test_an_earlier_output_is_no_attribute():
    yesterday = suffuse.classify(GRAPH, LABELS).join(table(size=rng().random(N)), probabilities=True)
    kinds = suffuse.classify(GRAPH, LABELS, attributes=yesterday).attribute_kinds
    assert [name for name, kind in kinds.items() if not kind.startswith("left out")] == ["size"]


def test_a_column_that_copies_the_examples_is_left_out():
    examples = np.flatnonzero(TRUTH == 1)[:30]
    nodes = table(state=np.where(np.isin(np.arange(N), examples), "case", rng().choice(["a", "b"], N)))
    assert suffuse.find(GRAPH, examples, nodes).attribute_kinds["state"].startswith("left out")


def test_a_number_that_follows_only_the_known_values_is_left_out():
    values = 10 + 3 * TRUTH + rng().normal(size=N)
    nodes = table(
        quote=1.2 * np.where(KNOWN, values, rng().permutation(values)),
        honest=values + rng().permutation(N) / N,
    )
    kinds = suffuse.regress(GRAPH, dict(enumerate(values[KNOWN])), attributes=nodes).attribute_kinds
    assert (kinds["quote"][:8], kinds["honest"]) == ("left out", "number")


def test_a_true_flag_of_a_rare_class_stays_and_the_shares_are_mended():
    draws = rng().random((2, N))
    is_fraud = draws[0] < 0.05
    labels = {int(node): each for each in (0, 1) for node in np.flatnonzero(is_fraud == each)[:100]}
    result = suffuse.classify(GRAPH, labels, attributes=table(flag=is_fraud & (draws[1] < 0.97)))
    rest = np.delete(np.arange(N), list(labels))
    assert result.estimate.auc > 0.95
    assert not result.estimate.representative
    assert result.probabilities[rest, 1].sum() < 2 * is_fraud[rest].sum()


def test_labels_that_are_alone_in_their_class_count_as_missed():
    graph, truth = large_planted(N, 2, degree=12, inside=0.95)
    truth = np.where(np.arange(N) % 7 < 2, 10 + np.arange(N), truth)
    estimate = suffuse.classify(graph, dict(enumerate(truth[:140].tolist())), label_format="pairs").estimate
    assert estimate.expected_accuracy == pytest.approx(5 / 7, abs=0.08)


def test_an_unfamiliar_node_is_listed_last_with_no_probability():
    graph, truth = large_planted(900, 3, degree=10, inside=0.97)
    listed = suffuse.classify(graph, {node: truth[node] for node in range(300) if truth[node]}).review(1, 900)
    is_marked = listed["reason_1"].str.starts_with("unfamiliar").fill_null(False)
    assert is_marked.is_sorted()
    assert listed["probability"].is_null().equals(is_marked)
    assert np.mean(truth[listed.filter(is_marked)["node"]] == 0) > 0.9


def test_a_difference_that_the_model_does_not_lean_on_flags_nothing():
    dated = suffuse.classify(
        GRAPH,
        LABELS,
        attributes=table(joined=np.arange(N) + rng().random(N), size=TRUTH + rng().normal(size=N)),
    )
    graph, truth = large_planted(600, 3, degree=12, inside=0.9)
    edges = graph.to_frame().with_columns(amount=rng().random(graph.n_edges))
    for result in (dated, suffuse.classify(edges, dict(enumerate(truth[:60].tolist())))):
        assert (others(result)["status"] == "unfamiliar").mean() < 0.05


def test_new_accounts_may_be_young_but_a_day_in_cents_is_refused(tmp_path):
    payments, cases = suffuse.example_payments()
    is_last = pl.col("date") == payments["date"].max()
    accounts = payments["payer"].append(payments["payee"]).unique().sort()
    ages = pl.DataFrame({"account": accounts, "age": rng().uniform(100, 2000, len(accounts))})
    suffuse.classify(payments.filter(~is_last), cases, attributes=ages, quick=True).save(tmp_path / "m.npz")
    model = suffuse.load_model(tmp_path / "m.npz")
    new = pl.DataFrame({"account": [f"N{at}" for at in range(60)], "age": 1.0})
    assert model.predict(payments, attributes=pl.concat([ages, new])).n_new_nodes >= 60
    cents = payments.with_columns(amount=pl.col("amount") * pl.when(is_last).then(100).otherwise(1))
    with pytest.raises(suffuse.InputError, match=f"'amount'.*{payments['date'].max()}.*allow_drift"):
        model.predict(cents, attributes=ages)
    assert len(model.predict(cents, attributes=ages, allow_drift=True).to_frame()) == len(ages)


def test_true_labels_of_a_rare_class_are_seldom_suspect():
    truth = 1 * ((TRUTH == 1) & (rng().random(N) < 0.18))
    table = suffuse.audit(GRAPH, dict(enumerate(truth[:1000].tolist()))).to_frame()
    assert (table.filter(label=1)["status"] == "suspect").mean() < 0.1


@pytest.mark.parametrize("seed", range(8))
def test_mostly_zero_values_keep_their_total(seed):
    draws = np.random.default_rng(seed)
    values = draws.lognormal(5, 1, N) * (draws.random(N) < 0.09)
    predicted = others(suffuse.regress(GRAPH, dict(enumerate(values[:100])), quick=True))["value"]
    assert 0.67 < predicted.mean() / values[:100].mean() < 1.5


def test_the_figure_is_for_a_class_with_enough_labels():
    labels = {node: "rare" if node < 3 else "some" if node < 50 else "usual" for node in range(300)}
    assert "average precision for 'some'" in str(suffuse.classify(GRAPH, labels))
