"""Why a node got its class: shares of the evidence, each for one class."""

from collections.abc import Iterator
from functools import cached_property
from typing import NamedTuple

import numpy as np

from suffuse.assess.influence import Counterfactuals
from suffuse.assess.local_run import LocalRun
from suffuse.engine.arrays import Floats
from suffuse.engine.runtime.dense import serial_blas
from suffuse.engine.walk.mixing import walk_from
from suffuse.engine.walk.operator import Seeds
from suffuse.engine.walk.protocol import gather_rows
from suffuse.engine.walk.rows import NodeColumns, Rows
from suffuse.inputs.dataset import Dataset
from suffuse.learn.sources import Source, Walked
from suffuse.learn.stack import Stack, situations
from suffuse.learn.weighing import reads_attributes
from suffuse.views.attributes import AttributeView
from suffuse.views.base import all_inputs
from suffuse.views.walks import DIFFUSION

_NAMED_COLUMNS = 8  # for each source; the rest share a row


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


class _Contest:
    """The stack's evidence at one node, for one class against another."""

    def __init__(self, stack: Stack, data: Dataset, columns: dict[str, NodeColumns], row: int) -> None:
        self.stack = stack
        self.data = data
        self.row = row
        self.rows = gather_rows(data.walk, columns, np.array([row]))
        walks = stack.walks
        self.mixes = dict(zip(walks.names, walks.stacked(data.target), strict=True))

    @cached_property
    def _arrivals(self) -> Floats:
        """Labelled rows by steps. The walk is reversible, so one from the node finds what each label sends to it."""
        walk, steps = self.data.operator.in_float64(), len(self.mixes[DIFFUSION])
        blocks = walk_from(walk, Seeds(np.array([self.row]), np.array([0]), np.ones(1), 1), steps)
        return np.hstack([walk.gather(block, self.data.labelled.rows, 1) for block in blocks])

    def of_walk(self, name: str, totals: Floats) -> Iterator[Part]:
        """Each class's total, split among its labels."""
        sent = self.data.labelled.indicator * (self._arrivals @ self.mixes[name])
        sums = sent.sum(axis=0)
        return _label_parts(
            name, self.data, sent * np.divide(totals, sums, out=np.zeros(len(sums)), where=sums != 0)
        )

    def _logits(self, source: Source, rows: Rows) -> Floats:
        """With the weights of this node, whatever `rows` would have."""
        totals = self.stack.totals(source, all_inputs(self.stack.views, rows), situations(self.rows))
        return np.atleast_2d(totals).astype(np.float64)

    @cached_property
    def _without_columns(self) -> tuple[list[str], Rows]:
        """Names of columns or words, and the node's rows with each made ordinary in turn, here and nearby."""
        view = next(each for each in self.stack.views if isinstance(each, AttributeView))
        changes = Counterfactuals(view, self.data)
        features, own, around = changes.departures(self.row)
        return [changes.names[at] for at in features], changes.without(self.row, self.rows, own, around)

    def parts(self, source: Source, winner: int, rival: int) -> Iterator[Part]:
        def signed(effect: float, detail: str | None = None) -> Part:
            return Part(source.name, winner if effect >= 0 else rival, abs(effect), detail=detail)

        logits = self._logits(source, self.rows)[0]
        effect = float(logits[winner] - logits[rival])
        if isinstance(source, Walked):
            unreached = self._logits(
                source, self.rows | {source.name: np.zeros_like(self.rows[source.name])}
            )[0]
            yield from self.of_walk(
                source.name, (logits - unreached) * np.isin(np.arange(len(logits)), [winner, rival])
            )
        elif reads_attributes(source) and self._without_columns[0]:
            names, rows = self._without_columns
            without = self._logits(source, rows)
            effects = effect - (without[:, winner] - without[:, rival])
            leading = np.argsort(-np.abs(effects), kind="stable")[:_NAMED_COLUMNS]
            yield from (signed(float(effects[at]), names[at]) for at in leading)
            yield signed(effect - float(effects[leading].sum()), "(all else)")
        else:
            yield signed(effect)


class Explainer:
    def __init__(self, run: LocalRun) -> None:
        self._run = run
        self._data = run.walked

    @cached_property
    def _columns(self) -> dict[str, NodeColumns]:
        assert self._run.fit.stack is not None
        return self._run.fit.stack.columns(self._data)

    def _of_stack(self, stack: Stack, row: int) -> Iterator[Part]:
        run, contest = self._run, _Contest(stack, self._data, self._columns, row)
        scores = run.fit.scores[row]
        if not stack.trust and run.factors is None:
            yield from contest.of_walk(DIFFUSION, scores)
            return
        deciding = run.deciding_scores(np.array([row]))[0]
        winner, rival = np.argsort(-deciding, kind="stable")[:2].tolist()
        logs = np.log(np.maximum([scores, deciding], 1e-30))[:, [winner, rival]] @ [1, -1]
        if stack.trust:
            for source in stack.sources:
                yield from contest.parts(source, winner, rival)
        else:
            favoured = winner if logs[0] >= 0 else rival
            yield from contest.of_walk(DIFFUSION, abs(logs[0]) * (np.arange(len(scores)) == favoured))
        if run.factors is not None:
            yield Part("base rates", winner if logs[1] >= logs[0] else rival, abs(float(logs[1] - logs[0])))

    def parts(self, row: int) -> list[Part]:
        run, origin = self._run, int(self._run.origins[row])
        if (stack := run.fit.stack) is None:
            if not run.data.operator.degrees[row]:
                return []
            return list(_label_parts(DIFFUSION, self._data, run.method.explain(self._data, run.fit, row)))
        if origin < 0:
            return []
        if origin != row or row in run.labelled.rows:
            source = "given" if origin == row else "nearest scored node"
            return [Part(source, int(code), 1.0, origin) for code in run.predict(np.array([row])).classes]
        with serial_blas():
            return [part for part in self._of_stack(stack, row) if part.share]
