"""The method that labels edges: the stack weighs boosted trees against the diffusion between edges and their ends.

No edge's inputs hold its own label. In hindsight they come from the other folds, and with dates from its own past.
"""

from dataclasses import dataclass, replace
from typing import Any, ClassVar

import numpy as np

from suffuse.dataset.comparison import LEAST_COMPARED, Gap, other_rows
from suffuse.dataset.dataset import Dataset
from suffuse.dataset.numbers import SquaredLoss
from suffuse.dataset.target import Target
from suffuse.engine.arrays import Floats, Ints, evenly
from suffuse.engine.fitting.boosting import ROUNDS
from suffuse.engine.limits import is_large
from suffuse.engine.threads import serial_blas
from suffuse.features.edge_inputs import INPUTS, SCALED, Describer, EdgeInputs
from suffuse.features.walks import DIFFUSION
from suffuse.learn.folds import Folds, HeldOut
from suffuse.learn.methods.method import Fit, Method
from suffuse.learn.stack.regressions import Boosted, Job, Kernel, Regressed, Training, fitted_evidence
from suffuse.learn.stack.sources import PRIOR, Evidence, Prior, Stack, Walked
from suffuse.learn.stack.weighing import Weigher

_FOLDS, _MOST_TRAINED, _COMPARED = 10, 150_000, 3000
_MANY = 15_000  # labels; with more, a kernel adds nothing to the trees
# Labels lag behind the edges, so training also sees each edge with only the labels from before its period.
_PERIODS, _TESTED_PERIODS = 16, 4
_TOGETHER, _APART = 0.06, 0.15  # in mean rank


class EdgeTrees(Boosted):
    title, needs = "trees on the edge and its ends", dict.fromkeys([INPUTS], 1.0)
    takes: ClassVar = {}


class LargeForest(EdgeTrees):
    deeper, rounds = 1, 2 * ROUNDS


class EdgeKernel(Kernel):
    title, needs, takes = "kernel on the edge and its ends", dict.fromkeys([SCALED], 1.0), {}


def _canonical(data: Dataset) -> Ints:
    """Order the labelled edges by what they are, so that the order of the rows changes no fold."""
    rows, edges = data.target.rows, data.edges
    times = [] if edges.times is None else [edges.times[rows]]
    return np.lexsort((data.target.values.argmax(axis=1), *(each[rows] for each in edges.ends), *times))


def _stack_on(
    describer: Describer, inputs: Floats, known: Target, groups: Ints | None
) -> tuple[Stack, Floats]:
    """Also give the scores of the rows, each from sources and weights that did not see it or its group."""
    feature, data = describer.feature, describer.data
    # Edges can have far more labels than nodes have. Those support a larger forest, if the table is not too long for
    # it.
    trees = LargeForest if len(known) > _MANY and not is_large(len(data.edges)) else EdgeTrees
    sources: list[type[Regressed]] = [trees] if len(known) >= LEAST_COMPARED else []
    job = Job(known, data.walk.n_nodes, describer.width, False, False, False)
    if groups is None and len(known) <= _MANY and job.affords_kernels:
        feature, sources = feature.scaling(inputs), [*sources, EdgeKernel]
    rows, truth = feature.inputs(feature.with_diffusion(inputs)), 1.0 * known.values
    training = Training(rows, truth, known.strata, len(known), feature.loss, data.seed, groups=groups)
    evidence = [
        Evidence(each, each.signals(rows, feature.loss)) for each in (Walked(DIFFUSION), Prior(PRIOR))
    ]
    with serial_blas():
        evidence += fitted_evidence(sources, training)
        stack, scores, _ = Weigher([feature], truth, np.zeros(len(known), np.int64), False).weigh(evidence)
    return replace(stack, features=(feature,)), scores


