"""A part's rows of the matrix, as a worker holds them, and the tasks of the walk on them.

The rows are cut into a block for each part of the columns, so that a step needs only some of the state at a time.
No task changes its arguments: Dask may hand them to another task, or to this one again.
"""

from collections.abc import Callable
from dataclasses import dataclass, field, replace
from typing import Any, NamedTuple

import numpy as np

from suffuse.engine.adjacency import Adjacency, narrow_pointers
from suffuse.engine.arrays import CACHE_LINE, Floats, Ints, aligned_empty
from suffuse.engine.compiling import kernel
from suffuse.engine.operator import Operator, Seeds, Stationary
from suffuse.engine.rows import NodeColumns, RowFunction
from suffuse.graph.edges import EdgeBatch, EdgeRules, build_rows


@dataclass(frozen=True)
class Mode:
    """What all shards must agree on."""

    unit: float
    precise: bool
    along_arcs: bool = False


@dataclass(frozen=True)
class State:
    """A part's rows of a block, with the moments of the step that made them."""

    values: Floats
    moments: Floats | None = None

    def __sizeof__(self) -> int:
        return self.values.nbytes


class _OwnRows(Operator):
    """The diagonal block, whose rows and columns are the part's own. Its components are the whole graph's."""

    components: Ints

    def _slots(self, stationary: Stationary, rows: Ints | slice) -> Ints:
        return stationary.slots(self.components[rows])


@dataclass(frozen=True)
class Shard:
    part: int
    blocks: list[Adjacency]  # of the arcs that arrive, if the graph is directed
    degrees: Floats
    components: Ints
    differing: int  # pairs whose directions differ in weight
    loops: int
    _operators: dict[Mode, list[Operator]] = field(default_factory=dict, init=False)

    def operators(self, mode: Mode) -> list[Operator]:
        if mode not in self._operators:
            degrees = np.where(self.degrees > 0, self.degrees / mode.unit, float(mode.along_arcs))
            scale = np.divide(1, degrees, out=np.zeros(len(degrees)), where=degrees > 0)
            options: dict[str, Any] = {
                "precise": mode.precise,
                "scale": scale,
                "degrees": degrees,
                "unit": mode.unit,
            }
            own = _OwnRows(self.blocks[self.part], **options)
            own.components = self.components
            self._operators[mode] = [
                own if part == self.part else Operator(block, **options)
                for part, block in enumerate(self.blocks)
            ]
        return self._operators[mode]

    def own(self, mode: Mode) -> Operator:
        return self.operators(mode)[self.part]

    def __getstate__(self) -> dict[str, Any]:
        return vars(self) | {"_operators": {}}

    def __sizeof__(self) -> int:
        entries = sum(len(block.indices) * (4 if block.weights is None else 16) for block in self.blocks)
        return entries + len(self.degrees) * (28 + 4 * len(self.blocks))


@kernel
def _advance(ends: Ints, indices: Ints, cursors: Ints, stop: int, counts: Ints) -> None:
    for row in range(len(ends)):
        start = cursors[row]
        while cursors[row] < ends[row] and indices[cursors[row]] < stop:
            cursors[row] += 1
        counts[row] = cursors[row] - start


@kernel
def _copy_runs(ends: Ints, indptr: Ints, source: Any, target: Any) -> None:
    for row in range(len(ends)):
        for entry in range(indptr[row], indptr[row + 1]):
            target[entry] = source[entry + ends[row] - indptr[row + 1]]


def _cut_columns(rows: Adjacency, spans: list[range]) -> list[Adjacency]:
    blocks, cursors = [], rows.indptr[:-1].copy()
    for span in spans:
        indptr = np.zeros_like(rows.indptr)
        _advance(rows.indptr[1:], rows.indices, cursors, span.stop, indptr[1:])
        indices = np.empty(np.cumsum(indptr, out=indptr)[-1], np.int32)
        weights = None if rows.weights is None else np.empty(len(indices))
        _copy_runs(cursors, indptr, rows.indices, indices)
        if weights is not None:
            _copy_runs(cursors, indptr, rows.weights, weights)
        indices -= span.start
        # With many parts, row pointers outweigh the entries.
        blocks.append(Adjacency(narrow_pointers(indptr), indices, weights))
    return blocks


def build_shard(part: int, touching: list[Any], spans: list[range], rules: EdgeRules) -> Shard:
    """From all the edges or events that touch the part. Its components are still to be found."""
    batches: list[EdgeBatch] = [getattr(each, "edges", each) for each in touching]
    rows, differing = build_rows(spans[-1].stop, spans[part], list(batches), rules)
    degrees = rows.degrees
    if rules.directed:
        arriving = [replace(batch, sources=batch.targets, targets=batch.sources) for batch in batches]
        rows = build_rows(spans[-1].stop, spans[part], arriving, rules)[0]
    blocks = _cut_columns(rows, spans)
    return Shard(part, blocks, degrees, np.empty(0, np.int32), differing, blocks[part].n_loops)


def with_rows(shard: Shard, rows: Adjacency, spans: list[range]) -> Shard:
    """With other weights on the same edges."""
    return replace(shard, blocks=_cut_columns(rows, spans), degrees=rows.degrees)


