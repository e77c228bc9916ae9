"""`regress` on real graphs, beside boosted trees. Entries are R² in percent on all the nodes that were not shown."""

import harness

import numpy as np
import polars as pl
import scipy.sparse as sp
from attributed import Data
from sklearn.metrics import r2_score

import suffuse

# The folder, the column, the share known, and the prototype's figure.
JOBS = [
    *(("county", "income", 0.6, 82.5), ("county", "election", 0.6, 75.7)),
    *(("traffic-chicago", "value", 0.6, 74.6), ("twitch-ptbr", "value", 0.6, 81.3)),
    *(("county", "income", 0.1, 74.7), ("county", "election", 0.1, 56.7)),
    *(
        ("traffic-chicago", "value", 0.1, 63.7),
        ("twitch-ptbr", "value", 0.1, 73.0),
        ("wiki-chameleon", "value", 0.1, 54.1),
    ),
]


def load(name, column):
    """The matrix, the attributes, and the values with NaN for a gap."""
    folder = harness.DATA / "numeric" / name
    nodes, ends = (
        pl.read_csv(folder / "nodes.csv.gz", infer_schema_length=None),
        pl.read_csv(folder / "edges.csv.gz").to_numpy(),
    )
    arcs = sp.csr_array((np.ones(len(ends)), ends.T), shape=(len(nodes),) * 2)
    attributes = (
        sp.csr_array(sp.load_npz(path))
        if (path := folder / "attributes.npz").exists()
        else nodes.drop(column)
    )
    return (arcs + arcs.T).sign(), attributes, nodes[column].cast(float).to_numpy()


def draws(values, share):
    return (Data(None, None, np.where(np.isnan(values), -1, 0)).split(share, trial) for trial in range(3))


def ours(matrix, attributes, values, shown, hidden, **options):
    """R², and the share of values within their ranges."""
    result = suffuse.regress(
        matrix, dict(zip(shown.tolist(), values[shown], strict=True)), attributes=attributes, **options
    )
    value, low, high = result.to_frame()["value", "low", "high"].to_numpy()[hidden].T
    truth = values[hidden]
    return r2_score(truth, np.nan_to_num(value, nan=values[shown].mean())), np.mean(
        (low <= truth) & (truth <= high)
    )


def trees(matrix, attributes, values, shown, hidden):
    """On the attributes, their neighbours' means, the degree, and out-of-fold means of the values nearby."""
    from sklearn.decomposition import TruncatedSVD
    from sklearn.ensemble import HistGradientBoostingRegressor

    own = (
        TruncatedSVD(64, random_state=0).fit_transform(attributes)
        if sp.issparse(attributes)
        else attributes.drop("node").cast(float).to_numpy()
    )
    degrees = matrix.sum(axis=1)[:, None]

    def nearby(rows):
        sent = np.zeros((len(values), 2))
        sent[rows] = np.column_stack([values[rows], np.ones(len(rows))])
        with np.errstate(invalid="ignore"):
            return np.column_stack([np.divide(*each.T) for each in (matrix @ sent, matrix @ (matrix @ sent))])

    means = nearby(shown)
    for fold in range(10):
        means[shown[fold::10]] = nearby(np.delete(shown, slice(fold, None, 10)))[shown[fold::10]]
    filled = np.where(np.isnan(own), np.nanmean(own, axis=0), own)
    table = np.hstack([own, matrix @ filled / np.maximum(degrees, 1), degrees, means])
    return r2_score(
        values[hidden],
        HistGradientBoostingRegressor(random_state=0).fit(table[shown], values[shown]).predict(table[hidden]),
    )


def accuracy():
    def row(name, column, share, prototype):
        job = load(name, column)
        runs = [
            (*ours(*job, *draw), ours(*job, *draw, quick=True)[0], trees(*job, *draw))
            for draw in draws(job[2], share)
        ]
        r2, covered, quick, peer = 100 * np.mean(runs, axis=0)
        return f"{name} {column}, {share:.0%}".replace(" value", ""), r2, quick, peer, prototype, covered

    rows = [row(*job) for job in JOBS]
    rows.append(("Mean", *np.mean([each[1:] for each in rows], axis=0)))
    harness.table(
        ["Graph, known", "regress", "quick", "Trees", "Prototype", "Covered by the 90% range"], rows
    )


def heavy_tails():
    """The exponentials of twitch-ptbr's values, which are logarithms of views."""
    matrix, attributes, logs = load("twitch-ptbr", "value")
    rows = []
    for shown, hidden in draws(logs, 0.6):
        result = suffuse.regress(
            matrix, dict(zip(shown.tolist(), np.exp(logs[shown]), strict=True)), attributes=attributes
        )
        value, low, high = np.log(result.to_frame()["value", "low", "high"].to_numpy()[hidden].T)
        covered = np.mean((low <= logs[hidden]) & (logs[hidden] <= high))
        rows.append((result.logarithmic, 100 * r2_score(logs[hidden], value), 100 * covered))
    harness.table(["Chose logarithms", "R² of the logarithms", "Covered"], rows)


def speed():
    """On the faint graph of 1M nodes, with 1% known. The values are the classes plus noise."""
    matrix, truth = harness.planted(inside=0.3)
    values = truth + np.random.default_rng(0).normal(size=len(truth))
    usual = harness.timed(
        lambda: suffuse.classify(matrix, dict(enumerate(truth[:10_000].tolist()))).to_frame()
    )[0]
    seconds, table = harness.timed(
        lambda: suffuse.regress(matrix, dict(enumerate(values[:10_000].tolist()))).to_frame()
    )
    r2 = r2_score(values[10_000:], table["value"].fill_null(values.mean())[10_000:])
    harness.table(["regress, s", "classify, s", "Ratio", "R²"], [(seconds, usual, seconds / usual, 100 * r2)])


if __name__ == "__main__":
    harness.main(accuracy, heavy_tails, speed)
