"""The saved model: one JSON description, with its arrays beside it.

`_PARTS` is the format. It gives each part's name in the file and its fields, as `stored=attribute` where the two
differ, so the code's own names are free to change. No other class can be built from a file. A field that an older
file lacks gets its default.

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
from suffuse.dataset.positives import Positives, RankingLoss
from suffuse.dataset.training import TrainingSet
from suffuse.engine.arrays import Array
from suffuse.engine.fitting.boosting import Trees
from suffuse.engine.fitting.ridge import KernelRidge, Ridge
from suffuse.errors import InputError, type_name
from suffuse.features.attributes import AttributeFeature
from suffuse.features.degrees import DegreeFeature
from suffuse.features.edge_inputs import EdgeInputs
from suffuse.features.edges import EdgeFeature
from suffuse.features.embeddings import EmbeddingFeature, JointFeature
from suffuse.features.encoders import Gaps
from suffuse.features.encoding import ENCODERS, Encoding
from suffuse.features.examples import ExampleWalks, LikenessFeature
from suffuse.features.feature import Feature
from suffuse.features.text.model import TextModel
from suffuse.features.walks import WalkFeature
from suffuse.graph.ids import ordinary, series_of
from suffuse.learn.folds import HeldOut
from suffuse.learn.methods.adadif import AdaDif, Robust
from suffuse.learn.methods.auto import Auto, Numeric
from suffuse.learn.methods.cuts import AndersenLang, Harmonic, Joachims, Zhou
from suffuse.learn.methods.finder import Finder, Ranking
from suffuse.learn.methods.fixed import HeatKernel, Ppr
from suffuse.learn.methods.on_edges import OnEdges
from suffuse.learn.stack.plan import SOURCES
from suffuse.learn.stack.regressions import Regressed
from suffuse.learn.stack.sources import Degrees, Predicted, Prior, Stack, Walked
from suffuse.learn.trust.calibration import Ranges
from suffuse.learn.trust.confidence import Calibration, OneClass, SeveralClasses
from suffuse.learn.trust.corrections import Remoteness
from suffuse.read.files import PathLike, parsing
from suffuse.write.archives import read_archive, write_archive

_KIND = "model"
_TARGET = "rows values times is_checked"
_ADADIF = "steps smoothness mode ridge"
_PARTS: dict[str, tuple[type, str]] = {
    "Saved": (
        SimpleNamespace,
        "learnt known target unwalked classes columns nodes read_with choices degrees moved unwanted blank_checks",
    ),
    "Learnt": (SimpleNamespace, "method step_weights stack edges confidence held_out seed rankings"),
    "Ranking": (Ranking, "stack held_out_ranks degree_ranks"),
    "Finder": (Finder, "quick named_sets query"),
    "RankingLoss": (RankingLoss, ""),
    "ExampleWalks": (ExampleWalks, "names mixes"),
    "LikenessView": (LikenessFeature, "names dimensions"),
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
    "OnEdges": (OnEdges, ""),
    "EdgeInputs": (EdgeInputs, "names mixes loss numbers categories has_times encoding embeds moments"),
    "Numeric": (Numeric, "quick"),
    "Classes": (Classes, _TARGET),
    "ClassSets": (ClassSets, _TARGET),
    "Positives": (Positives, _TARGET),
    "Numbers": (Numbers, f"{_TARGET} given scale level"),
    "Scale": (Scale, "offset centre spread"),
    "SoftmaxLoss": (SoftmaxLoss, "sizes"),
    "SquaredLoss": (SquaredLoss, "level"),
    "Calibration": (Calibration, "low high slopes intercept"),
    "OneClass": (OneClass, "sizes calibration factors rival_powers likeliest shift= remoteness unseen"),
    "SeveralClasses": (SeveralClasses, "sizes calibration factors threshold likeness"),
    "Remoteness": (Remoteness, "intercept slope"),
    "Ranges": (Ranges, "coverage sizes least_size factor means discount"),
    "Means": (Means, "slope level highest"),
    "Stack": (Stack, "views=features sources weights influence trust loss skipped by_name"),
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
        "is_summarised lone_number reading distance_unit latest",
    ),
    "TextModel": (TextModel, "name checksum is_object"),
    "Encoding": (Encoding, "encoders axes moments centre scale"),
}


def _parts() -> dict[str, tuple[type, str]]:
    """Add the sources and the encoders, each of which says how it is stored."""
    own: list[Any] = [*SOURCES, *ENCODERS, Walked, Prior, Predicted, Degrees, Regressed, Gaps]
    return _PARTS | {
        name: (kind, fields) for kind in own for name, _, fields in [kind.stored_as.partition(" ")]
    }


def _attributes_of(fields: str) -> dict[str, str]:
    """By their names in the file."""
    return {each.partition("=")[0]: each.rpartition("=")[2] for each in fields.split()}


class _Writer:
    """Describes values as JSON, in which an object has one key that says what it stands for."""

    def __init__(self) -> None:
        self.arrays: dict[str, Array] = {}
        self._parts = _parts()
        self._names = {kind: name for name, (kind, _) in self._parts.items()}
        self._features: dict[Feature, int] = {}

    def part(self, name: str, values: Mapping[str, Any]) -> dict[str, Any]:
        fields = _attributes_of(self._parts[name][1])
        return {name: {stored: self.described(values[own]) for stored, own in fields.items() if own}}

    def _ids(self, ids: pl.Series) -> dict[str, Any]:
        # NumPy's own strings drop trailing NULs, and pad every id to the longest.
        items = ids.to_list()
        for odd in set(map(type, items)) - {str, int, float, bool}:
            example = next(each for each in items if type(each) is odd)
            raise InputError(
                f"A saved model holds only ids and labels that are text or numbers; got a {type_name(example)}."
            )
        return {"ids": self.described(np.frombuffer(json.dumps(items).encode(), np.uint8))}

    def described(self, value: Any) -> Any:
        if isinstance(value, pl.Series):
            return self._ids(value)
        if isinstance(value, np.ndarray):
            self.arrays[name := f"array_{len(self.arrays)}"] = value
            return {"array": name}
        if isinstance(value, Feature) and value in self._features:  # Several stacks may share one.
            return {"feature": self._features[value]}
        if kind := next((each for each in type(value).__mro__ if each in self._names), None):
            description = self.part(self._names[kind], vars(value))
            if isinstance(value, Feature):
                self._features[value] = len(self._features)
            return description
        if isinstance(value, dict):
            return {"mapping": {name: self.described(each) for name, each in value.items()}}
        if isinstance(value, tuple | list):
            return [self.described(each) for each in value]
        return value.item() if isinstance(value, np.generic) else value


class _Reader:
    def __init__(self, arrays: dict[str, Array]) -> None:
        self._arrays, self._parts, self._features = arrays, _parts(), list[Feature]()

    def built(self, description: Any) -> Any:
        if isinstance(description, list):
            return tuple(map(self.built, description))
        if not isinstance(description, dict):
            return description
        ((name, content),) = description.items()
        if name in ("array", "feature"):
            return self._arrays[content] if name == "array" else self._features[content]
        if name == "ids":
            return ordinary(series_of(json.loads(self.built(content).tobytes())))
        if name == "mapping":
            return {key: self.built(each) for key, each in content.items()}
        kind, fields = self._parts[name]
        own = _attributes_of(fields)
        # A field that maps to nothing was stored by an older release, and is no longer used.
        value = kind(**{own[stored]: self.built(each) for stored, each in content.items() if own[stored]})
        self._features += [value] if isinstance(value, Feature) else []
        return value


def write_model(path: PathLike, model: Mapping[str, Any]) -> None:
    """Write the fields of a `Learnt`."""
    writer = _Writer()
    saved = writer.part("Saved", {"learnt": SimpleNamespace(**model), **vars(model["training"])})
    write_archive(path, _KIND, {_KIND: saved}, writer.arrays)


def read_model(path: PathLike) -> dict[str, Any]:
    """Read the fields of a `Learnt`."""
    description, arrays = read_archive(path, _KIND)
    with parsing(path, "Suffuse model"):
        saved = vars(_Reader(arrays).built(description[_KIND]))
        return vars(saved.pop("learnt")) | {"training": TrainingSet(**saved)}
