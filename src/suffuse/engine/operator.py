"""The random walk as an operator on blocks.

With H = A D^-1, a block holds densities x = D^-1 p, one column for each distribution p. A step,
p -> Hp, is then the mean over a node's neighbours, x -> D^-1 A x, and needs no weights on an
unweighted graph. Weights are in units of their mean, so that their scale changes nothing.
"""

from collections.abc import Callable, Hashable, Mapping
from dataclasses import dataclass
from functools import cached_property
from typing import Any

import numpy as np

from suffuse.engine.adjacency import Adjacency
from suffuse.engine.arrays import Array, Floats, Ints, Mask, aligned_empty
from suffuse.engine.memory import NEGLIGIBLE, fits, free_bytes, large_empty, require_memory
from suffuse.engine.rows import NodeColumns, RowFunction, map_rows
from suffuse.engine.threads import run_ranges
from suffuse.engine.walk_kernels import kernels_for, restore_mass, spread_rows

Block = Floats

_LANES = (1, 2, 4, 8, 16, 24, 32, 40, 48, 64)  # Each width compiles apart, so there are few.
_SMALL, _SMALL_LANES = 2**15, 16  # entries and nodes
_REGISTER_BYTES = 256  # half of AVX2's registers; wider sums would spill
_CHUNK_WORK = 2**14  # Chunks never depend on the thread count, so neither do sums.
_ROW_WORK = 4  # A row costs about as much as this many edges.
_FLOAT32_RANGE = 1e-12  # Lighter weights, relative to the mean, would overflow float32 densities.
# Past this, touching fresh memory costs about as much as walking again.
_KEPT_BYTES = 2**28
RESULT_BYTES = 80  # what a table of results takes for each node
KEPT_DERIVED = 4  # embeddings: one of each kind and width
_NO_SUMS = np.empty((0, 0, 0))


@dataclass(frozen=True)
class Seeds:
    """A sparse block of probability mass. No pair of row and column repeats."""

    rows: Ints
    columns: Ints
    masses: Floats
    n_columns: int

    @classmethod
    def uniform(cls, rows: Ints, columns: Ints, n_columns: int) -> "Seeds":
        return cls(rows, columns, 1 / np.bincount(columns, minlength=n_columns)[columns], n_columns)

    @classmethod
    def means(cls, rows: Ints, values: Array, counted: Mask) -> "Seeds":
        """From rows by columns. Each column's values are divided by its count of `counted` rows."""
        positions, columns = np.nonzero(counted)
        counts = np.bincount(columns, minlength=counted.shape[1])
        return cls(rows[positions], columns, values[positions, columns] / counts[columns], len(counts))

    def tile(self, columns: slice) -> "Seeds":
        kept = (self.columns >= columns.start) & (self.columns < columns.stop)
        return Seeds(
            self.rows[kept],
            self.columns[kept] - columns.start,
            self.masses[kept],
            columns.stop - columns.start,
        )


@dataclass(frozen=True)
class Stationary:
    """The density that each column settles at, on each component that holds a seed."""

    components: Ints
    levels: Floats  # components x columns

    @classmethod
    def of(cls, seeds: Seeds, components: Ints, volumes: Floats) -> "Stationary":
        """From the component of each seed, and that component's volume."""
        distinct, slots = np.unique(components, return_inverse=True)
        levels = np.zeros((len(distinct), seeds.n_columns))
        np.add.at(levels, (slots, seeds.columns), seeds.masses / volumes)
        return cls(distinct, levels)

    def table(self) -> Floats:
        """The levels with a last row of zeros, for the other components."""
        return np.vstack([self.levels, np.zeros(self.levels.shape[1])])

    def at(self, components: Ints) -> Floats:
        return self.table()[self.slots(components)]

    def slots(self, components: Ints) -> Ints:
        """The row of `table` for each component."""
        places = np.searchsorted(self.components, components)
        found = np.append(self.components, -1)[places] == components
        return np.where(found, places, len(self.components)).astype(np.int32)


