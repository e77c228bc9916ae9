"""A job whose labels and attributes share one table, as a spreadsheet saves it."""

import numpy as np
import polars as pl
import pytest
from samples import large_planted

import suffuse


@pytest.fixture
def job(tmp_path):
    graph, truth = large_planted(400, 2)
    graph.to_frame().select(pl.all().cast(pl.String).str.pad_start(5, "C")).write_csv(tmp_path / "e.csv")
    columns = {
        "Customer ID": [str(node).rjust(5, "C") for node in range(400)],
        "Name": [f"Person{node}" for node in range(400)],
        "Spend": [f"${value:,.2f}" for value in np.random.default_rng(0).uniform(500, 5000, 400)],
        "Segment": ["AB"[truth[node]] if node < 60 else None for node in range(400)],
    }
    pl.DataFrame(columns).write_csv(tmp_path / "n.csv")
    return tmp_path / "e.csv", tmp_path / "n.csv"


def test_a_round_of_suggest_adds_to_the_tables_labels(run, job, tmp_path):
    edges, nodes = job
    given, more = [edges, "--attributes", nodes, "--label-column", "Segment"], tmp_path / "more.csv"
    assert "number: Spend" in run("classify", *given).err
    assert run("suggest", *given, "-o", more).status == 0
    rows = run("classify", *given, "--more-labels", more, "--join").rows
    assert sum(row["status"] == "given" for row in rows) == 80
    assert "is an input" in run("suggest", *given, "--more-labels", more, "-o", more).err

    table = suffuse.read_attributes(nodes)
    assert (
        suffuse.suggest(edges, attributes=table, label_column="Segment").nodes
        == pl.read_csv(more)["node"].to_list()
    )
    result = suffuse.classify(edges, [nodes, more], label_column="Segment", attributes=nodes)
    assert result.join(nodes)["predicted"].to_list() == [row["predicted"] for row in rows]


def test_a_copy_of_most_labels_is_left_out(job):
    edges, nodes = job
    labels = {str(node).rjust(5, "C"): "AB"[node % 2] for node in range(80)}
    with pytest.warns(suffuse.SuffuseWarning, match="Left out of the attributes: 'Segment'"):
        suffuse.classify(edges, labels, attributes=nodes)


def test_swapped_files_get_a_warning(run, job, tmp_path):
    edges, nodes = job
    pl.read_csv(nodes).select(node="Customer ID", label="Segment").drop_nulls().write_csv(tmp_path / "l.csv")
    assert "Give the graph first" in run("classify", tmp_path / "l.csv", edges, "--method", "ppr").err


def test_an_error_says_whose_option_it_names(job, write):
    with pytest.raises(suffuse.InputError) as caught:
        suffuse.classify(
            job[0],
            job[1],
            label_column="Segment",
            attributes=write("x.csv", 'id,x\nCCCC0,"1,200"\nCCCC1,7\n'),
        )
    assert "suffuse.read_attributes" in caught.value.__notes__[0]
