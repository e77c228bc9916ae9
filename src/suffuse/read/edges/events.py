"""The further columns of tables of edges, read batch by batch into events."""

from collections.abc import Iterable, Mapping, Sequence
from contextlib import AbstractContextManager, ExitStack, nullcontext
from dataclasses import dataclass, field, replace
from typing import Any

import numpy as np
import polars as pl

from suffuse.engine.arrays import Ints, as_array
from suffuse.engine.memory import require_memory
from suffuse.errors import InputError, check_choice, collecting_warnings, counted, show, type_name, warn
from suffuse.graph.edges import EdgeBatch, EdgeRules
from suffuse.graph.events import Coded, EventBatch, Ledger
from suffuse.graph.graph import Graph
from suffuse.graph.ids import series_of
from suffuse.read.columns import (
    Column,
    is_saved_index,
    matching,
    named,
    names_a_reference,
    simplified,
)
from suffuse.read.edges.edges import USED_KINDS, Edges, Events, Schema
from suffuse.read.edges.graphs import TABLE_FORMATS, format_of
from suffuse.read.edges.objects import edge_frame
from suffuse.read.edges.tables import read_edge_tables, reading_options
from suffuse.read.files import files_of, is_path, listed, origin_of
from suffuse.read.formats.containers import open_table
from suffuse.read.formats.layout import TextOptions
from suffuse.read.roles.ends import WEIGHT_NAMES, EdgeColumns, choose_edge_columns, presumed_weights
from suffuse.read.roles.headers import edge_kind
from suffuse.read.table import FRAME, Batch, Table, is_frame, table_of_frame
from suffuse.read.values.cells import as_text
from suffuse.read.values.dates import ORDERS
from suffuse.read.values.kinds import (
    ColumnReader,
    describe_kinds,
    guess_parser,
    guessed_kind,
    refuse_unread_numbers,
)
from suffuse.read.values.times import (
    Clock,
    Times,
    read_times,
    time_columns,
    time_of_day_column,
    with_time_of_day,
)

_MOST_PEEKED = 64  # parts, to see whether they have further columns
_LEAST_SERIALS = 40  # rows; fewer may rise by chance
_MOST_LEVELS = 120  # of a category in one batch; rarer ones could never be summarised
_EXACT_CENTS = 1e5  # Below this, 32 bits hold an amount to the cent.
_AN_ID = "left out (an id)"
_RELATION_NAMES = ("relation", "relationship", "relationtype", "edgetype")


@dataclass(frozen=True, kw_only=True)
class EventColumns:
    time: Column | None = None
    relation: Column | None = None
    columns: Sequence[Column] | None = None
    date_order: str | None = None
    by_default: bool = False  # Nobody asked for the columns, so one with no name may hold the weights.
    fitted: Mapping[str, str] | None = None  # the kinds that a model's columns had
    as_numbers: bool = False  # The model's times were plain numbers.
    aside: Sequence[Column] = ()  # They hold labels or answers, in the tables that have them.
    before: float | None = None  # Later rows are dropped as they are read.

    def __post_init__(self) -> None:
        if self.date_order is not None:
            check_choice("date_order", self.date_order, ORDERS)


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


def _is_serial(numbers: pl.Series) -> bool:
    """Whole numbers that were handed out in turn, as an invoice's is."""
    values = numbers.drop_nulls().to_numpy()
    if len(values) < _LEAST_SERIALS or (values % 1).any() or len(np.unique(values)) < 0.95 * len(values):
        return False
    return bool((np.diff(values) >= 0).all() or np.ptp(values) < values.min() / 2)


def _kind_of(table: Table, batch: Batch, position: int, asked: bool) -> str | None:
    """How a column is used, or why it is not; None if these cells are all gaps."""
    name, parser = table.name_of(position), guess_parser(table, batch, position)
    if parser == "text" and not asked:
        refuse_unread_numbers(
            table,
            position,
            parser,
            as_text(batch.columns[position]),
            "name the columns to use with `columns`",
        )
    if parser not in USED_KINDS:
        return parser and f"left out ({'a date that is not the time' if parser == 'date' else parser})"
    with collecting_warnings():  # They come again when the whole column is read.
        values = ColumnReader(table, position, parser).read(
            batch.columns[position].head(5000), batch.lines.head(5000)
        )
    is_id = table.header is not None and names_a_reference(name)
    if not (asked or is_id):
        refuse_unread_numbers(table, position, parser, values, "name the columns to use with `columns`")
    looks_so = _is_serial(values) if parser == "number" else guessed_kind(parser, values)[0] == "ignore"
    if not asked and (looks_so or (is_id and values.n_unique() > min(len(values) / 2, _MOST_LEVELS))):
        return _AN_ID
    return "category" if is_id else parser


