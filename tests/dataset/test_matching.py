"""Rows go to the right nodes, and a column is trusted only if it looks alike on all of them."""

import networkx as nx
import numpy as np
import pandas as pd
import polars as pl
import pytest
from samples import first_labels, large_planted

import suffuse

N = 900
GRAPH, TRUTH = large_planted(N, 2, degree=6, inside=0.5)
LABELS, RNG = first_labels(TRUTH, 200), np.random.default_rng(0)
ORDER, X = RNG.permutation(N), 2 * TRUTH + RNG.normal(size=N)
KNOWN = np.arange(N) < 200


def classify(attributes, labels=LABELS):
    return suffuse.classify(GRAPH, labels, attributes=attributes)


def assert_as_clean(attributes):
    np.testing.assert_allclose(
        classify(attributes).scores, classify(pl.DataFrame({"node": range(N), "x": X})).scores, atol=1e-4
    )


@pytest.mark.parametrize("names", [("row", "customer_id"), ("No", "customer"), ("id", "customer_id")])
def test_two_columns_that_match_equally_are_refused(names, write):
    table = pl.DataFrame({names[0]: range(N), names[1]: ORDER, "x": X[ORDER]})
    message = f"'{names[0]}' and column '{names[1]}' both hold"
    with pytest.raises(suffuse.InputError, match=message):
        classify(table)
    labels = table.drop("x").with_columns(label=TRUTH[ORDER])
    for source in (labels, write("labels.csv", labels.write_csv())):
        with pytest.raises(suffuse.InputError, match=message):
            classify(None, source)
    assert_as_clean(suffuse.read_attributes(table, node_column=names[1], columns=["x"]))


def test_the_column_that_matches_is_used_and_named(run, write):
    table = pl.DataFrame({"id": [f"old{each}" for each in ORDER], "x": X[ORDER], "new_id": ORDER})
    assert_as_clean(table)
    labels = write("labels.csv", "".join(f"{node},{label}\n" for node, label in LABELS.items()))
    done = run(
        "classify",
        write("e.csv", GRAPH.to_frame().write_csv()),
        labels,
        "--attributes",
        write("n.csv", table.write_csv()),
    )
    assert "ids from column 'new_id'" in done.err


def test_saved_indexes_and_row_names(tmp_path, write):
    frame = pd.DataFrame({"node": range(N), "x": X}).iloc[ORDER]
    frame.to_parquet(with_ids := tmp_path / "both.parquet")
    frame[["x"]].to_parquet(index_only := tmp_path / "index.parquet")
    from_r = write("r.txt", '"x"\n' + "".join(f'"{node}" {X[node]}\n' for node in ORDER))
    for path in (with_ids, index_only, from_r):
        assert_as_clean(path)
    assert suffuse.read_points(with_ids).columns == ["x"]


def test_a_name_wins_over_a_position():
    frame = pd.DataFrame({0: range(N), 1: X, 2: RNG.normal(size=N)})
    assert_as_clean(suffuse.read_attributes(frame, node_column=0, columns=[1]))


def test_a_matrix_follows_the_object_that_was_passed(write):
    network = nx.Graph()
    network.add_nodes_from(f"n{each}" for each in ORDER)
    network.add_edges_from((f"n{one}", f"n{other}") for one, other in GRAPH.to_frame().iter_rows())
    labels = {f"n{node}": label for node, label in LABELS.items()}
    assert suffuse.classify(network, labels, attributes=X[ORDER]).estimate.accuracy > 0.85
    nx.write_graphml(network, path := write("g.graphml", ""))
    with pytest.raises(suffuse.InputError, match="more than one order"):
        suffuse.classify(path, labels, attributes=X[ORDER])


@pytest.mark.filterwarnings("ignore:Two tables of")
def test_several_tables_are_merged_by_id():
    table = pl.DataFrame({"node": ORDER, "x": X[ORDER]})
    assert_as_clean([table[:400], table[400:]])
    assert classify([table, table.with_columns(-pl.col("x"))]).attribute_kinds == {
        "x": "number",
        "x_2": "number",
    }


def test_a_folder_of_partitions(tmp_path):
    table = pl.DataFrame({"node": range(N), "x": X, "label": TRUTH})
    for (label,), part in table[:200].partition_by("label", as_dict=True, include_key=False).items():
        (tmp_path / f"label={label}").mkdir()
        part.write_parquet(tmp_path / f"label={label}" / "0.parquet")
    assert dict(suffuse.read_labels(tmp_path).iter_rows()) == LABELS
    assert suffuse.read_attributes(tmp_path).to_frame().columns == table.columns


NOTES = {
    "numbers": pl.DataFrame({"node": range(N), "note": np.where(KNOWN, X, np.nan)}),
    "text": pl.DataFrame(
        {
            "node": range(N),
            "note": [f"ticket {at} closed as c{TRUTH[at]}" if at < 200 else None for at in range(N)],
        }
    ),
    "own table": pl.DataFrame({"node": range(200), "note": X[:200]}),
    "one class": pl.DataFrame({"node": range(N), "note": (KNOWN & (TRUTH == 1)) * X}),
    "some open cases": pl.DataFrame({"node": range(N), "note": np.where(KNOWN | (ORDER < 200), X, np.nan)}),
    "matrix": np.where(KNOWN, X, np.nan),
}


@pytest.mark.parametrize("name", NOTES)
def test_a_column_filled_for_the_labelled_nodes_is_left_out(name):
    with pytest.warns(suffuse.SuffuseWarning, match="Left out of the attributes: '(note|matrix)'"):
        np.testing.assert_array_equal(classify(NOTES[name]).scores, classify(None).scores)


def test_columns_of_one_kind_of_node_stay():
    is_user = np.arange(N) < 400
    table = pl.DataFrame(
        {"node": range(N), "kind": np.where(is_user, "user", "shop"), "x": np.where(is_user, X, np.nan)}
    )
    assert (
        classify(table).attribute_kinds["x"]
        == classify(table[:400].drop("kind")).attribute_kinds["x"]
        == "number"
    )


def test_blank_rows_outside_the_graph_change_nothing_in_find():
    table = pl.DataFrame({"node": range(N), "x": X})
    padded = pl.concat([table, pl.DataFrame({"node": range(N, 5 * N)})], how="diagonal")
    found = [suffuse.find(GRAPH, range(1, 60, 2), each).to_frame() for each in (table, padded)]
    assert found[0].equals(found[1])
