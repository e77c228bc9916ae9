"""What `classify` returns."""

from abc import abstractmethod
from collections.abc import Hashable, Iterator
from datetime import date
from functools import cached_property
from itertools import compress
from typing import TYPE_CHECKING, Any, TypeVar, overload

import numpy as np
import polars as pl

from suffuse.assess.estimate import Estimate, estimate_classes
from suffuse.assess.evidence import active_since, evidence_of, moment_since
from suffuse.assess.prediction import Prediction, ask_for_a_check
from suffuse.assess.reasons import Called, LogOdds, Reasoner, WalkLogOdds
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
from suffuse.tasks.labelling.review import Review, Surroundings
from suffuse.tasks.local.push import CutGraph
from suffuse.typing import NodesLike, SeenLike
from suffuse.write import charts
from suffuse.write.files import ANNOTATED_EXTENSIONS, check_output
from suffuse.write.graphs import write_graph_file
from suffuse.write.tables import spelled

if TYPE_CHECKING:
    from suffuse.assess.explanation import Explainer

_UNFAMILIAR = "unfamiliar: it is unlike every labelled node, so it has no probability"
AnyFrame = TypeVar("AnyFrame", bound=Frame)


def _for_precision(precision: float) -> str:
    return f"For a precision of {precision:.0%}, with 90% certainty"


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
            if (estimate := estimate_classes(self._prediction)) is not None:
                self._warn_of(estimate)
        return estimate

    def _warn_of(self, estimate: Estimate) -> None:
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

    def _probabilities(self) -> Floats:
        prediction = self._prediction
        with self._applied():
            size = len(self._labels.classes) * self.graph.n_nodes
            require_memory(2 * FLOAT64_BYTES * size, f"Holding {size:,} probabilities")
            found = prediction.probabilities(np.arange(self.graph.n_nodes))
            found[prediction.labelled.rows] = prediction.left_out_probabilities()
        return found

    def _figure(self, label: Hashable | None) -> Iterator[str]:
        if self.estimate is not None and label is not None and self._prediction.states_confidence:
            yield self.estimate._class_figure(self._labels.code_of(label))
        elif self.estimate is not None:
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
                f"{_for_precision(precision)}, {kept / max(1, others):.0%} of the "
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

    def _breakdown(self) -> Iterator[str]:
        return iter(() if self.estimate is None else self.estimate._class_lines())

    def _details(self) -> Iterator[str]:
        if (estimate := self.estimate) is not None:
            yield from estimate.sentences(self.multi_label)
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


