"""The loss of classes: one softmax, with weights that all classes share."""

from dataclasses import dataclass

import numpy as np

from suffuse.engine.arrays import Floats, Mask
from suffuse.engine.rowwise import weighted_shares
from suffuse.engine.solvers.logistic import fit_softmax, softmax
from suffuse.targets.base import Loss, Weights

_SHARE_FLOOR = 1e-3  # of an even share; it bounds what a class that was not reached can lose


@dataclass(frozen=True, eq=False)
class SoftmaxLoss(Loss):
    sizes: Floats  # each class's count of labels

    @property
    def prior(self) -> Floats:
        return (self.sizes + 0.5) / (self.sizes + 0.5).sum()

    @property
    def present(self) -> Mask:
        return self.sizes > 0

    def nearby(self, densities: Floats) -> Floats:
        return weighted_shares(densities)

    def of_diffusion(self, nearby: Floats, gain: float) -> list[Floats]:
        return [np.log(nearby + _SHARE_FLOOR / nearby.shape[1]), nearby * gain]

    def constant(self) -> Floats:
        return np.log(self.prior)

    def derivatives(self, totals: Floats, truth: Floats) -> tuple[Floats, Floats]:
        chances = softmax(totals)
        # Every class moves at once, so half a Newton step for each makes a whole one between two.
        return chances - truth, 2 * chances * (1 - chances)

    def features(self, predicted: Floats) -> list[Floats]:
        """The prediction, which decides among likely classes, and its logarithm, which rules out unlikely ones."""
        return [2 * predicted, np.log(np.maximum(predicted, 0) + 0.3 * self.prior) / 2]

    def fit(self, features: Floats, truth: Floats, start: Floats, ridge: Floats) -> Weights:
        found = fit_softmax(features, truth, start, ridge)
        return Weights(found.weights, found.left_out)

    def log_likelihoods(self, totals: Floats, truth: Floats) -> Floats:
        return np.einsum("rc,rc->r", truth, np.log(softmax(totals) + 1e-3), dtype=np.float64)

    def scores(self, totals: Floats) -> Floats:
        return softmax(totals if self.present.all() else np.where(self.present, totals, -np.inf))
