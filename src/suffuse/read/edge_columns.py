"""Which columns of a table hold the ends of the edges, and their weights."""

import re
from collections.abc import Collection, Sequence
from dataclasses import dataclass

import numpy as np
import polars as pl

from suffuse.engine.arrays import Floats
from suffuse.errors import InputError, show_some
from suffuse.graph.ids import join_series, series_of
from suffuse.read.columns import (
    EDGE_ID_NAMES,
    TIME_WORDS,
    Column,
    end_pairs,
    is_saved_index,
    named,
    names_a_reference,
    names_a_thing,
    names_an_id,
    simplified,
    words_of,
)
from suffuse.read.dates import DATE_LIKE
from suffuse.read.lookalikes import EDGE_TABLE, check_layout
from suffuse.read.table import Batch, Table, is_number
from suffuse.read.times import look_like_times, read_times

WEIGHT_NAMES = ("weight", "weights", "edgeweight", "weightfloat", "weightdouble", "weightint")
AMOUNT_WORDS = ("amount", "value", "price", "rating", "count", "quantity", "duration")
_MOST_COMPARED, _FEW_VALUES = 32, 8  # columns; and the values of a column that is rather a category
_PERIODS = (["start", "end"], ["from", "to"])


@dataclass(frozen=True, kw_only=True)
class EdgeColumns:
    source: Column | None = None
    target: Column | None = None
    weight: Column | None = None
    bipartite: bool | None = None  # Each end's ids get its column's name before them.


def _cannot_be_ids(name: str, cells: pl.Series) -> bool:
    is_named = simplified(name) in EDGE_ID_NAMES or (names_a_reference(name) and not names_an_id(name))
    is_named |= bool(set(TIME_WORDS + AMOUNT_WORDS) & set(words_of(name))) and not names_an_id(name)
    return is_named or 2 * cells.str.contains(rf"{DATE_LIKE}|^-?\d*[.,]\d*[1-9]\d*$").sum() > len(cells)


def likeliest_ids(table: Table, free: list[int], count: int, options: str) -> list[int]:
    """So many of the free columns, by their names and first cells. A tie is refused, unless there is no header."""
    if len(free) == count or not count:
        return free[:count]
    cells = {
        at: pl.Series([row[at] for row in table.sample if row[at:] and row[at]], dtype=pl.String)
        for at in free[:_MOST_COMPARED]
    }
    numbers = {at: each.cast(pl.Int64, strict=False) for at, each in cells.items()}
    is_text = {at: not all(map(is_number, each)) for at, each in cells.items()}

    def likeness(at: int) -> tuple[bool, ...]:
        name = table.name_of(at) if table.header else ""
        others = [each for other, each in cells.items() if other != at and is_text[other] == is_text[at]]
        meets = any(cells[at].is_in(each.to_list()).any() for each in others)
        counts = len(cells[at]) > 3 and (numbers[at].diff()[1:] == 1).fill_null(False).all()
        if not table.header:
            is_counter = counts and sum(is_text.values()) >= count
            return not cells[at].str.contains(DATE_LIKE).any(), not is_counter, meets and is_text[at]
        is_possible = not (is_saved_index(name) or _cannot_be_ids(name, cells[at]))
        is_varied = cells[at].n_unique() > min(_FEW_VALUES, len(cells[at]) / 4)
        return is_possible, names_a_thing(name), not counts, is_varied, meets, is_text[at]

    scores = {at: likeness(at) for at in cells}
    ranked = sorted(scores, key=scores.__getitem__, reverse=True)
    if table.header and scores[ranked[count - 1]] == scores[ranked[count]]:
        raise InputError(
            f"{table.origin}: several columns could hold the ids. Choose with {options} from "
            f"{show_some(table.header, 30)}."
        )
    return sorted(ranked[:count])


def _guess_ends(table: Table, free: list[int]) -> Sequence[int]:
    header = table.header or []
    if not end_pairs(header):
        check_layout(EDGE_TABLE, table, table.origin)
    pairs = [
        pair
        for pair in end_pairs(header) or end_pairs(header, doubtful=True)
        if set(pair) <= set(free) and not (min(pair) > 1 and _is_period(table, pair))
    ]
    sizes = [len(words_of(header[first])) for first, _ in pairs]
    if len(pairs) == 1 or (pairs and sizes[0] < sizes[1] and sizes[0] <= 2):
        return pairs[0]
    if pairs:
        raise InputError(
            f"{table.origin}: several pairs of columns could be the ends of the edges. "
            f"Choose with `source` and `target` from {show_some(header, 30)}."
        )
    return likeliest_ids(table, free, 2, "`source` and `target`")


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
    source = table.locate(wanted.source, "source")
    target = table.locate(wanted.target, "target")
    weight = table.locate(wanted.weight, "weight")
    if weight is None:
        weight = named(table.header, WEIGHT_NAMES, (source, target))
    free = [index for index in range(table.width) if index != weight and index not in (events or ())]
    if len(free) < 2:
        raise InputError(f"{table.origin} needs two columns for the ends of the edges; it has {len(free)}.")
    if source is None or target is None:
        ends = _guess_ends(table, free)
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
        numbers = pl.Series(cells, dtype=pl.String).cast(pl.Float64, strict=False).drop_nulls().to_numpy()
        if any(map(is_number, cells)) or len(numbers):
            weight = None if len(numbers) and np.isfinite(numbers).all() and look_like_times(numbers) else 2
    return [source, target] if weight is None or unweighted else [source, target, weight]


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
    ends = [series_of(table.require(batch, position, side)) for position, side in enumerate(sides)]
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
