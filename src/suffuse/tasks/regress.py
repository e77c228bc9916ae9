"""`regress`, and its results."""

from collections.abc import Iterator
from functools import cached_property, partial
from typing import TYPE_CHECKING, Any, Unpack, overload

import numpy as np
import polars as pl

from suffuse.assess.answers import GIVEN, STATUSES, Valuations, origins_of
from suffuse.assess.prediction import NumberEstimate, NumberRun
from suffuse.dask.graph import PartitionedGraph
from suffuse.dask.labelling import predict_parts
from suffuse.dask.partition import PartitionedTable
from suffuse.dataset.building import Problem, pose
from suffuse.dataset.graphs import as_graph, as_partitioned
from suffuse.engine.arrays import Ints
from suffuse.engine.memory import limit_of
from suffuse.engine.threads import run_tasks
from suffuse.errors import check_count, check_range, counted, warn
from suffuse.graph.graph import Graph
from suffuse.graph.ids import AppendedIds, join_series
from suffuse.learn.auto import Numeric
from suffuse.learn.confidence import Places
from suffuse.learn.settings import Settings, check_for_cluster
from suffuse.read.columns import Column
from suffuse.read.files import PathLike
from suffuse.read.label_table import LabelChoices
from suffuse.tasks.files import with_columns
from suffuse.tasks.joining import joined
from suffuse.tasks.results import AnyGraph, InParts, Options, Result
from suffuse.typing import AttributesLike, Client, GraphLike, LabelsLike, MarksLike, OnlyLike, Resources
from suffuse.write import charts, pages

if TYPE_CHECKING:
    from matplotlib.figure import Figure

    from suffuse.learn.model_file import Saved

_ROWS_AT_ONCE = 2**16  # They stay in the cache.


def value_frame(nodes: pl.Series, made: Valuations) -> pl.DataFrame:
    values = (pl.Series(each, nan_to_null=True) for each in made.values)
    columns = dict(zip(("value", "low", "high"), values, strict=True))
    return pl.DataFrame({"node": nodes, **columns, "status": pl.Series(STATUSES).gather(made.statuses)})


class Valued(Result[AnyGraph]):
    """What is known of a regression wherever its scores are."""

    def __init__(
        self, problem: Problem, prediction: NumberRun, options: Options, n_new: int | None = None
    ) -> None:
        super().__init__(problem, prediction.fit.stack, prediction.learnt.edges, options, n_new)
        self._prediction = prediction
        self._estimate = estimate = prediction.estimate()
        if estimate.uninformative:
            warn(
                f"The data says little about these values: held out, the mean absolute error is "
                f"{estimate.mean_absolute_error:,.4g}, and that of guessing the mean {estimate.baseline_error:,.4g}."
            )
        if estimate.differences:
            warn(
                f"The known nodes are unlike the others: {' and '.join(estimate.differences)}. "
                "The errors may be larger than stated, and the ranges too narrow."
            )

    @property
    def estimate(self) -> NumberEstimate:
        """What held-out values say of the result."""
        return self._estimate

    @property
    def logarithmic(self) -> bool:
        """Whether the fit was made on the values' logarithms, because held-out errors were then smaller."""
        return self._prediction.known.scale.offset is not None

    def _saved(self) -> "Saved":
        from suffuse.tasks.results import as_saved

        return as_saved(self._problem, self._prediction.learnt, self._prediction.known, np.empty(0, np.int64))

    def _summary(self) -> Iterator[str]:
        yield from self.estimate.sentences()
        yield from self._how_it_was_tested(self._prediction.learnt)
        if self.logarithmic:
            yield "The values have a heavy tail, so their logarithms were fitted. Each prediction is a median."
        yield from self._what_it_used()

    def _isolated(self) -> tuple[pl.Series, Valuations]:
        """The known nodes that the graph lacks, with their values."""
        labels = self._labels
        stray = (labels.rows >= self.graph.n_nodes) & (self._problem.data.wanted is None)
        rows, values = labels.rows[stray], np.tile(np.asarray(labels.values)[stray], (3, 1))
        return labels.isolated.take(rows - self.graph.n_nodes), Valuations(
            rows, values, np.full(len(rows), GIVEN, np.int8)
        )

    def _figures(self) -> list[tuple[charts.Drawer, str]]:
        given, predicted = self._prediction.held_out_values()
        sources, weights = self.evidence["source"].to_list(), self.evidence["weight"].to_numpy()
        return [
            (
                partial(charts.against, given=given, predicted=predicted, log=self.logarithmic),
                "Each held-out node. Right predictions lie on the line.",
            ),
            (
                partial(charts.evidence, sources=sources, weights=weights),
                "Each source's share in the predictions.",
            ),
        ]

    def plot(self) -> "Figure":
        """Predicted against held-out values, and the weight of evidence."""
        return charts.page(*(draw for draw, _ in self._figures()))

    def write_report(self, path: PathLike) -> None:
        """Write one self-contained HTML page on the job. It needs the plot extra."""
        pages.check_report_path(path)
        sections = {
            "What was read": [pages.paragraph(f"{self!r}. {'; '.join(self.graph.notes)}")],
            "Summary": [pages.paragraph(line) for line in self._summary()],
            "Held-out values": [pages.figures(self._figures())],
        }
        pages.write_page(path, "Suffuse regression report", sections)

    def __repr__(self) -> str:
        nodes = counted(self.graph.n_nodes + len(self._labels.isolated), "node")
        return f"{type(self).__name__}({nodes}, {self._labels.n_labelled:,} known)"


