"""From one typed column to features. An encoder holds what it learnt as arrays, and needs no library to apply it."""

from abc import ABC, abstractmethod
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from statistics import NormalDist
from typing import Any, ClassVar, NamedTuple, Self

import numpy as np
import polars as pl
import scipy.sparse as sp

from suffuse.engine.arrays import Floats, Ints, rank_shares
from suffuse.errors import InputError, show
from suffuse.graph.spelling import UNSPACED_SCRIPTS
from suffuse.read.node_table import MATRIX, MatrixKind, matrix_reading
from suffuse.read.values.kinds import Parsed

# Of a number's ranks, spread evenly over four standard deviations on either side.
_KNOT_SHARES = np.array([NormalDist().cdf(each) for each in np.linspace(-4, 4, 129)])
_LEAST_COUNT, _MOST_VALUES = 3, 2000  # Rarer values of a category, and further ones, are pooled.
_MOST_WORDS = 50_000  # bounds the decomposition's memory
_VECTOR_WEIGHT = 16.0  # A text or a vector counts as at most this many columns of numbers.
_MOST_PARTS = 64  # A longer vector is one input, since nobody could read its parts.
_TAIL, _MOST_DEVIATIONS = 0.005, 5.0  # A vector is scaled without its tails, and its outliers are clipped.


class EncodingOptions(NamedTuple):
    # A numeric target tends to rise with a column's size, where a class follows only its order.
    magnitudes: bool
    text_model: Callable[[], Any]  # opens the job's sentence encoder, or gives None


@dataclass(frozen=True)
class Input:
    """What a reason can name: columns that move together, the most central first; one part of a vector; or a text."""

    columns: tuple[str, ...]
    features: Ints  # positions among all the encoders' features
    part: int | None = None
    terms_of: "Encoder | None" = None  # Each of its features is a term, which is tried alone.
    quoted_by: "Encoder | None" = (
        None  # It counts as a whole, and a reason quotes the passage that says most.
    )


@dataclass(frozen=True, eq=False)
class Encoder(ABC):
    """A subclass says which columns it reads, and what it makes of them. `ENCODERS` lists those that jobs try."""

    column: str

    # Its name in a saved model, and then its fields, as `stored=attribute` where the two differ.
    stored_as: ClassVar[str]
    is_ordered: ClassVar[bool] = False  # Its one feature rises with the value.

    @classmethod
    @abstractmethod
    def fit(cls, column: Parsed, options: EncodingOptions) -> Self | None:
        """Learn from a column that has values. Give None for one that this encoder does not read."""

    @abstractmethod
    def features(self, values: Any) -> Any:
        """Rows by features, dense or sparse."""

    @property
    def names(self) -> list[str]:
        """What an explanation calls each feature."""
        return [self.column]

    def prepare(self, values: Any) -> None:  # noqa: B027
        """Do slow work for a whole column at once, before its features are asked for in runs of rows."""

    def passages(self, values: Any) -> list[str]:
        """The parts of some cells that a reason could quote."""
        return []

    def check(self, values: Any) -> None:  # noqa: B027
        """Refuse a saved model's new values, if the parsers let them through and it could only misread them."""

    def inputs(self, features: Ints) -> list[Input]:
        """The inputs that its `features` make, which are ordinary at zero. With none, reasons quote the cell."""
        return []

    def phrase(self, terms: Sequence[int]) -> str:
        """Put the leading features of an input of terms into words."""
        return f"it has {', '.join(self.names[at] for at in terms)}"


def _refuse_numbers_for_text(column: str, values: pl.Series, known: tuple[str, ...]) -> None:
    if values.dtype == pl.String and values.count() and not values.is_in(known).any():
        now, then = (
            each.cast(pl.Float64, strict=False).count() / max(1, each.count())
            for each in (values, pl.Series(known, dtype=pl.String))
        )
        if now == 1 and then < 0.5:
            raise InputError(f"Column {show(column)} holds numbers, and the model was fitted on text.")


def _check_width(column: str, values: Any, fitted: int) -> None:
    width = (values[:1].to_numpy() if isinstance(values, pl.Series) else values).shape[1]
    if width != fitted:
        raise InputError(
            f"The model was fitted on {fitted:,} values for each node in {show(column)}, "
            f"and these attributes have {width:,}."
        )


@dataclass(frozen=True, eq=False)
class Ranks(Encoder):
    """A number's rank, mapped to a normal distribution, so that its scale and its outliers do not matter."""

    knots: Floats
    scores: Floats

    stored_as = "Ranks column knots scores"
    is_ordered = True

    @classmethod
    def fit(cls, column: Parsed, options: EncodingOptions) -> Self | None:
        """Few integers may be codes or sizes, so a category of them enters this way too."""
        if column.kind not in ("number", "date", "category") or not column.values.dtype.is_float():
            return None
        values, normal = column.values, NormalDist()
        ordered = np.sort(
            np.nan_to_num(values.drop_nulls().cast(pl.Float64).to_numpy(), posinf=1e300, neginf=-1e300)
        )
        knots = np.unique(ordered[(_KNOT_SHARES * len(ordered)).astype(int)])
        scores = np.vectorize(normal.inv_cdf)(rank_shares(knots, ordered))
        if options.magnitudes:
            low, high = np.quantile(ordered, [_TAIL, 1 - _TAIL], method="nearest") / (
                size := np.abs(knots).max() or 1
            )
            scores += 2 * (knots / size).clip(low, high) / ((ordered / size).clip(low, high).std() or 1)
        found = np.interp(ordered, knots, scores)
        return cls(column.name, knots, (scores - found.mean()) / (found.std() or 1))

    def features(self, values: pl.Series) -> Floats:
        numbers = values.to_numpy()
        return np.where(np.isnan(numbers), 0, np.interp(numbers, self.knots, self.scores))[:, None]


