"""What `classify` returns."""

from collections.abc import Hashable, Iterator
from dataclasses import replace
from functools import cached_property, partial
from typing import TYPE_CHECKING, Any, Generic, TypeVar, overload

import numpy as np
import polars as pl

from suffuse.assess.answers import GIVEN, STATUSES, Answers
from suffuse.assess.estimate import Estimate
from suffuse.assess.prediction import Prediction, Run
from suffuse.dask.graph import PartitionedGraph
from suffuse.dask.labelling import predict_parts
from suffuse.dask.partition import PartitionedScores, PartitionedTable
from suffuse.dataset.building import Problem
from suffuse.dataset.graphs import find_rows, is_one_node
from suffuse.dataset.labels import find_class
from suffuse.engine.arrays import FLOAT64_BYTES, Floats, Ints, row_shares
from suffuse.engine.memory import require_memory
from suffuse.errors import InputError, check_count, check_range, counted, show, show_some, warn
from suffuse.graph.graph import Graph
from suffuse.graph.ids import AppendedIds, Ids, join_series, ordinary, series_of
from suffuse.learn.confidence import SeveralClasses
from suffuse.learn.method import describe
from suffuse.read.attributes import AttributeTable
from suffuse.read.columns import Column, unused_name
from suffuse.read.files import PathLike, extension_of
from suffuse.read.table import Frame
from suffuse.tasks.joining import joined, one_row_each
from suffuse.tasks.push import CutGraph
from suffuse.tasks.results import AnyGraph, InParts, Options, Result
from suffuse.typing import NodesLike
from suffuse.write import charts
from suffuse.write.graphs import ANNOTATED_EXTENSIONS, write_graph_file
from suffuse.write.tables import spelled

if TYPE_CHECKING:
    from matplotlib.figure import Figure

    from suffuse.assess.explanation import Explainer
    from suffuse.learn.model_file import Saved
    from suffuse.tasks.report import Findings
    from suffuse.tasks.review import Review

AnyFrame = TypeVar("AnyFrame", bound=Frame)
AnyRun = TypeVar("AnyRun", bound=Run)


def prediction_frame(nodes: pl.Series, classes: Ids, made: Answers) -> pl.DataFrame:
    columns = {
        "node": nodes,
        "label": classes.take_or_null(made.classes),
        "confidence": pl.Series(made.confidence.round(6), nan_to_null=True),
        "status": pl.Series(STATUSES).gather(made.statuses),
    }
    return pl.DataFrame(columns)


