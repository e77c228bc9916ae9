"""The saved model: one JSON description, with its arrays beside it.

`_PARTS` is the format. It gives each part's name in the file and its fields, as `stored=attribute` where the two
differ, so the code's own names are free to change. No other class can be built from a file. A field that a file of
version 1 lacks gets its default.

The version also covers what a file relies on and does not hold: the names of inputs, sources, edge summaries, kinds
and parsers, and the constants that applying uses. `tests/learn/test_released.py` fails if any of them changes.
"""

import json
from collections.abc import Mapping
from types import SimpleNamespace
from typing import Any

import numpy as np
import polars as pl

from suffuse.dataset.classes import Classes, ClassSets, SoftmaxLoss
from suffuse.dataset.numbers import Means, Numbers, Scale, SquaredLoss
from suffuse.dataset.training import TrainingSet
from suffuse.engine.arrays import Array
from suffuse.engine.boosting import Trees
from suffuse.engine.ridge import KernelRidge, Ridge
from suffuse.errors import InputError, type_name
from suffuse.features.attributes import AttributeFeature
from suffuse.features.degrees import DegreeFeature
from suffuse.features.edges import EdgeFeature
from suffuse.features.embeddings import EmbeddingFeature, JointFeature
from suffuse.features.encoders import Categories, Flag, Gaps, Ranks, Terms, Vectors, Words
from suffuse.features.encoding import Encoding
from suffuse.features.walks import WalkFeature
from suffuse.graph.ids import ordinary, series_of
from suffuse.learn.adadif import AdaDif, Robust
from suffuse.learn.auto import Auto, Numeric
from suffuse.learn.calibration import Ranges
from suffuse.learn.confidence import Calibration, OneClass, SeveralClasses
from suffuse.learn.corrections import Remoteness
from suffuse.learn.cuts import AndersenLang, Harmonic, Joachims, Zhou
from suffuse.learn.fixed import HeatKernel, Ppr
from suffuse.learn.folds import HeldOut
from suffuse.learn.regressions import Regressed
from suffuse.learn.sources import Predicted, Prior, Stack, Walked
from suffuse.read.files import PathLike, parsing
from suffuse.write.archives import read_archive, write_archive

_KIND = "model"
_TARGET = "rows values times"
_ADADIF = "steps smoothness mode ridge"
_PARTS: dict[str, tuple[type, str]] = {
    "Saved": (
        SimpleNamespace,
        "learnt known target unwalked classes columns nodes read_with choices degrees moved unwanted",
    ),
    "Learnt": (SimpleNamespace, "method step_weights stack edges confidence held_out seed"),
    "HeldOut": (HeldOut, "target scores graph_alone degrees since"),
    "Auto": (Auto, f"{_ADADIF} balanced quick"),
    "AdaDif": (AdaDif, _ADADIF),
    "Robust": (Robust, "steps ridge quantile"),
    "Ppr": (Ppr, "steps damping"),
    "HeatKernel": (HeatKernel, "steps time"),
    "Harmonic": (Harmonic, "rounding"),
    "Zhou": (Zhou, "damping rounding tau"),
    "AndersenLang": (AndersenLang, "damping rounding"),
    "Joachims": (Joachims, "rounding"),
    "Numeric": (Numeric, "quick"),
    "Classes": (Classes, _TARGET),
    "ClassSets": (ClassSets, _TARGET),
    "Numbers": (Numbers, f"{_TARGET} given scale level"),
    "Scale": (Scale, "offset centre spread"),
    "SoftmaxLoss": (SoftmaxLoss, "sizes"),
    "SquaredLoss": (SquaredLoss, "level"),
    "Calibration": (Calibration, "low high slopes intercept"),
    "OneClass": (OneClass, "sizes calibration factors rival_powers likeliest shift=shrinkage remoteness"),
    "SeveralClasses": (SeveralClasses, "sizes calibration factors threshold likeness"),
    "Remoteness": (Remoteness, "intercept slope"),
    "Ranges": (Ranges, "coverage sizes least_size factor means discount"),
    "Means": (Means, "slope level highest"),
    "Stack": (Stack, "views=features sources weights influence trust loss skipped"),
    "Walked": (Walked, "name gain"),
    "Prior": (Prior, "name"),
    "Predicted": (Predicted, "name"),
    "Regression": (Regressed, "name weights regressor"),
    "Ridge": (Ridge, "coefficients intercept"),
    "KernelRidge": (KernelRidge, "landmarks sharpness coefficients intercept"),
    "Trees": (Trees, "columns limits values"),
    "WalkView": (WalkFeature, "names mixes loss"),
    "DegreeView": (DegreeFeature, "names centre spread"),
    "EmbeddingView": (EmbeddingFeature, "names dimensions"),
    "AttributeView": (AttributeFeature, "names encoding mean_squares unit_length"),
    "JointView": (JointFeature, "names dimensions attributes"),
    "EdgeView": (
        EdgeFeature,
        "relations weights sign numbers levels dated in_full options unused directions time_columns "
        "is_summarised lone_number reading distance_unit",
    ),
    "Encoding": (Encoding, "encoders axes moments centre scale"),
    "Ranks": (Ranks, "column knots scores"),
    "Flag": (Flag, "column"),
    "Gaps": (Gaps, "column"),
    "Categories": (Categories, "column levels weight"),
    "Words": (Words, "column words rarities"),
    "Terms": (Terms, "column rarities"),
    "Vectors": (Vectors, "column centre scale"),
}
_NAMES = {kind: name for name, (kind, _) in _PARTS.items()}


