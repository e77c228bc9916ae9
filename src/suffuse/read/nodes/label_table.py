"""From the cells of a table to labels, and the choices that shape them."""

import re
from collections.abc import Iterable, Sequence
from dataclasses import dataclass, replace
from itertools import permutations
from typing import Any, NamedTuple

import numpy as np
import polars as pl

from suffuse.errors import InputError, check_choice, show, show_some, warn
from suffuse.graph.ids import Ids, end_to_end, join_series, series_of
from suffuse.graph.numbering import encode
from suffuse.read.columns import LABEL_NAMES, NODE_NAMES, Column, Position, named
from suffuse.read.files import listed
from suffuse.read.formats.layout import Row, named_header
from suffuse.read.roles.chooser import Roles, status_column
from suffuse.read.roles.headers import attribute_kind
from suffuse.read.roles.ids import check_same_start
from suffuse.read.table import Batch, Table, table_of_frame
from suffuse.read.values.cells import as_text, list_in, tidied, where
from suffuse.read.values.kinds import ColumnReader
from suffuse.read.values.times import Clock, read_times, time_columns, time_of_day_column, with_time_of_day
from suffuse.read.values.words import truths

CHECK_COLUMN, CHECK = "sample", "check"  # how `suggest` marks the rows of a check
LABEL_FORMATS = ("pairs", "lists", "indicators")
_LISTS = (list, set, np.ndarray)  # A cell of one of these types holds several labels.
ON_EDGES = "These labels belong to nodes. To label the rows of a table of edges, use classify-edges."
ALREADY_LABELLED = (
    "The check has nodes that were labelled already, so they are no random sample: {}. Draw a new one."
)
IGNORE_DATES = "To ignore the labels' dates, pass `label_time=False`."
_LEAST_NAMES = 12  # Fewer distinct labels may be one for each class.
_LARGEST, _FAR = 1e300, 1000  # of a value; and its distance from the others, in their ranges
VALUE_NAMES = ("value", "values", "y", "target", "label")


class NoLabelsError(InputError):
    """A task that can start without labels catches it."""


class LabelDates(NamedTuple):
    """When each node's label became known."""

    frame: (
        pl.DataFrame
    )  # node, and time; until the order of day and month is settled, a column for each order
    clock: Clock
    column: str


@dataclass(frozen=True, eq=False)
class LabelTable:
    """A `frame` of nodes and labels, and where the labels stood, so that they are never taken for an attribute."""

    frame: pl.DataFrame
    origin: str
    column: Column | None  # its name, or its position if there is no header
    of_model: bool = False  # The labels are a saved model's, so the fit has warned of their faults.
    dates: LabelDates | None = None
    is_literal: bool = False  # The user named its format, so each label is a class as it stands.
    lists_several: bool = False  # A node's several labels were listed together, so they are no conflict.

    has_blanks: bool = False  # Blank cells mark the nodes without a label, so no word does.
    checked: pl.Series | None = None  # the nodes of a random check, also those that were left blank

    def joined(self, others: Sequence["LabelTable"]) -> "LabelTable":
        if not others:
            return self
        tables = [self, *others]
        dated = [each for each in tables if each.checked is None or each.dates]  # A check is of today.
        dates = dated[0].dates if dated else None
        for other in dated[1:] if dates else ():
            if dates is None or other.dates is None:
                raise InputError(f"{other.origin} has no times, and the labels of {self.origin} have.")
            clock = dates.clock.joined(other.dates.clock)
            frames = [each.frame.select("node", *clock.orders) for each in (dates, other.dates)]
            dates = dates._replace(frame=as_one(frames), clock=clock)
        for check, other in permutations(tables, 2):
            nodes = other.frame["node"]
            if (
                check.checked is not None
                and other.checked is None
                and len(again := nodes.filter(encode(check.checked)[0].find(nodes) >= 0))
            ):
                raise InputError(ALREADY_LABELLED.format(show_some(again)))
        checks = [each.checked.to_frame("node") for each in tables if each.checked is not None]
        checked = as_one(checks)["node"] if checks else None
        return replace(self, frame=as_one([each.frame for each in tables]), dates=dates, checked=checked)

    def before(self, moment: float) -> "LabelTable":
        """The labels that were known by then."""
        assert self.dates is not None
        early = self.dates.frame.filter(pl.col("time") < moment)
        if early.is_empty():
            raise NoLabelsError(f"{self.origin} has no label from before {self.dates.clock.spelled(moment)}.")
        nodes = self.frame["node"]
        frame = self.frame.filter(
            (encode(early["node"])[0].find(nodes) >= 0)
            | (encode(self.dates.frame["node"])[0].find(nodes) < 0)
        )
        return replace(self, frame=frame, dates=self.dates._replace(frame=early))


