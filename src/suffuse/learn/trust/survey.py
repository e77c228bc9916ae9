"""Whether the labelled nodes are a fair sample of the others, and which others they say nothing of.

Labels are dealt into folds that walk side by side. A labelled node is measured without its own fold, and a sampled
other node without a random one, so that for random labels the two cannot be told apart. A node's standing joins that
density with how far its columns are like those of labelled nodes. A difference counts only where the model also
answers differently, for otherwise it does not lean on what differs.
"""

from collections.abc import Callable, Sequence
from dataclasses import dataclass, field, replace
from functools import cached_property, partial
from typing import Any

import numpy as np

from suffuse.dataset.comparison import CHANCE, LEAST_COMPARED, LEAST_IN_GROUP, Gap, lacking, shares_differ
from suffuse.dataset.dataset import Dataset
from suffuse.dataset.numbers import SquaredLoss
from suffuse.engine.arrays import (
    Floats,
    Ints,
    Mask,
    evenly,
    nonzero_rows,
    rank_shares,
    row_maxima,
    row_shares,
)
from suffuse.engine.fitting.boosting import Trees
from suffuse.engine.fitting.logistic import fit_logistic, sigmoid
from suffuse.engine.fitting.ridge import Ridge, fit_ridge
from suffuse.engine.operator import Seeds
from suffuse.engine.rows import NodeColumns, Rows
from suffuse.engine.threads import serial_blas
from suffuse.engine.walk import mixed_blocks, walk_from
from suffuse.features.attributes import FAR, HOP, OWN, AttributeFeature
from suffuse.learn.folds import HeldOut
from suffuse.learn.stack.plan import walk_is_large
from suffuse.learn.stack.regressions import Boosted, Training
from suffuse.learn.stack.sources import Stack
from suffuse.learn.trust.confidence import logit
from suffuse.learn.trust.corrections import NOT_COMPARED, LabelBias

SAMPLED_NODES = 5000  # They give a mean confidence to a third of a point.
QUICKLY_SAMPLED = 2000
# On a large graph there are two folds. There and in a quick job, they stop on reaching nearly all the sample.
_FOLDS, _STEPS, _DAMPING, _NEARLY_ALL = 8, 16, 0.8, 0.9
_MIXED = 0.03  # Densities that vary by less have nothing more to show.
_LEAST_GAP, _BEYOND, _SEPARATE = 0.06, 0.25, 0.35  # in mean rank
_OTHER_ANSWERS, _OTHER_SHARES = 0.04, 0.09  # in total variation
_STRAYS = 0.05  # the share of the labels that may lie beyond their border
_DIMENSIONS = 56  # the leading ones of each smoothing, which are compared


def _seeds(data: Dataset, weights: Floats, numbers: Ints, folds: int) -> Seeds:
    """Of a total mass that gives density 1 once it has mixed."""
    return Seeds(data.target.rows, numbers, weights * data.walk.volume / weights.sum(), folds)


def _mixes(steps: int) -> Floats:
    """Labels that lie together show best in the first; a class with no label, in the second."""
    mixes = np.array([_DAMPING ** np.arange(steps), np.ones(steps)])
    return mixes / mixes.sum(axis=1, keepdims=True)


def _densities(data: Dataset, weights: Floats, watched: Ints, quick: bool) -> tuple[Floats, int]:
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
        has_arrived = (large or quick) and reached.sum() >= _NEARLY_ALL * len(watched)
        if has_arrived or steps[-1].std() < _MIXED * steps[-1].mean():
            break
    return _mixes(len(steps)) @ steps * folds / (folds - 1), len(steps)


def _compared(rows: Rows, attributes: AttributeFeature) -> Floats:
    return np.hstack([each[:, :_DIMENSIONS] for name, each in attributes.inputs(rows).items()])


def _standing(signals: list[Floats], scales: list[Floats], blend: Sequence[float]) -> Floats:
    """From each signal's rank among its sampled values."""
    odds = [logit(rank_shares(each, scale)) for each, scale in zip(signals, scales, strict=True)]
    return np.dot(blend[: len(odds)], odds)


def _at_rows(
    rows: Rows, standing: Callable[[list[Floats]], Floats], attributes: Any, likeness: Ridge | Trees | None
) -> Floats:
    signals = [rows["far"][:, 0]]
    if likeness is not None:
        signals.append(likeness.predict(_compared(rows, attributes))[:, 0])
    return np.column_stack([rows["near"][:, 0], standing(signals), signals[-1]])


