"""Each source and rule of the default has a small job that needs it. `benchmarks/ablation.py` has real ones."""

from dataclasses import replace

import numpy as np
import pytest
import scipy.sparse as sp
from samples import first_labels, large_planted

import suffuse
from suffuse.learn.stack import plan, stacking, weighing
from suffuse.learn.stack.plan import SOURCES
from suffuse.learn.stack.regressions import Boosted, Kernel, RidgeOnEverything, TreesOnEverything
from suffuse.learn.stack.self_taught import SelfTaught

KERNEL, TREES = Kernel.title, Boosted.title
pytestmark = pytest.mark.filterwarnings("ignore::suffuse.SuffuseWarning")
N = 2400


def accuracy(graph, truth, count, **options):
    return (suffuse.classify(graph, first_labels(truth, count), **options).scores.argmax(axis=1) == truth)[
        count:
    ].mean()


def keep_only(monkeypatch, wanted):
    """Of the sources that `wanted` judges, and the few that the stack cannot do without."""
    usual = weighing.Weigher.weigh
    needed = ("diffusion", "class sizes", "own attributes")
    monkeypatch.setattr(
        weighing.Weigher,
        "weigh",
        lambda self, evidence: usual(
            self, [each for each in evidence if each.source.name in needed or wanted(each.source.name)]
        ),
    )


def smoothed(graph, values, steps):
    matrix = graph.to_scipy()
    for _ in range(steps):
        values = matrix @ values / matrix.sum(axis=1)[:, None].clip(1)
    return values


def opposites():
    """Edges join class 0 to class 1, and class 2 to class 3, so that odd steps mislead a diffusion."""
    rng, truth = np.random.default_rng(0), np.arange(N) % 4
    sources, targets = rng.integers(N, size=(2, 5 * N))
    targets = np.where(rng.random(5 * N) < 0.7, targets - targets % 4 + (sources % 4 ^ 1), targets)
    return sp.coo_array((np.ones(5 * N), (sources, targets)), shape=(N, N)).sign(), truth, {}


def by_degree():
    graph = large_planted(N, 1)[0]
    return graph, 1 * (graph.adjacency.degrees > 12), {}


def faint():
    return *large_planted(N, 4, degree=12, inside=0.4), {}


def of_attributes(rule, width=2):
    graph, vectors = large_planted(N, 1, degree=4)[0], np.random.default_rng(0).normal(size=(N, width))
    return graph, 1 * rule(graph, vectors), {"attributes": vectors}


def product():
    return of_attributes(lambda _, vectors: vectors[:, 0] * vectors[:, 1] > 0)


def neighbours():
    return of_attributes(lambda graph, vectors: smoothed(graph, vectors, 1)[:, 0] > 0, 20)


def noisy_vectors():
    graph, truth = large_planted(N, 12, degree=5, inside=0.6)
    return (
        graph,
        truth,
        {"attributes": 1.5 * np.eye(20)[truth] + np.random.default_rng(0).normal(size=(N, 20))},
    )


JOBS = {
    **dict.fromkeys(["step 2", "near embedding"], opposites),
    **dict.fromkeys(["last steps", "log embedding"], faint),
    "roles": by_degree,
    **dict.fromkeys([KERNEL, TREES], product),
    "attributes by hop": neighbours,
    "far attributes": noisy_vectors,
}


@pytest.mark.parametrize("source", JOBS)
def test_a_source_is_in_the_default_and_gains_by_itself(monkeypatch, source):
    graph, truth, options = JOBS[source]()
    monkeypatch.setattr("suffuse.learn.stack.plan.FEW_LABELS", 0)
    options["quick"] = source in (
        "step 2",
        "last steps",
        "attributes by hop",
    )  # They stand in for dearer sources.
    with monkeypatch.context() as patch:
        keep_only(patch, lambda name: False)
        without = accuracy(graph, truth, 300, **options)
    keep_only(monkeypatch, lambda name: name == source)
    assert accuracy(graph, truth, 300, **options) > without + 0.01


def test_every_fitted_source_has_such_a_job():
    tested_elsewhere = RidgeOnEverything, TreesOnEverything, SelfTaught
    assert {each.title for each in SOURCES if each not in tested_elsewhere} - {
        "own attributes"
    } <= JOBS.keys()


def test_only_a_node_s_own_attributes_speak_where_it_has_no_edge():
    graph, truth, options = noisy_vectors()
    lone = sp.diags_array(1.0 * (np.arange(N) < 2000))
    result = suffuse.classify(lone @ graph.to_scipy() @ lone, first_labels(truth, 600), **options)
    assert (result.scores.argmax(axis=1) == truth)[2000:].mean() > 0.3


def test_the_embedding_widens_only_where_it_weighs_much(monkeypatch):
    graph, truth = large_planted(N, 60, degree=30, inside=0.3)
    wide = accuracy(graph, truth, 300)
    monkeypatch.setattr(stacking, "_WORTH_WIDENING", 1e9)
    assert wide > accuracy(graph, truth, 300) + 0.01


def test_sets_of_classes_also_get_the_spectral_embedding():
    graph, truth = large_planted(N, 20, degree=16, inside=0.4)
    labels = {node: [truth[node], 20 + truth[node] % 3] for node in range(300)}
    assert (
        suffuse.classify(graph, labels).evidence.filter(source="spectral embedding")["weight"].item() > 0.05
    )


def test_a_combination_with_noise_has_to_prove_itself(monkeypatch):
    jobs, noise = (
        [large_planted(1200, 4, degree=8, inside=0.6, seed=seed) for seed in range(4)],
        np.random.default_rng(0).normal(size=(1200, 8)),
    )
    doubting = np.mean([accuracy(*job, 120, attributes=noise) for job in jobs])
    monkeypatch.setattr(weighing.Signals, "proven", lambda _, both, *__: both)
    assert doubting > np.mean([accuracy(*job, 120, attributes=noise) for job in jobs]) + 0.01


def test_a_large_job_drops_the_sources_that_weigh_little(monkeypatch):
    graph, truth, options = noisy_vectors()
    whole = suffuse.classify(graph, first_labels(truth, 1200), **options)
    usual = plan.Plan.of
    monkeypatch.setattr(plan.Plan, "of", lambda data, **given: replace(usual(data, **given), large=True))
    pruned = suffuse.classify(graph, first_labels(truth, 1200), **options)
    assert len(pruned.evidence) < len(whole.evidence)
    assert pruned.estimate.accuracy == pytest.approx(whole.estimate.accuracy, abs=0.04)


def test_quick_skips_the_dear_sources_and_stays_calibrated():
    graph, truth, options = noisy_vectors()
    result = suffuse.classify(graph, first_labels(truth, 600), quick=True, **options)
    assert {"log embedding", "roles", TREES, KERNEL} <= result.skipped.keys()
    table = result.to_frame()[600:]
    assert table["confidence"].mean() == pytest.approx(
        (table["label"].to_numpy() == truth[600:]).mean(), abs=0.05
    )
    assert "log embedding" not in suffuse.find(graph, range(0, 240, 12), quick=True).evidence["source"]
    assert len(suffuse.suggest(graph, first_labels(truth, 600), quick=True).nodes) == 20


def test_roles_wait_for_enough_labels_of_each_class():
    graph, truth = large_planted(N, 12, degree=12)
    few, more = (suffuse.classify(graph, first_labels(truth, count)).skipped for count in (72, 120))
    assert ("roles" in few, "roles" in more) == (True, False)
