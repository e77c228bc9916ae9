"""Numbers on nodes, with ranges that hold."""

from dataclasses import replace

import numpy as np
import oracles
import polars as pl
import pytest
import scipy.sparse as sp
from hypothesis import given, settings
from hypothesis import strategies as st
from samples import planted
from scipy.ndimage import gaussian_filter
from sklearn.metrics import r2_score

import suffuse
from suffuse.dataset.dataset import Dataset
from suffuse.dataset.numbers import Numbers, Scale, SquaredLoss
from suffuse.estimators import DiffusionRegressor
from suffuse.learn.left_out import leave_out
from suffuse.learn.stack.plan import Plan
from suffuse.learn.stack.regressions import OwnAttributes, RidgeOnEverything, TreesOnEverything

N, KNOWN, RNG = 2000, 600, np.random.default_rng(0)
PLACES, SIZES = RNG.random((N, 2)), RNG.normal(size=N)
GRAPH = suffuse.knn_graph(PLACES, 6)
VALUES = 100 + 10 * (np.sin(6 * PLACES).sum(axis=1) + SIZES + 0.3 * RNG.normal(size=N))
HOUSES = pl.DataFrame({"node": range(N), "size": SIZES})


def regress(values=VALUES, count=KNOWN, **options):
    return suffuse.regress(
        GRAPH, dict(enumerate(values[:count].tolist())), **{"attributes": HOUSES, **options}
    )


def path(length):
    return sp.diags_array([np.ones(length - 1)] * 2, offsets=[1, -1]).tocsr()


def covered(table, values):
    return ((table["low"].to_numpy() <= values) & (values <= table["high"].to_numpy()))[KNOWN:].mean()


def test_left_out_means_match_a_dense_walk():
    matrix, values = planted(40, weighted=True)[0], RNG.normal(size=12)
    walk = suffuse.Graph.from_scipy(matrix).operator
    target = Numbers(np.arange(12), values[:, None], values, Scale(None, 0.0, 1.0), 12 / walk.volume)
    found = leave_out(Dataset(walk, target), np.eye(3)[:, :, None], None)
    arrivals = np.linalg.matrix_power(oracles.walk_matrix(matrix), 2)[:12, :12] * (1 - np.eye(12))
    np.testing.assert_allclose(
        found[1, :, 0] / found[1, :, 1], arrivals @ values / arrivals.sum(axis=1), atol=1e-4
    )


def test_the_stack_leaves_rows_out_exactly():
    features, truth, start = RNG.normal(size=(3, 40, 1)), RNG.normal(size=(40, 1)), np.eye(3)[0]
    expected = np.linalg.lstsq(features[:, 1:, 0].T, truth[1:, 0], rcond=None)[0]
    np.testing.assert_allclose(
        SquaredLoss(1.0).fit(features, truth, start, np.zeros(3)).left_out[0], expected
    )


@pytest.mark.parametrize("coverage", [0.9, 0.5])
def test_values_ranges_and_the_estimate_hold(coverage):
    result = regress(coverage=coverage)
    table, estimate = result.to_frame(), result.estimate
    assert table[:KNOWN].rows() == [(node, *[VALUES[node]] * 3, "given") for node in range(KNOWN)]
    assert 0.9 < r2_score(VALUES[KNOWN:], table["value"][KNOWN:]) == pytest.approx(estimate.r2, abs=0.02)
    assert [covered(table, VALUES), estimate.coverage] == pytest.approx([coverage] * 2, abs=0.05)
    assert estimate.mean_absolute_error < estimate.baseline_error / 3


@settings(max_examples=4)
@given(st.sampled_from([-1e6, 0, 5]), st.sampled_from([1e-150, 3, 1e150]))
def test_shifting_and_scaling_carry_over(shift, scale):
    plain, moved = (
        regress(each, 150, quick=True).to_frame()["value", "low", "high"].to_numpy()
        for each in (VALUES, (VALUES + shift) * scale)
    )
    np.testing.assert_allclose(moved / scale - shift, plain, atol=0.01)


