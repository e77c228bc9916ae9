"""From a table of edges to ids and an adjacency matrix."""

import re
from collections.abc import Callable, Iterable, Sequence
from contextlib import AbstractContextManager
from dataclasses import asdict, dataclass
from typing import Any, Protocol

import numpy as np
import polars as pl

from suffuse.engine.arrays import Floats, Ints
from suffuse.engine.limits import check_weights
from suffuse.errors import InputError, counted, show, show_some, warn
from suffuse.graph.edges import EdgeBatch, EdgeBuffer, EdgeRules
from suffuse.graph.graph import Graph
from suffuse.graph.ids import Ids, join_series
from suffuse.graph.numbering import IdEncoder, encode
from suffuse.graph.spelling import check_meeting, warn_of_twins
from suffuse.read.columns import (
    are_two_kinds,
    named,
    names_a_role,
    names_an_id,
)
from suffuse.read.files import listed
from suffuse.read.lookalikes import SIGN_NAMES
from suffuse.read.roles.ends import EdgeColumns, choose_edge_columns, ends_of, kinds_of, with_both_ends
from suffuse.read.table import Batch, Table, is_number, warn_of_header
from suffuse.read.values.numbers import required_numbers
from suffuse.read.values.words import BLANKS

_GLANCED = 20_000  # rows
_LEAST_OF_A_KIND = 10
_WEIGHT_ADVICE = "Correct it, or ignore all weights with `unweighted=True`."


class ColumnSink(Protocol):
    """Takes the further columns of each table. `events.py` has the one that there is."""

    signed: bool

    def start(
        self, table: Table, wanted: EdgeColumns, *, unweighted: bool
    ) -> tuple[list[int], list[int]]: ...
    def admit(self, batch: Batch, *, first: bool) -> Batch: ...
    def add(self, edges: EdgeBatch) -> None: ...
    def finish_table(self) -> None: ...
    def renumber(self, rows: Ints) -> None: ...


def reading_options(columns: EdgeColumns, rules: EdgeRules, decimal: str | None) -> dict[str, Any]:
    """The options of `read_graph` that decide which graph a table gives. A saved model keeps them."""
    return {
        **asdict(columns),
        "unweighted": rules.unweighted,
        "duplicates": rules.duplicates,
        "decimal": decimal,
    }


def read_weights(table: Table, batch: Batch, *, signed: bool = False) -> Floats:
    """Where they are `signed`, their sizes."""
    weights = required_numbers(table, batch, 2, "weight", _WEIGHT_ADVICE)
    weights = np.abs(weights) if signed else weights
    check_weights(
        weights, lambda index: f"{table.place(batch, index)}: the weight {show(batch.columns[2][index])}"
    )
    return weights


@dataclass(frozen=True)
class Reading:
    """How one table of edges was read."""

    origin: str
    rows: int
    zeros: int
    weighted: bool
    dtype: pl.DataType | None  # of its ids, if it has any
    layout: list[str]
    columns: list[str]
    doubtful_names: list[str]  # the ends in the first row, if that may or may not be a header
    has_header: bool
    kinds: list[str]  # of node, if the table is bipartite
    decimal: str | None


class Sides:
    """Which ids stand first in a row, and which second; until one does both, unless `keep` asks for all."""

    def __init__(self) -> None:
        self.marks = np.zeros((2, 0), bool)  # by an id's code
        self.overlap = False

    def see(self, codes: Ints, *, keep: bool = False) -> None:
        for ends in np.hsplit(codes.reshape(2, -1), [_GLANCED]):
            if ends.size and (keep or not self.overlap):
                self.marks = np.pad(self.marks, ((0, 0), (0, max(0, ends.max() + 1 - self.marks.shape[1]))))
                self.marks[[[0], [1]], ends] = True
                self.overlap = bool(self.marks.all(axis=0).any())


def _may_be_two_kinds(table: Table, columns: list[int]) -> bool:
    names = [table.name_of(at) for at in columns[:2]]
    return are_two_kinds(*names) or (all(map(names_an_id, names)) and not any(map(names_a_role, names)))


def _refuse_two_kinds(table: Table, columns: list[int], sides: Sides) -> None:
    """Kinds that are each counted from 0 have the fewer ids among the more."""
    fewer, more = sorted(sides.marks.sum(axis=1))
    is_nested = _LEAST_OF_A_KIND <= fewer < 0.8 * more and sides.marks.all(axis=0).sum() > 0.8 * fewer
    is_nested &= all(map(is_number, table.sampled(columns[0]).drop_nulls()))  # Names do not meet by accident.
    if sides.overlap and (
        is_nested or are_two_kinds(*map(table.name_of, columns[:2])) or _is_marked_bipartite(table)
    ):
        raise InputError(
            f"{table.origin}: {' and '.join(map(table.describe, columns[:2]))} seem to be two kinds of node, and they "
            "share ids. Pass `bipartite=True` to keep them apart, or `bipartite=False` if an id is one node in both."
        )


def _is_marked_bipartite(table: Table) -> bool:
    return table.first_line.split()[:2] == ["%", "bip"]  # as in KONECT


