"""However times are written, what came after a label is kept from it, or the job is refused."""

from contextlib import suppress
from datetime import UTC, date, timedelta, timezone

import numpy as np
import polars as pl
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from worlds import START, N, desks, spelled

import suffuse

pytestmark = pytest.mark.filterwarnings(
    "ignore:The graph says little", "ignore:In .* the labels are all alike"
)
EDGES, LABELS = desks()
ISO = "%Y-%m-%d %H:%M:%S"
DATED = spelled(EDGES, "date", ISO), spelled(LABELS, "decided", ISO)


def seconds(moment):
    return int(moment.replace(tzinfo=UTC).timestamp())


def in_tokyo(moment):
    return moment.replace(tzinfo=UTC).astimezone(timezone(timedelta(hours=9))).isoformat()


def changing(moment):
    return moment.strftime("%Y-%m-%d" if moment.month < 3 else "%d %b %Y")


# The edges' column and its spelling, and the labels' spelling.
READ = {
    "iso": ("date", ISO, ISO),
    "weeks": ("week", lambda moment: (moment - START).days // 7, lambda moment: (moment - START).days // 7),
    "compact days": ("booking_date", lambda moment: int(moment.strftime("%Y%m%d")), "%Y-%m-%d"),
    "a spelling that changes": ("date", changing, "%Y-%m-%d"),
    "mail": ("sent", "%a, %d %b %Y %H:%M:%S +0000", "%Y-%m-%dT%H:%M:%SZ"),
    "stata": ("date", "%d%b%Y", "%d%b%Y"),
    "basic iso": ("date", "%Y%m%dT%H%M%SZ", "%Y%m%dT%H%M%SZ"),
    "american": ("date", "%m/%d/%Y, %I:%M:%S %p", "%m/%d/%Y"),
    "short years": ("date", "%y-%m-%d", "%y-%m-%d"),
    "days and minutes": ("date", "%Y-%m-%d", ISO),
    "seconds and milliseconds": ("ts", seconds, lambda moment: 1000 * seconds(moment)),
    "nanoseconds and seconds": ("ts", lambda moment: 10**9 * seconds(moment), seconds),
    "a zone on one side": ("date", ISO, in_tokyo),
}


def auc(edges, labels, **options):
    return suffuse.classify(edges, labels, quick=True, **options).estimate.auc


@pytest.mark.filterwarnings("ignore:The labelled nodes are unlike")
def test_the_desks_give_the_labels_away_unless_time_is_respected():
    assert auc(*DATED, label_time=False) > 0.95


@pytest.mark.parametrize("name", READ)
def test_times_are_read(name, write):
    column, of_edges, of_labels = READ[name]
    edges, labels = desks(delay=(0, 5))
    edges, labels = spelled(edges, column, of_edges), spelled(labels, "decided", of_labels)
    assert auc(write("e.csv", edges.write_csv()), write("l.csv", labels.write_csv())) < 0.65


@pytest.mark.slow
@settings(max_examples=14)
@given(st.sampled_from(list(READ)), st.integers(2200, 2300), st.integers(0, 99))
def test_however_times_are_spelt_later_edges_change_no_score(name, hour, seed):
    column, of_edges, of_labels = READ[name]
    rng = np.random.default_rng(seed)
    later = {
        "source": rng.integers(N, size=700),
        "target": rng.integers(N, size=700),
        "hour": rng.integers(hour, 2700, 700),
    }
    changed = pl.concat([EDGES.filter(pl.col("hour") < hour), pl.DataFrame(later)])
    labels = LABELS.filter(pl.col("hour") <= hour)
    with suppress(suffuse.InputError):
        first, second = (
            suffuse.backtest(
                spelled(each, column, of_edges), spelled(labels, "decided", of_labels), quick=True
            ).to_frame()
            for each in (EDGES, changed)
        )
        np.testing.assert_allclose(first["probability_fraud"], second["probability_fraud"], atol=1e-5)


@pytest.mark.parametrize(
    ("edges", "labels", "options", "message"),
    [
        (spelled(EDGES, "date", f"{ISO} EST"), DATED[1], {}, "EST' is not a date that can be read"),
        (
            DATED[0].with_columns(pl.col("date").shift(1, fill_value="soon")),
            DATED[1],
            {},
            "'soon' is not a date",
        ),
        (
            spelled(EDGES, "paid", ISO).with_columns(born=date(1980, 1, 1)),
            DATED[1],
            {},
            "'paid' or column 'born'.*`time`",
        ),
        (
            DATED[0],
            spelled(LABELS, "opened", ISO).with_columns(closed="opened"),
            {},
            "could be .*`label_time`",
        ),
        (DATED[0], DATED[1].with_columns(decided=date(1980, 1, 1)), {}, "lie before those of the edges"),
        (EDGES.rename({"hour": "step"}), spelled(LABELS, "time", seconds), {}, "lie far after"),
        (EDGES.drop("hour"), DATED[1], {"label_time": "decided"}, "static_edges=True"),
        (suffuse.Graph.from_edges(DATED[0]), DATED[1], {"label_time": "decided"}, "static_edges=True"),
        (
            EDGES.select("source", "target", ts=pl.col("hour") % 99 + 17 * 10**17),
            DATED[1],
            {},
            "too close together",
        ),
        (*DATED, {"method": "ppr"}, "Method ppr cannot keep to what came before.*label_time=False"),
    ],
)
@pytest.mark.filterwarnings("ignore:.*counts as one with no time")
def test_times_in_doubt_are_refused(edges, labels, options, message):
    with pytest.raises(suffuse.InputError, match=message):
        suffuse.classify(edges, labels, **options)


def test_the_column_named_as_a_time_wins_and_a_duration_is_a_number():
    edges = DATED[0].select(
        "source", "target", born=pl.lit("1980-01-31"), length=pl.lit("00:03:25"), date="date"
    )
    assert suffuse.read_edges(edges).column_kinds == {
        "date": "time",
        "born": "left out (a date that is not the time)",
        "length": "number",
    }
    assert auc(edges, DATED[1]) < 0.65


def test_a_date_and_a_time_of_day_are_joined():
    edges = spelled(EDGES, "date", "%Y-%m-%d").with_columns(spelled(EDGES, "time", "%H:%M")["time"])
    assert (
        suffuse.read_edges(edges).as_of("2024-02-01 12:00").n_events == (EDGES["hour"] < 31 * 24 + 12).sum()
    )
    assert (
        suffuse.read_edges(edges.drop("time")).as_of("2024-02-01 12:00").n_events
        == (EDGES["hour"] < 31 * 24).sum()
    )


def test_every_task_keeps_to_the_past_or_refuses(run, write):
    edges, labels = write("e.csv", DATED[0].write_csv()), write("l.csv", DATED[1].write_csv())
    examples = write("x.csv", DATED[1].filter(label="fraud").drop("label").write_csv())
    for job in (
        ["evaluate", edges, labels, "--method", "ppr"],
        ["find", edges, examples, "--quick"],
        ["audit", edges, labels, "--method", "sampled"],
    ):
        done = run(*job)
        assert (done.status, "--no-label-time" in done.err) == (2, True)
        assert run(*job, "--no-label-time").status == 0
    suspicion = suffuse.audit(*DATED).to_frame().filter(label="fraud")["suspicion"]
    assert suspicion.mean() > 0.5
    assert run("suggest", edges, labels, "--quick").status == 0
    explained = run("explain", edges, labels, "--node", 500, "--quick", "--by-source")
    assert explained.status == 0


def test_a_date_after_the_label_is_left_out_of_the_attributes():
    is_fraud = LABELS["label"] == "fraud"
    hours = np.append(LABELS["hour"] + np.where(is_fraud, 100, -400), np.arange(N - 400) * 9)
    nodes = spelled(pl.DataFrame({"node": range(N), "hour": hours}), "last_seen", ISO)
    with pytest.warns(suffuse.SuffuseWarning, match="'last_seen', since it holds dates from after"):
        assert auc(*DATED, attributes=nodes) < 0.65


def test_one_order_of_day_and_month_holds_for_the_job(tmp_path):
    edges = suffuse.read_edges(spelled(EDGES, "date", "%m/%d/%Y"))
    assert edges.as_of("03/04/2024").n_events == edges.as_of("2024-03-04").n_events
    for day in (1, 12, 13):
        (tmp_path / f"{day:02}.csv").write_text(f"source,target,date\na,b{day},03/{day:02}/2024\n")
    assert suffuse.read_edges(tmp_path).as_of("2024-03-13").n_events == 2
    (tmp_path / "13.csv").unlink()
    with pytest.raises(suffuse.InputError, match="`date_order='dmy'` or `date_order='mdy'`"):
        suffuse.read_edges(tmp_path).as_of("2024-03-05")
    assert suffuse.read_edges(tmp_path, date_order="mdy").as_of("2024-03-05").n_events == 1


def test_the_labels_settle_the_edges_and_a_model_keeps_the_order(tmp_path):
    early = pl.col("hour") // 24 < 12
    edges = EDGES.with_columns(pl.col("hour") % (12 * 24))
    labels = LABELS.with_columns(pl.col("hour") % (14 * 24) + 24)
    right = suffuse.classify(
        spelled(edges, "date", "%Y-%m-%d"), spelled(labels, "decided", "%Y-%m-%d"), quick=True
    )
    unproven = spelled(edges.filter(early), "date", "%m/%d/%Y")
    found = suffuse.classify(unproven, spelled(labels, "decided", "%m/%d/%Y"), quick=True)
    assert found.to_frame().equals(right.to_frame())
    found.save(tmp_path / "m.npz")
    assert suffuse.load_model(tmp_path / "m.npz").predict(unproven).to_frame().equals(right.to_frame())


def test_years_of_two_digits_lie_together():
    nodes = pl.DataFrame(
        {"node": range(N), "born": [f"14/03/{year % 100:02}" for year in 1945 + np.arange(N) % 60]}
    )
    labels = {node: node % 60 < 30 for node in range(0, N, 7)}
    listed = suffuse.classify(EDGES.drop("hour"), labels, attributes=nodes).review(True, 5)
    assert set(listed["reason_1"].drop_nulls().str.head(10)) == {"born is 19"}


@pytest.mark.parametrize("never", [date(2042, 1, 1), date(9999, 12, 31)])
def test_one_far_date_moves_no_other_node(never, tmp_path):
    payments, cases = suffuse.example_payments()
    suffuse.classify(payments, cases, quick=True).save(tmp_path / "m.npz")
    model = suffuse.load_model(tmp_path / "m.npz")
    usual = model.predict(payments).to_frame()
    slipped = payments.with_columns(payments["date"].clone().scatter(5, never))
    assert (model.predict(slipped).to_frame()["label"] != usual["label"]).sum() <= 2


def test_the_largest_timestamp_is_a_gap(tmp_path):
    ends = pl.Series([2**63 - 1] * len(EDGES)).cast(pl.Datetime("us"))
    edges = DATED[0].with_columns(valid_to=ends)
    edges.write_parquet(tmp_path / "e.parquet")
    assert suffuse.read_graph(tmp_path / "e.parquet").n_nodes == N + 3
    assert auc(edges, DATED[1]) < 0.65
