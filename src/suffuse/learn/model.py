"""All that a fit learnt, as frozen arrays and no graph."""

from dataclasses import dataclass, replace

from suffuse.dataset.dataset import Dataset
from suffuse.engine.arrays import Floats
from suffuse.features.edges import EdgeFeature
from suffuse.learn.confidence import Confidence
from suffuse.learn.folds import Fit, HeldOut
from suffuse.learn.landings import mix_steps
from suffuse.learn.method import Method
from suffuse.learn.ranges import Ranges
from suffuse.learn.sources import Stack


@dataclass(frozen=True, eq=False)
class Learnt:
    method: Method
    step_weights: Floats | None
    stack: Stack | None
    edges: EdgeFeature | None
    confidence: Confidence | Ranges  # before any correction for bias, which depends on the graph at hand
    held_out: HeldOut  # what the stated figures rest on; a row of zeros is a guess
    seed: int

    def prepared(self, data: Dataset) -> Dataset:
        """With its events turned into the summaries and the walk that were fitted."""
        if self.edges is None or data.events is None:
            return replace(data, events=None)
        self.edges.check(data.events)
        return self.edges.applied(data)

    def apply(self, data: Dataset) -> Fit:
        """Walk from the dataset's known nodes, with the weights that were learnt."""
        if self.stack is not None:
            return Fit(self.stack.apply(data), self.step_weights, stack=self.stack)
        if self.step_weights is not None:
            return Fit(mix_steps(data.walk, data.target.seeds(), self.step_weights), self.step_weights)
        return self.method.fit(data)  # Such a method has only its parameters.
