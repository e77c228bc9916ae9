"""From feature vectors to labels: accuracy beside peers, a large input, and two studies."""

import harness

import sys
from itertools import product

import numpy as np
from sklearn.datasets import load_digits
from sklearn.linear_model import LogisticRegression
from sklearn.metrics import balanced_accuracy_score, confusion_matrix
from sklearn.neighbors import NearestNeighbors
from sklearn.preprocessing import scale
from sklearn.semi_supervised import LabelSpreading

import suffuse


def load_points(name):
    if name == "digits":
        return load_digits(return_X_y=True)
    with np.load(harness.DATA / name / "points.npz") as saved:
        return saved["X"].astype(np.float64), np.unique(saved["y"], return_inverse=True)[1]


def draw(classes, per_class, trial, noisy=False):
    """Labelled rows and their labels. If `noisy`, one in each class's draw gets a random other label."""
    rng, count = np.random.default_rng(trial), classes.max() + 1
    rows = np.array(
        [rng.choice(np.flatnonzero(classes == each), per_class, replace=False) for each in range(count)]
    )
    labels = np.repeat(np.arange(count), per_class)
    labels[::per_class] += noisy * rng.integers(1, count, count)
    return rows.ravel(), labels % count


def predict(graph, rows, labels, **options):
    table = suffuse.classify(
        graph, dict(zip(rows.tolist(), labels.tolist(), strict=True)), **options
    ).to_frame()
    return table["label"].fill_null(-1).to_numpy()


def error(predicted, classes, rows):
    return np.delete(predicted != classes, rows).mean()


def few_labels():
    """Accuracy in percent with 5 labels a class, over 20 draws. A node with no prediction counts as wrong."""
    import graphlearning

    def row(name):
        points, classes = load_points(name)
        graph, found = (
            suffuse.knn_graph(points),
            NearestNeighbors(n_neighbors=11).fit(points).kneighbors(points),
        )
        weights, errors = graphlearning.weightmatrix.knn(points, 10, knn_data=found[::-1]), []
        for trial in range(20):
            rows, labels = draw(classes, 5, trial)
            targets = np.full(len(classes), -1)
            targets[rows] = labels
            # Poisson's default solver does not converge on a disconnected graph, which pendigits gives.
            solver = "gradient_descent" if graph.adjacency.components.any() else "conjugate_gradient"
            answers = [
                predict(graph, rows, labels),
                LabelSpreading(kernel="knn").fit(points, targets).transduction_,
                graphlearning.ssl.poisson(weights, solver=solver).fit_predict(rows, labels),
            ]
            errors.append([error(answer, classes, rows) for answer in answers])
        return name, *(100 - 100 * np.mean(errors, axis=0))

    harness.table(
        ["points", "Suffuse", "LabelSpreading", "Poisson"], map(row, ("digits", "usps", "pendigits"))
    )


def write_spectra(path, count, width):
    """Smooth curves that depend on six hidden numbers, with noise."""
    rng, grid = np.random.default_rng(0), np.linspace(0, 1, width, dtype=np.float32)
    shapes = np.exp(-(((grid - rng.random((64, 1), np.float32)) / 0.02) ** 2))
    mixing, spectra = (
        rng.standard_normal((6, 64), np.float32),
        np.lib.format.open_memmap(path, "w+", np.float32, (count, width)),
    )
    for start in range(0, count, 10_000):
        clean = np.sin(rng.random((10_000, 6), np.float32) @ mixing * 2) @ shapes
        spectra[start : start + 10_000] = clean + 0.1 * (rng.random(clean.shape, np.float32) - 0.5)


def large():
    """500,000 points of 3,841 dimensions, from .npy to a diffusion map. Memory leaves out the mapped file."""
    path = harness.OUTPUT / "spectra.npy"
    write_spectra(path, 500_000, 3841)
    script = (
        "import suffuse, sys, time; start = time.perf_counter(); graph = suffuse.knn_graph(sys.argv[1]);"
        "middle = time.perf_counter(); vectors = suffuse.embed(graph, method='diffusion-map').vectors;"
        "assert vectors.std(axis=0).all(); print(graph.recall, middle - start, time.perf_counter() - middle)"
    )
    output, peak = harness.watch_process([sys.executable, "-W", "error", "-c", script, path])
    path.unlink()
    harness.table(
        ["recall", "graph, s", "diffusion map, s", "peak GB"], [(*map(float, output.split()), peak)]
    )


