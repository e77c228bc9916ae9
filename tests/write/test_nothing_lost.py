"""Input that was once dropped or changed without a word, and tables that came back damaged."""

import json
import lzma
import threading
import warnings
from datetime import date, timedelta

import numpy as np
import openpyxl
import polars as pl
import pytest
import xlsxwriter
from samples import ENDS, ENDS_CSV, TRIANGLES, TRIANGLES_CSV, edge_set, graph_of, large_planted

import suffuse
from suffuse.engine.memory import limit_files

GRAPH = graph_of(TRIANGLES)


@pytest.fixture
def job(write):
    return write("e.csv", TRIANGLES_CSV), write("l.csv", ENDS_CSV)


def test_an_option_given_twice_and_an_output_named_twice(run, job, tmp_path):
    assert "--method takes one value" in run("classify", *job, "--method", "ppr", "--method=heat").err
    assert (
        "Two outputs"
        in run("classify", *job, "-o", tmp_path / "s.csv", "--further-labels", tmp_path / "s.csv").err
    )


def test_a_folder_of_tables_with_different_headers(write, tmp_path):
    write("a.csv", "user,device\nu1,d7\nu2,d7\n"), write("b.csv", "user,card\nu3,c7\nu1,c7\n")
    assert suffuse.read_graph(tmp_path).nodes == ["c7", "d7", "u1", "u2", "u3"]


def test_weights_in_the_names_of_folders(tmp_path):
    for weight, ends in ((2, "ab"), (0.5, "bc")):
        (tmp_path / f"weight={weight}").mkdir()
        pl.DataFrame({"source": ends[0], "target": ends[1]}).write_parquet(
            tmp_path / f"weight={weight}" / "0.parquet"
        )
    assert suffuse.read_graph(tmp_path).to_frame().rows() == [("a", "b", 2), ("b", "c", 0.5)]


def test_two_id_spaces_of_neo4j(write):
    with pytest.raises(suffuse.InputError, match="bipartite=True"):
        suffuse.read_graph(write("e.txt", ":START_ID(Person),:END_ID(Film)\n1,1\n1,2\n"))


def test_the_ends_of_other_tables(write):
    assert suffuse.Graph.from_edges(pl.DataFrame({"txn_id": [7], "payer": "a", "payee": "b"})).nodes == [
        "a",
        "b",
    ]
    assert suffuse.Graph.from_edges(pl.DataFrame({"when": ["x"], "who": "a", "whom": "b"})).nodes == [
        "a",
        "b",
    ]
    assert suffuse.read_graph(write("r.txt", '"from" "to"\n"1" "a" "b"\n"2" "b" "c"\n')).nodes == [*"abc"]
    with pytest.raises(suffuse.InputError, match="Cytoscape"):
        suffuse.read_graph(
            write("c.csv", "SUID,interaction,name,selected\n71,pp,A (pp) B,false\n72,pp,B (pp) C,false\n")
        )


@pytest.mark.filterwarnings("ignore:The graph says little")
def test_labels_that_are_numbers_or_names():
    graph, rng = large_planted(400, 2)[0], np.random.default_rng(0)
    for values in (rng.integers(18, 71, 300), rng.geometric(0.1, 300) ** 2):
        with pytest.raises(suffuse.InputError, match="use regress"):
            suffuse.classify(graph, dict(enumerate(values.tolist())), quick=True)
    gephi = pl.DataFrame({"Id": range(400), "Label": [f"Name {at}" for at in range(400)], "dept": "x"})
    for table in (gephi, gephi.drop("dept")):
        with pytest.raises(suffuse.InputError, match="label_column"):
            suffuse.classify(graph, table)


def test_suggest_starts_from_a_blank_column(run, job, write):
    nodes = write(
        "n.csv", "node,x,topic\n" + "".join(f"{node},{at}.5,\n" for at, node in enumerate("abcdef"))
    )
    assert len(suffuse.suggest(GRAPH, top=2, attributes=nodes, label_column="topic").nodes) == 2
    assert len(run("suggest", job[0], "--attributes", nodes, "--label-column", "topic", "--top", 2).rows) == 2


def test_formulas_that_were_never_computed(tmp_path):
    rows, path = [["node", "label"], ["a", "X_x000D_"], ["f", '=UPPER("y")']], tmp_path / "l.xlsx"

    def by_xlsxwriter(**computed):
        with xlsxwriter.Workbook(path) as book:
            sheet = book.add_worksheet()
            for at, row in enumerate([rows[0], ["a", "X\r"], ["f"]]):
                sheet.write_row(at, 0, row)
            sheet.write_formula("B3", rows[2][1], **computed)

    def by_openpyxl():
        book = openpyxl.Workbook()
        for row in rows:
            book.active.append(row)
        book.save(path)

    for save in (by_xlsxwriter, by_openpyxl):
        save()
        with pytest.raises(suffuse.InputError, match="cell B3"):
            suffuse.read_labels(path)
    by_xlsxwriter(value="Y")
    assert dict(suffuse.read_labels(path).iter_rows()) == ENDS


