"""The default method: a diffusion, corrected by other evidence as far as held-out labels support it."""

from collections.abc import Callable
from dataclasses import dataclass, replace
from functools import partial

import numpy as np

from suffuse.dataset.dataset import Dataset
from suffuse.dataset.numbers import Numbers, Scale
from suffuse.engine.arrays import Floats, nonzero_rows
from suffuse.engine.operator import Seeds
from suffuse.engine.rows import NodeColumns
from suffuse.engine.series import PageRank, truncated_weights
from suffuse.engine.threads import ahead
from suffuse.engine.walk import walk_from
from suffuse.features.feature import all_columns
from suffuse.features.walks import BRIEF, CONTRAST, DIFFUSION, SHORT, SINGLE_STEPS, WalkFeature
from suffuse.learn.folds import HeldOut
from suffuse.learn.methods.adadif import AdaDif
from suffuse.learn.methods.method import Fit, Method
from suffuse.learn.methods.student import with_student
from suffuse.learn.methods.walk_length import choose_walk_length, forward_mixes
from suffuse.learn.stack.plan import Plan, walks_beside
from suffuse.learn.stack.self_taught import SelfTaught
from suffuse.learn.stack.sources import Stack
from suffuse.learn.stack.stacking import fit_by_blocks, fit_by_folds, fit_by_texts, fit_stack, require_room

_DAMPING = 0.95  # of a diffusion that is not learnt; the single steps speak for what lies near
_VALUE_DAMPING = (
    0.6  # Values are alike over shorter distances than classes are; the other mixes reach further.
)
_STEPS, _FEW_STEPS, _CONTRAST_STEPS, _MOST_STEPS = 12, 6, 11, 60
_WATCHED = 2000  # nodes, which show how far the walks have got
_HARDLY_ANY = 0.002  # a share of the nodes that the walks miss
_LEAST_SKEW = 1.0  # With less, logarithms are not worth a trial.


def _for_each_class(weights: Floats, data: Dataset) -> Floats:
    return np.tile(weights, (data.labelled.n_classes, 1))


def _strengths(data: Dataset) -> Floats:
    """Give the mean edge weight at each class's only label. With equal masses, a light edge would carry as much."""
    rows = data.target.rows
    weights = data.walk.degrees_of(rows) / data.walk.edge_counts_of(rows).clip(1) @ data.labelled.indicator
    return weights / (weights.max(initial=0) or 1)


def _applied(
    data: Dataset, plan: Plan, walks: WalkFeature, weights: Floats, fit: Callable[[], tuple[Stack, HeldOut]]
) -> Fit:
    """The walk from all the labels does not depend on the fit, so on a small graph the two run side by side."""
    walked = ahead(partial(walks.columns, data)) if walks_beside(data) and not plan.student else None
    stack, held_out = fit()
    if plan.student:
        stack, columns = with_student(data, stack, held_out, partial(fit_by_folds, plan=plan, walks=walks))
    elif walked is None:
        columns = stack.columns(data)
    else:
        columns = all_columns(stack.features[1:], data) | {name: walked()[name] for name in stack.walks.names}
    scores = data.walk.map_rows(stack.scores, columns, data.labelled.n_classes)
    return Fit(scores, weights, held_out=held_out, stack=stack)