def _has_negatives(signs: pl.Series) -> bool:
    is_plain = signs.dtype.is_numeric() or signs.dtype == pl.String
    return is_plain and signs.cast(pl.String).str.contains(r"^(-|(?i)neg)").any()


def _check_ends(ends: list[pl.Series], origin: str) -> None:
    """By their first rows. One column saved as floats, or in capitals, is a common accident."""
    if all(each.dtype == pl.Int64 for each in ends):
        return
    sources, targets = (encode(each.head(_GLANCED))[0] for each in ends)
    texts = [each.series.dtype == pl.String for each in (sources, targets)]
    meet = sources.find(targets.series) >= 0 if all(texts) else np.zeros(len(targets), bool)
    if pl.Object not in (sources.series.dtype, targets.series.dtype):
        unmatched = targets.series.filter(~meet)
        check_meeting(
            unmatched if all(texts) else pl.Series(unmatched.to_list(), dtype=pl.Object),
            sources.series,
            meet.sum(),
            origin,
        )


def warn_of_signs(origin: str, name: str) -> None:
    warn(
        f"{origin} was read without its signs, so the edges that are negative in {show(name)} are ties like any other."
    )


def _read_table(
    table: Table,
    wanted: EdgeColumns,
    rules: EdgeRules,
    encoder: IdEncoder,
    edges: EdgeBuffer,
    sink: ColumnSink | None,
    sides: Sides,
) -> Reading:
    further: list[int] = []
    if sink is None:
        columns = choose_edge_columns(table, wanted, unweighted=rules.unweighted)
    else:
        columns, further = sink.start(table, wanted, unweighted=rules.unweighted)
    weighted = len(columns) > 2
    before = edges.count
    zeros = blanks = 0
    dtype = first_blank = None
    sign = named(table.header, SIGN_NAMES, columns + further)
    is_signed, own_sides = False, Sides()
    is_doubtful = wanted.bipartite is None and (
        _may_be_two_kinds(table, columns) or _is_marked_bipartite(table)
    )
    for number, rows in enumerate(table.read(columns + further + listed(sign))):
        batch = with_both_ends(table, rows)
        if len(batch.lines) < len(rows.lines):
            first_blank = first_blank or f"{table.unit} {np.setdiff1d(rows.lines, batch.lines)[0]}"
            blanks += len(rows.lines) - len(batch.lines)
        batch = batch if sink is None else sink.admit(batch, first=not number)
        weights = read_weights(table, batch, signed=sink is not None and sink.signed) if weighted else None
        ends = ends_of(table, batch, columns, wanted)
        if not number:
            _check_ends(ends, table.origin)
        codes = encoder.encode(join_series(ends, rechunk=False))
        edges.append(found := EdgeBatch(codes[: len(batch.lines)], codes[len(batch.lines) :], weights))
        if sink is not None:
            sink.add(found)
        sides.see(codes)
        if is_doubtful:
            own_sides.see(codes, keep=True)
        is_signed = is_signed or (sign is not None and _has_negatives(batch.columns[-1]))
        dtype = encoder.dtype
        zeros += 0 if weights is None else int((weights == 0).sum())
    if sink is not None:
        sink.finish_table()
    _refuse_two_kinds(table, columns, own_sides)
    if is_signed and sign is not None:
        warn_of_signs(table.origin, table.name_of(sign))
    if blanks:
        warn(f"{table.origin}: left out {counted(blanks, 'row')} with a blank end, from {first_blank} on.")
    described = [
        f"from {table.describe(columns[0])} to {table.describe(columns[1])}",
        f"weights from {table.describe(columns[2])}" if weighted else "no weights",
    ]
    if unused := [
        (table.header or range(1, table.width + 1))[i]
        for i in range(table.width)
        if i not in columns + further
    ]:
        described.append(f"unused columns: {show_some(unused)}")
    doubtful = (
        [cell for at, cell in enumerate(table.header or table.sample[0]) if at in columns[:2]]
        if table.header_in_doubt
        else []
    )
    return Reading(
        table.origin,
        edges.count - before,
        zeros,
        weighted,
        dtype,
        table.notes,
        described,
        doubtful,
        bool(table.header),
        kinds_of(table, columns) if wanted.bipartite else [],
        table.decimal,
    )


def read_into(
    tables: Iterable[AbstractContextManager[Table]],
    wanted: EdgeColumns,
    rules: EdgeRules,
    encoder: IdEncoder,
    edges: EdgeBuffer,
    sink: ColumnSink | None = None,
) -> tuple[list[Reading], Sides]:
    """Open each table in turn, and add its edges, by their codes, to `edges`."""
    readings, sides = [], Sides()
    for opening in tables:
        with opening as table:
            readings.append(_read_table(table, wanted, rules, encoder, edges, sink, sides))
    return readings, sides


