"""From a node's scores to the chance of each class, and to its labels."""

from abc import ABC, abstractmethod
from dataclasses import dataclass, field, replace
from typing import NamedTuple, Self

import numpy as np

from suffuse.dataset.comparison import effective_count
from suffuse.engine.arrays import Floats, Ints, Mask, evenly, row_shares
from suffuse.engine.compiling import kernel
from suffuse.engine.fitting.logistic import fit_logistic, fit_softmax, sigmoid, softmax
from suffuse.graph.places import Places
from suffuse.learn.folds import HeldOut
from suffuse.learn.metrics import top_classes
from suffuse.learn.trust.corrections import RIDGE, LabelBias, Likeness, Remoteness

_LEAST_LEAD = 0.01  # enough to keep the order of classes and of nodes through rounding
_MOST_PAIRS = 400_000  # of row and class: plenty for eight weights


def logit(chances: Floats) -> Floats:
    clipped = np.clip(chances, 1e-3, 1 - 1e-3)
    return np.log(clipped / (1 - clipped))


@dataclass(frozen=True, eq=False)
class Calibration:
    """A logistic regression that starts from its first feature, and does not extrapolate."""

    low: Floats
    high: Floats
    slopes: Floats
    intercept: float

    @classmethod
    def fit(cls, features: list[Floats], right: Mask, ridge: float) -> "Calibration":
        """With no rows to learn from, the first feature stands."""
        first = np.eye(len(features))[0]
        if not right.size:
            return cls(np.full(len(first), -np.inf), np.full(len(first), np.inf), first, 0.0)
        flat = np.column_stack([each.ravel() for each in np.broadcast_arrays(*features)]).astype(np.float64)
        centre, spread = flat.mean(axis=0), flat.std(axis=0) + 0.05
        # A wide intercept column leaves the overall accuracy almost free of the ridge.
        design = np.column_stack([(flat - centre) / spread, np.full(len(flat), np.sqrt(2 * ridge))])
        weights = fit_logistic(design, right.ravel().astype(np.float64), flat[:, 0], ridge)
        slopes = weights[:-1] / spread
        intercept = float(np.sqrt(2 * ridge) * weights[-1] - slopes @ centre)
        return cls(flat.min(axis=0), flat.max(axis=0), slopes + first, intercept)

    def logits(self, features: list[Floats]) -> Floats:
        logits = np.full(features[0].shape, self.intercept)
        for feature, low, high, slope in zip(features, self.low, self.high, self.slopes, strict=True):
            logits += slope * np.clip(feature, low, high)
        return logits


class Decisions(NamedTuple):
    """An entry for each label of each row, by row and then by falling confidence."""

    positions: Ints  # among the places
    classes: Ints
    confidence: Floats


@dataclass(frozen=True, eq=False)
class Confidence(ABC):
    sizes: Floats  # each class's count of labels, plus one
    calibration: Calibration
    factors: Floats | None = field(default=None, kw_only=True)  # see `Classes.rate_factors`

    @classmethod
    @abstractmethod
    def fit(
        cls, scores: Floats, truth: Mask, places: Places, sizes: Floats, *, likeliest: bool, firmness: float
    ) -> Self:
        """From held-out rows that have a score. `likeliest` says that the scores were fitted as probabilities.

        The higher the `firmness`, the more the scores keep their order.
        """

    @abstractmethod
    def of_classes(self, scores: Floats, places: Places) -> Floats:
        """Each class's chance, at a node that has some class."""

    @abstractmethod
    def decide(self, scores: Floats, places: Places, given: Mask, least: float) -> Decisions:
        """The `given` rows hold their labels as scores. Labels under `least` are offered only for want of others."""

    @abstractmethod
    def matched_to(self, fair: HeldOut, weights: Floats | None) -> Self:
        """Calibrate again, on rows that stand for the other nodes: a check, or labels with importance `weights`."""

    def allowing_for(self, bias: LabelBias, scores: Floats, places: Places, taught: float) -> Self:
        """Allow for labels that are unlike the other nodes, of which these are a sample.

        `taught` is the share of the scores that was learnt from the labels, and so carries their classes' shares.
        """
        return self

    @abstractmethod
    def expected(self, mean_confidence: float, accuracy: float, held: tuple[Floats, Places]) -> float:
        """The accuracy to expect of predictions with this mean confidence, from that on held-out labels."""

    @abstractmethod
    def true_shares(self, shares: Floats) -> Floats:
        """The classes' shares of all nodes, from their shares of the labels."""

    def with_misses(self, hops: Ints, right: Mask) -> Self:
        """From the held-out labels that the walk missed: how far the nearest other label was, and if it was right."""
        return self

    def probabilities(self, scores: Floats, places: Places) -> Floats:
        return self.of_classes(scores, places)


