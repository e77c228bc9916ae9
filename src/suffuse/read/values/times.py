"""A job's times, which are either all dates or all plain numbers, and the one clock that they are put on."""

from collections.abc import Mapping
from dataclasses import replace
from datetime import UTC, datetime
from typing import Any, NamedTuple

import numpy as np
import polars as pl

from suffuse.engine.arrays import Floats
from suffuse.errors import InputError, show
from suffuse.graph.ids import plain
from suffuse.read.columns import TIME_WORDS, names_an_id, words_of
from suffuse.read.table import SECONDS_A_DAY, Batch, Table, seconds_of, table_of_frame
from suffuse.read.values.cells import as_text, tidied, where
from suffuse.read.values.dates import (
    DATE_LIKE,
    GIVE_THE_FORMAT,
    ORDERS,
    TIME_OF_DAY,
    Traits,
    by_format,
    order_refusal,
    read_dates,
)
from suffuse.read.values.numbers import parse_numbers

_SAMPLED = 200  # cells; enough to tell dates from numbers
_WIDEST_ZONE = 14 * 3600  # seconds from UTC
_GRAINS = (SECONDS_A_DAY, 3600, 60, 1)
_LEAST_FOR_GRAIN = 20  # times; fewer may be round by chance
_QUALIFIERS = set(
    "unix at on stamp event tx txn transaction utc ms of the index no number label edge".split()
)
_DURATION_WORDS = {"duration", "length", "elapsed", "days", "seconds", "minutes", "hours"}


