"""A table about the nodes: reading it, and matching its rows to a graph's."""

import io
from collections.abc import Collection, Mapping, Sequence
from dataclasses import dataclass, field, replace
from typing import Any

import numpy as np
import polars as pl

from suffuse.engine.arrays import Ints, Mask, is_geometric
from suffuse.errors import InputError, check_choice, collecting_warnings, counted, show, show_some
from suffuse.graph.ids import Ids, join_series, series_of
from suffuse.graph.numbering import encode
from suffuse.read.columns import (
    NODE_NAMES,
    Column,
    Position,
    end_pairs,
    is_saved_index,
    matching,
    names_an_id,
    simplified,
    unused_name,
)
from suffuse.read.edges.graphs import TABLE_FORMATS, format_of
from suffuse.read.files import PathLike, content_of, extension_of, files_of, is_path, origin_of, parsing
from suffuse.read.formats import networks
from suffuse.read.formats.containers import open_table
from suffuse.read.formats.layout import TextOptions
from suffuse.read.formats.matrices import load_npz
from suffuse.read.roles.chooser import Roles, own_output_columns
from suffuse.read.roles.headers import attribute_kind
from suffuse.read.roles.ids import check_overlap, kind_column, of_kind
from suffuse.read.table import Batch, Table, is_frame, table_of_frame
from suffuse.read.values.kinds import KINDS, Parsed, parse_column

# Other usual names for labels, such as class, are as usual for attributes.
_LABEL_NAMES = ("label", "labels")

Readings = Mapping[str, tuple[str, str]]  # by column: the kind and the parser that a model was fitted with
_FEW_CONFLICTS = 0.01  # of the rows
MATRIX_EXTENSIONS = ("npy", "npz")


@dataclass(frozen=True, eq=False, repr=False)
class AttributeTable:
    """A table about the nodes, with the choices made of its columns. Make one with `read_attributes`.

    Examples:
        >>> suffuse.read_attributes(suffuse.example()[2])
        AttributeTable(1,797 rows, 33 columns)
    """

    table: Table
    cells: Batch
    index: pl.Series | None = None
    node_column: Column | None = None
    columns: Sequence[Column] | None = None
    kinds: Mapping[Column, str] = field(default_factory=dict)
    by_index: bool = False  # The index holds the ids, whatever the columns seem to.
    pieces: Any = None  # On a cluster its rows stay in these `TablePieces`, and `cells` are a sample.

    @classmethod
    def of(cls, table: Table, index: pl.Series | None = None) -> "AttributeTable":
        return cls(table, table.read_all(), index)

    def _has(self, column: Column | None) -> bool:
        return bool(matching(self.table.header or (), str(column)))

    def choosing(
        self, node_column: Column | None, columns: Sequence[Column] | None, kinds: Mapping[Column, str]
    ) -> "AttributeTable":
        self.table.locate(node_column, "node_column")
        for column in columns or ():
            self.table.locate(column, "columns")
        for column, kind in kinds.items():
            self.table.locate(column, "kinds")
            check_choice(f"The kind of column {show(column)}", kind, KINDS)
        return replace(self, node_column=node_column, columns=columns, kinds=kinds)

    def to_frame(self) -> pl.DataFrame:
        """The cells as they were read."""
        names: list[str] = []
        for position, name in enumerate(self.table.header or [""] * self.table.width, 1):
            names.append(unused_name(name or f"column_{position}", names))
        return pl.DataFrame(dict(zip(names, self.cells.columns, strict=True)))

    def nodes(self, ids: Ids, reserved: Sequence[Column] = ()) -> tuple[int | None, pl.Series]:
        """The column of ids, or None for a frame's index; and its cells, in which a blank is null."""
        position = self.table.locate(self.node_column, "node_column")
        if (found := kind_column(self.table, ids)) and position in (None, found[0]):
            return found[0], of_kind(self.cells.columns[found[0]], found[1])
        if position is None and not self.by_index:
            roles = Roles(self.table)
            roles.set_aside(self.positions_of(reserved)[:1])
            roles.by_ids("node_column", ids, self.cells.columns.__getitem__, self.index)
            position = roles["node_column"]
        cells = self.index if position is None else self.cells.columns[position]
        assert cells is not None
        return position, series_of(cells)

    def with_own_ids(self, reserved: Sequence[Column]) -> "AttributeTable":
        """Choose the ids where there is no graph to ask: a column that could hold them, or else the rows' numbers."""
        if self.node_column is not None or self.by_index:
            return self
        roles = Roles(self.table)
        roles.set_aside(self.positions_of(reserved))
        roles.by_name("node_column", NODE_NAMES)
        for at in roles.free[: 0 if self.index is not None and self.index.name else None]:
            cells = self.cells.columns[at]
            is_plain = cells.dtype.is_integer() or (
                cells.dtype == pl.String and not cells.str.contains(r" |^-?\d*\.\d+$").any()
            )
            if (
                is_plain
                and (not at or names_an_id(self.table.name_of(at)))
                and not cells.drop_nulls().is_duplicated().any()
            ):
                roles.give("node_column", at)
        if (position := roles["node_column"]) is not None:
            return replace(self, node_column=Position(position))
        index = pl.int_range(len(self.cells.lines), eager=True) if self.index is None else self.index
        return replace(self, index=index, by_index=True)

    def positions_of(self, reserved: Sequence[Column]) -> list[int]:
        """Of the columns that hold the labels and their times, where those stood in this table."""
        names = self.table.header or self.table.default_names or ()
        return [
            at
            for each in reserved
            for at in ([each] if isinstance(each, Position) else matching(names, str(each)))
        ]

    def __repr__(self) -> str:
        return (
            f"AttributeTable({counted(len(self.cells.lines), 'row')}, {counted(self.table.width, 'column')})"
        )