def _attributes_of(part: str) -> dict[str, str]:
    """By their names in the file."""
    return {each.partition("=")[0]: each.rpartition("=")[2] for each in _PARTS[part][1].split()}


def _described_part(part: str, values: Mapping[str, Any], arrays: dict[str, Array]) -> dict[str, Any]:
    return {part: {stored: _described(values[name], arrays) for stored, name in _attributes_of(part).items()}}


def _described(value: Any, arrays: dict[str, Array]) -> Any:
    """As JSON, in which an object has one key that says what it stands for."""
    if isinstance(value, pl.Series):
        # NumPy's own strings drop trailing NULs, and pad every id to the longest.
        items = value.to_list()
        for odd in set(map(type, items)) - {str, int, float, bool}:
            example = next(each for each in items if type(each) is odd)
            raise InputError(
                f"A saved model holds only ids and labels that are text or numbers; got a {type_name(example)}."
            )
        return {"ids": _described(np.frombuffer(json.dumps(items).encode(), np.uint8), arrays)}
    if isinstance(value, np.ndarray):
        name = f"array_{len(arrays)}"
        arrays[name] = value
        return {"array": name}
    if type(value) in _NAMES:
        return _described_part(_NAMES[type(value)], vars(value), arrays)
    if isinstance(value, dict):
        return {"mapping": {name: _described(each, arrays) for name, each in value.items()}}
    if isinstance(value, tuple | list):
        return [_described(each, arrays) for each in value]
    return value.item() if isinstance(value, np.generic) else value


def _built(description: Any, arrays: dict[str, Array]) -> Any:
    if isinstance(description, list):
        return tuple(_built(each, arrays) for each in description)
    if not isinstance(description, dict):
        return description
    ((kind, content),) = description.items()
    if kind == "array":
        return arrays[content]
    if kind == "ids":
        return ordinary(series_of(json.loads(_built(content, arrays).tobytes())))
    if kind == "mapping":
        return {name: _built(each, arrays) for name, each in content.items()}
    names = _attributes_of(kind)
    return _PARTS[kind][0](**{names[stored]: _built(each, arrays) for stored, each in content.items()})


def write_model(path: PathLike, model: Mapping[str, Any]) -> None:
    """From the fields of a `Model`."""
    arrays: dict[str, Array] = {}
    saved = _described_part("Saved", {"learnt": SimpleNamespace(**model), **vars(model["training"])}, arrays)
    write_archive(path, _KIND, {_KIND: saved}, arrays)


def read_model(path: PathLike) -> dict[str, Any]:
    """The fields of a `Model`."""
    description, arrays = read_archive(path, _KIND)
    with parsing(path, "Suffuse model"):
        saved = vars(_built(description[_KIND], arrays))
        return vars(saved.pop("learnt")) | {"training": TrainingSet(**saved)}
