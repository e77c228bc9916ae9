"""Weighted sums of a walk's steps. `mixes` are sums by steps by columns, or by one column that all share."""

from collections.abc import Iterator

import numpy as np

from suffuse.engine.arrays import Floats, Ints
from suffuse.engine.runtime.scratch import fill_tile, scratch_array
from suffuse.engine.walk.operator import Seeds
from suffuse.engine.walk.protocol import AnyBlock, Walk
from suffuse.progress import track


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
        some, weights = seeds.tile(tile), _tile_of(mixes, tile).astype(walk.dtype)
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
