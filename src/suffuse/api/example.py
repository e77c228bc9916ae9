"""A small job to try things on."""

import numpy as np
import polars as pl

from suffuse.api.inputs import random_generator
from suffuse.api.payments import generated_payments
from suffuse.api.points import knn_graph
from suffuse.engine.arrays import Ints
from suffuse.graph.graph import Graph

_PER_CLASS = 5  # few enough for one person to label
_SIDE, _DARKEST = 8, 16  # an image's pixels along a side, and their highest value


def digits_job(seed: int) -> tuple[Graph, pl.DataFrame, pl.DataFrame, Ints]:
    """What `example` returns, and every node's true digit."""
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
    return knn_graph(left), pl.DataFrame({"node": rows, "label": digits[rows]}), attributes, digits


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
    return digits_job(seed)[:3]


def example_payments(seed: int = 0) -> tuple[pl.DataFrame, pl.DataFrame]:
    """Generated payments among 3,000 accounts over four months, and the cases that analysts would have closed.

    Rings of fraudulent accounts pass round sums among themselves, and mules collect many small payments.

    Args:
        seed: The random seed.

    Returns:
        A frame of payer, payee, amount, channel and date; and one of account, label and the day it was decided.

    Examples:
        >>> payments, cases = suffuse.example_payments()
        >>> cases.columns
        ['account', 'label', 'decided']
    """
    return generated_payments(random_generator(seed))
