"""The one way from what a user passes to the `Dataset` of any task."""

from dataclasses import replace
from functools import partial
from typing import Any

import numpy as np
import polars as pl

from suffuse.dataset.attributes import (
    as_fitted,
    with_attributes,
)
from suffuse.dataset.clock import known_by_then, refuse_dates
from suffuse.dataset.comparison import LEAST_COMPARED
from suffuse.dataset.dataset import Dataset
from suffuse.dataset.inputs import Inputs, Learner, open_inputs
from suffuse.dataset.judging import best_reading
from suffuse.dataset.labels import NO_LABELS, match_labels, match_values
from suffuse.dataset.leaks import without_leaks
from suffuse.dataset.nodes import example_frame, listed_nodes, match_examples
from suffuse.dataset.target import Target
from suffuse.dataset.training import TrainingSet
from suffuse.engine.arrays import Ints
from suffuse.errors import InputError, counted, show, show_some, warn
from suffuse.graph.graph import Graph
from suffuse.graph.ids import plain
from suffuse.graph.numbering import encode
from suffuse.graph.spelling import check_meeting, mismatch
from suffuse.progress import reporter
from suffuse.read.columns import Column
from suffuse.read.nodes.attributes import AttributeTable
from suffuse.read.nodes.label_table import LabelTable
from suffuse.read.roles.doubts import reading_with

_LEAST_FOR_A_KIND = 10  # labels; fewer may lie on one side by chance


def _reserved_columns(inputs: Inputs, table: LabelTable | None) -> list[Column]:
    """Those of the labels and their times. A name marks them in any table, but a position only in their own."""
    if table is None:
        return [
            each
            for each in (inputs.choices.label_column, inputs.set_column)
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
    data: Dataset, table: LabelTable | None, inputs: Inputs, learner: Learner, training: TrainingSet | None
) -> Dataset:
    graph = data.graph
    target: Target
    if table and inputs.choices.numbers:
        labels = match_values(table, graph).with_check(table.checked, graph.ids)
        target = labels.as_numbers(graph, getattr(training and training.target, "scale", None))
    else:
        labels = match_labels(table, graph).with_check(table.checked, graph.ids) if table else NO_LABELS
        if inputs.classes is not None:
            labels = labels.with_classes(inputs.classes)
        if training is not None:
            labels = labels.among(training.classes, multi_label=not training.target.exclusive)
        learner.check_size(
            graph.n_nodes if isinstance(graph, Graph) else 0, labels.n_labelled, len(labels.classes)
        )
        target = labels.as_classes()
    clock = table.dates.clock if table and table.dates else None
    return replace(data, labels=labels, target=target.take(target.rows < graph.n_nodes), clock=clock)


def _dataset_of(
    asked: Inputs, learner: Learner, training: TrainingSet | None, due: pl.Series | None
) -> Dataset:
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
        and inputs.choices.finds_time
        and inputs.choices.label_time is not False
    ):
        refuse_dates("find", "With labels of both kinds, classify can. ")
    data = replace(
        Dataset.of_graph(inputs.graph, inputs.seed), tables=inputs.tables or (), text_model=inputs.text_model
    )
    if (
        data.events is not None
        and not training
        and not (data.events.schema.is_summarised or data.events.schema.presumed)
    ):
        data = replace(data, events=None)
    choices = {
        "label_time": table.dates.column if table and table.dates else False,
        "date_order": inputs.date_order,
        "time_format": inputs.choices.time_format,
        "only": inputs.only is not None,
        "links_rows": inputs.links_rows,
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
        can_teach = (data.operator.degrees > 0) | (False if data.nodes is None else data.nodes.described)
        data = replace(data, examples=match_examples(examples, data.graph.ids, can_teach))
    if table is not None and table.dates is not None:
        data = _with_dated_nodes(data, table.frame["node"], due)
    if table is not None or inputs.classes is not None or (training is not None and examples is None):
        data = _with_labels(data, table, inputs, learner, training)
    return _with_wanted(data, training) if inputs.only is None else data


def _require_something_to_predict(data: Dataset) -> None:
    """Where every node is listed, the commonest of several labels is likelier a mark for "not known"."""
    labels = data.labels
    if len(data.target) < data.n_wanted or labels.multi_label or len(data.target) < LEAST_COMPARED:
        return
    values, counts = np.unique(labels.codes if labels.values is None else labels.values, return_counts=True)
    if len(values) > 2 and 2 * counts.max() > counts.sum():
        mark = (
            labels.classes.series[int(values[counts.argmax()])]
            if labels.values is None
            else plain(values[counts.argmax()])
        )
        raise InputError(
            f"Every node has a label, so there is nothing to predict. If {show(mark)} marks those that are not known, "
            f"pass `unlabelled={show(mark)}`. If all are known, pass `unlabelled=''`."
        )


def build_dataset(
    asked: Inputs, learner: Learner, training: TrainingSet | None = None, due: pl.Series | None = None
) -> Dataset:
    """With a model's `training` set, the columns and the classes are read as they were then.

    The nodes that are `due` to be scored get rows even if they are in no edge.
    """
    build = partial(_dataset_of, learner=learner, training=training, due=due)
    if training is None:
        data = without_leaks(best_reading(asked, build))
    else:
        with reading_with(training.choices.get("readings", ())):
            data = build(asked)
    if asked.must_predict and asked.choices.label_format is None and not asked.choices.marks:
        _require_something_to_predict(data)
    reporter.get().before_fit(data)
    return replace(data, file_names=asked.file_names)
