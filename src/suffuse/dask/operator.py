"""The walk's operator, with a cluster behind it."""

from collections.abc import Callable, Hashable, Mapping
from dataclasses import dataclass, replace
from typing import Any

import numpy as np

from suffuse.dask import shards
from suffuse.dask.partition import Partition, PartitionedScores
from suffuse.dask.workers import Future
from suffuse.engine.arrays import Floats, Ints
from suffuse.engine.operator import KEPT_DERIVED, Operator, Seeds, Stationary, padded_width
from suffuse.engine.rows import NodeColumns, RowFunction

_SOURCE_SHARE = 1 / 8  # of a worker's memory, for the state that one task takes in


@dataclass
class PartitionedBlock:
    """Writing to a block replaces its futures."""

    width: int
    parts: list[Future]

    @property
    def shape(self) -> tuple[None, int]:
        return None, self.width


class PartitionedOperator:
    """A `Walk`. Only seeds, moments and the rows that a method watches pass through the client."""

    def __init__(self, partition: Partition, parts: list[Future], entries: Ints, mode: shards.Mode) -> None:
        """`entries` counts those of each block of the matrix, parts by parts."""
        self.partition, self.shards, self.mode, self._entries = partition, parts, mode, entries
        self.workers = partition.workers
        self.n_nodes = int(partition.starts[-1])
        self.n_entries = int(entries.sum())
        self.volume = float(self.n_entries)  # Weights are in units of their mean.
        self.dtype: np.dtype[Any] = np.dtype(np.float64 if mode.precise else np.float32)
        self._derived: dict[Hashable, NodeColumns] = {}

    def _width_for(self, n_columns: int) -> int:
        return padded_width(n_columns, self.dtype)

    def in_float64(self) -> "PartitionedOperator":
        return PartitionedOperator(
            self.partition, self.shards, self._entries, replace(self.mode, precise=True)
        )

    def along_arcs(self) -> "PartitionedOperator":
        mode = replace(self.mode, precise=True, along_arcs=True)
        return PartitionedOperator(self.partition, self.shards, self._entries, mode)

    def tiles(self, n_columns: int, blocks: int) -> list[slice]:
        """One: workers short of memory move whole parts to disk instead."""
        return [slice(0, n_columns)]

    def empty(self, n_columns: int) -> PartitionedBlock:
        return PartitionedBlock(self._width_for(n_columns), [])

    def zeros(self, n_columns: int) -> PartitionedBlock:
        parts = self.workers.each(shards.zeros, self.shards, shared=[self.mode, n_columns])
        return PartitionedBlock(self._width_for(n_columns), parts)

    def degree_column(self) -> NodeColumns:
        parts = self.workers.each(shards.degree_column, self.shards, shared=[self.mode])
        return NodeColumns(PartitionedBlock(1, parts), 1)

    def derived(self, key: Hashable, compute: Callable[[Operator], Floats]) -> NodeColumns:
        """One worker puts the graph together, so this is for small graphs."""
        if key not in self._derived:
            workers, spans = self.workers, self.partition.spans
            whole = workers.submit(0, shards.on_whole_graph, self.shards, spans, compute)
            width = workers.gather([workers.submit(0, np.size, whole, 1)])[0]
            parts = [workers.submit(0, shards.rows_of, whole, span) for span in spans]
            found = NodeColumns(PartitionedBlock(width, parts), width)
            self._derived = dict([*self._derived.items(), (key, found)][-KEPT_DERIVED:])
        return self._derived[key]

    def _mapped(
        self,
        task: Callable[..., Any],
        function: RowFunction,
        columns: Mapping[str, NodeColumns],
        n_columns: int,
    ) -> list[Future]:
        counts = {name: each.n_columns for name, each in columns.items()}
        states = [list(own) for own in zip(*(each.block.parts for each in columns.values()), strict=True)]
        return self.workers.each(task, self.shards, states, shared=[self.mode, function, counts, n_columns])

    def map_rows(
        self, function: RowFunction, columns: Mapping[str, NodeColumns], n_columns: int
    ) -> PartitionedScores:
        return PartitionedScores(self.partition, self._mapped(shards.mapped, function, columns, n_columns))

    def map_block(
        self, function: RowFunction, columns: Mapping[str, NodeColumns], n_columns: int
    ) -> PartitionedBlock:
        parts = self._mapped(shards.mapped_block, function, columns, n_columns)
        return PartitionedBlock(self._width_for(n_columns), parts)

    def degrees_of(self, rows: Ints) -> Floats:
        return self.partition.at_rows(shards.degrees_at, self.shards, rows) / self.mode.unit

    def edge_counts_of(self, rows: Ints) -> Ints:
        return self.partition.at_rows(shards.neighbours_at, self.shards, rows)

    def components_of(self, rows: Ints) -> Ints:
        return self.partition.at_rows(shards.components_at, self.shards, rows)

    def stationary(self, seeds: Seeds) -> Stationary:
        components = self.components_of(seeds.rows)
        distinct, slots = np.unique(components, return_inverse=True)
        volumes = np.sum(
            self.workers.gather(self.workers.each(shards.volumes, self.shards, shared=[distinct])), axis=0
        )
        return Stationary.of(seeds, components, volumes[slots] / self.mode.unit)

    def seed(self, seeds: Seeds, *, minus: Stationary | None = None) -> PartitionedBlock:
        own = [
            Seeds(seeds.rows[at] - span.start, seeds.columns[at], seeds.masses[at], seeds.n_columns)
            for span, at in zip(self.partition.spans, self.partition.positions(seeds.rows), strict=True)
        ]
        parts = self.workers.each(shards.seed, self.shards, own, shared=[self.mode, minus])
        return PartitionedBlock(self._width_for(seeds.n_columns), parts)

    def step(
        self,
        source: PartitionedBlock,
        target: PartitionedBlock,
        *,
        gain: float = 1.0,
        recall: float = 0.0,
        total: PartitionedBlock | None = None,
        share: float = 0.0,
        moments: bool = False,
    ) -> Floats:
        part_bytes = np.diff(self.partition.starts).max() * source.width * self.dtype.itemsize
        at_once = max(1, int(self.workers.memory * _SOURCE_SHARE // part_bytes))
        rounds = [self._rounds(part, at_once) for part in range(len(self.shards))]
        states: list[Future] = list(target.parts) if recall else [None] * len(self.shards)
        for turn in range(max(map(len, rounds))):
            for part, own in enumerate(rounds):
                if turn < len(own):
                    inputs = (own[turn], [source.parts[other] for other in own[turn]], states[part])
                    factors = (gain, 1.0 if turn else recall, moments)
                    states[part] = self.workers.submit(
                        part, shards.step, self.shards[part], self.mode, *inputs, *factors
                    )
        target.parts = states
        if total is not None:
            self.accumulate(total, target, share)
        if moments:
            return np.sum(self.workers.gather(self.workers.each(shards.moments_of, states)), axis=0)
        self.workers.wait(source.parts)  # The client stays one step ahead, and no more.
        return np.empty((0, 0))

    def _rounds(self, part: int, at_once: int) -> list[list[int]]:
        """The parts that feed this one, in groups, with itself last."""
        sources = [*(other for other in np.flatnonzero(self._entries[part]).tolist() if other != part), part]
        return [sources[start : start + at_once] for start in range(0, len(sources), at_once)]

    def accumulate(
        self, total: PartitionedBlock, block: PartitionedBlock, shares: Floats | float, *, keep: float = 1.0
    ) -> None:
        total.parts = self.workers.each(
            shards.accumulate, self.shards, total.parts, block.parts, shared=[self.mode, shares, keep]
        )

    def gather(self, block: PartitionedBlock, rows: Ints, n_columns: int) -> Floats:
        return self.partition.at_rows(shards.gather, block.parts, rows, n_columns)

    def stranded(self, block: PartitionedBlock) -> float:
        return sum(self.workers.gather(self.workers.each(shards.stranded, self.shards, block.parts)))

    def masses(
        self,
        block: PartitionedBlock,
        n_columns: int,
        *,
        plus: Stationary | None = None,
        noise: float = 0.0,
        signed: bool = True,
    ) -> PartitionedScores:
        shared = [self.mode, n_columns, plus, noise, signed]
        return PartitionedScores(
            self.partition, self.workers.each(shards.masses, self.shards, block.parts, shared=shared)
        )
