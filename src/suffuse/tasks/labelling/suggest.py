"""Which nodes to label next: those whose label would remove the most variance where the model is unsure.

Labels are taken for a Bayesian linear model on smooth vectors of the nodes, so that the variance depends only on which
nodes are labelled (Ji and Han, 2012). Each pick lowers it nearby, which keeps a batch diverse.
"""

import heapq
from collections import Counter
from dataclasses import replace
from typing import Any

import numpy as np
import polars as pl

from suffuse.assess.answers import UNFAMILIAR
from suffuse.assess.prediction import Prediction
from suffuse.dask.graph import PartitionedGraph
from suffuse.dataset.building import build_dataset
from suffuse.dataset.classes import Classes
from suffuse.dataset.dataset import Dataset
from suffuse.dataset.inputs import Inputs
from suffuse.dataset.numbers import Numbers
from suffuse.engine.arrays import Floats, Ints, Mask, run_starts, unit_rows
from suffuse.engine.memory import require_memory
from suffuse.engine.operator import Block, Operator
from suffuse.errors import InputError, check_count, counted, warn
from suffuse.features.attributes import FAR, AttributeFeature
from suffuse.learn.methods.auto import Auto, Numeric
from suffuse.learn.relations import with_edge_feature
from suffuse.learn.settings import Settings
from suffuse.learn.stack.plan import walk_is_large
from suffuse.learn.trust.calibration import least_values
from suffuse.read.columns import Column
from suffuse.read.files import given
from suffuse.read.lookalikes import MeasurementsError
from suffuse.read.nodes.label_table import CHECK, CHECK_COLUMN, LabelChoices
from suffuse.tasks.joining import own_tables, with_own_columns
from suffuse.typing import (
    AttributesLike,
    ClassesLike,
    Client,
    GraphLike,
    LabelsLike,
    MarksLike,
    OnlyLike,
    TextModelLike,
)

# `bias.py suggest` chose these. More columns tell more regions apart, and each costs a share of every step.
_WIDTHS = ((10_000, 128), (200_000, 64))  # most nodes, columns
_LARGE_WIDTH, _LARGE_STEPS = 16, 4  # On a large graph, the scores add what the short walk misses.
_MOST_STEPS = 32  # Longer walks leave only the smallest, most secluded clusters.
_LEAST_REGIONS, _LABELS_A_REGION = 30, 4  # Smoothing stops at this many directions: finer as labels grow.
_NOISE = 0.5  # of a label, as variance; with more, a region is asked about again sooner
_LEAF_DISCOUNT = 4.0  # A node of few edges says little of its region.
_ATTRIBUTE_WEIGHT = 0.5
_FIRST_LABEL_WORTH = 4.0  # A component's first label takes it from no prediction to one.
_MOST_CANDIDATES, _MOST_WATCHED = 2**16, 2**11  # Larger samples change the picks, but not their worth.
_LABELLED_PART = -1  # the party of all components that have a label


def _directions(vectors: Floats) -> float:
    """The participation ratio: how many directions share the variance."""
    gram = vectors.T @ vectors
    return float(np.trace(gram) ** 2 / ((gram**2).sum() or 1))


def _smooth_noise(walk: Operator, n_labels: int, rng: np.random.Generator) -> tuple[Block, bool]:
    """Random vectors after a lazy walk, which span what the leading eigenvectors do; and whether it was cut short."""
    large = walk_is_large(walk) or walk.n_nodes > _WIDTHS[-1][0]
    width = _LARGE_WIDTH if large else next(width for most, width in _WIDTHS if walk.n_nodes <= most)
    require_memory(2 * walk.block_bytes(width), "Choosing nodes to label")
    source, target = walk.empty(width), walk.empty(width)
    rng.random(dtype=source.dtype, out=source)
    roots = np.sqrt(walk.degrees).astype(source.dtype)
    source -= 0.5
    source /= np.where(roots > 0, roots, 1)[:, None]
    source -= roots**2 @ source / (walk.volume or 1)
    watched = rng.integers(walk.n_nodes, size=_MOST_WATCHED)
    regions = max(_LEAST_REGIONS, min(n_labels / _LABELS_A_REGION, width / 2))
    for _ in range(_LARGE_STEPS if large else _MOST_STEPS):
        walk.step(source, target, gain=0.5, keep=0.5)
        source, target = target, source
        if not large and _directions(unit_rows(source[watched])) < regions:
            break
    return source, large


