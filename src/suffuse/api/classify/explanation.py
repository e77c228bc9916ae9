"""An explanation as a table."""

import numpy as np
import polars as pl

from suffuse.assess.explanation import Part
from suffuse.engine.search import hop_distances
from suffuse.graph.graph import Graph
from suffuse.tables.ids import Ids

_SCHEMA = {"source": pl.String, "code": pl.Int64, "share": pl.Float64, "row": pl.Int64, "detail": pl.String}


def explanation_frame(
    parts: list[Part], graph: Graph, classes: Ids, row: int, by_source: bool
) -> pl.DataFrame:
    table = pl.DataFrame(parts, _SCHEMA, orient="row")
    if not by_source:
        table = table.group_by("row", "code", maintain_order=True).agg(pl.col("share").sum())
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
