import tracemalloc

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from samples import TRIANGLES, TRIANGLES_CSV, clique, graph_of, large_planted, matrices, path_graph, planted

import suffuse

METHODS = ["auto", "push", "heat", "nibble", "evolving", "mov"]
RING = [
    edge
    for start in range(0, 48, 6)
    for edge in [*clique(range(start, start + 6)), (start, (start + 7) % 48)]
]


@pytest.mark.parametrize(
    ("name", "second", "fiedler", "seed", "damping", "tau", "support", "size", "swept"),
    [
        ("dolphins", 0.0395246, 6 / 94, 0, 0.9, 1e-4, 50, 42, 7 / 89),
        ("minnesota", 0.00034134, 17 / 2437, 0, 0.99, 1e-5, 123, 98, 9 / 241),
        ("ca-grqc", 0.00186724, 3 / 1211, 0, 0.99, 1e-6, 1005, 182, 164 / 838),
        ("johnshopkins", 0.1257849, 6479 / 42851, 1, 0.99, 1e-7, 1093, 892, 6062 / 33354),
    ],
)
def test_reference_values(shared, name, second, fiedler, seed, damping, tau, support, size, swept):
    graph = suffuse.read_graph(shared / "data" / name / "edges.tsv.gz")
    halves = suffuse.cluster(graph)
    assert halves.eigenvalue == pytest.approx(second, rel=1e-5)
    assert halves.conductance == pytest.approx(fiedler, rel=1e-12)
    assert len(suffuse.local_pagerank(graph, seed, damping=damping, tau=tau, rho=1).nodes) == support
    found = suffuse.cluster(graph, seed, damping=damping, tau=tau, rho=1)
    assert (len(found), found.conductance) == (size, pytest.approx(swept, rel=1e-12))


def test_reference_refinements(shared):
    graph = suffuse.read_graph(shared / "data" / "dolphins" / "edges.tsv.gz")
    ball = [1, *graph.to_scipy()[[1]].indices]
    assert suffuse.conductance(graph, ball) == 29 / 53
    assert suffuse.refine(graph, ball, method="mqi").conductance == 16 / 32
    assert suffuse.refine(graph, ball, method="flow").conductance == 6 / 92


@pytest.mark.parametrize("method", METHODS)
@pytest.mark.parametrize("refine", [None, "mqi", "local-flow", "flow"])
def test_the_cluster_follows_its_seed(method, refine):
    for seed, expected in (("a", "abc"), ("f", "def")):
        found = suffuse.cluster(graph_of(TRIANGLES), seed, method=method, refine=refine)
        assert (found.nodes[0], sorted(found.nodes), found.conductance) == (seed, list(expected), 1 / 7)


@pytest.mark.parametrize("method", METHODS)
def test_an_isolated_node_is_its_own_cluster(method):
    found = suffuse.cluster(
        graph_of([(*edge, 1) for edge in TRIANGLES] + [("z", "a", 0)]), "z", method=method
    )
    assert (found.nodes, found.conductance) == (["z"], 0)


def test_other_components_change_nothing_and_a_small_one_is_whole():
    graph = graph_of(TRIANGLES + clique("klmnopq") + [("x", "y")])
    assert [sorted(suffuse.cluster(graph, seed).nodes) for seed in "akx"] == [
        list("abc"),
        list("klmnopq"),
        list("xy"),
    ]


@given(matrices(), st.sampled_from(METHODS), st.sampled_from([None, "local-flow"]))
def test_seeds_stay_in_and_the_conductance_is_true(matrix, method, refine):
    found = suffuse.cluster(matrix, [0, 1], method=method, refine=refine)
    inside, degrees = np.isin(np.arange(len(matrix)), found.nodes), matrix.sum(axis=0)
    assert sorted(found.nodes[:2]) == [0, 1]
    assert inside.sum() == len(found)
    smaller = min(degrees[inside].sum(), degrees[~inside].sum())
    assert found.conductance * smaller == pytest.approx(matrix[inside][:, ~inside].sum())


def test_the_default_finds_a_planted_community_whatever_the_unit_of_weight():
    matrix, truth = planted(600, 15, inside=0.4, across=0.004, weighted=True)
    found = [suffuse.cluster(matrix * unit, 7).nodes for unit in (1, 1e-12, 1e12)]
    assert found[0] == found[1] == found[2]
    assert sorted(found[0]) == np.flatnonzero(truth == 7).tolist()


