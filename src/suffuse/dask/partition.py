"""Which rows lie in which part, and the ids, scores and tables that are spread over the parts."""

from collections import Counter
from collections.abc import Callable, Iterable, Sequence
from dataclasses import dataclass
from itertools import pairwise
from typing import Any

import numpy as np
import polars as pl

from suffuse.dask.workers import Future, Workers
from suffuse.engine.arrays import Floats, Ints
from suffuse.graph.ids import Ids, plain
from suffuse.read.files import PathLike
from suffuse.write.files import replacing_folder
from suffuse.write.tables import write_table

_SAMPLE = 500  # values from each part: sorted parts come out even to a few percent


@dataclass(frozen=True)
class Partition:
    workers: Workers
    starts: Ints  # each part's first row, and then the count of rows

    @property
    def spans(self) -> list[range]:
        return [range(*pair) for pair in pairwise(self.starts.tolist())]

    def positions(self, rows: Ints) -> list[Ints]:
        """For each part, the positions in `rows` of its own."""
        return [np.flatnonzero((rows >= span.start) & (rows < span.stop)) for span in self.spans]

    def at_rows(self, function: Callable[..., Any], parts: Sequence[Future], rows: Ints, *shared: Any) -> Any:
        """`function(part, its own rows, *shared)` gives an array or a series; returns them in the order of `rows`."""
        positions = self.positions(rows)
        asked = [part for part, own in enumerate(positions) if len(own)] or [0]
        found = self.workers.gather(
            [
                self.workers.submit(
                    part, function, parts[part], rows[positions[part]] - self.starts[part], *shared
                )
                for part in asked
            ]
        )
        order = np.argsort(np.concatenate(positions), kind="stable")
        return (
            pl.concat(found).gather(order)
            if isinstance(found[0], pl.Series)
            else np.concatenate(found).take(order, 0)
        )


class PartitionedIds(Ids):
    """Look-ups go to the workers. `series` holds only the first few ids, as examples for messages."""

    def __init__(self, partition: Partition, parts: list[Future]) -> None:
        self.partition, self.parts = partition, parts
        super().__init__(self.take(np.arange(min(8, len(self)))))

    def __len__(self) -> int:
        return int(self.partition.starts[-1])

    def take(self, rows: Ints) -> pl.Series:
        return self.partition.at_rows(Ids.take, self.parts, rows)

    def find(self, wanted: pl.Series) -> Ints:
        return self.find_each(wanted.to_list()) if wanted.dtype == pl.Object else self._ask(Ids.find, wanted)

    def find_each(self, wanted: Iterable[Any]) -> Ints:
        return self._ask(Ids.find_each, np.fromiter(map(plain, wanted), object))

    def _ask(self, search: Callable[..., Ints], wanted: Any) -> Ints:
        workers, rows = self.partition.workers, np.full(len(wanted), -1)
        answers = workers.gather(workers.each(search, self.parts, shared=[wanted]))
        for span, found in zip(self.partition.spans, answers, strict=True):
            rows[found >= 0] = span.start + found[found >= 0]
        return rows


@dataclass(frozen=True)
class PartitionedScores:
    """Nodes by columns."""

    partition: Partition
    parts: list[Future]

    def __getitem__(self, rows: Ints) -> Floats:
        return self.partition.at_rows(np.take, self.parts, rows, 0)

    def collect(self) -> Floats:
        return np.concatenate(self.partition.workers.gather(self.parts))


def _sample(frame: pl.DataFrame, column: str) -> Any:
    return frame[column].gather_every(1 + len(frame) // _SAMPLE).to_numpy()


def _between(frame: pl.DataFrame, column: str, high: float, low: float) -> pl.DataFrame:
    return frame.filter(pl.col(column).is_between(low, high, closed="right"))


def _falling(frames: list[pl.DataFrame], column: str) -> pl.DataFrame:
    return pl.concat(frames).sort(column, descending=True, maintain_order=True)


def _counts(frame: pl.DataFrame, column: str) -> Counter[Any]:
    return Counter(dict(frame[column].value_counts().iter_rows()))


@dataclass(frozen=True)
class PartitionedTable:
    """The parts, end to end, are the table that one machine would make."""

    workers: Workers
    parts: list[Future]

    def falling_by(self, column: str) -> "PartitionedTable":
        """A stable sort."""
        workers = self.workers
        sample = np.concatenate(workers.gather(workers.each(_sample, self.parts, shared=[column])))
        bounds = np.unique(np.quantile(sample, np.linspace(0, 1, len(self.parts) + 1)[1:-1]))[::-1]
        runs = [
            workers.each(_between, self.parts, shared=[column, high, low])
            for high, low in pairwise([np.inf, *bounds.tolist(), -np.inf])
        ]
        return PartitionedTable(workers, workers.each(_falling, runs, shared=[column]))

    def counts(self, column: str) -> dict[Any, int]:
        return sum(self.workers.gather(self.workers.each(_counts, self.parts, shared=[column])), Counter())

    def collect(self, most: int | None = None) -> pl.DataFrame:
        heads = (
            self.parts if most is None else self.workers.each(pl.DataFrame.head, self.parts, shared=[most])
        )
        return pl.concat(self.workers.gather(heads), how="vertical_relaxed")[:most]

    def write(self, folder: PathLike) -> None:
        with replacing_folder(folder) as new:
            paths = [str(new / f"part-{part:05}.parquet") for part in range(len(self.parts))]
            self.workers.gather(self.workers.each(write_table, self.parts, paths))
