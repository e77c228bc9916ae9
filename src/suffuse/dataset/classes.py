"""Labels as targets: one class a node, or a set of them. Their loss is one softmax, whose weights all classes share."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from functools import cached_property
from typing import Self

import numpy as np

from suffuse.dataset.target import Loss, Target, Weights
from suffuse.engine.arrays import Floats, Ints, Mask, row_shares
from suffuse.engine.fitting.logistic import fit_softmax, softmax
from suffuse.errors import InputError

_SHARE_FLOOR = 1e-3  # of an even share; it bounds what a class that was not reached can lose
_ROUNDING = 0.011  # Three shares of 0.33 are meant to sum to 1.


@dataclass(frozen=True, eq=False)
class SoftmaxLoss(Loss):
    sizes: Floats  # each class's count of labels

    @property
    def prior(self) -> Floats:
        return (self.sizes + 0.5) / (self.sizes + 0.5).sum()

    @property
    def present(self) -> Mask:
        return self.sizes > 0

    def gathered(self, signals: Sequence[Floats], shape: tuple[int, ...]) -> Floats:
        """Only differences between classes count, and what they share would drown those in float32."""
        found = np.empty((len(signals), *shape), np.float32)
        for own, signal in zip(found, signals, strict=True):
            np.subtract(signal, signal[..., :1], out=own)
        return found

    def nearby(self, densities: Floats) -> Floats:
        return row_shares(densities)

    def of_diffusion(self, nearby: Floats, gain: float) -> list[Floats]:
        return [np.log(nearby + _SHARE_FLOOR / nearby.shape[1]), nearby * gain]

    def constant(self) -> Floats:
        return np.log(self.prior)

    def derivatives(self, totals: Floats, truth: Floats) -> tuple[Floats, Floats]:
        chances = softmax(totals)
        # Every class moves at once, so half a Newton step for each makes a whole one between two.
        return chances - truth, 2 * chances * (1 - chances)

    def signals(self, predicted: Floats) -> list[Floats]:
        """The prediction, which decides among likely classes, and its logarithm, which rules out unlikely ones."""
        return [2 * predicted, np.log(np.maximum(predicted, 0) + 0.3 * self.prior) / 2]

    def fit(self, signals: Floats, truth: Floats, start: Floats, ridge: Floats) -> Weights:
        found = fit_softmax(signals, truth, start, ridge)
        return Weights(found.weights, found.left_out)

    def log_likelihoods(self, totals: Floats, truth: Floats) -> Floats:
        return np.einsum("rc,rc->r", truth, np.log(softmax(totals) + 1e-3), dtype=np.float64)

    def scores(self, totals: Floats) -> Floats:
        return softmax(totals if self.present.all() else np.where(self.present, totals, -np.inf))


@dataclass(frozen=True, eq=False)
class Classes(Target):
    """One class a node. `values` marks it, among a column for each class."""

    @classmethod
    def from_pairs(cls, rows: Ints, classes: Ints, n_classes: int) -> Self:
        distinct, positions = np.unique(rows, return_inverse=True)
        indicator = np.zeros((len(distinct), n_classes), bool)
        indicator[positions, classes] = True
        return cls(distinct, indicator)

    @property
    def indicator(self) -> Mask:
        return self.values

    sent = counted = indicator

    @property
    def multi_label(self) -> bool:
        return not self.exclusive

    @property
    def n_classes(self) -> int:
        return self.values.shape[1]

    @cached_property
    def class_sizes(self) -> Ints:
        return np.bincount(np.flatnonzero(self.values) % max(1, self.n_classes), minlength=self.n_classes)

    @property
    def strata(self) -> Ints:
        """A row with several classes goes by its rarest."""
        return self.values[:, np.argsort(self.class_sizes, kind="stable")].argmax(axis=1)

    @property
    def can_hold_out(self) -> Mask:
        return self.values @ (self.class_sizes > 1)

    def loss(self) -> SoftmaxLoss:
        return SoftmaxLoss(self.class_sizes.astype(np.float32))

    def errors(self, scores: Floats) -> Floats:
        return 1.0 - self.values[np.arange(len(self)), scores.argmax(axis=1)]

    def without(self, unwanted: Mask) -> Self:
        """Drop rows, but not those of a class that would vanish."""
        vanishing = ~self.values[~unwanted].any(axis=0)
        return self.take(~unwanted | self.values[:, vanishing].any(axis=1))

    def _shares(self, rates: Mapping[int, float]) -> tuple[Floats, Floats]:
        """Each class's share of the labels; and the same with `rates` put in, which go by class number."""
        shown = (self.class_sizes / len(self)).clip(1e-9, 1 - 1e-9)
        true = shown.copy()
        true[list(rates)] = list(rates.values())
        return shown, true

    def rate_factors(self, rates: Mapping[int, float]) -> Floats:
        """What each class's chance is multiplied by, where its true share differs from its share of the labels."""
        shown, true = self._shares(rates)
        named = np.isin(np.arange(self.n_classes), list(rates))
        total = true[named].sum()
        if named.all() and abs(total - 1) > _ROUNDING:
            raise InputError(
                f"`base_rates` name every class, so they must sum to 1; they sum to {total:.4g}."
            )
        if not named.all():
            if total >= 1:
                raise InputError(
                    f"`base_rates` sum to {total:.4g}, which leaves nothing for the other classes."
                )
            true[~named] *= (1 - total) / true[~named].sum()
        return true / true.sum() / shown

    def row_weights(self, factors: Floats | None) -> Floats:
        """How many nodes each labelled row stands for, relative to the others."""
        return np.ones(len(self)) if factors is None else self.values @ factors


@dataclass(frozen=True, eq=False)
class ClassSets(Classes):
    """Several classes a node."""

    exclusive = False

    def rate_factors(self, rates: Mapping[int, float]) -> Floats:
        """What each class's odds are multiplied by."""
        shown, true = self._shares(rates)
        return true / (1 - true) * (1 - shown) / shown

    def row_weights(self, factors: Floats | None) -> Floats:
        return np.ones(len(self))
