"""From numbered edges to an adjacency matrix, by the rules for repeats and directions, within the free memory."""

import tempfile
from collections.abc import Iterable, Iterator
from dataclasses import dataclass
from itertools import pairwise
from typing import IO

import numpy as np

from suffuse.engine.adjacency import Adjacency
from suffuse.engine.arrays import Floats, Ints, Mask, run_starts
from suffuse.engine.limits import check_weight_range
from suffuse.engine.memory import NEGLIGIBLE, fits, free_bytes, mapped, require_memory, writing_scratch
from suffuse.engine.threads import run_tasks
from suffuse.errors import check_choice, counted, warn
from suffuse.graph.sorting import Arcs, sorted_rows
from suffuse.progress import track

DUPLICATE_RULES = ("max", "sum", "mean", "min")
# The peak of `build_rows` for each edge, without and with weights.
_BUILDING_BYTES = (26, 140)
_MOST_PASSES = 64  # Each reads all the edges again.
_ROW_GROUPS = 2**12  # fine enough to cut 64 even passes


@dataclass(frozen=True, kw_only=True)
class EdgeRules:
    """`duplicates` merges the two directions of a pair; None is "max", with a warning where they differ."""

    directed: bool = False
    unweighted: bool = False
    duplicates: str | None = None

    def __post_init__(self) -> None:
        if self.duplicates is not None:
            check_choice("duplicates", self.duplicates, DUPLICATE_RULES)


@dataclass(frozen=True)
class EdgeBatch:
    sources: Ints  # int32
    targets: Ints
    weights: Floats | None = None

    def renumbered(self, rows: Ints) -> "EdgeBatch":
        return EdgeBatch(rows.take(self.sources), rows.take(self.targets), self.weights)

    def take(self, kept: Ints | Mask) -> "EdgeBatch":
        return EdgeBatch(
            self.sources[kept], self.targets[kept], None if self.weights is None else self.weights[kept]
        )

    def touches(self, span: range) -> Mask:
        """Marks the edges with an end among these rows."""
        ends = [(end >= span.start) & (end < span.stop) for end in (self.sources, self.targets)]
        return ends[0] | ends[1]

    def touching(self, span: range) -> "EdgeBatch":
        return self.take(np.flatnonzero(self.touches(span)))

    def __sizeof__(self) -> int:
        return len(self.sources) * (8 if self.weights is None else 16)


def _drain(batches: list[EdgeBatch]) -> Iterator[EdgeBatch]:
    while batches:
        yield batches.pop()


def _unweighted(n_nodes: int, span: range, batches: list[EdgeBatch], directed: bool) -> Adjacency:
    arcs = [Arcs(batch.sources, batch.targets) for batch in _drain(batches)]
    arcs += [] if directed else [Arcs(targets, sources) for sources, targets in arcs]
    return sorted_rows(n_nodes, span, arcs)


def _add_repeats(keys: Ints, weights: Floats) -> tuple[Ints, Floats]:
    order = np.argsort(keys)
    keys, weights = keys[order], weights[order]
    starts = run_starts(keys)
    # Three or more floats add up differently in another order, and row order must change nothing.
    if (keys[2:] == keys[:-2]).any():
        repeated = np.flatnonzero(~starts | ~np.append(starts[1:], True))
        weights[repeated] = weights[repeated[np.lexsort((weights[repeated], keys[repeated]))]]
    with np.errstate(over="ignore"):
        return keys[starts], np.add.reduceat(weights, np.flatnonzero(starts))


def _merge_directions(pairs: Ints, weights: Floats, rule: str | None) -> tuple[Ints, Floats, Mask]:
    """The distinct pairs, their weights, and which of them have directions that differ."""
    starts = np.flatnonzero(run_starts(pairs))
    one = weights[starts]
    other = weights[np.append(starts[1:], len(pairs)) - 1]
    differing = ~np.isclose(one, other, rtol=1e-9, atol=0)
    if rule == "mean":
        return pairs[starts], one / 2 + other / 2, differing
    merge = {"sum": np.add, "min": np.minimum}.get(rule or "max", np.maximum)
    return pairs[starts], merge.reduceat(weights, starts), differing