def test_heavy_tails_are_fitted_by_their_logarithms():
    result = regress(heavy := np.exp(VALUES / 6))
    assert (result.logarithmic, regress(quick=True).logarithmic) == (True, False)
    assert r2_score(VALUES[KNOWN:], 6 * np.log(result.to_frame()["value"][KNOWN:])) > 0.9
    assert covered(result.to_frame(), heavy) == pytest.approx(0.9, abs=0.05)


def test_heavy_tails_on_twitch(shared):
    folder = shared / "data" / "numeric" / "twitch-ptbr"
    nodes = pl.read_csv(folder / "nodes.csv.gz").sample(fraction=1, shuffle=True, seed=0)
    graph = suffuse.Graph.from_edges(pl.read_csv(folder / "edges.csv.gz"))
    result = suffuse.regress(
        graph,
        nodes[:1100].with_columns(pl.col("value").exp()),
        attributes=sp.load_npz(folder / "attributes.npz"),
    )
    assert (
        np.corrcoef(nodes["value"][1100:], np.log(result.to_frame()["value"][nodes["node"][1100:]]))[0, 1]
        > 0.88
    )


@pytest.mark.filterwarnings("ignore:No other input names")
def test_statuses_and_saving(tmp_path):
    result = regress(attributes=None, only=[0, 1999, 7777])
    assert result.to_frame()["status"].to_list() == ["given", "predicted", "unreachable"]
    assert result.to_frame().row(2)[1:4] == (None,) * 3
    (result := regress()).save(tmp_path / "m.npz")
    assert (
        suffuse.load_model(tmp_path / "m.npz")
        .predict(GRAPH, attributes=HOUSES)
        .to_frame()
        .equals(result.to_frame())
    )


def test_ranges_hold_where_the_known_values_lie_far_apart():
    side, rng = 300, np.random.default_rng(0)
    heights = gaussian_filter(rng.normal(size=(side, side)), 15).ravel()
    known = rng.choice(side**2, 300, replace=False).tolist()
    mesh = sp.kronsum(path(side), path(side), format="csr")
    table = suffuse.regress(mesh, dict(zip(known, heights[known], strict=True)), quick=True).to_frame()
    assert covered(table, heights) > 0.85


def test_nodes_beyond_the_longest_walk_get_no_range():
    known = np.random.default_rng(0).choice(20_000, 100, replace=False).tolist()
    table = suffuse.regress(
        path(20_000), {node: np.sin(node / 2000) for node in known}, quick=True
    ).to_frame()
    assert 10_000 < table["low"].null_count() == (table["status"] == "unfamiliar").sum() < 12_000


def test_warnings():
    with pytest.warns(suffuse.SuffuseWarning, match="says little"):
        regress(RNG.normal(size=N), quick=True)
    with pytest.warns(suffuse.SuffuseWarning, match="unlike the others"):
        suffuse.regress(
            GRAPH, {node: VALUES[node] for node in np.flatnonzero(PLACES[:, 0] < 0.2).tolist()}, quick=True
        )


@pytest.mark.parametrize(
    ("rows", "message"),
    [
        ("0,1\n1,cheap\n2,3\n", "line 3: 'cheap' is not a number"),
        ("0,1\n1,inf\n", "line 3: the value is infinite"),
        ("0,5\n1,5\n", "Every known value is 5"),
        ("0,1\n1,2\n2,3\n", "at least 9 known values"),
        ("0,1\n1,2\n0,3\n", "node '0' has two values, 1 and 3"),
    ],
)
def test_bad_values(write, rows, message):
    with pytest.raises(suffuse.InputError, match=message):
        suffuse.regress(GRAPH, write("v.csv", f"house,price\n{rows}"))


@pytest.mark.parametrize("top", ["sep=,\naccount,price\n", "Nodes,Values\nnode,value\n"])
def test_rows_above_the_header_change_nothing(write, top):
    rows = "".join(f"{node},{VALUES[node]}\n" for node in range(KNOWN))
    clean, titled = (
        suffuse.regress(GRAPH, write(name, text + rows), quick=True).to_frame()
        for name, text in (("clean.csv", "node,value\n"), ("titled.csv", top))
    )
    assert titled.equals(clean)


