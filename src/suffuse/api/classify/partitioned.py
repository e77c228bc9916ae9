"""What `classify` returns on a cluster, where it stays until asked for."""

from functools import cached_property
from typing import TYPE_CHECKING, Any

import numpy as np
import polars as pl

from suffuse.api.classify.result import Fitted, prediction_frame
from suffuse.assess.run import Run
from suffuse.backends.dask.graph import PartitionedGraph
from suffuse.backends.dask.labelling import predict_parts
from suffuse.backends.dask.partition import PartitionedScores
from suffuse.backends.dask.tables import PartitionedTable
from suffuse.engine.arrays import Floats
from suffuse.errors import InputError
from suffuse.io.files import PathLike
from suffuse.io.writers import spelled
from suffuse.model.labelling import Predictions
from suffuse.plots import charts, class_charts
from suffuse.tables.ids import Ids, series_of

if TYPE_CHECKING:
    from matplotlib.figure import Figure


def _label_part(ids: Ids, made: Predictions, span: range, classes: Any) -> pl.DataFrame:
    return spelled(prediction_frame(ids.take(made.rows - span.start), Ids(series_of(classes)), made))


class PartitionedClassification(Fitted[PartitionedGraph, Run]):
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
        ids, workers = self.graph.ids, self.graph.operator.workers
        made, classes = (
            predict_parts(self._run, self._options.min_confidence),
            np.fromiter(self.classes, object),
        )
        parts = workers.each(_label_part, ids.parts, made, ids.partition.spans, shared=[classes])
        nodes, strays = self._strays()
        if len(nodes):
            last = spelled(prediction_frame(nodes, self._labels.classes, strays))
            # Parts must share a schema, and ids of any type can be spelled.
            numbers = last["node"].cast(ids.series.dtype, strict=False)
            if (numbers.cast(pl.String) != last["node"].cast(pl.String)).fill_null(True).any():
                parts, numbers = workers.each(_with_text_ids, parts), last["node"].cast(pl.String)
            parts.append(workers.submit(0, pl.DataFrame.clone, last.with_columns(numbers)))
        return PartitionedTable(workers, parts)

    def plot(self) -> "Figure":
        """The step weights of the first classes."""
        weights, shown = self.step_weights, slice(class_charts.MOST_CLASSES)
        if weights is None:
            raise InputError(f"Method {self.method} has no step weights to draw unless `steps` is given.")
        return charts.page(lambda axes: class_charts.step_weights(axes, self.classes[shown], weights[shown]))

    def status_counts(self) -> dict[str, int]:
        """How many rows of the table have each status."""
        return self._table.counts("status")

    def to_frame(self) -> pl.DataFrame:
        """node, label, confidence, status."""
        return self._table.collect()

    def write(self, folder: PathLike) -> None:
        """Write that table as a folder of Parquet parts, which the workers must be able to reach."""
        self._table.write(folder)


def _with_text_ids(frame: pl.DataFrame) -> pl.DataFrame:
    return frame.cast({"node": pl.String})
