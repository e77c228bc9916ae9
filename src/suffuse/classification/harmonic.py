"""Label propagation: labelled rows are fixed, and every other row is the mean of its neighbours.

Zhu, Ghahramani and Lafferty, 2003.
"""

import numpy as np

from suffuse.classification.settings import Fit, Settings
from suffuse.engine.linear import solve_shifted
from suffuse.engine.operator import Operator
from suffuse.evaluation.labelled import LabelledRows

_TOLERANCE = 1e-9


def fit(operator: Operator, labelled: LabelledRows, settings: Settings) -> Fit:
    scale = operator.scale.copy()
    scale[labelled.rows] = 0
    absorbing = Operator(operator.adjacency, precise=True, scale=scale)
    boundary, pull = absorbing.zeros(labelled.n_classes), absorbing.empty(labelled.n_classes)
    boundary[labelled.rows, : labelled.n_classes] = labelled.indicator
    absorbing.step(boundary, pull)
    del boundary
    scores = np.maximum(solve_shifted(absorbing, pull, tolerance=_TOLERANCE)[:, : labelled.n_classes], 0)
    scores[labelled.rows] = labelled.indicator
    return Fit(scores)
