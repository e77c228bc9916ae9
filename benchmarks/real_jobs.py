"""Jobs on real graphs that several benchmarks share. Each gives its accuracy in percent for a trial's draw."""

import harness

from functools import cache

import numpy as np
from attributed import Data
from scipy.sparse.csgraph import connected_components

import suffuse
from suffuse.learn.metrics import hits_by_row

# A share of the nodes, or a count of each class.
BARE = [("cora", 5), ("cora", 20), ("citeseer", 5), ("citeseer", 20), ("pubmed", 5), ("pubmed", 20)]
BARE += [(name, 0.05) for name in ("cora", "pubmed", "lastfm-asia", "dblp-aminer")]
BARE += [(name, 0.1) for name in ("ppi", "blogcatalog", "wikipedia", "email-eu-core")]
BARE += [(name, 0.2) for name in ("chameleon", "airports-usa", "actor", "minesweeper")]
ATTRIBUTED = [(name, 20) for name in ("cora", "citeseer", "pubmed")]
ATTRIBUTED += [(name, 0.1) for name in sorted(each.name for each in (harness.DATA / "attributed").iterdir())]


@cache
def bare(name):
    """Its matrix, and its nodes by classes."""
    graph = harness.load_graph(name)
    return graph.to_scipy(), harness.load_indicator(name, graph)


@cache
def largest_component(name):
    """Its matrix, and each node's class; -1 where unknown."""
    matrix, indicator = bare(name)
    components = connected_components(matrix)[1]
    kept = np.flatnonzero(components == np.bincount(components).argmax())
    return Data(
        matrix[kept][:, kept], None, np.where(indicator.any(axis=1), indicator.argmax(axis=1), -1)[kept]
    )


attributed = cache(Data.load)


def bare_accuracy(name, amount, trial, **options):
    """With several labels a node, the micro-F1 of as many as it has."""
    matrix, indicator = bare(name)
    shown, hidden = Data(matrix, None, np.where(indicator.any(axis=1), indicator.argmax(axis=1), -1)).split(
        amount, trial
    )
    result = suffuse.classify(
        matrix, {row: np.flatnonzero(indicator[row]).tolist() for row in shown.tolist()}, **options
    )
    shares = np.zeros(indicator.shape)
    shares[:, result.classes] = result.shares()
    hits = hits_by_row(shares[hidden], indicator[hidden]) * shares[hidden].any(axis=1)
    return 100 * hits.sum() / indicator[hidden].sum()


def attributed_accuracy(name, amount, trial, **options):
    data = attributed(name)
    shown, hidden = data.split(amount, trial)
    return data.score(data.classify(shown, **options).probabilities, hidden)
