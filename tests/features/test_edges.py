"""Edges with their columns: how they are read, their summaries, and their relations."""

from datetime import UTC, date, datetime, timedelta, timezone

import numpy as np
import polars as pl
import pytest
from hypothesis import given
from hypothesis import strategies as st
from samples import first_labels, large_planted

import suffuse
from suffuse.features.edges import MOST_RELATIONS, EdgeFeature
from suffuse.features.tallies import Scope

N, RNG = 900, np.random.default_rng(0)
TRUTH, LABELS = np.arange(N) % 2, first_labels(np.arange(N) % 2, 240)
PAYERS, PAYEES = RNG.integers(N, size=(2, 9000))
PAYMENTS = pl.DataFrame(
    {
        "txn_id": range(9000),
        "payer": PAYERS,
        "payee": PAYEES,
        "amount": RNG.lognormal(TRUTH[PAYERS] * 0.8).round(2),
    }
)
CSV = "from,to,amount,via,when\na,b,10,web,2024-01-01\na,b,-4,app,2024-01-03\nb,c,7,web,2024-01-04\n"


def accuracy(result, truth=TRUTH, skip=240):
    table = result.to_frame().filter(pl.col("node").cast(int).is_between(skip, len(truth) - 1))
    return (table["label"].cast(int).fill_null(-1).to_numpy() == truth[table["node"].cast(int)]).mean()


def summaries(edges):
    view, events = EdgeFeature.fit(edges._events), edges._events
    return view.summaries(events.batches, Scope.of_span(range(edges.n_nodes), events.event_counts.latest))


@given(
    st.lists(
        st.tuples(*[st.integers(0, 4)] * 2, st.none() | st.integers(-9, 9), st.integers(0, 50)), max_size=30
    )
)
def test_summaries_match_a_plain_loop(rows):
    rows = [(0, 1, -1.5, 0), (2, 3, 2.5, 9), (4, 4, 1, 3), *rows]
    schema = {"source": pl.Int64, "target": pl.Int64, "x": pl.Float64, "time": pl.Int64}
    found, now = (
        summaries(suffuse.read_edges(pl.DataFrame(rows, schema, orient="row"))),
        max(row[3] for row in rows),
    )
    for node in range(5):
        for end, edges in enumerate(("outgoing edges", "incoming edges")):
            own = [row for row in rows if row[end] == node]
            values, times = np.array([row[2] for row in own if row[2] is not None]), [row[3] for row in own]
            expected = {
                f"count of {edges}": len(own),
                f"distinct peers of {edges}": len({row[1 - end] for row in own}),
                f"total x of {edges}": values.sum(),
            }
            expected["count of " + edges.replace(" ", " negative ")] = (values < 0).sum()
            for name, measure in {
                "mean": np.mean,
                "least": np.min,
                "greatest": np.max,
                "spread of": np.std,
            }.items():
                expected[f"{name} x of {edges}"] = measure(values) if len(values) else np.nan
            expected[f"time since the first of {edges}"] = now - min(times) if own else np.nan
            expected[f"time spanned by {edges}"] = max(times) - min(times) if own else np.nan
            assert {name: found[name][node] for name in expected} == pytest.approx(
                expected, abs=1e-4, nan_ok=True
            )


def test_columns_are_read_as_people_write_them(write):
    clean = suffuse.read_edges(write("e.csv", CSV))
    assert clean.column_kinds == {"when": "time", "amount": "number", "via": "category"}
    found = summaries(clean)
    assert (
        found["share of outgoing edges with via web"][0],
        found["days since the last of incoming edges"][1],
    ) == (0.5, 1)
    text = (
        "Payments\n\nFROM;TO;amount;via;when\na;b;$10;Web;01-Jan-2024\n;;;;\n"
        "a;b;($4);app;03-Jan-2024\nb;c;7;web;04-Jan-2024\n"
    )
    np.testing.assert_equal(summaries(suffuse.read_edges(write("odd.csv", text))), found)
    assert suffuse.read_edges(write("e.csv", CSV), columns=["via"]).column_kinds == {
        "when": "time",
        "via": "category",
    }