@kernel
def _leaders(scores: Floats, best: Ints, shares: Floats) -> None:
    """On short rows, NumPy spends most of its time between them."""
    for row in range(len(scores)):
        total, first, second, leader = 0.0, -np.inf, 0.0, 0
        for column in range(scores.shape[1]):
            score = scores[row, column]
            total += max(score, 0)
            second = max(second, min(score, first))
            leader = column if score > first else leader
            first = max(first, score)
        best[row] = leader
        shares[0, row] = max(first, 0) / max(total, 1e-300)
        shares[1, row] = second / max(total, 1e-300)


def leaders(scores: Floats) -> tuple[Ints, Floats]:
    """Each row's best column; and, as two rows, the shares of the best and of the runner-up."""
    best = np.empty(len(scores), np.int32)
    shares = np.empty((2, len(scores)))
    _leaders(np.ascontiguousarray(scores, np.float64), best, shares)
    return best, shares


def _best_class_features(scores: Floats, places: Places, sizes: Floats) -> tuple[Ints, list[Floats]]:
    best, (top, second) = leaders(scores)
    margin = 1 - second / np.maximum(top, 1e-300)
    degrees = np.log(places.positive_degrees)
    return best, [logit(top), margin, np.log(margin + 1e-4), np.log(sizes)[best], degrees]


def _rival_features(scores: Floats, sizes: Floats) -> Floats:
    shares = np.log(row_shares(scores) + 1e-3 / len(sizes))
    return np.stack([shares, np.broadcast_to(np.log(sizes), shares.shape)], dtype=shares.dtype)


def _prior_shift(chances: Floats, truth: Mask) -> Floats:
    """Find the factors with which the chances add up to each class's count, as far as the counts can show."""
    factors = np.ones(chances.shape[1])
    for _ in range(50):
        factors = (truth.sum(axis=0) + RIDGE) / (row_shares(chances * factors).sum(axis=0) / factors + RIDGE)
    return factors


def _likeliest_shift(chances: Floats, prior: Floats) -> Floats:
    """Estimate how the classes' shares differ among unlabelled rows, by EM (Saerens and others, 2002)."""
    factors = np.ones(len(prior))
    for _ in range(20):
        factors = (row_shares(chances * factors).sum(axis=0) + 1) / (len(chances) + len(prior)) / prior
    return factors


