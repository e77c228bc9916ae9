"""A mix of evidence that sets the examples apart from random other nodes.

It is a logistic regression that starts from a fixed mix, and is held near it by a heavy ridge. No example's evidence
comes from itself, so the examples' scores are those that unknown members of the set would get.
"""

from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np

from suffuse.assess.influence import Counterfactuals, Effect
from suffuse.dataset.dataset import Dataset
from suffuse.engine.arrays import Floats, Ints, Mask, nonzero_rows, rank_shares
from suffuse.engine.logistic import fit_softmax
from suffuse.engine.rows import Rows
from suffuse.engine.threads import row_chunks, run_tasks, serial_blas
from suffuse.features.attributes import FAR, HOP, NEAR, OWN, AttributeFeature
from suffuse.features.degrees import DEGREES, DegreeFeature
from suffuse.features.embeddings import EMBEDDING, EXACT_EMBEDDING, SPECTRAL, embedding
from suffuse.learn.plan import WIDEST_EMBEDDING, can_embed, smoothings_for
from suffuse.tasks.find_walks import MIXES, SEEDINGS, walk_sets

_SURVEYED_NODES = 2**15  # enough for a covariance
# Of the typical variance. A few examples cannot support a fuller whitening: see `find.py accuracy`.
_SHRINKAGE = 10.0
LEAST_EXAMPLES = 5  # Fewer cannot teach a mix, or measure one.
_SMOOTHINGS = {
    OWN: "own attributes",
    HOP: "neighbours' attributes",
    NEAR: "near attributes",
    FAR: "far attributes",
}
# The fixed mix, in standard deviations; the ridge; and the other nodes' weight against the examples'. Communities
# would have a heavier ridge and disease genes a lighter one: see `find.py accuracy`.
_FIXED_WALK = "long pagerank"
_START = {_FIXED_WALK: 0.3, EMBEDDING: 0.35, SPECTRAL: 0.35, "near attributes": 0.3, "far attributes": 0.8}
_RIDGE, _OTHERS_WEIGHT = 50.0, 3.0
# under each mix's logarithm; a short walk often misses a member
_FLOORS = np.array([1, 1, 0.05, 0.05], np.float32)
_OTHERS = 3000  # More random nodes change no weight.
_ROWS_AT_ONCE = 2**15  # They stay in the cache.


