"""A random check certifies any job, and a precision is met."""

import numpy as np
import polars as pl
import pytest
from samples import large_planted
from scipy.sparse.csgraph import breadth_first_order

import suffuse

pytestmark = pytest.mark.filterwarnings("ignore:The (labelled|known) nodes are unlike")
N = 4000
GRAPH, TRUTH = large_planted(N, 3, degree=6, inside=0.7)
ORDERS = [breadth_first_order(GRAPH.to_scipy(), each, return_predecessors=False) for each in range(3)]
LEADS = {int(node): each for each, order in enumerate(ORDERS) for node in order[TRUTH[order] == each][:40]}


def filled(count, values=TRUTH, known=LEADS):
    drawn = suffuse.suggest(GRAPH, known, check=count, seed=1).to_frame()
    return drawn.with_columns(label=values[drawn["node"]])


def share_right(table):
    return np.mean(table["label"].cast(int).to_numpy() == TRUTH[table["node"].cast(int)])


def test_a_check_is_drawn_blank_from_the_unlabelled_nodes():
    table = suffuse.suggest(GRAPH, LEADS, check=500, only=range(1000)).to_frame()
    assert table.columns == ["node", "label", "sample"]
    assert (table["node"].n_unique(), table["label"].count(), set(table["sample"])) == (500, 0, {"check"})
    assert not set(table["node"]) & set(LEADS)
    assert table["node"].mean() == pytest.approx(500, abs=40)


@pytest.mark.parametrize("given", ["argument", "among the labels", "alone", "mapping", "to a model"])
def test_a_check_gives_a_figure_that_holds(given, tmp_path):
    check = filled(300)
    if given == "to a model":
        suffuse.classify(GRAPH, LEADS).save(tmp_path / "m.npz")
        result = suffuse.load_model(tmp_path / "m.npz").predict(GRAPH, checked=check)
    elif given == "among the labels":
        result = suffuse.classify(GRAPH, [LEADS, check])
    else:
        checked = dict(check["node", "label"].iter_rows()) if given == "mapping" else check
        result = suffuse.classify(GRAPH, None if given == "alone" else LEADS, checked=checked)
    predicted, estimate = result.to_frame().filter(status="predicted"), result.estimate
    assert len(predicted) > 0.85 * N
    assert abs(estimate.expected_accuracy - share_right(predicted)) < estimate.margin < 0.08
    assert predicted["confidence"].mean() == pytest.approx(estimate.expected_accuracy, abs=0.01)
    assert "random check of 300" in str(result)


def test_blank_rows_are_counted_and_widen_the_margin():
    check = filled(200)
    partly = suffuse.classify(
        GRAPH, LEADS, checked=check.with_columns(check["label"].scatter(range(30), None))
    )
    assert "30 more were left blank" in str(partly)
    assert partly.estimate.margin > suffuse.classify(GRAPH, LEADS, checked=check[30:]).estimate.margin + 0.03


def test_a_precision_is_met_also_by_a_saved_model(tmp_path):
    result = suffuse.classify(GRAPH, LEADS, checked=filled(400), precision=0.9)
    table = result.to_frame()
    assert share_right(table.filter(status="predicted")) >= 0.9
    assert 0.1 < (table["status"] == "predicted").mean() < 0.95
    assert table.filter(status="uncertain")["label"].count() == 0
    listed = result.review(0, N, precision=0.9)
    assert len(listed) > 50
    assert np.mean(TRUTH[listed["node"]] == 0) >= 0.9
    result.save(tmp_path / "m.npz")
    assert suffuse.load_model(tmp_path / "m.npz").predict(GRAPH, precision=0.9).to_frame().equals(table)


def test_a_precision_is_refused_without_a_fair_sample():
    with pytest.raises(suffuse.InputError, match=r"no fair sample.*suggest --check"):
        suffuse.classify(GRAPH, LEADS, precision=0.9)


@pytest.mark.parametrize(
    ("change", "message"),
    [
        (
            lambda check: check.with_columns(check["node"].scatter(0, 99_999)),
            "not among this job's nodes: 99999",
        ),
        (lambda check: check.with_columns(check["node"].scatter(0, next(iter(LEADS)))), "labelled already"),
        (lambda check: check.with_columns(label=None), "no label filled in"),
    ],
)
def test_a_bad_check_is_refused(change, message):
    with pytest.raises(suffuse.InputError, match=message):
        suffuse.classify(GRAPH, LEADS, checked=change(filled(50)))


def test_ranges_rest_on_a_check():
    values = TRUTH + np.random.default_rng(0).normal(0, 0.3, N)
    known = {node: values[node] for node in LEADS}
    plain = suffuse.regress(GRAPH, known)
    assert plain.estimate.expected_error is None
    assert plain.to_frame().filter(pl.col("status") != "given")["low"].count() == 0
    assert suffuse.suggest(GRAPH, known, top=3).to_frame().columns[:3] == ["node", "rank", "value"]
    table = suffuse.regress(GRAPH, known, checked=filled(150, values, known)).to_frame()
    assert 0.85 < np.mean((table["low"].to_numpy() <= values) & (values <= table["high"].to_numpy())) < 0.97


@pytest.mark.parametrize("scale", [[], pytest.param(["--workers", 2], marks=pytest.mark.slow)])
def test_the_loop_from_files(run, write, tmp_path, scale):
    edges = write("edges.csv", GRAPH.to_frame().write_csv())
    labels = write(
        "labels.csv", "node,label\n" + "".join(f"{node},c{label}\n" for node, label in LEADS.items())
    )
    nodes = write("nodes.csv", "node,category\n" + "".join(f"{node},k{node % 7}\n" for node in ORDERS[0]))
    joining = scale or ["--attributes", nodes, "--join"]
    assert run("suggest", edges, labels, "--check", 300, "-o", tmp_path / "check.csv", *joining).status == 0
    check = pl.read_csv(tmp_path / "check.csv")
    assert check.columns == ["node", "label", *([] if scale else ["category"]), "sample"]
    check.with_columns(label="c" + pl.Series(TRUTH[check["node"]]).cast(str)).write_csv(
        tmp_path / "labels2.csv"
    )
    output = ["-o", tmp_path / ("parts" if scale else "out.csv"), "--precision", 0.85, *scale]
    flagged = run("classify", edges, labels, "--checked", tmp_path / "labels2.csv", *output)
    assert "random check of 300" in flagged.err
    assert "For a precision of 85%" in flagged.err
    assert "random check of 300" in run("classify", edges, tmp_path / "labels*.csv", *output).err
