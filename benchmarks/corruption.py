"""Wrong labels: each is flipped, with some chance, to another class drawn at random."""

import harness

import numpy as np
import polars as pl
from sklearn.metrics import roc_auc_score, roc_curve

import suffuse

JOBS = (("cora", 0.05), ("cora", 0.2), ("pubmed", 0.01))
METHODS = {
    "adadif": {"method": "adadif"},
    "robust": {"method": "robust"},
    "adadif, drop suspects": {"method": "adadif", "drop_suspects": True},
    "auto": {},
    "auto, drop suspects": {"drop_suspects": True},
}
TRIALS = 20


def draws(name, share, rate):
    """The graph, its true classes, the shown rows and their labels, for each trial."""
    graph = harness.load_graph(name)
    truth = harness.load_indicator(name, graph).argmax(axis=1)
    for trial in range(TRIALS):
        rng, classes = np.random.default_rng(trial), truth.max() + 1
        rows = rng.permutation(len(truth))[: round(share * len(truth))]
        shift = rng.integers(1, classes, len(rows)) * (rng.random(len(rows)) < rate)
        yield (
            graph,
            truth,
            rows,
            pl.DataFrame({"node": graph.ids.take(rows), "label": (truth[rows] + shift) % classes}),
        )


def accuracy_of(graph, truth, labels, options):
    table = (
        suffuse.classify(graph, labels, **options)
        .to_frame()
        .with_columns(truth=truth)
        .filter(status="predicted")
    )
    return 100 * (table["label"] == table["truth"]).mean()


def accuracy():
    rates, rows = (0, 0.1, 0.2, 0.3, 0.4), []
    axes, save = harness.figure("corruption", columns=len(JOBS))
    for plot, (name, share) in zip(axes[0], JOBS, strict=True):
        means = np.array(
            [
                np.mean(
                    [
                        [accuracy_of(graph, truth, labels, options) for options in METHODS.values()]
                        for graph, truth, _, labels in draws(name, share, rate)
                    ],
                    axis=0,
                )
                for rate in rates
            ]
        )
        plot.plot(rates, means, marker="o", label=list(METHODS))
        plot.set(title=f"{name}, {share:.0%} labelled", xlabel="share flipped", ylabel="accuracy, %")
        rows.append(
            (f"{name}, {share:.0%}", *(f"{clean:.1f} / {noisy:.1f}" for clean, noisy in means[[0, 2]].T))
        )
    axes[0, 0].legend()
    save()
    harness.table(["None / 20% flipped", *METHODS], rows)


def suspicions(graph, truth, labels, method):
    """Whether each assessed label is wrong, its suspicion, and the share of labels assessed."""
    table = suffuse.audit(graph, labels, method=method).to_frame().drop_nulls("suspicion")
    wrong = table["label"].to_numpy() != truth[graph.ids.find(table["node"])]
    return wrong, table["suspicion"].to_numpy(), len(table) / len(labels)


def audit():
    axes, save = harness.figure("audit-roc", columns=len(JOBS))
    rows = []
    for plot, (name, share) in zip(axes[0], JOBS, strict=True):
        cells = []
        for method in ("left-out", "sampled"):
            found = [
                suspicions(graph, truth, labels, method)
                for graph, truth, _, labels in draws(name, share, 0.2)
            ]
            wrong, scores, assessed = zip(*found, strict=True)
            plot.plot(*roc_curve(np.concatenate(wrong), np.concatenate(scores))[:2], label=method)
            cells.append(f"{np.mean(list(map(roc_auc_score, wrong, scores))):.3f} ({np.mean(assessed):.0%})")
        plot.set(
            title=f"{name}, {share:.0%} labelled",
            xlabel="right labels flagged",
            ylabel="wrong labels flagged",
        )
        plot.legend()
        rows.append((f"{name}, {share:.0%}", *cells))
    save()
    harness.table(["AUC (share assessed), 20% flipped", "left-out", "sampled"], rows)


def million_labels():
    matrix, truth = harness.planted()
    wrong = np.random.default_rng(0).random(len(truth)) < 0.05
    graph = suffuse.Graph.from_scipy(matrix)
    labels = pl.DataFrame({"node": np.arange(len(truth)), "label": (truth + wrong) % 16})
    seconds, table = harness.timed(lambda: suffuse.audit(graph, labels).to_frame().drop_nulls("suspicion"), 1)
    area = roc_auc_score(wrong[table["node"].to_numpy()], table["suspicion"].to_numpy())
    harness.table(["Labels", "Seconds", "AUC, 5% flipped"], [(f"{len(truth):,}", seconds, f"{area:.4f}")])


if __name__ == "__main__":
    harness.main(accuracy, audit, million_labels)
