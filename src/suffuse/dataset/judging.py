"""Where the graph as it was read says little about the labels, and another reading is possible, a short walk judges."""

from collections.abc import Callable
from contextlib import suppress
from dataclasses import replace

import numpy as np

from suffuse.dataset.comparison import LEAST_COMPARED, Gap, said_nearby
from suffuse.dataset.dataset import Dataset
from suffuse.dataset.graphs import GraphReading
from suffuse.dataset.inputs import Inputs
from suffuse.engine.arrays import evenly
from suffuse.errors import InputError, collecting_warnings, show, warn
from suffuse.progress import silently
from suffuse.read.edges.graphs import is_edge_table
from suffuse.read.files import options_of
from suffuse.read.roles.doubts import Reading, reading_with

_CLEAR = 4.0  # standard errors
_MOST_TRIED, _SAMPLED = 4, 2000  # readings; and known rows whose edges are looked at


def _agreement(data: Dataset) -> float:
    """Measure, in standard errors, how well the known rows near a known row speak for it."""
    known = data.contrast
    if len(known) < LEAST_COMPARED:
        return 0.0
    said, truth = said_nearby(data, known, known.rows), 1.0 * known.values
    products = ((said - said.mean(axis=0)) * (truth - truth.mean(axis=0))).sum(axis=1)
    return float(abs(products.sum()) / (np.linalg.norm(products) or 1))


def _weighs_unlike_ends(data: Dataset) -> bool:
    """Tell whether the heavier edges join known nodes that differ more, as distances would."""
    known = data.target
    if not data.is_local or data.events is not None or (weights := data.operator.adjacency.weights) is None:
        return False
    indptr, some = data.operator.adjacency.indptr, evenly(len(known), _SAMPLED)
    entries = [
        np.arange(indptr[row], min(indptr[row + 1], indptr[row] + _SAMPLED)) for row in known.rows[some]
    ]
    flat = np.concatenate([np.empty(0, np.int64), *entries])
    is_known, others = known.locate(data.operator.adjacency.indices[flat])
    own = np.repeat(some, list(map(len, entries)))[is_known]
    gaps = np.abs(1.0 * known.values[own] - known.values[others[is_known]]).sum(axis=1)
    if len(gaps) < LEAST_COMPARED or not (is_unlike := gaps > np.mean(gaps)).any():
        return False
    gap = Gap.between(weights[flat[is_known]][is_unlike], weights[flat[is_known]][~is_unlike])
    return gap.size > 0 and gap.passes(0.1)


def best_reading(asked: Inputs, build: Callable[[Inputs], Dataset]) -> Dataset:
    """Build the dataset as it is first read. Only a doubt, or weights that look like distances, costs anything more."""
    with collecting_warnings() as warnings, reading_with(()) as doubts:
        data = build(asked)
    settled: list[Reading] = []
    if doubts and (best := _agreement(data)) < _CLEAR:
        for reading in doubts[:_MOST_TRIED]:
            with suppress(InputError), collecting_warnings() as own, reading_with([reading]), silently():
                other = build(asked)
                if (agreement := _agreement(other)) > max(best + _CLEAR / 2, _CLEAR):
                    best, data, settled, warnings = agreement, other, [reading], own
    is_free = (
        is_edge_table(asked.graph) and not {"weight", "edge_attributes"} & options_of(asked.graph).keys()
    )
    if is_free and _weighs_unlike_ends(data):  # With the column kept, held-out labels choose how it is read.
        with suppress(InputError), collecting_warnings(), reading_with(settled), silently():
            data = build(replace(asked, reading=GraphReading(edge_attributes=True)))
    for warning in warnings:
        warn(warning)
    said = (
        f"The labels bear out column {show(header[at])} as the {option.replace('_', ' ')}"
        for option, header, at in settled
    )
    return replace(data, notes=(*data.notes, *said), choices=data.choices | {"readings": settled})
