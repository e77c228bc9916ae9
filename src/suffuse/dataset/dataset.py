"""What a model learns from, or is applied to."""

from collections.abc import Callable, Hashable, Iterator
from dataclasses import dataclass, field, replace
from typing import Any, Protocol, TypeVar

import numpy as np
import polars as pl

from suffuse.dataset.classes import Classes
from suffuse.dataset.labels import NO_LABELS, Labels
from suffuse.dataset.nodes import Examples
from suffuse.dataset.numbers import Numbers
from suffuse.dataset.target import Target
from suffuse.engine.arrays import Floats, Ints, Mask, evenly
from suffuse.engine.operator import Operator
from suffuse.engine.threads import row_chunks
from suffuse.engine.walk import Walk
from suffuse.graph.graph import with_isolated
from suffuse.graph.ids import AppendedIds, Ids
from suffuse.graph.numbering import encode
from suffuse.read.edges.edges import Events, EventSource
from suffuse.read.node_table import NodeTable
from suffuse.read.values.times import Clock

Value = TypeVar("Value")

_SAMPLED_NODES = 2**15  # enough to scale a feature


class Past(Protocol):
    def before(self, moment: float) -> "Dataset": ...
    def nodes_before(self, rows: Ints, moments: Floats) -> NodeTable: ...


@dataclass(frozen=True, eq=False)
class Dataset:
    """The rows of the walk, of the target and of the table of `nodes` all follow the graph's ids."""

    walk: Walk
    target: Target
    seed: int = 0
    nodes: NodeTable | None = None
    events: EventSource | None = None  # until they become columns of `nodes` and weights of the walk
    history: Past | None = None  # from then on, if they have times
    wanted: Ints | None = None  # the nodes that matter, if not all; rising
    text_model: Any = None  # as the user asked for it
    # What depends on no label. Copies with other labels share it, so that folds do not work it out again.
    cache: dict[Hashable, Any] = field(default_factory=dict)

    edges: Any = None  # the `EdgeRows`, where the rows are edges and the walk has no steps
    nodes_at_ends: NodeTable | None = None  # of those edges
    # The user's names for all this.
    graph: Any = None  # a `Graph` or a `PartitionedGraph`, with any nodes that only other inputs name
    labels: Labels = NO_LABELS
    examples: Examples | None = None
    strays: Ints = field(default_factory=lambda: np.empty(0, np.int64))  # wanted, but named by no other input
    clock: Clock | None = None  # of the labels' times
    kinds: dict[str, str] = field(default_factory=dict)  # how each column of attributes was read
    notes: tuple[str, ...] = ()  # on the tables of attributes
    left_out_of_edges: tuple[str, ...] = ()  # columns
    choices: dict[str, Any] = field(
        default_factory=dict
    )  # of reading, given or inferred, which a model keeps
    tables: tuple[Any, ...] = ()  # about the nodes, which results can be joined to
    file_names: dict[str, str] = field(default_factory=dict)  # by role
    summaries: dict[str, Any] = field(
        default_factory=dict
    )  # the `Summary` behind each column that the events gave

    @classmethod
    def of_graph(cls, graph: Any, seed: int = 0) -> "Dataset":
        unknown = Classes(np.empty(0, np.int64), np.empty((0, 0), bool))
        return cls(graph.operator, unknown, seed, events=graph._events, graph=graph)

    def extended(self, further: Ids) -> "Dataset":
        """With these nodes after the graph's own, in no edge."""
        if not len(further):
            return self
        graph = with_isolated(self.graph, further)
        events = replace(self.events, n_nodes=graph.n_nodes) if isinstance(self.events, Events) else None
        nodes = self.nodes and self.nodes.padded(len(further))
        return replace(self, graph=graph, walk=graph.operator, events=events, nodes=nodes)

    def including(self, nodes: pl.Series) -> "Dataset":
        return self.extended(encode(nodes.filter(self.graph.ids.find(nodes) < 0))[0])

    @property
    def noun(self) -> str:
        """What a row is called."""
        return "node" if self.edges is None else "edge"

    @property
    def all_ids(self) -> Ids:
        """The graph's, and then the labelled nodes that it lacks."""
        isolated = self.labels.isolated
        return AppendedIds(self.graph.ids, isolated) if len(isolated) else self.graph.ids

    @property
    def is_local(self) -> bool:
        return isinstance(self.walk, Operator)

    @property
    def operator(self) -> Operator:
        """The walk on this machine, for methods that read the matrix itself."""
        assert isinstance(self.walk, Operator)
        return self.walk

    @property
    def labelled(self) -> Classes:
        """The target, for what can only classify."""
        assert isinstance(self.target, Classes)
        return self.target

    @property
    def known_values(self) -> Numbers:
        """The target, for what can only regress."""
        assert isinstance(self.target, Numbers)
        return self.target

    @property
    def contrast(self) -> Target:
        """What columns can be judged by: the target; or the examples, beside as many other nodes."""
        if self.examples is None:
            return self.target
        examples = np.unique(np.concatenate(self.examples.linked))
        others = self.random().permutation(np.delete(np.arange(self.walk.n_nodes), examples))
        rows = np.append(examples, others[: len(examples)])
        return Classes.from_pairs(rows, 1 * (np.arange(len(rows)) < len(examples)), 2)

    @property
    def sampled_rows(self) -> Ints:
        return evenly(self.walk.n_nodes, _SAMPLED_NODES)

    @property
    def n_wanted(self) -> int:
        return self.walk.n_nodes if self.wanted is None else len(self.wanted)

    def is_wanted(self, rows: Ints) -> Mask:
        return np.ones(len(rows), bool) if self.wanted is None else np.isin(rows, self.wanted)

    def wanted_runs(self, size: int) -> Iterator[Ints]:
        for span in row_chunks(self.n_wanted, size):
            yield (
                np.arange(span.start, span.stop, dtype=np.int32) if self.wanted is None else self.wanted[span]
            )

    def random(self) -> np.random.Generator:
        return np.random.default_rng(self.seed)

    def remembered(self, key: Hashable, compute: Callable[[], Value]) -> Value:
        if key not in self.cache:
            self.cache[key] = compute()
        return self.cache[key]

    def with_target(self, target: Target) -> "Dataset":
        return replace(self, target=target)

    def take(self, selection: Ints | Mask) -> "Dataset":
        return self.with_target(self.target.take(selection))

    def linked(self) -> "Dataset":
        """Without the known nodes in no edge, which have nowhere to send their mass."""
        linked = self.walk.degrees_of(self.target.rows) > 0
        return self if linked.all() else self.take(linked)

    def usable(self) -> "Dataset":
        """With attributes, a known node in no edge can still teach."""
        return self.linked() if self.nodes is None and self.events is None else self
