"""Predictions as new columns of the user's own table."""

from collections.abc import Sequence
from dataclasses import replace
from datetime import datetime, time
from typing import Any

import numpy as np
import polars as pl

from suffuse.engine.arrays import Ints, run_starts
from suffuse.graph.graph import Graph
from suffuse.graph.ids import Ids
from suffuse.read.attributes import AttributeTable
from suffuse.read.columns import Column, unused_name
from suffuse.read.id_columns import check_overlap
from suffuse.read.table import is_pandas_frame
from suffuse.tasks.files import read_attributes
from suffuse.write.tables import spelled


def one_row_each(table: pl.DataFrame, rows: Ints) -> pl.DataFrame:
    """A node's several labels are joined by "|", and its other columns are those of the first."""
    firsts = run_starts(rows)
    single = table[np.flatnonzero(firsts)].rename({"label": "predicted"})
    if firsts.all():
        return single
    labels = spelled(table.select("label")).select(pl.col("label").cast(pl.String), row=pl.Series(rows))
    text = pl.when(pl.col("label").first().is_not_null()).then(pl.col("label").str.join("|"))
    return single.with_columns(predicted=labels.group_by("row", maintain_order=True).agg(text)["label"])


def _typed(cells: pl.Series, values: dict[str, Any]) -> pl.Series:
    items = [values.get(cell, cell) for cell in cells]
    if all(each.time() == time() for each in items if isinstance(each, datetime)):
        items = [each.date() if isinstance(each, datetime) else each for each in items]
    kinds = set(map(type, items)) - {type(None)}
    return pl.Series(
        cells.name, items, pl.Float64 if kinds == {int, float} else pl.Object if len(kinds) > 1 else None
    )


def _with_own_types(source: AttributeTable) -> pl.DataFrame:
    """A workbook's cells are read as text, and go back as the numbers, dates and Booleans that they were."""
    frame = source.to_frame()
    return frame.with_columns(
        _typed(cells, values)
        for cells, values in zip(frame, source.table.typed or (), strict=False)
        if values
    )


def joined(
    frame: Any, node_column: Column | None, graph: Graph, ids: Ids, predictions: pl.DataFrame, own_rows: Ints
) -> Any:
    """`predictions` are for `own_rows` of `ids`. A row of the frame whose node has none gets blanks."""
    frame = frame.collect() if isinstance(frame, pl.LazyFrame) else frame
    if isinstance(frame, AttributeTable):
        source = frame if node_column is None else replace(frame, node_column=node_column)
    else:
        source = read_attributes(frame, graph=graph, node_column=node_column)
    nodes = source.nodes(ids)[1]
    rows = ids.find(nodes)
    check_overlap(source.table.origin, nodes, rows, ids)
    own: Any = frame if isinstance(frame, pl.DataFrame) or is_pandas_frame(frame) else _with_own_types(source)
    places = np.full(len(ids) + 1, -1)
    places[own_rows] = np.arange(len(own_rows))
    rows = places[rows]
    taken = pl.Series(np.maximum(rows, 0)).set(pl.Series(rows < 0), None)
    added = {unused_name(each.name, own.columns): each.gather(taken) for each in predictions.drop("node")}
    if is_pandas_frame(own):
        return own.assign(**{name: _for_pandas(values) for name, values in added.items()})
    return own.with_columns(values.alias(name) for name, values in added.items())


def _for_pandas(values: pl.Series) -> Any:
    """Polars' own conversion needs PyArrow; and NumPy's would make floats of integers with gaps."""
    if values.dtype.is_float() or (values.dtype.is_integer() and not values.has_nulls()):
        return values.to_numpy()
    return np.fromiter(values.to_list(), object, len(values))


def _places(source: AttributeTable, nodes: pl.Series, ids: Ids) -> Ints:
    """Each node's first row in the table, or -1."""
    places, rows = np.full(len(ids) + 1, -1), ids.find(source.nodes(ids)[1])
    places[rows[::-1]] = np.arange(len(rows))[::-1]
    places[-1] = -1
    return places[ids.find(nodes)]


def best_table(sources: Sequence[AttributeTable], nodes: pl.Series, ids: Ids) -> AttributeTable:
    """The first of those that have a row for most of the nodes."""
    return max(sources, key=lambda each: (_places(each, nodes, ids) >= 0).sum())


def with_own_columns(table: pl.DataFrame, sources: Sequence[AttributeTable], ids: Ids) -> pl.DataFrame:
    """A list of nodes, in its order, with their columns of the user's tables. A table about other nodes adds none."""
    for source in sources:
        found = _places(source, table["node"], ids)
        if len(sources) > 1 and (found < 0).all():
            continue
        taken, position = (
            pl.Series(np.maximum(found, 0)).set(pl.Series(found < 0), None),
            source.nodes(ids)[0],
        )
        for at, column in enumerate(_with_own_types(source)):
            if at != position:
                table = table.with_columns(
                    column.gather(taken).alias(unused_name(column.name, table.columns))
                )
    return table
