"""From numbered edges to an adjacency matrix, by the rules for repeats and directions."""

from collections.abc import Iterator
from dataclasses import dataclass

import numpy as np

from suffuse.engine.adjacency import Adjacency
from suffuse.engine.arrays import Floats, Ints, run_starts
from suffuse.engine.compiling import kernel
from suffuse.engine.threads import run_tasks, thread_count
from suffuse.errors import check_choice, counted, warn
from suffuse.graph.limits import check_weight_range

DUPLICATE_RULES = ("max", "sum", "mean", "min")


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
    sources: Ints
    targets: Ints
    weights: Floats | None = None


@kernel
def _pack(rows: Ints, sources: Ints, targets: Ints, keys: Ints) -> None:
    for edge in range(len(sources)):
        keys[edge] = np.int64(rows[sources[edge]]) << 32 | rows[targets[edge]]


@kernel
def _unpack_distinct(keys: Ints, counts: Ints, indices: Ints) -> int:
    size, last = 0, -1
    for key in keys:
        if key != last:
            counts[(key >> 32) + 1] += 1
            indices[size] = key & 0xFFFFFFFF
            size, last = size + 1, key
    return size


def _drain(batches: list[EdgeBatch]) -> Iterator[EdgeBatch]:
    while batches:
        yield batches.pop()


def _sort(keys: Ints) -> None:
    if len(keys) < 2**20 or thread_count() == 1:
        keys.sort()
    else:
        keys.partition(len(keys) // 2)
        run_tasks(np.ndarray.sort, [keys[: len(keys) // 2], keys[len(keys) // 2 :]])


def _unweighted(rows: Ints, batches: list[EdgeBatch], directed: bool) -> Adjacency:
    keys = np.empty(sum(len(batch.sources) for batch in batches) * (1 if directed else 2), np.int64)
    filled = 0
    for batch in _drain(batches):
        for ends in [(batch.sources, batch.targets), (batch.targets, batch.sources)][: 1 if directed else 2]:
            _pack(rows, *ends, keys[filled:])
            filled += len(batch.sources)
    _sort(keys)
    indptr, indices = np.zeros(len(rows) + 1, np.int64), np.empty(len(keys), np.int32)
    indices.resize(_unpack_distinct(keys, indptr, indices), refcheck=False)
    return Adjacency(np.cumsum(indptr, out=indptr), indices)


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


def _merge_directions(pairs: Ints, weights: Floats, rule: str | None) -> tuple[Ints, Floats]:
    starts = np.flatnonzero(run_starts(pairs))
    one, other = weights[starts], weights[np.append(starts[1:], len(pairs)) - 1]
    if rule is None and (differing := int((~np.isclose(one, other, rtol=1e-9, atol=0)).sum())):
        warn(
            f"The two directions of {counted(differing, 'pair')} differ in weight, and the larger was kept. "
            f"--duplicates picks the rule: {', '.join(DUPLICATE_RULES)}."
        )
    if rule == "mean":
        return pairs[starts], one / 2 + other / 2
    merge = {"sum": np.add, "min": np.minimum}.get(rule or "max", np.maximum)
    return pairs[starts], merge.reduceat(weights, starts)


def _weighted(n_nodes: int, sources: Ints, targets: Ints, weights: Floats, rules: EdgeRules) -> Adjacency:
    from scipy.sparse import csr_array, triu

    first, second = (
        (sources, targets) if rules.directed else (np.minimum(sources, targets), np.maximum(sources, targets))
    )
    keys = (first.astype(np.int64) * n_nodes + second) * 2 + (first != sources)
    keys, weights = _add_repeats(keys, weights)
    pairs, weights = _merge_directions(keys // 2, weights, rules.duplicates)
    check_weight_range(weights)
    indptr = np.searchsorted(pairs, np.arange(n_nodes + 1) * n_nodes)
    matrix = csr_array((weights, (pairs % n_nodes).astype(np.int32), indptr), shape=(n_nodes, n_nodes))
    if not rules.directed:
        matrix = matrix + triu(matrix, 1).T.tocsr()
    return Adjacency.from_canonical(matrix, weighted=bool((weights != 1).any()))


def build_adjacency(rows: Ints, batches: list[EdgeBatch], rules: EdgeRules) -> Adjacency:
    """`rows` maps the batches' int32 codes to rows. The list is emptied, to free memory on the way."""
    if rules.duplicates != "sum" and all(batch.weights is None for batch in batches):
        return _unweighted(rows, batches, rules.directed)
    parts = [
        (
            rows[batch.sources],
            rows[batch.targets],
            np.ones(len(batch.sources)) if batch.weights is None else batch.weights,
        )
        for batch in _drain(batches)
    ]
    sources, targets, weights = map(np.concatenate, zip(*parts, strict=True))
    del parts
    if not (kept := weights > 0).any():
        return _unweighted(rows, [], rules.directed)
    return _weighted(len(rows), sources[kept], targets[kept], weights[kept], rules)


def adjacency_from_rows(
    n_nodes: int, sources: Ints, targets: Ints, weights: Floats | None = None, rules: EdgeRules | None = None
) -> Adjacency:
    batch = EdgeBatch(sources.astype(np.int32), targets.astype(np.int32), weights)
    return build_adjacency(np.arange(n_nodes, dtype=np.int32), [batch], rules or EdgeRules())
