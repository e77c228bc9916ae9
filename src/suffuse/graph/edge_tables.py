"""From a table of edges to ids and an adjacency matrix."""

from dataclasses import dataclass

import numpy as np
import polars as pl

from suffuse.engine.adjacency import Adjacency
from suffuse.engine.arrays import Floats, Ints
from suffuse.errors import InputError, counted, show, show_some, warn
from suffuse.graph.columns import Column, end_pairs, named, simplified, words_of
from suffuse.graph.edges import EdgeBatch, EdgeRules, build_adjacency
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


def _warn_of_header(table: Table, ids: Ids, adjacency: Adjacency, columns: list[int]) -> None:
    """Second thoughts on the first row, now that the whole graph is known."""
    row = table.header or table.sample[0]
    names = [row[column] for column in columns[:2]]
    rows = ids.find_each(names)
    if table.header is not None and (rows >= 0).all():
        warn(
            f"{table.origin}: the first row was read as a header, but {show_some(names)} are nodes too. "
            "Pass --header or --no-header to settle it."
        )
    elif table.header is None and table.header_in_doubt and len(adjacency.indices) > 2:
        touching = (
            np.isin(adjacency.indices, rows).sum()
            + (adjacency.indptr[rows + 1] - adjacency.indptr[rows]).sum()
        )
        if touching <= 4 and rows[0] != rows[1]:
            warn(
                f"{table.origin}: the first row ({show_some(names)}) was read as an edge, but could be a header, "
                "since neither name occurs again. Pass --header or --no-header to settle it."
            )


def read_edge_table(
    table: Table, wanted: EdgeColumns, rules: EdgeRules, *, nodes: pl.Series | None = None
) -> tuple[Ids, Adjacency]:
    """Build a graph, and add to the table's notes how. `nodes` may list nodes that are in no edge."""
    columns = choose_edge_columns(table, wanted, unweighted=rules.unweighted)
    encoder, batches = IdEncoder(), []
    for batch in table.read(columns):
        weights = read_weights(table, batch) if len(columns) > 2 else None
        batches.append(EdgeBatch(*encode_ends(table, batch, encoder), weights))
    if nodes is not None:
        encoder.encode(nodes)
    ids, rows = encoder.finish()
    del encoder
    if not len(ids):
        raise InputError(f"{table.origin} holds no edges.")
    listed = sum(len(batch.sources) for batch in batches)
    weighted = [batch.weights for batch in batches if batch.weights is not None]
    if wanted.weight is None and table.header is None and weighted and all(map(_look_like_times, weighted)):
        warn(
            f"{table.origin}: column 3 was read as weights, but looks like timestamps. --unweighted ignores it."
        )
    zeros = sum(int((weights == 0).sum()) for weights in weighted)
    del weighted
    adjacency = build_adjacency(rows, batches, rules)
    if table.header_in_doubt:
        _warn_of_header(table, ids, adjacency, columns)
    table.notes.append(
        f"{counted(listed, 'row')}, from {table.describe(columns[0])} to {table.describe(columns[1])}"
    )
    table.notes.append(f"weights from {table.describe(columns[2])}" if len(columns) > 2 else "no weights")
    if zeros:
        table.notes.append(f"{counted(zeros, 'row')} of weight 0 dropped")
    if unused := [
        (table.header or range(1, table.width + 1))[i] for i in range(table.width) if i not in columns
    ]:
        table.notes.append(f"unused columns: {show_some(unused)} (--weight picks one as weights)")
    return ids, adjacency
