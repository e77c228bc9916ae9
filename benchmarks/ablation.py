"""What each source and rule of the default buys: the points lost without it, on the job where it matters most.

What buys under 0.2 points on every job should go. `tests/learn/test_sources.py` holds a small job for each.
"""

import harness

from contextlib import nullcontext
from dataclasses import replace
from functools import partial
from unittest.mock import patch

import numpy as np
import real_jobs
import regress

from suffuse.features.embeddings import EMBEDDING, JOINT, NEAR_EMBEDDING, SPECTRAL
from suffuse.features.walks import LAST_STEPS, PAGERANK, SINGLE_STEPS, step_name
from suffuse.learn import plan, stacking, weighing
from suffuse.learn.plan import Plan
from suffuse.learn.regressions import OWN_ATTRIBUTES, REGRESSIONS, ROLES


def planned(**fields):
    usual = Plan.of
    return patch.object(Plan, "of", lambda data, **options: replace(usual(data, **options), **fields))


def without_source(*names):
    usual = weighing.Weigher.weigh

    def weigh(self, evidence):
        return usual(self, [each for each in evidence if each.source.name not in names])

    return patch.object(weighing.Weigher, "weigh", weigh)


def compare(rules, jobs, accuracy, trials):
    def figures(change):
        with change:
            return np.array([np.mean([accuracy(*job, trial) for trial in range(trials)]) for job in jobs])

    def row(name):
        gains = usual - figures(rules[name])
        graph, amount = jobs[gains.argmax()]
        return name, f"{gains.mean():.2f}", f"{gains.max():.2f}", f"{graph}, {amount}"

    usual = figures(nullcontext())
    print(f"\nMean with everything: {usual.mean():.2f}")
    harness.table(["Source or rule", "Mean gain", "Greatest gain", "Where"], map(row, rules))


def graph_alone():
    sources = [
        *map(step_name, SINGLE_STEPS),
        PAGERANK,
        LAST_STEPS,
        ROLES,
        EMBEDDING,
        NEAR_EMBEDDING,
        SPECTRAL,
    ]
    rules = {name: without_source(name) for name in sources}
    # These stand in for one another, so each alone buys little.
    rules["single steps together"] = without_source(*map(step_name, SINGLE_STEPS))
    rules["single steps and pagerank"] = without_source(*map(step_name, SINGLE_STEPS), PAGERANK)
    rules["far step"] = planned(far_step=False)
    rules["widening the embedding"] = patch.object(stacking, "_WORTH_WIDENING", 2)
    rules["caution with few labels"] = patch.object(weighing, "_LEAST_GAIN", (-99, -99))
    compare(rules, real_jobs.BARE, real_jobs.bare_accuracy, 3)


def quick():
    rules = {name: without_source(name) for name in (step_name(2), LAST_STEPS)}
    compare(rules, real_jobs.BARE, partial(real_jobs.bare_accuracy, quick=True), 3)


def with_attributes():
    """The source on a node's own attributes stays whatever it buys, for only it can speak of a node with no edge."""
    names = [name for name, each in REGRESSIONS.items() if each.of_attributes and each.for_classes]
    rules = {
        name: without_source(name) for name in names if name not in (OWN_ATTRIBUTES, *plan.BESIDE_KERNELS)
    }
    rules["averaging the leaders"] = patch.object(weighing, "_TOLERATED", 1e-6)
    rules["doubting a combination"] = patch.object(weighing._Signals, "proven", lambda _, both, *__: both)
    compare(rules, real_jobs.ATTRIBUTED, real_jobs.attributed_accuracy, 2)


def jointly():
    """All the sources that buy under 0.2 points singly, on the graphs alone and with their attributes."""
    walks = (*map(step_name, SINGLE_STEPS), PAGERANK)
    compare({"single steps and pagerank": without_source(*walks)}, real_jobs.BARE, real_jobs.bare_accuracy, 3)
    ridges = "attributes by hop", "near attributes"
    rules = {"both ridges": without_source(*ridges), "those and the walks": without_source(*ridges, *walks)}
    with patch.object(plan, "BESIDE_KERNELS", ()):
        compare(rules, real_jobs.ATTRIBUTED, real_jobs.attributed_accuracy, 2)


def numbers():
    """The sources that only `regress` has, in points of R²."""

    def r2(job, share, trial):
        data = regress.load(*job.split())
        return 100 * regress.ours(*data, *list(regress.draws(data[2], share))[trial])[0]

    names = [JOINT, *(name for name, each in REGRESSIONS.items() if not each.for_classes)]
    jobs = [(f"{name} {column}", share) for name, column, share, _ in regress.JOBS]
    compare({name: without_source(name) for name in names}, jobs, r2, 3)


if __name__ == "__main__":
    harness.main(graph_alone, quick, with_attributes, jointly, numbers)
