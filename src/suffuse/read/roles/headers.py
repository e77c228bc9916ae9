"""Telling a header from a first row of data, for each kind of table."""

import re
from collections.abc import Callable, Sequence

from suffuse.read.columns import (
    ITEM_NAMES,
    LABEL_NAMES,
    NODE_NAMES,
    USER_NAMES,
    Column,
    are_two_kinds,
    end_pairs,
    matching,
    named,
    simplified,
    words_of,
)
from suffuse.read.formats.layout import Cells, TableKind
from suffuse.read.roles.ends import WEIGHT_NAMES
from suffuse.read.table import is_number

THINGS = {
    "node", "vertex", "id", "name", "gene", "protein", "interactor", "user", "person", "author", "actor", "item",
    "entity", "word", "character", "city", "account", "paper", "member", "column", "col", "sample", "symbol",
    "product", "page", "document", "doc", "customer", "movie", "key",
}  # fmt: skip
# of a knowledge graph's triples
_RELATION_NAMES = ("relation", "relationid", "relationship", "predicate", "rel")


_CHARACTERS, _LEAST_ROWS = (r"\d", "[a-z]", "[A-Z]", "_"), 20


def _all_words(row: Cells) -> bool:
    return not any(map(is_number, row))


def words_over_numbers(first: Cells, body: list[Cells]) -> bool:
    columns = (
        [row[at] for row in body if len(row) > at and row[at]] for at, cell in enumerate(first) if cell
    )
    return _all_words(first) and any(
        cells and sum(map(is_number, cells)) >= 0.9 * len(cells) for cells in columns
    )


def _is_unlike_its_columns(first: Cells, body: list[Cells]) -> bool:
    """As `user,device` over `u1,d7`: each name has a kind of character that no id has, or lacks one that all have."""

    def is_unlike(at: int) -> bool:
        own, *others = (
            {kind for kind in _CHARACTERS if re.search(kind, row[at])}
            for row in (first, *body)
            if row[at:] and row[at]
        )
        is_enough = len(others) >= _LEAST_ROWS
        lacks = set.intersection(*others) - own if others else set()
        return bool(lacks & {r"\d"} or (is_enough and (lacks or own - set.union(*others))))

    return len(first) > 1 and all(first[:2]) and is_unlike(0) and is_unlike(1)


def _is_saved_index(first: Cells, body: list[Cells]) -> bool:
    """The header that pandas writes over unnamed columns: 0,1,2 or, with its index, ,0,1,2."""
    return len(first) > 2 and first == ["", *map(str, range(len(first) - 1))]


def _gives(wanted: Sequence[Column | None]) -> Callable[[Cells], bool]:
    """Whether a row holds a column name that the user gave."""
    names = [column for column in wanted if isinstance(column, str) and not column.isdigit()]
    return lambda cells: any(matching(cells, name) for name in names)


def _is_edge_header(first: Cells, body: list[Cells]) -> bool:
    ends = {cell for row in body for cell in row[:2]}
    if any(cell in ends for cell in first[:2] if cell) or not _all_words(first):
        return _is_saved_index(first, body)
    if words_over_numbers(first, body) or named(first, WEIGHT_NAMES) is not None:
        return True
    if _is_unlike_its_columns(first, body):
        return True
    stems = {word for cell in first[:2] for word in words_of(cell)} & THINGS
    alike = any(stems & set(words_of(end)) for end in ends)
    return bool(end_pairs(first, doubtful=True) and stems and not alike)


def edge_kind(*wanted: Column | None) -> TableKind:
    gives = _gives(wanted)

    def names_columns(cells: Cells) -> bool:
        # `from_7,to_7` is an edge between two ids.
        pairs = [pair for pair in end_pairs(cells) if not any(map(str.isdigit, words_of(cells[pair[0]])))]
        return (
            gives(cells)
            or bool(pairs)
            or (named(cells, _RELATION_NAMES) is not None and bool(end_pairs(cells, doubtful=True)))
            or (
                len(cells) > 1
                and all(words_of(cell)[-1:] == ["id"] for cell in cells[:2])
                and are_two_kinds(*cells[:2])
            )
            or (
                len(cells) > 2
                and [*map(simplified, cells[:2])] == ["node1", "node2"]
                and named(cells, WEIGHT_NAMES) is not None
            )
        )

    return TableKind(
        names_columns,
        _is_edge_header,
        ragged_advice="If each line lists a node's neighbours, pass `format='adjlist'`.",
    )


