"""Reading a graph from any supported format."""

from collections.abc import Callable
from contextlib import AbstractContextManager, nullcontext
from dataclasses import replace
from pathlib import Path
from typing import Any

import numpy as np
import polars as pl

from suffuse.engine.adjacency import Adjacency
from suffuse.errors import InputError, check_choice, show, show_some
from suffuse.graph.edges import EdgeRules
from suffuse.graph.graph import Graph
from suffuse.graph.ids import Ids, series_of
from suffuse.graph.matrices import adjacency_from_matrix, is_complete, refuse_distances
from suffuse.graph.numbering import encode
from suffuse.read.columns import Column
from suffuse.read.edges.objects import read_network
from suffuse.read.edges.tables import read_edge_tables
from suffuse.read.files import PathLike, extension_of, files_of, is_path, open_text, origin_of
from suffuse.read.formats import listings, matrices, networks
from suffuse.read.formats.containers import open_table, read_rows
from suffuse.read.formats.layout import TextOptions
from suffuse.read.formats.store import read_store
from suffuse.read.roles.ends import EdgeColumns
from suffuse.read.roles.headers import edge_kind
from suffuse.read.table import Table, is_frame

TABLE_FORMATS = ("text", "parquet", "xlsx")
ATTRIBUTE_FORMATS = (*networks.NAMES, "mat")
_LISTS = {
    "pajek": ("Pajek", listings.read_pajek),
    "metis": ("METIS", listings.read_metis),
    "sif": ("SIF", listings.read_sif),
}
_GRIDS = {"adjlist": "adjacency lists", "matrix": "a matrix as a table"}
FORMATS = (*TABLE_FORMATS, *ATTRIBUTE_FORMATS, "mtx", "npz", *_LISTS, *_GRIDS, "suffuse")
FIRST_NUMBERS = {"npz": 0, "mat": 0, "mtx": 1, "metis": 1}  # of the formats that number their nodes
WithColumns = Callable[
    [Any, pl.Series], Graph | None
]  # reads a network with its nodes, if its edges have columns
_OTHER_EXTENSIONS = {"net": "pajek", "graph": "metis", "pq": "parquet", "xml": "graphml"}


def format_of(path: PathLike, format: str | None = None) -> str:
    if format is not None:
        check_choice("format", format, FORMATS)
        return format
    extension = extension_of(path)
    return (
        extension
        if extension in FORMATS and extension != "matrix"
        else _OTHER_EXTENSIONS.get(extension, "text")
    )


def parts_of(path: PathLike, format: str | None) -> tuple[list[PathLike], str]:
    """The files that a path, a folder or a pattern stands for, and their one format."""
    paths = files_of(path)
    formats = sorted({format_of(each, format) for each in paths})
    if len(paths) > 1 and (len(formats) > 1 or formats[0] not in TABLE_FORMATS):
        raise InputError(
            f"{origin_of(path)} stands for {len(paths):,} files ({', '.join(formats)}), but the parts of a graph must "
            "be tables of edges in one format. Narrow it with a pattern such as 'edges/*.parquet'."
        )
    return paths, formats[0]


def edge_table(
    path: PathLike, format: str, options: TextOptions, columns: EdgeColumns
) -> AbstractContextManager[Table]:
    return open_table(path, options, edge_kind(columns.source, columns.target, columns.weight), format)


def _read_matrix(path: PathLike, format: str, rules: EdgeRules) -> Graph:
    if format == "mtx":
        matrix, is_pattern = matrices.load_matrix_market(path)
        rules = replace(rules, unweighted=rules.unweighted or is_pattern)
        adjacency = adjacency_from_matrix(matrix, rules, origin_of(path), base=1)
        ids = Ids(pl.int_range(1, adjacency.n_nodes + 1, eager=True).cast(pl.String))
        notes = ["Matrix Market", "nodes numbered from 1"]
    else:
        matrix = matrices.load_npz(path) if format == "npz" else matrices.load_mat(path)
        adjacency = adjacency_from_matrix(matrix, rules, origin_of(path))
        ids = Ids.counting(adjacency.n_nodes)
        notes = [f"{format} matrix", "nodes numbered from 0"]
    return Graph(ids, adjacency, directed=rules.directed, notes=notes)


def _open_store(path: PathLike, rules: EdgeRules) -> Graph:
    graph = read_store(path)
    if rules.directed and not graph.directed:
        raise InputError(
            f"{origin_of(path)} was stored undirected. Convert its source again with `directed=True`."
        )
    graph = graph if rules.directed else graph.undirected()
    if not rules.unweighted:
        return graph
    pattern = Adjacency(graph.adjacency.indptr, graph.adjacency.indices)
    return Graph(graph.ids, pattern, directed=graph.directed, notes=graph.notes)