def as_one(frames: list[pl.DataFrame]) -> pl.DataFrame:
    """Text and integers are joined as text, since files give text."""
    mixed = [
        name for name in frames[0].columns if {each[name].dtype for each in frames} == {pl.String, pl.Int64}
    ]
    return end_to_end([each.cast(dict.fromkeys(mixed, pl.String)) for each in frames])


@dataclass(frozen=True)
class LabelChoices:
    """How the cells of a table turn into labels."""

    label_column: Column | None = None
    unlabelled: Any = None  # a value that marks no label, or a list of them
    label_split: str | None = None
    label_format: str | None = None
    label_time: Column | None = None  # False ignores any dates
    finds_time: bool = False  # The edges have times, so a column of dates is the labels' time.
    times_are_numbers: bool = False
    time_format: str | None = None
    usual_time: str | None = None  # the column that a model's labels had their times in
    numbers: bool = False  # The labels are values to regress on.
    is_check: bool = False  # The nodes were drawn at random.

    def __post_init__(self) -> None:
        if self.label_format in ("lists", "indicators") and self.time_column is not None:
            raise InputError("`label_time` needs a row for each label, so it cannot go with `label_format`.")
        if self.label_format is not None:
            check_choice("label_format", self.label_format, LABEL_FORMATS)
        if self.label_split is not None and not (isinstance(self.label_split, str) and self.label_split):
            raise InputError(
                f"`label_split` must be the text between two labels, such as ';'; got {show(self.label_split)}."
            )
        if self.label_format in ("lists", "indicators") and self.label_column is not None:
            raise InputError(
                f"With `label_format={show(self.label_format)}` all columns hold labels, so leave out `label_column`."
            )

    @property
    def marks(self) -> list[Any]:
        return list(self.unlabelled) if isinstance(self.unlabelled, set) else listed(self.unlabelled)

    @property
    def time_column(self) -> Column | None:
        return None if self.label_time is False else self.label_time

    @property
    def column_option(self) -> str:
        return "value_column" if self.numbers else "label_column"

    def applied(self, table: LabelTable) -> LabelTable:
        frame = table.frame
        if self.label_split is not None and frame["label"].dtype == pl.String:
            pairs = (
                (row, piece.strip())
                for row, label in enumerate(frame["label"])
                for piece in label.split(self.label_split)
            )
            frame = frame_of_pairs(frame["node"], [pair for pair in pairs if pair[1]])
        if (marks := self.marks) and not self.numbers:
            classes, codes = encode(frame["label"])
            found = classes.find_each(marks)
            if found.min() < 0 and marks[found.argmin()] != "":
                warn(f"{table.origin} has no label {show(marks[found.argmin()])} for `unlabelled` to drop.")
            frame = frame.filter(~np.isin(codes, found))
        if frame.is_empty():
            raise NoLabelsError(f"{table.origin} holds no labels.")
        several = table.lists_several or self.label_split is not None
        return replace(table, frame=frame, is_literal=self.label_format is not None, lists_several=several)


def frame_of_pairs(nodes: pl.Series, pairs: list[tuple[int, Any]]) -> pl.DataFrame:
    """From positions among the nodes, and labels."""
    positions = np.array([position for position, _ in pairs], np.int64)
    return pl.DataFrame({"node": nodes.gather(positions), "label": series_of([label for _, label in pairs])})


