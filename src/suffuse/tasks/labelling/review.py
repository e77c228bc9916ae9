"""A ranked list with reasons, as a table or as a page."""

from collections.abc import Sequence
from typing import Any, NamedTuple

import numpy as np
import polars as pl

from suffuse.assess.reasons import REASONS, Entry, neighbours_of
from suffuse.engine.arrays import Floats, Ints
from suffuse.graph.graph import Graph
from suffuse.read.files import PathLike
from suffuse.write import pages
from suffuse.write.files import check_output

_MOST_DRAWN = 12  # neighbours


def _with_distance(linked: str | None, entry: Entry) -> str | None:
    is_far = any(each.via < 0 for each in entry.links)
    return f"{linked}, which lies over two edges away, and so is not drawn" if is_far else linked


class Review(NamedTuple):
    graph: Graph
    rows: Ints  # best first
    measure: str  # what the scores are called
    scores: Floats
    entries: list[Entry]
    examples: Ints  # the known rows of the class
    other_known: Ints

    def _names(self, rows: Sequence[int]) -> list[str]:
        return [str(each) for each in self.graph.ids.take(np.array(rows, np.int64))]

    def to_frame(self) -> pl.DataFrame:
        columns: dict[str, Any] = {
            "node": self.graph.ids.take(self.rows),
            "rank": np.arange(1, len(self.rows) + 1),
            self.measure: pl.Series(self.scores.round(6), nan_to_null=True),
        }
        for at in range(REASONS):
            columns[f"reason_{at + 1}"] = pl.Series(
                [next(iter(each.reasons[at:]), None) for each in self.entries], dtype=pl.String
            )
        linked = [
            "; ".join(self._names([link.example for link in each.links])) or None for each in self.entries
        ]
        return pl.DataFrame(columns | {"linked": pl.Series(linked, dtype=pl.String)})

    def _spots(self, rows: list[int], parents: list[int]) -> list[pages.Spot]:
        kinds = np.select(
            [np.isin(rows, self.examples), np.isin(rows, self.other_known)],
            [pages.EXAMPLE, pages.OTHER],
            pages.UNKNOWN,
        )
        return [pages.Spot(*each) for each in zip(self._names(rows), kinds.tolist(), parents, strict=True)]

    def _picture(self, row: int, entry: Entry) -> pages.Markup:
        """The neighbours that are known or lead to an example come first."""
        neighbours = neighbours_of(self.graph.adjacency, row)
        vias = [each.via for each in entry.links]
        neighbours = neighbours[neighbours != row]
        order = np.lexsort(
            (
                ~np.isin(neighbours, self.other_known),
                ~np.isin(neighbours, self.examples),
                ~np.isin(neighbours, vias),
            )
        )
        drawn = neighbours[order[:_MOST_DRAWN]].tolist()
        further = [each for each in entry.links if each.via in drawn and each.example not in drawn]
        spots = self._spots(
            drawn + [each.example for each in further],
            [-1] * len(drawn) + [drawn.index(each.via) for each in further],
        )
        return pages.neighbourhood(spots, len(neighbours) - len(drawn))

    def sections(self, heading: str, summary: Sequence[str]) -> dict[str, list[pages.Markup]]:
        table = self.to_frame()
        listed = [
            (rank, node, "" if score is None else f"{score:.3f}", reason)
            for node, rank, score, reason, *_ in table.iter_rows()
        ]
        cards = [
            pages.card(
                f"{rank}. {node}",
                f"{self.measure} {score}",
                entry.reasons,
                _with_distance(linked, entry),
                self._picture(row, entry),
            )
            for (rank, node, score, _), row, entry, linked in zip(
                listed, self.rows.tolist(), self.entries, table["linked"], strict=True
            )
        ]
        return {
            heading: [
                *map(pages.paragraph, summary),
                pages.table(["Rank", "Node", self.measure.capitalize(), "First reason"], listed),
            ],
            f"{heading}: each with its reasons": [pages.LEGEND, *cards],
        }


def write_review_page(path: PathLike, sections: dict[str, list[pages.Markup]]) -> None:
    check_output(path, "review")
    pages.write_page(path, "Suffuse review list", sections)
