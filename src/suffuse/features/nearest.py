"""A graph for a table that came with no edges: each row is linked to its nearest rows."""

from dataclasses import replace
from typing import TYPE_CHECKING

import numpy as np

from suffuse.dataset.dataset import Dataset
from suffuse.engine.arrays import nonzero_rows, unit_rows
from suffuse.errors import InputError
from suffuse.features.attributes import OWN, AttributeFeature, fit_encoding
from suffuse.graph.edges import EdgeRules, adjacency_from_rows
from suffuse.graph.graph import Graph
from suffuse.graph.neighbours import find_neighbours
from suffuse.graph.points import space_of

if TYPE_CHECKING:
    from suffuse.features.encoding import Encoding

_NEIGHBOURS = 10


def with_nearest_rows(data: Dataset, encoding: "Encoding | None" = None) -> Dataset:
    """Link the rows by a model's `encoding`, or else by their own. A dataset that has a graph stays as it is."""
    if not data.choices.get("links_rows") or data.walk.n_entries:
        return data
    if data.nodes is None:
        raise InputError("With no edges, the `attributes` need a column to learn from.")
    encoding = encoding or fit_encoding(data)
    block, width = AttributeFeature((OWN,), encoding, {}, False).columns(data)[OWN]
    if len(rows := np.flatnonzero(nonzero_rows(block)).astype(np.int32)) < 2:
        return data
    vectors = unit_rows(block[rows, :width]) if encoding.is_long else block[rows, :width]
    space = space_of(
        vectors, metric="euclidean", standardize=False, origin="The table", place=lambda *_: "A row"
    )
    found = find_neighbours(space, count := min(_NEIGHBOURS, len(rows) - 1), "auto", data.random())
    ends = np.repeat(rows, count), rows[found.rows.ravel()]
    graph = Graph(data.graph.ids, adjacency_from_rows(data.graph.n_nodes, *ends, None, EdgeRules()))
    said = f"With no edges, each row was linked to its {count} nearest"
    return replace(
        data, graph=graph, walk=graph.operator, cache={"encoding": encoding}, notes=(*data.notes, said)
    )
