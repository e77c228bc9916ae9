"""Labels as targets: one class a node, or a set of them."""

from collections.abc import Mapping
from dataclasses import dataclass
from typing import ClassVar, Self

import numpy as np

from suffuse.engine.arrays import Floats, Ints, Mask
from suffuse.errors import InputError
from suffuse.targets.base import Target
from suffuse.targets.confidence import Confidence, OneClass, SeveralClasses
from suffuse.targets.softmax import SoftmaxLoss

_ROUNDING = 0.011  # Three shares of 0.33 are meant to sum to 1.


@dataclass(frozen=True, eq=False)
class Classes(Target):
    """One class a node. `values` marks it, among a column for each class."""

    confidence: ClassVar[type[Confidence]] = OneClass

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

    @property
    def class_sizes(self) -> Ints:
        return np.bincount(np.flatnonzero(self.values) % max(1, self.n_classes), minlength=self.n_classes)

    @property
    def strata(self) -> Ints:
        """A row with several classes goes by its rarest."""
        return self.values[:, np.argsort(self.class_sizes, kind="stable")].argmax(axis=1)

    @property
    def in_company(self) -> Mask:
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
    confidence = SeveralClasses

    def rate_factors(self, rates: Mapping[int, float]) -> Floats:
        """What each class's odds are multiplied by."""
        shown, true = self._shares(rates)
        return true / (1 - true) * (1 - shown) / shown

    def row_weights(self, factors: Floats | None) -> Floats:
        return np.ones(len(self))
