"""A label learns only from its past, and a backtest scores it as it would have been scored."""

import numpy as np
import polars as pl
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

import suffuse
from suffuse.tasks.labelling.backtest import MOST_PERIODS, periods

N = 400


def world(signal):
    """Each node's label falls due at its own time. After that, a fraud's edges give it away."""
    rng = np.random.default_rng(0)
    truth, due = rng.random(N) < 0.3, rng.integers(20, 100, N)
    sources, targets, times = *rng.integers(N, size=(2, 8000)), rng.integers(120, size=8000)
    amounts = rng.normal(9, 1, 8000) + truth[sources] * np.where(times < due[sources], signal, 20)
    edges = pl.DataFrame({"source": sources, "target": targets, "amount": amounts, "time": times})
    return edges, pl.DataFrame({"node": range(N), "label": np.where(truth, "fraud", "ok"), "time": due})


EDGES, LABELS = world(0.8)
pytestmark = pytest.mark.filterwarnings("ignore:In .* the labels are all alike")


def backtest(edges=EDGES, labels=LABELS, **options):
    return suffuse.backtest(
        suffuse.read_edges(edges), labels, **{"label_time": "time", "start": 85, "quick": True, **options}
    )


@pytest.fixture(scope="module")
def test():
    return backtest()


@pytest.mark.filterwarnings("ignore:The graph says little")
def test_later_edges_flatter_the_estimate_unless_labels_have_times():
    edges, labels = suffuse.read_edges(world(0)[0]), LABELS
    assert suffuse.classify(edges, labels.drop("time")).estimate.auc > 0.95
    result = suffuse.classify(edges, labels, label_time="time")
    assert result.estimate.auc < 0.62
    assert result.estimate.n_held_out == pytest.approx(0.4 * N, abs=15)
    assert "the newest labels" in str(result)


@pytest.mark.slow
@settings(max_examples=5)
@given(st.integers(86, 99), st.integers(0, 99), st.booleans())
def test_nothing_later_changes_a_score(test, moment, seed, drops_labels):
    rng = np.random.default_rng(seed)
    later = {
        "source": rng.integers(N + 9, size=500),
        "target": rng.integers(N + 9, size=500),
        "amount": rng.normal(0, 50, 500),
    }
    edges = pl.concat(
        [
            pl.DataFrame(later | {"time": rng.integers(moment, 130, 500)}),
            EDGES.filter(pl.col("time") < moment),
        ]
    )
    is_later = pl.col("time") > moment
    labels = LABELS.with_columns(
        label=pl.when(is_later).then(pl.col("label").shuffle(seed)).otherwise("label")
    )
    found = backtest(edges, labels.filter(~is_later) if drops_labels else labels).to_frame().filter(~is_later)
    np.testing.assert_allclose(
        found["probability_fraud"], test.to_frame().filter(~is_later)["probability_fraud"], atol=1e-5
    )


def test_a_backtest_reports_each_node_each_period_and_the_whole(test):
    table = test.to_frame()
    assert table.columns == ["node", "time", "label", "predicted", "probability_fraud", "probability_ok"]
    assert sorted(table["node"]) == LABELS.filter(pl.col("time") >= 85)["node"].to_list()
    assert (test.periods["tested"].sum(), test.periods["known"][0]) == (len(table), N - len(table))
    assert test.estimate.auc > 0.7
    assert test.hits(10).row(0)[:2] == (
        "fraud",
        (table.top_k(10, by="probability_fraud")["label"] == "fraud").sum(),
    )
    assert test.plot().axes[0].get_title() == "On what came next"


def test_its_first_scores_are_those_of_the_saved_model(test, tmp_path):
    edges, first = suffuse.read_edges(EDGES).as_of(85), test.to_frame().filter(time=85)
    suffuse.classify(edges, LABELS, label_time="time", quick=True).save(tmp_path / "m.npz")
    found = suffuse.load_model(tmp_path / "m.npz").predict(edges).probabilities[first["node"], 0]
    np.testing.assert_allclose(found, first["probability_fraud"], atol=1e-4)


@given(st.lists(st.integers(0, 3000), min_size=1, max_size=3000), st.integers(0, 3000))
def test_periods_cover_every_later_time_once(times, start):
    found, times = list(periods(np.array(times, float), start)), np.array(times)
    assert len(found) <= MOST_PERIODS
    assert sum(((first <= times) & (times < end)).sum() for first, end, _ in found) == (times >= start).sum()
    assert all(moments[0] == first and moments[-1] < end for first, end, moments in found)


