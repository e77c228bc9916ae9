"""Every doubt about an input ends in the right result, or in a refusal that names what settles it."""

import warnings

import networkx as nx
import numpy as np
import polars as pl
import pytest
from worlds import LABELS, TRUTH, N, accuracy, ties

import suffuse

EDGES = ties(alike=0.8)[0]
RNG = np.random.default_rng(2)


def refused(match):
    return pytest.raises(suffuse.InputError, match=match)


def quick(*inputs, **options):
    return suffuse.classify(*inputs, quick=True, **options)


def test_two_kinds_that_share_ids(write):
    edges = EDGES.select(account_id="source", terminal_id=pl.col("target") % 150)
    path = write("e.csv", edges.write_csv())
    with refused("bipartite=True"):
        quick(path, LABELS)
    result = quick(suffuse.File(path, bipartite=True), LABELS.rename({"node": "account_id"}))
    assert result.graph.n_nodes == N + 150
    assert result.to_frame()["node"].str.starts_with("account_id:").all()
    assert suffuse.read_graph(path, bipartite=False).n_nodes == N
    assert suffuse.Graph.from_edges(edges.rename({"terminal_id": "manager_id"})).n_nodes == N


@pytest.mark.filterwarnings("ignore:The labelled nodes are unlike")
def test_only_the_labelled_kind_is_reported():
    edges = EDGES.select(customer="source", product=pl.col("target") + N)
    result = quick(edges, LABELS)
    assert result.to_frame()["node"].to_list() == list(range(N))
    assert result.review(0)["node"].max() < N
    assert len(quick(edges, LABELS, only=range(2 * N)).to_frame()) == 2 * N


@pytest.mark.parametrize(
    ("source", "target"), [("{}", "{}.0"), ("a{}", "A{}"), ("{:04}", "{}"), ("{:03}", "{:03}")]
)
def test_ids_that_miss_by_their_spelling(source, target):
    edges = pl.DataFrame(
        {"source": map(source.format, EDGES["source"]), "target": map(target.format, EDGES["target"])}
    )
    with refused("differ from others only in"):
        quick(edges, {str(node): node % 3 for node in range(0, N, 2)})


def test_a_table_without_its_leading_zeros():
    edges = EDGES.cast(pl.String).with_columns(pl.all().str.zfill(3))
    with refused("leading zeros"):
        quick(edges, {"100": 1, "101": 2}, attributes=pl.DataFrame({"node": range(N), "x": RNG.random(N)}))


def test_cells_that_are_not_one_whole_id():
    with refused("rounded number"):
        suffuse.Graph.from_edges(EDGES.cast(pl.Float64) * 1000 + 1e17)
    with refused("rounded number"):
        suffuse.Graph.from_edges(pl.DataFrame({"source": ["1.23457E+17"], "target": ["b"]}))
    with refused("several nodes in one cell"):
        suffuse.Graph.from_edges(pl.DataFrame({"from": [*"abc"], "to": ["b, c", "a", "a, b"]}))


@pytest.mark.parametrize(
    "columns",
    [
        {"ref": pl.int_range(len(EDGES)), "giver": "source", "taker": "target"},
        {"n": pl.int_range(len(EDGES)), "giver": "source", "taker": "target"},
        {"giver": "source", "on": pl.lit("2024-01-05"), "taker": "target"},
    ],
)
def test_a_counter_or_a_date_is_no_end(columns):
    assert (
        suffuse.Graph.from_edges(EDGES.select(**columns))
        .to_frame()
        .equals(suffuse.Graph.from_edges(EDGES).to_frame())
    )


@pytest.mark.filterwarnings("ignore:.*kept as isolated")
def test_ends_that_tie_and_files_in_the_wrong_order(write, run):
    with refused("`source` and `target`"):
        suffuse.Graph.from_edges(EDGES.select(p="source", q="target", r=pl.col("source").reverse()))
    edges, labels = write("e.csv", EDGES.write_csv()), write("l.csv", LABELS.write_csv())
    with refused("graph first"):
        quick(labels, edges)


