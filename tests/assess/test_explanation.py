"""`explain` accounts for what the default did."""

import numpy as np
import polars as pl
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from samples import first_labels, labels_of, planted

import suffuse

pytestmark = pytest.mark.filterwarnings("ignore::suffuse.SuffuseWarning")


@settings(max_examples=12)
@given(
    seed=st.integers(0, 99),
    inside=st.sampled_from([0, 0.03, 0.1]),
    described=st.booleans(),
    weighted=st.booleans(),
)
def test_the_shares_sum_to_the_lead_of_the_predicted_label(seed, inside, described, weighted):
    matrix, truth = planted(240, inside=inside, weighted=weighted, seed=seed)
    attributes = np.eye(3)[truth] + np.random.default_rng(seed).normal(size=(240, 3)) if described else None
    result = suffuse.classify(matrix, first_labels(truth, 90), attributes=attributes)
    predicted = labels_of(result)
    for node in range(100, 240, 35):
        table = result.explain(node, by_source=True)
        totals = np.bincount(table["label"], table["share"], minlength=3)
        winner, rival = np.argsort(-result.scores[node], kind="stable")[:2]
        assert predicted[node] == winner
        scores = np.log(result.scores[node]) if result.trust else result.scores[node]
        assert totals[winner] - totals[rival] == pytest.approx(scores[winner] - scores[rival], abs=2e-3)
        assert result.explain(node)["share"].sum() == pytest.approx(table["share"].sum())


def test_the_column_that_mattered_is_named(run, tmp_path):
    matrix, truth = planted(300, 2, inside=0.02, across=0.02)
    rng = np.random.default_rng(0)
    table = pl.DataFrame(
        {"node": range(300), "noise": rng.normal(size=300), "height": 3 * truth + rng.normal(size=300) / 2}
    )
    labels = first_labels(truth, 120)
    details = (
        suffuse.classify(matrix, labels, attributes=table).explain(201, by_source=True).drop_nulls("detail")
    )
    totals = details.group_by("detail").agg(pl.col("share").sum()).sort("share")
    assert "height" in totals["detail"][-1]

    paths = [tmp_path / name for name in ("edges.csv", "labels.csv", "nodes.csv")]
    suffuse.write_graph(suffuse.Graph.from_scipy(matrix), paths[0])
    pl.DataFrame({"node": list(labels), "label": list(labels.values())}).write_csv(paths[1])
    table.write_csv(paths[2])
    done = run("explain", *paths[:2], "--attributes", paths[2], "--node", 201)
    assert "'1' leads '0'" in done.err
    assert "height" in done.err
