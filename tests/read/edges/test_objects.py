"""Other libraries' objects as graphs, labels and seeds."""

from fractions import Fraction

import igraph
import numpy as np
import pandas as pd
import polars as pl
import pytest
from samples import TRIANGLES, edge_set, graph_of, labels_of
from scipy.spatial.distance import cdist
from sklearn.neighbors import kneighbors_graph

import suffuse
from suffuse.dataset.graphs import as_graph
from suffuse.estimators import DiffusionClassifier

ENDS = np.array([["abcdef".index(end) for end in edge] for edge in TRIANGLES])
NUMBERED = graph_of(ENDS.tolist())


@pytest.mark.parametrize("array", [ENDS, ENDS.T])
def test_arrays_of_edges(array):
    assert edge_set(as_graph(array)) == edge_set(NUMBERED)


def test_a_square_array_is_a_matrix():
    assert as_graph(np.array([[0, 5], [5, 0]])).to_frame().rows() == [(0, 1, 5.0)]


def test_an_igraph_graph():
    graph = igraph.Graph(
        4, [(0, 1), (1, 2)], vertex_attrs={"name": [*"zyx", "alone"]}, edge_attrs={"weight": [2, 3]}
    )
    assert as_graph(graph).nodes == ["alone", *"xyz"]
    assert edge_set(as_graph(graph)) == edge_set(graph_of([("z", "y", 2.0), ("y", "x", 3.0)]))


def test_another_type_is_named_with_its_module():
    with pytest.raises(suffuse.InputError, match=r"fractions\.Fraction"):
        suffuse.info(Fraction(1))


@pytest.mark.parametrize(
    ("first", "last", "dtype", "written"),
    [
        ("X", "Y", "string", pl.String),
        (1, 0, float, pl.Int64),
        (1, 0, "Int64", pl.Int64),
        (0.5, 1.5, float, pl.Float64),
        (True, False, "boolean", pl.Boolean),
    ],
)
@pytest.mark.parametrize("as_frame", [False, True])
def test_gaps_in_pandas_labels(tmp_path, first, last, dtype, written, as_frame):
    labels = pd.Series([first, None, None, None, None, last], dtype=dtype)
    result = suffuse.classify(
        NUMBERED, labels.rename("label").rename_axis("node").reset_index() if as_frame else labels
    )
    result.to_frame().write_parquet(tmp_path / "out.parquet")
    column = pl.read_parquet(tmp_path / "out.parquet")["label"]
    assert (column.to_list(), column.dtype) == ([first] * 3 + [last] * 3, written)


def test_label_options_in_memory():
    expected = labels_of(suffuse.classify(NUMBERED, {0: "X", 5: "Y"}))
    assert labels_of(suffuse.classify(NUMBERED, {0: "X", 1: -1, 5: "Y"}, unlabelled=-1)) == expected
    indicators = pd.DataFrame({"X": [1, 0, 0], "Y": [0, 0, 1]}, index=[0, 2, 5])
    assert labels_of(suffuse.classify(NUMBERED, indicators, label_format="indicators")) == expected


@pytest.mark.parametrize(
    "seeds",
    [
        pd.Series({5: 3.0, 2: 1.0}),
        np.array([0, 0, 1.0, 0, 0, 3]),
        {5: 3, 2: 1, 0: 0},
        pl.DataFrame({"node": [5, 2], "weight": [3, 1]}),
    ],
)
def test_weights_are_not_read_as_ids(seeds):
    np.testing.assert_allclose(
        suffuse.rank(NUMBERED, seeds).scores, suffuse.rank(NUMBERED, {5: 3, 2: 1}).scores
    )


def test_integers_are_still_ids_and_short_vectors_are_refused():
    np.testing.assert_array_equal(
        suffuse.rank(NUMBERED, pd.Series([5, 2])).scores, suffuse.rank(NUMBERED, [2, 5]).scores
    )
    with pytest.raises(suffuse.InputError, match="vector of floats"):
        suffuse.rank(NUMBERED, np.array([1.0, 0.0]))
    with pytest.raises(suffuse.InputError, match="above 0"):
        suffuse.rank(NUMBERED, {5: 0})
    with pytest.raises(suffuse.InputError, match="not weights"):
        suffuse.find(NUMBERED, pd.Series({5: 1.0}))


@pytest.mark.parametrize("edges", [[("a", "m", 1.0), ("m", "b", 9.0)], [("a", "m", 1.0), ("m", "b", 1.2)]])
def test_the_heavier_edge_wins(edges):
    for first, last in ("XY", "YX"):
        assert labels_of(suffuse.classify(graph_of(edges), {"a": first, "b": last}))["m"] == last


@pytest.mark.parametrize("sparse", [False, True])
def test_distances_are_no_affinities(sparse):
    points = np.random.default_rng(0).normal(size=(120, 2)) + 6 * (np.arange(120) % 2)[:, None]
    distances = kneighbors_graph(points, 10, mode="distance") if sparse else cdist(points, points)
    if sparse:
        distances = distances.maximum(distances.T).toarray()
    labels = np.where(np.arange(120) < 6, np.arange(120) % 2, -1)
    DiffusionClassifier(kernel="precomputed").fit(np.exp(-distances) * (distances > 0), labels)
    with pytest.raises(suffuse.InputError, match="looks like distances"):
        DiffusionClassifier(kernel="precomputed").fit(distances, labels)


def test_neighbours_far_from_the_centre():
    points = np.random.default_rng(0).normal(size=(1000, 20)) + 1e8 * (np.arange(1000) % 2)[:, None]
    linked = suffuse.knn_graph(points, 10, search="exact", weighting="none").to_scipy().toarray()
    assert np.take_along_axis(linked, np.argsort(cdist(points, points))[:, 1:11], 1).all()


@pytest.mark.parametrize("width", [2, 20])
def test_many_copies_link_to_their_first_ones(width):
    kinds = np.arange(4000) % 8
    table = suffuse.knn_graph(np.random.default_rng(0).normal(size=(8, width))[kinds], 3).to_frame()
    assert (kinds[table["source"]] == kinds[table["target"]]).all()
    assert table["source"].max() < 8 * 3
    assert table["target"].n_unique() == 4000 - 8
