"""The default method: a diffusion, corrected by other evidence as far as held-out labels support it."""

from dataclasses import dataclass, replace

import numpy as np

from suffuse.engine.arrays import Floats
from suffuse.engine.walk.rows import NodeColumns
from suffuse.engine.walk.series import PageRank, truncated_weights
from suffuse.inputs.dataset import Dataset
from suffuse.learn.fits import Fit, HeldOut
from suffuse.learn.methods.adadif import AdaDif
from suffuse.learn.plan import Plan
from suffuse.learn.scouting import scout
from suffuse.learn.stack import Stack
from suffuse.learn.stacking import fit_by_folds, fit_stack, require_room
from suffuse.views.walks import DIFFUSION, SINGLE_STEPS, WalkView

_DAMPING = 0.95  # of a diffusion that is not learnt; the single steps speak for what lies near
# In `accuracy.py published`, more weight on the far step gains on citeseer and loses on cora.
_FAR_STEP, _FAR_WEIGHT = 60, 0.4
_BY_STRENGTH = 0.25  # A power that settles ties, and costs nothing in `points.py`.


def _for_each_class(weights: Floats, data: Dataset) -> Floats:
    return np.tile(weights, (data.labelled.n_classes, 1))


def _with_far_step(diffusion: Floats) -> Floats:
    longer = np.pad(diffusion, ((0, _FAR_STEP - len(diffusion)), (0, 0)))
    longer[-2:] = _FAR_WEIGHT / 2  # One step alone would miss half of a bipartite graph.
    return longer


def _by_strength(diffusion: Floats, data: Dataset) -> Floats:
    """A label sends the same mass down a light edge as down a heavy one, so a class on heavy edges gets a lead.

    The lead fades as the class gains labels, for then weights already decide where its mass goes.
    """
    labelled, counts = data.labelled, data.walk.edge_counts_of(data.target.rows)
    logs = np.log(np.where(counts > 0, data.walk.degrees_of(labelled.rows) / np.maximum(counts, 1), 1)).clip(
        -10, 10
    )
    if not logs.any():
        return diffusion
    leads = (logs - logs.mean()) @ labelled.indicator / labelled.class_sizes.clip(1) ** 2
    return diffusion * np.exp(_BY_STRENGTH * leads)


@dataclass(frozen=True)
class Auto(AdaDif):
    """Its diffusion is AdaDIF's, and is tuned as that is. On a large graph, scouting may replace it."""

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
        if np.count_nonzero(data.labelled.class_sizes) < 2:  # Attributes have no classes to tell apart.
            data = replace(data, nodes=None)
        plan, linked = Plan.of(data, quick=bool(self.quick)), data.linked()
        steps = max(self.steps, *SINGLE_STEPS)
        scouts = plan.large and self._is_free(data) and data.target.times is None
        if data.nodes is not None or linked.target.in_company.any():
            folds = plan.scouted_folds(data) if scouts else plan.folds(data, steps)
            require_room(len(data.target) if folds is None else int(folds.held.sum()), data.target.n_walked)
        # With one label a class, AdaDIF could only learn to walk back to it.
        if not linked.target.in_company.any():
            weights = _for_each_class(truncated_weights(PageRank(_DAMPING), self.steps), data)
            if data.nodes is None:
                stack = Stack.of_diffusion(WalkView.fit(data.target, _by_strength(weights.T, data), 0))
                return Fit(stack.apply(data), weights, stack=stack)
            diffusion = weights.T
        elif scouts:
            return self._fit_by_scouting(data, plan)
        elif plan.fixed_steps and self._is_free(data):
            steps = min(plan.fixed_steps, self.steps)
            weights = _for_each_class(truncated_weights(PageRank(_DAMPING), steps), data)
            diffusion = weights.T
        else:
            weights = self.learn(linked)
            diffusion = _with_far_step(weights.T) if plan.far_step and self.steps == Auto.steps else weights.T
        walks = WalkView.fit(data.target, _by_strength(diffusion, data), steps, brief=plan.quick)
        stack, held_out = fit_by_folds(data, plan, walks, balanced=bool(self.balanced))
        return Fit(stack.apply(data), weights, held_out=held_out, stack=stack)

    def _fit_by_scouting(self, data: Dataset, plan: Plan) -> Fit:
        scouted = scout(
            data,
            folds := plan.scouted_folds(data),
            min(self.steps, plan.fixed_steps) if plan.quick else self.steps,
        )
        weights = _for_each_class(scouted.best_mix, data)
        walks = WalkView.fit(data.target, weights.T, len(scouted.densities))
        if not scouted.settled or self.balanced or data.nodes is not None:
            densities = np.einsum(
                "mkc,krc->mrc", walks.stacked(data.target).astype(data.walk.dtype), scouted.densities
            )
            stack, held_out = fit_stack(
                data, plan, walks, folds.held, densities, balanced=bool(self.balanced)
            )
            return Fit(stack.apply(data), weights, held_out=held_out, stack=stack)
        stack = replace(
            Stack.of_diffusion(walks), skipped={"all but the diffusion": "it settled every class"}
        )
        held_out = HeldOut(data.target.take(folds.held), stack.scores({DIFFUSION: scouted.densities[-1]}))
        walked, width = data.take(~folds.held) if folds.count == 1 else data, data.target.n_walked
        columns = (
            stack.columns(walked) if scouted.last is None else {DIFFUSION: NodeColumns(scouted.last, width)}
        )
        scores = data.walk.map_rows(stack.scores, columns, width)
        return Fit(scores, weights, walked=walked.target, held_out=held_out, stack=stack)
