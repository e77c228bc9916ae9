"""Writing a graph in another format, perhaps with results as node attributes."""

import io
from functools import partial
from typing import IO, Any

import numpy as np
import polars as pl

from suffuse.engine.memory import require_memory
from suffuse.errors import InputError, show
from suffuse.graph.graph import Graph
from suffuse.progress import note
from suffuse.read.edges.graphs import FIRST_NUMBERS, TABLE_FORMATS, format_of, key_of
from suffuse.read.files import PathLike
from suffuse.read.formats.networks import NAMES, dump_network
from suffuse.read.formats.store import write_store
from suffuse.write.files import check_output, replacing
from suffuse.write.tables import spelled, write_table

# For each node and edge, while these formats are built as Python objects.
_ITEM_BYTES = {"graphml": 1400, "gexf": 1400, "gml": 600, "pajek": 650, "metis": 650, "sif": 650}
_PADDED = r"^$|^[\s\x1c-\x1f]|[\s\x1c-\x1f]$"
_NOT_XML = r"[\x00-\x08\x0b\x0c\x0e-\x1f\x{fffe}\x{ffff}]"
# What each format cannot spell, so that the id would come back as another.
_UNFIT = {
    "text": _PADDED + r"|\x00",
    "xlsx": _PADDED + r"|_x[0-9A-Fa-f]{4}_|\r|" + _NOT_XML,
    "graphml": _NOT_XML,
    "gexf": _NOT_XML,
    "gml": r"^(\(\)|\[\])$",
    "pajek": _PADDED + r'|["\r\n\x00]',
    "sif": _PADDED + r"|[\t\r\n\x00]|^# |^\x{feff}",
}


def _check_spelling(values: pl.Series, format: str, path: PathLike) -> None:
    if format in _UNFIT and len(unfit := values.filter(values.str.contains(_UNFIT[format]))):
        raise InputError(
            f"Cannot write {path}: its format cannot hold {show(unfit[0])}. Write .parquet or .suffuse."
        )


def _edge_table(graph: Graph) -> pl.DataFrame:
    """A node in no edge is kept as a self-loop of weight 0, which readers drop while keeping the node."""
    edges = spelled(graph.to_frame())
    touched = np.diff(graph.adjacency.indptr) > 0
    touched[graph.adjacency.indices] = True
    if touched.all():
        return edges
    alone = graph.ids.take(np.flatnonzero(~touched))
    loops = spelled(pl.DataFrame({"source": alone, "target": alone, "weight": np.zeros(len(alone))}))
    return pl.concat([edges if graph.weighted else edges.with_columns(weight=1.0), loops])


def _network(graph: Graph, names: list[str], attributes: pl.DataFrame | None) -> Any:
    import networkx as nx

    network = nx.DiGraph() if graph.directed else nx.Graph()
    network.add_nodes_from(names)
    for source, target, *weight in graph.to_frame().iter_rows():
        network.add_edge(str(source), str(target), **({"weight": weight[0]} if weight else {}))
    for row in () if attributes is None else attributes.iter_rows(named=True):
        network.add_node(
            str(row.pop("node")), **{name: value for name, value in row.items() if value is not None}
        )
    return network


def _list_lines(graph: Graph, names: list[str], format: str) -> list[str]:
    adjacency = graph.adjacency
    weights = np.ones(len(adjacency.indices)) if adjacency.weights is None else adjacency.weights
    spelt = [f" {weight!r}".removesuffix(".0") if graph.weighted else "" for weight in weights.tolist()]
    arcs = list(zip(adjacency.arc_sources().tolist(), adjacency.indices.tolist(), spelt, strict=True))
    if format == "metis":
        entries = [f"{target + 1}{weight}" for _, target, weight in arcs]
        rows = (
            " ".join(entries[start:stop])
            for start, stop in zip(adjacency.indptr, adjacency.indptr[1:], strict=False)
        )
        return [f"{graph.n_nodes} {graph.n_edges} {int(graph.weighted)}", *rows]
    edges = [arc for arc in arcs if graph.directed or arc[0] <= arc[1]]
    if format == "sif":
        alone = sorted(set(range(graph.n_nodes)) - {end for edge in edges for end in edge[:2]})
        return [f"{names[source]}\tlink\t{names[target]}" for source, target, _ in edges] + [
            f"{names[row]}\t" for row in alone
        ]
    return [
        f"*Vertices {graph.n_nodes}",
        *(f'{number} "{name}"' for number, name in enumerate(names, 1)),
        "*Arcs" if graph.directed else "*Edges",
        *(f"{source + 1} {target + 1}{weight}" for source, target, weight in edges),
    ]


