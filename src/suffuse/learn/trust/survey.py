"""Whether the labelled nodes are like the others, and which others they say nothing of.

Labels are dealt into folds that walk side by side. A labelled node is measured without its own fold, and a sampled
other node without a random one, so that for random labels the two cannot be told apart. A node's standing joins that
density with how far its columns are like those of labelled nodes. Nodes are unfamiliar if they stand so low that far
fewer of them have a label than chance allows.
"""

from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace
from functools import cached_property, partial
from typing import Any

import numpy as np

from suffuse.dataset.dataset import Dataset
from suffuse.dataset.target import Target
from suffuse.engine.arrays import Floats, Ints, Mask, evenly, nonzero_rows, rank_shares
from suffuse.engine.fitting.logistic import fit_logistic, sigmoid
from suffuse.engine.fitting.ridge import Ridge, fit_ridge
from suffuse.engine.operator import Seeds
from suffuse.engine.rows import NodeColumns, Rows
from suffuse.engine.threads import serial_blas
from suffuse.engine.walk import mixed_blocks, walk_from
from suffuse.features.attributes import FAR, HOP, OWN, AttributeFeature
from suffuse.learn.folds import HeldOut
from suffuse.learn.stack.plan import walk_is_large
from suffuse.learn.stack.sources import Stack
from suffuse.learn.trust.confidence import logit
from suffuse.learn.trust.corrections import Bias, LabelBias

_SAMPLED_NODES = 5000  # They give a mean confidence to a third of a point.
# On a large graph there are two folds, which walk until they have reached nearly all the sample.
_FOLDS, _STEPS, _DAMPING, _NEARLY_ALL = 8, 16, 0.8, 0.9
# A gap in mean rank must pass this size, and this many standard errors. Labels that lie together raise each other's
# densities, so that gap varies more. `honesty.py` measures these and the next.
_LEAST_GAP, _DEGREE_ERRORS, _DENSITY_ERRORS = 0.06, 3.0, 4.0
_LEAST_NODES, _LEAST_LABELS = 20, 8  # on each side, and in a group; a test on fewer shows nothing
_CHANCE, _RATE = 1e-3, 0.13  # a bound on a group's count of labels; and its rate of them, beside the others'
_COLUMNS = {OWN: 64, FAR: 48, HOP: 48}  # the leading dimensions that are compared
_BLENDS = ((1, 2), (0, 1), (1, 0))  # of the walk and the columns; the first, unless another shows more
NOT_COMPARED = LabelBias(np.empty((0, 2)), np.empty((0, 2)))


def _bias(labelled: Floats, weights: Floats, others: Floats, errors: float) -> Bias:
    effective = weights.sum() ** 2 / (weights**2).sum()
    gap = float(np.average(rank_shares(labelled, np.sort(others)), weights=weights) - 0.5)
    return Bias(gap, abs(gap) > max(_LEAST_GAP, errors * np.sqrt((1 / effective + 1 / len(others)) / 12)))


def unknown_sample(data: Dataset) -> Ints:
    """Random rows that matter, and are not known."""
    count = data.walk.n_nodes if data.wanted is None else len(data.wanted)
    drawn = data.random().choice(count, min(_SAMPLED_NODES, count), replace=False)
    rows = np.sort(drawn if data.wanted is None else data.wanted[drawn])
    return rows[~data.target.locate(rows)[0]]


def groups_of(known: Target, held: HeldOut, said: Ints) -> Ints:
    """The class that each known row would be taken for, and then those that are `said` of the sample."""
    held = held.take(nonzero_rows(held.scores))
    groups = np.append(known.values.argmax(axis=1), said)
    groups[known.locate(held.target.rows)[1]] = held.scores.argmax(axis=1)
    return groups


def _seeds(data: Dataset, weights: Floats, numbers: Ints, folds: int) -> Seeds:
    """Of a total mass that gives density 1 once it has mixed."""
    return Seeds(data.target.rows, numbers, weights * data.walk.volume / weights.sum(), folds)


def _mixes(steps: int) -> Floats:
    """Labels that lie together show best in the first; a class with no label, in the second."""
    mixes = np.array([_DAMPING ** np.arange(steps), np.ones(steps)])
    return mixes / mixes.sum(axis=1, keepdims=True)