def _choose_columns(
    table: Table, node_column: Column | None, choices: LabelChoices, ids: Ids | None, dated: Sequence[int]
) -> list[int]:
    """Those of the nodes, of the labels and of any times that the user named."""
    option = choices.column_option
    roles = Roles(
        table, node_column=node_column, **{option: choices.label_column}, label_time=choices.time_column
    )
    if table.width < 2:
        raise InputError(
            f"{table.origin} needs a column of nodes and a column of labels. "
            "If it has both, name the separator with `delimiter`."
        )
    is_coordinate = named(table.header, ["x"]) is not None
    names = [
        name for name in (VALUE_NAMES if choices.numbers else LABEL_NAMES) if name != "y" or not is_coordinate
    ]
    roles.by_name(option, names, rivals=(*names, "modularityclass"))
    if ids is not None:
        roles.by_ids("node_column", ids, table.sampled)
    roles.by_name("node_column", NODE_NAMES)
    for unlikely in (dated, roles.saved_indexes[:1]):
        if len(set(roles.free) - set(unlikely)) >= 2 - len(roles.columns("node_column", option)):
            roles.set_aside(unlikely)
    roles.give("node_column", next(iter(roles.free), None))
    is_vague = (
        choices.label_column is None
        and roles[option] is not None
        and roles[option] == named(table.header, ("category", "group", "community"))
    )
    if is_vague and any(1 < table.sampled(at).n_unique() < len(table.sample) / 4 for at in roles.free):
        raise roles.tie("several columns could hold the labels", option)
    formats = (
        " If the cells of a row are all labels, pass `label_format='lists'`; if each column is a class, with 0 or "
        "1 in its cells, `label_format='indicators'`."
    )
    roles.by_elimination(option, *(("values", "") if choices.numbers else ("labels", formats)))
    if len(roles.columns("node_column", option)) < 2:
        raise InputError(
            f"{table.origin} needs a column of nodes, one of labels, and another for `label_time`."
        )
    return roles.columns("node_column", option, "label_time")


def _are_names(labels: pl.Series) -> bool:
    if labels.dtype != pl.String or len(labels) < _LEAST_NAMES or 3 * labels.n_unique() < len(labels):
        return False
    return 2 * labels.cast(pl.Float64, strict=False).count() < len(labels)


def _one_a_row(batch: Batch) -> Batch:
    """A cell that holds a list of labels gives a row for each."""
    node, label, *others = series_of(batch.columns[0]), series_of(batch.columns[1]), *batch.columns[2:]
    if label.dtype == pl.String and 2 * label.str.contains(r"^[\[{].*[\]}]$").sum() > label.count():
        label = pl.Series([each and list_in(each) for each in label], dtype=pl.Object)
    if label.dtype != pl.Object or not any(isinstance(each, _LISTS) for each in label):
        return Batch(batch.lines, [node, label, *others])
    pairs = [
        (row, each)
        for row, cell in enumerate(label)
        for each in (cell if isinstance(cell, _LISTS) else [cell])
    ]
    rows = np.array([row for row, _ in pairs], np.int64)
    return Batch(
        batch.lines.gather(rows), [*frame_of_pairs(node, pairs), *(each.gather(rows) for each in others)]
    )


def _dates(table: Table, position: int, batches: list[Batch], choices: LabelChoices) -> LabelDates:
    """The batches hold nodes, labels, times, and perhaps times of day."""
    nodes = join_series([each.columns[0] for each in batches])
    lines = pl.concat([each.lines for each in batches])
    cells, *clocks = (
        pl.concat(each) if each[1:] else each[0]
        for each in zip(*(batch.columns[2:] for batch in batches), strict=True)
    )
    cells = with_time_of_day(cells, clocks[0]) if clocks else cells
    times = read_times(table, position, cells, lines, as_numbers=choices.times_are_numbers)
    if times.clock is None or times.clock.fault or np.isnan(times.first).any():
        missing = (
            f"{table.place(Batch(lines, []), int(np.isnan(times.first).argmax()))}: the time is missing."
        )
        raise InputError(f"{(times.clock and times.clock.fault) or missing} {IGNORE_DATES}")
    return LabelDates(pl.DataFrame({"node": nodes, **times.readings}), times.clock, table.name_of(position))


