"""What a global method may ask of the walk, whether threads or a cluster stand behind it.

Blocks are opaque but for their width, `shape[1]`, and so are masses but for indexing by rows.
 `Operator` documents each call.
"""

from collections.abc import Callable, Hashable, Iterator, Mapping
from typing import Any, Protocol

import numpy as np

from suffuse.engine.arrays import Floats, Ints
from suffuse.engine.memory import fill_tile, scratch_array
from suffuse.engine.operator import Operator, Seeds, Stationary
from suffuse.engine.rows import NodeColumns, RowFunction
from suffuse.engine.threads import row_chunks
from suffuse.progress import track

AnyBlock = Any
WIDEST_ROW = 64  # columns that stay in registers
# What is left of a density below this share, once a node's own part is gone, is rounding.
CANCELLATION = 1e-5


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


def walk_from(walk: Walk, seeds: Seeds, steps: int) -> Iterator[AnyBlock]:
    """The densities after 1 to `steps` steps. Each block is overwritten two steps later."""
    block, spare = walk.seed(seeds), walk.empty(seeds.n_columns)
    for _ in track(range(steps), "Walking"):
        walk.step(block, spare)
        block, spare = spare, block
        yield block


def _tile_of(mixes: Floats, tile: slice) -> Floats:
    return mixes if mixes.shape[2] == 1 else mixes[:, :, tile]


def mixed_densities(walk: Walk, seeds: Seeds, rows: Ints, mixes: Floats) -> Floats:
    """Sums by `rows` by columns."""
    total = np.zeros((len(mixes), len(rows), seeds.n_columns), walk.dtype)

    def add_steps(tile: slice) -> None:
        some = seeds.tile(tile)
        weights = _tile_of(mixes, tile).astype(walk.dtype)
        for step, block in enumerate(walk_from(walk, some, mixes.shape[1])):
            densities = walk.gather(block, rows, some.n_columns)
            for index in np.flatnonzero(weights[:, step].any(axis=1)):
                total[index, :, tile] += weights[index, step] * densities

    for tile in walk.tiles(seeds.n_columns, 2):
        add_steps(tile)
    return total


def mixed_blocks(walk: Walk, seeds: Seeds, mixes: Floats) -> list[AnyBlock]:
    """A block for each sum, perhaps with spare columns."""

    def walk_tile(tile: slice) -> list[AnyBlock]:
        some, weights = seeds.tile(tile), _tile_of(mixes, tile)
        used = np.count_nonzero(weights, axis=2) > 0
        is_one_step = [
            steps.sum() == 1 and (mix[steps] == 1).all() for mix, steps in zip(weights, used, strict=True)
        ]
        totals = [None if each else walk.zeros(some.n_columns) for each in is_one_step]
        block, spare, is_kept = walk.seed(some), None, False
        for step in track(range(1 + np.flatnonzero(used.any(axis=0)).max(initial=-1)), "Walking"):
            target = walk.empty(some.n_columns) if spare is None else spare
            walk.step(block, target)
            block, spare, is_kept = target, None if is_kept else block, False
            for index in np.flatnonzero(used[:, step]):
                if is_one_step[index]:
                    totals[index], is_kept = block, True
                else:
                    walk.accumulate(totals[index], block, weights[index, step])
        return totals

    tiles = walk.tiles(seeds.n_columns, len(mixes) + 2)
    if len(tiles) == 1:
        return walk_tile(tiles[0])
    wholes = [scratch_array((walk.n_nodes, seeds.n_columns), walk.dtype) for _ in mixes]
    for tile in tiles:
        totals = walk_tile(tile)
        for whole in reversed(wholes):
            fill_tile(whole, tile, totals.pop())
    return wholes


def return_densities(walk: Walk, rows: Ints, steps: int) -> Floats:
    """Steps by rows: the density at a row of the walk that started there."""
    returns = np.zeros((steps + 1, len(rows)))
    width = walk.tiles(WIDEST_ROW, 2)[0].stop
    for span in track(row_chunks(len(rows), width), "Leaving labels out"):
        count = len(rows[span])
        block = walk.seed(Seeds(rows[span], np.arange(count), np.ones(count), width))
        spare = walk.empty(width)
        for step in range(0, steps, 2):
            returns[step : step + 2, span] = walk.step(block, spare, moments=True)[:, :count]
            block, spare = spare, block
        del block, spare
    return returns[:steps]
