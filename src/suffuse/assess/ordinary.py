"""The inputs that a reason can name, what is ordinary for each, and how a node's values are put into words."""

from collections.abc import Iterator, Mapping
from dataclasses import replace
from typing import Any, NamedTuple

import numpy as np
import polars as pl

from suffuse.engine.arrays import Floats, rank_shares
from suffuse.errors import spelled_number
from suffuse.features.encoders import Input
from suffuse.features.encoding import Encoding
from suffuse.features.summaries import Summary
from suffuse.read.node_table import NodeTable
from suffuse.read.values.kinds import Parsed
from suffuse.read.values.times import Clock

_TOGETHER = 0.85  # Columns whose ranks correlate more than this count as one.
USUAL_RANKS = 0.2, 0.8  # A number between these shares of the others is ordinary.
_LONGEST_VALUE = 40  # characters


def _spelled(value: Any, kind: str) -> str:
    if value is None:
        return "missing"
    if kind == "boolean":
        return "yes" if value else "no"
    if kind == "date":
        return Clock(True, "").spelled(value // 86_400 * 86_400)
    if isinstance(value, float):
        return f"{value:.0f}" if kind == "category" else spelled_number(value)
    return value if len(value) <= _LONGEST_VALUE else value[:_LONGEST_VALUE] + "…"


def _usual(column: Parsed) -> pl.Series:
    """One cell: the median or the commonest value, or a gap where most are."""
    known = column.values.drop_nulls()
    if 2 * len(known) < len(column.values) or column.kind == "vector":
        return known.head(1) if 2 * len(known) >= len(column.values) else known.clear(1)
    return known.mode().sort().head(1) if known.dtype == pl.String else known.sort().slice(len(known) // 2, 1)


class Words(NamedTuple):
    """A reason, and which of the node's events it rests on."""

    text: str
    summary: Summary | None = None  # those that this covers
    is_high: bool = True  # The summary lies above the usual.
    of_neighbours: bool = False  # those with the neighbours that speak most for the class


class Ordinary:
    def __init__(self, encoding: Encoding, sample: NodeTable, summaries: Mapping[str, Summary]) -> None:
        self._sample, self._summaries = sample, summaries
        self._usual = {
            name: _usual(each) for name, each in sample.columns.items() if isinstance(each.values, pl.Series)
        }
        self.names = [name for each in encoding.encoders for name in each.names]
        self.features = np.zeros(len(self.names))  # of a node whose every value is ordinary
        self.means = self.features.copy()  # of ordinary neighbours
        self.inputs: list[Input] = []
        plain: dict[str, list[int]] = {}
        start = 0
        for encoder, moments in zip(encoding.encoders, encoding.moments, strict=True):
            own = np.arange(start, start := start + len(moments) - 1)
            if inputs := encoder.inputs(own):
                self.inputs += inputs
            else:
                usual = encoder.features(self._usual[encoder.column])
                self.features[own] = (usual.toarray() if hasattr(usual, "toarray") else usual)[0]
                self.means[own] = moments[:-1]
                plain.setdefault(encoder.column, []).extend(own)
        for group in self._groups(encoding, [name for name in sample.columns if name in plain]):
            self.inputs.append(Input(group, np.concatenate([plain[name] for name in group])))

    def _groups(self, encoding: Encoding, names: list[str]) -> Iterator[tuple[str, ...]]:
        scores = np.zeros((len(names), len(self._sample)))
        for each in (each for each in encoding.encoders if each.is_ordered):
            own = each.features(self._sample.columns[each.column].values)[:, 0]
            scores[names.index(each.column)] = (own - own.mean()) / (own.std() or 1)
        likeness = np.abs(scores @ scores.T) / len(self._sample)
        free = np.ones(len(names), bool)
        np.fill_diagonal(likeness, 1)
        centrality = (likeness * (likeness > _TOGETHER)).sum(axis=1).round(2)
        for leader in np.argsort(-centrality, kind="stable"):
            if free[leader]:
                members = np.flatnonzero(free & (likeness[leader] > _TOGETHER))
                free[members] = False
                yield tuple(names[at] for at in sorted(members, key=lambda at: at != leader))

    def _reference(self, name: str, part: int | None) -> Floats:
        """A column's numbers among the sample, rising."""
        numbers = numbers_of(self._sample.columns[name], part)
        return np.sort(numbers[~np.isnan(numbers)])

    def _is_usual(self, value: float, ordered: Floats) -> bool:
        share = float(rank_shares(np.array(value), ordered))
        return (
            not len(ordered)
            or value == float(ordered[len(ordered) // 2])
            or USUAL_RANKS[0] <= share <= USUAL_RANKS[1]
        )

    def _among_filled(self, name: str, value: Any) -> Any:
        """The usual value. Where most nodes have none, a value is set beside those that there are."""
        column = self._sample.columns[name]
        if value is None or self._usual[name][0] is not None:
            return self._usual[name][0]
        return (
            _usual(replace(column, values=column.values.drop_nulls())).first()
            if column.values.count()
            else value
        )

    def _name_of(self, each: Input, column: str) -> str:
        return column if each.part is None else self.names[each.features[0]]

    def words(self, each: Input, rows: NodeTable, *, is_own: bool) -> Words | None:
        """Put an input in words, for a table of one node or of its neighbours. Give None where it is ordinary."""
        for name in each.columns if is_own else each.columns[:1]:
            if name not in self._summaries:
                alone = replace(each, columns=(name,))
                if text := self._own_words(alone, rows) if is_own else self._neighbours_words(alone, rows):
                    return Words(text, of_neighbours=not is_own)
                continue
            value: Any = rows.columns[name].values.median()
            usual, summary = self._among_filled(name, value), self._summaries[name]
            if value != usual and (
                None in (value, usual) or not self._is_usual(value, self._reference(name, None))
            ):
                text = summary.words(value, usual, is_own=is_own)
                return Words(text, summary if is_own else None, (value or 0) > (usual or 0), not is_own)
        return None

    def _own_words(self, each: Input, node: NodeTable) -> str | None:
        column = node.columns[name := each.columns[0]]
        if each.part is not None:
            value = numbers_of(column, each.part)[0]
            ordered = self._reference(name, each.part)
            if not np.isnan(value) and not self._is_usual(value, ordered):
                usual = spelled_number(float(np.median(ordered)))
                return f"{self._name_of(each, name)} is {spelled_number(value)} (usually {usual})"
        elif column.kind in ("vector", "matrix") and len(each.features) > 1:
            return "its attributes as a whole" if column.kind == "matrix" else f"its {name} as a whole"
        elif (value := column.values[0]) != (
            usual := self._among_filled(name, value)
        ) and column.kind not in (
            "text",
            "vector",
        ):
            is_number = column.kind in ("number", "date") and None not in (value, usual)
            if not (is_number and self._is_usual(value, self._reference(name, None))):
                return f"{name} is {_spelled(value, column.kind)} (usually {_spelled(usual, column.kind)})"
        elif column.kind in ("text", "vector") and value is None and usual is not None:
            return f"{name} is missing"
        return None

    def _neighbours_words(self, each: Input, neighbours: NodeTable) -> str | None:
        column = neighbours.columns[name := each.columns[0]]
        if (
            each.part is not None
            or column.kind in ("number", "date")
            or (column.kind == "category" and column.parser == "number")
        ):
            numbers = numbers_of(column, each.part)
            ordered = self._reference(name, each.part)
            if np.isnan(numbers).all() or self._is_usual(middle := float(np.nanmedian(numbers)), ordered):
                return None
            kind = "date" if column.kind == "date" else "number"
            typical, usual = (_spelled(float(value), kind) for value in (middle, np.median(ordered)))
            return (
                f"among its neighbours, {self._name_of(each, name)} is typically {typical} (usually {usual})"
            )
        if column.kind in ("vector", "matrix"):
            return "its neighbours' attributes as a whole"
        if column.kind == "text" or not len(
            odd := column.values.drop_nulls().filter(column.values.drop_nulls().ne_missing(self._usual[name]))
        ):
            return None
        value = odd.mode().sort()[0]
        if value == (usual := self._among_filled(name, value)):
            return None
        shown, usual = (_spelled(each, column.kind) for each in (value, usual))
        return (
            f"{name} is {shown} for {(odd == value).sum()} of {len(neighbours)} neighbours (usually {usual})"
        )


def numbers_of(column: Parsed, part: int | None) -> Floats:
    """With NaN for a gap."""
    values = column.values
    if isinstance(values, pl.Series):
        return (values if part is None else values.arr.get(part)).cast(pl.Float64).to_numpy()
    return np.asarray(
        values[:, [part]].toarray() if hasattr(values, "toarray") else values[:, part], np.float64
    ).ravel()
