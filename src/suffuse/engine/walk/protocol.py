"""What a global method may ask of the walk, whether threads or a cluster stand behind it.

Blocks are opaque but for their width, `shape[1]`, and so are masses but for indexing by rows.
 `Operator` documents each call.
"""

from collections.abc import Callable, Hashable, Mapping
from typing import Any, Protocol

import numpy as np

from suffuse.engine.arrays import Floats, Ints
from suffuse.engine.walk.operator import Operator, Seeds, Stationary
from suffuse.engine.walk.rows import NodeColumns, RowFunction

AnyBlock = Any


class Walk(Protocol):
    n_nodes: int
    n_entries: int
    volume: float
    dtype: np.dtype[Any]

    def in_float64(self) -> "Walk": ...

    def tiles(self, n_columns: int, blocks: int) -> list[slice]: ...
    def empty(self, n_columns: int) -> AnyBlock: ...
    def zeros(self, n_columns: int) -> AnyBlock: ...

    def degree_column(self) -> NodeColumns: ...
    def derived(self, key: Hashable, compute: Callable[[Operator], Floats]) -> NodeColumns: ...
    def map_block(
        self, function: RowFunction, columns: Mapping[str, NodeColumns], n_columns: int
    ) -> AnyBlock: ...
    def map_rows(self, function: RowFunction, columns: Mapping[str, NodeColumns], n_columns: int) -> Any: ...

    def degrees_of(self, rows: Ints) -> Floats: ...
    def edge_counts_of(self, rows: Ints) -> Ints: ...
    def components_of(self, rows: Ints) -> Ints: ...
    def stationary(self, seeds: Seeds) -> Stationary: ...
    def seed(self, seeds: Seeds, *, minus: Stationary | None = None) -> AnyBlock: ...

    def step(
        self,
        source: AnyBlock,
        target: AnyBlock,
        *,
        gain: float = ...,
        recall: float = ...,
        total: AnyBlock = ...,
        share: float = ...,
        moments: bool = ...,
    ) -> Floats: ...
    def accumulate(
        self, total: AnyBlock, block: AnyBlock, shares: Floats | float, *, keep: float = 1.0
    ) -> Any: ...

    def gather(self, block: AnyBlock, rows: Ints, n_columns: int) -> Floats: ...
    def masses(
        self,
        block: AnyBlock,
        n_columns: int,
        *,
        plus: Stationary | None = None,
        noise: float = 0.0,
        signed: bool = True,
    ) -> Any: ...


class DirectedWalk(Walk, Protocol):
    """What `rank` needs besides, to follow arcs."""

    def along_arcs(self) -> "DirectedWalk": ...
    def stranded(self, block: AnyBlock) -> float: ...


def gather_rows(walk: Walk, columns: Mapping[str, NodeColumns], rows: Ints) -> dict[str, Floats]:
    return {name: walk.gather(block, rows, count) for name, (block, count) in columns.items()}
