"""`classify`."""

from typing import Any

from suffuse.api.classifications import Classification, Options
from suffuse.api.inputs import Labels, as_graph, as_labels
from suffuse.api.partitioned import PartitionedClassification, as_partitioned, cluster_method
from suffuse.classification.model import LocalModel, Model, check_job_size
from suffuse.classification.settings import Settings
from suffuse.distributed.graph import PartitionedGraph
from suffuse.engine.memory import limit_of
from suffuse.errors import check_count, check_range, show, warn
from suffuse.evaluation.labelled import LabelledRows
from suffuse.graph.graph import Graph


def labelled_rows(graph: Graph | PartitionedGraph, labels: Labels, settings: Settings) -> LabelledRows:
    """The labels of the graph's own nodes, once it is known that the job fits in memory."""
    check_job_size(
        graph.n_nodes if isinstance(graph, Graph) else 0, labels.n_labelled, len(labels.classes), settings
    )
    inside = labels.rows < graph.n_nodes
    rows = LabelledRows.from_pairs(labels.rows[inside], labels.codes[inside], len(labels.classes))
    return LabelledRows(rows.rows, rows.indicator, labels.multi_label)


def classify(
    graph: Any,
    labels: Any,
    *,
    method: str | None = None,
    steps: int | None = None,
    smoothness: float | None = None,
    mode: str | None = None,
    ridge: float | None = None,
    damping: float | None = None,
    time: float | None = None,
    balanced: bool = False,
    quantile: float | None = None,
    rounding: str | None = None,
    tau: float | None = None,
    tune: bool = False,
    drop_suspects: bool = False,
    min_confidence: float = 0.0,
    seed: int = 0,
    threads: int | None = None,
    memory: int | str | None = None,
    client: Any = None,
) -> Any:
    """Label every node that has a path to a labelled one.

    `labels` maps nodes to a label or a list of labels, or is a frame of nodes and labels, or a path.

    Methods, with their parameters:
      auto           (the default) balanced, to favour rare classes; and those of adadif, from which it starts
      adadif         steps (20), smoothness (15), mode ("simplex", "dictionary" or "unconstrained"), ridge;
                     with several labels a node, 10 steps and smoothness 5
      robust         steps (50), ridge (1000), quantile (0.5) of the residuals that sets the penalty
      ppr            damping (0.98); steps, to cut the series short
      heat           time (5); steps, to cut the series short
      harmonic       rounding ("value" or "rank")
      joachims       rounding
      andersen-lang  rounding, damping (0.99)
      zhou           rounding, damping (0.99); tau, to solve by push

    `tune` picks the smoothness, mode, damping or time, unless given, by cross-validation.
    `drop_suspects` does not learn from the labels that `audit` calls suspect; their nodes keep them.
    A node whose confidence is below `min_confidence` gets no label.

    `memory`, such as "6GB", limits the whole process. Returns a `Classification`; or, with a Dask `client` or
    a graph read with one, a `PartitionedClassification`. A cluster runs adadif (its default), ppr and heat.
    """
    on_cluster = client is not None or isinstance(graph, PartitionedGraph)
    method = cluster_method(method, drop_suspects) if on_cluster else "auto" if method is None else method
    settings = Settings(
        method, steps, smoothness, mode, ridge, damping, time, balanced or None, quantile, rounding, tau
    )
    check_range("min-confidence", min_confidence, 0, 1, ends="[]")
    check_count("seed", seed, least=0)
    options = Options(min_confidence, threads, limit_of(memory))
    with options.applied():
        graph = as_partitioned(graph, client) if on_cluster else as_graph(graph)
        given = as_labels(labels, graph)
        if len(given.classes) == 1:
            warn(
                f"There is only one class, {show(given.classes.series[0])}, so every node that it reaches gets it."
            )
        labelled = labelled_rows(graph, given, settings)
        if on_cluster:
            return PartitionedClassification(
                graph, given, Model(graph.operator, labelled, settings, tune=tune, seed=seed), options
            )
        model = LocalModel(
            graph.operator, labelled, settings, tune=tune, drop_suspects=drop_suspects, seed=seed
        )
    return Classification(graph, given, model, options)
