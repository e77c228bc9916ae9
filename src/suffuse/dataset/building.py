"""A graph, its labels and its attributes, matched to each other."""

import os
from dataclasses import dataclass, field
from typing import Any

import polars as pl

from suffuse.dataset.attributes import Described, FittedOn, describe_nodes
from suffuse.dataset.dataset import Dataset
from suffuse.dataset.labels import Labels, as_labels, as_values, known_numbers, labelled_rows
from suffuse.dataset.target import Target
from suffuse.errors import InputError, show_some, warn
from suffuse.graph.graph import Graph
from suffuse.learn.settings import Settings
from suffuse.read.attributes import AttributeTable, is_matrix, listed
from suffuse.read.columns import Column, matching
from suffuse.read.label_table import LabelChoices, LabelTable
from suffuse.read.labels import label_table
from suffuse.read.times import Clock
from suffuse.tasks.files import as_table
from suffuse.typing import AttributesLike, LabelsLike


@dataclass(frozen=True)
class Problem:
    graph: Any  # a `Graph` or a `PartitionedGraph`, with any nodes that only the attributes name
    labels: Labels
    data: Dataset
    kinds: dict[str, str]  # how each column of attributes was read
    notes: tuple[str, ...] = ()  # on the tables of attributes
    clock: Clock | None = None  # of the labels' times
    read_with: dict[str, Any] = field(default_factory=dict)  # the options that a plain graph was read with


def _label_column(table: LabelTable, labels: Any, sources: list[Any]) -> Column | None:
    """A name marks the labels in any table, but a position only in their own."""
    if isinstance(table.column, str) or len(sources) != 1:
        return table.column if isinstance(table.column, str) else None
    origin = sources[0].table.origin if isinstance(sources[0], AttributeTable) else sources[0]
    same = sources[0] is listed(labels)[0] or (not hasattr(origin, "shape") and str(origin) == table.origin)
    return table.column if same else None


def _holder(sources: list[Any], graph: Any, column: Column) -> int:
    """Which of the sources has the column of labels. Those that it looks into are replaced by their tables."""
    for at, source in enumerate(sources):
        if len(sources) == 1 or not is_matrix(source):
            sources[at] = table = as_table(source, graph)
            if matching(table.table.header or (), str(column)):
                return at
    return 0


def read_labels_of(
    graph: Any, labels: Any, attributes: Any, choices: LabelChoices
) -> tuple[LabelTable, Any, list[Column]]:
    """Also the attributes, and their columns of labels and times. A table that holds the labels too is read once."""
    sources = listed(attributes)
    is_path = isinstance(labels, str | os.PathLike) and isinstance(attributes, str | os.PathLike)
    if choices.column is not None and sources and (labels is None or (is_path and labels == attributes)):
        labels = sources[_holder(sources, graph, choices.column)]
    if labels is None:
        what = "`values`; or `value_column`" if choices.numbers else "`labels`; or `label_column`"
        raise InputError(f"Give {what}, if the `attributes` hold them.")
    table = label_table(labels, graph.ids, choices)
    reserved = [_label_column(table, labels, sources), table.dates and table.dates.column]
    return table, sources, [each for each in reserved if each is not None]


def _known_by_then(table: LabelTable, graph: Any, settings: Settings, *, fitting: bool) -> LabelTable:
    """Without the labels that the edges' cutoff rules out."""
    schema = graph._events.schema if hasattr(graph, "_events") else None
    if table.dates is not None and fitting and not settings.kind.reads_attributes:
        raise InputError(
            f"Method {settings.kind.name} cannot use `label_time`. Leave it out, or choose: auto."
        )
    if table.dates is not None and fitting and (schema is None or schema.clock is None):
        warn(
            "The labels have times and the edges were read without any, so every edge counts as earlier than every "
            "label. If some came later, they may give the labels away: read the edges with their times."
        )
    if schema is None:
        return table
    if fitting and not settings.kind.reads_attributes:
        if schema.kinds:
            warn(
                f"Method {settings.kind.name} reads only the ends of the edges, so {show_some(schema.kinds)} went unused."
            )
    elif schema.clock is not None and table.dates is None and fitting:
        warn(
            "The edges have times and the labels have none, so edges from after a label may give it away, and the "
            "stated figures may be far too high. To prevent that, classify or regress with `label_time`."
        )
    elif schema.cutoff is not None and table.dates is None and not table.of_model:
        warn(
            "The labels have no times, so `as_of` keeps them all. Name their column of times with `label_time`."
        )
    elif schema.clock is not None and schema.undated and fitting:
        warn(
            f"The edges of {show_some(schema.undated)} have no times, so they count as earlier than every label. "
            "If some came later, they may give the labels away, and the stated figures may be far too high."
        )
    if schema.clock is None or table.dates is None:
        return table
    schema.clock.check_alike(table.dates.clock)
    return table if schema.cutoff is None else table.before(schema.cutoff)


def _with_dated_nodes(described: Described, table: LabelTable, due: pl.Series | None) -> Described:
    """Once edges are cut, a labelled node may have none yet. It still teaches what such nodes are like."""
    events, nodes = getattr(described.graph, "_events", None), table.frame["node"]
    if due is not None:
        return described.including(nodes).including(due)
    is_cut = events is not None and events.schema.cutoff is not None
    return (
        described.including(nodes) if is_cut and (described.graph.ids.find(nodes) >= 0).any() else described
    )


def pose(
    graph: Any,
    labels: LabelsLike | LabelTable | None,
    attributes: AttributesLike | None,
    choices: LabelChoices,
    settings: Settings,
    seed: int,
    fitted: FittedOn | None = None,
    only: Any = None,
    due: pl.Series | None = None,
) -> Problem:
    """With what a model was `fitted` on, the columns and the classes are read as they were then.

    The nodes that are `due` to be scored get rows even if they are in no edge.
    """
    table, attributes, reserved = read_labels_of(graph, labels, attributes, choices)
    table = _known_by_then(table, graph, settings, fitting=fitted is None)
    described = describe_nodes(graph, attributes, reserved, fitted).limited_to(only)
    if table.dates is not None and isinstance(graph, Graph):
        described = _with_dated_nodes(described, table, due)
    target: Target
    if choices.numbers:
        given = as_values(table, described.graph)
        target = known_numbers(described.graph, given, fitted and fitted.scale)
    else:
        given = as_labels(table, described.graph)
        given = given if fitted is None else given.among(fitted.classes, multi_label=fitted.multi_label)
        target = labelled_rows(described.graph, given, settings)
    described = described if fitted else described.trusted(target, None if choices.numbers else target)
    data = described.dataset(target, seed)
    clock = table.dates and table.dates.clock
    return Problem(described.graph, given, data, described.kinds, described.notes, clock, graph._read_with)