class Classified(Result[AnyGraph], Generic[AnyGraph, AnyRun]):
    """What is known of a classification wherever its scores are."""

    def __init__(
        self, problem: Problem, prediction: AnyRun, options: Options, n_new: int | None = None
    ) -> None:
        super().__init__(problem, prediction.fit.stack, prediction.edges, options, n_new)
        self._prediction = prediction
        if prediction.fit.held_out is not None:  # The estimate is free, so its warnings need not wait.
            self.estimate  # noqa: B018

    @property
    def classes(self) -> list[Any]:
        """The labels, in the order of the columns of `scores`."""
        return self._labels.classes.series.to_list()

    @property
    def step_weights(self) -> Floats | None:
        """Classes by steps: the weight of each walk length from 1 on, if the method has such weights."""
        return self._prediction.fit.step_weights

    @property
    def outliers(self) -> list[Any]:
        """The nodes whose labels were not diffused: `robust`'s outliers, and dropped suspects."""
        return self.graph.ids.take(self._prediction.outliers).to_list()

    @property
    def trust(self) -> float | None:
        """How far `auto` went from its diffusion (0) to the combination of all its evidence (1)."""
        return None if (stack := self._prediction.fit.stack) is None else stack.trust

    @property
    def method(self) -> str:
        """The method's name."""
        return self._prediction.method.name

    @property
    def parameters(self) -> dict[str, Any]:
        """The parameters as used, defaults and tuned values included."""
        return self._prediction.method.parameters

    @property
    def multi_label(self) -> bool:
        """Whether a node may have several labels."""
        return self._labels.multi_label

    @cached_property
    def estimate(self) -> Estimate | None:
        """What held-out labels say of the result; None if there is one class, or if no label can be held out."""
        with self._options.applied():
            estimate = self._prediction.estimate(self._options.min_confidence)
        if estimate is None:
            return None
        if estimate.uninformative:
            warn(
                f"The graph says little about these labels: held out, {self.method} ranks them at AUC "
                f"{estimate.auc:.2f} and gets {estimate.accuracy:.1%} right, where guessing gets 0.50 and "
                f"{estimate.baseline:.1%}."
            )
        if not estimate.representative:
            warn(
                f"The labelled nodes are unlike the others: {' and '.join(estimate.differences)}. So expect about "
                f"{estimate.expected_accuracy:.0%} of the predictions to be right, give or take "
                f"{100 * estimate.margin:.0f} points, not the cross-validated {estimate.accuracy:.0%}. "
                "To pick further nodes to label, use suggest."
            )
        return replace(estimate, _classes=self._labels.classes.series)

    def _saved(self) -> "Saved":
        from suffuse.tasks.results import as_saved

        unwalked = np.setdiff1d(self._prediction.usable.rows, self._prediction.walked.target.rows)
        return as_saved(self._problem, self._prediction.learnt, self._prediction.labelled, unwalked)

    def _summary(self) -> Iterator[str]:
        if (estimate := self.estimate) is not None:
            first, second, *others = estimate.sentences(self.multi_label)
            yield from (first, second, *self._how_it_was_tested(self._prediction.learnt), *others)
            yield from estimate._class_lines()
        elif len(self.classes) > 1:
            yield "No label could be held out, so confidences are uncalibrated shares of the scores."
        yield f"Method: {self.method}" + "".join(
            f", {name} {value}" for name, value in self.parameters.items()
        )
        yield from self._what_it_used()
        if outliers := self.outliers:
            yield f"Not learnt from: {counted(len(outliers), 'label')}, on {show_some(outliers)}"

    def _isolated(self) -> tuple[pl.Series, Answers]:
        """The labelled nodes that the graph lacks, with their labels."""
        stray = (self._labels.rows >= self.graph.n_nodes) & (self._problem.data.wanted is None)
        rows = self._labels.rows[stray] - self.graph.n_nodes
        made = Answers(
            rows, self._labels.codes[stray], np.ones(len(rows)), np.full(len(rows), GIVEN, np.int8)
        )
        return self._labels.isolated.take(rows), made

    def __repr__(self) -> str:
        nodes = counted(self.graph.n_nodes + len(self._labels.isolated), "node")
        classes = counted(len(self._labels.classes), "class", "classes")
        method = f"{self.method} {describe(self.parameters)}".strip()
        return f"{type(self).__name__}({nodes}, {classes}, {self._labels.n_labelled:,} labelled, {method})"


