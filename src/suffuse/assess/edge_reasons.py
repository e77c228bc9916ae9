"""Why edges rank high for a class, and the other rows that bear on each.

As for nodes, a reason names inputs without which the model would think the class less likely.
"""

from collections.abc import Iterator
from functools import partial
from typing import Any, NamedTuple

import numpy as np

from suffuse.assess.edge_prediction import EdgePrediction
from suffuse.assess.influence import Effect
from suffuse.assess.ordinary import USUAL_RANKS, Words
from suffuse.assess.reasons import Called, Reason, strongest
from suffuse.engine.arrays import Floats, Ints, evenly, rank_shares
from suffuse.engine.threads import row_chunks, serial_blas
from suffuse.errors import counted, spelled_number
from suffuse.features.edge_history import MISSING
from suffuse.features.edge_inputs import Topic
from suffuse.read.table import SECONDS_A_DAY

_SAMPLED, _AT_ONCE = 2000, 100  # edges that show what is ordinary, and listed edges
# For the topics whose first input is a plain quantity.
_QUANTITIES = {
    "count": "{end} is the {side} in {value} rows",
    "usual": "as {side}, the typical {column} of {end} is {value}",
    "first": "{end} was first the {side} {value} {units} before",
    "last": "{end} was last the {side} {value} {units} before",
    "number": "{column} is {value}",
    "repeats": "{value} other rows of {end} have the same {column}",
    "pair": "{value} rows go from {first} to {second}",
    "paths": "its two ends have {value} counterparties in common",
}
_OF_ONE = {"rows go": "row goes", "rows of {end} have": "row of {end} has", "rows": "row"}
_OF_ONE |= {"counterparties": "counterparty", "days": "day", "units of": "unit of"}
# For those that are only higher or lower than usual.
_COMPARISONS = {
    "mutual": (
        "{end} deals both ways with few of its counterparties",
        "{end} deals both ways with many of its counterparties",
    ),
    "spread": (
        "as {side}, {end} keeps to nearly the same {column}",
        "as {side}, {end} varies widely in {column}",
    ),
    "excess": ("{column} is low for {end} as {side}", "{column} is high for {end} as {side}"),
    "cluster": (
        "the counterparties of {end} seldom deal with each other",
        "the counterparties of {end} deal with each other",
    ),
}
_TEMPLATES = _QUANTITIES | {kind: lower for kind, (lower, _) in _COMPARISONS.items()}


class Related(NamedTuple):
    """The other edges at the ends of a listed one; with dates, the earlier ones."""

    rows: Ints
    ends: Ints  # which of its ends each shares: 0 or 1
    sides: Ints  # and on which side of their own they have it


