"""The public readers and writers."""

from collections.abc import Mapping, Sequence
from typing import TypedDict, Unpack, overload

import numpy as np
import polars as pl

from suffuse.dask.graph import PartitionedEdges, PartitionedGraph
from suffuse.dataset.attributes import AttributeReading, open_table_of_nodes
from suffuse.dataset.graphs import WITH_ANY_COLUMNS, GraphReading, as_graph, as_graph_anywhere, open_graph
from suffuse.dataset.leaks import varied_columns
from suffuse.engine.memory import running
from suffuse.errors import InputError, show_some
from suffuse.graph.edges import EdgeRules
from suffuse.graph.graph import Graph
from suffuse.read.columns import Column
from suffuse.read.edges.edges import Edges
from suffuse.read.edges.events import EventColumns
from suffuse.read.edges.graphs import TABLE_FORMATS, format_of
from suffuse.read.edges.objects import Network
from suffuse.read.files import STDIO, PathLike, is_path, options_of
from suffuse.read.formats.layout import TextOptions
from suffuse.read.nodes.attributes import AttributeTable
from suffuse.read.nodes.label_table import LabelChoices
from suffuse.read.nodes.labels import LabelReading, read_label_file
from suffuse.read.roles.ends import EdgeColumns
from suffuse.read.table import Frame
from suffuse.typing import Client, GraphLike, MarksLike
from suffuse.write.files import check_output
from suffuse.write.graphs import write_graph_file
from suffuse.write.tables import write_table

_OF_EDGES = {
    "source",
    "target",
    "weight",
    "unweighted",
    "duplicates",
    "bipartite",
}  # A copy could not keep these.


class TableOptions(TypedDict, total=False):
    format: str | None
    delimiter: str | None
    header: bool | None
    encoding: str | None
    decimal: str | None
    sheet: str | int | None
    id_attribute: str | None
    bipartite: bool | None
    weight: Column | None
    directed: bool
    unweighted: bool
    duplicates: str | None
    memory: int | str | None


class EdgeFileOptions(TableOptions, total=False):
    date_order: str | None
    time_format: str | None


class GraphFileOptions(TableOptions, total=False):
    source: Column | None
    target: Column | None


@overload
def read_graph(path: PathLike, *, client: None = None, **options: Unpack[GraphFileOptions]) -> Graph: ...
@overload
def read_graph(
    path: PathLike, *, client: Client, **options: Unpack[GraphFileOptions]
) -> PartitionedGraph: ...
def read_graph(
    path: PathLike,
    *,
    format: str | None = None,
    delimiter: str | None = None,
    header: bool | None = None,
    encoding: str | None = None,
    decimal: str | None = None,
    sheet: str | int | None = None,
    id_attribute: str | None = None,
    bipartite: bool | None = None,
    source: Column | None = None,
    target: Column | None = None,
    weight: Column | None = None,
    directed: bool = False,
    unweighted: bool = False,
    duplicates: str | None = None,
    memory: int | str | None = None,
    client: Client | None = None,
) -> Graph | PartitionedGraph:
    r"""Read a graph from a file. `graph.notes` says how it was read.

    The layout of a table is worked out from its first lines, and the options settle it. Columns go by name, or by
    number from 1.

    Args:
        path: A file; "-" for stdin; or a folder or a pattern, such as "edges/*.parquet", for the parts of one
            table.
        format: The format, if the extension does not say. "matrix" is a square table, and "adjlist" a node and its
            neighbours on each line.
        delimiter: A character, "::", or "tab", "space", "comma", "semicolon" or "pipe".
        header: Whether the first row names the columns.
        encoding: The text encoding; by default, UTF-8.
        decimal: The decimal mark, "." or ",".
        sheet: A workbook's sheet, by name or by number from 1.
        id_attribute: In GraphML, GEXF, GML or JSON, the node attribute that holds the ids.
        bipartite: The ends are two kinds of node. Each id gets its column's name before it, as in user:1.
        source: The column of one end of the edges.
        target: The column of the other end.
        weight: The column or attribute of weights.
        directed: Keep arcs, which only `rank` follows.
        unweighted: Ignore any weights.
        duplicates: How a pair's two directions merge: "max" (the default), "sum", "mean" or "min".
        memory: A limit for the whole process, such as "6GB".
        client: A Dask client, to work on its cluster.

    Returns:
        The graph. With a `client`, it stays on the cluster.

    Examples:
        >>> from pathlib import Path
        >>> _ = Path("edges.csv").write_text("source,target\na,b\nb,c\n")
        >>> suffuse.read_graph("edges.csv")
        Graph(3 nodes, 2 edges, unweighted)
    """
    reading = GraphReading(
        text=TextOptions(
            format=format,
            delimiter=delimiter,
            header=header,
            encoding=encoding,
            decimal=decimal,
            sheet=sheet,
            id_attribute=id_attribute,
        ),
        ends=EdgeColumns(source=source, target=target, weight=weight, bipartite=bipartite),
        rules=EdgeRules(directed=directed, unweighted=unweighted, duplicates=duplicates),
    )
    with running(None, memory):
        return open_graph(path, reading, client)