def test_a_row_with_a_blank_end_is_no_edge(write):
    edges = EDGES.with_columns(source=pl.when(pl.int_range(len(EDGES)) % 4 > 0).then("source"))
    with pytest.warns(suffuse.SuffuseWarning, match="1,500 rows with a blank end"):
        graph = suffuse.read_graph(write("e.csv", edges.write_csv()))
    assert graph.n_edges == suffuse.Graph.from_edges(edges.drop_nulls()).n_edges


def test_a_matrix_whose_order_is_in_doubt():
    for graph in (EDGES.select(pl.all().cast(pl.String) + "n"), nx.Graph(EDGES.rows())):
        with refused("column of ids"):
            quick(graph, LABELS, attributes=RNG.random((N, 2)))


def test_a_mistyped_id_gets_no_label(write):
    with pytest.warns(suffuse.SuffuseWarning, match="no answer: '7x'"):
        result = quick(EDGES, LABELS, only=write("o.txt", "line\n100\n7x\n101\n"))
    assert result.to_frame()["status"].to_list() == ["predicted", "predicted", "unreachable"]


def test_a_split_keeps_attributes_in_step():
    from suffuse.estimators import DiffusionRegressor

    x = RNG.normal(size=300)
    table = pl.DataFrame({"node": range(300), "x": x})[100:]
    model = DiffusionRegressor(quick=True).fit(
        RNG.random((200, 3)), np.where(np.arange(200) < 100, x[100:], np.nan), attributes=table
    )
    assert np.corrcoef(model.transduction_[100:], x[200:])[0, 1] > 0.95


@pytest.mark.parametrize("mark", ["NA", "unknown", "-1"])
def test_a_mark_for_no_label(mark):
    labels = pl.DataFrame({"node": range(N), "label": np.where(np.arange(N) < 90, TRUTH.astype(str), mark)})
    with pytest.warns(suffuse.SuffuseWarning, match="read as no label"):
        assert accuracy(quick(EDGES, labels)) > 0.95
    assert mark in quick(EDGES, labels, label_format="pairs").classes


@pytest.mark.filterwarnings("ignore:The labelled nodes are unlike")
def test_a_mark_among_some_labels():
    labels = {node: ["a", "b", "unknown"][node % 3] for node in range(90)}
    with refused("`unlabelled='unknown'`"):
        quick(EDGES, labels)
    assert quick(EDGES, labels, unlabelled="unknown").classes == ["a", "b"]


def test_labels_as_people_type_them():
    typed = {
        node: [["Fraud", "fraud", "FRAUD", "fraud"][node % 4], "ok", "ok"][node % 3] for node in range(90)
    }
    assert quick(EDGES, typed).classes == ["fraud", "ok"]
    with refused("`label_split=';'`"):
        quick(EDGES, {node: f"c{node % 3}" + ";vip" * (node % 7 == 0) for node in range(90)})
    with refused("regress"):
        quick(EDGES, {node: 18 + node % 60 for node in range(300)})
    with pytest.warns(suffuse.SuffuseWarning, match="conflicting labels of 4"):
        assert not quick(EDGES, pl.concat([LABELS, pl.DataFrame({"node": [4], "label": [0]})])).multi_label


def test_the_column_to_predict(write):
    with refused("label_column"):
        quick(EDGES, LABELS.with_columns(category=1))
    values = pl.DataFrame({"price": TRUTH[:90] + RNG.random(90), "account": range(90)})
    assert suffuse.regress(EDGES, write("v.csv", values.write_csv()), quick=True).estimate.r2 > 0.5
    with refused("value_column"):
        suffuse.regress(EDGES, values.with_columns(x=0.5, y=pl.col("price") * 2))


