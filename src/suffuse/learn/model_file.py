"""The saved model: frozen objects as one JSON description, with their arrays beside it.

Only the classes listed here can be built from a file, so their names and their fields are the format.
"""

import json
from collections.abc import Iterable
from dataclasses import dataclass, field, fields, is_dataclass
from typing import Any

import numpy as np
import polars as pl

from suffuse.dataset.classes import Classes, ClassSets, SoftmaxLoss
from suffuse.dataset.numbers import Numbers, Scale, SquaredLoss
from suffuse.dataset.target import Target
from suffuse.engine.arrays import Array, Ints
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
from suffuse.learn.auto import Numeric
from suffuse.learn.confidence import Calibration, OneClass, SeveralClasses
from suffuse.learn.corrections import Remoteness
from suffuse.learn.folds import HeldOut
from suffuse.learn.model import Learnt
from suffuse.learn.ranges import Ranges
from suffuse.learn.regressions import Regressed
from suffuse.learn.settings import METHODS
from suffuse.learn.sources import Predicted, Prior, Stack, Walked
from suffuse.read.files import PathLike, parsing
from suffuse.write.archives import read_archive, write_archive

_KIND = "model"


@dataclass(frozen=True, eq=False)
class Saved:
    """What was learnt, and the user's names for it. The rows of targets are positions in `known`."""

    learnt: Learnt
    known: pl.Series  # the ids of the nodes that had a label
    target: Target
    unwalked: Ints  # those of them that the walk did not start from
    classes: pl.Series
    columns: dict[str, tuple[str, str]]  # of the attributes: each one's kind, and the parser that read it
    nodes: pl.Series | None  # all the ids, unless they stayed on a cluster
    read_with: dict[str, Any] = field(default_factory=dict)  # the options that a plain graph was read with

    @property
    def reading_options(self) -> dict[str, Any]:
        """Those that were given when the fit's edges were read, to read new ones in the same way."""
        options = self.read_with if self.learnt.edges is None else self.learnt.edges.options
        return {name: value for name, value in options.items() if value not in (None, False)}


_PARTS: Iterable[type] = (
    *(Saved, Learnt, HeldOut, *METHODS.values()),
    *(Classes, ClassSets, SoftmaxLoss, Calibration, OneClass, SeveralClasses, Remoteness),
    *(Numeric, Numbers, Scale, SquaredLoss, Ranges),
    *(Stack, Walked, Prior, Predicted, Regressed, Ridge, KernelRidge, Trees),
    *(WalkFeature, DegreeFeature, EmbeddingFeature, AttributeFeature, JointFeature, EdgeFeature),
    *(Encoding, Ranks, Flag, Gaps, Categories, Words, Terms, Vectors),
)
_BY_NAME = {each.__name__: each for each in _PARTS}


def _described(value: Any, arrays: dict[str, Array]) -> Any:
    """As JSON, in which an object has one key that says what it stands for."""
    if isinstance(
        value, pl.Series
    ):  # NumPy's own strings drop trailing NULs, and pad every id to the longest.
        items = value.to_list()
        if odd := next((each for each in set(map(type, items)) if each not in (str, int, float, bool)), None):
            example = next(each for each in items if type(each) is odd)
            raise InputError(
                f"A saved model holds only ids and labels that are text or numbers; got a {type_name(example)}."
            )
        return {"ids": _described(np.frombuffer(json.dumps(items).encode(), np.uint8), arrays)}
    if isinstance(value, np.ndarray):
        arrays[name := f"array_{len(arrays)}"] = value
        return {"array": name}
    if is_dataclass(value):
        assert type(value) in _PARTS, value
        return {
            type(value).__name__: {
                each.name: _described(getattr(value, each.name), arrays) for each in fields(value)
            }
        }
    if isinstance(value, dict):
        return {"mapping": {name: _described(each, arrays) for name, each in value.items()}}
    if isinstance(value, tuple):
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
    parts = {name: _built(each, arrays) for name, each in content.items()}
    return parts if kind == "mapping" else _BY_NAME[kind](**parts)


def write_model(path: PathLike, saved: Saved) -> None:
    arrays: dict[str, Array] = {}
    write_archive(path, _KIND, {_KIND: _described(saved, arrays)}, arrays)


def read_model(path: PathLike) -> Saved:
    description, arrays = read_archive(path, _KIND)
    with parsing(path, "Suffuse model"):
        if not isinstance(saved := _built(description[_KIND], arrays), Saved):
            raise ValueError("it describes no model")
    return saved
