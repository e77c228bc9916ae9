"""Numbering ids batch by batch, in memory that grows with the distinct ids alone."""

from typing import Any

import numpy as np
import polars as pl

from suffuse.engine.arrays import Array, Ints
from suffuse.engine.compiling import kernel
from suffuse.engine.limits import check_node_count
from suffuse.engine.threads import run_ranges, run_tasks
from suffuse.errors import InputError
from suffuse.graph.ids import Ids, canonical_order, join_series, series_of

_LOOKAHEAD = 256  # slots; they must still be in the cache when their turn comes
_FEW_INTEGERS = 2**15  # Sorting them takes less time than the calls that hashing needs.
_TAG = np.uint64(0xFFFFFFFF00000000)  # a slot's high half
_CODE = np.uint64(0x00000000FFFFFFFF)  # and its low half


@kernel
def _look_up(table: Array, hashes: Array, tags: Array, codes: Ints, first: int, stop: int) -> int:
    """The codes of ids that the table holds already, and -1 for the others.

    Slots are first touched in a loop with no branch, so that their cache misses overlap. Returning what was
    touched keeps the compiler from dropping that loop.
    """
    mask, touched = np.uint64(len(table) - 1), np.uint64(0)
    for start in range(first, stop, _LOOKAHEAD):
        end = min(stop, start + _LOOKAHEAD)
        for position in range(start, end):
            touched ^= table[hashes[position] & mask, 1]
        for position in range(start, end):
            slot, tag = hashes[position] & mask, tags[position] & _TAG
            while table[slot, 1] != 0 and (
                table[slot, 0] != hashes[position] or table[slot, 1] & _TAG != tag
            ):
                slot = (slot + np.uint64(1)) & mask
            codes[position] = np.int64(table[slot, 1] & _CODE) - 1
    return int(touched)


@kernel
def _number(
    table: Array, hashes: Array, tags: Array, start: int, count: int, codes: Ints, firsts: Ints
) -> tuple[int, int]:
    """Open addressing. A slot is a hash, then a second hash's high half over the code plus one.

    Stops when the table is half full. Returns the position reached, and the count of ids.
    """
    mask, found = np.uint64(len(table) - 1), 0
    for position in range(start, len(hashes)):
        if 2 * (count + found) >= len(table):
            return position, found
        slot, tag = hashes[position] & mask, tags[position] & _TAG
        while table[slot, 1] != 0 and (table[slot, 0] != hashes[position] or table[slot, 1] & _TAG != tag):
            slot = (slot + np.uint64(1)) & mask
        if table[slot, 1] == 0:
            firsts[found] = position
            found += 1
            table[slot, 0], table[slot, 1] = hashes[position], tag | np.uint64(count + found)
        codes[position] = (table[slot, 1] & _CODE) - np.uint64(1)
    return len(hashes), found


@kernel
def _rehash(old: Array, table: Array) -> None:
    mask = np.uint64(len(table) - 1)
    for entry in range(len(old)):
        if old[entry, 1] != 0:
            slot = old[entry, 0] & mask
            while table[slot, 1] != 0:
                slot = (slot + np.uint64(1)) & mask
            table[slot, 0], table[slot, 1] = old[entry, 0], old[entry, 1]


class IdEncoder:
    """Gives provisional codes to ids of one dtype; `finish` maps those codes to canonical rows.

    Strings and integers are told apart by 96 bits of hash, several times faster than comparing them:
    among a billion ids, the chance that any two are confused is below 1e-11.
    """

    def __init__(self) -> None:
        self._table = np.zeros((1024, 2), np.uint64)
        self._distinct: list[pl.Series] = []
        self._objects: dict[Any, int] = {}
        self._count = 0
        self.dtype: pl.DataType | None = None  # of the latest batch

    def encode(self, ids: pl.Series) -> Ints:
        if len(ids) and (self._count if ids.dtype == pl.Object else self._objects):
            raise InputError("The type of the ids changes part of the way through. Save them all as text.")
        self.dtype = ids.dtype
        if ids.dtype == pl.Object:
            try:
                return np.array([self._objects.setdefault(id, len(self._objects)) for id in ids], np.int32)
            except TypeError as error:
                raise InputError(f"An id must be hashable: {error}.") from error
        hashes, tags = run_tasks(lambda seed: ids.hash(seed).to_numpy(writable=True), (1, 2))
        if not self._count:
            return self._add(ids, np.arange(len(ids)), hashes, tags)
        codes = np.empty(len(ids), np.int32)
        run_ranges(lambda *span: _look_up(self._table, hashes, tags, codes, *span), len(ids), work=len(ids))
        unknown = np.flatnonzero(codes < 0)
        codes[unknown] = self._add(ids, unknown, hashes[unknown], tags[unknown])
        return codes

    def _add(self, ids: pl.Series, places: Ints, hashes: Array, tags: Array) -> Ints:
        """The codes of the ids at `places`, which have these hashes. New ones enter the table."""
        codes = np.empty(len(places), np.int32)
        firsts = np.empty(len(places), np.int32)
        position = 0
        while position < len(places):
            if 2 * self._count >= len(self._table):
                check_node_count(self._count)
                old = self._table
                self._table = np.zeros((2 * len(self._table), 2), np.uint64)
                _rehash(old, self._table)
            position, found = _number(self._table, hashes, tags, position, self._count, codes, firsts)
            self._count += found
            new = ids.gather(places[firsts[:found]])
            # The copy lets go of the batch's buffers, which a gathered string still points into.
            self._distinct.append(new + "" if new.dtype == pl.String else new)
        return codes

    def finish(self, *, as_text: bool = False) -> tuple[Ids, Ints]:
        """The encoder is used up."""
        distinct = join_series(self._distinct) if self._distinct else series_of(self._objects)
        del self._table, self._distinct
        order = canonical_order(distinct, as_text=as_text)
        rows = np.empty(len(order), np.int32)
        rows[order] = np.arange(len(order), dtype=np.int32)
        return Ids(distinct.gather(order).rechunk(), as_text=as_text), rows


def encode(values: pl.Series, *, as_text: bool = False) -> tuple[Ids, Ints]:
    """The distinct values in canonical order, and each value's row among them."""
    if not len(values):
        return Ids(values, as_text=as_text), np.empty(0, np.int32)
    if values.dtype == pl.Int64 and len(values) <= _FEW_INTEGERS and not values.has_nulls():
        distinct, places = np.unique(values.to_numpy(), return_inverse=True)
        return Ids(pl.Series(values.name, distinct), as_text=as_text), places.astype(np.int32)
    encoder = IdEncoder()
    codes = encoder.encode(values)
    ids, rows = encoder.finish(as_text=as_text)
    return ids, rows[codes]
