"""Tables of users and items."""

from collections.abc import Iterable, Mapping
from dataclasses import dataclass
from typing import Any

import numpy as np

from suffuse.engine.arrays import Floats, Ints, Mask
from suffuse.engine.limits import check_weights
from suffuse.errors import InputError, check_range, counted, show, type_name
from suffuse.graph.ids import Ids, series_of
from suffuse.graph.matrices import checked_matrix
from suffuse.graph.numbering import IdEncoder, encode
from suffuse.read.columns import ITEM_NAMES, USER_NAMES, Column, simplified
from suffuse.read.files import PathLike, is_path
from suffuse.read.formats.containers import open_table
from suffuse.read.formats.layout import TextOptions
from suffuse.read.roles.chooser import Roles
from suffuse.read.roles.ends import times_of
from suffuse.read.roles.headers import interaction_kind
from suffuse.read.table import Batch, Frame, Table, is_frame, table_of_frame, warn_of_header
from suffuse.read.values.cells import as_text, tidied
from suffuse.read.values.numbers import parse_numbers, required_numbers
from suffuse.read.values.words import truths

_RATING_NAMES = ("rating", "ratings", "stars", "score", "weight", "sign", "vote", "liked", "like")


@dataclass(frozen=True, kw_only=True)
class InteractionColumns:
    user: Column | None = None
    item: Column | None = None
    rating: Column | None = None
    time: Column | None = None
    min_rating: float | None = None


@dataclass(frozen=True, eq=False, repr=False)
class Interactions:
    """Row for row: a user and an item, each in its own id space, and whether the rating was high enough.

    Examples:
        >>> import polars as pl
        >>> suffuse.read_interactions(pl.DataFrame({"user": ["ann", "bob"], "item": ["tea", "tea"]}))
        Interactions(2 rows, 2 users, 1 item)
    """

    users: Ids
    items: Ids
    user_rows: Ints
    item_rows: Ints
    liked: Mask | None = None
    times: Floats | None = None
    notes: tuple[str, ...] = ()

    def __repr__(self) -> str:
        sizes = (
            counted(len(self.user_rows), "row"),
            counted(len(self.users), "user"),
            counted(len(self.items), "item"),
        )
        return f"Interactions({', '.join(sizes)})"


def _choose_columns(table: Table, wanted: InteractionColumns) -> tuple[int, int, int | None, int | None]:
    roles = Roles(
        table, user_column=wanted.user, item_column=wanted.item, rating_column=wanted.rating, time=wanted.time
    )
    if wanted.rating is not None and wanted.min_rating is None:
        raise InputError("Ratings only decide which rows count. Give `min_rating` with `rating_column`.")
    roles.by_name("user_column", USER_NAMES)
    roles.by_name("item_column", ITEM_NAMES)
    roles.by_name("rating_column", _RATING_NAMES)
    roles.by_cells("user_column", "item_column")
    if len(ends := roles.columns("user_column", "item_column")) < 2:
        raise InputError(
            f"{table.origin} needs a column of users and a column of items. If it has both, pass `delimiter`."
        )
    if not table.header:
        roles.give("rating_column", next(iter(roles.free), None))
    if wanted.min_rating is not None and roles["rating_column"] is None:
        raise InputError(
            f"{table.origin}: `min_rating` needs ratings. Name their column with `rating_column`."
        )
    return ends[0], ends[1], roles["rating_column"], roles["time"]


def _as_ratings(table: Table, batch: Batch) -> Floats:
    """Ratings that nobody asked for may hold anything, and a yes is a like."""
    numbers = parse_numbers(table, batch.columns[2], batch.lines)
    return (numbers if numbers.count() else truths(as_text(tidied(batch.columns[2])))).to_numpy()


def _least_like(ratings: Floats, name: str) -> float | None:
    """The lowest of these ratings that is above the middle of their scale. None, if they are counts or all likes."""
    values = np.unique(ratings[np.isfinite(ratings)])
    tops = (1, 5, 10, 100) if name.startswith(("rating", "stars")) else (1, 5, 10)
    top = next((each for each in tops if len(values) > 1 and values[-1] <= each), None)
    if (
        top is None
        or (name == "weight" and values[0] > 0)
        or (not name.startswith(("rating", "stars")) and values[-1] != top)
    ):
        return None
    middle = 0 if values[0] < 0 else (top + (top > 1)) / 2
    return float(values[values > middle][0]) if values[0] <= middle < values[-1] else None


