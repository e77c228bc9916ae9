"""Why a node got its class: shares of the evidence, each for one class."""

from collections.abc import Iterator
from functools import cached_property
from itertools import islice
from typing import NamedTuple

import numpy as np

from suffuse.assess.influence import Counterfactuals
from suffuse.assess.local_run import LocalRun
from suffuse.assess.reasons import StackJudge
from suffuse.engine.arrays import Floats
from suffuse.engine.runtime.dense import serial_blas
from suffuse.engine.walk.mixing import walk_from
from suffuse.engine.walk.operator import Seeds
from suffuse.engine.walk.rows import Rows
from suffuse.inputs.dataset import Dataset
from suffuse.learn.sources import Source, Walked
from suffuse.learn.stack import Stack, situations
from suffuse.learn.weighing import reads_attributes
from suffuse.views.base import all_inputs
from suffuse.views.walks import DIFFUSION

ATTRIBUTES, BASELINE = "attributes", "what any node starts with"
_FURTHER_ATTRIBUTES = "its other values and those further round it, together"
_NAMED_COLUMNS = 8  # The rest go with the baseline.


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

    def __init__(self, judge: StackJudge, data: Dataset, row: int) -> None:
        self.judge, self.stack, self.data, self.row = judge, judge.stack, data, row
        self.rows = judge.rows(np.array([row]))
        self.mixes = dict(zip(self.stack.walks.names, self.stack.walks.stacked(data.target), strict=True))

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

    def _totals(self, source: Source, inputs: Rows) -> Floats:
        return np.atleast_2d(self.stack.totals(source, inputs, situations(self.rows))).astype(np.float64)[0]

    def parts(self, winner: int, rival: int, lead: float, changes: Counterfactuals | None) -> list[Part]:
        """Each is measured from what an ordinary node would have, and the last makes them sum to the `lead`."""

        def signed(source: str, effect: float, detail: str | None = None) -> Part:
            return Part(source, winner if effect >= 0 else rival, abs(effect), detail=detail)

        inputs, parts = all_inputs(self.stack.views, self.rows), list[Part]()
        for source in (each for each in self.stack.sources if each.reads and not reads_attributes(each)):
            if isinstance(source, Walked):
                own = self._totals(source, inputs) - self._totals(
                    source, {source.name: 0 * inputs[source.name]}
                )
                parts += self.of_walk(source.name, own * np.isin(np.arange(len(own)), [winner, rival]))
            else:
                own = self._totals(source, inputs) - self._totals(source, self.judge.typical)
                parts.append(signed(source.name, float(own[winner] - own[rival])))
        if changes is not None:
            self.judge.code, self.judge.rival = winner, rival
            effects = sorted(
                self.judge.of_attributes(np.array([self.row]), changes)[0], key=lambda each: -abs(each.size)
            )
            named = (signed(ATTRIBUTES, each.size, words) for each in effects if (words := each.words()))
            listed = list(islice(named, _NAMED_COLUMNS))
            whole = sum(
                self._totals(each, inputs) - self._totals(each, self.judge.typical)
                for each in self.stack.sources
                if reads_attributes(each)
            ) + np.zeros(self.data.target.n_walked)
            rest = float(whole[winner] - whole[rival]) - _lead_of(listed, winner)
            parts += [*listed, signed(ATTRIBUTES, rest, _FURTHER_ATTRIBUTES)]
        return [*parts, signed(BASELINE, lead - _lead_of(parts, winner))]


class Explainer:
    def __init__(self, run: LocalRun) -> None:
        self._run = run
        self._data = run.walked

    @cached_property
    def judge(self) -> StackJudge:
        assert self._run.fit.stack is not None
        return StackJudge(self._run.fit.stack, self._data)

    @cached_property
    def _changes(self) -> Counterfactuals | None:
        return None if self.judge.attributes is None else Counterfactuals(self.judge.attributes, self._data)

    def _of_stack(self, stack: Stack, row: int) -> Iterator[Part]:
        run, contest = self._run, _Contest(self.judge, self._data, row)
        scores = run.fit.scores[row]
        if not stack.trust and run.factors is None:
            yield from contest.of_walk(DIFFUSION, scores)
            return
        deciding = run.deciding_scores(np.array([row]))[0]
        winner, rival = np.argsort(-deciding, kind="stable")[:2].tolist()
        logs = np.log(np.maximum([scores, deciding], 1e-30))[:, [winner, rival]] @ [1, -1]
        if stack.trust:
            yield from contest.parts(winner, rival, float(logs[0]), self._changes)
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
