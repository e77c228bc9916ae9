import pickle

import numpy as np
import pytest
import scipy.sparse as sp
from samples import path_graph
from sklearn.base import clone
from sklearn.datasets import load_digits
from sklearn.linear_model import LogisticRegression
from sklearn.model_selection import GridSearchCV
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import MinMaxScaler
from sklearn.utils import shuffle
from sklearn.utils.estimator_checks import check_estimator

import suffuse
from suffuse.estimators import DiffusionClassifier, DiffusionEmbedding, DiffusionRegressor


@pytest.fixture(scope="module")
def digits():
    X, y = shuffle(*load_digits(return_X_y=True), random_state=0, n_samples=900)
    return X, y, np.where(np.random.default_rng(0).random(len(y)) < 0.15, y, -1)


@pytest.mark.filterwarnings("ignore::suffuse.SuffuseWarning", "ignore::sklearn.exceptions.SkipTestWarning")
@pytest.mark.parametrize(
    "estimator",
    [
        DiffusionClassifier(),
        DiffusionRegressor(),
        DiffusionEmbedding(2),
        DiffusionEmbedding(2, kernel="precomputed", method="spectral"),
    ],
    ids=repr,
)
def test_scikit_learn_contract(estimator):
    results = check_estimator(
        estimator, expected_failed_checks={"check_classifiers_classes": "-1 is no class"}
    )
    assert sum(each["status"] == "passed" for each in results) > 35


def test_transduction_is_that_of_classify(digits):
    X, y, partial = digits
    model = DiffusionClassifier().fit(X, partial)
    labels = {row: label for row, label in enumerate(partial) if label >= 0}
    assert (
        model.transduction_.tolist()
        == suffuse.classify(suffuse.knn_graph(X), labels).to_frame()["label"].to_list()
    )
    assert (model.transduction_ == y).mean() > 0.93
    np.testing.assert_allclose(model.label_distributions_.sum(axis=1), 1)
    np.testing.assert_array_equal(model.predict(X), model.transduction_)


def test_new_points_after_a_pickle(digits):
    X, y, partial = digits
    model = pickle.loads(pickle.dumps(clone(DiffusionClassifier(n_jobs=-1)).fit(X[::2], partial[::2])))
    assert model.score(X[1::2], y[1::2]) > 0.85
    assert model.score(X[1::2], partial[1::2]) > 0.85


def test_search_over_a_pipeline(digits):
    X, _, partial = digits
    pipeline = make_pipeline(MinMaxScaler(), DiffusionClassifier(method="ppr"))
    search = GridSearchCV(pipeline, {"diffusionclassifier__damping": [0.5, 0.9]}, cv=3, error_score="raise")
    assert search.fit(X, partial).best_score_ > 0.85


def test_search_over_a_precomputed_graph(digits):
    X, y, partial = digits
    search = GridSearchCV(DiffusionClassifier("precomputed"), {"steps": [5, 10]}, cv=3, error_score="raise")
    search.fit(suffuse.knn_graph(X, 30).to_scipy(), partial)
    assert search.best_score_ > 0.85
    assert (search.best_estimator_.transduction_ == y).mean() > 0.9


def test_embedding_in_a_pipeline(digits):
    X, y, _ = digits
    pipeline = make_pipeline(DiffusionEmbedding(20), LogisticRegression(max_iter=500)).fit(X[::2], y[::2])
    assert pipeline.score(X[1::2], y[1::2]) > 0.9


@pytest.mark.parametrize("dtype", [object, str])
def test_text_labels_and_a_sample_with_no_path(dtype):
    matrix = sp.block_diag([path_graph(4).to_scipy(), [[0]]])
    with pytest.warns(suffuse.SuffuseWarning, match="1 sample had no path"):
        model = DiffusionClassifier("precomputed", method="ppr", damping=0.5).fit(
            matrix, np.array(["a", -1, -1, "b", -1], dtype)
        )
    assert model.transduction_.tolist() == ["a", "a", "b", "b", -1]
    assert not model.label_distributions_[-1].any()


def test_refusals():
    with pytest.raises(suffuse.InputError, match="precomputed"):
        DiffusionClassifier().fit(path_graph(3).to_scipy(), [0, -1, 1])
    with pytest.raises(suffuse.InputError, match="no label"):
        DiffusionClassifier().fit(np.eye(3), [-1, -1, -1])