def interactions_of_table(table: Table, wanted: InteractionColumns) -> Interactions:
    user, item, rating, time = columns = _choose_columns(table, wanted)
    encoders, parts, times = (IdEncoder(), IdEncoder()), [], []
    codes: tuple[list[Ints], list[Ints]] = ([], [])
    for batch in table.read([column for column in columns if column is not None]):
        for position, what in enumerate(("user", "item")):
            codes[position].append(encoders[position].encode(table.ids(batch, position, what)))
        if rating is not None and wanted.min_rating is None:
            parts.append(_as_ratings(table, batch))
        elif rating is not None:
            parts.append(required_numbers(table, batch, 2, "rating"))
        times += [] if time is None else [Batch(batch.lines, batch.columns[-1:])]
    if not sum(map(len, codes[0])):
        raise InputError(f"{table.origin} holds no interactions.")
    (users, user_rows), (items, item_rows) = (encoder.finish() for encoder in encoders)
    user_rows = user_rows[np.concatenate(codes[0])]
    item_rows = item_rows[np.concatenate(codes[1])]
    lone = (user_rows == user_rows[0]).sum() == 1 == (item_rows == item_rows[0]).sum()
    if table.header is None and table.header_in_doubt and lone and len(user_rows) > 2:
        warn_of_header(table.origin, table.sample[0], is_header=False)
    notes = [*table.notes, f"users from {table.describe(user)}, items from {table.describe(item)}"]
    kept, least = None, wanted.min_rating
    if rating is not None and least is None:
        least = _least_like(np.concatenate(parts), simplified(table.name_of(rating)))
    if rating is not None and least is not None:
        if not (kept := ~(np.concatenate(parts) < least)).any():
            raise InputError(f"{table.origin}: no rating in {table.describe(rating)} reaches {show(least)}.")
        notes.append(f"{counted(kept.sum(), 'row')} with {table.describe(rating)} at least {least:g}")
    when = None if time is None else times_of(table, times, time)
    return Interactions(users, items, user_rows, item_rows, kept, when, tuple(notes))


def read_interactions(
    interactions: PathLike | Frame,
    *,
    user_column: Column | None = None,
    item_column: Column | None = None,
    rating_column: Column | None = None,
    min_rating: float | None = None,
    time: Column | None = None,
    format: str | None = None,
    delimiter: str | None = None,
    header: bool | None = None,
    encoding: str | None = None,
    decimal: str | None = None,
    sheet: str | int | None = None,
) -> Interactions:
    r"""Read a row for each user and item.

    Args:
        interactions: A path or a frame.
        user_column: The column of users.
        item_column: The column of items.
        rating_column: The column of ratings, for `min_rating`.
        min_rating: Rows rated below this are not learnt from, but their items still count as seen. By default,
            a like is a rating above the middle of its scale.
        time: A column of times. Evaluation then hides each user's newest item rather than a random one.
        format: The format, if the extension does not say.
        delimiter: A character, "::", or "tab", "space", "comma", "semicolon" or "pipe".
        header: Whether the first row names the columns.
        encoding: The text encoding; by default, UTF-8.
        decimal: The decimal mark, "." or ",".
        sheet: A workbook's sheet, by name or by number from 1.

    Returns:
        The rows.

    Examples:
        >>> from pathlib import Path
        >>> _ = Path("seen.csv").write_text("user,item\nann,tea\nann,jam\n")
        >>> suffuse.read_interactions("seen.csv")
        Interactions(2 rows, 1 user, 2 items)
    """
    if min_rating is not None:
        check_range("min_rating", min_rating, -np.inf)
    columns = InteractionColumns(
        user=user_column, item=item_column, rating=rating_column, time=time, min_rating=min_rating
    )
    if not is_path(interactions):
        return interactions_of_table(table_of_frame(interactions), columns)
    options = TextOptions(
        format=format, delimiter=delimiter, header=header, encoding=encoding, decimal=decimal, sheet=sheet
    )
    with open_table(
        interactions, options, interaction_kind(user_column, item_column, rating_column, time), format
    ) as table:
        return interactions_of_table(table, columns)


def _of_mapping(histories: Mapping[Any, Any]) -> Interactions:
    lists = [
        list(items) if isinstance(items, Iterable) and not isinstance(items, str) else [items]
        for items in histories.values()
    ]
    names = series_of(histories)
    listed = series_of([item for items in lists for item in items])
    if not lists or names.has_nulls() or listed.has_nulls():
        raise InputError("The mapping needs at least one user, and no user or item may be None.")
    (users, user_rows), (items, item_rows) = encode(names), encode(listed)
    return Interactions(users, items, np.repeat(user_rows, list(map(len, lists))), item_rows)


def _of_matrix(matrix: Any, min_rating: float | None) -> Interactions:
    entries = checked_matrix(matrix, "The matrix").tocoo()
    check_weights(
        entries.data, lambda at: f"The matrix, row {entries.row[at]}: the value {entries.data[at]:g}"
    )
    kept = entries.data != 0
    liked = None if min_rating is None else entries.data[kept] >= min_rating
    return Interactions(
        Ids.counting(matrix.shape[0]),
        Ids.counting(matrix.shape[1]),
        entries.row[kept],
        entries.col[kept],
        liked,
    )


def as_interactions(value: Any, min_rating: float | None = None) -> Interactions:
    if is_path(value) or is_frame(value):
        return read_interactions(value, min_rating=min_rating)
    if hasattr(value, "dtype") and hasattr(value, "ndim"):
        return _of_matrix(value, min_rating)
    if not isinstance(value, Interactions | Mapping):
        raise InputError(
            "Interactions must be a path, a frame, a users-by-items matrix or a mapping from user to items; "
            f"got a {type_name(value)}."
        )
    if min_rating is not None:
        raise InputError(
            "`min_rating` needs ratings: give it to read_interactions, or with a path, frame or matrix."
        )
    return value if isinstance(value, Interactions) else _of_mapping(value)
