"""A cluster of real worker processes gives what one machine gives."""

import os
import signal

import numpy as np
import polars as pl
import pytest
from samples import ENDS_CSV, TRIANGLES_CSV, first_labels, large_planted, path_graph

import suffuse
from suffuse.dask import numbering, operator

pytestmark = pytest.mark.slow


def write_parts(frame, folder, count=3):
    folder.mkdir()
    for part in range(count):
        frame.gather_every(count, part).write_parquet(folder / f"{part}.parquet")
    return str(folder / "*.parquet")


@pytest.fixture(scope="module", params=["numbers", "weighted text"])
def job(request, tmp_path_factory):
    """Edges with a second component, a self-loop and a long tail; and labels."""
    graph, truth = large_planted(3000, 5)
    extra = [(5000, 5001), (7, 7), *((node, node + 1) for node in range(2999, 3060))]
    edges = pl.concat(
        [graph.to_frame().cast(pl.Int64), pl.DataFrame(extra, ["source", "target"], orient="row")]
    )
    labels = first_labels(truth, 100)
    if request.param != "numbers":
        weights = np.random.default_rng(0).uniform(0.5, 2, len(edges))
        edges = edges.select(pl.format("u{}", name).alias(name) for name in edges.columns)
        edges, labels = (
            edges.with_columns(weight=weights),
            {f"u{node}": each for node, each in labels.items()},
        )
    return write_parts(edges, tmp_path_factory.mktemp("job") / "edges"), labels


def assert_same(spread, local):
    assert spread.nodes == local.nodes
    np.testing.assert_allclose(spread.scores, local.scores, atol=1e-4 * local.scores.max())
    found, expected = spread.to_frame(), local.to_frame()
    assert found.select("node", "status").equals(expected.select("node", "status"))
    assert found["label"].equals(expected["label"])
    np.testing.assert_allclose(found["confidence"], expected["confidence"], atol=1e-3)


@pytest.mark.parametrize(
    "options", [{}, {"method": "adadif"}, {"method": "ppr", "damping": 0.7}, {"method": "heat", "time": 2}]
)
def test_same_labels_as_one_machine(client, job, options):
    assert_same(suffuse.classify(*job, **options, client=client), suffuse.classify(*job, **options))


def test_scouting_on_a_cluster(client, job, monkeypatch):
    monkeypatch.setattr("suffuse.engine.limits._LARGE_GRAPH", 0)
    spread, local = (suffuse.classify(*job, client=each) for each in (client, None))
    assert spread.step_weights.shape[1] < 20
    assert_same(spread, local)


def test_more_parts_than_workers_and_state_in_rounds(client, job, monkeypatch):
    monkeypatch.setattr(numbering, "_WORKER_BYTES_PER_EDGE", min(client.run(operator_memory).values()) / 4000)
    monkeypatch.setattr(operator, "_SOURCE_SHARE", 0)
    graph, local = suffuse.read_graph(job[0], client=client), suffuse.read_graph(job[0])
    assert len(graph.ids.parts) > 4
    assert (graph.n_nodes, graph.n_edges, graph.weighted) == (local.n_nodes, local.n_edges, local.weighted)
    options = {"method": "adadif", "steps": 3}
    assert_same(suffuse.classify(graph, job[1], **options), suffuse.classify(local, job[1], **options))


def operator_memory(dask_worker):
    return dask_worker.memory_manager.memory_limit


@pytest.mark.parametrize("options", [{}, {"method": "heat"}, {"directed": True, "damping": 0.5}])
def test_same_ranking_as_one_machine(client, job, options):
    seeds = list(job[1])[:2]
    spread, local = (suffuse.rank(job[0], seeds, tol=1e-7, client=each, **options) for each in (client, None))
    np.testing.assert_allclose(spread.scores, local.scores, atol=1e-12)
    assert spread.to_frame()["score"].is_sorted(descending=True)
    assert spread.top(20)["node"].equals(local.top(20)["node"])