@dataclass(frozen=True)
class Auto(AdaDif):
    """Its diffusion is AdaDIF's, and is tuned as that is. On a large graph, a shorter one may replace it."""

    balanced: bool | None = None
    quick: bool | None = None

    name = "auto"
    reads_attributes = True
    cell_bytes = 60

    @property
    def picks_likeliest(self) -> bool:
        return not self.balanced

    def _is_free(self, data: Dataset) -> bool:
        """Whether nobody has asked for a diffusion of their own."""
        return self == self.for_target(data.target, {"balanced": self.balanced, "quick": self.quick})

    def fit(self, data: Dataset) -> Fit:
        sizes, are_named = data.labelled.class_sizes, bool(data.labels.descriptions)
        if np.count_nonzero(sizes + are_named) < 2:  # Attributes have no classes to tell apart.
            data = replace(data, nodes=None)
        plan, linked = Plan.of(data, quick=bool(self.quick)), data.linked()
        for embedded in plan.embeddings[:1] if walks_beside(data) else ():
            embedded.start(data)
        steps = max(self.steps, *SINGLE_STEPS)
        if SelfTaught in plan.sources and (sizes.max() < 2 or np.count_nonzero(sizes) < 2):
            stack = fit_by_texts(data, plan, WalkFeature.fit(data.target, np.ones((1, len(sizes))), 0))
            none = HeldOut(data.target.take(data.target.rows[:0]), np.empty((0, len(sizes))))
            return Fit(stack.apply(data), held_out=none, stack=stack)
        chooses_length = plan.large and self._is_free(data) and data.target.times is None
        if data.nodes is not None or linked.target.can_hold_out.any():
            folds = plan.length_folds(data) if chooses_length else plan.folds(data, steps)
            require_room(len(data.target) if folds is None else int(folds.held.sum()), data.target.n_walked)
        # With one label a class, AdaDIF could only learn to walk back to it.
        if not linked.target.can_hold_out.any():
            weights = _for_each_class(truncated_weights(PageRank(_DAMPING), self.steps), data)
            if data.nodes is None:
                stack = Stack.of_diffusion(WalkFeature.fit(data.target, weights.T * _strengths(data), 0))
                return Fit(stack.apply(data), weights, stack=stack)
        elif chooses_length:
            return self._fit_with_chosen_length(data, plan)
        elif plan.fixed_steps and self._is_free(data):
            steps = min(plan.fixed_steps, self.steps)
            weights = _for_each_class(truncated_weights(PageRank(_DAMPING), steps), data)
        else:
            weights = self.learn(linked)

        walks = WalkFeature.fit(data.target, weights.T, steps, kept=BRIEF if plan.quick else SHORT)
        fit = partial(fit_by_folds, data, plan, walks, balanced=bool(self.balanced))
        return _applied(data, plan, walks, weights, fit)

    def _fit_with_chosen_length(self, data: Dataset, plan: Plan) -> Fit:
        chosen = choose_walk_length(
            data,
            folds := plan.length_folds(data),
            min(self.steps, plan.fixed_steps) if plan.quick else self.steps,
        )
        weights = _for_each_class(chosen.best_mix, data)
        walks = WalkFeature.fit(data.target, weights.T, len(chosen.densities), kept=SHORT)
        if not chosen.settled or self.balanced or data.nodes is not None:
            densities = np.einsum(
                "mkc,krc->mrc", walks.stacked(data.target).astype(data.walk.dtype), chosen.densities
            )
            fit = partial(fit_stack, data, plan, walks, folds.held, densities, balanced=bool(self.balanced))
            return _applied(data, plan, walks, weights, fit)
        stack = replace(
            Stack.of_diffusion(walks), skipped={"all but the diffusion": "it settled every class"}
        )
        held_out = HeldOut(data.target.take(folds.held), stack.scores({DIFFUSION: chosen.densities[-1]}))
        walked = data.take(~folds.held) if folds.count == 1 else data
        width = data.target.n_walked
        columns = (
            stack.columns(walked) if chosen.last is None else {DIFFUSION: NodeColumns(chosen.last, width)}
        )
        scores = data.walk.map_rows(stack.scores, columns, width)
        return Fit(scores, weights, walked=walked.target, held_out=held_out, stack=stack)