@dataclass(frozen=True)
class Matched:
    """`columns` have a value for each of the graph's nodes, and then for each of `further`."""

    further: Ids
    described: Ints
    columns: list[Parsed]
    note: str  # on where the ids stood


def _conflicts(source: AttributeTable, nodes: pl.Series, firsts: Ints, columns: list[Parsed]) -> Mask:
    """Mark the rows of nodes whose rows disagree, and refuse many. `firsts` holds each row's first with its id."""
    differs = np.any(
        [each.values.ne_missing(each.values.gather(firsts)) for each in columns] or [firsts < 0], axis=0
    )
    if differs.sum() > _FEW_CONFLICTS * len(firsts):
        row, table = int(differs.argmax()), source.table
        name = next(
            each.name
            for each in columns
            if each.values[[row]].ne_missing(each.values[[int(firsts[row])]]).any()
        )
        raise InputError(
            f"{table.place(source.cells, row)}: node {show(nodes[row])} has another value in column "
            f"{show(name)} at {table.unit} {source.cells.lines[int(firsts[row])]}. Give each node one row."
        )
    return np.isin(firsts, firsts[differs])


def _as_fitted(source: AttributeTable, position: int, name: str, kind: str, parser: str) -> Parsed:
    try:
        return replace(
            parse_column(source.table, source.cells, position, parser, keep=True), name=name, kind=kind
        )
    except InputError as error:
        raise InputError(f"{error.template} The model was fitted on it as kind {parser}.") from error


def _fitted_name(table: Table, position: int, fitted: Readings, taken: Collection[str]) -> str | None:
    """An earlier table may have `taken` the plain name."""
    name = table.name_of(position)
    wanted = [unused_name(name, taken), name]
    return next((own for each in wanted for own in fitted if matching([each], own)), None)


