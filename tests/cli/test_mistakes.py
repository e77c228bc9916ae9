"""Input that can be read, but not as it was meant."""

import networkx as nx
import numpy as np
import pandas as pd
import pytest

import suffuse
from suffuse.estimators import DiffusionClassifier

KARATE = nx.to_pandas_adjacency(nx.karate_club_graph())


@pytest.mark.parametrize(
    "text",
    [
        KARATE.to_csv(header=False, index=False),
        KARATE.to_csv(),
        KARATE.rename(index="n{}".format, columns="n{}".format).to_csv(),
        KARATE.iloc[:6].T.corr().to_csv(index=False, header=False),
        pd.DataFrame(np.eye(400, k=1)).to_csv(header=False, index=False),
    ],
    ids=["bare", "numbered", "named", "dense", "large"],
)
def test_an_adjacency_matrix_is_not_read_as_edges(write, text):
    with pytest.raises(suffuse.InputError, match="adjacency matrix"):
        suffuse.read_graph(write("matrix.csv", text))


def test_nor_is_a_frame_of_one_or_a_table_of_vectors(write):
    with pytest.raises(suffuse.InputError, match="adjacency matrix"):
        suffuse.info(KARATE)
    with pytest.raises(suffuse.InputError, match="vectors"):
        suffuse.read_graph(write("vectors.csv", "node,x0,x1,x2\na,0.1,0.2,0.3\n"))


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("source,target\n1,2.0\n2,3.0\n", "'2' and '2.0' stay distinct"),
        ("source,target\nAna,Ben\nANA,Cy\n", "'ANA' and 'Ana' stay distinct"),
        ("source,target\nacme inc,ben\nacme inc.,cy\n", "'acme inc' and 'acme inc.' stay distinct"),
        ("source,target\nana,Zo\u00eb\nben,Zoe\u0308\n", "stay distinct. If they are one, spell"),
        ("source,target\nana lee,ben\nana\u00a0lee,cy\n", "'ana lee' and .* stay distinct"),
    ],
)
def test_doubtful_edges_get_a_warning(write, text, message):
    with pytest.warns(suffuse.SuffuseWarning, match=message):
        suffuse.read_graph(write("edges.csv", text))


def test_columns_of_two_types_get_a_warning():
    with pytest.warns(suffuse.SuffuseWarning, match="2 and '2' stay distinct"):
        suffuse.info(pd.DataFrame({"source": ["1", "2"], "target": [2, 3]}))


def test_a_pandas_index_ties_points_to_their_labels():
    frame = pd.DataFrame({"x": [0, 10, 1, 11], "y": [0, 10, 1, 11], "kind": list("abab")}, [3, 2, 0, 1])
    result = suffuse.classify(suffuse.knn_graph(frame[["x", "y"]], 1), frame[["kind"]].head(2))
    assert dict(result.to_frame().select("node", "label").iter_rows()) == frame["kind"].to_dict()


def test_the_estimator_names_what_it_needs():
    with pytest.raises(suffuse.InputError, match="with -1"):
        DiffusionClassifier().fit(np.eye(3), [0, np.nan, 1])
    with pytest.raises(suffuse.InputError, match="to_scipy"):
        DiffusionClassifier("precomputed").fit(nx.path_graph(3), [0, -1, 1])


def test_a_period_is_no_edge(write):
    assert suffuse.read_graph(write("e.csv", "employee,manager,start,end\nann,bob,2001,2005\n")).nodes == [
        "ann",
        "bob",
    ]
