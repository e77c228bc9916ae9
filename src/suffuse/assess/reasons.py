"""Why nodes rank high for a class, in plain words. A reason is an input without which the model would think less so."""

from collections.abc import Iterable, Iterator
from functools import cached_property, partial
from typing import NamedTuple, Protocol

import numpy as np

from suffuse.assess.influence import Counterfactuals, Effect
from suffuse.assess.ordinary import Words
from suffuse.dataset.dataset import Dataset
from suffuse.engine.adjacency import Adjacency
from suffuse.engine.arrays import Floats, Ints, evenly
from suffuse.engine.rows import Rows
from suffuse.engine.search import hop_distances
from suffuse.engine.threads import row_chunks, serial_blas
from suffuse.engine.walk import gather_rows
from suffuse.errors import counted, spelled_number
from suffuse.features.attributes import AttributeFeature
from suffuse.features.degrees import BENDS, DEGREE, DEGREES
from suffuse.features.feature import all_inputs
from suffuse.learn.stack.sources import Stack, situations

REASONS, LINKED = 3, 3  # for each node
_LEAST_EFFECT = 0.02  # in log odds
_NODES_AT_ONCE, _SAMPLED, _MOST_STEPS = 100, 2000, 500


class LogOdds(Protocol):
    """A fitted model's log odds of one class, as far as reasons need them."""

    @property
    def attributes(self) -> AttributeFeature | None: ...

    def of_graph(self, nodes: Ints) -> tuple[Floats, Floats]:
        """How far they fall if the nearness of known nodes is made ordinary; and if the degrees are."""

    def of_attributes(self, nodes: Ints, changes: Counterfactuals) -> list[list[Effect]]: ...


class StackLogOdds:
    """The log odds of a class: against one rival, or else against all the others."""

    def __init__(self, stack: Stack, data: Dataset) -> None:
        self.stack = stack
        self._data = data
        self._columns = stack.columns(data)
        self.attributes = next((each for each in stack.features if isinstance(each, AttributeFeature)), None)
        self.code, self.rival = 0, -1

    def rows(self, nodes: Ints) -> Rows:
        return gather_rows(self._data.walk, self._columns, nodes)

    @cached_property
    def typical(self) -> Rows:
        """The mean of each input, as one row."""
        wanted = self._data.wanted
        sample = (
            evenly(self._data.walk.n_nodes, _SAMPLED)
            if wanted is None
            else wanted[evenly(len(wanted), _SAMPLED)]
        )
        return {
            name: each.mean(axis=0, keepdims=True)
            for name, each in all_inputs(self.stack.features, self.rows(sample)).items()
        }

    def _logits(self, inputs: Rows, situation: Ints) -> Floats:
        totals = self.stack.sum_of_sources(inputs, situation) + np.zeros((len(situation), 1))
        if totals.shape[1] == 1:
            return totals[:, 0]
        rivals = np.delete(totals, self.code, axis=1) if self.rival < 0 else totals[:, [self.rival]]
        return totals[:, self.code] - np.logaddexp.reduce(rivals, axis=1)

    def of_graph(self, nodes: Ints) -> tuple[Floats, Floats]:
        rows = self.rows(nodes)
        inputs = all_inputs(self.stack.features, rows)
        situation = situations(rows)
        degrees = {DEGREE, DEGREES, BENDS} & inputs.keys()
        nearness = inputs.keys() - degrees - set(() if self.attributes is None else self.attributes.names)
        changed = (
            inputs | {name: np.repeat(self.typical[name], len(nodes), axis=0) for name in names}
            for names in (nearness, degrees)
        )
        near, by_degree = (
            self._logits(inputs, situation) - self._logits(each, situation) for each in changed
        )
        return near, by_degree

    def by_source(self, nodes: Ints) -> dict[str, Floats]:
        """What each source on the graph alone adds to the first column, beside what it gives a typical node."""
        rows = self.rows(nodes)
        inputs, situation = all_inputs(self.stack.features, rows), situations(rows)
        return {
            each.name: (
                self.stack.totals(each, inputs, situation) - self.stack.totals(each, self.typical, situation)
            )[:, 0]
            for each in self.stack.sources
            if each.reads and not each.reads_attributes
        }

    def of_attributes(self, nodes: Ints, changes: Counterfactuals) -> list[list[Effect]]:
        situation = situations(rows := self.rows(nodes))
        return changes.effects(
            nodes,
            rows,
            lambda changed, at: self._logits(all_inputs(self.stack.features, changed), situation[at]),
        )


class WalkLogOdds:
    """For a method that has only the walk to go by."""

    attributes = None

    def of_graph(self, nodes: Ints) -> tuple[Floats, Floats]:
        return np.ones(len(nodes)), np.zeros(len(nodes))

    def of_attributes(self, nodes: Ints, changes: Counterfactuals) -> list[list[Effect]]:
        return [[] for _ in nodes]


def neighbours_of(adjacency: Adjacency, row: int) -> Ints:
    return adjacency.indices[adjacency.indptr[row] : adjacency.indptr[row + 1]]


