"""Which column of a table about the nodes holds their ids."""

from collections.abc import Callable, Hashable, Iterator, Sequence
from dataclasses import replace
from functools import cache
from typing import Any

import numpy as np
import polars as pl

from suffuse.errors import InputError
from suffuse.graph.ids import Ids, series_of
from suffuse.graph.spelling import mismatch
from suffuse.read.columns import (
    EDGE_ID_NAMES,
    NODE_NAMES,
    TIME_WORDS,
    is_saved_index,
    names_a_reference,
    names_a_thing,
    names_an_id,
    simplified,
    words_of,
)
from suffuse.read.roles.doubts import doubt
from suffuse.read.table import Batch, Table, is_number, is_pandas_frame
from suffuse.read.values.dates import DATE_LIKE

_SAMPLED = 1000  # rows; enough to see whether a column holds the graph's ids
_GLANCED, _MOST_TRIED = 16, 64  # rows and columns, in a first look
_NEARLY, _EQUALLY = 0.9, 0.99  # as many of the graph's ids
_LEAST_TO_RIVAL = 10  # Among fewer rows, any small numbers may happen to be ids.


def share_known(cells: pl.Series, ids: Ids) -> float:
    """Of distinct ids of the graph, among a sample of the cells."""
    if cells.dtype.is_nested():
        return 0.0
    sample = series_of(cells.gather_every(1 + len(cells) // _SAMPLED)).drop_nulls()
    rows = ids.find(sample) if len(sample) else np.empty(0)
    return len(np.unique(rows[rows >= 0])) / max(1, len(sample))


def pandas_index(frame: Any) -> pl.Series | None:
    """Under its name, if it has one."""
    if not is_pandas_frame(frame):
        return None
    return series_of(frame.index.tolist()).alias(str(frame.index.name or ""))


def counts_rows(cells: pl.Series) -> bool:
    numbers = series_of(cells.head(_SAMPLED))
    return numbers.dtype != pl.Object and bool(
        (numbers.cast(pl.Int64, strict=False).diff()[1:] == 1).fill_null(False).all()
    )


def _could_be_ids(cells: pl.Series, ids: Ids) -> bool:
    """A quick look at a few cells, since a table may be wide."""
    if cells.dtype.is_nested() or cells.dtype.is_temporal() or cells.dtype == pl.Boolean:
        return False
    few = series_of(cells.gather_every(1 + len(cells) // _GLANCED)).drop_nulls().to_list()
    return all(isinstance(each, Hashable) for each in few) and 2 * len(set(ids.find_each(few)) - {-1}) > len(
        few
    )


def _refuse_rivals(table: Table, cells: dict[int, pl.Series], ids: Ids) -> None:
    """The first of `cells` is the chosen column. A sample cannot tell ids from large random numbers, so all is read."""
    (chosen, own), *others = ((at, ids.find(series_of(each).drop_nulls())) for at, each in cells.items())
    for rival, theirs in others:
        counts = [len(np.unique(rows[rows >= 0])) for rows in (own, theirs)]
        if min(counts) >= max(_LEAST_TO_RIVAL, _EQUALLY * max(counts)) and not np.array_equal(own, theirs):
            raise InputError(
                f"{table.origin}: {table.describe(chosen)} and {table.describe(rival)} both hold the graph's ids. "
                "Name the right one with `node_column`."
            )


def id_column(
    table: Table, free: list[int], cells_of: Callable[[int], pl.Series], index: pl.Series | None, ids: Ids
) -> int | None:
    """None stands for the `index` of a pandas frame. The graph's `ids` decide, and a tie is refused."""

    @cache
    def share(position: int | None) -> float:
        return share_known(index if position is None else cells_of(position), ids)  # type: ignore[arg-type]

    header = table.header or [""] * table.width
    names = [simplified(name) for name in header]
    named: list[int | None] = [
        names.index(name) for name in NODE_NAMES if name in names and names.index(name) in free
    ]
    named += [None] if index is not None and bool(index.name) else []
    named += free[:1] if table.width == 2 and not any(map(names_a_thing, header[1:])) else []
    likely = [at for at in free[:_MOST_TRIED] if at == free[0] or _could_be_ids(cells_of(at), ids)]
    saved = [at for at in likely if table.header and is_saved_index(header[at])]
    likely = [at for at in likely if at not in saved]
    if any(map(share, named)):
        best = max(named, key=share)
        for rival in (at for at in (*likely, *saved) if at != best and share(at) >= _NEARLY * share(best)):
            doubt(table, "node_column", rival)
        if best is None or names[best] != "id" or not counts_rows(cells_of(best)):
            return best
        rivals = [at for at in likely if names_an_id(header[at])]  # A plain id may only number the rows.
    else:
        last: list[int | None] = [*saved]
        if index is not None and (
            not counts_rows(index) or index[0] != 0 or (not named and len(index) == len(ids))
        ):
            last.append(None)
        # A saved index may only number the rows, so a column that matches nearly as well beats it.
        best = max(
            [*likely, *named, *last], key=lambda at: share(at) * (_NEARLY if at in last else 1), default=0
        )
        rivals = likely if table.header else [at for at in likely if counts_rows(cells_of(free[0]))]
    rivals = [at for at in rivals if at != best and share(at) >= _NEARLY * share(best)]
    if best is not None and rivals and table.width > 2:
        _refuse_rivals(table, {at: cells_of(at) for at in (best, *rivals)}, ids)
    return best


def check_overlap(origin: str, nodes: pl.Series, rows: np.ndarray, ids: Ids) -> None:
    if not (rows >= 0).any():
        raise InputError(
            f"{origin} has no id in common with the graph. It has {mismatch(nodes, ids)} "
            "If its ids are in another column, name that with `node_column`."
        )
    check_same_start(origin, nodes, ids)


def check_same_start(origin: str, nodes: pl.Series, ids: Ids) -> None:
    """Refuse a table that counts the graph's nodes from 1 where the graph counts from 0, or the reverse."""
    if len(nodes) != len(ids) or len(ids) < _LEAST_TO_RIVAL or pl.Object in (nodes.dtype, ids.series.dtype):
        return
    ours, theirs = (each.cast(pl.Int64, strict=False).sort() for each in (nodes, ids.series))
    if {ours[0], theirs[0]} == {0, 1} and (ours - theirs).n_unique() == 1:
        raise InputError(
            f"{origin} counts the nodes from {ours[0]}, and the graph from {theirs[0]}. Number them alike."
        )


def with_kinds(table: Table, ids: Ids | None) -> Table:
    """A column that is named for a kind of node, such as user, gives ids such as user:7 without spelling them out."""
    if ids is None or (found := kind_column(table, ids)) is None:
        return table
    position, kind = found

    def read(columns: Sequence[int]) -> Iterator[Batch]:
        for batch in table.read(columns):
            cells = zip(columns, batch.columns, strict=True)
            yield Batch(batch.lines, [of_kind(each, kind) if at == position else each for at, each in cells])

    def spelled(row: list[str]) -> list[str]:
        return [
            f"{kind}:{cell.removeprefix(f'{kind}:')}" if at == position else cell
            for at, cell in enumerate(row)
        ]

    return replace(table, read=read, sample=list(map(spelled, table.sample)))


def kind_column(table: Table, ids: Ids) -> tuple[int, str] | None:
    """The first column that is named for a kind of node, unless an earlier one is named for ids."""
    kinds = {simplified(kind): kind for kind in ids.kinds}
    for position, name in enumerate(map(simplified, table.header or ())):
        if name in kinds or name in NODE_NAMES:
            return (position, kinds[name]) if name in kinds else None
    return None


def of_kind(cells: pl.Series, kind: str) -> pl.Series:
    values = series_of(cells)
    text = (
        pl.Series([each and str(each) for each in values], dtype=pl.String)
        if values.dtype == pl.Object
        else values
    )
    return f"{kind}:" + text.cast(pl.String).str.strip_prefix(f"{kind}:")


AMOUNT_WORDS = ("amount", "value", "price", "rating", "count", "quantity", "duration")


_MOST_COMPARED, _FEW_VALUES = 32, 8  # columns; and the values of a column that is rather a category


def cannot_be_ids(name: str, cells: pl.Series) -> bool:
    is_named = simplified(name) in EDGE_ID_NAMES or (names_a_reference(name) and not names_an_id(name))
    is_named |= bool(set(TIME_WORDS + AMOUNT_WORDS) & set(words_of(name))) and not names_an_id(name)
    return is_named or 2 * cells.str.contains(rf"{DATE_LIKE}|^-?\d*[.,]\d*[1-9]\d*$").sum() > len(cells)


def likeness_to_ids(table: Table, free: list[int], count: int) -> dict[int, tuple[bool, ...]]:
    """Rank columns as holders of `count` columns of ids, where there is no graph to ask."""
    cells = {at: table.sampled(at).drop_nulls() for at in free[:_MOST_COMPARED]}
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
        is_possible = not (is_saved_index(name) or cannot_be_ids(name, cells[at]))
        is_varied = cells[at].n_unique() > min(_FEW_VALUES, len(cells[at]) / 4)
        return is_possible, names_a_thing(name), not counts, is_varied, meets, is_text[at]

    return {at: likeness(at) for at in cells}
