"""A graph, its labels and its attributes, matched to each other."""

import os
from dataclasses import dataclass
from typing import Any

from suffuse.api.attributes import as_table
from suffuse.api.describing import Fitted, describe_nodes, is_matrix, listed
from suffuse.api.labels import Labels, as_labels, label_table, labelled_rows
from suffuse.errors import InputError
from suffuse.inputs.dataset import Dataset
from suffuse.inputs.leaks import warn_of_leaks
from suffuse.inputs.table import AttributeTable
from suffuse.io.labels import LabelChoices, LabelTable
from suffuse.learn.recipe import Recipe
from suffuse.tables.columns import Column, matching
from suffuse.typing import AttributesLike, LabelsLike


@dataclass(frozen=True)
class Problem:
    graph: Any  # a `Graph` or a `PartitionedGraph`, with any nodes that only the attributes name
    labels: Labels
    data: Dataset
    kinds: dict[str, str]  # how each column of attributes was read
    notes: tuple[str, ...] = ()  # on the tables of attributes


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
) -> tuple[LabelTable, Any, Column | None]:
    """Also the attributes, and their column that holds the labels. A table that holds both is read once."""
    sources = listed(attributes)
    is_path = isinstance(labels, str | os.PathLike) and isinstance(attributes, str | os.PathLike)
    if choices.column is not None and sources and (labels is None or (is_path and labels == attributes)):
        labels = sources[_holder(sources, graph, choices.column)]
    if labels is None:
        raise InputError("Give `labels`; or `label_column`, if the `attributes` hold them.")
    table = label_table(labels, graph.ids, choices)
    return table, sources, _label_column(table, labels, sources)


def pose(
    graph: Any,
    labels: LabelsLike | None,
    attributes: AttributesLike | None,
    choices: LabelChoices,
    recipe: Recipe,
    seed: int,
    fitted: Fitted | None = None,
) -> Problem:
    """With what a model was `fitted` on, the columns and the classes are read as they were then."""
    table, attributes, label_column = read_labels_of(graph, labels, attributes, choices)
    described = describe_nodes(graph, attributes, label_column, fitted)
    given = as_labels(table, described.graph)
    given = given if fitted is None else given.among(fitted.classes, multi_label=fitted.multi_label)
    labelled = labelled_rows(described.graph, given, recipe)
    described = described.trusted(labelled) if fitted is None else described
    if described.nodes is not None and fitted is None:
        warn_of_leaks(described.nodes.take(labelled.rows).as_numbers(), labelled.indicator)
    data = Dataset(described.graph.operator, labelled, seed, described.nodes)
    return Problem(described.graph, given, data, described.kinds, described.notes)
