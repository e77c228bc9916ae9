"""The inputs by which an edge is labelled: its own columns, what other edges say of it, and the table at its ends."""

from collections.abc import Callable, Iterator
from dataclasses import dataclass, replace
from functools import cached_property, partial
from operator import call
from typing import TYPE_CHECKING, Any, NamedTuple

import numpy as np
import polars as pl
import scipy.sparse as sp

from suffuse.dataset.classes import SoftmaxLoss
from suffuse.dataset.dataset import Dataset
from suffuse.dataset.target import Target
from suffuse.engine.arrays import FLOAT32_BYTES, Floats, Ints, row_shares, unit_rows
from suffuse.engine.limits import is_large
from suffuse.engine.memory import require_memory
from suffuse.engine.rows import Rows
from suffuse.engine.threads import row_chunks, run_tasks
from suffuse.errors import counted
from suffuse.features import edge_history as history
from suffuse.features.attributes import fit_encoding
from suffuse.features.edges import EdgeFeature
from suffuse.features.factors import log_factors
from suffuse.features.walks import DIFFUSION, WalkFeature
from suffuse.graph.numbering import IdEncoder
from suffuse.progress import track
from suffuse.read.table import SECONDS_A_DAY

if TYPE_CHECKING:
    from suffuse.features.encoding import Encoding

INPUTS, SCALED = "the edge and its ends", "the same, on one scale"
_DIMENSIONS = 32
_ROUNDS = 4  # in which the effects of sources and of targets each allow for the others
_CELLS_AT_ONCE, _RUNS_AT_ONCE = 2**19, 16  # of inputs: a run stays in the cache


class Topic(NamedTuple):
    """Inputs that a reason names together."""

    kind: str
    width: int
    end: int = 0
    side: int = 0
    column: str = ""


def _evened(inputs: Floats) -> Floats:
    """Counts and amounts go on a logarithmic scale, while means of labels stay nearly as they are."""
    return np.where(inputs > history.MISSING / 2, np.arcsinh(3 * inputs), 0)


@dataclass(frozen=True, eq=False)
class EdgeInputs(WalkFeature):
    numbers: tuple[str, ...]
    categories: tuple[str, ...]
    has_times: bool
    encoding: "Encoding | None"  # of the table about the nodes
    embeds: bool  # It asks too how an end's edges to nodes like the other end were labelled.
    # The centre and the spread of each input, if a source reads them on one scale.
    moments: Floats | None = None

    @classmethod
    def of(cls, data: Dataset) -> "EdgeInputs":
        schema, nodes = data.edges.graph._events.schema, data.nodes_at_ends
        categories = [
            name for name in schema.columns_of("category", "relation") if name not in data.left_out_of_edges
        ]
        columns = EdgeFeature.fit(data.edges.graph._events, data.left_out_of_edges)
        encoding = None if nodes is None else fit_encoding(replace(data, nodes=nodes))
        return cls(
            (DIFFUSION, INPUTS),
            {},
            data.target.loss(),
            tuple(columns.numbers),
            tuple(categories),
            columns.dated is not None,
            encoding,
            not data.edges.is_dated and not is_large(len(data.edges) * data.target.n_walked),
        )

    @property
    def prior(self) -> Floats:
        assert isinstance(self.loss, SoftmaxLoss)
        return self.loss.prior

    @property
    def n_walked(self) -> int:
        """Of two classes, the second says it all."""
        return 1 if len(self.prior) == 2 else len(self.prior)

    @property
    def topics(self) -> list[Topic]:
        found, walked = [], self.n_walked
        for end, side in np.ndindex(2, 2):
            found += [
                Topic("count", 3, end, side),
                Topic("mutual", 1, end, side),
                Topic("labels", 1 + 2 * walked, end, side),
                Topic("peers", history.STEPS * walked, end, side),
            ]
            for name in self.numbers:
                found += [Topic(kind, 1, end, side, name) for kind in ("usual", "spread", "excess")]
            found += [Topic("first", 1, end, side), Topic("last", 1, end, side)] * self.has_times
        found += [Topic("pair", 1 + walked, side=side) for side in range(2)]
        found += [Topic("category", 1 + walked, column=name) for name in self.categories]
        found += [
            Topic("cluster", 1, 0),
            Topic("cluster", 1, 1),
            Topic("paths", 2 + 5 * walked),
            *(Topic("number", 1, column=name) for name in self.numbers),
        ]
        found += [Topic("repeats", 1, end, end, name) for name in self.repeated for end in range(2)]
        found += [Topic("alike", walked, end, end) for end in range(2) if self.embeds]
        return found + [Topic("table", self.encoding.width, end) for end in range(2) if self.encoding]

    @property
    def repeated(self) -> tuple[str, ...]:
        """The columns whose repeats at an end are counted. An empty name stands for the day."""
        return (*self.numbers[:1], *[""] * self.has_times)

    def scaling(self, inputs: Floats) -> "EdgeInputs":
        evened = _evened(inputs)
        return replace(self, moments=np.array([evened.mean(axis=0), evened.std(axis=0) + 1e-6]))

    def inputs(self, rows: Rows) -> dict[str, Floats]:
        if self.moments is None:
            return dict(rows)
        scaled = ((_evened(rows[INPUTS]) - self.moments[0]) / self.moments[1]).clip(-4, 4)
        return {**rows, SCALED: scaled / scaled.shape[1] ** 0.5}

    def with_diffusion(self, inputs: Floats) -> dict[str, Floats]:
        """Add the shares of the classes that the effects of the two ends give."""
        starts = np.cumsum([0, *(each.width for each in self.topics)])
        own = [
            at
            for at, each in zip(starts, self.topics, strict=False)
            if each.kind == "labels" and each.end == each.side
        ]
        effects: Any = sum(inputs[:, at + 1 + self.n_walked : at + 1 + 2 * self.n_walked] for at in own)
        effects = effects * np.array([-1, 1] if self.n_walked == 1 else 1, np.float32)
        return {DIFFUSION: row_shares(np.maximum(self.prior + effects, self.prior / 10)), INPUTS: inputs}