def _reach(data: Dataset) -> int:
    """The steps that take the known values to nearly all the nodes with a path to one.

    Ranges are measured only where the walks arrive. To walk further would blur a graph that mixes fast.
    """
    walk, known = data.walk, data.target.rows
    rng = data.random().spawn(1)[0]  # The user may have drawn the known nodes from the same seed.
    watched = np.unique(rng.integers(walk.n_nodes, size=_WATCHED))
    watched = watched[np.isin(walk.components_of(watched), walk.components_of(known))]
    missed, steps = ~np.isin(watched, known), 0
    seeds = Seeds(known, np.zeros(len(known), np.int64), np.ones(len(known)), 1)
    blocks = walk_from(walk, seeds, _MOST_STEPS)
    while steps < _MOST_STEPS and missed.sum() > _HARDLY_ANY * len(watched):
        missed &= ~nonzero_rows(walk.gather(next(blocks), watched, 1))
        steps += 1
    return steps


def _contrast(data: Dataset) -> Floats:
    """Steps by columns. Faint communities show in long walks, as a small departure from the mean of all the values.

    The difference of two walks cancels that mean, and so may be amplified.
    """
    forward = forward_mixes(_CONTRAST_STEPS, max(data.walk.n_entries / data.walk.n_nodes, 4))[-2:]
    shorter, longer = forward / forward.sum(axis=1, keepdims=True)
    return np.column_stack([shorter - longer, np.eye(_CONTRAST_STEPS)[-2:].mean(axis=0)])


def _walks_of_values(data: Dataset, plan: Plan, least_steps: int) -> WalkFeature:
    steps = max(least_steps, _FEW_STEPS if plan.quick or plan.large else _STEPS)
    walks = WalkFeature.fit(data.target, truncated_weights(PageRank(_VALUE_DAMPING), steps)[:, None], steps)
    if plan.large and not plan.quick:
        return replace(walks, names=(*walks.names, CONTRAST), mixes=walks.mixes | {CONTRAST: _contrast(data)})
    return walks


def _stack(data: Dataset, least_steps: int, *, quick: bool) -> tuple[Stack, HeldOut]:
    plan = Plan.of(data, quick=quick)
    return fit_by_folds(data, plan, _walks_of_values(data, plan, least_steps))


def _held_out_error(data: Dataset, least_steps: int) -> float:
    """Both the absolute and the squared error count: one alone is too fond of logarithms, the other too noisy."""
    held_out = _stack(data, least_steps, quick=True)[1]
    assert isinstance(held_out.target, Numbers)
    given = held_out.target.given
    predicted = held_out.target.scale.restored(held_out.scores[:, 0])
    errors = np.abs(predicted - given) / (given.max() or 1)
    return float(errors.mean() * np.sqrt(np.mean(errors**2)))


def on_best_scale(data: Dataset) -> Dataset:
    """With the values or their logarithms, whichever a quick fit predicts better in the user's units."""
    known = data.usable().known_values
    if known.given.min() < 0 or np.mean(known.values**3) < _LEAST_SKEW:
        return data
    offset = 0.0 if known.given.all() else float(known.given[known.given > 0].min())
    if data.known_values.given.min() + offset <= 0:
        return data
    logarithms = data.with_target(data.known_values.on_scale(Scale.fit(known.given, offset)))
    steps = _reach(data.usable())
    return min(data, logarithms, key=lambda each: _held_out_error(each.usable(), steps))


@dataclass(frozen=True)
class Numeric(Method):
    quick: bool | None = None

    name = "regress"
    on_cluster = reads_attributes = tiled = True

    def fit(self, data: Dataset) -> Fit:
        stack, held_out = _stack(data, _reach(data), quick=bool(self.quick))
        return Fit(stack.apply(data), held_out=held_out, stack=stack)

    def fit_for_far_nodes(self, data: Dataset, far: float) -> Fit:
        """Fit for known nodes that lie together, where the share `far` of the others lie beyond them."""
        plan = Plan.of(data, quick=bool(self.quick))
        stack, held_out = fit_by_blocks(data, plan, _walks_of_values(data, plan, _reach(data)), far)
        return Fit(stack.apply(data), held_out=held_out, stack=stack)
