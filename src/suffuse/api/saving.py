"""A fit as it is saved: with ids in place of rows."""

from dataclasses import replace

import numpy as np

from suffuse.api.describing import Fitted
from suffuse.api.labels import Labels
from suffuse.api.problem import Problem
from suffuse.engine.arrays import Ints
from suffuse.graph.graph import Graph
from suffuse.io.models import Saved
from suffuse.model.model import Learnt
from suffuse.tables.ids import join_series
from suffuse.targets.base import Target
from suffuse.targets.classes import Classes
from suffuse.targets.numbers import Numbers


def _with_strays(known: Target, labels: Labels) -> Target:
    if isinstance(known, Classes):
        whole = type(known).from_pairs(labels.rows, labels.codes, len(labels.classes))
        return replace(whole, times=labels.times)
    assert isinstance(known, Numbers)
    assert labels.values is not None
    values = known.scale.standardised(labels.values)[:, None]
    return replace(known, rows=labels.rows, values=values, given=labels.values, times=labels.times)


def as_saved(problem: Problem, learnt: Learnt, known: Target, unwalked: Ints) -> Saved:
    """Labelled nodes that the graph lacks are kept too, since they may have edges tomorrow."""
    graph, labels = problem.graph, problem.labels
    target, names = (
        _with_strays(known, labels),
        join_series([graph.ids.take(known.rows), labels.strays.series]),
    )
    held = replace(learnt.held_out.target, rows=target.locate(learnt.held_out.target.rows)[1])
    columns = {} if problem.data.nodes is None else problem.data.nodes.columns
    return Saved(
        learnt=replace(learnt, held_out=replace(learnt.held_out, target=held)),
        known=names,
        target=replace(target, rows=np.arange(len(target))),
        unwalked=target.locate(unwalked)[1],
        classes=labels.classes.series,
        columns={name: (each.kind, each.parser) for name, each in columns.items()},
        nodes=graph.ids.series if isinstance(graph, Graph) else None,
        read_with=problem.read_with,
    )


def fitted_on(saved: Saved) -> Fitted:
    return Fitted(
        saved.columns, saved.classes, not saved.target.exclusive, getattr(saved.target, "scale", None)
    )
