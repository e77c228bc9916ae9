"""The nodes' vectors, and what the walk makes of them."""

from collections.abc import Sequence
from dataclasses import dataclass
from functools import cache, partial
from typing import TYPE_CHECKING

import numpy as np

from suffuse.dataset.dataset import Dataset
from suffuse.dataset.numbers import Numbers
from suffuse.engine.arrays import FLOAT32_BYTES, Floats
from suffuse.engine.memory import require_memory
from suffuse.engine.operator import Operator
from suffuse.engine.rows import NodeColumns, Rows
from suffuse.engine.series import PageRank, chebyshev_terms
from suffuse.engine.walk import AnyBlock, Walk, gather_rows
from suffuse.errors import InputError, counted, import_extra
from suffuse.features.degrees import DEGREE
from suffuse.features.feature import Feature

if TYPE_CHECKING:  # It loads SciPy, which a job without attributes can do without.
    from suffuse.features.encoding import Encoding

SMOOTHINGS = ("own vector", "first hop", "second hop", "near view", "far view")
OWN, HOP, SECOND_HOP, NEAR, FAR = SMOOTHINGS
DAMPINGS = {NEAR: 0.5, FAR: 0.9}
_TOLERANCE = 0.02  # A regression is as good on a rough sum, and each further digit costs five steps.
_SOFTNESS = 0.1  # Long vectors get unit length, but a row under this share of the mean square stays short.


def fit_encoding(data: Dataset) -> "Encoding":
    from suffuse.features.encoders import EncodingOptions
    from suffuse.features.encoding import Encoding
    from suffuse.features.text.model import TextModel

    nodes = data.nodes
    assert nodes is not None
    # Over time the sizes of summaries drift, and a linear fit would follow them out of its range.
    magnitudes = isinstance(data.target, Numbers) and data.target.times is None
    options = EncodingOptions(magnitudes, cache(partial(TextModel.open, data.text_model)))
    return data.remembered("encoding", lambda: Encoding.fit(nodes, data.seed, options))


def _inward(rows: Rows) -> Floats:
    return rows[OWN] / np.sqrt(1 + rows[DEGREE], dtype=rows[OWN].dtype)


def _pageranks(walk: Walk, own: NodeColumns, names: Sequence[str]) -> dict[str, AnyBlock]:
    """Each node sends its vector over the root of its degree, so that hubs do not drown the others."""
    series = {name: PageRank(DAMPINGS[name]).chebyshev(_TOLERANCE) for name in names}
    start = walk.map_block(_inward, {OWN: own, DEGREE: walk.degree_column()}, own.n_columns)
    totals = {name: walk.zeros(own.n_columns) for name in series}
    for degree, term in enumerate(chebyshev_terms(walk, start, max(series.values(), key=len))):
        for name in (name for name in series if degree < len(series[name])):
            walk.accumulate(totals[name], term, series[name][degree])
    return totals


def _smoothed(data: Dataset, encoding: "Encoding", names: Sequence[str]) -> dict[str, NodeColumns]:
    assert data.nodes is not None
    walk = data.walk
    width = encoding.width
    damped = [name for name in names if name in DAMPINGS]
    if isinstance(walk, Operator):
        needed = (len(names) + 2 * bool(damped)) * walk.n_nodes * width * FLOAT32_BYTES
        job = f"Smoothing {counted(width, 'column')} of attributes over {counted(walk.n_nodes, 'node')}"
        require_memory(needed, job, "Pick fewer columns.")
        for encoder in encoding.encoders:
            encoder.prepare(data.nodes.columns[encoder.column].values)
    blocks = {OWN: data.nodes.encoded(walk, encoding.vectors, width)}
    blocks |= _pageranks(walk, NodeColumns(blocks[OWN], width), damped) if damped else {}
    for source, target in ((OWN, HOP), (HOP, SECOND_HOP)):
        if {target, SECOND_HOP} & set(names):
            blocks[target] = walk.empty(width)
            walk.step(blocks[source], blocks[target])
    return {name: NodeColumns(block, width) for name, block in blocks.items()} | {
        DEGREE: walk.degree_column()
    }


def _restored(rows: Rows, name: str) -> Floats:
    """With the root of the degree given back, a PageRank sum is that of the symmetric normalisation."""
    return rows[name] * np.sqrt(1 + rows[DEGREE], dtype=rows[name].dtype) if name in DAMPINGS else rows[name]


@dataclass(frozen=True, eq=False)
class AttributeFeature(Feature):
    """Its `names` are some of `SMOOTHINGS`."""

    encoding: "Encoding"
    mean_squares: dict[str, float]  # of each smoothing's rows
    unit_length: bool

    @classmethod
    def fit(cls, data: Dataset, names: tuple[str, ...] = SMOOTHINGS) -> "AttributeFeature":
        encoding = fit_encoding(data)
        # A node's past lies further from today's centre the earlier it is, so its length would only tell the time.
        feature = cls(names, encoding, {}, encoding.is_long and data.target.times is None)
        rows = gather_rows(data.walk, feature.columns(data), data.sampled_rows[::8])
        for name in names:
            feature.mean_squares[name] = (
                float(np.square(_restored(rows, name)).sum()) / len(rows[name]) or 1.0
            )
        return feature

    def columns(self, data: Dataset) -> dict[str, NodeColumns]:
        known = data.cache.setdefault(self.encoding, {})
        if not {OWN, *self.names} <= known.keys():
            known |= _smoothed(data, self.encoding, self.names)
        return {name: known[name] for name in (OWN, DEGREE, *self.names)}

    def inputs(self, rows: Rows) -> dict[str, Floats]:
        found = {}
        for name in self.names:
            vectors = _restored(rows, name)
            squares = np.float32(self.mean_squares[name])
            if self.unit_length:
                squares = np.einsum("ij,ij->i", vectors, vectors)[:, None] + _SOFTNESS * squares
            found[name] = vectors * squares**-0.5
        return found


def require_meaning(data: Dataset, option: str) -> None:
    """Refuse an option that needs a sentence encoder, where the job has none."""
    if data.nodes is None or all(each.kind != "text" for each in data.nodes.columns.values()):
        raise InputError(
            f"`{option}` needs a column of text among the `attributes`. If short texts were read as a category or left "
            "out, give them the kind text with `kinds`."
        )
    if not fit_encoding(data).sentences:
        from suffuse.features.text.network import LIBRARIES

        for library in LIBRARIES:
            import_extra(library, "text")
        raise InputError(f"`{option}` needs a sentence encoder, so it cannot go with `text_model='none'`.")