def epoch_unit(numbers: Floats) -> float | None:
    """How many of them make a second, if they count from 1970. One may be a mark for "never"."""
    numbers = numbers[np.isfinite(numbers)]
    if not len(numbers):
        return None
    low, high = np.quantile(numbers[:: 1 + len(numbers) // 10_000], [0.02, 0.98], method="nearest")
    return next((unit for unit in (1, 1e3, 1e6, 1e9) if low >= 3e8 * unit and high <= 4.2e9 * unit), None)


def _are_days(numbers: Floats) -> bool:
    """As 20240104."""
    known = numbers[np.isfinite(numbers)]
    known = known[:: 1 + len(known) // _SAMPLED]
    is_day = (
        (known > 19e6) & (known < 21.1e6) & (known % 1 == 0) & (known % 100 <= 31) & (known % 10_000 <= 1231)
    )
    return len(known) > 0 and bool(is_day.mean() > 0.9)


def look_like_times(numbers: Floats) -> bool:
    is_varied = len(numbers) > 0 and bool((numbers % 1000).any() or np.ptp(numbers))
    return is_varied and (epoch_unit(numbers) is not None or _are_days(numbers))


class Clock(NamedTuple):
    """How some times were written. A date is held as seconds since 1970."""

    dated: bool
    example: str  # one of them, with its place
    orders: tuple[str, ...] = ORDERS  # of day, month and year: those that fit them all
    in_doubt: bool = False  # Those orders give different times.
    traits: Traits = Traits.NONE
    unit: float | None = None  # of numbers that count from 1970
    grain: float = 0.0  # A time stands for a span of this length, as a day does.
    fault: str | None = None  # on the first that could not be read

    def check_alike(self, other: "Clock") -> None:
        if self.dated != other.dated:
            date, number = (self, other) if self.dated else (other, self)
            raise InputError(
                f"Times must be all dates or all numbers, but {date.example} is a date "
                f"and {number.example} is a number."
            )

    def joined(self, other: "Clock") -> "Clock":
        """For further times of the same input."""
        self.check_alike(other)
        orders = tuple(each for each in self.orders if each in other.orders)
        if not orders or (self.unit and other.unit and self.unit != other.unit):
            raise InputError(
                f"The times {self.example} and {other.example} differ in their unit, or in the order of day and "
                "month. Write them alike."
            )
        in_doubt = (self.in_doubt or other.in_doubt) and len(orders) > 1
        example = other.example if other.in_doubt and not self.in_doubt else self.example
        traits, grain = self.traits | other.traits, max(self.grain, other.grain)
        return Clock(
            self.dated,
            example,
            orders,
            in_doubt,
            traits,
            self.unit or other.unit,
            grain,
            self.fault or other.fault,
        )

    @property
    def proven_order(self) -> str | None:
        return self.orders[0] if len(self.orders) == 1 else None

    def settled(self, order: str | None) -> "Clock":
        """With the `order` of the job's other dates, if these leave it open."""
        if not self.in_doubt:
            return self
        if order not in self.orders:
            raise order_refusal(self.example, self.orders)
        return self._replace(orders=(str(order),), in_doubt=False)

    def cutoffs(self, times: Floats, other: "Clock", *, trusts_zones: bool = False) -> Floats:
        """Times of the `other` clock on this one, so that what lies before a cutoff is known to be earlier."""
        self.check_alike(other)
        if self.unit and other.unit:
            times = (
                times * (self.unit / other.unit)
                if self.unit > other.unit
                else times / (other.unit / self.unit)
            )
        if Traits.ZONE | Traits.NO_ZONE in self.traits | other.traits and not trusts_zones:
            times = times - _WIDEST_ZONE
        return times // self.grain * self.grain if self.grain else times

    def series(self, name: str, times: Any) -> pl.Series:
        """As they are shown to a user."""
        values = pl.Series(name, times, pl.Float64)
        if self.dated:
            return (values * 1e6).round().cast(pl.Int64).cast(pl.Datetime("us"))
        return values.cast(pl.Int64) if (values % 1 == 0).all() else values

    def spelled(self, moment: float) -> str:
        if self.dated:
            return str(np.datetime64(int(moment // 1), "s")).replace("T", " ").removesuffix(" 00:00:00")
        return f"{moment:.15g}"


class Times(NamedTuple):
    readings: dict[str, Floats]  # for each of the clock's orders; NaN for a gap
    clock: Clock | None  # None, if no cell could be read

    @property
    def first(self) -> Floats:
        return next(iter(self.readings.values()))


def _grain_of(times: Floats, unit: float | None) -> float:
    known = times[np.isfinite(times)]
    grains = [1.0] if unit is None else [each * unit for each in _GRAINS]
    few = known[:_SAMPLED]
    fitting = (each for each in grains if not (few % each).any() and not (known % each).any())
    return next(fitting, 0.0) if len(known) >= _LEAST_FOR_GRAIN else 0.0


def _as_numbers(table: Table, cells: pl.Series, lines: pl.Series) -> Floats:
    numbers = parse_numbers(replace(table), cells, lines)
    return np.where(np.isfinite(numbers.to_numpy()), numbers.to_numpy(), np.nan)


def _are_dates(cells: pl.Series) -> bool:
    if cells.dtype != pl.String:
        return cells.dtype in (pl.Date, pl.Datetime)
    sample = tidied(cells.drop_nulls().head(_SAMPLED))
    return 2 * sample.str.contains(DATE_LIKE).sum() > sample.count()


def _plain_cells(cells: pl.Series) -> pl.Series:
    return tidied(cells) if cells.dtype in (pl.Object, pl.Categorical, pl.Enum) else cells


def read_times(
    table: Table, position: int, cells: pl.Series, lines: pl.Series, *, as_numbers: bool = False
) -> Times:
    """Numbers such as 20240104 are dates, unless they are wanted `as_numbers`."""
    cells = by_format(_plain_cells(cells), table.time_format)

    def example(row: int) -> str:
        return f"{show(str(as_text(cells[[row]])[0]))} ({table.place(Batch(lines, []), row)})"

    dated = _are_dates(cells)
    numbers = np.empty(0) if dated else _as_numbers(table, cells, lines)
    if dated or (not as_numbers and _are_days(numbers)):
        dates = read_dates(
            cells if dated else pl.Series(numbers, nan_to_null=True).cast(pl.Int64).cast(pl.String)
        )
        readings, clock = (
            dates.readings,
            Clock(True, "", tuple(dates.readings), dates.in_doubt, dates.traits, 1),
        )
    else:
        readings, clock = dict.fromkeys(ORDERS, numbers), Clock(False, "", unit=epoch_unit(numbers))
    times = next(iter(readings.values()))
    is_read = np.isfinite(times)
    if (
        cells.dtype.is_integer()
        and np.nanmax(times, initial=0) > 2**53
        and len(np.unique(times)) < 0.9 * cells.n_unique()
    ):
        raise InputError(
            f"Times such as {example(0)} lie too close together for their size. Count them from a later start."
        )
    unread = np.flatnonzero(~is_read & cells.is_not_null().to_numpy())
    if len(unread) and not cells.dtype.is_temporal():
        unread = unread[tidied(cells[unread]).is_not_null().to_numpy()]
        if (
            len(unread)
            and is_read.any()
            and (other := read_times(table, position, cells[unread[:1]], lines[unread[:1]]).clock)
        ):
            clock._replace(example=example(int(is_read.argmax()))).check_alike(
                clock if other.fault else other
            )
        if len(unread):
            kind = "a date that can be read, such as 2024-12-31" if clock.dated else "a date or a number"
            clock = clock._replace(
                fault=(
                    f"{table.place(Batch(lines, []), int(unread[0]))}: {show(cells[int(unread[0])])} is not "
                    f"{kind}. {GIVE_THE_FORMAT}"
                )
            )
    if not is_read.any() and clock.fault is None:
        return Times(readings, None)
    grain = SECONDS_A_DAY if Traits.NO_TIME_OF_DAY in clock.traits else _grain_of(times, clock.unit)
    return Times(readings, clock._replace(example=example(int(is_read.argmax())), grain=grain))


def _likeness_to_a_time(name: str | None, cells: pl.Series) -> int:
    """0 if the column holds no times. Dates come before numbers, and a plain name before a longer one."""
    words = set(words_of(name or ""))
    is_named = bool(words & set(TIME_WORDS))
    is_plain = is_named and words <= {*TIME_WORDS, *_QUALIFIERS}
    cells = _plain_cells(cells.drop_nulls().head(_SAMPLED))
    if (
        not len(cells)
        or cells.dtype.is_nested()
        or cells.dtype in (pl.Time, pl.Duration)
        or words & _DURATION_WORDS
    ):
        return 0
    numbers = cells.cast(pl.Float64, strict=False).drop_nulls().to_numpy()
    if (len(numbers) < len(cells) or cells.dtype.is_temporal()) and _are_dates(cells):
        return 3 + is_named + is_plain
    if not len(numbers):  # So named, text with digits is a time that cannot be read.
        text = as_text(cells)
        return int(is_named and text.str.contains(r"\d").all() and not text.str.contains(TIME_OF_DAY).any())
    if look_like_times(numbers) and (
        is_named or (not names_an_id(name or "") and numbers.max() < 1.5 * numbers.min())
    ):
        return 3 + is_named + is_plain if _are_days(numbers) or is_named else 1
    return 2 * is_plain


def time_columns(table: Table, columns: Mapping[int, pl.Series]) -> list[int]:
    """Of these columns, the likeliest to hold the times: none, one, or several that tie."""
    scores = {
        at: _likeness_to_a_time(
            table.header[at] if table.header else None,
            by_format(cells.head(_SAMPLED), table.time_format) if table.time_format else cells,
        )
        for at, cells in columns.items()
    }
    return [at for at, score in scores.items() if score == max(scores.values()) > 0]


def time_of_day_column(table: Table, columns: Mapping[int, pl.Series]) -> int | None:
    """A column that is named time, and holds the hours and minutes of another column's days."""
    for at, cells in columns.items():
        words = set(words_of(table.name_of(at)))
        is_named = "time" in words and words <= {*TIME_WORDS, *_QUALIFIERS} and cells.count()
        if is_named and as_text(cells.head(_SAMPLED)).str.contains(r"^\d\d?:\d\d").all():
            return at
    return None


def with_time_of_day(days: pl.Series, clocks: pl.Series) -> pl.Series:
    """A day with no time of day stays a day. So does one that has its own."""
    text = (
        days.dt.date().cast(pl.String)
        if days.dtype == pl.Datetime and not (seconds_of(days) % SECONDS_A_DAY > 0).any()
        else as_text(days)
    )
    return where(~text.str.contains(":"), text + " " + clocks.cast(pl.String)).fill_null(text)


def moment_of(value: Any, clock: Clock, option: str) -> tuple[float, Clock]:
    """From a date, a timestamp, a number, or text that spells one. Also the `clock`, with its order settled."""
    value = value.astype("datetime64[us]").item() if isinstance(value, np.datetime64) else plain(value)
    if isinstance(value, datetime):
        value = value.replace(tzinfo=value.tzinfo or UTC).astimezone(UTC)
    table = table_of_frame(pl.DataFrame({"time": pl.Series([value], strict=False)}), "the option")
    cells = table.read_all()
    readings, own = read_times(table, 0, cells.columns[0], cells.lines, as_numbers=not clock.dated)
    if own is None or own.fault:
        raise InputError(f"`{option}` must be a date such as 2024-12-31, or a number; got {show(value)}.")
    own = own._replace(example=f"{show(str(value))} (`{option}`)")
    clock.check_alike(own)
    clock = clock.settled(own.proven_order)
    moment = readings[own.settled(clock.proven_order).orders[0]]
    return float(clock.cutoffs(moment, own, trusts_zones=True)[0]), clock
