"""The one parser of numbers, as people write them: with decimal commas, thousands, currencies and debits."""

from dataclasses import replace

import polars as pl

from suffuse.engine.arrays import Floats
from suffuse.errors import InputError, show
from suffuse.read.table import SECONDS_A_DAY, Batch, Table, seconds_of
from suffuse.read.values.cells import nothing, tidied, where

_NUMBER = r"^[+-]?((\d+([.,]\d*)?|[.,]\d+)(e[+-]?\d+)?|\d{1,3}(,\d{3})+(\.\d+)?|\d{1,3}(\.\d{3})+(,\d+)?|inf(inity)?)$"
_DURATION = r"^(?:(-?\d+) days?,? \+?)?(\d{1,3}):(\d\d)(?::(\d\d(?:\.\d+)?))?$"
_CODES = "usd|eur|gbp|chf|jpy|cny|cad|aud|nzd|sek|nok|dkk|pln|czk|huf|inr|brl|mxn|zar|sgd|hkd|krw|rub|try|aed|kr|zł|rs"
_CURRENCY = rf"(?:\b(?:us|ca?|au?|nz|hk|r)\$|\p{{Sc}}|^(?:{_CODES})\.?|(?:{_CODES})$)"
_DOLLARS = r"^[(+-]?[$£¥₹]"  # Those who write these first mark thousands by commas.


def _durations(cells: pl.Series) -> pl.Series:
    """In seconds."""
    days, hours, minutes, seconds = cells.str.extract_groups(_DURATION).struct.unnest().cast(pl.Float64)
    return SECONDS_A_DAY * days.fill_null(0) + 3600 * hours + 60 * minutes + seconds.fill_null(0)


def _bare_amounts(cells: pl.Series) -> pl.Series:
    """Without a currency or a percent sign, and with a debit's mark as a leading minus."""
    text = cells.str.replace("\u2212", "-").str.replace(rf"^({_CURRENCY}) ?-+$|^-+ ?({_CURRENCY})$", "0")
    text = text.str.replace_all(rf" ?(%|{_CURRENCY}) ?", "").str.replace(r" ?cr$", "")
    return text.str.replace(r"^\((.*)\)$|^(.*\d) ?(?:-|dr)$", "-${1}${2}")


def _proven_decimal(text: pl.Series) -> str | None:
    """A number with both marks shows which is which, as 1,234.5 and 1,234,567 do, unless another contradicts it."""
    for mark, group in (".,", ",."):
        grouped = text.filter(text.str.contains(group, literal=True))
        fits = grouped.str.contains(rf"^[+-]?[0-9]{{1,3}}([{group}][0-9]{{3}})+([{mark}][0-9]+)?$")
        if fits.all() and grouped.str.contains(f"[{mark}]|[{group}].*[{group}]").any():
            return mark
    return None


def _decimal_of(table: Table, batch: Batch, text: pl.Series) -> str | None:
    """None, if no mark in these numbers could stand for thousands. The table's other columns may settle a doubt."""
    if proven := _proven_decimal(text):
        return proven
    marked = text.filter(text.str.contains("[.,]"))
    has_both = all(marked.str.contains(mark, literal=True).any() for mark in ".,")
    if not len(marked) or not (has_both or marked.str.contains(r"^[+-]?[1-9]\d{0,2}[.,]\d{3}$").all()):
        return None
    cells = pl.Series([cell for row in table.sample for cell in row], dtype=pl.String)
    marks = set(cells.str.extract(r"^-?\d+([.,])(\d\d?|\d{4,})$").drop_nulls())
    if len(marks) == 1 and not has_both:
        return marks.pop()
    mark = "," if marked.str.contains(",").any() else "."
    index = text.str.contains(mark, literal=True).arg_true()[0]
    raise InputError(
        f"{table.place(batch, index)}: the {'comma' if mark == ',' else 'point'} in {show(text[index])} could mark "
        "decimals or thousands. Pass `decimal=','` or `decimal='.'` to name the decimal mark."
    )