def _check_options(format: str, options: TextOptions, columns: EdgeColumns, origin: str) -> None:
    if options.id_attribute is not None and format not in networks.NAMES:
        raise InputError(f"`id_attribute` needs a file with node attributes, which {origin} is not.")
    if format in TABLE_FORMATS:
        return
    if columns.bipartite and format != "matrix":
        raise InputError(
            f"`bipartite` applies to tables of edges and to `format='matrix'`; {origin} is read as {format}."
        )
    given = {columns.source, columns.target, None if format in networks.NAMES else columns.weight}
    if format not in _GRIDS:
        given |= {options.delimiter, options.header, options.sheet}
    if given != {None}:
        raise InputError(
            f"{origin} is read as {format}, which has no columns to choose. For an edge list, pass `format='text'`."
        )


def _read_listing(
    path: PathLike, format: str, options: TextOptions, bipartite: bool, rules: EdgeRules
) -> Graph:
    origin = origin_of(path)
    if format in _LISTS:
        name, parse = _LISTS[format]
        with open_text(path, options.encoding) as stream:
            listing = parse(stream, origin)
    elif format == "matrix":
        name = _GRIDS[format]
        listing = listings.read_matrix(read_rows(path, options), origin, bipartite)
    else:
        name = _GRIDS[format]
        listing = listings.read_adjacency_lists(read_rows(path, options), origin, options.header)
    table = nullcontext(listing.table(name, options.decimal))
    graph = read_edge_tables(
        [table], origin, EdgeColumns(), rules, nodes=pl.Series(listing.nodes, dtype=pl.String)
    )
    graph.notes = (name,)
    return graph


def _read_network(
    path: PathLike,
    format: str,
    options: TextOptions,
    weight: Column | None,
    rules: EdgeRules,
    with_columns: WithColumns | None,
) -> Graph:
    network = networks.load_network(path, format, options)
    graph = with_columns and with_columns(network, series_of(list(network)))
    graph = graph or read_network(network, None if weight is None else str(weight), rules, origin_of(path))
    if others := networks.id_attributes(network):
        graph.ids.advice = (
            f" To take the graph's ids from an attribute, read it with `id_attribute={show(others[0])}`."
        )
    graph.notes = (networks.NAMES[format], *graph.notes)
    return graph


def key_of(path: PathLike) -> Path:
    return Path(f"{path}.ids.csv")


def _with_key(graph: Graph, key: Path) -> Graph:
    """With the ids that were written beside a file that has only numbers."""
    with open_table(key, TextOptions(delimiter=",", header=True), edge_kind(), "text") as table:
        ids, rows = encode(table.read_all().columns[-1].drop_nulls())
    if not np.array_equal(rows, np.arange(graph.n_nodes)):
        raise InputError(f"{key} is not the key of this graph's ids. Remove it, or convert the graph again.")
    return Graph(ids, graph.adjacency, directed=graph.directed, notes=[graph.notes[0], f"ids from {key}"])


def read_graph_file(
    path: PathLike,
    format: str | None,
    options: TextOptions,
    columns: EdgeColumns,
    rules: EdgeRules,
    with_columns: WithColumns | None = None,
) -> Graph:
    (paths, format), origin = parts_of(path, format), origin_of(path)
    _check_options(format, options, columns, origin)
    if format == "suffuse":
        return _open_store(paths[0], rules)
    if format in TABLE_FORMATS:
        tables = (edge_table(each, format, options, columns) for each in paths)
        graph = read_edge_tables(tables, origin, columns, rules)
    elif format in _LISTS or format in _GRIDS:
        graph = _read_listing(paths[0], format, options, bool(columns.bipartite), rules)
    elif format in networks.NAMES:
        graph = _read_network(paths[0], format, options, columns.weight, rules, with_columns)
    else:
        graph = _read_matrix(paths[0], format, rules)
    if format in FIRST_NUMBERS and key_of(path).is_file():
        graph = _with_key(graph, key_of(path))
    if columns.weight is None and is_complete(graph.adjacency):
        refuse_distances(graph.adjacency, origin)
    return graph


def read_node_labels(
    path: PathLike, format: str, attribute: str | None, options: TextOptions
) -> pl.DataFrame:
    if format == "mat":
        return matrices.load_mat_labels(path, attribute)
    network = networks.load_network(path, format, options)
    nodes, names = network.nodes, networks.attribute_names(network)
    if attribute not in names:
        problem = "needs `attribute`" if attribute is None else f"has no node attribute {show(attribute)}"
        raise InputError(f"{origin_of(path)} {problem}. Its nodes have: {show_some(names, 20) or 'none'}.")
    pairs = [
        (node, str(label).strip())
        for node, value in nodes(data=attribute)
        for label in (value if isinstance(value, list) else [value])
        if label is not None and label == label and str(label).strip()
    ]
    return pl.DataFrame(pairs, {"node": pl.String, "label": pl.String}, orient="row")


def is_edge_table(graph: Any, format: str | None = None) -> bool:
    if is_path(graph):
        return format_of(files_of(graph)[0], format) in TABLE_FORMATS
    return is_frame(graph)
