"""What is worth showing of a classification, as a figure or as a page."""

from collections.abc import Iterator
from functools import partial
from typing import Any

import numpy as np

from suffuse.assess import diagnostics
from suffuse.assess.answers import GIVEN, PREDICTED, UNFAMILIAR
from suffuse.assess.estimate import Estimate
from suffuse.assess.prediction import Prediction, ask_for_a_check
from suffuse.engine.arrays import Ints, rank_shares, row_shares
from suffuse.errors import counted
from suffuse.features.embeddings import EMBEDDING, embedding
from suffuse.features.walks import DIFFUSION
from suffuse.graph.graph import Graph
from suffuse.learn.stack.plan import WIDEST_EMBEDDING, can_embed
from suffuse.learn.trust.audit import audit_left_out, audit_shares
from suffuse.tasks.files import info
from suffuse.tasks.labelling.audit import audit_table
from suffuse.tasks.labelling.results import evidence_frame
from suffuse.tasks.vectors.maps import flatten, sample_rows
from suffuse.write import charts
from suffuse.write.pages import Block, Chart, Table

# What a page can show; more would only slow it.
_MOST_ROWS, _MOST_SUSPECTS, _SIGNATURE_STEPS = 2000, 20, 20
_DIFFUSION_COUNTS = 0.2  # With less of the weight, its step weights say little of the result.


