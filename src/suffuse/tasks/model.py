"""`load_model`, and the model's `predict`, which checks that the data is like that of the fit."""

from collections.abc import Iterator
from typing import Any

import numpy as np
import polars as pl

from suffuse.assess.prediction import Prediction
from suffuse.dataset.building import Inputs, build_dataset
from suffuse.dataset.dataset import Dataset
from suffuse.engine.arrays import Floats, Ints, Mask, nonzero_rows
from suffuse.engine.walk import gather_rows
from suffuse.errors import InputError, gathered, show, show_some, warn
from suffuse.features.attributes import AttributeFeature
from suffuse.features.degrees import DEGREES, DegreeFeature
from suffuse.features.encoders import Categories, Terms, Vectors, Words
from suffuse.features.encoding import Encoding, moments
from suffuse.learn.folds import HeldOut
from suffuse.learn.model import Model
from suffuse.learn.model_file import read_model
from suffuse.learn.settings import Settings
from suffuse.learn.sources import Stack
from suffuse.read.files import PathLike, given
from suffuse.read.node_table import SUMMARY, NodeTable
from suffuse.tasks.classification import classification_of
from suffuse.tasks.regress import regression_of

_SAMPLED_ROWS, _LEAST_ROWS = 4096, 30
# A mean has drifted if it moved by so many standard deviations, and a spread if it shrank or grew by this factor.
_SHIFT, _STRETCH = 0.75, 3.0
# Errors may grow by this factor and this much, since the check walks from fewer labels.
_WORSE = 1.25
_SLACK = 0.15


def _check_kinds(encoding: Encoding, table: NodeTable) -> None:
    """Refuse what the parsers let through, and the encoders could only misread."""
    for encoder in encoding.encoders:
        values = table.columns[encoder.column].values
        if isinstance(encoder, Vectors | Terms):
            width = (values[:1].to_numpy() if isinstance(values, pl.Series) else values).shape[1]
            if width != len(encoder.names):
                raise InputError(
                    f"The model was fitted on {len(encoder.names):,} values for each node in {show(encoder.column)}, "
                    f"and these attributes have {width:,}."
                )
        elif isinstance(encoder, Categories | Words) and values.dtype == pl.String and values.count():
            known = pl.Series(
                encoder.levels if isinstance(encoder, Categories) else encoder.words, dtype=pl.String
            )
            now, then = (
                each.cast(pl.Float64, strict=False).count() / max(1, each.count()) for each in (values, known)
            )
            if now == 1 and then < 0.5 and not values.is_in(known.to_list()).any():
                raise InputError(
                    f"Column {show(encoder.column)} holds numbers, and the model was fitted on text."
                )


def _has_moved(then: Floats, now: Floats, count: int) -> bool:
    variance = max(then[-1], 0.05)  # A rare flag may become a little less rare.
    shift = np.sqrt(np.sum((now[:-1] - then[:-1]) ** 2) / variance)
    stretch = np.sqrt(max(now[-1], 0.05) / variance)
    return bool(shift > _SHIFT + 3 / np.sqrt(count) or not 1 / _STRETCH < stretch < _STRETCH)


def _drifted_columns(encoding: Encoding, table: NodeTable) -> Iterator[str]:
    if len(sample := table.sample(_SAMPLED_ROWS)) >= _LEAST_ROWS:
        for encoder, then, features in zip(
            encoding.encoders, encoding.moments, encoding.features(sample), strict=True
        ):
            if _has_moved(then, moments(features), len(sample)):
                yield encoder.column


def _drifted(stack: Stack, data: Dataset, new_rows: Ints) -> list[str]:
    """The columns that have moved far: among all the nodes, or among the new ones. One of another kind is refused."""
    names: list[str] = []
    for feature in stack.features:
        if isinstance(feature, AttributeFeature) and data.nodes is not None:
            _check_kinds(feature.encoding, data.nodes.sample(_SAMPLED_ROWS))
            names += _drifted_columns(feature.encoding, data.nodes)
            new = data.nodes.take(new_rows[:: 1 + len(new_rows) // _SAMPLED_ROWS])
            # New nodes have later dates and fewer edges as a matter of course.
            moved = _drifted_columns(feature.encoding, new)
            names += [name for name in moved if new.columns[name].parser not in ("date", SUMMARY)]
        elif isinstance(feature, DegreeFeature):
            now = DegreeFeature.fit(data)
            if abs(now.centre[0] - feature.centre[0]) > max(np.log(2), feature.spread[0]):
                names.append(DEGREES)
    return list(dict.fromkeys(names))


def _fails_on(stack: Stack, fitted: HeldOut, data: Dataset, unfamiliar: Mask) -> bool:
    """Whether some of the `unfamiliar` known rows, held out, get far greater errors than the fit's own did."""
    rows = data.random().permutation(np.flatnonzero(unfamiliar))[: min(_SAMPLED_ROWS, len(data.target) // 3)]
    if min(len(rows), len(fitted.target)) < _LEAST_ROWS:
        return False
    held = np.isin(np.arange(len(data.target)), rows)
    scores = stack.scores(gather_rows(data.walk, stack.columns(data.take(~held)), data.target.rows[held]))
    if (reached := nonzero_rows(scores)).sum() < _LEAST_ROWS:
        return False
    now = data.target.take(held).errors(scores)[reached]
    then = fitted.target.errors(fitted.scores)
    return bool(now.mean() - 3 * now.std() / np.sqrt(len(now)) > _WORSE * then.mean() + _SLACK)


def check_drift(model: Model, data: Dataset, new_rows: Ints) -> None:
    if model.stack is None:
        return
    if names := _drifted(model.stack, data, new_rows):
        warn(
            f"The data has drifted far from what the model was fitted on, in {show_some(names, 20)}. "
            "Its confidences and its stated accuracy may not hold. Check the input, or fit again."
        )
    same, positions = model.training.same_answers(data)
    if _fails_on(model.stack, model.held_out, data, ~np.isin(np.arange(len(data.target)), positions[same])):
        warn(
            "The model does far worse on these labels than on those that it was fitted on, so they have drifted, "
            "and its stated figures do not hold. Check their meaning and their units, or fit again."
        )


def _check_edges(model: Model, data: Dataset) -> None:
    if model.edges is not None and data.events is None:
        raise InputError(
            "The model was fitted on edges with their columns. Give it what `read_edges` returns."
        )
    if (
        model.edges is None
        and data.events is not None
        and data.events.schema.is_summarised
        and data.events.schema.kinds
    ):
        warn(
            f"The model was fitted on the ends of the edges alone, "
            f"so {show_some(data.events.schema.kinds)} went unused."
        )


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
