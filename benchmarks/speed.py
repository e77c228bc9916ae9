"""Classification and reading, beside peers in the same run."""

import harness

import sys
import tempfile
from functools import partial

import numpy as np
import polars as pl
import real_jobs
import scipy.sparse as sp
from scipy.optimize import nnls
from scipy.stats import gmean

import suffuse

PEER_SCRIPT = """
import sys, numpy as np, pandas as pd, scipy.sparse as sp
from sknetwork.classification import DiffusionClassifier
edges, labels = pd.read_csv(sys.argv[1]), pd.read_csv(sys.argv[2])
codes, names = pd.factorize(pd.concat([edges.source, edges.target]))
arcs = sp.csr_matrix((np.ones(len(edges)), codes.reshape(2, -1)), shape=(len(names),) * 2)
given = {row: label for row, label in zip(names.get_indexer(labels.node), labels.label) if row >= 0}
predicted = DiffusionClassifier(n_iter=20).fit_predict((arcs + arcs.T).sign(), given)
pd.DataFrame({"node": names, "label": predicted}).to_csv(sys.argv[3], index=False)
"""


# What any command built on these libraries must pay: their imports, and one kernel from Numba's cache.
BARE_SCRIPT = """
import numba, numpy, polars, rich.console, scipy.sparse, typer
numba.njit(cache=True)(lambda values: values.sum())(numpy.ones(3))
"""
REAL_GRAPHS = ("pubmed", "lastfm-asia", "dblp-aminer", "cora", "citeseer", "actor", "minesweeper")


def beside_scikit_network(matrix, labels, truth, options, repeats):
    """Seconds and accuracy in percent: of the peer, and then of each set of options. The runs take turns."""
    from sknetwork.classification import DiffusionClassifier

    def ours(**options):
        return suffuse.classify(matrix, labels, **options).to_frame()["label"].to_numpy()

    matrix, hidden = sp.csr_matrix(matrix), np.setdiff1d(np.flatnonzero(truth >= 0), list(labels))
    calls = [lambda: DiffusionClassifier(n_iter=20).fit_predict(matrix, labels)]
    calls += [partial(ours, **each) for each in options]
    rounds = [[harness.timed(call, 1) for call in calls] for _ in range(repeats)]
    return np.array(
        [
            (min(seconds for seconds, _ in runs), 100 * (runs[0][1] == truth)[hidden].mean())
            for runs in zip(*rounds, strict=True)
        ]
    )


def real_graphs():
    """The largest component with 5% labelled, from a matrix to the table, in three draws."""

    def figures(name):
        data = real_jobs.largest_component(name)
        draws = (data.labels(data.split(0.05, trial)[0]) for trial in range(3))
        runs = [
            beside_scikit_network(data.matrix, each, data.classes, [{}, {"quick": True}], 5) for each in draws
        ]
        seconds, accuracy = np.mean(runs, axis=0).T
        return *(1e3 * seconds), *(seconds[0] / seconds[1:]), *accuracy

    found = {name: figures(name) for name in REAL_GRAPHS}
    for name, rows in (("the first three", list(found.values())[:3]), ("all", list(found.values()))):
        found[f"Mean of {name}"] = [*gmean(rows)[:5], *np.mean(rows, axis=0)[5:]]
    header = [
        "Graph",
        "Peer, ms",
        "Default",
        "quick",
        "Speed-up",
        "quick",
        "Peer, % right",
        "Default",
        "quick",
    ]
    harness.table(header, ((name, *each) for name, each in found.items()))


def harder_graphs():
    """10M edges: with faint classes, with 20 labels a class, and with a tenth of the labels drawn again."""

    def row(name, inside, count, redrawn):
        matrix, truth = harness.planted(inside=inside)
        rng = np.random.default_rng(0)
        shown = np.where(rng.random(count) < redrawn, rng.integers(16, size=count), truth[:count])
        suffuse.classify(matrix, labels := dict(enumerate(shown.tolist())))  # compiles
        peer, ours = beside_scikit_network(matrix, labels, truth, [{}], 2)
        return name, peer[0], ours[0], peer[0] / ours[0], peer[1], ours[1]

    jobs = [("Faint", 0.3, 10_000, 0), ("Few labels", 0.7, 320, 0), ("Noisy", 0.7, 10_000, 0.1)]
    header = ["Job", "scikit-network, s", "Suffuse, s", "Speed-up", "Peer, % right", "Suffuse"]
    harness.table(header, (row(*job) for job in jobs))