def test_bad_cells_and_columns(write):
    rows = "".join(f"a,b{at},{at}.5,2024-01-{at + 1:02}\n" for at in range(20))
    for row, message in {
        "a,c,lots,2024-02-01": "line 22: 'lots' is not a number",
        "a,c,1,soon": "line 22: 'soon' is not a date",
    }.items():
        with pytest.warns(suffuse.SuffuseWarning, match=message):
            assert suffuse.read_edges(write("e.csv", f"from,to,amount,when\n{rows}{row}\n")).n_events == 21
    with pytest.raises(
        suffuse.InputError, match=r"'2024-01-01' .* is a date and '17' .*line 22.* is a number"
    ):
        suffuse.read_edges(write("e.csv", f"from,to,amount,when\n{rows}a,c,1,17\n"))
    with pytest.raises(suffuse.InputError, match=r"no column 'day' for `time`.*'amount', 'via'"):
        suffuse.read_edges(write("e.csv", CSV), time="day")


@pytest.mark.parametrize(
    "moment",
    [
        "2024-01-04",
        date(2024, 1, 4),
        datetime(2024, 1, 4),
        np.datetime64("2024-01-04"),
        datetime(2024, 1, 4, 5, tzinfo=timezone(timedelta(hours=5))),
        datetime(2024, 1, 4, 1, tzinfo=UTC),
    ],
)
def test_as_of(write, moment):
    edges = suffuse.read_edges(write("e.csv", CSV))
    assert (edges.as_of(moment).nodes, edges.as_of(moment).n_events, edges.n_events) == (["a", "b"], 2, 3)


@pytest.mark.parametrize(
    ("moment", "message"),
    [(17, "is a date and '17' .* is a number"), ("soon", "must be a date"), ("2020-01-01", "No edge")],
)
def test_as_of_refuses(write, moment, message):
    with pytest.raises(suffuse.InputError, match=message):
        suffuse.read_edges(write("e.csv", CSV)).as_of(moment)


def test_amounts_tell_what_the_ends_cannot_and_are_saved(tmp_path):
    edges = suffuse.read_edges(PAYMENTS)
    assert edges.column_kinds == {"txn_id": "left out (an id)", "amount": "number"}
    (result := suffuse.classify(edges, LABELS)).save(tmp_path / "m.npz")
    assert accuracy(result) > 0.85
    model = suffuse.load_model(tmp_path / "m.npz")
    assert model.predict(PAYMENTS).to_frame().equals(result.to_frame())
    assert (
        suffuse.classify(suffuse.read_edges(PAYMENTS.reverse()), LABELS)
        .to_frame()["label"]
        .equals(result.to_frame()["label"])
    )
    assert np.mean(suffuse.find(edges, range(1, 120, 2)).top(100)["node"].to_numpy() % 2) > 0.8
    for graph, message in (
        (PAYMENTS.drop("amount"), "the column 'amount'"),
        (suffuse.Graph.from_edges(PAYMENTS), "read_edges"),
    ):
        with pytest.raises(suffuse.InputError, match=message):
            model.predict(graph)


def test_directions_count_where_there_is_no_other_column():
    sources, targets = (
        np.where(RNG.random(9000) < 0.8, PAYERS | 1, PAYERS),
        np.where(RNG.random(9000) < 0.8, PAYEES & ~1, PAYEES),
    )
    assert (
        accuracy(
            suffuse.classify(suffuse.read_edges(pl.DataFrame({"source": sources, "target": targets})), LABELS)
        )
        > 0.98
    )


@pytest.fixture(scope="module")
def relations():
    graph, truth = large_planted(N, 3, degree=4, inside=0.95)
    noise = pl.DataFrame({"source": RNG.integers(N, size=9000), "target": RNG.integers(N, size=9000)})
    return graph.to_frame().cast(pl.Int64), noise, truth


