"""The further columns of tables of edges, read batch by batch into events."""

from collections.abc import Sequence
from contextlib import AbstractContextManager, nullcontext
from dataclasses import dataclass, field, replace
from typing import Any

import numpy as np
import polars as pl

from suffuse.engine.arrays import Floats, Ints, as_array
from suffuse.engine.memory import require_memory
from suffuse.errors import InputError, counted, show, type_name
from suffuse.graph.edges import EdgeBatch, EdgeRules
from suffuse.graph.events import Coded, EventBatch
from suffuse.graph.ids import series_of
from suffuse.read.columns import (
    TIME_WORDS,
    Column,
    is_saved_index,
    matching,
    names_an_id,
    simplified,
    words_of,
)
from suffuse.read.containers import open_table
from suffuse.read.edge_columns import EDGE_ID_NAMES, EdgeColumns, choose_edge_columns
from suffuse.read.edge_tables import look_like_times, read_edge_tables, reading_options
from suffuse.read.edges import Edges, Events, Schema
from suffuse.read.files import files_of, is_path, listed, origin_of
from suffuse.read.graphs import TABLE_FORMATS, format_of
from suffuse.read.headers import edge_kind
from suffuse.read.kinds import ColumnReader, describe_kinds, guess_parser, guessed_kind
from suffuse.read.layout import TextOptions
from suffuse.read.objects import edge_frame
from suffuse.read.table import FRAME, Batch, Table, is_frame, table_of_frame
from suffuse.read.times import Clock, TimeReader

_MOST_LEVELS = 120  # of a category in one batch; rarer ones could never be summarised
_RELATION_NAMES = ("relation", "relationship", "relationtype", "edgetype")
_USED = ("number", "boolean", "category")


@dataclass(frozen=True, kw_only=True)
class EventColumns:
    time: Column | None = None
    relation: Column | None = None
    columns: Sequence[Column] | None = None
    before: float | None = None  # Later rows are dropped as they are read.


def _coded(values: pl.Series) -> Coded:
    counts = (
        values.alias("level").drop_nulls().value_counts().sort("count", "level", descending=[True, False])
    )
    levels = tuple(counts["level"][:_MOST_LEVELS])
    return Coded(
        values.cast(pl.Enum(levels), strict=False).to_physical().cast(pl.Int8).fill_null(-1).to_numpy(),
        levels,
    )


def _name_of(table: Table, position: int) -> str:
    return table.name_of(position) if table.header else table.describe(position)


def _kind_of(table: Table, batch: Batch, position: int, asked: bool) -> str | None:
    """How a column is used, or why it is not; None if these cells are all gaps."""
    name = table.name_of(position)
    parser = guess_parser(table, batch, position)
    if parser not in _USED:
        return parser and f"left out ({'a date that is not the time' if parser == 'date' else parser})"
    values = ColumnReader(table, position, parser).read(
        batch.columns[position].head(5000), batch.lines.head(5000)
    )
    is_id = table.header is not None and (names_an_id(name) or simplified(name) in EDGE_ID_NAMES)
    if not asked and (
        guessed_kind(parser, values)[0] == "ignore" or (is_id and 2 * values.n_unique() > len(values))
    ):
        return "left out (an id)"
    return "category" if is_id else parser


def _is_time(table: Table, batch: Batch, position: int, *, by_name: bool) -> bool:
    parser = guess_parser(table, batch, position)
    if not by_name or parser != "number":
        return parser == "date"
    if table.header:
        words = set(words_of(table.header[position]))
        return bool(words & set(TIME_WORDS)) and words <= {
            *TIME_WORDS,
            "unix",
            "at",
            "stamp",
            "event",
            "tx",
            "txn",
            "transaction",
        }
    return look_like_times(batch.columns[position].cast(pl.Float64, strict=False).drop_nulls().to_numpy())


