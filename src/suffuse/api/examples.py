"""Whatever users pass for examples, as sets of rows."""

from collections.abc import Iterable, Mapping
from dataclasses import dataclass
from typing import Any

import numpy as np
import polars as pl

from suffuse.api.attributes import read_attributes
from suffuse.api.seeds import names_a_file, seed_weights
from suffuse.engine.arrays import Floats, Ints
from suffuse.errors import InputError, counted, show_some, warn
from suffuse.graph.foreign import as_array
from suffuse.inputs.table import AttributeTable
from suffuse.io.examples import examples_of_table, read_examples
from suffuse.tables.columns import Column
from suffuse.tables.encoding import encode
from suffuse.tables.ids import Ids, series_of
from suffuse.tables.layout import TextOptions
from suffuse.tables.spelling import mismatch, near_miss, warn_of_twins
from suffuse.tables.table import is_frame, table_of_frame

_YES_AND_NO = (
    {"0", "1"},
    {"-1", "1"},
    {"true", "false"},
    {"yes", "no"},
    {"y", "n"},
    {"positive", "negative"},
)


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
    return pl.DataFrame({"node": values, "set": keys} if of_sets else {"node": keys, "set": values})


def example_frame(examples: Any, ids: Ids, set_column: Column | None) -> pl.DataFrame:
    if names_a_file(examples := as_array(examples), ids):
        return read_examples(examples, ids, TextOptions(), set_column)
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
    linked: list[Ints]  # those that a walk can start from


def match_examples(frame: pl.DataFrame, ids: Ids, degrees: Floats) -> Examples:
    if not len(nodes := frame["node"]):
        raise InputError("Give at least one example.")
    rows = ids.find(nodes)
    usable = (rows >= 0) & (degrees[rows] > 0)
    if not usable.any():
        raise InputError(f"None of the examples is in an edge of the graph. They have {mismatch(nodes, ids)}")
    if len(missing := encode(nodes.filter(~usable & nodes.is_not_null().to_numpy()))[0]):
        warn(
            f"{counted(len(missing), 'example')} not in any edge of the graph, left out: {show_some(missing.series)}."
            + near_miss(missing.series.filter(ids.find(missing.series) < 0), ids)
        )
    names, codes = encode(frame["set"]) if "set" in frame.columns else (None, np.zeros(len(rows), np.int32))
    if names is not None:
        warn_of_twins(names, "names", "sets")
        if {str(name).lower() for name in names.series} in _YES_AND_NO:
            warn(
                f"The sets {show_some(names.series)} look like a yes and a no, and each gets a ranking of its own. "
                "To tell the two apart, use classify. To find more of one, list only its nodes."
            )
    filled = np.bincount(codes, usable) > 0
    if names is not None and not filled.all():
        empty = names.series.filter(~filled)
        warn(f"{counted(len(empty), 'set')} with no example in the graph got no ranking: {show_some(empty)}.")
        names = Ids(names.series.filter(filled))
    groups = np.split(rows[np.argsort(codes, kind="stable")], np.cumsum(np.bincount(codes))[:-1])
    given = [np.unique(each[each >= 0]) for each, kept in zip(groups, filled, strict=True) if kept]
    return Examples(names, given, [each[degrees[each] > 0] for each in given])


def listed_nodes(nodes: Any, ids: Ids) -> pl.Series:
    """From ids, or from a path or a table that has a column of them, whatever else it holds."""
    if isinstance(nodes, AttributeTable):
        return nodes.nodes(ids)[1].drop_nulls()
    if is_frame(nodes):
        return listed_nodes(read_attributes(nodes), ids)
    if names_a_file(nodes, ids):
        found = read_examples(nodes, ids, TextOptions(), ids_only=True)["node"]
    else:
        found = example_frame(nodes, ids, None)["node"].drop_nulls()
    if not len(found):
        raise InputError("`only` lists no node.")
    return found
