"""Tables about the nodes, as people have them."""

import datetime

import networkx as nx
import numpy as np
import pandas as pd
import polars as pl
import pytest
from samples import first_labels, planted

import suffuse

N = 60
MATRIX, TRUTH = planted(N, 2, across=0.06)
RNG = np.random.default_rng(0)
NODES = pl.DataFrame(
    {
        "node": range(N),
        "topic": [["cats", "dogs"][each] if node < 24 else None for node, each in enumerate(TRUTH)],
        "age": [
            None if node % 9 == 0 else round(30 + 5 * each + RNG.normal(0, 6), 2)
            for node, each in enumerate(TRUTH)
        ],
        "town": RNG.choice(["Ely", "Bath", "York"], N),
        "since": [
            datetime.date(2020, 1, 1) + datetime.timedelta(int(days)) for days in RNG.integers(999, size=N)
        ],
        "member": RNG.random(N) < 0.5,
        "about": [" ".join(RNG.choice(["purr", "bark", "sleep", "eat", "run", "play"], 5)) for _ in range(N)],
        "country": ["UK"] * N,
        "email": [f"u{node}@x" for node in range(N)],
    }
)
KINDS = {
    "topic": "left out (labels)",
    "age": "number",
    "town": "category",
    "since": "date",
    "member": "boolean",
    "about": "text",
    "country": "left out (constant)",
    "email": "left out (a different value in each row)",
}


def classify(nodes, **options):
    return suffuse.classify(MATRIX, nodes, **{"label_column": "topic", "attributes": nodes, **options})


def assert_as_clean(result):
    assert result.attribute_kinds == KINDS
    np.testing.assert_allclose(result.scores, classify(NODES).scores, atol=1e-4)


def as_pandas(frame):
    return pd.DataFrame(frame.to_dict(as_series=False))


@pytest.mark.parametrize(
    "nodes",
    [
        NODES.reverse(),
        NODES.lazy(),
        as_pandas(NODES),
        as_pandas(NODES.reverse()).set_index("node"),
        pl.concat([NODES, NODES]),
    ],
    ids=["reversed", "lazy", "pandas", "index", "repeated"],
)
def test_frames(nodes):
    assert_as_clean(classify(nodes))


@pytest.mark.parametrize("extension", ["csv", "tsv", "parquet", "xlsx"])
def test_files(extension, tmp_path):
    path = tmp_path / f"nodes.{extension}"
    writers = {"parquet": NODES.write_parquet, "xlsx": NODES.write_excel, "csv": NODES.write_csv}
    writers.get(extension, lambda path: NODES.write_csv(path, separator="\t"))(path)
    assert_as_clean(classify(path))


def test_a_table_as_a_spreadsheet_saves_it(write):
    text = NODES.write_csv(separator=";", date_format="%d.%m.%Y", line_terminator="\r\n")
    lines = [line.split(";") for line in text.replace("true", "TRUE").splitlines()]
    rows = [";".join([*cells[:2], cells[2].replace(".", ",") or "#N/A", *cells[3:]]) for cells in lines]
    assert_as_clean(
        classify(write("nodes.csv", "\ufeffOur members;;;;;;;;\r\n\r\n" + "\r\n;;;;;;;;\r\n".join(rows)))
    )


def test_the_nodes_of_a_network(tmp_path):
    network = nx.from_numpy_array(MATRIX)
    for row in NODES.with_columns(pl.col("since").cast(str)).iter_rows(named=True):
        network.add_node(row.pop("node"), **{name: value for name, value in row.items() if value is not None})
    nx.write_graphml(network, path := tmp_path / "members.graphml")
    for source in (network, path):
        assert_as_clean(suffuse.classify(source, source, label_column="topic", attributes=source))


@pytest.mark.filterwarnings("ignore:The graph says little")
def test_columns_are_picked_and_kinds_overruled():
    nodes = NODES.with_columns(place=pl.Series(RNG.normal(size=(N, 3)).tolist()))
    chosen = suffuse.read_attributes(
        nodes, columns=["age", "about", "place", "topic"], kinds={"about": "ignore"}
    )
    assert classify(nodes, attributes=chosen).attribute_kinds == {
        "age": "number",
        "about": "left out (as asked)",
        "place": "vector",
        "topic": "left out (labels)",
    }


def test_a_column_that_gives_the_labels_away_is_named():
    with pytest.warns(suffuse.SuffuseWarning, match="Left out of the attributes: 'pet'"):
        classify(NODES.with_columns(pet=pl.col("topic").str.to_uppercase()))


@pytest.mark.parametrize(
    ("attributes", "options", "message"),
    [
        (
            pl.concat([NODES, NODES[3].with_columns(town=pl.lit("Rye"))]),
            {},
            "row 61: node 3 has another value in column 'town' at row 4",
        ),
        (np.ones((N - 1, 2)), {}, "has 59 rows, and the graph 60 nodes"),
        (NODES.with_columns(pl.col("node") + 500), {}, "no id in common"),
        (NODES, {"method": "ppr"}, "Method ppr cannot use `attributes`"),
        (np.ones((N, 2)), {"client": object()}, "On a cluster, `attributes` must be tables"),
        (
            suffuse.read_attributes(NODES, kinds={"town": "number"}),
            {},
            "column 'town' cannot be read as kind number",
        ),
        (7, {}, "got a int"),
    ],
)
def test_bad_input(attributes, options, message):
    with pytest.raises(suffuse.InputError, match=message):
        suffuse.classify(MATRIX, first_labels(TRUTH, 10), attributes=attributes, **options)


def test_a_table_too_large_for_the_memory_limit_is_refused():
    import psutil
    import scipy.sparse as sp

    ring, limit = sp.eye_array(400_000, k=1), psutil.Process().memory_info().rss + 10**9
    with pytest.raises(suffuse.InputError, match="Smoothing 256 columns of attributes"):
        suffuse.classify(ring, {0: 0, 9: 1}, attributes=sp.csr_array((400_000, 300)), memory=limit)


def test_the_command(run, tmp_path):
    suffuse.write_graph(suffuse.Graph.from_scipy(MATRIX), edges := tmp_path / "edges.csv")
    NODES.reverse().write_csv(nodes := tmp_path / "nodes.csv")
    job = [edges, nodes, "--label-column", "topic", "--attributes", nodes]
    done = run("classify", *job, "--join", "--probabilities", "--attribute-kind", "town=ignore", "--verbose")
    assert list(done.rows[0]) == [
        *NODES.columns,
        "predicted",
        "confidence",
        "status",
        "probability_cats",
        "probability_dogs",
    ]
    assert [row["node"] for row in done.rows] == [str(node) for node in reversed(range(N))]
    assert "left out (labels): topic; number: age; left out (as asked): town" in done.err
    assert "points to the graph alone" in done.err
    assert [row["attributes"] for row in run("evaluate", *job, "--method", "auto").rows] == ["true", "false"]
    assert len(run("audit", *job).rows) == 24
    assert (
        "no column 'agee' for --attribute-column" in run("classify", *job, "--attribute-column", "agee").err
    )
    assert "is an input" in run("classify", edges, edges, "--attributes", nodes, "-o", nodes).err
