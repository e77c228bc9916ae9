"""Fitting a stack: the features at held-out nodes, the sources that learn from them, and their weights.

With dated labels, a node's features have no later edge, and no label of its own time or later.
A neighbour's summaries would bring a node's later edges back to it, so whole snapshots of the graph are taken.
Nodes whose times lie close share one, from the earliest of them; only their own summaries are exact.
"""

from collections.abc import Sequence
from dataclasses import replace

import numpy as np

from suffuse.dataset.dataset import Dataset
from suffuse.engine.arrays import Floats, Ints, Mask, evenly
from suffuse.engine.fitting.logistic import softmax
from suffuse.engine.memory import require_memory
from suffuse.engine.operator import Seeds
from suffuse.engine.rows import Rows
from suffuse.engine.threads import serial_blas
from suffuse.engine.walk import gather_rows, mixed_densities
from suffuse.features.attributes import OWN, AttributeFeature
from suffuse.features.degrees import DEGREE, DegreeFeature
from suffuse.features.embeddings import JOINT, EmbeddingFeature, JointFeature
from suffuse.features.feature import Feature, all_inputs
from suffuse.features.walks import DIFFUSION, WalkFeature
from suffuse.learn.folds import Folds, HeldOut
from suffuse.learn.left_out import leave_out
from suffuse.learn.stack.plan import Plan, folds_for
from suffuse.learn.stack.regressions import FittedSource, Training, fitted_evidence
from suffuse.learn.stack.self_taught import SelfTaught
from suffuse.learn.stack.sources import (
    NAME_GAIN,
    REACHED,
    UNKNOWN,
    Evidence,
    Predicted,
    Stack,
    situations,
    walk_evidence,
    with_unlabelled,
)
from suffuse.learn.stack.weighing import Weighed, Weigher
from suffuse.progress import track

_MOST_WEIGHED = 2**20  # rows times columns: plenty for twenty weights
# An embedding is widened if it raises the held-out log-likelihood of a node by so much. Widening is cheap on a graph
# of fewer nodes than the second, and takes less in proportion. Beside the cost of attributes, any gain will do.
_WORTH_WIDENING, _CHEAP_TO_WIDEN = 0.05, 10_000
_BLOCKS = 5  # of known nodes that lie together
NEWEST = 0.4  # the share of dated labels that a fit is tested on
_MOST_TRAINED = 20_000  # rows; a regression gains little from more
# For each held-out row and column: the sources' features; and where they are weighed, float64 copies of them.
_EVIDENCE_BYTES, _WEIGHING_BYTES = 130, 400


