"""`load_model`, and the model that it returns."""

import os
from dataclasses import replace
from typing import Any

import numpy as np
import polars as pl

from suffuse.assess.prediction import NumberRun, Prediction, Run
from suffuse.dask.graph import PartitionedGraph
from suffuse.dataset.building import Problem, pose
from suffuse.dataset.dataset import Dataset
from suffuse.dataset.graphs import as_graph, as_partitioned
from suffuse.dataset.numbers import Numbers
from suffuse.dataset.target import Target
from suffuse.engine.arrays import Ints, Mask
from suffuse.engine.memory import limit_of
from suffuse.errors import InputError, check_range, counted, show_some, warn
from suffuse.graph.graph import Graph
from suffuse.graph.ids import series_of
from suffuse.graph.numbering import encode
from suffuse.learn.folds import HeldOut
from suffuse.learn.model_file import Saved, read_model, write_model
from suffuse.learn.settings import Settings, check_for_cluster
from suffuse.read.columns import Column
from suffuse.read.files import PathLike
from suffuse.read.label_table import LabelChoices, LabelTable
from suffuse.read.table import is_frame
from suffuse.tasks.classification import Classification, PartitionedClassification
from suffuse.tasks.files import is_edge_table, read_edges, read_graph
from suffuse.tasks.regress import PartitionedRegression, Regression
from suffuse.tasks.results import Options, fitted_on
from suffuse.typing import AttributesLike, Client, GraphLike, LabelsLike, MarksLike, OnlyLike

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
        """The labels that it can give. A model of numbers has none."""
        return self._saved.classes.to_list()

    @property
    def attribute_kinds(self) -> dict[str, str]:
        """The columns of attributes that it needs, each with its kind."""
        return {name: kind for name, (kind, _) in self._saved.columns.items()}

    def save(self, path: PathLike) -> None:
        """Write it again, in this release's format."""
        write_model(path, self._saved)

    def _own_labels(self, graph: Any) -> LabelTable:
        """Without those that became known after the edges' cutoff."""
        saved, ids, events = self._saved, graph.ids, getattr(graph, "_events", None)
        if saved.target.times is not None and events is not None and events.schema.cutoff is not None:
            earlier = saved.target.times < events.schema.cutoff
            saved = replace(saved, known=saved.known.filter(earlier), target=saved.target.take(earlier))
            if not earlier.any():
                raise InputError("All of the model's labels are from after the `as_of`. Give earlier labels.")
        if (ids.find(saved.known) < 0).all():
            raise InputError(
                f"None of the model's labelled nodes, such as {show_some(saved.known, 3)}, is in this graph. "
                "Give labels for some of its own nodes."
            )
        if isinstance(saved.target, Numbers):
            pairs = {"node": saved.known, "label": pl.Series(saved.target.given)}
        else:
            positions, codes = np.nonzero(saved.target.values)
            pairs = {"node": saved.known.gather(positions), "label": series_of(saved.classes.gather(codes))}
        kept = ids.find(pairs["node"]) >= 0
        if (
            saved.nodes is not None and not kept.all()
        ):  # A node that had no edge in the fit has not left the graph.
            kept |= encode(saved.nodes)[0].find(pairs["node"]) < 0
        if isinstance(graph, Graph) and (graph.ids.series.dtype, saved.known.dtype) == (pl.String, pl.Int64):
            pairs["node"] = pairs["node"].cast(pl.String)  # Files give text.
        return LabelTable(pl.DataFrame(pairs).filter(kept), "The model", None, of_model=True)

    def _recalled(self, problem: Problem, data: Dataset) -> tuple[Ints, HeldOut]:
        """Among the labels that the fit had too: the rows that it did not walk from, and those that it held out."""
        saved, target = self._saved, data.usable().target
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

    def _unfamiliar(self, problem: Problem, target: Target) -> Mask:
        """The known rows that the fit did not have, or had with another answer."""
        known, positions = target.locate(problem.graph.ids.find(self._saved.known))
        unfamiliar = np.ones(len(target), bool)
        if len(target):
            same = known & np.isclose(target.values[positions], self._saved.target.values).all(axis=1)
            unfamiliar[positions[same]] = False
        return unfamiliar

    def _check_data(self, problem: Problem, data: Dataset, new_rows: Ints | None) -> None:
        if (stack := self._saved.learnt.stack) is None:
            return
        from suffuse.learn.drift import drifted, fails_on

        if names := drifted(stack, data, np.empty(0, int) if new_rows is None else new_rows):
            warn(
                f"The data has drifted far from what the model was fitted on, in {show_some(names, 20)}. "
                "Its confidences and its stated accuracy may not hold. Check the input, or fit again."
            )
        if fails_on(stack, self._saved.learnt.held_out, data, self._unfamiliar(problem, data.target)):
            warn(
                "The model does far worse on these labels than on those that it was fitted on, so they have drifted, "
                "and its stated figures do not hold. Check their meaning and their units, or fit again."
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
        label_time: Column | None = None,
        only: OnlyLike | None = None,
        min_confidence: float = 0.0,
        threads: int | None = None,
        memory: int | str | None = None,
        client: Client | None = None,
    ) -> Any:
        """Score the nodes of a graph, with the saved weights and no new fit, as `classify` or `regress` would.

        The graph may have grown or shrunk, or be another one. Without `labels` or `label_column`, the walk starts from
        the labels of the fit. The other arguments are those of `classify`. For numbers, `labels` are the values.
        A table of edges, as a path or a frame, is read with the options and the columns that the fit's was.
        """
        saved, on_cluster = self._saved, client is not None or isinstance(graph, PartitionedGraph)
        method, numbers = saved.learnt.method, isinstance(saved.target, Numbers)
        if on_cluster:
            check_for_cluster("auto" if numbers else method.name, attributes)
        check_range("min_confidence", min_confidence, 0, 1, ends="[]")
        if numbers and min_confidence:
            raise InputError("`min_confidence` applies to classes, and this model predicts numbers.")
        options = Options(min_confidence, threads, limit_of(memory))
        choices = LabelChoices(label_column, unlabelled, label_split, label_format, label_time, numbers)
        with options.applied():
            graph = self._as_graph(graph, client, on_cluster)
            if labels is None and label_column is None:
                labels = self._own_labels(graph)
            settings = Settings(type(method), method.parameters)
            problem = pose(
                graph, labels, attributes, choices, settings, saved.learnt.seed, fitted_on(saved), only
            )
            data, new_rows = saved.learnt.prepared(problem.data), self._new_rows(problem)
            self._check_data(problem, data, new_rows)
            kind: Any
            if numbers:
                kind, run = (
                    PartitionedRegression if on_cluster else Regression,
                    NumberRun.applied(data, saved.learnt),
                )
            else:
                kind, runs = (PartitionedClassification, Run) if on_cluster else (Classification, Prediction)
                run = runs.applied(data, saved.learnt, *self._recalled(problem, data))  # type: ignore[assignment]
            return kind(problem, run, options, None if new_rows is None else len(new_rows))

    def _as_graph(self, graph: Any, client: Any, on_cluster: bool) -> Any:
        feature, options = self._saved.learnt.edges, self._saved.reading_options
        if feature is not None and (is_frame(graph) or isinstance(graph, str | os.PathLike | list)):
            graph = read_edges(graph, **options, client=client)
        elif options and is_edge_table(graph):
            graph = (
                Graph.from_edges(graph, **options)
                if is_frame(graph)
                else read_graph(graph, **options, client=client)
            )
        graph = as_partitioned(graph, client) if on_cluster else as_graph(graph)
        events = getattr(graph, "_events", None)
        if feature is not None and events is None:
            raise InputError(
                "The model was fitted on edges with their columns. Give it what `read_edges` returns."
            )
        if feature is None and events is not None and events.schema.kinds:
            warn(
                f"The model was fitted on the ends of the edges alone, so {show_some(events.schema.kinds)} went unused."
            )
        return graph

    def __repr__(self) -> str:
        saved = self._saved
        sizes = f"{counted(len(saved.classes), 'class', 'classes')}, {len(saved.known):,} labelled"
        sizes = sizes if len(saved.classes) else f"{len(saved.known):,} known"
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
