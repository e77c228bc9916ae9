"""Small graphs for tests."""

import numpy as np
import polars as pl
import scipy.sparse as sp
from hypothesis import strategies as st

import suffuse

TRIANGLES = [("a", "b"), ("b", "c"), ("a", "c"), ("c", "d"), ("d", "e"), ("e", "f"), ("d", "f")]
TRIANGLES_CSV = "".join(f"{source},{target}\n" for source, target in TRIANGLES)
ENDS = {"a": "X", "f": "Y"}
ENDS_CSV = "a,X\nf,Y\n"


def graph_of(edges, **options):
    names = ["source", "target", "weight"][: len(edges[0])]
    return suffuse.Graph.from_edges(pl.DataFrame(edges, names, orient="row"), **options)


def path_graph(n):
    return graph_of([(i, i + 1) for i in range(n - 1)])


def clique(nodes):
    return [(i, j) for i in nodes for j in nodes if i < j]


def planted(n=120, classes=3, inside=0.2, across=0.02, weighted=False, seed=0):
    """A dense adjacency matrix, kept connected by a ring, and each node's class."""
    rng = np.random.default_rng(seed)
    truth = np.arange(n) % classes
    links = rng.random((n, n)) < np.where(truth[:, None] == truth, inside, across)
    links[np.arange(n - 1), np.arange(1, n)] = True
    upper = np.triu(links * (rng.uniform(0.2, 3, (n, n)) if weighted else 1.0), 1)
    return upper + upper.T, truth


def large_planted(n, classes, degree=12, inside=0.8, seed=0):
    rng = np.random.default_rng(seed)
    sources, targets = rng.integers(n, size=(2, n * degree // 2))
    targets = (
        np.where(rng.random(len(sources)) < inside, targets - targets % classes + sources % classes, targets)
        % n
    )
    matrix = sp.coo_array((np.ones(len(sources)), (sources, targets)), shape=(n, n)).tocsr()
    return suffuse.Graph.from_scipy((matrix + matrix.T).sign()), np.arange(n) % classes


def first_labels(truth, count):
    return {node: int(truth[node]) for node in range(count)}


def labels_of(result):
    return dict(result.to_frame().select("node", "label").iter_rows())


def edge_set(graph):
    return {(frozenset(map(str, row[:2])), *(row[2:] or (1.0,))) for row in graph.to_frame().iter_rows()}


@st.composite
def matrices(draw, most=12):
    """Symmetric matrices that may have loops, weights, isolated nodes and several components."""
    n = draw(st.integers(2, most))
    weights = st.sampled_from([1.0, 0.5, 3.0]) if draw(st.booleans()) else st.just(1.0)
    matrix = np.zeros((n, n))
    for i, j, weight in draw(
        st.lists(st.tuples(st.integers(0, n - 1), st.integers(0, n - 1), weights), min_size=1, max_size=3 * n)
    ):
        matrix[i, j] = matrix[j, i] = weight
    return matrix