def _with_columns_chosen(
    table: Table, node_column: Column | None, choices: LabelChoices, ids: Ids | None
) -> tuple[list[int], Iterable[Batch]]:
    """Those of the nodes, the labels, and any times and times of day; and their cells."""
    if table.width < 3:
        columns = _choose_columns(table, node_column, choices, ids, ())
        return columns, table.read(columns)
    batches = list(table.read(range(table.width)))
    taken = (
        table.locate(node_column, "node_column"),
        table.locate(choices.label_column, choices.column_option),
    )
    cells = {at: each for batch in batches[:1] for at, each in enumerate(batch.columns) if at not in taken}
    dated = time_columns(table, cells) if choices.time_column is None else []
    columns = _choose_columns(table, node_column, choices, ids, dated)
    others = {at: each for at, each in cells.items() if at not in columns}
    if choices.finds_time and choices.label_time is None and others:
        # A date that the unlabelled rows have too is an attribute.
        blank = cells.get(columns[1], batches[0].columns[columns[1]]).is_null()
        own = {at: each for at, each in others.items() if 2 * each.filter(blank).count() <= blank.sum()}
        columns += [at for at in own if table.name_of(at) == choices.usual_time] or time_columns(table, own)
        if len(columns) > 3:
            raise InputError(
                f"{table.origin}: the time of a label could be {' or '.join(map(table.describe, columns[2:7]))}. "
                f"Name it with `label_time`. {IGNORE_DATES}"
            )
    if len(columns) == 3:
        columns += listed(
            time_of_day_column(table, {at: each for at, each in others.items() if at not in columns})
        )
    return columns, [Batch(batch.lines, [batch.columns[at] for at in columns]) for batch in batches]


def _refuse_stray_values(table: Table, batch: Batch) -> None:
    """One value far from all the others, as a mark for "unknown" is, would decide every prediction."""
    values = batch.columns[1].to_numpy()
    if len(huge := np.flatnonzero(np.abs(values) > _LARGEST)):
        raise InputError(
            f"{table.place(batch, int(huge[0]))}: the value is infinite, or beyond {_LARGEST:g}."
        )
    distinct = np.unique(values[~np.isnan(values)])
    for stray, others in ((distinct[:1], distinct[1:]), (distinct[-1:], distinct[:-1])):
        if len(others) >= _LEAST_NAMES:
            is_mark = re.fullmatch(r"-?9{3,}(\.9*)?", spelled := f"{stray[0]:.15g}")
            if np.abs(others - stray).min() > np.ptp(others) * (3 if is_mark else _FAR):
                raise InputError(
                    f"{table.place(batch, int((values == stray).argmax()))}: {spelled} is far from all the other "
                    f"values. Correct it; or, if it marks an unknown value, pass `unlabelled={spelled}`."
                )


def _check_column(table: Table) -> int | None:
    at = named(table.header, [CHECK_COLUMN])
    return at if at is not None and table.width > 2 and (tidied(table.sampled(at)) == CHECK).any() else None


