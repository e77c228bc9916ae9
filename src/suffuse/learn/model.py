"""All that a fit learnt, as frozen arrays and no graph."""

from dataclasses import dataclass, replace
from typing import TYPE_CHECKING, Any

from suffuse.dataset.dataset import Dataset
from suffuse.dataset.training import TrainingSet
from suffuse.engine.arrays import Floats
from suffuse.errors import counted, read_by
from suffuse.features.edges import EdgeFeature
from suffuse.learn.calibration import Ranges
from suffuse.learn.confidence import Confidence
from suffuse.learn.folds import Fit, HeldOut
from suffuse.learn.landings import mix_steps
from suffuse.learn.method import Method
from suffuse.learn.sources import Stack
from suffuse.read.columns import Column
from suffuse.read.files import PathLike

if TYPE_CHECKING:
    from suffuse.dask.graph import PartitionedGraph
    from suffuse.typing import AttributesLike, Client, GraphLike, LabelsLike, MarksLike, OnlyLike


@dataclass(frozen=True, eq=False, repr=False)
class Model:
    """What a fit learnt, without its graph. `load_model` makes it.

    Examples:
        >>> graph, labels, _ = suffuse.example()
        >>> suffuse.classify(graph, labels).save("digits.npz")
        >>> suffuse.load_model("digits.npz")
        Model(auto, 10 classes, 50 labelled, 0 columns)
    """

    method: Method
    step_weights: Floats | None
    stack: Stack | None
    edges: EdgeFeature | None
    confidence: Confidence | Ranges  # before any correction for bias, which depends on the graph at hand
    held_out: HeldOut  # what the stated figures rest on, by position in `training`; a row of zeros is a guess
    seed: int
    training: TrainingSet

    @property
    def classes(self) -> list[Any]:
        """The labels that it can give. A model of numbers has none."""
        return self.training.classes.to_list()

    @property
    def attribute_kinds(self) -> dict[str, str]:
        """The columns of attributes that it needs, each with its kind."""
        return {name: kind for name, (kind, _) in self.training.columns.items()}

    def save(self, path: PathLike) -> None:
        """Write it again, in this release's format."""
        from suffuse.learn.model_file import write_model  # It loads SciPy.

        write_model(path, vars(self))

    def predict(
        self,
        graph: "GraphLike | PartitionedGraph",
        labels: "LabelsLike | None" = None,
        attributes: "AttributesLike | None" = None,
        *,
        label_column: Column | None = None,
        label_format: str | None = None,
        label_split: str | None = None,
        unlabelled: "MarksLike" = None,
        label_time: Column | None = None,
        only: "OnlyLike | None" = None,
        min_confidence: float = 0.0,
        threads: int | None = None,
        memory: int | str | None = None,
        client: "Client | None" = None,
    ) -> Any:
        """Score the nodes of a graph, with the saved weights and no new fit, as `classify` or `regress` would.

        The graph may have grown or shrunk, or be another one. Without `labels` or `label_column`, the walk starts from
        the labels of the fit. The other arguments are those of `classify`. For numbers, `labels` are the values.
        A table of edges, as a path or a frame, is read with the options and the columns that the fit's was.
        """
        options = locals()
        from suffuse.tasks.model import apply_model

        return apply_model(self, options)

    def _prepared(self, data: Dataset) -> Dataset:
        """With its events turned into the summaries and the walk that were fitted."""
        if self.edges is None or data.events is None:
            return replace(data, events=None)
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

    def __repr__(self) -> str:
        known, classes = len(self.training.known), len(self.training.classes)
        sizes = (
            f"{counted(classes, 'class', 'classes')}, {known:,} labelled" if classes else f"{known:,} known"
        )
        return f"Model({self.method.name}, {sizes}, {counted(len(self.training.columns), 'column')})"