class Discriminant:
    """Fisher's, between the examples and all nodes. The covariance is that of all nodes, so sets share it."""

    def __init__(self, vectors: Floats) -> None:
        self._vectors = vectors
        sample = self._at(slice(None, None, 1 + len(self._vectors) // _SURVEYED_NODES))
        self._centre = sample.mean(axis=0)
        covariance = (sample - self._centre).T @ (sample - self._centre) / len(sample)
        typical = (covariance**2).sum() / (covariance.trace() or 1) or 1
        self._precision = np.linalg.inv(covariance + _SHRINKAGE * typical * np.eye(len(covariance)))

    def _at(self, rows: Ints | slice) -> Floats:
        return self._vectors[rows].astype(np.float64)

    def direction(self, examples: Ints) -> Floats:
        return self._precision @ (self._at(examples).mean(axis=0) - self._centre)

    def scores(self, examples: Ints) -> Floats:
        """At every node. An example's comes from the others."""
        own = self._at(examples) - self._centre
        direction = self.direction(examples)
        found = self._vectors @ direction.astype(self._vectors.dtype) - np.float32(self._centre @ direction)
        found[examples] = ((own.sum(axis=0) - own) @ self._precision * own).sum(axis=1) / max(1, len(own) - 1)
        return found


@dataclass(frozen=True)
class MixLogOdds:
    data: Dataset
    attributes: AttributeFeature | None
    names: list[str]  # the source of each feature
    # nodes by features: the log odds that each adds to those of a typical node
    parts: Callable[[Ints], Floats]
    directions: dict[str, Floats]  # by smoothing of the attributes: the log odds for each unit of its vector

    def by_source(self, nodes: Ints) -> dict[str, Floats]:
        """Of the sources that do not read the attributes."""
        parts, names = self.parts(nodes), np.array(self.names)
        return {
            name: parts[:, names == name].sum(axis=1)
            for name in self.names
            if name not in _SMOOTHINGS.values()
        }

    def of_graph(self, nodes: Ints) -> tuple[Floats, Floats]:
        found = self.by_source(nodes)
        by_degree = found.pop(DEGREES)
        return np.sum(list(found.values()), axis=0), by_degree

    def _logits(self, rows: Rows, _: Ints) -> Floats:
        assert self.attributes is not None
        return np.sum(
            [each @ self.directions[name] for name, each in self.attributes.inputs(rows).items()], axis=0
        )

    def of_attributes(self, nodes: Ints, changes: Counterfactuals) -> list[list[Effect]]:
        assert self.attributes is not None
        return changes.effects(nodes, self.attributes.at(self.data, nodes), self._logits)


@dataclass(frozen=True)
class Ranked:
    logits: Floats  # at every node; NaN at the examples, and where nothing speaks for a node
    influence: dict[str, float]  # each source's share of the weight
    held_out_ranks: (
        Floats  # the place that each example would have among the other nodes; empty if there are few
    )
    degree_ranks: Floats  # the same, by degree alone


class _Evidence(NamedTuple):
    """Of one set: columns, with a value for each node."""

    names: list[str]
    walks: Floats
    discriminants: list[Floats]


def _places(values: Floats, others: Floats) -> Floats:
    """Counting from 1, and from the top. A tie gets the middle of its run."""
    return 1 + len(others) * (1 - rank_shares(values, np.sort(others)))


class Ranker:
    """Holds what all sets share."""

    def __init__(self, data: Dataset, *, learns: bool, quick: bool) -> None:
        self._quick = quick
        self._walk = walk = data.operator
        self._wanted = data.is_wanted(np.arange(walk.n_nodes))
        candidates = np.flatnonzero(self._wanted)
        self._others = candidates[
            data.random().choice(len(candidates), min(_OTHERS, len(candidates)), replace=False)
        ]
        self._degree_feature = DegreeFeature.fit(data)
        self._degrees = self._degree_feature.columns(data)
        self._data = data
        self.attributes: AttributeFeature | None = None
        self._discriminants = {}
        self._described = np.zeros(walk.n_nodes, bool)
        for name in (SPECTRAL, EMBEDDING) if learns and not quick and can_embed(data) else ():
            whole, own = embedding(data, EXACT_EMBEDDING if name == EMBEDDING else name, WIDEST_EMBEDDING)
            self._discriminants[name] = Discriminant(whole.block[:, own])
        if names := tuple(name for name in smoothings_for(data, quick) if name in _SMOOTHINGS):
            self.attributes = feature = AttributeFeature.fit(data, names)
            rows = {name: block[:, :count] for name, (block, count) in feature.columns(data).items()}
            self._discriminants |= {
                _SMOOTHINGS[name]: Discriminant(each) for name, each in feature.inputs(rows).items()
            }
            self._described = nonzero_rows(rows[OWN]) | nonzero_rows(rows[names[-1]])

    @classmethod
    def for_sets(cls, data: Dataset, sets: Sequence[Ints], *, quick: bool) -> "Ranker":
        return cls(data, learns=any(len(each) >= LEAST_EXAMPLES for each in sets), quick=quick)

    def _features(self, evidence: _Evidence, rows: Ints | slice) -> Floats:
        walks = np.log(evidence.walks[:, :, rows] + _FLOORS[:, None, None])
        bends = self._degree_feature.inputs(
            {name: block[rows] for name, (block, _) in self._degrees.items()}
        ).values()
        return np.vstack(
            [*walks, *(each[rows] for each in evidence.discriminants), *(each.T for each in bends)]
        )

    def _learn(self, evidence: _Evidence, examples: Ints) -> tuple[Floats, Floats, Floats]:
        """The weights of the raw features and then an intercept; the standardised weights; and the examples' logits,
        each without itself."""
        others = np.setdiff1d(self._others, examples)
        known = examples if len(examples) > 1 else examples[:0]  # A lone example has no evidence from others.
        features = self._features(evidence, np.append(known, others)).astype(np.float64)
        positive = np.arange(features.shape[1]) < len(known)
        even = np.where(positive, 1 / max(1, len(known)), 1 / max(1, len(others)))
        even /= even.sum() or 1
        centre = features @ even
        spread = np.sqrt((features - centre[:, None]) ** 2 @ even) + 1e-3 * np.abs(centre) + 1e-9
        design = np.vstack([(features - centre[:, None]) / spread[:, None], np.ones(len(positive))])
        weights = np.array([*(_START.get(name, 0.0) for name in evidence.names), 0.0])
        left_out = np.empty(0)
        if len(examples) < LEAST_EXAMPLES or not len(others):
            weights[:-1] *= [name not in (EMBEDDING, SPECTRAL) for name in evidence.names]
        else:
            counts = np.column_stack([positive, ~positive * _OTHERS_WEIGHT * len(known) / len(others)])
            ridge = np.append(np.full(len(features), _RIDGE), 1e-3)
            fit = fit_softmax(np.stack([design, np.zeros(design.shape)], axis=2), counts, weights, ridge)
            weights = fit.weights
            left_out = (fit.left_out[positive] * design.T[positive]).sum(axis=1)
        slopes = weights[:-1] / spread
        return np.append(slopes, weights[-1] - slopes @ centre), weights[:-1], left_out

    def _spoken_for(self, evidence: _Evidence) -> Mask:
        return (evidence.walks[-1, 0] > 0) | self._described

    def _evidence(self, examples: Ints, walks: Floats) -> _Evidence:
        names = [mix + seeding for mix in MIXES for seeding in SEEDINGS] + list(self._discriminants)
        evidence = _Evidence(names, walks, [each.scores(examples) for each in self._discriminants.values()])
        names += [DEGREES] * (len(self._features(evidence, slice(1))) - len(names))
        return evidence

    def log_odds(self, examples: Ints) -> "MixLogOdds":
        evidence = self._evidence(examples, next(walk_sets(self._walk, [examples], quick=self._quick))[0])
        slopes = self._learn(evidence, examples)[0][:-1]
        typical = self._features(evidence, self._others).mean(axis=1)
        directions = {
            name: slopes[evidence.names.index(called)] * self._discriminants[called].direction(examples)
            for name, called in _SMOOTHINGS.items()
            if called in self._discriminants
        }

        def parts(rows: Ints) -> Floats:
            return slopes * (self._features(evidence, rows).T - typical)

        return MixLogOdds(self._data, self.attributes, evidence.names, parts, directions)

    def _rank(self, examples: Ints, walks: Floats) -> Ranked:
        names = (evidence := self._evidence(examples, walks)).names
        weights, standardised, left_out = self._learn(evidence, examples)
        slopes = weights[:-1].astype(np.float32)
        intercept = np.float32(weights[-1])
        spans = row_chunks(self._walk.n_nodes, _ROWS_AT_ONCE)
        logits = np.concatenate(
            run_tasks(lambda rows: slopes @ self._features(evidence, rows) + intercept, spans)
        )
        logits[~self._spoken_for(evidence)] = np.nan
        missed = np.isnan(logits[examples])[: len(left_out)]
        logits[examples] = np.nan
        logits[~self._wanted] = np.nan
        degrees = self._walk.degrees
        sizes = {
            name: float(np.linalg.norm(standardised[np.array(names) == name]))
            for name in dict.fromkeys(names)
        }
        return Ranked(
            logits,
            {name: size / sum(sizes.values()) for name, size in sizes.items() if size},
            np.where(missed, np.inf, _places(left_out, logits[~np.isnan(logits)])),
            _places(
                degrees[examples[: len(left_out)]],
                degrees[np.setdiff1d(np.flatnonzero(self._wanted), examples, assume_unique=True)],
            ),
        )

    def rank_all(self, sets: Sequence[Ints]) -> Iterator[tuple[int, Ranked]]:
        for batch in walk_sets(self._walk, sets, quick=self._quick):
            yield from zip(
                batch,
                run_tasks(lambda item: self._rank(sets[item[0]], item[1]), list(batch.items())),
                strict=True,
            )


def rank_sets(data: Dataset, sets: Sequence[Ints], *, quick: bool) -> list[Ranked]:
    """Each set has at least one example, and all of them are in an edge. No set's result depends on the others."""
    with serial_blas():
        found = dict(Ranker.for_sets(data, sets, quick=quick).rank_all(sets))
    return [found[at] for at in range(len(sets))]
