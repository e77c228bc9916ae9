"""How a model does on its held-out labels: class by class, by confidence, and by the length of the walk."""

import numpy as np

from suffuse.assess.estimate import trial_of
from suffuse.assess.prediction import Prediction
from suffuse.dataset.classes import Classes
from suffuse.engine.adjacency import Adjacency
from suffuse.engine.arrays import Floats, Ints, nonzero_rows
from suffuse.engine.walk import Walk
from suffuse.learn.folds import Folds
from suffuse.learn.landings import Landings
from suffuse.learn.metrics import hits_by_row, ranking_curves, top_classes
from suffuse.learn.stack.plan import ENOUGH_HELD_OUT, fold_count
from suffuse.learn.trust.calibration import fit_confidence
from suffuse.write.charts import Reliability

_FOLDS, _MOST_BINS, _LEAST_IN_BIN = 5, 10, 20  # Smaller bins would show only noise.
_MOST_POINTS = 200  # on a curve; more would only swell the page


def confusion(prediction: Prediction) -> Floats:
    """Given by predicted class. A missed label of a node with several is split over the node's wrong ones."""
    truth, _, deciding, *_ = trial_of(prediction)
    predicted = top_classes(deciding, truth.sum(axis=1))
    wrong = predicted & ~truth
    return np.diag((truth & predicted).sum(axis=0)) + (truth & ~predicted).T @ (
        wrong / wrong.sum(axis=1, keepdims=True).clip(1)
    )


def reliability(prediction: Prediction) -> Reliability:
    """Of each node's best class. Its confidence comes from a calibration that did not see it."""
    scored = nonzero_rows(prediction.tested[0].scores)
    held_out = prediction.tested[0].take(scored)
    best = held_out.scores.argmax(axis=1)
    chances = np.empty(len(held_out.scores))
    for own in Folds.deal(held_out.target.strata, _FOLDS, prediction.data.random()):
        confidence = fit_confidence(
            prediction.data, held_out.take(~own), likeliest=prediction.method.picks_likeliest
        )
        found = confidence.of_classes(held_out.scores[own], held_out.take(own).places)
        chances[own] = found[np.arange(len(found)), best[own]]
    right = held_out.target.values[np.arange(len(best)), best]
    bins = np.array_split(
        np.argsort(chances, kind="stable"), np.clip(len(best) // _LEAST_IN_BIN, 1, _MOST_BINS)
    )
    return Reliability(*np.array([(chances[each].mean(), right[each].mean(), len(each)) for each in bins]).T)


def step_signature(prediction: Prediction, steps: int) -> Floats:
    """The held-out accuracy of each walk length alone, from as many folds as hold out enough labels."""
    data = prediction.data.linked()
    labelled = data.labelled
    folds = Folds.deal(data.target.strata, fold_count(data), data.random())
    splits = ((labelled.take(~own), labelled.take(own)) for own in folds.until(ENOUGH_HELD_OUT))
    return np.mean([step_accuracies(data.walk, *split, steps) for split in splits], axis=0)


def precision_recall(prediction: Prediction, codes: Ints) -> list[tuple[Floats, Floats]]:
    """For each of these classes, the recall and the precision down the held-out nodes."""
    trial = trial_of(prediction)
    curves: list[tuple[Floats, Floats]] = []
    for code in codes:
        hits, misses = ranking_curves(trial.ranking[:, code], trial.truth[:, code], trial.weights)
        rises = np.flatnonzero(np.diff(hits, prepend=0))
        rises = rises[:: -1 - len(rises) // _MOST_POINTS][::-1]
        curves.append((hits[rises] / (hits[-1] or 1), hits[rises] / (hits + misses)[rises]))
    return curves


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