class Reviewed(Classified[Graph]):
    """What a classification of nodes or of edges can hand over: a list with reasons, and a report."""

    _last_review: tuple[Any, Review] | None = None  # A command asks for a table, and then for its page.

    @abstractmethod
    def _left_out_of_list(self, seen: Any, since: float | None) -> Ints: ...

    @abstractmethod
    def _reviewed(self, code: int, rows: Ints, chances: Floats, since: float | None) -> Review: ...

    def _certified(self, precision: float, chances: Floats, *, is_possible: bool) -> str:
        size = f"{_for_precision(precision)}, the list has {counted(len(chances), self._data.noun)}"
        if not is_possible:
            return f"{size}: the held-out labels cannot show so much. Ask for less, or label more"
        return f"{size}; expect {np.nansum(chances):.0f} hits"

    def _review(self, label: Hashable, top: int, seen: Any, since: Any, precision: float | None) -> Review:
        check_count("top", top)
        prediction, code, edges = self._prediction, self._labels.code_of(label), self._data.edges
        if len(self._labels.classes) < 2:
            raise InputError(
                "With one class there are no probabilities to rank by. Use find, and review its result."
            )
        if precision is not None:
            check_range("precision", precision, 0, 1)
        with self._applied():
            moment = (
                None if since is None else moment_since(self.graph if edges is None else edges.graph, since)
            )
            left_out = self._left_out_of_list(seen, moment)
            asked = code, top, moment, precision, left_out.tobytes()
            if self._last_review is not None and self._last_review[0] == asked:
                return self._last_review[1]
            least = 0.0 if precision is None else prediction.least_confidence(precision, code)
            rows, chances, unfamiliar = prediction.likeliest(code, top, left_out, least)
            if precision is not None:
                note(self._certified(precision, chances, is_possible=least <= 1))
            review = self._reviewed(code, rows, chances, moment)
        for item in compress(review.items, unfamiliar):
            item.reasons.insert(0, _UNFAMILIAR)
        self._last_review = asked, review
        return review

    def review(
        self,
        label: Hashable,
        top: int = 100,
        *,
        seen: SeenLike = None,
        since: date | str | float | None = None,
        precision: float | None = None,
    ) -> pl.DataFrame:
        """node, rank, probability, reason_1 to reason_3, linked, evidence: those likeliest to have a class.

        Only unlabelled nodes are listed; in a list of edges, your own columns stand for `node`. A reason names an
        input without which the model would think the class less likely, the strongest first. `linked` gives known
        members of the class, and through whom each is reached. `evidence` names up to three events that the reasons
        rest on, by their ids or lines. Unfamiliar nodes come last, with no probability.

        `seen` leaves out the rows of earlier lists, given as ids, paths or frames. `since` keeps only those with an
        event from that time on. `precision` ends the list where it would fall below that share of hits.
        """
        return self._review(label, top, seen, since, precision).to_frame()

    def write_review(
        self,
        path: PathLike,
        label: Hashable,
        top: int = 100,
        *,
        seen: SeenLike = None,
        since: date | str | float | None = None,
        precision: float | None = None,
        join: bool = False,
    ) -> None:
        """Write that list as one self-contained HTML page. `join` adds the columns of the job's own tables."""
        check_output(path, "review")
        review = self._review(label, top, seen, since, precision)
        own = self.with_own_columns(review.listed) if join and self._data.edges is None else review.listed
        blocks = review.blocks(own[:, 1:] if own.width > 1 else None)
        if since is not None:
            blocks.insert(0, f"Only {self._data.noun}s with an event from {since} on are listed.")
        if precision is not None:
            least = self._prediction.least_confidence(precision, self._labels.code_of(label))
            blocks.insert(0, self._certified(precision, review.scores, is_possible=least <= 1))
        title = f"{self._data.noun.capitalize()}s likeliest to be {label}"
        self._page(title, {"The list": blocks}, self._page_answer(label)).write(path)

    def plot(self) -> charts.Figure:
        """Class sizes, step weights, the confusion matrix and calibration, as far as the job has them."""
        with self._applied():
            return Findings(self._prediction, self.estimate).plot()

    def write_report(self, path: PathLike) -> None:
        """Write one self-contained HTML page on the job. It takes a few more walks, and the plot extra."""
        check_output(path, "report")
        with self._applied():
            findings, title = (
                Findings(self._prediction, self.estimate),
                f"The labels of the {self._data.noun}s",
            )
            self._page(title, findings.sections(), self._page_answer(), *findings.input_lines()).write(path)


class Classification(Reviewed):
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

    def _left_out_of_list(self, seen: Any, since: float | None) -> Ints:
        rows = seen_rows(seen, self.graph.ids)
        return rows if since is None else np.union1d(rows, np.flatnonzero(~active_since(self.graph, since)))

    def _reviewed(self, code: int, rows: Ints, chances: Floats, since: float | None) -> Review:
        prediction, called = self._prediction, Called.of_class(self.classes[code])
        log_odds: LogOdds = WalkLogOdds()
        if prediction.fit.stack is not None and prediction.fit.stack.trust:
            log_odds = self._explainer.log_odds
            log_odds.code, log_odds.rival = code, -1
        known, is_example = prediction.labelled.rows, prediction.labelled.indicator[:, code]
        entries = Reasoner(prediction.walked, log_odds, known[is_example], called).entries(rows)

        def chances_of(nodes: Ints) -> Floats:
            is_known, positions = prediction.labelled.locate(nodes)
            found = prediction.probabilities(nodes)[:, code]
            found[is_known] = is_example[positions[is_known]]
            return found

        reasons = [each.reasons for each in entries]
        events = evidence_of(self.graph, rows, reasons, chances_of, prediction.edges, since)
        around = Surroundings(self.graph, rows, entries, known[is_example], known[~is_example])
        return around.review("probability", chances, called, events)

    def cut_graph(self, label: Hashable) -> CutGraph:
        """For the cut-based methods, the source-sink graph whose minorant is this class's scores, up to scale."""
        column = int(find_rows(self._labels.classes, [label], "class")[0])
        return CutGraph(self.graph, *self._prediction.method.terminal_weights(self._prediction.data, column))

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
