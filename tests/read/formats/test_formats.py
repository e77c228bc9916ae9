import contextlib
import csv
import json
import shlex
import warnings
from pathlib import Path

import networkx as nx
import numpy as np
import pytest
import scipy.io
import scipy.sparse as sp
from hypothesis import given, settings
from hypothesis import strategies as st
from samples import ENDS_CSV, TRIANGLES, TRIANGLES_CSV, edge_set, graph_of, labels_of

import suffuse

WITH_IDS = [
    "csv",
    "tsv",
    "csv.gz",
    "csv.zst",
    "parquet",
    "xlsx",
    "graphml",
    "gexf",
    "gml",
    "net",
    "sif",
    "suffuse",
]
NUMBERED = ["mtx", "graph", "npz", "mat"]


def test_real_files(shared, run):
    with open(shared / "formats" / "expected.tsv") as table:
        cases = list(csv.DictReader(table, delimiter="\t", quoting=csv.QUOTE_NONE))
    assert cases
    for case in cases:
        done = run("info", shared / "formats" / case["file"], "--json", *shlex.split(case["options"]))
        if case["nodes"] == "refused":
            assert (done.status, case["edges"] in done.err.replace(case["file"], "")) == (2, True), done.err
        else:
            assert done.status == 0, done.err
            facts = json.loads(done.out)
            assert (facts["nodes"], facts["edges"]) == (int(case["nodes"]), int(case["edges"])), case["file"]


@st.composite
def graphs(draw):
    tricky = st.text(st.sampled_from(list("#%\"',;|\t\r\n =&<\\{}a7.-é\ufeff")), min_size=1, max_size=4)
    names = st.one_of(
        st.text(min_size=1, max_size=6), tricky, st.sampled_from(["source", "NA", "007", "1e3"])
    )
    network = nx.empty_graph(ids := draw(st.lists(names, min_size=1, max_size=5, unique=True)))
    weights = st.floats(1e-9, 1e9) if draw(st.booleans()) else st.just(1.0)
    network.add_weighted_edges_from(
        draw(st.lists(st.tuples(st.sampled_from(ids), st.sampled_from(ids), weights), max_size=6))
    )
    return suffuse.Graph.from_networkx(network)


@pytest.mark.parametrize("extension", WITH_IDS + NUMBERED)
@settings(max_examples=80)
@given(graph=graphs())
def test_write_then_read_gives_the_same_graph(tmp_path, extension, graph):
    path = tmp_path / f"graph.{extension}"
    with warnings.catch_warnings(action="ignore", category=suffuse.SuffuseWarning):
        try:
            suffuse.write_graph(graph, path)
        except suffuse.InputError:
            assert extension not in ("parquet", "suffuse")
            assert extension in ("graph", "sif") or any(
                not node.isprintable() or node != node.strip() or node.startswith("# ") or '"' in node
                for node in graph.nodes
            )
            return
        back = suffuse.read_graph(path)
    assert back.nodes == graph.nodes
    expected = graph.to_scipy()
    np.testing.assert_array_equal(back.to_scipy().toarray(), expected.toarray())


@pytest.mark.filterwarnings("ignore::suffuse.SuffuseWarning")
@pytest.mark.parametrize("extension", [*WITH_IDS, "mtx", "graph", "npz"])
@given(data=st.data())
def test_any_bytes_give_a_graph_or_an_input_error(tmp_path, extension, data):
    path = tmp_path / f"graph.{extension}"
    suffuse.write_graph(graph_of([(*edge, 1.0 if extension == "sif" else 25.0) for edge in TRIANGLES]), path)
    whole = path.read_bytes()
    start = data.draw(st.integers(0, len(whole)))
    noise = data.draw(st.one_of(st.binary(max_size=30), st.text('"#,; \n\r\t-19e*%').map(str.encode)))
    path.write_bytes(
        data.draw(
            st.sampled_from([noise, whole[:start], whole[:start] + noise + whole[start + len(noise) :]])
        )
    )
    with contextlib.suppress(suffuse.InputError):
        graph = suffuse.read_graph(path)
        assert suffuse.rank(graph, graph.nodes[:1]).scores.sum() == pytest.approx(1)


def test_every_damaged_byte_of_a_store_is_noticed(tmp_path):
    suffuse.write_graph(
        graph := graph_of([(*edge, 2.5) for edge in TRIANGLES]), path := tmp_path / "graph.suffuse"
    )
    whole, refused = path.read_bytes(), 0
    for position in range(len(whole)):
        (other := tmp_path / f"{position}.suffuse").write_bytes(
            whole[:position] + bytes([whole[position] ^ 64]) + whole[position + 1 :]
        )
        try:
            assert suffuse.read_graph(other).to_frame().equals(graph.to_frame())  # Padding holds nothing.
        except suffuse.InputError:
            refused += 1
    assert refused > 0.7 * len(whole)