def _empty(width: int, *shape: int) -> Floats:
    return np.zeros((*shape, 1 + width), np.float32)


class Describer:
    """Gives the inputs of any edges of one dataset, from any of its labels."""

    def __init__(self, feature: EdgeInputs, data: Dataset) -> None:
        self.feature, self.data, self.edges = feature, data, data.edges
        self.width = sum(each.width for each in feature.topics)
        edges, adjacency = self.edges, self.edges.graph.adjacency
        require_memory(
            100 * len(edges)
            + 2 * adjacency.n_nodes * (32 + 24 * len(feature.numbers) + 12 * feature.n_walked),
            f"Describing {counted(len(edges), 'edge')}",
        )
        ends, entries = (
            np.column_stack(edges.ends),
            np.empty((len(edges), 2), np.int32 if len(adjacency.indices) < 2**31 else np.int64),
        )
        run_tasks(
            lambda span: history.find_entries(ends[span], adjacency.indptr, adjacency.indices, entries[span]),
            row_chunks(len(edges), 2**20),
        )
        numbers, groups = (
            np.empty((len(edges), len(feature.numbers)), np.float32),
            np.empty((len(edges), len(feature.categories)), np.int32),
        )
        self._numbers = [edges.numbers(name) for name in feature.numbers]
        for at, values in enumerate(self._numbers):
            numbers[:, at] = np.arcsinh(values)
        self._n_groups = 0
        for at, name in enumerate(feature.categories):
            groups[:, at] = self._n_groups + edges.codes(name)
            self._n_groups = int(groups[:, at].max()) + 1
        times = edges.times if feature.has_times else np.empty(0)
        self.stream = history.Stream(
            ends, entries, times, numbers, groups, adjacency.indptr, adjacency.indices
        )
        self._order = self._by_time(np.arange(len(edges), dtype=np.int32))
        self._repeats = run_tasks(
            self._count_repeats, [(name, end) for name in feature.repeated for end in range(2)]
        )
        nodes = data.nodes_at_ends
        self._vectors = None if feature.encoding is None or nodes is None else feature.encoding.vectors(nodes)

    def _by_time(self, rows: Ints) -> Ints:
        if not self.edges.is_dated or (np.diff(times := self.stream.times[rows]) >= 0).all():
            return rows
        return rows[pl.Series(times).arg_sort().to_numpy()]

    def _count_repeats(self, asked: tuple[str, int]) -> Any:
        (name, end), clock = asked, self.edges.graph._events.schema.clock
        if name:
            values = self._numbers[0].view(np.uint32)
        else:
            days = self.stream.times // (SECONDS_A_DAY * clock.unit if clock.unit else 1)
            values = days.clip(-(2**62), 2**62).astype(np.int64).astype(np.uint32)
        keys = self.edges.ends[end].astype(np.int64) << 32 | values
        ordered, counts = np.sort(keys), np.zeros(len(keys), np.uint8)
        repeated = pl.Series(ordered[1:][ordered[1:] == ordered[:-1]]).unique()
        if len(rows := self._order[pl.Series(keys).is_in(repeated.implode()).to_numpy()[self._order]]):
            codes = IdEncoder().encode(pl.Series(keys[rows]))
            times = self.stream.times[rows] if self.edges.is_dated else None
            counts[rows] = (
                np.bincount(codes)[codes] - 1 if times is None else history.earlier_equals(codes, times)
            ).clip(max=255)
        return counts

    def _no_activity(self) -> history.Activity:
        stream, n_nodes = self.stream, len(self.stream.indptr) - 1
        return history.Activity(
            np.zeros((n_nodes, 2, history.NUMBERS + 3 * stream.numbers.shape[1])),
            np.zeros((len(stream.indices), 2), np.int32),
            np.zeros(len(stream.indices), stream.entries.dtype),
            np.zeros(n_nodes, np.int32),
            np.zeros(self._n_groups, np.int32),
        )

    @cached_property
    def _slots(self) -> Ints:
        slots, entries = (
            np.zeros(len(self.stream.indices), np.int32),
            np.unique(self.stream.entries[self.data.target.rows]),
        )
        slots[entries] = np.arange(1, len(entries) + 1)
        return slots

    def _no_labels(self, n_nodes: int) -> history.Known:
        walked = self.feature.n_walked
        n_slots = 2 * len(self.data.target) + 1
        return history.Known(
            _empty((2 + history.STEPS) * walked, n_nodes, 2),
            self._slots,
            _empty(walked, n_slots, 2),
            _empty(walked, self._n_groups),
        )

    def _centred(self, labels: Target) -> Floats:
        return np.ascontiguousarray(
            (labels.values - self.feature.prior)[:, -self.feature.n_walked :], np.float32
        )

    @cached_property
    def _activity(self) -> history.Activity:
        """Of all the edges. The order in which they were read must not decide which neighbours of a hub are tried."""
        activity, found = self._no_activity(), history.room_for_paths()
        history.add_edges(self.stream, activity, self._no_labels(0), self._order, 0, len(self._order), found)
        activity.met[:] = np.arange(len(activity.met), dtype=activity.met.dtype)
        return activity

    def _known(self, labels: Target, rows: Ints) -> history.Known:
        """Tally the labels for these rows, in hindsight."""
        known, values, walked = (
            self._no_labels(len(self.stream.indptr) - 1),
            self._centred(labels),
            self.feature.n_walked,
        )
        history.add_labels(self.stream, known, labels.rows.astype(np.int32), values)
        ends = [np.unique(each, return_inverse=True) for each in self.stream.ends[labels.rows].T]
        others = np.zeros_like(values)
        for side in [0, 1] * _ROUNDS:
            nodes, places = ends[side]
            sums = np.column_stack([np.bincount(places, each, len(nodes)) for each in (values - others).T])
            known.of_ends[nodes, side, 1 + walked : 1 + 2 * walked] = sums
            others = (sums / (known.of_ends[nodes, side, :1] + history.SHRINKAGE))[places]
        counts: Floats = known.of_ends[:, :, :1]
        every: Any = np.arange(len(known.of_ends))
        for step in range(history.STEPS):
            start = 1 + (1 + step) * walked
            passed = known.of_ends[:, :, start : start + walked] / (counts + history.SHRINKAGE)
            # The last step is needed only at the ends of the rows.
            reached = (
                every
                if step < history.STEPS - 1 or len(rows) > len(every)
                else np.unique(self.stream.ends[rows])
            )
            totals = known.of_ends[:, :, start + walked : start + 2 * walked]
            walk = partial(history.spread, self.stream, self._activity, passed.astype(np.float32), totals)
            run_tasks(walk, [reached[span] for span in row_chunks(len(reached), 2**16)])
            counts = self._activity.of_ends[:, :, history.COUNT, None]
        return known

    @cached_property
    def _embedding(self) -> Floats:
        return unit_rows(log_factors(self.edges.graph.adjacency, _DIMENSIONS, self.data.random()))

    def _leanings(self, labels: Target, known: history.Known) -> list[Floats]:
        """For each side: nodes by columns by dimensions, the other ends' vectors weighted by what the effects miss."""
        walked, ends, found = self.feature.n_walked, self.stream.ends[labels.rows].T, []
        counts = known.of_ends[:, :, :1] + history.SHRINKAGE
        effects = known.of_ends[:, :, 1 + walked : 1 + 2 * walked] / counts
        missed = self._centred(labels) - effects[ends[0], 0] - effects[ends[1], 1]
        for side in range(2):
            matrices = (
                sp.coo_array((each, (ends[side], ends[1 - side])), shape=(len(counts),) * 2)
                for each in missed.T
            )
            found.append(np.stack([each @ self._embedding / counts[:, side] for each in matrices], axis=1))
        return found

    def _filled(self, describe: Callable[..., None], leanings: list[Floats], rows: Ints) -> Floats:
        describe(rows, inputs := np.empty((len(rows), self.width), np.float32), history.room_for_paths())
        own = [np.nan_to_num(each[rows], nan=history.MISSING)[:, None] for each in self._numbers]
        own += [each[rows, None] for each in self._repeats]
        for side, each in enumerate(leanings):
            ours, theirs = self.stream.ends[rows, side], self.stream.ends[rows, 1 - side]
            own.append(np.einsum("rcd,rd->rc", each[ours], self._embedding[theirs]))
        own += [] if self._vectors is None else [self._vectors[each[rows]] for each in self.edges.ends]
        if own:
            inputs[:, -sum(each.shape[1] for each in own) :] = np.hstack(own)
        return inputs

    def _runs(self, rows: Ints) -> Iterator[list[Ints]]:
        runs = [rows[span] for span in row_chunks(len(rows), max(64, _CELLS_AT_ONCE // self.width))]
        return (runs[span] for span in track(row_chunks(len(runs), _RUNS_AT_ONCE), "Describing edges"))

    def visit(
        self,
        rows: Ints,
        labels: Target,
        work: Callable[[Ints, Floats], None],
        known_after: Floats | None = None,
    ) -> None:
        """Call `work` with runs of the rows and their inputs, on any thread.

        With dates, a label counts after its edge's time, or else after the time that `known_after` gives it.
        """
        rows = rows.astype(np.int32)
        if not self.edges.is_dated:
            known = self._known(labels, rows)
            describe = partial(history.describe, self.stream, self._activity, known)
            leanings = self._leanings(labels, known) if self.feature.embeds else []
            for runs in self._runs(rows):
                run_tasks(lambda run: work(run, self._filled(describe, leanings, run)), runs)
            return
        after = self.stream.times[labels.rows] if known_after is None else known_after
        order = np.lexsort((self.stream.times[labels.rows], after))
        line = history.Timeline(
            self._order,
            labels.rows[order].astype(np.int32),
            self._centred(labels)[order],
            after[order],
            np.zeros(2, np.int64),
        )
        state = self._no_activity(), self._no_labels(len(self.stream.indptr) - 1)
        describe = partial(history.describe_from_the_past, self.stream, *state, line)
        waiting: list[Callable[[], Any]] = []
        # One thread moves on through time, while the others work on what it has described.
        for runs in self._runs(self._order if len(rows) == len(self._order) else self._by_time(rows)):
            tasks: list[Any] = [partial(list, map(partial(self._filled, describe, []), runs)), *waiting]
            described = run_tasks(call, tasks)[0]
            waiting = [partial(work, *each) for each in zip(runs, described, strict=True)]
        run_tasks(call, waiting)

    def at(self, rows: Ints, labels: Target, known_after: Floats | None = None) -> Floats:
        """Give the inputs of some distinct rows."""
        require_memory(3 * FLOAT32_BYTES * len(rows) * self.width, f"Describing {counted(len(rows), 'edge')}")
        found, order = np.empty((len(rows), self.width), np.float32), np.argsort(rows)

        def keep(run: Ints, inputs: Floats) -> None:
            found[order[np.searchsorted(rows, run, sorter=order)]] = inputs

        self.visit(rows, labels, keep, known_after)
        return found
