"""Columns that give the labels away."""

from collections.abc import Iterable

import numpy as np

from suffuse.engine.arrays import Floats, Mask
from suffuse.errors import show

_LEAST_LABELS = 10  # With fewer, a column may match them by chance.
_MOST_LABELS = 5000  # More would only slow the check.
# A column is suspect if it makes fewer errors than both these shares: of all labels, and of a blind guess's.
_ERROR, _RELATIVE_ERROR = 0.03, 0.1


def _error_of(values: Floats, truth: Mask) -> float:
    """Of giving each row the label of the row with the nearest value."""
    order = np.argsort(values, kind="stable")
    gaps = np.diff(values[order], prepend=-np.inf, append=np.inf)
    nearest = order[np.arange(len(order)) + np.where(gaps[1:] < gaps[:-1], 1, -1)]
    return float(1 - (truth[order] & truth[nearest]).any(axis=1).mean())


def _suspect_error(values: Floats, truth: Mask) -> float:
    """The error if it is suspiciously low, and else 1."""
    if len(values) < _LEAST_LABELS:
        return 1.0
    error = _error_of(
        np.nan_to_num(values.astype(np.float64), nan=-1e300, posinf=1e300, neginf=-1e300), truth
    )
    return error if error < min(_ERROR, _RELATIVE_ERROR * (1 - truth.mean(axis=0).max())) else 1.0


def leaks_in(columns: Iterable[tuple[str, Floats]], truth: Mask) -> dict[str, str]:
    """A sentence on each suspect column. Each column has a number for each labelled row."""
    found = {}
    # Rows are shuffled, since their order may follow the labels.
    sample = np.random.default_rng(0).permutation(len(truth))[:_MOST_LABELS]
    for name, values in columns if len(truth) >= _LEAST_LABELS else ():
        # The gaps count as a value, and are then left out: newer labels may be missing from a copy of the column.
        filled = sample[~np.isnan(values[sample])]
        errors = [
            _suspect_error(values[rows], truth[rows])
            for rows in (sample, filled)
            if 2 * len(rows) >= len(sample)
        ]
        if (error := min(errors)) < 1:
            found[name] = (
                f"Attribute {show(name)} alone predicts {1 - error:.0%} of the labels, so it is probably the label "
                "under another name."
            )
    return found
