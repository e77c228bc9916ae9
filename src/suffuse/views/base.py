"""What every view does."""

from abc import ABC, abstractmethod
from collections.abc import Sequence
from dataclasses import dataclass

from suffuse.engine.arrays import Floats, Ints
from suffuse.engine.walk.protocol import gather_rows
from suffuse.engine.walk.rows import NodeColumns, Rows
from suffuse.inputs.dataset import Dataset


@dataclass(frozen=True, eq=False)
class View(ABC):
    """A subclass has a `fit`, and its fields are what that learnt: plain arrays, which apply to any dataset."""

    names: tuple[str, ...]  # of the inputs that it gives

    @abstractmethod
    def columns(self, data: Dataset) -> dict[str, NodeColumns]:
        """What the view finds at every node."""

    @abstractmethod
    def inputs(self, rows: Rows) -> dict[str, Floats]:
        """Some rows of its columns, as sources read them. Each row is treated on its own."""

    def at(self, data: Dataset, rows: Ints) -> dict[str, Floats]:
        return gather_rows(data.walk, self.columns(data), rows)


def all_columns(views: Sequence[View], data: Dataset) -> dict[str, NodeColumns]:
    return {name: each for view in views for name, each in view.columns(data).items()}


def all_inputs(views: Sequence[View], rows: Rows) -> dict[str, Floats]:
    return {name: each for view in views for name, each in view.inputs(rows).items()}
