"""Labels and confidences for every part, from scores that stay on the workers."""

from typing import NamedTuple

import numpy as np

from suffuse.assess.run import Run
from suffuse.backends.dask.operator import PartitionedOperator
from suffuse.backends.dask.partition import PartitionedScores
from suffuse.backends.dask.shards import Mode, Shard
from suffuse.backends.dask.workers import Future
from suffuse.engine.arrays import Floats, Ints
from suffuse.engine.search import nearest_source
from suffuse.graph.edges import adjacency_from_rows
from suffuse.model.labelling import Labeller, Predictions, scored_rows
from suffuse.targets.classes import Classes
from suffuse.targets.confidence import Confidence, Places


def _gap_edges(shard: Shard, scores: Floats, spans: list[range], labelled: Classes, components: Ints) -> Ints:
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


class _Task(NamedTuple):
    mode: Mode
    labelled: Classes
    components: Ints  # those that hold a label
    confidence: Confidence
    min_confidence: float


def _predict(
    shard: Shard,
    scores: Floats,
    exposures: Floats | None,
    span: range,
    borrowing: Ints,
    lent: list[Floats],
    task: _Task,
) -> Predictions:
    rows = np.arange(span.start, span.stop, dtype=np.int32)
    origins = np.where(np.isin(shard.components, task.components), rows, -1)
    own = (borrowing[0] >= span.start) & (borrowing[0] < span.stop)
    origins[borrowing[0, own] - span.start] = borrowing[1, own]
    lenders, lent_scores = np.unique(borrowing[1]), np.concatenate(lent)

    def scores_at(wanted: Ints) -> Floats:
        found = scores[np.clip(wanted - span.start, 0, len(span) - 1)]
        foreign = (wanted < span.start) | (wanted >= span.stop)
        found[foreign] = lent_scores[np.searchsorted(lenders, wanted[foreign])]
        return found

    places = Places(rows, origins, shard.degrees / task.mode.unit, exposures)
    return Labeller(task.labelled, scores_at, task.confidence).predict(places, task.min_confidence)


def predict_parts(run: Run, min_confidence: float) -> list[Future]:
    operator, labelled, scores = run.data.walk, run.labelled, run.fit.scores
    assert isinstance(operator, PartitionedOperator)
    assert isinstance(scores, PartitionedScores)
    workers, spans, components = (
        operator.workers,
        operator.partition.spans,
        np.unique(operator.components_of(labelled.rows)),
    )
    task = _Task(operator.mode, labelled, components, run.confidence, min_confidence)
    edges = workers.each(_gap_edges, operator.shards, scores.parts, shared=[spans, labelled, components])
    borrowing = workers.submit(0, _nearest_scored, edges)
    lent = workers.each(_lend, scores.parts, spans, shared=[borrowing])
    exposures = [None] * len(spans) if run.exposures is None else run.exposures.parts
    return workers.each(
        _predict, operator.shards, scores.parts, exposures, spans, shared=[borrowing, lent, task]
    )
