"""What the walks from the known nodes bring to each node, mixed over their steps."""

from collections.abc import Collection
from dataclasses import dataclass, replace

import numpy as np

from suffuse.dataset.dataset import Dataset
from suffuse.dataset.target import Loss, Target
from suffuse.engine.arrays import Floats
from suffuse.engine.rows import NodeColumns, Rows
from suffuse.engine.series import PageRank, truncated_weights
from suffuse.engine.walk import mixed_blocks
from suffuse.features.feature import Feature

DIFFUSION, PAGERANK, LAST_STEPS = "diffusion", "pagerank", "last steps"
CONTRAST = "contrast of long walks"
SINGLE_STEPS = (1, 2, 3)  # Each costs a block, and neighbouring long walks say the same.


def step_name(step: int) -> str:
    return f"step {step}"


# For classes the other mixes buy nothing; nor does step 1, with no regression to read it.
BRIEF = (DIFFUSION, step_name(2), LAST_STEPS)
SHORT = (*BRIEF, step_name(1))


@dataclass(frozen=True, eq=False)
class WalkFeature(Feature):
    mixes: dict[str, Floats]  # steps by walking columns, or by one column that they all share
    loss: Loss

    @classmethod
    def fit(
        cls, target: Target, diffusion: Floats, steps: int, *, kept: Collection[str] | None = None
    ) -> "WalkFeature":
        """The `diffusion`; and single steps, a PageRank and the last two steps, which reach up to `steps`."""
        mixes = {DIFFUSION: diffusion}
        mixes |= {step_name(step): np.eye(step)[:, -1:] for step in SINGLE_STEPS if step <= steps}
        if steps:
            mixes[PAGERANK] = truncated_weights(PageRank(0.85), steps)[:, None]
            mixes[LAST_STEPS] = np.eye(steps)[:, -2:].mean(axis=1, keepdims=True)
        return cls(tuple(name for name in mixes if kept is None or name in kept), mixes, target.loss())

    def stacked(self, target: Target) -> Floats:
        """Mixes by steps by columns. In the diffusion each column has the same mass, and in the others each node."""
        counts = target.counted.sum(axis=0).clip(1)
        found = np.zeros((len(self.names), max(len(self.mixes[name]) for name in self.names), len(counts)))
        for weights, name in zip(found, self.names, strict=True):
            weights[: len(self.mixes[name])] = self.mixes[name] * (
                target.diffusion_mass if name == DIFFUSION else counts
            )
        return found

    def columns(self, data: Dataset) -> dict[str, NodeColumns]:
        # From seeds of one mass each, a single step needs no weights, and its block is used as it is.
        seeds = data.target.seeds()
        counts = data.target.counted.sum(axis=0).clip(1)
        seeds = replace(seeds, masses=seeds.masses * counts[seeds.columns])
        blocks = mixed_blocks(data.walk, seeds, self.stacked(data.target) / counts)
        return {
            name: NodeColumns(each, seeds.n_columns) for name, each in zip(self.names, blocks, strict=True)
        }

    def inputs(self, rows: Rows) -> dict[str, Floats]:
        return {name: self.loss.nearby(rows[name]) for name in self.names}