def test_a_version_1_store_opens():
    graph = suffuse.read_graph(Path(__file__).parents[2] / "fixtures" / "triangles-v1.suffuse")
    assert edge_set(graph) == edge_set(graph_of([(*edge, 2.5) for edge in TRIANGLES]))


def test_a_directed_store_serves_both_ways(run, write, tmp_path):
    run("convert", write("arcs.csv", "a,b\nb,c\n"), store := tmp_path / "arcs.suffuse", "--directed")
    assert suffuse.read_graph(store, directed=True).to_scipy().nnz == 2
    assert suffuse.read_graph(store).to_scipy().nnz == 4


@pytest.mark.parametrize(
    ("name", "content", "edges", "nodes"),
    [
        ("g.net", '*Vertices 4\n1 "a b"\n2 c\n*Edgeslist\n1 2 3\n', [("a b", "c"), ("a b", "3")], 4),
        ("g.net", "*vertices 2\n*matrix\n0 2\n2 0\n", [("1", "2", 2.0)], 2),
        ("g.graph", "% note\n3 1 11\n9 2 4\n9 1 4\n9\n", [("1", "2", 4.0)], 3),
        ("g.graph", "3 1\n\n3\n2\n", [("2", "3")], 3),
        ("g.sif", "a pp b c\nd\n", [("a", "b"), ("a", "c")], 4),
        (
            "g.gml",
            "graph [ node [ id 1 ] node [ id 2 ] node [ id 3 ]" + " edge [ source 1 target 2 ]" * 2 + "]",
            [("1", "2")],
            3,
        ),
        ("g.mtx", "%%MatrixMarket matrix coordinate pattern general\n3 3 2\n1 2\n1 2\n", [("1", "2")], 3),
    ],
)
def test_dialects(write, name, content, edges, nodes):
    graph = suffuse.read_graph(write(name, content))
    assert (edge_set(graph), graph.n_nodes) == (edge_set(graph_of(edges)), nodes)


@pytest.mark.parametrize(
    ("name", "content", "message"),
    [
        ("g.net", "*Vertices 99999999999\n", "limit is 2,147,483,647"),
        ("g.graph", "2000000000 1\n", "GB of memory"),
        ("g.graph", "3 2\n2\n1\n", "declares 2 edges"),
        ("g.net", "*Vertices 2\n*Edges\n1 3\n", "line 3: node 3 lies outside"),
        (
            "g.mtx",
            "%%MatrixMarket matrix coordinate real general\n3 3 99999999999\n",
            "declares 99,999,999,999 entries",
        ),
        ("g.mtx", "%%MatrixMarket matrix coordinate real general\n3 3 1\n1 2 2,5\n", "line 3"),
        ("g.graphml", '<!DOCTYPE g [<!ENTITY a "aa">]><graphml>&a;</graphml>', "XML entity"),
        ("g.gexf", '<!DOCTYPE g [<!ENTITY a "aa">]><gexf>&a;</gexf>', "XML entity"),
        ("g.mat", "not MATLAB", "not a readable MATLAB"),
    ],
)
def test_limits_and_faults(write, name, content, message):
    with pytest.raises(suffuse.InputError, match=message):
        suffuse.read_graph(write(name, content))


def test_a_sheet_as_people_type_it(tmp_path):
    import openpyxl

    book = openpyxl.Workbook()
    for row in (
        ["My network"],
        [],
        [None, "Source", "Target", "Weight"],
        [None, 7, "007", 1.5],
        [],
        [None, "#a", 7, "x"],
    ):
        book.active.append(row)
    book.save(path := tmp_path / "edges.xlsx")
    assert suffuse.read_graph(path, unweighted=True).nodes == ["#a", "007", "7"]
    with pytest.raises(suffuse.InputError, match="row 6: the weight 'x'"):
        suffuse.read_graph(path)


def test_matlab_network_and_group(tmp_path):
    group = sp.csc_array(([1, 1], ([0, 5], [0, 1])), shape=(6, 2))
    scipy.io.savemat(
        path := tmp_path / "data.mat", {"network": graph_of(TRIANGLES).to_scipy(), "group": group}
    )
    assert list(labels_of(suffuse.classify(path, path)).values()) == [0, 0, 0, 1, 1, 1]


@pytest.mark.parametrize("extension", ["graphml", "gexf"])
def test_predictions_as_attributes_and_back(run, write, tmp_path, extension):
    path = tmp_path / f"out.{extension}"
    run("classify", write("edges.csv", TRIANGLES_CSV + "x,y\n"), write("labels.csv", ENDS_CSV), "-o", path)
    nodes = getattr(nx, f"read_{extension}")(path).nodes
    assert (nodes["b"]["predicted"], nodes["x"]["status"]) == ("X", "unreachable")
    assert [row["label"] for row in run("classify", path, "--label-attribute", "predicted").rows] == [
        *"XXXYYY",
        "",
        "",
    ]
    assert "'predicted'" in run("classify", path, "--label-attribute", "typo").err
