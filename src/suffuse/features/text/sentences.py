"""The encoder of a text's meaning, which stands beside the counts of its words."""

import re
from dataclasses import dataclass
from typing import Self

import numpy as np
import polars as pl

from suffuse.engine.arrays import Floats, Ints
from suffuse.features.encoders import Encoder, EncodingOptions, Input
from suffuse.features.text.model import MOST_REMEMBERED, TextModel
from suffuse.read.values.kinds import Parsed

_WEIGHT = 6.0  # in columns of numbers: about as much as the leading axes of the words hold
_PASSAGE = re.compile(r"(?:[^\s.!?;。]{1,40}[ \t]*){1,12}")  # A sentence, or twelve words of one.
_MOST_PASSAGES = 6


@dataclass(frozen=True, eq=False)
class Sentences(Encoder):
    """A pretrained model's vectors, centred on the column's own texts."""

    model: TextModel
    centre: Floats
    scale: float

    stored_as = "Sentences column model centre scale"

    @classmethod
    def fit(cls, column: Parsed, options: EncodingOptions) -> Self | None:
        if column.kind != "text" or (model := options.text_model()) is None:
            return None
        vectors = model.vectors(column.values.drop_nulls().to_list())
        centre = vectors.mean(axis=0, dtype=np.float64).astype(np.float32)
        return cls(column.name, model, centre, float(np.sqrt(_WEIGHT / max(1 - centre @ centre, 0.01))))

    @property
    def names(self) -> list[str]:
        return [f"{self.column}: meaning {at}" for at in range(len(self.centre))]

    def prepare(self, values: pl.Series) -> None:
        if values.count():
            self.model.vectors(values.drop_nulls().head(MOST_REMEMBERED).to_list())

    def features(self, values: pl.Series) -> Floats:
        features = np.zeros((len(values), len(self.centre)), np.float32)
        if values.count():
            vectors = self.model.vectors(values.drop_nulls().to_list())
            vectors -= self.centre
            vectors *= self.scale
            features[values.is_not_null().to_numpy()] = vectors
        return features

    def inputs(self, features: Ints) -> list[Input]:
        return [Input((self.column,), features, quoted_by=self)]

    def passages(self, values: pl.Series) -> list[str]:
        """Take them in turn from each text, so that several neighbours are all heard."""
        own = [_PASSAGE.findall(text[:1000]) for text in values.drop_nulls()]
        found = (each[at].strip() for at in range(_MOST_PASSAGES) for each in own if each[at:])
        return list(dict.fromkeys(found))[:_MOST_PASSAGES]
