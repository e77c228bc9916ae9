"""`backtest`. No boundary between its periods depends on a label that comes after it."""

from collections.abc import Iterator
from dataclasses import replace
from datetime import date
from typing import Any

import numpy as np
import polars as pl

from suffuse.assess.prediction import Prediction
from suffuse.dataset.building import build_dataset
from suffuse.dataset.dataset import Dataset
from suffuse.dataset.graphs import refuse_partitioned
from suffuse.dataset.inputs import Inputs, open_inputs
from suffuse.dataset.numbers import Numbers
from suffuse.engine.arrays import Floats, nonzero_rows
from suffuse.errors import InputError, collecting_warnings, counted
from suffuse.features.degrees import DEGREE, DegreeFeature
from suffuse.graph.ids import Ids
from suffuse.graph.places import Places
from suffuse.learn.methods.auto import Auto, Numeric
from suffuse.learn.model import Learnt
from suffuse.learn.settings import Settings
from suffuse.learn.stack.stacking import rows_as_of
from suffuse.learn.trust.confidence import Confidence
from suffuse.progress import track
from suffuse.read.columns import Column
from suffuse.read.edges.edges import Edges
from suffuse.read.files import given, listed
from suffuse.read.nodes.attributes import is_matrix
from suffuse.read.nodes.label_table import LabelChoices
from suffuse.read.values.times import moment_of
from suffuse.tasks.labelling.backtest_result import Backtest, Period
from suffuse.typing import AttributesLike, GraphLike, LabelsLike, MarksLike, OnlyLike, TextModelLike

MOST_PERIODS = 20
_LEAST_LABELS = 15  # in a period, but for the last
# A period ends once the labels have grown by this share. It rises, so that a long test needs few fits.
_FIRST_GROWTH, _RISE = 0.02, 1.15
_SNAPSHOTS = 4  # in a period, about
_TESTED = 0.4  # the share of the labels after the start, unless one is given
_LEAST_TO_FIT = 10


def _starts(times: Floats, needed: float) -> Iterator[float]:
    """Among rising times: the first, and then each that has `needed` others between the last start and itself."""
    first = 0
    while first < len(times):
        yield float(times[first])
        first = int(np.searchsorted(times, times[min(len(times), first + max(1, int(needed))) - 1], "right"))


def periods(times: Floats, start: float) -> Iterator[tuple[float, float, Floats]]:
    """Each period's start and end, and the moments of its snapshots."""
    ordered = np.sort(times)
    for number in range(MOST_PERIODS):
        known = int(np.searchsorted(ordered, start))
        needed = max(_LEAST_LABELS, known * _FIRST_GROWTH * _RISE**number)
        starts = _starts(ordered[known:], needed)
        if (first := next(starts, None)) is None:
            return
        end = next(starts, np.inf) if number < MOST_PERIODS - 1 else np.inf
        own = ordered[known : np.searchsorted(ordered, end)]
        # Labels often come in batches, and the first few batches are worth a snapshot each.
        distinct, counts = (each[: _SNAPSHOTS + 2] for each in np.unique(own, return_counts=True))
        yield first, end, np.union1d(list(_starts(own, needed / _SNAPSHOTS)), distinct[1:][counts[:-1] > 1])
        start = end


def _dataset_before(inputs: Inputs, settings: Settings, moment: float, **options: Any) -> Dataset:
    with collecting_warnings():  # The whole job has given them once already.
        return build_dataset(replace(inputs, labels=inputs.labels.before(moment)), settings, **options)


def _fit_before(inputs: Inputs, settings: Settings, moment: float) -> Learnt:
    if isinstance(inputs.graph, Edges) and inputs.graph._events.schema.clock is not None:
        inputs = replace(inputs, graph=inputs.graph._before(moment))
    data = _dataset_before(inputs, settings, moment, due=inputs.labels.frame["node"].clear())
    return Prediction.fitted(data, settings).model


def _scores_as_of(
    model: Learnt, data: Dataset, nodes: pl.Series, times: Floats, moments: Floats
) -> tuple[Floats, Floats]:
    """What the model says of each node as of its time; and the node's degree then."""
    assert model.stack is not None
    features = [*model.stack.features, DegreeFeature((), np.zeros(0), np.zeros(0))]
    snapshots = moments[np.searchsorted(moments, times, "right") - 1]
    rows = rows_as_of(model._prepared(data), features, data.graph.ids.find(nodes), times, snapshots)
    return model.stack.scores(rows), rows[DEGREE][:, 0]


def _outcomes(model: Learnt, scores: Floats, degrees: Floats, classes: Ids) -> tuple[Floats, Floats]:
    """Each class's chance, or a value with its range; and what one would guess without the model."""
    target, confidence = model.training.target, model.confidence
    if isinstance(confidence, Confidence):
        shares = target.values.mean(axis=0)
        found = np.zeros((len(scores) + 1, len(classes)))
        chances = np.where(
            nonzero_rows(scores)[:, None], confidence.of_classes(scores, Places.held_out(degrees)), shares
        )
        found[:, classes.find_each(model.classes)] = np.vstack([chances, shares])
        return found[:-1], found[-1]
    assert isinstance(target, Numbers)
    return confidence.figures(scores[:, 0], degrees, target.scale), target.given.mean(keepdims=True)


