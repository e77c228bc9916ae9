"""How far it pays to walk: in theory, and on held-out labels."""

import numpy as np

from suffuse.engine.adjacency import Adjacency
from suffuse.engine.arrays import Floats
from suffuse.engine.walk.protocol import Walk
from suffuse.labels.metrics import hits_by_row
from suffuse.learn.landings import Landings
from suffuse.targets.classes import Classes


def _spectral_gap(adjacency: Adjacency) -> float:
    """min(mu_2, 2 - mu_N) of the normalised Laplacian: 0 on a disconnected or bipartite graph."""
    from scipy.sparse import block_array
    from scipy.sparse.linalg import LinearOperator, eigsh

    matrix = adjacency.to_scipy()
    # The two-sheeted cover is connected just when the graph is connected and has an odd cycle.
    cover = Adjacency.from_canonical(
        block_array([[None, matrix], [matrix, None]], format="csr"), weighted=False
    )
    if cover.components.any():
        return 0.0
    roots = np.sqrt(adjacency.degrees)
    trivial = roots / np.linalg.norm(roots)

    def deflated(vector: Floats) -> Floats:
        return matrix @ (vector / roots) / roots - trivial * (trivial @ vector)

    if len(roots) < 64:
        return 1 - float(np.abs(np.linalg.eigvalsh([deflated(unit) for unit in np.eye(len(roots))])).max())
    start = np.random.default_rng(0).standard_normal(len(roots))
    walk = LinearOperator(matrix.shape, deflated, dtype=np.float64)
    return 1 - abs(float(eigsh(walk, 1, v0=start, ncv=48, tol=1e-8, return_eigenvectors=False)[0]))


def step_bound(adjacency: Adjacency, labelled: Classes, gamma: float) -> float:
    """The walk length past which a step moves no two classes' difference by more than `gamma`, in the 2-norm."""
    if (gap := _spectral_gap(adjacency)) <= 0:
        return float("inf")
    degrees = adjacency.degrees[labelled.rows]
    spreads = sorted(
        1 / np.sqrt(degrees[members].min() * members.sum())
        for members in labelled.indicator.T
        if members.any()
    )
    return max(0.0, float(np.log(2 * np.sqrt(adjacency.degrees.max()) / gamma * sum(spreads[-2:])) / gap))


def step_accuracies(operator: Walk, train: Classes, test: Classes, steps: int) -> Floats:
    """The micro-F1 of each p_k alone on `test`, where a row that p_k does not reach counts as wrong."""
    landings = Landings(operator, train.seeds(), steps, test.rows)
    scores = (landings.mix_watched(np.tile(single, (train.n_classes, 1))) for single in np.eye(steps))
    hits = [hits_by_row(each, test.indicator) @ each.any(axis=1) for each in scores]
    return np.array(hits) / test.indicator.sum()
