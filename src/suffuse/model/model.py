"""All that a fit learnt, as frozen arrays and no graph."""

from dataclasses import dataclass

from suffuse.engine.arrays import Floats
from suffuse.inputs.dataset import Dataset
from suffuse.learn.fits import Fit, HeldOut
from suffuse.learn.landings import mix_steps
from suffuse.learn.methods.base import Method
from suffuse.learn.stack import Stack
from suffuse.targets.confidence import Confidence


@dataclass(frozen=True, eq=False)
class Learnt:
    method: Method
    step_weights: Floats | None
    stack: Stack | None
    confidence: Confidence  # before any correction for bias, which depends on the graph at hand
    held_out: HeldOut  # what the stated figures rest on; a row of zeros is a guess
    held_out_degrees: Floats
    seed: int

    def apply(self, data: Dataset) -> Fit:
        """Walk from the dataset's known nodes, with the weights that were learnt."""
        if self.stack is not None:
            return Fit(self.stack.apply(data), self.step_weights, stack=self.stack)
        if self.step_weights is not None:
            return Fit(mix_steps(data.walk, data.target.seeds(), self.step_weights), self.step_weights)
        return self.method.fit(data)  # Such a method has only its parameters.
