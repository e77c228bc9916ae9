"""Landing probabilities p_k = H^k v of every class, walked once and mixed by step weights.

The walk carries v minus its stationary part, which is added back in float64. Otherwise the
differences between late steps, which the objective needs, would cancel to noise in float32.
"""

import numpy as np

from suffuse.engine.arrays import Floats, Ints
from suffuse.engine.memory import joined_tiles
from suffuse.engine.operator import Operator, Seeds, Stationary
from suffuse.engine.walk import AnyBlock, Walk
from suffuse.progress import track

# A step's rounding error, in units of the float's epsilon times the stationary density.
_NOISE_PER_STEP = 16
MIXING_BLOCKS = 4  # Mixing takes three; its float64 scores and the walk that validates them take two each.


class Landings:
    """Walks `steps` steps, and one more for `moments`. Records the densities at the rows `watched`.

    `densities[k - 1]` is p_k / d less `levels`, and `moments[j + k]` is p_j' D^-1 p_k, both without the
    stationary part. With `keep`, early blocks are kept for `mix` as far as memory allows.
    """

    def __init__(
        self,
        operator: Walk,
        seeds: Seeds,
        steps: int,
        watched: Ints,
        *,
        moments: bool = False,
        keep: bool = False,
    ) -> None:
        self.operator, self.seeds, self.steps = operator, seeds, steps
        self.levels = operator.stationary(seeds).at(operator.components_of(watched))
        self.degrees = operator.degrees_of(watched)
        # Filled now, so that the tiles are chosen with this memory taken.
        self.densities = np.full((steps, len(watched), seeds.n_columns), 0, operator.dtype)
        self.moments = np.zeros((2 * steps + 3, seeds.n_columns))
        self._blocks: dict[int, AnyBlock] = {}
        keep = keep and len(operator.tiles(seeds.n_columns, MIXING_BLOCKS)) == 1
        early = operator.spare_blocks(seeds.n_columns) if keep and isinstance(operator, Operator) else 0
        for tile in operator.tiles(seeds.n_columns, 2):
            self._walk(tile, watched, moments, early)
            if not keep:
                self._blocks.clear()

    def _walk(self, tile: slice, watched: Ints, moments: bool, early: int) -> None:
        operator, seeds = self.operator, self.seeds.tile(tile)
        self._blocks[0] = operator.seed(seeds, minus=operator.stationary(seeds))
        for step in track(range(1, self.steps + moments + 1), "Walking"):
            recycled = step - 2 if step == 2 or step - 2 > early else None
            target = self._blocks.pop(recycled) if recycled is not None else operator.empty(seeds.n_columns)
            sums = operator.step(self._blocks[step - 1], target, moments=moments)
            self._blocks[step] = target
            if moments:
                self.moments[2 * step - 1 : 2 * step + 1, tile] = sums[:, : seeds.n_columns]
            if step <= self.steps:
                self.densities[step - 1, :, tile] = operator.gather(target, watched, seeds.n_columns)

    def mix_watched(self, weights: Floats, selection: slice = slice(None)) -> Floats:
        """Scores at the watched rows, for weights of shape classes x steps."""
        levels = self.levels[selection]
        densities = np.einsum("krc,ck->rc", self.densities[:, selection], weights) + levels
        audible = np.abs(densities) > _noise(self.operator, weights) * levels
        return np.where(audible, densities, 0) * self.degrees[selection, None]

    def mix(self, weights: Floats) -> Floats:
        """Scores at every node. The kept blocks are used up."""
        return mix_steps(self.operator, self.seeds, weights, self._blocks)


def _noise(operator: Walk, weights: Floats) -> float:
    mean_step = (np.abs(weights) @ np.arange(1, weights.shape[1] + 1)).max()
    return float(_NOISE_PER_STEP * np.finfo(operator.dtype).eps * mean_step)


def mix_steps(
    operator: Walk, seeds: Seeds, weights: Floats, blocks: dict[int, AnyBlock] | None = None
) -> Floats:
    """The sum over k of weights[:, k - 1] p_k at every node. Steps that are not in `blocks` are walked."""
    noise = _noise(operator, weights)

    def mix(tile: slice) -> Floats:
        some = seeds.tile(tile)
        stationary = operator.stationary(some)
        total = _sum_steps(operator, some, stationary, weights[tile], blocks or {})
        return operator.masses(total, some.n_columns, plus=stationary, noise=noise)

    whole = [slice(0, seeds.n_columns)]
    return joined_tiles(whole if blocks else operator.tiles(seeds.n_columns, MIXING_BLOCKS), mix)


def _sum_steps(
    operator: Walk, seeds: Seeds, stationary: Stationary, weights: Floats, blocks: dict[int, AnyBlock]
) -> AnyBlock:
    needed = {int(step) + 1 for step in np.flatnonzero(weights.any(axis=0))}
    missing = needed - blocks.keys()
    start = max((step for step in blocks if step < min(missing, default=0)), default=0)
    spare = [blocks.pop(step) for step in list(blocks) if step not in needed and step != start]
    total = spare.pop() if spare else operator.zeros(seeds.n_columns)
    for order, step in enumerate(sorted(needed)):
        while step in missing and start < step:
            source = blocks[start] if start in blocks else operator.seed(seeds, minus=stationary)
            start += 1
            if start not in blocks:
                blocks[start] = spare.pop() if spare else operator.empty(total.shape[1])
                operator.step(source, blocks[start])
            spare.append(blocks.pop(start - 1, source))
        operator.accumulate(total, blocks[step], weights[:, step - 1], keep=float(order > 0))
    blocks.clear()
    return total
