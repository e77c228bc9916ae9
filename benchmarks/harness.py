"""What all benchmarks share: data, timing, peak memory and tables. Import it before NumPy."""

import os

# These pin an old BLAS kernel on some machines, which would slow the peers and Suffuse unevenly.
os.environ.pop("OPENBLAS_CORETYPE", None)
os.environ.pop("OPENBLAS_L2_SIZE", None)
os.environ.pop("PYTHONDONTWRITEBYTECODE", None)  # An installed command has its bytecode.

import platform
import subprocess
import sys
import time
import warnings
from pathlib import Path

import numpy as np
import polars as pl
import psutil
import scipy.sparse as sp

import suffuse

DATA = Path(os.environ.get("SUFFUSE_DATA", Path(__file__).parents[2] / "shared" / "data"))
OUTPUT = Path(__file__).parent / "output"
OUTPUT.mkdir(exist_ok=True)
SUFFUSE = [sys.executable, "-m", "suffuse"]
warnings.simplefilter("ignore", suffuse.SuffuseWarning)


def load_graph(name):
    return suffuse.read_graph(DATA / name / "edges.tsv.gz")


def load_labels(name):
    return suffuse.read_labels(DATA / name / "labels.tsv.gz")


def load_indicator(name, graph):
    """Nodes by classes, in the graph's order."""
    labels = load_labels(name)
    rows, classes = (
        graph.ids.find(labels["node"]),
        np.unique(labels["label"].to_numpy(), return_inverse=True)[1],
    )
    indicator = np.zeros((graph.n_nodes, classes.max() + 1), bool)
    indicator[rows[rows >= 0], classes[rows >= 0]] = True
    return indicator


def labels_at(graph, indicator, rows):
    return {graph.nodes[row]: np.flatnonzero(indicator[row]).tolist() for row in rows}


def planted_ends(n, m, classes, inside=0.7):
    """Edges with heavy-tailed degrees and shuffled ids, that share put inside a class; and each node's class."""
    rng = np.random.default_rng(0)
    weight = np.cumsum(np.minimum(rng.pareto(1.8, n) + 1, 2000))

    def draw(count):
        spots, ends = rng.random(count) * weight[-1], np.empty(count, np.int32)
        order = np.argsort(spots)  # Searches in rising order stay in the cache.
        ends[order] = np.searchsorted(weight, spots[order])
        return ends

    u, v = (np.concatenate([draw(min(10**7, m - start)) for start in range(0, m, 10**7)]) for _ in range(2))
    v = np.where(rng.random(m) > round(1 - inside, 6), np.minimum(v - v % classes + u % classes, n - 1), v)
    shuffle = rng.permutation(n).astype(np.int32)
    return shuffle[u], shuffle[v], np.argsort(shuffle) % classes


def planted(n=1_000_000, m=10_000_000, classes=16, inside=0.7):
    """The large graph as a matrix, and its classes. Its first 1% of nodes are the labelled ones."""
    cache = OUTPUT / f"planted-{n}-{m}-{classes}-{round(100 * inside)}.npz"
    if not cache.exists():
        u, v, truth = planted_ends(n, m, classes, inside)
        arcs = sp.csr_matrix((np.ones(m), (u, v)), shape=(n, n))
        sp.save_npz(cache, (arcs + arcs.T).sign(), compressed=False)
        np.save(cache.with_suffix(".npy"), truth)
    return sp.load_npz(cache), np.load(cache.with_suffix(".npy"))


