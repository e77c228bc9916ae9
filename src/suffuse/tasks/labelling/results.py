"""What the results of `classify` and `regress` share, wherever their scores are held."""

from abc import ABC, abstractmethod
from collections.abc import Hashable, Iterator
from functools import cached_property
from typing import TYPE_CHECKING, Any, Generic, TypeVar

import numpy as np
import polars as pl

from suffuse.assess.answers import GIVEN, Answers
from suffuse.assess.prediction import Prediction
from suffuse.dask.graph import PartitionedGraph
from suffuse.dask.labelling import predict_parts
from suffuse.dask.partition import PartitionedTable
from suffuse.dataset.dataset import Dataset
from suffuse.engine.arrays import Array, Floats, Ints, run_starts
from suffuse.errors import counted, printable, show_some
from suffuse.features.edges import AS_READ, MOST_RELATIONS, POOLED, EdgeFeature
from suffuse.features.walks import DIFFUSION
from suffuse.graph.graph import Graph
from suffuse.graph.ids import Ids, end_to_end, ordinary, series_of
from suffuse.learn.stack.sources import Stack
from suffuse.read.files import PathLike
from suffuse.read.nodes.attributes import AttributeTable
from suffuse.read.roles.chooser import STATUSES
from suffuse.read.values.kinds import describe_kinds
from suffuse.tasks.joining import own_tables, with_own_columns
from suffuse.write.pages import Block, Page, rendered
from suffuse.write.tables import spelled

if TYPE_CHECKING:
    from suffuse.dask.graph import PartitionedGraph
    from suffuse.graph.graph import Graph

AnyGraph = TypeVar("AnyGraph", bound="Graph | PartitionedGraph")
_SOURCES_NAMED = 4  # The rest weigh little.


def evidence_frame(stack: Stack | None) -> pl.DataFrame:
    weights = {DIFFUSION: 1.0} if stack is None else stack.influence
    frame = pl.DataFrame({"source": list(weights), "weight": list(weights.values())})
    return frame.sort("weight", descending=True, maintain_order=True)


def evidence_line(evidence: pl.DataFrame) -> str:
    leading = evidence.sort("weight", descending=True, maintain_order=True).head(_SOURCES_NAMED).iter_rows()
    return f"Weight of evidence: {', '.join(f'{source} {weight:.0%}' for source, weight in leading)}"


def attributes_line(data: Dataset) -> str:
    sentences = data.cache["encoding"].sentences if "encoding" in data.cache else []
    model = f"; text also by its meaning, with {sentences[0].model.name}" if sentences else ""
    return f"Attributes, as read: {describe_kinds(data.kinds)}{model}"


def relations_line(feature: EdgeFeature) -> str:
    weights = ", ".join(
        f"{name} {weight:.2g}" for name, weight in zip(feature.relations, feature.weights, strict=True)
    )
    return f"Weights of the relations: {weights}" + (
        f". Past {MOST_RELATIONS} relations, the rarest are pooled" if POOLED in feature.relations else ""
    )


class Summarised(ABC):
    """A result that prints as its command's summary, and shows so in a notebook. Its pages state the same lines."""

    _data: Dataset
    _warnings: list[str]

    def _reading(self) -> Iterator[str]:
        """Say what was read, and how."""
        return iter(())

    @abstractmethod
    def _answer(self, top: int | None, label: Hashable | None) -> Iterator[str]:
        """Say how good the result is, for a list of that length or of that class."""

    def _details(self) -> Iterator[str]:
        return iter(())

    def _breakdown(self) -> Iterator[str]:
        """Give a line for each class or period, which a page has in a table."""
        return iter(())

    def summary(
        self, top: int | None = None, *, label: Hashable | None = None, verbose: bool = False
    ) -> list[str]:
        """What the command says of the result, line by line.

        `top` is the length of any list that it measures, and `label` the class whose own figure is to be given.
        """
        lines = [
            *self._reading(),
            *self._answer(top, label),
            *((*self._breakdown(), *self._details()) if verbose else ()),
        ]
        return list(dict.fromkeys(lines))

    def _page(self, title: str, sections: dict[str, list[Block]], answer: list[str], *more: str) -> Page:
        """The `more` lines go among the details."""
        details = dict.fromkeys([*more, *self._reading(), *self._details()])
        rest = [each for each in details if each not in answer]
        return Page(title, self._data.file_names, self._warnings, answer, sections, rest)

    @cached_property
    def _own_tables(self) -> list[AttributeTable]:
        return own_tables(self._data)

    def with_own_columns(self, table: pl.DataFrame) -> pl.DataFrame:
        """A table that has a column `node`, with those nodes' columns of the job's own tables."""
        return with_own_columns(table, self._own_tables, self._data.graph.ids)

    def __str__(self) -> str:
        return "\n".join(map(printable, (repr(self), *self.summary())))

    def _repr_html_(self) -> str:
        return rendered("summary.html", title=repr(self), lines=self.summary())