class Regression(Valued[Graph]):
    """A number and a range for every node. `regress` makes it.

    Examples:
        >>> graph, _, table = suffuse.example()
        >>> suffuse.regress(graph, table.select("node", "ink_3e")[::5])
        Regression(1,797 nodes, 360 known)
    """

    @cached_property
    def _table(self) -> tuple[pl.DataFrame, Ints]:
        """Also the row of each node."""
        data, scores = self._prediction.data, self._prediction.fit.scores
        valuer = self._prediction.predictor(scores.__getitem__)
        with self._options.applied():
            origins = origins_of(data.operator.adjacency, scores, data.target.rows)
            parts = run_tasks(
                lambda rows: valuer.predict(Places(rows, origins[rows], data.operator.degrees[rows])),
                list(data.wanted_runs(_ROWS_AT_ONCE)),
            )
        names = [
            self.graph.ids.take(np.concatenate([each.rows for each in parts])),
            (isolated := self._isolated())[0],
        ]
        made = Valuations(*(np.concatenate(each, axis=-1) for each in zip(*parts, isolated[1], strict=True)))
        return value_frame(join_series(names), made), made.rows

    def to_frame(self) -> pl.DataFrame:
        """node, value, low, high, status. A known value is its own range, and an unreachable node has none."""
        return self._table[0].clone()

    def join(self, frame: Any, *, node_column: Column | None = None) -> Any:
        """A table of your own, in its order, with `predicted`, `low`, `high` and `status` as new columns."""
        (table, rows), isolated = self._table, self._labels.isolated
        ids = AppendedIds(self.graph.ids, isolated) if len(isolated) else self.graph.ids
        return joined(frame, node_column, self.graph, ids, table.rename({"value": "predicted"}), rows)


class PartitionedRegression(Valued[PartitionedGraph], InParts):
    """As `Regression`. `nodes` and `to_frame` bring everything to the client; `write` does not.

    Examples:
        >>> from dask.distributed import Client
        >>> graph, _, table = suffuse.example()
        >>> suffuse.write_graph(graph, "edges.parquet")
        >>> known = table.select("node", "ink_3e")[::5]
        >>> with Client(processes=False, dashboard_address=None) as client:
        ...     result = suffuse.regress("edges.parquet", known, quick=True, client=client)
        ...     print(result.status_counts()["given"])
        360
    """

    @cached_property
    def _table(self) -> PartitionedTable:
        prediction = self._prediction
        made = predict_parts(prediction.data, prediction.known, prediction.fit.scores, prediction.predictor)
        return self._in_parts(made, value_frame, self._isolated())


class RegressOptions(Resources, total=False):
    attributes: AttributesLike | None
    value_column: Column | None
    coverage: float
    unlabelled: MarksLike
    label_time: Column | None
    only: OnlyLike | None
    quick: bool
    seed: int


@overload
def regress(
    graph: GraphLike,
    values: LabelsLike | None = None,
    *,
    client: None = None,
    **options: Unpack[RegressOptions],
) -> Regression: ...
@overload
def regress(
    graph: PathLike, values: LabelsLike | None = None, *, client: Client, **options: Unpack[RegressOptions]
) -> PartitionedRegression: ...
@overload
def regress(
    graph: PartitionedGraph,
    values: LabelsLike | None = None,
    *,
    client: Client | None = None,
    **options: Unpack[RegressOptions],
) -> PartitionedRegression: ...
def regress(
    graph: GraphLike | PartitionedGraph,
    values: LabelsLike | None = None,
    *,
    attributes: AttributesLike | None = None,
    value_column: Column | None = None,
    coverage: float = 0.9,
    unlabelled: MarksLike = None,
    label_time: Column | None = None,
    only: OnlyLike | None = None,
    quick: bool = False,
    seed: int = 0,
    threads: int | None = None,
    memory: int | str | None = None,
    client: Client | None = None,
) -> Regression | PartitionedRegression:
    """Predict a number for every node, with a range, from the values that are known.

    Args:
        graph: A graph or `Edges`, as `classify` takes them.
        values: A mapping from node to number, a frame of nodes and values, or a path. A blank is unknown. Leave it
            out if `value_column` names a column of the `attributes`.
        attributes: Tables or a matrix about the nodes, as `classify` takes them.
        value_column: The column that holds the values. It is never used as an attribute.
        coverage: The share of true values that the ranges are to hold.
        unlabelled: A cell that means no value, such as -999, or a list of them.
        label_time: The column that says when each value became known.
        only: The nodes that matter, as ids, a path or a frame. The others are walked through, and not reported.
        quick: Use only short walks and the attributes: the least work that is still good.
        seed: The random seed.
        threads: The thread count; by default, all cores.
        memory: A limit for the whole process, such as "6GB".
        client: A Dask client, to work on its cluster.

    Returns:
        The values, their ranges and the estimate. With a `client`, or a graph read with one, they stay on the cluster.

    Examples:
        >>> graph, _, table = suffuse.example()
        >>> suffuse.regress(graph, table.select("node", "ink_3e")[::5]).to_frame().columns
        ['node', 'value', 'low', 'high', 'status']
    """
    if on_cluster := client is not None or isinstance(graph, PartitionedGraph):
        check_for_cluster("auto", attributes, label_time=label_time)
    check_range("coverage", coverage, 0, 1)
    check_count("seed", seed, least=0)
    options, choices = (
        Options(0.0, threads, limit_of(memory)),
        LabelChoices(value_column, unlabelled, time=label_time, numbers=True),
    )
    with options.applied():
        graph = graph if label_time is None else with_columns(graph)
        graph = as_partitioned(graph, client) if on_cluster else as_graph(graph)
        problem = pose(graph, values, attributes, choices, Settings(Numeric), seed, only=only)
        prediction = NumberRun.fitted(problem.data, Numeric(quick or None), coverage)
        return (
            PartitionedRegression(problem, prediction, options)
            if on_cluster
            else Regression(problem, prediction, options)
        )
