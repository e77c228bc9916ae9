"""Why a node got its class: shares of the evidence, each for one class."""

from collections.abc import Iterator
from functools import cached_property
from itertools import islice
from typing import NamedTuple

import numpy as np
import polars as pl

from suffuse.assess.influence import Counterfactuals
from suffuse.assess.prediction import Prediction
from suffuse.assess.reasons import StackLogOdds
from suffuse.dataset.dataset import Dataset
from suffuse.engine.arrays import Floats, Ints
from suffuse.engine.operator import Seeds
from suffuse.engine.rows import Rows
from suffuse.engine.search import hop_distances
from suffuse.engine.threads import serial_blas
from suffuse.engine.walk import walk_from
from suffuse.features.feature import all_inputs
from suffuse.features.walks import DIFFUSION
from suffuse.graph.graph import Graph
from suffuse.graph.ids import Ids, end_to_end
from suffuse.learn.stack.sources import Source, Stack, situations

ATTRIBUTES, BASELINE = "attributes", "what any node starts with"
_FURTHER_ATTRIBUTES = "its other values and those further round it, together"
_NAMED_COLUMNS = 8  # The rest go with the baseline.
_SCHEMA = {"source": pl.String, "code": pl.Int64, "share": pl.Float64, "row": pl.Int64, "detail": pl.String}


class Part(NamedTuple):
    source: str
    code: int  # of the class that it speaks for
    share: float
    row: int = -1  # of the labelled node that it comes from, if any
    detail: str | None = None


def _label_parts(source: str, data: Dataset, shares: Floats) -> Iterator[Part]:
    """From labelled rows by classes."""
    for position, code in zip(*np.nonzero(shares), strict=True):
        yield Part(source, int(code), float(shares[position, code]), int(data.labelled.rows[position]))


def _lead_of(parts: list[Part], winner: int) -> float:
    return sum(each.share if each.code == winner else -each.share for each in parts)


class _Contest:
    """The stack's evidence at one node, for one class against another."""

    def __init__(self, log_odds: StackLogOdds, data: Dataset, row: int) -> None:
        self.log_odds, self.stack, self.data, self.row = log_odds, log_odds.stack, data, row
        self.rows = log_odds.rows(np.array([row]))
        self.mixes = dict(zip(self.stack.walks.names, self.stack.walks.stacked(data.target), strict=True))

    @cached_property
    def _arrivals(self) -> Floats:
        """Labelled rows by steps. The walk is reversible, so one from the node finds what each label sends to it."""
        walk = self.data.operator.in_float64()
        steps = len(self.mixes[DIFFUSION])
        blocks = walk_from(walk, Seeds(np.array([self.row]), np.array([0]), np.ones(1), 1), steps)
        return np.hstack([walk.gather(block, self.data.labelled.rows, 1) for block in blocks])

    def of_walk(self, name: str, totals: Floats) -> Iterator[Part]:
        """Each class's total, split among its labels."""
        sent = self.data.labelled.indicator * (self._arrivals @ self.mixes[name])
        sums = sent.sum(axis=0)
        return _label_parts(
            name, self.data, sent * np.divide(totals, sums, out=np.zeros(len(sums)), where=sums != 0)
        )

    def _totals(self, source: Source, inputs: Rows) -> Floats:
        return np.atleast_2d(self.stack.totals(source, inputs, situations(self.rows))).astype(np.float64)[0]

    def parts(self, winner: int, rival: int, lead: float, changes: Counterfactuals | None) -> list[Part]:
        """Each is measured from what an ordinary node would have, and the last makes them sum to the `lead`."""

        def signed(source: str, effect: float, detail: str | None = None) -> Part:
            return Part(source, winner if effect >= 0 else rival, abs(effect), detail=detail)

        inputs = all_inputs(self.stack.features, self.rows)
        parts = list[Part]()
        for source in (each for each in self.stack.sources if each.reads and not each.reads_attributes):
            if source.is_walk:
                own = self._totals(source, inputs) - self._totals(
                    source, {source.name: 0 * inputs[source.name]}
                )
                parts += self.of_walk(source.name, own * np.isin(np.arange(len(own)), [winner, rival]))
            else:
                own = self._totals(source, inputs) - self._totals(source, self.log_odds.typical)
                parts.append(signed(source.name, float(own[winner] - own[rival])))
        if changes is not None:
            self.log_odds.code, self.log_odds.rival = winner, rival
            effects = sorted(
                self.log_odds.of_attributes(np.array([self.row]), changes)[0],
                key=lambda each: -abs(each.size),
            )
            named = ((each.size, words.text) for each in effects if (words := each.words()))
            listed = list(islice(named, _NAMED_COLUMNS))
            whole = sum(
                self._totals(each, inputs) - self._totals(each, self.log_odds.typical)
                for each in self.stack.sources
                if each.reads_attributes
            ) + np.zeros(self.data.target.n_walked)
            # Inputs that say the same each seem to add little, so what is left goes to those that point its way.
            rest = float(whole[winner] - whole[rival]) - sum(size for size, _ in listed)
            along = sum(each.size for each in effects if each.size * rest > 0) or np.inf
            sizes = [size * (1 + (size * rest > 0) * rest / along) for size, _ in listed]
            parts += [signed(ATTRIBUTES, size, words) for size, (_, words) in zip(sizes, listed, strict=True)]
            parts.append(
                signed(ATTRIBUTES, float(whole[winner] - whole[rival]) - sum(sizes), _FURTHER_ATTRIBUTES)
            )
        return [*parts, signed(BASELINE, lead - _lead_of(parts, winner))]


