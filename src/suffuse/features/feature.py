"""What every feature does."""

from abc import ABC, abstractmethod
from collections.abc import Sequence
from dataclasses import dataclass

from suffuse.dataset.dataset import Dataset
from suffuse.engine.arrays import Floats, Ints
from suffuse.engine.rows import NodeColumns, Rows
from suffuse.engine.walk import gather_rows


@dataclass(frozen=True, eq=False)
class Feature(ABC):
    """A subclass has a `fit`, and its fields are what that learnt: plain arrays, which apply to any dataset."""

    names: tuple[str, ...]  # of the inputs that it gives

    @abstractmethod
    def columns(self, data: Dataset) -> dict[str, NodeColumns]:
        """What the feature finds at every node."""

    @abstractmethod
    def inputs(self, rows: Rows) -> dict[str, Floats]:
        """Some rows of its columns, as sources read them. Each row is treated on its own."""

    def at(self, data: Dataset, rows: Ints) -> dict[str, Floats]:
        return gather_rows(data.walk, self.columns(data), rows)


def all_columns(features: Sequence[Feature], data: Dataset) -> dict[str, NodeColumns]:
    return {name: each for feature in features for name, each in feature.columns(data).items()}


def all_inputs(features: Sequence[Feature], rows: Rows) -> dict[str, Floats]:
    return {name: each for feature in features for name, each in feature.inputs(rows).items()}