@dataclass(frozen=True, eq=False)
class OneClass(Confidence):
    """The best class's chance is calibrated, and its rivals share the rest."""

    rival_powers: Floats  # of a rival's share, and of its size
    likeliest: bool
    remoteness: Remoteness | None = None
    unseen: float = (
        0.0  # the share of nodes whose class has no label: that of the labels that are alone in theirs
    )
    # The rest depend on the graph at hand, and are not saved.
    prior_shift: Floats | None = None  # what each class's chance is multiplied by; it changes no label
    curve: tuple[float, float] | None = None  # the level and the slope that correct the log odds of the label

    @classmethod
    def fit(
        cls, scores: Floats, truth: Mask, places: Places, sizes: Floats, *, likeliest: bool, firmness: float
    ) -> Self:
        best, features = _best_class_features(scores, places, sizes)
        calibration = Calibration.fit(features, truth[np.arange(len(best)), best], RIDGE * firmness)
        few = evenly(len(scores), max(1, _MOST_PAIRS // len(sizes)))
        powers = np.array([1.0, 0.0])
        if len(few) and len(sizes) > 2:
            rivals = _rival_features(scores[few], sizes)
            powers = fit_softmax(rivals, truth[few].astype(rivals.dtype), powers, np.full(2, RIDGE)).weights
        return cls(
            sizes,
            calibration,
            powers,
            likeliest,
            unseen=float((sizes == 2).sum() / (sizes - 1).sum()) if len(scores) else 0.0,
        )

    def _best(self, scores: Floats, places: Places) -> tuple[Ints, Floats]:
        best, features = _best_class_features(scores, places, self.sizes)
        logits = self.calibration.logits(features)
        lead = features[1]
        blind = 1 / len(self.sizes)
        if len(self.sizes) == 1:  # With nothing to tell it from, a class has no chance to state.
            return best, np.full(len(best), np.nan)
        chances, shares = sigmoid(logits), (self.sizes / self.sizes.sum())[best]
        chances *= 1 - self.unseen
        if self.likeliest:
            chances = np.maximum(chances, blind + _LEAST_LEAD * lead * (1 - blind))
        # A class borrowed from the nearest scored node has only its share of the labels, without evidence.
        borrowed = places.borrowed
        chances[borrowed] = shares[borrowed] + 1e-9
        if self.remoteness is not None and places.hops is not None:
            chances[borrowed] = np.maximum(chances[borrowed], self.remoteness.chances(places.hops[borrowed]))
        return best, chances

    def _shared_out(self, scores: Floats, best: Ints, confidence: Floats) -> Floats:
        """No rival passes the best class, unless that is less likely than a blind guess."""
        rows, n_rivals = np.arange(len(scores)), len(self.sizes) - 1
        if not n_rivals:
            return confidence[:, None]
        logits = np.tensordot(self.rival_powers, _rival_features(scores, self.sizes), 1)
        logits[rows, best] = -np.inf
        chances = softmax(logits) * (1 - confidence[:, None])
        even = (1 - confidence) / n_rivals
        allowed = (1 - _LEAST_LEAD) * (confidence - even)
        spread = chances.max(axis=1) - even
        kept = np.divide(allowed, spread, out=np.ones(len(rows)), where=(spread > allowed) & (allowed > 0))
        chances = even[:, None] + kept[:, None] * (chances - even[:, None])
        chances[rows, best] = confidence
        return chances

    def _chances(self, scores: Floats, places: Places) -> tuple[Ints, Floats]:
        """Give each row's label, and every class's chance."""
        best, confidence = self._best(scores, places)
        chances, rows = self._shared_out(scores, best, confidence), np.arange(len(best))
        if self.factors is not None:
            chances = row_shares(chances * self.factors)
            best = chances.argmax(axis=1)
        if self.prior_shift is not None:
            chances = row_shares(chances * self.prior_shift)
        if self.curve is not None:
            own = sigmoid(self.curve[0] + self.curve[1] * logit(chances[rows, best]))
            chances[rows, best] = 0
            chances = row_shares(chances + 1e-30) * (1 - own[:, None])
            chances[rows, best] = own
        return best, chances

    def of_classes(self, scores: Floats, places: Places) -> Floats:
        return self._chances(scores, places)[1]

    def decide(self, scores: Floats, places: Places, given: Mask, least: float) -> Decisions:
        if self.factors is None and self.prior_shift is None and self.curve is None:
            classes, confidence = self._best(scores, places)
        else:
            classes, chances = self._chances(scores, places)
            confidence = chances[np.arange(len(classes)), classes]
        classes[given], confidence[given] = scores[given].argmax(axis=1), 1
        return Decisions(np.arange(len(given)), classes, confidence)

    def matched_to(self, fair: HeldOut, weights: Floats | None) -> Self:
        """A check also sets the classes' shares, and the slope.

        Weighted labels say too little for more than a level.
        """
        matched, truth = replace(self, unseen=0.0) if weights is None else self, fair.target.values
        if weights is None and self.factors is None:
            matched = replace(
                matched, prior_shift=_prior_shift(matched.of_classes(fair.scores, fair.places), truth)
            )
        best, chances = matched._chances(fair.scores, fair.places)
        rows = np.arange(len(best))
        logits = logit(chances[rows, best])
        centre = float(logits.mean())
        # A wide column leaves the level of a check almost free of the ridge.
        width, lever = (10.0, 0.5) if weights is None else (0.5, 0.0)
        counts = 1.0 if weights is None else weights * effective_count(weights) / weights.sum()
        design = np.column_stack([np.full(len(rows), width), lever * (logits - centre)])
        level, slope = fit_logistic(design, 1.0 * truth[rows, best], logits, RIDGE, counts) * [width, lever]
        slope = max(slope, _LEAST_LEAD - 1)
        return replace(matched, curve=(float(level - slope * centre), float(1 + slope)))

    def allowing_for(self, bias: LabelBias, scores: Floats, places: Places, taught: float) -> Self:
        if not bias.has_other_shares:
            return self
        shift = _likeliest_shift(self.of_classes(scores, places), self.sizes / self.sizes.sum())
        return replace(self, prior_shift=shift**taught)

    def with_misses(self, hops: Ints, right: Mask) -> Self:
        return (
            replace(self, remoteness=Remoteness.of(hops, right, len(self.sizes)))
            if len(self.sizes) > 1
            else self
        )

    def expected(self, mean_confidence: float, accuracy: float, held: tuple[Floats, Places]) -> float:
        return mean_confidence

    def true_shares(self, shares: Floats) -> Floats:
        return shares if self.factors is None else shares * self.factors


def _each_class_features(scores: Floats, places: Places, sizes: Floats) -> list[Floats]:
    shares = row_shares(scores.astype(np.float64))
    top = shares.max(axis=1, keepdims=True)
    relative, log_sizes = shares / np.maximum(top, 1e-300), np.log(sizes)
    degrees = np.log(places.positive_degrees)[:, None]
    return [logit(shares), relative, relative**4, logit(top), log_sizes, log_sizes * relative, degrees]


def _best_threshold(scores: Floats, chances: Floats, truth: Mask) -> float:
    """The cut on the chances that gives the best micro-F1, given that each row keeps its best class."""
    forced = top_classes(scores, np.ones(len(scores), np.int64))
    order = np.argsort(-chances[~forced], kind="stable")
    hits = (truth & forced).sum() + np.append(0, np.cumsum(truth[~forced][order]))
    f1 = hits / (truth.sum() + len(scores) + np.arange(len(hits)))
    return float(np.append(1.0, chances[~forced][order])[f1.argmax()])


@dataclass(frozen=True, eq=False)
class SeveralClasses(Confidence):
    """Each class's chance is calibrated on its own, and a node gets those above a threshold."""

    threshold: float
    likeness: Likeness | None = None

    @classmethod
    def fit(
        cls, scores: Floats, truth: Mask, places: Places, sizes: Floats, *, likeliest: bool, firmness: float
    ) -> Self:
        few = evenly(len(scores), max(1, _MOST_PAIRS // len(sizes)))
        features = _each_class_features(scores[few], places.take(few), sizes)
        calibration = Calibration.fit(features, truth[few], RIDGE)
        chances = sigmoid(calibration.logits(features))
        return cls(sizes, calibration, _best_threshold(scores[few], chances, truth[few]) if len(few) else 0.5)

    def of_classes(self, scores: Floats, places: Places) -> Floats:
        chances = sigmoid(self.calibration.logits(_each_class_features(scores, places, self.sizes)))
        chances[places.borrowed] = np.minimum(chances[places.borrowed], 1 / len(self.sizes))
        return self.true_shares(chances)

    def _of_any_class(self, places: Places) -> Floats:
        if self.likeness is None or places.standing is None:
            return np.ones((len(places.rows), 1))
        return self.likeness.chances(places.positive_degrees, places.standing[:, 0])[:, None]

    def probabilities(self, scores: Floats, places: Places) -> Floats:
        return self.of_classes(scores, places) * self._of_any_class(places)

    def decide(self, scores: Floats, places: Places, given: Mask, least: float) -> Decisions:
        best, chances = scores.argmax(axis=1), self.of_classes(scores, places)
        likely = chances >= self.threshold
        chances *= self._of_any_class(places)
        chances[given] = 1
        chosen = (scores > 0) & (given[:, None] | (likely & (chances >= least)))
        chosen[places.borrowed] = False
        has_no_label = ~chosen.any(axis=1)
        best_is_sure = ~places.borrowed & (chances[np.arange(len(best)), best] >= least)
        keeps_best = has_no_label | best_is_sure
        chosen[keeps_best, best[keeps_best]] = True
        positions, classes = np.nonzero(chosen)
        order = np.lexsort((-chances[positions, classes], positions))
        return Decisions(positions[order], classes[order], chances[positions[order], classes[order]])

    def matched_to(self, fair: HeldOut, weights: Floats | None) -> Self:
        if weights is not None:
            return self
        return self.fit(fair.scores, fair.target.values, fair.places, self.sizes, likeliest=False, firmness=1)

    def allowing_for(self, bias: LabelBias, scores: Floats, places: Places, taught: float) -> Self:
        return replace(self, likeness=Likeness.of(bias))

    def expected(self, mean_confidence: float, accuracy: float, held: tuple[Floats, Places]) -> float:
        """Micro-F1 is no mean of chances, so it is scaled as they are."""
        return min(1.0, float(accuracy * mean_confidence / self.of_classes(*held).max(axis=1).mean()))

    def true_shares(self, shares: Floats) -> Floats:
        return (
            shares if self.factors is None else shares * self.factors / (shares * self.factors + 1 - shares)
        )
