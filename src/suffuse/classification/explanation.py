"""Each label's share of one node's diffusion scores.

The walk is reversible: what a labelled node sends to a node is, up to the degrees, what that node sends to it.
So one walk or solve from the node gives every share exactly.
"""

import numpy as np

from suffuse.classification.cuts import ties_and_pulls
from suffuse.classification.fixed import profile_of
from suffuse.classification.left_out import walk_from
from suffuse.classification.methods import CUT_METHODS
from suffuse.classification.model import LocalModel
from suffuse.engine.arrays import Floats
from suffuse.engine.operator import Seeds
from suffuse.engine.series import chebyshev_sum
from suffuse.engine.terminals import solve_grounded


def _grounded_shares(model: LocalModel, row: int) -> Floats:
    adjacency, sources = model.operator.adjacency, model.sources
    ties, strengths = ties_and_pulls(adjacency, sources, model.settings)
    if np.isinf(ties[row]):
        return (sources.rows == row).astype(np.float64)
    impulse = np.zeros((adjacency.n_nodes, 1))
    impulse[row] = 1
    response = solve_grounded(adjacency, ties, impulse)[:, 0]
    fixed = model.settings.method == "harmonic"
    return adjacency.to_scipy()[sources.rows] @ response if fixed else response[sources.rows] * strengths


def label_shares(model: LocalModel, row: int) -> Floats:
    """The model's sources by classes. A column sums to the row's diffusion score for that class."""
    operator, sources, weights = model.operator.in_float64(), model.sources, model.fit.step_weights
    if not operator.degrees[row]:
        return np.zeros(sources.indicator.shape)
    if model.settings.method in CUT_METHODS:
        return sources.indicator * _grounded_shares(model, row)[:, None]
    start = Seeds(np.array([row]), np.array([0]), np.ones(1), 1)
    if weights is None:
        total = chebyshev_sum(operator, operator.seed(start), profile_of(model.settings).chebyshev(1e-12))
        densities = np.maximum(operator.gather(total, sources.rows, 1), 0)
    else:
        steps = walk_from(operator, start, weights.shape[1])
        densities = np.hstack([operator.gather(block, sources.rows, 1) for block in steps]) @ weights.T
    return sources.indicator * densities * operator.degrees[row] / np.maximum(sources.class_sizes, 1)
