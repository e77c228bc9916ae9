"""From a table of edges to ids and an adjacency matrix."""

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
from suffuse.graph.numbering import IdEncoder
from suffuse.graph.spelling import twin_ids
from suffuse.read.columns import (
    TIME_WORDS,
    Column,
    are_two_kinds,
    is_saved_index,
    named,
    names_an_id,
    words_of,
)
from suffuse.read.edge_columns import EdgeColumns, choose_edge_columns, ends_of, kinds_of
from suffuse.read.lookalikes import EDGES, SIGN_NAMES, EdgeFacts, check_layout
from suffuse.read.table import Batch, Table, is_number
from suffuse.read.times import look_like_times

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


def reading_options(columns: EdgeColumns, rules: EdgeRules) -> dict[str, Any]:
    """The options of `read_graph` that decide which graph a table gives. A saved model keeps them."""
    return {**asdict(columns), "unweighted": rules.unweighted, "duplicates": rules.duplicates}


def read_weights(table: Table, batch: Batch, *, signed: bool = False) -> Floats:
    """Where they are `signed`, their sizes."""
    weights = table.numbers(batch, 2, "weight", _WEIGHT_ADVICE)
    weights = np.abs(weights) if signed else weights
    check_weights(
        weights, lambda index: f"{table.place(batch, index)}: the weight {show(batch.columns[2][index])}"
    )
    return weights


def _lone_number(table: Table, ends: list[int]) -> str | None:
    """The name of the only column besides the ends, if it holds numbers that are no ids or times."""
    further = [
        at for at, name in enumerate(table.header or ()) if at not in ends and not is_saved_index(name)
    ]
    if len(ends) > 2 or len(further) != 1:
        return None
    name = table.name_of(further[0])
    cells = [cell for row in table.sample for cell in row[further[0] :][:1] if cell]
    if (
        names_an_id(name)
        or {"type", "index", *TIME_WORDS} & set(words_of(name))
        or not all(map(is_number, cells))
    ):
        return None
    numbers = pl.Series(cells, dtype=pl.String).cast(pl.Float64, strict=False).to_numpy()
    return name if len(set(cells)) > 1 and not look_like_times(numbers) else None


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
    unused: list[Column]


class _Watch:
    """Gathers `EdgeFacts`, at no cost unless the table's header or first line raises a doubt."""

    def __init__(
        self, table: Table, columns: list[int], further: list[int], wanted: EdgeColumns, unweighted: bool
    ) -> None:
        sign = named(table.header, SIGN_NAMES, columns + further)
        self.further_columns = [] if sign is None else [sign]
        self._sign_name = table.header[sign] if table.header and sign is not None else None
        two_kinds = table.header is not None and are_two_kinds(*(table.header[at] for at in columns[:2]))
        # as KONECT
        self._sided = not wanted.bipartite and (two_kinds or table.first_line.split()[:2] == ["%", "bip"])
        self._sides = np.zeros((2, 0), bool)  # by an id's code
        self.facts = EdgeFacts(unused_number=None if unweighted or further else _lone_number(table, columns))

    def see(self, batch: Batch, codes: Ints) -> None:
        signs = batch.columns[-1]
        if (
            self._sign_name
            and (signs.dtype.is_numeric() or signs.dtype == pl.String)
            and signs.cast(pl.String).str.contains(r"^(-|(?i)neg)").any()
        ):
            self.facts = self.facts._replace(signed=self._sign_name)
        if self._sided and self.facts.shared_id is None and len(codes):
            self._sides = np.pad(self._sides, ((0, 0), (0, max(0, codes.max() + 1 - self._sides.shape[1]))))
            self._sides[[[0], [1]], codes.reshape(2, -1)] = True
            if (shared := (self._sides[0] & self._sides[1])[codes]).any():
                side, row = divmod(int(shared.argmax()), len(batch.lines))
                self.facts = self.facts._replace(shared_id=batch.columns[side][row])


