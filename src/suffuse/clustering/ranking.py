"""PageRank and heat scores from seeds, to a guaranteed error in the 1-norm."""

import numpy as np

from suffuse.engine.arrays import Floats
from suffuse.engine.operator import Operator, Seeds
from suffuse.engine.series import Profile, chebyshev_sum
from suffuse.progress import track


def _follow_arcs(operator: Operator, seeds: Seeds, weights: Floats) -> Floats:
    """The power series, in which a node with no way out sends its mass back to the seeds."""
    dead_ends = np.flatnonzero(operator.degrees == 0)
    degrees = np.where(operator.degrees > 0, operator.degrees, 1)
    pulling = Operator(operator.adjacency.transposed(), precise=True, degrees=degrees)
    start, block, spare, total = pulling.seed(seeds), pulling.seed(seeds), pulling.empty(1), pulling.zeros(1)
    for weight in track(weights.tolist(), "Walking"):
        pulling.accumulate(total, block, weight)
        pulling.step(block, spare)
        pulling.accumulate(spare, start, pulling.gather(block, dead_ends, 1).sum())
        block, spare = spare, block
    return pulling.masses(total, 1)


def rank_from_seeds(
    operator: Operator, seeds: Seeds, profile: Profile, *, tolerance: float, directed: bool
) -> Floats:
    """One column of scores."""
    degrees = operator.degrees_of(seeds.rows)
    if directed or not degrees.all():
        return _follow_arcs(operator, seeds, profile.powers(tolerance))
    # No Chebyshev term is longer than the seed in the D^-1 norm, which bounds the 1-norm over sqrt(volume).
    amplification = np.sqrt(operator.volume * (seeds.masses**2 / degrees).sum())
    operator = operator.in_float64()
    total = chebyshev_sum(operator, operator.seed(seeds), profile.chebyshev(tolerance / amplification))
    return operator.masses(total, 1, signed=False)
