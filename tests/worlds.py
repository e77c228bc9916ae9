"""Generated jobs in which one reading of the input is right, and the others are measurably wrong."""

from datetime import datetime, timedelta

import numpy as np
import polars as pl

N = 600
TRUTH = np.arange(N) % 3
LABELS = pl.DataFrame({"node": range(90), "label": TRUTH[:90]})
START = datetime(2024, 1, 1)


def ties(count=6000, alike=1 / 3, seed=0):
    """Edges, and which of them join nodes of one class. With the default share, the ends say nothing."""
    rng = np.random.default_rng(seed)
    sources, targets = rng.integers(N, size=(2, count))
    is_alike = rng.random(count) < alike
    targets += (sources + np.where(is_alike, 0, rng.integers(1, 3, count))) % 3 - targets % 3
    return pl.DataFrame({"source": sources, "target": targets}), is_alike


def accuracy(result, truth=TRUTH):
    table = result.to_frame().filter(pl.col("status") != "given")
    return np.mean(table["label"].cast(pl.Int64).to_numpy() == truth[table["node"].cast(pl.Int64)])


def desks(seed=0, delay=(24, 240)):
    """Random edges, but each labelled fraud pays a recovery desk some hours after its label. Times are in hours."""
    rng = np.random.default_rng(seed)
    is_fraud, decided = rng.random(400) < 0.3, rng.integers(500, 2400, 400)
    frauds = np.flatnonzero(is_fraud)
    sources = np.append(rng.integers(N, size=5000), frauds)
    targets = np.append(rng.integers(N, size=5000), N + frauds % 3)
    hours = np.append(rng.integers(2700, size=5000), decided[frauds] + rng.integers(*delay, len(frauds)))
    edges = pl.DataFrame({"source": sources, "target": targets, "hour": hours})
    return edges, pl.DataFrame(
        {"node": range(400), "label": np.where(is_fraud, "fraud", "ok"), "hour": decided}
    )


def spelled(frame, name, spelling):
    """With the hours as a column of that name. The spelling is a format, or a function of the moment."""
    spell = spelling if callable(spelling) else lambda moment: moment.strftime(spelling)
    cells = [spell(START + timedelta(hours=hour)) for hour in frame["hour"]]
    return frame.drop("hour").with_columns(pl.Series(name, cells))
