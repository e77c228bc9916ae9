"""The method that labels edges: the stack weighs boosted trees against the diffusion between edges and their ends.

No edge's inputs hold its own label. In hindsight they come from the other folds, and with dates from its own past.
Trees can tell one end from another, and then read an edge's label off the gap that it leaves in its end's tally. So in
hindsight a label is tested only on a fit in which it is hidden from every row's inputs.
"""

from dataclasses import dataclass, replace
from typing import Any, ClassVar

import numpy as np

from suffuse.dataset.comparison import LEAST_COMPARED, Gap, other_rows
from suffuse.dataset.dataset import Dataset
from suffuse.dataset.numbers import SquaredLoss
from suffuse.dataset.target import Target
from suffuse.engine.arrays import Floats, Ints, Mask, evenly
from suffuse.engine.fitting.boosting import ROUNDS, Trees
from suffuse.engine.limits import is_large
from suffuse.engine.threads import run_tasks, serial_blas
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


class _Learner:
    """Fits the sources to described edges, and weighs them."""

    def __init__(self, describer: Describer, inputs: Floats, *, are_independent: bool) -> None:
        data, self.feature, count = describer.data, describer.feature, len(inputs)
        self._seed = data.seed
        # Edges can have far more labels than nodes have. Those support a larger forest, if the table is not too long.
        trees = LargeForest if count > _MANY and not is_large(len(data.edges)) else EdgeTrees
        self._sources: list[type[Regressed]] = [trees] if count >= LEAST_COMPARED else []
        job = Job(data.target, data.walk.n_nodes, describer.width, False, False, False)
        if are_independent and count <= _MANY and job.affords_kernels:
            self.feature, self._sources = self.feature.scaling(inputs), [*self._sources, EdgeKernel]

    def _rows(self, inputs: Floats) -> dict[str, Floats]:
        return self.feature.inputs(self.feature.with_diffusion(inputs))

    def fit(
        self, inputs: Floats, known: Target, groups: Ints | None = None, *, holds_out: bool = True
    ) -> list[Evidence]:
        rows, loss = self._rows(inputs), self.feature.loss
        training = Training(
            rows, 1.0 * known.values, known.strata, len(known) * holds_out, loss, self._seed, groups=groups
        )
        walked = [Evidence(each, each.signals(rows, loss)) for each in (Walked(DIFFUSION), Prior(PRIOR))]
        return walked + fitted_evidence(self._sources, training)

    def signals(self, evidence: list[Evidence], inputs: Floats) -> list[list[Floats]]:
        rows, shape = self._rows(inputs), (len(inputs), len(self.feature.prior))
        return [
            [np.broadcast_to(own, shape) for own in each.source.signals(rows, self.feature.loss)]
            for each in evidence
        ]

    def weigh(self, evidence: list[Evidence], known: Target) -> tuple[Stack, Floats]:
        """Also give the scores of the rows that the evidence is of, each from weights that did not see it."""
        weigher = Weigher([self.feature], 1.0 * known.values, np.zeros(len(known), np.int64), False)
        stack, scores, _ = weigher.weigh(evidence)
        return replace(stack, features=(self.feature,)), scores


def _by_folds(describer: Describer, rows: Ints, folds: Ints, own_folds: Ints) -> Floats:
    """Describe each of some rows without the labels of its fold, or of fold -1."""
    inputs = np.empty((len(rows), describer.width), np.float32)
    for fold in np.unique(own_folds):
        labels = describer.data.target.take((folds != fold) & (folds >= 0))
        inputs[own_folds == fold] = describer.at(rows[own_folds == fold], labels)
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
    rows, edges, gaps = data.target.rows, data.edges, []
    if min(len(rows), len(others)) < LEAST_COMPARED:
        return None
    for ends in edges.ends:
        so_far = ends[edges.times <= edges.times[rows].max()] if edges.is_dated else ends
        totals, labelled = (np.bincount(each, minlength=edges.graph.n_nodes) for each in (so_far, ends[rows]))
        fellows = np.maximum(totals - 1, 1)
        ours, theirs = ends[rows[evenly(len(rows), _COMPARED)]], ends[others]
        gaps.append(Gap.between((labelled[ours] - 1) / fellows[ours], labelled[theirs] / fellows[theirs]))
    end = int(gaps[1].size > gaps[0].size)
    return end if gaps[end].size > 0 and gaps[end].passes(_TOGETHER) else None