def planted_files(n=1_000_000, m=10_000_000):
    """The large graph as CSV files with ids like u123, in random order, and its classes."""
    edges, labels, classes = (
        OUTPUT / f"planted-{m}-{part}" for part in ("edges.csv", "labels.csv", "classes.npy")
    )
    if not classes.exists():
        u, v, truth = planted_ends(n, m, 16)
        spelled = (("u" + pl.col(name).cast(str)).alias(name) for name in ("source", "target"))
        pl.LazyFrame({"source": u, "target": v}).select(spelled).sink_csv(edges)
        pl.DataFrame(
            {"node": [f"u{node}" for node in range(n // 100)], "label": truth[: n // 100]}
        ).write_csv(labels)
        np.save(classes, truth)
    return edges, labels, np.load(classes)


def event_files(n=1_000_000, m=10_000_000):
    """Payments among two classes of node, which show faintly in both the edges and the amounts; and the classes."""
    edges, labels, classes = (
        OUTPUT / f"events-{m}-{part}" for part in ("edges.csv", "labels.csv", "classes.npy")
    )
    if not classes.exists():
        rng, (u, v, truth) = np.random.default_rng(1), planted_ends(n, m, 2, inside=0.2)
        amounts = np.exp(3 + 0.3 * truth[u] + rng.standard_normal(m, np.float32)).round(2)
        frame = pl.LazyFrame(
            {"source": u, "target": v, "amount": amounts, "time": rng.integers(365 * 86_400, size=m)}
        )
        frame.with_columns(
            ("u" + pl.col(name).cast(str)).alias(name) for name in ("source", "target")
        ).sink_csv(edges)
        pl.DataFrame(
            {"node": [f"u{node}" for node in range(n // 100)], "label": truth[: n // 100]}
        ).write_csv(labels)
        np.save(classes, truth)
    return edges, labels, np.load(classes)


def planted_accuracy(predictions, truth):
    """The share of unlabelled nodes that a frame of predictions gets right."""
    nodes = predictions["node"].str.slice(1).cast(int).to_numpy()
    return (predictions["label"].cast(int).to_numpy() == truth[nodes])[nodes >= len(truth) // 100].mean()


def calibration_error(confidence, right):
    """The expected calibration error, in 15 bins of equal width."""
    return np.abs(np.bincount((confidence * 15).astype(int), confidence - right)).sum() / len(right)


def timed(call, repeats=3):
    """The best time in seconds, and the result. Repeats keep compiling out of it."""
    times = []
    for _ in range(repeats):
        start = time.perf_counter()
        result = call()
        times.append(time.perf_counter() - start)
    return min(times), result


def run_process(command, **environment):
    """A command's seconds and peak resident gigabytes."""
    # A child's peak starts at its parent's, so a small process stands between.
    launcher = (
        "import resource, subprocess, sys, time; start = time.perf_counter();"
        "subprocess.run(sys.argv[1:], check=True, stdout=subprocess.DEVNULL);"
        "print(time.perf_counter() - start, resource.getrusage(resource.RUSAGE_CHILDREN).ru_maxrss * 1024e-9)"
    )
    arguments = [sys.executable, "-c", launcher, *map(str, command)]
    done = subprocess.run(
        arguments, env=os.environ | environment, capture_output=True, text=True, check=False
    )
    if done.returncode:
        raise RuntimeError(done.stderr)
    return tuple(map(float, done.stdout.split()))


def watch_process(command):
    """A command's output, and its peak gigabytes without mapped files, sampled a hundred times a second."""
    process, peak = psutil.Popen(list(map(str, command)), stdout=subprocess.PIPE, text=True), 0
    while process.poll() is None:
        memory = process.memory_info()
        peak = max(peak, memory.rss - memory.shared)
        time.sleep(0.01)
    if process.returncode:
        raise RuntimeError(f"{command} failed")
    return process.stdout.read(), peak / 1e9


def table(header, rows):
    """Print Markdown, row by row as they are measured."""
    print(f"\n| {' | '.join(header)} |\n|{'---|' * len(header)}")
    for row in rows:
        print(
            f"| {' | '.join(f'{cell:.3g}' if isinstance(cell, float) else str(cell) for cell in row)} |",
            flush=True,
        )


def figure(name, rows=1, columns=1):
    """Axes in a grid, and a function that saves them."""
    from matplotlib.figure import Figure

    page = Figure(figsize=(4.4 * columns, 3.4 * rows), layout="constrained")
    return page.subplots(rows, columns, squeeze=False), lambda: page.savefig(OUTPUT / f"{name}.png", dpi=90)


def main(*parts):
    """Run the parts named on the command line, or all."""
    by_name = {part.__name__: part for part in parts}
    if unknown := set(sys.argv[1:]) - set(by_name):
        sys.exit(f"Unknown part {', '.join(unknown)}; choose from {', '.join(by_name)}")
    memory = psutil.virtual_memory().total / 2**30
    print(
        f"{platform.machine()}, {os.cpu_count()} cores, {memory:.0f} GiB, Python {platform.python_version()}"
    )
    for name in sys.argv[1:] or by_name:
        print(f"\n### {name}")
        by_name[name]()
