"""Whatever users pass for a graph, as a graph here or on a cluster."""

from dataclasses import dataclass, field, replace
from typing import Any

import polars as pl

from suffuse.dask.graph import PartitionedGraph, read_events_in_parts, read_in_parts
from suffuse.dask.numbering import Request
from suffuse.engine.adjacency import Adjacency
from suffuse.engine.arrays import Ints, as_array
from suffuse.errors import InputError, counted, read_by, type_name, warn
from suffuse.graph.edges import EdgeRules
from suffuse.graph.graph import Graph
from suffuse.progress import note
from suffuse.read.edges.events import EventColumns, EventReader, are_plain, read_events
from suffuse.read.edges.graphs import is_edge_table, read_graph_file
from suffuse.read.edges.objects import (
    edge_frame,
    edges_with_columns,
    graph_of_frame,
    graph_of_object,
    is_graph_object,
)
from suffuse.read.files import File, files_of, given, is_path, options_of, overridden
from suffuse.read.formats.layout import TextOptions
from suffuse.read.roles.ends import EdgeColumns
from suffuse.read.table import is_frame


@dataclass(frozen=True, kw_only=True)
class GraphReading:
    """How a file or a frame becomes a graph."""

    text: TextOptions = field(default_factory=TextOptions)
    ends: EdgeColumns = field(default_factory=EdgeColumns)
    rules: EdgeRules = field(default_factory=EdgeRules)
    events: EventColumns = field(default_factory=EventColumns)
    edge_attributes: bool | None = None  # whether the other columns are read; None leaves it to `events`
    as_of: Any = None

    @property
    def asked_of_events(self) -> list[str]:
        """The options that need the edges' other columns."""
        events = self.events
        options = {"time": events.time, "relation": events.relation, "columns": events.columns}
        return list(given({"edge_attributes": self.edge_attributes or None, **options, "as_of": self.as_of}))


WITH_ANY_COLUMNS = GraphReading(events=EventColumns(by_default=True))


def _read(source: Any, reading: GraphReading, client: Any) -> Any:
    format, asked = reading.text.format, reading.asked_of_events
    how = reading.text, reading.ends, reading.rules
    if asked and reading.edge_attributes is False:
        raise InputError(
            f"`{asked[0]}` needs the edges' columns, so it cannot go with `edge_attributes=False`."
        )
    by_default = not asked and reading.edge_attributes is not False and reading.events.by_default
    wanted = (
        reading.events
        if reading.events.fitted is not None
        else replace(reading.events, by_default=by_default)
    )

    def with_columns(network: Any, nodes: pl.Series) -> Graph | None:
        frame, ends = edges_with_columns(network), replace(reading.ends, source="source", target="target")
        return (
            None
            if frame is None
            else read_events(frame, None, reading.text, ends, reading.rules, wanted, nodes=nodes)
        )

    if client is not None:
        if not asked and (not by_default or are_plain(files_of(source), format, *how)):
            return read_in_parts(client, source, Request(format, *how))[0]
        reader = EventReader(wanted, several=len(files_of(source)) > 1)
        edges: Any = read_events_in_parts(client, source, Request(format, *how, reader))
    elif (asked or by_default) and is_path(source) and not is_edge_table(source, format):
        edges = read_graph_file(source, format, *how, with_columns)
    elif is_graph_object(source):
        edges = graph_of_object(source, reading.rules.directed, with_columns if asked or by_default else None)
    elif asked or by_default:
        edges = read_events(source, format, *how, wanted, or_plain=by_default)
    else:
        return read_graph_file(source, format, *how) if is_path(source) else graph_of_frame(source, *how)
    if asked and edges._events is None:
        raise InputError(f"`{asked[0]}` needs edges with further columns, and these have none.")
    return edges if reading.as_of is None else edges.as_of(reading.as_of)


def note_graph(graph: Any, path: File) -> None:
    if graph._events is not None:
        edges = counted(graph.n_events, "event")
    elif graph.directed:
        edges = counted(graph.n_edges, "arc")
    else:
        edges = f"{counted(graph.n_edges, 'edge')}, read as undirected"
    note(f"{path}: {counted(graph.n_nodes, 'node')}, {edges} ({'; '.join(graph.notes)})")


def open_graph(source: Any, reading: GraphReading, client: Any = None) -> Any:
    """From a path, a frame or an array of edges. A `File`'s own options prevail."""
    if client is not None and not is_path(source):
        raise InputError(
            f"A cluster builds its graph from files, so that it can rebuild what a lost worker held; got a "
            f"{type_name(source)}. Pass a path or a pattern such as 'edges/*.parquet'."
        )
    own = options_of(source)
    if "weight" in own or "unweighted" in own:  # Either overrules both of a saved model's.
        own = {"weight": None, "unweighted": False} | own
    graph = _read(source, overridden(reading, own), client)
    if isinstance(source, File):
        note_graph(graph, source)
    return graph


def as_graph_anywhere(
    value: Any, client: Any, reading: GraphReading | None = None, *, directed: bool | None = False
) -> Any:
    """With `directed` None, a graph stays as it was built. The `reading` applies to a table of edges."""
    if isinstance(value, PartitionedGraph):
        if directed is not None and directed != value.directed:
            raise InputError(f"This job needs the graph read with `directed={directed}`.")
        return value
    if isinstance(value, Graph) and client is None:
        if directed and not value.directed:
            raise InputError("This graph was built undirected. Build it again with directed=True.")
        return value.undirected() if directed is False else value
    is_list = isinstance(value, list) and reading is not None and all(map(is_edge_table, value))
    is_read = is_list or is_path(value) or is_frame(value) or is_graph_object(value) or client is not None
    if is_read or edge_frame(value := as_array(value)) is not None:
        with read_by("read_graph"):
            reading = reading if reading is not None and is_read else GraphReading()
            return open_graph(
                value, replace(reading, rules=replace(reading.rules, directed=bool(directed))), client
            )
    return graph_of_object(value, bool(directed))


def as_graph(value: Any) -> Graph:
    """For the jobs that run on one machine."""
    refuse_partitioned(value)
    return as_graph_anywhere(value, None)


def refuse_partitioned(value: Any) -> None:
    if isinstance(value, PartitionedGraph):
        raise InputError("Only classify, regress and rank run on a cluster. Read the graph without a client.")


def largest_component(graph: Graph, done: str) -> tuple[Ints, Adjacency]:
    """For jobs that any other component would make trivial."""
    rows, adjacency = graph.adjacency.largest_component()
    if len(rows) < 2:
        raise InputError(f"The graph cannot be {done}: its largest component has one node.")
    if len(rows) < graph.n_nodes:
        warn(
            f"The graph is not connected, so only its largest component, of {len(rows):,} nodes, was {done}."
        )
    return rows, adjacency
