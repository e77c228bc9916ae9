"""From a table of edges to ids and an adjacency matrix."""

from collections.abc import Callable, Iterable, Sequence
from contextlib import AbstractContextManager
from dataclasses import dataclass

import polars as pl

from suffuse.engine.adjacency import Adjacency
from suffuse.engine.arrays import Floats, Ints
from suffuse.errors import InputError, counted, show, show_some, warn
from suffuse.graph.columns import Column, end_pairs, named, simplified, words_of
from suffuse.graph.edge_buffer import EdgeBuffer
from suffuse.graph.edges import EdgeBatch, EdgeRules
from suffuse.graph.encoding import IdEncoder
from suffuse.graph.ids import Ids, join_series, series_of
from suffuse.graph.limits import check_weights
from suffuse.graph.tables import Batch, Table, is_number

WEIGHT_NAMES = ("weight", "weights", "edgeweight", "weightfloat", "weightdouble", "weightint")
_WEIGHT_ADVICE = "Correct it, or ignore all weights with --unweighted."


@dataclass(frozen=True, kw_only=True)
class EdgeColumns:
    source: Column | None = None
    target: Column | None = None
    weight: Column | None = None


def _guess_ends(table: Table, free: list[int]) -> tuple[int, int]:
    header = table.header
    if header is None:
        return free[0], free[1]
    pairs = end_pairs(header) or end_pairs(header, doubtful=True)
    pairs = [pair for pair in pairs if set(pair) <= set(free)]
    sizes = [len(words_of(header[first])) for first, _ in pairs]
    if len(pairs) == 1 or (pairs and sizes[0] < sizes[1] and sizes[0] <= 2):
        return pairs[0]
    if pairs:
        raise InputError(
            f"{table.origin}: several pairs of columns could be the ends of the edges. "
            f"Choose with --source and --target from {show_some(header, 30)}."
        )
    # Row numbers that pandas or R saved, and edge ids, are no end of an edge.
    likely = [
        index for index in free if simplified(header[index]) not in ("", "id", "edgeid", "index", "unnamed0")
    ]
    first, second, *others = likely if len(likely) >= 2 else free
    if others:
        warn(
            f"{table.origin}: took {table.describe(first)} and {table.describe(second)} as the ends of the "
            "edges. If that is wrong, pass --source and --target."
        )
    return first, second


def choose_edge_columns(table: Table, wanted: EdgeColumns, *, unweighted: bool = False) -> list[int]:
    """The source and target columns, and the weight column if there is one."""
    source, target = table.locate(wanted.source, "--source"), table.locate(wanted.target, "--target")
    weight = table.locate(wanted.weight, "--weight")
    if weight is None:
        weight = named(table.header, WEIGHT_NAMES, (source, target))
    free = [index for index in range(table.width) if index != weight]
    if len(free) < 2:
        raise InputError(f"{table.origin} needs two columns for the ends of the edges; it has {len(free)}.")
    if source is None or target is None:
        ends = _guess_ends(table, free)
        source = next(end for end in ends if end != target) if source is None else source
        target = next(end for end in reversed(ends) if end != source) if target is None else target
    if len({source, target, weight}) < 3:
        raise InputError(f"{table.origin}: --source, --target and --weight must be different columns.")
    if (
        weight is None
        and table.header is None
        and table.width > 2
        and 2 not in (source, target)
        and not unweighted
    ):
        cells = [row[2] for row in table.sample if len(row) > 2 and row[2]]
        if any(is_number(cell) or cell.lower().lstrip("+-") in ("nan", "inf") for cell in cells):
            weight = 2
        elif cells and wanted.source is None:
            warn(
                f"{table.origin}: column 3 holds text such as {show(cells[0])}, and was ignored. "
                "If the ends of the edges are not columns 1 and 2, pass --source and --target."
            )
    return [source, target] if weight is None or unweighted else [source, target, weight]


def encode_ends(table: Table, batch: Batch, encoder: IdEncoder) -> tuple[Ints, Ints]:
    advice = "Correct the row, or pass --delimiter." if table.unit == "line" else ""
    ends = [
        table.require(batch, position, what, advice) for position, what in enumerate(("source", "target"))
    ]
    codes = encoder.encode(join_series([series_of(end) for end in ends]))
    return codes[: len(batch.lines)], codes[len(batch.lines) :]


def read_weights(table: Table, batch: Batch) -> Floats:
    weights = table.numbers(batch, 2, "weight", _WEIGHT_ADVICE)
    check_weights(
        weights, lambda index: f"{table.place(batch, index)}: the weight {show(batch.columns[2][index])}"
    )
    return weights


def _look_like_times(weights: Floats) -> bool:
    if not len(weights):
        return False
    low, high = weights.min(), weights.max()
    epochs = any(low >= 3e8 * unit and high <= 4.2e9 * unit for unit in (1, 1e3, 1e6, 1e9))
    dates = (
        low >= 19_000_101
        and high <= 21_001_231
        and ((weights % 100 <= 31) & (weights % 10_000 <= 1231)).all()
    )
    return bool(epochs or dates) and bool((weights % 1000).any() or low != high)


