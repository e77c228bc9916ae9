"""Whatever users pass for a graph, as a graph here or on a cluster."""

from collections.abc import Mapping
from typing import Any

from suffuse.dask.graph import PartitionedGraph, read_events_in_parts, read_in_parts
from suffuse.dask.numbering import Request
from suffuse.engine.adjacency import Adjacency
from suffuse.engine.arrays import Ints, as_array, is_geometric
from suffuse.errors import InputError, counted, gathered, read_by, type_name, warn
from suffuse.graph.edges import EdgeRules
from suffuse.graph.graph import Graph
from suffuse.progress import note
from suffuse.read.edge_columns import EdgeColumns
from suffuse.read.events import EventColumns, EventReader, are_plain, read_events
from suffuse.read.files import File, files_of, given, is_path, options_of
from suffuse.read.graphs import is_edge_table, read_graph_file
from suffuse.read.layout import TextOptions
from suffuse.read.objects import edge_frame, geometric_events, graph_of_frame, graph_of_object

_EVENT_OPTIONS = ("edge_attributes", "time", "relation", "columns", "as_of")


def _read(source: Any, options: Mapping[str, Any], client: Any) -> Any:
    format = options.get("format")
    how = gathered(TextOptions, options), gathered(EdgeColumns, options), gathered(EdgeRules, options)
    asked = [name for name in _EVENT_OPTIONS if name in given(options) and options[name] is not False]
    if asked and options.get("edge_attributes") is False:
        raise InputError(
            f"`{asked[0]}` needs the edges' columns, so it cannot go with `edge_attributes=False`."
        )
    by_default = (
        not asked and options.get("edge_attributes") is not False and options.get("by_default", False)
    )
    wanted = gathered(EventColumns, options if "fitted" in options else {**options, "by_default": by_default})
    if client is not None:
        if not asked and (not by_default or are_plain(files_of(source), format, *how)):
            return read_in_parts(client, source, Request(format, *how))[0]
        reader = EventReader(wanted, several=len(files_of(source)) > 1)
        edges: Any = read_events_in_parts(client, source, Request(format, *how, reader))
    elif asked or by_default:
        edges = read_events(source, format, *how, wanted, or_plain=by_default, nodes=options.get("nodes"))
    else:
        return read_graph_file(source, format, *how) if is_path(source) else graph_of_frame(source, options)
    return edges.as_of(options["as_of"]) if "as_of" in options else edges


def _note_graph(graph: Any, path: File) -> None:
    if graph._events is not None:
        edges = counted(graph.n_events, "event")
    elif graph.directed:
        edges = counted(graph.n_edges, "arc")
    else:
        edges = f"{counted(graph.n_edges, 'edge')}, read as undirected"
    note(f"{path}: {counted(graph.n_nodes, 'node')}, {edges} ({'; '.join(graph.notes)})")


def open_graph(source: Any, options: Mapping[str, Any], client: Any = None) -> Any:
    """From a path, a frame or an array of edges. A `File`'s own options prevail."""
    if client is not None and not is_path(source):
        raise InputError(
            f"A cluster builds its graph from files, so that it can rebuild what a lost worker held; got a "
            f"{type_name(source)}. Pass a path or a pattern such as 'edges/*.parquet'."
        )
    options, own = given(options), options_of(source)
    if is_geometric(source) and (frame := geometric_events(source)) is not None:
        source, options["nodes"] = frame, graph_of_object(source, False).ids.series
    if "weight" in own or "unweighted" in own:
        options |= {"weight": None, "unweighted": False}
    graph = _read(source, options | own, client)
    if isinstance(source, File):
        _note_graph(graph, source)
    return graph


def as_graph_anywhere(value: Any, client: Any, *, directed: bool | None = False, **options: Any) -> Any:
    """With `directed` None, a graph stays as it was built. The `options` apply to a table of edges."""
    if isinstance(value, PartitionedGraph):
        if directed is not None and directed != value.directed:
            raise InputError(f"This job needs the graph read with `directed={directed}`.")
        return value
    if isinstance(value, Graph) and client is None:
        if directed and not value.directed:
            raise InputError("This graph was built undirected. Build it again with directed=True.")
        return value.undirected() if directed is False else value
    is_table = is_edge_table(value, options_of(value).get("format")) or (
        isinstance(value, list) and bool(options) and all(map(is_edge_table, value))
    )
    is_table |= "by_default" in options and is_geometric(value) and geometric_events(value) is not None
    if is_table or is_path(value) or client is not None or edge_frame(value := as_array(value)) is not None:
        with read_by("read_graph"):
            return open_graph(value, (options if is_table else {}) | {"directed": bool(directed)}, client)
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
