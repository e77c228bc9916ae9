"""PageRank and heat scores from seeds, to a guaranteed error in the 1-norm."""

from typing import Any

import numpy as np

from suffuse.engine.arrays import Floats
from suffuse.engine.walk.operator import Seeds
from suffuse.engine.walk.protocol import DirectedWalk
from suffuse.engine.walk.series import Profile, chebyshev_sum
from suffuse.progress import track


def _follow_arcs(operator: DirectedWalk, seeds: Seeds, weights: Floats) -> Floats:
    """The power series, in which a node with no way out sends its mass back to the seeds."""
    pulling = operator.along_arcs()
    start, block, spare, total = pulling.seed(seeds), pulling.seed(seeds), pulling.empty(1), pulling.zeros(1)
    for weight in track(weights.tolist(), "Walking"):
        pulling.accumulate(total, block, weight)
        pulling.step(block, spare)
        pulling.accumulate(spare, start, operator.stranded(block))
        block, spare = spare, block
    return pulling.masses(total, 1)


def rank_from_seeds(
    operator: DirectedWalk, seeds: Seeds, profile: Profile, *, tolerance: float, directed: bool
) -> Any:
    """One column of scores, as the operator holds masses."""
    degrees = operator.degrees_of(seeds.rows)
    if directed or not degrees.all():
        return _follow_arcs(operator, seeds, profile.powers(tolerance))
    # No Chebyshev term is longer than the seed in the D^-1 norm, which bounds the 1-norm over sqrt(volume).
    amplification = np.sqrt(operator.volume * (seeds.masses**2 / degrees).sum())
    precise = operator.in_float64()
    total = chebyshev_sum(precise, precise.seed(seeds), profile.chebyshev(tolerance / amplification))
    return precise.masses(total, 1, signed=False)
