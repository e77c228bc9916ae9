"""Graph files as other tools write them."""

import json

import pytest
from samples import ENDS_CSV, TRIANGLES, edge_set, graph_of

import suffuse


def graphml(body):
    return f'<?xml version="1.0"?><graphml xmlns="http://graphml.graphdrawing.org/xmlns">{body}</graphml>'


def graph(body, default="undirected"):
    return f'<graph edgedefault="{default}">{body}</graph>'


def nodes(names):
    return "".join(f'<node id="{name}"/>' for name in names)


def edge(source, target, more=""):
    return f'<edge source="{source}" target="{target}" {more}/>'


def gexf(body):
    return f'<gexf xmlns="http://gexf.net/1.3" version="1.3"><graph defaultedgetype="undirected">{body}</graph></gexf>'


def arcs(path):
    return {row[:2] for row in suffuse.read_graph(path, directed=True).to_frame().iter_rows()}


def test_gml_exponents_and_strings_like_them(write):
    text = (
        'graph [ node [ id 0 label "1e5" ] node [ id 1 label "b" ] edge [ source 0 target 1 weight 1e-05 ] ]'
    )
    assert suffuse.read_graph(write("g.gml", text)).to_frame().rows() == [("1e5", "b", 1e-5)]


def test_nested_and_further_graphs_are_kept(write):
    inner = graph(nodes("xyz") + edge("x", "y") + edge("y", "z"))
    nested = graph(f'{nodes("a")}<node id="g">{inner}</node>{edge("a", "x")}')
    found = suffuse.read_graph(write("g.graphml", graphml(nested + graph(nodes("cd") + edge("c", "d")))))
    assert (found.nodes, found.n_edges) == ([*"acdgxyz"], 4)
    with pytest.raises(suffuse.InputError, match="several graphs"):
        suffuse.read_graph(write("g.graphml", graphml(2 * graph(nodes("ab")))))


def test_nested_gexf_edges_are_kept(write):
    inner = f'<node id="g"><nodes>{nodes("xy")}</nodes><edges>{edge("x", "y")}</edges></node>'
    path = write("g.gexf", gexf(f"<nodes>{nodes('a')}{inner}</nodes><edges>{edge('a', 'x')}</edges>"))
    assert edge_set(suffuse.read_graph(path)) == edge_set(graph_of([("a", "x"), ("x", "y")]))


@pytest.mark.parametrize("domain", ["node", "all"])
def test_declared_defaults_count(write, domain):
    keys = f'<key id="k" for="{domain}" attr.name="color" attr.type="string"><default>yellow</default></key>'
    keys += '<key id="w" for="edge" attr.name="weight" attr.type="double"><default>5</default></key>'
    body = '<node id="a"><data key="k">green</data></node>' + nodes("b") + edge("a", "b")
    path = write("g.graphml", graphml(keys + graph(body)))
    assert suffuse.read_labels(path, attribute="color").rows() == [("a", "green"), ("b", "yellow")]
    assert suffuse.read_graph(path).to_frame()["weight"].to_list() == [5]


def test_each_edge_keeps_its_own_direction(write):
    both = edge("a", "b", 'type="directed"') + edge("b", "c", 'type="directed"')
    assert arcs(write("g.gexf", gexf(f"<nodes>{nodes('abc')}</nodes><edges>{both}</edges>"))) == {
        ("a", "b"),
        ("b", "c"),
    }
    path = write(
        "g.graphml", graphml(graph(nodes("abc") + edge("a", "b", 'directed="true"') + edge("b", "c")))
    )
    assert arcs(path) == {("a", "b"), ("b", "c"), ("c", "b")}
    assert suffuse.read_graph(path).n_edges == 2


