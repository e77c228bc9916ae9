"""Which column is what: the data proves it, a short walk judges it, or a refusal names the flag."""

import json

import igraph
import networkx as nx
import numpy as np
import polars as pl
import pytest
from worlds import LABELS, TRUTH, N, accuracy, ties

import suffuse

EDGES = ties(alike=0.8)[0]
RNG = np.random.default_rng(43)
SHUFFLED = RNG.permutation(N)[:90]
NAMES = np.array([f"{'abcdef'[at % 6]}{at}{'GHK'[at % 3]}" for at in RNG.permutation(N)])
NAMED_EDGES = pl.DataFrame({end: NAMES[EDGES[end]] for end in ("source", "target")})
NAMED_LABELS = pl.DataFrame({"node": NAMES[:90], "label": TRUTH[:90]})


def quick(*inputs, **options):
    return suffuse.classify(*inputs, quick=True, **options)


def refused(match):
    return pytest.raises(suffuse.InputError, match=match)


def share_right(result, names=range(N)):
    table = result.to_frame().filter(pl.col("status") != "given")
    truth = dict(zip(map(str, names), map(str, TRUTH), strict=True))
    return np.mean([truth.get(str(node)) == str(label) for node, label in table["node", "label"].rows()])


@pytest.mark.parametrize(
    ("header", "first"), [("id,account,label", 0), ("id,cust_no,label", 1), ("node,member,class", 0)]
)
def test_a_column_that_counts_the_rows_is_not_the_node(write, header, first):
    rows = [f"{first + at},{node},{TRUTH[node]}" for at, node in enumerate(SHUFFLED)]
    result = quick(EDGES, write("l.csv", "\n".join([header, *rows])))
    assert share_right(result) > 0.95
    assert header.split(",")[1] in str(result)


def test_the_edges_use_the_index_and_not_the_id(write):
    ids = RNG.permutation(N)
    rows = [f"{node},{ids[node]},{TRUTH[node]}" for node in range(90)]
    assert share_right(quick(EDGES, write("l.csv", "\n".join(["# index,id,group", *rows])))) > 0.95


def test_a_table_that_counts_from_one():
    table = pl.DataFrame({"id": np.arange(N) + 1, "x": RNG.normal(size=N)})
    with refused("from 1"):
        quick(EDGES, LABELS, attributes=table)


def test_igraph_keeps_networkx_ids():
    network = nx.Graph()
    network.add_nodes_from(RNG.permutation(N).tolist())
    network.add_edges_from(EDGES["source", "target"].rows())
    assert share_right(quick(igraph.Graph.from_networkx(network), LABELS)) > 0.95


def test_a_source_that_names_a_database(write):
    edges = NAMED_EDGES.select(
        tf="source", target="target", source=pl.Series(RNG.choice(["TRRUST", "ENCODE", "JASPAR"], len(EDGES)))
    )
    result = quick(write("e.csv", edges.write_csv()), NAMED_LABELS)
    assert result.graph.n_nodes == N
    assert share_right(result, NAMES) > 0.95


@pytest.mark.filterwarnings("ignore:The two directions")
def test_a_weight_that_holds_distances(write):
    edges, is_alike = ties()
    edges = edges.with_columns(weight=np.where(is_alike, 0.1, 5) * RNG.uniform(0.5, 1.5, len(edges)))
    assert accuracy(quick(write("e.csv", edges.write_csv()), LABELS)) > 0.95


@pytest.mark.parametrize("header", ["account,category,is_fraud", "account,type,churned"])
def test_two_columns_that_could_be_the_labels(write, header):
    rows = [f"{node},{'abcd'[node % 4]},{int(TRUTH[node] == 0)}" for node in range(90)]
    with refused("label_column"):
        quick(EDGES, write("l.csv", "\n".join([header, *rows])))


def test_a_label_that_is_a_display_name(write):
    rows = [f"{node},Person {node},{TRUTH[node]}" for node in range(300)]
    with refused("label_column"):
        quick(EDGES, write("l.csv", "\n".join(["id,label,type", *rows])))


@pytest.mark.parametrize(
    "header", ["id_0,id_1", "primary_artist_id,featured_artist_id", "left_key,right_key"]
)
def test_a_header_is_known_by_its_shape(write, header):
    path = write("e.csv", header + "\n" + NAMED_EDGES.write_csv(include_header=False))
    result = quick(path, NAMED_LABELS)
    assert result.graph.n_nodes == N


def test_a_header_over_orders(write):
    rows = [f"{1000 + at},c{at % 40}X,k{at * 7 % 23}Z" for at in range(400)]
    path = write("o.csv", "\n".join(["invoice,buyer_ref,sku_code", *rows]))
    table = suffuse.recommend(
        suffuse.read_interactions(path, user_column="buyer_ref", item_column="sku_code"), top=1
    ).to_frame()
    assert table["user"].n_unique() == 40