def _by_folds(describer: Describer, rows: Ints, folds: Ints, own_folds: Ints) -> Floats:
    """Describe each of some rows without the labels of its fold."""
    inputs = np.empty((len(rows), describer.width), np.float32)
    for fold in np.unique(own_folds):
        inputs[own_folds == fold] = describer.at(
            rows[own_folds == fold], describer.data.target.take(folds != fold)
        )
    return inputs


def _differences(ours: Floats, theirs: Floats, seed: int) -> tuple[str, ...]:
    """Tell whether trees can set the labelled edges apart from the others, beyond what chance would give."""
    if min(len(ours), len(theirs)) < LEAST_COMPARED:
        return ()
    is_known = np.arange(len(ours) + len(theirs)) < len(ours)
    training = Training({}, 1.0 * is_known[:, None], 1 * is_known, len(is_known), SquaredLoss(0.0), seed)
    likeness = Boosted.regress(np.vstack([ours, theirs]), training)[1][:, 0]
    gap = Gap.between(likeness[is_known], likeness[~is_known])
    return ("their columns or their ends set them apart",) if gap.size > 0 and gap.passes(_APART) else ()


def _lumping_end(data: Dataset, others: Ints) -> int | None:
    """Find an end at which labelled edges have more labelled fellows than others have, as after following leads."""
    rows, gaps = data.target.rows, []
    for ends in data.edges.ends:
        totals = np.bincount(
            ends
            if len(others) == 0 or not data.edges.is_dated
            else ends[data.edges.times <= data.edges.times[rows].max()],
            minlength=ends.max() + 1,
        )
        labelled, some = (
            np.bincount(ends[rows], minlength=len(totals)),
            ends[rows[evenly(len(rows), _COMPARED)]],
        )
        ours, theirs = (
            (labelled[some] - 1) / np.maximum(totals[some] - 1, 1),
            labelled[ends[others]] / np.maximum(totals[ends[others]] - 1, 1),
        )
        gaps.append(Gap.between(ours, theirs) if min(len(ours), len(theirs)) >= LEAST_COMPARED else Gap())
    end = int(gaps[1].size > gaps[0].size)
    return end if gaps[end].size > 0 and gaps[end].passes(_TOGETHER) else None