class Result(Summarised, Generic[AnyGraph]):
    def __init__(self, prediction: Prediction, n_new: int | None) -> None:
        self.graph: AnyGraph = prediction.given.graph
        self._prediction = prediction
        self._data = prediction.given
        self._labels = prediction.given.labels
        self._applied = prediction.settings.applied
        self._warnings = prediction.settings.warnings
        self._n_new = n_new

    @cached_property
    def nodes(self) -> list[Any]:
        """The ids: the graph's, and then any that only the attributes or the labels name."""
        return self.graph.nodes + self._labels.isolated.series.to_list()

    @cached_property
    def familiarity(self) -> Floats:
        """For each node, the share of held-out labelled nodes that are less familiar than it is."""
        with self._applied():
            survey = self._prediction.survey
            found = survey.familiarity(survey.everywhere[np.arange(self.graph.n_nodes)][:, 1])
        return np.pad(found, (0, len(self._labels.isolated)))

    @cached_property
    def _answers(self) -> list[Answers]:
        with self._applied():
            return list(self._prediction.all_answers())

    @cached_property
    def _counts(self) -> dict[str, int]:
        parts = (*self._answers, self._isolated()[1])
        counts = np.sum(
            [np.bincount(each.statuses[run_starts(each.rows)], minlength=len(STATUSES)) for each in parts],
            axis=0,
        )
        return dict(zip(STATUSES, counts.tolist(), strict=True))

    @abstractmethod
    def _figure(self, label: Hashable | None) -> Iterator[str]:
        """State the figure to trust: that of one class, if there is a `label`."""

    def _page_answer(self, label: Hashable | None = None) -> list[str]:
        """A page's reader has not seen the fit's summary, so a saved model's figure is repeated."""
        return list(dict.fromkeys([*self._figure(label), *self._answer(None, label)]))

    def _reading(self) -> Iterator[str]:
        yield from self._data.notes
        if self._n_new is not None:
            yield f"New since the fit: {counted(self._n_new, 'node')}"
        elif not self._prediction.is_applied:
            if self._data.kinds:
                yield attributes_line(self._data)
            if (edges := self._prediction.edges) is not None and edges.reading != AS_READ:
                yield f"Held-out labels chose to read the edges' {edges.lone_number} as {edges.reading}"

    def _answer(self, top: int | None, label: Hashable | None) -> Iterator[str]:
        prediction = self._prediction
        is_measured_now = not prediction.is_applied or self._data.target.checked.any()
        if (
            is_measured_now
            or label is not None
            or prediction.settings.precision
            or not prediction.states_confidence
        ):
            yield from self._figure(label)
        if not prediction.is_applied and prediction.check is None:
            yield from self._how_it_was_tested()
        if self._prediction.check is None and (count := int(self._data.target.checked.sum())):
            yield f"A check of {count} is too small to judge by, so its labels only teach"
        counts = [f"{self._counts[status]:,} {status}" for status in STATUSES if self._counts.get(status)]
        advice = ". No figure speaks for the unfamiliar: a check by suggest --check would"
        yield f"{self._data.noun.capitalize()}s: {', '.join(counts)}{advice if self._counts.get('unfamiliar') else ''}"

    @property
    def evidence(self) -> pl.DataFrame:
        """source, weight: each source's share in the predictions, largest first. The weights sum to 1."""
        return evidence_frame(self._prediction.fit.stack)

    @property
    def relations(self) -> pl.DataFrame:
        """relation, weight: how much each kind of edge counts in the walk. It has no rows for a plain graph."""
        edges = self._prediction.edges
        columns = {} if edges is None else {"relation": edges.relations, "weight": edges.weights}
        return pl.DataFrame(columns, {"relation": pl.String, "weight": pl.Float64})

    @property
    def skipped(self) -> dict[str, str]:
        """The sources of evidence that were not tried, each with the reason."""
        return {} if self._prediction.fit.stack is None else dict(self._prediction.fit.stack.skipped)

    @property
    def n_new_nodes(self) -> int | None:
        """From a saved model: the count of nodes that it was not fitted on. It is None after a fit, or on a cluster."""
        return self._n_new

    @property
    def attribute_kinds(self) -> dict[str, str]:
        """How each column of the attributes was read, or why it was left out."""
        return dict(self._data.kinds)

    def save(self, path: PathLike) -> None:
        """Write what was learnt as an .npz file, from which `load_model` scores the nodes of other graphs."""
        with self._applied():
            self._prediction.model.save(path)

    def _isolated(self) -> tuple[pl.Series, Answers]:
        """The known nodes that the graph lacks, with their answers."""
        labels = self._labels
        kept = (labels.rows >= self.graph.n_nodes) & (self._data.wanted is None)
        rows = labels.rows[kept]
        figures = np.ones((len(rows), 1)) if labels.values is None else np.tile(labels.values[kept, None], 3)
        made = Answers(rows, labels.codes[kept], figures, np.full(len(rows), GIVEN, np.int8))
        return labels.isolated.take(rows - self.graph.n_nodes), made

    def _table(self) -> tuple[pl.DataFrame, Ints]:
        """Also the row of each entry's node."""
        parts = [*((self.graph.ids.take(made.rows), made) for made in self._answers), self._isolated()]
        frames = [made.to_frame(nodes, self._labels.classes) for nodes, made in parts]
        return end_to_end(frames), np.concatenate([made.rows for _, made in parts])

    def _how_it_was_tested(self) -> Iterator[str]:
        if (since := self._prediction.calibrated.held_out.since) is not None:
            clock = self._data.clock
            when = f", from {clock.spelled(since)} on" if clock else ""
            is_dated = self._prediction.edges is not None and self._prediction.edges.dated is not None
            past = "the edges and the labels before it" if is_dated else "earlier labels and all the edges"
            yield f"Held out were the newest labels{when}, each predicted from {past}"
        elif self._data.clock is not None:
            yield "The labels have too few distinct times to test on the newest, so they were held out at random"
        elif self._data.edges is not None and self._data.edges.times is not None:
            yield "Each edge was scored in hindsight, so these figures hold only for a period that is closed"
        elif self._prediction.edges and self._prediction.edges.dated is not None:
            yield "The labels are read without dates, so these figures hold only if no edge came of a label being known"

    def _what_it_used(self) -> Iterator[str]:
        edges = self._prediction.edges
        if edges is not None and len(edges.relations) > 1 and self._data.edges is None:
            yield relations_line(edges)
        if edges is not None and (unused := [name for name in edges.unused if name not in self._data.kinds]):
            yield f"Not summarised, since they are constant or say least: {show_some(unused, 20)}"
        if (
            edges is None
            and self._data.graph._events is not None
            and not self._prediction.settings.reads_attributes
        ):
            yield f"Method {self._prediction.method.name} reads only the ends and the weights of the edges"
        if self._prediction.fit.stack is not None:
            yield evidence_line(self.evidence)
        if self._prediction.is_applied:
            yield "Held-out figures are the fit's"
        for reason in dict.fromkeys(self.skipped.values()):
            yield f"Not tried, since {reason}: {', '.join(name for name, own in self.skipped.items() if own == reason)}"