class Classification(Classified[Graph, Prediction]):
    """The scores and labels of every node. `classify` makes it.

    Rows follow `graph.nodes`; nodes that only the attributes or the labels name come after them.

    Examples:
        >>> graph, labels, attributes = suffuse.example()
        >>> result = suffuse.classify(graph, labels, attributes=attributes)
        >>> result.probabilities.shape
        (1797, 10)
        >>> result.join(attributes).columns[-3:]
        ['predicted', 'confidence', 'status']
    """

    @cached_property
    def scores(self) -> Floats:
        """Nodes by classes. A row is zero where the walk left nothing."""
        scores, isolated = (
            self._prediction.fit.scores.astype(np.float64, copy=False),
            len(self._labels.isolated),
        )
        return np.pad(scores, ((0, isolated), (0, 0))) if isolated else scores

    @cached_property
    def probabilities(self) -> Floats:
        """Nodes by classes, calibrated. A labelled row holds what the other labels say of it; an unreachable, zeros."""
        with self._options.applied():
            size = len(self._labels.classes) * self.graph.n_nodes
            require_memory(2 * FLOAT64_BYTES * size, f"Holding {size:,} probabilities")
            found, isolated = self._prediction.probabilities(), len(self._labels.isolated)
        return np.vstack([found, np.tile(self._prediction.commonness, (isolated, 1))]) if isolated else found

    def shares(self) -> Floats:
        """The graph's nodes by classes: what picks each node's label, scaled to sum 1. Unreachable rows are zero."""
        with self._options.applied():
            reachable = self._prediction.origins >= 0
            scores = self._prediction.deciding_scores(np.arange(self.graph.n_nodes)).astype(np.float64)
            return row_shares(scores) * reachable[:, None]

    def _table(self, probabilities: bool) -> tuple[pl.DataFrame, Ints]:
        """Also the row of each entry's node."""
        frames, rows, classes = [], [], self._labels.classes
        with self._options.applied():
            for made in self._prediction.predict_all(self._options.min_confidence):
                frames.append(prediction_frame(self.graph.ids.take(made.rows), classes, made))
                rows.append(made.rows)
        nodes, made = self._isolated()
        frames.append(prediction_frame(nodes, classes, made))
        all_rows = np.concatenate([*rows, made.rows + self.graph.n_nodes])
        columns = {
            name: join_series([each[name] for each in frames], rechunk=False) for name in frames[0].columns
        }
        for name, values in zip(self.classes, self.probabilities.T, strict=True) if probabilities else ():
            columns[unused_name(f"probability_{name}", columns)] = pl.Series(values[all_rows].round(6))
        return pl.DataFrame(columns), all_rows

    def to_frame(self, *, probabilities: bool = False) -> pl.DataFrame:
        """node, label, confidence, status: a row for each label of each node. `probabilities` adds a column a class."""
        return self._table(probabilities)[0]

    def further_labels(self, min_probability: float | None = None) -> pl.DataFrame:
        """node, label, probability: classes that a labelled node of a multi-label job lacks, likeliest first.

        By default, those that an unlabelled node would be given at the same probability.
        """
        if not isinstance(self._prediction.confidence, SeveralClasses):
            raise InputError("Only a multi-label job has further labels. To find wrong ones, use audit.")
        least = self._prediction.confidence.threshold if min_probability is None else min_probability
        check_range("min_probability", least, 0, 1, ends="[]")
        with self._options.applied():
            labelled, chances = self._prediction.labelled, self._prediction.left_out_probabilities()
        positions, classes = np.nonzero(~labelled.indicator & (chances >= least))
        columns = {
            "node": self.graph.ids.take(labelled.rows[positions]),
            "label": self._labels.classes.take(classes),
            "probability": chances[positions, classes].round(6),
        }
        return pl.DataFrame(columns)[np.argsort(-chances[positions, classes], kind="stable")]

    @overload
    def join(
        self,
        frame: AttributeTable | PathLike | pl.LazyFrame,
        *,
        node_column: Column | None = None,
        probabilities: bool = False,
    ) -> pl.DataFrame: ...
    @overload
    def join(
        self, frame: AnyFrame, *, node_column: Column | None = None, probabilities: bool = False
    ) -> AnyFrame: ...
    def join(self, frame: Any, *, node_column: Column | None = None, probabilities: bool = False) -> Any:
        """A table of your own, in its order, with `predicted`, `confidence` and `status` as new columns."""
        ids = (
            AppendedIds(self.graph.ids, self._labels.isolated)
            if len(self._labels.isolated)
            else self.graph.ids
        )
        table, rows = self._table(probabilities)
        return joined(frame, node_column, self.graph, ids, one_row_each(table, rows), np.unique(rows))

    @cached_property
    def _explainer(self) -> "Explainer":
        from suffuse.assess.explanation import Explainer

        return Explainer(self._prediction)

    def explain(self, node: NodesLike, *, by_source: bool = False, top: int | None = 30) -> pl.DataFrame:
        """node, label, distance, share, fraction: what speaks for a node's label and against it, largest first.

        A row with a `node` is that labelled node's part, from `distance` edges away; `fraction` is a share's part in
        all of them. For a plain diffusion, a class's shares sum to its score. Where `auto` weighed other evidence,
        the winning class's shares less the runner-up's sum to the logarithm of their scores' ratio, and rows with no
        node hold the evidence that does not come from one. `by_source` splits the rows further, by the columns
        `source` and `detail`, which quotes a value or names words of the attributes.

        Past the `top` rows of labelled nodes, the others share a row for each class; None lists them all. For a list
        of nodes, the first column is `explained`.
        """
        from suffuse.assess.explanation import explanation_frame, with_explained

        if top is not None:
            check_count("top", top)
        tables, rows = [], find_rows(self.graph.ids, node, "node")
        for row, name in zip(rows.tolist(), self.graph.ids.take(rows), strict=True):
            with self._options.applied():
                parts = self._explainer.parts(row)
            if not parts:
                warn(f"No label's diffusion reaches {show(name)}, so there is nothing to explain.")
            tables.append(explanation_frame(parts, self.graph, self._labels.classes, row, by_source, top))
        return (
            tables[0] if is_one_node(self.graph.ids, node) else with_explained(tables, self.graph.ids, rows)
        )

    def _review(self, label: Hashable, top: int) -> "Review":
        from suffuse.assess.reasons import Reasoner, StackLogOdds, WalkLogOdds
        from suffuse.tasks.review import Review

        check_count("top", top)
        prediction, code = self._prediction, find_class(self._labels.classes, label)
        if len(self._labels.classes) < 2:
            raise InputError(
                "With one class there are no probabilities to rank by. Use find, and review its result."
            )
        with self._options.applied():
            rows, chances = prediction.likeliest(code, top)
            log_odds = (
                self._explainer.log_odds
                if prediction.fit.stack is not None and prediction.fit.stack.trust
                else WalkLogOdds()
            )
            if isinstance(log_odds, StackLogOdds):
                log_odds.code, log_odds.rival = code, -1
            known, is_example = prediction.labelled.rows, prediction.labelled.indicator[:, code]
            entries = Reasoner(
                prediction.walked, log_odds, known[is_example], f"known {self.classes[code]}"
            ).entries(rows)
        return Review(
            self.graph, rows, "probability", chances, entries, known[is_example], known[~is_example]
        )

    def review(self, label: Hashable, top: int = 100) -> pl.DataFrame:
        """node, rank, probability, reason_1 to reason_3, linked: the unlabelled nodes likeliest to have a class.

        A reason names an input without which the model would think the class less likely, the strongest first.
        `linked` lists the known nodes of the class that the node is most linked to.
        """
        return self._review(label, top).to_frame()

    def write_review(self, path: PathLike, label: Hashable, top: int = 100) -> None:
        """Write that list as one self-contained HTML page, with a picture of each node's neighbourhood."""
        from suffuse.tasks.review import write_review_page

        summary = (
            []
            if self.estimate is None
            else [line for line in self._summary() if line.startswith(("Held-out", "Those"))]
        )
        write_review_page(path, self._review(label, top).sections(f"Likeliest to be {label}", summary))

    def cut_graph(self, label: Hashable) -> CutGraph:
        """For the cut-based methods, the source-sink graph whose minorant is this class's scores, up to scale."""
        column = int(find_rows(self._labels.classes, [label], "class")[0])
        return CutGraph(self.graph, *self._prediction.method.terminal_weights(self._prediction.data, column))

    def _findings(self) -> "Findings":
        from suffuse.tasks.report import Findings

        return Findings(self._problem, self._prediction, self.estimate, self._options.min_confidence)

    def plot(self) -> "Figure":
        """Class sizes, step weights, the confusion matrix and calibration, as far as the job has them."""
        with self._options.applied():
            return self._findings().plot()

    def write_report(self, path: PathLike) -> None:
        """Write one self-contained HTML page on the job. It takes a few more walks, and the plot extra."""
        with self._options.applied():
            self._findings().write(path)

    def write_graph(self, path: PathLike, *, probabilities: bool = False) -> None:
        """Write the graph as GraphML or GEXF, with `predicted`, `confidence` and `status` on its nodes.

        A node's several labels are joined by "|", and its confidence is that of the first.
        """
        if extension_of(path) not in ANNOTATED_EXTENSIONS:
            raise InputError(f"Cannot write {path}: only .graphml and .gexf hold predictions.")
        table = spelled(one_row_each(*self._table(probabilities)))
        write_graph_file(self.graph, path, table.with_columns(pl.col("node", "predicted").cast(pl.String)))


