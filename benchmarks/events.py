"""Edges as events: their columns, their relations and their times. Figures are percentages."""

import harness

import sys
import time

import numpy as np
import polars as pl
from attributed import Data
from sklearn.metrics import average_precision_score, roc_auc_score

import suffuse


def load(name):
    """The edges, and the labelled nodes' ids and classes."""
    edges, nodes = (pl.read_csv(harness.DATA / name / f"{part}.csv.gz") for part in ("edges", "nodes"))
    return (
        edges,
        nodes,
        Data(None, None, (nodes["label"].rank("dense").cast(int) - 1).fill_null(-1).to_numpy()),
    )


def scored(graph, nodes, data, amount, trial):
    """The hidden nodes' probabilities, and their classes."""
    shown, hidden = data.split(amount, trial)
    result = suffuse.classify(graph, data.labels(shown), only=nodes["node"].filter(data.classes >= 0))
    rows = pl.Series(hidden).replace_strict(result.nodes, range(len(result.nodes)))
    return result.probabilities[rows], data.classes[hidden]


def columns():
    def row(name, amount):
        edges, nodes, data = load(f"events/{name}")
        figures = []
        for graph in (edges.select("source", "target"), edges):
            runs = [scored(graph, nodes, data, amount, trial) for trial in range(3)]
            for measure in (roc_auc_score, average_precision_score):  # Class 0 is the fraud.
                figures.append(100 * np.mean([measure(truth == 0, chances[:, 0]) for chances, truth in runs]))
        return f"{name}, {amount:.0%}", *(f"{each:.1f}" for each in figures)

    header = [
        "Graph, labelled",
        "Ends alone: AUC",
        "Average precision",
        "With the columns: AUC",
        "Average precision",
    ]
    harness.table(header, [row("amlsim", 0.05), row("bitcoin-otc", 0.3)])


def relations(trials=3):
    def row(name, amount):
        noisy, nodes, data = load(f"relations/{name}")
        figures = []
        for edges in (noisy.filter(pl.col("type") != "noise"), noisy):
            for graph in (edges.select("source", "target"), suffuse.read_edges(edges, relation="type")):
                runs = [scored(graph, nodes, data, amount, trial) for trial in range(trials)]
                figures.append(
                    np.mean([(each.argmax(axis=1) == truth) & each.any(axis=1) for each, truth in runs])
                )
        return f"{name}, {amount}", *(f"{100 * each:.1f}" for each in figures)

    jobs = [("dblp", 20), ("dblp", 10), ("acm", 20), ("imdb", 0.1)]
    header = ["Graph, labels", "Ends alone", "Relations", "With noise: ends alone", "Relations"]
    harness.table(header, (row(*job) for job in jobs))


def forward():
    """Bitcoin OTC: each time past the 60th percentile that has 15 labels or more, from a fit on what came before."""
    folder = harness.DATA / "events" / "bitcoin-otc"
    edges, labels = (
        suffuse.read_edges(pl.read_csv(folder / "edges.csv.gz")),
        pl.read_csv(folder / "dated.csv.gz"),
    )
    counts = labels["time"].value_counts().sort("time")
    times = counts.filter(pl.col("time") > labels["time"].quantile(0.6), pl.col("count") >= 15)["time"]
    start, scores, stated = time.perf_counter(), [], []
    for moment in times:
        due = labels.filter(time=moment)
        result = suffuse.classify(
            edges.as_of(moment), labels, label_time="time", only=labels.filter(pl.col("time") <= moment)
        )
        scores.append(due.join(result.to_frame(probabilities=True), on="node"))
        stated.append(result.estimate.auc)
    fit_seconds, pooled = (time.perf_counter() - start) / len(times), pl.concat(scores)
    seconds, test = harness.timed(lambda: suffuse.backtest(edges, labels, label_time="time"), 1)
    starts = test.periods["start"]
    fits = harness.timed(
        lambda: [suffuse.classify(edges.as_of(each), labels, label_time="time") for each in starts], 1
    )[0]
    rows = [
        (
            f"A fit at each time ({len(pooled):,} nodes)",
            100 * roc_auc_score(pooled["label"] == "fraud", pooled["probability_fraud"]),
        ),
        (f"backtest, in {len(starts)} periods", 100 * test.estimate.auc),
        (
            "Stated by classify, on all the labels",
            100 * suffuse.classify(edges, labels, label_time="time").estimate.auc,
        ),
        ("Stated by those fits, on average", 100 * np.mean(stated)),
        ("Stated without label times", 100 * suffuse.classify(edges, labels, label_time=False).estimate.auc),
    ]
    harness.table(["Bitcoin OTC", "AUC"], rows)
    print(
        f"\nA fit takes {fit_seconds:.1f} s. The backtest takes {seconds / fits:.2f} times as long as its fits."
    )


PEER_SCRIPT = """
import sys, lightgbm, pandas as pd
edges, labels = pd.read_csv(sys.argv[1]), pd.read_csv(sys.argv[2])
def sums(own, peer):
    found = edges.groupby(own).agg({peer: ["size", "nunique"], "amount": ["sum", "mean", "min", "max", "std"],
                                    "time": ["min", "max"]})
    return found.set_axis([f"{own}_{at}" for at in range(found.shape[1])], axis=1)
table = pd.concat([sums("source", "target"), sums("target", "source")], axis=1)
labels = labels[labels.node.isin(table.index)]
model = lightgbm.LGBMClassifier(verbose=-1).fit(table.loc[labels.node], labels.label)
pd.DataFrame({"node": table.index, "label": model.predict(table)}).to_csv(sys.argv[3], index=False)
"""


def scale():
    """10M events on 1M nodes, file to file."""
    edges, labels, truth = harness.event_files()
    output = harness.OUTPUT / "predictions.csv"
    plain = [*harness.SUFFUSE, "classify", edges, labels, "-o", output]
    jobs = {
        "Ends alone": [*plain, "--no-edge-attributes"],
        "With the columns": plain,
        "pandas and LightGBM": [sys.executable, "-c", PEER_SCRIPT, edges, labels, output],
    }
    rows = []
    for name, command in jobs.items():
        seconds, peak = min(harness.run_process(command) for _ in range(1 if "pandas" in name else 2))
        rows.append((name, seconds, peak, f"{harness.planted_accuracy(pl.read_csv(output), truth):.1%}"))
    harness.table(["Job", "Seconds", "Peak GB", "Accuracy"], rows)


if __name__ == "__main__":
    harness.main(columns, relations, forward, scale)
