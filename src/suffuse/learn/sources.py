"""Sources of evidence. Each turns the views' inputs at some nodes into features, which the stack weighs."""

from abc import ABC, abstractmethod
from collections.abc import Iterator
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np

from suffuse.engine.arrays import Floats
from suffuse.engine.walk.rows import Rows
from suffuse.targets.base import Loss
from suffuse.views.walks import DIFFUSION, LAST_STEPS, WalkView

PRIOR = "class sizes"
_MOST_GAIN = 1e6  # More would amplify the rounding of float32.
_LEAST_SPREAD = 0.4  # Flatter shares are amplified, or the stack's ridge would mute them.


@dataclass(frozen=True, eq=False)
class Source(ABC):
    """A subclass's fields are what it learnt: plain data, which a file or a cluster's workers can take."""

    name: str

    @property
    def reads(self) -> tuple[str, ...]:
        """The names of its inputs."""
        return (self.name,)

    @abstractmethod
    def features(self, inputs: Rows, loss: Loss) -> list[Floats]:
        """Arrays that broadcast to rows by the target's columns."""


class Evidence(NamedTuple):
    source: Source
    left_out: list[Floats]  # its features at the held-out rows, none of which saw its own value


@dataclass(frozen=True, eq=False)
class Walked(Source):
    """A mix of steps of the walk from the known nodes."""

    gain: float = 1.0

    def features(self, inputs: Rows, loss: Loss) -> list[Floats]:
        nearby = inputs[self.name]
        return (
            loss.of_diffusion(nearby, self.gain)
            if self.name in (DIFFUSION, LAST_STEPS)
            else [nearby * self.gain]
        )


@dataclass(frozen=True, eq=False)
class Prior(Source):
    @property
    def reads(self) -> tuple[str, ...]:
        return ()

    def features(self, inputs: Rows, loss: Loss) -> list[Floats]:
        return [loss.constant()]


@dataclass(frozen=True, eq=False)
class Predicted(Source):
    """A view that predicts the target by itself."""

    def features(self, inputs: Rows, loss: Loss) -> list[Floats]:
        return loss.features(inputs[self.name])


def _gain(nearby: Floats) -> float:
    """On a graph that mixes fast, late steps differ little between classes, but that little is reliable."""
    if nearby.shape[1] == 1:
        return 1.0
    spread = np.sqrt(nearby.var(axis=1).sum() / max(1, len(nearby)) * nearby.shape[1])
    return float(np.clip(_LEAST_SPREAD / (spread + 1e-9), 1, _MOST_GAIN))


def walk_evidence(view: WalkView, inputs: Rows) -> Iterator[Evidence]:
    for source in (*(Walked(name, _gain(inputs[name])) for name in view.names), Prior(PRIOR)):
        yield Evidence(source, source.features(inputs, view.loss))
