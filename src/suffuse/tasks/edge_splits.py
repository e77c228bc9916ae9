"""Holding out edges, with as many pairs that are no edge. Pairs are arrays of shape (2, count)."""

from collections import Counter
from dataclasses import dataclass

import numpy as np

from suffuse.engine.adjacency import Adjacency
from suffuse.engine.arrays import Floats, Ints

_DRAWS_PER_EDGE = 10  # Bounded, so that sampling ends on stars and cliques too.


@dataclass(frozen=True)
class EdgeSplit:
    thinned: Adjacency
    pairs: Ints
    signs: Floats  # +1 for a held-out edge, -1 for a pair that is no edge

    @property
    def usable(self) -> bool:
        return bool((self.signs > 0).any() and (self.signs < 0).any())


def _draw_edges(adjacency: Adjacency, count: int, rng: np.random.Generator, by_node: bool) -> Ints:
    """Distinct edges whose removal leaves every node a neighbour."""
    sizes, draws = np.diff(adjacency.indptr), _DRAWS_PER_EDGE * count
    if by_node:
        sources = rng.choice(np.flatnonzero(sizes), draws)
        entries = adjacency.indptr[sources] + rng.integers(sizes[sources])
    else:
        entries = rng.integers(len(adjacency.indices), size=draws)
        sources = np.searchsorted(adjacency.indptr, entries, "right") - 1
    ends = np.sort([sources, adjacency.indices[entries]], axis=0)
    spare = sizes[ends] - 1 - adjacency.has_edges(ends.ravel(), ends.ravel()).reshape(2, -1)
    taken: dict[tuple[int, int], None] = {}
    lost: Counter[int] = Counter()
    for one, other, first_spare, second_spare in zip(*ends.tolist(), *spare.tolist(), strict=True):
        if (
            one != other
            and (one, other) not in taken
            and lost[one] < first_spare
            and lost[other] < second_spare
        ):
            taken[one, other] = None
            lost.update((one, other))
            if len(taken) == count:
                break
    return np.array(list(taken), np.int64).reshape(-1, 2).T


def split_at(adjacency: Adjacency, edges: Ints, rng: np.random.Generator) -> EdgeSplit:
    """Remove `edges` in both directions. Only pairs whose ends both keep a neighbour are asked about."""
    thinned = adjacency.without_edges(*edges)
    edges = edges[:, (thinned.degrees[edges] > 0).all(axis=0) & (edges[0] != edges[1])]
    drawn = rng.choice(np.flatnonzero(thinned.degrees), (2, _DRAWS_PER_EDGE * edges.shape[1]))
    others = drawn[:, (drawn[0] != drawn[1]) & ~adjacency.has_edges(*drawn)][:, : edges.shape[1]]
    return EdgeSplit(
        thinned, np.hstack([edges, others]), np.repeat([1.0, -1.0], [edges.shape[1], others.shape[1]])
    )


def hold_out_edges(
    adjacency: Adjacency, count: int, rng: np.random.Generator, *, by_node: bool = False
) -> EdgeSplit:
    """Up to `count` edges, drawn uniformly or, `by_node`, as a uniform node's uniform neighbour."""
    edges = (
        _draw_edges(adjacency, count, rng, by_node) if len(adjacency.indices) else np.empty((2, 0), np.int64)
    )
    return split_at(adjacency, edges, rng)
