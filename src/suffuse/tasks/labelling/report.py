"""What is worth showing of a classification, as a figure or as a page."""

from collections.abc import Iterator
from functools import partial
from typing import Any

import numpy as np

from suffuse.assess import diagnostics
from suffuse.assess.answers import GIVEN, PREDICTED, UNFAMILIAR
from suffuse.assess.estimate import Estimate
from suffuse.assess.prediction import Prediction, ask_for_a_check
from suffuse.engine.arrays import rank_shares, row_shares
from suffuse.errors import counted
from suffuse.features.embeddings import EMBEDDING, embedding
from suffuse.features.walks import DIFFUSION
from suffuse.graph.graph import Graph
from suffuse.learn.methods.method import describe
from suffuse.learn.stack.plan import WIDEST_EMBEDDING, can_embed
from suffuse.learn.trust.audit import audit_left_out, audit_shares
from suffuse.read.files import PathLike
from suffuse.read.roles.chooser import STATUSES
from suffuse.read.values.kinds import describe_kinds
from suffuse.tasks.files import info
from suffuse.tasks.labelling.audit import audit_table
from suffuse.tasks.labelling.results import evidence_frame, relations_line
from suffuse.tasks.vectors.maps import flatten, sample_rows
from suffuse.write import charts, pages
from suffuse.write.charts import Drawer
from suffuse.write.files import check_output
from suffuse.write.pages import Markup

# What a page can show; more would only slow it.
_MOST_SUSPECTS, _SIGNATURE_STEPS = 20, 20
_DIFFUSION_COUNTS = 0.2  # With less of the weight, its step weights say little of the result.


