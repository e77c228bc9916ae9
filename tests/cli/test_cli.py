import json
import os
import random
import shlex
import subprocess
import sys

import polars as pl
import pytest
from samples import ENDS_CSV, TRIANGLES, TRIANGLES_CSV

import suffuse
from suffuse.cli.main import COMMANDS
from suffuse.write.files import replacing


@pytest.fixture
def files(write):
    return write("edges.csv", TRIANGLES_CSV), write("labels.csv", ENDS_CSV)


def test_classify_writes_the_result_frame(run, files, tmp_path):
    done = run("classify", *files, "-o", tmp_path / "out.parquet")
    assert (done.status, done.out) == (0, "")
    assert "6 nodes, 7 edges, read as undirected" in done.err
    assert pl.read_parquet(tmp_path / "out.parquet").equals(suffuse.classify(*files).to_frame())


def test_row_order_changes_no_byte(run, write, files):
    shuffled = random.Random(0).sample(TRIANGLES, 7)
    other = write("other.csv", "".join(f"{target},{source}\n" for source, target in shuffled))
    assert run("classify", other, write("turned.csv", "f,Y\na,X\n")).out == run("classify", *files).out


def test_ids_come_out_as_they_went_in(run, write):
    ids = ["007", "7", "NA", "C#", "Doe, J", "9007199254740992", "9007199254740993"]
    edges = write(
        "ids.csv",
        '007,7\n7,NA\nNA,C#\nC#,"Doe, J"\n"Doe, J",9007199254740992\n9007199254740992,9007199254740993\n',
    )
    assert [
        row["node"] for row in run("classify", edges, write("labels.csv", "007,X\nC#,Y\n")).rows
    ] == sorted(ids)


@pytest.mark.parametrize("value", ["-2", "nan", "heavy", "inf"])
def test_bad_weight(run, write, value):
    done = run("info", write("edges.csv", f"a,b,1\nb,c,2\nc,d,{value}\n"))
    assert done.status == 2
    assert f"edges.csv, line 3: the weight '{value}'" in done.err


def test_unknown_seed(run, files):
    done = run("rank", files[0], "--from", "typo")
    assert (done.status, done.out) == (2, "")
    assert "'typo'" in done.err


def test_evaluate_takes_lists(run, write, files):
    labels = write("all.csv", "a,X\nb,X\nc,X\nd,Y\ne,Y\nf,Y\n")
    rows = run(
        "evaluate", files[0], labels, "--method", "ppr,heat", "--time", 1, "--time", "2,3", "--per-class", 1
    ).rows
    assert [row["parameters"] for row in rows] == ["damping=0.98", "time=1", "time=2", "time=3"]
    assert len(run("evaluate", files[0], labels, "--signature", "--steps", 4).rows) == 4


def test_info(run, write):
    facts = json.loads(run("info", write("edges.csv", TRIANGLES_CSV + "z,z\n"), "--json").out)
    assert [facts[name] for name in ("nodes", "edges", "components", "self_loops", "max_degree")] == [
        7,
        8,
        2,
        1,
        3,
    ]


@pytest.mark.parametrize("name", ["absent/out.csv", "out.docx", ".", "edges.csv"])
def test_a_bad_output_is_found_before_the_work(run, files, tmp_path, name):
    done = run("classify", *files, "-o", tmp_path / name)
    assert done.status == 2
    assert done.err.startswith("error: Cannot write")


def test_an_interrupted_write_leaves_the_earlier_file(write, tmp_path):
    def interrupted(path):
        with replacing(path) as stream:
            stream.write(b"half")
            raise KeyboardInterrupt

    with pytest.raises(KeyboardInterrupt):
        interrupted(path := write("out.csv", "earlier"))
    assert path.read_text() == "earlier"
    assert os.listdir(tmp_path) == ["out.csv"]


def test_text_stays_text(run, write, tmp_path):
    import openpyxl

    edges = write("edges.csv", "source,target\n=1+1,[red]b\n[red]b,007\n")
    done = run("rank", edges, "--from", "007")
    assert done.err.count("apostrophe") == 1
    assert {row["node"] for row in done.rows} == {"'=1+1", "[red]b", "007"}
    assert "\x1b" not in run("rank", edges, "--from", "\x1b[31m").err
    run("rank", edges, "--from", "007", "-o", tmp_path / "out.xlsx")
    cells = openpyxl.load_workbook(tmp_path / "out.xlsx").active["A"][1:]
    assert {(cell.value, cell.data_type) for cell in cells} == {("=1+1", "s"), ("[red]b", "s"), ("007", "s")}


def test_demo_and_the_command_that_it_suggests(run, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    done = run("demo")
    assert float(done.out.split("%")[0].split()[-1]) > 88
    assert run(*shlex.split(done.out.splitlines()[-1])[1:]).status == 0
    assert len(pl.read_csv("suffuse-demo/predictions.csv")) == 1797


@pytest.mark.parametrize("command", COMMANDS)
def test_every_command_has_help(run, command):
    done = run(command, "--help-all")
    assert done.status == 0
    assert "--threads" in done.out


def modules_loaded_by(*arguments, **options):
    script = "import atexit, sys; atexit.register(lambda: print(*sys.modules)); import suffuse.__main__"
    done = subprocess.run(
        [sys.executable, "-c", script, *arguments], capture_output=True, text=True, check=True, **options
    )
    return set(done.stdout.split())


@pytest.mark.slow
def test_start_up_loads_only_what_it_needs(files):
    assert not modules_loaded_by("--help") & {"numpy", "numba", "polars", "sklearn"}
    loaded = modules_loaded_by("classify", "-", files[1], "--method", "adadif", input=TRIANGLES_CSV)
    assert loaded & {"numba", "sklearn", "networkx"} == {"numba"}
