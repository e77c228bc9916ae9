"""Compression, folders of parts, workbooks and Parquet's types."""

import gzip
import zipfile
from decimal import Decimal
from uuid import UUID

import openpyxl
import polars as pl
import pytest
from samples import ENDS_CSV, TRIANGLES, TRIANGLES_CSV, edge_set, graph_of

import suffuse
from suffuse.read import compression

GRAPH = graph_of(TRIANGLES)


@pytest.mark.parametrize("codec", ["gz", "bz2", "xz", "zst"])
@pytest.mark.parametrize("format", ["csv", "graphml", "parquet", "suffuse"])
def test_compressed_files(tmp_path, format, codec):
    suffuse.write_graph(GRAPH, path := tmp_path / f"g.{format}.{codec}")
    assert edge_set(suffuse.read_graph(path)) == edge_set(GRAPH)
    path.write_bytes(path.read_bytes()[:-12])
    with pytest.raises(suffuse.InputError, match="Cannot read"):
        suffuse.read_graph(path)


def test_a_zip_with_one_file(tmp_path):
    suffuse.write_graph(GRAPH, tmp_path / "g.gml")
    with zipfile.ZipFile(path := tmp_path / "data.zip", "w", zipfile.ZIP_DEFLATED) as archive:
        archive.writestr("__MACOSX/._g.gml", "x")
        archive.write(tmp_path / "g.gml", "folder/g.gml")
    assert edge_set(suffuse.read_graph(path)) == edge_set(GRAPH)
    with zipfile.ZipFile(path, "a") as archive:
        archive.writestr("labels.csv", ENDS_CSV)
    with pytest.raises(suffuse.InputError, match="must hold one file"):
        suffuse.read_graph(path)


@pytest.mark.parametrize("format", ["suffuse", "graphml", "mtx", "gml", "parquet", "csv", "xlsx"])
def test_what_expands_too_far_is_refused(write, monkeypatch, format):
    monkeypatch.setattr(compression, "FREE_EXPANSION", 2**20)
    path = write(f"g.{format}.gz", gzip.compress(b"a,b\n" * 2**22))
    if format == "xlsx":
        with zipfile.ZipFile(path := path.with_suffix(""), "w", zipfile.ZIP_DEFLATED) as archive:
            archive.writestr("xl/sharedStrings.xml", bytes(2**24))
    with pytest.raises(suffuse.InputError, match="250 times its own size"):
        suffuse.read_graph(path)


@pytest.mark.parametrize("pattern", ["", "**", "**/*.parquet"])
def test_only_committed_parts_are_read(tmp_path, pattern):
    root = tmp_path / "_data"
    parts = {
        "day=1": TRIANGLES[:3],
        "day=2/hour=0": TRIANGLES[3:],
        "_temporary/0": [("x", "y")],
        ".staging": [("y", "z")],
    }
    for folder, edges in parts.items():
        (root / folder).mkdir(parents=True)
        graph_of(edges).to_frame().write_parquet(root / folder / "part-0.parquet")
    (root / "_SUCCESS").write_text("{}")
    assert edge_set(suffuse.read_graph(root / pattern)) == edge_set(GRAPH)


def workbook(path, **sheets):
    book = openpyxl.Workbook()
    book.remove(book.active)
    for name, rows in sheets.items():
        sheet = book.create_sheet(name)
        sheet.sheet_state = "hidden" if name == "hidden" else "visible"
        for row in rows:
            sheet.append(row)
    book.active = len(sheets) - 1
    book.save(path)
    return book


def test_small_numbers_in_a_sheet_are_exact(tmp_path):
    rows = [("a", "b", 1e-12), ("b", "c", 0.123456789012)]
    workbook(tmp_path / "g.xlsx", edges=[("source", "target", "weight"), *rows])
    assert suffuse.read_graph(tmp_path / "g.xlsx").to_frame().rows() == rows
    workbook(tmp_path / "p.xlsx", points=[("id", "x"), ("a", 1e-12), ("b", 3e-12)])
    assert suffuse.read_points(tmp_path / "p.xlsx").values.ravel().tolist() == [1e-12, 3e-12]


def test_sheets_are_chosen(run, tmp_path):
    path = tmp_path / "g.xlsx"
    workbook(
        path, hidden=[("x", "y")], edges=[("source", "target"), *TRIANGLES], labels=[("a", "X"), ("f", "Y")]
    )
    with pytest.warns(suffuse.SuffuseWarning, match="only 'edges' was read"):
        assert suffuse.read_graph(path).n_nodes == 6
    assert suffuse.read_graph(path, sheet="Hidden").nodes == ["x", "y"]
    rows = run("classify", path, path, "--sheet", "edges", "--label-sheet", 3).rows
    assert [row["label"] for row in rows] == [*"XXXYYY"]
    assert "no sheet 'typo' for --label-sheet" in run("classify", path, path, "--label-sheet", "typo").err


@pytest.mark.slow
def test_one_far_cell_takes_no_memory(run, tmp_path):
    path = tmp_path / "g.xlsx"
    book = workbook(path, edges=TRIANGLES, notes=[("x",)])
    book["notes"]["XFD1048576"] = "stray"
    book.save(path)
    assert run("info", path).status == 0
    book["edges"]["XFD1048576"] = "stray"
    book.save(path)
    assert "1048576" in run("info", path).err


@pytest.mark.parametrize(
    ("stored", "spelled"),
    [
        (lambda n: UUID(int=n).bytes, lambda n: UUID(int=n)),
        (lambda n: f"n{n}".encode(), "n{}".format),
        (Decimal, str),
        (float, str),
    ],
)
def test_parquet_ids_match_text(run, write, tmp_path, stored, spelled):
    frame = pl.DataFrame({"source": [stored(1), stored(2)], "target": [stored(2), stored(10)]})
    frame.write_parquet(tmp_path / "g.parquet")
    assert run("convert", tmp_path / "g.parquet", tmp_path / "g.suffuse").status == 0
    labels = write("l.csv", f"node,label\n{spelled(1)},X\n{spelled(10)},Y\n")
    for name in ("g.parquet", "g.suffuse"):
        rows = run("classify", tmp_path / name, labels).rows
        assert {row["node"] for row in rows} == {str(spelled(n)) for n in (1, 2, 10)}


def test_a_sheet_of_text_is_refused(write):
    with pytest.raises(suffuse.InputError, match="only to a workbook"):
        suffuse.read_graph(write("g.csv", TRIANGLES_CSV), sheet=1)
