"""What the results of `classify` and `regress` share, wherever their scores are held."""

import html
from abc import ABC, abstractmethod
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from dataclasses import dataclass, replace
from functools import cached_property
from typing import TYPE_CHECKING, Any, Generic, TypeVar

import numpy as np
import polars as pl

from suffuse.dask.graph import PartitionedGraph
from suffuse.dask.partition import PartitionedTable
from suffuse.dask.workers import Future
from suffuse.dataset.attributes import FittedOn
from suffuse.dataset.building import Problem
from suffuse.dataset.classes import Classes
from suffuse.dataset.labels import Labels
from suffuse.dataset.numbers import Numbers
from suffuse.dataset.target import Target
from suffuse.engine.arrays import Ints
from suffuse.engine.memory import using_memory
from suffuse.engine.threads import using_threads
from suffuse.errors import counted, printable
from suffuse.features.edges import MOST_RELATIONS, POOLED, EdgeFeature
from suffuse.features.walks import DIFFUSION
from suffuse.graph.graph import Graph
from suffuse.graph.ids import Ids, join_series
from suffuse.learn.model import Learnt
from suffuse.learn.model_file import Saved
from suffuse.learn.sources import Stack
from suffuse.read.files import PathLike
from suffuse.read.kinds import describe_kinds
from suffuse.write.tables import spelled

if TYPE_CHECKING:
    from suffuse.dask.graph import PartitionedGraph
    from suffuse.graph.graph import Graph
    from suffuse.learn.model_file import Saved

AnyGraph = TypeVar("AnyGraph", bound="Graph | PartitionedGraph")
_SOURCES_NAMED = 4  # The rest weigh little.
Framer = Callable[[pl.Series, Any], pl.DataFrame]  # from nodes, and what was made of them


@dataclass(frozen=True)
class Options:
    """What a result still needs to know of its call, since confidences are worked out later."""

    min_confidence: float
    threads: int | None
    memory: int | None

    @contextmanager
    def applied(self) -> Iterator[None]:
        with using_threads(self.threads), using_memory(self.memory):
            yield


def evidence_frame(stack: Stack | None) -> pl.DataFrame:
    weights = {DIFFUSION: 1.0} if stack is None else stack.influence
    frame = pl.DataFrame({"source": list(weights), "weight": list(weights.values())})
    return frame.sort("weight", descending=True, maintain_order=True)


def evidence_line(evidence: pl.DataFrame) -> str:
    leading = evidence.sort("weight", descending=True, maintain_order=True).head(_SOURCES_NAMED).iter_rows()
    return f"Weight of evidence: {', '.join(f'{source} {weight:.0%}' for source, weight in leading)}"


def relations_line(feature: EdgeFeature) -> str:
    weights = ", ".join(
        f"{name} {weight:.2g}" for name, weight in zip(feature.relations, feature.weights, strict=True)
    )
    return (
        f"Weights of the relations: {weights}"
        + f". Past {MOST_RELATIONS} relations, the rarest are pooled" * (POOLED in feature.relations)
    )


class Summarised(ABC):
    """A result that prints as its command's summary, and shows so in a notebook."""

    @abstractmethod
    def _summary(self) -> Iterator[str]: ...

    def __str__(self) -> str:
        return "\n".join(map(printable, (repr(self), *self._summary())))

    def _repr_html_(self) -> str:
        title, *lines = (html.escape(line.strip()) for line in str(self).split("\n"))
        return f"<div><b>{title}</b><ul>{''.join(f'<li>{line}</li>' for line in lines)}</ul></div>"