class Findings:
    def __init__(self, prediction: Prediction, estimate: Estimate | None) -> None:
        self.estimate = estimate
        self.prediction = prediction
        self.graph: Graph = prediction.given.graph
        self.labels = labels = prediction.given.labels
        n_classes = len(labels.classes)
        self.given = np.bincount(labels.codes, minlength=n_classes)
        self.predicted = np.zeros(n_classes, np.int64)
        for made in prediction.all_answers():
            self.predicted += np.bincount(made.classes[made.statuses == PREDICTED], minlength=n_classes)
        self.shown = np.sort(np.argsort(-self.given - self.predicted, kind="stable")[: charts.MOST_CLASSES])
        self.names = labels.classes.take(self.shown).to_list()
        self.scope = (
            f" Only the {len(self.shown)} largest classes are named." if len(self.shown) < n_classes else ""
        )

    def _class_figures(self) -> Iterator[Chart]:
        shown, names, weights = self.shown, self.names, self.prediction.fit.step_weights
        yield Chart(
            partial(charts.sizes, classes=names, given=self.given[shown], predicted=self.predicted[shown]),
            f"The {self.prediction.data.noun}s that have each label." + self.scope,
        )
        evidence = evidence_frame(self.prediction.fit.stack)
        if len(evidence) > 1:
            yield Chart(
                partial(
                    charts.evidence,
                    sources=evidence["source"].to_list(),
                    weights=evidence["weight"].to_numpy(),
                ),
                "Each source's share in setting the classes apart.",
            )
        if weights is not None and evidence.filter(source=DIFFUSION)["weight"].sum() >= _DIFFUSION_COUNTS:
            yield Chart(
                partial(charts.step_weights, classes=names, weights=weights[shown]),
                "How much each class's diffusion takes from walks of each length." + self.scope,
            )

    @property
    def _weakest_first(self) -> Ints:
        """Order the classes by their held-out recall. One that could not be tested comes before all."""
        assert self.estimate is not None
        figures = self.estimate._figures
        return np.lexsort(
            [np.nan_to_num(each, nan=-1) for each in (figures.average_precision, figures.recall)]
        )

    def _held_out_figures(self) -> Iterator[Chart]:
        if self.estimate is None:
            return
        order, counts = self._weakest_first, diagnostics.confusion(self.prediction)
        tested = order[counts.sum(axis=1)[order] > 0]
        shown = np.sort(order if len(order) <= charts.MOST_CLASSES else tested[: charts.MOST_CLASSES])
        names = self.labels.classes.take(shown).to_list()
        scope = f" Only the {len(shown)} weakest classes are drawn." if len(shown) < len(order) else ""
        yield Chart(
            partial(
                charts.confusion,
                classes=names,
                counts=counts[np.ix_(shown, shown)],
                totals=counts.sum(axis=1)[shown],
            ),
            "Held-out labels, shaded by their share of the row." + scope,
        )
        yield Chart(
            partial(charts.calibration, found=diagnostics.reliability(self.prediction)),
            "Held-out labels in groups, with a standard error. Honest confidences lie near the line.",
        )
        yield Chart(
            partial(
                charts.precision_recall,
                classes=names,
                curves=diagnostics.precision_recall(self.prediction, shown),
            ),
            "Held-out labels, taken from the likeliest for each class down." + scope,
        )

    def plot(self) -> Any:
        return charts.page(*(each.draw for each in (*self._class_figures(), *self._held_out_figures())))

    def input_lines(self) -> Iterator[str]:
        data, labels = self.prediction.data, self.labels
        facts = info(self.graph if data.edges is None else data.edges.graph)
        parts = f"{counted(facts['components'], 'component')}, the largest of {facts['largest_component']:,}"
        yield f"Graph: {counted(facts['nodes'], 'node')}, {counted(facts['edges'], 'edge')}, undirected; {parts}"
        yield f"Read as: {'; '.join(facts['read_as']) or ('weighted' if facts['weighted'] else 'unweighted')}"
        yield f"Degrees: {facts['min_degree']:,} to {facts['max_degree']:,}, median {facts['median_degree']:g}"
        yield (
            f"Labels: {counted(labels.n_labelled, data.noun)}, {counted(len(labels.classes), 'class', 'classes')}"
            + (", multi-label" if labels.multi_label else "")
            + (f"; {len(labels.isolated):,} in no edge" if len(labels.isolated) else "")
        )

    def _accuracy(self) -> list[Block]:
        if self.estimate is None:
            return [
                "With one class there is no accuracy and no confidence. The command suffuse find ranks the nodes."
                if len(self.labels.classes) == 1
                else "No label could be held out, so there is no figure for any class."
            ]
        order = self._weakest_first
        rows = [
            (label, f"{count:,}", *("none" if figure is None else f"{figure:.3f}" for figure in figures))
            for label, count, *figures in self.estimate.by_class[order[:_MOST_ROWS]].iter_rows()
        ]
        said = f"All {len(order):,} classes are listed, the weakest first, with their figures on held-out labels."
        if len(rows) < len(order):
            said = f"These are the {len(rows):,} weakest of {len(order):,} classes. evaluate --by-class gives them all."
        if not self.prediction.states_confidence:
            said += " Those labels are no fair sample, so expect the rest to do worse."
        header = ["Class", "Held out", "Precision", "Recall", "AUC", "Average precision"]
        return [said, Table(header, rows), list(self._held_out_figures())]

    def _bias(self) -> list[Block]:
        bias = self.prediction.bias
        if not len(bias.labelled):
            return ["There are too few labelled nodes, or too few others, to compare."]
        text = "The labelled nodes are like the others, in their degrees and in how near they lie to other labels."
        if not bias.representative:
            text = f"The labelled nodes are unlike the others: {' and '.join(bias.differences)}. {ask_for_a_check()}."
        figures = [
            Chart(
                partial(charts.spread, ranks=rank_shares(ours, np.sort(theirs)), trait=trait),
                f"Where the labelled nodes rank among the others by {trait}. Random labels lie near the line.",
            )
            for trait, ours, theirs in zip(
                ("degree", "labels nearby"), bias.labelled.T, bias.others.T, strict=True
            )
        ]
        return [text, figures]

    def _classes(self) -> list[Block]:
        figures = list(self._class_figures())
        is_of_nodes = self.prediction.data.edges is None
        if self.estimate is not None and is_of_nodes:
            accuracies = diagnostics.step_signature(self.prediction, _SIGNATURE_STEPS)
            draw = partial(
                charts.by_step, values=accuracies, name="held-out accuracy", title="Graph signature"
            )
            figures.append(
                Chart(draw, "Each walk length alone. A node that it does not reach counts as wrong.")
            )
        return [[*figures, self._map()] if is_of_nodes else figures]

    def _map(self) -> Chart:
        graph, seed = self.graph, self.prediction.data.seed
        rows = sample_rows(graph.n_nodes, seed)
        if can_embed(self.prediction.data):
            whole, own = embedding(self.prediction.data, EMBEDDING, WIDEST_EMBEDDING)
            vectors = whole.block[rows, own]
            basis = "an embedding of the graph alone"
        else:
            vectors = np.sqrt(row_shares(self.prediction.fit.scores[rows]))
            basis = "their predictions, which may be wrong"
        made = self.prediction.answers(rows)
        firsts = np.unique(made.rows, return_index=True)[1]
        places = np.full(len(self.given) + 1, -1)
        places[self.shown] = np.arange(len(self.shown))
        draw = partial(
            charts.node_map,
            classes=self.names,
            points=flatten(vectors),
            places=places[made.classes[firsts]],
            given=made.statuses[firsts] == GIVEN,
            unfamiliar=made.statuses[firsts] == UNFAMILIAR,
        )
        some = "All nodes" if len(rows) == graph.n_nodes else f"A sample of {len(rows):,} nodes"
        marks = "Labels are ringed, the unfamiliar crossed."
        return Chart(
            draw, f"{some}, placed by {basis}, so that like ones lie together. {marks}{self.scope}", True
        )

    def _suspects(self) -> list[Block]:
        prediction, data = self.prediction, self.prediction.usable
        if data.nodes is None and data.target.times is None:
            verdicts = audit_left_out(data)
        else:
            verdicts = audit_shares(
                data.labelled, prediction.left_out_scores[prediction.labelled.locate(data.target.rows)[1]]
            )
        table = audit_table(data, verdicts)
        suspects = table.filter(status="suspect")
        if suspects.is_empty():
            return ["The other labels speak strongly against none."]
        rows = [(*row[:3], f"{row[3]:.3f}") for row in suspects.head(_MOST_SUSPECTS).iter_rows()]
        text = f"Suspect: {len(suspects):,} of {counted(len(table), 'label')}. "
        text += "The command suffuse audit ranks them all."
        return [text, Table(["Node", "Label", "Suggested", "Suspicion"], rows)]

    def sections(self) -> dict[str, list[Block]]:
        sections = {"Each class": self._accuracy()}
        if self.prediction.data.edges is None and self.labels.n_labelled:
            sections |= {
                "Are the labels a fair sample?": self._bias(),
                "Most suspect labels": self._suspects(),
            }
        return sections | {"What the predictions rest on": self._classes()}
