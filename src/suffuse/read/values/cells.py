"""Cells of any type, in the plain forms that the parsers take."""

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


def _from_objects(cells: pl.Series) -> pl.Series:
    """Python objects in the Polars type that holds them all, or else as text."""
    items = [cell.tolist() if isinstance(cell, np.ndarray) else cell for cell in cells]
    with suppress(TypeError, ValueError, OverflowError, pl.exceptions.PolarsError):
        typed = pl.Series(items, strict=False)
        if typed.dtype != pl.Object and typed.count() == cells.count():
            return typed
    return as_text(cells)


def tidied(cells: pl.Series) -> pl.Series:
    """With text in one form and case, and with null for a gap however it was written."""
    cells = _from_objects(cells) if cells.dtype == pl.Object else cells
    if cells.dtype not in (pl.String, pl.Categorical, pl.Enum):
        return cells.fill_nan(None) if cells.dtype.is_float() else cells
    text = cells.cast(pl.String).str.normalize("NFKC").str.strip_chars().str.to_lowercase()
    return where(~text.is_in(BLANKS), text)


def nothing(cells: pl.Series) -> pl.Series:
    return pl.repeat(None, len(cells), dtype=pl.Float64, eager=True)
