"""Node embedding as a scikit-learn transformer."""

from typing import Any

from sklearn.base import ClassNamePrefixFeaturesOutMixin, TransformerMixin

from suffuse.engine.arrays import Floats
from suffuse.estimators.base import GraphEstimator
from suffuse.tasks.vectors.embed import embed


class DiffusionEmbedding(ClassNamePrefixFeaturesOutMixin, TransformerMixin, GraphEstimator):
    """`suffuse.embed` as a transformer.

    `embedding_` has a row for each training sample. `transform` puts a new one at the mean of its neighbours.

    Args:
        n_components: The dimensions.
        method: "ase", "spectral" or "diffusion-map".
        kernel: "knn": X holds features. "precomputed": X is an adjacency matrix in `fit`, and new samples by
            training samples elsewhere.
        n_neighbors: With knn, how many nearest samples each is linked to.
        metric: "euclidean" or "cosine".
        random_state: The random seed.
        n_jobs: The thread count; None is all cores.

    Examples:
        >>> from suffuse.estimators import DiffusionEmbedding
        >>> from sklearn.datasets import load_iris
        >>> X, y = load_iris(return_X_y=True)
        >>> DiffusionEmbedding(4).fit_transform(X).shape
        (150, 4)
    """

    def __init__(
        self,
        n_components: int | None = None,
        *,
        method: str = "ase",
        kernel: str = "knn",
        n_neighbors: int = 10,
        metric: str = "euclidean",
        random_state: Any = 0,
        n_jobs: int | None = None,
    ) -> None:
        self.n_components, self.method, self.kernel = n_components, method, kernel
        self.n_neighbors = n_neighbors
        self.metric = metric
        self.random_state = random_state
        self.n_jobs = n_jobs

    def fit(self, X: Any, y: Any = None) -> "DiffusionEmbedding":
        """Embed the training samples. `y` is ignored."""
        graph = self._fit_graph(self._validated(X, fitting=True))
        self.embedding_ = embed(
            graph, dim=self.n_components, method=self.method, seed=self._seed(), threads=self._threads()
        ).vectors
        self._n_features_out = self.embedding_.shape[1]
        return self

    def fit_transform(self, X: Any, y: Any = None) -> Floats:
        """Fit, and return the training samples' vectors."""
        return self.fit(X).embedding_.astype(float)

    def transform(self, X: Any) -> Floats:
        """The vectors of any samples."""
        return self._interpolate(X, "embedding_").astype(float, copy=False)
