"""The one way from what a user passes to the `Dataset` of any task."""

import os
from collections.abc import Mapping
from dataclasses import dataclass, field, replace
from typing import Any, Protocol

import numpy as np
import polars as pl

from suffuse.dask.graph import PartitionedGraph
from suffuse.dask.nodes import further_nodes
from suffuse.dataset.attributes import (
    as_fitted,
    as_table,
    check_order_of_nodes,
    open_attributes,
    with_attributes,
)
from suffuse.dataset.clock import known_by_then, refuse_dates, with_one_clock
from suffuse.dataset.dataset import Dataset
from suffuse.dataset.graphs import as_graph_anywhere
from suffuse.dataset.labels import match_labels, match_values, tidied_labels
from suffuse.dataset.leaks import without_leaks
from suffuse.dataset.nodes import example_frame, listed_nodes, match_examples
from suffuse.dataset.target import Target
from suffuse.dataset.training import TrainingSet
from suffuse.engine.arrays import Ints
from suffuse.errors import InputError, check_count, counted, show_some, warn
from suffuse.graph.graph import Graph
from suffuse.graph.numbering import encode
from suffuse.graph.spelling import check_meeting, mismatch
from suffuse.progress import note, reporter
from suffuse.read.attributes import AttributeTable, are_totals, is_matrix
from suffuse.read.cells import components_of, graph_of_cells, is_cells, obs_column, open_cells
from suffuse.read.columns import Column
from suffuse.read.files import STDIO, File, check_readable, is_path, listed, options_of
from suffuse.read.graphs import is_edge_table
from suffuse.read.label_table import ON_EDGES, LabelChoices, LabelTable, NoLabelsError
from suffuse.read.labels import label_table
from suffuse.write.tables import spelled

_LEAST_FOR_A_KIND = 10  # labels; fewer may lie on one side by chance


class Learner(Protocol):
    """What the `Settings` of a fit ask of its dataset."""

    @property
    def method_name(self) -> str: ...

    @property
    def reads_attributes(self) -> bool: ...

    def check_size(self, n_nodes: int, n_labelled: int, n_classes: int) -> None: ...

    def check_for_cluster(self) -> None: ...


@dataclass(frozen=True)
class Inputs(LabelChoices):
    """A call's arguments that say what the job is about, as the user gave them."""

    graph: Any = None
    labels: Any = None
    attributes: Any = None
    examples: Any = None
    set_column: Column | None = None
    only: Any = None
    client: Any = None
    seed: int = 0
    static_edges: bool = False
    date_order: str | None = None
    timeless: str | None = None  # the task, if it cannot keep to the past
    needs_labels: bool = True
    reading: Mapping[str, Any] = field(default_factory=dict)  # options for a table of edges
    tables: tuple[Any, ...] | None = None  # as in `Dataset`, once the inputs are open

    @property
    def on_cluster(self) -> bool:
        return self.client is not None or isinstance(self.graph, PartitionedGraph)


def _check_inputs(inputs: Inputs, learner: Learner) -> None:
    """Before the graph is read, which may take long."""
    check_count("seed", inputs.seed, least=0)
    if inputs.on_cluster:
        learner.check_for_cluster()
        if any(map(is_matrix, listed(inputs.attributes))):
            raise InputError("On a cluster, `attributes` must be tables with a column of ids, and no matrix.")
        if inputs.time_column is not None:
            raise InputError("`label_time` does not run on a cluster. Leave it out, or run on one machine.")
    is_own = inputs.labels is inputs.graph or (
        is_path(inputs.graph) and is_path(inputs.labels) and str(inputs.graph) == str(inputs.labels)
    )
    own = options_of(inputs.labels)
    is_own = is_own and "sheet" not in own and not (is_path(inputs.graph) and str(inputs.graph) == STDIO)
    if is_own and "node_column" not in own and is_edge_table(inputs.graph, own.get("format")):
        raise InputError(ON_EDGES)
    others = [*listed(inputs.labels), *listed(inputs.attributes), inputs.examples, inputs.only]
    for path in (each for each in others if isinstance(each, os.PathLike)):
        check_readable(path)
        if str(path) == STDIO and is_path(inputs.graph) and str(inputs.graph) == STDIO:
            raise InputError("The graph and another input cannot both come from stdin.")


