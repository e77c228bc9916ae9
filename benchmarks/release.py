"""Speed and accuracy beside an earlier commit, which SUFFUSE_RELEASE names. The two versions' runs take turns."""

import harness

import json
import os
import subprocess
import sys
import tempfile
from contextlib import contextmanager
from functools import cache
from pathlib import Path

import numpy as np
import real_jobs
import scipy.sparse as sp
from scipy.stats import gmean

import suffuse

ROOT, RELEASE = Path(__file__).parents[1], os.environ.get("SUFFUSE_RELEASE", "2eb0dd0")
BARE = ("pubmed", "lastfm-asia", "dblp-aminer", "actor", "minesweeper", "blogcatalog")
ATTRIBUTED = ("coauthor-cs", "amazon-photo", "pubmed")
DRAWS, REPEATS = 3, 5


def sources():
    """The folders of the release and of this checkout."""
    if not (folder := harness.OUTPUT / RELEASE).exists():
        folder.mkdir()
        archive = subprocess.run(
            ["git", "archive", RELEASE, "src"], cwd=ROOT, check=True, capture_output=True
        )
        subprocess.run(["tar", "-x"], cwd=folder, input=archive.stdout, check=True)
    return folder / "src", ROOT / "src"


@cache
def _large(inside):
    return harness.planted(inside=inside)


def job(kind, name, draw, options):
    """Seconds from a matrix to the table, and the percentage of the other nodes that it gets right."""
    if kind == "large":
        (matrix, truth), attributes = _large(name[0]), None
        labels, hidden = dict(enumerate(truth[: name[1]].tolist())), slice(name[1], None)
    else:
        data = real_jobs.largest_component(name) if kind == "bare" else real_jobs.attributed(name)
        shown, hidden = data.split(0.05 if kind == "bare" else 0.1, draw)
        matrix, labels, attributes, truth = data.matrix, data.labels(shown), data.attributes, data.classes
    if options == "peer":
        from sknetwork.classification import DiffusionClassifier

        matrix = sp.csr_matrix(matrix)
        seconds, found = harness.timed(lambda: DiffusionClassifier(n_iter=20).fit_predict(matrix, labels), 1)
    else:
        seconds, table = harness.timed(
            lambda: suffuse.classify(matrix, labels, attributes=attributes, **options).to_frame(), 1
        )
        found = table["label"].to_numpy()
    return seconds, 100 * (found == truth)[hidden].mean()


def scores(kind, name, amount, trial):
    return (real_jobs.bare_accuracy if kind == "bare" else real_jobs.attributed_accuracy)(name, amount, trial)


@contextmanager
def versions():
    """For each version, a function that calls one of this file's in a process of that version."""

    def ask(process, *request):
        print(json.dumps(request), file=process.stdin, flush=True)
        return json.loads(process.stdout.readline())

    pipes = {"stdin": subprocess.PIPE, "stdout": subprocess.PIPE, "text": True}
    processes = [
        subprocess.Popen(
            [sys.executable, __file__, "--serve"], env=os.environ | {"PYTHONPATH": str(each)}, **pipes
        )
        for each in sources()
    ]
    yield [lambda *request, process=process: ask(process, *request) for process in processes]
    for process in processes:
        process.communicate()


def _by_turns(calls, kind, name, draws=DRAWS):
    """For each version and its options: the mean over the draws of the best milliseconds, and of the accuracy."""
    runs = np.array(
        [
            [[ask("job", kind, name, draw, options) for ask, options in calls] for _ in range(REPEATS)]
            for draw in range(draws)
        ]
    )
    return 1e3 * runs[..., 0].min(axis=1).mean(axis=0), runs[..., 1].mean(axis=(0, 1))


def _table(header, found):
    seconds, accuracies = (np.array(each) for each in zip(*found.values(), strict=True))
    found = found | {"Mean": (gmean(seconds), accuracies.mean(axis=0))}
    harness.table(
        ["Graph", *(f"{each}, ms" for each in header), "Speed-up", "% right"],
        (
            (
                name,
                *(f"{each:.0f}" for each in times),
                " / ".join(f"{old / new:.2f}" for old, new in zip(times[::2], times[1::2], strict=False)),
                " / ".join(f"{each:.1f}" for each in right),
            )
            for name, (times, right) in found.items()
        ),
    )


def bare():
    """The largest component, with 5% labelled. A node with several classes has its first."""
    with versions() as (old, new):
        calls = [(old, {}), (new, {}), (old, {"quick": True}), (new, {"quick": True}), (new, "peer")]
        found = {name: _by_turns(calls, "bare", name) for name in BARE}
    _table(["Release", "Now", "Release, quick", "Now, quick", "scikit-network"], found)


def attributed():
    with versions() as (old, new):
        _table(
            ["Release", "Now"],
            {name: _by_turns([(old, {}), (new, {})], "attributed", name) for name in ATTRIBUTED},
        )


def large():
    jobs = {"Easy": (0.7, 10_000), "Faint": (0.3, 10_000), "Few labels": (0.7, 320)}
    with versions() as (old, new):
        _table(
            ["Release", "Now"],
            {name: _by_turns([(old, {}), (new, {})], "large", each, 1) for name, each in jobs.items()},
        )


def accuracy():
    """Every job of `real_jobs`, in three draws."""
    with versions() as both:
        for kind, jobs in (("bare", real_jobs.BARE), ("attributed", real_jobs.ATTRIBUTED)):
            found = {
                f"{name}, {amount}": [
                    np.mean([ask("scores", kind, name, amount, trial) for trial in range(DRAWS)])
                    for ask in both
                ]
                for name, amount in jobs
            }
            found["Mean"] = np.mean(list(found.values()), axis=0)
            rows = (
                (name, f"{old:.2f}", f"{new:.2f}", f"{new - old:+.2f}") for name, (old, new) in found.items()
            )
            harness.table([kind.capitalize(), "Release", "Now", "Gain"], rows)


def command():
    """The demo with its attributes, from file to file: with nothing compiled, and then warm."""
    with tempfile.TemporaryDirectory() as folder:
        harness.run_process([*harness.SUFFUSE, "demo", "--folder", folder])
        edges, labels, nodes = (f"{folder}/{name}.csv" for name in ("edges", "labels", "nodes"))
        call = [*harness.SUFFUSE, "classify", edges, labels, "--attributes", nodes]

        def seconds(source, cache):
            return harness.run_process(call, PYTHONPATH=str(source), NUMBA_CACHE_DIR=f"{folder}/{cache}")[0]

        first = np.min([[seconds(each, turn) for each in sources()] for turn in range(4)], axis=0)
        warm = np.min([[seconds(each, 0) for each in sources()] for _ in range(8)], axis=0)
    rows = [("First run", *first, first[0] / first[1]), ("Warm", *warm, warm[0] / warm[1])]
    harness.table(["Command", "Release, s", "Now, s", "Speed-up"], rows)


if __name__ == "__main__":
    if sys.argv[1:] == ["--serve"]:
        for name, *arguments in map(json.loads, sys.stdin):
            print(json.dumps({"job": job, "scores": scores}[name](*arguments)), flush=True)
    else:
        harness.main(bare, attributed, large, accuracy, command)
