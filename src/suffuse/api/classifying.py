"""`classify`, and its result."""

from functools import cached_property
from typing import Any

import numpy as np
import polars as pl

from suffuse.api.inputs import Labels, as_graph, as_labels, find_rows
from suffuse.api.pushing import CutGraph
from suffuse.classification.calibration import Estimate
from suffuse.classification.cuts import terminal_weights
from suffuse.classification.explanation import label_shares
from suffuse.classification.methods import CUT_METHODS
from suffuse.classification.model import GIVEN, STATUSES, Model, check_job_size
from suffuse.classification.settings import Settings
from suffuse.engine.arrays import Floats, Ints
from suffuse.engine.search import hop_distances
from suffuse.engine.threads import using_threads
from suffuse.errors import InputError, check_count, check_range, counted, show, warn
from suffuse.evaluation.labelled import LabelledRows
from suffuse.graph.graph import Graph
from suffuse.graph.ids import Ids, join_series
from suffuse.io.exports import ANNOTATED_EXTENSIONS, write_graph_file
from suffuse.io.files import PathLike, extension_of
from suffuse.io.writers import spelled


def labelled_rows(graph: Graph, labels: Labels, settings: Settings) -> LabelledRows:
    """The labels of the graph's own nodes, once it is known that the job fits in memory."""
    check_job_size(graph.n_nodes, labels.n_labelled, len(labels.classes), settings)
    inside = labels.rows < graph.n_nodes
    rows = LabelledRows.from_pairs(labels.rows[inside], labels.codes[inside], len(labels.classes))
    return LabelledRows(rows.rows, rows.indicator, labels.multi_label)


def take_or_null(ids: Ids, rows: Ints) -> pl.Series:
    """The ids of rows, and null for -1."""
    return ids.series.gather(pl.Series(np.maximum(rows, 0)).set(pl.Series(rows < 0), None))


