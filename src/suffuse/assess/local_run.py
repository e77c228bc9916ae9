"""A run whose graph and scores are in this process."""

from collections.abc import Iterator
from functools import cached_property

import numpy as np

from suffuse.assess.run import Run
from suffuse.engine.arrays import Floats, Ints
from suffuse.engine.runtime.scratch import release
from suffuse.engine.search import hop_distances, nearest_other_source
from suffuse.engine.walk.protocol import gather_rows
from suffuse.inputs.dataset import Dataset
from suffuse.learn.folds import Folds
from suffuse.model.labelling import Predictions, deciding_scores, origins_of
from suffuse.targets.confidence import Places

_FOLDS = 5  # More would learn from more labels, and cost a walk each.
_ROWS_AT_ONCE = 2**20  # bounds the memory of a table in the making


class LocalRun(Run):
    @cached_property
    def origins(self) -> Ints:
        return origins_of(self.data.operator.adjacency, self.fit.scores, self.labelled.rows)

    @cached_property
    def _hops(self) -> Ints:
        adjacency = self.data.operator.adjacency
        return hop_distances(adjacency.indptr, adjacency.indices, self.labelled.rows)

    def _nearest_others(self) -> tuple[Ints, Ints]:
        adjacency = self.data.operator.adjacency
        return nearest_other_source(adjacency.indptr, adjacency.indices, self.usable.rows)

    def places(self, rows: Ints) -> Places:
        exposures = None if self.exposures is None else self.exposures[rows]
        origins = self.origins[rows]
        hops = self._hops[rows] if ((origins != rows) & (origins >= 0)).any() else None
        return Places(rows, origins, self.data.operator.degrees[rows], exposures, hops)

    def scores_at(self, rows: Ints) -> Floats:
        scores = self.fit.deciding.take(rows, axis=0)
        release(self.fit.deciding)
        return scores

    def _scores_from(self, others: Dataset, rows: Ints) -> Floats:
        if (stack := self.fit.stack) is None:
            return self.method.score_rows(others, rows, [self.method])[0]
        return stack.scores(gather_rows(others.walk, stack.columns(others), rows))

    @cached_property
    def left_out_scores(self) -> Floats:
        """At every labelled row, from the other labels. Rows that were not held out before take further walks."""
        labelled, known = self.labelled, self.held_out
        scores = np.zeros(labelled.indicator.shape)
        scores[np.searchsorted(labelled.rows, known.target.rows)] = known.scores
        missing = self.usable.take(~np.isin(self.usable.rows, known.target.rows))
        count = max(1, -(-_FOLDS * len(missing) // max(1, len(self.usable))))
        for rows in (missing.rows[held] for held in Folds.deal(missing.strata, count, self.data.random())):
            if len((others := self.data.take(~np.isin(self.data.target.rows, rows))).target):
                scores[np.searchsorted(labelled.rows, rows)] = self._scores_from(others, rows)
        return scores

    def left_out_probabilities(self) -> Floats:
        """At every labelled row, from the other labels."""
        scores, places = self.left_out_scores, Places.held_out(self.data.operator.degrees[self.labelled.rows])
        # Of a node that no other label reaches, the others say only how common each class is.
        return np.where(
            scores.any(axis=1, keepdims=True), self.confidence.of_classes(scores, places), self.commonness
        )

    def probabilities(self) -> Floats:
        """Nodes by classes. A labelled row holds what the other labels say of it, and an unreachable one zeros."""
        found = self.labeller.probabilities(self.places(np.arange(self.data.walk.n_nodes)))
        found[self.labelled.rows] = self.left_out_probabilities()
        return found

    def deciding_scores(self, rows: Ints) -> Floats:
        """What ranks the classes at each row."""
        scores = deciding_scores(self.labelled, self.scores_at(self.origins[rows]), self.origins[rows])
        if self.factors is None:
            return scores
        given = self.labelled.locate(rows)[0]
        return np.where(given[:, None], scores, self.confidence.of_classes(scores, self.places(rows)))

    def predict_all(self, min_confidence: float) -> Iterator[Predictions]:
        """A run of rows at a time, to bound the memory."""
        for rows in self.data.wanted_runs(_ROWS_AT_ONCE):
            yield self.predict(rows, min_confidence)

    def likeliest(self, code: int, count: int) -> tuple[Ints, Floats]:
        """The unlabelled rows with the highest chance of a class, and that chance. The score settles a tie."""
        best: list[tuple[Ints, Floats, Floats]] = []
        for rows in self.data.wanted_runs(_ROWS_AT_ONCE):
            rows = rows[(self.origins[rows] >= 0) & ~self.labelled.locate(rows)[0]]
            chances, scores = (
                self.labeller.probabilities(self.places(rows))[:, code],
                self.scores_at(rows)[:, code],
            )
            first = np.lexsort((-scores, -chances))[:count]
            best.append((rows[first], chances[first], scores[first]))
        rows, chances, scores = map(np.concatenate, zip(*best, strict=True))
        first = np.lexsort((-scores, -chances))[:count]
        return rows[first], chances[first]
