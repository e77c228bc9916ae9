import numpy as np
import polars as pl
import pytest
from hypothesis import given
from hypothesis import strategies as st
from samples import clique, first_labels, graph_of, large_planted, matrices

import suffuse
from suffuse.tasks.labelling import suggest


def chain_of_cliques(count, size=12):
    groups = [range(start, start + size) for start in range(0, count * size, size)]
    return [edge for group in groups for edge in clique(group)] + [
        (group[0] - 1, group[0]) for group in groups[1:]
    ]


def test_each_pick_removes_the_most_variance():
    rng = np.random.default_rng(0)
    vectors, weights, known = rng.normal(size=(40, 6)), rng.random(40), rng.normal(size=(3, 6))

    def variance(picks):
        seen = np.vstack([known, vectors[picks]])
        return weights @ np.diag(
            vectors @ np.linalg.inv(np.eye(6) + seen.T @ seen / suggest._NOISE) @ vectors.T
        )

    expected = []
    for _ in range(10):
        expected.append(min(set(range(40)) - set(expected), key=lambda each: variance([*expected, each])))
    assert suggest._greedy(vectors, weights, known, 10) == expected


def test_with_no_labels_each_community_gets_one():
    table = suffuse.suggest(graph_of(chain_of_cliques(6)), top=6).to_frame()
    assert sorted(table["node"] // 12) == list(range(6))
    assert table["rank"].to_list() == [1, 2, 3, 4, 5, 6]
    assert table["label"].is_null().all()


def test_the_batch_goes_where_no_label_is():
    labels = {node: node // 12 for node in range(0, 48, 3)}
    assert sorted(
        node // 12 for node in suffuse.suggest(graph_of(chain_of_cliques(6)), labels, top=2).nodes
    ) == [4, 5]


def test_a_component_with_no_label_gets_its_turn():
    graph = graph_of([*chain_of_cliques(8), *clique(range(100, 110)), (200, 201)])
    table = suffuse.suggest(graph, {0: "a", 20: "b", 50: "a", 90: "b"}, top=4).to_frame()
    (apart,) = table.filter(pl.col("node") >= 100).iter_rows()
    assert 100 <= apart[0] < 110
    assert apart[2:] == (None, None)


@pytest.mark.parametrize("large", [False, True])
@pytest.mark.parametrize("described", [False, True])
def test_the_guess_is_that_of_classify(large, described, monkeypatch):
    if large:
        monkeypatch.setattr("suffuse.engine.limits._LARGE_GRAPH", 0)
        monkeypatch.setattr(suggest, "_MOST_CANDIDATES", 200)
    graph, truth = large_planted(900, 3, degree=6, inside=0.65)
    attributes = np.eye(3)[truth] + np.random.default_rng(0).normal(size=(900, 3)) if described else None
    labels = first_labels(truth, 60)
    table = suffuse.suggest(graph, labels, attributes=attributes).to_frame()
    predicted = suffuse.classify(graph, labels, attributes=attributes).to_frame()
    assert table.drop("rank").equals(predicted[table["node"]].drop("status"))
    assert table["confidence"].mean() < predicted["confidence"][60:].mean()


@pytest.mark.filterwarnings("ignore::suffuse.SuffuseWarning")
@given(matrices(), st.integers(0, 4), st.integers(1, 14))
def test_a_batch_is_distinct_unlabelled_and_as_full_as_it_can_be(matrix, n_labelled, top):
    labels = {node: node % 2 for node in range(min(n_labelled, len(matrix)))}
    nodes = suffuse.suggest(matrix, labels, top=top).nodes
    assert len(set(nodes) - set(labels)) == len(nodes) == min(top, len(matrix) - len(labels))


def test_its_table_is_a_label_file_that_adds_to_earlier_ones(run, write, tmp_path):
    edges = write("edges.csv", "".join(f"{source},{target}\n" for source, target in chain_of_cliques(4)))
    for name, earlier in (("labels1.csv", []), ("labels2.csv", [tmp_path / "labels*.csv"])):
        assert run("suggest", edges, *earlier, "--top", 4, "-o", tmp_path / name).status == 0
        table = pl.read_csv(tmp_path / name)
        table.with_columns(label=pl.col("node") // 12).write_csv(tmp_path / name)
    done = run("classify", edges, tmp_path / "labels*.csv")
    assert "8 labelled nodes" in done.err
    assert all(int(row["label"]) == int(row["node"]) // 12 for row in done.rows)