def density():
    """Zhou's error against mean neighbours, for three ways to a denser graph; the median of 10 draws."""
    axes, save = harness.figure("density", 2, 2)

    def rows():
        for panels, name in zip(axes, ("digits", "usps"), strict=True):
            points, classes = load_points(name)
            sparse, typical = (
                suffuse.knn_graph(points, 3, weighting="none"),
                np.median(suffuse.knn_graph(points).widths),
            )
            families = {
                "kernel width": [
                    suffuse.knn_graph(points, 100, width=typical * share) for share in (0.3, 0.5, 0.7, 2)
                ],
                "nearest neighbours": [
                    suffuse.knn_graph(points, k, weighting="none") for k in (3, 10, 50, 100)
                ],
                "paths": [suffuse.densify(sparse, steps) for steps in (1, 2, 3, 4)],
            }
            for (family, graphs), noisy in product(families.items(), (False, True)):
                sizes = [
                    np.mean(1 / ((each.to_scipy() / each.adjacency.degrees) ** 2).sum(axis=0))
                    for each in graphs
                ]
                sizes = (
                    sizes
                    if family == "kernel width"
                    else [2 * each.n_edges / each.n_nodes for each in graphs]
                )
                draws = [draw(classes, 5, trial, noisy) for trial in range(10)]
                errors = [
                    np.median([error(scores_argmax(graph, *each), classes, each[0]) for each in draws])
                    for graph in graphs
                ]
                kind = "noisy" if noisy else "clean"
                panels[int(noisy)].semilogx(sizes, errors, "o-", label=family)
                panels[int(noisy)].set(
                    title=f"{name}, {kind} labels", xlabel="(effective) neighbours", ylabel="error"
                )
                yield (
                    name,
                    family,
                    kind,
                    *(f"{value:.3f} ({size:.0f})" for value, size in zip(errors, sizes, strict=True)),
                )

    harness.table(["points", "denser by", "labels", "sparsest", "", "", "densest"], rows())
    axes[0, 0].legend()
    save()


def scores_argmax(graph, rows, labels):
    given = dict(zip(rows.tolist(), labels.tolist(), strict=True))
    return suffuse.classify(graph, given, method="zhou", damping=1 / 1.01).scores.argmax(axis=1)


def maps():
    """Diffusion maps as k varies; and balanced accuracy of logistic regression on global and local vectors."""
    axes, save = harness.figure("maps", 2, 5)

    def rows():
        for panels, name in zip(axes, ("asteroid-spectra", "sdss-photometry"), strict=True):
            points, classes = load_points(name)
            for panel, k in zip(panels, (5, 20, 100), strict=False):
                vectors = suffuse.embed(suffuse.knn_graph(points, k), method="diffusion-map", dim=2).vectors
                panel.scatter(*vectors.T, c=classes, s=3, cmap="tab20" if classes.max() > 9 else "brg")
                panel.set(title=f"{name}, k = {k}", xticks=[], yticks=[])
            graph, rng = suffuse.knn_graph(points), np.random.default_rng(0)
            groups = [rng.permutation(np.flatnonzero(classes == each)) for each in range(classes.max() + 1)]
            seeds = [group[: max(2, len(group) // 10)] for group in groups]
            train = np.concatenate(seeds)
            embeddings = {
                "global": suffuse.embed(graph, method="diffusion-map", dim=2 * len(seeds)).vectors,
                "local": np.hstack(
                    [suffuse.local_eigenvectors(graph, each, kappa=[0.05] * 2).vectors for each in seeds]
                ),
            }
            for panel, (kind, vectors) in zip(panels[3:], embeddings.items(), strict=True):
                model = LogisticRegression(class_weight="balanced", max_iter=2000).fit(
                    scale(vectors)[train], classes[train]
                )
                pair = np.delete(classes, train), np.delete(model.predict(scale(vectors)), train)
                panel.imshow(confusion_matrix(*pair, normalize="true"), cmap="Blues", vmin=0, vmax=1)
                panel.set(title=f"{kind} vectors", xlabel="predicted", ylabel="true", xticks=[], yticks=[])
                yield name, kind, vectors.shape[1], balanced_accuracy_score(*pair)

    harness.table(["points", "vectors", "columns", "balanced accuracy"], rows())
    save()


if __name__ == "__main__":
    harness.main(few_labels, large, density, maps)
