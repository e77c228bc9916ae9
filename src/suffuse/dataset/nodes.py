"""Whatever users pass for seeds, examples or other lists of nodes, as rows."""

import os
from collections.abc import Iterable, Mapping
from contextlib import suppress
from dataclasses import dataclass
from typing import Any, TypeGuard

import numpy as np
import polars as pl

from suffuse.dask.graph import PartitionedGraph
from suffuse.engine.arrays import Floats, Ints, Mask, as_array
from suffuse.errors import InputError, check_range, counted, read_by, show_some, warn
from suffuse.graph.graph import Graph
from suffuse.graph.ids import Ids, series_of
from suffuse.graph.numbering import encode
from suffuse.graph.spelling import check_meeting, find_rows, mismatch, near_miss, warn_of_twins
from suffuse.read.columns import NODE_NAMES, Column, simplified
from suffuse.read.files import STDIO, PathLike, extension_of, files_of, listed
from suffuse.read.nodes.attributes import AttributeTable
from suffuse.read.nodes.examples import examples_of_table, read_examples
from suffuse.read.roles.ids import pandas_index
from suffuse.read.table import NoRowsError, is_frame, table_of_frame
from suffuse.read.values.parsers import yeses_among

_LIST_EXTENSIONS = ("txt", "csv", "tsv", "parquet", "xlsx", "gmt")


def names_a_file(value: Any, ids: Ids) -> TypeGuard[PathLike]:
    """Where an id could stand too. Text is an id if the graph has it, or if no file is so named."""
    if not isinstance(value, str):
        return isinstance(value, os.PathLike)
    return not ids.has(value) and (
        value == STDIO or os.path.exists(value) or extension_of(value) in _LIST_EXTENSIONS
    )


def seeds_of_frame(frame: pl.DataFrame) -> list[Any] | dict[Any, float]:
    if "set" in frame.columns and frame["set"].n_unique() > 1:
        raise InputError("The seeds belong to several sets. Give one set, or rank for each with find.")
    if "weight" not in frame.columns:
        return frame["node"].to_list()
    weights: dict[Any, float] = {}
    for node, weight in frame["node", "weight"].iter_rows():
        weights[node] = weights.get(node, 0) + weight
    return weights


def seed_weights(seeds: Any, ids: Ids) -> dict[Any, float] | None:
    """Where numbers are weights and not ids: in a pandas series by its index, or in a vector by the graph's order."""
    if (
        isinstance(seeds, list)
        and seeds
        and all(isinstance(each, float) for each in seeds)
        and len(seeds) == len(ids)
    ):
        seeds = np.array(seeds)
    if not hasattr(seeds, "dtype") or np.ndim(values := np.asarray(as_array(seeds))) != 1:
        return None
    are_floats = values.dtype.kind == "f" and ids.series.dtype != pl.Object
    if simplified(str(getattr(seeds, "name", ""))) in (*NODE_NAMES, "source", "target", "seed"):
        return None
    if hasattr(seeds, "iloc"):
        by_name = values.dtype.kind in "iuf" and seeds.index.dtype.kind == "O"
        return seeds.groupby(level=0).sum().to_dict() if are_floats or by_name else None
    is_indicator = (
        values.dtype.kind in "iub" and len(values) == len(ids) > 2 and set(values.tolist()) <= {0, 1}
    )
    if not (are_floats or is_indicator):
        return None
    if len(values) != len(ids):
        raise InputError(
            f"A vector of floats holds weights, one for each of the {len(ids):,} nodes in their order; this one has "
            f"{len(values):,}. Give ids as integers, or map each seed to its weight."
        )
    rows = np.flatnonzero(values) if values.any() else np.arange(1)
    return dict(zip(ids.take(rows), values[rows].astype(float).tolist(), strict=True))


def as_seeds(seeds: Any, graph: Graph | PartitionedGraph) -> tuple[Ints, Floats]:
    """Distinct rows and their masses, which sum to 1. A mapping gives each seed its own weight."""
    if names_a_file(seeds, graph.ids):
        seeds = seeds_of_frame(read_examples(seeds, graph.ids))
    elif is_frame(seeds):
        seeds = seeds_of_frame(
            examples_of_table(table_of_frame(seeds, "The frame of seeds"), graph.ids, None)
        )
    weights = seeds if isinstance(seeds, Mapping) else seed_weights(seeds, graph.ids)
    if weights is None:
        rows = np.unique(find_rows(graph.ids, seeds))
        return rows, np.full(len(rows), 1 / len(rows))
    for weight in weights.values():
        check_range("A seed's weight", weight, 0, ends="[)")
    rows, positions = np.unique(find_rows(graph.ids, list(weights)), return_inverse=True)
    masses = np.bincount(positions, list(weights.values()))
    if not masses.any():
        raise InputError("At least one seed's weight must be above 0.")
    return rows[masses > 0], masses[masses > 0] / masses.sum()


def _is_several(value: Any) -> bool:
    return (
        isinstance(value, Iterable) and not isinstance(value, str | bytes) and getattr(value, "ndim", 1) > 0
    )


