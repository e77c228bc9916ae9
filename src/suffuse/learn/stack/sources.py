"""Sources of evidence. Each turns the features' inputs at some nodes into signals, which the stack weighs."""

from abc import ABC, abstractmethod
from collections.abc import Iterator
from dataclasses import dataclass, field, replace
from functools import reduce
from typing import Any, ClassVar, NamedTuple

import numpy as np

from suffuse.dataset.dataset import Dataset
from suffuse.dataset.target import Loss
from suffuse.engine.arrays import Floats, Ints, nonzero_rows
from suffuse.engine.fitting.logistic import softmax
from suffuse.engine.rows import NodeColumns, Rows
from suffuse.features.attributes import OWN, SMOOTHINGS
from suffuse.features.degrees import BENDS, DEGREE, DEGREES
from suffuse.features.embeddings import JOINT
from suffuse.features.feature import Feature, all_columns, all_inputs
from suffuse.features.walks import CONTRAST, DIFFUSION, LAST_STEPS, PAGERANK, WalkFeature

PRIOR = "class sizes"
_MOST_GAIN = 1e6  # More would amplify the rounding of float32.
NAME_GAIN = 3.0  # from a regression's signal to log odds that no label could calibrate
_LEAST_SPREAD = 0.4  # Flatter shares are amplified, or the stack's ridge would mute them.
# A node's situation picks its row of weights: the walks from known nodes reach it; they do not, but it or the nodes
# round it have attributes; it has attributes and no edge; or nothing is known of it.
REACHED, DESCRIBED, ISOLATED, UNKNOWN = range(4)


@dataclass(frozen=True, eq=False)
class Source(ABC):
    """A subclass's fields are what it learnt: plain data, which a file or a cluster's workers can take."""

    name: str

    # Its name in a saved model, and then its fields, as `stored=attribute` where the two differ.
    stored_as: ClassVar[str]
    is_walk: ClassVar[bool] = False  # Its evidence splits into a share for each known node.
    stands_alone: ClassVar[bool] = False  # It can speak of a node with no edge.

    @property
    def reads(self) -> tuple[str, ...]:
        """The names of its inputs."""
        return (self.name,)

    @property
    def reads_attributes(self) -> bool:
        return any(name in (*SMOOTHINGS, JOINT) for name in self.reads)

    @abstractmethod
    def signals(self, inputs: Rows, loss: Loss) -> list[Floats]:
        """Arrays that broadcast to rows by the target's columns."""


class Evidence(NamedTuple):
    source: Source
    left_out: list[Floats]  # its signals at the held-out rows, none of which saw its own value


@dataclass(frozen=True, eq=False)
class Walked(Source):
    """A mix of steps of the walk from the known nodes."""

    gain: float = 1.0

    stored_as = "Walked name gain"
    is_walk = True

    def signals(self, inputs: Rows, loss: Loss) -> list[Floats]:
        nearby = inputs[self.name]
        return (
            loss.of_diffusion(nearby, self.gain)
            if self.name in (DIFFUSION, LAST_STEPS)
            else [nearby * self.gain]
        )


@dataclass(frozen=True, eq=False)
class Prior(Source):
    stored_as = "Prior name"

    @property
    def reads(self) -> tuple[str, ...]:
        return ()

    def signals(self, inputs: Rows, loss: Loss) -> list[Floats]:
        return [loss.constant()]


@dataclass(frozen=True, eq=False)
class Predicted(Source):
    """A feature that predicts the target by itself."""

    stored_as = "Predicted name"

    def signals(self, inputs: Rows, loss: Loss) -> list[Floats]:
        return loss.signals(inputs[self.name])


@dataclass(frozen=True, eq=False)
class Degrees(Source):
    """Each measure of a node's degree is a signal of its own, for a target of one column."""

    stored_as = "Degrees name"

    @property
    def reads(self) -> tuple[str, ...]:
        return DEGREES, BENDS

    def signals(self, inputs: Rows, loss: Loss) -> list[Floats]:
        return [column[:, None] for name in self.reads for column in inputs[name].T]


