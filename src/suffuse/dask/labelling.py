"""Labels and confidences for every part, from scores that stay on the workers."""

from collections.abc import Callable
from typing import Any, NamedTuple

import numpy as np

from suffuse.dask.shards import Mode, Shard
from suffuse.dask.workers import Future
from suffuse.engine.arrays import Floats, Ints
from suffuse.engine.search import nearest_source
from suffuse.graph.edges import adjacency_from_rows
from suffuse.graph.places import Places, scored_rows


def _gap_edges(shard: Shard, scores: Floats, spans: list[range], known: Ints, components: Ints) -> Ints:
    """Row and neighbour, as two rows, for each node that has a path to a label but no score."""
    start = spans[shard.part].start
    gaps = np.flatnonzero(~scored_rows(scores) & np.isin(shard.components, components))
    gaps = np.setdiff1d(gaps, known - start, assume_unique=True)
    edges = []
    for block, span in zip(shard.blocks, spans, strict=True):
        counts = block.indptr[gaps + 1] - block.indptr[gaps]
        entries = np.repeat(block.indptr[gaps + 1] - np.cumsum(counts), counts) + np.arange(counts.sum())
        edges.append(
            np.array([np.repeat(gaps + start, counts), block.indices[entries] + span.start], np.int32)
        )
    return np.hstack(edges)


def _nearest_scored(edges: list[Ints]) -> Ints:
    """Each such node and its origin, as two rows. They are usually few, so one task searches them all."""
    nodes, ends = np.unique(np.hstack(edges), return_inverse=True)
    gaps, neighbours = ends.reshape(2, -1)
    adjacency = adjacency_from_rows(len(nodes), gaps, neighbours)
    is_gap = np.isin(np.arange(len(nodes)), gaps)
    origins = nearest_source(adjacency.indptr, adjacency.indices, np.flatnonzero(~is_gap))
    return np.array([nodes[is_gap], nodes[origins[is_gap]]])


def _lend(scores: Floats, span: range, borrowing: Ints) -> Floats:
    origins = np.unique(borrowing[1])
    return scores[origins[(origins >= span.start) & (origins < span.stop)] - span.start]


Predictor = Callable[[Callable[[Ints], Floats]], Any]  # from a way to the scores, to an `Answerer`


class _Task(NamedTuple):
    mode: Mode
    components: Ints  # those that hold a label
    predictor: Predictor


def _predict(
    shard: Shard,
    scores: Floats,
    standing: Floats | None,
    span: range,
    wanted: Ints | None,
    borrowing: Ints,
    lent: list[Floats],
    task: _Task,
) -> Any:
    rows = np.arange(span.start, span.stop, dtype=np.int32)
    origins = np.where(np.isin(shard.components, task.components) | scored_rows(scores), rows, -1)
    own = (borrowing[0] >= span.start) & (borrowing[0] < span.stop)
    origins[borrowing[0, own] - span.start] = borrowing[1, own]
    lenders, lent_scores = np.unique(borrowing[1]), np.concatenate(lent)

    def scores_at(wanted: Ints) -> Floats:
        found = scores[np.clip(wanted - span.start, 0, len(span) - 1)]
        foreign = (wanted < span.start) | (wanted >= span.stop)
        found[foreign] = lent_scores[np.searchsorted(lenders, wanted[foreign])]
        return found

    places = Places(rows, origins, shard.degrees / task.mode.unit, standing)
    return task.predictor(scores_at).answers(places if wanted is None else places.take(wanted))


def predict_parts(
    operator: Any, known: Ints, rows: Ints | None, scores: Any, standing: Any, predictor: Predictor
) -> list[Future]:
    """The answers at the `rows` that matter, or at all. `scores` and `standing` are `PartitionedScores`."""
    workers, spans = operator.workers, operator.partition.spans
    components = np.unique(operator.components_of(known))
    edges = workers.each(_gap_edges, operator.shards, scores.parts, shared=[spans, known, components])
    borrowing = workers.submit(0, _nearest_scored, edges)
    lent = workers.each(_lend, scores.parts, spans, shared=[borrowing])
    standings = [None] * len(spans) if standing is None else standing.parts
    wanted = [
        None if rows is None else rows[slice(*np.searchsorted(rows, [span.start, span.stop]))] - span.start
        for span in spans
    ]
    task = _Task(operator.mode, components, predictor)
    return workers.each(
        _predict, operator.shards, scores.parts, standings, spans, wanted, shared=[borrowing, lent, task]
    )
