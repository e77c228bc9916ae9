"""The diffusions that are 2-norm minorants of a cut problem. Gleich and Mahoney, 2015.

With S the 0/1 labels, l = S1 and alpha = 1 / damping - 1, the scores are:

    zhou           (L + alpha D)^-1 S, or its approximation by push
    andersen-lang  (L + alpha D)^-1 D S
    joachims       (L + diag(l))^-1 S
    harmonic       labelled rows fixed, and LY = 0 elsewhere (Zhu, Ghahramani and Lafferty, 2003)
"""

from abc import abstractmethod
from dataclasses import dataclass
from typing import ClassVar

import numpy as np

from suffuse.dataset.classes import Classes
from suffuse.dataset.dataset import Dataset
from suffuse.engine.adjacency import Adjacency
from suffuse.engine.arrays import Floats
from suffuse.engine.flow import solve_grounded
from suffuse.engine.push import Sparse, workspace
from suffuse.engine.threads import run_tasks
from suffuse.errors import InputError, check_choice, check_range
from suffuse.learn.methods.fixed import DAMPINGS
from suffuse.learn.methods.method import Fit, Method

ROUNDINGS = ("value", "rank")
_PUSH_SLACK = 0.1  # Without slack, push with rho = 1 never ends; a tenth loosens its bound by as much.


def _zhou_by_push(adjacency: Adjacency, labelled: Classes, damping: float, tau: float) -> Floats:
    scores = np.zeros((adjacency.n_nodes, labelled.n_classes))

    def push(column: int) -> None:
        rows = labelled.rows[labelled.indicator[:, column]]
        with workspace(adjacency) as space:
            found = space.push(
                Sparse(rows, np.full(len(rows), 1 / len(rows))), damping, tau, 1, _PUSH_SLACK
            ).scores
        scores[found.rows, column] = len(rows) * found.values / adjacency.degrees[found.rows]

    run_tasks(push, np.flatnonzero(labelled.class_sizes).tolist())
    return scores * (adjacency.mean_weight / (1 / damping - 1))


def inverse_ranks(scores: Floats) -> Floats:
    """One over each row's rank in its column, largest first; ties share a rank, and zeros stay zero."""
    ranks = np.empty(scores.shape)
    for column, values in enumerate(scores.T.astype(np.float32)):  # The solver's error must not split ties.
        ranks[:, column] = 1 + len(values) - np.searchsorted(np.sort(values), values, "right")
    return np.where(scores > 0, 1 / ranks, 0)


class CutMethod(Method):
    """A subclass says how nodes are tied to the terminals."""

    rounding: str | None

    def __post_init__(self) -> None:
        if self.rounding is not None:
            check_choice("rounding", self.rounding, ROUNDINGS)

    @abstractmethod
    def ties(self, data: Dataset) -> Floats:
        """Each node's tie to the terminals."""

    def pulls(self, data: Dataset) -> Floats:
        """The right-hand side at each labelled row, for each of its classes."""
        return np.full(len(data.labelled), data.operator.adjacency.mean_weight)

    def source_ties(self, data: Dataset) -> Floats:
        """Each labelled row's tie to its own class's source."""
        return self.pulls(data)

    def solve(self, data: Dataset) -> Floats:
        pulls = np.zeros((data.walk.n_nodes, data.labelled.n_classes))
        pulls[data.labelled.rows] = data.labelled.indicator * self.pulls(data)[:, None]
        return solve_grounded(data.operator.adjacency, self.ties(data), pulls)

    def fit(self, data: Dataset) -> Fit:
        scores = self.solve(data)
        return Fit(scores, rounded=inverse_ranks(scores) if self.rounding == "rank" else None)

    def response(self, data: Dataset, row: int) -> Floats:
        """The solution for a unit pull at `row`. By symmetry, it is also that row's response to each other."""
        impulse = np.eye(data.walk.n_nodes, 1, -row)
        return solve_grounded(data.operator.adjacency, self.ties(data), impulse)[:, 0]

    def explain(self, data: Dataset, fit: Fit, row: int) -> Floats:
        return (
            data.labelled.indicator
            * (self.response(data, row)[data.labelled.rows] * self.pulls(data))[:, None]
        )

    def terminal_weights(self, data: Dataset, column: int) -> tuple[Floats, Floats]:
        source = np.zeros(data.walk.n_nodes)
        own = data.labelled.indicator[:, column]
        source[data.labelled.rows[own]] = self.source_ties(data)[own]
        return source, np.subtract(
            self.ties(data), source, out=np.zeros(len(source)), where=np.isfinite(source)
        )


@dataclass(frozen=True)
class Joachims(CutMethod):
    rounding: str | None = None

    name = "joachims"

    def ties(self, data: Dataset) -> Floats:
        ties = np.zeros(data.walk.n_nodes)
        ties[data.labelled.rows] = self.pulls(data) * data.labelled.indicator.sum(axis=1)
        return ties


@dataclass(frozen=True)
class Harmonic(CutMethod):
    rounding: str | None = None

    name = "harmonic"

    def ties(self, data: Dataset) -> Floats:
        return np.where(np.isin(np.arange(data.walk.n_nodes), data.labelled.rows), np.inf, 0)

    def pulls(self, data: Dataset) -> Floats:
        return np.ones(len(data.labelled))

    def source_ties(self, data: Dataset) -> Floats:
        return np.full(len(data.labelled), np.inf)

    def explain(self, data: Dataset, fit: Fit, row: int) -> Floats:
        rows = data.labelled.rows
        shares = (
            1.0 * (rows == row)
            if row in rows
            else data.operator.adjacency.to_scipy()[rows] @ self.response(data, row)
        )
        return data.labelled.indicator * shares[:, None]


@dataclass(frozen=True)
class DampedCut(CutMethod):
    damping: float = 0.99
    rounding: str | None = None

    grid: ClassVar = {"damping": DAMPINGS}

    def __post_init__(self) -> None:
        super().__post_init__()
        check_range("damping", self.damping, 0, 1)

    def ties(self, data: Dataset) -> Floats:
        return (1 / self.damping - 1) * data.operator.adjacency.degrees

    def source_ties(self, data: Dataset) -> Floats:
        return (1 / self.damping - 1) * self.pulls(data)


class AndersenLang(DampedCut):
    name = "andersen-lang"

    def pulls(self, data: Dataset) -> Floats:
        return data.operator.adjacency.degrees[data.labelled.rows]


@dataclass(frozen=True)
class Zhou(DampedCut):
    tau: float | None = None

    name = "zhou"

    def __post_init__(self) -> None:
        super().__post_init__()
        if self.tau is not None:
            check_range("tau", self.tau, 0, 1e100)

    def solve(self, data: Dataset) -> Floats:
        if self.tau is None:
            return super().solve(data)
        return _zhou_by_push(data.operator.adjacency, data.labelled, self.damping, self.tau)

    def explain(self, data: Dataset, fit: Fit, row: int) -> Floats:
        if self.tau is not None:
            raise InputError("Scores found by push do not split into shares. Leave out `tau`.")
        return super().explain(data, fit, row)