def _read_table(
    table: Table,
    wanted: EdgeColumns,
    rules: EdgeRules,
    encoder: IdEncoder,
    edges: EdgeBuffer,
    sink: ColumnSink | None,
) -> Reading:
    further: list[int] = []
    if sink is None:
        columns = choose_edge_columns(table, wanted, unweighted=rules.unweighted)
    else:
        columns, further = sink.start(table, wanted, unweighted=rules.unweighted)
    weighted = len(columns) > 2
    before = edges.count
    zeros = 0
    dtype = None
    times = weighted and wanted.weight is None and table.header is None
    watch = _Watch(table, columns, further, wanted, rules.unweighted)
    for number, batch in enumerate(table.read(columns + further + watch.further_columns)):
        batch = batch if sink is None else sink.admit(batch, first=not number)
        weights = read_weights(table, batch, signed=sink is not None and sink.signed) if weighted else None
        ends = ends_of(table, batch, columns, wanted)
        codes = encoder.encode(join_series(ends, rechunk=False))
        edges.append(found := EdgeBatch(codes[: len(batch.lines)], codes[len(batch.lines) :], weights))
        if sink is not None:
            sink.add(found)
        watch.see(batch, codes)
        dtype = encoder.dtype
        if weights is not None:
            zeros = zeros + int((weights == 0).sum())
            times = times and look_like_times(weights)
    if sink is not None:
        sink.finish_table()
    check_layout(EDGES, watch.facts, table.origin)
    if times and edges.count > before:
        warn(
            f"{table.origin}: column 3 was read as weights, but looks like timestamps. `unweighted=True` ignores it."
        )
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
    doubtful = [(table.header or table.sample[0])[at] for at in columns[:2]] if table.header_in_doubt else []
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
        unused,
    )


def read_into(
    tables: Iterable[AbstractContextManager[Table]],
    wanted: EdgeColumns,
    rules: EdgeRules,
    encoder: IdEncoder,
    edges: EdgeBuffer,
    sink: ColumnSink | None = None,
) -> list[Reading]:
    """Open each table in turn, and add its edges, by their codes, to `edges`."""
    readings = []
    for opening in tables:
        with opening as table:
            readings.append(_read_table(table, wanted, rules, encoder, edges, sink))
    return readings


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
    for reading in (each for each in readings if each.doubtful_names):
        rows = ids.find_each(reading.doubtful_names)
        names = show_some(reading.doubtful_names)
        if reading.has_header and (rows >= 0).all():
            warn(
                f"{reading.origin}: the first row was read as a header, but {names} are nodes too. "
                "Pass `header=True` or `header=False` to settle it."
            )
        elif not reading.has_header and len(ids) > 2 and rows[0] != rows[1] and are_alone(rows):
            warn(
                f"{reading.origin}: the first row ({names}) was read as an edge, but could be a header, "
                "since neither name occurs again. Pass `header=True` or `header=False` to settle it."
            )


def _warn_of_split_nodes(ids: Ids, origin: str) -> None:
    """Ids are opaque, but one column saved as floats, or held as text, is a common accident; so is a slip in typing."""
    if ids.series.dtype == pl.String:
        if twins := twin_ids(ids.series):
            warn(
                f"{origin}: {show(twins[0])} and {show(twins[1])} count as two nodes. "
                "If they are one, spell them alike."
            )
        floats = ids.series.filter(ids.series.str.ends_with(".0")).head(100)
        pairs = [
            (each[:-2], each) for each in floats if each[:-2].isdigit() and ids.find_each([each[:-2]])[0] >= 0
        ]
    elif ids.series.dtype == pl.Object:
        texts = {each for each in ids.series if isinstance(each, str)}
        pairs = [(each, str(each)) for each in ids.series if isinstance(each, int) and str(each) in texts]
    else:
        return
    if pairs:
        warn(
            f"{origin}: {show(pairs[0][0])} and {show(pairs[0][1])} count as two nodes. "
            "If they are one, give both columns one type."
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
    readings = read_into(tables, wanted, rules, encoder, edges, sink)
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
    _warn_of_split_nodes(ids, origin)
    graph = Graph(ids, adjacency, directed=rules.directed, notes=notes_of(readings))
    graph._read_with = reading_options(wanted, rules)
    graph._unused = readings[0].unused
    return graph
