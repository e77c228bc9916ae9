"""Predictions as new columns of the user's own table."""

from collections.abc import Sequence
from dataclasses import replace
from datetime import datetime, time
from typing import Any

import numpy as np
import polars as pl

from suffuse.dataset.attributes import AttributeReading, as_table, open_table_of_nodes
from suffuse.dataset.dataset import Dataset
from suffuse.engine.arrays import Ints, run_starts
from suffuse.errors import InputError, counted, show_some, warn
from suffuse.graph.ids import Ids
from suffuse.progress import note
from suffuse.read.columns import Column, unused_name
from suffuse.read.formats.cells import is_cells, open_cells, with_obs
from suffuse.read.nodes.attributes import AttributeTable
from suffuse.read.roles.chooser import own_output_columns
from suffuse.read.roles.ids import check_overlap
from suffuse.read.table import is_pandas_frame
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


def own_tables(data: Dataset) -> list[AttributeTable]:
    """Those of the attributes, or else that of the labels."""
    if not data.tables:
        raise InputError("`join` needs a table of nodes: give `attributes`, or the labels in one.")
    return [as_table(each, data.graph) for each in data.tables]


def _best_table(data: Dataset, predictions: pl.DataFrame) -> AttributeTable:
    """The first of those that have a row for most of the nodes."""
    tables = own_tables(data)
    counts = [(_places(each, predictions["node"], data.all_ids) >= 0).sum() for each in tables]
    best = tables.pop(int(np.argmax(counts)))
    if tables:
        others = ", ".join(each.table.origin for each in tables)
        note(f"The predictions are joined to {best.table.origin}, without the columns of {others}.")
    if absent := len(predictions) - max(counts):
        warn(
            f"{best.table.origin} has no row for {counted(absent, 'node')}. To get them all, leave out `join`."
        )
    return best


def joined(
    frame: Any, node_column: Column | None, data: Dataset, predictions: pl.DataFrame, own_rows: Ints
) -> Any:
    """`predictions` are for the dataset's `own_rows`. A row of the frame whose node has none gets blanks."""
    ids = data.all_ids
    if frame is None:
        frame = data.tables[0] if data.tables and is_cells(data.tables[0]) else _best_table(data, predictions)
    frame = open_cells(frame) if is_cells(frame) else frame
    frame = frame.collect() if isinstance(frame, pl.LazyFrame) else frame
    if isinstance(frame, AttributeTable):
        source = frame if node_column is None else replace(frame, node_column=node_column)
    else:
        source = open_table_of_nodes(frame, data.graph, AttributeReading(node_column=node_column))
    nodes = source.nodes(ids)[1]
    rows = ids.find(nodes)
    check_overlap(source.table.origin, nodes, rows, ids)
    own: Any = frame if isinstance(frame, pl.DataFrame) or is_pandas_frame(frame) else _with_own_types(source)
    places = np.full(len(ids) + 1, -1)
    places[own_rows] = np.arange(len(own_rows))
    rows = places[rows]
    taken = pl.Series(np.maximum(rows, 0)).set(pl.Series(rows < 0), None)
    earlier = [source.table.name_of(at) for at in own_output_columns(source.table)]
    if earlier:  # An earlier job's answers give way to these.
        own = own.drop(columns=earlier) if is_pandas_frame(own) else own.drop(earlier)
    added = {unused_name(each.name, own.columns): each.gather(taken) for each in predictions.drop("node")}
    if renamed := [name for name in added if name not in predictions.columns]:
        note(f"The table has columns so named already, so the new ones are {show_some(renamed)}.")
    if is_cells(frame):
        return with_obs(frame, added, earlier)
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
    places = np.full(len(ids) + 1, -1)
    rows = ids.find(source.nodes(ids)[1])
    places[rows[::-1]] = np.arange(len(rows))[::-1]
    places[-1] = -1
    return places[ids.find(nodes)]


def with_own_columns(table: pl.DataFrame, sources: Sequence[AttributeTable], ids: Ids) -> pl.DataFrame:
    """A list of nodes, in its order, with their columns of the user's tables. A table about other nodes adds none."""
    for source in sources:
        found = _places(source, table["node"], ids)
        if len(sources) > 1 and (found < 0).all():
            continue
        taken = pl.Series(np.maximum(found, 0)).set(pl.Series(found < 0), None)
        position = source.nodes(ids)[0]
        for at, column in enumerate(_with_own_types(source)):
            if at != position:
                table = table.with_columns(
                    column.gather(taken).alias(unused_name(column.name, table.columns))
                )
    return table
