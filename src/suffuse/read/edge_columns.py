"""Which columns of a table hold the ends of the edges, and their weights."""

from collections.abc import Collection, Sequence
from dataclasses import dataclass

import numpy as np
import polars as pl

from suffuse.engine.arrays import Floats
from suffuse.errors import InputError, show, show_some, warn
from suffuse.graph.ids import join_series, series_of
from suffuse.read.columns import (
    EDGE_ID_NAMES,
    TIME_WORDS,
    Column,
    end_pairs,
    is_saved_index,
    named,
    simplified,
    words_of,
)
from suffuse.read.lookalikes import EDGE_TABLE, check_layout
from suffuse.read.table import FRAME, Batch, Table, is_number
from suffuse.read.times import read_times

WEIGHT_NAMES = ("weight", "weights", "edgeweight", "weightfloat", "weightdouble", "weightint")
AMOUNT_WORDS = ("amount", "value", "price", "rating", "count", "quantity", "duration")
_PERIODS = (["start", "end"], ["from", "to"])


@dataclass(frozen=True, kw_only=True)
class EdgeColumns:
    source: Column | None = None
    target: Column | None = None
    weight: Column | None = None
    bipartite: bool = False  # Each end's ids get its column's name before them.


def _warn_of_guess(table: Table, first: int, second: int) -> None:
    taker = " to suffuse.Graph.from_edges or suffuse.read_edges" if table.origin == FRAME else ""
    warn(
        f"{table.origin}: took {table.describe(first)} and {table.describe(second)} as the ends of the "
        f"edges. If that is wrong, pass `source` and `target`{taker}."
    )


def _guess_ends(table: Table, free: list[int], *, expects_others: bool) -> tuple[int, int]:
    if not end_pairs(table.header or ()):
        check_layout(EDGE_TABLE, table, table.origin)
    header = table.header
    if header is None:
        return free[0], free[1]
    pairs = end_pairs(header) or end_pairs(header, doubtful=True)
    pairs = [pair for pair in pairs if set(pair) <= set(free)]
    sizes = [len(words_of(header[first])) for first, _ in pairs]
    if len(pairs) == 1 or (pairs and sizes[0] < sizes[1] and sizes[0] <= 2):
        if min(pairs[0]) > 1 and [simplified(header[end]) for end in pairs[0]] in _PERIODS:
            _warn_of_guess(table, *pairs[0])
        return pairs[0]
    if pairs:
        raise InputError(
            f"{table.origin}: several pairs of columns could be the ends of the edges. "
            f"Choose with `source` and `target` from {show_some(header, 30)}."
        )
    # Row numbers that pandas or R saved, and edge ids, are no end of an edge.
    likely = [
        index
        for index in free
        if not is_saved_index(header[index]) and simplified(header[index]) not in EDGE_ID_NAMES
    ]
    first, second, *others = likely if len(likely) >= 2 else free
    # In a table of events, the further columns raise no doubt if they are dates and amounts.
    amounts = all(set(TIME_WORDS + AMOUNT_WORDS) & set(words_of(header[at])) for at in others)
    if others and not (expects_others and amounts):
        _warn_of_guess(table, first, second)
    return first, second


def choose_edge_columns(
    table: Table,
    wanted: EdgeColumns,
    *,
    unweighted: bool = False,
    events: Collection[int | None] | None = None,
) -> list[int]:
    """The source and target columns, and the weight column if there is one.

    Where the other columns are read too, `events` holds those that have a use already, and a weight must be named.
    """
    source = table.locate(wanted.source, "source")
    target = table.locate(wanted.target, "target")
    weight = table.locate(wanted.weight, "weight")
    if weight is None:
        weight = named(table.header, WEIGHT_NAMES, (source, target))
    free = [index for index in range(table.width) if index != weight and index not in (events or ())]
    if len(free) < 2:
        raise InputError(f"{table.origin} needs two columns for the ends of the edges; it has {len(free)}.")
    if source is None or target is None:
        ends = _guess_ends(table, free, expects_others=events is not None)
        source = next(end for end in ends if end != target) if source is None else source
        target = next(end for end in reversed(ends) if end != source) if target is None else target
    if len({source, target, weight}) < 3:
        raise InputError(f"{table.origin}: `source`, `target` and `weight` must be different columns.")
    if (
        weight is None
        and table.header is None
        and table.width > 2
        and 2 not in (source, target)
        and not unweighted
        and events is None
    ):
        cells = [row[2] for row in table.sample if len(row) > 2 and row[2]]
        if any(is_number(cell) or cell.lower().lstrip("+-") in ("nan", "inf") for cell in cells):
            weight = 2
        elif cells and wanted.source is None:
            warn(
                f"{table.origin}: column 3 holds text such as {show(cells[0])}, and was ignored. "
                "If the ends of the edges are not columns 1 and 2, pass `source` and `target`."
            )
    return [source, target] if weight is None or unweighted else [source, target, weight]


def kinds_of(table: Table, columns: Sequence[int]) -> list[str]:
    """What the two kinds of node of a bipartite table are called."""
    names = [table.header[at] for at in columns[:2]] if table.header else []
    return names if len(set(names) - {""}) == 2 else ["source", "target"]


def ends_of(table: Table, batch: Batch, columns: Sequence[int], wanted: EdgeColumns) -> list[pl.Series]:
    """The ids in a batch's first two columns, which are the table's `columns`."""
    advice = "Correct the row, or pass `delimiter`." if table.unit == "line" else ""
    sides = ["source", "target"]
    ends = [series_of(table.require(batch, position, side, advice)) for position, side in enumerate(sides)]
    if not wanted.bipartite:
        return ends
    sides = kinds_of(table, columns)
    spelled = (
        pl.Series(map(str, end), dtype=pl.String) if end.dtype == pl.Object else end.cast(pl.String)
        for end in ends
    )
    return [f"{side}:" + end for side, end in zip(sides, spelled, strict=True)]


def times_of(table: Table, batches: Sequence[Batch], position: int) -> Floats:
    """From the batches' last column, in which every cell must be a time."""
    cells = pl.concat([table.require(batch, -1, "time") for batch in batches])
    readings, clock = read_times(table, position, cells, pl.concat([batch.lines for batch in batches]))
    if clock is None or clock.fault or np.isnan(times := readings[clock.settled(None).orders[0]]).any():
        raise InputError(
            (clock and clock.fault) or f"{table.origin}: a time is missing in {table.describe(position)}."
        )
    return times


def pairs_of_table(table: Table, wanted: EdgeColumns, time: Column | None = None) -> pl.DataFrame:
    """source and target, row for row, and time if its column is given."""
    when = table.locate(time, "time")
    columns = choose_edge_columns(
        table, EdgeColumns(source=wanted.source, target=wanted.target, weight=time), unweighted=True
    )
    sources, targets, timed = [], [], []
    for batch in table.read(columns if when is None else [*columns, when]):
        source, target = ends_of(table, batch, columns, wanted)
        sources.append(source)
        targets.append(target)
        timed.append(Batch(batch.lines, batch.columns[2:]))
    if not sum(map(len, sources)):
        raise InputError(f"{table.origin} holds no pairs.")
    frame = pl.DataFrame({"source": join_series(sources), "target": join_series(targets)})
    return frame if when is None else frame.with_columns(time=times_of(table, timed, when))
