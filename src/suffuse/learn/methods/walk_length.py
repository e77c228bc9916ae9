"""How far the default needs to walk on a large graph, found from one walk that holds some labels out.

The walk stops once it no longer changes the class of a sample of nodes, or once it has passed its best on the held-out
labels. If it then gets nearly all of those right, no other evidence could gain much, and it is the answer.
"""

from dataclasses import dataclass

import numpy as np

from suffuse.dataset.dataset import Dataset
from suffuse.engine.arrays import Floats, Ints, Mask, nonzero_rows
from suffuse.engine.walk import AnyBlock, mixed_densities, walk_from
from suffuse.learn.folds import Folds
from suffuse.learn.left_out import fold_seeds, own_columns
from suffuse.learn.metrics import hits_by_row

_SAMPLED_NODES = 4000  # enough to see a change of a quarter of a percent
_LEAST_TO_SETTLE = 200  # held-out labels; among fewer, no error would be no proof
# Stricter limits walk further, and looser ones lose accuracy: see `accuracy.py generated`.
_STEADY, _NEGLIGIBLE_ERROR, _CLEAR_CHANGE = 0.0025, 0.005, 0.02
_CLASS_RECALL = 0.9
_ECHO = 0.85  # over the mean degree, the weight of turning back; a whole one overshoots where degrees vary
_LEAST_CONTRAST = 3e-5
_LEAST_STEPS, _LEAST_STEPS_TO_FALL = 3, 6


def _hits(densities: Floats, truth: Mask) -> Ints:
    return hits_by_row(densities, truth) * nonzero_rows(densities)


@dataclass(frozen=True)
class WalkLength:
    densities: Floats  # steps x held-out rows x classes
    best_mix: Floats  # of steps, the one that gets most held-out labels right
    settled: bool  # The last step alone is the answer.
    last: AnyBlock | None  # that step, if one fold walked alone and in one piece


def forward_mixes(steps: int, mean_degree: float) -> Floats:
    """Row k - 1 mixes steps 1 to k into a walk of k steps that seldom turns straight back.

    Turning back only echoes a node's own noise, so on a graph with few short cycles this needs half the steps.
    """
    mixes = np.eye(steps + 1)
    for step in range(2, steps + 1):
        mixes[step] = np.roll(mixes[step - 1], 1) - _ECHO / mean_degree * mixes[step - 2]
    return mixes[1:, 1:]


class _Progress:
    """Of one kind of walk. It sees each step's densities at the held-out rows, and at the sample."""

    def __init__(self, truth: Mask) -> None:
        self._truth = truth
        self._choices: list[Ints] = []
        self.accuracies: list[float] = []
        self.is_steady = False

    @property
    def is_perfect(self) -> bool:
        return self.accuracies[-1] >= 1 - _NEGLIGIBLE_ERROR

    def add(self, densities: Floats) -> None:
        held, sample = np.split(densities, [len(self._truth)])
        hits = _hits(held, self._truth)
        self.accuracies.append(hits.sum() / self._truth.sum())
        choices = np.where(nonzero_rows(sample), sample.argmax(axis=1), -1)
        # Where unlike nodes attract, a step agrees only with the last but one.
        change = min((np.mean(choices != earlier) for earlier in self._choices[-2:]), default=1)
        self._choices.append(choices)
        is_long_enough = len(self._choices) >= _LEAST_STEPS and (choices >= 0).mean() > 0.5
        # A rare class hardly shows in the sample, or in the accuracy. While one is missed, the walk goes on.
        finds_every_class = (hits @ self._truth >= _CLASS_RECALL * self._truth.sum(axis=0)).all()
        self.is_steady = bool(
            is_long_enough and change <= _STEADY and (finds_every_class or not self.is_perfect)
        )


def _has_mixed(densities: Floats) -> bool:
    """Whether the classes now differ by little more than rounding."""
    return bool(np.mean(np.ptp(densities, axis=1) < _LEAST_CONTRAST * densities.max(axis=1)) > 0.5)


class _TwoWalks:
    """Follows the plain walk and the one that does not turn back, both from the plain one's steps."""

    def __init__(self, truth: Mask, numbers: Ints, forward: Floats) -> None:
        self._truth = truth
        self._numbers = np.append(numbers, np.zeros(_SAMPLED_NODES, int))
        self._forward_mixes, self._steps = forward, list[Floats]()
        self._plain, self._forward = _Progress(truth), _Progress(truth)

    @property
    def densities(self) -> Floats:
        return np.stack([each[: len(self._truth)] for each in self._steps])

    @property
    def _can_settle(self) -> bool:
        return len(self._truth) >= _LEAST_TO_SETTLE and self._plain.is_perfect

    @property
    def is_settled(self) -> bool:
        return self._can_settle and self._plain.is_steady

    def is_enough(self, densities: Floats) -> bool:
        own = own_columns(densities, self._numbers, self._truth.shape[1])
        if len(self._steps) >= _LEAST_STEPS and _has_mixed(own):
            return True
        self._steps.append(own)
        steps, plain, forward = len(self._steps), self._plain, self._forward
        plain.add(own)
        forward.add(np.einsum("k,krc->rc", self._forward_mixes[steps - 1, :steps], self._steps))
        lead = forward.accuracies[-1] - plain.accuracies[-1]
        if lead > _CLEAR_CHANGE and 2 * steps >= len(self._forward_mixes):
            return True
        best = np.maximum(plain.accuracies, forward.accuracies)
        has_fallen = steps >= _LEAST_STEPS_TO_FALL and best[-2:].max() < best.max() - _CLEAR_CHANGE
        return plain.is_steady or has_fallen or (forward.is_steady and lead >= 0 and not self._can_settle)

    def best_mix(self) -> Floats:
        densities = self.densities
        singles = np.eye(len(densities))
        forward = self._forward_mixes[: len(densities), : len(densities)]
        # The later one wins a tie, and the walk that does not turn back, if it is the one that has come to rest.
        kinds = [(singles[1:] + singles[:-1])[::-1] / 2, singles[::-1]]
        mixes = np.vstack([forward[::-1], *kinds] if self._forward.is_steady else [*kinds, forward[::-1]])
        return mixes[
            np.argmax([_hits(each, self._truth).sum() for each in np.tensordot(mixes, densities, 1)])
        ]


def choose_walk_length(data: Dataset, folds: Folds, most_steps: int) -> WalkLength:
    walk = data.walk
    held = data.labelled.take(folds.held)
    seeds = fold_seeds(data.target, folds)
    watched = np.append(held.rows, data.random().integers(walk.n_nodes, size=_SAMPLED_NODES))
    forward = forward_mixes(most_steps, walk.n_entries / walk.n_nodes)
    walks = _TwoWalks(held.indicator, folds.numbers[folds.held], forward)
    last = None
    if len(walk.tiles(seeds.n_columns, 2)) == 1:
        for last in walk_from(walk, seeds, most_steps):
            if walks.is_enough(walk.gather(last, watched, seeds.n_columns)):
                break
    else:  # Tiles must each walk all the way, and are judged afterwards.
        any(map(walks.is_enough, mixed_densities(walk, seeds, watched, np.eye(most_steps)[:, :, None])))
    settled = held.exclusive and walks.is_settled
    mix = np.eye(len(walks.densities))[-1] if settled else walks.best_mix()
    return WalkLength(walks.densities, mix, settled, last if settled and folds.count == 1 else None)
