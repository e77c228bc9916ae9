"""Whether examples were gathered by following links, so that they say little of the members that lie elsewhere."""

import numpy as np

from suffuse.engine.adjacency import Adjacency
from suffuse.engine.arrays import Floats, Ints

_LEAST_EXAMPLES, _MOST_EXAMPLES = 8, 2000  # Fewer may be joined by chance, and more cover their set anyway.
_POOL, _DRAWS = 3, 10  # best candidates for each example, and draws from them
_JOINED, _BEYOND_CHANCE = 0.6, 0.35  # shares of the examples; see `bias.py find`


def _joined_shares(adjacency: Adjacency, rows: Ints) -> Floats:
    """In the largest piece that edges among these rows hold together; and round any one of them."""
    from scipy.sparse import coo_array
    from scipy.sparse.csgraph import connected_components

    neighbours = [adjacency.indices[adjacency.indptr[row] : adjacency.indptr[row + 1]] for row in rows]
    sources, targets = np.repeat(np.arange(len(rows)), list(map(len, neighbours))), np.concatenate(neighbours)
    inside = np.isin(targets, rows)
    ends = sources[inside], np.searchsorted(rows, targets[inside])
    pieces = connected_components(coo_array((np.ones(inside.sum()), ends), shape=(len(rows),) * 2))[1]
    return np.array([np.bincount(pieces).max(), 1 + np.bincount(ends[0], minlength=1).max()]) / len(rows)


def lie_together(adjacency: Adjacency, examples: Ints, logits: Floats) -> bool:
    """Random members of a tight group are joined too; but then so are as many of the nodes that are most like them."""
    if (
        not _LEAST_EXAMPLES <= len(examples) <= _MOST_EXAMPLES
        or (own := _joined_shares(adjacency, examples))[0] < _JOINED
    ):
        return False
    count = min(_POOL * len(examples), len(logits) - len(examples))
    pool = np.union1d(examples, np.argpartition(np.nan_to_num(-logits, nan=np.inf), count)[:count])
    rng = np.random.default_rng(0)
    draws = (np.sort(rng.choice(pool, len(examples), replace=False)) for _ in range(_DRAWS))
    return bool(
        (own > np.mean([_joined_shares(adjacency, each) for each in draws], axis=0) + _BEYOND_CHANCE).any()
    )