def test_far_nodes_several_labels_and_strays(client, tmp_path):
    edges = write_parts(path_graph(100).to_frame(), tmp_path / "edges")
    labels = {0: ["X", "Z"], 1: ["X", "Z"], 99: ["Y"], "stray": ["Y"]}
    with pytest.warns(suffuse.SuffuseWarning, match="stray|multi-label"):
        spread, local = (
            suffuse.classify(edges, labels, method="adadif", client=each) for each in (client, None)
        )
    expected = [(str(node), label, status) for node, label, _, status in local.to_frame().iter_rows()]
    assert spread.to_frame().drop("confidence").rows() == expected


def test_the_client_holds_no_ids_or_scores(client, job, monkeypatch, tmp_path):
    sizes, gather = [], client.gather

    def watched(futures, **options):
        found = gather(futures, **options)
        sizes.extend(len(each) for each in found if isinstance(each, np.ndarray | pl.Series | pl.DataFrame))
        return found

    monkeypatch.setattr(client, "gather", watched)
    monkeypatch.setattr(
        "suffuse.assess.prediction.SAMPLED_NODES", 50
    )  # A sample of fixed size does come to the client.
    suffuse.classify(*job, method="adadif", steps=3, client=client).write(tmp_path / "out")
    assert 0 < max(sizes) <= 2 * len(job[1])
    assert len(pl.read_parquet(tmp_path / "out")) == suffuse.read_graph(job[0]).n_nodes


def test_a_worker_killed_in_mid_walk_changes_nothing(client, job, monkeypatch):
    steps, step = [], operator.PartitionedOperator.step
    before = set(client.run(os.getpid).values())

    def sabotaged(self, *blocks, **options):
        steps.append(None)
        if len(steps) == 8:
            os.kill(min(before), signal.SIGKILL)
        return step(self, *blocks, **options)

    monkeypatch.setattr(operator.PartitionedOperator, "step", sabotaged)
    assert_same(suffuse.classify(*job, client=client), suffuse.classify(*job))
    client.wait_for_workers(2, 60)
    assert len(before & set(client.run(os.getpid).values())) == 1


def test_bad_input_on_a_worker_names_its_line(client, write):
    with pytest.raises(suffuse.InputError, match=r"line 3.*heavy"):
        suffuse.read_graph(write("edges.csv", "source,target,weight\na,b,1\nb,c,heavy\n"), client=client)


def test_refusals(client, job):
    with pytest.raises(suffuse.InputError, match="harmonic does not run on a cluster"):
        suffuse.classify(*job, method="harmonic", client=client)
    with pytest.raises(suffuse.InputError, match="builds its graph from files"):
        suffuse.classify(path_graph(3), {0: 1}, client=client)
    with pytest.raises(suffuse.InputError, match="cluster"):
        suffuse.embed(suffuse.read_graph(job[0], client=client))


def test_the_command_writes_a_folder_of_parts(client, run, write, tmp_path):
    files, out = (write("edges.csv", TRIANGLES_CSV), write("labels.csv", ENDS_CSV)), tmp_path / "out"
    for where in (["--scheduler", client.scheduler.address], ["--workers", 2]):
        done = run("classify", *files, "-o", out, "--steps", 3, *where)
        assert done.status == 0, done.err
        assert pl.read_parquet(out)["label"].to_list() == list("XXXYYY")
    assert (
        run("rank", files[0], "--from", "a", "-o", out, "--scheduler", client.scheduler.address).status == 0
    )
    assert pl.read_parquet(out)["node"][0] == "a"
    assert "-o out/" in run("classify", *files, "--workers", 2).err


def test_a_folder_of_other_files_is_not_replaced(run, write, tmp_path):
    (tmp_path / "out").mkdir()
    kept = write("out/thesis.txt", "mine")
    files = write("edges.csv", TRIANGLES_CSV), write("labels.csv", ENDS_CSV)
    assert run("classify", *files, "-o", kept.parent, "--workers", 2).status == 2
    assert kept.read_text() == "mine"
