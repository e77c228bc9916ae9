"""`classify`."""

from collections.abc import Mapping
from typing import Any, Unpack, overload

from suffuse.assess.prediction import Prediction
from suffuse.dask.graph import PartitionedGraph
from suffuse.dataset.building import build_dataset
from suffuse.dataset.inputs import Inputs
from suffuse.errors import show, warn
from suffuse.learn.settings import Settings, method_named
from suffuse.read.columns import Column
from suffuse.read.files import PathLike, given
from suffuse.read.nodes.label_table import LabelChoices
from suffuse.tasks.labelling.classification import (
    Classification,
    PartitionedClassification,
    classification_of,
)
from suffuse.typing import (
    AttributesLike,
    ClassesLike,
    Client,
    GraphLike,
    LabelsLike,
    MarksLike,
    OnlyLike,
    Resources,
    TextModelLike,
)


class ClassifyOptions(Resources, total=False):
    attributes: AttributesLike | None
    classes: ClassesLike
    text_model: TextModelLike
    checked: LabelsLike | None
    label_column: Column | None
    label_format: str | None
    label_split: str | None
    unlabelled: MarksLike
    label_time: Column | None
    static_edges: bool
    only: OnlyLike | None
    base_rates: Mapping[Any, float] | None
    method: str | None
    steps: int | None
    smoothness: float | None
    mode: str | None
    ridge: float | None
    damping: float | None
    time: float | None
    balanced: bool
    quick: bool
    quantile: float | None
    rounding: str | None
    tau: float | None
    tune: bool
    drop_suspects: bool
    min_confidence: float
    precision: float | None
    seed: int


