"""The table of a result that stays on a cluster."""

from collections.abc import Callable
from typing import Any

import polars as pl

from suffuse.backends.dask.graph import PartitionedGraph
from suffuse.backends.dask.tables import PartitionedTable
from suffuse.backends.dask.workers import Future
from suffuse.io.files import PathLike
from suffuse.io.writers import spelled
from suffuse.tables.ids import Ids

Framer = Callable[[pl.Series, Any], pl.DataFrame]  # from nodes, and what was made of them


def _part(ids: Ids, made: Any, span: range, frame_of: Framer) -> pl.DataFrame:
    return spelled(frame_of(ids.take(made.rows - span.start), made))


def _with_text_ids(frame: pl.DataFrame) -> pl.DataFrame:
    return frame.cast({"node": pl.String})


class InParts:
    graph: PartitionedGraph
    _table: Any  # a `PartitionedTable`, made when it is first needed

    def _in_parts(
        self, made: list[Future], frame_of: Framer, strays: tuple[pl.Series, Any]
    ) -> PartitionedTable:
        ids, workers = self.graph.ids, self.graph.operator.workers
        parts = workers.each(_part, ids.parts, made, ids.partition.spans, shared=[frame_of])
        if len(strays[0]):
            last = spelled(frame_of(*strays))
            # Parts must share a schema, and ids of any type can be spelled.
            numbers = last["node"].cast(ids.series.dtype, strict=False)
            if (numbers.cast(pl.String) != last["node"].cast(pl.String)).fill_null(True).any():
                parts, numbers = workers.each(_with_text_ids, parts), last["node"].cast(pl.String)
            parts.append(workers.submit(0, pl.DataFrame.clone, last.with_columns(numbers)))
        return PartitionedTable(workers, parts)

    def status_counts(self) -> dict[str, int]:
        """How many rows of the table have each status."""
        return self._table.counts("status")

    def to_frame(self) -> pl.DataFrame:
        """The table that one machine would give, brought to the client."""
        return self._table.collect()

    def write(self, folder: PathLike) -> None:
        """Write that table as a folder of Parquet parts, which the workers must be able to reach."""
        self._table.write(folder)