def _others(data: Dataset) -> Ints:
    """Draw unlabelled edges to compare the labelled with. With dates they are of the labels' own time."""
    if data.edges.is_dated:
        times, own = data.edges.times, data.edges.times[data.target.rows]
        data = replace(data, wanted=np.flatnonzero((times >= own.min()) & (times < own.max())))
    # The more rows are labelled, the more must be drawn to find enough that are not.
    factor = np.clip(data.n_wanted // max(1, data.n_wanted - len(data.target)), 1, _FOLDS)
    return other_rows(data, data.target, _COMPARED * int(factor))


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


def _dealt(data: Dataset) -> Ints:
    order = _canonical(data)
    return Folds.deal(data.target.strata[order], _FOLDS, data.random()).numbers[np.argsort(order)]


def _held(data: Dataset, positions: Ints, scores: Floats, since: float | None = None) -> HeldOut:
    order = np.argsort(positions)
    return HeldOut(data.target.take(positions[order]), scores[order], since=since)


def _bagged(sources: list[Any]) -> Any:
    """Average the forests of all the fits. Any other source is that of the first, which saw every label."""
    if not isinstance(sources[0], Boosted):
        return sources[0]
    return replace(sources[0], regressor=Trees.average([each.regressor for each in sources]))


def _in_hindsight(
    describer: Describer, trained: Ints, others: Ints, end: int | None
) -> tuple[Stack, HeldOut, Floats]:
    """Also give the inputs of the trained rows, and then of the others.

    Each fifth of the labels is tested on a fit of its own. On a large table, one tenth is, and that fit is kept.
    """
    data, known = describer.data, describer.data.target
    folds = _dealt(data)
    if end is not None:  # As many training rows as unlabelled ones must have no label at that end.
        ends, rng, count = data.edges.ends[end], data.random(), data.edges.graph.n_nodes
        is_whole = rng.random(count) < np.mean(~np.isin(ends[others], ends[known.rows]))
        own_ends = ends[known.rows]
        folds = np.where(
            is_whole[own_ends] & ~known.checked, rng.integers(_FOLDS, size=count)[own_ends], folds
        )
    tests = [own for own in Folds(folds // 2, _FOLDS // 2) if not own[trained].all()]
    if is_kept := is_large(len(data.edges)) and len(trained) > _MANY:
        tests = [(folds == 0) | (known.checked & (known.checked.mean() < 1 / _FOLDS))]
    folds = np.where(tests[0], -1, folds % (_FOLDS // 2)) if is_kept else folds
    spread = np.arange(len(others)) % (folds.max() + 1)
    inputs = _by_folds(
        describer, np.append(known.rows[trained], others), folds, np.append(folds[trained], spread)
    )
    own, is_taught = inputs[: len(trained)], folds[trained] >= 0
    learner = _Learner(describer, own, are_independent=end is None)
    if not tests:  # All the labels are at one end.
        stack, scores = learner.weigh(learner.fit(own, known.take(trained)), known.take(trained))
        return stack, _held(data, trained, scores), inputs

    def fit_without(is_tested: Mask) -> tuple[list[Evidence], list[list[Floats]]]:
        """Give the sources, and their signals at the tested rows."""
        taught, tested = trained[~is_tested[trained]], trained[is_tested[trained]]
        if is_kept or not len(tested):
            described = np.vstack([own[is_taught], own[~is_taught]])
        else:
            taught, inner = taught[evenly(len(taught), 2 * _MANY)], np.where(is_tested, -1, folds)
            both = np.append(taught, tested)
            described = _by_folds(describer, known.rows[both], inner, inner[both])
        found = learner.fit(described[: len(taught)], known.take(taught), holds_out=False)
        return found, learner.signals(found, described[len(taught) :])

    fits, parts = zip(
        *run_tasks(fit_without, [np.zeros(len(known), bool)] * (not is_kept) + tests), strict=True
    )
    evidence = [
        Evidence(
            _bagged([each.source for each in alike]), [np.vstack(each) for each in zip(*signals, strict=True)]
        )
        for alike, signals in zip(zip(*fits, strict=True), zip(*parts, strict=True), strict=True)
    ]
    tested = np.concatenate([trained[each[trained]] for each in tests])
    stack, scores = learner.weigh(evidence, known.take(tested))
    return stack, _held(data, tested, scores), inputs


def _forward(describer: Describer, trained: Ints, others: Ints) -> tuple[Stack, HeldOut, Floats]:
    """Fit on all the labels; and test a fit on the older ones on the newest, with labels that lag."""
    data, known = describer.data, describer.data.target
    times = data.edges.times[known.rows]
    starts = np.unique(np.sort(times[trained])[np.arange(1, _PERIODS) * len(trained) // _PERIODS])
    periods = np.searchsorted(starts, times, "right")
    period_ends = np.nextafter(np.append(starts, np.inf)[periods], -np.inf)
    known_after = np.where(times < times[trained].min(), times, period_ends)
    passes = [(np.append(known.rows[trained], others), None), (known.rows[trained], known_after)]
    inputs, lagging = run_tasks(lambda each: describer.at(each[0], known, each[1]), passes)

    def fit(kept: Mask) -> tuple[Stack, Floats]:
        both, twice = (
            np.vstack([inputs[: len(trained)][kept], lagging[kept]]),
            known.take(np.tile(trained[kept], 2)),
        )
        learner = _Learner(describer, both, are_independent=False)
        groups = np.tile(np.arange(kept.sum()) * _PERIODS // kept.sum(), 2)
        return learner.weigh(learner.fit(both, twice, groups), twice)

    stack, scores = fit(np.ones(len(trained), bool))
    is_new = periods[trained] > max(0, periods.max() - _TESTED_PERIODS)
    if min(is_new.sum(), (~is_new).sum()) < LEAST_COMPARED:
        return stack, _held(data, trained, scores[len(trained) :]), inputs
    tested = is_new | known.checked[trained]
    scores = fit(~tested)[0].scores(describer.feature.with_diffusion(lagging[tested]))
    return stack, _held(data, trained[tested], scores, float(times[trained[is_new]].min())), inputs


@dataclass(frozen=True)
class OnEdges(Method):
    name = "classify-edges"
    reads_attributes = True

    @property
    def picks_likeliest(self) -> bool:
        return True

    def fit(self, data: Dataset) -> Fit:
        describer, edges = Describer(EdgeInputs.of(data), data), data.edges
        others, order = _others(data), _canonical(data)
        end, most = _lumping_end(data, others), _MOST_TRAINED // 3 if is_large(len(edges)) else _MOST_TRAINED
        trained = order[-most // 2 :] if edges.is_dated else order[evenly(len(order), most)]
        trained = np.append(trained, np.setdiff1d(np.flatnonzero(data.target.checked), trained))
        with serial_blas():
            if edges.is_dated:
                others = others[edges.times[others] >= edges.times[data.target.rows[trained[0]]]]
                stack, held, inputs = _forward(describer, trained, others)
            else:
                stack, held, inputs = _in_hindsight(describer, trained, others, end)
        if end is None:
            differences = _differences(
                inputs[evenly(len(trained), _COMPARED)], inputs[len(trained) :], data.seed
            )
        else:
            differences = (f"they lie together, at the same {edges.end_names[end]}",)
        return Fit(scores_of(stack, describer), held_out=held, stack=stack, differences=differences)
