"""The default with node attributes: accuracy in percent, or AUC where there are two classes."""

import harness

import sys
import warnings
from unittest.mock import patch

import numpy as np
from attributed import Data
from scipy.stats import gmean
from sklearn.linear_model import LogisticRegressionCV
from sklearn.preprocessing import normalize

from suffuse.learn.stack import plan

JOBS = [(name, 20) for name in ("cora", "citeseer", "pubmed")]
JOBS += [
    (name, 0.1)
    for name in ("cora", "citeseer", "pubmed", "amazon-photo", "coauthor-cs", "blogcatalog", "actor")
]
JOBS += [(name, 0.1) for name in ("minesweeper", "twitch-engb", "johnshopkins", "reddit", "cora-text")]
JOBS += [("chameleon-filtered", 0.5)]
SEARCHED = [("cora", 20), ("citeseer", 20), ("pubmed", 0.1), ("amazon-photo", 0.1), ("actor", 0.1)]
SEARCHED += [("minesweeper", 0.1), ("johnshopkins", 0.1), ("chameleon-filtered", 0.5)]
TRIALS = range(3)


def title(name, amount):
    return f"{name}, {amount:.0%}" if amount < 1 else f"{name}, {amount} a class"


def with_means(rows):
    seen = []
    for name, *figures in rows:
        seen.append(figures)
        yield name, *(f"{each:.1f}" for each in figures)
    yield "Mean", *(f"{each:.2f}" for each in np.nanmean(seen, axis=0))


def scores(data, amount, **options):
    splits = (data.split(amount, trial) for trial in TRIALS)
    return [data.score(data.classify(shown, **options).probabilities, hidden) for shown, hidden in splits]


def accuracy():
    def row(name, amount):
        data = Data.load(name)
        found = scores(data, amount)
        return title(name, amount), np.mean(scores(data, amount, attributes=False)), np.mean(found), found[0]

    header = ["Graph, labels", "Graph alone", "With attributes", "With attributes, trial 0"]
    harness.table(header, with_means(row(*job) for job in JOBS))


def few_labels():
    """What the student gains, and by how much the stated accuracy then lies above the truth."""

    def figures(data, amount):
        runs = []
        for shown, hidden in (data.split(amount, trial) for trial in TRIALS):
            with patch.object(plan, "FEW_LABELS", 0):
                without = data.score(data.classify(shown).probabilities, hidden)
            result = data.classify(shown)
            own = data.score(result.probabilities, hidden)
            runs.append([own, own - without, 100 * (result.estimate.expected_accuracy or np.nan) - own])
        return np.ma.masked_invalid(runs).mean(axis=0).filled(np.nan)

    def row(name):
        data = Data.load(name)
        return name, *np.concatenate([figures(data, amount) for amount in (5, 20, 0.1)])

    names = "cora citeseer pubmed amazon-photo coauthor-cs blogcatalog actor chameleon-filtered".split()
    header = [
        each for amount in ("5 a class", "20 a class", "10%") for each in (amount, "Gain", "Overstated")
    ]
    harness.table(["Graph", *header], with_means(map(row, names)))


def shuffled():
    """What worthless attributes, or worthless edges, cost."""

    def regression(data, amount, trial):
        (shown, hidden), inputs = data.split(amount, trial), normalize(data.numbers())
        with warnings.catch_warnings(action="ignore"):
            model = LogisticRegressionCV(Cs=[1, 10, 100], cv=3, scoring="neg_log_loss")
            return data.score(model.fit(inputs[shown], data.classes[shown]).predict_proba(inputs), hidden)

    def row(name, amount):
        data = Data.load(name)
        return (
            title(name, amount),
            np.mean(scores(data, amount, attributes=False)),
            np.mean(scores(data.with_shuffled_attributes(), amount)),
            np.mean([regression(data, amount, trial) for trial in TRIALS]),
            np.mean(scores(data.with_shuffled_edges(), amount)),
        )

    header = ["Graph, labels", "Graph alone", "Attributes shuffled", "Logistic regression", "Edges shuffled"]
    harness.table(header, with_means(row(*job) for job in JOBS))


def calibration():
    def error(data, trial):
        shown, hidden = data.split(0.1, trial)
        table = data.classify(shown).to_frame()[hidden]
        return harness.calibration_error(
            table["confidence"].to_numpy(), table["label"].to_numpy() == data.classes[hidden]
        )

    def row(name):
        errors = [error(Data.load(name), trial) for trial in TRIALS]
        return name, f"{np.mean(errors):.3f}", f"{max(errors):.3f}"

    harness.table(["Graph, 10%", "Mean error", "Worst"], map(row, ("cora", "pubmed", "amazon-photo")))


def peers():
    """On trial 0. The search picks its epoch and its network on up to 500 further labels, which nobody is tested on."""
    import networks

    rows = []

    def row(name, amount):
        data = Data.load(name)
        shown, hidden = data.split(amount, 0)
        checked, hidden = np.split(np.random.default_rng(0).permutation(hidden), [min(500, len(hidden) // 3)])
        seconds, ours = harness.timed(lambda: data.classify(shown).probabilities, 2)
        best, each = networks.search_networks(data, shown, checked)
        boosting, boosted = harness.timed(lambda: networks.boost(data, shown), 1)
        found = [data.score(chances, hidden) for chances in (ours, best, boosted)]
        rows.append([*found, seconds, sum(each), min(each), boosting])
        return title(name, amount), *map(float, rows[-1])

    header = [
        "Graph, labels",
        "Suffuse",
        "Network search",
        "LightGBM",
        "Suffuse, s",
        "Search, s",
        "Fastest network, s",
    ]
    with warnings.catch_warnings(action="ignore"):
        harness.table([*header, "LightGBM, s"], (row(*job) for job in SEARCHED))
    table = np.array(rows)
    print("\nMean scores:", table[:, :3].mean(axis=0).round(2))
    print("Times slower than Suffuse, as geometric means:", gmean(table[:, 4:] / table[:, 3:4]).round(1))


_PLANTED = """
import sys, time; sys.path.insert(0, {folder!r})
import harness, numpy as np, suffuse
matrix, truth = harness.planted({n}, 10 * {n})
rng, count = np.random.default_rng(0), int({share} * {n})
columns = rng.standard_normal(({n}, 64), np.float32) + 0.25 * rng.standard_normal((16, 64), np.float32)[truth]
labels = harness.pl.DataFrame({{"node": np.arange(count), "label": truth[:count]}})
seconds, table = harness.timed(lambda: suffuse.classify(matrix, labels, attributes=columns).to_frame(), 2)
print(seconds, (table["label"].to_numpy() == truth)[count:].mean())
"""


def scale():
    """The planted graph with 64 numeric columns, beside a tenth of it."""

    def measure(n, share):
        harness.planted(n, 10 * n)
        code = _PLANTED.format(folder=str(harness.OUTPUT.parent), n=n, share=share)
        output, peak = harness.watch_process([sys.executable, "-c", code])
        return *map(float, output.split()), peak

    def row(share):
        small, (seconds, right, peak) = measure(10**5, share)[0], measure(10**6, share)
        return f"{share:.0%}", seconds, seconds / small, peak, f"{100 * right:.2f}"

    harness.table(["Labelled", "Seconds", "Times a tenth's", "Peak GB", "Accuracy"], map(row, (0.01, 0.5)))


if __name__ == "__main__":
    harness.main(accuracy, few_labels, shuffled, calibration, peers, scale)
