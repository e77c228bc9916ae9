import numpy as np
import oracles
import pandas as pd
import polars as pl
import pytest
from hypothesis import given
from hypothesis import strategies as st
from samples import TRIANGLES, TRIANGLES_CSV, graph_of, large_planted, matrices, planted

import suffuse
from suffuse.features.examples import Discriminant, ExampleWalks, walk_sets

GRAPH, TRUTH = large_planted(1500, 5, degree=10, inside=0.6)
MEMBERS = np.flatnonzero(TRUTH == 0)


def precision(result, count=200):
    return (TRUTH[result.top(count)["node"]] == 0).mean()


@pytest.mark.parametrize("by_folds", [False, True])
def test_no_example_sees_its_own_walk(by_folds, monkeypatch):
    matrix, examples = planted(40, weighted=True)[0], np.arange(0, 24, 3)
    (found,) = next(
        walk_sets(
            suffuse.Graph.from_scipy(matrix).operator,
            [examples],
            ExampleWalks.of_length(30).mixes,
            0 if by_folds else 100,
        )
    ).values()
    degrees, two_steps = matrix.sum(axis=0), np.linalg.matrix_power(oracles.walk_matrix(matrix), 2)
    for row, others in {1: examples, 0: np.delete(examples, [0, 4] if by_folds else 0)}.items():
        for seeding, masses in enumerate((np.ones(len(others)), degrees[others])):
            expected = two_steps[row, others] @ masses / masses.sum() * degrees.sum() / degrees[row]
            assert found[1, seeding, row] == pytest.approx(expected, rel=1e-4)


def test_a_discriminant_scores_an_example_as_it_would_a_stranger():
    discriminant = Discriminant(np.random.default_rng(0).normal(size=(50, 4)))
    assert discriminant.scores(np.arange(6))[0] == pytest.approx(
        discriminant.scores(np.arange(1, 6))[0], abs=1e-6
    )


def test_members_come_first_and_the_stated_recall_holds():
    result = suffuse.find(GRAPH, MEMBERS[:60])
    table, recall = result.to_frame(), result.recall(200).row(0, named=True)
    assert table.columns == ["node", "rank", "score"]
    assert table["score"].is_sorted(descending=True)
    assert precision(result) > 0.9
    assert recall["recall"] == pytest.approx(precision(result) * 200 / 240, abs=0.12)
    assert recall["degree_recall"] < 0.3
    assert result.plot().axes[0].get_title() == "Recall by rank"


def test_random_examples_get_no_better_recall_than_chance():
    draws = {draw: np.random.default_rng(draw).choice(1500, 40, replace=False) for draw in range(10)}
    assert suffuse.find(GRAPH, draws).recall(300)["recall"].mean() < 0.26


def test_hubs_are_found_by_their_degrees():
    hubs = np.argsort(-GRAPH.adjacency.degrees, kind="stable")[:120]
    result = suffuse.find(GRAPH, hubs[::2])
    assert result.evidence["source"][0] == "degrees"
    assert result.top(60)["node"].is_in(hubs.tolist()).mean() > 0.5


def test_attributes_help_and_speak_for_nodes_in_no_edge():
    values = np.append(TRUTH == 0, [1, 0]) + np.random.default_rng(0).normal(0, 0.5, 1502)
    table = pl.DataFrame({"node": range(1502), "value": [*values[:1500], 1.5, -1]})
    result = suffuse.find(GRAPH, MEMBERS[:10], table)
    assert result.scores[1500] > result.scores[1501]
    assert (
        result.top(200)["node"].is_in(MEMBERS.tolist()).mean()
        > precision(suffuse.find(GRAPH, MEMBERS[:10])) + 0.05
    )


def test_few_examples_get_pagerank_over_degree():
    matrix = planted(60)[0]
    result = suffuse.find(matrix, [0, 3])
    walk = oracles.landing_probabilities(matrix, [0, 3], 30) @ 0.95 ** np.arange(30) / matrix.sum(axis=0)
    assert result.to_frame()["node"].to_list() == [node for node in np.argsort(-walk) if node not in (0, 3)]
    assert result.recall()["recall"].to_list() == [None]


def test_a_set_is_ranked_the_same_alone_or_among_others():
    sets = {"first": MEMBERS[:20].tolist(), "second": list(range(1, 200, 5)), "third": [2]}
    pairs = {node: name for name, nodes in sets.items() for node in nodes}
    for examples in (sets, pairs, pd.DataFrame(pairs.items(), columns=["gene", "disease"])):
        result = suffuse.find(GRAPH, examples, threads=2)
        assert result.top(3)["set"].to_list() == [name for name in sets for _ in range(3)]
        for column, nodes in enumerate(sets.values()):
            np.testing.assert_allclose(
                result.scores[:, column], suffuse.find(GRAPH, nodes, threads=1).scores, atol=1e-4
            )


