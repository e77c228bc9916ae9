"""A logistic correction that turns a share of the scores into a chance, learnt on held-out labels."""

from dataclasses import dataclass

import numpy as np

from suffuse.engine.arrays import Floats, Mask
from suffuse.engine.solvers.logistic import fit_logistic

# More trusts the raw share longer; less overfits few labels. See `accuracy.py calibration` and `bias.py honesty`.
RIDGE = 2.0


def logit(chances: Floats) -> Floats:
    clipped = np.clip(chances, 1e-3, 1 - 1e-3)
    return np.log(clipped / (1 - clipped))


@dataclass(frozen=True, eq=False)
class Calibration:
    """A logistic regression that starts from its first feature, and does not extrapolate."""

    low: Floats
    high: Floats
    slopes: Floats
    intercept: float

    @classmethod
    def fit(cls, features: list[Floats], right: Mask, ridge: float) -> "Calibration":
        """With no rows to learn from, the first feature stands."""
        first = np.eye(len(features))[0]
        if not right.size:
            return cls(np.full(len(first), -np.inf), np.full(len(first), np.inf), first, 0.0)
        flat = np.column_stack([each.ravel() for each in np.broadcast_arrays(*features)]).astype(np.float64)
        centre, spread = flat.mean(axis=0), flat.std(axis=0) + 0.05
        # A wide intercept column leaves the overall accuracy almost free of the ridge.
        design = np.column_stack([(flat - centre) / spread, np.full(len(flat), np.sqrt(2 * ridge))])
        weights = fit_logistic(design, right.ravel().astype(np.float64), flat[:, 0], ridge)
        slopes = weights[:-1] / spread
        intercept = float(np.sqrt(2 * ridge) * weights[-1] - slopes @ centre)
        return cls(flat.min(axis=0), flat.max(axis=0), slopes + first, intercept)

    def logits(self, features: list[Floats]) -> Floats:
        logits = np.full(features[0].shape, self.intercept)
        for feature, low, high, slope in zip(features, self.low, self.high, self.slopes, strict=True):
            logits += slope * np.clip(feature, low, high)
        return logits
