"""The stack's weights, from the sources' signals at held-out nodes.

Either the edges or the attributes may be worthless, so each leading source is first tried alone. The weights start
from the average of the leaders that are not clearly worse than the best, and move towards a fit of all the sources
as far as that fit is clearly better on nodes that it did not see.
"""

from collections.abc import Sequence
from dataclasses import replace
from typing import NamedTuple

import numpy as np

from suffuse.dataset.target import Loss, Weights
from suffuse.engine.arrays import Floats, Ints, Mask
from suffuse.features.embeddings import JOINT
from suffuse.features.feature import Feature
from suffuse.features.walks import DIFFUSION, PAGERANK, WalkFeature
from suffuse.learn.metrics import hits_by_row
from suffuse.learn.stack.sources import PRIOR, Evidence, Source, Stack

# `ablation.py` measures these. A lighter ridge or a readier trust gains with many labels, and loses with few.
_RIDGE, _LEADER_RIDGE = 3.0, 0.1
_ALIKE_RIDGE = 12.0  # The sources on attributes say much the same, so together they can outpull a light one.
# Trust in the full fit starts at a gain of so many standard errors, for so many held-out nodes, and rises over `_RAMP`.
_HELD_OUT, _LEAST_GAIN, _RAMP = (50, 200), (2.5, -2.0), 2.0
_CLEAR, _PROOF = 2.0, 0.5  # standard errors
_TOLERATED = 1.5  # standard errors by which a leader may trail the best, and still count nearly as much
_LEAST_WEIGHT = 0.05  # Among a few labels, a leader may seem to speak for the wrong class.
# The power of the class sizes that is divided out: macro- against micro-F1, in `accuracy.py balanced`.
_BALANCE = 0.75
# Sources below this share of the influence go, unless the log-likelihood of a node then falls by more than the second.
_WEIGHTLESS, _BEARABLE_LOSS = 0.03, 0.002


class Weighed(NamedTuple):
    stack: Stack
    scores: Floats  # at the held-out nodes, each from weights that did not see it
    log_likelihoods: Floats


def significance(gains: Floats, least_error: float = 1e-6) -> Floats:
    """Their sum along the last axis, in standard errors."""
    return gains.sum(axis=-1) / np.sqrt((gains**2).sum(axis=-1) + least_error**2)


class Signals:
    """Of all the sources, as one array of signals by rows by columns."""

    def __init__(self, evidence: Sequence[Evidence], truth: Floats, loss: Loss) -> None:
        self.truth, self.loss = truth, loss
        self.names = [each.source.name for each in evidence for _ in each.left_out]
        self.values = loss.gathered([signal for each in evidence for signal in each.left_out], truth.shape)

    def of(self, *names: str) -> Mask:
        return np.array([each in names for each in self.names])

    def first_of(self, name: str) -> Floats:
        return np.eye(len(self.names))[np.argmax(self.of(name))]

    def fixed(self, weights: Floats) -> Weights:
        return Weights(weights.copy(), np.tile(weights, (len(self.truth), 1)))

    def fit(self, used: Mask, start: Floats, ridge: Floats) -> Weights:
        weights = self.fixed(start * used)
        if len(self.truth):
            values = self.values if used.all() else self.values[used]
            weights.fitted[used], weights.left_out[:, used] = self.loss.fit(
                values, self.truth, start[used], ridge[used]
            )
        return weights

    def alone(self, name: str) -> Weights:
        start, own = self.first_of(name), self.of(name)
        found = self.fit(
            own | (self.of(PRIOR) & (name != DIFFUSION)), start, np.where(start, _LEADER_RIDGE, _RIDGE)
        )
        return Weights(*(np.where(own, np.maximum(each, _LEAST_WEIGHT * start), each) for each in found))

    def totals(self, by_row: Floats) -> Floats:
        used = by_row.any(axis=0)
        values = self.values if used.all() else self.values[used]
        return np.einsum("frc,rf->rc", values, by_row[:, used].astype(values.dtype))

    def log_likelihoods(self, weights: Weights) -> Floats:
        return self.loss.log_likelihoods(self.totals(weights.left_out), self.truth)

    def average(self, candidates: Sequence[Weights]) -> Weights:
        likelihoods = np.array([self.log_likelihoods(each) for each in candidates])
        lags = significance(likelihoods[likelihoods.sum(axis=1).argmax()] - likelihoods)
        shares = np.exp(-((lags / _TOLERATED) ** 2) / 2)
        return Weights(
            *(np.tensordot(shares / shares.sum(), each, 1) for each in zip(*candidates, strict=True))
        )

    def _gain(self, weights: Weights, other: Weights) -> float:
        """Where every node is right already, a sharper fit gains a little at each, and that is no evidence."""
        return float(significance(self.log_likelihoods(weights) - self.log_likelihoods(other), 1.0))

    def _hits(self, weights: Weights) -> Floats:
        return 1.0 * hits_by_row(self.totals(weights.left_out), self.truth > 0)

    def combined(self, leaders: Sequence[Weights], used: Mask, ridge: float) -> tuple[Weights, float]:
        """The leaders' average, moved towards a fit of the `used` signals; and how far, from 0 to 1."""
        cautious = self.average(leaders)
        full = self.fit(used, cautious.fitted, np.where(self.first_of(DIFFUSION), _LEADER_RIDGE, ridge))
        least = np.interp(len(self.truth), _HELD_OUT, _LEAST_GAIN)
        trust = float(np.clip((self._gain(full, cautious) - least) / _RAMP, 0, 1))
        if not self.loss.hedges:
            trust = 1.0
        elif significance(self._hits(cautious) - self._hits(full), 1.0) > _CLEAR:
            trust = 0.0  # A likelier fit can still blur the fine differences that pick the class.
        return cautious.towards(full, trust), trust

    def proven(self, both: Weights, graph: Weights, own: Weights) -> Weights:
        """Where the edges or the attributes are no better than a guess, their combination has to prove itself."""
        guess = self.fixed(self.first_of(PRIOR))
        if min(self._gain(graph, guess), self._gain(own, guess)) > _CLEAR:
            return both
        better = self.average([graph, own])
        return better.towards(both, float(np.clip((self._gain(both, better) - _PROOF) / _RAMP, 0, 1)))

    def influence(self, by_row: Floats, names: Sequence[str]) -> dict[str, float]:
        """By how far each source sets a node's classes apart; or, for one column, the nodes."""
        axis = 1 if self.truth.shape[1] > 1 else 0
        parts = (self.totals(by_row * self.of(name)) for name in names)
        spreads = np.array([np.sqrt(each.var(axis=axis).sum()) if len(each) else 0 for each in parts])
        spreads = spreads if spreads.any() else np.ones(len(names))  # No node could be held out.
        return dict(zip(names, (spreads / spreads.sum()).tolist(), strict=True))


