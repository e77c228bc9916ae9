"""Ranges round predicted numbers, by normalised conformal prediction.

The size of a node's error is regressed on its degree and its prediction. Held-out errors, in units of that size, then
give the quantile that covers the share asked for.
"""

from dataclasses import dataclass

import numpy as np

from suffuse.engine.arrays import Floats
from suffuse.engine.ridge import Ridge, fit_ridge

_LEAST_SIZE = 0.3  # of the mean error; a linear fit could promise none at all


def least_values(coverage: float) -> int:
    """Among fewer held-out errors, even the greatest would not cover so much."""
    return max(5, int(np.ceil(coverage / (1 - coverage) - 1e-9)))


def _traits(scores: Floats, degrees: Floats) -> Floats:
    clipped = scores.clip(-3, 3)
    return np.column_stack([np.log1p(degrees), degrees == 0, clipped, np.abs(clipped)]).astype(np.float64) / 3


@dataclass(frozen=True, eq=False)
class Ranges:
    coverage: float
    sizes: Ridge
    least_size: float
    factor: float

    @classmethod
    def fit(cls, scores: Floats, truth: Floats, degrees: Floats, coverage: float) -> "Ranges":
        errors = np.abs(scores - truth)
        sizes, left_out = fit_ridge(_traits(scores, degrees), errors[:, None])
        least = _LEAST_SIZE * float(errors.mean()) + 1e-12
        ratios = np.sort(errors / np.maximum(left_out[:, 0], least))
        # Half a standard error more keeps one unlucky set of few values from falling far short.
        share = coverage + np.sqrt(coverage * (1 - coverage) / len(ratios)) / 2
        return cls(coverage, sizes, least, float(ratios[min(len(ratios) - 1, int(len(ratios) * share))]))

    def half_widths(self, scores: Floats, degrees: Floats) -> Floats:
        return self.factor * np.maximum(self.sizes.predict(_traits(scores, degrees))[:, 0], self.least_size)
