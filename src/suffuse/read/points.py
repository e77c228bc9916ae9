"""Tables and arrays of feature vectors."""

import io
from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np
import polars as pl

from suffuse.engine.arrays import Array, Floats
from suffuse.errors import InputError, counted, show, show_some
from suffuse.graph.ids import Ids, join_series, series_of
from suffuse.graph.numbering import encode
from suffuse.read.columns import NODE_NAMES, Column, names_an_id, simplified
from suffuse.read.files import PathLike, extension_of, open_bytes, origin_of, parsing, read_whole
from suffuse.read.formats.containers import open_table
from suffuse.read.formats.layout import TextOptions
from suffuse.read.roles.chooser import Roles
from suffuse.read.roles.headers import point_kind
from suffuse.read.roles.ids import counts_rows
from suffuse.read.table import Batch, Table
from suffuse.read.values.cells import tidied
from suffuse.read.values.numbers import required_numbers, sampled_numbers
from suffuse.read.values.words import truths

_LABEL_NAMES = ("label", "labels", "class", "classlabel", "category", "target")
_ADVICE = "Correct it, drop the row, or leave the column out with `ignore`."


@dataclass(frozen=True, eq=False, repr=False)
class Points:
    """`values` has a row for each of `nodes`. `labels` is a frame of nodes and labels, if the file held any.

    Examples:
        >>> import numpy
        >>> numpy.save("points.npy", numpy.eye(3))
        >>> suffuse.read_points("points.npy").nodes
        [0, 1, 2]
    """

    ids: Ids
    values: Array
    origin: str = "The array of points"
    columns: list[str] | None = None
    labels: pl.DataFrame | None = None
    notes: tuple[str, ...] = ()

    @property
    def nodes(self) -> list[object]:
        """The ids, in the order of the rows of `values`."""
        return self.ids.series.to_list()

    def place(self, row: int, column: int) -> str:
        name = show(self.columns[column]) if self.columns else column
        return f"{self.origin}, row {show(self.ids.series[int(row)])}, column {name}"

    def __repr__(self) -> str:
        return f"Points({counted(len(self.ids), 'point')}, {counted(self.values.shape[-1], 'column')})"


@dataclass(frozen=True, kw_only=True)
class PointColumns:
    id: Column | None = None
    label: Column | None = None
    ignore: Sequence[Column] = ()


def points_of(
    values: Array,
    origin: str,
    names: pl.Series | None = None,
    labels: pl.Series | None = None,
    columns: list[str] | None = None,
    notes: Sequence[str] = (),
) -> Points:
    """Rows go into the canonical order of their `names`, or else are numbered from 0."""
    if values.ndim != 2:
        raise InputError(
            f"{origin} must have two dimensions, a row for each point; its shape is {values.shape}."
        )
    if names is not None and (len(names) != len(values) or names.has_nulls()):
        raise InputError(f"{origin}: each of the {len(values):,} points needs one id.")
    ids = Ids.counting(len(values))
    if names is not None:
        ids, rows = encode(names)
        if len(ids) < len(names):
            twice = ids.take(np.flatnonzero(np.bincount(rows) > 1))
            raise InputError(
                f"{origin}: several rows have the id {show_some(twice, 3)}. `id_column` picks another column."
            )
        values = values[np.argsort(rows)] if (np.diff(rows) < 0).any() else values
    frame = (
        None
        if labels is None
        else pl.DataFrame({"node": ids.series if names is None else names, "label": labels})
    )
    return Points(ids, values, origin, columns, frame, tuple(notes))


def _is_text(table: Table, column: int) -> bool:
    words = tidied(table.sampled(column))
    return bool(words.count()) and not len(sampled_numbers(table, column)) and not truths(words).count()


def _choose_columns(table: Table, wanted: PointColumns) -> tuple[int | None, int | None, list[int]]:
    roles = Roles(table, id_column=wanted.id, label_column=wanted.label)
    roles.set_aside(table.locate(column, "ignore") for column in wanted.ignore)
    roles.by_name("label_column", _LABEL_NAMES)
    roles.by_name("id_column", NODE_NAMES)
    if 0 in roles.free:
        first = table.sampled(0)
        is_named = table.header and (
            0 in roles.saved_indexes or simplified(table.header[0]) == "index" or names_an_id(table.header[0])
        )
        if is_named or _is_text(table, 0) or (table.width > 2 and len(first) > 10 and counts_rows(first)):
            roles.give("id_column", 0)
    roles.give("id_column", next(iter(roles.saved_indexes), None))
    roles.set_aside(roles.saved_indexes)
    id, label, features = roles["id_column"], roles["label_column"], roles.free
    if not features:
        raise InputError(
            f"{table.origin} has no column of numbers. If it should, name the separator with `delimiter`."
        )
    return id, label, features