def has_further_columns(table: Table, ends: EdgeColumns, rules: EdgeRules) -> bool:
    """Besides the ends, and a weight that has a name or is to be ignored."""
    names = [name for name in table.header or () if not is_saved_index(name)]
    has_weight = ends.weight is not None or named(table.header, WEIGHT_NAMES) is not None
    has_weight |= rules.unweighted and table.header is None
    return len(names or range(table.width)) > 2 + has_weight


@dataclass
class EventReader:
    """Hears of each table in turn, and of each of its batches. Columns of one name in several tables are one."""

    wanted: EventColumns
    kinds: dict[str, str] = field(default_factory=dict)
    clock: Clock | None = None
    several: bool = False  # There are several tables, so one may lack a column that was asked for.
    keeps_ledgers: bool = False
    batches: list[EventBatch] = field(default_factory=list)
    _missing: dict[Column, InputError | None] = field(default_factory=dict)
    _directions: dict[tuple[str, ...], None] = field(default_factory=dict)  # an ordered set
    _undated: list[str] = field(default_factory=list)
    _time_doubt: str | None = None
    _presumed: str | None = None
    _decimal: str | None = None
    _time_format: str | None = None
    _names: dict[str, str] = field(default_factory=dict)  # the first spelling of each
    signed: bool = True  # The weights may be negative.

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
            whole._time_doubt = whole._time_doubt or each._time_doubt
            whole._hear_of(each.clock)
        agree = all(each.kinds.items() <= whole.kinds.items() for each in readers)
        if whole.clock is not None and any(each.clock and each.clock.in_doubt for each in readers):
            order = whole.clock.settled(None).orders[0]
            return replace(whole, wanted=replace(whole.wanted, date_order=order), clock=None), False
        return whole, agree

    def _hear_of(self, clock: Clock | None) -> None:
        if clock is not None:
            self.clock = clock if self.clock is None else self.clock.joined(clock)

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

    def _presumed_weights(self, table: Table, ends: list[int]) -> list[int]:
        """A third column of numbers. Alone, it must be fit for weights; among others, it may be a rating."""
        numbers = presumed_weights(table, ends)
        if numbers is None or (table.width > 3 and numbers.min() < 0):
            return []
        self._presumed, self.signed = _name_of(table, 2), table.width > 3
        self.kinds[self._presumed] = "number"
        return [2]

    def start(self, table: Table, wanted: EdgeColumns, *, unweighted: bool) -> tuple[list[int], list[int]]:
        """The columns of the ends and of any weights, and then the further ones."""
        self._table, self._readers = table, dict[int, ColumnReader]()
        self._time, self._relation = (
            self._locate(self.wanted.time, "time"),
            self._locate(self.wanted.relation, "relation"),
        )
        picked = [self._locate(each, "columns") for each in listed(self.wanted.columns)]
        self._asked = [each for each in picked if each is not None]
        aside = {
            table.locate(each, "label_column")
            for each in self.wanted.aside
            if matching(table.header or (), str(each)) or str(each).isdigit()
        }
        taken = {self._time, self._relation, *self._asked, *aside}
        own = choose_edge_columns(table, wanted, unweighted=unweighted, events=taken)
        self.signed = True
        if self.wanted.by_default and table.header is None and len(own) == 2 and not unweighted:
            own += self._presumed_weights(table, own)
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
        self._end_names = tuple(table.header[at] for at in own[:2]) if table.header else ("source", "target")
        self._ends = "-".join(self._end_names) if table.header else "edges"
        if table.header:
            self._directions[self._end_names] = None
        self._free = [at for at in free if at not in aside]
        self._columns = [*own, *(at for at in free if at not in own)]
        return own, self._columns[len(own) :]

    def _choose_time(self, whole: Batch) -> None:
        table = self._table
        free = {at: whole.columns[at] for at in self._free if at != self._relation}
        kinds = self.wanted.fitted or {}
        fitted = [at for at in free if kinds.get(_name_of(table, at)) == "time"]
        if self.wanted.time is None:
            unused = {at: cells for at, cells in free.items() if _name_of(table, at) not in kinds}
            found = fitted[:1] or time_columns(table, unused)
            self._time = found[0] if len(found) == 1 else None
            if len(found) > 1:
                names = " or ".join(map(table.describe, found[:5]))
                self._time_doubt = (
                    f"{table.origin}: the time of an edge could be {names}. Name it with `time`."
                )
            elif found and not self._holds_times(found[0], whole):
                self._time = None
        self._time_of_day = None
        if self._time is None:
            self._undated.append(table.origin)
        elif len(fitted) != 1:
            self._time_of_day = time_of_day_column(
                table, {at: cells for at, cells in free.items() if at != self._time}
            )
        roles = {self._time: "time", self._time_of_day: "time", self._relation: "relation"}
        self.kinds |= {_name_of(table, at): kind for at, kind in roles.items() if at is not None}
        self._free = [
            at for at in free if at not in roles and (self.wanted.columns is None or at in self._asked)
        ]

    def _holds_times(self, position: int, whole: Batch) -> bool:
        """A column that only seems to hold times is no fault, until they are needed."""
        times = read_times(self._table, position, whole.columns[position].head(1000), whole.lines.head(1000))
        if times.clock is not None and times.clock.fault and not np.isfinite(times.first).any():
            self._time_doubt = f"{times.clock.fault} Or name another column with `time`."
            return False
        return True

    def _read_times(self, whole: Batch, position: int) -> Times:
        cells = whole.columns[position]
        if self._time_of_day is not None:
            cells = with_time_of_day(cells, whole.columns[self._time_of_day])
        times = read_times(self._table, position, cells, whole.lines, as_numbers=self.wanted.as_numbers)
        if times.clock is not None and times.clock.in_doubt and self.wanted.date_order is not None:
            clock = times.clock.settled(self.wanted.date_order)
            times = Times({clock.orders[0]: times.readings[clock.orders[0]]}, clock)
        self._hear_of(times.clock)
        return times

    def admit(self, batch: Batch, *, first: bool) -> Batch:
        """The rows that count. `add` then takes their edges."""
        blank = pl.Series(dtype=pl.String)
        cells = dict(zip(self._columns, batch.columns, strict=True))
        self._whole = whole = Batch(batch.lines, [cells.get(at, blank) for at in range(self._table.width)])
        if first:
            self._choose_time(whole)
        self._times = None if self._time is None else self._read_times(whole, self._time)
        if self._times is not None and self.wanted.before is not None:
            kept = self._times.first < self.wanted.before
            self._whole = whole.filter(kept)
            self._times = Times({"": self._times.first[kept]}, None)
            return batch.filter(kept)
        return batch

    def _values(self, position: int) -> tuple[str, pl.Series | None]:
        name, whole = _name_of(self._table, position), self._whole
        name = self._names.setdefault(name.casefold(), name)
        if name not in self.kinds:
            kind, fitted = (
                _kind_of(self._table, whole, position, position in self._asked),
                (self.wanted.fitted or {}).get(name),
            )
            # A model reads its columns as its fit did, whatever today's cells suggest.
            if kind := fitted if fitted in USED_KINDS and (kind, fitted) != ("boolean", "number") else kind:
                self.kinds[name] = kind
        if self.kinds.get(name) not in USED_KINDS:
            return name, None
        if position not in self._readers:
            self._readers[position] = ColumnReader(self._table, position, self.kinds[name])
        return name, self._readers[position].read(whole.columns[position], whole.lines)

    def _ledger(self, values: list[tuple[str, pl.Series | None]], batch: EventBatch) -> Ledger:
        cells, id_column = {}, None
        for position, (name, own) in zip(self._free, values, strict=True):
            if own is None:
                own = self._whole.columns[position]
                if id_column is None and self.kinds.get(name) == _AN_ID and own.head(5000).is_unique().all():
                    cells[id_column := name] = own
            elif own.dtype.is_float():
                cells |= {name: own} if (own.abs() >= _EXACT_CENTS).any() else {}
            elif len(batch.categories[name].levels) == _MOST_LEVELS:
                cells[name] = own
        table = self._table
        return Ledger(
            table.origin, table.unit, self._end_names, table.header or (), batch.lines, cells, id_column
        )

    def add(self, edges: EdgeBatch) -> None:
        numbers, categories, read = {}, {}, list(map(self._values, self._free))
        for name, values in read:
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
        batch = EventBatch(
            edges,
            None if self._times is None else self._times.first,
            numbers,
            categories,
            relations,
            self._whole.lines.to_numpy(),
        )
        if self._times is not None and self._times.clock is not None and self._times.clock.in_doubt:
            batch = replace(batch, rival_times=self._times.readings)
        self.batches.append(replace(batch, ledger=self._ledger(read, batch)) if self.keeps_ledgers else batch)
        require_memory(
            8 * batch.__sizeof__(), f"Holding over {counted(sum(map(len, self.batches)), 'event')}"
        )

    def finish_table(self) -> None:
        for reader in self._readers.values():
            reader.report()
        self._whole, self._times, self._decimal = Batch(pl.Series(), []), None, self._table.decimal
        self._time_format = self._table.time_format

    def renumber(self, rows: Ints) -> None:
        for at, batch in enumerate(
            self.batches
        ):  # One at a time, so that the old numbers are freed on the way.
            if self.clock is not None and not self.clock.in_doubt:
                batch = batch.in_order(self.clock.orders[0])
            self.batches[at] = batch.renumbered(rows)

    def schema(self, ends: EdgeColumns, rules: EdgeRules) -> Schema:
        if error := next(filter(None, self._missing.values()), None):
            raise error
        wanted, clock = self.wanted, self.clock
        if wanted.time is not None and clock is None:
            raise InputError(
                f"Column {show(wanted.time)} holds no dates or numbers, so it cannot be the `time`."
            )
        if clock is not None and clock.fault:
            if not any(np.isfinite(each.times).any() for each in self.batches if each.times is not None):
                raise InputError(clock.fault)
            warn(f"{clock.fault} Its edge counts as one with no time.")
        if clock is not None and wanted.date_order in clock.orders:
            clock = clock._replace(orders=(wanted.date_order,))
        options = {
            "time": wanted.time,
            "relation": wanted.relation,
            "time_format": self._time_format,
            "by_default": wanted.by_default,
            **reading_options(ends, rules, self._decimal),
        }
        layout = tuple(self._directions), tuple(self._undated), self._time_doubt, self._presumed
        return Schema(
            self.kinds, clock, options, wanted.before, *layout, are_named=wanted.columns is not None
        )


