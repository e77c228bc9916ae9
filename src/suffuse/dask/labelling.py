"""Labels and confidences for every part, from scores that stay on the workers."""

from collections.abc import Callable
from typing import Any, NamedTuple

import numpy as np

from suffuse.assess.answers import scored_rows
from suffuse.dask.operator import PartitionedOperator
from suffuse.dask.shards import Mode, Shard
from suffuse.dask.workers import Future
from suffuse.dataset.dataset import Dataset
from suffuse.dataset.target import Target
from suffuse.engine.arrays import Floats, Ints
from suffuse.engine.search import nearest_source
from suffuse.graph.edges import adjacency_from_rows
from suffuse.learn.confidence import Places


def _gap_edges(shard: Shard, scores: Floats, spans: list[range], labelled: Target, components: Ints) -> Ints:
    """Row and neighbour, as two rows, for each node that has a path to a label but no score."""
    start = spans[shard.part].start
    gaps = np.flatnonzero(~scored_rows(scores) & np.isin(shard.components, components))
    gaps = np.setdiff1d(gaps, labelled.rows - start, assume_unique=True)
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
    adjacency, is_gap = (
        adjacency_from_rows(len(nodes), gaps, neighbours),
        np.isin(np.arange(len(nodes)), gaps),
    )
    origins = nearest_source(adjacency.indptr, adjacency.indices, np.flatnonzero(~is_gap))
    return np.array([nodes[is_gap], nodes[origins[is_gap]]])


def _lend(scores: Floats, span: range, borrowing: Ints) -> Floats:
    origins = np.unique(borrowing[1])
    return scores[origins[(origins >= span.start) & (origins < span.stop)] - span.start]


Predictor = Callable[
    [Callable[[Ints], Floats]], Any
]  # from a way to the scores, to a `Labeller` or a `Valuer`


class _Task(NamedTuple):
    mode: Mode
    components: Ints  # those that hold a label
    predictor: Predictor
    min_confidence: float


def _predict(
    shard: Shard,
    scores: Floats,
    label_density: Floats | None,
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

    places = Places(rows, origins, shard.degrees / task.mode.unit, label_density)
    return task.predictor(scores_at).predict(
        places if wanted is None else places.take(wanted), task.min_confidence
    )


def predict_parts(
    data: Dataset,
    known: Target,
    scores: Any,
    predictor: Predictor,
    label_density: Any = None,
    least: float = 0.0,
) -> list[Future]:
    """`scores` and `label_density` are `PartitionedScores`, and `least` is the confidence below which no label is given."""
    operator = data.walk
    assert isinstance(operator, PartitionedOperator)
    workers, spans, components = (
        operator.workers,
        operator.partition.spans,
        np.unique(operator.components_of(known.rows)),
    )
    edges = workers.each(_gap_edges, operator.shards, scores.parts, shared=[spans, known, components])
    borrowing = workers.submit(0, _nearest_scored, edges)
    lent = workers.each(_lend, scores.parts, spans, shared=[borrowing])
    exposed = [None] * len(spans) if label_density is None else label_density.parts
    rows = data.wanted
    wanted = [
        None if rows is None else rows[slice(*np.searchsorted(rows, [span.start, span.stop]))] - span.start
        for span in spans
    ]
    task = _Task(operator.mode, components, predictor, least)
    return workers.each(
        _predict, operator.shards, scores.parts, exposed, spans, wanted, shared=[borrowing, lent, task]
    )
