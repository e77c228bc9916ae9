"""A saved model: its file, and what it does with other data."""

import json
from pathlib import Path

import numpy as np
import polars as pl
import pytest
from samples import first_labels, large_planted, planted

import suffuse
from suffuse.learn.settings import METHODS

N = 1500
GRAPH, TRUTH = large_planted(N, 3, degree=6, inside=0.5)
EDGES, LABELS = GRAPH.to_frame(), first_labels(TRUTH, 300)


def node_table(seed=0):
    rng = np.random.default_rng(seed)
    hints = np.where(rng.random((2, N)) < 0.5, TRUTH, rng.integers(3, size=(2, N)))
    words = [f"{['red', 'green', 'blue'][hint]} thing no {rng.integers(200)}" for hint in hints[0]]
    columns = {"size": TRUTH + rng.normal(size=N), "shop": [f"s{each}" for each in hints[1]], "note": words}
    return pl.DataFrame({"node": np.arange(N), **columns})


NODES = node_table()


@pytest.fixture(scope="module")
def saved(tmp_path_factory):
    path = tmp_path_factory.mktemp("models") / "model.npz"
    (result := suffuse.classify(GRAPH, LABELS, attributes=NODES)).save(path)
    return path, result


def accuracy(result, rows):
    table = result.to_frame().sort("node")
    return (table["label"].to_numpy() == TRUTH[table["node"]])[table["node"].is_in(list(rows))].mean()


def test_the_same_data_gives_the_same_table(saved):
    again = suffuse.load_model(saved[0]).predict(GRAPH, attributes=NODES)
    assert again.to_frame(probabilities=True).equals(saved[1].to_frame(probabilities=True))
    assert (again.n_new_nodes, again.estimate.accuracy) == (0, saved[1].estimate.accuracy)
    assert again.explain(700).equals(saved[1].explain(700))
    assert all(each.dtype != object for each in np.load(saved[0], allow_pickle=False).values())


@pytest.mark.parametrize("method", METHODS)
@pytest.mark.parametrize("several", [False, True])
def test_every_method_can_be_saved(tmp_path, method, several):
    matrix, truth = planted(inside=0.6, across=0.01, weighted=True)
    labels = {
        node: [label, *[9] * (several and label > 0)] for node, label in first_labels(truth, 30).items()
    }
    (result := suffuse.classify(matrix, labels, method=method)).save(tmp_path / "m.npz")
    again = suffuse.load_model(tmp_path / "m.npz").predict(matrix)
    assert again.to_frame()["label"].equals(result.to_frame()["label"])


@pytest.mark.parametrize("attributes", [None, NODES])
def test_new_nodes_are_labelled_as_well_as_by_a_new_fit(tmp_path, attributes):
    old = EDGES.filter(pl.col("source") < 1200, pl.col("target") < 1200)
    labels = {node: label for node, label in LABELS.items() if node in old["source"] or node in old["target"]}
    suffuse.classify(old, labels, attributes=None if attributes is None else NODES[:1200]).save(
        tmp_path / "m.npz"
    )
    grown = suffuse.load_model(tmp_path / "m.npz").predict(GRAPH, attributes=attributes)
    refit = suffuse.classify(GRAPH, labels, attributes=attributes)
    assert grown.n_new_nodes >= 300
    assert accuracy(grown, range(1200, N)) > accuracy(refit, range(1200, N)) - 0.04


def test_graphs_that_number_their_nodes_by_degree_are_not_taken_for_one(tmp_path):
    def numbered_by_degree(seed):
        graph, truth = large_planted(N, 3, degree=6, seed=seed)
        order = np.argsort(graph.adjacency.degrees * np.random.default_rng(seed).lognormal(0, 0.2, N))
        return graph.to_scipy()[order][:, order], truth[order]

    (first, its_truth), (second, truth) = map(numbered_by_degree, range(2))
    suffuse.classify(first, {node: int(its_truth[node]) for node in range(0, N, 5)}).save(tmp_path / "m.npz")
    model = suffuse.load_model(tmp_path / "m.npz")
    table = model.predict(second, {node: int(truth[node]) for node in range(1, N, 5)}).to_frame()
    assert (table["status"] == "given").sum() == N // 5


