"""One clock for a job. Where the labels are dated, an edge is past only if it is known to be."""

from dataclasses import replace
from typing import Any

import numpy as np
import polars as pl

from suffuse.engine.arrays import Floats
from suffuse.errors import InputError, show_some
from suffuse.graph.events import EventCounts
from suffuse.read.nodes.label_table import IGNORE_DATES, LabelTable
from suffuse.read.values.times import Clock

_SPANS_AHEAD = 3  # Labels that lie so many of the edges' spans after them are counted in another unit.


def with_one_clock(
    graph: Any, labels: LabelTable | None, order: str | None
) -> tuple[Any, LabelTable | None, str | None]:
    """Whichever dates prove an order of day and month settle the others. The labels go on the edges' clock."""
    edges = graph._events and graph._events.schema.clock
    dates = None if labels is None else labels.dates
    order = order or (edges and edges.proven_order) or (dates.clock.proven_order if dates else None)
    if edges and edges.settled(order) != edges:
        graph = graph._settled(edges := edges.settled(order))
    if labels is None or not dates:
        return graph, labels, order
    clock = dates.clock.settled(order)
    times = dates.frame[clock.orders[0]].to_numpy()
    if edges:
        graph._events.schema.check_times()
        times = edges.cutoffs(times, clock)
        _check_overlap(graph._events.event_counts, edges, times, clock)
    frame = pl.DataFrame({"node": dates.frame["node"], "time": times})
    return graph, replace(labels, dates=dates._replace(frame=frame, clock=edges or clock)), order


def _check_overlap(counts: EventCounts, edges: Clock, times: Floats, labels: Clock) -> None:
    is_ahead = np.median(times) > counts.latest + _SPANS_AHEAD * (counts.latest - counts.early + 1)
    if times.max() < counts.early or (is_ahead and not edges.unit):
        raise InputError(
            f"The labels' times, such as {labels.example}, lie {'far after' if is_ahead else 'before'} those of the "
            f"edges, such as {edges.example}. Count both in the same way, or name another column with `label_time`. "
            + IGNORE_DATES
        )


def known_by_then(table: LabelTable, graph: Any, static_edges: bool) -> LabelTable:
    """Without the labels that the edges' cutoff rules out."""
    schema = graph._events and graph._events.schema
    if table.dates is None:
        return table
    if schema:
        schema.check_times()
    if (not schema or schema.clock is None or schema.undated) and not static_edges:
        which = f"The edges of {show_some(schema.undated)}" if schema and schema.clock else "The edges"
        raise InputError(
            f"{which} have no times, and one that came after a label may give it away. Read them with their times. "
            "If they were all there before every label, pass `static_edges=True`."
        )
    return table if not schema or schema.cutoff is None else table.before(schema.cutoff)


def refuse_dates(who: str, advice: str = "") -> None:
    """For a job whose figure would be flattered by what came after each label."""
    raise InputError(
        f"{who} cannot keep to what came before each label, and here both the edges and the labels have times. "
        f"{advice}If no edge came of a label being known, pass `label_time=False`."
    )
