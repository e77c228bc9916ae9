"""Numbers as a target. They walk beside a column of ones, and the ratio of the two is a mean of the values nearby."""

from dataclasses import dataclass, replace
from typing import Self

import numpy as np

from suffuse.dataset.target import Loss, Target, Weights
from suffuse.engine.arrays import Floats, Ints, Mask, rank_shares

_SHRINKAGE = 0.1  # of a mixed walk's density: where less arrives, the mean nearby fades to the overall one
_STRATA = 10
_MEAN_ROUNDS, _POWER = 12, 1.5
_MOST_DEVIATIONS = 6.0  # beyond the known logarithms; no prediction may overflow


@dataclass(frozen=True)
class Scale:
    """From the user's units to standard ones, and back."""

    offset: float | None  # It is added before a logarithm is taken, if one is.
    centre: float
    spread: float

    @classmethod
    def fit(cls, values: Floats, offset: float | None) -> "Scale":
        plain = cls(offset, 0.0, 1.0).standardised(values)
        # The squares of very large or small values would leave the range of floats.
        size = np.abs(plain).max() or 1
        return cls(offset, float((plain / size).mean() * size), float((plain / size).std() * size) or 1.0)

    def standardised(self, values: Floats) -> Floats:
        return ((values if self.offset is None else np.log(values + self.offset)) - self.centre) / self.spread

    def restored(self, scores: Floats) -> Floats:
        plain = scores.astype(np.float64) * self.spread + self.centre
        if self.offset is None:
            return plain
        return np.maximum(
            np.exp(plain.clip(max=self.centre + 2 * _MOST_DEVIATIONS * self.spread)) - self.offset, 0
        )


@dataclass(frozen=True, eq=False)
class SquaredLoss(Loss):
    level: float  # the density that the known nodes' walk has once it has mixed

    hedges = False

    def nearby(self, densities: Floats) -> Floats:
        return densities[:, :1] / (densities[:, 1:] + np.float32(_SHRINKAGE * self.level))

    def of_diffusion(self, nearby: Floats, gain: float) -> list[Floats]:
        return [nearby]

    def constant(self) -> Floats:
        return np.zeros(1)

    def derivatives(self, totals: Floats, truth: Floats) -> tuple[Floats, Floats]:
        return totals - truth, np.ones(totals.shape)

    def signals(self, predicted: Floats) -> list[Floats]:
        return [predicted]

    def fit(self, signals: Floats, truth: Floats, start: Floats, ridge: Floats) -> Weights:
        design, residuals = signals[:, :, 0].T, truth[:, 0] - start @ signals[:, :, 0]
        noise = np.mean(residuals**2) + 1e-6
        responses = np.linalg.solve(design.T @ design + np.diag(noise * ridge), design.T).T
        move = residuals @ responses
        errors = (residuals - design @ move) / (1 - np.einsum("rf,rf->r", design, responses))
        return Weights(start + move, start + move - responses * errors[:, None])

    def log_likelihoods(self, totals: Floats, truth: Floats) -> Floats:
        return -((totals - truth)[:, 0] ** 2) / 2

    def scores(self, totals: Floats) -> Floats:
        return np.where(totals == 0, np.float32(1e-30), totals)


@dataclass(frozen=True, eq=False)
class Numbers(Target):
    """`values` has one column, in standard units."""

    given: Floats  # in the user's units
    scale: Scale
    level: float  # see `SquaredLoss`

    def on_scale(self, scale: Scale) -> Self:
        return replace(self, values=scale.standardised(self.given)[:, None], scale=scale)

    @property
    def sent(self) -> Floats:
        return np.hstack([self.values, np.ones((len(self), 1))])

    @property
    def counted(self) -> Mask:
        return np.ones((len(self), 2), bool)

    @property
    def strata(self) -> Ints:
        return (rank_shares(self.given, np.sort(self.given)) * _STRATA).astype(np.int64)

    @property
    def diffusion_mass(self) -> float:
        return max(1, len(self))

    def loss(self) -> SquaredLoss:
        return SquaredLoss(self.level)

    def errors(self, scores: Floats) -> Floats:
        return np.abs(scores - self.values)[:, 0]


@dataclass(frozen=True)
class Means:
    """From a predicted logarithm to the mean of the values that go with it, which lies above their median."""

    slope: float
    level: float
    highest: float  # of the scores that it was fitted on

    @classmethod
    def fit(cls, scores: Floats, known: Numbers) -> "Means":
        """By scoring steps, for a variance that grows as a power of the mean."""
        values, slope = known.given / known.given.max(), known.scale.spread
        centred = scores - scores.mean()
        means = np.exp(slope * centred)
        for _ in range(_MEAN_ROUNDS):
            weights = means ** (1 - _POWER)
            means *= (values @ weights) / (means @ weights)
            lever = centred - np.average(centred, weights=means * weights)
            step = lever @ ((values - means) * weights) / (lever**2 @ (means * weights) + 1e-12)
            moved = float(np.clip(slope + np.clip(step, -1, 1), 0, 2 * known.scale.spread))
            means, slope = means * np.exp((moved - slope) * lever), moved
        # Beyond the scores of the top tenth, a mean would pass the greatest of the values that go with them.
        top = known.given[scores >= np.quantile(scores, 0.9)].max()
        ceiling = top if top > known.given.mean() else known.given.max()
        capped = np.minimum(means * known.given.max(), ceiling)
        highest = float(scores[capped == capped.max()].min() if slope else scores.max())
        unscaled = np.exp(slope * np.minimum(scores, highest)).mean()
        return cls(slope, float(np.log(known.given.mean() / unscaled)), highest)

    def of(self, scores: Floats) -> Floats:
        return np.exp(self.level + self.slope * np.minimum(scores.astype(np.float64), self.highest))
