"""The lowest confidence above which the answers are right as often as is asked, by learn then test.

Angelopoulos, Bates, Candès, Jordan and Lei, 2021.
"""

import numpy as np

from suffuse.engine.arrays import Floats, Mask

# The promise is 90% certainty. Half of the doubt is kept back, since the same rows calibrated the confidences.
_DOUBT = 0.05
_NEARLY = 0.9  # The promise has a flat top, and confidences are least reliable at its far end.


def least_confidence(confidence: Floats, right: Mask, precision: float) -> float:
    """Go down a fair sample from the surest, and stop where a one-sided binomial bound first fails.

    The first count to be tested is the least at which the confidences promise nearly the clearest pass. If that
    fails, no confidence is enough, and the result is infinite.
    """
    from scipy.special import bdtr

    order = np.argsort(-confidence, kind="stable")
    ordered = confidence[order]
    counts = 1 + np.flatnonzero(
        np.append(np.diff(ordered) < 0, True)[: len(ordered)]
    )  # A tie is kept or lost whole.
    counts = counts[precision**counts <= _DOUBT]
    if not len(counts):
        return np.inf
    passes = bdtr(np.cumsum(~right[order])[counts - 1], counts, 1 - precision) <= _DOUBT
    promises = (np.cumsum(ordered)[counts - 1] / counts - precision) * np.sqrt(counts)
    start = int((promises >= min(promises.max(), _NEARLY * promises.max())).argmax())
    passed = int(np.append(passes[start:], False).argmin())
    return float(ordered[counts[start + passed - 1] - 1]) if passed else np.inf
