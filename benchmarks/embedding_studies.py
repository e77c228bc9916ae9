"""Plots of what the walk lengths of an embedding do. They are saved in benchmarks/output."""

import harness

import numpy as np
from embedding import label_accuracy

import suffuse

STEPS = np.arange(1, 11)


def similarities(matrix):
    degrees, identity = np.maximum(matrix.sum(axis=0), 1), np.eye(len(matrix))
    lazy = (identity + matrix / np.sqrt(np.outer(degrees, degrees))) / 2
    katz = 0.85 / np.linalg.eigvalsh(matrix)[-1]
    powers = [np.linalg.matrix_power(base, step) for base in (lazy, matrix) for step in STEPS]
    rivals = [
        np.linalg.inv(identity - 0.85 * matrix / degrees),
        np.linalg.solve(identity - katz * matrix, matrix),
    ]
    return [*powers, *rivals, matrix @ matrix, matrix / degrees @ matrix]


def block_models():
    """The cosine between the expected adjacency matrix and each similarity, over 100 draws."""
    axes, save = harness.figure("quality-of-match", 1, 3)
    rng, rows = np.random.default_rng(0), []
    for plot, (p, q, c) in zip(axes[0], [(0.3, 0.1, 0.6), (0.3, 0.02, 1.0), (0.1, 0.1, 1.0)], strict=True):
        expected = np.kron([[p, q, c * q], [q, p, q], [c * q, q, p]], np.ones((50, 50))) * (1 - np.eye(150))
        draws = (np.triu(rng.random((150, 150)) < expected, 1) * 1.0 for _ in range(100))
        products = [
            [(each * expected).sum() / np.linalg.norm(each) for each in similarities(draw + draw.T)]
            for draw in draws
        ]
        match = np.mean(products, axis=0) / np.linalg.norm(expected)
        plot.plot(STEPS, match[:10], "o-", label="$S^k$")
        plot.plot(STEPS, match[10:20], "s-", label="$A^k$")
        for index, name in enumerate(["PageRank", "Katz", "Common neighbours", "Adamic-Adar"]):
            plot.axhline(match[20 + index], color=f"C{index + 2}", linestyle=":", label=name)
        plot.set(title=f"p={p}, q={q}, c={c}", xlabel="k", ylabel="Quality of match")
        rows.append(
            (
                f"{p}, {q}, {c}",
                match[:10].argmax() + 1,
                match[:10].max(),
                match[10:20].argmax() + 1,
                *match[20:],
            )
        )
    axes[0, 0].legend(fontsize=7)
    save()
    harness.table(
        ["p, q, c", "Best k of S", "Its match", "Best k of A", "PageRank", "Katz", "Common", "Adamic-Adar"],
        rows,
    )


def learnt_weights():
    names = ("cora", "pubmed", "ppi", "blogcatalog")
    axes, save = harness.figure("learnt-weights", 1, len(names))
    for plot, name in zip(axes[0], names, strict=True):
        graph = harness.load_graph(name)
        giant = graph.adjacency.components == np.bincount(graph.adjacency.components).argmax()
        values, vectors = suffuse.eigenpairs(graph.to_scipy()[giant][:, giant], 101)
        singles = (vectors[:, 1:] * ((1 + values[1:]) / 2) ** (step / 2) for step in STEPS)
        indicator = harness.load_indicator(name, graph)[giant]
        accuracies = [
            label_accuracy(2 * each / np.linalg.norm(each, axis=1)[:, None], indicator, 0.1, 1)
            for each in singles
        ]
        plot.bar(STEPS, suffuse.embed(graph, transform="linear").step_weights, color="lightgrey")
        plot.set(title=name, xlabel="Walk length", ylabel="Learnt weight (bars)")
        twin = plot.twinx()
        twin.plot(STEPS, accuracies, "o-")
        twin.set(ylabel="Micro-F1 of that length alone")
    save()


def sensitivity():
    grids = {
        "dim": [8, 16, 32, 64, 128, 256],
        "sample_size": [30, 100, 300, 1000, 3000],
        "ridge": [1e-4, 1e-3, 1e-2, 0.1, 1],
    }
    axes, save = harness.figure("sensitivity", 1, len(grids))
    for name in ("cora", "ppi"):
        graph = harness.load_graph(name)
        indicator = harness.load_indicator(name, graph)
        for plot, (option, values) in zip(axes[0], grids.items(), strict=True):
            vectors = (
                suffuse.embed(graph, transform="linear", **{option: value}).vectors for value in values
            )
            accuracies = np.array([label_accuracy(each, indicator, 0.1, 2) for each in vectors])
            plot.semilogx(values, accuracies - accuracies.max(), "o-", label=name)
            plot.set(xlabel=option, ylabel="Micro-F1 below the best")
    axes[0, 0].legend()
    save()


if __name__ == "__main__":
    harness.main(block_models, learnt_weights, sensitivity)
