"""Labels once they are read, and the choices that shape them."""

from collections.abc import Iterable, Sequence
from dataclasses import dataclass, replace
from typing import Any, NamedTuple

import numpy as np
import polars as pl

from suffuse.errors import InputError, check_choice, show, warn
from suffuse.inputs.times import Clock
from suffuse.tables.columns import Column
from suffuse.tables.encoding import encode
from suffuse.tables.ids import join_series, series_of

LABEL_FORMATS = ("pairs", "lists", "indicators")


class NoLabelsError(InputError):
    """A task that can start without labels catches it."""


class Dates(NamedTuple):
    """When each node's label became known."""

    frame: pl.DataFrame  # node, time
    clock: Clock
    column: str


@dataclass(frozen=True, eq=False)
class LabelTable:
    """A `frame` of nodes and labels, and where the labels stood, so that they are never taken for an attribute."""

    frame: pl.DataFrame
    origin: str
    column: Column | None  # its name, or its position if there is no header
    of_model: bool = False  # The labels are a saved model's, so the fit has warned of their faults.
    dates: "Dates | None" = None

    def items(self) -> Iterable[tuple[Any, ...]]:
        return self.frame.iter_rows()

    def joined(self, others: Sequence["LabelTable"]) -> "LabelTable":
        """Text and integers are joined as text, since files give text."""
        if not others:
            return self
        dates = self.dates
        for other in others if dates else ():
            if dates is None or other.dates is None:
                raise InputError(f"{other.origin} has no times, and the labels of {self.origin} have.")
            dates.clock.check_alike(other.dates.clock)
            dates = dates._replace(frame=end_to_end([dates.frame, other.dates.frame]))
        return replace(self, frame=end_to_end([each.frame for each in (self, *others)]), dates=dates)

    def before(self, moment: float) -> "LabelTable":
        """The labels that were known by then."""
        assert self.dates is not None
        early = self.dates.frame.filter(pl.col("time") < moment)
        if early.is_empty():
            raise NoLabelsError(f"{self.origin} has no label from before {self.dates.clock.spelled(moment)}.")
        frame = self.frame.filter(encode(early["node"])[0].find(self.frame["node"]) >= 0)
        return replace(self, frame=frame, dates=self.dates._replace(frame=early))


def end_to_end(frames: list[pl.DataFrame]) -> pl.DataFrame:
    columns = {name: [each[name] for each in frames] for name in frames[0].columns}
    for parts in columns.values():
        if {part.dtype for part in parts} == {pl.String, pl.Int64}:
            parts[:] = [part.cast(pl.String) for part in parts]
    return pl.DataFrame({name: join_series(parts) for name, parts in columns.items()})


@dataclass(frozen=True)
class LabelChoices:
    """How the cells of a table turn into labels."""

    column: Column | None = None
    unlabelled: Any = None  # a value that marks no label, or a list of them
    split: str | None = None
    format: str | None = None
    time: Column | None = None
    numbers: bool = False  # The labels are values to regress on.

    def __post_init__(self) -> None:
        if self.format in ("lists", "indicators") and self.time is not None:
            raise InputError("`label_time` needs a row for each label, so it cannot go with `label_format`.")
        if self.format is not None:
            check_choice("label_format", self.format, LABEL_FORMATS)
        if self.split is not None and not (isinstance(self.split, str) and self.split):
            raise InputError(
                f"`label_split` must be the text between two labels, such as ';'; got {show(self.split)}."
            )
        if self.format in ("lists", "indicators") and self.column is not None:
            raise InputError(
                f"With `label_format={show(self.format)}` all columns hold labels, so leave out `label_column`."
            )

    @property
    def marks(self) -> list[Any]:
        marks = self.unlabelled if isinstance(self.unlabelled, list | tuple | set) else [self.unlabelled]
        return [mark for mark in marks if mark is not None]

    def applied(self, table: LabelTable) -> LabelTable:
        frame = table.frame
        if self.split is not None and frame["label"].dtype == pl.String:
            pairs = (
                (row, piece.strip())
                for row, label in enumerate(frame["label"])
                for piece in label.split(self.split)
            )
            frame = frame_of_pairs(frame["node"], [pair for pair in pairs if pair[1]])
        if (marks := self.marks) and not self.numbers:
            classes, codes = encode(frame["label"])
            found = classes.find_each(marks)
            if found.min() < 0:
                warn(f"{table.origin} has no label {show(marks[found.argmin()])} for `unlabelled` to drop.")
            frame = frame.filter(~np.isin(codes, found))
        if frame.is_empty():
            raise NoLabelsError(f"{table.origin} holds no labels.")
        return replace(table, frame=frame)


def frame_of_pairs(nodes: pl.Series, pairs: list[tuple[int, Any]]) -> pl.DataFrame:
    """From positions among the nodes, and labels."""
    positions = np.array([position for position, _ in pairs], np.int64)
    return pl.DataFrame({"node": nodes.gather(positions), "label": series_of([label for _, label in pairs])})
