"""Graphs and labels from files, and back."""

from typing import TypedDict, Unpack, overload

import polars as pl

from suffuse.backends.dask.graph import PartitionedGraph, read_in_parts
from suffuse.backends.dask.numbering import Request
from suffuse.engine.runtime.memory import limit_of, using_memory
from suffuse.errors import show_some, warn
from suffuse.graph.edge_tables import reading_options
from suffuse.graph.edges import EdgeRules
from suffuse.graph.graph import Graph
from suffuse.inputs.edges import Edges
from suffuse.io.exports import write_graph_file
from suffuse.io.files import PathLike
from suffuse.io.graphs import read_graph_file
from suffuse.io.label_table import LabelChoices
from suffuse.io.labels import read_label_file
from suffuse.tables.columns import Column
from suffuse.tables.edge_columns import EdgeColumns
from suffuse.tables.layout import TextOptions
from suffuse.typing import Client, MarksLike


class FileOptions(TypedDict, total=False):
    format: str | None
    delimiter: str | None
    header: bool | None
    encoding: str | None
    decimal: str | None
    sheet: str | int | None
    id_attribute: str | None
    bipartite: bool
    weight: Column | None
    directed: bool
    unweighted: bool
    duplicates: str | None
    memory: int | str | None


class GraphFileOptions(FileOptions, total=False):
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
    bipartite: bool = False,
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
    options = TextOptions(
        delimiter=delimiter,
        header=header,
        encoding=encoding,
        decimal=decimal,
        sheet=sheet,
        id_attribute=id_attribute,
    )
    rules = EdgeRules(directed=directed, unweighted=unweighted, duplicates=duplicates)
    columns = EdgeColumns(source=source, target=target, weight=weight, bipartite=bipartite)
    with using_memory(limit_of(memory)):
        graph = (
            read_graph_file(path, format, options, columns, rules)
            if client is None
            else read_in_parts(client, path, Request(format, options, columns, rules))[0]
        )
    graph._read_with.update(reading_options(columns, rules))
    return graph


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
        label_format: "pairs", a row for each label; "lists", a row of a node's labels; or "indicators", a 0/1
            column for each class.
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
    options = TextOptions(
        delimiter=delimiter, header=header, encoding=encoding, sheet=sheet, id_attribute=id_attribute
    )
    ids = None if graph is None else graph.ids
    return read_label_file(
        path,
        options,
        LabelChoices(label_column, unlabelled, label_split, label_format),
        node_column=node_column,
        attribute=attribute,
        format=format,
        ids=ids,
    ).frame


def write_graph(graph: Graph, path: PathLike) -> None:
    """Write a graph in the format of the extension.

    Args:
        graph: A `Graph`.
        path: The file. `.suffuse` is the memory-mapped store.

    Examples:
        >>> graph = suffuse.example()[0]
        >>> suffuse.write_graph(graph, "graph.suffuse")
        >>> suffuse.read_graph("graph.suffuse").n_nodes
        1797
    """
    if isinstance(graph, Edges) and graph.column_kinds:
        warn(
            f"Dropped the columns {show_some(graph.column_kinds)}. A stored graph keeps only ends and weights."
        )
    write_graph_file(graph, path)