def parse_columns(
    source: AttributeTable,
    id_position: int | None,
    reserved: Sequence[Column],
    fitted: Readings | None,
    taken: Collection[str],
) -> list[Parsed]:
    table = source.table
    kinds = {table.locate(column, "kinds"): kind for column, kind in source.kinds.items()}
    picked = [table.locate(column, "columns") for column in source.columns or ()] or list(range(table.width))
    labels, earlier = source.positions_of(reserved), own_output_columns(table)

    def parse(position: int) -> Parsed:
        name = table.name_of(position)
        unasked = source.columns is None and position not in kinds
        if fitted is not None and (own := _fitted_name(table, position, fitted, taken)):
            return _as_fitted(source, position, own, *fitted[own])
        if position in labels or (simplified(name) in _LABEL_NAMES and source.columns is None):
            reason = "labels"
        elif table.header and is_saved_index(name) and (name or not position) and unasked:
            reason = "a saved index"
        elif fitted is not None:
            reason = "not in the model"
        elif unasked and position in earlier:
            reason = "an earlier result"
        else:
            return replace(
                parse_column(table, source.cells, position, kinds.get(position)), is_named=not unasked
            )
        return Parsed(name, "ignore", source.cells.columns[position], "ignore", reason)

    return [parse(each) for each in dict.fromkeys(picked) if each is not None and each != id_position]


def _filtered(source: AttributeTable, kept: pl.Series) -> AttributeTable:
    return replace(source, cells=source.cells.filter(kept))


def are_totals(nodes: pl.Series) -> Mask:
    """The rows that people put under a table."""
    pattern = r"(?i)^((grand |sub)?totals?|sum|mean|average):?$|^```"
    return (
        nodes.str.contains(pattern).fill_null(False).to_numpy()
        if nodes.dtype == pl.String
        else np.zeros(len(nodes), bool)
    )


def match_rows(
    source: AttributeTable,
    ids: Ids,
    reserved: Sequence[Column],
    fitted: Readings | None = None,
    taken: Collection[str] = (),
    *,
    keep_blanks: bool = True,
) -> Matched:
    """A row with only an id that the graph lacks says nothing. It gives a further node, if `keep_blanks`."""
    position, nodes = source.nodes(ids, reserved)
    if nodes.has_nulls():
        filled = pl.Series(np.any([each.is_not_null() for each in source.cells.columns], axis=0))
        if end_pairs(source.table.header or ()):  # It lists the edges too, as APOC's export does.
            filled = nodes.is_not_null()
        source, nodes = _filtered(source, filled), nodes.filter(filled)
        source.table.require(Batch(source.cells.lines, [nodes]), 0, "node")
    rows = ids.find(nodes)
    check_overlap(source.table.origin, nodes, rows, ids)
    remark = ""
    if (totals := are_totals(nodes) & (rows < 0)).any():
        remark = f"; the row {show_some(nodes.filter(totals))} is no node, and was left out"
        source, nodes, rows = _filtered(source, pl.Series(~totals)), nodes.filter(~totals), rows[~totals]
    others = [each.is_not_null() for at, each in enumerate(source.cells.columns) if at != position]
    speaks = (rows >= 0) | np.any(others, axis=0) if others else np.ones(len(rows), bool)
    further = encode(nodes.filter((rows < 0) & (speaks | keep_blanks)))[0]
    if not speaks.all():
        source = _filtered(source, pl.Series(speaks))
        nodes = nodes.filter(speaks)
        rows = rows[speaks]
    rows[rows < 0] = len(ids) + further.find(nodes.filter(rows < 0))
    described, firsts, repeats = np.unique(rows, return_index=True, return_inverse=True)
    if len(described) < len(rows):
        with collecting_warnings():  # They come again below, where repeats no longer sway the columns' kinds.
            columns = parse_columns(source, position, reserved, fitted, taken)
        doubtful = _conflicts(
            source, nodes, firsts[repeats], [each for each in columns if each.kind != "ignore"]
        )
        if count := len(np.unique(rows[doubtful])):
            remark += (
                f"; the rows of {counted(count, 'node')} disagree, and were set aside: "
                f"{show_some(nodes.filter(doubtful).unique(maintain_order=True))}"
            )
        kept = (firsts[repeats] == np.arange(len(rows))) & ~doubtful
        source, rows = _filtered(source, pl.Series(kept)), rows[kept]
        described = np.sort(rows)
    order = np.full(len(ids) + len(further), np.nan)
    order[rows] = np.arange(len(rows))
    places = pl.Series(order, nan_to_null=True).cast(pl.UInt32)
    columns = [
        each if each.kind == "ignore" else replace(each, values=each.values.gather(places))
        for each in parse_columns(source, position, reserved, fitted, taken)
    ]
    where = "the index" if position is None else source.table.describe(position)
    return Matched(further, described, columns, f"{source.table.origin}: ids from {where}{remark}")


