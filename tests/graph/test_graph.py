import networkx as nx
import numpy as np
import pandas as pd
import polars as pl
import pytest
import scipy.sparse as sp
from hypothesis import given
from hypothesis import strategies as st
from samples import graph_of

import suffuse
from suffuse import Graph

arcs = st.lists(
    st.tuples(st.integers(0, 5), st.integers(0, 5), st.sampled_from([0, 0.5, 1.0, 3.0])),
    min_size=1,
    max_size=25,
)


@given(arcs, st.sampled_from(["max", "sum", "mean", "min"]))
def test_repeats_add_and_then_directions_merge(rows, rule):
    graph = graph_of([(i, j, float(weight)) for i, j, weight in rows], duplicates=rule)
    added = np.zeros((6, 6))
    for i, j, weight in rows:
        added[i, j] += weight
    both = {"max": np.maximum, "min": np.minimum, "sum": np.add, "mean": lambda a, b: (a + b) / 2}[rule](
        added, added.T
    )
    expected = np.where((added > 0) & (added.T > 0), both, added + added.T)
    np.fill_diagonal(expected, added.diagonal())
    np.testing.assert_array_equal(graph.to_scipy().toarray(), expected[np.ix_(graph.nodes, graph.nodes)])
    assert graph.n_edges == np.count_nonzero(np.triu(expected))
    assert graph.nodes == sorted({end for row in rows for end in row[:2]})


@given(arcs, st.sampled_from(["csr", "csc", "coo", "lil", "dia", "bsr"]))
def test_any_matrix_becomes_symmetric(rows, layout):
    i, j, weights = zip(*rows, strict=True)
    dense = sp.coo_array((weights, (i, j)), shape=(6, 6)).toarray()
    graph = Graph.from_scipy(sp.csr_array(dense).asformat(layout), duplicates="max")
    np.testing.assert_array_equal(graph.to_scipy().toarray(), np.maximum(dense, dense.T))


def test_row_order_changes_no_bit_of_a_sum():
    rows = [("a", "b", weight) for weight in (0.1, 0.2, 0.3, 1e-17, 0.7)]
    assert graph_of(rows).to_frame().equals(graph_of(rows[::-1]).to_frame())


def test_unweighted_repeats_are_one_edge():
    graph = graph_of([("a", "b"), ("b", "a"), ("a", "b"), ("c", "c")])
    assert (graph.n_edges, graph.weighted, graph.to_scipy().sum(axis=1).tolist()) == (2, False, [1, 1, 1])


def test_differing_directions_warn():
    with pytest.warns(suffuse.SuffuseWarning, match="`duplicates`"):
        assert graph_of([("a", "b", 1), ("b", "a", 2)]).to_scipy()[0, 1] == 2


def test_file_against_memory(write):
    from_file = suffuse.read_graph(write("edges.csv", "a,b,1\na,b,1\na,b,3\n"))
    rows = [("a", "b", weight) for weight in (1, 1, 3)]
    network = nx.MultiGraph([(*row[:2], {"Weight": row[2]}) for row in rows])
    for graph in (
        from_file,
        graph_of(rows),
        Graph.from_edges(pd.DataFrame(rows)),
        Graph.from_networkx(network),
    ):
        assert graph.to_frame().rows() == [("a", "b", 5)]


@pytest.mark.parametrize(
    "ordered",
    [
        ["-3", "2", "007", "7", "10", "9007199254740993"],
        ["2", "10", "1" + "0" * 30],
        ["10", "2", "B", "a", "é"],
        [-5, 2, 10, 2**62],
        [1, 2**70],
        [(0, 2), (0, 10), (1, 0)],
        [1, "1", "a"],
    ],
)
def test_ids_keep_their_type_and_sort_canonically(ordered):
    graph = Graph.from_networkx(nx.path_graph(ordered[::-1]))
    assert [(node, type(node)) for node in graph.nodes] == [(node, type(node)) for node in ordered]
    for node in ordered:
        assert suffuse.rank(graph, node, damping=0.1).to_frame()["node"][0] == node


@pytest.mark.parametrize("repeats", [1, 40])
def test_an_integer_finds_only_its_plain_spelling(repeats):
    spelled, numbered = graph_of([("007", "7")]), graph_of([(7, 8)])
    assert spelled.ids.find(pl.Series([7, 9] * repeats)).tolist() == [1, -1] * repeats
    assert (
        numbered.ids.find(pl.Series(["7", "007", "x", "9"] * repeats)).tolist() == [0, -1, -1, -1] * repeats
    )


def test_many_ids_are_numbered_exactly():
    ends = np.random.default_rng(0).integers(50_000, size=(2, 80_000))
    rows = [(f"a long prefix {i}", f"a long prefix {j}") for i, j in ends.T]
    assert set(map(frozenset, graph_of(rows).to_frame().rows())) == set(map(frozenset, rows))


def test_a_graph_does_not_share_its_input():
    matrix = sp.csr_array(np.array([[0, 2.0], [2.0, 0]]))
    graph = Graph.from_scipy(matrix)
    matrix.data[:], matrix.indices[:] = 9, 0
    graph.to_scipy().data[:] = 7
    assert graph.to_frame().rows() == [(0, 1, 2.0)]


def damaged(layout, array, value):
    matrix = sp.csr_array(np.ones((3, 3))).asformat(layout)
    getattr(matrix, array)[1] = value
    return matrix


@pytest.mark.parametrize(
    ("matrix", "message"),
    [
        (damaged("csr", "indices", 99), "damaged"),
        (damaged("csc", "indices", -1), "damaged"),
        (damaged("csr", "indptr", 99), "damaged"),
        (damaged("coo", "row", 99), "damaged"),
        (damaged("csr", "data", -2), "row 0, column 1: the weight -2 is negative"),
        (damaged("csr", "data", np.nan), "not a number"),
        (np.ones((2, 3)), "square"),
        (np.ones((2, 2), complex), "real numbers"),
        (sp.coo_array((2**40, 2**40)), "limit"),
    ],
)
def test_bad_matrices(matrix, message):
    with pytest.raises(suffuse.InputError, match=message):
        Graph.from_scipy(matrix)
