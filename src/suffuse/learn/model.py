"""All that a fit learnt, as frozen arrays and no graph."""

from dataclasses import dataclass, replace
from typing import TYPE_CHECKING, Any

from suffuse.dataset.dataset import Dataset
from suffuse.dataset.training import TrainingSet
from suffuse.engine.arrays import Floats
from suffuse.errors import read_by
from suffuse.features.attributes import AttributeFeature
from suffuse.features.edge_inputs import EdgeInputs
from suffuse.features.edges import EdgeFeature
from suffuse.features.nearest import with_nearest_rows
from suffuse.learn.folds import HeldOut
from suffuse.learn.landings import mix_steps
from suffuse.learn.methods.finder import Ranking
from suffuse.learn.methods.method import Fit, Method
from suffuse.learn.stack.sources import Stack
from suffuse.read.files import PathLike

if TYPE_CHECKING:
    from suffuse.features.encoding import Encoding


@dataclass(frozen=True, eq=False, repr=False)
class Learnt:
    """The public `Model` adds the way to apply it."""

    method: Method
    step_weights: Floats | None
    stack: Stack | None
    edges: EdgeFeature | None
    confidence: (
        Any  # a `Confidence` or `Ranges`, before any correction for bias, which depends on the graph at hand
    )
    held_out: HeldOut  # what the stated figures rest on, by position in `training`; a row of zeros is a guess
    seed: int
    training: TrainingSet
    rankings: tuple[Ranking, ...] = ()  # of `find`, which has a stack for each set and no confidence

    @property
    def classes(self) -> list[Any]:
        """The labels that it can give. A model of numbers has none."""
        return self.training.classes.to_list()

    def save(self, path: PathLike) -> None:
        """Write it again, in this release's format."""
        from suffuse.learn.model_file import write_model  # It loads SciPy.

        write_model(path, vars(self))

    @property
    def _encoding(self) -> "Encoding | None":
        stack = self.rankings[0].stack if self.rankings else self.stack
        features = (
            each
            for each in (stack.features if stack else ())
            if isinstance(each, AttributeFeature | EdgeInputs)
        )
        return next((each.encoding for each in features), None)

    def _prepared(self, data: Dataset) -> Dataset:
        """With its events turned into the summaries and the walk that were fitted."""
        if self.edges is None or data.events is None:
            return with_nearest_rows(replace(data, events=None), self._encoding)
        with read_by("read_edges"):
            self.edges.check(data.events)
        return self.edges.applied(data)

    def _apply(self, data: Dataset) -> Fit:
        """Walk from the dataset's known nodes, with the weights that were learnt."""
        if self.stack is not None:
            return Fit(self.stack.apply(data), self.step_weights, stack=self.stack)
        if self.step_weights is not None:
            return Fit(mix_steps(data.walk, data.target.seeds(), self.step_weights), self.step_weights)
        return self.method.fit(data)  # Such a method has only its parameters.
