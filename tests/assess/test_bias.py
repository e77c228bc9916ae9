"""The estimate, where labels are not drawn at random."""

import numpy as np
import polars as pl
import pytest
from samples import first_labels, large_planted, path_graph
from scipy.sparse.csgraph import breadth_first_order

import suffuse
from suffuse.engine.search import nearest_other_source


@pytest.fixture(scope="module")
def job():
    return large_planted(5000, 4, degree=5, inside=0.7)


def labels_at(truth, rows):
    return {int(row): int(truth[row]) for row in rows}


def accuracy(result, truth):
    table = result.to_frame().filter(status="predicted")
    return (table["label"].to_numpy() == truth[table["node"].to_numpy()]).mean()


def test_random_labels_are_representative(job):
    result = suffuse.classify(job[0], first_labels(job[1], 600))
    assert result.estimate.representative
    assert result.estimate.expected_accuracy == pytest.approx(accuracy(result, job[1]), abs=0.04)


def test_labels_on_hubs_speak_only_for_nodes_of_their_degrees(job):
    graph, truth = job
    hubs = np.argsort(-graph.adjacency.degrees, kind="stable")[:1000:2]
    with pytest.warns(suffuse.SuffuseWarning, match="higher degrees.*suggest --check"):
        result = suffuse.classify(graph, labels_at(truth, hubs))
    predicted, estimate = result.to_frame().filter(status="predicted"), result.estimate
    assert graph.adjacency.degrees[predicted["node"]].min() == graph.adjacency.degrees[hubs].min()
    assert (
        abs(estimate.expected_accuracy - np.mean(predicted["label"].to_numpy() == truth[predicted["node"]]))
        < estimate.margin
    )


@pytest.mark.filterwarnings("ignore:The graph says little")
def test_labels_that_the_walk_misses_count():
    truth = np.arange(40_000) // 200 % 2
    rows = np.random.default_rng(0).choice(len(truth), 150, replace=False)
    result = suffuse.classify(path_graph(len(truth)), labels_at(truth, rows))
    assert result.estimate.n_held_out == 150
    assert result.estimate.expected_accuracy == pytest.approx(accuracy(result, truth), abs=0.1)


def test_each_source_finds_the_nearest_other():
    adjacency = path_graph(30).adjacency
    others, hops = nearest_other_source(adjacency.indptr, adjacency.indices, np.array([0, 4, 5, 20]))
    assert (others.tolist(), hops.tolist()) == ([1, 2, 1, 2], [4, 1, 1, 15])


def nearest_members(graph, truth, label, start, count):
    order = breadth_first_order(graph.to_scipy(), start)[0]
    return order[truth[order] == label][:count]


def test_labels_gathered_by_following_links_get_no_figure(job):
    graph, truth = job
    rows = np.concatenate([nearest_members(graph, truth, label, label, 30) for label in range(4)])
    with pytest.warns(suffuse.SuffuseWarning, match="closer together"):
        result = suffuse.classify(graph, labels_at(truth, rows))
    assert result.estimate.expected_accuracy is None
    assert result.to_frame().filter(pl.col("status") != "given")["confidence"].count() == 0
    assert "suggest --check" in str(result)
    assert result.review(0, 5)["probability"].count() == 0
    assert suffuse.classify(graph, first_labels(truth, 600)).estimate.margin < 0.05


def test_examples_gathered_by_following_links(job):
    with pytest.warns(suffuse.SuffuseWarning, match="lie together"):
        suffuse.find(job[0], nearest_members(*job, 0, 4, 20))
    assert len(suffuse.find(job[0], range(0, 80, 4)).top(5)) == 5


def test_many_wrong_labels_point_to_audit():
    graph, truth = large_planted(3000, 4)
    noisy = np.where(np.arange(3000) % 5 == 0, (truth + 1) % 4, truth)
    clean, wrong = (
        " ".join(suffuse.classify(graph, first_labels(each, 600)).estimate.sentences(False))
        for each in (truth, noisy)
    )
    assert "agreement with your labels" in clean
    assert ("audit" in clean, "audit" in wrong) == (False, True)


def test_with_sets_of_classes_the_sample_is_measured_as_every_node_is(job):
    """The chance of any label is fitted to the one measure and applied to the other."""
    graph, truth = job
    hubs = np.argsort(-graph.adjacency.degrees, kind="stable")[:500]
    with pytest.warns(suffuse.SuffuseWarning, match="higher degrees"):
        run = suffuse.classify(graph, {int(row): [truth[row], 4 + row % 2] for row in hubs})._prediction
    everywhere = run.standing[run.sample, 0].mean()
    assert run.bias.others[:, 1].mean() == pytest.approx(everywhere, rel=0.03)
