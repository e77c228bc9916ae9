"""Files in another layout than the one that they were given as."""

import time
import tracemalloc

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from samples import ENDS_CSV, TRIANGLES, TRIANGLES_CSV, edge_set, graph_of

import suffuse

POINTER = "version https://git-lfs.github.com/spec/v1\noid sha256:4d7a\nsize 12345\n"
MATRIX = ",a,b,c\na,0,2,0\nb,2,0,1\nc,0,1,0\n"


@pytest.mark.parametrize(
    ("name", "content", "words"),
    [
        *(
            (f"g.{extension}", POINTER, "Git LFS")
            for extension in ("csv", "parquet", "graphml", "csv.xz", "zip")
        ),
        ("g.dot", "// made by hand\ndigraph G {\n a -> b;\n}\n", "DOT"),
        ("g.txt", "%%MatrixMarket matrix coordinate pattern general\n2 2 1\n1 2\n", "--format mtx"),
        ("g.csv", "<!DOCTYPE html>\n<html><body>Not found</body></html>", "web page"),
        ("g.json", '{"elements": []}', "no node-link graph"),
        ("g.pkl", b"\x80\x04\x95", "pickle"),
        ("g.txt", "0 1 0 2 3 4 3\n1 2 2 3 4 5 5\n", "edge_index"),
        ("g.csv", MATRIX, "--format matrix"),
        ("g.txt", "1  2\n1\t3\n2\t3\n3\t4\n", "line 1: '1  2' looks like a row"),
        ("g.txt", "a;b\na,c\nb,c\nc,d\n", "line 1: 'a;b' looks like a row"),
        ("g.txt", "1 2\n2 3\n3 4 5 6\n", "--format adjlist"),
    ],
)
def test_refused_by_name(run, write, name, content, words):
    done = run("info", write(name, content))
    assert (done.status, words in done.err) == (2, True), done.err


@pytest.mark.parametrize("command", ["classify", "find", "rank"])
def test_a_pointer_is_refused_in_any_role(run, write, command):
    assert "Git LFS" in run(command, write("e.csv", TRIANGLES_CSV), write("l.csv", POINTER)).err


@pytest.mark.parametrize(
    "text",
    [
        MATRIX,
        "Trade\n\nname;b;a;c\na;2,0;;\nb;;2,0;1\nc;1;;\n",
        "a b c\na 0 2 0\nb 2 0 1\nc 0 1 0\n",
        "a,b,c\n0,2,0\n2,0,1\n0,1,0\n",
    ],
)
def test_a_matrix_as_a_table(write, text):
    found = suffuse.read_graph(write("g.csv", text), format="matrix")
    assert edge_set(found) == edge_set(graph_of([("a", "b", 2.0), ("b", "c", 1.0)]))


def test_a_matrix_of_two_kinds(write):
    path = write("g.csv", ",x,y\na,1,0\nb,1,1\nc,0,1\n")
    with pytest.raises(suffuse.InputError, match="bipartite"):
        suffuse.read_graph(path, format="matrix")
    assert suffuse.read_graph(path, format="matrix", bipartite=True).n_edges == 4


@pytest.mark.parametrize(
    ("text", "sides"),
    [
        ("user_id,item_id\n1,1\n1,2\n2,1\n", ("user_id", "item_id")),
        ("% bip unweighted\n1 1\n1 2\n2 1\n", ("source", "target")),
    ],
)
def test_two_kinds_of_node(run, write, text, sides):
    path = write("g.txt", text)
    assert "--bipartite" in run("info", path).err
    assert set(suffuse.read_graph(path, bipartite=True).nodes) == {
        f"{side}:{n}" for side in sides for n in "12"
    }


@pytest.mark.parametrize("text", ["user_id,item_id\nu1,i1\nu1,i2\n", "user_id,friend_id\n1,2\n2,3\n"])
def test_no_warning_where_no_nodes_merge(write, text):
    assert suffuse.read_graph(write("g.csv", text)).n_nodes == 3


def test_enemies_and_dislikes(run, write):
    signs = "source,target,sign\n" + "a,b,1\n" * 300
    assert "warning" not in run("info", write("g.csv", signs)).err
    assert "negative in 'sign'" in run("info", write("g.csv", signs + "b,c,-1\n")).err
    for low in (0, -1):
        path = write("r.csv", f"user,item,rating\nu,x,1\nu,y,{low}\nv,x,1\nv,z,1\n")
        assert "3 rows with column 'rating' at least 1" in run("recommend", path).err
        assert "warning" not in run("recommend", path, "--min-rating", 1).err


@pytest.mark.parametrize(
    ("labels", "named", "flags", "expected"),
    [
        ("a,X\nb,unknown\nc,unknown\nf,Y\n", "--unlabelled unknown", ["--unlabelled", "unknown"], "aX fY"),
        ("a,X;Z\nb,X\ne,Y\nf,Y;Z\n", "--label-split ';'", ["--label-split", ";"], "aX aZ bX eY fY fZ"),
        (
            "a 1 3\nb 1\ne 2\nf 2 3\n",
            "--label-format lists",
            ["--label-format", "lists"],
            "a1 a3 b1 e2 f2 f3",
        ),
        (
            "node,X,Z\na,1,1\nb,1,0\nf,0,1\n",
            "--label-format indicators",
            ["--label-format", "indicators"],
            "aX aZ bX fZ",
        ),
    ],
)
def test_other_layouts_of_labels(run, write, labels, named, flags, expected):
    files = write("e.csv", TRIANGLES_CSV), write("l.txt", labels)
    assert named in run("classify", *files).err
    rows = run("classify", *files, *flags).rows
    assert sorted(row["node"] + row["label"] for row in rows if row["status"] == "given") == expected.split()
    option = {flags[0][2:].replace("-", "_"): flags[1]}
    assert sorted(map("".join, suffuse.read_labels(files[1], **option).rows())) == expected.split()


