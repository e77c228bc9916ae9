"""Examples of one kind as a target. Nothing is known of the other nodes, so random ones stand for the opposite."""

from dataclasses import dataclass
from typing import Self

import numpy as np

from suffuse.dataset.target import Loss, Target, Weights
from suffuse.engine.arrays import Floats, Ints, Mask
from suffuse.engine.fitting.logistic import fit_softmax, sigmoid

_OTHERS_WEIGHT = 3.0  # of all the random nodes, against all the examples


@dataclass(frozen=True, eq=False)
class RankingLoss(Loss):
    """A logistic regression of being an example. Its scores are log odds, which only order the nodes."""

    def nearby(self, densities: Floats) -> Floats:
        return densities

    def of_diffusion(self, nearby: Floats, gain: float) -> list[Floats]:
        return [nearby]

    def constant(self) -> Floats:
        return np.ones(1, np.float32)

    def derivatives(self, totals: Floats, truth: Floats) -> tuple[Floats, Floats]:
        chances = sigmoid(totals)
        return chances - truth, chances * (1 - chances)

    def signals(self, predicted: Floats) -> list[Floats]:
        return [predicted]

    def fit(self, signals: Floats, truth: Floats, start: Floats, ridge: Floats) -> Weights:
        is_example = truth[:, 0] > 0
        others = ~is_example * _OTHERS_WEIGHT * is_example.sum() / (~is_example).sum()
        both = np.concatenate([signals, np.zeros(signals.shape)], axis=2)
        found = fit_softmax(both, np.column_stack([is_example, others]), start, ridge)
        return Weights(found.weights, found.left_out)

    def log_likelihoods(self, totals: Floats, truth: Floats) -> Floats:
        return (truth * totals - np.logaddexp(0, totals))[:, 0]

    def scores(self, totals: Floats) -> Floats:
        return np.where(totals == 0, np.float32(1e-30), totals)


@dataclass(frozen=True, eq=False)
class Positives(Target):
    """The examples of one set."""

    @classmethod
    def at(cls, rows: Ints) -> Self:
        return cls(rows, np.ones((len(rows), 1), bool))

    @property
    def sent(self) -> Mask:
        return self.values

    counted = sent

    @property
    def strata(self) -> Ints:
        return np.zeros(len(self), np.int64)

    def loss(self) -> RankingLoss:
        return RankingLoss()

    def errors(self, scores: Floats) -> Floats:
        return sigmoid(-scores[:, 0])