def _odds_of_a_label(traits: list[Floats], is_known: Mask) -> Floats:
    """Regress having a label on some traits of the rows."""
    design = np.column_stack([*traits, np.full(len(is_known), 10.0)])
    return np.exp(design @ fit_logistic(design, 1.0 * is_known, np.zeros(len(design)), 1.0))


@dataclass(frozen=True)
class Familiar:
    """What the labels speak for. It is plain data, for a cluster's workers."""

    bars: Floats = field(
        default_factory=lambda: np.full(1, -np.inf)
    )  # of the standing, by the class of a node
    least_degree: float = -np.inf
    least_likeness: float = -np.inf
    unlabelled: Mask | None = None  # the classes that have only a name

    @property
    def needs_standing(self) -> bool:
        return bool(np.isfinite([*self.bars, self.least_likeness]).any())

    def leaves_out(self, groups: Ints, degrees: Floats, standing: Floats | None) -> Mask:
        """`standing` has the columns of `Survey.everywhere`."""
        outside = (degrees < self.least_degree) | (self.unlabelled is not None and self.unlabelled[groups])
        if standing is not None:
            bars = self.bars[groups if len(self.bars) > 1 else 0]
            outside |= (standing[:, 1] <= bars) | (standing[:, 2] < self.least_likeness)
        return outside