def _with_decimal_points(table: Table, batch: Batch, text: pl.Series) -> pl.Series:
    if table.decimal is None and (table.favours_decimal_comma or text.str.contains(",", literal=True).any()):
        table.decimal = _decimal_of(table, batch, text)
    if table.decimal is None:
        return text.str.replace(",", ".", literal=True)
    group = "." if table.decimal == "," else ","
    pattern = rf"^[+-]?[0-9]{{1,3}}([{group}][0-9]{{3}})+([{table.decimal}][0-9]*)?$"
    cell = pl.first()
    cleaned = (
        pl.when(cell.str.contains(pattern))
        .then(cell.str.replace_all(group, "", literal=True))
        .when(~cell.str.contains(group, literal=True))
        .then(cell)
    )
    return text.to_frame().select(cleaned.str.replace(",", ".", literal=True)).to_series()


def _spelled_numbers(table: Table, cells: pl.Series, lines: pl.Series) -> pl.Series:
    if cells.dtype.is_numeric() or cells.dtype == pl.Boolean:
        return cells.cast(pl.Float64)
    if cells.dtype in (pl.Time, pl.Duration):
        return pl.Series(seconds_of(cells), nan_to_null=True)
    if cells.dtype != pl.String:
        return nothing(cells)
    if 2 * cells.str.contains(_DURATION).sum() > cells.count():
        return _durations(cells)
    text = _bare_amounts(cells)
    spaced = text.str.contains(r"^[+-]?\d{1,3}([ '\u2019]\d{3})+([.,]\d+)?$")
    text = where(spaced, text.str.replace_all("[ '\u2019]", "")).fill_null(text)
    text = where(text.str.contains(_NUMBER), text)
    if (
        2 * text.count() < cells.count() and table.decimal is None
    ):  # So few numbers raise no question of their decimal mark.
        return text.cast(pl.Float64, strict=False)
    if (
        table.decimal is None
        and cells.str.contains(_DOLLARS).any()
        and not text.str.contains(r",\d\d?$").any()
    ):
        table.decimal = "."
    table.favours_decimal_comma |= cells.str.contains("€").any()
    numbers = _with_decimal_points(table, Batch(lines, [text]), text).cast(pl.Float64, strict=False)
    is_percent = cells.str.contains("%", literal=True)
    plain = numbers.filter(~is_percent).drop_nulls().abs()
    are_shares = is_percent.any() and (plain > 0).any() and (plain <= 1).all()
    return where(is_percent, numbers / 100).fill_null(numbers) if are_shares else numbers


def parse_numbers(table: Table, cells: pl.Series, lines: pl.Series) -> pl.Series:
    """Give each cell's number, or null. The cells may settle the table's decimal mark; a doubt of it is refused."""
    if cells.dtype == pl.String and table.decimal != "," and not table.favours_decimal_comma:
        plain = cells.cast(pl.Float64, strict=False)  # Most columns need no more.
        if plain.count() == cells.count():
            return plain.fill_nan(None)
    return _spelled_numbers(table, tidied(cells), lines)


def required_numbers(table: Table, batch: Batch, position: int, what: str, advice: str = "") -> Floats:
    """Read a column of the batch in which every cell must be a number."""
    cells = table.require(batch, position, what, advice)
    numbers = parse_numbers(table, cells, batch.lines)
    if numbers.has_nulls():
        index = numbers.is_null().arg_true()[0]
        problem = f"the {what} {show(cells[[index]].to_list()[0])} is not a number"
        raise InputError(f"{table.place(batch, index)}: {problem}. {advice}".strip())
    return numbers.to_numpy(writable=True)


def sampled_numbers(table: Table, position: int) -> Floats:
    """Give the numbers among a column's first cells, to see what it holds. No doubt is refused."""
    cells = table.sampled(position)
    mark = table.decimal or ("," if cells.str.contains(r",\d+$").any() else ".")
    return parse_numbers(replace(table, decimal=mark), cells, cells).drop_nulls().to_numpy()