def _greedy(vectors: Floats, weights: Floats, known: Floats, count: int) -> list[int]:
    """Positions among `vectors`. `weights` say how much each one's variance counts."""
    covariance = np.linalg.inv(np.eye(known.shape[1]) + known.T.astype(np.float64) @ known / _NOISE)
    demand = vectors.T @ (vectors * weights[:, None].astype(vectors.dtype))
    spread = (covariance @ demand @ covariance).astype(vectors.dtype)
    removed = np.einsum("ij,ij->i", vectors @ spread, vectors).astype(np.float64)
    variance = _NOISE + np.einsum("ij,ij->i", vectors @ covariance.astype(vectors.dtype), vectors)
    picks = []
    for _ in range(count):
        picks.append(best := int(np.argmax(removed / variance)))
        change = covariance @ vectors[best] / np.sqrt(variance[best])
        along = vectors @ change.astype(vectors.dtype)
        across = vectors @ (covariance @ (demand @ change)).astype(vectors.dtype)
        removed += along * (along * (change @ demand @ change) - 2 * across)
        removed[best] = -np.inf
        variance = np.maximum(variance - along**2, _NOISE)
        covariance -= np.outer(change, change)
    return picks


def _turns(sizes: Ints, has_label: Mask, n_labelled: int, count: int, first_worth: float) -> list[int]:
    """The party of each pick: always the one with the most nodes for each label that it would then have."""
    lacking = np.flatnonzero(~has_label & (sizes > 0))
    lacking = lacking[np.argsort(-sizes[lacking], kind="stable")[:count]]
    queue = [(-first_worth * sizes[each], int(each), int(sizes[each]), 0) for each in lacking]
    if (size := int(sizes[has_label].sum())) > n_labelled:
        queue.append((-size / (n_labelled + 1), _LABELLED_PART, size, n_labelled))
    heapq.heapify(queue)
    turns: list[int] = []
    while queue and len(turns) < count:
        _, party, size, labels = heapq.heappop(queue)
        turns.append(party)
        if labels + 1 < size:
            heapq.heappush(queue, (-size / (labels + 2), party, size, labels + 1))
    return turns


