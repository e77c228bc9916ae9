"""What the public functions take, for annotations. Other libraries' objects go by shape, so that none is imported."""

from collections.abc import Hashable, Iterable, Mapping, Sequence
from typing import Any, Protocol, TypeAlias, TypedDict

from suffuse.engine.arrays import Array
from suffuse.graph.graph import Graph
from suffuse.graph.matrices import Matrix
from suffuse.read.edges.objects import GeometricData, IGraph, Network
from suffuse.read.files import PathLike
from suffuse.read.formats.cells import AnnData
from suffuse.read.interactions import Interactions
from suffuse.read.nodes.attributes import AttributeTable
from suffuse.read.points import Points
from suffuse.read.table import Frame


class Labelling(Protocol):
    """A mapping or a pandas series, from node to a label or a list of labels."""

    def items(self) -> Iterable[tuple[Any, Any]]: ...


class Client(Protocol):
    """A `dask.distributed.Client`."""

    def wait_for_workers(self, n_workers: int, timeout: float | None = ...) -> Any: ...


Node: TypeAlias = Hashable
GraphLike: TypeAlias = Graph | PathLike | Frame | Matrix | Network | IGraph | GeometricData | AnnData
LabelSource: TypeAlias = Labelling | Frame | PathLike | Network | AttributeTable
LabelsLike: TypeAlias = LabelSource | Sequence[LabelSource]
AttributeSource: TypeAlias = AttributeTable | PathLike | Frame | Matrix | Network | GeometricData
AttributesLike: TypeAlias = AttributeSource | Sequence[AttributeSource]
MarksLike: TypeAlias = str | float | Sequence[str | float] | None
NodesLike: TypeAlias = Node | Iterable[Node]
SeedsLike: TypeAlias = NodesLike | Mapping[Any, float]
ExamplesLike: TypeAlias = NodesLike | Mapping[Any, Any] | Frame | PathLike
OnlyLike: TypeAlias = NodesLike | PathLike | Frame | AttributeTable
PairsLike: TypeAlias = PathLike | Frame | Iterable[Iterable[Node]]
PointsLike: TypeAlias = Points | PathLike | Frame | Array | Iterable[Iterable[float]]
InteractionsLike: TypeAlias = Interactions | PathLike | Frame | Matrix | Mapping[Any, Any]


class Resources(TypedDict, total=False):
    threads: int | None
    memory: int | str | None


SeenLike: TypeAlias = OnlyLike | Sequence[PathLike | Frame] | None


class TextEncoder(Protocol):
    """Anything that turns a list of texts into a row of numbers for each, as a SentenceTransformer does."""

    def encode(self, texts: Any, /) -> Any: ...


TextModelLike: TypeAlias = PathLike | TextEncoder | None
ClassesLike: TypeAlias = PathLike | Frame | Mapping[Any, str] | Iterable[Hashable] | None