def _labels_among(tables: list[Any], asked: Inputs, graph: Any) -> Any:
    """Labels that stand in one of the tables about the nodes are not read twice."""
    first, *further = asked.labels if isinstance(asked.labels, list) and asked.labels else [asked.labels]
    holders = [
        table
        for source, table in zip(listed(asked.attributes), tables, strict=True)
        if first is None
        or source is first
        or (is_path(first) and is_path(source) and str(source) == str(first))
    ]
    if not holders or asked.label_column is None or "attribute" in options_of(first):
        return asked.labels
    holders = [each for each in holders if isinstance(each, AttributeTable)] or [as_table(holders[0], graph)]
    return [next((each for each in holders if each._has(asked.label_column)), holders[0]), *further]


def _read_known(inputs: Inputs, training: TrainingSet | None = None) -> LabelTable | None:
    """The labels or values of inputs that are open."""
    is_empty = (hasattr(inputs.labels, "shape") or isinstance(inputs.labels, dict)) and not len(inputs.labels)
    if inputs.labels is None and training is not None and inputs.label_column is None:
        return training.own_labels(inputs.graph)
    if not inputs.needs_labels and (inputs.labels is None or is_empty):
        return None
    if inputs.labels is None and inputs.label_column is not None:
        raise InputError(
            f"`{inputs.column_option}` names a column of the labels or of the `attributes`. {ON_EDGES}"
        )
    if inputs.labels is None:
        what = "values" if inputs.numbers else "labels"
        raise InputError(f"Give `{what}`; or `{inputs.column_option}`, if the `attributes` hold them.")
    try:
        return label_table(inputs.labels, inputs.graph.ids, inputs)
    except NoLabelsError:
        if inputs.needs_labels and training is None:
            raise
        return None if training is None else training.own_labels(inputs.graph)


def _as_text(table: LabelTable, sources: list[Any], numbers: bool) -> LabelTable:
    """Also says what was read."""
    frame = spelled(table.frame)
    nodes = frame["node"].n_unique()
    known = counted(nodes, "known value")
    if not numbers:
        known = f"{counted(nodes, 'labelled node')}, {counted(frame['label'].n_unique(), 'class', 'classes')}"
        known += ", multi-label" if frame.n_unique() > nodes else ""
    note(f"{', '.join([table.origin, *map(str, sources[1:])])}: {known}")
    return replace(table, frame=frame)


def _of_cells(asked: Inputs, learner: Learner, training: TrainingSet | None) -> Inputs:
    """An AnnData holds the graph, the attributes, and the labels or examples."""
    if asked.on_cluster:
        raise InputError("An AnnData does not run on a cluster. Run it on one machine.")
    cells, labels, examples = open_cells(asked.graph), asked.labels, asked.examples
    column = asked.label_column if labels is None else None
    if isinstance(labels, str) and not os.path.isfile(labels):
        column = labels
    if column is not None:
        asked = replace(asked, labels=obs_column(cells, column), label_column=None)
    if isinstance(examples, str) and examples in cells.obs.columns:
        asked = replace(asked, examples=obs_column(cells, examples).to_dict())
    components = (
        listed(components_of(cells))
        if learner.reads_attributes and (training is None or training.columns)
        else []
    )
    attributes = [*listed(asked.attributes)]
    attributes += [] if any(map(is_matrix, attributes)) else components
    inputs = replace(asked, graph=graph_of_cells(cells), attributes=attributes)
    return replace(open_inputs(inputs, learner, training), tables=(cells,))


