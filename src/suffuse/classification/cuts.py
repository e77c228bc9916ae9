"""The diffusions that are 2-norm minorants of a cut problem. Gleich and Mahoney, 2015.

With S the 0/1 labels, l = S1 and alpha = 1 / damping - 1, the scores are:

    zhou           (L + alpha D)^-1 S, or its approximation by push
    andersen-lang  (L + alpha D)^-1 D S
    joachims       (L + diag(l))^-1 S
    harmonic       labelled rows fixed, and LY = 0 elsewhere (Zhu, Ghahramani and Lafferty, 2003)
"""

import numpy as np

from suffuse.classification.fits import Fit
from suffuse.classification.settings import Settings
from suffuse.engine.adjacency import Adjacency
from suffuse.engine.arrays import Floats
from suffuse.engine.local import Sparse, workspace
from suffuse.engine.operator import Operator
from suffuse.engine.terminals import solve_grounded
from suffuse.engine.threads import run_tasks
from suffuse.evaluation.labelled import LabelledRows

_PUSH_SLACK = 0.1


def ties_and_pulls(adjacency: Adjacency, labelled: LabelledRows, settings: Settings) -> tuple[Floats, Floats]:
    """Each node's tie to the terminals, and the right-hand side at each labelled row for each of its classes."""
    unit, ties = adjacency.mean_weight, np.zeros(adjacency.n_nodes)
    if settings.damping:
        ties += (1 / settings.damping - 1) * adjacency.degrees
    else:
        ties[labelled.rows] = (
            np.inf if settings.method == "harmonic" else unit * labelled.indicator.sum(axis=1)
        )
    if settings.method == "andersen-lang":
        return ties, adjacency.degrees[labelled.rows]
    return ties, np.full(len(labelled), 1.0 if settings.method == "harmonic" else unit)


def terminal_weights(
    adjacency: Adjacency, labelled: LabelledRows, settings: Settings, column: int
) -> tuple[Floats, Floats]:
    """Each node's tie to the source and to the sink, for one class."""
    ties, strengths = ties_and_pulls(adjacency, labelled, settings)
    source, own = np.zeros(adjacency.n_nodes), labelled.indicator[:, column]
    factor = 1 / settings.damping - 1 if settings.damping else np.inf if settings.method == "harmonic" else 1
    source[labelled.rows[own]] = factor * strengths[own]
    return source, np.subtract(ties, source, out=np.zeros(len(ties)), where=np.isfinite(source))


def _zhou_by_push(adjacency: Adjacency, labelled: LabelledRows, damping: float, tau: float) -> Floats:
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


def fit(operator: Operator, labelled: LabelledRows, settings: Settings, seed: int) -> Fit:
    if settings.tau and settings.damping:
        scores = _zhou_by_push(operator.adjacency, labelled, settings.damping, settings.tau)
    else:
        ties, strengths = ties_and_pulls(operator.adjacency, labelled, settings)
        pulls = np.zeros((operator.n_nodes, labelled.n_classes))
        pulls[labelled.rows] = labelled.indicator * strengths[:, None]
        scores = solve_grounded(operator.adjacency, ties, pulls)
    return Fit(scores, rounded=inverse_ranks(scores) if settings.rounding == "rank" else None)
