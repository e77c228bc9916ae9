"""Labels matched to a graph, as rows and classes."""

from dataclasses import dataclass, replace
from typing import Any

import numpy as np
import polars as pl

from suffuse.dask.graph import PartitionedGraph
from suffuse.dataset.classes import Classes, ClassSets
from suffuse.dataset.numbers import Numbers, Scale
from suffuse.engine.arrays import Floats, Ints
from suffuse.errors import InputError, counted, did_you_mean, show, show_some, warn
from suffuse.graph.graph import Graph
from suffuse.graph.ids import Ids, ordinary, series_of
from suffuse.graph.numbering import encode
from suffuse.graph.spelling import mismatch, near_miss, warn_of_twins
from suffuse.learn.settings import Settings
from suffuse.read.label_table import LabelChoices, LabelTable
from suffuse.read.labels import label_table
from suffuse.read.lookalikes import LABELS, MANY_INTEGERS, check_layout
from suffuse.typing import LabelsLike

_MANY_CLASSES = 20  # With fewer, numbers that are both classes and ids are no surprise.
_FEW_CONFLICTS = 0.05  # Up to this share of nodes with several labels, they look like mistakes.


@dataclass(frozen=True)
class Labels:
    """Distinct pairs of row and class. `isolated` are labelled nodes that the graph lacks: their rows follow its own."""

    rows: Ints
    codes: Ints
    classes: Ids
    isolated: Ids
    n_labelled: int
    multi_label: bool
    times: Floats | None = None  # of the distinct rows
    values: Floats | None = None  # of the rows, if they are numbers and there are no classes

    def among(self, classes: pl.Series, *, multi_label: bool) -> "Labels":
        """With the classes of a saved model."""
        known = Ids(series_of(classes))
        codes = known.find(series_of(self.classes.series))
        if codes.min() < 0:  # A file spells the model's Booleans and floats as text.
            spellings = [str(each).lower() for each in classes]
            texts = [str(each).lower() for each in self.classes.series]
            typed = classes.dtype in (pl.Boolean, pl.Float64)
            codes = (
                np.array([spellings.index(each) if each in spellings else -1 for each in texts])
                if typed
                else codes
            )
        if codes.min() < 0:
            raise InputError(
                f"The model does not know the class {show_some(self.classes.series.filter(codes < 0))}. Its classes "
                f"are {show_some(classes, 20)}. Correct the labels, or fit again."
            )
        if self.multi_label and not multi_label:
            raise InputError(
                "The model gives one label a node, and some of these nodes have several. Fit again."
            )
        return replace(self, codes=codes[self.codes], classes=Ids(classes), multi_label=multi_label)


def _check_classes(
    classes: Ids, codes: Ints, n_labelled: int, ids: Ids, isolated: Ids, table: LabelTable
) -> None:
    """Warn of labels that seem to be something else."""
    many = len(classes) >= max(_MANY_CLASSES, n_labelled / 2)
    if (
        many
        and len(classes) >= 0.9 * len(ids)
        and classes.series.dtype == pl.String
        and (ids.find(classes.series) < 0).all()
    ):
        raise InputError(
            f"{table.origin} gives nearly every node a class of its own. If these are names, choose the labels with "
            "`label_column`. If they are numbers, use regress."
        )
    if not classes.series.dtype.is_integer():
        warn_of_twins(classes)
    elif len(classes) < MANY_INTEGERS:  # A few integers can pass for nothing else.
        return
    sizes = pl.DataFrame({"label": [str(label) for label in classes.series], "count": np.bincount(codes)})
    are_nodes = (
        (ids.find(classes.series) >= 0) | (isolated.find(classes.series) >= 0)
        if many and len(isolated)
        else False
    )
    check_layout(
        LABELS, sizes.with_columns(is_node=are_nodes, column=pl.lit(str(table.column))), table.origin
    )


def match_known(table: LabelTable, graph: Graph | PartitionedGraph) -> tuple[pl.Series, Ints, Ids]:
    """The labels, their rows, and the labelled nodes that the graph lacks, whose rows follow its own."""
    frame = table.frame
    rows = graph.ids.find(frame["node"])
    known = rows >= 0
    if not known.any():
        raise InputError(
            f"None of the labelled nodes is in the graph. The labels have {mismatch(frame['node'], graph.ids)}"
        )
    isolated, isolated_rows = encode(frame["node"].filter(~known))
    rows[~known] = graph.n_nodes + isolated_rows
    if len(isolated) and not table.of_model:
        warn(
            f"{counted(len(isolated), 'labelled node')} not in any edge, kept as isolated: {show_some(isolated.series)}."
            + near_miss(isolated.series, graph.ids)
        )
    return frame["label"], rows, isolated


