"""What a model would say of a node if one input were ordinary: at the node itself, or at its neighbours."""

from collections.abc import Callable, Iterator
from functools import partial
from itertools import pairwise
from typing import NamedTuple

import numpy as np
import polars as pl
import scipy.sparse as sp

from suffuse.assess.ordinary import Ordinary, Words
from suffuse.dataset.dataset import Dataset
from suffuse.engine.arrays import Floats, Ints, evenly
from suffuse.engine.rows import Rows
from suffuse.features.attributes import DAMPINGS, HOP, OWN, SECOND_HOP, AttributeFeature
from suffuse.features.encoders import Encoder, Input
from suffuse.read.node_table import NodeTable

_MOST_NEIGHBOURS = 40  # They stand for all of a hub's.
_SAMPLED = 4096  # nodes; they show what is ordinary
_MOST_TRIED = (
    24  # inputs, and words of a text, at a node and again round it: those furthest from the ordinary
)
_WORDS_NAMED, _A_NEIGHBOURS = 3, "a neighbour's"

# from changed rows of the features, and the position of the node that each is of
Logits = Callable[[Rows, Ints], Floats]


class Effect(NamedTuple):
    size: float  # how far the log odds fall when the input is made ordinary
    words: Callable[
        [], Words | None
    ]  # None, where the input turns out to be ordinary; they take time to find


class _Trial(NamedTuple):
    input: Input
    is_own: bool
    features: Ints
    amounts: Floats


