"""What the estimators share: the graph of the training samples, and the place of new samples in it."""

from dataclasses import replace
from numbers import Integral
from typing import Any

import numpy as np
import polars as pl
from scipy.sparse import csr_array, issparse
from sklearn.base import BaseEstimator
from sklearn.preprocessing import normalize
from sklearn.utils import check_random_state
from sklearn.utils.validation import check_is_fitted, check_non_negative, validate_data

from suffuse.engine.arrays import Floats, Ints
from suffuse.engine.memory import require_memory
from suffuse.engine.threads import thread_count, using_threads
from suffuse.errors import InputError, check_choice, counted
from suffuse.graph.graph import Graph
from suffuse.graph.matrices import is_complete, refuse_distances
from suffuse.graph.neighbours import link_new_points
from suffuse.read.columns import Position, named
from suffuse.read.edges.objects import is_networkx
from suffuse.read.table import is_frame
from suffuse.tasks.files import read_attributes
from suffuse.tasks.vectors.points import knn_graph


def _fingerprints(links: csr_array) -> Floats:
    """Equal for equal rows."""
    return links.sorted_indices() @ np.random.default_rng(0).uniform(1, 2, links.shape[1])


def by_position(frame: Any, n_samples: int) -> Any:
    """Samples have no ids, so rows go by their order; unless a column named node holds the samples' numbers."""
    if not is_frame(frame):
        return frame
    table = read_attributes(frame)
    if (position := named(table.table.header, ["node"])) is not None:
        numbers = table.cells.columns[position].cast(pl.Int64, strict=False)
        if numbers.is_between(0, n_samples - 1).fill_null(False).all():
            return table
        if not numbers.is_sorted():  # A split keeps the rows in step with X only if they were so before.
            raise InputError(
                "attributes has a column node that does not number the rows of X. Sort the table by it."
            )
        table = table.choosing(None, None, {Position(position): "ignore"})
    if len(table.cells.lines) != n_samples:
        raise InputError(f"attributes has {counted(len(table.cells.lines), 'row')}, and X has {n_samples:,}.")
    return replace(table, index=pl.int_range(n_samples, eager=True), by_index=True)


class GraphEstimator(BaseEstimator):
    kernel: str
    n_neighbors: int
    metric: str
    random_state: Any
    n_jobs: int | None

    def __sklearn_tags__(self) -> Any:
        tags = super().__sklearn_tags__()
        tags.input_tags.sparse = True
        tags.input_tags.pairwise = tags.input_tags.positive_only = self.kernel == "precomputed"
        return tags

    def _seed(self) -> int:
        if isinstance(self.random_state, Integral):
            return int(self.random_state)
        return int(check_random_state(self.random_state).randint(2**31))

    def _threads(self) -> int | None:
        return max(1, thread_count() + 1 + self.n_jobs) if self.n_jobs and self.n_jobs < 0 else self.n_jobs

    def _validated(self, X: Any, *, fitting: bool) -> Any:
        check_choice("kernel", self.kernel, ("knn", "precomputed"))
        if isinstance(X, Graph) or is_networkx(X):
            raise InputError(
                "X must be a matrix in the order of y: use to_scipy(), or NetworkX's to_scipy_sparse_array."
            )
        X = validate_data(
            self,
            X,
            reset=fitting,
            accept_sparse="csr",
            dtype=[np.float64, np.float32],
            ensure_min_samples=1 + fitting,
        )
        if self.kernel == "precomputed":
            check_non_negative(X, type(self).__name__)
            return csr_array(X, dtype=np.float64)
        if not issparse(X):
            return X
        if fitting and X.shape[0] == X.shape[1]:
            raise InputError(
                'X is sparse and square. If it is a graph, set kernel="precomputed"; if not, pass X.toarray().'
            )
        require_memory(
            8 * X.shape[0] * X.shape[1], "Making sparse features dense", "Reduce them with TruncatedSVD."
        )
        return X.toarray()

    def _fit_graph(self, X: Any) -> Graph:
        """From validated input."""
        if self.kernel == "precomputed":
            self._known = np.unique(_fingerprints(X), return_index=True)
            affinities = Graph.from_scipy(X)
            if not is_complete(affinities.adjacency):  # A complete graph has been checked already.
                refuse_distances(affinities.adjacency, "X")
            return affinities
        graph = knn_graph(
            X.copy(), self.n_neighbors, metric=self.metric, seed=self._seed(), threads=self._threads()
        )
        self._space, self._widths = graph.space, graph.widths
        return graph

    def _links(self, X: Any) -> tuple[csr_array, Ints]:
        """New samples by training samples; and the training sample that each one equals, or -1."""
        if self.kernel == "precomputed":
            (known, rows), found = self._known, _fingerprints(X)
            places = np.searchsorted(known, found).clip(max=len(known) - 1)
            return X, np.where((known[places] == found) & (found > 0), rows[places], -1)
        assert self._widths is not None
        with using_threads(self._threads()):
            return link_new_points(self._space, self._widths, X, self.n_neighbors)

    def _interpolate(self, X: Any, attribute: str) -> Floats:
        """A training sample keeps its row of the attribute. Any other gets the weighted mean of its neighbours'."""
        check_is_fitted(self, attribute)
        values = getattr(self, attribute)
        (links, twins) = self._links(self._validated(X, fitting=False))
        return np.where(twins[:, None] >= 0, values[twins], normalize(links, "l1") @ values)
