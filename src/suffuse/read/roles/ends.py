"""Which columns of a table hold the ends of the edges, and their weights."""

import re
from collections.abc import Collection, Sequence
from dataclasses import dataclass

import numpy as np
import polars as pl

from suffuse.engine.arrays import Floats
from suffuse.errors import InputError
from suffuse.graph.ids import join_series
from suffuse.read.columns import (
    Column,
    end_pairs,
    simplified,
    words_of,
)
from suffuse.read.lookalikes import EDGE_TABLE, check_layout
from suffuse.read.roles.chooser import Roles
from suffuse.read.roles.doubts import doubt, settled_column
from suffuse.read.roles.ids import cannot_be_ids
from suffuse.read.table import Batch, Table
from suffuse.read.values.dates import DATE_LIKE
from suffuse.read.values.numbers import sampled_numbers
from suffuse.read.values.times import look_like_times, read_times

WEIGHT_NAMES = ("weight", "weights", "edgeweight", "weightfloat", "weightdouble", "weightint")
_PERIODS = (["start", "end"], ["from", "to"])


@dataclass(frozen=True, kw_only=True)
class EdgeColumns:
    source: Column | None = None
    target: Column | None = None
    weight: Column | None = None
    bipartite: bool | None = None  # Each end's ids get its column's name before them.


def _choose_ends(roles: Roles) -> None:
    """A pair of names comes first, the plainest of several."""
    table, header = roles.table, roles.table.header or []
    if not end_pairs(header):
        check_layout(EDGE_TABLE, table, table.origin)
    given = roles.columns("source", "target")
    pairs = [
        pair
        for pair in end_pairs(header) or end_pairs(header, doubtful=True)
        if set(pair) <= {*roles.free, *given} and not (min(pair) > 1 and _is_period(table, pair))
    ]
    sizes = [len(words_of(header[first])) for first, _ in pairs]
    if len(pairs) > 1 and not (sizes[0] < sizes[1] and sizes[0] <= 2):
        raise roles.tie("several pairs of columns could be the ends of the edges", "source", "target")
    if pairs:
        ends = [at for at in pairs[0] if at not in given]
        roles.give("source", ends[0])
        roles.give("target", ends[-1])
    roles.by_cells("source", "target")
    # An end that has only a few values may be a category, as when `source` names a database.
    for option, end in zip(("source", "target"), roles.columns("source", "target"), strict=False):
        if end not in given and 4 * (count := table.sampled(end).n_unique()) < len(table.sample):
            for rival in (
                at
                for at in roles.free
                if table.sampled(at).n_unique() > 2 * count
                and not cannot_be_ids(table.name_of(at), table.sampled(at))
            ):
                doubt(table, option, rival)


def presumed_weights(table: Table, ends: Collection[int]) -> Floats | None:
    """The first numbers of the third column of a table with no header, unless they are times."""
    if table.header is not None or table.width < 3 or 2 in ends:
        return None
    numbers = sampled_numbers(table, 2)
    return numbers if len(numbers) and not (np.isfinite(numbers).all() and look_like_times(numbers)) else None


def _is_period(table: Table, pair: tuple[int, int]) -> bool:
    """Columns such as start and end, of which one is never past the other."""
    spans = [[row[at] for at in pair] for row in table.sample if len(row) > max(pair)]
    return [simplified(table.name_of(at)) for at in pair] in _PERIODS and all(
        float(start) <= float(end)
        if (start + end).isdigit() and start and end
        else re.match(DATE_LIKE, start)
        for start, end in spans
    )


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
    roles = Roles(table, source=wanted.source, target=wanted.target, weight=wanted.weight)
    for end in ("source", "target"):
        roles.give(end, settled_column(table, end))
    roles.by_name("weight", WEIGHT_NAMES)
    roles.set_aside(events or ())
    if (count := len({*roles.free, *roles.columns("source", "target")})) < 2:
        raise InputError(f"{table.origin} needs two columns for the ends of the edges; it has {count}.")
    if len(roles.columns("source", "target")) < 2:
        _choose_ends(roles)
    ends = roles.columns("source", "target")
    if events is None and presumed_weights(table, ends) is not None:
        roles.give("weight", 2)
    return ends if unweighted else ends + roles.columns("weight")


def kinds_of(table: Table, columns: Sequence[int]) -> list[str]:
    """What the two kinds of node of a bipartite table are called."""
    names = [table.header[at] for at in columns[:2]] if table.header else []
    return names if len(set(names) - {""}) == 2 else ["source", "target"]


def with_both_ends(table: Table, batch: Batch) -> Batch:
    """A row with a blank end is no edge. But one whose lone cell holds a separator may have been misread."""
    sources, targets = batch.columns[:2]
    if not sources.has_nulls() and not targets.has_nulls():
        return batch
    is_whole = sources.is_not_null() & targets.is_not_null()
    if table.unit == "line":
        marks = "[,;|\t]" if sources.filter(is_whole).str.contains(" ").any() else "[,;|\t ]"
        table.require(
            batch.filter(sources.str.contains(marks)), 1, "target", "Correct the row, or pass `delimiter`."
        )
    return batch.filter(is_whole)


def ends_of(table: Table, batch: Batch, columns: Sequence[int], wanted: EdgeColumns) -> list[pl.Series]:
    """The ids in a batch's first two columns, which are the table's `columns`."""
    sides = ["source", "target"]
    ends = [table.ids(batch, position, side) for position, side in enumerate(sides)]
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
