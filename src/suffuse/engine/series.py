"""PageRank and the heat kernel as series in the walk."""

from collections.abc import Iterator
from dataclasses import dataclass

import numpy as np

from suffuse.engine.arrays import Floats
from suffuse.engine.walk import AnyBlock, Walk
from suffuse.errors import InputError
from suffuse.progress import track

MAX_TERMS = 1_000_000  # More would run for hours on any graph worth the name.


def _term_range(count: float) -> Floats:
    if count > MAX_TERMS:
        raise InputError(f"This diffusion needs over {MAX_TERMS:,} steps. Lower the damping or the time.")
    return np.arange(int(count) + 2, dtype=np.float64)


def _without_tail(coefficients: Floats, tolerance: float) -> Floats:
    tails = np.cumsum(coefficients[::-1])[::-1]
    return coefficients[: max(2, np.count_nonzero(tails > tolerance / 2))]


@dataclass(frozen=True)
class PageRank:
    """(1 - damping) (I - damping H)^-1. Each series leaves out coefficients that sum to under `tolerance`."""

    damping: float

    def log_powers(self, steps: Floats) -> Floats:
        return np.log1p(-self.damping) + steps * np.log(self.damping)

    def powers(self, tolerance: float) -> Floats:
        return np.exp(self.log_powers(_term_range(np.log(tolerance) / np.log(self.damping))))

    def chebyshev(self, tolerance: float) -> Floats:
        root = np.sqrt(1 - self.damping**2)
        ratio = self.damping / (1 + root)
        steps = _term_range(np.log(tolerance / 2) / np.log(ratio))
        return (1 - self.damping) / root * ratio**steps * np.where(steps > 0, 2, 1)


@dataclass(frozen=True)
class Heat:
    """exp(-time (I - H))."""

    time: float

    def log_powers(self, steps: Floats) -> Floats:
        from scipy.special import gammaln

        return steps * np.log(self.time) - gammaln(steps + 1) - self.time

    def powers(self, tolerance: float) -> Floats:
        steps = _term_range(self.time + self._spread(tolerance))
        return _without_tail(np.exp(self.log_powers(steps)), tolerance)

    def chebyshev(self, tolerance: float) -> Floats:
        from scipy.special import ive

        steps = _term_range(self._spread(tolerance))
        return _without_tail(ive(steps, self.time) * np.where(steps > 0, 2, 1), tolerance)

    def _spread(self, tolerance: float) -> float:
        # Bernstein's inequality, for the Poisson and the Skellam tail alike.
        exponent = np.log(4 / tolerance)
        return float(np.sqrt(2 * self.time * exponent) + exponent)


Profile = PageRank | Heat


def truncated_weights(profile: Profile, steps: int) -> Floats:
    """The profile's weights on steps 1 to `steps`, scaled to sum 1."""
    logs = profile.log_powers(np.arange(1.0, steps + 1))
    weights = np.exp(logs - logs.max())
    return weights / weights.sum()


def chebyshev_terms(
    operator: Walk, block: AnyBlock, coefficients: Floats, total: AnyBlock | None = None
) -> Iterator[AnyBlock]:
    """Yield T_k(walk) block for k = 0, 1, ..., adding each, times its coefficient, to `total`.

    `block` is overwritten, and so is each yielded block two terms later.
    """
    if total is not None:
        operator.accumulate(total, block, coefficients[0])
    yield block
    previous = operator.empty(block.shape[1])
    for degree in track(range(1, len(coefficients)), "Walking"):
        gain, recall = (1, 0) if degree == 1 else (2, -1)
        share = 0.0 if total is None else coefficients[degree]
        operator.step(block, previous, gain=gain, recall=recall, total=total, share=share)
        block, previous = previous, block
        yield block


def chebyshev_sum(operator: Walk, block: AnyBlock, coefficients: Floats) -> AnyBlock:
    total = operator.zeros(block.shape[1])
    for _ in chebyshev_terms(operator, block, coefficients, total):
        pass
    return total
