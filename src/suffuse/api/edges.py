"""`read_edges`."""

import os
from collections.abc import Sequence
from contextlib import AbstractContextManager, nullcontext
from dataclasses import replace
from typing import Any, Unpack, overload

from suffuse.api.files import FileOptions
from suffuse.backends.dask.events import PartitionedEdges, read_events_in_parts
from suffuse.backends.dask.numbering import Request
from suffuse.engine.runtime.memory import limit_of, using_memory
from suffuse.errors import InputError, type_name
from suffuse.graph.edge_tables import read_edge_tables
from suffuse.graph.edges import EdgeRules
from suffuse.graph.foreign import as_array, edge_frame
from suffuse.inputs.edges import Edges
from suffuse.inputs.events import Events
from suffuse.inputs.kinds import describe_kinds
from suffuse.io.events import EventColumns, EventReader
from suffuse.io.files import PathLike, files_of, origin_of
from suffuse.io.graphs import TABLE_FORMATS, format_of
from suffuse.io.tables import open_table
from suffuse.tables.columns import Column
from suffuse.tables.edge_columns import EdgeColumns
from suffuse.tables.headers import edge_kind
from suffuse.tables.layout import TextOptions
from suffuse.tables.table import FRAME, Frame, Table, is_frame, table_of_frame
from suffuse.typing import Client


def _opened(
    part: Any, format: str | None, options: TextOptions, names: Sequence[Column | None]
) -> AbstractContextManager[Table]:
    if isinstance(part, str | os.PathLike):
        if (format := format_of(part, format)) not in TABLE_FORMATS or options.id_attribute is not None:
            raise InputError(
                f"{origin_of(part)} is read as {format}, and only tables of edges have further columns."
            )
        return open_table(part, options, edge_kind(*names), format)
    if not is_frame(part) and (part := edge_frame(as_array(part))) is None:
        raise InputError(f"Edges must be a path, a frame, or a list of these; got a {type_name(part)}.")
    return nullcontext(replace(table_of_frame(part), decimal=options.decimal))


def is_edge_table(graph: Any, format: str | None = None) -> bool:
    if isinstance(graph, str | os.PathLike):
        return format_of(files_of(graph)[0], format) in TABLE_FORMATS
    return is_frame(graph)


def with_columns(graph: Any) -> Any:
    """A table of edges, as `Edges`; any other graph as it is. Dated labels need the times that a plain read drops."""
    return read_edges(graph) if is_edge_table(graph) else graph


@overload
def read_edges(
    edges: PathLike | Frame | Sequence[PathLike | Frame],
    source: Column | None = None,
    target: Column | None = None,
    time: Column | None = None,
    relation: Column | None = None,
    columns: Sequence[Column] | None = None,
    *,
    client: None = None,
    **options: Unpack[FileOptions],
) -> Edges: ...
@overload
def read_edges(
    edges: PathLike,
    source: Column | None = None,
    target: Column | None = None,
    time: Column | None = None,
    relation: Column | None = None,
    columns: Sequence[Column] | None = None,
    *,
    client: Client,
    **options: Unpack[FileOptions],
) -> PartitionedEdges: ...
def read_edges(
    edges: PathLike | Frame | Sequence[PathLike | Frame],
    source: Column | None = None,
    target: Column | None = None,
    time: Column | None = None,
    relation: Column | None = None,
    columns: Sequence[Column] | None = None,
    *,
    format: str | None = None,
    delimiter: str | None = None,
    header: bool | None = None,
    encoding: str | None = None,
    decimal: str | None = None,
    sheet: str | int | None = None,
    id_attribute: str | None = None,
    bipartite: bool = False,
    weight: Column | None = None,
    directed: bool = False,
    unweighted: bool = False,
    duplicates: str | None = None,
    memory: int | str | None = None,
    client: Client | None = None,
) -> Edges | PartitionedEdges:
    """Read a table of edges with its other columns, such as amounts and dates, to learn from those too.

    Args:
        edges: A path, a folder, a pattern or a frame; or a list of these. Tables whose ends have different names
            are different relations.
        source: The column that an edge comes from.
        target: The column that it goes to.
        time: The column of times. By default, the first that holds dates, or that has a name such as time or day.
        relation: The column that says what kind of edge a row is. Each kind gets a weight of its own in the walk.
        columns: Use only these of the other columns.
        format: The format, if the extension does not say: "text", "parquet" or "xlsx".
        delimiter: A character, "::", or "tab", "space", "comma", "semicolon" or "pipe".
        header: Whether the first row names the columns.
        encoding: The text encoding; by default, UTF-8.
        decimal: The decimal mark, "." or ",".
        sheet: A workbook's sheet, by name or by number from 1.
        id_attribute: It applies only to graph files, which are refused here.
        bipartite: Each id gets its column's name before it, as in user:1.
        weight: The column whose sizes weigh the edges of the walk; by default, one named weight.
        directed: Keep arcs for `rank`. Summaries keep the directions in any case.
        unweighted: Let no column weigh the edges of the walk.
        duplicates: How a pair's two directions merge: "max" (the default), "sum", "mean" or "min".
        memory: A limit for the whole process, such as "6GB".
        client: A Dask client, to work on its cluster. `edges` must then be a path, a folder or a pattern.

    Returns:
        The edges, which go wherever a graph does.

    Examples:
        >>> import polars as pl
        >>> frame = pl.DataFrame({"payer": ["a", "b"], "payee": ["b", "c"], "amount": [5.5, -9], "day": [1, 2]})
        >>> suffuse.read_edges(frame).column_kinds
        {'day': 'time', 'amount': 'number'}
    """
    options = TextOptions(
        delimiter=delimiter,
        header=header,
        encoding=encoding,
        decimal=decimal,
        sheet=sheet,
        id_attribute=id_attribute,
    )
    rules = EdgeRules(directed=directed, unweighted=unweighted, duplicates=duplicates)
    ends = EdgeColumns(source=source, target=target, weight=weight, bipartite=bipartite)
    wanted = EventColumns(
        time=time, relation=relation, columns=[columns] if isinstance(columns, str | int) else columns
    )
    if client is not None:
        if not isinstance(edges, str | os.PathLike):
            raise InputError(
                f"A cluster reads its edges from a path, a folder or a pattern; got a {type_name(edges)}."
            )
        reader = EventReader(wanted, several=len(files_of(edges)) > 1)
        return read_events_in_parts(client, edges, Request(format, options, ends, rules, reader))
    given = list(edges) if isinstance(edges, list | tuple) else [edges]
    paths = [each for each in given if isinstance(each, str | os.PathLike)]
    origin = ", ".join(map(origin_of, paths)) or FRAME
    with using_memory(limit_of(memory)):
        parts = [
            part
            for each in given
            for part in (files_of(each) if isinstance(each, str | os.PathLike) else [each])
        ]
        reader, names = EventReader(wanted, several=len(parts) > 1), [source, target, weight, time, relation]
        tables = (_opened(part, format, options, names) for part in parts)
        ids, adjacency, notes = read_edge_tables(tables, origin, ends, rules, sink=reader)
    events = Events(reader.batches, len(ids), reader.schema(ends, rules), replace(rules, directed=False))
    return Edges(
        ids,
        adjacency,
        events,
        directed=directed,
        notes=[*notes, *filter(None, [describe_kinds(reader.kinds)])],
    )
