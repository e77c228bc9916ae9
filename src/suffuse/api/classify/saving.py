"""A run as it is saved: with ids in place of rows."""

from dataclasses import replace

import numpy as np

from suffuse.api.problem import Problem
from suffuse.assess.run import Run
from suffuse.graph.graph import Graph
from suffuse.io.models import Saved
from suffuse.tables.ids import join_series


def as_saved(problem: Problem, run: Run) -> Saved:
    graph, labels, learnt = problem.graph, problem.labels, run.learnt
    target = type(run.labelled).from_pairs(labels.rows, labels.codes, len(labels.classes))
    known = join_series([graph.ids.take(run.labelled.rows), labels.strays.series])
    held = replace(learnt.held_out.target, rows=target.locate(learnt.held_out.target.rows)[1])
    columns = {} if problem.data.nodes is None else problem.data.nodes.columns
    return Saved(
        learnt=replace(learnt, held_out=replace(learnt.held_out, target=held)),
        known=known,
        target=replace(target, rows=np.arange(len(target))),
        unwalked=target.locate(np.setdiff1d(run.usable.rows, run.walked.target.rows))[1],
        classes=labels.classes.series,
        columns={name: (each.kind, each.parser) for name, each in columns.items()},
        nodes=graph.ids.series if isinstance(graph, Graph) else None,
    )
