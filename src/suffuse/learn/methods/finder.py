"""The method of `find`: for each set of examples, a stack that sets them apart from random other nodes.

Its weights start from a fixed mix, and are held near it by a heavy ridge. No example's evidence comes from itself, so
the examples' scores are those that unknown members of the set would get.
"""

from collections.abc import Callable, Sequence
from dataclasses import dataclass

import numpy as np

from suffuse.dataset.dataset import Dataset
from suffuse.dataset.positives import Positives
from suffuse.dataset.target import Loss
from suffuse.engine.arrays import Floats, Ints, Mask, rank_shares, unit_rows
from suffuse.engine.fitting.ridge import Ridge
from suffuse.engine.rows import NodeColumns, Rows
from suffuse.engine.threads import serial_blas
from suffuse.engine.walk import gather_rows
from suffuse.features.attributes import FAR, HOP, NEAR, OWN, AttributeFeature
from suffuse.features.degrees import DEGREES, DegreeFeature
from suffuse.features.embeddings import EMBEDDING, SPECTRAL
from suffuse.features.examples import Discriminant, ExampleWalks, LikenessFeature, Result
from suffuse.features.feature import Feature, all_columns, all_inputs
from suffuse.features.walks import DIFFUSION
from suffuse.learn.methods.method import Fit, Method
from suffuse.learn.stack.plan import (
    WIDEST_EMBEDDING,
    can_embed,
    finding_steps,
    most_left_out_singly,
    smoothings_for,
)
from suffuse.learn.stack.regressions import Regressed
from suffuse.learn.stack.sources import PRIOR, Degrees, Evidence, Predicted, Prior, Stack, Walked
from suffuse.learn.stack.weighing import Signals

QUERY = "query"
_FEEDBACK, _NODES_FOR_EACH, _ROUNDS = (5, 100), 50, 2  # The best matches of a query refine it (Rocchio).
LEAST_EXAMPLES = 5  # Fewer cannot teach a mix, or measure one.
_SMOOTHINGS = {
    OWN: "own attributes",
    HOP: "neighbours' attributes",
    NEAR: "near attributes",
    FAR: "far attributes",
}
# The fixed mix, in standard deviations. Communities would have a heavier ridge and disease genes a lighter one.
_START = {
    DIFFUSION: 0.3,
    EMBEDDING: 0.35,
    SPECTRAL: 0.35,
    "near attributes": 0.3,
    "far attributes": 0.8,
    QUERY: 1.0,
}
_RIDGE = 50.0
_OTHERS = 3000  # More random nodes change no weight.


@dataclass(frozen=True, eq=False)
class Ranking:
    """What one set taught."""

    stack: Stack
    held_out_ranks: (
        Floats  # the place that each example would have among the other nodes; empty if there are few
    )
    degree_ranks: Floats  # the same, by degree alone


def _logits(data: Dataset, stack: Stack, columns: dict[str, NodeColumns]) -> tuple[Floats, Mask]:
    """Score the wanted nodes but the examples, with NaN where nothing speaks. Also mark the missed examples."""
    logits = data.walk.map_rows(stack.scores, columns, 1)[:, 0]
    missed = logits[data.target.rows] == 0
    logits[(logits == 0) | ~data.is_wanted(np.arange(len(logits)))] = np.nan
    logits[data.target.rows] = np.nan
    return logits, missed


def _places(values: Floats, others: Floats) -> Floats:
    """Count from 1, and from the top. A tie gets the middle of its run."""
    return 1 + len(others) * (1 - rank_shares(values, np.sort(others)))


def _weigh(
    evidence: list[Evidence], features: tuple[Feature, ...], truth: Mask, loss: Loss
) -> tuple[Stack, Floats]:
    """Fit the weights of standardised signals, the last of which is the constant. Also score the examples."""
    signals = Signals(evidence, 1.0 * truth[:, None], loss)
    even = np.where(truth, 1 / max(1, truth.sum()), 1 / max(1, (~truth).sum()))
    even /= even.sum() or 1
    values = signals.values[:-1, :, 0]
    centre = values @ even
    spread = np.sqrt((values - centre[:, None]) ** 2 @ even) + 1e-3 * np.abs(centre) + 1e-9
    values[:] = (values - centre[:, None]) / spread[:, None]
    weights: Floats = np.array([_START.get(name, 0.0) for name in signals.names])
    left_out: Floats = np.empty(0)
    if truth.sum() >= LEAST_EXAMPLES and not truth.all():
        weights, by_row = signals.fit(
            np.ones(len(weights), bool), weights, np.where(signals.of(PRIOR), 1e-3, _RIDGE)
        )
        left_out = signals.totals(by_row)[truth, 0]
    slopes = weights[:-1] / spread
    plain = np.append(slopes, weights[-1] - slopes @ centre)
    sources = tuple(each.source for each in evidence)
    sizes = {each.name: float(np.linalg.norm(weights[signals.of(each.name)])) for each in sources[:-1]}
    influence = {name: size / sum(sizes.values()) for name, size in sizes.items() if size}
    by_source = {each.name: plain[None, signals.of(each.name)] for each in sources}
    return Stack(features, sources, by_source, influence, 1.0, loss), left_out


