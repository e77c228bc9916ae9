"""Reference figures on scikit-learn's digits, within sampling error."""

import numpy as np
import pytest
from sklearn.datasets import load_digits
from sklearn.linear_model import LogisticRegression
from sklearn.metrics import balanced_accuracy_score
from sklearn.preprocessing import scale

import suffuse
from suffuse.learn.methods.cuts import inverse_ranks

pytestmark = pytest.mark.slow

POINTS, DIGITS = load_digits(return_X_y=True)


def median_errors(graph, noisy, **options):
    """By value and by rank rounding."""
    rng, errors = np.random.default_rng(0), []
    for _ in range(20):
        rows = np.ravel(
            [rng.choice(np.flatnonzero(digit == DIGITS), 5, replace=False) for digit in range(10)]
        )
        labels = DIGITS[rows]
        labels[::5] += noisy * rng.integers(1, 10, 10)
        scores = suffuse.classify(
            graph, dict(zip(rows, labels % 10, strict=True)), method="zhou", damping=1 / 1.01, **options
        ).scores
        errors.append(
            [
                np.delete(each.argmax(axis=1) != DIGITS, rows).mean()
                for each in (scores, inverse_ranks(scores))
            ]
        )
    return np.median(errors, axis=0)


@pytest.mark.parametrize(
    ("k", "paths", "expected"),
    [
        (3, 1, [0.033, 0.038, 0.057, 0.068, 0.059, 0.066]),
        (10, 1, [0.044, 0.049, 0.078, 0.073, 0.064, 0.073]),
        (50, 1, [0.098, 0.090, 0.215, 0.120, 0.122, 0.116]),
        (100, 1, [0.142, 0.125, 0.495, 0.162, 0.172, 0.155]),
        (3, 4, [0.045, 0.038, 0.067, 0.055, 0.063, 0.054]),
    ],
)
def test_errors_against_density(k, paths, expected):
    graph = suffuse.densify(suffuse.knn_graph(POINTS, k, weighting="none"), paths)
    tau = (1 - 1 / 1.01) / graph.adjacency.volume
    found = [median_errors(graph, False), median_errors(graph, True), median_errors(graph, True, tau=tau)]
    np.testing.assert_allclose(np.ravel(found), expected, rtol=0.15, atol=0.01)


@pytest.mark.parametrize(
    ("digit", "expected"),
    [(1, [0.40, 0.07, 0.01]), (3, [0.25, 0.04, 0.01]), (8, [0.26, 0.07, 0.05]), (9, [0.22, 0.10, 0.06])],
)
def test_two_local_vectors_do_the_work_of_many_global_ones(digit, expected):
    graph, truth, errors = suffuse.knn_graph(POINTS), digit == DIGITS, []
    whole = suffuse.embed(graph, method="diffusion-map", dim=10).vectors
    for split in range(5):
        train, test = np.split(np.random.default_rng(split).permutation(len(truth)), [180])
        local = suffuse.local_eigenvectors(graph, train[truth[train]], kappa=[0.05, 0.05]).vectors
        for vectors in map(scale, (whole[:, :2], local, whole)):
            model = LogisticRegression(class_weight="balanced").fit(vectors[train], truth[train])
            errors.append(1 - balanced_accuracy_score(truth[test], model.predict(vectors[test])))
    np.testing.assert_allclose(np.median(np.reshape(errors, (5, 3)), axis=0), expected, atol=0.05)