def _write_matrix(graph: Graph, format: str, stream: IO[bytes]) -> None:
    from scipy.io import mmwrite, savemat
    from scipy.sparse import save_npz

    matrix, buffer = graph.to_scipy(), io.BytesIO()
    if format == "npz":
        save_npz(buffer, matrix)
    elif format == "mat":
        savemat(buffer, {"network": matrix})
    else:
        symmetry = "general" if graph.directed else "symmetric"
        mmwrite(buffer, matrix, field="real" if graph.weighted else "pattern", symmetry=symmetry)
    stream.write(buffer.getbuffer())


def _write_key(names: pl.Series, format: str, path: PathLike) -> None:
    """The ids that a format has only numbers for. Readers look for this file."""
    if (first := FIRST_NUMBERS.get(format)) is None:
        return
    numbers = pl.int_range(first, first + len(names), eager=True)
    if (names == numbers.cast(pl.String)).all():
        key_of(path).unlink(missing_ok=True)
    else:
        write_table(pl.DataFrame({"number": numbers, "node": names}), key_of(path))
        note(f"{path} holds no ids, so they are in {key_of(path)}. Keep the two together.")


def write_graph_file(graph: Graph, path: PathLike, attributes: pl.DataFrame | None = None) -> None:
    """`attributes` has a `node` column, and goes to GraphML and GEXF."""
    check_output(path, "graph")
    format = format_of(path)
    names = spelled(graph.ids.series.to_frame("node"))["node"].cast(pl.String)
    if graph.ids.series.dtype == pl.Object and (format == "suffuse" or names.n_unique() < len(names)):
        raise InputError(f"Cannot write {path}: the ids must be all strings or all 64-bit integers.")
    if format == "metis" and graph.directed:
        raise InputError(f"Cannot write {path}: METIS holds no directed graphs.")
    if (
        format == "metis"
        and (weights := graph.adjacency.weights) is not None
        and ((weights % 1).any() or weights.max() >= 2**31)
    ):
        raise InputError(
            f"Cannot write {path}: METIS holds only whole weights, below 2^31. Write .net or .mtx."
        )
    if format in _ITEM_BYTES:
        needed = _ITEM_BYTES[format] * (
            graph.n_edges + graph.n_nodes * (1 if attributes is None else attributes.width)
        )
        require_memory(needed, f"Writing {path}", "A .parquet or .suffuse file takes far less.")
    for column in (names, *([] if attributes is None else attributes.select(pl.col(pl.String)))):
        _check_spelling(column, format, path)
    if format == "sif" and graph.weighted:
        raise InputError(
            f"Cannot write {path}: SIF holds no weights. To drop them, read with `unweighted=True`."
        )
    if format in FIRST_NUMBERS:
        _check_spelling(names, "text", path)
    if format in TABLE_FORMATS:
        write_table(_edge_table(graph), path)
        return
    with replacing(path, partial(_write_key, names, format, path)) as stream:
        if format == "suffuse":
            write_store(graph, stream)
        elif format in NAMES:
            dump_network(_network(graph, names.to_list(), attributes), format, stream)
        elif format in ("mtx", "npz", "mat"):
            _write_matrix(graph, format, stream)
        else:
            stream.write(
                "".join(f"{line}\n" for line in _list_lines(graph, names.to_list(), format)).encode()
            )
