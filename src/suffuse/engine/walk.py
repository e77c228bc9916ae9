"""What a global method may ask of the walk, whether threads or a cluster stand behind it.

Blocks are opaque, and so are masses but for indexing by rows. `Operator` documents each call.
"""

from typing import Any, Protocol

import numpy as np

from suffuse.engine.arrays import Floats, Ints
from suffuse.engine.operator import Seeds, Stationary

AnyBlock = Any


class Walk(Protocol):
    n_nodes: int
    n_entries: int
    volume: float
    dtype: np.dtype[Any]

    def in_float64(self) -> "Walk": ...
    def along_arcs(self) -> "Walk": ...

    def tiles(self, n_columns: int, blocks: int) -> list[slice]: ...
    def spare_blocks(self, n_columns: int) -> int: ...
    def empty(self, n_columns: int) -> AnyBlock: ...
    def zeros(self, n_columns: int) -> AnyBlock: ...
    def empty_like(self, block: AnyBlock) -> AnyBlock: ...
    def zeros_like(self, block: AnyBlock) -> AnyBlock: ...

    def degrees_of(self, rows: Ints) -> Floats: ...
    def stationary(self, seeds: Seeds) -> Stationary: ...
    def levels_at(self, stationary: Stationary, rows: Ints) -> Floats: ...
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
    def stranded(self, block: AnyBlock) -> float: ...
    def masses(
        self,
        block: AnyBlock,
        n_columns: int,
        *,
        plus: Stationary | None = None,
        noise: float = 0.0,
        signed: bool = True,
    ) -> Any: ...