def _walk_forward(inputs: Inputs, settings: Settings, whole: Dataset, start: float) -> Iterator[Period]:
    labels, times = whole.labels, np.asarray(whole.labels.times)
    tested = np.flatnonzero(whole.is_wanted(labels.rows))
    tested = tested[np.argsort(times[tested], kind="stable")]
    for first, end, moments in track(list(periods(times, start)), "Walking forward"):
        due = tested[(times[tested] >= first) & (times[tested] < end)]
        if len(due):
            model = _fit_before(inputs, settings, first)
            nodes = whole.all_ids.take(labels.rows[due])
            data = _dataset_before(
                replace(inputs, only=None), settings, first, training=model.training, due=nodes
            )
            scores, degrees = _scores_as_of(model, data, nodes, times[due], moments)
            yield Period(
                first, int((times < first).sum()), due, *_outcomes(model, scores, degrees, labels.classes)
            )


def _start_of(whole: Dataset, start: Any) -> float:
    labels, clock = whole.labels, whole.clock
    assert clock is not None
    ordered = np.sort(times := np.asarray(labels.times))
    moment = (
        float(ordered[int((1 - _TESTED) * len(ordered))])
        if start is None
        else moment_of(start, clock, "start")[0]
    )
    if start is None and moment == ordered[0] < ordered[-1]:
        moment = float(ordered[ordered > moment][0])
    early = times < moment
    lacks_classes = labels.values is None and len(set(labels.codes[early])) < 2
    if early.sum() < _LEAST_TO_FIT or lacks_classes or early.all():
        kinds = (
            ""
            if labels.values is not None
            else f" of {counted(len(set(labels.codes[early])), 'class', 'classes')}"
        )
        raise InputError(
            f"Before {clock.spelled(moment)} there are {counted(early.sum(), 'label')}{kinds}, and from then on "
            f"{(~early).sum():,}. "
            f"A backtest needs at least {_LEAST_TO_FIT} that differ before its `start`, and some after."
        )
    return moment


def backtest(
    edges: GraphLike,
    labels: LabelsLike | None = None,
    label_time: Column | None = None,
    start: date | str | float | None = None,
    *,
    attributes: AttributesLike | None = None,
    label_column: Column | None = None,
    value_column: Column | None = None,
    coverage: float = 0.9,
    unlabelled: MarksLike = None,
    static_edges: bool = False,
    only: OnlyLike | None = None,
    quick: bool = False,
    text_model: TextModelLike = None,
    seed: int = 0,
    threads: int | None = None,
    memory: int | str | None = None,
) -> Backtest:
    """Walk forward in time: fit on what came before each period, and score the labels that fall due in it.

    Each node is scored by the model as it would have been saved, from the edges before the node's own time. There are
    at most 20 periods.

    Args:
        edges: `Edges` with times, or a path or a frame to read them from. A graph without times needs `static_edges`.
        labels: A frame or a path with a row for each labelled node, and its time.
        label_time: The column that says when each label became known; by default, the labels' column of dates.
        start: When the test begins. By default, it covers the last 40% of the labels.
        attributes: Tables about the nodes, as `classify` takes them. They have no dates, so must hold nothing that
            was learnt later.
        label_column: The column that holds the labels.
        value_column: A column of numbers, to test `regress` instead.
        coverage: With `value_column`, the share of true values that the ranges are to hold.
        unlabelled: A label that means no label, or a list of them.
        static_edges: Edges with no times were there before every label.
        only: The nodes that matter, as ids, a path or a frame. Only they are scored.
        quick: Use only short walks and the attributes: the least work that is still good.
        text_model: The sentence encoder, as in `classify`.
        seed: The random seed.
        threads: The thread count; by default, all cores.
        memory: A limit for the whole process, such as "6GB".

    Returns:
        Each node's score, and the figures of each period and of all together.

    Examples:
        >>> payments, cases = suffuse.example_payments()
        >>> test = suffuse.backtest(payments, cases, start="2024-04-10", quick=True)
        >>> test.estimate.auc > 0.8
        True
    """
    numbers = value_column is not None
    if numbers and label_column is not None:
        raise InputError(
            "Give `label_column` to test classes, or `value_column` to test numbers, and not both."
        )
    refuse_partitioned(edges)
    choices = LabelChoices(
        value_column if numbers else label_column,
        unlabelled=unlabelled,
        label_time=label_time,
        finds_time=True,
        numbers=numbers,
    )
    inputs = Inputs(
        edges,
        labels,
        attributes,
        choices,
        only=only,
        text_model=text_model,
        seed=seed,
        static_edges=static_edges,
    )
    settings = Settings(
        Numeric if numbers else Auto,
        given({"quick": quick}),
        coverage=coverage,
        threads=threads,
        memory=memory,
    )
    if any(map(is_matrix, listed(attributes))):
        raise InputError(
            "A backtest needs `attributes` with ids, since the nodes change from period to period."
        )
    with settings.applied():
        file_names, inputs = inputs.file_names, open_inputs(inputs, settings)
        whole = replace(build_dataset(inputs, settings), file_names=file_names)
        if whole.clock is None:
            raise InputError("A backtest needs the time of each label. Name their column with `label_time`.")
        if whole.labels.multi_label:
            raise InputError("A backtest needs one label a node, and some of these nodes have several.")
        found = list(_walk_forward(inputs, settings, whole, _start_of(whole, start)))
        if not found:
            raise InputError("None of the nodes of `only` has a label after the `start`.")
        return Backtest(whole, found, settings.warnings)
