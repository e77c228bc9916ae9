import numpy as np
import oracles
import pytest
from samples import ENDS, TRIANGLES, first_labels, graph_of, path_graph, planted
from sklearn.metrics import f1_score

import suffuse
from suffuse.learn.metrics import f1_scores


def test_f1_matches_scikit_learn():
    predicted, truth = np.random.default_rng(0).random((2, 50, 6)) < 0.3
    assert f1_scores(predicted, truth) == pytest.approx(
        [f1_score(truth, predicted, average=how) for how in ("micro", "macro")]
    )


def test_methods_and_values_side_by_side():
    matrix, truth = planted()
    table = suffuse.evaluate(matrix, first_labels(truth, 120), method=["adadif", "ppr"], damping=[0.5, 0.9])
    assert table["parameters"].to_list() == [
        "steps=20 smoothness=15 mode=simplex",
        "damping=0.5",
        "damping=0.9",
    ]
    assert table["micro_f1"].min() > 0.85


def test_random_labels_score_at_chance():
    labels = dict(enumerate(np.random.default_rng(1).integers(3, size=300)))
    assert suffuse.evaluate(planted(300)[0], labels)["micro_f1"].max() < 0.45


def test_unreachable_nodes_count_as_abstained():
    graph = graph_of([(0, 1), (2, 3), (4, 5), (6, 7)])
    row = suffuse.evaluate(graph, {node: node // 4 for node in range(8)}, method="ppr", per_class=1).row(
        0, named=True
    )
    assert (row["micro_f1"], row["abstained"]) == (1, pytest.approx(4 / 6, abs=1e-6))


@pytest.mark.parametrize(
    ("name", "split", "exact", "error"),
    [
        ("cora", {"per_class": 20}, 0.755, 0.015),
        ("citeseer", {"per_class": 20}, 0.651, 0.02),
        ("pubmed", {"per_class": 20}, 0.737, 0.025),
        ("ppi", {"fraction": 0.3, "trials": 3}, 0.191, 0.01),
        ("blogcatalog", {"fraction": 0.1, "trials": 3}, 0.326, 0.01),
        ("wikipedia", {"fraction": 0.3, "trials": 3}, 0.406, 0.015),
    ],
)
def test_adadif_reaches_its_reference_accuracy(shared, name, split, exact, error):
    folder = shared / "data" / name
    table = suffuse.evaluate(folder / "edges.tsv.gz", folder / "labels.tsv.gz", method="adadif", **split)
    assert table["micro_f1"][0] == pytest.approx(exact, abs=error)


def test_signature_shows_the_parity_of_a_bipartite_graph():
    matrix = np.kron([[0, 1], [1, 0]], np.ones((10, 10)))
    table = suffuse.signature(matrix, {node: node // 10 for node in range(20)}, steps=4)
    assert table.rows() == [(1, 0), (2, 1), (3, 0), (4, 1)]


@pytest.mark.parametrize("n", [40, 120])
def test_walk_length_bound_matches_its_formula_and_holds(n):
    matrix, truth = planted(n, classes=2)
    bound = suffuse.walk_length_bound(matrix, first_labels(truth, 6), gamma=1e-3)
    degrees = matrix.sum(axis=0)
    values = np.linalg.eigvalsh(matrix / np.sqrt(np.outer(degrees, degrees)))
    spread = sum(1 / np.sqrt(degrees[start:6:2].min() * 3) for start in (0, 1))
    assert bound == pytest.approx(
        np.log(2e3 * np.sqrt(degrees.max()) * spread) / (1 - max(values[-2], -values[0]))
    )
    one, other = (
        oracles.landing_probabilities(matrix, np.arange(start, 6, 2), int(bound) + 2) for start in (0, 1)
    )
    assert np.linalg.norm(np.diff(one - other)[:, -1]) <= 1e-3


def test_no_bound_on_disconnected_or_bipartite_graphs():
    assert suffuse.walk_length_bound(graph_of([*TRIANGLES, ("x", "y")]), ENDS) == np.inf
    assert suffuse.walk_length_bound(path_graph(9), {0: "X", 8: "Y"}) == np.inf
