"""Fitting a stack: the views at held-out nodes, the sources that learn from them, and their weights."""

from dataclasses import replace

import numpy as np

from suffuse.engine.arrays import Floats, Ints, Mask, evenly
from suffuse.engine.runtime.dense import serial_blas
from suffuse.engine.runtime.memory import require_memory
from suffuse.engine.walk.rows import Rows
from suffuse.inputs.dataset import Dataset
from suffuse.learn.fits import HeldOut
from suffuse.learn.forward import rows_as_of, snapshot_moments
from suffuse.learn.left_out import leave_out
from suffuse.learn.plan import Plan
from suffuse.learn.regressions import Training, regression_evidence
from suffuse.learn.sources import Evidence, Predicted, walk_evidence
from suffuse.learn.stack import REACHED, UNKNOWN, Stack, situations
from suffuse.learn.weighing import Weigher, reads_attributes
from suffuse.views.attributes import OWN, AttributeView
from suffuse.views.base import View, all_inputs
from suffuse.views.degrees import DEGREE, DegreeView
from suffuse.views.embeddings import EmbeddingView
from suffuse.views.joint import JOINT, JointView
from suffuse.views.walks import WalkView

_MOST_WEIGHED = 2**20  # rows times columns: plenty for twenty weights
_WORTH_WIDENING = 0.2  # the share of the influence from which an embedding gets more dimensions
NEWEST = 0.4  # the share of dated labels that a fit is tested on
_MOST_TRAINED = 20_000  # rows; a regression gains little from more
# For each held-out row and column: the sources' features; and where they are weighed, float64 copies of them.
_EVIDENCE_BYTES, _WEIGHING_BYTES = 130, 400


def require_room(n_held: int, n_columns: int) -> None:
    """Before any walk."""
    cells = n_held * n_columns
    needed = _EVIDENCE_BYTES * cells + _WEIGHING_BYTES * min(cells, _MOST_WEIGHED)
    require_memory(needed, f"Weighing the evidence on {n_columns:,} classes", "Method adadif takes less.")