@pytest.mark.parametrize("form", ["column", "files", "sign"])
def test_a_useless_relation_gets_little_weight(relations, form):
    good, noise, truth = relations
    both = pl.concat(
        [
            good.with_columns(kind=pl.lit("good"), rating=2.5),
            noise.with_columns(kind=pl.lit("noise"), rating=-1.0),
        ]
    )
    edges = {
        "column": lambda: suffuse.read_edges(both.drop("rating"), relation="kind"),
        "files": lambda: suffuse.read_edges([good, noise.rename({"source": "from", "target": "to"})]),
        "sign": lambda: suffuse.read_edges(both.drop("kind")),
    }[form]()
    result = suffuse.classify(edges, first_labels(truth, 90))
    assert sorted(result.relations["weight"])[0] < 0.05
    assert "Weights of the relations" in "\n".join(result.summary(verbose=True))
    assert (
        accuracy(result, truth, 90)
        > 0.9
        > accuracy(suffuse.classify(both["source", "target"], first_labels(truth, 90)), truth, 90) + 0.15
    )


def test_relations_past_the_limit_are_pooled():
    result = suffuse.classify(
        suffuse.read_edges(PAYMENTS.with_columns(kind=pl.col("txn_id") % 30), relation="kind"),
        LABELS,
        quick=True,
    )
    assert len(result.relations) == MOST_RELATIONS
    assert "the rarest are pooled" in "\n".join(result.summary(verbose=True))


def test_several_kinds_of_node_need_no_prefixes(run, write, tmp_path):
    (tmp_path / "edges").mkdir()
    users = np.repeat(np.arange(200), 3)
    for kind, others in {
        "device": RNG.integers(30, size=600) * 2 + users % 2,
        "card": RNG.integers(60, size=600),
    }.items():
        pl.DataFrame({"user": users, kind: others}).write_csv(tmp_path / "edges" / f"{kind}.csv")
    labels = write("labels.csv", "user,fraud\n" + "".join(f"{node},{node % 2}\n" for node in range(60)))
    ages = write("users.csv", "user,age\n" + "".join(f"{node},{node * 7 % 50}.5\n" for node in range(201)))
    makes = write("devices.csv", "device,make\n" + "".join(f"{node},m{node % 3}\n" for node in range(60)))
    tables = ["--attributes", ages, "--attributes", makes, "--only", ages]
    done = run("classify", tmp_path / "edges", labels, "--bipartite", "--verbose", *tables)
    assert {row["node"] for row in done.rows} == {f"user:{node}" for node in range(201)}
    assert np.mean([row["label"] == str(int(row["node"][5:]) % 2) for row in done.rows]) > 0.95
    assert (
        "user-device 1" in done.err,
        "number: age; category: make" in done.err,
        "warning" in done.err,
    ) == (True, True, False)


@pytest.mark.filterwarnings("ignore:No other input names")
def test_only_limits_every_task():
    graph, truth = large_planted(N, 2)
    wanted = [*range(0, N, 3), 5000]
    result = suffuse.classify(graph, LABELS, only=wanted)
    assert result.to_frame()["node"].to_list() == wanted
    assert (result.to_frame()["status"][-1], result.estimate.n_held_out) == ("unreachable", 80)
    assert result.join(pl.DataFrame({"node": [301, 300]}))["predicted"].to_list() == [None, truth[300]]
    assert set(
        suffuse.find(graph, range(0, 40, 2), only=pl.DataFrame({"node": wanted})).to_frame()["node"]
    ) == set(wanted) - set(range(0, 40, 2))
    assert set(suffuse.suggest(graph, LABELS, only=wanted).nodes) <= set(wanted)


def test_unused_columns_are_mentioned(run, write):
    edges, labels = write("e.csv", CSV), write("l.csv", "a,X\nc,Y\n")
    assert "reads only the ends" in run("classify", edges, labels, "--method", "ppr", "--verbose").err
