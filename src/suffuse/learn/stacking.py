"""Fitting a stack: the views at held-out nodes, the sources that learn from them, and their weights."""

from dataclasses import replace

import numpy as np

from suffuse.engine.arrays import Floats, Ints, Mask, evenly
from suffuse.engine.runtime.dense import serial_blas
from suffuse.engine.runtime.memory import require_memory
from suffuse.inputs.dataset import Dataset
from suffuse.learn.fits import HeldOut
from suffuse.learn.plan import Plan
from suffuse.learn.regressions import Training, regression_evidence
from suffuse.learn.sources import Evidence, Predicted, walk_evidence
from suffuse.learn.stack import REACHED, UNKNOWN, Stack, situations
from suffuse.learn.weighing import Weigher, reads_attributes
from suffuse.views.attributes import AttributeView
from suffuse.views.base import View, all_inputs
from suffuse.views.degrees import DegreeView
from suffuse.views.embeddings import EmbeddingView
from suffuse.views.walks import WalkView

_MOST_WEIGHED = 2**20  # rows times columns: plenty for twenty weights
_WORTH_WIDENING = 0.2  # the share of the influence from which an embedding gets more dimensions
_MOST_TRAINED = 20_000  # rows; a regression gains little from more
# For each held-out row and column: the sources' features; and where they are weighed, float64 copies of them.
_EVIDENCE_BYTES, _WEIGHING_BYTES = 130, 400


def _require_room(n_held: int, n_columns: int) -> None:
    cells = n_held * n_columns
    needed = _EVIDENCE_BYTES * cells + _WEIGHING_BYTES * min(cells, _MOST_WEIGHED)
    require_memory(needed, f"Weighing the evidence on {n_columns:,} classes", "Method adadif takes less.")


def _training_order(data: Dataset, held: Ints, most: int) -> Ints:
    """Positions among the known nodes: the held-out ones, and then others that attributes can learn from."""
    others = np.delete(np.arange(len(data.target)), held) if data.nodes is not None else held[:0]
    return np.append(held, data.random().permutation(others)[: max(0, most - len(held))])


def _at(evidence: list[Evidence], rows: Ints) -> list[Evidence]:
    return [
        Evidence(source, [each[rows] if each.ndim == 2 else each for each in found])
        for source, found in evidence
    ]


def _predicted(view: EmbeddingView | None, data: Dataset, walks: WalkView, held: Ints) -> list[Evidence]:
    left_out = {} if view is None else view.left_out(data)
    return [Evidence(Predicted(name), walks.loss.features(each[held])) for name, each in left_out.items()]


def fit_stack(
    data: Dataset, plan: Plan, walks: WalkView, held: Mask, densities: Floats, *, balanced: bool = False
) -> tuple[Stack, HeldOut]:
    """`densities` are the walks' mixes at the `held` nodes, each without its own value."""
    target, positions = data.target, np.flatnonzero(held)
    _require_room(len(positions), target.values.shape[1])
    views: list[View] = [walks, DegreeView.fit(data)] if plan.regressions else [walks]
    most = _MOST_TRAINED
    if plan.smoothings:
        views.append(attributes := AttributeView.fit(data, plan.smoothings))
        most = min(most, _MOST_WEIGHED * 3 // attributes.encoding.width)
    order = _training_order(data, positions, most)
    rows = dict(zip(walks.names, densities, strict=True))
    for view in views[1:]:
        rows |= view.at(data, target.rows[order])
    inputs, situation = all_inputs(views, rows), situations(rows)
    training = Training(
        inputs, 1.0 * target.values[order], target.strata[order], len(positions), walks.loss, data.seed
    )
    with serial_blas():
        evidence = [*walk_evidence(walks, inputs), *regression_evidence(plan.regressions, training)]
        judged = np.flatnonzero(target.in_company[positions])
        judged = judged[evenly(len(judged), max(1, _MOST_WEIGHED // target.values.shape[1]))]

        def weigh(evidence: list[Evidence], views: list[View], known: Mask) -> tuple[Stack, Floats]:
            kept, scores = judged[known[judged]], np.zeros((len(judged), target.values.shape[1]))
            weigher, own = (
                Weigher(views, training.values[kept], situation[kept], balanced),
                _at(evidence, kept),
            )
            found = weigher.weigh(own)
            stack, scores[known[judged]], _ = weigher.pruned(own, found) if plan.large else found
            return replace(stack, skipped=plan.skipped), scores

        for embedded in plan.embeddings or [None]:
            all_views = views if embedded is None else [*views, embedded]
            all_evidence = [*evidence, *_predicted(embedded, data, walks, positions)]
            stack, scores = weigh(all_evidence, all_views, situation != UNKNOWN)
            if embedded and sum(stack.influence.get(name, 0) for name in embedded.names) < _WORTH_WIDENING:
                break
        graph_alone = None
        if plan.smoothings:
            of_graph = [each for each in all_evidence if not reads_attributes(each.source)]
            graph_alone = weigh(of_graph, all_views, situation == REACHED)[1]
    return stack, HeldOut(target.take(positions[judged]), scores, graph_alone)