@given(matrices(), st.data())
def test_every_other_node_is_listed_once_and_the_silent_come_last(matrix, data):
    examples = data.draw(st.sets(st.sampled_from(np.flatnonzero(matrix.any(axis=0)).tolist()), min_size=1))
    table = suffuse.find(matrix, examples).to_frame()
    reach = np.linalg.matrix_power(matrix + np.eye(len(matrix)), len(matrix))[sorted(examples)].any(axis=0)
    assert sorted([*table["node"], *examples]) == list(range(len(matrix)))
    assert table["score"].is_not_null().to_list() == reach[table["node"]].tolist()
    assert table["score"].is_null().is_sorted()


def test_unknown_examples():
    with pytest.warns(suffuse.SuffuseWarning, match="2 examples not in any edge.*'x', 'y'"):
        assert suffuse.find(graph_of(TRIANGLES), ["a", "x", "y"]).top(1)["node"].to_list() == ["b"]
    with pytest.raises(suffuse.InputError, match="None of the examples"):
        suffuse.find(graph_of(TRIANGLES), ["x"])


@pytest.mark.parametrize(
    "text",
    [
        "a\nb\n",
        "\ufeffGene\r\n\r\na\r\nb",
        'Known cases,\nnode,\n"a",\n,\nb,\n',
        "a, b\n",
        "# ours\na\nb\na\n",
    ],
)
def test_lists_as_people_type_them(text, run, write):
    edges, examples = write("edges.csv", TRIANGLES_CSV), write("examples.csv", text)
    done = run("find", edges, examples)
    assert [row["node"] for row in done.rows][:2] == ["c", "d"]
    assert "warning" not in done.err
    assert run("rank", edges, examples).out == run("rank", edges, "--from", "a", "--from", "b").out


def test_a_column_of_remarks_names_no_sets(write):
    clean = suffuse.find(GRAPH, [0, 1, 2]).to_frame()
    assert (
        suffuse.find(GRAPH, write("same.csv", "node,Remarks\n0,seen\n1,seen\n2,seen\n"))
        .to_frame()
        .equals(clean)
    )
    found = suffuse.find(GRAPH, write("gaps.csv", "node,Remarks\n0,seen\n1,seen\n2,\n"))
    assert found.to_frame().equals(clean)


def test_the_command_ranks_each_set_of_a_table(run, write, tmp_path):
    suffuse.write_graph(GRAPH, edges := tmp_path / "edges.csv")
    sets = write("sets.tsv", "".join(f"{node}\tring {TRUTH[node]}\n" for node in range(100)))
    done = run("find", edges, sets, "--top", 50)
    assert len(done.rows) == 250
    assert np.mean([row["set"] == f"ring {TRUTH[int(row['node'])]}" for row in done.rows]) > 0.9
    assert "Held-out recall at 50, mean over the sets" in done.err
    assert "several sets" in run("rank", edges, "--from-file", sets).err


def test_rank_takes_weights_from_a_file(write):
    graph, path = graph_of(TRIANGLES), write("seeds.csv", "node;weight\na;3\nf;1\n")
    np.testing.assert_array_equal(
        suffuse.rank(graph, path).scores, suffuse.rank(graph, {"a": 3, "f": 1}).scores
    )


@pytest.mark.parametrize("sets", [False, True])
def test_a_saved_model_ranks_as_its_fit_did(tmp_path, sets):
    graph, _, attributes = suffuse.example()
    examples = [7, 17, 27, 43, 44, 52]
    found = suffuse.find(graph, {"sevens": examples, "ones": [1, 11]} if sets else examples, attributes)
    found.save(tmp_path / "model.npz")
    model = suffuse.load_model(tmp_path / "model.npz")
    again = model.predict(graph, attributes=attributes)
    assert (model.task, again.sets) == ("find", found.sets)
    np.testing.assert_allclose(again.scores, found.scores, atol=1e-6)
    assert again.review(3).equals(found.review(3))
    with pytest.raises(suffuse.InputError, match="ranks for the sets"):
        model.predict(graph, {"twos": [2, 12, 22]}, attributes)


def test_the_command_saves_and_loads_a_ranking(run, write, tmp_path):
    edges = write("edges.csv", suffuse.example()[0].to_frame().write_csv())
    first = run(
        "find", edges, write("some.txt", "7\n17\n27\n43\n44\n52\n"), "--save", tmp_path / "m.npz", "--top", 9
    )
    assert run("find", edges, "--load", tmp_path / "m.npz", "--top", 9).out == first.out
    assert "Load it with suffuse find" in run("classify", edges, "--load", tmp_path / "m.npz").err