def opened_part(
    part: Any, format: str | None, options: TextOptions, names: Sequence[Column | None]
) -> AbstractContextManager[Table]:
    if isinstance(part, Table):
        return nullcontext(part)
    if is_path(part):
        if (format := format_of(part, format)) not in TABLE_FORMATS or options.id_attribute is not None:
            raise InputError(
                f"{origin_of(part)} is read as {format}, and only tables of edges have further columns."
            )
        return open_table(part, options, edge_kind(*names), format)
    frame = part if is_frame(part) else edge_frame(as_array(part))
    if frame is None:
        raise InputError(f"Edges must be a path, a frame, or a list of these; got a {type_name(part)}.")
    return nullcontext(
        replace(table_of_frame(frame), decimal=options.decimal, time_format=options.time_format)
    )


def parts_of_edges(given: Any) -> list[Any]:
    return [part for each in listed(given) for part in (files_of(each) if is_path(each) else [each])]


def are_plain(
    parts: Sequence[Any], format: str | None, options: TextOptions, ends: EdgeColumns, rules: EdgeRules
) -> bool:
    """Whether the parts of a table have only ends and weights, under the same names."""
    headers = set()
    for part in parts[:: 1 + len(parts) // _MOST_PEEKED]:
        with (
            collecting_warnings(),
            opened_part(part, format, options, [ends.source, ends.target, ends.weight]) as table,
        ):
            if has_further_columns(table, ends, rules):
                return False
            headers.add(tuple(map(simplified, table.header or ())))
    return len(headers - {()}) <= 1


def read_events(
    given: Any,
    format: str | None,
    options: TextOptions,
    ends: EdgeColumns,
    rules: EdgeRules,
    wanted: EventColumns,
    *,
    or_plain: bool = False,
    nodes: pl.Series | None = None,
) -> Graph:
    """From a path or a frame, or a list of these. With `or_plain`, tables of ends and weights give a plain graph."""
    sources = listed(given)
    origins = (
        each.origin if isinstance(each, Table) else origin_of(each) if is_path(each) else FRAME
        for each in sources
    )
    origin = ", ".join(dict.fromkeys(origins))
    parts = parts_of_edges(given)
    names = [ends.source, ends.target, ends.weight, wanted.time, wanted.relation]
    tables: Iterable[Any] = (opened_part(part, format, options, names) for part in parts)
    with ExitStack() as stack:
        if len(parts) == 1:  # A pipe can be opened only once.
            table = stack.enter_context(next(iter(tables)))
            tables, or_plain = [nullcontext(table)], or_plain and not has_further_columns(table, ends, rules)
        else:
            or_plain = or_plain and are_plain(parts, format, options, ends, rules)
        reader = None if or_plain else EventReader(wanted, several=len(parts) > 1, keeps_ledgers=True)
        graph = read_edge_tables(tables, origin, ends, rules, nodes=nodes, sink=reader)
    if reader is None:
        return graph
    events = Events(reader.batches, graph.n_nodes, reader.schema(ends, rules), replace(rules, directed=False))
    notes = [*graph.notes, *filter(None, [describe_kinds(reader.kinds)])]
    edges = Edges(graph.ids, graph.adjacency, events, directed=rules.directed, notes=notes)
    edges._sources = graph._sources
    return edges