class Classification:
    """The scores and labels of every node.

    Rows follow `graph.nodes`; labelled nodes that the graph lacks come after them. Confidences need a
    cross-validation, which runs when `to_frame` or `estimate` first asks for it.
    """

    def __init__(
        self, graph: Graph, labels: Labels, model: Model, min_confidence: float, threads: int | None
    ) -> None:
        self.graph = graph
        self._labels, self._model, self._min_confidence, self._threads = (
            labels,
            model,
            min_confidence,
            threads,
        )

    @cached_property
    def nodes(self) -> list[Any]:
        return self.graph.nodes + self._labels.strays.series.to_list()

    @property
    def classes(self) -> list[Any]:
        return self._labels.classes.series.to_list()

    @cached_property
    def scores(self) -> Floats:
        """Nodes by classes. A row is zero where the walk left nothing."""
        scores, strays = self._model.fit.scores, len(self._labels.strays)
        return np.pad(scores, ((0, strays), (0, 0))) if strays else scores

    @property
    def step_weights(self) -> Floats | None:
        """Classes by steps: the weight of each walk length from 1 on, if the method has such weights."""
        return self._model.fit.step_weights

    @property
    def outliers(self) -> list[Any]:
        """The nodes whose labels were not diffused: `robust`'s outliers, and dropped suspects."""
        return self.graph.ids.take(self._model.outliers).to_list()

    @property
    def trust(self) -> float | None:
        """How far `auto` went from AdaDIF (0) to the combination of all its evidence (1)."""
        return self._model.fit.trust

    @property
    def method(self) -> str:
        return self._model.settings.method

    @property
    def parameters(self) -> dict[str, Any]:
        """The parameters as used, defaults and tuned values included."""
        return self._model.settings.given()

    @property
    def multi_label(self) -> bool:
        return self._labels.multi_label

    @cached_property
    def estimate(self) -> Estimate | None:
        """Cross-validated `accuracy` beside the `baseline` of guessing, or None if no label can be held out."""
        with using_threads(self._threads):
            estimate = self._model.estimate
        if estimate is not None and estimate.uninformative and len(self._labels.classes) > 1:
            warn(
                f"The graph says little about these labels: {self.method} gets {estimate.accuracy:.1%} of held-out "
                f"labels right, and guessing the commonest class gets {estimate.baseline:.1%}."
            )
        return estimate

    def to_frame(self) -> pl.DataFrame:
        """node, label, confidence, status: a row for each label of each node."""
        with using_threads(self._threads):
            made = self._model.predict(np.arange(self.graph.n_nodes, dtype=np.int32), self._min_confidence)
        stray = self._labels.rows >= self.graph.n_nodes
        nodes = self._labels.strays.take(self._labels.rows[stray] - self.graph.n_nodes)
        statuses = np.append(made.statuses, np.full(len(nodes), GIVEN, np.int8))
        columns = {
            "node": join_series([self.graph.ids.take(made.rows), nodes]),
            "label": take_or_null(self._labels.classes, np.append(made.classes, self._labels.codes[stray])),
            "confidence": pl.Series(
                np.append(made.confidence.round(6), np.ones(len(nodes))), nan_to_null=True
            ),
            "status": pl.Series(STATUSES).gather(statuses),
        }
        return pl.DataFrame(columns)

    def explain(self, node: Any) -> pl.DataFrame:
        """node, label, distance, share, fraction: the labels behind a node's diffusion scores, largest first.

        A class's shares sum to its score, and `fraction` is a share's part in all of them. `distance` is in edges.
        For `auto`, the scores explained are those of the AdaDIF diffusion that it starts from.
        """
        if self._model.settings.tau:
            raise InputError("Scores found by push do not split into shares. Leave out tau.")
        row, sources = int(find_rows(self.graph.ids, [node], "node")[0]), self._model.sources
        with using_threads(self._threads):
            shares = label_shares(self._model, row)
        if not shares.any():
            warn(f"No label's diffusion reaches {show(node)}, so there is nothing to explain.")
        elif self.trust and (diffused := shares.sum(axis=0).argmax()) != (
            chosen := self.scores[row].argmax()
        ):
            warn(
                f"The diffusion alone favours {show(self.classes[diffused])}; auto prefers "
                f"{show(self.classes[chosen])} on other evidence, which does not split by label."
            )
        positions, classes = np.nonzero(shares)
        rows, values, adjacency = sources.rows[positions], shares[positions, classes], self.graph.adjacency
        columns = {
            "node": self.graph.ids.take(rows),
            "label": self._labels.classes.take(classes),
            "distance": hop_distances(adjacency.indptr, adjacency.indices, row)[rows],
            "share": values,
            "fraction": (values / (np.abs(values).sum() or 1)).round(6),
        }
        return pl.DataFrame(columns).sort("share", descending=True, maintain_order=True)

    def cut_graph(self, label: Any) -> CutGraph:
        """For the cut-based methods, the source-sink graph whose minorant is this class's scores, up to scale."""
        if self.method not in CUT_METHODS:
            raise InputError(f"Only these methods have a source-sink graph: {', '.join(CUT_METHODS)}.")
        column = int(find_rows(self._labels.classes, [label], "class")[0])
        return CutGraph(
            self.graph,
            *terminal_weights(self.graph.adjacency, self._model.sources, self._model.settings, column),
        )

    def write_graph(self, path: PathLike) -> None:
        """Write the graph as GraphML or GEXF, with `predicted`, `confidence` and `status` on its nodes.

        A node's several labels are joined by "|", and its confidence is that of the first.
        """
        if extension_of(path) not in ANNOTATED_EXTENSIONS:
            raise InputError(f"Cannot write {path}: only .graphml and .gexf hold predictions.")
        table = spelled(self.to_frame()).with_columns(pl.col("node", "label").cast(pl.String))
        joined = pl.when(pl.col("label").first().is_not_null()).then(pl.col("label").str.join("|"))
        firsts = pl.col("confidence", "status").first()
        write_graph_file(
            self.graph,
            path,
            table.group_by("node", maintain_order=True).agg(joined.alias("predicted"), firsts),
        )

    def __repr__(self) -> str:
        nodes = counted(self.graph.n_nodes + len(self._labels.strays), "node")
        classes = counted(len(self._labels.classes), "class", "classes")
        method = f"{self.method} {self._model.settings.describe()}".strip()
        return f"Classification({nodes}, {classes}, {self._labels.n_labelled:,} labelled, {method})"


def classify(
    graph: Any,
    labels: Any,
    *,
    method: str = "auto",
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
) -> Classification:
    """Label every node that has a path to a labelled one.

    `labels` maps nodes to a label or a list of labels, or is a frame of nodes and labels, or a path.

    Methods, with their parameters:
      auto           balanced, to favour rare classes; and those of adadif, from which it starts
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
    """
    settings = Settings(
        method, steps, smoothness, mode, ridge, damping, time, balanced or None, quantile, rounding, tau
    )
    check_range("min-confidence", min_confidence, 0, 1, ends="[]")
    check_count("seed", seed, least=0)
    with using_threads(threads):
        graph = as_graph(graph)
        given = as_labels(labels, graph)
        if len(given.classes) == 1:
            warn(
                f"There is only one class, {show(given.classes.series[0])}, so every node that it reaches gets it."
            )
        labelled = labelled_rows(graph, given, settings)
        model = Model(graph.operator, labelled, settings, tune=tune, drop_suspects=drop_suspects, seed=seed)
    return Classification(graph, given, model, min_confidence, threads)
