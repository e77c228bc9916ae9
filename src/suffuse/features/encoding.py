"""From a table about the nodes to one short vector for each."""

from dataclasses import dataclass, replace
from functools import partial, reduce
from itertools import accumulate, groupby
from operator import matmul
from typing import Any

import numpy as np
import polars as pl
import scipy.linalg  # noqa: F401  Its BLAS must be loaded before `serial_blas` can limit it.
import scipy.sparse as sp

from suffuse.engine.arrays import Floats
from suffuse.engine.threads import cross_products, multiply, row_chunks, run_tasks, serial_blas, whitener
from suffuse.features.encoders import (
    Categories,
    Encoder,
    EncodingOptions,
    Flag,
    Gaps,
    Ranks,
    Terms,
    Vectors,
    Words,
)
from suffuse.features.text.sentences import Sentences
from suffuse.read.node_table import MOST_DIMENSIONS, NodeTable
from suffuse.read.values.kinds import Parsed

SAMPLED_ROWS, _MOST_ENTRIES = 2**16, 1_500_000  # Encoders and axes learn no more from more.
_LONG_VECTOR = 16
_PHRASE_WORDS = 0.3  # The few words of a phrase would each count as much as a whole text.
_FEW_FEATURES, _AXIS_PRODUCTS, _COLUMNS_AT_ONCE = 800, 3, 68
_DENSE_SPEED = 16  # So many entries of a dense product cost as much as one of a sparse one.


ENCODERS: list[type[Encoder]] = [Categories, Ranks, Flag, Words, Sentences, Terms, Vectors]


def _fit_encoders(column: Parsed, options: EncodingOptions) -> list[Encoder]:
    """Fit the encoders of a column's values. Its gaps are encoded apart."""
    if isinstance(column.values, pl.Series) and not column.values.count():
        return []
    return [encoder for kind in ENCODERS if (encoder := kind.fit(column, options)) is not None]


def _gap_encoders(table: NodeTable, options: EncodingOptions) -> list[Encoder]:
    """One for each distinct pattern of gaps."""
    by_pattern: dict[bytes, Encoder] = {}
    for column in table.columns.values():
        if (gaps := Gaps.fit(column, options)) is not None:
            by_pattern.setdefault(column.values.is_null().to_numpy().tobytes(), gaps)
    return list(by_pattern.values())