def read_labels(
    path: PathLike,
    *,
    graph: Graph | PartitionedGraph | None = None,
    format: str | None = None,
    delimiter: str | None = None,
    header: bool | None = None,
    encoding: str | None = None,
    node_column: Column | None = None,
    label_column: Column | None = None,
    attribute: str | None = None,
    label_format: str | None = None,
    label_split: str | None = None,
    unlabelled: MarksLike = None,
    sheet: str | int | None = None,
    id_attribute: str | None = None,
) -> pl.DataFrame:
    r"""Read labels from a table, from gene sets (`.gmt`), or from the nodes of a graph file.

    Args:
        path: A file, or a folder or a pattern for several.
        graph: The graph that the labels belong to, which helps to tell a header from a first row.
        format: The format, if the extension does not say.
        delimiter: A character, "::", or "tab", "space", "comma", "semicolon" or "pipe".
        header: Whether the first row names the columns.
        encoding: The text encoding; by default, UTF-8.
        node_column: The column of ids.
        label_column: The column of labels.
        attribute: In a graph file, the node attribute that holds the labels.
        label_format: "pairs", "lists" or "indicators", as in `classify`.
        label_split: A mark, such as ";", that splits a cell into several labels.
        unlabelled: A label that means no label, or a list of them.
        sheet: A workbook's sheet, by name or by number from 1.
        id_attribute: In GraphML, GEXF, GML or JSON, the node attribute that holds the ids.

    Returns:
        node, label: a row for each label.

    Examples:
        >>> from pathlib import Path
        >>> _ = Path("labels.csv").write_text("node,label\na,X;Y\nb,?\n")
        >>> suffuse.read_labels("labels.csv", label_split=";", unlabelled="?").rows()
        [('a', 'X'), ('a', 'Y')]
    """
    choices = LabelChoices(
        label_column=label_column, unlabelled=unlabelled, label_split=label_split, label_format=label_format
    )
    reading = LabelReading(
        TextOptions(
            format=format,
            delimiter=delimiter,
            header=header,
            encoding=encoding,
            sheet=sheet,
            id_attribute=id_attribute,
        ),
        choices,
        node_column,
        attribute,
    )
    return read_label_file(path, reading, None if graph is None else graph.ids).frame


def write_graph(graph: Graph | PathLike, path: PathLike) -> None:
    """Write a graph in the format of the extension.

    Args:
        graph: A `Graph`, or a file to convert. A table that goes to a table keeps all its columns.
        path: The file. `.suffuse` is the memory-mapped store.

    Examples:
        >>> graph = suffuse.example()[0]
        >>> suffuse.write_graph(graph, "graph.suffuse")
        >>> suffuse.read_graph("graph.suffuse").n_nodes
        1797
    """
    read = as_graph_anywhere(graph, None, WITH_ANY_COLUMNS, directed=None)
    events = read._events
    columns = (
        [*varied_columns(events), *events.schema.columns_of("time"), *events.schema.columns_of("relation")]
        if events and events.schema.is_summarised
        else []
    )
    options = options_of(graph)
    if not columns:
        write_graph_file(read, path)
    elif (
        is_path(graph)
        and str(graph) != STDIO
        and format_of(path) in TABLE_FORMATS
        and not options.keys() & _OF_EDGES
    ):
        check_output(path, "table", [graph])
        write_table(open_table_of_nodes(graph, None, AttributeReading()).to_frame(), path)
    else:
        raise InputError(
            f"Cannot write {path}: it would lose the edges' columns {show_some(columns)}. "
            "To keep only the ends and the weights, read with `edge_attributes=False`."
        )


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
    **options: Unpack[EdgeFileOptions],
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
    **options: Unpack[EdgeFileOptions],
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
    date_order: str | None = None,
    time_format: str | None = None,
    sheet: str | int | None = None,
    id_attribute: str | None = None,
    bipartite: bool | None = None,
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
        time: The column of times. By default, the one that holds dates, or that has a name such as time or day.
        relation: The column that says what kind of edge a row is. Each kind gets a weight of its own in the walk.
        columns: Use only these of the other columns.
        format: The format, if the extension does not say: "text", "parquet" or "xlsx".
        delimiter: A character, "::", or "tab", "space", "comma", "semicolon" or "pipe".
        header: Whether the first row names the columns.
        encoding: The text encoding; by default, UTF-8.
        decimal: The decimal mark, "." or ",".
        date_order: "dmy", "mdy" or "ymd", for dates such as 03/04/2024 where no other date of the job shows it.
        time_format: A `strftime` pattern, for the times of the job that are not read by themselves.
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
    reading = GraphReading(
        text=TextOptions(
            format=format,
            delimiter=delimiter,
            header=header,
            encoding=encoding,
            decimal=decimal,
            time_format=time_format,
            sheet=sheet,
            id_attribute=id_attribute,
        ),
        ends=EdgeColumns(source=source, target=target, weight=weight, bipartite=bipartite),
        rules=EdgeRules(directed=directed, unweighted=unweighted, duplicates=duplicates),
        events=EventColumns(time=time, relation=relation, columns=columns, date_order=date_order),
        edge_attributes=True,
    )
    with running(None, memory):
        return open_graph(edges, reading, client)


