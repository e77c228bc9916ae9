"""Files of node attributes: tables, matrices, and the nodes of graph files."""

import io
import os
from collections.abc import Sequence
from dataclasses import replace
from typing import Any

import numpy as np
import polars as pl

from suffuse.errors import InputError, show_some
from suffuse.graph.foreign import is_geometric
from suffuse.inputs.table import AttributeTable
from suffuse.io import networks
from suffuse.io.files import PathLike, content_of, extension_of, files_of, origin_of, parsing
from suffuse.io.graphs import TABLE_FORMATS, format_of
from suffuse.io.matrices import load_npz
from suffuse.io.tables import open_table
from suffuse.tables.columns import Column
from suffuse.tables.headers import attribute_kind
from suffuse.tables.ids import Ids, join_series, series_of
from suffuse.tables.layout import TextOptions
from suffuse.tables.table import Batch, is_frame, table_of_frame

MATRIX_EXTENSIONS = ("npy", "npz")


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
    columns = {"node" + "_" * ("node" in columns): series_of(list(nodes))} | columns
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
    kind, parts = (
        attribute_kind(*wanted, *(ids.kinds if ids else ()), is_node=None if ids is None else ids.has),
        [],
    )
    for each in paths:
        with open_table(each, options, kind, format) as table:
            parts.append(AttributeTable.of(table))
    return parts[0] if len(parts) == 1 else _end_to_end(parts, origin_of(path))


def is_matrix(source: Any) -> bool:
    if isinstance(source, str | os.PathLike):
        return extension_of(source) in MATRIX_EXTENSIONS
    return is_geometric(source) or (
        hasattr(source, "ndim") and not is_frame(source) and not hasattr(source, "iloc")
    )


def listed(attributes: Any) -> list[Any]:
    return (
        []
        if attributes is None
        else list(attributes)
        if isinstance(attributes, list | tuple)
        else [attributes]
    )
