"""A ranked list with reasons and evidence, as a table or as part of a page."""

from collections.abc import Sequence
from dataclasses import dataclass
from itertools import pairwise
from typing import Any, NamedTuple

import numpy as np
import polars as pl

from suffuse.assess.evidence import Event
from suffuse.assess.reasons import REASONS, Called, Entry, Link, neighbours_of
from suffuse.engine.arrays import Floats, Ints
from suffuse.errors import counted
from suffuse.graph.graph import Graph
from suffuse.read.columns import unused_name
from suffuse.write import pages
from suffuse.write.charts import shortened

MOST_CARDS = 300  # on one page; more would make it slow to open
_MOST_DRAWN, _MOST_BETWEEN = 12, 2  # neighbours in a picture, and nodes that are named on a path
_MOST_COLUMNS, _LONGEST_VALUE = 40, 300  # of the user's own on a card, and characters of each


class Tie(NamedTuple):
    """How a listed row is linked to a known member of the class."""

    known: str
    through: Sequence[str]

    def __str__(self) -> str:
        named, further = list(self.through[:_MOST_BETWEEN]), len(self.through) - _MOST_BETWEEN
        if not named:
            return self.known
        between = f"{', '.join(named)} and {further:,} more" if further > 0 else " and ".join(named)
        return f"{self.known}, through {between}"


class Item(NamedTuple):
    name: str
    reasons: list[str]
    ties: list[Tie]
    events: list[Event]


def _table_of(events: list[Event]) -> pages.Table | None:
    header = list({name: 0 for each in events for name in each.cells})
    return pages.Table(header, [list(map(each.cells.get, header)) for each in events]) if events else None


@dataclass(frozen=True)
class Review:
    noun: str
    listed: pl.DataFrame  # what names each row, best first
    measure: str  # what the scores are called
    scores: Floats
    items: list[Item]
    called: Called
    around: "Surroundings | None"

    def to_frame(self) -> pl.DataFrame:
        texts: dict[str, list[str]] = {
            f"reason_{at + 1}": [next(iter(each.reasons[at:]), "") for each in self.items]
            for at in range(REASONS)
        }
        texts["linked"] = ["; ".join(map(str, each.ties)) for each in self.items]
        texts["evidence"] = ["; ".join(event.name for event in each.events) for each in self.items]
        columns = {
            "rank": pl.Series(np.arange(1, len(self.items) + 1)),
            self.measure: pl.Series(self.scores.round(6), nan_to_null=True),
            **{
                name: pl.Series([each or None for each in own], dtype=pl.String)
                for name, own in texts.items()
            },
        }
        return self.listed.hstack(
            [each.alias(unused_name(name, self.listed.columns)) for name, each in columns.items()]
        )

    def _card(self, at: int, columns: dict[str, Any]) -> pages.Card:
        item, score = self.items[at], self.scores[at]
        links = [f"{self.called.title} {each}{'' if each.through else ', directly'}" for each in item.ties]
        picture = None if self.around is None else self.around.picture(at)
        shown = "" if np.isnan(score) else f"{score:.3f}"
        return pages.Card(item.name, shown, item.reasons, links, _table_of(item.events), picture, columns)

    def blocks(self, own: pl.DataFrame | None, most: int = MOST_CARDS) -> list[pages.Block]:
        """`own` has the user's columns for each row."""
        if not self.items:
            return [f"The list is empty: no {self.noun} is left that meets what was asked for."]
        count, said = min(most, len(self.items)), [f"The list has {counted(len(self.items), self.noun)}."]
        if self.measure == "probability" and not np.isnan(self.scores).any():
            said.append(f"By their probabilities, about {self.scores.sum():,.0f} of them are hits.")
        if count < len(self.items):
            further = len(self.items) - count
            said.append(
                f"This page shows the first {count:,}, and leaves out {further:,} that the table has."
            )
        if own is not None and own.width > _MOST_COLUMNS:
            said.append(f"It shows the first {_MOST_COLUMNS} of your {own.width:,} columns.")
        columns = {
            each.name: shortened(["" if cell is None else str(cell) for cell in each], _LONGEST_VALUE)
            for each in (() if own is None else own[:count, :_MOST_COLUMNS])
        }
        cards = [
            self._card(at, {name: each[at] for name, each in columns.items() if each[at]})
            for at in range(count)
        ]
        return [" ".join(said), pages.Listing(self.noun, self.measure, self.called.title, cards)]


class Surroundings(NamedTuple):
    """The graph round some listed nodes."""

    graph: Graph
    rows: Ints
    entries: list[Entry]
    examples: Ints  # the known rows of the class
    other_known: Ints

    def _names(self, rows: Sequence[int]) -> list[str]:
        return [str(each) for each in self.graph.ids.take(np.array(rows, np.int64))]

    def _tie(self, link: Link) -> Tie:
        known, *through = self._names([link.example, *link.path])
        return Tie(known, through)

    def review(self, measure: str, scores: Floats, called: Called, events: list[list[Event]]) -> Review:
        items = [
            Item(name, [each.words.text for each in entry.reasons], list(map(self._tie, entry.links)), own)
            for name, entry, own in zip(self._names(self.rows.tolist()), self.entries, events, strict=True)
        ]
        listed = self.graph.ids.take(self.rows).to_frame("node")
        return Review("node", listed, measure, scores, items, called, self)

    def picture(self, at: int) -> pages.Picture:
        """Draw the path of every link. Of the other neighbours, the known ones come first."""
        row, links = self.rows[at], self.entries[at].links
        paths = [(*each.path[:_MOST_BETWEEN], each.example) for each in links]
        neighbours = np.setdiff1d(neighbours_of(self.graph.adjacency, row), row)
        marks = (self.other_known, self.examples, [each[0] for each in paths])
        drawn = neighbours[np.lexsort([~np.isin(neighbours, each) for each in marks])[:_MOST_DRAWN]].tolist()
        n_hidden, parents = len(neighbours) - len(drawn), [-1] * len(drawn)
        for previous, node in (pair for path in paths for pair in pairwise(path)):
            parents.append(drawn.index(previous))
            drawn.append(node)
        kinds = np.select(
            [np.isin(drawn, self.examples), np.isin(drawn, self.other_known)],
            [pages.EXAMPLE, pages.OTHER],
            pages.UNKNOWN,
        )
        named = {node for path in paths for node in path}
        far = {each.example for each in links if len(each.path) > _MOST_BETWEEN}
        spots = [
            pages.Spot(name, str(kind), parent, node in named, node in far)
            for node, name, kind, parent in zip(drawn, self._names(drawn), kinds, parents, strict=True)
        ]
        return pages.Picture(spots, n_hidden)
