"""Large graphs on one machine and on a cluster."""

import harness

import subprocess
import tempfile
from pathlib import Path

import polars as pl

import suffuse


def classify_files(edges, labels, output, *options):
    return harness.run_process([*harness.SUFFUSE, "classify", edges, labels, "-o", output, *options])


def hundred_million():
    """Making the large file takes a few minutes, 6 GB of memory and 2 GB of disk."""
    jobs, output = (
        [harness.planted_files(), harness.planted_files(10**7, 10**8)],
        harness.OUTPUT / "predictions.csv",
    )
    classify_files(*jobs[0][:2], output)  # compiles

    def rows():
        unlimited = {}
        for options in ([], ["--memory", "6GB"]):
            times = []
            for size, (edges, labels, truth) in zip(("10M", "100M"), jobs, strict=True):
                seconds, peak = classify_files(edges, labels, output, *options)
                times.append(seconds)
                found = pl.read_csv(output)
                changed = (found["label"] != unlimited.setdefault(size, found["label"])).sum()
                accuracy = f"{harness.planted_accuracy(found, truth):.2%}"
                yield size, " ".join(options) or "none", seconds, seconds / times[0], peak, accuracy, changed

    harness.table(
        ["Edges", "Limit", "Seconds", "Times the 10M job", "Peak GB", "Accuracy", "Labels changed"], rows()
    )


def hundred_million_events():
    """With an amount and a time, under a limit of 8 GB. Making the large file takes 4 GB of disk."""
    jobs, output = (
        [harness.event_files(), harness.event_files(10**7, 10**8)],
        harness.OUTPUT / "predictions.csv",
    )
    options, rows = ["--edge-attributes", "--memory", "8GB"], []
    classify_files(*jobs[0][:2], output, *options)  # compiles
    for size, (edges, labels, truth) in zip(("10M", "100M"), jobs, strict=True):
        seconds, peak = classify_files(edges, labels, output, *options)
        accuracy = f"{harness.planted_accuracy(pl.read_csv(output), truth):.1%}"
        rows.append((size, seconds, seconds / rows[0][1] if rows else 1.0, peak, accuracy))
    harness.table(["Events", "Seconds", "Times the 10M job", "Peak GB", "Accuracy"], rows)


def refusal():
    """1,000 classes on the 10M-edge graph cannot fit in 1 GB."""
    edges, labels = harness.planted_files()[0], harness.OUTPUT / "many-classes.csv"
    pl.DataFrame(
        {"node": [f"u{at}" for at in range(10_000)], "label": [at % 1000 for at in range(10_000)]}
    ).write_csv(labels)
    command = [*harness.SUFFUSE, "classify", edges, labels, "--memory", "1GB"]
    seconds, done = harness.timed(
        lambda: subprocess.run(command, capture_output=True, text=True, check=False), 2
    )
    assert done.returncode == 2
    harness.table(["Seconds", "Message"], [(seconds, done.stderr.splitlines()[-1])])


def parquet_parts(edges, count):
    folder = edges.with_suffix("")
    if not folder.exists():
        folder.mkdir()
        frame = pl.read_csv(edges)
        for part, rows in enumerate(frame.iter_slices(-(-len(frame) // count))):
            rows.write_parquet(folder / f"{part}.parquet")
    return folder / "*.parquet"


def two_workers():
    edges, labels, _ = harness.planted_files()
    parts = parquet_parts(edges, 8)
    with tempfile.TemporaryDirectory() as folder:
        one, spread = Path(folder) / "one.parquet", Path(folder) / "spread"
        threads = min(classify_files(parts, labels, one, "--threads", 2)[0] for _ in range(2))
        workers = min(
            classify_files(parts, labels, spread, "--workers", 2, "--threads", 1)[0] for _ in range(2)
        )
        changed = (pl.read_parquet(one)["label"] != pl.read_parquet(spread)["label"]).sum()
    harness.table(
        ["Two threads, s", "Two one-thread workers, s", "Ratio", "Labels changed"],
        [(threads, workers, workers / threads, changed)],
    )


def events_on_workers():
    """The whole job, with edge columns, on 2M events."""
    edges, labels, truth = harness.event_files(200_000, 2_000_000)
    parts, rows = parquet_parts(edges, 8), []
    with tempfile.TemporaryDirectory() as folder:
        places = {
            "Two threads": ("one.parquet", []),
            "Two workers": ("spread", ["--workers", 2, "--threads", 1]),
        }
        for name, (output, options) in places.items():
            seconds = classify_files(parts, labels, Path(folder) / output, "--edge-attributes", *options)[0]
            accuracy = harness.planted_accuracy(pl.read_parquet(Path(folder) / output), truth)
            rows.append((name, seconds, f"{accuracy:.2%}"))
    harness.table(["Where", "Seconds", "Accuracy"], rows)


def past_one_worker(n=5_000_000, m=50_000_000, workers=4, limit=1.2e9):
    """Dask restarts a worker that reaches 95% of its limit."""
    edges, labels, truth = harness.planted_files(n, m)
    parts = parquet_parts(edges, 40)
    with (
        tempfile.TemporaryDirectory() as folder,
        suffuse.connect(workers=workers, threads=1, memory=int(limit)) as client,
    ):

        def job():
            result = suffuse.classify(parts, labels, client=client)
            result.write(Path(folder) / "out")
            return result.graph

        before = set(client.nthreads())
        seconds, graph = harness.timed(job, 1)
        restarts = len(before - set(client.nthreads()))
        accuracy = harness.planted_accuracy(pl.read_parquet(Path(folder) / "out"), truth)
    size = 4 * graph.operator.n_entries + graph.n_nodes * (
        8 + 3 * 64
    )  # one machine's matrix and three blocks
    assert size > limit
    harness.table(
        [
            "Edges",
            "Graph and state, GB",
            "Workers",
            "Limit of each, GB",
            "Seconds",
            "Workers lost",
            "Accuracy",
        ],
        [(f"{graph.n_edges:,}", size / 1e9, workers, limit / 1e9, seconds, restarts, f"{accuracy:.2%}")],
    )


if __name__ == "__main__":
    harness.main(
        hundred_million, hundred_million_events, refusal, two_workers, events_on_workers, past_one_worker
    )
