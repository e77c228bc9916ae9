"""The events that a listed node's reasons rest on most, as the user's own rows."""

from collections import defaultdict
from collections.abc import Callable, Iterator, Sequence
from pathlib import PurePath
from typing import Any, NamedTuple

import numpy as np

from suffuse.assess.ordinary import Words
from suffuse.assess.reasons import Reason
from suffuse.engine.arrays import Floats, Ints, Mask
from suffuse.features.edges import EdgeFeature
from suffuse.graph.events import EventBatch
from suffuse.graph.graph import Graph
from suffuse.read.edges.edges import cutoff_for

EVIDENCE = 3  # events for each node


class Event(NamedTuple):
    name: str  # its id, or else its line
    cells: dict[str, Any]


def moment_since(graph: Graph, since: Any) -> float:
    return cutoff_for(since, graph._events and graph._events.schema, "since")[0]


def active_since(graph: Graph, moment: float) -> Mask:
    """Mark the nodes that have an event from this moment on."""
    is_active = np.zeros(graph.n_nodes, bool)
    for batch in (each for each in graph._events.batches if each.times is not None):
        is_new = batch.times >= moment
        is_active[batch.edges.sources[is_new]] = is_active[batch.edges.targets[is_new]] = True
    return is_active


def _shown(value: Any) -> Any:
    """A number keeps the digits that it was given with."""
    if isinstance(value, float | np.floating):
        return None if np.isnan(value) else np.format_float_positional(value, trim="-")
    return value


def _event(graph: Graph, batch: EventBatch, at: int, names_its_file: bool) -> Event:
    ledger, schema, line = batch.ledger, graph._events.schema, int(batch.lines[at])
    assert ledger is not None
    ends = graph.ids.take(np.array([batch.edges.sources[at], batch.edges.targets[at]]))
    cells = {name: each[at] for name, each in batch.numbers.items()}
    coded = batch.categories | dict.fromkeys(schema.columns_of("relation"), batch.relations)
    cells |= {name: (*levels, None)[codes[at]] for name, (codes, levels) in coded.items()}
    if batch.times is not None and np.isfinite(batch.times[at]):
        cells[schema.columns_of("time")[0]] = schema.clock.spelled(batch.times[at])
    cells |= {name: each[int(np.searchsorted(ledger.lines, line))] for name, each in ledger.cells.items()}
    place = f"{PurePath(ledger.origin).name} " * names_its_file + f"{ledger.unit} {line}"
    name = _shown(cells.pop(ledger.id_column or "", None))
    head = {ledger.id_column or ledger.unit: place if name is None else name}
    cells = (
        head
        | dict(zip(ledger.ends, ends, strict=True))
        | {name: _shown(each) for name, each in cells.items()}
    )
    cells = head | {name: cells[name] for name in ledger.header if name in cells} | cells
    return Event(place if name is None else str(name), cells)


def _by_node(batch: EventBatch, rows: Ints, n_nodes: int) -> Iterator[tuple[int, EventBatch]]:
    """Give the events of each of the rows that has any, with its position."""
    positions = np.full(n_nodes, -1, np.int32)
    positions[rows] = np.arange(len(rows))
    own = batch.take((positions[batch.edges.sources] >= 0) | (positions[batch.edges.targets] >= 0))
    ends = positions[own.edges.sources], positions[own.edges.targets]
    for position in np.setdiff1d(np.union1d(*ends), -1).tolist():
        yield position, own.take((ends[0] == position) | (ends[1] == position))


def _pulls(
    parts: list[EventBatch], row: int, words: Words, chances: Floats, feature: EdgeFeature | None
) -> Floats:
    """Say how much a reason rests on each of a node's events."""
    if words.of_neighbours or (summary := words.summary) is None or feature is None:
        return chances * words.of_neighbours
    values = []
    for events in parts:
        covered = (events.edges.sources if summary.outgoing else events.edges.targets) == row
        if summary.relation is not None:
            covered &= feature.relation_of(events) == feature.relations.index(summary.relation)
        values.append(np.where(covered, summary.values_in(events), np.nan))
    return summary.pulls(np.concatenate(values), words.is_high)


def _picked(pulls: Floats, sizes: Floats, chances: Floats, is_new: Mask) -> list[int]:
    """Take the best event that is new, the one that the first reason rests on most, and then the best of the rest.

    An event is the better, the more the reasons rest on it and the more suspect its other end is.
    """
    order = np.argsort(-(sizes @ pulls / (sizes.sum() or 1) + chances), kind="stable")
    of_first = [order[each[order].argmax()] for each in pulls[:1] if each.any()]
    return list(dict.fromkeys(map(int, [*order[is_new[order]][:1], *of_first, *order[:EVIDENCE]])))[:EVIDENCE]


def evidence_of(
    graph: Graph,
    rows: Ints,
    reasons: Sequence[Sequence[Reason]],
    chances_of: Callable[[Ints], Floats],
    feature: EdgeFeature | None,
    since: float | None = None,
) -> list[list[Event]]:
    """`chances_of` gives any nodes' chances for the listed class. With `since`, the first event is from then on."""
    found: list[list[Event]] = [[] for _ in rows]
    batches, parts = [] if graph._events is None else graph._events.batches, defaultdict(list)
    for position, events in (each for batch in batches for each in _by_node(batch, rows, graph.n_nodes)):
        parts[position].append(events)
    if not parts:
        return found
    peers = {
        position: np.concatenate([each.edges.sources - rows[position] + each.edges.targets for each in own])
        for position, own in parts.items()
    }
    distinct = np.unique(np.concatenate(list(peers.values())))
    of_peers, names_files = chances_of(distinct), len({each.ledger.origin for each in batches}) > 1
    for position, own in parts.items():
        row = rows[position]
        chances = of_peers[np.searchsorted(distinct, peers[position])] * (peers[position] != row)
        pulls = [_pulls(own, row, each.words, chances, feature) for each in reasons[position]]
        sizes = np.array([each.size for each in reasons[position]])
        times = np.concatenate(
            [np.full(len(each), np.nan) if each.times is None else each.times for each in own]
        )
        starts = np.cumsum([0, *map(len, own)])
        is_new = times >= (np.inf if since is None else since)
        for at in _picked(np.reshape(pulls, (-1, len(chances))), sizes, chances, is_new):
            part = int(np.searchsorted(starts, at, "right")) - 1
            found[position].append(_event(graph, own[part], at - starts[part], names_files))
    return found
