"""A graph, its labels and its attributes, matched to each other."""

import os
from dataclasses import dataclass
from typing import Any

from suffuse.api.attributes import Fitted, as_table, describe_nodes
from suffuse.api.labels import Labels, as_labels, label_table, labelled_rows
from suffuse.errors import InputError
from suffuse.inputs.dataset import Dataset
from suffuse.inputs.leaks import warn_of_leaks
from suffuse.inputs.table import AttributeTable
from suffuse.io.labels import LabelChoices, LabelTable
from suffuse.learn.recipe import Recipe
from suffuse.typing import AttributesLike, LabelsLike


@dataclass(frozen=True)
class Problem:
    graph: Any  # a `Graph` or a `PartitionedGraph`, with any nodes that only the attributes name
    labels: Labels
    data: Dataset
    kinds: dict[str, str]  # how each column of attributes was read


def _label_column(table: LabelTable, labels: Any, attributes: AttributesLike | None) -> str | None:
    """A name marks the labels in any table, but a number only in their own."""
    if isinstance(table.column, str):
        return table.column
    origin = attributes.table.origin if isinstance(attributes, AttributeTable) else attributes
    labels = labels[0] if isinstance(labels, list | tuple) else labels
    same = attributes is labels or (not hasattr(origin, "shape") and str(origin) == table.origin)
    return str(table.column) if same and table.column else None


def read_labels_of(
    graph: Any, labels: Any, attributes: Any, choices: LabelChoices
) -> tuple[LabelTable, Any, str | None]:
    """Also the attributes, and their column that holds the labels. A table that holds both is read once."""
    is_path = isinstance(labels, str | os.PathLike) and isinstance(attributes, str | os.PathLike)
    if (
        choices.column is not None
        and attributes is not None
        and (labels is None or (is_path and labels == attributes))
    ):
        labels = attributes = as_table(attributes, graph)
    if labels is None:
        raise InputError("Give `labels`; or `label_column`, if the `attributes` hold them.")
    table = label_table(labels, graph.ids, choices)
    return table, attributes, _label_column(table, labels, attributes)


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
    if described.nodes is not None and fitted is None:
        warn_of_leaks(described.nodes.take(labelled.rows).as_numbers(), labelled.indicator)
    data = Dataset(described.graph.operator, labelled, seed, described.nodes)
    return Problem(described.graph, given, data, described.kinds)