def _densities(data: Dataset, weights: Floats, watched: Ints) -> tuple[Floats, int]:
    """For each mix, at the labelled rows and then at the `watched` ones; and the count of steps."""
    large, count = walk_is_large(data.walk), len(data.target)
    folds = 2 if large else _FOLDS
    rows = np.append(data.target.rows, watched)
    numbers = np.append(data.random().permutation(count), np.arange(len(watched))) % folds
    others = (numbers[:, None] != np.arange(folds)).astype(data.walk.dtype)
    steps, reached = [], np.zeros(len(watched), bool)
    for block in walk_from(data.walk, _seeds(data, weights, numbers[:count], folds), _STEPS):
        steps.append(np.einsum("rf,rf->r", data.walk.gather(block, rows, folds), others))
        reached |= steps[-1][count:] > 0
        if large and reached.sum() >= _NEARLY_ALL * len(watched):
            break
    return _mixes(len(steps)) @ steps * folds / (folds - 1), len(steps)


def _compared(rows: Rows, attributes: AttributeFeature) -> Floats:
    return np.hstack([each[:, : _COLUMNS[name]] for name, each in attributes.inputs(rows).items()])


def _standing(signals: list[Floats], scales: list[Floats], blend: Sequence[float]) -> Floats:
    """From each signal's rank among its sampled values."""
    odds = [logit(rank_shares(each, scale)) for each, scale in zip(signals, scales, strict=True)]
    return np.dot(blend[: len(odds)], odds)


def _at_rows(
    rows: Rows, standing: Callable[[list[Floats]], Floats], attributes: Any, likeness: Ridge | None
) -> Floats:
    signals = [rows["far"][:, 0]]
    if likeness is not None:
        signals.append(likeness.predict(_compared(rows, attributes))[:, 0])
    return np.column_stack([rows["near"][:, 0], standing(signals)])


def _bar(standing: Floats, is_known: Mask, expected: Floats, least: float) -> tuple[float, float]:
    """The standing up to which rows have the most surprising lack of labels, or -inf; and that surprise."""
    if (total := is_known.sum()) < _LEAST_LABELS:
        return -np.inf, least
    order = np.argsort(standing)
    ends = np.flatnonzero(np.diff(standing[order]) > 0)
    found = np.cumsum(is_known[order])[ends] / total
    due = (np.cumsum(expected[order])[ends] / expected.sum()).clip(1e-9, 1 - 1e-9)
    is_rare = found * (1 - due) < _RATE * due * (1 - found)
    ends, found, due = ends[is_rare], found[is_rare], due[is_rare]
    # Chernoff's bound on the binomial tail.
    surprise = total * (found * np.log((found + 1e-12) / due) + (1 - found) * np.log((1 - found) / (1 - due)))
    if surprise.max(initial=0) <= least:
        return -np.inf, least
    return float(standing[order[ends[surprise.argmax()]]]), float(surprise.max())