class Findings:
    def __init__(self, prediction: Prediction, estimate: Estimate | None) -> None:
        self.estimate = estimate
        self.prediction = prediction
        self.graph: Graph = prediction.given.graph
        self.labels = labels = prediction.given.labels
        self.kinds = prediction.given.kinds
        n_classes = len(labels.classes)
        self.given = np.bincount(labels.codes, minlength=n_classes)
        self.predicted = np.zeros(n_classes, np.int64)
        self.statuses = np.zeros(len(STATUSES), np.int64)
        for made in prediction.all_answers():
            self.predicted += np.bincount(made.classes[made.statuses == PREDICTED], minlength=n_classes)
            self.statuses += np.bincount(
                made.statuses[np.diff(made.rows, prepend=-1) > 0], minlength=len(STATUSES)
            )
        self.statuses[GIVEN] = labels.n_labelled
        self.shown = np.sort(np.argsort(-self.given - self.predicted, kind="stable")[: charts.MOST_CLASSES])
        self.names = labels.classes.take(self.shown).to_list()
        self.scope = (
            f" Only the {len(self.shown)} largest classes are named." if len(self.shown) < n_classes else ""
        )

    def _class_figures(self) -> Iterator[tuple[Drawer, str]]:
        shown, names, weights = self.shown, self.names, self.prediction.fit.step_weights
        yield (
            partial(charts.sizes, classes=names, given=self.given[shown], predicted=self.predicted[shown]),
            "The nodes that have each label." + self.scope,
        )
        evidence = evidence_frame(self.prediction.fit.stack)
        if len(evidence) > 1:
            yield (
                partial(
                    charts.evidence,
                    sources=evidence["source"].to_list(),
                    weights=evidence["weight"].to_numpy(),
                ),
                "Each source's share in setting the classes apart.",
            )
        if weights is not None and evidence.filter(source=DIFFUSION)["weight"].sum() >= _DIFFUSION_COUNTS:
            yield (
                partial(charts.step_weights, classes=names, weights=weights[shown]),
                "How much each class's diffusion takes from walks of each length." + self.scope,
            )

    def _held_out_figures(self) -> Iterator[tuple[Drawer, str]]:
        if self.estimate is not None:
            counts, shown = diagnostics.confusion(self.prediction), self.shown
            yield (
                partial(
                    charts.confusion,
                    classes=self.names,
                    counts=counts[np.ix_(shown, shown)],
                    totals=counts.sum(axis=1)[shown],
                ),
                "Held-out labels, shaded by their share of the row." + self.scope,
            )
            yield (
                partial(charts.calibration, found=diagnostics.reliability(self.prediction)),
                "A reliability diagram: held-out nodes in groups, with a standard error. Honest confidences lie near "
                "the line.",
            )
            yield (
                partial(
                    charts.precision_recall,
                    classes=self.names,
                    curves=diagnostics.precision_recall(self.prediction, shown),
                ),
                "Held-out nodes, taken by each class's falling score." + self.scope,
            )

    def plot(self) -> Any:
        return charts.page(*(draw for draw, _ in (*self._class_figures(), *self._held_out_figures())))

    def _input(self) -> list[Markup]:
        facts, labels = info(self.graph), self.labels
        parts = f"{counted(facts['components'], 'component')}, the largest of {facts['largest_component']:,}"
        classes = counted(len(labels.classes), "class", "classes") + (
            ", multi-label" if labels.multi_label else ""
        )
        rows = {
            "Graph": f"{counted(facts['nodes'], 'node')}, {counted(facts['edges'], 'edge')}, undirected; {parts}",
            "Read as": "; ".join(facts["read_as"]) or ("weighted" if facts["weighted"] else "unweighted"),
            "Degrees": f"{facts['min_degree']:,} to {facts['max_degree']:,}, median {facts['median_degree']:g}",
            "Labels": f"{counted(labels.n_labelled, 'node')}, {classes}"
            + (f"; {len(labels.isolated):,} in no edge" if len(labels.isolated) else ""),
            **({"Attributes": describe_kinds(self.kinds)} if self.kinds else {}),
            **(
                {"Relations": relations_line(edges)}
                if (edges := self.prediction.edges) and len(edges.relations) > 1
                else {}
            ),
            "Method": f"{self.prediction.method.name} {describe(self.prediction.method.parameters)}",
            "Result": ", ".join(
                f"{count:,} {status}" for status, count in zip(STATUSES, self.statuses, strict=True) if count
            ),
        }
        return [pages.table([], rows.items())]

    def _accuracy(self) -> list[Markup]:
        if (estimate := self.estimate) is None:
            return [
                pages.paragraph(
                    "With one class there is no accuracy and no confidence. The command suffuse find ranks the nodes."
                    if len(self.labels.classes) == 1
                    else "No label could be held out, so accuracy is unknown and confidences are uncalibrated."
                )
            ]
        text = (
            ". ".join(estimate.sentences(self.labels.multi_label))
            + "."
            + (" The graph says little about these labels." if estimate.uninformative else "")
        )
        rows = (
            (label, f"{count:,}", *("" if figure is None else f"{figure:.3f}" for figure in figures))
            for label, count, *figures in estimate.by_class[self.shown].iter_rows()
        )
        header = ["Class", "Held out", "Precision", "Recall", "AUC", "Average precision"]
        return [pages.paragraph(text), pages.table(header, rows), pages.figures(self._held_out_figures())]

    def _bias(self) -> list[Markup]:
        bias = self.prediction.bias
        if not len(bias.labelled):
            return [pages.paragraph("There are too few labelled nodes, or too few others, to compare.")]
        text = "The labelled nodes are like the others, in their degrees and in how near they lie to other labels."
        if not bias.representative:
            text = f"The labelled nodes are unlike the others: {' and '.join(bias.differences)}. {ask_for_a_check()}."
        figures = (
            (
                partial(charts.spread, ranks=rank_shares(ours, np.sort(theirs)), trait=trait),
                f"Where the labelled nodes rank among the others by {trait}. Random labels lie near the line.",
            )
            for trait, ours, theirs in zip(
                ("degree", "labels nearby"), bias.labelled.T, bias.others.T, strict=True
            )
        )
        return [pages.paragraph(text), pages.figures(figures)]

    def _classes(self) -> list[Markup]:
        figures = list(self._class_figures())
        if self.estimate is not None:
            accuracies = diagnostics.step_signature(self.prediction, _SIGNATURE_STEPS)
            draw = partial(
                charts.by_step, values=accuracies, name="held-out accuracy", title="Graph signature"
            )
            figures.append((draw, "Each walk length alone. A node that it does not reach counts as wrong."))
        return [pages.figures(figures)]

    def _map(self) -> list[Markup]:
        graph, seed = self.graph, self.prediction.data.seed
        rows = sample_rows(graph.n_nodes, seed)
        if can_embed(self.prediction.data):
            whole, own = embedding(self.prediction.data, EMBEDDING, WIDEST_EMBEDDING)
            vectors = whole.block[rows, own]
            basis = "an embedding of the graph alone"
        else:
            vectors = np.sqrt(row_shares(self.prediction.fit.scores[rows]))
            basis = "their scores, so that classes look apart even where they are wrong"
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
        return [
            pages.wide_figure(
                draw,
                f"{some}, placed by t-SNE on {basis}. Labels are ringed, the unfamiliar crossed.{self.scope}",
            )
        ]

    def _suspects(self) -> list[Markup]:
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
            return [pages.paragraph("The other labels speak strongly against none.")]
        rows = ((*row[:3], f"{row[3]:.3f}") for row in suspects.head(_MOST_SUSPECTS).iter_rows())
        text = f"Suspect: {len(suspects):,} of {counted(len(table), 'label')}. "
        text += "The command suffuse audit ranks them all."
        return [pages.paragraph(text), pages.table(["Node", "Label", "Suggested", "Suspicion"], rows)]

    def write(self, path: PathLike) -> None:
        check_output(path, "report")
        sections = {
            "What was read": self._input(),
            "Estimated accuracy": self._accuracy(),
            "Bias check": self._bias(),
            "Classes and evidence": self._classes(),
            "Map": self._map(),
            "Most suspect labels": self._suspects(),
        }
        pages.write_page(path, "Suffuse classification report", sections)