def _weighted(n_nodes: int, span: range, edges: EdgeBatch, rules: EdgeRules) -> tuple[Adjacency, int]:
    from scipy.sparse import csr_array

    assert edges.weights is not None
    sources, targets = edges.sources, edges.targets
    first, second = (
        (sources, targets) if rules.directed else (np.minimum(sources, targets), np.maximum(sources, targets))
    )
    keys = (first.astype(np.int64) * n_nodes + second) * 2 + (first != sources)
    keys, weights = _add_repeats(keys, edges.weights)
    pairs, weights, differing = _merge_directions(keys // 2, weights, rules.duplicates)
    first, second = (end.astype(np.int32) for end in np.divmod(pairs, n_nodes))
    del keys, pairs
    own = (first >= span.start) & (first < span.stop)
    mirrored = (second >= span.start) & (second < span.stop) & (first != second) & (not rules.directed)
    # Mirrored entries come first, which leaves every row sorted.
    rows = np.append(second[mirrored], first[own]) - span.start
    columns = np.append(first[mirrored], second[own])
    matrix = csr_array(
        (np.append(weights[mirrored], weights[own]), (rows, columns)), shape=(len(span), n_nodes)
    )
    return Adjacency.from_canonical(matrix), int(differing[own].sum())


def is_weighted(batches: Iterable[EdgeBatch], rules: EdgeRules) -> bool:
    return rules.duplicates == "sum" or any(batch.weights is not None for batch in batches)


def build_rows(
    n_nodes: int, span: range, batches: list[EdgeBatch], rules: EdgeRules
) -> tuple[Adjacency, int]:
    """Some rows of the matrix, from all edges that touch them; and how many of their pairs differ by direction.

    The list is emptied, to free memory on the way.
    """
    if not is_weighted(batches, rules):
        return _unweighted(n_nodes, span, batches, rules.directed), 0
    parts = [
        (
            batch.sources,
            batch.targets,
            np.ones(len(batch.sources)) if batch.weights is None else batch.weights,
        )
        for batch in _drain(batches)
    ]
    sources, targets, weights = map(np.concatenate, zip(*parts, strict=True))
    del parts
    if not (kept := weights > 0).any():
        return Adjacency(np.zeros(len(span) + 1, np.int64), np.empty(0, np.int32), np.empty(0)), 0
    if not kept.all():
        sources, targets, weights = sources[kept], targets[kept], weights[kept]
    return _weighted(n_nodes, span, EdgeBatch(sources, targets, weights), rules)


def warn_of_directions(differing: int, rules: EdgeRules) -> None:
    if differing and rules.duplicates is None:
        warn(
            f"The two directions of {counted(differing, 'pair')} differ in weight, and the larger was kept. "
            f"`duplicates` picks the rule: {', '.join(DUPLICATE_RULES)}."
        )


def finished(adjacency: Adjacency, differing: int, rules: EdgeRules) -> Adjacency:
    """The whole matrix, checked, and without weights if all are 1."""
    warn_of_directions(differing, rules)
    weights = adjacency.weights
    if weights is None or not len(weights) or weights.min() == 1 == weights.max():
        return Adjacency(adjacency.indptr, adjacency.indices)
    check_weight_range(weights)
    return adjacency


def adjacency_from_rows(
    n_nodes: int, sources: Ints, targets: Ints, weights: Floats | None = None, rules: EdgeRules | None = None
) -> Adjacency:
    batch = EdgeBatch(sources.astype(np.int32), targets.astype(np.int32), weights)
    rules = rules or EdgeRules()
    return finished(*build_rows(n_nodes, range(n_nodes), [batch], rules), rules)


class EdgeBuffer:
    """Batches stay in memory until they crowd it, and then move to a scratch file."""

    def __init__(self, rules: EdgeRules) -> None:
        self._rules, self._weighted = rules, False
        self._held: list[EdgeBatch] = []
        self._file: IO[bytes] | None = None
        self._stored = self.count = 0

    def append(self, batch: EdgeBatch) -> None:
        self._held.append(batch)
        self.count += len(batch.sources)
        self._weighted |= is_weighted([batch], self._rules)
        if self._file is not None or not fits(self._building_bytes(self.count)):
            self._store()

    def _building_bytes(self, edges: float) -> float:
        return edges * _BUILDING_BYTES[self._weighted]

    def _store(self) -> None:
        with writing_scratch():
            self._file = self._file or tempfile.TemporaryFile()  # noqa: SIM115
            for batch in self._held:
                for array in (
                    batch.sources,
                    batch.targets,
                    np.empty(0) if batch.weights is None else batch.weights,
                ):
                    np.save(self._file, array)
        self._stored += len(self._held)
        self._held.clear()

    def batches(self, rows: Ints) -> Iterator[EdgeBatch]:
        """With `rows` in place of the codes."""
        if self._file is not None:
            self._file.seek(0)
            for _ in range(self._stored):
                sources, targets, weights = (np.load(self._file) for _ in range(3))
                yield EdgeBatch(sources, targets, weights if len(weights) else None).renumbered(rows)
        yield from (batch.renumbered(rows) for batch in self._held)

    def build(self, rows: Ints) -> Adjacency:
        """`rows` maps codes to rows. The buffer is used up."""
        if self._file is None and fits(self._building_bytes(self.count)):
            batches = run_tasks(lambda _: self._held.pop().renumbered(rows), range(len(self._held)))
            return finished(*build_rows(len(rows), range(len(rows)), batches, self._rules), self._rules)
        self._store()
        assert self._file is not None
        with self._file, writing_scratch():
            return self._build_in_passes(rows)

    def _spans(self, rows: Ints) -> list[range]:
        """Runs of rows whose edges fit in memory."""
        size = -(-len(rows) // _ROW_GROUPS)
        ends = (end for batch in self.batches(rows) for end in (batch.sources, batch.targets))
        totals = np.cumsum(sum(np.bincount(end // size, minlength=_ROW_GROUPS) for end in ends))
        # The first term is the row pointers; a fifth of the rest is left for uneven groups.
        needed = self._building_bytes(totals[-1]) / 0.8
        job = f"Sorting {counted(self.count, 'edge')}"
        require_memory(16 * len(rows) + needed / _MOST_PASSES, job)
        passes = int(needed // max(free_bytes() - 16 * len(rows), NEGLIGIBLE)) + 1
        cuts = np.searchsorted(totals, np.linspace(0, totals[-1], passes + 1)[1:-1]) * size
        return [range(*pair) for pair in pairwise(sorted({0, *cuts.tolist(), len(rows)}))]

    def _build_in_passes(self, rows: Ints) -> Adjacency:
        indptr, differing = np.zeros(len(rows) + 1, np.int64), 0
        with tempfile.TemporaryFile() as indices, tempfile.TemporaryFile() as weights:
            for span in track(self._spans(rows), "Sorting edges"):
                batches = [batch.touching(span) for batch in self.batches(rows)]
                part, count = build_rows(len(rows), span, batches, self._rules)
                indptr[span.start : span.stop + 1] = indptr[span.start] + part.indptr
                differing += count
                indices.write(part.indices.data)
                if part.weights is not None:
                    weights.write(part.weights.data)
                del part
            whole = Adjacency(
                indptr,
                mapped(indices, np.int32) if indices.tell() else np.empty(0, np.int32),
                mapped(weights, np.float64) if weights.tell() else None,
            )
        return finished(whole, differing, self._rules)
