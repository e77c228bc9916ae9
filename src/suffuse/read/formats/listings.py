"""Pajek, METIS and SIF, which list a node's neighbours on a line.

NetworkX reads neither of the last two, and its Pajek reader takes the neighbours in `*Edgeslist` for weights
and merges vertices that share a label.
"""

import re
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, field
from typing import IO

import polars as pl

from suffuse.engine.limits import check_node_count
from suffuse.errors import InputError, show, show_some, warn
from suffuse.read.columns import NODE_NAMES, simplified
from suffuse.read.formats.delimited import read_lines
from suffuse.read.formats.layout import Row
from suffuse.read.table import Batch, Table, is_number

# These may stand where a weight would.
_PAJEK_DRAWING = re.compile(r"(?i)[wcpsal]|ap|l[prca]|lphi|fos|font|[hak][12]")


@dataclass
class Listing:
    """Nodes, and edges with the line that each came from."""

    origin: str
    nodes: list[str] = field(default_factory=list)
    edges: list[tuple[int, str, str, str]] = field(default_factory=list)
    weighted: bool = False

    def fault(self, line: int, problem: str) -> InputError:
        return InputError(f"{self.origin}, line {line}: {problem}.")

    def whole_number(self, line: int, token: str, what: str) -> int:
        if not re.fullmatch(r"[0-9]{1,30}", token):
            raise self.fault(line, f"{what} must be a whole number, not {show(token)}")
        return int(token)

    def declare(self, line: int, token: str) -> None:
        count = self.whole_number(line, token, "the count of nodes")
        check_node_count(count, 2 * count, self.origin)
        self.nodes = [str(number) for number in range(1, count + 1)]

    def row(self, line: int, token: str) -> int:
        if not 1 <= (number := self.whole_number(line, token, "a node")) <= len(self.nodes):
            raise self.fault(line, f"node {token} lies outside the declared 1 to {len(self.nodes)}")
        return number - 1

    def table(self, name: str, decimal: str | None = None) -> Table:
        schema = {"line": pl.Int64, "source": pl.String, "target": pl.String, "weight": pl.String}
        lines, *cells = pl.DataFrame(self.edges, schema, orient="row")
        header = list(schema)[1 : 4 if self.weighted else 3]

        def read(columns: Sequence[int]) -> Iterator[Batch]:
            yield Batch(lines, [cells[column] for column in columns])

        return Table(self.origin, header, len(header), read, [], decimal=decimal, notes=[name])


def read_sif(stream: IO[str], origin: str) -> Listing:
    listing = Listing(origin)
    lines = list(read_lines(stream, origin))
    # As in Cytoscape, one tab anywhere makes tabs the separator, so that names may hold spaces.
    separator = "\t" if any("\t" in text for text in lines) else None
    for line, text in enumerate(lines, 1):
        cells = [cell.strip() for cell in text.split(separator) if cell.strip()]
        if text.startswith("# ") or not cells:
            continue
        if len(cells) == 2:
            raise listing.fault(line, f"{show(text.strip())} needs a source, an interaction and a target")
        listing.nodes.append(cells[0])
        listing.edges += [(line, cells[0], target, "1") for target in cells[2:]]
    return listing


def read_metis(stream: IO[str], origin: str) -> Listing:
    listing = Listing(origin)
    rows = (
        (line, text.split()) for line, text in enumerate(read_lines(stream, origin), 1) if text[:1] != "%"
    )
    first, header = next(((line, cells) for line, cells in rows if cells), (1, []))
    if not 2 <= len(header) <= 4 or not re.fullmatch("[01]{1,3}", flags := [*header, "0"][2]):
        raise listing.fault(
            first, "a METIS file starts with its counts of nodes and edges, and perhaps a format code"
        )
    listing.declare(first, header[0])
    declared = listing.whole_number(first, header[1], "the count of edges")
    sized, node_weighted, listing.weighted = (flag == "1" for flag in flags.zfill(3))
    constraints = listing.whole_number(first, [*header, "1", "1"][3], "the count of constraints")
    leading = sized + node_weighted * (constraints or 1)
    stride, seen = 1 + listing.weighted, 0
    for seen, (line, cells) in enumerate(rows, 1):
        if cells and seen > len(listing.nodes):
            raise listing.fault(line, f"the header declares only {len(listing.nodes)} nodes")
        if cells and (len(cells) < leading or (len(cells) - leading) % stride):
            raise listing.fault(line, "a weight is missing")
        for at in range(leading, len(cells), stride):
            target = listing.nodes[listing.row(line, cells[at])]
            listing.edges.append((line, listing.nodes[seen - 1], target, cells[at + stride - 1]))
    loops = sum(source == target for _, source, target, _ in listing.edges)
    if 2 * declared not in (len(listing.edges), len(listing.edges) + loops):
        raise listing.fault(
            first, f"the header declares {declared} edges, but the lines hold {len(listing.edges) / 2:g}"
        )
    return listing


def _name_vertices(listing: Listing, labels: dict[int, str]) -> None:
    names = [labels.get(row) or number for row, number in enumerate(listing.nodes)]
    if len(set(names)) < len(names):
        warn(f"{listing.origin}: several vertices share a label, so all go by their numbers.")
    else:
        listing.nodes = names


def _pajek_cells(text: str, escaped: bool) -> list[str]:
    if not escaped:
        return [quoted or bare for quoted, bare in re.findall(r'"([^"]*)"|(\S+)', text)]
    found = re.findall(r'"((?:[^"\\]|\\.)*)"|(\S+)', text)
    return [re.sub(r'\\(["\\])', r"\1", quoted) or bare for quoted, bare in found]


