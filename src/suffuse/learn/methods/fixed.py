"""Personalised PageRank and the heat kernel, from each class's labels.

Without `steps` they are the limits, by Chebyshev series. With `steps` they are steps 1 to `steps` of
the power series, scaled to sum 1.
"""

from abc import abstractmethod
from collections.abc import Sequence
from dataclasses import dataclass
from typing import ClassVar, Self

import numpy as np

from suffuse.dataset.dataset import Dataset
from suffuse.engine.arrays import Floats, Ints
from suffuse.engine.memory import joined_tiles
from suffuse.engine.operator import Seeds
from suffuse.engine.series import Heat, PageRank, Profile, chebyshev_sum, chebyshev_terms, truncated_weights
from suffuse.engine.walk import Walk
from suffuse.errors import check_count, check_range
from suffuse.learn.landings import MIXING_BLOCKS, Landings, mix_steps
from suffuse.learn.methods.method import MAX_STEPS, Fit, Method

DAMPINGS = (0.3, 0.5, 0.7, 0.85, 0.9, 0.95, 0.98, 0.99)  # for tuning: mean walks of under 1 to 100 steps
_TOLERANCE = 1e-7  # A longer series is lost in the rounding of float32.
_FLOAT32_TERMS = 200  # The recurrence's rounding error grows with the square of its length.


def _precise_enough(walk: Walk, coefficients: Floats) -> Walk:
    return walk.in_float64() if len(coefficients) > _FLOAT32_TERMS else walk


@dataclass(frozen=True)
class FixedDiffusion(Method):
    steps: int | None = None

    on_cluster = tiled = True
    cell_bytes = 16

    def __post_init__(self) -> None:
        if self.steps is not None:
            check_count("steps", self.steps, most=MAX_STEPS)

    @abstractmethod
    def profile(self) -> Profile: ...

    def _step_weights(self, steps: int, data: Dataset) -> Floats:
        return np.tile(truncated_weights(self.profile(), steps), (data.labelled.n_classes, 1))

    def fit(self, data: Dataset) -> Fit:
        if self.steps is not None:
            weights = self._step_weights(self.steps, data)
            return Fit(mix_steps(data.walk, data.labelled.seeds(), weights), weights)
        coefficients = self.profile().chebyshev(_TOLERANCE)
        walk = _precise_enough(data.walk, coefficients)

        def diffuse(tile: slice) -> Floats:
            seeds = data.labelled.seeds().tile(tile)
            total = chebyshev_sum(walk, walk.seed(seeds), coefficients)
            return walk.masses(total, seeds.n_columns, signed=False)

        return Fit(joined_tiles(walk.tiles(data.labelled.n_classes, MIXING_BLOCKS), diffuse))

    @classmethod
    def score_rows(cls, data: Dataset, rows: Ints, candidates: Sequence[Self]) -> list[Floats]:
        if (steps := candidates[0].steps) is not None:
            landings = Landings(data.walk, data.labelled.seeds(), steps, rows)
            return [landings.mix_watched(each._step_weights(steps, data)) for each in candidates]
        series = [each.profile().chebyshev(_TOLERANCE) for each in candidates]
        longest = max(series, key=len)
        walk = _precise_enough(data.walk, longest)
        totals = [np.zeros((len(rows), data.labelled.n_classes)) for _ in candidates]

        def add_terms(tile: slice) -> None:
            seeds = data.labelled.seeds().tile(tile)
            for degree, block in enumerate(chebyshev_terms(walk, walk.seed(seeds), longest)):
                densities = walk.gather(block, rows, seeds.n_columns)
                for total, coefficients in zip(totals, series, strict=True):
                    total[:, tile] += coefficients[degree] * densities if degree < len(coefficients) else 0

        for tile in walk.tiles(data.labelled.n_classes, 2):
            add_terms(tile)
        return [np.maximum(total, 0) * walk.degrees_of(rows)[:, None] for total in totals]

    def densities_from(self, data: Dataset, fit: Fit, start: Seeds) -> Floats:
        if self.steps is not None:
            return super().densities_from(data, fit, start)
        walk = data.walk.in_float64()
        total = chebyshev_sum(walk, walk.seed(start), self.profile().chebyshev(1e-12))
        return np.maximum(walk.gather(total, data.labelled.rows, 1), 0)


@dataclass(frozen=True)
class Ppr(FixedDiffusion):
    damping: float = 0.98  # the AdaDIF paper's choice for its baseline

    name = "ppr"
    grid: ClassVar = {"damping": DAMPINGS}

    def __post_init__(self) -> None:
        super().__post_init__()
        check_range("damping", self.damping, 0, 1)

    def profile(self) -> Profile:
        return PageRank(self.damping)


@dataclass(frozen=True)
class HeatKernel(FixedDiffusion):
    time: float = 5.0

    name = "heat"
    grid: ClassVar = {"time": (1.0, 2.0, 3.0, 5.0, 10.0, 15.0, 20.0, 40.0)}

    def __post_init__(self) -> None:
        super().__post_init__()
        check_range("time", self.time, 0, 1e9)

    def profile(self) -> Profile:
        return Heat(self.time)
