"""An explanation as a table."""

import numpy as np
import polars as pl

from suffuse.assess.explanation import Part
from suffuse.engine.arrays import Ints
from suffuse.engine.search import hop_distances
from suffuse.graph.graph import Graph
from suffuse.tables.ids import Ids, end_to_end

_SCHEMA = {"source": pl.String, "code": pl.Int64, "share": pl.Float64, "row": pl.Int64, "detail": pl.String}


def _folded(table: pl.DataFrame, top: int) -> pl.DataFrame:
    """The labelled nodes past the first `top` share a row for each class, so that the sums stay."""
    ranks = table.filter(pl.col("row") >= 0).sort(pl.col("share").abs(), descending=True, maintain_order=True)
    if len(ranks) <= top:
        return table
    rest = (
        ranks[top:]
        .group_by("code", maintain_order=True)
        .agg(pl.col("share").sum(), count=pl.col("row").n_unique())
    )
    rest = rest.select(
        source=pl.lit("other labelled nodes"),
        code="code",
        share="share",
        row=-1,
        detail=pl.format("{} of them", "count"),
    )
    return pl.concat(
        [table.filter(pl.col("row") < 0), ranks[:top], rest.select(table.columns).cast(table.schema)]
    )


def explanation_frame(
    parts: list[Part], graph: Graph, classes: Ids, row: int, by_source: bool, top: int | None
) -> pl.DataFrame:
    table = pl.DataFrame(parts, _SCHEMA, orient="row")
    if not by_source:
        table = table.group_by("row", "code", maintain_order=True).agg(pl.col("share").sum())
    table = table if top is None else _folded(table, top)
    table = table.sort("share", descending=True, maintain_order=True)
    rows, shares = table["row"].to_numpy(), table["share"].to_numpy()
    distances = hop_distances(graph.adjacency.indptr, graph.adjacency.indices, row)[rows]
    columns = {
        "node": graph.ids.take_or_null(rows),
        "label": classes.take(table["code"].to_numpy()),
        "distance": pl.Series(distances).set(pl.Series(rows < 0), None),
        "share": shares,
        "fraction": (shares / (np.abs(shares).sum() or 1)).round(6),
    }
    return pl.DataFrame(
        {"source": table["source"], "detail": table["detail"], **columns} if by_source else columns
    )


def with_explained(tables: list[pl.DataFrame], ids: Ids, rows: Ints) -> pl.DataFrame:
    """The tables of several nodes, end to end."""
    return end_to_end(tables).insert_column(
        0, ids.take(np.repeat(rows, list(map(len, tables)))).alias("explained")
    )
