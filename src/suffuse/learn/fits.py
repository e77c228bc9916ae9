"""What fitting a method returns."""

from dataclasses import dataclass

from suffuse.engine.arrays import Floats, Ints, Mask
from suffuse.learn.stack import Stack
from suffuse.targets.base import Target


@dataclass(frozen=True, eq=False)
class HeldOut:
    """Some of the known nodes, each scored by a fit that left it out."""

    target: Target
    scores: Floats
    graph_alone: Floats | None = None  # the scores without the attributes, if there are any
    degrees: Floats | None = None  # those that the nodes had when they were scored, if not today's
    since: float | None = None  # They are the labels from this time on, each predicted from earlier ones.

    def take(self, selection: Ints | Mask) -> "HeldOut":
        alone, degrees = (
            None if each is None else each[selection] for each in (self.graph_alone, self.degrees)
        )
        return HeldOut(self.target.take(selection), self.scores[selection], alone, degrees, self.since)


@dataclass(frozen=True)
class Fit:
    scores: Floats  # nodes x the target's columns
    step_weights: Floats | None = None  # classes x steps
    walked: Target | None = None  # the known nodes that the walk started from, if not all
    outliers: Ints | None = None  # the rows whose labels were judged wrong
    held_out: HeldOut | None = None  # if the method has them anyway
    rounded: Floats | None = None  # what picks a row's class, if not its scores
    stack: Stack | None = None  # the evidence that was weighed, if the method weighs any

    @property
    def deciding(self) -> Floats:
        return self.scores if self.rounded is None else self.rounded