def _part(ids: Ids, made: Answers, span: range, classes: Array) -> pl.DataFrame:
    return spelled(made.to_frame(ids.take(made.rows - span.start), Ids(ordinary(series_of(classes)))))


def _with_text_ids(frame: pl.DataFrame) -> pl.DataFrame:
    return frame.cast({"node": pl.String})


class InParts(Result["PartitionedGraph"]):
    """A result whose table stays on a cluster until it is asked for."""

    @cached_property
    def _parts(self) -> PartitionedTable:
        prediction, ids, workers = self._prediction, self.graph.ids, self.graph.operator.workers
        made = predict_parts(
            prediction.data.walk,
            prediction.given.target.rows,
            prediction.data.wanted,
            prediction.fit.scores,
            prediction.standing,
            prediction.make_answerer,
        )
        classes = np.fromiter(self._labels.classes.series, object)
        parts = workers.each(_part, ids.parts, made, ids.partition.spans, shared=[classes])
        nodes, isolated = self._isolated()
        if len(nodes):
            last = spelled(isolated.to_frame(nodes, self._labels.classes))
            # Parts must share a schema, and ids of any type can be spelled.
            numbers = last["node"].cast(ids.series.dtype, strict=False)
            if (numbers.cast(pl.String) != last["node"].cast(pl.String)).fill_null(True).any():
                parts = workers.each(_with_text_ids, parts)
                numbers = last["node"].cast(pl.String)
            parts.append(workers.submit(0, pl.DataFrame.clone, last.with_columns(numbers)))
        return PartitionedTable(workers, parts)

    @cached_property
    def _counts(self) -> dict[str, int]:
        return self._parts.counts("status")

    def status_counts(self) -> dict[str, int]:
        """How many rows of the table have each status."""
        return dict(self._counts)

    def to_frame(self) -> pl.DataFrame:
        """The table that one machine would give, brought to the client."""
        return self._parts.collect()

    def write(self, folder: PathLike) -> None:
        """Write that table as a folder of Parquet parts, which the workers must be able to reach."""
        self._parts.write(folder)