class Explainer:
    def __init__(self, prediction: Prediction) -> None:
        self._prediction = prediction
        self._data = prediction.walked

    @cached_property
    def log_odds(self) -> StackLogOdds:
        assert self._prediction.fit.stack is not None
        return StackLogOdds(self._prediction.fit.stack, self._data)

    @cached_property
    def _changes(self) -> Counterfactuals | None:
        return (
            None
            if self.log_odds.attributes is None
            else Counterfactuals(self.log_odds.attributes, self._data)
        )

    def _of_stack(self, stack: Stack, row: int) -> Iterator[Part]:
        prediction = self._prediction
        contest = _Contest(self.log_odds, self._data, row)
        scores = prediction.fit.scores[row]
        if not stack.trust and prediction.factors is None:
            yield from contest.of_walk(DIFFUSION, scores)
            return
        deciding = prediction.deciding_scores(np.array([row]))[0]
        winner, rival = np.argsort(-deciding, kind="stable")[:2].tolist()
        logs = np.log(np.maximum([scores, deciding], 1e-30))[:, [winner, rival]] @ [1, -1]
        if stack.trust:
            yield from contest.parts(winner, rival, float(logs[0]), self._changes)
        else:
            favoured = winner if logs[0] >= 0 else rival
            yield from contest.of_walk(DIFFUSION, abs(logs[0]) * (np.arange(len(scores)) == favoured))
        if prediction.factors is not None:
            yield Part("base rates", winner if logs[1] >= logs[0] else rival, abs(float(logs[1] - logs[0])))

    def parts(self, row: int) -> list[Part]:
        prediction = self._prediction
        origin = int(self._prediction.origins[row])
        if (stack := prediction.fit.stack) is None:
            if not prediction.data.operator.degrees[row]:
                return []
            return list(
                _label_parts(
                    DIFFUSION, self._data, prediction.method.explain(self._data, prediction.fit, row)
                )
            )
        if origin < 0:
            return []
        if origin != row or row in prediction.labelled.rows:
            source = "given" if origin == row else "nearest scored node"
            return [
                Part(source, int(code), 1.0, origin) for code in prediction.answers(np.array([row])).classes
            ]
        with serial_blas():
            return [part for part in self._of_stack(stack, row) if part.share]


def _folded(table: pl.DataFrame, top: int) -> pl.DataFrame:
    """The labelled nodes past the first `top` share a row for each class, so that the sums stay."""
    ranks = table.filter(pl.col("row") >= 0).sort(pl.col("share").abs(), descending=True, maintain_order=True)
    if len(ranks) <= top:
        return table
    rest = (
        ranks[top:]
        .group_by("code", maintain_order=True)
        .agg(pl.col("share").sum(), count=pl.col("row").n_unique())
    )
    rest = rest.select(
        source=pl.lit("other labelled nodes"),
        code="code",
        share="share",
        row=-1,
        detail=pl.format("{} of them", "count"),
    )
    return pl.concat(
        [table.filter(pl.col("row") < 0), ranks[:top], rest.select(table.columns).cast(table.schema)]
    )


def explanation_frame(
    parts: list[Part], graph: Graph, classes: Ids, row: int, by_source: bool, top: int | None
) -> pl.DataFrame:
    table = pl.DataFrame(parts, _SCHEMA, orient="row")
    if not by_source:
        table = table.group_by("row", "code", maintain_order=True).agg(pl.col("share").sum())
    table = table if top is None else _folded(table, top)
    table = table.sort("share", descending=True, maintain_order=True)
    rows, shares = table["row"].to_numpy(), table["share"].to_numpy()
    distances = hop_distances(graph.adjacency.indptr, graph.adjacency.indices, row)[rows]
    columns = {
        "node": graph.ids.take_or_null(rows),
        "label": classes.take(table["code"].to_numpy()),
        "distance": pl.Series(distances).set(pl.Series(rows < 0), None),
        "share": shares,
        "fraction": (shares / (np.abs(shares).sum() or 1)).round(6),
    }
    return pl.DataFrame(
        {"source": table["source"], "detail": table["detail"], **columns} if by_source else columns
    )


def with_explained(tables: list[pl.DataFrame], ids: Ids, rows: Ints) -> pl.DataFrame:
    """The tables of several nodes, end to end."""
    return end_to_end(tables).insert_column(
        0, ids.take(np.repeat(rows, list(map(len, tables)))).alias("explained")
    )
