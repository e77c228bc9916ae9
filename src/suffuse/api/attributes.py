"""`read_attributes`."""

import os
from collections.abc import Mapping, Sequence
from dataclasses import replace
from typing import Any

from suffuse.backends.dask.graph import PartitionedGraph
from suffuse.errors import InputError, check_choice, read_by, type_name
from suffuse.graph.graph import Graph
from suffuse.graph.networks import is_networkx
from suffuse.inputs.table import AttributeTable
from suffuse.io.attributes import (
    network_table,
    read_attribute_table,
)
from suffuse.io.files import PathLike
from suffuse.tables.columns import Column
from suffuse.tables.layout import TextOptions
from suffuse.tables.nodes import pandas_index
from suffuse.tables.table import Frame, is_frame, table_of_frame
from suffuse.typing import Network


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
    if decimal is not None:
        check_choice("decimal", decimal, (".", ","))
    columns = [columns] if isinstance(columns, str | int) else columns
    if isinstance(source, str | os.PathLike):
        options = TextOptions(
            delimiter=delimiter,
            header=header,
            encoding=encoding,
            decimal=decimal,
            sheet=sheet,
            id_attribute=id_attribute,
        )
        wanted = [node_column, *(columns or ()), *(kinds or ())]
        if isinstance(graph, PartitionedGraph):
            from suffuse.backends.dask.nodes import read_in_pieces

            table = read_in_pieces(graph, source, format, options, wanted)
        else:
            table = read_attribute_table(
                source, format, options, wanted, None if graph is None else graph.ids
            )
    elif is_networkx(source):
        table = network_table(source, "The NetworkX graph")
    elif is_frame(source):
        table = AttributeTable.of(
            replace(table_of_frame(source, "The frame of attributes"), decimal=decimal), pandas_index(source)
        )
    else:
        raise InputError(
            f"`attributes` must be a path, a frame, a matrix or a NetworkX graph; got a {type_name(source)}."
        )
    return table.choosing(table.node_column if node_column is None else node_column, columns, kinds or {})


def as_table(attributes: Any, graph: Graph) -> AttributeTable:
    if isinstance(attributes, AttributeTable):
        return attributes
    if hasattr(attributes, "iloc") and hasattr(attributes, "to_frame"):  # a pandas series
        attributes = attributes.to_frame()
    with read_by("read_attributes"):
        return read_attributes(attributes, graph=graph)
