"""Cells of any type, in the plain forms that the parsers take."""

import re
from contextlib import suppress

import numpy as np
import polars as pl

from suffuse.read.values.words import BLANKS


def where(kept: pl.Series, values: pl.Series) -> pl.Series:
    return pl.select(pl.when(kept).then(values)).to_series()


def as_text(cells: pl.Series) -> pl.Series:
    if cells.dtype == pl.List(pl.String):
        return cells.list.join(" ")
    if cells.dtype.is_nested() or cells.dtype in (pl.Object, pl.Binary, pl.Duration):
        return pl.Series([None if cell is None else str(cell) for cell in cells.to_list()], dtype=pl.String)
    return cells.cast(pl.String)


def from_objects(cells: pl.Series) -> pl.Series:
    """Python objects in the Polars type that holds them all, or else as text."""
    items = [cell.tolist() if isinstance(cell, np.ndarray) else cell for cell in cells]
    with suppress(TypeError, ValueError, OverflowError, pl.exceptions.PolarsError):
        typed = pl.Series(items, strict=False)
        if typed.dtype != pl.Object and typed.count() == cells.count():
            return typed
    return as_text(cells)


def tidied(cells: pl.Series) -> pl.Series:
    """With text in one form and case, and with null for a gap however it was written."""
    cells = from_objects(cells) if cells.dtype == pl.Object else cells
    if cells.dtype not in (pl.String, pl.Categorical, pl.Enum):
        return cells.fill_nan(None) if cells.dtype.is_float() else cells
    text = cells.cast(pl.String).str.normalize("NFKC").str.strip_chars().str.to_lowercase()
    return where(~text.is_in(BLANKS), text)


def nothing(cells: pl.Series) -> pl.Series:
    return pl.repeat(None, len(cells), dtype=pl.Float64, eager=True)


def list_in(text: str) -> list[str]:
    """Split `[x, "y, z"]` or `{x,y}`; or `x|y`, with a pipe, a semicolon or a comma."""
    if (text := text.strip())[:1] + text[-1:] in ("[]", "{}"):
        items = re.findall(r"""\s*(?:"([^"]*)"|'([^']*)'|([^,]+))""", text[1:-1])
        return ["".join(item).strip() for item in items if "".join(item).strip()]
    mark = next((mark for mark in "|;" if mark in text), ",")
    return [item.strip() for item in text.split(mark) if item.strip()]
