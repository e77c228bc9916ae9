"""`classify_edges`, and its result."""

from collections.abc import Hashable, Mapping, Sequence
from contextlib import suppress
from functools import cached_property
from typing import Any

import numpy as np
import polars as pl

from suffuse.assess.answers import UNREACHABLE, Answers
from suffuse.assess.edge_prediction import EdgePrediction
from suffuse.assess.edge_reasons import EdgeReasoner
from suffuse.assess.evidence import EVIDENCE, Event
from suffuse.assess.reasons import Called
from suffuse.dataset.attributes import as_table
from suffuse.dataset.comparison import other_rows
from suffuse.dataset.edge_labels import build_edge_dataset
from suffuse.dataset.edge_rows import ROW
from suffuse.dataset.inputs import Inputs
from suffuse.engine.arrays import Floats, Ints, row_shares
from suffuse.errors import check_count
from suffuse.learn.methods.on_edges import OnEdges
from suffuse.learn.settings import Settings
from suffuse.read.columns import Column, unused_name
from suffuse.read.files import PathLike, files_of, is_path, listed
from suffuse.read.nodes.label_table import CHECK, CHECK_COLUMN, LabelChoices
from suffuse.read.roles.chooser import STATUSES
from suffuse.read.table import Frame, NoRowsError
from suffuse.tasks.labelling.classification import Reviewed
from suffuse.tasks.labelling.review import Item, Review, Tie
from suffuse.typing import AttributesLike, Client, MarksLike, TextModelLike


class EdgeClassification(Reviewed):
    """The label of every row of a table of edges. `classify_edges` makes it.

    Examples:
        >>> result = suffuse.classify_edges(suffuse.example_payments(labelled=True)[0], label_column="is_fraud")
        >>> result.probabilities.shape == (len(result.to_frame()), 2)
        True
    """

    def _by_row(self, values: Any, gap: float) -> Any:
        """Put the edges' values at their rows of the user's table, in which some rows may lack an end."""
        edges = self._data.edges
        if edges.places is None:
            return values
        found = np.full((len(edges.frame), *values.shape[1:]), gap, values.dtype)
        found[edges.places] = values
        return found

    @cached_property
    def probabilities(self) -> Floats:
        """Rows by classes, calibrated. A labelled row holds what the other labels say of it."""
        return self._by_row(self._probabilities(), 0)

    def to_frame(self, *, probabilities: bool = False) -> pl.DataFrame:
        """Your table, in its order, with `predicted`, `confidence` and `status`.

        `probabilities` adds a column a class.
        """
        made, frame = Answers.end_to_end(self._answers), self._data.edges.frame
        columns = {
            "predicted": self._labels.classes.take_or_null(self._by_row(made.classes, -1)),
            "confidence": pl.Series(self._by_row(made.figures[:, 0], np.nan).round(6), nan_to_null=True),
            "status": pl.Series(STATUSES).gather(self._by_row(made.statuses, UNREACHABLE)),
        }
        for name, values in zip(self.classes, self.probabilities.T, strict=True) if probabilities else ():
            columns[f"probability_{name}"] = pl.Series(values.round(6))
        return frame.with_columns(
            values.alias(unused_name(name, frame.columns)) for name, values in columns.items()
        )

    def _left_out_of_list(self, seen: Any, since: float | None) -> Ints:
        edges = self._data.edges
        rows = [np.empty(0, np.int64) if since is None else np.flatnonzero(edges.times < since)]
        for source in (
            part for each in listed(seen) for part in (files_of(each) if is_path(each) else [each])
        ):
            with suppress(NoRowsError):  # A day may have had no alert.
                table = as_table(source, None)
                label = self._data.choices["label_column"]
                rows.append(edges.find(table.to_frame(), table.table.origin, listed(label))[0])
        return np.concatenate(rows)

    def _events(self, rows: Ints) -> list[Event]:
        edges = self._data.edges
        table = edges.listing(rows)
        names = table[edges.id_column] if edges.id_column else (f"{ROW} {each}" for each in table[ROW])
        return [
            Event(str(name), cells) for name, cells in zip(names, table.iter_rows(named=True), strict=True)
        ]

    def _reviewed(self, code: int, rows: Ints, chances: Floats, since: float | None) -> Review:
        """The evidence for an edge is the rows at its ends that are known or likeliest to have the class."""
        prediction: Any = self._prediction
        edges, called = self._data.edges, Called.of_class(self.classes[code])
        reasoner = EdgeReasoner(prediction, code, called)
        related, items = list(reasoner.related(rows)), []
        for row, own, near, reasons in zip(
            rows, self._events(rows), related, reasoner.reasons(rows, related), strict=True
        ):
            distinct, firsts, n_shared = np.unique(near.rows, return_index=True, return_counts=True)
            states = reasoner.states[distinct]
            likelihoods = np.where(states, states, row_shares(prediction.fit.scores[distinct])[:, code])
            best = np.lexsort((-distinct, -n_shared, -likelihoods))[:EVIDENCE]
            events = self._events(distinct[best])
            shared = edges.graph.ids.take(
                np.array([each[row] for each in edges.ends])[near.ends[firsts[best]]]
            )
            ties = [
                Tie(event.name, [str(node)])
                for event, node, state in zip(events, shared, states[best], strict=True)
                if state > 0
            ]
            items.append(Item(own.name, [each.words.text for each in reasons], ties, events))
        return Review("edge", edges.listing(rows), "probability", chances, items, called, None)

    def draw_check(self, count: int = 100) -> pl.DataFrame:
        """Draw unlabelled rows at random. With their labels filled in, pass them as `checked`."""
        check_count("check", count)
        data = self._data
        rows = other_rows(data, data.target, min(count + len(data.target), data.n_wanted))
        table = data.edges.listing(data.random().permutation(rows)[:count])
        return table.with_columns(
            pl.lit(None, pl.String).alias(data.choices["label_column"] or "label"),
            pl.lit(CHECK).alias(CHECK_COLUMN),
        )