def label_kind(
    *wanted: Column | None, is_node: Callable[[str], bool] | None, doubt: Callable[[Cells], None]
) -> TableKind:
    """`is_node` knows the graph's ids, if there is a graph. `doubt` hears of a first row that could be either."""
    gives = _gives(wanted)

    def names_columns(cells: Cells) -> bool:
        node = named(cells, NODE_NAMES)
        is_data = is_node is not None and is_node(cells[0])
        return gives(cells) or (
            node is not None and named(cells, (*LABEL_NAMES[:-1], "value")) is not None and not is_data
        )

    def is_header(first: Cells, body: list[Cells]) -> bool:
        if (is_node is not None and is_node(first[0])) or not _all_words(first) or len(first) < 2:
            return _is_saved_index(first, body)
        if any(row[1:2] == first[1:2] for row in body):
            return False
        names_ids = (
            words_of(first[0])[-1:] == ["id"] or named(first, NODE_NAMES + LABEL_NAMES[:-1]) is not None
        )
        if names_ids or words_over_numbers(first, body):
            return True
        doubt(first)
        return is_node is not None and any(is_node(row[0]) for row in body[:32])

    advice = "If each line lists a node's labels, pass `label_format='lists'`."
    return TableKind(names_columns, is_header, ragged_advice=advice)


def point_kind(*wanted: Column | None) -> TableKind:
    gives = _gives(wanted)

    def names_columns(cells: Cells) -> bool:
        return gives(cells) or (len(cells) > 1 and simplified(cells[0]) in NODE_NAMES and _all_words(cells))

    def is_header(first: Cells, body: list[Cells]) -> bool:
        # Wavelengths or pandas' own numbers may name the features; the column of ids then gives the header away.
        names_ids = simplified(first[0]) in ("", *NODE_NAMES) and not is_number(first[0])
        counts = first == [str(number) for number in range(len(first))] and any(
            not cell.isdigit() for row in body for cell in row
        )
        return names_ids or words_over_numbers(first, body) or (counts and len(first) > 1)

    return TableKind(names_columns, is_header, least_width=1)


def interaction_kind(*wanted: Column | None) -> TableKind:
    gives = _gives(wanted)

    def names_columns(cells: Cells) -> bool:
        return gives(cells) or None not in (named(cells, USER_NAMES), named(cells, ITEM_NAMES))

    def is_header(first: Cells, body: list[Cells]) -> bool:
        if any(row[:1] == first[:1] or row[1:2] == first[1:2] for row in body):
            return False
        knows_a_name = _all_words(first) and named(first, USER_NAMES + ITEM_NAMES) is not None
        return (
            knows_a_name
            or _is_unlike_its_columns(first, body)
            or words_over_numbers(first, body)
            or _is_saved_index(first, body)
        )

    return TableKind(names_columns, is_header)


def attribute_kind(*wanted: Column | None, is_node: Callable[[str], bool] | None) -> TableKind:
    """Without the graph's ids to say otherwise, a first row of words is a header."""
    gives, of_points = _gives(wanted), point_kind()

    def is_data(cells: Cells) -> bool:
        return is_node is not None and any(map(is_node, cells[:2]))

    def names_columns(cells: Cells) -> bool:
        names_ids = named(cells, NODE_NAMES) is not None and sum(map(bool, cells)) > 1
        return gives(cells) or (names_ids and _all_words(cells) and not is_data(cells[:1]))

    def is_header(first: Cells, body: list[Cells]) -> bool:
        return of_points.is_header(first, body) or (_all_words(first) and not is_data(first))

    return TableKind(names_columns, is_header, has_prose=True)
