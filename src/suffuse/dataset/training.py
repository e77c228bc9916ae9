"""What a model remembers of the dataset that it was fitted on, so that it reads the next one in the same way."""

from dataclasses import dataclass, field, replace
from typing import Any

import numpy as np
import polars as pl

from suffuse.dataset.dataset import Dataset
from suffuse.dataset.nodes import Examples
from suffuse.dataset.numbers import Numbers
from suffuse.dataset.target import Target
from suffuse.engine.arrays import Floats, Ints, Mask
from suffuse.errors import InputError, show_some
from suffuse.graph.graph import Graph
from suffuse.graph.ids import Ids, join_series, series_of
from suffuse.graph.numbering import encode
from suffuse.read.node_table import SUMMARY
from suffuse.read.nodes.label_table import ALREADY_LABELLED, LabelTable, as_one

_SAME_DEGREES = 0.7  # a correlation
_SAME_NODES = 0.9  # If fewer of the saved labels are given again, equal ids are taken for another graph's.


def edge_counts(data: Dataset, rows: Ints) -> Floats:
    if not data.is_local:
        return data.graph.operator.edge_counts_of(rows).astype(np.float64)
    return np.diff(data.graph.adjacency.indptr)[rows].astype(np.float64)


@dataclass(frozen=True, eq=False)
class TrainingSet:
    """The rows of `target` are positions in `known`."""

    known: pl.Series  # the ids of the nodes that had a label
    target: Target
    unwalked: Ints  # those of them that the walk did not start from
    classes: pl.Series
    columns: dict[str, tuple[str, str]]  # of the attributes: each one's kind, and the parser that read it
    nodes: pl.Series | None  # all the ids, unless they stayed on a cluster
    read_with: dict[str, Any] = field(default_factory=dict)  # the options that a plain graph was read with
    # Further choices of reading. A file of version 1 has none: it took the day first, and no dates of labels.
    choices: dict[str, Any] = field(default_factory=lambda: {"label_time": False, "date_order": "dmy"})
    degrees: Floats | None = None  # the counts of the known nodes' neighbours
    moved: tuple[str, ...] = ()  # columns that were far from their encoders' sample even in the fit
    unwanted: Ints | None = None  # among `nodes`, if the fit was limited to others
    blank_checks: int = 0

    @classmethod
    def of(cls, data: Dataset, unwalked: Ints) -> "TrainingSet":
        """Labelled nodes that the graph lacks are kept too, since they may have edges tomorrow."""
        graph, labels = data.graph, data.labels
        target = (
            labels.as_classes()
            if labels.values is None
            else labels.as_numbers(graph, data.known_values.scale)
        )
        columns = {} if data.nodes is None else data.nodes.columns
        return cls(
            known=join_series([graph.ids.take(data.target.rows), labels.isolated.series]),
            target=replace(target, rows=np.arange(len(target))),
            unwalked=target.locate(unwalked)[1],
            classes=labels.classes.series,
            columns={
                name: (each.kind, each.parser) for name, each in columns.items() if each.parser != SUMMARY
            },
            nodes=graph.ids.series if isinstance(graph, Graph) else None,
            read_with=graph._read_with,
            choices=data.choices,
            blank_checks=labels.blank_checks,
            degrees=np.pad(edge_counts(data, data.target.rows), (0, len(labels.isolated))),
            unwanted=np.setdiff1d(np.arange(graph.n_nodes), np.asarray(data.wanted))
            if data.choices.get("only") and data.is_local
            else None,
        )

    @classmethod
    def of_examples(cls, data: Dataset, examples: Examples) -> "TrainingSet":
        """Keep the sets of `find` as classes."""
        rows = np.concatenate(examples.given)
        codes = np.repeat(np.arange(len(examples.given)), list(map(len, examples.given)))
        names = examples.names or Ids(pl.Series(["examples"]))
        labels = replace(data.labels, rows=rows, codes=codes, classes=names, multi_label=True)
        return cls.of(replace(data, labels=labels, target=labels.as_classes()), rows[:0])

    def own_labels(self, graph: Any) -> LabelTable | None:
        """Without those that became known after the edges' cutoff. A model of texts can do with none."""
        known, target = self.known, self.target
        cutoff = None if graph._events is None else graph._events.schema.cutoff
        if target.times is not None and cutoff is not None:
            known = known.filter(target.times < cutoff)
            target = target.take(target.times < cutoff)
            if not len(target):
                raise InputError("All of the model's labels are from after the `as_of`. Give earlier labels.")
        if (graph.ids.find(known) < 0).all():
            if self.choices.get("reads_meaning"):
                return None
            raise InputError(
                f"None of the model's labelled nodes, such as {show_some(known, 3)}, is in this graph. "
                "Give labels for some of its own nodes."
            )
        if isinstance(target, Numbers):
            labels = pl.Series(target.given)
        else:
            positions, codes = np.nonzero(target.values)
            known = known.gather(positions)
            labels = series_of(self.classes.gather(codes))
        kept = graph.ids.find(known) >= 0
        if self.nodes is not None and not kept.all():
            # A node that had no edge in the fit has not left the graph.
            kept |= encode(self.nodes)[0].find(known) < 0
        return LabelTable(
            pl.DataFrame({"node": known, "label": labels}).filter(kept), "The model", None, of_model=True
        )

    def is_same_graph(self, graph: Any) -> bool:
        """Tell a later state of the fit's graph from another graph with the same ids, by the known nodes' degrees."""
        rows = graph.ids.find(self.known)
        if self.degrees is None or (rows >= 0).mean() < 0.5:
            return False
        now, then = graph.operator.edge_counts_of(rows[rows >= 0]), self.degrees[rows >= 0]
        # Ids that were dealt by degree or by age make any two graphs alike, but not in the steps from id to id.
        steps = np.diff(logs := np.log1p([now, then]))
        if min(np.ptp(logs, axis=1)) == 0 or min(np.ptp(steps, axis=1)) == 0:
            return bool((now == then).all())
        return bool(np.corrcoef(logs)[0, 1] > _SAME_DEGREES and np.corrcoef(steps)[0, 1] > _SAME_DEGREES / 2)

    def with_own_labels(self, table: LabelTable, graph: Any) -> LabelTable:
        """Add the fit's labels for the nodes that today's `table` does not label."""
        if (saved := self.own_labels(graph)) is None:
            return table
        own = saved.frame
        is_new = encode(table.frame["node"])[0].find(own["node"]) < 0
        if table.checked is not None and len(
            again := own["node"].filter(encode(table.checked)[0].find(own["node"]) >= 0)
        ):
            if (encode(self.known.filter(self.target.checked))[0].find(again) < 0).any():
                raise InputError(ALREADY_LABELLED.format(show_some(again)))
            table = replace(table, checked=None)  # The model holds this check already.
        own = own.filter(is_new)
        if table.frame["label"].dtype == pl.String:
            own = own.with_columns(label=pl.Series([str(each) for each in own["label"]], dtype=pl.String))
        return replace(table, frame=as_one([table.frame, own])) if len(own) else table

    def same_answers(self, data: Dataset) -> tuple[Mask, Ints]:
        """Which known nodes have the answer that they had; and where each is in the dataset's target."""
        known, positions = data.target.locate(data.graph.ids.find(self.known))
        if len(data.target):
            known &= np.isclose(data.target.values[positions], self.target.values).all(axis=1)
        return known, positions

    def recalled(self, data: Dataset) -> tuple[Mask, Ints]:
        """As `same_answers`, if the dataset is about the same nodes."""
        same, positions = self.same_answers(data)
        present = (data.graph.ids.find(self.known) >= 0).sum()
        return same & (same.sum() >= _SAME_NODES * present), positions

    def new_rows(self, graph: Any) -> Ints | None:
        if self.nodes is None or not isinstance(graph, Graph):
            return None
        seen = graph.ids.find(self.nodes)
        return np.delete(np.arange(graph.n_nodes), seen[seen >= 0])

    def unwanted_rows(self, graph: Any) -> Ints:
        """The nodes that the fit was told to leave out, if this is a later state of its graph."""
        if self.unwanted is None or self.nodes is None or (graph.ids.find(self.known) >= 0).mean() < 0.5:
            return np.empty(0, np.int64)
        rows = graph.ids.find(self.nodes.gather(self.unwanted))
        return rows[rows >= 0]