def open_inputs(asked: Inputs, learner: Learner, training: TrainingSet | None = None) -> Inputs:
    """With the graph, the tables and the labels read. Inputs that are open already stay as they are."""
    if asked.tables is not None:
        return asked
    if is_cells(asked.graph):
        return _of_cells(asked, learner, training)
    _check_inputs(asked, learner)
    reading = (
        {"by_default": True} if asked.time_column is None else {"by_default": False, "edge_attributes": True}
    )
    if options_of(asked.graph).get("edge_attributes") is False:
        reading = {}
    graph = as_graph_anywhere(asked.graph, asked.client, **(reading if training is None else asked.reading))
    schema = graph._events and graph._events.schema
    asked = replace(
        asked,
        finds_time=asked.finds_time or bool(schema and (schema.clock or schema.time_doubt)),
        times_are_numbers=bool(schema and schema.clock and not schema.clock.dated),
    )
    sources = listed(asked.attributes)
    label_sources = listed(asked.labels)
    opened = open_attributes(sources, graph)
    if any(map(is_matrix, opened)):
        check_order_of_nodes(graph, is_given=isinstance(asked.graph, Graph))
    if isinstance(graph, PartitionedGraph):
        graph = graph._including(
            [further_nodes(each, graph.ids, listed(asked.label_column)) for each in opened]
        )
    inputs = replace(asked, graph=graph, attributes=opened, labels=_labels_among(opened, asked, graph))
    labels = _read_known(inputs, training)
    if labels and (totals := are_totals(labels.frame["node"])).any():
        totals = totals & (graph.ids.find(labels.frame["node"]) < 0)
        note(f"{labels.origin}: left out {counted(totals.sum(), 'row')} of totals")
        labels = replace(labels, frame=labels.frame.filter(~totals))
    if labels and not (labels.of_model or labels.is_literal or asked.numbers):
        labels = tidied_labels(labels, graph.ids)
    if (
        labels
        and not labels.of_model
        and any(isinstance(each, File) for each in (asked.graph, *label_sources, *sources))
    ):
        labels = _as_text(labels, label_sources, asked.numbers)
    order = options_of(asked.graph).get("date_order") or asked.date_order
    graph, labels, order = with_one_clock(graph, labels, order)
    # The cells of a file are kept only for the command, which may join its results to them.
    tables = [
        own if isinstance(source, File) else source for source, own in zip(sources, opened, strict=True)
    ]
    tables = [each for each in tables if not is_matrix(each)] or label_sources[:1]
    return replace(inputs, graph=graph, labels=labels, date_order=order, tables=tuple(tables))


def _reserved_columns(inputs: Inputs, table: LabelTable | None) -> list[Column]:
    """Those of the labels and their times. A name marks them in any table, but a position only in their own."""
    if table is None:
        return [
            each
            for each in (inputs.label_column, inputs.set_column)
            if isinstance(each, str) and not each.isdigit()
        ]
    origins = [each.table.origin for each in inputs.attributes if isinstance(each, AttributeTable)]
    column = table.column if isinstance(table.column, str) or origins == [table.origin] else None
    return [each for each in (column, table.dates and table.dates.column) if each is not None]


def _as_of_the_edges(table: LabelTable, inputs: Inputs, learner: Learner) -> LabelTable:
    """For a fit."""
    if table.dates is not None:
        if inputs.timeless is not None:
            refuse_dates(inputs.timeless, "A backtest can. ")
        if inputs.on_cluster:
            refuse_dates("A cluster", "One machine can. ")
        if not learner.reads_attributes:
            refuse_dates(f"Method {learner.method_name}", "Method auto can. ")
    return known_by_then(table, inputs.graph, inputs.static_edges)


def _limited_to(data: Dataset, only: Any, labels: LabelTable | None) -> Dataset:
    nodes = listed_nodes(only, data.graph.ids)
    if len(absent := nodes.filter(data.graph.ids.find(nodes) < 0)) == len(nodes):
        raise InputError(
            f"None of the nodes of `only` is in the graph. It has {mismatch(nodes, data.graph.ids)}"
        )
    check_meeting(absent, data.graph.ids.series, len(nodes) - len(absent), "`only`")
    if isinstance(data.graph, Graph):
        data = data.including(absent)
        absent = absent if labels is None else absent.filter(encode(labels.frame["node"])[0].find(absent) < 0)
        data = replace(data, strays=data.graph.ids.find(absent))
    if len(absent):
        warn(f"No other input names these nodes of `only`, so they get no answer: {show_some(absent)}.")
    rows = data.graph.ids.find(nodes)
    return replace(data, wanted=np.unique(rows[rows >= 0]))


def _of_the_known_kinds(data: Dataset) -> Ints | None:
    """Where the nodes are of several kinds, those of the kinds that have labels. None stands for all."""
    graph, known = data.graph, data.target.rows
    if data.examples is not None:
        known = np.concatenate(data.examples.linked)
    if not isinstance(graph, Graph) or not len(known):
        return None
    if graph.ids.kinds:
        kinds = graph.ids.series.str.extract("^([^:]*)")
        wanted = kinds.is_in(kinds.gather(known).unique().to_list()).to_numpy()
    elif graph._sources is not None and len(known) >= _LEAST_FOR_A_KIND:
        sides = graph._sources
        wanted = np.isin(sides, sides[known[known < len(sides)]])
        wanted = np.pad(wanted, (0, graph.n_nodes - len(sides)), constant_values=True)
    else:
        return None
    return None if wanted.all() else np.flatnonzero(wanted)