@dataclass(eq=False)
class Survey:
    """Of the known rows, and then of a sample of the others that get an answer."""

    data: Dataset
    weights: Floats  # how many nodes each known row stands for
    sample: Ints
    held: HeldOut
    scores: Floats  # of the sample
    stack: Stack | None
    quick: bool = False
    _attributes: AttributeFeature | None = None

    def __post_init__(self) -> None:
        target = self.data.target
        self._rows = np.append(target.rows, self.sample)
        self._is_known = np.arange(len(self._rows)) < len(target)
        self._degrees = self.data.walk.degrees_of(self._rows)
        self._is_enough = min(len(target), len(self.sample)) >= LEAST_COMPARED
        self._shares, self._was_scored = self._answers_of_the_model()
        is_classes = target.exclusive and target.values.shape[1] > 1
        self._groups = self._shares.argmax(axis=1) if is_classes else np.zeros(len(self._rows), np.int64)
        features = self.stack.features if self.stack and self._is_enough else ()
        for feature in (each for each in features if isinstance(each, AttributeFeature)):
            smoothed = [each for each in (FAR, HOP) if each in feature.names]
            self._attributes = replace(feature, names=(OWN, *smoothed[:1]))
        names = self._attributes and self._attributes.names
        key = "survey", target, self.sample.tobytes(), self.weights.tobytes(), names
        self._near, self._steps, self._signals, self._likeness = self.data.remembered(key, self._measure)
        scales = [np.sort(each) for each in self._signals]
        # Of the walk and the columns: both, unless one alone shows more.
        blends = [(1, 2), (0, 1), (1, 0)] if self._attributes else [(1,)]
        standings = [partial(_standing, scales=scales, blend=each) for each in blends]
        self._standing, (bars, _) = max(
            ((each, self._bars(each(self._signals))) for each in standings), key=lambda each: each[1][1]
        )
        self.standing = self._standing(self._signals)
        self.familiar = Familiar(bars, self._least_degree(), self._least_likeness())
        columns = np.column_stack([self._near, self.standing, self._signals[-1]])
        self.is_unfamiliar = self.familiar.leaves_out(self._groups, self._degrees, columns)

    def _answers_of_the_model(self) -> tuple[Floats, Mask]:
        """Give each row's scores as shares, and mark the rows that were scored without their own answer."""
        target, held = self.data.target, self.held.take(nonzero_rows(self.held.scores))
        scores, was_scored = np.vstack([1.0 * target.values, self.scores]), ~self._is_known
        places = target.locate(held.target.rows)[1]
        scores[places], was_scored[places] = held.scores, True
        return row_shares(scores) if scores.shape[1] > 1 else sigmoid(scores * [-2, 2]), was_scored

    def _shares_differ(self, some: Mask, others: Mask, least: float) -> bool:
        return shares_differ(
            self._shares[some & self._was_scored], self._shares[others & self._was_scored], least
        )

    def _answers_differ(self, some: Mask) -> bool:
        """Tell whether the model gives some rows other answers, or is less sure, than the rest and than the labels."""
        if not some.any():
            return False
        best = row_maxima(self._shares)
        sureness = np.column_stack([best, 1 - best])
        return all(
            self._shares_differ(some, others, _OTHER_ANSWERS)
            or shares_differ(
                sureness[some & self._was_scored], sureness[others & self._was_scored], _OTHER_ANSWERS
            )
            for others in (~some, self._is_known)
        )

    def _measure(self) -> tuple[Floats, int, list[Floats], Ridge | Trees | None]:
        """The columns' signal is a regression of having a label on them, in which no row sees its own."""
        (near, far), steps = _densities(self.data, self.weights, self.sample, self.quick)
        if self._attributes is None:
            return near, steps, [far], None
        compared = _compared(self._attributes.at(self.data, self._rows), self._attributes)
        count = len(self.data.target)
        fitted = np.append(evenly(count, SAMPLED_NODES), np.arange(count, len(compared)))
        with serial_blas():
            likeness: Ridge | Trees
            likeness, left_out = fit_ridge(compared[fitted], 1.0 * self._is_known[fitted, None])
        is_known = self._is_known[fitted]
        if Gap.between(left_out[is_known, 0], left_out[~is_known, 0]).passes(_SEPARATE):
            # The columns then all but decide who has a label, and trees find that border where a plane blurs it.
            loss, strata = SquaredLoss(0.0), 1 * is_known
            training = Training({}, 1.0 * is_known[:, None], strata, len(fitted), loss, self.data.seed)
            likeness, left_out = Boosted.regress(compared[fitted], training)
        values = likeness.predict(compared)[:, 0]
        values[fitted] = left_out[:, 0]
        return near, steps, [far, values], likeness

    def _least_degree(self) -> float:
        """Give the labels' lowest degree, if more nodes lie below it than chance allows. Confidences lean on it."""
        least = self._degrees[self._is_known].min(initial=np.inf)
        is_chance = np.mean(self._degrees >= least) ** self._is_known.sum() > CHANCE
        return float(least) if self._is_enough and not is_chance else -np.inf

    def _least_likeness(self) -> float:
        """Give the border that the columns draw round the labels, if the answers or the degrees differ beyond it."""
        if not isinstance(self._likeness, Trees):
            return -np.inf
        likeness = self._signals[1]
        least = float(np.quantile(likeness[self._is_known], _STRAYS))
        beyond = (likeness < least) & ~self._is_known
        degrees = self._gap(self._degrees, self._is_known, beyond) if beyond.any() else Gap()
        return least if degrees.passes(_LEAST_GAP) or self._answers_differ(likeness < least) else -np.inf

    def _gap(self, values: Floats, ours: Mask, theirs: Mask, odds: Floats | None = None) -> Gap:
        weights = self.weights[ours[self._is_known]]
        return Gap.between(values[ours], values[theirs], weights, None if odds is None else odds[theirs])

    @cached_property
    def _log_degrees(self) -> Floats:
        logs = np.log(self._degrees + self._degrees[self._degrees > 0].min(initial=1))
        return (logs - logs.mean()) / (logs.std() or 1)

    @cached_property
    def _expected(self) -> Floats:
        """Each row's share of the labels, by its degree if that clearly matters."""
        if not self._gap(self._degrees, self._is_known, ~self._is_known).passes(_LEAST_GAP):
            return np.ones(len(self._rows))
        odds = _odds_of_a_label([self._log_degrees], self._is_known)
        return odds / (1 + odds)

    def _bars(self, standing: Floats) -> tuple[Floats, float]:
        """For each group, the standing up to which a node is unfamiliar; and the surprise of them all."""
        target, known, groups = self.data.target, self._is_known, self._groups
        none = np.full(target.values.shape[1] if target.exclusive else 1, -np.inf)
        if not self._is_enough:
            return none, 0.0
        bars, surprises = none.copy(), 0.0
        expected = self._expected * known.sum() / self._expected.sum()
        least = np.log(len(np.unique(groups)) / CHANCE)
        for group in np.flatnonzero(np.bincount(groups, known) >= LEAST_IN_GROUP):
            own = groups == group
            bars[group], surprise = lacking(standing[own], known[own], expected[own], least)
            surprises += surprise - least
        # A class with no label is dealt out among the others, and may show only when they are taken together.
        left = standing > bars[groups]
        rates = (np.bincount(groups, known * left) + 1) / (np.bincount(groups, expected * left) + 1)
        bar, surprise = lacking(standing[left], known[left], (expected * rates[groups])[left], least)
        if np.mean((standing <= np.maximum(bars, bar)[groups])[~known]) < 0.5:
            bars, surprises = np.maximum(bars, bar), surprises + surprise - least
        below = standing <= bars[groups]
        return (bars, surprises) if self._answers_differ(below) else (none, 0.0)

    @cached_property
    def bias(self) -> LabelBias:
        """Compare the labelled nodes with the familiar ones that they can reach."""
        components = self.data.walk.components_of(self._rows)
        own, places, counts = np.unique(components[self._is_known], return_inverse=True, return_counts=True)
        # Only a label with another in its component is in the place of a node that gets a prediction.
        ours = np.append(counts[places] > 1, np.zeros(len(self.sample), bool))
        reached = ~self._is_known & np.isin(components, own)
        if min(ours.sum(), reached.sum()) < LEAST_COMPARED:
            return NOT_COMPARED
        theirs = reached & ~self.is_unfamiliar
        theirs = theirs if theirs.sum() >= LEAST_COMPARED else reached
        both, traits, differences = ours | reached, [], []
        if (gap := self._gap(self._degrees, ours, reached)).passes(_LEAST_GAP):
            medians = (
                f"median {np.median(self._degrees[ours]):.3g} against {np.median(self._degrees[reached]):.3g}"
            )
            differences.append(f"they have {'higher' if gap.size > 0 else 'lower'} degrees ({medians})")
            traits.append(self._log_degrees)
        # Hubs, and classes with many labels, have more labels round them in any case.
        # Dated labels were scored as of their own times, so their answers cannot be set beside today's.
        is_timeless = self.data.target.times is None and self.held.since is None
        is_shifted = is_timeless and self._shares_differ(ours, theirs, _OTHER_SHARES)
        rates = (np.bincount(self._groups, ours) + 1) / (
            np.bincount(self._groups, theirs) + theirs.sum() / ours.sum()
        )
        odds = np.zeros(len(both))
        odds[both] = _odds_of_a_label(
            [each[both] for each in (*traits, np.log(rates)[self._groups])], ours[both]
        )
        nearness = self._gap(self._near, ours, theirs, odds)
        nearness = nearness._replace(
            error=nearness.error * np.sqrt(2)
        )  # Two near labels each count the other.
        # Where most nodes lie beyond the labels, the familiar ones were picked for lying near, and prove nothing.
        overall = self._gap(self._near, ours, reached, self._expected)
        if lie_together := any(
            each.size > 0 and each.passes(least)
            for each, least in ((nearness, _LEAST_GAP), (overall, _BEYOND))
        ):
            share = f"{0.5 + overall.size:.0%}"
            differences.append(
                f"they lie closer together (each has more labels nearby than {share} of other nodes have)"
            )
        elif is_shifted and np.ptp(self.weights) == 0:
            differences.append("their classes have other shares")
        elif (
            self._attributes
            and self._gap(self._signals[1], ours, theirs, odds).passes(2 * _LEAST_GAP)
            and is_timeless
            and self._shares_differ(ours, theirs, _OTHER_SHARES)
        ):
            differences.append("their attributes differ")
            traits.append(logit(rank_shares(self._signals[1], np.sort(self._signals[1]))))
        weights = np.ones(len(self.weights))
        if traits:
            familiar = self._is_known | theirs
            weights = (
                1
                / _odds_of_a_label([each[familiar] for each in traits], self._is_known[familiar])[
                    : len(weights)
                ]
            )
        shown = np.column_stack([self._degrees, self._near])
        has_other_shares = is_shifted and not lie_together and np.ptp(self.weights) == 0
        return LabelBias(
            shown[ours],
            shown[reached],
            tuple(differences),
            lie_together,
            bool(has_other_shares),
            weights / weights.mean(),
        )

    @property
    def share_beyond_the_labels(self) -> float:
        """The share of the other nodes that have fewer labels round them than nine in ten labelled ones have."""
        return float(np.mean(self._near[~self._is_known] < np.quantile(self._near[self._is_known], 0.1)))

    @cached_property
    def everywhere(self) -> Any:
        """For every node, held as scores are: the density of labels round it, its standing, and its likeness."""
        data, walk = self.data, self.data.walk
        seeds = _seeds(data, self.weights, np.zeros(len(self.weights), np.int64), 1)
        near, far = (
            NodeColumns(each, 1) for each in mixed_blocks(walk, seeds, _mixes(self._steps)[:, :, None])
        )
        columns = {"near": near, "far": far} | (self._attributes.columns(data) if self._attributes else {})
        at_rows = partial(
            _at_rows, standing=self._standing, attributes=self._attributes, likeness=self._likeness
        )
        return walk.map_rows(at_rows, columns, 3)

    def familiarity(self, standing: Floats) -> Floats:
        """From the standing of every node: the share of the known ones that stand lower."""
        standing = standing.astype(np.float64)
        standing[self.data.target.rows] = own = self.standing[self._is_known]
        return rank_shares(standing, np.sort(own))
