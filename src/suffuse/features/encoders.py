"""From one typed column to features. An encoder holds what it learnt as arrays, and needs no library to apply it."""

from abc import ABC, abstractmethod
from dataclasses import dataclass
from statistics import NormalDist
from typing import Any

import numpy as np
import polars as pl
import scipy.sparse as sp

from suffuse.engine.arrays import Floats, Ints, rank_shares
from suffuse.graph.spelling import UNSPACED_SCRIPTS
from suffuse.read.kinds import Parsed
from suffuse.read.node_table import MATRIX, MatrixKind, matrix_reading

_KNOTS = 129  # of a number's ranks, spread evenly over four standard deviations on either side
_LEAST_COUNT, _MOST_VALUES = 3, 2000  # Rarer values of a category, and further ones, are pooled.
_MOST_WORDS = 50_000  # bounds the decomposition's memory
_VECTOR_WEIGHT = 16.0  # A text or a vector counts as at most this many columns of numbers.
_TAIL, _MOST_DEVIATIONS = 0.005, 5.0  # A vector is scaled without its tails, and its outliers are clipped.


@dataclass(frozen=True, eq=False)
class Encoder(ABC):
    column: str

    @property
    def names(self) -> list[str]:
        """What an explanation calls each feature."""
        return [self.column]

    @abstractmethod
    def features(self, values: Any) -> Any:
        """Rows by features, dense or sparse."""


@dataclass(frozen=True, eq=False)
class Ranks(Encoder):
    """A number's rank, mapped to a normal distribution, so that its scale and its outliers do not matter."""

    knots: Floats
    scores: Floats

    @classmethod
    def fit(cls, column: str, values: pl.Series, magnitudes: bool) -> "Ranks":
        """With `magnitudes`, the number's own size counts as well, without its outliers."""
        normal = NormalDist()
        ordered = np.sort(
            np.nan_to_num(values.drop_nulls().cast(pl.Float64).to_numpy(), posinf=1e300, neginf=-1e300)
        )
        knots = np.unique(
            ordered[(np.vectorize(normal.cdf)(np.linspace(-4, 4, _KNOTS)) * len(ordered)).astype(int)]
        )
        scores = np.vectorize(normal.inv_cdf)(rank_shares(knots, ordered))
        if magnitudes:
            low, high = np.quantile(ordered, [_TAIL, 1 - _TAIL], method="nearest") / (
                size := np.abs(knots).max() or 1
            )
            scores += 2 * (knots / size).clip(low, high) / ((ordered / size).clip(low, high).std() or 1)
        found = np.interp(ordered, knots, scores)
        return cls(column, knots, (scores - found.mean()) / (found.std() or 1))

    def features(self, values: pl.Series) -> Floats:
        numbers = values.to_numpy()
        return np.where(np.isnan(numbers), 0, np.interp(numbers, self.knots, self.scores))[:, None]


@dataclass(frozen=True, eq=False)
class Flag(Encoder):
    def features(self, values: pl.Series) -> Floats:
        return 1.0 * (values.fill_null(0).to_numpy() > 0)[:, None]


@dataclass(frozen=True, eq=False)
class Gaps(Encoder):
    @property
    def names(self) -> list[str]:
        return [f"{self.column} is missing"]

    def features(self, values: pl.Series) -> Floats:
        return 1.0 * values.is_null().to_numpy()[:, None]


def _commonest(values: pl.Series, least: int, most: int) -> pl.DataFrame:
    counts = values.alias("value").drop_nulls().value_counts().filter(pl.col("count") >= least)
    return counts.sort("count", "value", descending=[True, False]).head(most)


def _positions(values: pl.Series, known: tuple[str, ...]) -> pl.Series:
    """Null for a value that is not known."""
    return values.cast(pl.Enum(known), strict=False).to_physical().cast(pl.Int64)


def _counts(rows: Ints, positions: pl.Series, shape: tuple[int, int]) -> sp.csr_array:
    found = positions.is_not_null().to_numpy()
    places = rows[found], positions.drop_nulls().to_numpy()
    return sp.csr_array((np.ones(found.sum(), np.float32), places), shape=shape)


def _spelled(values: pl.Series) -> pl.Series:
    return values.cast(pl.String).str.strip_suffix(".0") if values.dtype.is_float() else values


@dataclass(frozen=True, eq=False)
class Categories(Encoder):
    """An indicator for each common value, and one for all others, new ones included."""

    levels: tuple[str, ...]
    weight: float

    @classmethod
    def fit(cls, column: str, values: pl.Series, weight: float = 1.0) -> "Categories":
        least = _LEAST_COUNT if values.n_unique() > 10 else 1
        return cls(column, tuple(_commonest(_spelled(values), least, _MOST_VALUES)["value"]), weight)

    @property
    def names(self) -> list[str]:
        return [f"{self.column} = {level}" for level in (*self.levels, "(rare)")]

    def features(self, values: pl.Series) -> sp.csr_array:
        positions = _positions(_spelled(values), self.levels).fill_null(len(self.levels))
        shape = len(values), len(self.levels) + 1
        return self.weight * _counts(np.arange(len(values)), positions.set(values.is_null(), None), shape)


def _rarities(documents: Any, total: int) -> Floats:
    """The inverse document frequency."""
    return (1 + np.log((1 + total) / (1 + np.asarray(documents)))).astype(np.float32)


def _weighted(counts: sp.csr_array, rarities: Floats) -> sp.csr_array:
    """Rows of one length, from the counts' roots times their columns' rarities."""
    values = np.sign(counts.data) * np.sqrt(np.abs(counts.data)) * rarities[counts.indices].astype(np.float64)
    rows = np.repeat(np.arange(counts.shape[0]), np.diff(counts.indptr))
    values *= np.sqrt(min(_VECTOR_WEIGHT, len(rarities)) / np.bincount(rows, values**2)[rows])
    return sp.csr_array((values.astype(np.float32), counts.indices, counts.indptr), shape=counts.shape)