def test_gene_sets(run, write):
    files = write("e.csv", TRIANGLES_CSV), write("sets.gmt", "left\tna\ta\tb\nright side\t\tf\n")
    assert suffuse.read_labels(files[1]).rows() == [("a", "left"), ("b", "left"), ("f", "right side")]
    assert [(row["set"], row["node"]) for row in run("find", *files, "--top", 1).rows] == [
        ("left", "c"),
        ("right side", "e"),
    ]


@pytest.mark.filterwarnings("ignore:The graph says little")
def test_measurements_as_labels():
    graph, values = graph_of([(node, node + 1) for node in range(300)]), np.random.default_rng(0).random(200)
    with pytest.raises(suffuse.InputError, match="measurements"):
        suffuse.classify(graph, dict(enumerate(values)), method="ppr")


@pytest.mark.parametrize(
    ("one", "other"), [("ab", "AB"), ("\xe9", "e\u0301"), ("a b", "a\xa0b"), ("1", "1.0")]
)
def test_spellings_that_look_alike(run, write, one, other):
    edges = write("e.csv", f"source,target\n{TRIANGLES_CSV}f,{one}\n")
    assert (
        "got the usual spelling"
        in run("classify", edges, write("l.csv", f"node,label\na,{one}\nf,{other}\n")).err
    )
    for arguments in (
        ["classify", edges, write("l.csv", f"node,label\n{ENDS_CSV}{other},Y\n")],
        [
            "classify",
            edges,
            write("m.csv", ENDS_CSV),
            "--attributes",
            write("n.csv", f"node,age\na,1\nb,2\n{other},3\n"),
        ],
        ["find", edges, write("x.txt", f"a\nb\n{other}\n")],
        ["rank", edges, "--from", other],
    ):
        assert "is not the graph's" in run(*arguments).err


def test_clean_graphs_raise_no_warning(shared):
    folders = [
        path.parent for path in (shared / "data").glob("*/edges.tsv.gz") if path.stat().st_size < 500_000
    ]
    assert folders
    for folder in folders:
        graph = suffuse.read_graph(folder / "edges.tsv.gz")
        if (labels := folder / "labels.tsv.gz").exists():
            assert len(suffuse.read_labels(labels, graph=graph))


SOUND = {
    "g.adjlist": ("a b c\nb c\nc d\n", suffuse.read_graph),
    "g.dat": ("1::2::3\n2::3::1\n", suffuse.read_graph),
    "g.json": (
        '{"nodes": [{"id": 1}, {"id": 2}], "links": [{"source": 1, "target": 2}]}',
        suffuse.read_graph,
    ),
    "m.csv": (MATRIX, lambda path: suffuse.read_graph(path, format="matrix")),
    "l.gmt": ("s\td\ta\tb\nt\td\tc\n", suffuse.read_labels),
    "l.txt": ("a 1 3\nb 1\n", lambda path: suffuse.read_labels(path, label_format="lists")),
    "l.csv": ("node,X,Y\na,1,0\nb,0,1\n", lambda path: suffuse.read_labels(path, label_format="indicators")),
    "n.csv": ("node,age,town\na,31,Oslo\nb,,Rome\n", suffuse.read_attributes),
    "x.txt": ("node\na\nb\n", lambda path: suffuse.rank(graph_of(TRIANGLES), path)),
    "g.net": ('*Vertices 3\n1 "a"\n*Edges\n1 2 2\n*Matrix\n0 1 0\n', suffuse.read_graph),
    "g.graph": ("3 2 1\n2 7\n1 7 3 9\n2 9\n", suffuse.read_graph),
    "g.sif": ("a pp b c\nd\n", suffuse.read_graph),
}


@pytest.mark.filterwarnings("ignore::suffuse.SuffuseWarning")
@pytest.mark.parametrize("name", SOUND)
@given(data=st.data())
def test_a_damaged_file_is_read_or_refused_within_bounds(write, name, data):
    text, read = SOUND[name]
    read(write(name, text))  # It loads what the reader needs, which is not the file's cost.
    start, stop = sorted(data.draw(st.tuples(*[st.integers(0, len(text))] * 2)))
    noise = data.draw(st.one_of(st.text('"#,;: \n\r\t-19e*%{}[]', max_size=12), st.just("9" * 12)))
    path, began = write(name, text[:start] + noise + text[stop:]), time.process_time()
    tracemalloc.start()
    try:
        read(path)
    except suffuse.InputError as error:
        message = str(error)
        assert len(message) < 1000
    finally:
        peak = tracemalloc.get_traced_memory()[1]
        tracemalloc.stop()
    assert peak < 2**27
    assert time.process_time() - began < 60  # against a hang, and wide enough for a kernel to compile


def test_a_table_of_attributes_as_people_type_it(run, write):
    files = write("e.csv", TRIANGLES_CSV), write("l.csv", ENDS_CSV)
    clean = "node;pay;town\na;1200,5;Oslo\nb;31,5;Oslo\nc;2,5;Oslo\nd;4,5;Rome\ne;7,5;Rome\nf;9,5;Rome\n"

    def classified(text):
        return run("classify", *files, "--attributes", write("n.csv", text))

    typed = clean.replace("1200", "1\xa0200").replace("31", "\uff13\uff11").replace("Rome", "ROME.", 1)
    assert classified(typed).out == classified(clean).out
    assert "'about 2,5' is not a number" in classified(clean.replace("2,5", "about 2,5")).err
    assert "'Total' is no node" in classified(clean + "Total;1255;\n").err