class EdgeReasoner:
    def __init__(self, prediction: EdgePrediction, code: int, called: Called) -> None:
        self._prediction, self._code, self._called = prediction, code, called
        self._describer, self._edges = prediction.describer, prediction.data.edges
        self._topics = self._describer.feature.topics
        self._starts = np.cumsum([0, *(each.width for each in self._topics)])
        known = prediction.labelled
        self.states = np.zeros(
            len(self._edges), np.int8
        )  # 1 for a known member, and -1 for another known edge
        self.states[known.rows] = np.where(known.indicator[:, code], 1, -1)

    def related(self, rows: Ints) -> Iterator[Related]:
        edges, is_end = self._edges, np.zeros(self._edges.graph.n_nodes, bool)
        is_end[edges.ends[0][rows]] = is_end[edges.ends[1][rows]] = True
        touching = [np.flatnonzero(is_end[each]) for each in edges.ends]
        touching = [
            own[np.argsort(each[own], kind="stable")] for own, each in zip(touching, edges.ends, strict=True)
        ]
        keys = [each[own] for own, each in zip(touching, edges.ends, strict=True)]
        for row in rows:
            parts = []
            for end, side in np.ndindex(2, 2):
                node = edges.ends[end][row]
                own = touching[side][slice(*np.searchsorted(keys[side], [node, node + 1]))]
                own = own[edges.times[own] < edges.times[row] if edges.is_dated else own != row]
                parts.append(np.array([own, 0 * own + end, 0 * own + side]))
            yield Related(*np.hstack(parts))

    def _log_odds(self, inputs: Floats) -> Floats:
        stack: Any = self._prediction.fit.stack
        scores = stack.scores(self._describer.feature.with_diffusion(inputs)).astype(np.float64) + 1e-12
        return np.log(scores[:, self._code] / np.delete(scores, self._code, axis=1).sum(axis=1))

    def _of_labels(self, rows: Ints, whose: str) -> str | None:
        states = self.states[rows]
        if not (count := int((states > 0).sum())):
            return None
        if (known := int((states != 0).sum())) == 1:
            return f"the one labelled row {whose} {self._called.are(1)}"
        return f"{count:,} of the {counted(known, 'labelled row')} {whose} {self._called.are(count)}"

    def _spelled(self, topic: Topic, value: float) -> str:
        if topic.kind in ("first", "last") and self._edges.graph._events.schema.clock.dated:
            value /= SECONDS_A_DAY
        return spelled_number(float(np.sinh(value) if topic.kind == "usual" else value))

    def _words(self, at: int, row: int, inputs: Floats, sample: Floats, related: Related) -> Words | None:
        topic, edges = self._topics[at], self._edges
        ids = edges.graph.ids.take(np.array([each[row] for each in edges.ends]))
        ends = [f"{role} {node}" for role, node in zip(edges.end_names, ids, strict=True)]
        side, is_on_a_side = edges.end_names[topic.side], "{side}" in _TEMPLATES.get(topic.kind, "")
        end = ids[topic.end] if is_on_a_side else ends[topic.end]
        first, second = ids[topic.side], ids[1 - topic.side]
        own = related.rows[(related.ends == topic.end) & (related.sides == topic.side)]
        text = None
        if topic.kind == "labels":
            text = self._of_labels(own, f"with {side} {ids[topic.end]}")
        elif topic.kind == "pair":
            is_pair = edges.ends[1 - topic.side][own] == edges.ends[1][row]
            text = self._of_labels(own[is_pair], f"from {first} to {second}")
        elif topic.kind == "category":
            text = f"{topic.column} is {edges.cells(topic.column)[row] or 'blank'}"
        elif topic.kind == "table":
            text = f"the attributes of {end}"
        elif topic.kind in ("peers", "alike"):
            text = f"the counterparties of {end} are like those of rows that {self._called.are(2)}"
        if text is not None or topic.kind == "labels":
            return Words(text) if text else None
        place = self._starts[at]
        value, ordered = inputs[place], np.sort(sample[sample[:, place] > MISSING / 2, place])
        if value <= MISSING / 2:
            is_own = topic.kind == "number"
            return Words(
                f"{topic.column} is missing" if is_own else f"{ids[topic.end]} is hardly ever the {side}"
            )
        share = float(rank_shares(np.array(value), ordered)) if len(ordered) else 0.5
        if USUAL_RANKS[0] <= share <= USUAL_RANKS[1] or value == (usual := ordered[len(ordered) // 2]):
            return None
        clock = edges.graph._events.schema.clock
        names = {"end": end, "side": side, "column": topic.column or "day", "first": first, "second": second}
        if topic.kind in _COMPARISONS:
            return Words(_COMPARISONS[topic.kind][share > 0.5].format(**names))
        units = "days" if clock and clock.dated else "units of time"
        template = _QUANTITIES[topic.kind]
        if (shown := self._spelled(topic, value)) == "1":
            for plural, singular in _OF_ONE.items():
                template, units = template.replace(plural, singular), units.replace(plural, singular)
        return Words(
            f"{template.format(**names, value=shown, units=units)} (usually {self._spelled(topic, usual)})"
        )

    def reasons(self, rows: Ints, related: list[Related]) -> list[list[Reason]]:
        data = self._prediction.data
        sampled = np.setdiff1d(self._prediction.sample[evenly(len(self._prediction.sample), _SAMPLED)], rows)
        described = self._describer.at(np.append(rows, sampled), data.target)
        sample = described[len(rows) :] if len(sampled) else described
        ordinary, found = np.quantile(sample, 0.5, axis=0, method="lower"), []
        for span in row_chunks(len(rows), _AT_ONCE):
            inputs = described[: len(rows)][span]
            changed = np.repeat(inputs[None], len(self._topics), axis=0)
            for at, own in enumerate(map(slice, self._starts, self._starts[1:])):
                changed[at, :, own] = ordinary[own]
            with serial_blas():
                sizes = self._log_odds(inputs) - self._log_odds(changed.reshape(-1, len(ordinary))).reshape(
                    len(changed), -1
                )
            for row, own_inputs, own_sizes, near in zip(
                rows[span], inputs, sizes.T, related[span], strict=True
            ):
                words = partial(self._words, row=int(row), inputs=own_inputs, sample=sample, related=near)
                found.append(strongest(Effect(size, partial(words, at)) for at, size in enumerate(own_sizes)))
        return found
