"""When a backtest fits again, and when it takes a new snapshot. No boundary depends on a label that comes after it."""

from collections.abc import Iterator

import numpy as np

from suffuse.engine.arrays import Floats

MOST_PERIODS = 20
_LEAST_LABELS = 15  # in a period, but for the last
# A period ends once the labels have grown by this share. It rises, so that a long test needs few fits.
_FIRST_GROWTH, _RISE = 0.02, 1.15
_SNAPSHOTS = 4  # in a period, about


def _starts(times: Floats, needed: float) -> Iterator[float]:
    """Among rising times: the first, and then each that has `needed` others between the last start and itself."""
    first = 0
    while first < len(times):
        yield float(times[first])
        first = int(np.searchsorted(times, times[min(len(times), first + max(1, int(needed))) - 1], "right"))


def periods(times: Floats, start: float) -> Iterator[tuple[float, float, Floats]]:
    """Each period's start and end, and the moments of its snapshots."""
    ordered = np.sort(times)
    for number in range(MOST_PERIODS):
        known = int(np.searchsorted(ordered, start))
        needed = max(_LEAST_LABELS, known * _FIRST_GROWTH * _RISE**number)
        starts = _starts(ordered[known:], needed)
        if (first := next(starts, None)) is None:
            return
        end = next(starts, np.inf) if number < MOST_PERIODS - 1 else np.inf
        own = ordered[known : np.searchsorted(ordered, end)]
        # Labels often come in batches, and the first few batches are worth a snapshot each.
        distinct, counts = (each[: _SNAPSHOTS + 2] for each in np.unique(own, return_counts=True))
        yield first, end, np.union1d(list(_starts(own, needed / _SNAPSHOTS)), distinct[1:][counts[:-1] > 1])
        start = end
