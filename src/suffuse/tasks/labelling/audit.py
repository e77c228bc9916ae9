"""`audit`, and its result."""

from typing import Any

import numpy as np
import polars as pl

from suffuse.assess.prediction import Prediction
from suffuse.dataset.building import build_dataset
from suffuse.dataset.dataset import Dataset
from suffuse.dataset.graphs import refuse_partitioned
from suffuse.dataset.inputs import Inputs
from suffuse.engine.threads import using_threads
from suffuse.errors import InputError, check_choice, check_count, check_range, counted, warn
from suffuse.graph.ids import join_series
from suffuse.learn.methods.adadif import AdaDif
from suffuse.learn.methods.auto import Auto
from suffuse.learn.relations import with_edge_feature
from suffuse.learn.settings import Settings
from suffuse.learn.trust.audit import Verdicts, audit_left_out, audit_sampled, audit_shares
from suffuse.read.columns import Column
from suffuse.read.nodes.label_table import LabelChoices
from suffuse.typing import AttributesLike, GraphLike, LabelsLike, MarksLike, TextModelLike
from suffuse.write import charts

_STATUSES = ("suspect", "plausible", "unassessed")
_TOO_MANY_DISPUTED = 0.5  # Past this share, the graph is likelier at fault than the labels.


class Audit:
    """Every given label, with what the other labels say against it.

    Examples:
        >>> graph, labels, _ = suffuse.example()
        >>> len(suffuse.audit(graph, labels).to_frame())
        50
    """

    def __init__(self, table: pl.DataFrame) -> None:
        self._table = table

    @property
    def suspects(self) -> list[Any]:
        """The nodes that have a suspect label, most suspect first."""
        return self._table.filter(status="suspect")["node"].to_list()

    def to_frame(self) -> pl.DataFrame:
        """node, label, suggested, suspicion, status: most suspect first, and the unassessed last."""
        return self._table.clone()

    def plot(self) -> charts.Figure:
        """The suspicions, by falling size."""
        suspicion = self._table["suspicion"].drop_nulls().to_numpy()
        return charts.page(
            lambda axes: charts.falling(axes, suspicion, "suspicion", among="label", log=False)
        )

    def __repr__(self) -> str:
        counts = (f"{(self._table['status'] == status).sum():,} {status}" for status in _STATUSES)
        return f"Audit({counted(len(self._table), 'label')}: {', '.join(counts)})"


def audit_table(data: Dataset, verdicts: Verdicts) -> pl.DataFrame:
    labels = data.labels
    suspicion = np.full(len(labels.rows), np.nan)
    suggested = np.full(len(labels.rows), -1)
    statuses = np.full(len(labels.rows), 2)
    judged = np.isin(labels.rows, data.target.rows)
    suspicion[judged], suggested[judged] = verdicts.suspicion, verdicts.suggested
    statuses[judged] = np.select([verdicts.suspect, verdicts.suggested >= 0], [0, 1], 2)
    columns = {
        "node": join_series([data.graph.ids.series, labels.isolated.series]).gather(labels.rows),
        "label": labels.classes.take(labels.codes),
        "suggested": labels.classes.take_or_null(suggested),
        "suspicion": pl.Series(suspicion.round(6), nan_to_null=True),
        "status": pl.Series(_STATUSES).gather(statuses),
    }
    return pl.DataFrame(columns)[np.argsort(-suspicion.round(6), kind="stable")]


def audit(
    graph: GraphLike | None,
    labels: LabelsLike,
    *,
    attributes: AttributesLike | None = None,
    label_column: Column | None = None,
    label_format: str | None = None,
    label_split: str | None = None,
    unlabelled: MarksLike = None,
    label_time: Column | None = None,
    static_edges: bool = False,
    method: str = "left-out",
    draws: int | None = None,
    fraction: float | None = None,
    min_accuracy: float | None = None,
    text_model: TextModelLike = None,
    seed: int = 0,
    threads: int | None = None,
) -> Audit:
    """Rank the labels by how strongly the others speak against them.

    Args:
        graph: A graph, in any of the forms that `classify` takes.
        labels: A mapping from node to a label or a list of labels, a frame of nodes and labels, or a path.
            A list of these adds them up; `label_column` and its kin then apply to the first.
        attributes: Tables or a matrix about the nodes, as `classify` takes them.
        label_column: The column of `labels` that holds them. It is never used as an attribute.
        label_format: "pairs", "lists" or "indicators", as in `classify`.
        label_split: A mark, such as ";", that splits a cell into several labels.
        unlabelled: A label that means no label, or a list of them.
        label_time: When each label became known, as in `classify`.
        static_edges: Edges with no times were there before every label.
        method: "left-out" finds scattered errors: the suspicion is one minus a label's share of what reaches its
            node from the others. "sampled" finds errors that come in patches: it averages minus the log of that
            share over draws.
        draws: How many draws of labels sampled makes (50).
        fraction: The share of the labels in each draw (0.1).
        min_accuracy: Keep only the draws that reach this accuracy on the other labels (0).
        text_model: The sentence encoder, as in `classify`.
        seed: The random seed.
        threads: The thread count; by default, all cores.

    Returns:
        Every label, most suspect first.

    Examples:
        >>> graph, labels, _ = suffuse.example()
        >>> suffuse.audit(graph, labels).to_frame().columns
        ['node', 'label', 'suggested', 'suspicion', 'status']
    """
    choices = LabelChoices(
        label_column=label_column,
        unlabelled=unlabelled,
        label_split=label_split,
        label_format=label_format,
        label_time=label_time,
    )
    timeless = "Method sampled" if method == "sampled" else None
    inputs = Inputs(
        graph,
        labels,
        attributes,
        choices,
        text_model=text_model,
        seed=seed,
        static_edges=static_edges,
        timeless=timeless,
    )
    check_choice("method", method, ("left-out", "sampled"))
    if method != "sampled" and (draws, fraction, min_accuracy) != (None, None, None):
        raise InputError("`draws`, `fraction` and `min_accuracy` apply only to method sampled.")
    if method == "sampled" and attributes is not None:
        raise InputError("Method sampled cannot use `attributes`. Leave them out, or choose: left-out.")
    check_count("draws", draws := 50 if draws is None else draws, most=100_000)
    check_range("fraction", fraction := 0.1 if fraction is None else fraction, 0, 1)
    check_range("min_accuracy", min_accuracy := min_accuracy or 0.0, 0, 1, ends="[]")
    refuse_partitioned(graph)
    settings = Settings(AdaDif if method == "sampled" else Auto, {"steps": 4})
    with using_threads(threads):
        data = with_edge_feature(build_dataset(inputs, settings))[0].usable()
        if method == "sampled":
            verdicts = audit_sampled(data, draws, fraction, min_accuracy)
        elif data.nodes is not None or data.target.times is not None:
            verdicts = audit_shares(data.labelled, Prediction.fitted(data, Settings()).left_out_scores)
        else:
            verdicts = audit_left_out(data)
    assessed = verdicts.suggested >= 0
    disputed = (verdicts.suggested != np.nonzero(data.labelled.indicator)[1])[assessed]
    if len(disputed) >= 20 and disputed.mean() > _TOO_MANY_DISPUTED:
        warn(
            f"The other labels disagree with {disputed.mean():.0%} of the labels. Neighbours in this graph may "
            "simply differ, in which case suspicion says little about errors."
        )
    return Audit(audit_table(data, verdicts))
