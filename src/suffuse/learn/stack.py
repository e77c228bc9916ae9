"""The weighted sum of the sources' features, with weights that all of the target's columns share."""

from dataclasses import dataclass, field, replace
from functools import reduce
from typing import Any

import numpy as np

from suffuse.engine.arrays import Floats, Ints, nonzero_rows
from suffuse.engine.walk.rows import NodeColumns, Rows
from suffuse.inputs.dataset import Dataset
from suffuse.learn.sources import Source, Walked
from suffuse.targets.base import Loss
from suffuse.views.attributes import OWN, SMOOTHINGS
from suffuse.views.base import View, all_columns, all_inputs
from suffuse.views.degrees import DEGREE
from suffuse.views.walks import DIFFUSION, PAGERANK, WalkView

# A node's situation picks its row of weights: the walks from known nodes reach it; they do not, but it or the nodes
# round it have attributes; it has attributes and no edge; or nothing is known of it.
REACHED, DESCRIBED, ISOLATED, UNKNOWN = range(4)


def situations(rows: Rows) -> Ints:
    reached = nonzero_rows(rows[DIFFUSION])
    if PAGERANK in rows and not reached.all():
        reached |= nonzero_rows(rows[PAGERANK])
    found, missed = np.where(reached, REACHED, UNKNOWN), np.flatnonzero(~reached)
    if OWN in rows:
        described = np.any([nonzero_rows(rows[name][missed]) for name in SMOOTHINGS if name in rows], axis=0)
        found[missed[described]] = np.where(rows[DEGREE][missed[described], 0] > 0, DESCRIBED, ISOLATED)
    return found


@dataclass(frozen=True, eq=False)
class Stack:
    views: tuple[View, ...]  # The walks come first.
    sources: tuple[Source, ...]
    weights: dict[
        str, Floats
    ]  # by source: situations by features; without attributes, there is one situation
    influence: dict[str, float]  # each source's share in setting the nodes apart
    trust: float  # from 0, for the diffusion alone, to 1
    loss: Loss
    skipped: dict[str, str] = field(default_factory=dict)  # the sources that the plan left out, and why

    @classmethod
    def of_diffusion(cls, walks: WalkView) -> "Stack":
        view = replace(walks, names=(DIFFUSION,))
        return cls(
            (view,), (Walked(DIFFUSION),), {DIFFUSION: np.eye(1, 2)}, {DIFFUSION: 1.0}, 0.0, walks.loss
        )

    @property
    def walks(self) -> WalkView:
        assert isinstance(self.views[0], WalkView)
        return self.views[0]

    def totals(self, source: Source, inputs: Rows, situation: Ints) -> Floats:
        """One source's part of the sum."""
        weights = self.weights[source.name].astype(np.float32)
        by_feature = weights[0] if len(weights) == 1 else weights[situation.clip(max=ISOLATED)].T[:, :, None]
        pairs = zip(by_feature, source.features(inputs, self.loss), strict=True)
        return reduce(np.add, (weight * feature for weight, feature in pairs))

    def scores(self, rows: Rows) -> Floats:
        """From rows of the views' columns. They are zero where nothing is known."""
        inputs = all_inputs(self.views, rows)
        if not self.trust:
            return inputs[DIFFUSION]
        situation = situations(rows)
        scores = self.loss.scores(
            reduce(np.add, (self.totals(each, inputs, situation) for each in self.sources))
        )
        scores[situation == UNKNOWN] = 0
        return scores

    def columns(self, data: Dataset) -> dict[str, NodeColumns]:
        return all_columns(self.views, data)

    def apply(self, data: Dataset) -> Any:
        """The scores of every node."""
        return data.walk.map_rows(self.scores, self.columns(data), data.target.values.shape[1])
