"""What the results of `classify` and `regress` share, wherever their scores are held."""

import html
from abc import ABC, abstractmethod
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from functools import cached_property
from typing import TYPE_CHECKING, Any, Generic, TypeVar

import polars as pl

from suffuse.api.problem import Problem
from suffuse.engine.runtime.memory import using_memory
from suffuse.engine.runtime.threads import using_threads
from suffuse.errors import counted, printable
from suffuse.inputs.kinds import describe_kinds
from suffuse.io.files import PathLike
from suffuse.learn.stack import Stack
from suffuse.model.model import Learnt
from suffuse.views.edges import MOST_RELATIONS, POOLED, EdgeView
from suffuse.views.walks import DIFFUSION

if TYPE_CHECKING:
    from suffuse.backends.dask.graph import PartitionedGraph
    from suffuse.graph.graph import Graph
    from suffuse.io.models import Saved

AnyGraph = TypeVar("AnyGraph", bound="Graph | PartitionedGraph")
_SOURCES_NAMED = 4  # The rest weigh little.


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


def relations_line(view: EdgeView) -> str:
    weights = ", ".join(
        f"{name} {weight:.2g}" for name, weight in zip(view.relations, view.weights, strict=True)
    )
    return (
        f"Weights of the relations: {weights}"
        + f". Past {MOST_RELATIONS} relations, the rarest are pooled" * (POOLED in view.relations)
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
        edges: EdgeView | None,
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
        return self.graph.nodes + self._labels.strays.series.to_list()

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
        from suffuse.io.models import write_model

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
