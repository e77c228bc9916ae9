"""An AnnData as a graph, its attributes and its labels. It is known by its shape, so anndata loads only for a file."""

import os
import warnings
from collections.abc import Iterable, Mapping
from typing import Any, Protocol

import numpy as np
import polars as pl

from suffuse.engine.arrays import Floats, Ints
from suffuse.errors import InputError, counted, import_extra, show, show_some
from suffuse.graph.graph import Graph
from suffuse.graph.ids import Ids
from suffuse.graph.neighbours import find_neighbours, link_neighbours, local_widths
from suffuse.graph.numbering import encode
from suffuse.graph.points import space_of
from suffuse.progress import note
from suffuse.read.files import check_readable, extension_of, is_path, parsing

_GRAPH, _COMPONENTS, _NEIGHBOURS = "connectivities", "X_pca", 15  # as in scanpy


class AnnData(Protocol):
    """An AnnData."""

    @property
    def obsp(self) -> Any: ...


class OrderedIds(Ids):
    """Ids that keep the order in which they were given."""

    def __init__(self, series: pl.Series) -> None:
        super().__init__(series)
        self._sorted, rows = encode(series)
        if len(self._sorted) < len(series):
            raise InputError("Several cells have the same name. Call obs_names_make_unique() first.")
        self._rows = np.append(np.argsort(rows), -1)

    def find(self, wanted: pl.Series) -> Ints:
        return self._rows[self._sorted.find(wanted)]

    def find_each(self, wanted: Iterable[Any]) -> Ints:
        return self._rows[self._sorted.find_each(wanted)]


def is_cells(value: Any) -> bool:
    return (
        extension_of(value) == "h5ad" if is_path(value) else hasattr(value, "obsp") and hasattr(value, "obs")
    )


def open_cells(source: Any) -> Any:
    if not is_path(source):
        return source
    check_readable(source)
    with (
        parsing(source, "AnnData"),
        warnings.catch_warnings(action="ignore"),
    ):  # It remarks on files of older releases.
        return import_extra("anndata", "cells").read_h5ad(os.fspath(source))


def components_of(cells: Any) -> Floats | None:
    return np.asarray(cells.obsm[_COMPONENTS]) if _COMPONENTS in cells.obsm else None


def graph_of_cells(cells: Any) -> Graph:
    """Its nodes are in the order of the cells."""
    if _GRAPH in cells.obsp:
        adjacency, source = Graph.from_scipy(cells.obsp[_GRAPH]).adjacency, f"obsp[{_GRAPH!r}]"
    elif (components := components_of(cells)) is not None:
        space = space_of(
            components,
            metric="euclidean",
            standardize=False,
            origin=_COMPONENTS,
            place=lambda row, _: f"Cell {row}",
        )
        found = find_neighbours(space, min(_NEIGHBOURS, len(space) - 1), "auto", np.random.default_rng(0))
        adjacency = link_neighbours(found, local_widths(found.distances))
        source = f"the {_NEIGHBOURS} nearest cells in obsm[{_COMPONENTS!r}]"
    else:
        raise InputError(
            f"The AnnData has neither obsp[{_GRAPH!r}] nor obsm[{_COMPONENTS!r}]. Run scanpy.pp.pca on it, and perhaps "
            "scanpy.pp.neighbors."
        )
    note(f"{counted(cells.n_obs, 'cell')}, linked by {source}")
    return Graph(OrderedIds(pl.Series(list(cells.obs_names), dtype=pl.String)), adjacency, notes=[source])


def obs_column(cells: Any, name: Any) -> Any:
    """A series by the cells' names."""
    if name not in cells.obs.columns:
        raise InputError(
            f"The AnnData has no column {show(name)} in obs. It has {show_some(cells.obs.columns, 30)}."
        )
    return cells.obs[name].dropna()


def with_obs(cells: Any, columns: Mapping[str, pl.Series]) -> Any:
    """A copy with these further columns. A file can hold text with gaps only as categories."""
    import pandas as pd

    cells = cells.copy()
    for name, values in columns.items():
        cells.obs[name] = values.to_numpy() if values.dtype.is_float() else pd.Categorical(values.to_list())
    return cells