def _towards_query(query: Floats, inputs: Rows) -> Regressed:
    """Make a source of the likeness to a query's vector, at a node and round it."""
    names = OWN, FAR if FAR in inputs else HOP
    near = inputs[names[0]] + inputs[names[1]]
    direction = query = unit_rows(query)
    count = int(np.clip(len(near) // _NODES_FOR_EACH, *_FEEDBACK))
    for _ in range(_ROUNDS):
        best = near[np.argsort(-(near @ direction[0]))[:count]]
        direction = query + unit_rows(best.mean(axis=0, keepdims=True) - near.mean(axis=0))
    return Regressed(QUERY, dict.fromkeys(names, 1.0), Ridge(np.tile(direction, 2).T, np.zeros(1)))


class _SetFitter:
    """Holds what all sets share."""

    def __init__(self, data: Dataset, query: str | None, *, learns: bool, quick: bool) -> None:
        self._wanted = np.flatnonzero(data.is_wanted(np.arange(data.walk.n_nodes)))
        self._others = self._wanted[
            data.random().choice(len(self._wanted), min(_OTHERS, len(self._wanted)), replace=False)
        ]
        self.walks = ExampleWalks.of_length(finding_steps(data.walk, quick))
        self._features: tuple[Feature, ...] = (self.walks, DegreeFeature.fit(data))
        embeddings = (SPECTRAL, EMBEDDING) if learns and not quick and can_embed(data) else ()
        self._likeness = LikenessFeature(embeddings, WIDEST_EMBEDDING)
        self._likeness.discriminants(data)
        self._of_attributes: dict[str, Discriminant] = {}
        self._of_query: list[Regressed] = []
        if names := tuple(name for name in smoothings_for(data, quick) if name in _SMOOTHINGS):
            self._features += (feature := AttributeFeature.fit(data, names),)
            rows = {name: block[:, :count] for name, (block, count) in feature.columns(data).items()}
            inputs = feature.inputs(rows)
            self._of_attributes = {name: Discriminant(each) for name, each in inputs.items()}
            if query is not None:
                self._of_query = [_towards_query(feature.encoding.of_phrases([query]), inputs)]

    def fit(self, _: int, data: Dataset) -> tuple[Ranking, Floats]:
        examples, loss = data.target.rows, data.target.loss()
        embedded = self._likeness.names if len(examples) >= LEAST_EXAMPLES else ()
        features = (*self._features, self._likeness) if embedded else self._features
        columns = all_columns(features, data)
        known = examples if len(examples) > 1 else examples[:0]  # A lone example has no evidence from others.
        rows = np.append(known, np.setdiff1d(self._others, examples))
        inputs = all_inputs(features, gather_rows(data.walk, columns, rows))
        plain = [*map(Walked, self.walks.names), *map(Predicted, embedded), Degrees(DEGREES)]
        plain = [*(plain if len(examples) else ()), *self._of_query, Prior(PRIOR)]
        evidence = [Evidence(each, each.signals(inputs, loss)) for each in plain]
        for name, discriminant in self._of_attributes.items() if len(examples) else ():
            source = Regressed(_SMOOTHINGS[name], {name: 1.0}, discriminant.towards(examples))
            signals = source.signals(inputs, loss)
            signals[0][: len(known), 0] = discriminant.left_out(known)
            evidence.insert(-1, Evidence(source, signals))
        stack, left_out = _weigh(evidence, features, np.arange(len(rows)) < len(known), loss)
        logits, missed = _logits(data, stack, columns)
        ranks = np.where(missed[: len(left_out)], np.inf, _places(left_out, logits[~np.isnan(logits)]))
        degrees, others = data.operator.degrees, np.setdiff1d(self._wanted, examples, assume_unique=True)
        return Ranking(stack, ranks, _places(degrees[examples[: len(left_out)]], degrees[others])), logits


def for_each_set(
    work: Callable[[int, Dataset], Result], walks: Feature, data: Dataset, sets: Sequence[Ints]
) -> list[Result]:
    assert isinstance(walks, ExampleWalks)
    with serial_blas():
        return walks.map_sets(work, data, sets, most_left_out_singly(data.walk, walks.mixes.shape[1]))


def apply_rankings(data: Dataset, sets: Sequence[Ints], rankings: Sequence[Ranking]) -> list[Floats]:
    """Score the nodes for each set, with the weights that it taught."""

    def apply(at: int, own: Dataset) -> Floats:
        return _logits(own, rankings[at].stack, rankings[at].stack.columns(own))[0]

    for feature in dict.fromkeys(each for ranking in rankings for each in ranking.stack.features[1:]):
        feature.columns(data.with_target(Positives.at(sets[0])))  # What the sets share is worked out once.
    return for_each_set(apply, rankings[0].stack.features[0], data, sets)


@dataclass(frozen=True)
class Finder(Method):
    quick: bool | None = None
    named_sets: bool | None = None
    query: str | None = None

    name = "find"
    reads_attributes = tiled = True

    def fit_sets(self, data: Dataset, sets: Sequence[Ints]) -> list[tuple[Ranking, Floats]]:
        """Give each set's ranking and its log odds at every node. No set's result depends on the others."""
        with serial_blas():
            fitter = _SetFitter(
                data, self.query, learns=max(map(len, sets)) >= LEAST_EXAMPLES, quick=bool(self.quick)
            )
        return for_each_set(fitter.fit, fitter.walks, data, sets)

    def fit(self, data: Dataset) -> Fit:
        ranking, logits = self.fit_sets(data, [data.target.rows])[0]
        return Fit(np.nan_to_num(logits)[:, None], stack=ranking.stack)