@dataclass(eq=False)
class Survey:
    """Of the known rows, and then of a sample of the others that get an answer."""

    data: Dataset
    weights: Floats  # how many nodes each known row stands for
    sample: Ints
    groups: Ints  # for each of those rows: the class that it is taken for, since classes are labelled at unequal rates
    stack: Stack | None
    _attributes: AttributeFeature | None = None

    def __post_init__(self) -> None:
        target = self.data.target
        self._rows = np.append(target.rows, self.sample)
        self._is_known = np.arange(len(self._rows)) < len(target)
        self._degrees = self.data.walk.degrees_of(self._rows)
        self._is_enough = min(len(target), len(self.sample)) >= _LEAST_NODES
        features = self.stack.features if self.stack and self._is_enough else ()
        for feature in (each for each in features if isinstance(each, AttributeFeature)):
            smoothed = [each for each in (FAR, HOP) if each in feature.names]
            self._attributes = replace(feature, names=(OWN, *smoothed[:1]))
        key = (
            "survey",
            target,
            self.sample.tobytes(),
            self.weights.tobytes(),
            self._attributes and self._attributes.names,
        )
        self._near, self._steps, signals, self._likeness = self.data.remembered(key, self._measure)
        scales = [np.sort(each) for each in signals]
        blends = [
            partial(_standing, scales=scales, blend=each) for each in _BLENDS[: 3 if signals[1:] else 1]
        ]
        self._standing, (self.bars, _) = max(
            ((each, self._test(each(signals))) for each in blends), key=lambda each: each[1][1]
        )
        self.standing = self._standing(signals)

    def _measure(self) -> tuple[Floats, int, list[Floats], Ridge | None]:
        """The columns' signal is a regression of having a label on them, in which no row sees its own."""
        (near, far), steps = _densities(self.data, self.weights, self.sample)
        if self._attributes is None:
            return near, steps, [far], None
        compared = _compared(self._attributes.at(self.data, self._rows), self._attributes)
        count = len(self.data.target)
        fitted = np.append(evenly(count, _SAMPLED_NODES), np.arange(count, len(compared)))
        with serial_blas():
            likeness, left_out = fit_ridge(compared[fitted], 1.0 * self._is_known[fitted, None])
        values = likeness.predict(compared)[:, 0]
        values[fitted] = left_out[:, 0]
        return near, steps, [far, values], likeness

    def _gap(self, values: Floats, ours: Mask, theirs: Mask, errors: float) -> Bias:
        return _bias(values[ours], self.weights[ours[self._is_known]], values[theirs], errors)

    @cached_property
    def _expected(self) -> Floats:
        """Each row's share of the labels, by its degree if that clearly matters."""
        if not self._gap(self._degrees, self._is_known, ~self._is_known, _DEGREE_ERRORS).clear:
            return np.ones(len(self._rows))
        ranks = rank_shares(self._degrees, np.sort(self._degrees))
        design = np.column_stack([4 * ranks - 2, np.full(len(ranks), 3.0)])
        return sigmoid(design @ fit_logistic(design, 1.0 * self._is_known, np.zeros(len(ranks)), 0.1))

    def _test(self, standing: Floats) -> tuple[Floats, float]:
        """For each group, the standing up to which a node is unfamiliar; and the surprise of them all."""
        target, known, groups = self.data.target, self._is_known, self.groups
        bars, surprises = np.full(target.values.shape[1] if target.exclusive else 1, -np.inf), 0.0
        if not self._is_enough:
            return bars, 0.0
        expected = self._expected * known.sum() / self._expected.sum()
        least = np.log(len(np.unique(groups)) / _CHANCE)
        for group in np.flatnonzero(np.bincount(groups, known) >= _LEAST_LABELS):
            own = groups == group
            bars[group], surprise = _bar(standing[own], known[own], expected[own], least)
            surprises += surprise - least
        # A class with no label is dealt out among the others, and may show only when they are taken together.
        left = standing > bars[groups]
        rates = (np.bincount(groups, known * left) + 1) / (np.bincount(groups, expected * left) + 1)
        bar, surprise = _bar(standing[left], known[left], (expected * rates[groups])[left], least)
        if np.mean((standing <= np.maximum(bars, bar)[groups])[~known]) < 0.5:
            return np.maximum(bars, bar), surprises + surprise - least
        return bars, surprises

    @cached_property
    def bias(self) -> LabelBias:
        """Beside the nodes that the labels can reach."""
        components = self.data.walk.components_of(self._rows)
        own, places, counts = np.unique(components[self._is_known], return_inverse=True, return_counts=True)
        # Only a label with another in its component is in the place of a node that gets a prediction.
        ours = np.append(counts[places] > 1, np.zeros(len(self.sample), bool))
        theirs = ~self._is_known & np.isin(components, own)
        if min(ours.sum(), theirs.sum()) < _LEAST_NODES:
            return NOT_COMPARED
        density = self._gap(self._near, ours, theirs, _DENSITY_ERRORS)
        if density.clear and density.gap < 0:
            # With a fixed count of labels for each class, each has one fewer beside it than other nodes have.
            sizes = np.bincount(strata := self.data.target.strata)[strata].clip(2)
            factors = np.append(sizes / (sizes - 1), np.ones(len(self.sample)))
            allowed = self._gap(self._near * factors, ours, theirs, _DENSITY_ERRORS)
            density = Bias(density.gap, allowed.clear and allowed.gap < 0)
        traits = np.column_stack([self._degrees, self._near])
        return LabelBias(
            traits[ours],
            traits[theirs],
            self._gap(self._degrees, ours, theirs, _DEGREE_ERRORS),
            density,
            float(np.mean((self.standing <= self.bars[self.groups])[theirs])),
        )

    @cached_property
    def everywhere(self) -> Any:
        """For every node, held as scores are: the density of labels round it, and its standing."""
        data, walk = self.data, self.data.walk
        seeds = _seeds(data, self.weights, np.zeros(len(self.weights), np.int64), 1)
        near, far = (
            NodeColumns(each, 1) for each in mixed_blocks(walk, seeds, _mixes(self._steps)[:, :, None])
        )
        columns = {"near": near, "far": far} | (self._attributes.columns(data) if self._attributes else {})
        at_rows = partial(
            _at_rows, standing=self._standing, attributes=self._attributes, likeness=self._likeness
        )
        return walk.map_rows(at_rows, columns, 2)

    def familiarity(self, standing: Floats) -> Floats:
        """From the standing of every node: the share of the known ones that stand lower."""
        standing = standing.astype(np.float64)
        standing[self.data.target.rows] = own = self.standing[self._is_known]
        return rank_shares(standing, np.sort(own))
