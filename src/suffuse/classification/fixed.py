"""Personalised PageRank and the heat kernel, from each class's labels.

Without `steps` they are the limits, by Chebyshev series. With `steps` they are steps 1 to `steps` of
the power series, scaled to sum 1.
"""

from collections.abc import Sequence

import numpy as np

from suffuse.classification.fits import Fit
from suffuse.classification.landings import MIXING_BLOCKS, Landings, mix_steps
from suffuse.classification.settings import Settings
from suffuse.engine.arrays import Floats, Ints
from suffuse.engine.scratch import joined_tiles
from suffuse.engine.series import Heat, PageRank, Profile, chebyshev_sum, chebyshev_terms, truncated_weights
from suffuse.engine.walk import Walk
from suffuse.evaluation.labelled import LabelledRows

_TOLERANCE = 1e-7
_FLOAT32_TERMS = 200  # The recurrence's rounding error grows with the square of its length.


def profile_of(settings: Settings) -> Profile:
    return PageRank(settings.damping) if settings.damping else Heat(settings.time or 0)


def _step_weights(settings: Settings, steps: int, n_classes: int) -> Floats:
    return np.tile(truncated_weights(profile_of(settings), steps), (n_classes, 1))


def _fit_for(operator: Walk, coefficients: Floats) -> Walk:
    return operator.in_float64() if len(coefficients) > _FLOAT32_TERMS else operator


def fit(operator: Walk, labelled: LabelledRows, settings: Settings, seed: int) -> Fit:
    if settings.steps is not None:
        weights = _step_weights(settings, settings.steps, labelled.n_classes)
        return Fit(mix_steps(operator, labelled.seeds(), weights), weights)
    coefficients = profile_of(settings).chebyshev(_TOLERANCE)
    operator = _fit_for(operator, coefficients)

    def diffuse(tile: slice) -> Floats:
        seeds = labelled.seeds().tile(tile)
        total = chebyshev_sum(operator, operator.seed(seeds), coefficients)
        return operator.masses(total, seeds.n_columns, signed=False)

    return Fit(joined_tiles(operator.tiles(labelled.n_classes, MIXING_BLOCKS), diffuse))


def score_rows(
    operator: Walk, labelled: LabelledRows, rows: Ints, candidates: Sequence[Settings]
) -> list[Floats]:
    """Scores at `rows` for settings that share their `steps`, from one walk."""
    if (steps := candidates[0].steps) is not None:
        landings = Landings(operator, labelled.seeds(), steps, rows)
        return [landings.mix_watched(_step_weights(each, steps, labelled.n_classes)) for each in candidates]
    series = [profile_of(each).chebyshev(_TOLERANCE) for each in candidates]
    longest = max(series, key=len)
    operator = _fit_for(operator, longest)
    totals = [np.zeros((len(rows), labelled.n_classes)) for _ in candidates]

    def add_terms(tile: slice) -> None:
        seeds = labelled.seeds().tile(tile)
        for degree, block in enumerate(chebyshev_terms(operator, operator.seed(seeds), longest)):
            densities = operator.gather(block, rows, seeds.n_columns)
            for total, coefficients in zip(totals, series, strict=True):
                total[:, tile] += coefficients[degree] * densities if degree < len(coefficients) else 0

    for tile in operator.tiles(labelled.n_classes, 2):
        add_terms(tile)
    return [np.maximum(total, 0) * operator.degrees_of(rows)[:, None] for total in totals]