def times_of(table: LabelTable, ids: Ids, isolated: Ids, rows: Ints) -> Floats | None:
    """For distinct, rising rows."""
    if table.dates is None:
        return None
    nodes, times = table.dates.frame["node"], table.dates.frame["time"].to_numpy()
    places = np.where(
        (found := ids.find(nodes)) >= 0, found, len(ids) + isolated.find(nodes) if len(isolated) else -1
    )
    kept = np.flatnonzero(np.isin(places, rows))
    found_times, positions = np.empty(len(rows)), np.searchsorted(rows, places[kept])
    found_times[positions] = times[kept]
    if len(clashes := np.flatnonzero(found_times[positions] != times[kept])):
        first, spell = int(kept[clashes[0]]), table.dates.clock.spelled
        raise InputError(
            f"{table.origin}: node {show(nodes[first])} has several times, {spell(times[first])} and "
            f"{spell(found_times[positions[clashes[0]]])}. "
            "A node has one row of summaries, so keep only its latest label."
        )
    return found_times


def as_labels(labels: LabelsLike | LabelTable, graph: Graph | PartitionedGraph) -> Labels:
    table = label_table(labels, graph.ids, LabelChoices())
    names, rows, isolated = match_known(table, graph)
    classes, codes = encode(names)
    rows, codes = np.divmod(np.unique(rows * len(classes) + codes), len(classes))
    distinct, counts = np.unique(rows, return_counts=True)
    times = times_of(table, graph.ids, isolated, distinct)
    conflicts = distinct[(counts > 1) & (distinct < graph.n_nodes)]
    if not table.of_model and 0 < len(conflicts) <= max(3, _FEW_CONFLICTS * len(distinct)):
        warn(
            f"Several labels on {counted(len(conflicts), 'node')} make the job multi-label. "
            f"If they are conflicts, correct them: {show_some(graph.ids.take(conflicts), 10)}."
        )
    if not table.of_model:
        _check_classes(classes, codes, len(distinct), graph.ids, isolated, table)
    return Labels(
        rows, codes, Ids(ordinary(classes.series)), isolated, len(distinct), len(rows) > len(distinct), times
    )


def labelled_rows(graph: Graph | PartitionedGraph, labels: Labels, settings: Settings) -> Classes:
    """The labels of the graph's own nodes, once it is known that the job fits in memory."""
    settings.check_size(
        graph.n_nodes if isinstance(graph, Graph) else 0, labels.n_labelled, len(labels.classes)
    )
    inside = labels.rows < graph.n_nodes
    kind = ClassSets if labels.multi_label else Classes
    found = kind.from_pairs(labels.rows[inside], labels.codes[inside], len(labels.classes))
    return found if labels.times is None else replace(found, times=labels.times[: len(found)])


def as_values(table: LabelTable, graph: Graph | PartitionedGraph) -> Labels:
    column, rows, isolated = match_known(table, graph)
    given = column.to_numpy()
    distinct, firsts, places = np.unique(rows, return_index=True, return_inverse=True)
    if len(clashes := np.flatnonzero(given[firsts][places] != given)):
        raise InputError(
            f"{table.origin}: node {show(table.frame['node'][int(clashes[0])])} has two values, "
            f"{given[firsts[places[clashes[0]]]]:g} and {given[clashes[0]]:g}. Give each node one."
        )
    times, no_classes = times_of(table, graph.ids, isolated, distinct), Ids(pl.Series(dtype=pl.String))
    return Labels(
        distinct,
        np.zeros(len(distinct), int),
        no_classes,
        isolated,
        len(distinct),
        False,
        times,
        given[firsts],
    )


def known_numbers(graph: Graph | PartitionedGraph, labels: Labels, scale: Scale | None) -> Numbers:
    """The values of the graph's own nodes, on a saved model's `scale` or else on their own."""
    assert labels.values is not None
    inside = labels.rows < graph.n_nodes
    values, times = labels.values[inside], None if labels.times is None else labels.times[inside]
    if scale is None and values.min() == values.max():
        raise InputError(f"Every known value is {values[0]:g}, so there is nothing to predict.")
    if scale is not None and scale.offset is not None and values.min() + scale.offset <= 0:
        raise InputError(
            f"The model works on logarithms, so it cannot take the value {values.min():g}. Fit again."
        )
    return Numbers.of(
        labels.rows[inside], values, graph.operator.volume, scale or Scale.fit(values, None), times
    )


def find_class(classes: Ids, label: Any) -> int:
    """A class also goes by its spelling, since the command has only text."""
    spellings = [str(each) for each in classes.series]
    label = label.capitalize() if isinstance(label, str) and classes.series.dtype == pl.Boolean else label
    if (code := int(classes.find_each([label])[0])) < 0 and str(label) not in spellings:
        raise InputError(
            f"There is no class {show(label)}. The classes are {show_some(classes.series, 20)}."
            + f"{did_you_mean(label, spellings)}"
        )
    return code if code >= 0 else spellings.index(str(label))