class Result(Summarised, Generic[AnyGraph]):
    def __init__(
        self,
        problem: Problem,
        stack: Stack | None,
        edges: EdgeFeature | None,
        options: Options,
        n_new: int | None,
    ) -> None:
        self.graph: AnyGraph = problem.graph
        self._problem, self._labels = problem, problem.labels
        self._stack, self._edges = stack, edges
        self._options, self._n_new = options, n_new

    @cached_property
    def nodes(self) -> list[Any]:
        """The ids: the graph's, and then any that only the attributes or the labels name."""
        return self.graph.nodes + self._labels.isolated.series.to_list()

    @property
    def evidence(self) -> pl.DataFrame:
        """source, weight: each source's share in the predictions, largest first. The weights sum to 1."""
        return evidence_frame(self._stack)

    @property
    def relations(self) -> pl.DataFrame:
        """relation, weight: how much each kind of edge counts in the walk. It has no rows for a plain graph."""
        pairs = (
            []
            if self._edges is None
            else list(zip(self._edges.relations, self._edges.weights.tolist(), strict=True))
        )
        return pl.DataFrame(pairs, {"relation": pl.String, "weight": pl.Float64}, orient="row")

    @property
    def skipped(self) -> dict[str, str]:
        """The sources of evidence that were not tried, each with the reason."""
        return {} if self._stack is None else dict(self._stack.skipped)

    @property
    def n_new_nodes(self) -> int | None:
        """From a saved model: the count of nodes that it was not fitted on. It is None after a fit, or on a cluster."""
        return self._n_new

    @property
    def attribute_kinds(self) -> dict[str, str]:
        """How each column of the attributes was read, or why it was left out."""
        return dict(self._problem.kinds)

    @abstractmethod
    def _saved(self) -> "Saved": ...

    def save(self, path: PathLike) -> None:
        """Write what was learnt as an .npz file, from which `load_model` scores the nodes of other graphs."""
        from suffuse.learn.model_file import write_model

        with self._options.applied():
            write_model(path, self._saved())

    def _how_it_was_tested(self, learnt: Learnt) -> Iterator[str]:
        if (since := learnt.held_out.since) is not None:
            clock = self._problem.clock
            when = f", from {clock.spelled(since)} on" if clock else ""
            is_dated = learnt.edges is not None and learnt.edges.dated is not None
            past = "the edges and the labels before it" if is_dated else "earlier labels and all the edges"
            yield f"Held out were the newest labels{when}, each predicted from {past}"
        elif self._problem.clock is not None and self._n_new is None:
            yield "The labels have too few distinct times to test on the newest, so they were held out at random"

    def _what_it_used(self) -> Iterator[str]:
        yield from self._problem.notes
        if self._problem.kinds:
            yield f"Attributes, as read: {describe_kinds(self._problem.kinds)}"
        if self._edges is not None and len(self._edges.relations) > 1:
            yield relations_line(self._edges)
        if self._edges is not None and self._edges.unused:
            yield f"Not summarised, since they are constant or past the limit: {', '.join(self._edges.unused)}"
        if self._stack is not None:
            yield evidence_line(self.evidence)
        if self._n_new is not None:
            yield f"New since the fit: {counted(self._n_new, 'node')}. Held-out figures are the fit's."
        for reason in dict.fromkeys(self.skipped.values()):
            yield f"Not tried, since {reason}: {', '.join(name for name, own in self.skipped.items() if own == reason)}"


def _part(ids: Ids, made: Any, span: range, frame_of: Framer) -> pl.DataFrame:
    return spelled(frame_of(ids.take(made.rows - span.start), made))


def _with_text_ids(frame: pl.DataFrame) -> pl.DataFrame:
    return frame.cast({"node": pl.String})


class InParts:
    graph: PartitionedGraph
    _table: Any  # a `PartitionedTable`, made when it is first needed

    def _in_parts(
        self, made: list[Future], frame_of: Framer, isolated: tuple[pl.Series, Any]
    ) -> PartitionedTable:
        ids, workers = self.graph.ids, self.graph.operator.workers
        parts = workers.each(_part, ids.parts, made, ids.partition.spans, shared=[frame_of])
        if len(isolated[0]):
            last = spelled(frame_of(*isolated))
            # Parts must share a schema, and ids of any type can be spelled.
            numbers = last["node"].cast(ids.series.dtype, strict=False)
            if (numbers.cast(pl.String) != last["node"].cast(pl.String)).fill_null(True).any():
                parts, numbers = workers.each(_with_text_ids, parts), last["node"].cast(pl.String)
            parts.append(workers.submit(0, pl.DataFrame.clone, last.with_columns(numbers)))
        return PartitionedTable(workers, parts)

    def status_counts(self) -> dict[str, int]:
        """How many rows of the table have each status."""
        return self._table.counts("status")

    def to_frame(self) -> pl.DataFrame:
        """The table that one machine would give, brought to the client."""
        return self._table.collect()

    def write(self, folder: PathLike) -> None:
        """Write that table as a folder of Parquet parts, which the workers must be able to reach."""
        self._table.write(folder)


def _with_strays(known: Target, labels: Labels) -> Target:
    if isinstance(known, Classes):
        whole = type(known).from_pairs(labels.rows, labels.codes, len(labels.classes))
        return replace(whole, times=labels.times)
    assert isinstance(known, Numbers)
    assert labels.values is not None
    values = known.scale.standardised(labels.values)[:, None]
    return replace(known, rows=labels.rows, values=values, given=labels.values, times=labels.times)


def as_saved(problem: Problem, learnt: Learnt, known: Target, unwalked: Ints) -> Saved:
    """Labelled nodes that the graph lacks are kept too, since they may have edges tomorrow."""
    graph, labels = problem.graph, problem.labels
    target, names = (
        _with_strays(known, labels),
        join_series([graph.ids.take(known.rows), labels.isolated.series]),
    )
    held = replace(learnt.held_out.target, rows=target.locate(learnt.held_out.target.rows)[1])
    columns = {} if problem.data.nodes is None else problem.data.nodes.columns
    return Saved(
        learnt=replace(learnt, held_out=replace(learnt.held_out, target=held)),
        known=names,
        target=replace(target, rows=np.arange(len(target))),
        unwalked=target.locate(unwalked)[1],
        classes=labels.classes.series,
        columns={name: (each.kind, each.parser) for name, each in columns.items()},
        nodes=graph.ids.series if isinstance(graph, Graph) else None,
        read_with=problem.read_with,
    )


def fitted_on(saved: Saved) -> FittedOn:
    return FittedOn(
        saved.columns, saved.classes, not saved.target.exclusive, getattr(saved.target, "scale", None)
    )
