"""Dates as seconds since 1970. Polars reads them, from a table of spellings.

Where a spelling leaves the order of day, month and year open, a column has a reading for each order that fits it.
"""

import re
from collections.abc import Iterable
from enum import Flag, auto
from functools import reduce
from operator import or_
from typing import NamedTuple

import numpy as np
import polars as pl

from suffuse.engine.arrays import Floats, Ints
from suffuse.errors import InputError, show
from suffuse.read.table import SECONDS_A_DAY, YEAR_1000, seconds_of

GIVE_THE_FORMAT = "Give its pattern, as in `time_format='%d.%m.%Y %H:%M %Z'`."
ORDERS = ("dmy", "mdy", "ymd")
# Separators have become single spaces. These spellings can be read in only one way.
_DAYS = ("%Y %m %d", "%Y%m%d", "%d %B %Y", "%d %B %y", "%d%B%Y", "%d%B%y", "%B %d %Y", "%Y %B %d")
_DAYS_BY_ORDER = {"dmy": ("%d %m %Y", "%d %m %y"), "mdy": ("%m %d %Y", "%m %d %y"), "ymd": ("%y %m %d",)}
_CLOCKS = ("%H:%M:%S%.f", "%H:%M", "%I:%M:%S%.f%p", "%I:%M%p", "%H%M%S%.f")
_ISO = ("%Y-%m-%d", "%Y-%m-%d %H:%M:%S%.f", "%Y-%m-%dT%H:%M:%S%.f")
_MONTH = "(jan|feb|mar|apr|may|jun|jul|aug|sep|oct|nov|dec)[a-z]*"
DATE_LIKE = (
    rf"(?i)^([a-z]+,? )?(\d{{1,4}}[-/.]\d\d?[-/.]\d\d|\d{{4}}[-/.]\d\d?[-/.]\d|\d{{8}}[t ]\d{{4}}"
    rf"|\d{{1,4}}(st|nd|rd|th)?[-/. ]*{_MONTH}[-/., ]*\d|{_MONTH}[-/. ]+\d\d?(st|nd|rd|th)?[-/., ]+\d)"
)
TIME_OF_DAY = r"^\d{1,3}:\d\d(:\d\d(\.\d+)?)?$"
_LATEST_SHORT_YEAR = 2040  # A column of two-digit years that all lie beyond it is of the century before.


class Traits(Flag):
    """What some of a column's dates have."""

    NONE = 0
    ZONE = auto()
    NO_ZONE = auto()
    NO_TIME_OF_DAY = auto()


class Dates(NamedTuple):
    readings: dict[str, Floats]  # for each order that reads the most cells, with NaN for the others
    traits: Traits

    @property
    def in_doubt(self) -> bool:
        first, *others = self.readings.values()
        return any(each is not first and not np.array_equal(each, first, equal_nan=True) for each in others)


def _read_as(text: pl.Series, formats: Iterable[str]) -> Floats:
    """Each format is tried on the cells that are still unread."""
    found = np.full(len(text), np.nan)
    unread = np.flatnonzero(text.is_not_null().to_numpy())
    for format in formats:
        if len(unread):
            seconds = seconds_of(text.gather(unread).str.to_datetime(format, strict=False, time_unit="us"))
            found[unread] = np.where(seconds > YEAR_1000, seconds, np.nan)
            unread = unread[np.isnan(found[unread])]
    return found


def _in_one_century(seconds: Floats) -> Floats:
    """Years of two digits get the centuries that put them closest together."""
    days = pl.Series(seconds / SECONDS_A_DAY, nan_to_null=True).cast(pl.Int32).cast(pl.Date)
    years = days.dt.year().drop_nulls().unique().sort().to_numpy()
    if not len(years):
        return seconds
    gaps = np.diff(years, prepend=years[-1] - 100)
    first = years[gaps.argmax()]
    if first == years[0] and first < _LATEST_SHORT_YEAR:
        return seconds
    return np.where(days.dt.year().to_numpy() >= first, seconds_of(days.dt.offset_by("-100y")), seconds)


