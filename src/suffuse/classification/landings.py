"""Landing probabilities p_k = H^k v of every class, walked once and mixed by step weights.

The walk carries v minus its stationary part, which is added back in float64. Otherwise the
differences between late steps, which the objective needs, would cancel to noise in float32.
"""

import numpy as np

from suffuse.engine.arrays import Floats, Ints
from suffuse.engine.memory import free_bytes
from suffuse.engine.operator import Block, Operator, Seeds, Stationary
from suffuse.progress import track

# A step's rounding error, in units of the float's epsilon times the stationary density.
_NOISE_PER_STEP = 16
# Past this, touching fresh memory costs about as much as walking again.
_KEPT_BYTES = 2**28


class Landings:
    """Walks `steps` steps, and one more for `moments`. Records the densities at the rows `watched`.

    `densities[k - 1]` is p_k / d less `levels`, and `moments[j + k]` is p_j' D^-1 p_k, both without the
    stationary part. With `keep`, early blocks are kept for `mix` as far as memory allows.
    """

    def __init__(
        self,
        operator: Operator,
        seeds: Seeds,
        steps: int,
        watched: Ints,
        *,
        moments: bool = False,
        keep: bool = False,
    ) -> None:
        self.operator, self.seeds, self.steps = operator, seeds, steps
        self.stationary = operator.stationary(seeds)
        self.levels = operator.levels_at(self.stationary, watched)
        self.degrees = operator.degrees_of(watched)
        self.densities = np.empty((steps, len(watched), seeds.n_columns), operator.dtype)
        self.moments = np.zeros((2 * steps + 3, seeds.n_columns))
        early = min(_KEPT_BYTES, free_bytes() // 4) // operator.block_bytes(seeds.n_columns) if keep else 0
        self._blocks = {0: operator.seed(seeds, minus=self.stationary)}
        for step in track(range(1, steps + moments + 1), "Walking"):
            recycled = step - 2 if step == 2 or step - 2 > early else None
            target = self._blocks.pop(recycled) if recycled is not None else operator.empty(seeds.n_columns)
            sums = operator.step(self._blocks[step - 1], target, moments=moments)
            self._blocks[step] = target
            if moments:
                self.moments[2 * step - 1 : 2 * step + 1] = sums[:, : seeds.n_columns]
            if step <= steps:
                self.densities[step - 1] = operator.gather(target, watched, seeds.n_columns)
        if not keep:
            self._blocks.clear()

    def mix_watched(self, weights: Floats, selection: slice = slice(None)) -> Floats:
        """Scores at the watched rows, for weights of shape classes x steps."""
        levels = self.levels[selection]
        densities = np.einsum("krc,ck->rc", self.densities[:, selection], weights) + levels
        audible = np.abs(densities) > _noise(self.operator, weights) * levels
        return np.where(audible, densities, 0) * self.degrees[selection, None]

    def mix(self, weights: Floats) -> Floats:
        """Scores at every node. The kept blocks are used up."""
        return mix_steps(self.operator, self.seeds, weights, self._blocks)


def _noise(operator: Operator, weights: Floats) -> float:
    mean_step = (np.abs(weights) @ np.arange(1, weights.shape[1] + 1)).max()
    return float(_NOISE_PER_STEP * np.finfo(operator.dtype).eps * mean_step)


def mix_steps(
    operator: Operator, seeds: Seeds, weights: Floats, blocks: dict[int, Block] | None = None
) -> Floats:
    """The sum over k of weights[:, k - 1] p_k at every node. Steps that are not in `blocks` are walked."""
    stationary = operator.stationary(seeds)
    total = _sum_steps(operator, seeds, stationary, weights, blocks or {})
    return operator.masses(total, seeds.n_columns, plus=stationary, noise=_noise(operator, weights))


def _sum_steps(
    operator: Operator, seeds: Seeds, stationary: Stationary, weights: Floats, blocks: dict[int, Block]
) -> Block:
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
                blocks[start] = spare.pop() if spare else operator.empty_like(total)
                operator.step(source, blocks[start])
            spare.append(blocks.pop(start - 1, source))
        operator.accumulate(total, blocks[step], weights[:, step - 1], keep=float(order > 0))
    blocks.clear()
    return total
