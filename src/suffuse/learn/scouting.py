"""How far the default needs to walk on a large graph, found from one walk that holds some labels out.

The walk stops once it no longer changes the class of a sample of nodes, or once it has passed its best on the held-out
labels. If it then gets nearly all of those right, no other evidence could gain much, and it is the answer.
"""

from dataclasses import dataclass

import numpy as np

from suffuse.engine.arrays import Floats, Ints, Mask, nonzero_rows
from suffuse.engine.walk.mixing import mixed_densities, walk_from
from suffuse.engine.walk.protocol import AnyBlock
from suffuse.inputs.dataset import Dataset
from suffuse.labels.metrics import hits_by_row
from suffuse.learn.folds import Folds
from suffuse.learn.left_out import fold_seeds, own_columns

_SAMPLED_NODES = 4000  # enough to see a change of a quarter of a percent
_LEAST_TO_SETTLE = 200  # held-out labels; among fewer, no error would be no proof
# Stricter limits walk further, and looser ones lose accuracy: see `accuracy.py generated`.
_STEADY, _NEGLIGIBLE_ERROR, _CLEAR_FALL = 0.0025, 0.005, 0.02
_CLASS_RECALL = 0.9
_LEAST_STEPS, _LEAST_STEPS_TO_FALL = 3, 6


def _hits(densities: Floats, truth: Mask) -> Ints:
    return hits_by_row(densities, truth) * nonzero_rows(densities)


@dataclass(frozen=True)
class Scouted:
    densities: Floats  # steps x held-out rows x classes
    best_mix: Floats  # the step, or the pair of adjacent steps, that gets most held-out labels right
    settled: bool  # The last step alone is the answer.
    last: AnyBlock | None  # that step, if one fold walked alone and in one piece


class _Judge:
    """Sees each step's densities at the held-out rows, and then at the sample."""

    def __init__(self, truth: Mask, numbers: Ints) -> None:
        self._truth, self._numbers = truth, np.append(numbers, np.zeros(_SAMPLED_NODES, int))
        self._choices: list[Ints] = []
        self._accuracies: list[float] = []
        self._steady = False
        self.densities: list[Floats] = []

    def is_enough(self, densities: Floats) -> bool:
        held, sample = np.split(
            own_columns(densities, self._numbers, self._truth.shape[1]), [len(self._truth)]
        )
        self.densities.append(held)
        self._accuracies.append(_hits(held, self._truth).sum() / self._truth.sum())
        choices = np.where(nonzero_rows(sample), sample.argmax(axis=1), -1)
        # Where unlike nodes attract, a step agrees only with the last but one.
        change = min((np.mean(choices != earlier) for earlier in self._choices[-2:]), default=1)
        self._choices.append(choices)
        steps = len(self.densities)
        self._steady = bool(steps >= _LEAST_STEPS and change <= _STEADY and (choices >= 0).mean() > 0.5)
        # A rare class hardly shows in the sample, or in the accuracy. While one is missed, the walk goes on.
        if self._accuracies[-1] >= 1 - _NEGLIGIBLE_ERROR:
            self._steady &= bool(
                (_hits(held, self._truth) @ self._truth >= _CLASS_RECALL * self._truth.sum(axis=0)).all()
            )
        fallen = max(self._accuracies[-2:]) < max(self._accuracies) - _CLEAR_FALL
        return self._steady or (steps >= _LEAST_STEPS_TO_FALL and fallen)

    def is_settled(self) -> bool:
        enough = len(self._truth) >= _LEAST_TO_SETTLE
        return self._steady and enough and self._accuracies[-1] >= 1 - _NEGLIGIBLE_ERROR

    def best_mix(self) -> Floats:
        singles = np.eye(len(self.densities))
        mixes = np.vstack([singles, (singles[1:] + singles[:-1]) / 2])[::-1]  # The later one wins a tie.
        return mixes[
            np.argmax([_hits(each, self._truth).sum() for each in np.tensordot(mixes, self.densities, 1)])
        ]


def scout(data: Dataset, folds: Folds, most_steps: int) -> Scouted:
    walk, held, seeds = data.walk, data.labelled.take(folds.held), fold_seeds(data.target, folds)
    watched = np.append(held.rows, data.random().integers(walk.n_nodes, size=_SAMPLED_NODES))
    judge, last = _Judge(held.indicator, folds.numbers[folds.held]), None
    if len(walk.tiles(seeds.n_columns, 2)) == 1:
        for last in walk_from(walk, seeds, most_steps):
            if judge.is_enough(walk.gather(last, watched, seeds.n_columns)):
                break
    else:  # Tiles must each walk all the way, and are judged afterwards.
        any(map(judge.is_enough, mixed_densities(walk, seeds, watched, np.eye(most_steps)[:, :, None])))
    settled = held.exclusive and judge.is_settled()
    mix = np.eye(len(judge.densities))[-1] if settled else judge.best_mix()
    return Scouted(np.stack(judge.densities), mix, settled, last if settled and folds.count == 1 else None)