def read_attributes(
    source: PathLike | Frame | Network,
    *,
    graph: Graph | PartitionedGraph | None = None,
    node_column: Column | None = None,
    columns: Sequence[Column] | None = None,
    kinds: Mapping[Column, str] | None = None,
    format: str | None = None,
    delimiter: str | None = None,
    header: bool | None = None,
    encoding: str | None = None,
    decimal: str | None = None,
    sheet: str | int | None = None,
    id_attribute: str | None = None,
) -> AttributeTable:
    """Read a table about the nodes, and choose among its columns. Pass the result as `attributes`.

    Args:
        source: A path, a frame or a NetworkX graph.
        graph: The graph that the table is about, which helps to find its header. If the graph is on a cluster,
            so is the table.
        node_column: The column of ids.
        columns: Use only these columns.
        kinds: Overrule how columns are read: as "number", "date", "boolean", "category", "text" or "vector"; or
            "ignore".
        format: The format, if the extension does not say.
        delimiter: A character, "::", or "tab", "space", "comma", "semicolon" or "pipe".
        header: Whether the first row names the columns.
        encoding: The text encoding; by default, UTF-8.
        decimal: The decimal mark, "." or ",".
        sheet: A workbook's sheet, by name or by number from 1.
        id_attribute: In GraphML, GEXF, GML or JSON, the node attribute that holds the ids.

    Returns:
        The table.

    Examples:
        >>> graph, labels, attributes = suffuse.example()
        >>> table = suffuse.read_attributes(attributes, columns=["ink_4e", "ink_5e"], kinds={"ink_5e": "category"})
        >>> suffuse.classify(graph, labels, attributes=table).attribute_kinds
        {'ink_4e': 'number', 'ink_5e': 'category'}
    """
    text = TextOptions(
        format=format,
        delimiter=delimiter,
        header=header,
        encoding=encoding,
        decimal=decimal,
        sheet=sheet,
        id_attribute=id_attribute,
    )
    return open_table_of_nodes(source, graph, AttributeReading(text, node_column, columns, kinds))


class GraphFacts(TypedDict):
    nodes: int
    edges: int
    components: int
    largest_component: int
    isolated_nodes: int
    self_loops: int
    weighted: bool
    min_degree: int
    median_degree: float
    mean_degree: float
    max_degree: int
    read_as: list[str]


def info(graph: GraphLike) -> GraphFacts:
    """Describe a graph.

    Args:
        graph: A graph, in any of the forms that `classify` takes.

    Returns:
        Counts, components, degrees (as counts of neighbours), and how the graph was read.

    Examples:
        >>> graph = suffuse.example()[0]
        >>> suffuse.info(graph)["nodes"]
        1797
    """
    graph = as_graph(graph)
    adjacency = graph.adjacency
    sizes = np.bincount(adjacency.components)
    degrees = np.diff(adjacency.indptr)
    return {
        "nodes": graph.n_nodes,
        "edges": graph.n_edges,
        "components": len(sizes),
        "largest_component": int(sizes.max()),
        "isolated_nodes": int((degrees == 0).sum()),
        "self_loops": adjacency.n_loops,
        "weighted": graph.weighted,
        "min_degree": int(degrees.min()),
        "median_degree": float(np.median(degrees)),
        "mean_degree": round(float(degrees.mean()), 3),
        "max_degree": int(degrees.max()),
        "read_as": list(graph.notes),
    }