class Counterfactuals:
    def __init__(self, feature: AttributeFeature, data: Dataset) -> None:
        assert data.nodes is not None
        self._encoding, self._data, self._nodes = feature.encoding, data, data.nodes
        usual = data.nodes if data.wanted is None else data.nodes.take(data.wanted)
        self._ordinary = Ordinary(
            feature.encoding, usual.sample(_SAMPLED) if usual.described.any() else usual, data.summaries
        )

    def _neighbours(self, row: int) -> tuple[Ints, Floats]:
        """With the share of the node's edge weight that goes to each."""
        adjacency = self._data.operator.adjacency
        entries = np.arange(*adjacency.indptr[row : row + 2])
        entries = entries[evenly(len(entries), _MOST_NEIGHBOURS)]
        weights = np.ones(len(entries)) if adjacency.weights is None else adjacency.weights[entries]
        return adjacency.indices[entries], weights / (weights.sum() or 1)

    def _responses(self, row: int, neighbours: Ints, shares: Floats) -> dict[str, tuple[float, float]]:
        """How each smoothing follows the node's own vector and its neighbours' mean, by paths of up to two edges."""
        degrees = self._data.operator.degrees
        inward = 1 / np.sqrt(1 + degrees[row]), shares @ (1 / np.sqrt(1 + degrees[neighbours]))
        returning = shares @ (shares * degrees[row] / degrees[neighbours]).clip(max=1)
        responses = {OWN: (1.0, 0.0), HOP: (0.0, 1.0), SECOND_HOP: (returning, 0.0)}
        for name, damping in DAMPINGS.items():
            staying = (1 - damping) / (1 - damping**2 * returning)
            responses[name] = (staying * inward[0], staying * damping * inward[1])
        return responses

    def _trials(self, departures: Floats, *, is_own: bool) -> list[_Trial]:
        """Each word of a text is tried alone."""
        plain, words = [], []
        for each in self._ordinary.inputs:
            features = each.features[departures[each.features] != 0]
            if each.terms_of is not None:
                features = features[
                    np.argsort(-np.abs(departures[features]), kind="stable")[: 2 * _MOST_TRIED]
                ]
                words += [_Trial(each, is_own, one, departures[one]) for one in features[:, None]]
            elif len(features):
                plain.append(_Trial(each, is_own, features, departures[features]))
        return sorted(plain, key=lambda each: -each.amounts @ each.amounts)[:_MOST_TRIED] + words

    def _moves(self, trials: list[_Trial]) -> Floats:
        """Of a node's vector, for each trial."""
        features = np.concatenate([each.features for each in trials])
        starts = np.cumsum([0, *(len(each.features) for each in trials)])
        amounts = sp.csr_array(
            (np.concatenate([each.amounts for each in trials]), features, starts),
            shape=(len(trials), len(self._ordinary.names)),
        ).tocsc()
        ends = np.cumsum([0, *(len(each) - 1 for each in self._encoding.moments)])
        return self._encoding.combined([amounts[:, start:stop] for start, stop in pairwise(ends)])

    def _of_words(self, trials: list[_Trial], sizes: Floats) -> Iterator[Effect]:
        """The words of one text that speak for the class are one effect, and those against it another."""
        groups: dict[tuple[Encoder | None, bool, float], list[int]] = {}
        for at, trial in enumerate(trials):
            groups.setdefault((trial.input.terms_of, trial.is_own, np.sign(sizes[at])), []).append(at)
        for (encoder, is_own, _), own in groups.items():
            assert encoder is not None
            ranked = sorted(own, key=lambda at: -abs(sizes[at]))[:_WORDS_NAMED]
            leading = [at for at in ranked if abs(sizes[at]) >= abs(sizes[ranked[0]]) / _WORDS_NAMED]
            phrase = encoder.phrase([trials[at].features[0] - trials[at].input.features[0] for at in leading])
            text = phrase if is_own else f"among its neighbours, {phrase}"
            yield Effect(float(sizes[own].sum()), partial(Words, text, of_neighbours=not is_own))

    def _words_for(
        self, trial: _Trial, table: NodeTable, own: slice, gain: Callable[[Floats], Floats]
    ) -> Words | None:
        """`gain` gives the log odds, signed as the trial's effect is, with some departures in the place of its own."""
        rows = table.take(slice(own.start, own.start + 1) if trial.is_own else slice(own.start + 1, own.stop))
        if (encoder := trial.input.quoted_by) is None:
            return self._ordinary.words(trial.input, rows, is_own=trial.is_own)
        if not (passages := encoder.passages(rows.columns[encoder.column].values)):
            return None
        others = (
            trial.amounts - encoder.features(pl.Series(passages))[:, trial.features - trial.input.features[0]]
        )
        best = gain(self._moves([trial._replace(amounts=each) for each in others])).argmax()
        text = f"{'its' if trial.is_own else _A_NEIGHBOURS} {encoder.column} says “{passages[best]}”"
        return Words(text, of_neighbours=not trial.is_own)

    def effects(self, nodes: Ints, rows: Rows, logits: Logits) -> list[list[Effect]]:
        """For each of a few nodes, whose `rows` of the features are given."""
        around = [self._neighbours(row) for row in nodes]
        table = self._nodes.take(
            np.concatenate([np.append(row, own) for row, (own, _) in zip(nodes, around, strict=True)])
        )
        starts = np.cumsum([0, *(1 + len(own) for own, _ in around)])
        features = sp.hstack([sp.csr_array(each) for each in self._encoding.features(table)], "csr")
        trials, owners, responses = list[_Trial](), list[int](), []
        for at, (start, stop) in enumerate(pairwise(starts)):
            mixes = (
                np.array([np.eye(1, stop - start)[0], np.append(0, around[at][1])])
                * table.described[start:stop]
            )
            own, mean = mixes @ features[start:stop] - mixes.sum(axis=1, keepdims=True) * [
                self._ordinary.features,
                self._ordinary.means,
            ]
            found = self._trials(own, is_own=True) + self._trials(mean, is_own=False)
            trials, owners = trials + found, owners + [at] * len(found)
            responses.append(self._responses(nodes[at], *around[at]))
        if not trials:
            return [[] for _ in nodes]
        places = np.array(owners)

        def moved(tried: Ints, moves: Floats) -> Floats:
            changed = {name: each[places[tried]] for name, each in rows.items()}
            for name in responses[0].keys() & changed.keys():
                factors = [responses[owners[at]][name][not trials[at].is_own] for at in tried]
                changed[name] -= np.array(factors, np.float32)[:, None] * moves
            return logits(changed, places[tried])

        def gain(at: int, moves: Floats) -> Floats:
            return np.sign(sizes[at]) * moved(np.full(len(moves), at), moves)

        sizes = logits(rows, np.arange(len(nodes)))[places] - moved(
            np.arange(len(trials)), self._moves(trials)
        )
        effects = []
        for at, (start, stop) in enumerate(pairwise(starts)):
            own_trials = np.flatnonzero(places == at)
            plain, words = (
                [each for each in own_trials if bool(trials[each].input.terms_of) == wanted]
                for wanted in (False, True)
            )
            effects.append(
                [
                    Effect(
                        float(sizes[each]),
                        partial(
                            self._words_for, trials[each], table, slice(start, stop), partial(gain, int(each))
                        ),
                    )
                    for each in plain
                ]
            )
            effects[-1] += self._of_words([trials[each] for each in words], sizes[words])
        return effects