def snapshot_moments(times: Floats, most: int) -> Floats:
    """For each time, the earliest of its group. The groups hold about equally many."""
    distinct = np.unique(times)
    starts = (
        distinct if len(distinct) <= most else np.unique(np.sort(times)[np.arange(most) * len(times) // most])
    )
    return starts[np.searchsorted(starts, times, "right") - 1]


def _walked(data: Dataset, walks: WalkFeature, rows: Ints, moment: float, *, among_peers: bool) -> Floats:
    """`among_peers`, the walk also starts from the other `rows`, which must then be known."""
    target = data.target
    earlier = np.ones(len(target), bool) if target.times is None else target.times < moment
    if not among_peers or earlier.sum() >= len(rows):
        known = target.take(earlier)
        return mixed_densities(data.walk, known.seeds(), rows, walks.stacked(known))
    data = data.take(earlier | np.isin(target.rows, rows))
    mixes = walks.stacked(data.target)
    return leave_out(data, mixes, folds_for(data, mixes.shape[1]))[:, data.target.locate(rows)[1]]


def rows_as_of(
    data: Dataset,
    features: Sequence[Feature],
    rows: Ints,
    times: Floats,
    moments: Floats,
    *,
    among_peers: bool = False,
) -> dict[str, Floats]:
    """The features' columns at distinct rows, each from the snapshot of its moment, which is at or before its time.

    With `among_peers`, a group that outnumbers the earlier labels is also spoken for by its own other members.
    """
    walks, found = features[0], dict[str, Floats]()
    assert isinstance(walks, WalkFeature)
    for moment in track(np.unique(moments).tolist(), "Going back in time"):
        own = np.flatnonzero(moments == moment)
        then = data if data.history is None else replace(data.history.before(moment), target=data.target)
        part = dict(
            zip(walks.names, _walked(then, walks, rows[own], moment, among_peers=among_peers), strict=True)
        )
        for feature in features[1:]:
            part |= feature.at(then, rows[own])
        for name, values in part.items():
            found.setdefault(name, np.zeros((len(rows), values.shape[1]), values.dtype))[own] = values
    for feature in features:
        if isinstance(feature, AttributeFeature) and data.history is not None:
            found[OWN] = feature.encoding.vectors(data.history.nodes_before(rows, times))
    return found


def require_room(n_held: int, n_columns: int) -> None:
    """Before any walk."""
    cells = n_held * n_columns
    needed = _EVIDENCE_BYTES * cells + _WEIGHING_BYTES * min(cells, _MOST_WEIGHED)
    require_memory(needed, f"Weighing the evidence on {n_columns:,} classes", "Method adadif takes less.")


def _fit_features(data: Dataset, plan: Plan, walks: WalkFeature) -> tuple[list[Feature], int]:
    """Also how many known nodes the regressions can afford to learn from."""
    features: list[Feature] = (
        [walks, DegreeFeature.fit(data)] if plan.sources or data.target.times is not None else [walks]
    )
    if not plan.smoothings:
        return features, _MOST_TRAINED
    attributes = AttributeFeature.fit(data, plan.smoothings)
    return [*features, attributes], min(_MOST_TRAINED, _MOST_WEIGHED * 3 // attributes.encoding.width)


def _at(evidence: list[Evidence], rows: Ints) -> list[Evidence]:
    return [
        Evidence(source, [each[rows] if each.ndim == 2 else each for each in found])
        for source, found in evidence
    ]


class _StackFitter:
    """What the features' `rows` teach. They are those of the known nodes at `order`, the first `n_held` held out."""

    def __init__(
        self,
        data: Dataset,
        plan: Plan,
        features: list[Feature],
        rows: Rows,
        order: Ints,
        n_held: int,
        balanced: bool,
    ) -> None:
        target, walks = data.target, features[0]
        assert isinstance(walks, WalkFeature)
        self.data = data
        self.plan = plan
        self.features = features
        self.balanced = balanced
        self.loss = walks.loss
        self.held = order[:n_held]
        self.situation = situations(rows)
        inputs = all_inputs(features, rows)
        self.truth = 1.0 * target.values[order]
        training = Training(
            inputs, self.truth, target.strata[order], n_held, walks.loss, data.seed, data, features
        )
        self.evidence = [*walk_evidence(walks, inputs), *fitted_evidence(plan.sources, training)]
        judged = np.flatnonzero(target.can_hold_out[self.held])
        some = judged[evenly(len(judged), max(1, _MOST_WEIGHED // target.values.shape[1]))]
        self.judged = np.union1d(some, judged[target.checked[self.held[judged]]])

    def _weigh(self, evidence: list[Evidence], features: list[Feature], known: Mask) -> Weighed:
        kept = self.judged[known[self.judged]]
        scores = np.zeros((len(self.judged), self.truth.shape[1]))
        weigher = Weigher(features, self.truth[kept], self.situation[kept], self.balanced)
        own = _at(evidence, kept)
        found = weigher.weigh(own)
        stack, scores[known[self.judged]], likelihoods = (
            weigher.pruned(own, found) if self.plan.large else found
        )
        for source, signals in (each for each in own if isinstance(each.source, SelfTaught)):
            if not self.truth.any(axis=0).all():
                stack = replace(stack, features=tuple(features), by_name=source)
                totals = np.log(scores[known[self.judged]] + 1e-30)
                scores[known[self.judged]] = softmax(with_unlabelled(totals, signals, self.loss))
        return Weighed(replace(stack, skipped=self.plan.skipped), scores, likelihoods)

    def _beside_attributes(self, embedded: EmbeddingFeature) -> list[EmbeddingFeature | JointFeature]:
        if not self.plan.joint:
            return [embedded]
        attributes = next(feature for feature in self.features if isinstance(feature, AttributeFeature))
        return [embedded, JointFeature((JOINT,), embedded.dimensions, replace(attributes, names=(OWN,)))]

    def stack(self) -> tuple[Stack, HeldOut]:
        evidence, features, is_known = self.evidence, self.features, self.situation != UNKNOWN
        dearness = 0 if self.plan.smoothings else min(1, self.data.walk.n_nodes / _CHEAP_TO_WIDEN)
        least_gain = _WORTH_WIDENING * dearness
        best = None if len(self.plan.embeddings) == 1 else self._weigh(evidence, features, is_known)
        for embedded in self.plan.embeddings:
            added = self._beside_attributes(embedded)
            left_out = {name: each for feature in added for name, each in feature.left_out(self.data).items()}
            more = [
                Evidence(Predicted(name), self.loss.signals(left_out[name][self.held])) for name in left_out
            ]
            tried = self._weigh(self.evidence + more, [*self.features, *added], is_known)
            is_last = embedded is self.plan.embeddings[-1]
            gains = np.ones(1) if best is None or is_last else tried.log_likelihoods - best.log_likelihoods
            if gains.sum() > 0:  # Otherwise it is not worth applying to every node.
                best, evidence, features = tried, self.evidence + more, [*self.features, *added]
            if gains.sum() <= least_gain * len(gains):
                break
        assert best is not None
        stack, scores, _ = best
        graph_alone = None
        if self.plan.smoothings:
            of_graph = [each for each in evidence if not each.source.reads_attributes]
            graph_alone = self._weigh(of_graph, features, self.situation == REACHED)[1]
        return stack, HeldOut(self.data.target.take(self.held[self.judged]), scores, graph_alone)


def _fitter(
    data: Dataset, plan: Plan, walks: WalkFeature, held: Mask, densities: Floats, balanced: bool
) -> _StackFitter:
    features, most = _fit_features(data, plan, walks)
    order = np.flatnonzero(held)
    if data.nodes is not None:  # Attributes can also learn from nodes that were not held out.
        order = np.append(
            order, data.random().permutation(np.flatnonzero(~held))[: max(0, most - len(order))]
        )
    rows = dict(zip(walks.names, densities, strict=True))
    for feature in features[1:]:
        rows |= feature.at(data, data.target.rows[order])
    with serial_blas():
        return _StackFitter(data, plan, features, rows, order, int(held.sum()), balanced)


def fit_stack(
    data: Dataset, plan: Plan, walks: WalkFeature, held: Mask, densities: Floats, *, balanced: bool = False
) -> tuple[Stack, HeldOut]:
    """`densities` are the walks' mixes at the `held` nodes, each without its own value."""
    fitter = _fitter(data, plan, walks, held, densities, balanced)
    with serial_blas():
        return fitter.stack()


def fit_by_texts(data: Dataset, plan: Plan, walks: WalkFeature) -> Stack:
    """With no label to hold out, nothing can weigh the sources, and the self-taught one is the best by far."""
    features, target = _fit_features(data, plan, walks)[0], data.target
    inputs = features[-1].inputs(features[-1].at(data, target.rows))
    training = Training(inputs, 1.0 * target.values, target.strata, 0, walks.loss, data.seed, data, features)
    with serial_blas():
        source = SelfTaught.fit(training).source
    kept = replace(walks, names=(DIFFUSION,)), features[-1]
    return Stack(
        kept,
        (source,),
        {source.name: NAME_GAIN * np.eye(1, 2)},
        {source.name: 1.0},
        1.0,
        walks.loss,
        by_name=source,
    )


def _left_out(data: Dataset, plan: Plan, walks: WalkFeature) -> tuple[Mask, Floats]:
    mixes = walks.stacked(data.target)
    folds = plan.folds(data, mixes.shape[1])
    return np.ones(len(data.target), bool) if folds is None else folds.held, leave_out(data, mixes, folds)


def _blocks(data: Dataset) -> Folds:
    """Cut the known rows into runs along a smooth random vector, so that each run lies in one part of the graph."""
    rows, count = data.target.rows, len(data.target)
    seeds = Seeds(
        rows, np.zeros(count, np.int64), data.random().standard_normal(count) * data.walk.degrees_of(rows), 1
    )
    heights = mixed_densities(
        data.walk, seeds, rows, np.eye(2, 4 * _BLOCKS)[:, ::-1].mean(axis=0)[None, :, None]
    )
    return Folds(np.argsort(np.argsort(heights.ravel())) * _BLOCKS // count, _BLOCKS)


def fit_by_blocks(data: Dataset, plan: Plan, walks: WalkFeature, far: float) -> tuple[Stack, HeldOut]:
    """Weigh the sources, for the share `far` of the nodes, by how they do on whole blocks that they did not see."""
    plan = replace(plan, large=False)  # Both sets of weights need every source.
    near, held_out = fit_stack(data, plan, walks, *_left_out(data, plan, walks))
    parts, truths, places = [], [], []
    for block in _blocks(data):
        others = data.take(~block)
        fitter = _fitter(others, plan, walks, *_left_out(others, plan, walks), False)
        own = {each.source.name: each.source for each in fitter.evidence}
        rows = gather_rows(data.walk, near.columns(others), data.target.rows[block])
        inputs = all_inputs(near.features, rows)
        sources = [own[each.name] if isinstance(each, FittedSource) else each for each in near.sources]
        parts.append(
            [
                [np.broadcast_to(signal, (block.sum(), 1)) for signal in each.signals(inputs, near.loss)]
                for each in sources
            ]
        )
        truths.append(data.target.values[block])
        places.append(situations(rows))
    evidence = [
        Evidence(source, [np.vstack(each) for each in zip(*own_parts, strict=True)])
        for source, own_parts in zip(near.sources, zip(*parts, strict=True), strict=True)
    ]
    known = np.flatnonzero((situation := np.concatenate(places)) != UNKNOWN)
    with serial_blas():
        remote = (
            Weigher(near.features, np.vstack(truths)[known], situation[known], False)
            .weigh(_at(evidence, known))
            .stack
        )
    weights = {
        name: (1 - far) * each + far * remote.weights.get(name, 0) for name, each in near.weights.items()
    }
    influence = {
        name: (1 - far) * each + far * remote.influence.get(name, 0) for name, each in near.influence.items()
    }
    return replace(near, weights=weights, influence=influence), held_out


def fit_by_folds(
    data: Dataset, plan: Plan, walks: WalkFeature, *, balanced: bool = False
) -> tuple[Stack, HeldOut]:
    """Dated labels are held out by their times instead."""
    if data.target.times is not None:
        return _fit_forward(data, plan, walks, data.target.times, balanced)
    return fit_stack(data, plan, walks, *_left_out(data, plan, walks), balanced=balanced)


def _fit_forward(
    data: Dataset, plan: Plan, walks: WalkFeature, times: Floats, balanced: bool
) -> tuple[Stack, HeldOut]:
    """Two stacks are fitted to the same snapshots: one to all the labels, and one to be tested on the newest."""
    features, most = _fit_features(data, plan, walks)
    all_times = np.sort(times)
    order = np.sort(np.argsort(-times, kind="stable")[:most])
    moments = snapshot_moments(times := times[order], plan.snapshots)
    rows = rows_as_of(data, features, data.target.rows[order], times, moments, among_peers=True)

    def fit(kept: Mask) -> tuple[Stack, HeldOut]:
        own = {name: each[kept] for name, each in rows.items()}
        with serial_blas():
            return _StackFitter(data, plan, features, own, order[kept], int(kept.sum()), balanced).stack()

    stack, held_out = fit(np.ones(len(order), bool))
    degrees = rows[DEGREE][:, 0]
    # A group that outnumbers the earlier labels was spoken for by its peers, so it is no fair test.
    starts, sizes = np.unique(moments, return_counts=True)
    unfair = starts[np.searchsorted(all_times, starts) < sizes].max(initial=-np.inf)
    later = starts[
        (starts > unfair) & (starts >= min(np.quantile(moments, 1 - NEWEST, method="lower"), starts[-1]))
    ]
    if not len(later):
        return stack, replace(
            held_out, degrees=degrees[np.isin(data.target.rows[order], held_out.target.rows)]
        )
    newest = moments >= later[0]
    with serial_blas():
        scores = fit(~newest)[0].scores({name: each[newest] for name, each in rows.items()})
    return stack, HeldOut(data.target.take(order[newest]), scores, None, degrees[newest], float(later[0]))