@pytest.mark.parametrize("times", ['start="1"', 'start="2020-01-01T10:00:00"'])
def test_gexf_with_times_and_an_attribute_titled_label(write, times):
    path = write(
        "g.gexf",
        f"""<gexf xmlns="http://gexf.net/1.3"><graph mode="dynamic"><attributes class="node">
        <attribute id="0" title="label" type="string"/></attributes><nodes>
        <node id="a" label="Ann" {times}><attvalues><attvalue for="0" value="X"/></attvalues></node>
        <node id="b" label="Bob"><spells><spell {times}/></spells></node></nodes>
        <edges><edge source="a" target="b" {times}/></edges></graph></gexf>""",
    )
    assert suffuse.read_labels(path, attribute="label").rows() == [("a", "X")]


def test_graphml_with_parallel_edges_and_a_nameless_key(write):
    edge = '<edge source="a" target="b"><data key="k">0</data><data key="weight">{}</data></edge>'
    keys = '<key id="k" for="edge" attr.name="key" attr.type="int"/><key id="weight" for="edge" attr.type="double"/>'
    text = f'<graphml>{keys}<graph><node id="a"/><node id="b"/>{edge.format(1)}{edge.format(2)}</graph></graphml>'
    assert suffuse.read_graph(write("g.graphml", text)).to_frame().rows() == [("a", "b", 3)]


def test_xz_with_padding_between_its_streams(write):
    data = (b"\0" * 8).join(
        [*(lzma.compress(each.encode()) for each in (TRIANGLES_CSV[:8], TRIANGLES_CSV[8:])), b""]
    )
    assert edge_set(suffuse.read_graph(write("e.csv.xz", data))) == edge_set(GRAPH)
    with pytest.raises(suffuse.InputError, match="ends before"):
        suffuse.read_graph(write("e.csv.xz", data[:-20]))


def test_rows_that_look_like_comments_and_a_column_that_is_mostly_blank(write):
    table = suffuse.read_attributes(write("n.csv", "offer,node\nnone,a\n% off,b\n# a remark\n# 1,c\n"))
    assert table.to_frame()["node"].to_list() == [*"abc"]
    assert suffuse.read_attributes(write("m.csv", "a,1,2,\nb,3,4,\nc,5,6,x\n")).to_frame().width == 4


def test_joined_columns_keep_their_values(run, job, tmp_path):
    table = pl.DataFrame({"node": [*"abcdef"], "n": range(6), "on": True, "day": date(2020, 1, 2)})
    nested = table.with_columns(tags=pl.lit(["x", "y"]), point=pl.struct("n"), wait=timedelta(hours=1))
    nested.write_parquet(source := tmp_path / "n.parquet")
    row = run("classify", *job, "--attributes", source, "--join").rows[1]
    assert (json.loads(row["tags"]), json.loads(row["point"]), row["wait"]) == (["x", "y"], {"n": 1}, "PT1H")
    table.write_excel(source := tmp_path / "n.xlsx")
    run("classify", *job, "--attributes", source, "--join", "-o", output := tmp_path / "out.xlsx")
    before, after = (list(openpyxl.load_workbook(each).active.values)[2][:4] for each in (source, output))
    assert list(map(repr, after)) == list(map(repr, before))


def test_a_header_is_guarded_as_cells_are(run, job, write):
    nodes = write("n.csv", "node,=1+1\n" + "".join(f"{node},{at}.5\n" for at, node in enumerate("abcdef")))
    assert "'=1+1', has an apostrophe" in run("classify", *job, "--attributes", nodes, "--join").err


def test_too_many_rows_for_a_sheet_are_refused_before_the_work(run, job, tmp_path, monkeypatch):
    monkeypatch.setattr("suffuse.write.files.XLSX_ROWS", 3)
    done = run("classify", *job, "-o", tmp_path / "out.xlsx")
    assert "3 rows at most" in done.err
    assert "Method:" not in done.err


def test_calls_on_threads_leave_the_warning_filters_alone():
    graph, truth = large_planted(600, 2)
    wide = np.random.default_rng(0).normal(size=(600, 300))

    def call():
        suffuse.classify(graph, dict(enumerate(truth[:250].tolist())), attributes=wide)

    call()
    before, threads = list(warnings.filters), [threading.Thread(target=call) for _ in range(4)]
    for step in (threading.Thread.start, threading.Thread.join):
        list(map(step, threads))
    assert warnings.filters == before


def test_limits_of_nested_control_groups_are_seen(tmp_path, write):
    files = limit_files(tmp_path, write("cgroup", "4:cpu,memory:/slurm/job\n0::/slice/step\n"))
    assert {tmp_path / "slice" / "memory.max", tmp_path / "memory/slurm/job/memory.limit_in_bytes"} <= set(
        files
    )
