import networkx as nx
import numpy as np
import pytest
import scipy.sparse as sp
from hypothesis import given
from hypothesis import strategies as st
from samples import TRIANGLES, graph_of, matrices, planted
from sklearn.metrics import roc_auc_score

import suffuse
from suffuse.learn.metrics import area_under_roc
from suffuse.tasks.vectors.ase import hold_out_edges
from suffuse.tasks.vectors.link_model import shared_neighbours, two_hop_candidates

CAVES = nx.relaxed_caveman_graph(20, 12, 0.1, seed=0)


@given(matrices(), st.booleans())
def test_a_split_leaks_nothing_and_isolates_nobody(matrix, by_node):
    split = hold_out_edges(
        suffuse.Graph.from_scipy(matrix).adjacency, 4, np.random.default_rng(0), by_node=by_node
    )
    held, others = split.pairs[:, split.signs > 0], split.pairs[:, split.signs < 0]
    expected = matrix.copy()
    expected[held[0], held[1]] = expected[held[1], held[0]] = 0
    np.testing.assert_array_equal(split.thinned.to_scipy().toarray(), expected)
    assert matrix[held[0], held[1]].all()
    assert not matrix[others[0], others[1]].any()
    np.testing.assert_array_equal(expected.any(axis=0), matrix.any(axis=0))


def test_an_edge_listed_both_ways_is_gone_both_ways():
    graph = graph_of(TRIANGLES + [edge[::-1] for edge in TRIANGLES])
    split = hold_out_edges(graph.adjacency, 1, np.random.default_rng(0))
    assert not split.thinned.has_edges(split.pairs[:, 0], split.pairs[::-1, 0]).any()


def test_indices_match_their_definitions():
    matrix = planted()[0]
    pairs = np.argwhere(np.triu(matrix == 0, 1)).T
    expected = [
        (matrix / weight @ matrix)[pairs[0], pairs[1]]
        for weight in (np.log(matrix.sum(axis=0)), matrix.sum(axis=0))
    ]
    np.testing.assert_allclose(
        shared_neighbours(suffuse.Graph.from_scipy(matrix).adjacency, pairs).T, expected
    )
    assert area_under_roc(expected[0], pairs[0] < 30) == pytest.approx(
        roc_auc_score(pairs[0] < 30, expected[0])
    )


def test_indices_do_not_depend_on_the_order_of_the_pairs():
    # Runs of one source are screened by a hash, which these many nodes make collide; node 0 is a hub.
    rng = np.random.default_rng(0)
    ends = np.hstack([rng.integers(9000, size=(2, 200_000)), [np.zeros(3000, int), np.arange(3000)]])
    one_way = sp.csr_array((np.ones(ends.shape[1]), ends), shape=(9000, 9000))
    graph = suffuse.Graph.from_scipy(one_way + one_way.T)
    linked = (graph.to_scipy() > 0).astype(float)
    sizes = linked.sum(axis=0)
    linked.setdiag(0)
    pairs = np.indices((40, 500)).reshape(2, -1)
    expected = ((linked[:40] / sizes) @ linked[:, :500]).toarray().ravel()
    for order in (np.arange(20_000), rng.permutation(20_000)):
        np.testing.assert_allclose(shared_neighbours(graph.adjacency, pairs[:, order])[:, 1], expected[order])


def test_candidates_are_the_non_neighbours_that_two_steps_most_often_reach():
    matrix = planted()[0]
    mass = (matrix / matrix.sum(axis=0) @ matrix) * (matrix + np.eye(len(matrix)) == 0)
    found = two_hop_candidates(suffuse.Graph.from_scipy(matrix).adjacency, np.arange(len(matrix)), 5)
    np.testing.assert_allclose(np.take_along_axis(mass, found, axis=1), -np.sort(-mass)[:, :5])


def test_best_links_are_missing_distinct_and_scored_like_pairs():
    table = suffuse.links(CAVES, top=2, dim=20)
    pairs = table.select("source", "target").rows()
    assert not any(CAVES.has_edge(*pair) or pair[0] == pair[1] for pair in pairs)
    assert len(set(map(frozenset, pairs))) == len(pairs) >= len(CAVES)
    assert table["score"].is_sorted(descending=True)
    assert np.mean([source // 12 == target // 12 for source, target in pairs[:50]]) > 0.9
    np.testing.assert_allclose(
        suffuse.links(CAVES, pairs=pairs[:9], dim=20)["score"], table["score"][:9], rtol=1e-5
    )
    assert suffuse.links(CAVES, 7, top=3, dim=20)["source"].to_list() == [7] * 3


def test_structure_is_found_and_noise_is_not():
    assert suffuse.evaluate_links(CAVES, dim=20)["auc"][0] > 0.9
    assert suffuse.evaluate_links(nx.gnm_random_graph(600, 6000, seed=0), dim=20)["auc"].max() < 0.56


@pytest.mark.parametrize(("old", "new"), [("5", "10"), ("2023-12-31", "2024-01-02 10:00:00")])
def test_the_newest_edges_are_held_out(run, write, old, new):
    edges = [edge for edge in CAVES.edges if edge[0] != edge[1]]
    rows = [f"{a},{b},{new}\n" for a, b in edges[::20] + edges[1::20]] + [
        f"{b},{a},{old}\n" for at, (a, b) in enumerate(edges) if at % 20
    ]
    done = run(
        "links",
        write("edges.csv", "source,target,when\n" + "".join(rows)),
        "--evaluate",
        "--time",
        "when",
        "--dim",
        20,
    )
    assert int(done.rows[0]["held_out_edges"]) == len(edges[::20])