def large_graph():
    import igraph
    from sknetwork.classification import DiffusionClassifier

    matrix, truth = harness.planted()
    labels = dict(enumerate(truth[:10_000].tolist()))
    given = np.arange(len(truth)) < len(labels)
    network = igraph.Graph(
        len(truth), np.column_stack(sp.triu(matrix).nonzero())
    )  # Building it is not timed.

    def ours(**options):
        frame = suffuse.classify(matrix, labels, **options).to_frame()
        return frame["label"].to_numpy(), frame["confidence"].fill_null(0).to_numpy()

    def propagated():
        found = network.community_label_propagation(
            initial=np.where(given, truth, -1).tolist(), fixed=given.tolist()
        )
        classes = np.full(len(found), -1)  # igraph renumbers them.
        classes[np.array(found.membership)[given]] = truth[given]
        return classes[found.membership], None

    jobs = {
        "scikit-network, 20 iterations": (
            lambda: (DiffusionClassifier(n_iter=20).fit_predict(matrix, labels), None),
            2,
        ),
        "igraph, label propagation": (propagated, 2),
        "auto": (ours, 4),
        "auto, one thread": (lambda: ours(threads=1), 3),
        "adadif": (lambda: ours(method="adadif"), 2),
    }
    results = {name: harness.timed(*job) for name, job in jobs.items()}
    peers = [seconds for seconds, _ in list(results.values())[:2]]
    rows = []
    for name, (seconds, (found, confidence)) in results.items():
        right = (found == truth)[~given]
        error = "" if confidence is None else harness.calibration_error(confidence[~given], right)
        rows.append((name, seconds, *(peer / seconds for peer in peers), f"{right.mean():.2%}", error))
    header = [
        "From a matrix",
        "Seconds",
        "Times scikit-network",
        "Times igraph",
        "Accuracy",
        "Calibration error",
    ]
    harness.table(header, rows)
    serial = 2 * results["auto"][0] / results["auto, one thread"][0] - 1
    print(f"\nSerial share, by Amdahl's law from one and two threads: {max(0, serial):.0%}")


def file_to_file():
    edges, labels, truth = harness.planted_files()
    output = harness.OUTPUT / "predictions.csv"
    ours = [*harness.SUFFUSE, "classify", edges, labels, "-o", output]
    jobs = {
        "pandas and scikit-network": [sys.executable, "-c", PEER_SCRIPT, edges, labels, output],
        "auto": ours,
        "adadif": [*ours, "--method", "adadif"],
    }
    rows = []
    for name, command in jobs.items():
        seconds, peak = min(harness.run_process(command) for _ in range(2 if rows else 1))
        accuracy = harness.planted_accuracy(pl.read_csv(output), truth)
        rows.append((name, seconds, rows[0][1] / seconds if rows else 1.0, peak, f"{accuracy:.2%}"))
    harness.table(["File to file", "Seconds", "Speed-up", "Peak GB", "Accuracy, unlabelled nodes"], rows)


def scipy_adadif(matrix, indicator, rows, steps, smoothness):
    """The same method, with the same shortcuts, on SciPy's product."""
    degrees = matrix.sum(axis=1)[:, None]
    walks = [np.zeros(indicator.shape)]
    walks[0][rows] = indicator[rows] / indicator[rows].sum(axis=0)
    moments = [np.zeros(indicator.shape[1])]
    for _ in range(steps + 1):
        density = walks[-1] / degrees
        walks.append(matrix @ density)
        moments += [
            np.einsum("ic,ic->c", walks[-1], density),
            np.einsum("ic,ic->c", walks[-1], walks[-1] / degrees),
        ]
    lengths = np.arange(1, steps + 1)
    roughness = -np.diff(moments, axis=0)[lengths[:, None] + lengths]
    misfits = (np.stack([walk[rows] for walk in walks[1:-1]]) - indicator[rows] / len(rows)) / np.sqrt(
        degrees[rows]
    )
    weights = []
    for column in range(indicator.shape[1]):
        values, vectors = np.linalg.eigh(
            misfits[..., column] @ misfits[..., column].T + smoothness * roughness[..., column]
        )
        root = (vectors * np.sqrt(values.clip(0) / values[-1])).T
        solution = nnls(np.vstack([root, np.ones(steps)]), np.eye(steps + 1)[-1])[0]
        weights.append(solution / solution.sum())
    return sum(walk * share for walk, share in zip(walks[1:-1], np.transpose(weights), strict=True))