class Suggester:
    """`prediction` is None while there are no labels."""

    def __init__(self, data: Dataset, prediction: Prediction | None, count: int) -> None:
        self.data = data
        self.prediction = prediction
        self.count = count
        self.rng = np.random.default_rng(data.seed)
        self.noise, self.short = _smooth_noise(data.operator, len(data.target) + count, self.rng)

    def _vectors(self, rows: Ints) -> Floats:
        parts = [unit_rows(self.noise[rows])]
        if self.data.nodes is not None:
            parts.append(
                _ATTRIBUTE_WEIGHT
                * unit_rows(AttributeFeature.fit(self.data, (FAR,)).at(self.data, rows)[FAR])
            )
        if self.short and self.prediction is not None and isinstance(self.data.target, Classes):
            parts.append(unit_rows(np.sqrt(self.prediction.scores_at(rows).clip(0))))
        degrees = self.data.operator.degrees[rows]
        lengths = np.sqrt(degrees / (degrees + _LEAF_DISCOUNT))
        return (unit_rows(np.hstack(parts)) * lengths[:, None]).astype(np.float32)

    def _doubts(self, rows: Ints) -> Floats:
        """One less the lead of the best class; with several labels a node, how near some class is to even odds."""
        if self.prediction is None or self.data.target.values.shape[1] < 2:
            return np.ones(len(rows))
        chances = self.prediction.probabilities(rows)
        if self.prediction.labelled.multi_label:
            return 1 - np.abs(2 * chances - 1).min(axis=1) * chances.any(axis=1)
        second, first = np.partition(chances, -2, axis=1)[:, -2:].T
        return np.where(self.prediction.answers(rows).statuses == UNFAMILIAR, 1, 1 - (first - second))

    def _picks(self, rows: Ints, known: Ints, count: int) -> Ints:
        if len(rows) > (most := max(_MOST_CANDIDATES, count)):
            rows = np.sort(self.rng.choice(rows, most, replace=False))
        known = known[:: 1 + len(known) // _MOST_CANDIDATES]
        return rows[_greedy(self._vectors(rows), self._doubts(rows), self._vectors(known), count)]

    def rows(self) -> Ints:
        """Most useful first."""
        components, labelled = self.data.operator.adjacency.components, self.data.target.rows
        wanted = self.data.is_wanted(np.arange(len(components)))
        wanted[labelled] = True
        sizes = np.bincount(components[wanted], minlength=components.max() + 1)
        has_label = np.bincount(components[labelled], minlength=len(sizes)) > 0
        # Attributes already give a component with no label its predictions.
        first_worth = _FIRST_LABEL_WORTH if self.data.nodes is None else 1.0
        turns = np.array(_turns(sizes, has_label, len(labelled), self.count, first_worth), np.int64)
        parties = np.where(has_label[components], _LABELLED_PART, components)
        free = np.isin(parties, turns) & wanted
        free[labelled] = False
        rows = np.flatnonzero(free)
        rows = rows[np.argsort(parties[rows], kind="stable")]
        parties, picks = parties[rows], np.empty(len(turns), np.int64)
        for party, count in Counter(turns.tolist()).items():
            own = rows[slice(*np.searchsorted(parties, [party, party + 1]))]
            picks[turns == party] = self._picks(own, labelled if party == _LABELLED_PART else own[:0], count)
        return picks


class Suggestions:
    """The nodes most worth labelling next, most useful first. `suggest` makes it.

    Examples:
        >>> graph, labels, _ = suffuse.example()
        >>> suffuse.suggest(graph, labels, top=5)
        Suggestions(5 nodes)
    """

    def __init__(self, frame: pl.DataFrame, data: Dataset) -> None:
        self._frame, self._data = frame, data

    def join(self) -> pl.DataFrame:
        """The same table, with each node's columns of the job's own tables, for whoever labels it."""
        table = with_own_columns(self._frame, own_tables(self._data), self._data.graph.ids)
        return (
            table.select(pl.exclude(CHECK_COLUMN), CHECK_COLUMN)
            if CHECK_COLUMN in self._frame.columns
            else table
        )

    @property
    def nodes(self) -> list[Any]:
        """The suggested nodes' ids."""
        return self._frame["node"].to_list()

    def to_frame(self) -> pl.DataFrame:
        """node, rank, label, confidence. The last two are today's guess, and null where there is none.

        For numbers they are value, low and high. A check has node, label and sample.
        """
        return self._frame.clone()

    def __repr__(self) -> str:
        return f"Suggestions({counted(len(self._frame), 'node')})"


def _most_useful(data: Dataset, settings: Settings, count: int) -> pl.DataFrame:
    is_enough = data.labels.n_labelled >= (least_values(settings.coverage) if settings.kind is Numeric else 1)
    prediction = Prediction.fitted(data, settings) if is_enough or data.labels.descriptions else None
    rows = Suggester(prediction.given if prediction else with_edge_feature(data)[0], prediction, count).rows()
    table = pl.DataFrame({"node": data.graph.ids.take(rows), "rank": np.arange(1, len(rows) + 1)})
    if prediction is None:
        return table.with_columns(label=pl.lit(None, pl.String), confidence=pl.lit(None, pl.Float64))
    made = prediction.answers(rows)
    guesses = made.to_frame(pl.Series(made.rows), data.labels.classes)[np.flatnonzero(run_starts(made.rows))]
    return table.hstack(guesses.drop("node", "status"))


def _random_check(data: Dataset, count: int) -> pl.DataFrame:
    """The label is blank, since a guess would sway the reader."""
    # The user may have drawn the labels from the same seed.
    drawn = (
        data.random()
        .spawn(2)[1]
        .choice(data.n_wanted, min(count + len(data.target), data.n_wanted), replace=False)
    )
    rows = drawn if data.wanted is None else data.wanted[drawn]
    nodes = data.graph.ids.take(rows[~data.target.locate(rows)[0]][:count])
    return nodes.to_frame("node").with_columns(
        pl.lit(None, pl.String).alias("label"), pl.lit(CHECK).alias(CHECK_COLUMN)
    )


def suggest(
    graph: GraphLike | PartitionedGraph | None,
    labels: LabelsLike | None = None,
    top: int = 20,
    *,
    check: int | None = None,
    attributes: AttributesLike | None = None,
    classes: ClassesLike = None,
    label_column: Column | None = None,
    value_column: Column | None = None,
    label_format: str | None = None,
    label_split: str | None = None,
    unlabelled: MarksLike = None,
    label_time: Column | None = None,
    static_edges: bool = False,
    only: OnlyLike | None = None,
    quick: bool = False,
    text_model: TextModelLike = None,
    seed: int = 0,
    threads: int | None = None,
    memory: int | str | None = None,
    client: Client | None = None,
) -> Suggestions:
    """Pick a diverse batch of the nodes most worth labelling next.

    Args:
        graph: A graph, in any of the forms that `classify` takes.
        labels: The labels so far, as `classify` takes them; None or an empty mapping if there are none.
        top: The size of the batch.
        check: Draw this many unlabelled nodes at random instead. With their labels, they measure any job.
        attributes: Tables or a matrix about the nodes, as `classify` takes them.
        classes: The names of the classes: a list, a mapping to descriptions, a frame or a path. With a column of
            text among the attributes, a class then needs no label.
        label_column: The column of `labels` that holds them. It is never used as an attribute.
        value_column: The column of known numbers, to pick nodes for `regress`.
        label_format: "pairs", "lists" or "indicators", as in `classify`.
        label_split: A mark, such as ";", that splits a cell into several labels.
        unlabelled: A label that means no label, or a list of them.
        label_time: When each label became known, as in `classify`.
        static_edges: Edges with no times were there before every label.
        only: The nodes that matter, as ids, a path or a frame. The others are walked through, and not reported.
        quick: Use only short walks and the attributes: the least work that is still good.
        text_model: The sentence encoder, as in `classify`.
        seed: The random seed.
        threads: The thread count; by default, all cores.
        memory: A limit for the whole process, such as "6GB".
        client: A Dask client, to draw a check on its cluster.

    Returns:
        The nodes, with today's guess for each.

    Examples:
        >>> graph, labels, _ = suffuse.example()
        >>> suffuse.suggest(graph, labels, top=5).to_frame().columns
        ['node', 'rank', 'label', 'confidence']
    """
    column = label_column if value_column is None else value_column
    choices = LabelChoices(
        column, unlabelled, label_split, label_format, label_time, numbers=value_column is not None
    )
    inputs = Inputs(
        graph,
        labels,
        attributes,
        choices,
        only=only,
        client=client,
        classes=classes,
        text_model=text_model,
        seed=seed,
        static_edges=static_edges,
        needs_labels=False,
    )
    check_count("top", top)
    if check is not None:
        check_count("check", check)
    elif inputs.on_cluster:
        raise InputError("On a cluster, suggest only draws a `check`. Give one, or run on one machine.")
    settings = Settings(Auto, given({"quick": quick}), threads=threads, memory=memory)
    with settings.applied():
        try:
            data = build_dataset(inputs, settings)
        except MeasurementsError:
            data = build_dataset(replace(inputs, choices=replace(choices, numbers=True)), settings)
        if isinstance(data.target, Numbers):
            settings = replace(settings, kind=Numeric)
        table = _most_useful(data, settings, top) if check is None else _random_check(data, check)
        if len(table) < (check or top):
            warn(f"The graph has only {counted(len(table), 'unlabelled node')} to suggest.")
        return Suggestions(table, data)
