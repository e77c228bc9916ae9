import gzip
import warnings

import pytest
from samples import TRIANGLES, TRIANGLES_CSV, edge_set, graph_of

import suffuse
from suffuse.read.formats import delimited

WEIGHTED = [(*edge, 1.5 + index) for index, edge in enumerate(TRIANGLES)]


def typed(row, top="", edges=WEIGHTED):
    return top + "".join(row.format(*edge, comma=str(edge[-1]).replace(".", ",")) for edge in edges)


@pytest.fixture(params=[2**23, 7], ids=["one block", "many blocks"])
def read(request, write, monkeypatch):
    monkeypatch.setattr(delimited, "_BLOCK", request.param)
    if request.param < 100:
        monkeypatch.setattr(delimited, "_SAMPLE_ROWS", 6)
    return lambda content, **options: suffuse.read_graph(write("edges.txt", content), **options)


@pytest.mark.parametrize(
    "content",
    [
        typed("{},{},{}\n"),
        typed("{}\t{}\t{}\r\n", "Source\tTarget\tWEIGHT\r\n"),
        typed("{},{},{}\r", "\ufeffsource,target,weight\r"),
        typed("{};{};{comma}\n"),
        typed("{};{};{comma};;\n", "My network;;;;\n;;;;\nFrom;To;Weight;;\n"),
        typed("{}|{}|{}\n"),
        typed("  {}   {}  {} \n", "% sym weighted\n% 7 6 6\n"),
        typed("{}\t\t{}\t{}\n"),
        typed("{} {} {}\n\n", '# a comment, with "quotes\n#another\n'),
        typed("{} {} {}\n", "Edges from Monday to Friday\nsrc dst weight\n"),
        typed("{}, {}, {},\n# remark\n"),
        typed('"{}","{}","{}"\n', '"source","target","weight"\n'),
        typed('"{}" , "{}" , {}\n'),
        typed('"{}" "{}" {}\n'),
        typed('{},{},"{comma}"\n'),
        typed("{2},x,{1},{0}\n", "Exported, by hand\nweight,note,target,source\n"),
        typed('9,{},{},{},"two\nlines"\n', ",fromPersonId,toPersonId,weight,note\n"),
        typed("{}\t{}\t{}\n", "#node1\tnode2\tweight\n"),
        typed("{},{},{}\n", "gene_a,gene_b,weight\n"),
        typed("{},knows,{},{}\n", ":START_ID(Person),:TYPE,:END_ID(Person),weight:float\n"),
        typed("{} {} {}\n", "# source target weight\n"),
        typed("{} {} {{'colour': 'red', 'weight': {}}}\n"),
        typed("{},{},{}\n").rstrip(),
        gzip.compress(typed("{},{},{}\n").encode(), mtime=0),
    ],
)
def test_files_as_people_save_them(read, content):
    assert edge_set(read(content)) == edge_set(graph_of(WEIGHTED))


@pytest.mark.parametrize(
    "top", ["\ufeffsource,target\n", "FROM,TO\n", "node1,node2\n", "Person A,Person B\n"]
)
def test_headers_are_not_nodes(read, top):
    assert read(top + TRIANGLES_CSV).nodes == list("abcdef")


def test_words_over_numbers_are_a_header(read):
    assert read("left thing,other\n1,2\n2,3\n").nodes == ["1", "2", "3"]


def test_ids_that_resemble_a_header_stay(read):
    assert read("node1,node2\nnode2,node3\n").n_nodes == 3
    assert read("u,v\nv,w\n").n_nodes == 3


def test_a_first_row_that_could_be_either(read):
    content = "employer,hire\n" + TRIANGLES_CSV
    with pytest.warns(suffuse.SuffuseWarning, match="`header=True` or `header=False`"):
        assert read(content).n_nodes == 8
    assert read(content, header=True).n_nodes == 6
    assert read(content, header=False).n_nodes == 8


def test_a_marker_in_an_id_is_no_comment(read):
    assert read("#python,#java\n# remark\nC#,#java\n#go,C#\n").nodes == ["#go", "#java", "#python", "C#"]
    assert read("1,2\n#2,3\n3,4\n").nodes == ["1", "2", "3", "4"]
    with pytest.warns(suffuse.SuffuseWarning, match="'#b' was read as an id"):
        assert read("a,b\n#b,c\nb,c\n").n_nodes == 4


def test_stray_quotes_lose_no_rows(read):
    assert read('a,b\nb,5" disk\nb,c\nc,3" disk\nc,d\n').nodes == ['3" disk', '5" disk', *"abcd"]


def test_names_with_spaces_and_commas(read):
    for mark in "\t;|":
        assert read(f"Doe, J{mark}Roe, K\nRoe, K{mark}Poe, E\n").nodes == ["Doe, J", "Poe, E", "Roe, K"]
    assert read("New York,Los Angeles\nLos Angeles,San Diego\n").n_nodes == 3


