"""What users wait for, beside an earlier release. `SUFFUSE_EARLIER` names the folder `src` of that release."""

import harness

import os
import resource
import subprocess
import tempfile

import numpy as np
import polars as pl
import scipy.sparse as sp
from attributed import Data

RELEASES = ({"PYTHONPATH": os.environ["SUFFUSE_EARLIER"]}, {})
OUT = harness.OUTPUT / "predictions.csv"


def seconds_of(arguments, environment):
    """On the clock, and of the CPU."""
    before = sum(resource.getrusage(resource.RUSAGE_CHILDREN)[:2])
    seconds = harness.run_process([*harness.SUFFUSE, "classify", *arguments, "-o", OUT], **environment)[0]
    return seconds, sum(resource.getrusage(resource.RUSAGE_CHILDREN)[:2]) - before


def compare(name, arguments, accuracy, *, cold=False, repeats=2):
    """The releases take turns."""

    def run(environment):
        with tempfile.TemporaryDirectory() as folder:
            seconds = seconds_of(arguments, environment | ({"NUMBA_CACHE_DIR": folder} if cold else {}))
        return *seconds, 100 * accuracy(pl.read_csv(OUT))

    earlier, now = np.min([list(map(run, RELEASES)) for _ in range(repeats)], axis=0)
    header = ["Job", "Seconds", "Speed-up", "CPU seconds", "Speed-up", "% right, earlier", "Now"]
    harness.table(
        header, [(name, now[0], earlier[0] / now[0], now[1], earlier[1] / now[1], earlier[2], now[2])]
    )


def share_right(truth):
    return lambda table: (table["label"] == truth[table["node"]]).filter(table["status"] != "given").mean()


def demo():
    from sklearn.datasets import load_digits

    folder = harness.OUTPUT / "demo"
    subprocess.run([*harness.SUFFUSE, "demo", "--folder", folder], check=True, capture_output=True)
    arguments = [folder / "edges.csv", folder / "labels.csv", "--attributes", folder / "nodes.csv"]
    compare("The demo, first run", arguments, share_right(load_digits().target), cold=True)
    compare("The demo", arguments, share_right(load_digits().target), repeats=6)


def wide():
    """Eight copies of coauthor-cs, with 5% labelled."""
    data = Data.load("coauthor-cs")
    paths = [harness.OUTPUT / f"wide-{name}" for name in ("edges.csv", "labels.csv", "attributes.npz")]
    arcs, truth = sp.triu(sp.block_diag([data.matrix] * 8), format="coo"), np.tile(data.classes, 8)
    shown = np.flatnonzero(np.random.default_rng(0).random(len(truth)) < 0.05)
    pl.DataFrame({"source": arcs.row, "target": arcs.col}).write_csv(paths[0])
    pl.DataFrame({"node": shown, "label": truth[shown]}).write_csv(paths[1])
    sp.save_npz(paths[2], sp.vstack([data.attributes] * 8), compressed=False)
    compare("Wide attributes", [*paths[:2], "--attributes", paths[2]], share_right(truth))


def payments():
    edges, labels, truth = harness.event_files()
    compare(
        "10M payments",
        [edges, labels, "--edge-attributes"],
        lambda table: harness.planted_accuracy(table, truth),
    )


def many_classes():
    """200 classes on 20,000 dated events, with 1,000 dated labels."""
    rng, (sources, targets, truth) = np.random.default_rng(0), harness.planted_ends(2000, 20_000, 200)
    edges, labels = (harness.OUTPUT / f"classes-{name}.csv" for name in ("edges", "labels"))
    columns = {"amount": rng.lognormal(3, 1, 20_000).round(2), "time": rng.integers(365, size=20_000)}
    pl.DataFrame({"source": sources, "target": targets, **columns}).write_csv(edges)
    pl.DataFrame({"node": range(1000), "label": truth[:1000], "time": rng.integers(60, 365, 1000)}).write_csv(
        labels
    )
    compare("200 classes, dated", [edges, labels, "--label-time", "time"], share_right(truth))


if __name__ == "__main__":
    harness.main(demo, wide, payments, many_classes)