@dataclass
class EventReader:
    """Hears of each table in turn, and of each of its batches. Columns of one name in several tables are one."""

    wanted: EventColumns
    kinds: dict[str, str] = field(default_factory=dict)
    clock: Clock | None = None
    several: bool = False  # There are several tables, so one may lack a column that was asked for.
    batches: list[EventBatch] = field(default_factory=list)
    _missing: dict[Column, InputError | None] = field(default_factory=dict)
    _directions: dict[tuple[str, ...], None] = field(default_factory=dict)  # an ordered set
    _undated: list[str] = field(default_factory=list)

    @staticmethod
    def agreed(readers: Sequence["EventReader"]) -> tuple["EventReader", bool]:
        """One reader with what several have found in parts of the input, and whether they all found the same."""
        whole = replace(readers[0], kinds={}, _missing={}, _directions={})
        for each in readers:
            whole.kinds = each.kinds | whole.kinds
            whole._directions |= each._directions
            whole._missing |= {
                name: whole._missing.get(name, error) and error for name, error in each._missing.items()
            }
            if whole.clock and each.clock:
                whole.clock.check_alike(each.clock)
            whole.clock = whole.clock or each.clock
        return whole, all(each.kinds.items() <= whole.kinds.items() for each in readers)

    def _locate(self, column: Column | None, option: str) -> int | None:
        try:
            position = self._table.locate(column, option)
        except InputError as error:
            if not self.several or column is None:
                raise
            self._missing.setdefault(column, error)
            return None
        self._missing[column or ""] = None
        return position

    def start(self, table: Table, wanted: EdgeColumns, *, unweighted: bool) -> tuple[list[int], list[int]]:
        """The columns of the ends and of any weights, and then the further ones."""
        self._table, self._readers = table, dict[int, ColumnReader]()
        self._time, self._relation = (
            self._locate(self.wanted.time, "time"),
            self._locate(self.wanted.relation, "relation"),
        )
        picked = [self._locate(each, "columns") for each in listed(self.wanted.columns)]
        self._asked = [each for each in picked if each is not None]
        taken = {self._time, self._relation, *self._asked}
        own = choose_edge_columns(table, wanted, unweighted=unweighted, events=taken)
        free = [
            at
            for at in range(table.width)
            if at not in own[:2] and not (table.header and is_saved_index(table.header[at]))
        ]
        if self.wanted.relation is None:
            self._relation = next(
                (at for at in free if at not in taken and simplified(table.name_of(at)) in _RELATION_NAMES),
                None,
            )
        if {self._time, self._relation} & set(own[:2]):
            raise InputError(f"{table.origin}: `time` and `relation` cannot be an end of the edges.")
        self._ends = "-".join(table.header[at] for at in own[:2]) if table.header else "edges"
        if table.header:
            self._directions[tuple(table.header[at] for at in own[:2])] = None
        self._free = free
        self._times: TimeReader | None = None
        self._columns = [*own, *(at for at in free if at not in own)]
        return own, self._columns[len(own) :]

    def _choose_time(self, whole: Batch) -> None:
        free = [at for at in self._free if at != self._relation]
        if self.wanted.time is None:
            found = (
                at
                for by_name in (False, True)
                for at in free
                if _is_time(self._table, whole, at, by_name=by_name)
            )
            self._time = next(found, None)
        self._times = None if self._time is None else TimeReader(self._table, self._time)
        if self._time is None:
            self._undated.append(self._table.origin)
        for position, kind in ((self._time, "time"), (self._relation, "relation")):
            if position is not None:
                self.kinds[_name_of(self._table, position)] = kind
        self._free = [
            at for at in free if at != self._time and (self.wanted.columns is None or at in self._asked)
        ]

    def admit(self, batch: Batch, *, first: bool) -> Batch:
        """The rows that count. `add` then takes their edges."""
        blank = pl.Series(dtype=pl.String)
        cells = dict(zip(self._columns, batch.columns, strict=True))
        self._whole = whole = Batch(batch.lines, [cells.get(at, blank) for at in range(self._table.width)])
        if first:
            self._choose_time(whole)
        self._moments: Floats | None = None
        if self._times is not None and self._time is not None:
            self._moments = self._times.read(cells[self._time], batch.lines)
            if self.clock and self._times.clock:
                self.clock.check_alike(self._times.clock)
            self.clock = self.clock or self._times.clock
            if self.wanted.before is not None:
                kept = self._moments < self.wanted.before
                self._whole = whole.filter(kept)
                self._moments = self._moments[kept]
                batch = batch.filter(kept)
        return batch

    def _values(self, position: int) -> tuple[str, pl.Series | None]:
        name, whole = _name_of(self._table, position), self._whole
        name = next((each for each in self.kinds if matching([each], name)), name)
        if name not in self.kinds and (
            kind := _kind_of(self._table, whole, position, position in self._asked)
        ):
            self.kinds[name] = kind
        if self.kinds.get(name) not in _USED:
            return name, None
        reader = self._readers.setdefault(position, ColumnReader(self._table, position, self.kinds[name]))
        return name, reader.read(whole.columns[position], whole.lines)

    def add(self, edges: EdgeBatch) -> None:
        numbers, categories = {}, {}
        for name, values in map(self._values, self._free):
            if values is not None and values.dtype.is_float():
                narrow = values.cast(pl.Float32).to_numpy()
                numbers[name] = np.where(np.isfinite(narrow), narrow, np.float32(np.nan))
            elif values is not None:
                categories[name] = _coded(values)
        relations = Coded(np.zeros(len(edges.sources), np.int8), (self._ends,))
        if self._relation is not None:
            named = series_of(self._whole.columns[self._relation])
            named = (
                pl.Series([str(each) for each in named])
                if named.dtype == pl.Object
                else named.cast(pl.String)
            )
            relations = _coded(named.str.strip_chars().fill_null("(blank)"))
        self.batches.append(batch := EventBatch(edges, self._moments, numbers, categories, relations))
        require_memory(
            8 * batch.__sizeof__(), f"Holding over {counted(sum(map(len, self.batches)), 'event')}"
        )

    def finish_table(self) -> None:
        for reader in filter(None, (self._times, *self._readers.values())):
            reader.report()  # type: ignore[attr-defined]
        self._whole = Batch(pl.Series(), [])

    def renumber(self, rows: Ints) -> None:
        for at, batch in enumerate(
            self.batches
        ):  # One at a time, so that the old numbers are freed on the way.
            self.batches[at] = batch.renumbered(rows)

    def schema(self, ends: EdgeColumns, rules: EdgeRules) -> Schema:
        if error := next(filter(None, self._missing.values()), None):
            raise error
        if self.wanted.time is not None and self.clock is None:
            raise InputError(
                f"Column {show(self.wanted.time)} holds no dates or numbers, so it cannot be the `time`."
            )
        options = {"time": self.wanted.time, "relation": self.wanted.relation, **reading_options(ends, rules)}
        return Schema(
            self.kinds, self.clock, options, self.wanted.before, tuple(self._directions), tuple(self._undated)
        )