def _fit_views(data: Dataset, plan: Plan, walks: WalkView) -> tuple[list[View], int]:
    """Also how many known nodes the regressions can afford to learn from."""
    views: list[View] = (
        [walks, DegreeView.fit(data)] if plan.regressions or data.target.times is not None else [walks]
    )
    if not plan.smoothings:
        return views, _MOST_TRAINED
    attributes = AttributeView.fit(data, plan.smoothings)
    return [*views, attributes], min(_MOST_TRAINED, _MOST_WEIGHED * 3 // attributes.encoding.width)


def _at(evidence: list[Evidence], rows: Ints) -> list[Evidence]:
    return [
        Evidence(source, [each[rows] if each.ndim == 2 else each for each in found])
        for source, found in evidence
    ]


class _StackFitter:
    """What the views' `rows` teach. They are those of the known nodes at `order`, the first `n_held` held out."""

    def __init__(
        self,
        data: Dataset,
        plan: Plan,
        views: list[View],
        rows: Rows,
        order: Ints,
        n_held: int,
        balanced: bool,
    ) -> None:
        target, walks = data.target, views[0]
        assert isinstance(walks, WalkView)
        self.data, self.plan, self.views, self.balanced, self.loss = data, plan, views, balanced, walks.loss
        self.held, self.situation, inputs = order[:n_held], situations(rows), all_inputs(views, rows)
        self.truth = 1.0 * target.values[order]
        training = Training(inputs, self.truth, target.strata[order], n_held, walks.loss, data.seed)
        self.evidence = [*walk_evidence(walks, inputs), *regression_evidence(plan.regressions, training)]
        judged = np.flatnonzero(target.in_company[self.held])
        self.judged = judged[evenly(len(judged), max(1, _MOST_WEIGHED // target.values.shape[1]))]

    def _weigh(self, evidence: list[Evidence], views: list[View], known: Mask) -> tuple[Stack, Floats]:
        kept, scores = self.judged[known[self.judged]], np.zeros((len(self.judged), self.truth.shape[1]))
        weigher, own = (
            Weigher(views, self.truth[kept], self.situation[kept], self.balanced),
            _at(evidence, kept),
        )
        found = weigher.weigh(own)
        stack, scores[known[self.judged]], _ = weigher.pruned(own, found) if self.plan.large else found
        return replace(stack, skipped=self.plan.skipped), scores

    def _beside_attributes(self, embedded: EmbeddingView) -> list[EmbeddingView | JointView]:
        if not self.plan.joint:
            return [embedded]
        attributes = next(view for view in self.views if isinstance(view, AttributeView))
        return [embedded, JointView((JOINT,), embedded.dimensions, replace(attributes, names=(OWN,)))]

    def stack(self) -> tuple[Stack, HeldOut]:
        evidence, views = self.evidence, self.views
        if not self.plan.embeddings:
            stack, scores = self._weigh(evidence, views, self.situation != UNKNOWN)
        for embedded in self.plan.embeddings:
            added = self._beside_attributes(embedded)
            left_out = {name: each for view in added for name, each in view.left_out(self.data).items()}
            views = [*self.views, *added]
            evidence = self.evidence + [
                Evidence(Predicted(name), self.loss.features(left_out[name][self.held])) for name in left_out
            ]
            stack, scores = self._weigh(evidence, views, self.situation != UNKNOWN)
            if sum(stack.influence.get(name, 0) for name in left_out) < _WORTH_WIDENING:
                break
        graph_alone = None
        if self.plan.smoothings:
            of_graph = [each for each in evidence if not reads_attributes(each.source)]
            graph_alone = self._weigh(of_graph, views, self.situation == REACHED)[1]
        return stack, HeldOut(self.data.target.take(self.held[self.judged]), scores, graph_alone)


def fit_stack(
    data: Dataset, plan: Plan, walks: WalkView, held: Mask, densities: Floats, *, balanced: bool = False
) -> tuple[Stack, HeldOut]:
    """`densities` are the walks' mixes at the `held` nodes, each without its own value."""
    (views, most), order = _fit_views(data, plan, walks), np.flatnonzero(held)
    if data.nodes is not None:  # Attributes can also learn from nodes that were not held out.
        order = np.append(
            order, data.random().permutation(np.flatnonzero(~held))[: max(0, most - len(order))]
        )
    rows = dict(zip(walks.names, densities, strict=True))
    for view in views[1:]:
        rows |= view.at(data, data.target.rows[order])
    with serial_blas():
        return _StackFitter(data, plan, views, rows, order, int(held.sum()), balanced).stack()


def fit_by_folds(
    data: Dataset, plan: Plan, walks: WalkView, *, balanced: bool = False
) -> tuple[Stack, HeldOut]:
    """Dated labels are held out by their times instead."""
    if data.target.times is not None:
        return _fit_forward(data, plan, walks, data.target.times, balanced)
    mixes = walks.stacked(data.target)
    folds = plan.folds(data, mixes.shape[1])
    held = np.ones(len(data.target), bool) if folds is None else folds.held
    return fit_stack(data, plan, walks, held, leave_out(data, mixes, folds), balanced=balanced)


def _fit_forward(
    data: Dataset, plan: Plan, walks: WalkView, times: Floats, balanced: bool
) -> tuple[Stack, HeldOut]:
    """Two stacks are fitted to the same snapshots: one to all the labels, and one to be tested on the newest."""
    views, most = _fit_views(data, plan, walks)
    all_times = np.sort(times)
    order = np.sort(np.argsort(-times, kind="stable")[:most])
    moments = snapshot_moments(times := times[order], plan.snapshots)
    rows = rows_as_of(data, views, data.target.rows[order], times, moments, among_peers=True)

    def fit(kept: Mask) -> tuple[Stack, HeldOut]:
        own = {name: each[kept] for name, each in rows.items()}
        with serial_blas():
            return _StackFitter(data, plan, views, own, order[kept], int(kept.sum()), balanced).stack()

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
