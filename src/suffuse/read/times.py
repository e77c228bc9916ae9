"""Times, which are either all dates or all plain numbers. A date is held as seconds since 1970, in UTC."""

from datetime import UTC, datetime
from typing import Any, NamedTuple

import numpy as np
import polars as pl

from suffuse.errors import InputError, collecting_warnings, show
from suffuse.graph.ids import plain
from suffuse.read.kinds import ColumnReader
from suffuse.read.parsers import Parsers, tidied
from suffuse.read.table import Batch, Table, table_of_frame

_SAMPLED = 200  # cells; enough to tell dates from numbers
SECONDS_A_DAY = 86_400


class Clock(NamedTuple):
    """How some times were written."""

    dated: bool
    example: str  # one of them, with its place

    def check_alike(self, other: "Clock") -> None:
        if self.dated != other.dated:
            date, number = (self, other) if self.dated else (other, self)
            raise InputError(
                f"Times must be all dates or all numbers, but {date.example} is a date "
                f"and {number.example} is a number."
            )

    def series(self, name: str, times: Any) -> pl.Series:
        """As they are shown to a user."""
        values = pl.Series(name, times, pl.Float64)
        if self.dated:
            return (values * 1e6).round().cast(pl.Int64).cast(pl.Datetime("us"))
        return values.cast(pl.Int64) if (values % 1 == 0).all() else values

    def spelled(self, moment: float) -> str:
        if self.dated:
            return datetime.fromtimestamp(moment, UTC).strftime("%Y-%m-%d %H:%M:%S").removesuffix(" 00:00:00")
        return f"{moment:.15g}"


class TimeReader:
    """Reads a column of times batch by batch. Its first cells say whether they are dates."""

    def __init__(self, table: Table, position: int) -> None:
        self._table, self._position = table, position
        self._reader: ColumnReader | None = None
        self.clock: Clock | None = None

    def _clocks(self, cells: pl.Series, lines: pl.Series) -> list[Clock]:
        """One for each way in which some of these cells can be read, commonest first."""
        parsers, found = Parsers(self._table, self._position), []
        for dated, parse in ((True, parsers.date), (False, parsers.number)):
            with collecting_warnings():
                rows = parse(tidied(cells), lines).is_not_null().arg_true()
            if len(rows):
                place = self._table.place(Batch(lines, []), rows[0])
                found.append((-len(rows), Clock(dated, f"{show(str(cells[rows[0]]))} ({place})")))
        return [clock for _, clock in sorted(found)]

    def read(self, cells: pl.Series, lines: pl.Series) -> np.ndarray:
        if self._reader is None:
            rows = cells.is_not_null().arg_true()[:_SAMPLED]
            self.clock = next(iter(self._clocks(cells.gather(rows), lines.gather(rows))), None)
            self._reader = ColumnReader(
                self._table, self._position, "date" if self.clock and self.clock.dated else "number"
            )
        values = self._reader.read(cells, lines)
        if len(unread := (values.is_null() & cells.is_not_null()).arg_true()[:_SAMPLED]) and self.clock:
            for other in self._clocks(cells.gather(unread), lines.gather(unread)):
                self.clock.check_alike(other)
        times = values.to_numpy(writable=True)
        times[np.isinf(times)] = np.nan
        return times

    def report(self, *, strict: bool = False) -> None:
        if self._reader is not None:
            self._reader.report(strict=strict)


def moment_of(value: Any, clock: Clock, option: str) -> float:
    """From a date, a timestamp, a number, or text that spells one."""
    value = value.astype("datetime64[us]").item() if isinstance(value, np.datetime64) else plain(value)
    if isinstance(value, datetime):
        value = datetime.fromtimestamp(value.replace(tzinfo=value.tzinfo or UTC).timestamp(), UTC)
    table = table_of_frame(pl.DataFrame({"time": pl.Series([value], strict=False)}), "the option")
    reader, cells = TimeReader(table, 0), table.read_all()
    moment = float(reader.read(cells.columns[0], cells.lines)[0])
    if reader.clock is None or np.isnan(moment):
        raise InputError(f"`{option}` must be a date such as 2024-12-31, or a number; got {show(value)}.")
    clock.check_alike(reader.clock._replace(example=f"{show(str(value))} (`{option}`)"))
    return moment