def _read_days(days: pl.Series) -> dict[str, Floats]:
    """Of distinct spellings."""
    days = days.str.replace(r"^(MON|TUE|WED|THU|FRI|SAT|SUN)[A-Z]*,? ", "").str.replace(
        r"(\d)(ST|ND|RD|TH)\b", "${1}"
    )
    days = days.str.replace_all(r"[-/., ]+", " ").str.strip_chars()
    plain = _read_as(days, _DAYS)
    readings = dict.fromkeys(ORDERS, plain)
    if np.isnan(plain).any():
        for order, formats in _DAYS_BY_ORDER.items():
            readings[order] = np.where(np.isnan(plain), _read_as(days, formats), plain)
    if not days.str.contains(r"\d{4}").any():
        readings = {order: _in_one_century(each) for order, each in readings.items()}
    return readings


def _likeliest(readings: dict[str, Floats], counts: Ints) -> dict[str, Floats]:
    """Those that read most cells. A reading that takes the days for years spreads them over decades."""
    read = {order: np.isfinite(each) @ counts for order, each in readings.items()}
    best = {order: each for order, each in readings.items() if read[order] == max(read.values())}
    years = {order: len(np.unique(each // (365 * SECONDS_A_DAY))) for order, each in best.items()}
    return {order: each for order, each in best.items() if years[order] <= 3 * min(years.values()) + 1}


def _read_text(cells: pl.Series) -> Dates:
    text = cells.str.normalize("NFKC").str.strip_chars().str.to_uppercase()
    parts = text.str.extract_groups(r"^(.*?)(?:(?:,? +|T|:)(\d\d?:\d\d.*|\d{6}(?:[Z+.-].*)?))?$")
    days, clocks = parts.struct.unnest()
    days = days.fill_null("")
    distinct = days.unique()
    places = days.replace_strict(distinct, np.arange(len(distinct))).to_numpy()
    clocks = (
        clocks.str.replace_all(" ", "", literal=True)
        .str.replace("(UTC|GMT|Z)$", "+00:00")
        .str.replace("UTC|GMT", "")
    )
    is_zoned = clocks.str.contains("[+-]")
    formats = [*_CLOCKS, *(f"{each}%#z" for each in _CLOCKS)][:: -1 if is_zoned.any() else 1]
    within_day = _read_as("1970-01-01 " + clocks, (f"%Y-%m-%d {each}" for each in formats))
    is_bare = clocks.is_null().to_numpy()
    within_day[is_bare] = 0
    likeliest = _likeliest(_read_days(distinct), np.bincount(places))
    readings = {order: each[places] + within_day for order, each in likeliest.items()}
    is_read = np.isfinite(next(iter(readings.values())))
    zoned = is_zoned.fill_null(False).to_numpy()
    marks = {Traits.ZONE: zoned, Traits.NO_ZONE: ~zoned, Traits.NO_TIME_OF_DAY: is_bare}
    return Dates(
        readings, reduce(or_, (trait for trait, rows in marks.items() if (rows & is_read).any()), Traits.NONE)
    )


def by_format(cells: pl.Series, format: str | None) -> pl.Series:
    """Read text by the user's pattern, if that fits most of it."""
    if format is None or cells.dtype != pl.String:
        return cells
    try:
        typed = cells.str.strip_chars().str.to_datetime(format, strict=False, time_unit="us")
    except pl.exceptions.PolarsError as error:
        raise InputError(
            f"`time_format` {show(format)} is no pattern of a date: {str(error).splitlines()[0]}"
        ) from error
    return (
        cells
        if 2 * typed.count() <= cells.count()
        else typed
        if re.search("%[HIkRTs]", format)
        else typed.dt.date()
    )


def read_dates(cells: pl.Series) -> Dates:
    """From text, or from a column of dates or timestamps."""
    if cells.dtype == pl.String:
        first = cells.drop_nulls().head(1)
        usual = next((each for each in _ISO if np.isfinite(_read_as(first, [each])).any()), None)
        typed = cells.str.to_datetime(usual or _ISO[0], strict=False, time_unit="us")
        if usual is None or typed.count() < cells.count():
            return _read_text(cells)
        cells = typed.dt.date() if usual == _ISO[0] else typed
    traits = Traits.ZONE if getattr(cells.dtype, "time_zone", None) else Traits.NO_ZONE
    return Dates(
        dict.fromkeys(ORDERS, seconds_of(cells)),
        traits | Traits.NO_TIME_OF_DAY if cells.dtype == pl.Date else traits,
    )


def order_refusal(example: str, orders: Iterable[str]) -> InputError:
    choices = " or ".join(f"`date_order={order!r}`" for order in orders)
    return InputError(
        f"Nothing in this job shows the order of day, month and year in {example}. Pass {choices}."
    )