@pytest.mark.parametrize(
    "header", [":START_ID,:END_ID,:TYPE", "_start,_end,_type", "source,target,kind_of_tie"]
)
def test_a_category_on_the_edges_is_judged_as_a_relation(write, header):
    edges, is_alike = ties()
    edges = edges.with_columns(kind=np.where(is_alike, "KNOWS", "BLOCKS"))
    path = write("e.csv", header + "\n" + edges.write_csv(include_header=False))
    assert accuracy(quick(path, LABELS)) > 0.95


@pytest.mark.filterwarnings("ignore:.*rows with a blank end")
def test_one_file_of_nodes_and_edges(write):
    nodes = [f'"{node}",":Person","P{node}",,,' for node in range(N)]
    edges = [f',,,"{source}","{target}","KNOWS"' for source, target in EDGES["source", "target"].rows()]
    path = write("all.csv", "\n".join(['"_id","_labels","name","_start","_end","_type"', *nodes, *edges]))
    assert share_right(quick(path, LABELS)) > 0.95


def test_links_that_give_positions(write):
    nodes = [{"id": name} for name in NAMES.tolist()]
    links = EDGES["source", "target"].to_dicts()
    result = quick(write("g.json", json.dumps({"nodes": nodes, "links": links})), NAMED_LABELS)
    assert share_right(result, NAMES) > 0.95


def test_a_label_column_names_an_attribute_of_the_graph(run, tmp_path):
    network = nx.Graph(EDGES["source", "target"].rows())
    nx.set_node_attributes(network, {node: f"p{TRUTH[node]}" for node in range(90)}, "party")
    nx.write_graphml(network, tmp_path / "g.graphml")
    done = run("classify", tmp_path / "g.graphml", "--label-column", "party", "--quick")
    assert np.mean([row["label"] == f"p{TRUTH[int(row['node'])]}" for row in done.rows]) > 0.95


def test_a_few_near_twins_stay_distinct():
    twins = pl.DataFrame({"source": [f"{name}." for name in NAMES[:7]], "target": NAMES[100:107]})
    with pytest.warns(suffuse.SuffuseWarning, match="stay distinct"):
        assert quick(pl.concat([NAMED_EDGES, twins]), NAMED_LABELS).graph.n_nodes == N + 7


def test_a_few_repeated_rows_are_set_aside():
    table = pl.DataFrame({"node": [*range(N), 200, 201], "x": RNG.normal(size=N + 2)})
    assert "2 nodes" in str(result := quick(EDGES, LABELS, attributes=table))
    assert accuracy(result) > 0.95


def test_one_table_as_labels_and_attributes(run, write):
    rows = [f"{node},{f'c{TRUTH[node]}' if node < 90 else ''}" for node in range(N)]
    table = write("n.csv", "\n".join(["id,group", *rows]))
    done = run("classify", write("e.csv", EDGES.write_csv()), table, "--attributes", table)
    assert done.status == 0
    assert "Warning" not in done.err


def test_an_example_with_attributes_and_no_edge():
    table = pl.DataFrame({"node": [*NAMES, "d1"], "x": [*(TRUTH == 0) + RNG.normal(size=N) / 3, 1.0]})
    found = suffuse.find(NAMED_EDGES, [*NAMES[TRUTH == 0][:20], "d1"], attributes=table).to_frame()[:50]
    assert found["node"].is_in(NAMES[TRUTH == 0].tolist()).mean() > 0.9


def test_a_gephi_export_gives_no_warning(run, write):
    edges = NAMED_EDGES.select(
        Source="source",
        Target="target",
        Type=pl.lit("Undirected"),
        Id=pl.int_range(pl.len()),
        Label=None,
        timeset=None,
        Weight=1.0,
    )
    nodes = pl.DataFrame({"Id": NAMES, "Label": [f"Person {name}" for name in NAMES]}).with_columns(
        timeset=None,
        modularity_class=pl.Series(RNG.integers(0, 6, N)),
        Degree=pl.Series(RNG.integers(5, 40, N)),
    )
    edges, nodes = write("edges.csv", edges.write_csv()), write("nodes.csv", nodes.write_csv())
    for done in (
        run("classify", edges, write("labels.csv", NAMED_LABELS.write_csv()), "--attributes", nodes),
        run("find", edges, write("examples.csv", "\n".join(NAMES[TRUTH == 0][:20])), "--top", 10),
    ):
        assert done.status == 0
        assert "Warning" not in done.err