def labels_of_table(
    table: Table,
    node_column: Column | None = None,
    choices: LabelChoices | None = None,
    ids: Ids | None = None,
) -> LabelTable:
    """Rows with a blank label are left out."""
    choices, batches, lists_several = choices or LabelChoices(), [], False
    marks_at, checks, has_blanks = _check_column(table), [], False
    table.time_format = table.time_format or choices.time_format
    if (
        status := status_column(table)
    ) is not None and choices.label_column is None:  # The others are guesses.
        table = table.held(lambda cells: cells[status] == "given")
    if marks_at is not None:  # The node's own columns may stand beside those that `suggest` wrote.
        table = table.held()
        own = named(table.header, ["label"])
        node_column = Position(0) if node_column is None and table.name_of(0) == "node" else node_column
        is_own = own is not None and choices.label_column is None
        choices = replace(
            choices, label_column=Position(own or 0) if is_own else choices.label_column, label_time=False
        )
    columns, cells = _with_columns_chosen(table, node_column, choices, ids)
    if marks_at is not None:
        nodes_and_marks = next(table.read([columns[0], marks_at])).columns
        checks = [series_of(nodes_and_marks[0]).filter(as_text(tidied(nodes_and_marks[1])) == CHECK)]
    numbers = ColumnReader(table, columns[1], "number")
    for batch in cells:
        if choices.numbers:
            cells = batch.columns[1]
            marks = [str(each).removesuffix(".0") for each in choices.marks]
            cells = where(~as_text(cells).str.strip_suffix(".0").is_in(marks), cells) if marks else cells
            batch = Batch(
                batch.lines,
                [series_of(batch.columns[0]), numbers.read(cells, batch.lines), *batch.columns[2:]],
            )
            numbers.report(strict=True)
            _refuse_stray_values(table, batch)
        else:
            count, batch = len(batch.lines), _one_a_row(batch)
            lists_several |= len(batch.lines) > count
        checks += [batch.columns[0].drop_nulls()] if choices.is_check and marks_at is None else []
        label = batch.columns[1]
        given = (
            label.is_not_null() if label.dtype != pl.String else label.str.strip_chars().fill_null("") != ""
        )
        table.require(kept := batch.filter(given), 0, "node")
        has_blanks |= not given.all()
        if ids is not None:
            check_same_start(table.origin, batch.columns[0], ids)
        batches += [kept] if len(kept.lines) else []
    nodes, labels = ([each.columns[at] for each in batches] for at in (0, 1))
    if checks and not sum(map(len, labels)):
        raise InputError(
            f"{table.origin} is a check with no label filled in. Label its nodes, or leave it out."
        )
    if not sum(map(len, labels)):
        raise NoLabelsError(f"{table.origin} holds no labels.")
    frame = pl.DataFrame({"node": join_series(nodes), "label": join_series(labels)})
    if choices.label_column is None and table.width > 2 and _are_names(frame["label"]):
        raise InputError(
            f"{table.origin}: {table.describe(columns[1])} has another value for most nodes, so it holds names and no "
            f"classes. Choose the labels with `label_column`, from columns {show_some(table.header or (), 20)}."
        )
    column = table.name_of(columns[1]) if table.header else Position(columns[1])
    return LabelTable(
        frame,
        table.origin,
        column,
        dates=_dates(table, columns[2], batches, choices) if columns[2:] else None,
        lists_several=lists_several,
        has_blanks=has_blanks,
        checked=join_series(checks) if checks else None,
    )


def retyped(labels: LabelTable, choices: LabelChoices) -> LabelTable:
    """Labels that came from something other than a table, as the `choices` want them."""
    if choices.time_column is not None:
        raise InputError(
            f"`label_time` names a column, and {labels.origin} has none. Give a table of nodes, labels and times."
        )
    if not choices.numbers:
        return labels
    found = labels_of_table(
        table_of_frame(labels.frame, labels.origin), None, replace(choices, label_column=None)
    )
    return replace(found, column=labels.column)


def labels_of_indicators(
    table: Table, node_column: Column | None, index: pl.Series | None = None
) -> LabelTable:
    """A column for each class. A pandas `index` gives the nodes, if no column is named for them."""
    if table.header is None:
        raise InputError(
            f"{table.origin} needs a header that names the classes. If it has one, pass `header=True`."
        )
    cells = table.read_all()
    roles = Roles(table, node_column=node_column)
    roles.by_name("node_column", NODE_NAMES)
    position = roles["node_column"]
    if position is None and index is not None:
        nodes = index
    else:
        position = position or 0
        nodes = table.ids(cells, position, "node")
    pairs = []
    for at, name in ((at, name) for at, name in enumerate(table.header) if at != position and name):
        words = as_text(tidied(cells.columns[at]))
        said = truths(words)
        if len(odd := (said.is_null() & words.is_not_null()).arg_true()):
            raise InputError(
                f"{table.place(cells, odd[0])}: {show(cells.columns[at][odd[0]])} in {table.describe(at)} "
                "is not 0 or 1."
            )
        pairs += [(row, name) for row in (said == 1).arg_true()]
    return LabelTable(frame_of_pairs(nodes, pairs), table.origin, None)


def labels_of_lists(rows: list[Row], origin: str, header: bool | None, ids: Ids | None) -> LabelTable:
    """Each row is a node and then its labels."""
    kind = attribute_kind(is_node=None if ids is None else ids.has)
    position = None if header is False else named_header(rows, kind, "\t")
    rows = rows[int(bool(header)) if position is None else position + 1 :]
    rows = [row for row in rows if not row.marked or (ids is not None and ids.has(row.cells[0]))]
    if blank := next((row for row in rows if not row.cells[0]), None):
        raise InputError(f"{origin}, line {blank.line}: the node is missing.")
    pairs = [(at, label) for at, row in enumerate(rows) for label in row.cells[1:] if label]
    return LabelTable(frame_of_pairs(series_of([row.cells[0] for row in rows]), pairs), origin, None)
