"""A set's fitted mix, as reasons and explanations ask of it. It is linear, so each source has a part of its own."""

from collections.abc import Callable
from dataclasses import dataclass

import numpy as np

from suffuse.assess.influence import Counterfactuals, Effect
from suffuse.engine.arrays import Floats, Ints
from suffuse.engine.walk.rows import Rows
from suffuse.inputs.dataset import Dataset
from suffuse.views.attributes import AttributeView
from suffuse.views.degrees import DEGREES


@dataclass(frozen=True)
class MixJudge:
    data: Dataset
    attributes: AttributeView | None
    names: list[str]  # the source of each feature
    parts: Callable[
        [Ints], Floats
    ]  # nodes by features: the log odds that each adds to those of a typical node
    directions: dict[str, Floats]  # by smoothing of the attributes: the log odds for each unit of its vector

    def by_source(self, nodes: Ints) -> dict[str, Floats]:
        """Of the sources that do not read the attributes."""
        parts, names = self.parts(nodes), np.array(self.names)
        return {
            name: parts[:, names == name].sum(axis=1)
            for name in self.names
            if not name.endswith("attributes")
        }

    def of_graph(self, nodes: Ints) -> tuple[Floats, Floats]:
        found = self.by_source(nodes)
        by_degree = found.pop(DEGREES)
        return np.sum(list(found.values()), axis=0), by_degree

    def _logits(self, rows: Rows, _: Ints) -> Floats:
        assert self.attributes is not None
        return np.sum(
            [each @ self.directions[name] for name, each in self.attributes.inputs(rows).items()], axis=0
        )

    def of_attributes(self, nodes: Ints, changes: Counterfactuals) -> list[list[Effect]]:
        assert self.attributes is not None
        return changes.effects(nodes, self.attributes.at(self.data, nodes), self._logits)
