"""`regress`, and its results."""

from collections.abc import Hashable, Iterator
from functools import partial
from typing import Any, Unpack, overload

import polars as pl

from suffuse.assess.estimate import NumberEstimate, estimate_numbers, held_out_values
from suffuse.assess.prediction import Prediction, ask_for_a_check
from suffuse.dask.graph import PartitionedGraph
from suffuse.dataset.building import build_dataset
from suffuse.dataset.inputs import Inputs
from suffuse.errors import counted, spelled_number, warn
from suffuse.graph.graph import Graph
from suffuse.learn.methods.auto import Numeric
from suffuse.learn.settings import Settings
from suffuse.read.columns import Column
from suffuse.read.files import PathLike, given
from suffuse.read.nodes.label_table import LabelChoices
from suffuse.tasks.joining import joined
from suffuse.tasks.labelling.results import AnyGraph, InParts, Result
from suffuse.typing import (
    AttributesLike,
    Client,
    GraphLike,
    LabelsLike,
    MarksLike,
    OnlyLike,
    Resources,
    TextModelLike,
)
from suffuse.write import charts
from suffuse.write.files import check_output
from suffuse.write.pages import Block, Chart


class Valued(Result[AnyGraph]):
    """What is known of a regression wherever its scores are."""

    def __init__(self, prediction: Prediction, n_new: int | None) -> None:
        super().__init__(prediction, n_new)
        self._estimate = estimate = estimate_numbers(prediction)
        if estimate.uninformative:
            warn(
                f"The data says little about these values: held out, the mean absolute error is "
                f"{spelled_number(estimate.mean_absolute_error)}, "
                f"and that of guessing the mean {spelled_number(estimate.baseline_error)}."
            )
        if estimate.differences:
            warn(
                f"The known nodes are unlike the others: {' and '.join(estimate.differences)}. "
                f"{'The stated error allows for that' if prediction.states_confidence else 'So no node has a range'}. "
                f"{ask_for_a_check()}."
            )

    @property
    def estimate(self) -> NumberEstimate:
        """What held-out values say of the result."""
        return self._estimate

    @property
    def logarithmic(self) -> bool:
        """Whether the fit was made on the values' logarithms, because held-out errors were then smaller."""
        return self._data.known_values.scale.offset is not None

    def _figure(self, label: Hashable | None) -> Iterator[str]:
        estimate = self.estimate
        if estimate.expected_error is None:
            yield (
                "No error is stated, since the known nodes lie together, and say little of the others. "
                f"{ask_for_a_check()}"
            )
            return
        yield (
            f"Held-out mean absolute error: {spelled_number(estimate.expected_error)}, "
            f"give or take {spelled_number(estimate.margin)}{estimate._basis and ', ' + estimate._basis}; "
            f"guessing the mean: {spelled_number(estimate.baseline_error)}. R²: {estimate.r2:.2f}"
        )

    def _details(self) -> Iterator[str]:
        yield from self.estimate.sentences()
        if self.logarithmic:
            yield "The values have a heavy tail, so their logarithms were fitted, and turned back into means"
        yield from self._what_it_used()

    def _figures(self) -> list[Chart]:
        given, predicted = held_out_values(self._prediction)
        sources = self.evidence["source"].to_list()
        weights = self.evidence["weight"].to_numpy()
        return [
            Chart(
                partial(charts.against, given=given, predicted=predicted, log=self.logarithmic),
                "Each held-out node. Right predictions lie on the line.",
            ),
            Chart(
                partial(charts.evidence, sources=sources, weights=weights),
                "Each source's share in the predictions.",
            ),
        ]

    def plot(self) -> charts.Figure:
        """Predicted against held-out values, and the weight of evidence."""
        return charts.page(*(each.draw for each in self._figures()))

    def write_report(self, path: PathLike) -> None:
        """Write one self-contained HTML page on the job. It needs the plot extra."""
        check_output(path, "report")
        with self._applied():
            sections: dict[str, list[Block]] = {"Held-out values": [self._figures()]}
            self._page("Predicted values", sections, self._page_answer(), *self.graph.notes).write(path)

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

    def to_frame(self) -> pl.DataFrame:
        """node, value, low, high, status. A known value is its own range, and an unreachable node has none."""
        return self._table()[0]

    def join(self, frame: Any = None, *, node_column: Column | None = None) -> Any:
        """A table of your own, by default the job's, with `predicted`, `low`, `high` and `status` as new columns."""
        table, rows = self._table()
        return joined(frame, node_column, self._data, table.rename({"value": "predicted"}), rows)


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


def regression_of(prediction: Prediction, n_new: int | None = None) -> Regression | PartitionedRegression:
    return (Regression if prediction.data.is_local else PartitionedRegression)(prediction, n_new)


class RegressOptions(Resources, total=False):
    attributes: AttributesLike | None
    text_model: TextModelLike
    checked: LabelsLike | None
    value_column: Column | None
    coverage: float
    unlabelled: MarksLike
    label_time: Column | None
    static_edges: bool
    only: OnlyLike | None
    quick: bool
    seed: int


@overload
def regress(
    graph: GraphLike | None,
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
    graph: GraphLike | PartitionedGraph | None,
    values: LabelsLike | None = None,
    *,
    attributes: AttributesLike | None = None,
    checked: LabelsLike | None = None,
    value_column: Column | None = None,
    coverage: float = 0.9,
    unlabelled: MarksLike = None,
    label_time: Column | None = None,
    static_edges: bool = False,
    only: OnlyLike | None = None,
    quick: bool = False,
    text_model: TextModelLike = None,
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
        checked: The nodes that `suggest` drew with `check`, with their labels. The stated figures then rest on them.
        value_column: The column that holds the values. It is never used as an attribute.
        coverage: The share of true values that the ranges are to hold.
        unlabelled: A cell that means no value, such as -999, or a list of them.
        label_time: The column that says when each value became known, as in `classify`.
        static_edges: Edges with no times were there before every label.
        only: The nodes that matter, as ids, a path or a frame. The others are walked through, and not reported.
        quick: Use only short walks and the attributes: the least work that is still good.
        text_model: The sentence encoder, as in `classify`.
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
    choices = LabelChoices(
        label_column=value_column, unlabelled=unlabelled, label_time=label_time, numbers=True
    )
    inputs = Inputs(
        graph,
        values,
        attributes,
        choices,
        checked=checked,
        must_predict=True,
        only=only,
        client=client,
        text_model=text_model,
        seed=seed,
        static_edges=static_edges,
    )
    settings = Settings(Numeric, given({"quick": quick}), coverage=coverage, threads=threads, memory=memory)
    with settings.applied():
        data = build_dataset(inputs, settings)
        return regression_of(Prediction.fitted(data, settings))
