"""`load_model`, and the model's `predict`, which checks that the data is like that of the fit."""

from typing import Any

import numpy as np

from suffuse.assess.drift import check_drift
from suffuse.assess.prediction import Prediction
from suffuse.dataset.building import Inputs, build_dataset
from suffuse.dataset.dataset import Dataset
from suffuse.errors import InputError, gathered, show_some
from suffuse.learn.model import Model
from suffuse.learn.model_file import read_model
from suffuse.learn.settings import Settings
from suffuse.progress import note
from suffuse.read.files import PathLike, given
from suffuse.tasks.classification import classification_of
from suffuse.tasks.regress import regression_of


def _check_edges(model: Model, data: Dataset) -> None:
    if model.edges is not None and data.events is None:
        raise InputError(
            "The model was fitted on edges with their columns. Give it what `read_edges` returns."
        )
    if model.edges is None and data.events is not None and data.events.schema.is_summarised:
        note(f"The model reads only the ends of the edges, and not {show_some(data.events.schema.kinds)}")


def _reading_of(model: Model) -> dict[str, Any]:
    if model.edges is None:
        return given(model.training.read_with)
    own = {
        "edge_attributes": True,
        "fitted": model.edges.fitted_kinds,
        "as_numbers": model.edges.dated is False,
    }
    return {"by_default": False} | given(
        model.edges.options | own | {"date_order": model.training.choices["date_order"]}
    )


def apply_model(model: Model, options: dict[str, Any]) -> Any:
    numbers = not model.classes
    if numbers and options["min_confidence"]:
        raise InputError("`min_confidence` applies to classes, and this model predicts numbers.")
    settings = Settings.of({**options, **model.method.parameters, "attributes": None}, type(model.method))
    choices = model.training.choices
    own = {
        "numbers": numbers,
        "seed": model.seed,
        "date_order": choices["date_order"],
        "reading": _reading_of(model),
    }
    if options["label_time"] is None:
        own["label_time" if choices["label_time"] is False else "usual_time"] = choices["label_time"]
    inputs = gathered(Inputs, options | own)
    with settings.applied():
        data = build_dataset(inputs, settings, model.training)
        _check_edges(model, data)
        data = model._prepared(data)
        new_rows = model.training.new_rows(data.graph)
        check_drift(model, data, np.empty(0, int) if new_rows is None else new_rows)
        prediction = Prediction.applied(data, model, settings)
        return (regression_of if numbers else classification_of)(
            prediction, None if new_rows is None else len(new_rows)
        )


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