class Summary(NamedTuple):
    entries: list[int]  # of each block
    weights: tuple[float, float, float]  # the least, the greatest and the sum
    differing: int
    loops: int


def summarise(shard: Shard) -> Summary:
    filled = [
        np.ones(1) if each.weights is None else each.weights for each in shard.blocks if len(each.indices)
    ]
    least = min(map(np.min, filled), default=np.inf)
    most = max(map(np.max, filled), default=0.0)
    entries = [len(block.indices) for block in shard.blocks]
    with np.errstate(over="ignore"):
        return Summary(
            entries, (float(least), float(most), shard.degrees.sum()), shard.differing, shard.loops
        )


def _aligned(values: Floats, *, copy: bool = False) -> Floats:
    """What came over the network may straddle cache lines, which would double the misses."""
    if not copy and values.flags.writeable and values.ctypes.data % CACHE_LINE == 0:
        return values
    fresh = aligned_empty(values.shape[0], values.shape[1], values.dtype)
    fresh[:] = values
    return fresh


def zeros(shard: Shard, mode: Mode, n_columns: int) -> State:
    return State(shard.own(mode).zeros(n_columns))


def seed(shard: Shard, seeds: Seeds, mode: Mode, minus: Stationary | None) -> State:
    return State(shard.own(mode).seed(seeds, minus=minus))


def step(
    shard: Shard,
    mode: Mode,
    parts: list[int],
    sources: list[State],
    earlier: State | None,
    gain: float,
    recall: float,
    moments: bool,
) -> State:
    """recall * earlier + gain * what arrives from `parts`. Moments need the shard's own part to come last."""
    target = (
        shard.own(mode).empty(sources[0].values.shape[1])
        if earlier is None
        else _aligned(earlier.values, copy=True)
    )
    for part, source in zip(parts, sources, strict=True):
        last = moments and part == shard.part
        sums = shard.operators(mode)[part].step(
            _aligned(source.values), target, gain=gain, recall=recall, moments=last
        )
        recall = 1.0
    return State(target, sums)


def accumulate(
    shard: Shard, total: State, block: State, mode: Mode, shares: Floats | float, keep: float
) -> State:
    values = _aligned(total.values, copy=True)
    shard.own(mode).accumulate(values, _aligned(block.values), shares, keep=keep)
    return State(values)


def masses(
    shard: Shard,
    block: State,
    mode: Mode,
    n_columns: int,
    plus: Stationary | None,
    noise: float,
    signed: bool,
) -> Floats:
    return shard.own(mode).masses(_aligned(block.values), n_columns, plus=plus, noise=noise, signed=signed)


def degree_column(shard: Shard, mode: Mode) -> State:
    return State(shard.own(mode).degree_column().block)


def on_whole_graph(parts: list[Shard], spans: list[range], compute: Callable[[Operator], Floats]) -> Floats:
    from scipy.sparse import block_array

    grid = [
        [block.to_scipy(len(span)) for block, span in zip(each.blocks, spans, strict=True)] for each in parts
    ]
    matrix = block_array(grid, format="csr")
    return compute(Operator(Adjacency.from_canonical(matrix, weighted=bool((matrix.data != 1).any()))))


def rows_of(whole: Floats, span: range) -> State:
    return State(whole[span.start : span.stop].copy())


def _columns(states: list[State], counts: dict[str, int]) -> dict[str, NodeColumns]:
    return {name: NodeColumns(state.values, counts[name]) for name, state in zip(counts, states, strict=True)}


def mapped(
    shard: Shard,
    states: list[State],
    mode: Mode,
    function: RowFunction,
    counts: dict[str, int],
    n_columns: int,
) -> Floats:
    return shard.own(mode).map_rows(function, _columns(states, counts), n_columns)


def mapped_block(
    shard: Shard,
    states: list[State],
    mode: Mode,
    function: RowFunction,
    counts: dict[str, int],
    n_columns: int,
) -> State:
    return State(shard.own(mode).map_block(function, _columns(states, counts), n_columns))


def moments_of(state: State) -> Floats | None:
    return state.moments


def gather(state: State, rows: Ints, n_columns: int) -> Floats:
    return state.values.take(rows, axis=0)[:, :n_columns]


def stranded(shard: Shard, block: State) -> float:
    return float(block.values[shard.degrees == 0, 0].sum())


def degrees_at(shard: Shard, rows: Ints) -> Floats:
    return shard.degrees[rows]


def components_at(shard: Shard, rows: Ints) -> Ints:
    return shard.components[rows]


def neighbours_at(shard: Shard, rows: Ints) -> Ints:
    return np.sum([block.indptr[rows + 1] - block.indptr[rows] for block in shard.blocks], axis=0)


def volumes(shard: Shard, components: Ints) -> Floats:
    """The part's share in the volume of each of these rising components."""
    slots = Stationary(components, np.empty((len(components), 0))).slots(shard.components)
    return np.bincount(slots, shard.degrees, len(components) + 1)[:-1].astype(np.float64)
