"""Node tables, edge columns and saved models on a cluster."""

import numpy as np
import polars as pl
import pytest
from samples import large_planted

import suffuse

pytestmark = pytest.mark.slow
N = 1500


@pytest.fixture(scope="module")
def job(tmp_path_factory):
    """Folders of edges and of nodes, whose table also holds the labels and the values."""
    folder, rng = tmp_path_factory.mktemp("job"), np.random.default_rng(0)
    graph, truth = large_planted(N, 2, degree=8, inside=0.4)
    good, noise = (
        graph.to_frame().cast(pl.Int64),
        pl.DataFrame({end: rng.integers(N, size=N) for end in ("source", "target")}),
    )
    edges = pl.concat(
        [good.with_columns(kind=pl.lit("good")), noise.with_columns(kind=pl.lit("noise"))]
    ).sample(fraction=1, shuffle=True, seed=0)
    edges = edges.with_columns(
        amount=rng.lognormal(0.3 * truth[edges["source"]]), time=rng.integers(100, size=len(edges))
    )
    nodes = pl.DataFrame({"node": range(N), "x": truth + rng.normal(size=N), "town": rng.choice([*"abc"], N)})
    known = pl.when(pl.col("node") % 5 < 1)
    nodes = nodes.with_columns(
        label=known.then(pl.Series(truth)), value=known.then(3 * pl.Series(truth) + pl.col("x"))
    )
    for name, table in {"edges": edges, "nodes": nodes}.items():
        (folder / name).mkdir()
        for at, part in enumerate(table.iter_slices(1 + len(table) // 3)):
            part.write_parquet(folder / name / f"{at}.parquet")
    return folder / "edges", folder / "nodes"


def both(job, client, task, **options):
    def run(where):
        edges = suffuse.read_edges(job[0], relation="kind", client=where).as_of(95)
        attributes = suffuse.read_attributes(job[1], graph=edges, columns=["x", "town"])
        return task(edges, attributes=attributes, only=range(0, N, 3), **options)

    return run(client), run(None)


def test_classify_and_a_saved_model(job, client, tmp_path):
    spread, local = both(job, client, suffuse.classify, label_column="label")
    assert spread.relations.equals(local.relations)
    assert spread.to_frame()["node", "status"].equals(local.to_frame()["node", "status"])
    assert (spread.to_frame()["label"] == local.to_frame()["label"]).mean() > 0.995
    spread.save(tmp_path / "m.npz")
    again = (
        suffuse.load_model(tmp_path / "m.npz").predict(job[0], attributes=job[1], client=each)
        for each in (client, None)
    )
    assert (next(again).to_frame()["label"] == next(again).to_frame()["label"]).mean() > 0.995


def test_regress(job, client):
    spread, local = both(job, client, suffuse.regress, value_column="value", quick=True)
    np.testing.assert_allclose(
        *(each.to_frame()["value", "low", "high"] for each in (spread, local)), atol=0.02
    )


def test_a_killed_worker_changes_no_label(job, client):
    result = both(job, client, suffuse.classify, label_column="label", quick=True)[0]
    expected = result.to_frame()
    client.restart_workers(list(client.nthreads())[:1])
    client.wait_for_workers(2)
    assert result.to_frame().equals(expected)


def test_what_is_refused_is_named_before_any_work(run, job, tmp_path):
    for command in ("classify", "regress"):
        done = run(command, job[0], job[1], "--workers", 2, "--label-time", "time", "-o", tmp_path / "out")
        assert done.err.startswith("error: --label-time does not run on a cluster")