def _gain(name: str, nearby: Floats) -> float:
    """On a graph that mixes fast, late steps differ little between classes, but that little is reliable."""
    if not len(nearby) or (nearby.shape[1] == 1 and name != CONTRAST):
        return 1.0
    spread = np.sqrt(nearby.var(axis=1).mean() * nearby.shape[1] if nearby.shape[1] > 1 else nearby.var())
    return float(np.clip(_LEAST_SPREAD / (spread + 1e-9), 1, _MOST_GAIN))


def walk_evidence(feature: WalkFeature, inputs: Rows) -> Iterator[Evidence]:
    for source in (*(Walked(name, _gain(name, inputs[name])) for name in feature.names), Prior(PRIOR)):
        yield Evidence(source, source.signals(inputs, feature.loss))


def with_unlabelled(totals: Floats, signals: list[Floats], loss: Any) -> Floats:
    """Give the classes with no label the odds that one source's `signals` give them against all the other classes."""
    named, present = NAME_GAIN * signals[0], loss.present
    if not present.any():
        return named
    ours, theirs = (np.logaddexp.reduce(each[:, present], axis=1, keepdims=True) for each in (totals, named))
    return np.where(present, totals, named - theirs + ours)


def situations(rows: Rows) -> Ints:
    reached = nonzero_rows(rows[DIFFUSION])
    if PAGERANK in rows and not reached.all():
        reached |= nonzero_rows(rows[PAGERANK])
    found = np.where(reached, REACHED, UNKNOWN)
    missed = np.flatnonzero(~reached)
    if OWN in rows:
        described = np.any([nonzero_rows(rows[name][missed]) for name in SMOOTHINGS if name in rows], axis=0)
        found[missed[described]] = np.where(rows[DEGREE][missed[described], 0] > 0, DESCRIBED, ISOLATED)
    return found


@dataclass(frozen=True, eq=False)
class Stack:
    features: tuple[Feature, ...]  # The walks come first.
    sources: tuple[Source, ...]
    weights: dict[str, Floats]  # by source: situations by signals; without attributes, there is one situation
    influence: dict[str, float]  # each source's share in setting the nodes apart
    trust: float  # from 0, for the diffusion alone, to 1
    loss: Loss
    skipped: dict[str, str] = field(default_factory=dict)  # the sources that the plan left out, and why
    by_name: Source | None = None  # It speaks for the classes that have a name and no label.

    @classmethod
    def of_diffusion(cls, walks: WalkFeature) -> "Stack":
        feature = replace(walks, names=(DIFFUSION,))
        return cls(
            (feature,), (Walked(DIFFUSION),), {DIFFUSION: np.eye(1, 2)}, {DIFFUSION: 1.0}, 0.0, walks.loss
        )

    @property
    def walks(self) -> WalkFeature:
        assert isinstance(self.features[0], WalkFeature)
        return self.features[0]

    def totals(self, source: Source, inputs: Rows, situation: Ints) -> Floats:
        """One source's part of the sum."""
        weights = self.weights[source.name].astype(np.float32)
        by_signal = weights[0] if len(weights) == 1 else weights[situation.clip(max=ISOLATED)].T[:, :, None]
        pairs = zip(by_signal, source.signals(inputs, self.loss), strict=True)
        return reduce(np.add, (weight * signal for weight, signal in pairs))

    def sum_of_sources(self, inputs: Rows, situation: Ints) -> Floats:
        totals = reduce(np.add, (self.totals(each, inputs, situation) for each in self.sources))
        if self.by_name is None:
            return totals
        return with_unlabelled(totals, self.by_name.signals(inputs, self.loss), self.loss)

    def scores(self, rows: Rows) -> Floats:
        """From rows of the features' columns. They are zero where nothing is known."""
        inputs = all_inputs(self.features, rows)
        if not self.trust:
            return inputs[DIFFUSION]
        situation = situations(rows)
        scores = (self.loss.scores if self.by_name is None else softmax)(
            self.sum_of_sources(inputs, situation)
        )
        scores[situation == UNKNOWN] = 0
        return scores

    def columns(self, data: Dataset) -> dict[str, NodeColumns]:
        return all_columns(self.features, data)

    def apply(self, data: Dataset) -> Any:
        """The scores of every node."""
        return data.walk.map_rows(self.scores, self.columns(data), data.target.values.shape[1])
