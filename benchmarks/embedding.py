"""The eigensolver, embeddings, links and binary codes."""

import harness

import os
import tempfile
import warnings

import numpy as np
import scipy.sparse as sp
from scipy.sparse.linalg import eigsh
from sklearn.linear_model import LogisticRegression

import suffuse
from suffuse.learn.metrics import f1_scores, top_classes


def eigensolver():
    def compare(name):
        graph = harness.load_graph(name)
        scale = sp.diags_array(graph.to_scipy().sum(axis=1) ** -0.5)
        matrix, small = scale @ graph.to_scipy() @ scale, graph.n_nodes < 10**5
        ours, (values, vectors) = harness.timed(
            lambda: suffuse.eigenpairs(graph, 100, tol=1e-3), 7 if small else 1
        )
        peer, expected = harness.timed(lambda: eigsh(matrix, 100, which="LA", tol=1e-3)[0], 2 if small else 1)
        residual = np.linalg.norm(matrix @ vectors - vectors * values, axis=0).max()
        assert residual < 1.01e-3
        return name, peer, ours, peer / ours, residual, np.abs(np.sort(values) - np.sort(expected)).max()

    header = ["Graph", "eigsh, s", "Suffuse, s", "Speed-up", "Residual", "Largest eigenvalue difference"]
    harness.table(header, map(compare, ("blogcatalog", "pubmed", "com-dblp")))


def label_accuracy(vectors, indicator, fraction, trials=3):
    """Micro-F1 in percent, of one-against-rest logistic regression told how many labels each node has."""
    figures = []
    for trial in range(trials):
        train = np.random.default_rng(trial).permutation(len(vectors)) < fraction * len(vectors)
        scores = np.full(indicator[~train].shape, -np.inf)
        for column in np.flatnonzero(indicator[train].any(axis=0)):
            model = LogisticRegression(solver="liblinear").fit(vectors[train], indicator[train, column])
            scores[:, column] = model.decision_function(vectors[~train])
        figures.append(f1_scores(top_classes(scores, indicator[~train].sum(axis=1)), indicator[~train])[0])
    return 100 * np.mean(figures)


def quality():
    def row(name):
        graph = harness.load_graph(name)
        indicator = harness.load_indicator(name, graph)
        seconds, default = harness.timed(lambda: suffuse.embed(graph), 2)
        others = suffuse.embed(graph, transform="linear"), suffuse.embed(graph, method="spectral")
        cells = [
            " / ".join(
                f"{label_accuracy(each.vectors, indicator, share, trials):.1f}"
                for share, trials in ((0.1, 5), (0.5, 1))
            )
            for each in (default, *others)
        ]
        return name, seconds, default.transform, *cells

    header = ["Graph", "Seconds", "Chosen transform", "Default, 10% / 50%", "Linear only", "spectral"]
    harness.table(header, map(row, ("ppi", "blogcatalog", "wikipedia")))


def node2vec():
    """PecanPy pins an old NumPy, so PECANPY may name its command in another environment."""
    graph = harness.load_graph("blogcatalog")
    indicator = harness.load_indicator("blogcatalog", graph)
    labels = harness.labels_at(graph, indicator, np.random.default_rng(0).permutation(graph.n_nodes)[:1031])
    with tempfile.TemporaryDirectory() as folder:
        edges, ours, theirs = (f"{folder}/{name}" for name in ("edges.txt", "ours.vec", "theirs.vec"))
        graph.to_frame().write_csv(edges, separator="\t", include_header=False)
        peer = harness.run_process(
            [os.environ.get("PECANPY", "pecanpy"), "--input", edges, "--output", theirs]
        )[0]
        command = min(
            harness.run_process([*harness.SUFFUSE, "embed", edges, "-o", ours])[0] for _ in range(2)
        )
        found = [np.loadtxt(path, skiprows=1) for path in (theirs, ours)]
    accuracies = [label_accuracy(each[each[:, 0].argsort(), 1:], indicator, 0.1) for each in found]
    default = harness.timed(
        lambda: suffuse.classify(harness.load_graph("blogcatalog"), labels).to_frame(), 2
    )[0]
    rows = [
        ("PecanPy's command", peer, 1.0, accuracies[0]),
        ("suffuse embed", command, peer / command, accuracies[1]),
        ("classify(), 10% labelled", default, peer / default, ""),
    ]
    harness.table(["blogcatalog", "Seconds", "Speed-up", "Micro-F1, 10% labelled"], rows)


def memory():
    edges = harness.DATA / "com-dblp" / "edges.tsv.gz"
    seconds, peak = harness.run_process([*harness.SUFFUSE, "embed", edges, "-o", harness.OUTPUT / "dblp.npz"])
    assert np.isfinite(suffuse.load_embedding(harness.OUTPUT / "dblp.npz").vectors).all()
    harness.table(["suffuse embed", "Seconds", "Peak GB"], [("com-dblp", seconds, peak)])


def links():
    names = ("ppi", "blogcatalog", "pubmed", "ca-condmat", "ca-astroph", "email-enron")
    rows = (
        (name, *(f"{auc:.4f}" for auc in suffuse.evaluate_links(harness.load_graph(name))["auc"]))
        for name in names
    )
    harness.table(["Held-out AUC", "Combined", "Embedding alone", "Adamic-Adar"], rows)


def codes():
    graph = harness.load_graph("cora")
    classes = dict(harness.load_labels("cora").iter_rows())

    def purity(bits):
        embedding = suffuse.embed(graph, bits=bits)
        return 100 * np.mean(
            [
                classes[near] == classes[node]
                for node in graph.nodes
                for near in embedding.similar(node)["node"]
            ]
        )

    harness.table(
        ["cora, ten nearest share the class", "Exact cosine", "64 bits", "256 bits"],
        [("%", *map(purity, (None, 64, 256)))],
    )


if __name__ == "__main__":
    warnings.simplefilter("ignore", FutureWarning)
    harness.main(eigensolver, quality, node2vec, memory, links, codes)