def check_alike(readings: Sequence[Reading], origin: str) -> None:
    """Refuse tables that are no parts of one graph."""
    filled = [reading for reading in readings if reading.rows]
    for other in filled[1:]:
        pair = f"The parts {filled[0].origin} and {other.origin} of {origin} differ"
        if other.dtype != filled[0].dtype:
            raise InputError(f"{pair} in the type of their ids: {filled[0].dtype} and {other.dtype}.")
        if other.weighted != filled[0].weighted:
            raise InputError(f"{pair}: only one has weights. Correct that, or pass `unweighted=True`.")


def node_kinds(readings: Sequence[Reading]) -> tuple[str, ...]:
    return tuple(dict.fromkeys(kind for each in readings for kind in each.kinds))


def notes_of(readings: Sequence[Reading]) -> list[str]:
    first = readings[0]
    files = len({reading.origin for reading in readings})
    rows = sum(each.rows for each in readings)
    zeros = sum(each.zeros for each in readings)
    return [
        *([f"{files:,} files"] if files > 1 else []),
        *first.layout,
        f"{counted(rows, 'row')}, {first.columns[0]}",
        *first.columns[1:],
        *([f"{counted(zeros, 'row')} of weight 0 dropped"] if zeros else []),
    ]


def warn_of_headers(readings: Sequence[Reading], ids: Ids, are_alone: Callable[[Ints], bool]) -> None:
    """Second thoughts on first rows, now that the whole graph is known."""
    for reading in (each for each in readings if len(each.doubtful_names) == 2):
        rows = ids.find_each(reading.doubtful_names)
        if (
            (rows >= 0).all()
            if reading.has_header
            else len(ids) > 2 and rows[0] != rows[1] and are_alone(rows)
        ):
            warn_of_header(reading.origin, reading.doubtful_names, is_header=reading.has_header)


def _check_ids(ids: Ids, origin: str) -> None:
    """Refuse cells that are not one whole id each."""
    series = ids.series
    if series.dtype == pl.Int64:
        return
    if series.dtype == pl.Object:
        rounded = [each for each in series if isinstance(each, float) and 2**53 < abs(each) < np.inf]
        lists = []
    else:
        odd = series.filter(series.str.contains(r"[,;|+]"))
        rounded = odd.filter(odd.str.contains(r"^\d([.,]\d+)?[eE]\+(1[1-9]|[2-9]\d)$")).to_list()
        pieces = {
            cell: re.split(r" *[,;|] *", cell) for cell in odd.filter(odd.str.contains("[,;|]")).head(100)
        }
        lists = [cell for cell, own in pieces.items() if all(map(ids.has, own))]
        lists = lists if len(lists) > max(1, len(pieces) / 2) else []
    if rounded:
        raise InputError(
            f"{origin}: the id {show(rounded[0])} is a rounded number, so different nodes may have become one. "
            "Export the ids again, as text."
        )
    if lists:
        raise InputError(f"{origin}: {show(lists[0])} lists several nodes in one cell. Give each edge a row.")
    warn_of_twins(series, origin)


def _refuse_blank_hub(ids: Ids, degrees: Ints, origin: str) -> None:
    """A word such as NA may be an id. With far more neighbours than most, it stands for a missing end."""
    words = [
        spell(word)
        for word in BLANKS
        if ids.series.dtype == pl.String
        for spell in (str, str.upper, str.title)
    ]
    for word, row in zip(words, ids.find_each(words), strict=True):
        if row >= 0 and degrees[row] > _LEAST_OF_A_KIND + 2 * np.median(degrees):
            raise InputError(
                f"{origin}: {show(word)} would be a hub of {degrees[row]:,} edges, but looks like a missing end. "
                "Blank those cells; or if it is a node, give it another id."
            )


def read_edge_tables(
    tables: Iterable[AbstractContextManager[Table]],
    origin: str,
    wanted: EdgeColumns,
    rules: EdgeRules,
    *,
    nodes: pl.Series | None = None,
    sink: ColumnSink | None = None,
) -> Graph:
    """One graph from all the tables. `nodes` may list nodes that are in no edge."""
    encoder, edges = IdEncoder(), EdgeBuffer(rules)
    readings, sides = read_into(tables, wanted, rules, encoder, edges, sink)
    check_alike(readings, origin)
    if nodes is not None:
        encoder.encode(nodes)
    ids, rows = encoder.finish()
    if not len(ids):
        raise InputError(f"{origin} holds no edges.")
    ids.kinds, adjacency = node_kinds(readings), edges.build(rows)
    if sink is not None:
        sink.renumber(rows)

    def are_alone(pair: Ints) -> bool:
        own = (adjacency.indptr[pair + 1] - adjacency.indptr[pair]).sum()
        return own <= 2 and own + sum((adjacency.indices == row).sum() for row in pair) <= 4

    warn_of_headers(readings, ids, are_alone)
    _check_ids(ids, origin)
    _refuse_blank_hub(ids, np.diff(adjacency.indptr), origin)
    graph = Graph(ids, adjacency, directed=rules.directed, notes=notes_of(readings))
    graph._read_with = reading_options(wanted, rules, readings[0].decimal)
    if not sides.overlap and nodes is None:
        graph._sources = np.zeros(len(ids), bool)
        graph._sources[rows[: sides.marks.shape[1]]] = sides.marks[0]
    return graph