def _with_wanted(data: Dataset, training: TrainingSet | None) -> Dataset:
    """Without `only`: the nodes of the labelled kinds, less those that a model's fit was told to leave out."""
    wanted = _of_the_known_kinds(data)
    if training is not None and len(unwanted := training.unwanted_rows(data.graph)):
        wanted = np.setdiff1d(np.arange(data.graph.n_nodes) if wanted is None else wanted, unwanted)
    if wanted is None:
        return data
    said = f"Only the {counted(len(wanted), 'node')} of the labelled kind are reported"
    return replace(data, wanted=wanted, notes=(*data.notes, said))


def _with_dated_nodes(data: Dataset, nodes: pl.Series, due: pl.Series | None) -> Dataset:
    """Once edges are cut, a labelled node may have none yet. It still teaches what such nodes are like."""
    if due is not None:
        return data.including(nodes).including(due)
    is_cut = data.events is not None and data.events.schema.cutoff is not None
    return data.including(nodes) if is_cut and (data.graph.ids.find(nodes) >= 0).any() else data


def _with_labels(
    data: Dataset, table: LabelTable, numbers: bool, learner: Learner, training: TrainingSet | None
) -> Dataset:
    graph = data.graph
    target: Target
    if numbers:
        labels = match_values(table, graph)
        target = labels.as_numbers(graph, getattr(training and training.target, "scale", None))
    else:
        labels = match_labels(table, graph)
        if training is not None:
            labels = labels.among(training.classes, multi_label=not training.target.exclusive)
        learner.check_size(
            graph.n_nodes if isinstance(graph, Graph) else 0, labels.n_labelled, len(labels.classes)
        )
        target = labels.as_classes()
    clock = table.dates and table.dates.clock
    return replace(data, labels=labels, target=target.take(target.rows < graph.n_nodes), clock=clock)


def build_dataset(
    asked: Inputs, learner: Learner, training: TrainingSet | None = None, due: pl.Series | None = None
) -> Dataset:
    """With a model's `training` set, the columns and the classes are read as they were then.

    The nodes that are `due` to be scored get rows even if they are in no edge.
    """
    inputs = open_inputs(asked, learner, training)
    table = inputs.labels
    if table is not None:
        table = (
            known_by_then(table, inputs.graph, True) if training else _as_of_the_edges(table, inputs, learner)
        )
    examples = (
        None
        if inputs.examples is None
        else example_frame(inputs.examples, inputs.graph.ids, inputs.set_column)
    )
    if (
        examples is not None
        and "time" in examples.columns
        and inputs.finds_time
        and inputs.label_time is not False
    ):
        refuse_dates("find", "With labels of both kinds, classify can. ")
    data = replace(Dataset.of_graph(inputs.graph, inputs.seed), tables=inputs.tables or ())
    if (
        data.events is not None
        and not training
        and not (data.events.schema.is_summarised or data.events.schema.presumed)
    ):
        data = replace(data, events=None)
    choices = {
        "label_time": table.dates.column if table and table.dates else False,
        "date_order": inputs.date_order,
        "only": inputs.only is not None,
    }
    data = replace(data, choices=choices)
    reserved = _reserved_columns(inputs, table)
    fitted = None if training is None else training.columns
    sources = (
        inputs.attributes
        if training is None
        else as_fitted(inputs.attributes, training.choices.get("tables", ()))
    )
    data = with_attributes(data, sources, reserved, fitted, keep_blanks=examples is None)
    if inputs.only is not None:
        data = _limited_to(data, inputs.only, inputs.labels)
    if examples is not None:
        data = replace(data, examples=match_examples(examples, data.graph.ids, data.operator.degrees))
    if table is not None:
        if table.dates is not None:
            data = _with_dated_nodes(data, table.frame["node"], due)
        data = _with_labels(data, table, inputs.numbers, learner, training)
    data = _with_wanted(data, training) if inputs.only is None else data
    data = data if training else without_leaks(data)
    reporter.get().before_fit(data)
    return data
