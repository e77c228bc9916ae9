"""What `classify` returns on a cluster, where it stays until asked for."""

from functools import cached_property, partial
from typing import TYPE_CHECKING, Any

import numpy as np
import polars as pl

from suffuse.api.classify.result import Fitted, prediction_frame
from suffuse.api.partitioned import InParts
from suffuse.assess.run import Run
from suffuse.backends.dask.graph import PartitionedGraph
from suffuse.backends.dask.labelling import predict_parts
from suffuse.backends.dask.partition import PartitionedScores
from suffuse.backends.dask.tables import PartitionedTable
from suffuse.engine.arrays import Floats
from suffuse.errors import InputError
from suffuse.model.labelling import Predictions
from suffuse.plots import charts, class_charts
from suffuse.tables.ids import Ids, ordinary, series_of

if TYPE_CHECKING:
    from matplotlib.figure import Figure


def _label_frame(nodes: pl.Series, made: Predictions, classes: Any) -> pl.DataFrame:
    return prediction_frame(nodes, Ids(ordinary(series_of(classes))), made)


class PartitionedClassification(Fitted[PartitionedGraph, Run], InParts):
    """As `Classification`. `nodes`, `scores` and `to_frame` bring everything to the client; `write` does not.

    Examples:
        >>> from dask.distributed import Client
        >>> suffuse.write_graph(suffuse.example()[0], "edges.parquet")
        >>> with Client(processes=False, dashboard_address=None) as client:
        ...     result = suffuse.classify("edges.parquet", suffuse.example()[1], method="ppr", steps=3, client=client)
        ...     print(result.status_counts()["given"])
        50
    """

    @cached_property
    def scores(self) -> Floats:
        """Nodes by classes, brought to the client."""
        scores = self._run.fit.scores
        assert isinstance(scores, PartitionedScores)
        return np.pad(scores.collect().astype(np.float64), ((0, len(self._labels.strays)), (0, 0)))

    @cached_property
    def _table(self) -> PartitionedTable:
        run, least = self._run, self._options.min_confidence
        made = predict_parts(run.data, run.labelled, run.fit.scores, run.predictor, run.exposures, least)
        return self._in_parts(
            made, partial(_label_frame, classes=np.fromiter(self.classes, object)), self._strays()
        )

    def plot(self) -> "Figure":
        """The step weights of the first classes."""
        weights, shown = self.step_weights, slice(class_charts.MOST_CLASSES)
        if weights is None:
            raise InputError(f"Method {self.method} has no step weights to draw unless `steps` is given.")
        return charts.page(lambda axes: class_charts.step_weights(axes, self.classes[shown], weights[shown]))
