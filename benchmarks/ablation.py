"""What each source and rule of the default buys: the points that are lost without it, on average and at most.

What buys under 0.2 points on average, and under 0.8 on every job, should go. The jobs draw other labels than those
that the constants were chosen on. `tests/learn/stack/test_sources.py` holds a small job for each source.
"""

import harness

from contextlib import nullcontext
from functools import cache, partial
from unittest.mock import patch

import numpy as np
import real_jobs
import regress

import suffuse
from suffuse.features.embeddings import EMBEDDING, JOINT, NEAR_EMBEDDING, SPECTRAL
from suffuse.features.walks import LAST_STEPS, step_name
from suffuse.learn.methods import student
from suffuse.learn.stack import plan, regressions, sources, stacking, weighing

FIRST_TRIAL = 100


def without_source(*names):
    usual = weighing.Weigher.weigh

    def weigh(self, evidence):
        return usual(self, [each for each in evidence if each.source.name not in names])

    return patch.object(weighing.Weigher, "weigh", weigh)


def compare(rules, jobs, accuracy, trials):
    def figures(change):
        with change:
            draws = range(FIRST_TRIAL, FIRST_TRIAL + trials)
            return np.array([np.mean([accuracy(*job, trial) for trial in draws]) for job in jobs])

    def row(name):
        gains = usual - figures(rules[name])
        graph, amount = jobs[gains.argmax()]
        return name, f"{gains.mean():.2f}", f"{gains.max():.2f}", f"{graph}, {amount}", f"{gains.min():.2f}"

    usual = figures(nullcontext())
    print(f"\nMean with everything: {usual.mean():.2f}")
    harness.table(["Source or rule", "Mean gain", "Greatest gain", "Where", "Least gain"], map(row, rules))


def graph_alone():
    rules = {name: without_source(name) for name in (regressions.ROLES, EMBEDDING, NEAR_EMBEDDING, SPECTRAL)}
    rules["widening the embedding"] = patch.object(stacking, "_WORTH_WIDENING", 1e9)
    rules["caution with few labels"] = patch.object(weighing, "_LEAST_GAIN", (-99, -99))
    compare(rules, real_jobs.BARE, real_jobs.bare_accuracy, 3)


def quick():
    rules = {name: without_source(name) for name in (step_name(2), LAST_STEPS)}
    compare(
        rules,
        real_jobs.BARE,
        partial(real_jobs.bare_accuracy, quick=True),
        3,
    )


def generated():
    """Large graphs, since no real one here is: faint classes, and classes that each link to the next."""

    @cache
    def graph(kind):
        if kind == "faint":
            return harness.planted(200_000, 2_000_000, 8, 0.4)
        rng, truth = np.random.default_rng(1), np.arange(60_000) % 6
        ends = rng.integers(60_000, size=(2, 600_000))
        ends[1] = np.where(rng.random(600_000) < 0.6, ends[1] - ends[1] % 6 + (ends[0] + 1) % 6, ends[1])
        return ends, truth

    def accuracy(kind, share, trial):
        edges, truth = graph(kind)
        shown = np.random.default_rng(trial).choice(len(truth), int(share * len(truth)), replace=False)
        result = suffuse.classify(edges, dict(zip(shown.tolist(), truth[shown].tolist(), strict=True)))
        return 100 * np.mean(result.scores.argmax(axis=1) == truth)

    rules = {
        "amplifying flat walks": patch.object(sources, "_MOST_GAIN", 1),
        "doubting a fit that gets fewer right": patch.object(weighing, "_CLEAR", np.inf),
    }
    compare(rules, [(kind, share) for kind in ("faint", "cyclic") for share in (0.004, 0.04)], accuracy, 2)


def with_attributes():
    """The source on a node's own attributes stays whatever it buys, for only it can speak of a node with no edge."""
    kinds = (regressions.Kernel, regressions.FarAttributes, regressions.Boosted)
    rules = {each.title: without_source(each.title) for each in kinds}
    rules["averaging the leaders"] = patch.object(weighing, "_TOLERATED", 1e-6)
    rules["doubting a combination"] = patch.object(weighing.Signals, "proven", lambda _, both, *__: both)
    compare(rules, real_jobs.ATTRIBUTED, real_jobs.attributed_accuracy, 2)


def few_labels():
    rules = {
        "student": patch.object(plan, "FEW_LABELS", 0),
        "judging the student": patch.object(student, "_DECISIVE", np.inf),
    }
    names = sorted({name for name, _ in real_jobs.ATTRIBUTED})
    compare(rules, [(name, count) for name in names for count in (5, 20)], real_jobs.attributed_accuracy, 5)


def numbers():
    """The sources that only `regress` has, in points of R²."""

    def r2(job, share, trial, **options):
        data = regress.load(*job.split())
        return (
            100 * regress.ours(*data, *list(regress.draws(data[2], share))[trial - FIRST_TRIAL], **options)[0]
        )

    names = [JOINT, regressions.TreesOnEverything.title]
    jobs = [(f"{name} {column}", share) for name, column, share, _ in regress.JOBS]
    compare({name: without_source(name) for name in names}, jobs, r2, 3)
    ridge = regressions.RidgeOnEverything.title
    compare({f"{ridge}, when quick": without_source(ridge)}, jobs, partial(r2, quick=True), 3)


if __name__ == "__main__":
    harness.main(graph_alone, quick, generated, with_attributes, few_labels, numbers)
