"""What a value is, as the tasks see it."""

import warnings
from datetime import datetime, timedelta

import numpy as np
import pandas as pd
import polars as pl
import pytest
from worlds import LABELS, TRUTH, N, accuracy, ties

import suffuse

EDGES, NOISE = ties(alike=0.8)[0], ties()[0]
RNG = np.random.default_rng(44)
IS_KNOWN = np.arange(N) < 90


def quick(*inputs, **options):
    return suffuse.classify(*inputs, quick=True, **options)


def refused(match):
    return pytest.raises(suffuse.InputError, match=match)


def every_node(labels):
    return pl.DataFrame({"node": range(N), "label": labels})


@pytest.mark.parametrize("mark", ["-100", "-999", "\\N", "TBD", "Unassigned"])
def test_a_job_with_nothing_to_predict_is_refused(mark):
    labels = every_node(np.where(IS_KNOWN, TRUTH.astype(str), mark))
    with refused("nothing to predict.*unlabelled="):
        quick(EDGES, labels)
    assert len(quick(EDGES, labels, unlabelled=mark).classes) == 3
    with warnings.catch_warnings(action="ignore"):
        assert len(quick(EDGES, labels, unlabelled="").classes) == 4


def test_numbers_with_nothing_to_predict():
    values = every_node(np.where(IS_KNOWN, TRUTH + RNG.random(N), -1))
    with refused("`unlabelled=-1"):
        suffuse.regress(EDGES, values)
    assert suffuse.regress(EDGES, values, unlabelled=-1).to_frame()["value"].min() > -0.5
    with warnings.catch_warnings(action="ignore"):
        assert (suffuse.regress(EDGES, values, unlabelled="").to_frame()["status"] == "given").all()


def test_the_region_na_beside_blanks(write):
    regions = np.where(np.arange(N) < 300, np.array(["NA", "EU", "APAC"])[TRUTH], "")
    path = write("l.csv", "node,label\n" + "\n".join(f"{at},{each}" for at, each in enumerate(regions)))
    assert quick(EDGES, path).classes == ["APAC", "EU", "NA"]


def test_na_as_a_missing_end(write):
    rows = [f"n{source},n{target}" for source, target in EDGES.rows()] + [
        f"n{at},NA" for at in range(300, 500)
    ]
    labels = LABELS.with_columns(node="n" + pl.col("node").cast(pl.String))
    with refused("'NA'"):
        quick(write("e.csv", "\n".join(["from,to", *rows])), labels)


@pytest.mark.parametrize("spelling", ["['c{}', 'pop']", "{{c{},pop}}", '["c{}","pop"]'])
def test_labels_in_brackets(spelling):
    cells = [
        spelling.format(TRUTH[node]) if node % 2 else spelling.format(TRUTH[node]).replace("pop", "jazz")
        for node in range(90)
    ]
    labels = pl.DataFrame({"node": range(90), "label": cells})
    assert quick(EDGES, labels).classes == ["c0", "c1", "c2", "jazz", "pop"]


@pytest.mark.filterwarnings("ignore:.*spel")
def test_one_and_true_are_one_class():
    cells = [[["0", "1"], ["False", "True"]][node % 2][int(TRUTH[node] == 0)] for node in range(90)]
    assert len(quick(EDGES, pl.DataFrame({"node": range(90), "label": cells})).classes) == 2


@pytest.mark.filterwarnings("ignore:.*spel")
def test_a_class_is_found_in_any_case():
    cells = [
        ["Fraud", "Fraud", "fraud", "FRAUD"][node % 4] if TRUTH[node] == 0 else "ok" for node in range(90)
    ]
    listed = quick(EDGES, pl.DataFrame({"node": range(90), "label": cells})).review("fraud", 20)
    assert np.mean(TRUTH[listed["node"]] == 0) > 0.9


def test_yes_and_no_as_likes(write):
    rows = [
        f"u{user},i{item},{'YN'[item % 2]}" for user in range(30) for item in RNG.choice(20, 8, replace=False)
    ]
    table = suffuse.recommend(write("r.csv", "\n".join(["user,item,liked", *rows])), top=2).to_frame()
    assert {int(item[1:]) % 2 for item in table.filter(pl.col("score") > 0)["item"]} == {0}


def test_money_as_a_weight(write):
    graph = suffuse.read_graph(write("e.csv", "source,target,weight\na,b,$1.50\nb,c,$2.00\n"))
    assert sorted(set(graph.to_scipy().data)) == [1.5, 2]


@pytest.mark.filterwarnings("ignore:The graph says little")  # The flag cannot tell two of the classes apart.
def test_a_models_truths_may_come_as_numbers(tmp_path):
    table = pl.DataFrame({"node": range(N), "flag": (TRUTH == 0) ^ (RNG.random(N) < 0.1)})
    result = suffuse.classify(NOISE, LABELS, attributes=table)
    result.save(tmp_path / "m.npz")
    again = suffuse.load_model(tmp_path / "m.npz").predict(NOISE, attributes=table.cast({"flag": pl.Float64}))
    assert again.to_frame()["label"].equals(result.to_frame()["label"])


@pytest.mark.parametrize("container", ["frame", "csv", "xlsx"])
def test_durations_are_numbers(tmp_path, container):
    seconds = TRUTH * 90_000 + RNG.integers(0, 50_000, N)
    table = pd.DataFrame({"node": range(N), "wait": pd.to_timedelta(seconds, "s")})
    if container == "csv":
        table.to_csv(table := tmp_path / "n.csv", index=False)
    elif container == "xlsx":
        pl.from_pandas(table).write_excel(
            table := tmp_path / "n.xlsx", dtype_formats={pl.Duration: "[h]:mm:ss"}
        )
    assert "number: wait" in str(result := suffuse.classify(NOISE, LABELS, attributes=table))
    assert accuracy(result) > 0.8


@pytest.mark.parametrize(
    "pattern",
    [
        "%d.%m.%Y %H:%M:%S CET",
        "%Y-%m-%dT%H:%M:%S+01:00[Europe/Berlin]",
        "%a, %d %b %Y %H:%M:%S -0700 (PDT)",
        "%m/%d/%Y %I:%M\u202f%p",
        "%Y-%m-%dT%H:%M:%S,5Z",
        "day %j of %Y",
    ],
)
def test_a_time_is_read_or_refused_with_the_flag(write, pattern):
    times = [datetime(2022, 2, 1) + timedelta(hours=7 * at) for at in range(200)]
    edges = EDGES[:200].with_columns(time=pl.Series([each.strftime(pattern) for each in times]))
    path = write("e.csv", edges.write_csv())
    try:
        read = suffuse.read_edges(path, time="time")
    except suffuse.InputError as error:
        assert "time_format" in str(error)  # noqa: PT017
        read = suffuse.read_edges(path, time="time", time_format=pattern)
    assert read.as_of("2022-03-01").n_events == sum(each.month == 2 for each in times)


def test_ids_that_a_float_cannot_hold():
    with refused("Float32|32"):
        suffuse.Graph.from_edges((EDGES + 100_000_000).cast(pl.Float32))


def test_negative_values_in_a_tensor():
    torch = pytest.importorskip("torch")
    values = torch.tensor(np.arange(N) - 300)
    with warnings.catch_warnings(action="ignore"):
        assert suffuse.regress(EDGES, values).to_frame()["value"].to_list() == values.tolist()
