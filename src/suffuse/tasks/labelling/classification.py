"""What `classify` returns."""

from collections.abc import Hashable, Iterator
from functools import cached_property
from typing import TYPE_CHECKING, Any, TypeVar, overload

import numpy as np
import polars as pl

from suffuse.assess.estimate import Estimate, estimate_classes
from suffuse.assess.prediction import Prediction, ask_for_a_check
from suffuse.dask.graph import PartitionedGraph
from suffuse.dask.partition import PartitionedScores
from suffuse.dataset.nodes import seen_rows
from suffuse.engine.arrays import FLOAT64_BYTES, Floats, Ints, row_shares
from suffuse.engine.memory import require_memory
from suffuse.errors import InputError, check_count, check_range, counted, show, show_some, warn
from suffuse.graph.graph import Graph
from suffuse.graph.spelling import find_rows, is_one_node
from suffuse.learn.methods.method import describe
from suffuse.learn.trust.confidence import SeveralClasses
from suffuse.progress import note
from suffuse.read.columns import Column, unused_name
from suffuse.read.files import PathLike, extension_of
from suffuse.read.nodes.attributes import AttributeTable
from suffuse.read.table import Frame
from suffuse.tasks.joining import joined, one_row_each
from suffuse.tasks.labelling.report import Findings
from suffuse.tasks.labelling.results import AnyGraph, InParts, Result
from suffuse.tasks.local.push import CutGraph
from suffuse.typing import NodesLike, SeenLike
from suffuse.write import charts
from suffuse.write.files import ANNOTATED_EXTENSIONS
from suffuse.write.graphs import write_graph_file
from suffuse.write.tables import spelled

if TYPE_CHECKING:
    from suffuse.assess.explanation import Explainer
    from suffuse.tasks.labelling.review import Review

_UNFAMILIAR = "unfamiliar: it is unlike every labelled node, so it has no probability"
AnyFrame = TypeVar("AnyFrame", bound=Frame)


class Classified(Result[AnyGraph]):
    """What is known of a classification wherever its scores are."""

    def __init__(self, prediction: Prediction, n_new: int | None) -> None:
        super().__init__(prediction, n_new)
        if prediction.fit.held_out is not None:  # The estimate is free, so its warnings need not wait.
            self.estimate  # noqa: B018
        with self._applied():
            prediction.min_confidence  # noqa: B018  A precision that cannot be certified is refused now.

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
        with self._applied():
            estimate = estimate_classes(self._prediction)
        if estimate is None:
            return None
        if estimate.uninformative:
            warn(
                f"The graph says little about these labels: held out, {self.method} ranks them at AUC "
                f"{estimate.auc:.2f} and gets {estimate.accuracy:.1%} right, where guessing gets 0.50 and "
                f"{estimate.baseline:.1%}."
            )
        if not estimate.representative:
            consequence = (
                "The stated figures allow for that"
                if self._prediction.states_confidence
                else f"So no {self._data.noun} has a confidence"
            )
            warn(
                f"The labelled {self._data.noun}s are unlike the others: {' and '.join(estimate.differences)}. "
                f"{consequence}. {ask_for_a_check(self._data.noun)}."
            )
        return estimate

    def _probabilities(self) -> Floats:
        prediction = self._prediction
        with self._applied():
            size = len(self._labels.classes) * self.graph.n_nodes
            require_memory(2 * FLOAT64_BYTES * size, f"Holding {size:,} probabilities")
            found = prediction.probabilities(np.arange(self.graph.n_nodes))
            found[prediction.labelled.rows] = prediction.left_out_probabilities()
        return found

    def _figure(self) -> Iterator[str]:
        if self.estimate is not None:
            yield self.estimate._headline(self.multi_label)
        elif not self._labels.n_labelled:
            yield (
                "With no label here, there is no accuracy and no confidence. To get them, label the nodes "
                "that suggest --check 100 draws"
            )
        elif len(self.classes) > 1:
            yield (
                "No label could be held out, so there is no accuracy and no confidence. "
                f"{ask_for_a_check(self._data.noun)}"
            )
        if (precision := self._prediction.settings.precision) is not None:
            kept, others = (
                self._counts.get("predicted", 0),
                sum(self._counts.values()) - self._counts["given"],
            )
            yield (
                f"For a precision of {precision:.0%}, with 90% certainty, {kept / max(1, others):.0%} of the "
                f"other {self._data.noun}s keep their label"
            )
        if (check := self._prediction.check) is not None and not self.multi_label:
            counts, rarest = (
                check.target.values.sum(axis=0),
                int(self._prediction.labelled.class_sizes.argmin()),
            )
            if counts[rarest] < 5:
                needed = round(20 * len(check.target) / (counts[rarest] + 1), -2)
                yield (
                    f"The check has {counts[rarest]} of {show(self.classes[rarest])}; a figure for that class "
                    f"takes one of about {needed:,}"
                )

    def _details(self) -> Iterator[str]:
        if (estimate := self.estimate) is not None:
            said = self.summary()
            yield from (each for each in estimate.sentences(self.multi_label) if each not in said)
            yield from estimate._class_lines()
        yield f"Method: {self.method}" + "".join(
            f", {name} {value}" for name, value in self.parameters.items()
        )
        yield from self._what_it_used()
        if outliers := self.outliers:
            yield f"Not learnt from: {counted(len(outliers), 'label')}, on {show_some(outliers)}"

    def __repr__(self) -> str:
        nodes = counted(self.graph.n_nodes + len(self._labels.isolated), self._data.noun)
        classes = counted(len(self._labels.classes), "class", "classes")
        method = f"{self.method} {describe(self.parameters)}".strip()
        return f"{type(self).__name__}({nodes}, {classes}, {self._labels.n_labelled:,} labelled, {method})"


