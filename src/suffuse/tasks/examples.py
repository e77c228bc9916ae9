"""Small jobs to try things on. The payments are generated, and no real person is in them."""

from datetime import date

import numpy as np
import polars as pl

from suffuse.engine.arrays import Floats, Ints, random_generator
from suffuse.graph.graph import Graph
from suffuse.tasks.vectors.points import knn_graph

_FIRST_DAY, _DAYS, _ACCOUNTS, _PAYMENTS = date(2024, 1, 1), 121, 3000, 30_000
_RINGS, _RING_SIZE, _MULES = 30, 5, 60
_REVIEWED = (0.25, 0.5)  # of honest and of fraudulent accounts
_PAYMENTS_REVIEWED, _DELAY = 0.5, 7  # A share of the payments gets a label, after some days.
_PER_CLASS = 5  # few enough for one person to label
_SIDE, _DARKEST = 8, 16  # an image's pixels along a side, and their highest value


def _payments(
    payers: Ints, payees: Ints, amounts: Floats, days: Floats, channels: np.ndarray
) -> pl.DataFrame:
    columns = {
        "payer": payers,
        "payee": payees,
        "amount": amounts.round(2),
        "channel": channels,
        "date": days.astype(int),
    }
    return pl.DataFrame(columns).filter(pl.col("payer") != pl.col("payee"), pl.col("date") < _DAYS)


def _everyday(rng: np.random.Generator, opened: Floats) -> pl.DataFrame:
    """Accounts are numbered as they open, so those that exist on a day come first."""
    days = _DAYS * rng.random(_PAYMENTS) ** 0.7
    payers, payees = (rng.random((2, _PAYMENTS)) ** [[1], [1.6]] * np.searchsorted(opened, days)).astype(int)
    channels = rng.choice(["card", "transfer", "app"], _PAYMENTS, p=[0.6, 0.25, 0.15])
    return _payments(payers, payees, rng.lognormal(3.8, 1.1, _PAYMENTS), days, channels)


def _ring(rng: np.random.Generator, members: Ints, first_day: float) -> pl.DataFrame:
    count = rng.integers(4, 16)
    payers, payees = rng.choice(members, (2, count))
    days = first_day + 25 * rng.random(count)
    return _payments(payers, payees, rng.uniform(300, 1500, count), days, np.full(count, "transfer"))


def _mule(rng: np.random.Generator, account: int, first_day: float, n_open: int) -> pl.DataFrame:
    count = rng.integers(4, 20)
    days = first_day + 12 * rng.random(count)
    return _payments(
        rng.integers(n_open, size=count),
        np.full(count, account),
        rng.uniform(5, 40, count),
        days,
        np.full(count, "app"),
    )


def generated_payments(rng: np.random.Generator) -> tuple[pl.DataFrame, pl.DataFrame]:
    opened = np.sort(rng.uniform(-_DAYS / 2, _DAYS, _ACCOUNTS))
    active = np.maximum(opened, rng.uniform(0, _DAYS - 20, _ACCOUNTS) * (opened < 0))
    chosen = rng.choice(_ACCOUNTS, _RINGS * _RING_SIZE + _MULES, replace=False)
    mules = chosen[:_MULES]
    rings = chosen[_MULES:][np.argsort(active[chosen[_MULES:]])].reshape(_RINGS, -1)
    active[rings] = active[rings].max(axis=1, keepdims=True)
    honest = _everyday(rng, opened)
    parts = [_ring(rng, members, active[members[0]]) for members in rings]
    parts += [_mule(rng, each, active[each], int(np.searchsorted(opened, active[each]))) for each in mules]
    is_fraud = np.isin(np.arange(_ACCOUNTS), chosen)
    decided = (active + rng.uniform(10, 30, _ACCOUNTS)).astype(int)
    payments = pl.concat([honest, *parts]).with_columns(is_fraud=pl.int_range(pl.len()) >= len(honest))
    payments = payments.sort("date", maintain_order=True)
    reviewed = (rng.random(_ACCOUNTS) < np.take(_REVIEWED, is_fraud)) & (decided < _DAYS - 1)
    reviewed &= np.isin(
        np.arange(_ACCOUNTS), payments.filter(pl.col("date") < _DAYS - 1)["payer", "payee"].to_numpy()
    )
    cases = pl.DataFrame(
        {"account": np.arange(_ACCOUNTS), "label": np.where(is_fraud, "fraud", "ok"), "decided": decided}
    )

    is_known = (rng.random(len(payments)) < _PAYMENTS_REVIEWED) & (
        payments["date"] < _DAYS - _DELAY
    ).to_numpy()
    payments = payments.select(
        pl.format("P{}", pl.int_range(pl.len()).cast(pl.String).str.zfill(5)).alias("id"),
        pl.exclude("is_fraud"),
        is_fraud=pl.when(pl.Series(is_known)).then(pl.col("is_fraud").cast(pl.Int64)),
    )

    def named(*columns: str) -> pl.Expr:
        return ("A" + pl.col(*columns).cast(pl.String).str.zfill(4)).name.keep()

    def dated(column: str) -> pl.Expr:
        return (pl.lit(_FIRST_DAY) + pl.duration(days=column)).alias(column)

    cases = cases.filter(reviewed).sort("decided", maintain_order=True)
    return payments.with_columns(named("payer", "payee"), dated("date")), cases.with_columns(
        named("account"), dated("decided")
    )


def example(seed: int = 0) -> tuple[Graph, pl.DataFrame, pl.DataFrame]:
    """A graph, 50 labels and a table to try things on, from the 1,797 handwritten digits that scikit-learn ships.

    The graph links digits whose left halves look alike, and the table holds the pixels of their right halves.

    Args:
        seed: Picks the five labelled nodes of each digit.

    Returns:
        The graph; a frame of nodes and labels; and a frame of attributes. Nodes are numbered from 0.

    Examples:
        >>> graph, labels, attributes = suffuse.example()
        >>> graph.n_nodes, len(labels), attributes.width
        (1797, 50, 33)
    """
    from sklearn.datasets import load_digits

    rng = random_generator(seed)
    images, digits = load_digits(return_X_y=True)
    left, right = (
        half.reshape(len(images), -1) for half in np.split(images.reshape(-1, _SIDE, _SIDE), 2, axis=2)
    )
    shown = [rng.choice(np.flatnonzero(digits == digit), _PER_CLASS, replace=False) for digit in range(10)]
    rows = np.sort(shown, None)
    names = (f"ink_{row}{column}" for row in range(1, _SIDE + 1) for column in "efgh")
    pixels = dict(zip(names, right.T / _DARKEST, strict=True))
    attributes = pl.DataFrame({"node": np.arange(len(digits)), **pixels})
    return knn_graph(left), pl.DataFrame({"node": rows, "label": digits[rows]}), attributes


def example_payments(seed: int = 0, *, labelled: bool = False) -> tuple[pl.DataFrame, pl.DataFrame]:
    """Generated payments among 3,000 accounts over four months, and the cases that analysts would have closed.

    Rings of fraudulent accounts pass round sums among themselves, and mules collect many small payments.

    Args:
        seed: The random seed.
        labelled: Give the payments an `id`, and a column `is_fraud` that is filled in for some.

    Returns:
        A frame of payer, payee, amount, channel and date; and one of account, label and the day it was decided.

    Examples:
        >>> payments, cases = suffuse.example_payments()
        >>> cases.columns
        ['account', 'label', 'decided']
    """
    payments, cases = generated_payments(random_generator(seed))
    return payments if labelled else payments.drop("id", "is_fraud"), cases
