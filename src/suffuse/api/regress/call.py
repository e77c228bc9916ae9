"""`regress`."""

from typing import Unpack, overload

from suffuse.api.edges import with_columns
from suffuse.api.inputs import as_graph, as_partitioned
from suffuse.api.problem import pose
from suffuse.api.regress.partitioned import PartitionedRegression
from suffuse.api.regress.result import Regression
from suffuse.api.results import Options
from suffuse.assess.number_run import NumberRun
from suffuse.backends.dask.graph import PartitionedGraph
from suffuse.backends.dask.refusals import check_for_cluster
from suffuse.engine.runtime.memory import limit_of
from suffuse.errors import check_count, check_range
from suffuse.io.files import PathLike
from suffuse.io.label_table import LabelChoices
from suffuse.learn.methods.numeric import Numeric
from suffuse.learn.recipe import Recipe
from suffuse.tables.columns import Column
from suffuse.typing import AttributesLike, Client, GraphLike, LabelsLike, MarksLike, OnlyLike, Resources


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
        problem = pose(graph, values, attributes, choices, Recipe(Numeric), seed, only=only)
        run = NumberRun.fitted(problem.data, Numeric(quick or None), coverage)
        return (
            PartitionedRegression(problem, run, options) if on_cluster else Regression(problem, run, options)
        )
