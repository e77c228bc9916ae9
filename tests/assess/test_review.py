"""A ranked list whose reasons are those of the model."""

import re

import numpy as np
import openpyxl
import polars as pl
import pytest
from samples import first_labels, large_planted

import suffuse

N, RNG = 3000, np.random.default_rng(0)
GRAPH = large_planted(N, 1, degree=6)[0]
KIND = RNG.choice(3, N, p=[0.9, 0.05, 0.05])
REFUNDS, LOGINS = (
    RNG.poisson(np.where(KIND == 1, 14, 1.2)),
    RNG.normal(np.where(KIND == 2, 45, 20), 4).round(1),
)
TABLE = pl.DataFrame(
    {
        "node": range(N),
        "refunds, roughly": REFUNDS + RNG.normal(0, 0.2, N),
        "refunds": REFUNDS + 0.5,
        "logins": LOGINS,
        "logins again": LOGINS + RNG.normal(0, 1, N),
        **{f"noise {at}": RNG.normal(size=N) for at in range(5)},
    }
)
LABELS = {node: "fraud" if KIND[node] else "ok" for node in range(900)}
pytestmark = pytest.mark.filterwarnings("ignore:Attribute .* alone predicts")


@pytest.fixture(scope="module")
def result():
    return suffuse.classify(GRAPH, LABELS, attributes=TABLE)


def test_the_first_reason_names_the_right_column_with_its_value(result):
    table = result.review("fraud")
    assert table.columns == [
        "node",
        "rank",
        "probability",
        "reason_1",
        "reason_2",
        "reason_3",
        "linked",
        "evidence",
    ]
    assert (table["rank"].to_list(), table["node"].min() >= 900) == (list(range(1, 101)), True)
    np.testing.assert_allclose(
        table["probability"], np.sort(result.probabilities[900:, 0])[::-1][:100], atol=1e-6
    )
    right = 0
    for node, _, _, *reasons, _, _ in table.iter_rows():
        name, value, usual = re.fullmatch(r"(.+) is (\S+) \(usually (\S+)\)", reasons[0]).groups()
        right += name.startswith(["", "refunds", "logins"][KIND[node]]) and float(value) == pytest.approx(
            TABLE[name][node], rel=1e-3
        )
        assert float(usual) == pytest.approx(TABLE[name].median(), abs=0.1)
        assert sum(str(each).startswith(name[:6]) for each in reasons) == 1
    assert right >= 95


def test_making_the_first_reason_ordinary_lowers_the_probability(result, tmp_path):
    result.save(tmp_path / "m.npz")
    model, table = suffuse.load_model(tmp_path / "m.npz"), result.review("fraud", 40)
    assert model.predict(GRAPH, attributes=TABLE).review("fraud", 40).equals(table)
    ordinary = TABLE.clone()
    for node, reason in table["node", "reason_1"].iter_rows():
        for name in (name for name in TABLE.columns if name[:6] == reason[:6]):
            ordinary[node, name] = TABLE[name].median()
    assert (
        model.predict(GRAPH, attributes=ordinary).probabilities[table["node"], 0]
        < table["probability"].to_numpy() / 2
    ).mean() > 0.9


@pytest.mark.parametrize("method", ["auto", "ppr"])
def test_reasons_from_the_graph_count_known_neighbours(method):
    graph, truth = large_planted(1500, 2, degree=8)
    matrix, table = (
        graph.to_scipy(),
        suffuse.classify(graph, first_labels(truth, 400), method=method).review(1, 20),
    )
    for node, reason, linked in table["node", "reason_1", "linked"].iter_rows():
        known = [each for each in matrix[[node]].indices if each < 400 and truth[each]]
        assert reason.startswith(
            f"{len(known)} of its {matrix[[node]].nnz} neighbour" if known else "it shares a neighbour with"
        )
        assert not known or int(linked.split("; ")[0]) in known


def test_words_are_named():
    filler = [f"word{each}" for each in range(40)]
    notes = [" ".join([*RNG.choice(filler, 6), *["chargeback"] * bool(each)]) for each in KIND]
    result = suffuse.classify(GRAPH, LABELS, attributes=pl.DataFrame({"node": range(N), "note": notes}))
    table = result.review("fraud", 20)
    assert table["reason_1"].str.starts_with("note has the words chargeback").all()
    assert "chargeback" in result.explain(table["node"][0], by_source=True).drop_nulls("detail")["detail"][0]


def test_explain_takes_several_nodes_and_stays_short(result):
    table, whole = result.explain([1000, 1001]), result.explain(1000, top=None)
    assert (table["explained"].unique().sort().to_list(), len(table) < 80 < len(whole)) == (
        [1000, 1001],
        True,
    )
    assert table.filter(explained=1000)["share"].sum() == pytest.approx(whole["share"].sum())


def test_find_gives_reasons_explanations_and_a_join(tmp_path):
    found = suffuse.find(GRAPH, np.flatnonzero(KIND == 2)[:30], TABLE)
    table = found.review(top=20)
    assert table["node", "rank"].equals(found.top(20)["node", "rank"])
    assert table["reason_1"].str.starts_with("logins").sum() >= 12
    assert found.explain(table["node"][0])["detail"][0] == table["reason_1"][0]
    assert found.join(TABLE).sort("rank", nulls_last=True)["node"][:20].to_list() == table["node"].to_list()
    assert "Held-out recall" in str(found)


def test_a_result_prints_as_its_summary_and_keeps_text_as_text():
    result = suffuse.classify(
        GRAPH, {node: f"<b>{label}" for node, label in LABELS.items()}, attributes=TABLE, quick=True
    )
    assert "average precision" in str(result)
    assert "&lt;b&gt;fraud" in result._repr_html_()
    assert "<b>fraud" not in result._repr_html_()


def test_the_page_says_that_the_newest_labels_were_held_out(tmp_path):
    payments, cases = suffuse.example_payments()
    result = suffuse.classify(payments, cases, label_time="decided", quick=True)
    result.write_review(tmp_path / "list.html", "fraud", top=3)
    page = (tmp_path / "list.html").read_text()
    assert "Held out were the newest labels" in page
    assert "Held-out average precision for" in page


def test_the_command_hands_over_a_workbook_and_a_page(run, write, tmp_path):
    named = pl.format("=<i>{}", "node").alias("node")
    edges = write(
        "e.csv",
        GRAPH.to_frame()
        .select(pl.format("=<i>{}", end).alias(end) for end in ("source", "target"))
        .write_csv(),
    )
    nodes = write(
        "n.csv",
        TABLE.with_columns(named, label=pl.Series([LABELS.get(node) for node in range(N)])).write_csv(),
    )
    job, book, page = (
        ["review", edges, "--attributes", nodes, "--label-column", "label", "--quick"],
        tmp_path / "list.xlsx",
        tmp_path / "list.html",
    )
    assert run(*job, "--class", "fraud", "--top", 7, "--join", "-o", book, "--report", page).status == 0
    sheet = openpyxl.load_workbook(book).active
    assert (sheet.freeze_panes, sheet.max_row, sheet["A2"].data_type, sheet["J1"].value) == (
        "A2",
        8,
        "s",
        "refunds",
    )
    assert sheet.column_dimensions["D"].width > 25
    assert (page.read_text().count('class="around"'), "<i>" in page.read_text()) == (7, False)
    assert "Did you mean 'fraud'" in run(*job, "--class", "frad").err