def read_pajek(stream: IO[str], origin: str) -> Listing:
    listing = Listing(origin)
    section, matrix_row, first_mode = "", 0, 0
    escaped = False
    labels: dict[int, str] = {}
    links: list[tuple[int, int, int, str, bool]] = []
    for line, text in enumerate(read_lines(stream, origin), 1):
        cells = _pajek_cells(text, escaped)
        if not cells or text.lstrip().startswith("%"):
            continue
        if text.lstrip().startswith("*"):
            section, matrix_row = cells[0].lower(), 0
            if section == "*vertices" and not listing.nodes:
                escaped = cells[0] == section  # Only NetworkX writes it in lower case, and only it escapes.
                listing.declare(line, [*cells, ""][1])
                first_mode = listing.whole_number(line, [*cells, "0"][2], "the size of the first mode")
            elif section not in ("*network", "*edges", "*arcs", "*edgeslist", "*arcslist", "*matrix"):
                raise listing.fault(line, f"the section {show(cells[0])} is not part of one Pajek network")
        elif section == "*vertices":
            labels[listing.row(line, cells[0])] = [*cells, ""][1].strip()
        elif section.endswith("list"):
            source = listing.row(line, cells[0])
            links += [
                (line, source, listing.row(line, cell), "1", section == "*edgeslist") for cell in cells[1:]
            ]
        elif section == "*matrix":
            if len(cells) != len(listing.nodes) - first_mode or matrix_row >= len(listing.nodes):
                raise listing.fault(line, "this row does not fit the matrix")
            listing.weighted = True
            links += [
                (line, matrix_row, at, cell, False)
                for at, cell in enumerate(cells, first_mode)
                if cell != "0"
            ]
            matrix_row += 1
        elif section in ("*edges", "*arcs") and len(cells) > 1:
            weighs = len(cells) > 2 and not _PAJEK_DRAWING.fullmatch(cells[2])
            listing.weighted |= weighs
            ends = listing.row(line, cells[0]), listing.row(line, cells[1])
            links.append((line, *ends, cells[2] if weighs else "1", section == "*edges"))
        else:
            raise listing.fault(
                line, f"expected *Vertices, or two vertices' numbers, not {show(text.strip())}"
            )
    _name_vertices(listing, labels)
    for line, source, target, weight, undirected in links:
        for ends in {(source, target), (target, source) if undirected else (source, target)}:
            listing.edges.append((line, listing.nodes[ends[0]], listing.nodes[ends[1]], weight))
    return listing


def read_adjacency_lists(rows: list[Row], origin: str, header: bool | None) -> Listing:
    """A row that starts with # is a comment, as NetworkX writes them, unless another row names that id."""
    listing = Listing(origin)
    neighbours = {cell for row in rows for cell in row.cells[1:]}
    rows = [row for row in rows if not row.marked or row.cells[0] in neighbours]
    if header is None and rows:
        header = (
            simplified(rows[0].cells[0]) in (*NODE_NAMES, "source") and rows[0].cells[0] not in neighbours
        )
    for line, (node, *others), *_ in rows[bool(header) :]:
        if not node:
            raise listing.fault(line, "the node is missing")
        listing.nodes.append(node)
        listing.edges += [(line, node, other, "1") for other in others if other]
    return listing


def _names(rows: list[Row], origin: str, bipartite: bool) -> tuple[list[str], list[str], list[Row]]:
    """The names of the rows and of the columns, and the rows without them."""
    first, body = rows[0].cells[: rows[0].filled], rows[1:]
    if all(map(is_number, first)) and len(rows) == len(first) == max(row.filled for row in rows):
        names = [str(number) for number in range(len(rows))]
        return names, names, rows
    names = [row.cells[0] for row in body]
    unnamed = [row._replace(cells=row.cells[1:]) for row in body]
    # R leaves out the corner.
    columns = first if all(row.filled == len(first) + 1 for row in body) else first[1:]
    if bipartite or sorted(columns) == sorted(names):
        return names, columns, unnamed
    if len(first) == len(body) and all(is_number(name) or not name for name in names):
        return first, first, body
    raise InputError(
        f"{origin} is no square matrix with the same names on its rows ({show_some(names, 3)}) and its columns "
        f"({show_some(columns, 3)}). If they are two kinds of node, pass `bipartite=True`."
    )


def read_matrix(rows: list[Row], origin: str, bipartite: bool) -> Listing:
    """With names on both sides, on the columns alone, or on neither. A blank cell is zero."""
    start = next((at for at, row in enumerate(rows) if sum(map(bool, row.cells)) > 1), 0)  # below any title
    if len(rows := rows[start:]) < 2:
        raise InputError(f"{origin} holds no matrix. If it should, name the separator with `delimiter`.")
    sources, targets, rows = _names(rows, origin, bipartite)
    listing = Listing(origin, weighted=True)
    for names in (sources, targets):
        if len(set(names) - {""}) < len(names):
            raise InputError(
                f"{origin}: each row and column needs a name of its own; they are {show_some(names, 10)}."
            )
    if bipartite:
        sources = [f"row:{name}" for name in sources]
        targets = [f"column:{name}" for name in targets]
    listing.nodes = sources + targets
    for source, row in zip(sources, rows, strict=True):
        if row.filled > len(targets):
            raise listing.fault(row.line, "this row does not fit the matrix")
        pairs = zip(targets, row.cells, strict=False)
        listing.edges += [
            (row.line, source, target, cell) for target, cell in pairs if cell not in ("", "0", "0.0")
        ]
    return listing