def _of_mapping(examples: Mapping[Any, Any], ids: Ids) -> pl.DataFrame:
    """From a set to its nodes; or, as labels are, from a node to its sets."""
    pairs = [
        (key, each) for key, value in examples.items() for each in (value if _is_several(value) else [value])
    ]
    keys, values = (series_of([pair[at] for pair in pairs]) for at in (0, 1))
    keys_known, values_known = ((ids.find(each) >= 0).sum() for each in (keys, values))
    lists = all(map(_is_several, examples.values()))
    of_sets = (
        values_known > 0 and keys_known <= 2 * values_known if lists else not keys_known and values_known > 0
    )
    if not of_sets and (yeses := yeses_among(values)) is not None:
        return pl.DataFrame({"node": keys.filter(yeses)})
    return pl.DataFrame({"node": values, "set": keys} if of_sets else {"node": keys, "set": values})


def example_frame(examples: Any, ids: Ids, set_column: Column | None) -> pl.DataFrame:
    if names_a_file(examples := as_array(examples), ids):
        with read_by("find"):
            return read_examples(examples, ids, set_column)
    if is_frame(examples):
        return examples_of_table(table_of_frame(examples, "The frame of examples"), ids, set_column)
    if isinstance(examples, Mapping):
        return _of_mapping(examples, ids)
    if str(getattr(examples, "dtype", "")).lower() in ("bool", "boolean"):
        raise InputError("`examples` must be ids, not a mask. Pick the nodes' ids with the mask.")
    if seed_weights(examples, ids) is not None:
        raise InputError("`examples` must be ids, not weights. Pick the nodes' ids with them.")
    single = not _is_several(examples) or (isinstance(examples, tuple) and ids.has(examples))
    return pl.DataFrame({"node": series_of([examples] if single else examples)})


@dataclass(frozen=True)
class Examples:
    names: Ids | None  # of the sets, if there are sets
    given: list[Ints]
    linked: list[Ints]  # those that have an edge or attributes


def match_examples(frame: pl.DataFrame, ids: Ids, can_teach: Mask) -> Examples:
    if not len(nodes := frame["node"]):
        raise InputError("Give at least one example.")
    rows = ids.find(nodes)
    check_meeting(nodes.filter(rows < 0).drop_nulls(), ids.series, (rows >= 0).sum(), "The examples")
    usable = (rows >= 0) & can_teach[rows]
    if not usable.any():
        raise InputError(f"None of the examples is in an edge of the graph. They have {mismatch(nodes, ids)}")
    if len(missing := encode(nodes.filter(~usable & nodes.is_not_null().to_numpy()))[0]):
        warn(
            f"{counted(len(missing), 'example')} not in any edge of the graph, left out: {show_some(missing.series)}."
            + near_miss(missing.series.filter(ids.find(missing.series) < 0), ids)
        )
    names, codes = encode(frame["set"]) if "set" in frame.columns else (None, np.zeros(len(rows), np.int32))
    if names is not None:
        warn_of_twins(names.series, "The sets")
    filled = np.bincount(codes, usable) > 0
    if names is not None and not filled.all():
        empty = names.series.filter(~filled)
        warn(f"{counted(len(empty), 'set')} with no example in the graph got no ranking: {show_some(empty)}.")
        names = Ids(names.series.filter(filled))
    groups = np.split(rows[np.argsort(codes, kind="stable")], np.cumsum(np.bincount(codes))[:-1])
    given = [np.unique(each[each >= 0]) for each, kept in zip(groups, filled, strict=True) if kept]
    return Examples(names, given, [each[can_teach[each]] for each in given])


def listed_nodes(nodes: Any, ids: Ids) -> pl.Series:
    """From ids, or from a path or a table that has a column of them, whatever else it holds."""
    if isinstance(nodes, AttributeTable):
        return nodes.nodes(ids)[1].drop_nulls()
    if is_frame(nodes):
        return listed_nodes(
            AttributeTable.of(table_of_frame(nodes, "The frame of nodes"), pandas_index(nodes)), ids
        )
    if names_a_file(nodes, ids):
        found = read_examples(nodes, ids, ids_only=True)["node"]
    else:
        found = example_frame(nodes, ids, None)["node"].drop_nulls()
    if not len(found):
        raise InputError("`only` lists no node.")
    return found


def seen_rows(seen: Any, ids: Ids) -> Ints:
    """Of the nodes of earlier lists that are still in the graph."""
    sources = listed(seen)
    if not all(is_frame(each) or names_a_file(each, ids) for each in sources):
        sources = [seen]
    parts = [part for each in sources for part in (files_of(each) if names_a_file(each, ids) else [each])]
    rows: list[Ints] = [np.empty(0, np.int64)]
    for each in parts:
        with suppress(NoRowsError):  # A day may have had no alert.
            rows.append(ids.find(listed_nodes(each, ids)))
    return np.concatenate(rows)


NO_EXAMPLES = Examples(None, [np.empty(0, np.int64)], [np.empty(0, np.int64)])