def _others(data: Dataset) -> Ints:
    """Draw unlabelled edges to compare the labelled with. With dates they are of the labels' own time."""
    if data.edges.is_dated:
        times = data.edges.times[data.target.rows]
        data = replace(
            data, wanted=np.flatnonzero((data.edges.times >= times.min()) & (data.edges.times < times.max()))
        )
    return other_rows(
        data,
        data.target,
        _COMPARED * max(1, min(10, data.n_wanted // max(1, data.n_wanted - len(data.target)))),
    )[: _COMPARED * 10]


def scores_of(stack: Stack, describer: Describer) -> Floats:
    """Score the edges. In hindsight, the labelled ones keep their labels."""
    data = describer.data
    scores = np.empty((data.walk.n_nodes, data.target.values.shape[1]), np.float32)
    scores[data.target.rows] = data.target.values

    def keep(rows: Ints, inputs: Floats) -> None:
        scores[rows] = stack.scores(describer.feature.with_diffusion(inputs))

    rows = np.arange(len(scores), dtype=np.int32)
    with serial_blas():
        describer.visit(rows if data.edges.is_dated else np.delete(rows, data.target.rows), data.target, keep)
    return scores


def scores_by_folds(stack: Stack, describer: Describer, positions: Ints) -> Floats:
    """Score some of the labelled edges in hindsight, each without the labels of its fold."""
    data, folds = describer.data, _dealt(describer.data)
    inputs = _by_folds(describer, data.target.rows[positions], folds, folds[positions])
    return stack.scores(describer.feature.with_diffusion(inputs))


def _fold_count(data: Dataset) -> int:
    return _FOLDS // 2 if is_large(len(data.edges)) else _FOLDS


def _dealt(data: Dataset) -> Ints:
    order = _canonical(data)
    return Folds.deal(data.target.strata[order], _fold_count(data), data.random()).numbers[np.argsort(order)]


def _held(data: Dataset, positions: Ints, scores: Floats, since: float | None = None) -> HeldOut:
    order = np.argsort(positions)
    return HeldOut(data.target.take(positions[order]), scores[order], since=since)


@dataclass(frozen=True)
class OnEdges(Method):
    name = "classify-edges"
    reads_attributes = True

    @property
    def picks_likeliest(self) -> bool:
        return True

    def fit(self, data: Dataset) -> Fit:
        describer, known = Describer(EdgeInputs.of(data), data), data.target
        others, order = _others(data), _canonical(data)
        end = _lumping_end(data, others)
        most = _MOST_TRAINED // 3 if is_large(len(data.edges)) else _MOST_TRAINED
        if data.edges.is_dated:
            folds, trained = None, order[-most // 2 :]
        else:
            # Where labels come by the account, the other edges have none at their end, so training must not either.
            folds = (
                _dealt(data)
                if end is None
                else data.random().integers(_fold_count(data), size=data.edges.graph.n_nodes)[
                    data.edges.ends[end][known.rows]
                ]
            )
            trained = order[evenly(len(order), most)]
        trained = np.append(trained, np.setdiff1d(np.flatnonzero(known.checked), trained))
        rows = np.append(known.rows[trained], others)
        if folds is None:
            inputs = describer.at(rows, known)
            stack, held = self._forward(describer, trained, inputs[: len(trained)])
        else:
            inputs = _by_folds(
                describer, rows, folds, np.append(folds[trained], np.arange(len(others)) % _fold_count(data))
            )
            groups = None if end is None else folds[trained]
            stack, scores = _stack_on(describer, inputs[: len(trained)], known.take(trained), groups)
            held = _held(data, trained, scores)
        if end is not None:
            differences: tuple[str, ...] = (f"they lie together, at the same {data.edges.end_names[end]}",)
        else:
            is_compared = (
                np.ones(len(others), bool)
                if folds is not None
                else data.edges.times[others] >= data.edges.times[rows[0]]
            )
            differences = _differences(
                inputs[evenly(len(trained), _COMPARED)], inputs[len(trained) :][is_compared], data.seed
            )
        return Fit(scores_of(stack, describer), held_out=held, stack=stack, differences=differences)

    def _forward(self, describer: Describer, trained: Ints, fresh: Floats) -> tuple[Stack, HeldOut]:
        """Fit on all the labels; and test a fit on the older ones on the newest, with labels that lag."""
        data, known = describer.data, describer.data.target
        times = data.edges.times[known.rows]
        starts = np.unique(np.sort(times[trained])[np.arange(1, _PERIODS) * len(trained) // _PERIODS])
        periods = np.searchsorted(starts, times, "right")
        period_ends = np.nextafter(np.append(starts, np.inf)[periods], -np.inf)
        lagging = describer.at(
            known.rows[trained], known, np.where(times < times[trained].min(), times, period_ends)
        )

        def fit(kept: Any) -> tuple[Stack, Floats]:
            both = np.tile(trained[kept], 2)
            return _stack_on(
                describer,
                np.vstack([fresh[kept], lagging[kept]]),
                known.take(both),
                np.tile(np.arange(kept.sum()) * _PERIODS // kept.sum(), 2),
            )

        stack, scores = fit(np.ones(len(trained), bool))
        is_new = periods[trained] > max(0, periods.max() - _TESTED_PERIODS)
        if min(is_new.sum(), (~is_new).sum()) < LEAST_COMPARED:
            return stack, _held(data, trained, scores[len(trained) :])
        tested = is_new | known.checked[trained]
        scores = fit(~tested)[0].scores(describer.feature.with_diffusion(lagging[tested]))
        return stack, _held(data, trained[tested], scores, float(times[trained[is_new]].min()))