def classify_edges(
    edges: PathLike | Frame | Sequence[PathLike | Frame],
    labels: PathLike | Frame | None = None,
    *,
    label_column: Column | None = None,
    attributes: AttributesLike | None = None,
    checked: PathLike | Frame | None = None,
    unlabelled: MarksLike = None,
    label_time: Column | None = None,
    base_rates: Mapping[Hashable, float] | None = None,
    min_confidence: float = 0.0,
    precision: float | None = None,
    text_model: TextModelLike = None,
    seed: int = 0,
    threads: int | None = None,
    memory: int | str | None = None,
    client: Client | None = None,
) -> EdgeClassification:
    """Label the rows of a table of edges, such as payments, from the labels on some of them.

    Args:
        edges: A path or a frame, or a list of these. A `File` takes the options of `read_edges`.
        labels: A second table, which shares a column of ids with the edges. Leave it out if they hold the labels.
        label_column: The column of labels, which is blank where they are unknown.
        attributes: Tables about the nodes, which are joined at both ends.
        checked: The rows that `draw_check` gave, with their labels. The stated figures then rest on them.
        unlabelled: A label that means no label, or a list of them.
        label_time: The column of times; by default, the edges' own. Each edge is scored from what came before it.
            False scores in hindsight, from the whole table.
        base_rates: The true shares of some classes, where the labels' shares differ.
        min_confidence: An edge with a lower confidence gets no label.
        precision: Keep only as many labels as are this share right, with 90% certainty.
        text_model: The sentence encoder for the `attributes`, as in `classify`.
        seed: The random seed.
        threads: The thread count; by default, all cores.
        memory: A limit for the whole process, such as "6GB".
        client: It is refused, since this job runs on one machine.

    Returns:
        The labels, confidences and estimate.

    Examples:
        >>> payments = suffuse.example_payments(labelled=True)[0]
        >>> suffuse.classify_edges(payments, label_column="is_fraud").to_frame().columns[-3:]
        ['predicted', 'confidence', 'status']
    """
    choices = LabelChoices(label_column=label_column, unlabelled=unlabelled, label_time=label_time)
    inputs = Inputs(
        edges, labels, attributes, choices, checked=checked, text_model=text_model, client=client, seed=seed
    )
    settings = Settings(
        OnEdges,
        base_rates=base_rates,
        min_confidence=min_confidence,
        precision=precision,
        threads=threads,
        memory=memory,
    )
    with settings.applied():
        return EdgeClassification(EdgePrediction.fitted(build_edge_dataset(inputs), settings), None)
