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
from suffuse.read.columns import unused_name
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


def _neighbours_of(cells: Any) -> Mapping[str, Any]:
    """What scanpy recorded of the graph: under its usual key, or else under the only other one."""
    found = {
        key: each for key, each in cells.uns.items() if isinstance(each, Mapping) and f"{_GRAPH}_key" in each
    }
    return found.get("neighbors") or next(iter(found.values()), {})


def _representation(cells: Any) -> str | None:
    """Name the one that the neighbours were built on; or else the usual one, or the only one that is no picture."""
    wide = [name for name in cells.obsm if cells.obsm[name].shape[1] > 3]
    wanted = (
        _neighbours_of(cells).get("params", {}).get("use_rep"),
        _COMPONENTS,
        *(wide if len(wide) == 1 else ()),
    )
    return next((name for name in wanted if name in list(cells.obsm)), None)


def components_of(cells: Any) -> Floats | None:
    return None if (name := _representation(cells)) is None else np.asarray(cells.obsm[name])


def graph_of_cells(cells: Any) -> Graph:
    """Its nodes are in the order of the cells."""
    if (key := _neighbours_of(cells).get(f"{_GRAPH}_key", _GRAPH)) in cells.obsp:
        adjacency, source = Graph.from_scipy(cells.obsp[key]).adjacency, f"obsp[{key!r}]"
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
        source = f"the {_NEIGHBOURS} nearest cells in obsm[{_representation(cells)!r}]"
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


def obs_frame(cells: Any) -> Any:
    """Give the cells' table with their names as a first column, which may have a column's name."""
    return cells.obs.reset_index(names=unused_name(cells.obs.index.name or "index", cells.obs.columns))


def with_obs(cells: Any, columns: Mapping[str, pl.Series], dropped: list[str]) -> Any:
    """A copy with these further columns, and without the `dropped`.

    A file can hold text with gaps only as categories.
    """
    import pandas as pd

    cells = cells.to_memory() if cells.isbacked else cells.copy()
    cells.obs = cells.obs.drop(columns=dropped)
    for name, values in columns.items():
        # A slash would make a group in the file.
        cells.obs[name.replace("/", "_")] = (
            values.to_numpy() if values.dtype.is_float() else pd.Categorical(values.to_list())
        )
    return cells
