"""The summary says little, and tomorrow's list is new."""

import polars as pl
import pytest

import suffuse


@pytest.fixture
def daily(run, tmp_path):
    paths = [tmp_path / name for name in ("payments.csv", "cases.csv")]
    for table, path in zip(suffuse.example_payments(), paths, strict=True):
        table.write_csv(path)
    return lambda *options: run(
        "review", *paths[: 1 if "--load" in options else 2], "--class", "fraud", *options
    )


def test_the_demo_in_ten_lines(run, tmp_path):
    graph, labels, nodes = suffuse.example()
    for name, table in {"e": graph.to_frame(), "l": labels, "n": nodes}.items():
        table.write_csv(tmp_path / f"{name}.csv")
    job = (
        "classify",
        tmp_path / "e.csv",
        tmp_path / "l.csv",
        "--attributes",
        tmp_path / "n.csv",
        "-o",
        tmp_path / "o.csv",
    )
    short, whole = run(*job).err, run(*job, "--verbose").err
    assert len(short.splitlines()) <= 10 < len(whole.splitlines())
    assert "give or take" in short
    assert "50 given, 1,747 predicted" in short
    assert len(str(suffuse.classify(graph, labels, attributes=nodes)).splitlines()) <= 6


def test_the_daily_list(daily, tmp_path):
    first = daily("--quick", "--save", model := tmp_path / "m.npz", "-o", today := tmp_path / "today.csv")
    assert "average precision for 'fraud'" in first.err
    assert "accuracy" not in first.err
    assert "usually missing" not in today.read_text()
    second = daily("--load", model, "--seen", today)
    assert next(line for line in first.err.splitlines() if "average precision" in line) in second.err
    assert len({row["node"] for row in second.rows} - set(pl.read_csv(today)["node"])) == 100
    assert daily("--load", model, "--seen", today, "-o", today).status == 2


def test_a_reason_cites_no_id_and_no_gap_as_usual():
    graph, labels, nodes = suffuse.example()
    nodes = nodes.select(
        "node",
        pl.when(pl.col("ink_4e") > pl.col("ink_4e").median()).then("ink_4e"),
        invoice=7 * pl.col("ink_5e").rank("ordinal"),
    )
    listed = suffuse.classify(graph, labels, attributes=nodes).review(1, 200, seen=[1, 11])
    assert not {1, 11} & set(listed["node"])
    assert "usually missing" not in listed.write_csv()
    assert "invoice" not in listed.write_csv()