def _label_frame(nodes: pl.Series, made: Answers, classes: Any) -> pl.DataFrame:
    return prediction_frame(nodes, Ids(ordinary(series_of(classes))), made)


class PartitionedClassification(Classified[PartitionedGraph, Run], InParts):
    """As `Classification`. `nodes`, `scores` and `to_frame` bring everything to the client; `write` does not.

    Examples:
        >>> from dask.distributed import Client
        >>> suffuse.write_graph(suffuse.example()[0], "edges.parquet")
        >>> with Client(processes=False, dashboard_address=None) as client:
        ...     result = suffuse.classify("edges.parquet", suffuse.example()[1], method="ppr", steps=3, client=client)
        ...     print(result.status_counts()["given"])
        50
    """

    @cached_property
    def scores(self) -> Floats:
        """Nodes by classes, brought to the client."""
        scores = self._prediction.fit.scores
        assert isinstance(scores, PartitionedScores)
        return np.pad(scores.collect().astype(np.float64), ((0, len(self._labels.isolated)), (0, 0)))

    @cached_property
    def _table(self) -> PartitionedTable:
        prediction, least = self._prediction, self._options.min_confidence
        made = predict_parts(
            prediction.data,
            prediction.labelled,
            prediction.fit.scores,
            prediction.predictor,
            prediction.label_density,
            least,
        )
        return self._in_parts(
            made, partial(_label_frame, classes=np.fromiter(self.classes, object)), self._isolated()
        )

    def plot(self) -> "Figure":
        """The step weights of the first classes."""
        weights, shown = self.step_weights, slice(charts.MOST_CLASSES)
        if weights is None:
            raise InputError(f"Method {self.method} has no step weights to draw unless `steps` is given.")
        return charts.page(lambda axes: charts.step_weights(axes, self.classes[shown], weights[shown]))