@pytest.mark.parametrize(
    ("kind", "value", "labels"),
    [("short", "1", ["1"]), ("liststring", "[x, 'y, z']", ["x", "y, z"]), ("liststring", "x|y", ["x", "y"])],
)
def test_gexf_types(write, kind, value, labels):
    declared = f'<attributes class="node"><attribute id="0" title="color" type="{kind}"/></attributes>'
    first = f'<node id="a"><attvalues><attvalue for="0" value="{value}"/></attvalues></node>'
    path = write(
        "g.gexf", gexf(f"{declared}<nodes>{first}{nodes('b')}</nodes><edges>{edge('a', 'b')}</edges>")
    )
    assert suffuse.read_labels(path, attribute="color")["label"].to_list() == labels


def test_ids_from_an_attribute(run, write):
    body = "".join(f'<node id="n{name}"><data key="v">{name}</data></node>' for name in "abcdef")
    body += "".join(edge(f"n{source}", f"n{target}") for source, target in TRIANGLES)
    key = '<key id="v" for="node" attr.name="name" attr.type="string"/>'
    files = write("g.graphml", graphml(key + graph(body))), write("l.csv", ENDS_CSV)
    assert "--id-attribute name" in run("classify", *files).err
    assert [row["label"] for row in run("classify", *files, "--id-attribute", "name").rows] == [*"XXXYYY"]
    assert "That holds for: 'name'" in run("info", files[0], "--id-attribute", "typo").err


@pytest.mark.parametrize("key", ["links", "edges"])
def test_node_link_json(write, key):
    data = {
        "nodes": [{"id": name} for name in "abcdef"],
        key: [{"source": u, "target": v} for u, v in TRIANGLES],
    }
    assert edge_set(suffuse.read_graph(write("g.json", json.dumps(data)))) == edge_set(graph_of(TRIANGLES))
    data[key][0]["source"] = 0
    with pytest.raises(suffuse.InputError, match="must name two"):
        suffuse.read_graph(write("g.json", json.dumps(data)))


@pytest.mark.parametrize(
    ("name", "text", "edges"),
    [
        ("g.net", "*Vertices 3\n*Edges\n1 2 lc Red\n2 3 ap 0.5\n", [("1", "2"), ("2", "3")]),
        (
            "g.net",
            '*vertices 2\n1 "a \\"x\\" b" 0 0\n2 "c\\\\d" 0 0\n*edges\n1 2 2\n',
            [('a "x" b', "c\\d", 2.0)],
        ),
        ("g.graph", "3 2 011 0\n5 2 7\n5 1 7 3 9\n5 2 9\n", [("1", "2", 7.0), ("2", "3", 9.0)]),
        ("g.adjlist", "#made by a script\na b c\nb c d\n", [("a", "b"), ("a", "c"), ("b", "c"), ("b", "d")]),
        ("g.adjlist", "1 2 3 4\n2 3\n3\n4\n", [("1", "2"), ("1", "3"), ("1", "4"), ("2", "3")]),
        ("g.dat", "1::10::5::1000\n2::10::3::1001\n", [("1", "10", 5.0), ("2", "10", 3.0)]),
        ("g.txt", "std::a std::b\nstd::b std::c\n", [("std::a", "std::b"), ("std::b", "std::c")]),
        ("g.csv", "head,relation,tail\na,likes,b\nb,knows,c\n", [("a", "b"), ("b", "c")]),
    ],
)
def test_lists_of_edges(write, name, text, edges):
    assert edge_set(suffuse.read_graph(write(name, text))) == edge_set(graph_of(edges))


def test_metis_refuses_fractions(tmp_path):
    with pytest.raises(suffuse.InputError, match="whole weights"):
        suffuse.write_graph(graph_of([(1, 2, 0.5)]), tmp_path / "g.graph")


def test_a_decimal_comma_in_a_dense_matrix_is_refused(write):
    with pytest.raises(suffuse.InputError, match="line 4: '2,5'"):
        suffuse.read_graph(write("g.mtx", "%%MatrixMarket matrix array real general\n2 2\n0\n2,5\n2,5\n0\n"))