def _needed_features(features: Sequence[Feature], sources: Sequence[Source]) -> tuple[Feature, ...]:
    read = {DIFFUSION, PAGERANK, *(name for each in sources for name in each.reads)}
    kept = (
        replace(feature, names=tuple(name for name in feature.names if name in read)) for feature in features
    )
    return tuple(feature for feature in kept if feature.names)


class Weigher(NamedTuple):
    features: Sequence[Feature]
    truth: Floats  # at the held-out rows
    situations: Ints
    balanced: bool

    def weigh(self, evidence: Sequence[Evidence]) -> Weighed:
        walks = self.features[0]
        assert isinstance(walks, WalkFeature)
        signals = Signals(evidence, self.truth, walks.loss)
        sources = [each.source for each in evidence]
        described = [each for each in sources if each.reads_attributes]
        alone = {name: signals.alone(name) for name in (DIFFUSION, *(each.name for each in described))}
        of_graph = ~signals.of(*(each.name for each in described))
        graph, trust = signals.combined([alone[DIFFUSION]], of_graph, _RIDGE)
        by_situation = [graph]
        if described:
            unwalked = [each.name for each in described if not set(each.reads) & {*walks.names, JOINT}]
            both = signals.combined(list(alone.values()), np.ones(len(of_graph), bool), _ALIKE_RIDGE)[0]
            unreached = signals.combined(
                [alone[name] for name in unwalked], signals.of(*unwalked, PRIOR), _ALIKE_RIDGE
            )[0]
            own = signals.average([alone[each.name] for each in described if each.stands_alone])
            by_situation = [signals.proven(both, graph, own), unreached, own]
            trust = 1.0
        weights, left_out = (np.stack(each) for each in zip(*by_situation, strict=True))
        if self.balanced:  # A weaker prior favours rare classes.
            weights, left_out = (each - _BALANCE * trust * signals.of(PRIOR) for each in (weights, left_out))
        totals = signals.totals(left_out[self.situations, np.arange(len(self.truth))])
        likelihoods = walks.loss.log_likelihoods(totals, self.truth)
        if not trust:
            nearby = walks.loss.nearby(evidence[0].left_out[1])
            return Weighed(Stack.of_diffusion(walks), nearby, likelihoods)
        sources = [each for each in sources if weights[:, signals.of(each.name)].any()]
        names = [each.name for each in sources]
        stack = Stack(
            _needed_features(self.features, sources),
            tuple(sources),
            {name: weights[:, signals.of(name)] for name in names},
            signals.influence(weights[self.situations], names),
            trust,
            walks.loss,
        )
        return Weighed(stack, walks.loss.scores(totals), likelihoods)

    def pruned(self, evidence: Sequence[Evidence], full: Weighed) -> Weighed:
        """Without the sources that would each cost a pass over the nodes, and change little."""
        weighty = [name for name, share in full.stack.influence.items() if share > _WEIGHTLESS]
        needed = [
            each
            for each in evidence
            if each.source.name in (DIFFUSION, PRIOR, *weighty) or each.source.stands_alone
        ]
        if not full.stack.trust or len(needed) == len(evidence):
            return full
        fewer = self.weigh(needed)
        return fewer if np.mean(full.log_likelihoods - fewer.log_likelihoods) <= _BEARABLE_LOSS else full