@dataclass(frozen=True, eq=False)
class Flag(Encoder):
    stored_as = "Flag column"
    is_ordered = True

    @classmethod
    def fit(cls, column: Parsed, options: EncodingOptions) -> Self | None:
        return cls(column.name) if column.kind == "boolean" else None

    def features(self, values: pl.Series) -> Floats:
        return 1.0 * (values.fill_null(0).to_numpy() > 0)[:, None]


@dataclass(frozen=True, eq=False)
class Gaps(Encoder):
    """It is not among `ENCODERS`, since several columns may share their gaps."""

    stored_as = "Gaps column"

    @classmethod
    def fit(cls, column: Parsed, options: EncodingOptions) -> Self | None:
        return (
            cls(column.name) if isinstance(column.values, pl.Series) and column.values.has_nulls() else None
        )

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

    stored_as = "Categories column levels weight"

    @classmethod
    def fit(cls, column: Parsed, options: EncodingOptions) -> Self | None:
        if column.kind != "category":
            return None
        values = column.values
        common = _commonest(_spelled(values), _LEAST_COUNT if values.n_unique() > 10 else 1, _MOST_VALUES)
        return cls(
            column.name,
            tuple(common["value"]),
            0.5 if options.magnitudes and values.dtype.is_float() else 1.0,
        )

    def check(self, values: pl.Series) -> None:
        _refuse_numbers_for_text(self.column, values, self.levels)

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
    values = (
        np.copysign(np.sqrt(np.abs(counts.data)), counts.data) * rarities.astype(np.float64)[counts.indices]
    )
    sizes = np.diff(counts.indptr)
    squares = np.add.reduceat(values**2, counts.indptr[:-1][sizes > 0]) if len(values) else values
    values *= np.repeat(np.sqrt(min(_VECTOR_WEIGHT, len(rarities)) / squares), sizes[sizes > 0])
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

    stored_as = "Words column words rarities"

    @classmethod
    def fit(cls, column: Parsed, options: EncodingOptions) -> Self | None:
        if column.kind != "text":
            return None
        common = _commonest(_words(column.values).unique()["word"], 2, _MOST_WORDS)
        rarities = _rarities(common["count"], len(column.values))
        return cls(column.name, tuple(common["value"]), rarities) if len(common) else None

    def check(self, values: pl.Series) -> None:
        _refuse_numbers_for_text(self.column, values, self.words)

    def inputs(self, features: Ints) -> list[Input]:
        return [Input((self.column,), features, terms_of=self)]

    def phrase(self, terms: Sequence[int]) -> str:
        return f"{self.column} has the words {', '.join(self.words[at] for at in terms)}"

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

    stored_as = "Terms column rarities"

    @classmethod
    def fit(cls, column: Parsed, options: EncodingOptions) -> Self | None:
        matrix = column.values
        if column.kind != MATRIX or (reading := matrix_reading(matrix)) is MatrixKind.VECTORS:
            return None
        documents = np.bincount(_sparse(matrix).indices, minlength=matrix.shape[1])
        # A matrix seldom holds stop words, so rarity counts for less than in text; and fractions are weighted already.
        return cls(
            MATRIX, _rarities(documents, matrix.shape[0]) ** (0.5 if reading is MatrixKind.COUNTS else 0)
        )

    def check(self, values: Any) -> None:
        _check_width(self.column, values, len(self.rarities))

    def inputs(self, features: Ints) -> list[Input]:
        return [Input((self.column,), features, terms_of=self)]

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

    stored_as = "Vectors column centre scale"

    @classmethod
    def fit(cls, column: Parsed, options: EncodingOptions) -> Self | None:
        values = column.values
        if column.kind != "vector" and (
            column.kind != MATRIX or matrix_reading(values) is not MatrixKind.VECTORS
        ):
            return None
        sample = _dense(values[:: 1 + values.shape[0] // 2**13])
        finite = np.isfinite(sample)
        sample = np.where(finite, sample, np.ma.median(np.ma.array(sample, mask=~finite), axis=0).filled(0))
        low, high = np.quantile(sample, [_TAIL, 1 - _TAIL], axis=0, method="nearest")
        sample = np.where(low < high, sample.clip(low, high), sample)
        spread = sample.std(axis=0)
        return cls(
            column.name,
            sample.mean(axis=0),
            np.divide(1, spread, out=np.zeros(len(spread)), where=spread > 0),
        )

    def check(self, values: Any) -> None:
        _check_width(self.column, values, len(self.centre))

    def inputs(self, features: Ints) -> list[Input]:
        if len(features) > _MOST_PARTS:
            return [Input((self.column,), features)]
        return [Input((self.column,), features[at : at + 1], at) for at in range(len(features))]

    @property
    def names(self) -> list[str]:
        return _part_names(self.column, len(self.centre))

    def features(self, values: Any) -> Floats:
        matrix = _dense(values)
        scaled = (np.where(np.isfinite(matrix), matrix, self.centre) - self.centre) * self.scale
        weight = np.sqrt(min(1, _VECTOR_WEIGHT / len(self.centre)))
        return (weight * scaled.clip(-_MOST_DEVIATIONS, _MOST_DEVIATIONS)).astype(np.float32)
