"""What a command writes, or reads in part, loses nothing."""

import polars as pl
import pytest
from worlds import LABELS, N, ties

import suffuse

EDGES = ties(alike=0.8)[0]


def test_the_demo_replaces_only_its_own_files(run, write, tmp_path):
    own = write("payments.csv", "mine\n")
    assert "--folder" in run("demo", "--payments", "--folder", tmp_path).err
    assert own.read_text() == "mine\n"
    assert not (tmp_path / "cases.csv").exists()


def test_a_second_sheet_of_the_same_table(run, tmp_path):
    import xlsxwriter

    with xlsxwriter.Workbook(path := tmp_path / "e.xlsx") as book:
        for rows in (EDGES[:50], EDGES[50:100]):
            rows.write_excel(book)
    assert "--sheet" in run("info", path).err
    assert suffuse.read_graph(path, sheet=2).n_edges == 50


def test_convert_keeps_columns_or_refuses(run, write, tmp_path):
    payments = suffuse.example_payments()[0][:2000]
    path = write("p.csv", payments.write_csv())
    run("convert", path, tmp_path / "p.parquet")
    assert pl.read_parquet(tmp_path / "p.parquet").write_csv() == path.read_text()
    assert "--no-edge-attributes" in run("convert", path, tmp_path / "p.suffuse").err
    run("convert", path, tmp_path / "p.suffuse", "--no-edge-attributes")


@pytest.mark.parametrize("name", ["g.mtx", "g.npz", "g.mat", "g.graph"])
def test_a_format_of_numbers_gets_a_key(name, run, write, tmp_path):
    path = write("e.csv", "source,target\nann,bob\nbob,=cy\n")
    run("convert", path, tmp_path / name)
    assert suffuse.read_graph(tmp_path / name).to_frame().equals(suffuse.read_graph(path).to_frame())


def test_formulas_are_text_and_come_back(tmp_path):
    runs, stays = (
        ["=1+1", "@SUM(1,1)", "-2+3", "+cmd|x", "'=x"],
        ["@name", "+4479", "-1.5e-3", "-$2,500", "-"],
    )
    frame = pl.DataFrame({"source": runs + stays, "target": "a"}).cast({"source": pl.Categorical})
    suffuse.write_table(frame, path := tmp_path / "t.csv")
    assert pl.read_csv(path)["source"].to_list() == ["'" + each for each in runs] + stays
    assert set(suffuse.read_graph(path).nodes) == {*runs, *stays, "a"}


@pytest.mark.parametrize("cell", ["x" * 40_000, "\N{GRINNING FACE}" * 20_000], ids=["letters", "emoji"])
def test_a_cell_too_long_for_a_sheet(cell, tmp_path):
    with pytest.raises(suffuse.InputError, match="32,767"):
        suffuse.write_table(pl.DataFrame({"a": [cell]}).cast(pl.Categorical), tmp_path / "t.xlsx")


def test_a_cluster_keeps_rows_in_no_edge_and_takes_pandas_types(tmp_path):
    import pandas as pd
    from dask.distributed import Client

    EDGES.write_parquet(edges := tmp_path / "e.parquet")
    nodes = pl.DataFrame({"node": range(800), "x": [node % 3 + node / 1e4 for node in range(800)]})
    nodes.write_csv(tmp_path / "n.csv")
    typed = pd.DataFrame(nodes.to_dict(as_series=False)).astype({"x": "Float64"})
    typed["odd"] = pd.array([None, *(typed["node"][1:] % 2 == 1)], "boolean")
    typed["since"] = pd.date_range("2024-01-01", periods=800, tz="Europe/Paris")
    with Client(processes=False, n_workers=2, threads_per_worker=1, dashboard_address=None) as client:
        for table in (tmp_path / "n.csv", typed):
            found = suffuse.classify(edges, LABELS, attributes=table, quick=True, client=client).to_frame()
            assert len(found) == 800
            assert found["label"][N:].count() == 200