@pytest.mark.parametrize("method", ["auto", "push", "heat"])
def test_size_and_max_size_steer(method):
    graph = large_planted(20_000, 4)[0]
    assert [len(suffuse.cluster(graph, 0, method=method, size=size)) for size in (1, 17, 6000)] == [
        1,
        17,
        6000,
    ]
    assert len(suffuse.cluster(graph, 0, method=method, max_size=9, refine="local-flow")) <= 9


def test_a_size_beyond_the_component_gets_a_warning():
    with pytest.warns(suffuse.SuffuseWarning, match="only 6 nodes"):
        assert len(suffuse.cluster(graph_of(TRIANGLES), "a", size=50)) == 6


def test_many_seeds_on_threads_agree_with_single_queries():
    graph = large_planted(3000, 100)[0]
    together = suffuse.cluster_each(graph, range(300), threads=4)
    assert [found.nodes for found in together] == [suffuse.cluster(graph, seed).nodes for seed in range(300)]


@pytest.mark.parametrize("method", METHODS[:-1])
def test_a_query_allocates_nothing_of_the_graphs_size(method):
    graph = path_graph(500_000)
    suffuse.cluster(graph, 5, method=method, refine="local-flow")
    tracemalloc.start()
    suffuse.cluster(graph, 250_000, method=method, refine="local-flow")
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    assert peak < graph.n_nodes / 2


@pytest.mark.parametrize(
    ("options", "cause"),
    [
        ({"method": "heat", "damping": 0.5}, "damping does not apply"),
        ({"tau": 0}, "tau"),
        ({"size": 4, "max_size": 3}, "above `max_size`"),
        ({"size": 1}, "do not fit"),
        ({"refine": "best"}, "mqi"),
    ],
)
def test_bad_options_are_named(options, cause):
    with pytest.raises(suffuse.InputError, match=cause):
        suffuse.cluster(graph_of(TRIANGLES), ["a", "b"], **options)


@pytest.mark.parametrize("refine", [None, "mqi"])
def test_the_profile_of_a_ring_of_cliques(refine):
    graph = graph_of(RING)
    profile = suffuse.profile(graph, refine=refine, effort=0.1)
    table = profile.to_frame()
    assert table["size"].to_list() == list(range(1, 25))
    assert table["conductance"][5::6].to_list() == pytest.approx([1 / 16, 1 / 32, 1 / 48, 1 / 64])
    assert table["ratio"][5] == pytest.approx(0.0625 / 0.6)
    assert table["ratio"][0] is None
    for size, value, _ in table.iter_rows():
        assert len(profile.best_set(size)) == size
        assert suffuse.conductance(graph, profile.best_set(size)) == pytest.approx(value)


def test_the_commands(run, write, tmp_path):
    edges = write("edges.csv", TRIANGLES_CSV)
    done = run("cluster", edges, "--from", "a")
    assert [row["node"] for row in done.rows] == ["a", "b", "c"]
    assert "size 3, conductance 0.142857" in done.err
    assert "Cheeger" in run("cluster", edges).err
    typo = run("cluster", edges, "--from", "typo")
    assert (typo.status, "'typo'" in typo.err) == (2, True)
    done = run("profile", edges, "--plot", tmp_path / "p.png", "--sets", tmp_path / "sets.csv")
    assert [list(row) for row in done.rows] == [["size", "conductance", "ratio"]] * 3
    assert (tmp_path / "p.png").read_bytes()[1:4] == b"PNG"
    assert len((tmp_path / "sets.csv").read_text().split()) == 7


@pytest.mark.parametrize("text", ["a\nf\n", '\ufeffMy seeds\r\nNode\r\n\r\n "a",\r\n# note\r\nf'])
def test_seeds_from_a_file(run, write, text):
    edges = write("edges.csv", TRIANGLES_CSV)
    rows = run("cluster", edges, "--from-file", write("seeds.txt", text)).rows
    assert [row["seed"] + row["node"] for row in rows] == ["aa", "ab", "ac", "ff", "fe", "fd"]
    assert (
        "line 1: unknown seed 'typo'"
        in run("cluster", edges, "--from-file", write("bad.txt", "typo\na\n")).err
    )


def test_seeds_may_be_the_first_column_of_a_table(run, write):
    edges = write("edges.csv", 'source,target\n"Doe, J",b\nb,José\n')
    done = run(
        "cluster", edges, "--from-file", write("seeds.csv", 'Best\nnode,score\n"Doe, J",0.5\n\nb,0.1\n')
    )
    assert {row["seed"] for row in done.rows} == {"Doe, J", "b"}
    assert "Jose\\u0301" in run("cluster", edges, "--from", "Jose\u0301").err