@overload
def classify(
    graph: GraphLike | None,
    labels: LabelsLike | None = None,
    *,
    client: None = None,
    **options: Unpack[ClassifyOptions],
) -> Classification: ...
@overload
def classify(
    graph: PathLike, labels: LabelsLike | None = None, *, client: Client, **options: Unpack[ClassifyOptions]
) -> PartitionedClassification: ...
@overload
def classify(
    graph: PartitionedGraph,
    labels: LabelsLike | None = None,
    *,
    client: Client | None = None,
    **options: Unpack[ClassifyOptions],
) -> PartitionedClassification: ...
def classify(
    graph: GraphLike | PartitionedGraph | None,
    labels: LabelsLike | None = None,
    *,
    attributes: AttributesLike | None = None,
    checked: LabelsLike | None = None,
    classes: ClassesLike = None,
    label_column: Column | None = None,
    label_format: str | None = None,
    label_split: str | None = None,
    unlabelled: MarksLike = None,
    label_time: Column | None = None,
    static_edges: bool = False,
    only: OnlyLike | None = None,
    base_rates: Mapping[Any, float] | None = None,
    method: str | None = None,
    steps: int | None = None,
    smoothness: float | None = None,
    mode: str | None = None,
    ridge: float | None = None,
    damping: float | None = None,
    time: float | None = None,
    balanced: bool = False,
    quick: bool = False,
    quantile: float | None = None,
    rounding: str | None = None,
    tau: float | None = None,
    tune: bool = False,
    drop_suspects: bool = False,
    min_confidence: float = 0.0,
    precision: float | None = None,
    text_model: TextModelLike = None,
    seed: int = 0,
    threads: int | None = None,
    memory: int | str | None = None,
    client: Client | None = None,
) -> Classification | PartitionedClassification:
    """Label every node from a few labels, and from any attributes.

    Args:
        graph: A `Graph`, `Edges`, a path, a frame or an array of edges, a matrix, or a NetworkX, igraph or
            PyTorch Geometric graph. With None, each row of the `attributes` is linked to its nearest rows.
        labels: A mapping from node to a label or a list of labels, a frame of nodes and labels, or a path.
            A list of these adds them up; `label_column` and its kin then apply to the first. Leave it out if
            `label_column` names a column of the `attributes`.
        attributes: A path or a frame with a column of ids, the result of `read_attributes`, a NetworkX graph, or a
            matrix with rows in the order of `graph.nodes`. Several, in a list, are merged by id.
        checked: The nodes that `suggest` drew with `check`, with their labels. The stated figures then rest on them.
        classes: The names of the classes: a list, a mapping to descriptions, a frame or a path. With a column of
            text among the attributes, a class then needs no label.
        label_column: The column that holds the labels. It is never used as an attribute.
        label_format: "pairs", a row for each label; "lists", a row of a node's labels; or "indicators", a 0/1
            column for each class.
        label_split: A mark, such as ";", that splits a cell into several labels.
        unlabelled: A label that means no label, or a list of them.
        label_time: The column that says when each label became known: where the edges have times, by default the
            labels' column of dates. False ignores it. A dated label learns only from what came before it.
        static_edges: Edges with no times were there before every label.
        only: The nodes that matter, as ids, a path or a frame. The others are walked through, and not reported.
        base_rates: The true shares of some classes, where the labels' shares differ. The other classes share the
            rest.
        method: "auto" (the default), "adadif", "robust", "ppr", "heat", "harmonic", "joachims", "andersen-lang" or
            "zhou". Only auto uses attributes. A cluster runs auto, adadif, ppr and heat.
        steps: The walk's length: for auto and adadif 20, or 10 with several labels a node; for robust 50. It cuts
            the series of ppr and heat short.
        smoothness: For auto and adadif; more favours longer walks. It is 15, or 5 with several labels a node.
        mode: The step weights of auto and adadif: "simplex", "dictionary" or "unconstrained".
        ridge: Evens out the step weights; for robust, 1000.
        damping: The chance of walking on: for ppr 0.98; for zhou and andersen-lang 0.99.
        time: The mean walk length of heat (5).
        balanced: With auto, favour rare classes.
        quick: With auto, use only short walks and the attributes: the least work that is still good.
        quantile: The quantile of the residuals that sets robust's penalty (0.5).
        rounding: How harmonic, joachims, andersen-lang and zhou pick a class: "value" or "rank".
        tau: Solve zhou by push, to this residual for each unit of degree.
        tune: Pick the smoothness, mode, damping or time, unless given, by cross-validation.
        drop_suspects: Do not learn from the labels that `audit` calls suspect. Their nodes keep them.
        min_confidence: A node with a lower confidence gets no label.
        precision: Keep only as many labels as are this share right, with 90% certainty. It needs labels that are a
            fair sample, or a check.
        text_model: The sentence encoder for columns of prose: a name on the Hugging Face hub, a folder, "none", or
            any object with `encode`. With the text extra, it is Xenova/all-MiniLM-L6-v2 by default.
        seed: The random seed.
        threads: The thread count; by default, all cores.
        memory: A limit for the whole process, such as "6GB".
        client: A Dask client, to work on its cluster.

    Returns:
        The labels, confidences and estimate. With a `client`, or a graph read with one, they stay on the cluster.

    Examples:
        >>> graph, labels, attributes = suffuse.example()
        >>> result = suffuse.classify(graph, labels, attributes=attributes)
        >>> result.to_frame().columns
        ['node', 'label', 'confidence', 'status']
        >>> result.estimate.expected_accuracy > 0.8
        True
    """
    choices = LabelChoices(
        label_column=label_column,
        unlabelled=unlabelled,
        label_split=label_split,
        label_format=label_format,
        label_time=label_time,
    )
    inputs = Inputs(
        graph,
        labels,
        attributes,
        choices,
        checked=checked,
        must_predict=True,
        only=only,
        client=client,
        classes=classes,
        text_model=text_model,
        seed=seed,
        static_edges=static_edges,
    )
    parameters = given(
        {
            "steps": steps,
            "smoothness": smoothness,
            "mode": mode,
            "ridge": ridge,
            "damping": damping,
            "time": time,
            "balanced": balanced,
            "quick": quick,
            "quantile": quantile,
            "rounding": rounding,
            "tau": tau,
        }
    )
    settings = Settings(
        method_named("auto" if method is None else method),
        parameters,
        tune=tune,
        drop_suspects=drop_suspects,
        base_rates=base_rates,
        min_confidence=min_confidence,
        precision=precision,
        threads=threads,
        memory=memory,
    )
    if attributes is not None:
        settings.check_for_attributes()
    with settings.applied():
        data = build_dataset(inputs, settings)
        if len(data.labels.classes) == 1 and classes is None:
            warn(
                f"There is only one class, {show(data.labels.classes.series[0])}, so every node that it reaches "
                "gets it, with no confidence. To rank nodes by their likeness to these, use find."
            )
        return classification_of(Prediction.fitted(data, settings))
