"""Semi-supervised regression, as a scikit-learn estimator."""

from typing import Any

import numpy as np
import polars as pl
from sklearn.base import RegressorMixin
from sklearn.metrics import r2_score
from sklearn.utils.validation import check_array, check_consistent_length, column_or_1d

from suffuse.engine.arrays import Floats
from suffuse.errors import InputError, counted, warn
from suffuse.estimators.base import GraphEstimator, by_position
from suffuse.tasks.labelling.regress import regress


class DiffusionRegressor(RegressorMixin, GraphEstimator):
    """Semi-supervised regression by `suffuse.regress`. NaN marks a sample whose value is unknown.

    After `fit`, `transduction_` has a value for each sample, and `ranges_` its low and high ends. A sample with no path
    to a known value gets their mean, and the range of them all.

    Args:
        kernel: "knn": X holds features. "precomputed": X is an adjacency matrix in `fit`, and new samples by
            training samples elsewhere.
        n_neighbors: With knn, how many nearest samples each is linked to.
        metric: "euclidean" or "cosine".
        coverage: As in `suffuse.regress`.
        quick: As in `suffuse.regress`.
        random_state: The random seed.
        n_jobs: The thread count; None is all cores.

    Examples:
        >>> import numpy
        >>> from suffuse.estimators import DiffusionRegressor
        >>> X = numpy.random.default_rng(0).random((500, 2))
        >>> few = numpy.where(numpy.arange(500) < 100, X.sum(axis=1), numpy.nan)
        >>> DiffusionRegressor().fit(X, few).score(X, X.sum(axis=1)) > 0.9
        True
    """

    def __init__(
        self,
        kernel: str = "knn",
        *,
        n_neighbors: int = 10,
        metric: str = "euclidean",
        coverage: float = 0.9,
        quick: bool = False,
        random_state: Any = 0,
        n_jobs: int | None = None,
    ) -> None:
        self.kernel, self.n_neighbors, self.metric = kernel, n_neighbors, metric
        self.coverage, self.quick, self.random_state, self.n_jobs = coverage, quick, random_state, n_jobs

    def fit(self, X: Any, y: Any, *, attributes: Any = None) -> "DiffusionRegressor":
        """`attributes` is a matrix or a frame with a row for each sample."""
        X, y = self._validated(X, fitting=True), column_or_1d(y, warn=True)
        y = check_array(y, ensure_2d=False, dtype=np.float64, ensure_all_finite="allow-nan", input_name="y")
        check_consistent_length(X, y)
        if not len(rows := np.flatnonzero(~np.isnan(y))):
            raise InputError("y holds no value: every sample is NaN.")
        graph, known = self._fit_graph(X), y[rows]
        found = np.full((len(y), 3), np.nan)
        if len(rows) < len(y):
            values = pl.DataFrame({"node": rows, "value": known})
            options = {
                "coverage": self.coverage,
                "quick": self.quick,
                "seed": self._seed(),
                "threads": self._threads(),
            }
            result = regress(graph, values, attributes=by_position(attributes, len(y)), **options)  # type: ignore[call-overload]
            found = result.to_frame()["value", "low", "high"].to_numpy(writable=True)[: len(y)]
        found[rows] = known[:, None]
        if (unreachable := np.isnan(found[:, 0])).any():
            warn(f"{counted(unreachable.sum(), 'sample')} had no path to a known value, and got the mean.")
            found[unreachable] = known.mean(), known.min(), known.max()
        self.transduction_, self.ranges_ = found[:, 0], found[:, 1:]
        self._mean = known.mean()
        self._deviations = found[:, :1] - self._mean
        return self

    def predict(self, X: Any) -> Floats:
        """A training sample keeps its value. Any other gets the weighted mean of its neighbours'."""
        return self._interpolate(X, "_deviations")[:, 0] + self._mean

    def score(self, X: Any, y: Any, sample_weight: Any = None) -> float:
        """R² on the samples whose values are known."""
        y, predicted = column_or_1d(y).astype(np.float64), self.predict(X)
        check_consistent_length(y, predicted, sample_weight)
        known = ~np.isnan(y)
        weights = None if sample_weight is None else np.asarray(sample_weight)[known]
        return float(r2_score(y[known], predicted[known], sample_weight=weights))
