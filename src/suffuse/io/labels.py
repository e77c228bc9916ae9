"""Label files: each is opened by its format, and its header and ids are settled."""

from dataclasses import replace

import polars as pl

from suffuse.errors import InputError, show_some, warn
from suffuse.io.files import PathLike, extension_of, files_of, origin_of
from suffuse.io.graphs import ATTRIBUTE_FORMATS, format_of, read_node_labels
from suffuse.io.label_cells import labels_of_indicators, labels_of_lists, labels_of_table, retyped
from suffuse.io.label_table import LabelChoices, LabelTable
from suffuse.io.tables import open_table, read_rows
from suffuse.tables.columns import LABEL_NAMES, Column, Position, matching, named
from suffuse.tables.headers import attribute_kind, label_kind
from suffuse.tables.ids import Ids
from suffuse.tables.layout import Cells, TextOptions
from suffuse.tables.nodes import id_column, share_known, with_kinds
from suffuse.tables.table import Table


def read_gene_sets(path: PathLike, options: TextOptions) -> pl.DataFrame:
    """GMT: each row is a set's name, a description and then its members, between tabs."""
    rows = read_rows(path, replace(options, delimiter=options.delimiter or "\t"))
    if short := next((row for row in rows if len(row.cells) < 2 or not row.cells[0]), None):
        raise InputError(
            f"{origin_of(path)}, line {short.line}: a gene set needs a name, a description and members, between tabs."
        )
    pairs = [(member, row.cells[0]) for row in rows for member in row.cells[2:] if member]
    return pl.DataFrame(pairs, {"node": pl.String, "label": pl.String}, orient="row")


def _column_of_ids(table: Table, label_column: Column | None, ids: Ids | None) -> Position | None:
    """Where the graph's ids show it: a wide table may have a row number, a name and a customer id."""
    if ids is None or table.width < 3:
        return None

    def cells_of(position: int) -> pl.Series:
        return pl.Series([row[position] for row in table.sample if len(row) > position], dtype=pl.String)

    label = next(iter(matching(table.header or (), str(label_column))), None)
    label = int(label_column) - 1 if label is None and str(label_column).isdigit() else label  # type: ignore[arg-type]
    position = (
        id_column(table, cells_of, None, ids, named(table.header, LABEL_NAMES) if label is None else label)
        or 0
    )
    return Position(position) if share_known(cells_of(position), ids) else None


def _read_pairs(
    path: PathLike,
    options: TextOptions,
    node_column: Column | None,
    choices: LabelChoices,
    format: str,
    ids: Ids | None,
) -> LabelTable:
    doubts: list[Cells] = []
    kind = label_kind(
        node_column,
        choices.column,
        choices.time,
        *(ids.kinds if ids else ()),
        is_node=None if ids is None else ids.has,
        doubt=doubts.append,
    )
    with open_table(path, options, kind, format) as table:
        table = with_kinds(table, ids)
        node_column = _column_of_ids(table, choices.column, ids) if node_column is None else node_column
        found = labels_of_table(table, node_column, choices)
        labels = found.frame
        if doubts and (
            table.header
            or (labels["label"] == doubts[0][1]).sum() == 1 < len(labels) - labels["label"].n_unique()
        ):
            warn(
                f"{table.origin}: the first row ({show_some(doubts[0])}) was read as "
                f"{'a header' if table.header else 'a label'}, but could be either. "
                "Pass `header=True` or `header=False` to settle it."
            )
    return found


def read_label_file(
    path: PathLike,
    options: TextOptions,
    choices: LabelChoices,
    *,
    node_column: Column | None = None,
    attribute: str | None = None,
    format: str | None = None,
    ids: Ids | None = None,
) -> LabelTable:
    """A folder or a pattern gives the labels of all its files, each with its own layout.

    The graph's `ids`, where they are known, help to tell a header from a first row.
    """

    def read(path: PathLike) -> LabelTable:
        origin, own_format = origin_of(path), format_of(path, format)
        if own_format in ATTRIBUTE_FORMATS:
            found = LabelTable(read_node_labels(path, own_format, attribute, options), origin, attribute)
            return retyped(found, choices)
        if attribute is not None:
            raise InputError(
                f"`attribute` needs a file with node attributes ({', '.join(ATTRIBUTE_FORMATS)}), which "
                f"{origin} is not. For a table, use `label_column`."
            )
        if extension_of(path) == "gmt" and choices.format is None:
            return LabelTable(read_gene_sets(path, options), origin, None)
        if choices.format == "lists":
            return labels_of_lists(read_rows(path, options, own_format), origin, options.header, ids)
        if choices.format == "indicators":
            kind = attribute_kind(node_column, is_node=None if ids is None else ids.has)
            with open_table(path, options, kind, own_format) as table:
                return labels_of_indicators(table, node_column)
        return _read_pairs(path, options, node_column, choices, own_format, ids)

    found, *further = map(read, files_of(path))
    return choices.applied(replace(found.joined(further), origin=origin_of(path)))