def _as_cell(value: Any) -> Any:
    """A list of tags reads as a text does."""
    return (
        ", ".join(value)
        if isinstance(value, list) and all(isinstance(each, str) for each in value)
        else value
    )


def network_table(network: Any, origin: str) -> AttributeTable:
    """The attributes on the nodes of a NetworkX graph."""
    nodes, defaults = network.nodes, network.graph.get("node_default", {})
    names = list(dict.fromkeys([*defaults, *(name for values in nodes.values() for name in values)]))
    if not names:
        raise InputError(f"{origin} has no attributes on its nodes.")
    columns = {
        str(name): series_of([_as_cell(value) for _, value in nodes(data=name, default=defaults.get(name))])
        for name in names
    }
    columns = {"node" + ("_" if "node" in columns else ""): series_of(list(nodes))} | columns
    return AttributeTable.of(table_of_frame(pl.DataFrame(columns), origin)).choosing(
        next(iter(columns)), None, {}
    )


def read_attribute_matrix(path: PathLike) -> Any:
    with parsing(path, "NumPy"):
        loaded = np.load(io.BytesIO(content_of(path)))
        if isinstance(loaded, np.ndarray):
            return loaded
        if "format" in loaded and "shape" in loaded:
            return load_npz(path)
        matrices = ["X"] if "X" in loaded else [name for name in loaded if loaded[name].ndim == 2]
        if len(matrices) != 1:
            raise InputError(
                f"{origin_of(path)} must hold one matrix, or name it X. It holds {show_some(loaded, 20)}."
            )
        return loaded[matrices[0]]


def _end_to_end(parts: list[AttributeTable], origin: str) -> AttributeTable:
    first = parts[0].table
    if other := next(
        (
            each.table
            for each in parts
            if (each.table.header, each.table.width) != (first.header, first.width)
        ),
        None,
    ):
        raise InputError(f"The parts {first.origin} and {other.origin} of {origin} differ in their columns.")
    columns = [join_series(each) for each in zip(*(part.cells.columns for part in parts), strict=True)]
    return AttributeTable(
        replace(first, origin=origin, unit="row"),
        Batch(pl.int_range(1, len(columns[0]) + 1, eager=True), columns),
    )


def read_attribute_table(
    path: PathLike, format: str | None, options: TextOptions, wanted: Sequence[Column | None], ids: Ids | None
) -> AttributeTable:
    """`wanted` are columns that the user has named, and `ids` the graph's. Both help to find the header."""
    paths = files_of(path)
    format = format_of(paths[0], format)
    if format in networks.NAMES:
        return network_table(networks.load_network(path, format, options), origin_of(path))
    if format not in TABLE_FORMATS or extension_of(path) in MATRIX_EXTENSIONS:
        raise InputError(
            f"{origin_of(path)} is no table, so it has no named columns to choose or to join to."
        )
    kind = attribute_kind(*wanted, *(ids.kinds if ids else ()), is_node=None if ids is None else ids.has)
    parts = []
    for each in paths:
        with open_table(each, options, kind, format) as table:
            parts.append(AttributeTable.of(table))
    return parts[0] if len(parts) == 1 else _end_to_end(parts, origin_of(path))


def is_matrix(source: Any) -> bool:
    if is_path(source):
        return extension_of(source) in MATRIX_EXTENSIONS
    return is_geometric(source) or (
        hasattr(source, "ndim") and not is_frame(source) and not hasattr(source, "iloc")
    )
