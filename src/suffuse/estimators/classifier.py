"""A stand-in for scikit-learn's LabelSpreading."""

from typing import Any

import numpy as np
from sklearn.base import ClassifierMixin
from sklearn.metrics import accuracy_score
from sklearn.utils.multiclass import check_classification_targets
from sklearn.utils.validation import check_array, check_consistent_length, column_or_1d

from suffuse.engine.arrays import Array, Floats, Mask, nonzero_rows, row_shares
from suffuse.errors import InputError, counted, warn
from suffuse.estimators.base import GraphEstimator, by_position
from suffuse.graph.ids import series_of
from suffuse.tasks.labelling.classify import classify


def _labelled(y: Array) -> Mask:
    """NumPy turns a -1 among strings into "-1"; and a blank is no label anywhere in Suffuse."""
    return (y != -1) & (y != "-1") & (y != "") if y.dtype.kind in "OU" else y != -1


class DiffusionClassifier(ClassifierMixin, GraphEstimator):
    """Semi-supervised classification by `suffuse.classify`. -1 marks the unlabelled.

    After `fit`, `transduction_` has a label for each sample and `label_distributions_` its shares of the scores. A
    sample with no path to a label gets -1 and a row of zeros.

    Args:
        kernel: "knn": X holds features. "precomputed": X is an adjacency matrix in `fit`, and new samples by
            training samples elsewhere.
        method: As in `suffuse.classify`.
        n_neighbors: With knn, how many nearest samples each is linked to.
        metric: "euclidean" or "cosine".
        steps: As in `suffuse.classify`.
        smoothness: As in `suffuse.classify`.
        damping: As in `suffuse.classify`.
        time: As in `suffuse.classify`.
        balanced: As in `suffuse.classify`.
        tune: As in `suffuse.classify`.
        random_state: The random seed.
        n_jobs: The thread count; None is all cores.

    Examples:
        >>> from suffuse.estimators import DiffusionClassifier
        >>> from sklearn.datasets import load_iris
        >>> X, y = load_iris(return_X_y=True)
        >>> few = [label if row % 10 == 0 else -1 for row, label in enumerate(y)]
        >>> DiffusionClassifier().fit(X, few).score(X, y) > 0.8
        True
    """

    def __init__(
        self,
        kernel: str = "knn",
        *,
        method: str = "auto",
        n_neighbors: int = 10,
        metric: str = "euclidean",
        steps: int | None = None,
        smoothness: float | None = None,
        damping: float | None = None,
        time: float | None = None,
        balanced: bool = False,
        tune: bool = False,
        random_state: Any = 0,
        n_jobs: int | None = None,
    ) -> None:
        self.kernel, self.method, self.n_neighbors, self.metric = kernel, method, n_neighbors, metric
        self.steps, self.smoothness, self.damping, self.time = steps, smoothness, damping, time
        self.balanced, self.tune, self.random_state, self.n_jobs = balanced, tune, random_state, n_jobs

    def fit(self, X: Any, y: Any, *, attributes: Any = None) -> "DiffusionClassifier":
        """`attributes` is a matrix or a frame with a row for each sample."""
        X, y = self._validated(X, fitting=True), column_or_1d(y, warn=True)
        if y.dtype.kind in "fO" and series_of(y).has_nulls():
            raise InputError("y contains NaN or None. Mark unlabelled samples with -1.")
        check_consistent_length(X, check_array(y, ensure_2d=False, dtype=None, input_name="y"))
        if not len(rows := np.flatnonzero(_labelled(y))):
            raise InputError("y holds no label: every sample is marked -1.")
        check_classification_targets(y[rows])
        self.classes_, codes = np.unique(y[rows], return_inverse=True)
        options = {
            name: getattr(self, name)
            for name in ("method", "steps", "smoothness", "damping", "time", "balanced", "tune")
        }
        # A lone class keeps its name for the warning about it.
        labels = dict(zip(rows.tolist(), (codes if codes.any() else y[rows]).tolist(), strict=True))
        attributes = by_position(attributes, len(y))
        graph = self._fit_graph(X)
        result = classify(
            graph,
            labels,
            attributes=attributes,
            label_format="pairs",
            **options,
            seed=self._seed(),
            threads=self._threads(),
        )
        self.step_weights_ = result.step_weights
        self.label_distributions_ = result.shares()[: len(y)]
        self.transduction_ = self._best_classes(self.label_distributions_)
        return self

    def _best_classes(self, shares: Floats) -> Array:
        best = self.classes_[shares.argmax(axis=1)]
        if (unreachable := ~nonzero_rows(shares)).any():
            warn(f"{counted(unreachable.sum(), 'sample')} had no path to a label, and got -1.")
            best = best.astype({"i": best.dtype, "f": best.dtype, "u": np.int64}.get(best.dtype.kind, object))
            best[unreachable] = -1
        return best

    def predict_proba(self, X: Any) -> Floats:
        """Samples by classes: shares of the scores."""
        return row_shares(self._interpolate(X, "label_distributions_"))

    def predict(self, X: Any) -> Array:
        """The likeliest class of each sample."""
        return self._best_classes(self.predict_proba(X))

    def score(self, X: Any, y: Any, sample_weight: Any = None) -> float:
        """The accuracy on the labelled samples alone."""
        y, predicted = column_or_1d(y), self.predict(X)
        check_consistent_length(y, predicted, sample_weight)
        right = (predicted == y)[known := _labelled(y)]
        weights = None if sample_weight is None else np.asarray(sample_weight)[known]
        return float(accuracy_score(np.ones(len(right), bool), right, sample_weight=weights))