def test_numbers_can_be_backtested():
    values = LABELS.select("node", "time", loss=(pl.col("label") == "fraud") * 10.0 + pl.col("node") % 3)
    test = backtest(labels=values, value_column="loss", quick=False)
    assert test.to_frame().columns == ["node", "time", "value", "predicted", "low", "high"]
    assert test.estimate.r2 > 0.3


@pytest.mark.parametrize(
    ("labels", "options", "message"),
    [
        (LABELS[:8], {}, "needs at least 10"),
        (LABELS, {"start": 500}, "and some after"),
        (LABELS, {"start": "2024-01-01"}, "is a date and .* is a number"),
        (
            pl.concat([LABELS, LABELS[3].with_columns(pl.col("time") + 1)]),
            {},
            "node 3 has several times.*latest",
        ),
        (LABELS.with_columns(pl.col("time").cast(pl.Date)), {}, "is a date and .* is a number"),
        (
            LABELS.with_columns(time=pl.when(pl.col("node") != 5).then("time")),
            {},
            "row 6: the time is missing",
        ),
    ],
)
def test_bad_input(labels, options, message):
    with pytest.raises(suffuse.InputError, match=message):
        backtest(labels=labels, **options)


def test_tested_labels_of_one_class_give_no_figure():
    labels = LABELS.filter((pl.col("time") < 95) | (pl.col("label") == "ok"))
    with pytest.warns(suffuse.SuffuseWarning, match="no figure"):
        test = backtest(labels=labels, start=95)
    assert (test.estimate, test.periods["auc"].count()) == (None, 0)


def test_the_commands(run, write, tmp_path):
    job = (
        write("e.csv", EDGES.write_csv()),
        write("l.csv", LABELS.write_csv()),
        "--label-time",
        "time",
        "--quick",
    )
    done = run("backtest", *job, "--start", 95, "--plot", tmp_path / "p.png")
    assert (len(done.rows), (tmp_path / "p.png").exists()) == ((LABELS["time"] >= 95).sum(), True)
    assert "On what came next: AUC" in done.err
    assert (
        sum(row["status"] == "given" for row in run("classify", *job, "--as-of", 60).rows)
        == (LABELS["time"] < 60).sum()
    )


def test_label_times_bring_in_the_times_of_a_table_of_edges(test, run, write):
    found = suffuse.backtest(EDGES, LABELS, start=85, quick=True)
    assert found.to_frame().equals(test.to_frame())
    job = write("e.csv", EDGES.write_csv()), write("l.csv", LABELS.write_csv())
    assert suffuse.classify(*job, label_time="time", quick=True).graph.n_events == 8000
    assert "8,000 events" in run("classify", *job, "--label-time", "time", "--quick").err


@pytest.mark.filterwarnings("ignore:The graph says little")
def test_static_edges_count_as_earlier():
    result = suffuse.classify(
        EDGES["source", "target"], LABELS, label_time="time", static_edges=True, quick=True
    )
    assert "earlier labels and all the edges" in str(result)


@pytest.mark.filterwarnings("ignore:The data has drifted")
def test_a_saved_model_minds_the_cutoff_and_names_what_is_new(tmp_path):
    edges = EDGES.with_columns(relation=pl.col("time").mod(2).cast(pl.String))
    suffuse.classify(edges, LABELS, label_time="time", quick=True).save(tmp_path / "m.npz")
    model = suffuse.load_model(tmp_path / "m.npz")
    table = model.predict(suffuse.read_edges(edges).as_of(60)).to_frame()
    assert (table["status"] == "given").sum() == (LABELS["time"] < 60).sum()
    with pytest.warns(suffuse.SuffuseWarning, match="does not know the relation '2'"):
        model.predict(edges.with_columns(relation=pl.col("time").mod(3).cast(pl.String)))
    with pytest.warns(suffuse.SuffuseWarning, match="without the edges' column 'fee'"):
        model.predict(edges.with_columns(fee=pl.col("amount") / 7))


def test_one_table_of_edges_without_times_is_refused():
    with pytest.raises(suffuse.InputError, match=r"have no times.*static_edges"):
        suffuse.classify([EDGES[:6000], EDGES[6000:].drop("time")], LABELS)


def test_a_saved_model_drops_the_labels_after_a_cutoff(tmp_path):
    edges = suffuse.read_edges(EDGES)
    suffuse.classify(edges, LABELS, quick=True).save(tmp_path / "m.npz")
    table = suffuse.load_model(tmp_path / "m.npz").predict(edges.as_of(90), LABELS).to_frame()
    assert (table["status"] == "given").sum() == (LABELS["time"] < 90).sum() < len(LABELS)