class Classification(Classified[Graph]):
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
        scores = self._prediction.fit.scores.astype(np.float64, copy=False)
        isolated = len(self._labels.isolated)
        return np.pad(scores, ((0, isolated), (0, 0))) if isolated else scores

    @cached_property
    def probabilities(self) -> Floats:
        """Nodes by classes, calibrated. A labelled row holds what the other labels say of it; an unreachable, zeros."""
        found, isolated = self._probabilities(), len(self._labels.isolated)
        return np.vstack([found, np.tile(self._prediction.commonness, (isolated, 1))]) if isolated else found

    def shares(self) -> Floats:
        """The graph's nodes by classes: what picks each node's label, scaled to sum 1. Unreachable rows are zero."""
        with self._applied():
            reachable = self._prediction.origins >= 0
            scores = self._prediction.deciding_scores(np.arange(self.graph.n_nodes)).astype(np.float64)
            return row_shares(scores) * reachable[:, None]

    def _table(self, probabilities: bool = False) -> tuple[pl.DataFrame, Ints]:
        table, rows = super()._table()
        columns = table.to_dict()
        if probabilities:
            for name, values in zip(self.classes, self.probabilities.T, strict=True):
                columns[unused_name(f"probability_{name}", columns)] = pl.Series(values[rows].round(6))
        return pl.DataFrame(columns), rows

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
        with self._applied():
            labelled = self._prediction.labelled
            chances = self._prediction.left_out_probabilities()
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
        frame: AttributeTable | PathLike | pl.LazyFrame | None = None,
        *,
        node_column: Column | None = None,
        probabilities: bool = False,
    ) -> pl.DataFrame: ...
    @overload
    def join(
        self, frame: AnyFrame, *, node_column: Column | None = None, probabilities: bool = False
    ) -> AnyFrame: ...
    def join(
        self, frame: Any = None, *, node_column: Column | None = None, probabilities: bool = False
    ) -> Any:
        """A table of your own, by default the job's, with `predicted`, `confidence` and `status` as new columns."""
        table, rows = self._table(probabilities)
        return joined(frame, node_column, self._data, one_row_each(table, rows), np.unique(rows))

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
            with self._applied():
                parts = self._explainer.parts(row)
            if not parts:
                warn(f"No label's diffusion reaches {show(name)}, so there is nothing to explain.")
            tables.append(explanation_frame(parts, self.graph, self._labels.classes, row, by_source, top))
        return (
            tables[0] if is_one_node(self.graph.ids, node) else with_explained(tables, self.graph.ids, rows)
        )

    def _review(self, label: Hashable, top: int, seen: Any, precision: float | None) -> "Review":
        from suffuse.assess.reasons import Reasoner, StackLogOdds, WalkLogOdds
        from suffuse.tasks.labelling.review import Review

        check_count("top", top)
        prediction, code = self._prediction, self._labels.code_of(label)
        if len(self._labels.classes) < 2:
            raise InputError(
                "With one class there are no probabilities to rank by. Use find, and review its result."
            )
        with self._applied():
            if precision is not None:
                check_range("precision", precision, 0, 1)
            least = 0.0 if precision is None else prediction.least_confidence(precision, code)
            rows, chances, unfamiliar = prediction.likeliest(
                code, top, seen_rows(seen, self.graph.ids), least
            )
            if precision is not None:
                note(
                    f"For a precision of {precision:.0%}, with 90% certainty, the list has "
                    f"{counted(len(rows), 'node')}; expect {np.nansum(chances):.0f} hits"
                )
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
        entries = [
            each._replace(reasons=[_UNFAMILIAR, *each.reasons[: -1 if each.reasons[2:] else None]])
            if is_marked
            else each
            for each, is_marked in zip(entries, unfamiliar, strict=True)
        ]
        return Review(
            self.graph, rows, "probability", chances, entries, known[is_example], known[~is_example]
        )

    def review(
        self, label: Hashable, top: int = 100, *, seen: SeenLike = None, precision: float | None = None
    ) -> pl.DataFrame:
        """node, rank, probability, reason_1 to reason_3, linked: the unlabelled nodes likeliest to have a class.

        A reason names an input without which the model would think the class less likely, the strongest first.
        `linked` lists the known nodes of the class that the node is most linked to. `seen` leaves out the nodes of
        earlier lists, given as ids, paths or frames. `precision` ends the list where it would fall below that share
        of hits. Unfamiliar nodes come last, with no probability.
        """
        return self._review(label, top, seen, precision).to_frame()

    def write_review(
        self,
        path: PathLike,
        label: Hashable,
        top: int = 100,
        *,
        seen: SeenLike = None,
        precision: float | None = None,
    ) -> None:
        """Write that list as one self-contained HTML page, with a picture of each node's neighbourhood."""
        from suffuse.tasks.labelling.review import write_review_page

        summary = (
            [] if self.estimate is None else [*self._how_it_was_tested(), *self.estimate._ranking_lines()]
        )
        write_review_page(
            path, self._review(label, top, seen, precision).sections(f"Likeliest to be {label}", summary)
        )

    def cut_graph(self, label: Hashable) -> CutGraph:
        """For the cut-based methods, the source-sink graph whose minorant is this class's scores, up to scale."""
        column = int(find_rows(self._labels.classes, [label], "class")[0])
        return CutGraph(self.graph, *self._prediction.method.terminal_weights(self._prediction.data, column))

    def plot(self) -> charts.Figure:
        """Class sizes, step weights, the confusion matrix and calibration, as far as the job has them."""
        with self._applied():
            return Findings(self._prediction, self.estimate).plot()

    def write_report(self, path: PathLike) -> None:
        """Write one self-contained HTML page on the job. It takes a few more walks, and the plot extra."""
        with self._applied():
            Findings(self._prediction, self.estimate).write(path)

    def write_graph(self, path: PathLike, *, probabilities: bool = False) -> None:
        """Write the graph as GraphML or GEXF, with `predicted`, `confidence` and `status` on its nodes.

        A node's several labels are joined by "|", and its confidence is that of the first.
        """
        if extension_of(path) not in ANNOTATED_EXTENSIONS:
            raise InputError(f"Cannot write {path}: only .graphml and .gexf hold predictions.")
        table = spelled(one_row_each(*self._table(probabilities)))
        write_graph_file(self.graph, path, table.with_columns(pl.col("node", "predicted").cast(pl.String)))


class PartitionedClassification(Classified[PartitionedGraph], InParts):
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

    def plot(self) -> charts.Figure:
        """The step weights of the first classes."""
        weights, shown = self.step_weights, slice(charts.MOST_CLASSES)
        if weights is None:
            raise InputError(f"Method {self.method} has no step weights to draw unless `steps` is given.")
        return charts.page(lambda axes: charts.step_weights(axes, self.classes[shown], weights[shown]))


def classification_of(
    prediction: Prediction, n_new: int | None = None
) -> Classification | PartitionedClassification:
    return (Classification if prediction.data.is_local else PartitionedClassification)(prediction, n_new)