def needs_float64(least_weight: float, mean_weight: float) -> bool:
    return least_weight < _FLOAT32_RANGE * mean_weight


def padded_width(n_columns: int, dtype: np.dtype[Any]) -> int:
    lanes = _lanes_for(n_columns, dtype.itemsize)
    return -(-n_columns // lanes) * lanes


def _lanes_for(n_columns: int, itemsize: int) -> int:
    fitting = [lanes for lanes in _LANES if lanes * itemsize <= _REGISTER_BYTES]
    tiles = -(-n_columns // fitting[-1])
    return next(lanes for lanes in fitting if lanes * tiles >= n_columns)


class Operator:
    """Blocks and their passes, on this machine's threads. It is safe to share.

    A step multiplies by diag(scale) A. By default `scale` is 1/d, and `degrees` weigh the dot products.
    """

    def __init__(
        self,
        adjacency: Adjacency,
        *,
        precise: bool = False,
        scale: Floats | None = None,
        degrees: Floats | None = None,
        unit: float | None = None,
    ) -> None:
        self.adjacency = adjacency
        self.n_nodes = adjacency.n_nodes
        self.n_entries = len(adjacency.indices)
        weights, self.unit = adjacency.weights, unit or adjacency.mean_weight
        precise = precise or (
            weights is not None and needs_float64(weights.min(initial=self.unit), self.unit)
        )
        self.dtype: np.dtype[Any] = np.dtype(np.float64 if precise else np.float32)
        self._weights = (
            None if weights is None else np.divide(weights, self.unit, out=np.empty(len(weights), self.dtype))
        )
        if degrees is None:
            degrees = adjacency.degrees if weights is None else adjacency.degrees / self.unit
        self.degrees = degrees
        if scale is None:
            scale = np.divide(1, self.degrees, out=np.zeros(self.n_nodes), where=self.degrees > 0)
        self.scale, self.volume = scale, float(self.degrees.sum())
        work = adjacency.indptr + _ROW_WORK * np.arange(self.n_nodes + 1)
        self._work = int(work[-1])
        marks = np.linspace(0, self._work, 1 + min(1024, 2 * -(-self._work // (2 * _CHUNK_WORK))))
        self._cuts = np.searchsorted(work, marks)
        # On a small graph, compiling a kernel for each width would take longer than all the walks.
        self._has_one_kernel = self.n_entries + self.n_nodes < _SMALL and not precise and unit is None
        self._derived: dict[Hashable, NodeColumns] = {}

    def width_for(self, n_columns: int) -> int:
        return (
            -(-n_columns // _SMALL_LANES) * _SMALL_LANES
            if self._has_one_kernel
            else padded_width(n_columns, self.dtype)
        )

    def lanes_of(self, block: Block) -> int:
        return _SMALL_LANES if self._has_one_kernel else _lanes_for(block.shape[1], self.dtype.itemsize)

    def block_bytes(self, n_columns: int) -> int:
        return self.n_nodes * self.width_for(n_columns) * self.dtype.itemsize

    def tiles(self, n_columns: int, blocks: int) -> list[slice]:
        """Runs of columns, as wide as they can be with `blocks` blocks in memory. No result depends on them."""
        whole = self.block_bytes(n_columns)
        if fits(
            max(blocks * whole, 2 * whole + RESULT_BYTES * self.n_nodes) if blocks > 2 else blocks * whole
        ):
            return [slice(0, n_columns)]
        require_memory(blocks * self.block_bytes(1), "Walking one class at a time")
        affordable = max(
            1, min(max(free_bytes(), NEGLIGIBLE) // (blocks * self.block_bytes(1)), n_columns - 1)
        )
        width = 1 << affordable.bit_length() - 1
        return [slice(start, min(start + width, n_columns)) for start in range(0, n_columns, width)]

    def spare_blocks(self, n_columns: int) -> int:
        """How many blocks are worth keeping, to save walking again."""
        size = self.block_bytes(n_columns)
        return min(_KEPT_BYTES, max(0, free_bytes() - 4 * size) // 2) // size

    def empty(self, n_columns: int) -> Block:
        return aligned_empty(self.n_nodes, self.width_for(n_columns), self.dtype)

    def zeros(self, n_columns: int) -> Block:
        block = self.empty(n_columns)
        run_ranges(lambda first, stop: block[first:stop].fill(0), self.n_nodes, work=block.size / 16)
        return block

    def in_float64(self) -> "Operator":
        return self if self.dtype == np.float64 else self._precise

    @cached_property
    def _precise(self) -> "Operator":
        return Operator(self.adjacency, precise=True)

    def along_arcs(self) -> "Operator":
        """The float64 walk that follows arcs. A node with no way out counts as having degree 1."""
        degrees = np.where(self.degrees > 0, self.degrees, 1)
        return Operator(self.adjacency.transposed(), precise=True, degrees=degrees)

    def stranded(self, block: Block) -> float:
        """The first column's mass on nodes with no way out, for a block of `along_arcs`."""
        return float(block[self._dead_ends, 0].sum())

    @cached_property
    def _dead_ends(self) -> Ints:
        return np.flatnonzero(self.degrees == 0)

    def block_of(self, values: Floats) -> Block:
        block = self.empty(values.shape[1])
        block[:, : values.shape[1]] = values
        block[:, values.shape[1] :] = 0
        return block

    def degree_column(self) -> NodeColumns:
        return NodeColumns(self.degrees[:, None], 1)

    def derived(self, key: Hashable, compute: Callable[["Operator"], Floats]) -> NodeColumns:
        """Columns that take the whole graph to compute. The latest are kept: labels change more often than graphs."""
        if (found := self._derived.get(key)) is None:
            values = compute(self)
            found = NodeColumns(values, values.shape[1])
            self._derived = dict([*self._derived.items(), (key, found)][-KEPT_DERIVED:])
        return found

    def map_rows(self, function: RowFunction, columns: Mapping[str, NodeColumns], n_columns: int) -> Floats:
        """The function's value at every row, held as masses are. It must treat each row on its own."""
        return map_rows(function, columns, large_empty((self.n_nodes, n_columns), self.dtype), n_columns)

    def map_block(self, function: RowFunction, columns: Mapping[str, NodeColumns], n_columns: int) -> Block:
        """The same, as a block that can walk."""
        return map_rows(function, columns, self.empty(n_columns), n_columns)

    def degrees_of(self, rows: Ints) -> Floats:
        return self.degrees[rows]

    def edge_counts_of(self, rows: Ints) -> Ints:
        return self.adjacency.indptr[rows + 1] - self.adjacency.indptr[rows]

    def components_of(self, rows: Ints) -> Ints:
        return self.adjacency.components[rows]

    def stationary(self, seeds: Seeds) -> Stationary:
        components = self.components_of(seeds.rows)
        return Stationary.of(seeds, components, self.adjacency.component_volumes[components] / self.unit)

    def seed(self, seeds: Seeds, *, minus: Stationary | None = None) -> Block:
        """The seeds' densities, less their stationary part if it is given. A seed in no edge is lost."""
        if minus is None:
            block = self.zeros(seeds.n_columns)
        else:
            block = self.empty(seeds.n_columns)
            levels, slots = self._level_table(minus, slice(None))
            table = np.zeros((len(levels), block.shape[1]), self.dtype)
            table[:, : seeds.n_columns] = -levels
            run_ranges(
                lambda *span: spread_rows(table, slots, block, *span), self.n_nodes, work=block.size / 8
            )
        degrees = self.degrees[seeds.rows]
        block[seeds.rows, seeds.columns] += seeds.masses / np.where(degrees > 0, degrees, np.inf)
        return block

    def step(
        self,
        source: Block,
        target: Block,
        *,
        gain: float = 1.0,
        keep: float = 0.0,
        recall: float = 0.0,
        total: Block | None = None,
        share: float = 0.0,
        moments: bool = False,
        first_column: int = 0,
    ) -> Floats:
        """In one pass, target = gain * walk(source) + keep * source + recall * target, and total += share * target.

        With `moments`, returns each column's source' D target and target' D target, as two rows.
        Tiles that end before `first_column` are skipped.
        """
        sums = np.zeros((len(self._cuts) - 1, 2, source.shape[1])) if moments else _NO_SUMS
        recurrence = (self.scale, self.degrees, source, target, float(gain), float(keep), float(recall))
        outputs = (target if total is None else total, float(share), sums)
        matrix = self.adjacency.indptr, self.adjacency.indices, self._weights
        fused = bool(keep or recall or share or moments or self._has_one_kernel)
        self._run("step", source, (*matrix, *recurrence, *outputs), first_column, fused)
        return sums.sum(axis=0)

    def accumulate(
        self,
        total: Block,
        block: Block,
        shares: Floats | float,
        *,
        keep: Floats | float = 1.0,
        norms: bool = False,
    ) -> Floats:
        """total = keep * total + shares * block, by column. With `norms`, returns each column's total' D total."""
        sums = np.zeros((len(self._cuts) - 1, 2, total.shape[1])) if norms else _NO_SUMS
        factors = np.zeros((2, total.shape[1]), self.dtype)
        for row, values in zip(factors, (shares, keep), strict=True):
            row[: np.size(values) if np.ndim(values) else None] = values
        self._run("accumulate", total, (self.degrees, total, block, *factors, sums))
        return sums[:, :1].sum(axis=(0, 1))

    def gather(self, block: Block, rows: Ints, n_columns: int) -> Floats:
        return block.take(rows, axis=0)[:, :n_columns]

    def masses(
        self,
        block: Block,
        n_columns: int,
        *,
        plus: Stationary | None = None,
        noise: float = 0.0,
        signed: bool = True,
    ) -> Floats:
        """Turn densities into float64 masses.

        Densities within `noise` times their level of zero become zero, and so do negative ones unless `signed`.
        """
        stationary = plus or Stationary(np.empty(0, np.int32), np.empty((0, n_columns)))
        levels, slots = self._level_table(stationary, slice(None))
        scores = np.empty((self.n_nodes, n_columns))
        arguments = (block, levels, slots, noise, signed, self.degrees, scores)
        run_ranges(lambda *span: restore_mass(*arguments, *span), self.n_nodes, work=scores.size / 4)
        return scores

    def _level_table(self, stationary: Stationary, rows: Ints | slice) -> tuple[Floats, Ints]:
        """The table of levels, and its row for each node in `rows`."""
        if not len(stationary.components):
            return stationary.table(), np.zeros(self.n_nodes, np.int32)[rows]
        return stationary.table(), self._slots(stationary, rows)

    def _slots(self, stationary: Stationary, rows: Ints | slice) -> Ints:
        slots = np.full(len(self.adjacency.component_volumes), len(stationary.components), np.int32)
        slots[stationary.components] = np.arange(len(stationary.components))
        return slots[self.adjacency.components[rows]]

    def _run(
        self, name: str, block: Block, arguments: tuple[Any, ...], first_column: int = 0, fused: bool = False
    ) -> None:
        width, chunks = block.shape[1], len(self._cuts) - 1
        lanes = self.lanes_of(block)
        compiled = getattr(kernels_for(lanes, fused), name)
        skipped = first_column // lanes

        def run(first: int, stop: int) -> None:
            # Tile after tile, so that the rows being gathered take the least cache.
            for tile in range(first // chunks, -(-stop // chunks)):
                span = max(first - tile * chunks, 0), min(stop - tile * chunks, chunks)
                compiled(*arguments, self._cuts, (skipped + tile) * lanes, *span)

        work = self.n_nodes if name == "accumulate" else self._work
        run_ranges(
            run, chunks * (width // lanes - skipped), work=work * max(1, width * self.dtype.itemsize / 64)
        )