def _words(values: pl.Series) -> pl.DataFrame:
    """row, word. Scripts that put no space between words give their characters, and their pairs of characters."""
    text = pl.col("text").str.to_lowercase()
    pair = f"[{UNSPACED_SCRIPTS}]{{2}}"
    found = [text.str.extract_all(rf"[{UNSPACED_SCRIPTS}]|[\w--[{UNSPACED_SCRIPTS}]]+")]
    if values.str.contains(pair).any():
        shifted = text.str.replace_all(f"[{UNSPACED_SCRIPTS}]([{UNSPACED_SCRIPTS}]*)", " ${1}")
        found += [text.str.extract_all(pair), shifted.str.extract_all(pair)]
    frame = values.to_frame("text").with_row_index("row")
    lists = frame.select("row", word=pl.concat_list(found)).filter(pl.col("word").list.len() > 0)
    return lists.explode("word")


@dataclass(frozen=True, eq=False)
class Words(Encoder):
    """Tf-idf. A new word is ignored."""

    words: tuple[str, ...]
    rarities: Floats

    @classmethod
    def fit(cls, column: str, values: pl.Series) -> "Words":
        common = _commonest(_words(values).unique()["word"], 2, _MOST_WORDS)
        return cls(column, tuple(common["value"]), _rarities(common["count"], len(values)))

    @property
    def names(self) -> list[str]:
        return [f"{self.column}: {word}" for word in self.words]

    def features(self, values: pl.Series) -> sp.csr_array:
        found, shape = _words(values), (len(values), len(self.words))
        counts = _counts(found["row"].to_numpy(), _positions(found["word"], self.words), shape)
        return _weighted(counts, self.rarities)


def _part_names(column: str, count: int) -> list[str]:
    return [f"column {at}" if column == MATRIX else f"{column}[{at}]" for at in range(count)]


def _sparse(matrix: Any) -> sp.csr_array:
    matrix = sp.csr_array(matrix, dtype=np.float64, copy=True)
    matrix.sum_duplicates()
    matrix.data[~np.isfinite(matrix.data)] = 0
    matrix.eliminate_zeros()
    return matrix


@dataclass(frozen=True, eq=False)
class Terms(Encoder):
    """A sparse matrix, read as the counts or the weights of terms."""

    rarities: Floats

    @property
    def names(self) -> list[str]:
        return _part_names(self.column, len(self.rarities))

    def features(self, values: Any) -> sp.csr_array:
        return _weighted(_sparse(values), self.rarities)


def _dense(values: Any) -> Floats:
    return np.asarray(values.toarray() if sp.issparse(values) else values, np.float64)


@dataclass(frozen=True, eq=False)
class Vectors(Encoder):
    """Standardised. A value that is not finite is a gap, and gets its column's centre."""

    centre: Floats
    scale: Floats

    @classmethod
    def fit(cls, column: str, values: Any) -> "Vectors":
        sample = _dense(values[:: 1 + values.shape[0] // 2**13])
        finite = np.isfinite(sample)
        sample = np.where(finite, sample, np.ma.median(np.ma.array(sample, mask=~finite), axis=0).filled(0))
        low, high = np.quantile(sample, [_TAIL, 1 - _TAIL], axis=0, method="nearest")
        sample = np.where(low < high, sample.clip(low, high), sample)
        spread = sample.std(axis=0)
        return cls(
            column, sample.mean(axis=0), np.divide(1, spread, out=np.zeros(len(spread)), where=spread > 0)
        )

    @property
    def names(self) -> list[str]:
        return _part_names(self.column, len(self.centre))

    def features(self, values: Any) -> Floats:
        matrix = _dense(values)
        scaled = (np.where(np.isfinite(matrix), matrix, self.centre) - self.centre) * self.scale
        weight = np.sqrt(min(1, _VECTOR_WEIGHT / len(self.centre)))
        return (weight * scaled.clip(-_MOST_DEVIATIONS, _MOST_DEVIATIONS)).astype(np.float32)


def _matrix_encoder(matrix: Any) -> Encoder:
    if (reading := matrix_reading(matrix)) is MatrixKind.VECTORS:
        return Vectors.fit(MATRIX, matrix)
    documents = np.bincount(_sparse(matrix).indices, minlength=matrix.shape[1])
    # A matrix seldom holds stop words, so rarity counts for less than in text; and fractions are weighted already.
    return Terms(
        MATRIX, _rarities(documents, matrix.shape[0]) ** (0.5 if reading is MatrixKind.COUNTS else 0)
    )


def fit_encoders(column: Parsed, magnitudes: bool) -> list[Encoder]:
    """For its values. Its gaps are encoded apart, since several columns may share them."""
    name, kind, values = column.name, column.kind, column.values
    if kind == MATRIX:
        return [_matrix_encoder(values)]
    if not values.count():
        return []
    if (
        kind == "category" and values.dtype.is_float()
    ):  # Few integers may be codes or sizes, so they enter both ways.
        return [Categories.fit(name, values, 0.5 if magnitudes else 1.0), Ranks.fit(name, values, magnitudes)]
    if kind == "category":
        return [Categories.fit(name, values)]
    if kind == "text":
        return [words] if (words := Words.fit(name, values)).words else []
    if kind == "vector":
        return [Vectors.fit(name, values)]
    return [Flag(name) if kind == "boolean" else Ranks.fit(name, values, magnitudes)]
