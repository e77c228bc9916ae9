"""`load_model`, and the model that it returns."""

from dataclasses import replace
from typing import Any

import numpy as np
import polars as pl

from suffuse.api.classify.partitioned import PartitionedClassification
from suffuse.api.classify.result import Classification, Options
from suffuse.api.describing import Fitted
from suffuse.api.inputs import as_graph, as_partitioned
from suffuse.api.problem import Problem, pose
from suffuse.assess.local_run import LocalRun
from suffuse.assess.run import Run
from suffuse.backends.dask.graph import PartitionedGraph
from suffuse.backends.dask.refusals import check_for_cluster
from suffuse.engine.arrays import Ints
from suffuse.engine.runtime.memory import limit_of
from suffuse.errors import InputError, check_range, counted, show_some, warn
from suffuse.graph.graph import Graph
from suffuse.io.files import PathLike
from suffuse.io.labels import LabelChoices, LabelTable
from suffuse.io.models import Saved, read_model, write_model
from suffuse.learn.fits import HeldOut
from suffuse.learn.recipe import Recipe
from suffuse.tables.columns import Column
from suffuse.tables.ids import Ids, series_of
from suffuse.typing import AttributesLike, Client, GraphLike, LabelsLike, MarksLike

_SAME_NODES = 0.9  # If fewer of the saved labels are given again, equal ids are taken for another graph's.


class Model:
    """What a fit learnt, without its graph. `load_model` makes it.

    Examples:
        >>> graph, labels, _ = suffuse.example()
        >>> suffuse.classify(graph, labels).save("digits.npz")
        >>> suffuse.load_model("digits.npz")
        Model(auto, 10 classes, 50 labelled, 0 columns)
    """

    def __init__(self, saved: Saved) -> None:
        self._saved = saved

    @property
    def classes(self) -> list[Any]:
        """The labels that it can give."""
        return self._saved.classes.to_list()

    @property
    def attribute_kinds(self) -> dict[str, str]:
        """The columns of attributes that it needs, each with its kind."""
        return {name: kind for name, (kind, _) in self._saved.columns.items()}

    def save(self, path: PathLike) -> None:
        """Write it again, in this release's format."""
        write_model(path, self._saved)

    def _own_labels(self, ids: Ids) -> LabelTable:
        saved = self._saved
        if (ids.find(saved.known) < 0).all():
            raise InputError(
                f"None of the model's labelled nodes, such as {show_some(saved.known, 3)}, is in this graph. "
                "Give `labels` for some of its own nodes."
            )
        positions, codes = np.nonzero(saved.target.values)
        pairs = {"node": saved.known.gather(positions), "label": series_of(saved.classes.gather(codes))}
        return LabelTable(pl.DataFrame(pairs), "The model", None, optional=True)

    def _recalled(self, problem: Problem) -> tuple[Ints, HeldOut]:
        """Among the labels that the fit had too: the rows that it did not walk from, and those that it held out."""
        saved, target = self._saved, problem.data.usable().target
        rows = problem.graph.ids.find(saved.known)
        known, positions = target.locate(rows)
        same = known & (target.values[positions] == saved.target.values).all(axis=1) if len(target) else known
        same &= same.sum() >= _SAME_NODES * (rows >= 0).sum()
        held = saved.learnt.held_out.take(same[saved.learnt.held_out.target.rows])
        order = np.argsort(rows[held.target.rows])
        held_out = replace(held.take(order), target=target.take(positions[held.target.rows[order]]))
        return rows[saved.unwalked[same[saved.unwalked]]], held_out

    def _new_rows(self, problem: Problem) -> Ints | None:
        if self._saved.nodes is None or not isinstance(problem.graph, Graph):
            return None
        seen = problem.graph.ids.find(self._saved.nodes)
        return np.delete(np.arange(problem.graph.n_nodes), seen[seen >= 0])

    def _check_data(self, problem: Problem, new_rows: Ints | None) -> None:
        if (stack := self._saved.learnt.stack) is None:
            return
        from suffuse.model.drift import drifted

        if names := drifted(stack, problem.data, np.empty(0, int) if new_rows is None else new_rows):
            warn(
                f"The data has drifted far from what the model was fitted on, in {show_some(names, 20)}. "
                "Its confidences and its stated accuracy may not hold. Check the input, or fit again."
            )

    def predict(
        self,
        graph: GraphLike | PartitionedGraph,
        labels: LabelsLike | None = None,
        attributes: AttributesLike | None = None,
        *,
        label_column: Column | None = None,
        label_format: str | None = None,
        label_split: str | None = None,
        unlabelled: MarksLike = None,
        min_confidence: float = 0.0,
        threads: int | None = None,
        memory: int | str | None = None,
        client: Client | None = None,
    ) -> Any:
        """Label the nodes of a graph, with the saved weights and no new fit. The result is like that of `classify`.

        The graph may have grown or shrunk, or be another one. Without `labels` or `label_column`, the walk starts from
        the labels of the fit. The other arguments are those of `classify`.
        """
        saved, on_cluster = self._saved, client is not None or isinstance(graph, PartitionedGraph)
        method = saved.learnt.method
        if on_cluster:
            check_for_cluster(method.name, attributes=attributes)
        check_range("min_confidence", min_confidence, 0, 1, ends="[]")
        options = Options(min_confidence, threads, limit_of(memory))
        fitted = Fitted(saved.columns, saved.classes, not saved.target.exclusive)
        choices = LabelChoices(label_column, unlabelled, label_split, label_format)
        with options.applied():
            graph = as_partitioned(graph, client) if on_cluster else as_graph(graph)
            if labels is None and label_column is None:
                labels = self._own_labels(graph.ids)
            recipe = Recipe(type(method), method.parameters)
            problem = pose(graph, labels, attributes, choices, recipe, saved.learnt.seed, fitted)
            self._check_data(problem, new_rows := self._new_rows(problem))
            run: Any = (Run if on_cluster else LocalRun).applied(
                problem.data, saved.learnt, *self._recalled(problem)
            )
            kind = PartitionedClassification if on_cluster else Classification
            return kind(problem, run, options, None if new_rows is None else len(new_rows))

    def __repr__(self) -> str:
        saved = self._saved
        sizes = f"{counted(len(saved.classes), 'class', 'classes')}, {len(saved.known):,} labelled"
        return f"Model({saved.learnt.method.name}, {sizes}, {counted(len(saved.columns), 'column')})"


def load_model(path: PathLike) -> Model:
    """Read a model that a result's `save` wrote.

    Args:
        path: The file.

    Returns:
        The model, whose `predict` labels the nodes of any graph.

    Examples:
        >>> graph, labels, attributes = suffuse.example()
        >>> result = suffuse.classify(graph, labels, attributes=attributes)
        >>> result.save("digits.npz")
        >>> again = suffuse.load_model("digits.npz").predict(graph, attributes=attributes)
        >>> again.to_frame().equals(result.to_frame())
        True
    """
    return Model(read_model(path))
