"""What a model learns from, or is applied to."""

from collections.abc import Callable, Hashable, Iterator
from dataclasses import dataclass, field, replace
from typing import Any, Protocol, TypeVar

import numpy as np

from suffuse.dataset.classes import Classes
from suffuse.dataset.target import Target
from suffuse.engine.arrays import Floats, Ints, Mask, evenly
from suffuse.engine.dense import row_chunks
from suffuse.engine.operator import Operator
from suffuse.engine.walk import Walk
from suffuse.read.edges import EventSource
from suffuse.read.node_table import NodeTable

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
    events: EventSource | None = (
        None  # until a feature turns them into columns of `nodes` and weights of the walk
    )
    history: Past | None = None  # from then on, if they have times
    wanted: Ints | None = None  # the nodes that matter, if not all; rising
    # What depends on no label. Copies with other labels share it, so that folds do not work it out again.
    cache: dict[Hashable, Any] = field(default_factory=dict)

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
    def sampled_rows(self) -> Ints:
        return evenly(self.walk.n_nodes, _SAMPLED_NODES)

    def is_wanted(self, rows: Ints) -> Mask:
        return np.ones(len(rows), bool) if self.wanted is None else np.isin(rows, self.wanted)

    def wanted_runs(self, size: int) -> Iterator[Ints]:
        for span in row_chunks(self.walk.n_nodes if self.wanted is None else len(self.wanted), size):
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