def _leading_axes(parts: list[Any], count: int, seed: int) -> Floats:
    """The leading right singular vectors, by subspace iteration (Halko, Martinsson and Tropp, 2011)."""
    entries = sum(each.size if sp.issparse(each) else 2 * each.size // _DENSE_SPEED for each in parts)
    blocks: list[Any] = [
        (partial(sp.hstack, format="csr") if is_sparse else np.hstack)(
            [each[:: 1 + entries // _MOST_ENTRIES] for each in run], dtype=np.float32
        )
        for is_sparse, run in groupby(parts, sp.issparse)
    ]
    ends = np.cumsum([each.shape[1] for each in blocks])

    def by_the_gram_matrix(axes: Floats) -> Floats:
        rows = reduce(np.add, map(matmul, blocks, np.split(np.ascontiguousarray(axes), ends[:-1])))
        return np.vstack([each.T @ rows for each in blocks])

    axes = np.random.default_rng(seed).standard_normal((ends[-1], count + 10), np.float32)
    with serial_blas():
        if ends[-1] <= _FEW_FEATURES:  # The Gram matrix itself is then the cheapest way.
            dense = np.hstack([each.toarray() if sp.issparse(each) else each for each in blocks])
            squares, axes = np.linalg.eigh(cross_products(dense, dense)[0].astype(np.float32))
        else:
            for left in reversed(range(_AXIS_PRODUCTS)):
                parts = [axes[:, span] for span in row_chunks(axes.shape[1], _COLUMNS_AT_ONCE)]
                image = np.hstack(run_tasks(by_the_gram_matrix, parts))
                gram = cross_products(image, image)[0]
                axes = multiply(image, whitener(gram, 1e-7)) if left else image
            squares, rotation = np.linalg.eigh(gram)
            axes = multiply(image, rotation / np.sqrt(np.maximum(squares, 1e-30)))
    kept = np.flatnonzero(squares > 1e-6 * squares.max(initial=0))[::-1][:count]
    return axes[:, kept] if len(kept) else np.zeros((len(axes), count), np.float32)


def _product(features: Any, axes: Floats) -> Floats:
    if sp.issparse(features) and _DENSE_SPEED * features.nnz > np.prod(features.shape):
        return np.vstack([features[rows].toarray() @ axes for rows in row_chunks(features.shape[0])])
    return features @ axes


def moments(features: Any) -> Floats:
    """The mean of each feature, and then their total variance."""
    means = np.asarray(features.mean(axis=0), np.float64).ravel()
    squares = np.square(features.data if sp.issparse(features) else features).sum(dtype=np.float64)
    return np.append(means, max(0, squares / features.shape[0] - means @ means)).astype(np.float32)


@dataclass(frozen=True, eq=False)
class Encoding:
    """Vectors are centred, and have a mean square length of 1. A node that is not described gets zeros."""

    encoders: tuple[Encoder, ...]
    # For each encoder, where its features point among the last dimensions; None keeps them as the first ones.
    axes: tuple[Floats | None, ...]
    moments: tuple[Floats, ...]  # of each encoder's features, by which drift shows
    centre: Floats
    scale: float

    @classmethod
    def fit(cls, table: NodeTable, seed: int, options: EncodingOptions) -> "Encoding":
        sample = table.sample(SAMPLED_ROWS)
        encoders = [each for column in sample.columns.values() for each in _fit_encoders(column, options)]
        encoders = sorted([*encoders, *_gap_encoders(sample, options)], key=lambda each: len(each.names))
        encoders = encoders or [Gaps(next(iter(sample.columns)))]  # as for a text in which no word recurs
        parts = [each.features(sample.columns[each.column].values) for each in encoders]
        ends = list(accumulate(each.shape[1] for each in parts))
        axes = [None] * len(parts)
        if ends[-1] > MOST_DIMENSIONS:  # The narrowest columns stay as they are, in up to half of the room.
            kept = int(np.searchsorted(ends, MOST_DIMENSIONS // 2, "right"))
            used = ends[kept - 1] if kept else 0
            shared = _leading_axes(parts[kept:], MOST_DIMENSIONS - used, seed)
            axes[kept:] = np.split(shared, np.subtract(ends[kept:-1], used).astype(int))  # type: ignore[assignment]
        raw = cls(tuple(encoders), tuple(axes), tuple(map(moments, parts)), np.zeros(1, np.float32), 1.0)
        found = moments(raw.combined([each[:: 1 + len(sample) // 2**12] for each in parts]))
        return replace(raw, centre=found[:-1], scale=float(1 / (np.sqrt(found[-1]) or 1)))

    @property
    def width(self) -> int:
        return len(self.centre)

    @property
    def sentences(self) -> list[Sentences]:
        return [each for each in self.encoders if isinstance(each, Sentences)]

    @property
    def is_long(self) -> bool:
        """A long vector says more by its direction than by its length."""
        return self.width > _LONG_VECTOR

    def of_phrases(self, phrases: list[str]) -> Floats:
        """Give the directions of texts of no node, such as a query, as if each column of prose held them."""
        texts, columns = pl.Series(phrases).str.to_lowercase(), {each.column for each in self.sentences}
        return self.combined(
            [
                each.features(texts) * (1 if each in self.sentences else _PHRASE_WORDS)
                if each.column in columns
                else sp.csr_array((len(texts), len(moments) - 1))
                for each, moments in zip(self.encoders, self.moments, strict=True)
            ]
        )

    def features(self, table: NodeTable) -> list[Any]:
        return [each.features(table.columns[each.column].values) for each in self.encoders]

    def combined(self, parts: list[Any]) -> Floats:
        """The linear step, from each encoder's features to vectors that are not yet centred."""
        pairs = list(zip(parts, self.axes, strict=True))
        kept = [each.toarray() if sp.issparse(each) else each for each, axes in pairs if axes is None]
        projected = []
        for is_sparse, join in ((False, np.hstack), (True, partial(sp.hstack, format="csr"))):
            # One product for all, since each would otherwise take as much memory as the result.
            if group := [pair for pair in pairs if pair[1] is not None and sp.issparse(pair[0]) == is_sparse]:
                features, axes = zip(*group, strict=True)
                projected.append(_product(join(features, dtype=np.float32), np.vstack(axes)))
        return np.hstack([*kept, sum(projected)] if projected else kept, dtype=np.float32) * self.scale

    def vectors(self, table: NodeTable) -> Floats:
        vectors = self.combined(self.features(table)) - self.centre * self.scale
        vectors[vectors[:, 0] == 0, 0] = 1e-10  # Only a node that is not described is all zeros.
        vectors[~table.described] = 0
        return vectors