def test_another_graph_with_its_own_labels_and_new_words(saved):
    nodes = node_table(1).with_columns(pl.col("note") + " unheard")
    nodes[5, "shop"] = "new shop"
    other = large_planted(N, 3, degree=6, inside=0.5, seed=1)[0]
    labels = {node: int(TRUTH[node]) for node in range(1200, N)}
    assert accuracy(suffuse.load_model(saved[0]).predict(other, labels, nodes), range(1200)) > 0.85


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        ({}, "needs `?attributes.*size.*None were given"),
        ({"attributes": NODES.drop("shop")}, "the column 'shop'"),
        ({"attributes": NODES.with_columns(size="note")}, "'size'.*fitted on it as kind number"),
        ({"attributes": NODES.with_columns(shop="size")}, "'shop' holds numbers"),
        ({"attributes": NODES, "labels": {1: 0, 2: 7}}, "does not know the class 7"),
    ],
)
def test_data_that_does_not_fit_the_model(saved, arguments, message):
    with pytest.raises(suffuse.InputError, match=message):
        suffuse.load_model(saved[0]).predict(GRAPH, **arguments)


def test_drift_names_its_column(saved):
    with pytest.raises(suffuse.InputError, match=r"drifted.*in 'size'"):
        suffuse.load_model(saved[0]).predict(GRAPH, attributes=NODES.with_columns(pl.col("size") * 100 + 300))


def test_damaged_and_newer_files(saved, tmp_path):
    arrays, path = dict(np.load(saved[0])), tmp_path / "m.npz"
    np.savez(path, **arrays | {"suffuse": json.dumps(json.loads(arrays["suffuse"].item()) | {"version": 99})})
    with pytest.raises(suffuse.InputError, match="newer release"):
        suffuse.load_model(path)
    np.savez(path, **{name: each for name, each in arrays.items() if name != "array_3"})
    with pytest.raises(suffuse.InputError, match="Suffuse model"):
        suffuse.load_model(path)
    path.write_bytes(saved[0].read_bytes()[:-300])
    with pytest.raises(suffuse.InputError, match="is not a readable"):
        suffuse.load_model(path)


def test_the_command_saves_and_loads(run, write, tmp_path):
    labels = pl.Series([LABELS.get(node) for node in range(N)])
    edges, nodes = (
        write("e.csv", EDGES.write_csv()),
        write("n.csv", NODES.with_columns(topic=labels).write_csv()),
    )
    model = tmp_path / "m.npz"
    first = run("classify", edges, "--attributes", nodes, "--label-column", "topic", "--save", model)
    second = run("classify", edges, "--attributes", nodes, "--load", model)
    assert (first.status, second.status, second.out) == (0, 0, first.out)
    assert "New since the fit: 0 nodes" in second.err
    assert "--load fits nothing" in run("classify", edges, "--load", model, "--tune").err


def test_a_table_that_holds_the_labels_is_given_once(saved):
    nodes = NODES.with_columns(topic=pl.Series([LABELS.get(node) for node in range(N)]))
    assert (
        suffuse.classify(GRAPH, attributes=nodes, label_column="topic").to_frame().equals(saved[1].to_frame())
    )


def test_a_model_of_version_1_opens():
    model = suffuse.load_model(Path(__file__).parents[1] / "fixtures" / "model-v1.npz")
    assert (model.classes, list(model.attribute_kinds)) == ([0, 1, 2], ["size", "shop", "note"])
    nodes = NODES.with_columns(pl.col("note").str.replace(r"\d+", ""))
    assert accuracy(model.predict(GRAPH, attributes=nodes), range(300, N)) > 0.85


def test_a_model_of_numbers_and_edge_columns_of_version_1_opens():
    model = suffuse.load_model(Path(__file__).parents[1] / "fixtures" / "model-of-numbers-v1.npz")
    payments = suffuse.example_payments()[0]
    spent = payments.group_by(node="payer").agg(pl.col("amount").sum())
    table = model.predict(payments).to_frame().join(spent, on="node")
    assert table.select(pl.corr("value", "amount")).item() > 0.9


def test_labels_that_mean_something_else_are_refused(saved):
    model = suffuse.load_model(saved[0])
    model.predict(GRAPH, first_labels(TRUTH, 600), NODES)
    with pytest.raises(suffuse.InputError, match="drifted"):
        model.predict(GRAPH, first_labels((TRUTH + 1) % 3, 300), NODES)


def test_values_in_other_units_are_refused(tmp_path):
    values = 50 + 5 * NODES["size"].to_numpy() + TRUTH
    suffuse.regress(GRAPH, dict(enumerate(values[:300])), attributes=NODES, quick=True).save(
        tmp_path / "m.npz"
    )
    model = suffuse.load_model(tmp_path / "m.npz")
    model.predict(GRAPH, dict(enumerate(values[:600])), NODES)
    with pytest.raises(suffuse.InputError, match="drifted"):
        model.predict(GRAPH, dict(enumerate(1.2 * values[:300])), NODES)
