"""Input that was once dropped or changed without a word, and tables that came back damaged."""

import csv
import json
import lzma
import subprocess
import sys
import threading
import warnings
from datetime import date, timedelta

import anndata
import numpy as np
import openpyxl
import pandas as pd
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


def suffuse_process(*arguments, **options):
    command = [sys.executable, "-m", "suffuse", *map(str, arguments)]
    return subprocess.run(command, capture_output=True, text=True, **options)


def with_files_of(size):
    """Stand for a disk that fills, by a limit on the size of a file."""
    resource = pytest.importorskip("resource")
    return lambda: resource.setrlimit(resource.RLIMIT_FSIZE, (size, size))


@pytest.mark.slow
def test_a_graph_and_its_key_are_replaced_together(run, write, tmp_path):
    run("convert", write("old.csv", "x,y\ny,z\n"), tmp_path / "g.mtx")
    before = {path: path.read_bytes() for path in tmp_path.glob("g.*")}
    edges = write("e.csv", "".join(f"n{a},n{b}\n" for a in range(80) for b in range(a)))
    done = suffuse_process("convert", edges, tmp_path / "g.mtx", preexec_fn=with_files_of(4000))
    assert done.returncode == 2
    assert len(before) == 2
    assert {path: path.read_bytes() for path in tmp_path.glob("g.*")} == before


@pytest.mark.slow
def test_a_full_disk_under_cells(tmp_path):
    obs = pd.DataFrame({"kind": ["a", "b"] * 10 + [None] * 180}, index=[f"c{at}" for at in range(200)])
    points = np.random.default_rng(0).normal(size=(200, 30)) + 9 * (np.arange(200) % 2)[:, None]
    anndata.AnnData(obs=obs, obsm={"X_pca": points}).write_h5ad(path := tmp_path / "c.h5ad")
    job = ("classify", path, "--label-column", "kind", "--quick", "-o", tmp_path / "out.h5ad")
    done = suffuse_process(*job, preexec_fn=with_files_of(20_000))
    assert (done.returncode, sorted(tmp_path.iterdir())) == (2, [path])
    for command, name in (("suggest", "out.h5ad"), ("classify", "out.h5ad.gz")):
        assert (
            "extension"
            in suffuse_process(command, path, "--label-column", "kind", "-o", tmp_path / name).stderr
        )


@pytest.mark.slow
def test_an_input_behind_stdin_is_not_replaced(job):
    with open(job[0]) as stream:
        done = suffuse_process("classify", "-", job[1], "-o", job[0], stdin=stream)
    assert (done.returncode, job[0].read_text()) == (2, TRIANGLES_CSV)


def test_an_earlier_output_gives_only_its_given_rows(run, job, tmp_path):
    run("classify", *job, "-o", tmp_path / "labels-out.csv")
    (tmp_path / "labels.csv").write_text(ENDS_CSV)
    for labels in ("labels*.csv", "labels-out.csv"):
        done = run("classify", job[0], tmp_path / labels)
        assert done.status == 2 or sum(row["status"] == "given" for row in done.rows) == len(ENDS)


@pytest.mark.parametrize("name", ["+E1", "a;=1+1;", "-A1+1"])
@pytest.mark.parametrize("separator", ",;")
def test_what_a_spreadsheet_would_run_is_guarded(tmp_path, name, separator):
    suffuse.write_table(pl.DataFrame({"node": [name], "label": [name]}), tmp_path / "t.csv")
    cells = list(csv.reader((tmp_path / "t.csv").read_text().splitlines(), delimiter=separator))[1]
    assert not any(cell.startswith(tuple("=+-")) for cell in cells)


def test_an_empty_list_may_be_passed_as_seen(run, job, tmp_path):
    header = run("review", *job, "--class", next(iter(ENDS.values()))).out.splitlines()[0]
    (tmp_path / "seen.csv").write_text(header + "\n")
    assert (
        run("review", *job, "--class", next(iter(ENDS.values())), "--seen", tmp_path / "seen.csv").status == 0
    )