def _opened(
    part: Any, format: str | None, options: TextOptions, names: Sequence[Column | None]
) -> AbstractContextManager[Table]:
    if is_path(part):
        if (format := format_of(part, format)) not in TABLE_FORMATS or options.id_attribute is not None:
            raise InputError(
                f"{origin_of(part)} is read as {format}, and only tables of edges have further columns."
            )
        return open_table(part, options, edge_kind(*names), format)
    if not is_frame(part) and (part := edge_frame(as_array(part))) is None:
        raise InputError(f"Edges must be a path, a frame, or a list of these; got a {type_name(part)}.")
    return nullcontext(replace(table_of_frame(part), decimal=options.decimal))


def read_events(
    given: Any,
    format: str | None,
    options: TextOptions,
    ends: EdgeColumns,
    rules: EdgeRules,
    wanted: EventColumns,
) -> Edges:
    """From a path or a frame, or a list of these."""
    sources = listed(given)
    origin = ", ".join(origin_of(each) for each in sources if is_path(each)) or FRAME
    parts = [part for each in sources for part in (files_of(each) if is_path(each) else [each])]
    reader = EventReader(wanted, several=len(parts) > 1)
    names = [ends.source, ends.target, ends.weight, wanted.time, wanted.relation]
    graph = read_edge_tables(
        (_opened(part, format, options, names) for part in parts), origin, ends, rules, sink=reader
    )
    events = Events(reader.batches, graph.n_nodes, reader.schema(ends, rules), replace(rules, directed=False))
    notes = [*graph.notes, *filter(None, [describe_kinds(reader.kinds)])]
    return Edges(graph.ids, graph.adjacency, events, directed=rules.directed, notes=notes)