def _numbers(table: Table, batch: Batch, features: list[int]) -> Floats:
    """All columns in one cast, and one by one only where that fails."""
    plain = table.decimal is None and all(
        each.dtype == pl.String or each.dtype.is_numeric() for each in batch.columns[: len(features)]
    )
    values = np.full((len(batch.lines), len(features)), np.nan)
    if plain:
        frame = pl.DataFrame({str(at): batch.columns[at] for at in range(len(features))})
        values = frame.cast(pl.Float64, strict=False).to_numpy(order="c", writable=True)
    for at in np.flatnonzero(np.isnan(values).any(axis=0)):
        what = f"value in {table.describe(features[at])}"
        values[:, at] = required_numbers(
            table, Batch(batch.lines, [batch.columns[at], *batch.columns[len(features) :]]), 0, what, _ADVICE
        )
    return values


def points_of_table(table: Table, wanted: PointColumns, index: pl.Series | None = None) -> Points:
    """`index` gives the ids if no column does."""
    id, label, features = _choose_columns(table, wanted)
    blocks, names, labels = [], [], []
    for batch in table.read(features + [column for column in (id, label) if column is not None]):
        blocks.append(_numbers(table, batch, features))
        names += [] if id is None else [table.ids(batch, len(features), "id")]
        labels += [] if label is None else [series_of(batch.columns[-1])]
    if not blocks:
        raise InputError(f"{table.origin} holds no points.")
    fallback = "rows numbered from 0" if index is None else "ids from the index"
    notes = [*table.notes, fallback if id is None else f"ids from {table.describe(id)}"]
    notes += [] if label is None else [f"{table.describe(label)} holds labels, not a feature"]
    columns = [table.header[at] if table.header else str(at + 1) for at in features]
    return points_of(
        np.vstack(blocks),
        table.origin,
        join_series(names) if names else index,
        join_series(labels) if labels else None,
        columns,
        notes,
    )


def _read_arrays(path: PathLike, format: str, wanted: PointColumns) -> Points:
    origin = origin_of(path)
    if wanted.ignore or (format == "npy" and (wanted.id or wanted.label)):
        raise InputError(f"{origin} is an array, which has no named columns to choose.")
    with open_bytes(path) as stream, parsing(path, f"NumPy .{format}"):
        mappable = format == "npy" and stream.seekable() and origin != "stdin"
        loaded = np.load(path, mmap_mode="r") if mappable else np.load(io.BytesIO(read_whole(stream, origin)))
        if isinstance(loaded, np.ndarray):
            return points_of(np.asarray(loaded), origin, notes=["NumPy array", "rows numbered from 0"])
        with loaded:
            arrays = dict(loaded)
    matrices = [name for name in arrays if name in ("X", "x")] or [
        name for name in arrays if arrays[name].ndim == 2
    ]
    if len(matrices) != 1:
        raise InputError(
            f"{origin} must hold one matrix of points, or name it X. It holds {show_some(arrays, 20)}."
        )

    def vector(name: Column | None, usual: Sequence[str], option: str) -> pl.Series | None:
        if (name := name or next((each for each in usual if each in arrays), None)) is None:
            return None
        if name not in arrays or arrays[name].shape != arrays[matrices[0]].shape[:1]:
            raise InputError(
                f"{origin} has no array {show(name)} with a value for each point. Name one with `{option}`."
            )
        return series_of(arrays[name])

    names = vector(wanted.id, ("ids", "id"), "id_column")
    notes = [f"array {show(matrices[0])}", "rows numbered from 0" if names is None else "with ids"]
    return points_of(
        arrays[matrices[0]], origin, names, vector(wanted.label, ("y", "labels"), "label_column"), notes=notes
    )


def read_point_file(path: PathLike, format: str | None, options: TextOptions, wanted: PointColumns) -> Points:
    if (format := format or extension_of(path)) in ("npy", "npz"):
        return _read_arrays(path, format, wanted)
    with open_table(path, options, point_kind(wanted.id, wanted.label, *wanted.ignore), format) as table:
        return points_of_table(table, wanted)