def test_options_settle_everything(read):
    graph = read("x:a:b:1.234,5\nx:b:c:2\n", delimiter=":", source=2, target="3", weight=4, decimal=",")
    assert graph.to_frame().rows() == [("a", "b", 1234.5), ("b", "c", 2)]
    assert read("é,ü\n".encode("cp1252"), encoding="cp1252").nodes == ["é", "ü"]
    assert read("a,b\n".encode("utf-16"), encoding="utf-16").nodes == ["a", "b"]
    assert not read("a,b,-1\n", unweighted=True).weighted


def test_only_a_column_named_weight_weighs(read):
    assert not read("source,target,score\na,b,5\n").weighted
    assert read("source,target,score\na,b,5\n", weight="Score").weighted


def test_zero_drops_the_edge_and_keeps_its_nodes(read):
    graph = read("a,b,0\nb,c,2\n")
    assert (graph.n_nodes, graph.n_edges) == (3, 1)


@pytest.mark.parametrize(
    ("content", "message"),
    [
        ("My graph\na,b\nb,c\n", "title"),
    ],
)
def test_doubts_are_voiced(read, content, message):
    with pytest.warns(suffuse.SuffuseWarning, match=message):
        assert read(content).n_nodes == 3


@pytest.mark.parametrize(
    ("content", "message"),
    [
        ("", "empty"),
        ("source,target\n", "no edges"),
        ("a\nb\nc\n", "two columns"),
        (TRIANGLES_CSV + "\n# remark\ng;h\n", "line 10: the target is missing beside 'g;h'"),
        (TRIANGLES_CSV + "Doe, J,a\n", "line 8: 'a' lies beyond"),
        (TRIANGLES_CSV + "g,h,,,i\n", "line 8: 'i' lies beyond"),
        (TRIANGLES_CSV + 'g,"h\ni,j\n', "line 8: the quotes"),
        ("a,b,heavy\nb,c,1\nc,a,2\n", "line 1: the weight 'heavy'"),
        ("a,b\nb,c,1\nc,a,2\n", "line 1: the weight is missing"),
        ("a,b,1e308\na,b,1e308\n", "Rescale"),
        ("a\tb\t1,234\nb\tc\t5\n", "`decimal="),
        ("a|x,b|y\nb|y,c|z\n", "`delimiter`"),
        ("a b\t1\nb c\t2\n", "`delimiter`"),
        ("1 2 0,5\n2 3 1,5\n", "`delimiter`"),
        ("é,ü\n".encode("cp1252"), "`encoding`"),
        (gzip.compress(TRIANGLES_CSV.encode(), mtime=0)[:-9], "Cannot read"),
    ],
)
def test_faults_are_named(read, content, message):
    with pytest.raises(suffuse.InputError, match=message):
        read(content)


@pytest.mark.parametrize("rows", [0, 300])
def test_line_length_limit(read, rows):
    with pytest.raises(suffuse.InputError, match=f"line {rows + 1}: the line is longer than the limit"):
        read("a,b\n" * rows + "c," + "x" * 2**21 + "\n")


@pytest.mark.parametrize(
    "content",
    [
        "a,X\nf,Y\n",
        "NODE;Label\r\na;X\r\nb;\r\n\r\nf;Y\r\n",
        "Labels of 2024\nclass\tid\tnote\nX\ta\thm\nY\tf\t\n",
        "a X\nb\nf Y\n",
        "id,topic\na,X\nf,Y\n",
        ",node,kind\n0,a,X\n1,f,Y\n",
    ],
)
def test_label_files(write, content):
    assert suffuse.read_labels(write("labels.txt", content), graph=graph_of(TRIANGLES)).rows() == [
        ("a", "X"),
        ("f", "Y"),
    ]


def test_doubtful_label_files(write):
    path = write("labels.txt", "paper,topic\na,X\nf,Y\n")
    with pytest.warns(suffuse.SuffuseWarning, match="`header=False`"):
        assert len(suffuse.read_labels(path, graph=graph_of(TRIANGLES))) == 2
    with warnings.catch_warnings(action="error"):
        assert len(suffuse.read_labels(path, header=False)) == 3
    with pytest.raises(suffuse.InputError, match="`label_column`"):
        suffuse.read_labels(write("wide.txt", "a,X,1\nf,Y,2\n"))


@pytest.mark.parametrize(
    "content",
    ["a b 1700000000\nb c 1700000456\n", "source,target\na,b\nsource,target\nb,c\n", "a pp b\nb pp c\n"],
)
def test_what_is_no_end_and_no_weight(read, content):
    assert read(content).to_frame().rows() == [("a", "b"), ("b", "c")]
