"""What is known of some nodes, and how predictions of it are scored."""

from abc import ABC, abstractmethod
from collections.abc import Sequence
from dataclasses import dataclass, field, fields, replace
from typing import ClassVar, NamedTuple, Self

import numpy as np

from suffuse.engine.arrays import Array, Floats, Ints, Mask
from suffuse.engine.operator import Seeds

_DENSE = 8  # Where so few rows lie between those that are asked for, a table is faster than a search.


class Weights(NamedTuple):
    """One weight for each signal."""

    fitted: Floats
    left_out: Floats  # rows x signals: the weights that would have been fitted without each row

    def towards(self, other: "Weights", share: float) -> "Weights":
        return Weights(*(own + share * (theirs - own) for own, theirs in zip(self, other, strict=True)))


@dataclass(frozen=True, eq=False)
class Loss(ABC):
    """How sources read the walks, and how their weighted sum is scored. It is saved with the model."""

    hedges: ClassVar[bool] = (
        True  # The plain diffusion is a good answer, so a fit must beat it clearly to count.
    )

    def gathered(self, signals: Sequence[Floats], shape: tuple[int, ...]) -> Floats:
        """As one array of signals by rows by columns, for weighing."""
        return np.array([np.broadcast_to(each, shape) for each in signals], np.float64)

    @abstractmethod
    def nearby(self, densities: Floats) -> Floats:
        """What a walk's densities say of the target."""

    @abstractmethod
    def of_diffusion(self, nearby: Floats, gain: float) -> list[Floats]:
        """The signals of the walk that the weights start from. The first alone gives that walk's own answer."""

    @abstractmethod
    def constant(self) -> Floats:
        """The signal that is the same at every node."""

    @abstractmethod
    def derivatives(self, totals: Floats, truth: Floats) -> tuple[Floats, Floats]:
        """The loss's first and second, by each of the totals."""

    @abstractmethod
    def signals(self, predicted: Floats) -> list[Floats]:
        """A regression's predictions as signals to be weighed."""

    @abstractmethod
    def fit(self, signals: Floats, truth: Floats, start: Floats, ridge: Floats) -> Weights:
        """For signals by rows by columns. The `ridge` pulls the weights towards `start`."""

    @abstractmethod
    def log_likelihoods(self, totals: Floats, truth: Floats) -> Floats:
        """Of each row, from the weighted sum of its signals."""

    @abstractmethod
    def scores(self, totals: Floats) -> Floats:
        """What a node's weighted sum says of it. No row is all zeros, for that marks a node without a score."""


@dataclass(frozen=True, eq=False)
class Target(ABC):
    """Known rows, and their values. A subclass owns the seeds of the walk, the loss and the calibration."""

    rows: Ints  # rising
    values: Array  # rows x columns
    times: Floats | None = field(default=None, kw_only=True)  # when each became known

    is_checked: Mask | None = field(default=None, kw_only=True)  # drawn at random, if any row was

    exclusive: ClassVar[bool] = True  # A node has one answer, and not a set of them.

    def __len__(self) -> int:
        return len(self.rows)

    @property
    def checked(self) -> Mask:
        return np.zeros(len(self), bool) if self.is_checked is None else self.is_checked

    def locate(self, rows: Ints) -> tuple[Mask, Ints]:
        """Which of these rows are known, and where each of those is among ours."""
        if len(rows) > len(self) > 0 and (last := self.rows[-1]) < _DENSE * len(rows):
            table = np.repeat(np.arange(len(self)), np.diff(self.rows, prepend=-1))
            positions = table[np.clip(rows, 0, last)]
        else:
            positions = np.searchsorted(self.rows, rows).clip(max=len(self) - 1)
        return self.rows[positions] == rows if len(self) else np.zeros(len(rows), bool), positions

    def take(self, selection: Ints | Mask) -> Self:
        own = ((each.name, getattr(self, each.name)) for each in fields(self))
        by_row = {name: each[selection] for name, each in own if isinstance(each, np.ndarray)}
        return replace(self, **by_row)

    @property
    @abstractmethod
    def sent(self) -> Array:
        """Rows by columns: what each row sends into the walk, before it is divided by its column's count."""

    @property
    @abstractmethod
    def counted(self) -> Mask:
        """Rows by columns: the rows that share each column's unit of mass."""

    @property
    @abstractmethod
    def strata(self) -> Ints:
        """Groups of rows that every fold should get its share of."""

    @property
    def can_hold_out(self) -> Mask:
        """The rows that others can speak for, and so can be held out."""
        return np.ones(len(self), bool)

    @abstractmethod
    def loss(self) -> Loss: ...

    @abstractmethod
    def errors(self, scores: Floats) -> Floats:
        """How far each row's scores are off. A wild guess is off by about 1."""

    @property
    def diffusion_mass(self) -> float:
        """What a diffusion is multiplied by before its densities are read."""
        return 1.0

    @property
    def n_walked(self) -> int:
        """The count of columns that walk."""
        return self.counted.shape[1]

    def seeds(self) -> Seeds:
        return Seeds.means(self.rows, self.sent, self.counted)