@dataclass(frozen=True)
class Reading:
    """How one table of edges was read."""

    origin: str
    rows: int
    zeros: int
    weighted: bool
    dtype: pl.DataType | None  # of its ids, if it has any
    layout: list[str]
    columns: list[str]
    doubtful_names: list[str]  # the ends in the first row, if that may or may not be a header
    has_header: bool


def _read_table(
    table: Table, wanted: EdgeColumns, rules: EdgeRules, encoder: IdEncoder, edges: EdgeBuffer
) -> Reading:
    columns = choose_edge_columns(table, wanted, unweighted=rules.unweighted)
    weighted, before, zeros, dtype = len(columns) > 2, edges.count, 0, None
    times = weighted and wanted.weight is None and table.header is None
    for batch in table.read(columns):
        weights = read_weights(table, batch) if weighted else None
        edges.append(EdgeBatch(*encode_ends(table, batch, encoder), weights))
        dtype = encoder.dtype
        if weights is not None:
            zeros, times = zeros + int((weights == 0).sum()), times and _look_like_times(weights)
    if times and edges.count > before:
        warn(
            f"{table.origin}: column 3 was read as weights, but looks like timestamps. --unweighted ignores it."
        )
    described = [
        f"from {table.describe(columns[0])} to {table.describe(columns[1])}",
        f"weights from {table.describe(columns[2])}" if weighted else "no weights",
    ]
    if unused := [
        (table.header or range(1, table.width + 1))[i] for i in range(table.width) if i not in columns
    ]:
        described.append(f"unused columns: {show_some(unused)} (--weight picks one as weights)")
    doubtful = [(table.header or table.sample[0])[at] for at in columns[:2]] if table.header_in_doubt else []
    return Reading(
        table.origin,
        edges.count - before,
        zeros,
        weighted,
        dtype,
        table.notes,
        described,
        doubtful,
        bool(table.header),
    )


def read_edges(
    tables: Iterable[AbstractContextManager[Table]],
    wanted: EdgeColumns,
    rules: EdgeRules,
    encoder: IdEncoder,
    edges: EdgeBuffer,
) -> list[Reading]:
    """Open each table in turn, and add its edges, by their codes, to `edges`."""
    readings = []
    for opening in tables:
        with opening as table:
            readings.append(_read_table(table, wanted, rules, encoder, edges))
    return readings


def check_alike(readings: Sequence[Reading], origin: str) -> None:
    """Refuse tables that are no parts of one graph."""
    filled = [reading for reading in readings if reading.rows]
    for other in filled[1:]:
        pair = f"The parts {filled[0].origin} and {other.origin} of {origin} differ"
        if other.dtype != filled[0].dtype:
            raise InputError(f"{pair} in the type of their ids: {filled[0].dtype} and {other.dtype}.")
        if other.weighted != filled[0].weighted:
            raise InputError(f"{pair}: only one has weights. Correct that, or pass --unweighted.")


def notes_of(readings: Sequence[Reading]) -> list[str]:
    first, files = readings[0], len({reading.origin for reading in readings})
    rows, zeros = sum(each.rows for each in readings), sum(each.zeros for each in readings)
    return [
        *[f"{files:,} files"] * (files > 1),
        *first.layout,
        f"{counted(rows, 'row')}, {first.columns[0]}",
        *first.columns[1:],
        *[f"{counted(zeros, 'row')} of weight 0 dropped"] * bool(zeros),
    ]


def warn_of_headers(readings: Sequence[Reading], ids: Ids, are_alone: Callable[[Ints], bool]) -> None:
    """Second thoughts on first rows, now that the whole graph is known."""
    for reading in (each for each in readings if each.doubtful_names):
        rows, names = ids.find_each(reading.doubtful_names), show_some(reading.doubtful_names)
        if reading.has_header and (rows >= 0).all():
            warn(
                f"{reading.origin}: the first row was read as a header, but {names} are nodes too. "
                "Pass --header or --no-header to settle it."
            )
        elif not reading.has_header and len(ids) > 2 and rows[0] != rows[1] and are_alone(rows):
            warn(
                f"{reading.origin}: the first row ({names}) was read as an edge, but could be a header, "
                "since neither name occurs again. Pass --header or --no-header to settle it."
            )


def read_edge_tables(
    tables: Iterable[AbstractContextManager[Table]],
    origin: str,
    wanted: EdgeColumns,
    rules: EdgeRules,
    *,
    nodes: pl.Series | None = None,
) -> tuple[Ids, Adjacency, list[str]]:
    """One graph from all the tables, and notes on how. `nodes` may list nodes that are in no edge."""
    encoder, edges = IdEncoder(), EdgeBuffer(rules)
    readings = read_edges(tables, wanted, rules, encoder, edges)
    check_alike(readings, origin)
    if nodes is not None:
        encoder.encode(nodes)
    ids, rows = encoder.finish()
    if not len(ids):
        raise InputError(f"{origin} holds no edges.")
    adjacency = edges.build(rows)

    def are_alone(pair: Ints) -> bool:
        own = (adjacency.indptr[pair + 1] - adjacency.indptr[pair]).sum()
        return own <= 2 and own + sum((adjacency.indices == row).sum() for row in pair) <= 4

    warn_of_headers(readings, ids, are_alone)
    return ids, adjacency, notes_of(readings)