def test_find_takes_only_the_yeses():
    table = LABELS.select(
        "node",
        checked_by=pl.lit("ann"),
        bad=pl.when(pl.col("label") == 0).then(pl.lit("Yes")).otherwise(pl.lit("no")),
    )
    expected = suffuse.find(EDGES, range(0, 90, 3), quick=True).top(20)
    assert suffuse.find(EDGES, table, quick=True).top(20).equals(expected)
    assert suffuse.find(EDGES, table["node", "bad"], quick=True).top(20).equals(expected)


def test_recommend_reads_stars_and_skips_invoices():
    rows = EDGES.select(
        invoice=pl.int_range(len(EDGES)), buyer="source", article="target", rating=pl.col("target") % 5 + 1
    )
    read = suffuse.read_interactions(rows)
    assert len(read.users) == N
    assert np.array_equal(read.liked, rows["rating"] >= 4)


@pytest.mark.parametrize("column", [RNG.normal(0, 3000, N), RNG.normal(0, 25, N), np.arange(N)])
def test_no_column_of_points_decides_by_its_unit(column):
    points = pl.DataFrame(RNG.normal(1.5 * np.eye(3)[TRUTH].repeat(2, 1), 0.7)).insert_column(
        0, pl.Series("wide", column)
    )
    assert accuracy(quick(suffuse.knn_graph(points), LABELS)) > 0.9


def test_labels_in_the_table_of_edges(run, write):
    path = write("e.csv", EDGES.with_columns(bad=pl.col("source") % 2).write_csv())
    for arguments in (
        ["--label-column", "bad"],
        ["--label-attribute", "bad"],
        [path, "--label-column", "bad"],
    ):
        assert "classify-edges" in run("classify", path, *arguments).err


def values_of(cells, write, separator=","):
    path = write(
        "v.csv", pl.DataFrame({"node": range(len(cells)), "value": cells}).write_csv(separator=separator)
    )
    with warnings.catch_warnings(action="ignore"):
        table = suffuse.regress(EDGES, path, coverage=0.5, quick=True).to_frame()
    return table["value"].to_list()[: len(cells)]


@pytest.mark.parametrize(
    "amounts",
    [
        {"$1,200": 1200, "$45,000": 45000, "-$2,500": -2500, "$7": 7, "$9": 9},
        {
            "$(35.10)": -35.1,
            "$ -": 0,
            "50.00-": -50,
            "5.00 DR": -5,
            "12.50 EUR": 12.5,
            "USD 3": 3,
            "4.00 CR": 4,
        },
        {"21%": 0.21, "0.51": 0.51, "7%": 0.07, "0.3": 0.3, "1": 1},
    ],
)
def test_amounts(amounts, write):
    assert values_of(list(amounts), write) == pytest.approx(list(amounts.values()))


def test_numbers_that_are_refused(write):
    with refused("`decimal=','`"):
        values_of(["250.000", "2.942", "17", "3", "5"], write, ";")
    with refused(r"line 22: -999999.*`unlabelled=-999999`"):
        values_of([*range(20), -999999], write)
    with refused("beyond 1e"):
        values_of([1e308, -1e308, 1, 2, 3], write)
    with refused("'weight' is mostly digits"):
        quick(
            EDGES,
            LABELS,
            attributes=pl.DataFrame(
                {"node": range(N), "weight": [f"{each:.2f} kg" for each in 90 * RNG.random(N)]}
            ),
        )


def test_a_report_on_values_of_every_size(tmp_path):
    with refused("powers of ten"):
        suffuse.regress(EDGES, {node: 10.0 ** (3 * node - 140) for node in range(90)}).write_report(
            tmp_path / "r.html"
        )


def test_store_numbers_and_a_total_row():
    nodes = pl.DataFrame(
        {"node": [*map(str, range(N)), "Total"], "store": [*(100 + np.arange(N) % 50), None]}
    )
    result = quick(EDGES, LABELS, attributes=nodes)
    assert result.attribute_kinds == {"store": "category"}
    assert len(result.nodes) == N
    assert "'Total' is no node" in "\n".join(result.summary())


def test_read_edges_names_what_it_got():
    with refused("got a dict"):
        suffuse.read_edges({"a": "b"})
