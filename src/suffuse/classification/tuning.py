"""Choosing a method's parameters by cross-validation."""

from dataclasses import replace
from itertools import product
from typing import Any

import numpy as np

from suffuse.classification.fits import HeldOut
from suffuse.classification.methods import cross_validate
from suffuse.classification.settings import MODES, Settings, parameters_of
from suffuse.engine.walk import Walk
from suffuse.evaluation.labelled import LabelledRows
from suffuse.evaluation.metrics import hits_by_row

_GRIDS: dict[str, tuple[Any, ...]] = {
    "smoothness": (0.1, 1.0, 5.0, 15.0, 50.0, 200.0, 1e3, 1e4, 1e6),
    "mode": MODES,
    "damping": (0.3, 0.5, 0.7, 0.85, 0.9, 0.95, 0.98, 0.99),
    "time": (1.0, 2.0, 3.0, 5.0, 10.0, 15.0, 20.0, 40.0),
}


def tune_settings(
    operator: Walk, labelled: LabelledRows, asked: Settings, seed: int
) -> tuple[Settings, HeldOut]:
    """Search the parameters that `asked` leaves open. A default yields only to a gain of one standard error."""
    if asked.method == "auto":
        tuned, held_out = tune_settings(operator, labelled, asked.as_adadif(), seed)
        return replace(tuned, method="auto", balanced=asked.balanced), held_out
    default = asked.with_defaults(labelled.multi_label)
    free = [name for name in parameters_of(asked.method) if name in _GRIDS and name not in asked.given()]
    grid = product(*(_GRIDS[name] for name in free))
    candidates = list(
        dict.fromkeys(
            [default, *(replace(default, **dict(zip(free, values, strict=True))) for values in grid)]
        )
    )
    results = cross_validate(operator, labelled, candidates, seed)
    hits = np.array(
        [hits_by_row(each.scores, each.labelled.indicator) * each.scores.any(axis=1) for each in results]
    )
    gains = hits - hits[0]
    best = int((gains.sum(axis=1) - np.sqrt((gains**2).sum(axis=1))).argmax())
    return candidates[best], results[best]
