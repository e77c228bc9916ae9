"""A table of edges whose rows are what gets labelled: the user's cells, and the same rows as arrays."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from typing import Any

import numpy as np
import polars as pl

from suffuse.dataset.graphs import GraphReading, note_graph
from suffuse.engine.arrays import Floats, Ints
from suffuse.errors import InputError, read_by, show, show_some, type_name
from suffuse.graph.graph import Graph
from suffuse.graph.ids import series_of
from suffuse.graph.numbering import encode
from suffuse.graph.spelling import looks_of
from suffuse.read.columns import Column, matching
from suffuse.read.edges.events import opened_part, parts_of_edges, read_events
from suffuse.read.files import File, listed, options_of, overridden
from suffuse.read.nodes.attributes import AttributeTable
from suffuse.read.roles.chooser import own_output_columns
from suffuse.read.table import Table
from suffuse.read.values.cells import as_text, tidied

ROW = "row"  # the column in which lists and checks number the rows of the user's table, from 1


def _end_to_end(frames: list[pl.DataFrame]) -> pl.DataFrame:
    return frames[0] if len(frames) == 1 else pl.concat(frames, how="diagonal_relaxed")


def _keys(frame: pl.DataFrame, names: Sequence[str]) -> pl.Series:
    """Give a text for each row, which is the same however the cells are typed."""
    cells = (looks_of(as_text(series_of(frame[name]))).alias(name).fill_null("") for name in names)
    return pl.select(pl.concat_str(*cells, separator="\x1f")).to_series()


@dataclass(frozen=True, eq=False)
class EdgeRows:
    """The arrays have an entry for each row of the `frame` that has both its ends."""

    frame: pl.DataFrame
    tables: tuple[Table, ...]  # that it came from
    graph: Any  # the `Edges`
    is_dated: bool  # Each edge is scored from what came before it.

    @classmethod
    def open(
        cls, source: Any, reading: GraphReading, label_column: Column | None, is_dated: bool
    ) -> "EdgeRows":
        """The column of labels, and those of an earlier output, are never read as the edges' own."""
        if isinstance(source, Graph):
            raise InputError(
                f"Labels on edges need their table, as a path or a frame; got a {type_name(source)}."
            )
        reading = overridden(reading, options_of(source) | {"weight": None, "unweighted": True})
        if reading.as_of is not None or reading.edge_attributes is False:
            raise InputError(
                "Every row is labelled, from its columns. So leave out `as_of` and `edge_attributes`."
            )
        names = [reading.ends.source, reading.ends.target, reading.events.time, label_column]
        tables, frames, aside = [], [], list[str]()
        with read_by("read_edges"):
            for part in parts_of_edges(source):
                with opened_part(part, reading.text.format, reading.text, names) as table:
                    tables.append(table := table.held())
                frame, earlier = AttributeTable.of(table).to_frame(), own_output_columns(table)
                frames.append(frame.drop(frame.columns[at] for at in earlier))
                aside += map(table.name_of, earlier)
            events = replace(reading.events, aside=(*aside, *listed(label_column)))
            graph: Any = read_events(tables, None, reading.text, reading.ends, reading.rules, events)
        if isinstance(source, File):
            note_graph(graph, source)
        if is_dated:
            graph._events.schema.check_times()
        if (clock := graph._events.schema.clock) is not None:
            graph = graph._settled(clock.settled(reading.events.date_order))
        return cls(_end_to_end(frames), tuple(tables), graph, is_dated and clock is not None)

    def __len__(self) -> int:
        return self.graph.n_events

    def _joined(self, of_batch: Any) -> Any:
        parts = [
            np.full(len(each), np.nan, np.float32) if (own := of_batch(each)) is None else own
            for each in self.graph._events.batches
        ]
        return parts[0] if len(parts) == 1 else np.concatenate(parts)

    @cached_property
    def ends(self) -> tuple[Ints, Ints]:
        return self._joined(lambda each: each.edges.sources), self._joined(lambda each: each.edges.targets)

    @property
    def end_names(self) -> tuple[str, ...]:
        directions = self.graph._events.schema.directions
        return directions[0] if len(directions) == 1 else ("source", "target")

    @property
    def id_column(self) -> str | None:
        names = {each.ledger.id_column for each in self.graph._events.batches}
        return names.pop() if len(names) == 1 and names <= set(self.frame.columns) else None

    @cached_property
    def times(self) -> Floats | None:
        """A row with no time comes after all the others."""
        if self.graph._events.schema.clock is None:
            return None
        return np.nan_to_num(self._joined(lambda each: each.times), nan=np.inf, posinf=np.inf)

    def numbers(self, name: str) -> Floats:
        return self._joined(lambda each: each.numbers.get(name))

    def cells(self, name: str) -> pl.Series:
        cells = self.frame[
            self.frame.columns[matching(self.frame.columns, name.replace("column ", "column_"))[0]]
        ]
        return cells if self.places is None else cells.gather(self.places)

    def codes(self, name: str) -> Ints:
        """Number the values of a category. A gap is a value too."""
        distinct, codes = encode(as_text(self.cells(name)).fill_null(""))
        return encode(tidied(distinct.series).fill_null(""))[1][codes]

    @cached_property
    def places(self) -> Ints | None:
        """Give each edge's row in the frame, or None if every row is an edge."""
        if len(self) == len(self.frame):
            return None
        starts = np.cumsum([0, *(len(each.read_all().lines) for each in self.tables)])
        batches = zip(self.tables, self.graph._events.batches, starts, strict=False)
        return np.concatenate(
            [start + np.searchsorted(table.read_all().lines, batch.lines) for table, batch, start in batches]
        )

    def listing(self, rows: Ints) -> pl.DataFrame:
        """Give some edges as the user has them, after their numbers."""
        places = rows if self.places is None else self.places[rows]
        own = self.frame[places]
        return own if ROW in own.columns else own.insert_column(0, pl.Series(ROW, places + 1))

    def find(self, other: pl.DataFrame, origin: str, ignored: Sequence[str]) -> tuple[Ints, Ints]:
        """Pair the edges with the rows of another table that name them: by an id, a number, or all shared columns."""
        ours = {name.casefold(): name for name in self.frame.columns}
        shared = {
            ours[each.casefold()]: each
            for each in other.columns
            if each.casefold() in ours and each not in ignored
        }
        kinds = self.graph._events.schema.kinds
        ids = [
            name
            for name in shared
            if name in kinds and kinds[name] != "time" and not self.frame[name].is_duplicated().any()
        ]
        ids = sorted(ids, key=lambda name: kinds[name] in ("number", "category"))[:1]
        if not ids and ROW in other.columns and ROW not in ours:
            own, theirs = (
                pl.int_range(1, len(self.frame) + 1, eager=True),
                series_of(other[ROW]).cast(pl.Int64, strict=False),
            )
        elif not shared:
            raise InputError(
                f"{origin} needs a column of ids that the edges have too. They have "
                f"{show_some(self.frame.columns, 20)}."
            )
        else:
            names = ids or list(shared)
            own, theirs = _keys(self.frame, names), _keys(other, [shared[name] for name in names])
        own = own if self.places is None else own.gather(self.places)
        pairs = (
            own.to_frame("key")
            .with_row_index()
            .join(theirs.to_frame("key").with_row_index(), on="key")
            .sort("index")
        )
        if len(other) and pairs.is_empty():
            raise InputError(
                (
                    f"No row of {origin} matches an edge. It has {show(theirs[0])}, and the edges have "
                    f"{show(own[0])}."
                ).replace("\\x1f", ", ")
            )
        return pairs["index"].to_numpy().astype(np.int64), pairs["index_right"].to_numpy().astype(np.int64)