class Link(NamedTuple):
    example: int
    path: tuple[int, ...]  # the nodes that lie between the listed one and it, in order


class Reason(NamedTuple):
    size: float  # in log odds
    words: Words


class Entry(NamedTuple):
    reasons: list[Reason]
    links: list[Link]


class Called(NamedTuple):
    """What sentences call the known members of the listed class."""

    one: str
    several: str
    title: str  # before a member's id

    @classmethod
    def of_class(cls, label: object) -> "Called":
        name = str(label) if str(label)[:1].isalpha() else f"“{label}”"
        return cls(f"known to be {name}", f"known to be {name}", f"Known {name}")

    def are(self, count: int) -> str:
        return f"is {self.one}" if count == 1 else f"are {self.several}"


EXAMPLES = Called("a known example", "known examples", "Known example")


def strongest(effects: Iterable[Effect]) -> list[Reason]:
    ranked = sorted((each for each in effects if each.size > _LEAST_EFFECT), key=lambda each: -each.size)
    said: dict[str, Reason] = {}
    for each in ranked:
        if len(said) < REASONS and (words := each.words()):
            said.setdefault(words.text, Reason(each.size, words))
    return list(said.values())


class Reasoner:
    """`examples` are the known rows of the class."""

    def __init__(self, data: Dataset, log_odds: LogOdds, examples: Ints, called: Called) -> None:
        self._adjacency = data.operator.adjacency
        self._log_odds = log_odds
        self._examples = examples
        self._called = called
        self._changes = None if log_odds.attributes is None else Counterfactuals(log_odds.attributes, data)
        self._is_example = np.bincount(examples, minlength=data.walk.n_nodes) > 0
        counts = np.diff(self._adjacency.indptr)
        self._counts = counts
        self._usual_count = float(np.median(counts if data.wanted is None else counts[data.wanted]))

    @cached_property
    def _hops(self) -> Ints:
        return hop_distances(self._adjacency.indptr, self._adjacency.indices, self._examples)

    def _nearest(self, row: int) -> Link:
        path = [row]
        while self._hops[path[-1]]:
            neighbours = neighbours_of(self._adjacency, path[-1])
            path.append(int(neighbours[self._hops[neighbours].argmin()]))
        return Link(path[-1], tuple(path[1:-1]))

    def _links(self, row: int) -> tuple[list[Link], int, int]:
        """Find the examples that a short walk from the row reaches most, and count those one and two edges away."""
        neighbours = neighbours_of(self._adjacency, row)
        degrees = self._adjacency.degrees
        reach = dict[int, tuple[float, tuple[int, ...]]]()
        for via in neighbours[np.argsort(degrees[neighbours], kind="stable")[:_MOST_STEPS]].tolist():
            further = neighbours_of(self._adjacency, via)
            for example in further[self._is_example[further]].tolist():
                mass, path = reach.get(example, (0.0, (via,)))
                reach[example] = (mass + 0.5 / len(further), path)
        direct = neighbours[self._is_example[neighbours]].tolist()
        reach |= {each: (1e6 + reach.get(each, (0.0,))[0], ()) for each in direct}
        links = [
            Link(each, reach[each][1])
            for each in sorted(reach, key=lambda each: (-reach[each][0], each))[:LINKED]
        ]
        if not links and self._hops[row] > 0:
            links = [self._nearest(row)]
        return links, len(direct), len(reach) - len(direct)

    def _nearness_words(self, row: int, direct: int, further: int, links: list[Link]) -> Words | None:
        called, count = self._called, self._counts[row]
        if direct:
            whose = "its only neighbour" if count == 1 else f"{direct:,} of its {count:,} neighbours"
            text = f"{whose} {called.are(direct)}"
        elif further:
            text = f"it shares a neighbour with {counted(further, 'node')} that {called.are(further)}"
        else:
            text = f"its part of the graph is like that of the nodes that {called.are(2)}"
        return Words(text, of_neighbours=True) if links else None

    def _degree_words(self, row: int) -> Words | None:
        count, usual = self._counts[row], self._usual_count
        if usual / 1.5 <= count <= 1.5 * usual:
            return None
        return Words(f"it has {counted(count, 'neighbour')} (usually {spelled_number(usual)})")

    def _entries(self, nodes: Ints) -> Iterator[Entry]:
        of_attributes = (
            self._log_odds.of_attributes(nodes, self._changes) if self._changes else [[] for _ in nodes]
        )
        for row, effects, near, by_degree in zip(
            nodes.tolist(), of_attributes, *self._log_odds.of_graph(nodes), strict=True
        ):
            links, direct, further = self._links(row)
            of_graph = (
                Effect(near, partial(self._nearness_words, row, direct, further, links)),
                Effect(by_degree, partial(self._degree_words, row)),
            )
            yield Entry(strongest([*effects, *of_graph]), links)

    def entries(self, nodes: Ints) -> list[Entry]:
        with serial_blas():
            return [
                each for span in row_chunks(len(nodes), _NODES_AT_ONCE) for each in self._entries(nodes[span])
            ]
