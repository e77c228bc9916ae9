"""A method's scores on labels that it did not see, and the choice of its parameters by them."""

from collections.abc import Collection, Sequence
from dataclasses import replace
from itertools import product

import numpy as np

from suffuse.inputs.dataset import Dataset
from suffuse.labels.metrics import hits_by_row
from suffuse.learn.fits import HeldOut
from suffuse.learn.folds import Folds
from suffuse.learn.methods.base import Method
from suffuse.learn.plan import ENOUGH_HELD_OUT, fold_count


def cross_validate(data: Dataset, candidates: Sequence[Method]) -> list[HeldOut]:
    """Hold out fold after fold, until enough labels have been. A class's only label is never held out."""
    target = data.target
    folds = Folds.deal(target.strata, fold_count(data), data.random())
    folds = folds.among(target.in_company).until(ENOUGH_HELD_OUT)
    scores = np.zeros((len(candidates), folds.held.sum(), target.n_walked))
    for held in folds:
        scores[:, held[folds.held]] = candidates[0].score_rows(
            data.take(~held), target.rows[held], candidates
        )
    return [HeldOut(target.take(folds.held), each) for each in scores]


def tuned(data: Dataset, default: Method, fixed: Collection[str]) -> tuple[Method, HeldOut]:
    """Search the grid of the parameters that are not `fixed`. A default yields only to a gain of a standard error."""
    grid = {name: values for name, values in default.grid.items() if name not in fixed}
    others = (replace(default, **dict(zip(grid, values, strict=True))) for values in product(*grid.values()))
    candidates = list(dict.fromkeys([default, *others]))
    results = cross_validate(data, candidates)
    hits = np.array(
        [hits_by_row(each.scores, each.target.values) * each.scores.any(axis=1) for each in results]
    )
    gains = hits - hits[0]
    best = int((gains.sum(axis=1) - np.sqrt((gains**2).sum(axis=1))).argmax())
    return candidates[best], results[best]