def test_the_command(run, write, tmp_path):
    prices = [f"${10 * value:,.2f}" if node < KNOWN else None for node, value in enumerate(VALUES)]
    edges, houses = (
        write("e.csv", GRAPH.to_frame().write_csv()),
        write("h.csv", HOUSES.with_columns(price=pl.Series(prices)).write_csv()),
    )
    model, page = tmp_path / "m.npz", tmp_path / "r.html"
    done = run(
        "regress",
        edges,
        "--attributes",
        houses,
        "--value-column",
        "price",
        "--join",
        "--quick",
        "--verbose",
        "--save",
        model,
        "--report",
        page,
    )
    assert list(done.rows[0]) == ["node", "size", "price", "predicted", "low", "high", "status"]
    assert float(done.rows[0]["predicted"]) == round(10 * VALUES[0], 2)
    assert ("Held-out R²" in done.err, "Predicted against held out" in page.read_text()) == (True, True)
    assert run("regress", edges, "--attributes", houses, "--load", model, "--join").out == done.out
    assert "suffuse regress" in run("classify", edges, "--attributes", houses, "--load", model).err


def test_the_estimator_takes_nan_for_unknown():
    model = DiffusionRegressor().fit(
        PLACES, np.where(np.arange(N) < KNOWN, VALUES, np.nan), attributes=SIZES[:, None]
    )
    assert model.score(PLACES[KNOWN:], VALUES[KNOWN:]) > 0.9
    assert model.ranges_.shape == (N, 2)


def test_an_attribute_may_mean_opposite_things_in_two_parts_of_the_graph(monkeypatch, tmp_path):
    values = np.where(PLACES[:, 0] < 0.5, SIZES, -SIZES) + 0.1 * np.random.default_rng(1).normal(size=N)
    (result := regress(values)).save(tmp_path / "m.npz")
    assert r2_score(values[KNOWN:], result.to_frame()["value"][KNOWN:]) > 0.5
    again = suffuse.load_model(tmp_path / "m.npz").predict(GRAPH, attributes=HOUSES)
    assert again.to_frame().equals(result.to_frame())
    usual = Plan.of
    monkeypatch.setattr(Plan, "of", lambda data, **given: replace(usual(data, **given), joint=False))
    assert regress(values).estimate.r2 < result.estimate.r2 - 0.2


def amplified_by_size():
    """A node's value is its size times the level round it. No sum of the two gives that."""
    level = 2 + np.sin(12 * PLACES).sum(axis=1)
    return level * np.where(SIZES > 0, 2, 1)


def test_the_trees_that_read_everything_gain_by_themselves(monkeypatch):
    usual, errors = Plan.of, []
    for sources in ((OwnAttributes,), (OwnAttributes, TreesOnEverything)):
        monkeypatch.setattr(
            Plan,
            "of",
            lambda data, kept=sources, **given: replace(usual(data, **given), embeddings=(), sources=kept),
        )
        errors.append(1 - regress(amplified_by_size()).estimate.r2)
    assert errors[1] < 0.95 * errors[0]


def test_the_ridge_that_reads_everything_gains_in_a_quick_job(shared, monkeypatch):
    folder = shared / "data" / "numeric" / "county"
    nodes, usual = pl.read_csv(folder / "nodes.csv.gz"), Plan.of
    known = nodes.select("node", "election").drop_nulls().sample(fraction=0.6, seed=0)

    def r2():
        table = nodes.drop("election")
        return suffuse.regress(folder / "edges.csv.gz", known, attributes=table, quick=True).estimate.r2

    def without(data, **given):
        plan = usual(data, **given)
        return replace(plan, sources=tuple(each for each in plan.sources if each is not RidgeOnEverything))

    with_it = r2()
    monkeypatch.setattr(Plan, "of", without)
    assert with_it > r2() + 0.02


def test_the_command_takes_the_decimal_mark_of_the_values(run, write):
    edges = write("e.csv", GRAPH.to_frame().write_csv())
    values = write(
        "v.csv", "node;loss\n" + "".join(f"{node};{VALUES[node] / 50:.3f}\n" for node in range(KNOWN))
    )
    assert "--label-decimal" in run("regress", edges, values, "--quick").err
    done = run("regress", edges, values, "--quick", "--label-decimal", ",")
    assert float(done.rows[0]["value"]) == round(20 * VALUES[0])
