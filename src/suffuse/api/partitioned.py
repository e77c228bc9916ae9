"""Jobs on a Dask cluster: what they take, and their results, which stay on the workers until asked for."""

import os
from functools import cached_property
from typing import TYPE_CHECKING, Any

import numpy as np
import polars as pl

from suffuse.api.classifications import Fitted, prediction_frame
from suffuse.api.files import read_graph
from suffuse.classification.labelling import Predictions
from suffuse.classification.model import Model
from suffuse.classification.settings import METHODS
from suffuse.distributed.graph import PartitionedGraph
from suffuse.distributed.labelling import predict_parts
from suffuse.distributed.operator import PartitionedOperator
from suffuse.distributed.partition import PartitionedScores
from suffuse.distributed.tables import PartitionedTable
from suffuse.engine.arrays import Floats
from suffuse.errors import InputError, check_choice, counted
from suffuse.graph.ids import Ids, series_of
from suffuse.io.files import PathLike
from suffuse.io.writers import spelled
from suffuse.plots import charts, class_charts

if TYPE_CHECKING:
    from matplotlib.figure import Figure

CLUSTER_METHODS = ("adadif", "ppr", "heat")
_MOST_PLOTTED = 10_000


def cluster_method(method: str | None, drop_suspects: bool) -> str:
    check_choice("method", method := CLUSTER_METHODS[0] if method is None else method, METHODS)
    if method not in CLUSTER_METHODS:
        raise InputError(
            f"Method {method} does not run on a cluster. These do: {', '.join(CLUSTER_METHODS)}."
        )
    if drop_suspects:
        raise InputError("drop-suspects does not run on a cluster.")
    return method


def as_partitioned(graph: Any, client: Any, *, directed: bool | None = False) -> PartitionedGraph:
    if isinstance(graph, str | os.PathLike):
        return read_graph(graph, directed=bool(directed), client=client)
    if not isinstance(graph, PartitionedGraph):
        raise InputError(
            f"A cluster builds its graph from files, so that it can rebuild what a lost worker held; got a "
            f"{type(graph).__name__}. Pass a path or a pattern such as 'edges/*.parquet'."
        )
    if directed is not None and directed != graph.directed:
        raise InputError(f"This job needs the graph read with directed={directed}.")
    return graph


def _label_part(ids: Ids, made: Predictions, span: range, classes: Any) -> pl.DataFrame:
    return spelled(prediction_frame(ids.take(made.rows - span.start), Ids(series_of(classes)), made))


class PartitionedClassification(Fitted[PartitionedGraph, Model[PartitionedOperator]]):
    """As `Classification`. `nodes`, `scores` and `to_frame` bring everything to the client; `write` does not."""

    @cached_property
    def scores(self) -> Floats:
        scores = self._model.fit.scores
        assert isinstance(scores, PartitionedScores)
        return np.pad(scores.collect(), ((0, len(self._labels.strays)), (0, 0)))

    @cached_property
    def _table(self) -> PartitionedTable:
        ids, workers = self.graph.ids, self.graph.operator.workers
        made, classes = (
            predict_parts(self._model, self._options.min_confidence),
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
            raise InputError(f"Method {self.method} has no step weights to draw unless steps is given.")
        return charts.page(lambda axes: class_charts.step_weights(axes, self.classes[shown], weights[shown]))

    def status_counts(self) -> dict[str, int]:
        return self._table.counts("status")

    def to_frame(self) -> pl.DataFrame:
        """node, label, confidence, status."""
        return self._table.collect()

    def write(self, folder: PathLike) -> None:
        """Write that table as a folder of Parquet parts, which the workers must be able to reach."""
        self._table.write(folder)


def _with_text_ids(frame: pl.DataFrame) -> pl.DataFrame:
    return frame.cast({"node": pl.String})


def _rank_part(ids: Ids, scores: Floats) -> pl.DataFrame:
    return pl.DataFrame({"node": ids.series, "score": scores[:, 0]})


class PartitionedRanking:
    """As `Ranking`. `nodes`, `scores` and `to_frame` bring everything to the client; `top` and `write` do not."""

    def __init__(self, graph: PartitionedGraph, scores: PartitionedScores) -> None:
        self.graph, self._scores = graph, scores

    @property
    def nodes(self) -> list[Any]:
        return self.graph.nodes

    @cached_property
    def scores(self) -> Floats:
        return self._scores.collect()[:, 0]

    @cached_property
    def _table(self) -> PartitionedTable:
        workers = self.graph.operator.workers
        return PartitionedTable(
            workers, workers.each(_rank_part, self.graph.ids.parts, self._scores.parts)
        ).falling_by("score")

    def top(self, count: int) -> pl.DataFrame:
        return self._table.collect(count)

    def to_frame(self) -> pl.DataFrame:
        """node, score: highest first."""
        return self._table.collect()

    def write(self, folder: PathLike) -> None:
        """Write that table as a folder of Parquet parts, which the workers must be able to reach."""
        self._table.write(folder)

    def plot(self) -> "Figure":
        scores = self.top(_MOST_PLOTTED)["score"].to_numpy()
        return charts.page(lambda axes: charts.falling(axes, scores, "score"))

    def __repr__(self) -> str:
        return f"PartitionedRanking({counted(self.graph.n_nodes, 'node')})"