def blogcatalog():
    graph = harness.load_graph("blogcatalog")
    matrix, indicator = graph.to_scipy(), harness.load_indicator("blogcatalog", graph)
    rows = np.random.default_rng(0).permutation(graph.n_nodes)[: graph.n_nodes // 10]
    indicator = indicator[:, indicator[rows].any(axis=0)]
    labels = harness.labels_at(graph, indicator, rows)
    peer, expected = harness.timed(lambda: scipy_adadif(matrix, indicator, rows, 10, 5), 10)
    ours, result = harness.timed(
        lambda: suffuse.classify(graph, labels, method="adadif", steps=10, smoothness=5), 20
    )
    error = np.abs(result.scores - expected).max() / expected.max()
    assert error < 1e-4
    harness.table(
        ["SciPy, ms", "Suffuse, ms", "Speed-up", "Largest difference"],
        [(1e3 * peer, 1e3 * ours, peer / ours, error)],
    )


def start_up():
    labels, script = harness.OUTPUT / "pubmed-labels.csv", harness.OUTPUT / "bare.py"
    harness.load_labels("pubmed").sample(fraction=0.05, seed=0).write_csv(labels)
    script.write_text(BARE_SCRIPT)
    pubmed = [*harness.SUFFUSE, "classify", harness.DATA / "pubmed" / "edges.tsv.gz", labels]
    jobs = {
        "Imports and one kernel": [sys.executable, script],
        "--help": [*harness.SUFFUSE, "--help"],
        "classify pubmed": pubmed,
        "classify pubmed --quick": [*pubmed, "--quick"],
    }
    with tempfile.TemporaryDirectory() as folder:
        rounds = [
            [
                harness.run_process(command, NUMBA_CACHE_DIR=f"{folder}/{at}")[0]
                for at, command in enumerate(jobs.values())
            ]
            for _ in range(8)
        ]
    warm = np.min(rounds[1:], axis=0)
    header = ["Command", "Seconds", "Times the first row", "First run, compiling"]
    harness.table(header, zip(jobs, warm, warm / warm[0], rounds[0], strict=True))


def reading():
    ends = pl.DataFrame(dict(zip(("source", "target"), harness.planted_ends(10**6, 10**7, 16), strict=False)))
    paths = {name: harness.OUTPUT / f"numbers.{name}" for name in ("csv", "txt", "suffuse")}
    ends.write_csv(paths["csv"])
    paths["txt"].write_text(
        "# Undirected graph\n# FromNodeId ToNodeId\n" + ends.write_csv(separator=" ", include_header=False)
    )
    suffuse.write_graph(expected := suffuse.read_graph(paths["csv"]), paths["suffuse"])
    rows = []
    for name, path in zip(("CSV", "SNAP, space-separated", "Store"), paths.values(), strict=True):
        seconds, graph = harness.timed(lambda path=path: suffuse.read_graph(path))
        assert np.array_equal(graph.adjacency.indices, expected.adjacency.indices)
        rows.append((name, seconds))
    harness.table(["10M edges", "Seconds to read"], rows)


def companions():
    """To compare releases, run it with another one first on PYTHONPATH."""
    matrix, truth = harness.planted(200_000, 2_000_000)
    labels = dict(enumerate(truth[:2000].tolist()))
    lastfm = (
        harness.load_graph("lastfm-asia").to_frame(),
        harness.load_labels("lastfm-asia").sample(760, seed=0),
    )
    jobs = {
        "evaluate": lambda: f"best micro-F1 {suffuse.evaluate(matrix, labels)['micro_f1'].max():.4f}",
        "links": lambda: f"{len(suffuse.links(matrix)):,} pairs",
        "evaluate_links": lambda: f"AUC {suffuse.evaluate_links(matrix)['auc'][0]:.4f}",
        "profile": lambda: f"mean conductance {suffuse.profile(matrix).to_frame()['conductance'].mean():.4f}",
        "report, lastfm-asia": lambda: (
            suffuse.classify(*lastfm).write_report(harness.OUTPUT / "report.html") or ""
        ),
    }
    rows = ((name, *harness.timed(job, 2)) for name, job in jobs.items())
    harness.table(["2M edges", "Seconds", "Quality"], rows)


if __name__ == "__main__":
    harness.main(
        real_graphs, harder_graphs, large_graph, file_to_file, blogcatalog, start_up, reading, companions
    )
