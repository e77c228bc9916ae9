"""`load_model`, and the model's `predict`, which checks that the data is like that of the fit."""

from dataclasses import replace
from typing import Any

import numpy as np

from suffuse.assess.drift import check_drift, check_newest_events, moved_columns
from suffuse.assess.edge_prediction import EdgePrediction
from suffuse.assess.prediction import Prediction
from suffuse.dask.graph import PartitionedGraph
from suffuse.dataset.building import build_dataset
from suffuse.dataset.dataset import Dataset
from suffuse.dataset.edge_labels import build_edge_dataset
from suffuse.dataset.graphs import GraphReading, refuse_partitioned
from suffuse.dataset.inputs import Inputs
from suffuse.errors import InputError, counted, read_by, show_some
from suffuse.learn.methods.on_edges import OnEdges
from suffuse.learn.model import Learnt
from suffuse.learn.model_file import read_model
from suffuse.learn.settings import Settings
from suffuse.progress import note
from suffuse.read.columns import Column
from suffuse.read.edges.events import EventColumns
from suffuse.read.files import PathLike, given, overridden
from suffuse.read.nodes.label_table import LabelChoices
from suffuse.tasks.labelling.classification import classification_of
from suffuse.tasks.labelling.classify_edges import EdgeClassification
from suffuse.tasks.labelling.find import found_by
from suffuse.tasks.labelling.regress import regression_of
from suffuse.typing import AttributesLike, Client, GraphLike, LabelsLike, MarksLike, OnlyLike, TextModelLike


def _check_edges(model: Learnt, data: Dataset) -> None:
    if model.edges is not None and data.events is None:
        raise InputError(
            "The model was fitted on edges with their columns. Give it what `read_edges` returns."
        )
    if model.edges is None and data.events is not None and data.events.schema.is_summarised:
        note(f"The model reads only the ends of the edges, and not {show_some(data.events.schema.kinds)}")


def _reading_of(model: Learnt) -> GraphReading:
    if model.edges is None:
        return overridden(GraphReading(), given(model.training.read_with))
    events = EventColumns(
        fitted=model.edges.fitted_kinds,
        as_numbers=model.edges.dated is False,
        date_order=model.training.choices["date_order"],
    )
    return overridden(GraphReading(events=events, edge_attributes=True), given(model.edges.options))


def _applied_to_edges(model: Learnt, inputs: Inputs, settings: Settings, allow_drift: bool) -> Any:
    if inputs.only is not None:
        raise InputError("`only` applies to nodes, and this model labels edges.")
    data = build_edge_dataset(inputs, model.training, allow_drift)
    with read_by("read_edges"):
        assert model.edges is not None
        model.edges.check(events := data.edges.graph._events)
    if not allow_drift:
        check_newest_events(model, replace(data, events=events))
    return EdgeClassification(EdgePrediction.applied(data, model, settings), None)


def _applied(model: Learnt, inputs: Inputs, settings: Settings, allow_drift: bool) -> Any:
    with settings.applied():
        if isinstance(model.method, OnEdges):
            return _applied_to_edges(model, inputs, settings, allow_drift)
        data = build_dataset(inputs, settings, model.training)
        _check_edges(model, data)
        if not allow_drift:
            check_newest_events(model, data)
        data = model._prepared(data)
        if model.rankings:
            moved_columns(model.rankings[0].stack, data.nodes)
            return found_by(model, data, settings.warnings)
        new_rows = model.training.new_rows(data.graph)
        moved = moved_columns(model.stack, data.nodes)
        if not allow_drift:
            check_drift(model, data, moved, np.empty(0, int) if new_rows is None else new_rows)
        prediction = Prediction.applied(data, model, settings)
        return (regression_of if inputs.choices.numbers else classification_of)(
            prediction, None if new_rows is None else len(new_rows)
        )


class Model(Learnt):
    """What a fit learnt, without its graph. `load_model` makes it.

    Examples:
        >>> graph, labels, _ = suffuse.example()
        >>> suffuse.classify(graph, labels).save("digits.npz")
        >>> suffuse.load_model("digits.npz")
        Model(auto, 10 classes, 50 labelled, 0 columns)
    """

    def predict(
        self,
        graph: GraphLike | PartitionedGraph | None,
        labels: LabelsLike | None = None,
        attributes: AttributesLike | None = None,
        *,
        checked: LabelsLike | None = None,
        label_column: Column | None = None,
        label_format: str | None = None,
        label_split: str | None = None,
        unlabelled: MarksLike = None,
        label_time: Column | None = None,
        only: OnlyLike | None = None,
        min_confidence: float = 0.0,
        precision: float | None = None,
        allow_drift: bool = False,
        text_model: TextModelLike = None,
        threads: int | None = None,
        memory: int | str | None = None,
        client: Client | None = None,
    ) -> Any:
        """Score the nodes of a graph, with the saved weights and no new fit, as `classify` or `regress` would.

        The graph may have grown or shrunk, or be another one. The walk starts from the labels of the fit, with any
        new `labels` added; on another graph, from the new ones alone. Data that looks broken is refused, unless
        `allow_drift`. The other arguments are those of `classify`. For numbers, `labels` are the values; and for a
        model of `find`, the examples. A table of edges, as a path or a frame, is read with the options and the
        columns that the fit's was.
        """
        if self.task in ("find", "regress") and (min_confidence or precision):
            option = "precision" if precision else "min_confidence"
            raise InputError(
                f"`{option}` applies to classes, and this model "
                f"{'ranks nodes' if self.rankings else 'predicts numbers'}."
            )
        for encoder in self._encoding.sentences if self._encoding else ():
            encoder.model.find_at(text_model)
        usual = self.training.choices["label_time"] if label_time is None else None
        choices = LabelChoices(
            label_column=label_column,
            unlabelled=unlabelled,
            label_split=label_split,
            label_format=label_format,
            label_time=False if usual is False else label_time,
            usual_time=usual or None,
            numbers=not self.classes,
        )
        inputs = Inputs(
            graph,
            labels,
            attributes,
            choices,
            checked=checked,
            only=only,
            client=client,
            text_model=text_model,
            seed=self.seed,
            date_order=self.training.choices["date_order"],
            reading=_reading_of(self),
        )
        settings = Settings(
            type(self.method),
            self.method.parameters,
            min_confidence=min_confidence,
            precision=precision,
            threads=threads,
            memory=memory,
        )
        if self.rankings:
            refuse_partitioned(graph)
            has_examples = labels is not None
            inputs = replace(
                inputs,
                labels=None,
                examples=labels,
                set_column=label_column,
                choices=replace(choices, label_column=None),
                needs_labels=not has_examples,
            )
        return _applied(self, inputs, settings, allow_drift)

    def __repr__(self) -> str:
        known, classes = len(self.training.known), len(self.training.classes)
        sizes = (
            f"{counted(classes, 'class', 'classes')}, {known:,} labelled" if classes else f"{known:,} known"
        )
        return f"Model({self.method.name}, {sizes}, {counted(len(self.training.columns), 'column')})"

    @property
    def task(self) -> str:
        """The task that saved it: "classify", "classify-edges", "regress" or "find"."""
        if isinstance(self.method, OnEdges):
            return self.method.name
        return "find" if self.rankings else "classify" if self.classes else "regress"

    @property
    def attribute_kinds(self) -> dict[str, str]:
        """The columns of attributes that it needs, each with its kind."""
        return {name: kind for name, (kind, _) in self.training.columns.items()}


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
    return Model(**read_model(path))
