"""From a NetworkX graph to ids and an adjacency matrix."""

from typing import Any, Protocol, TypeGuard

import numpy as np

from suffuse.engine.adjacency import Adjacency
from suffuse.engine.limits import check_weights
from suffuse.errors import InputError, show, show_some
from suffuse.graph.edges import EdgeRules, adjacency_from_rows
from suffuse.tables.encoding import encode
from suffuse.tables.ids import Ids, series_of
from suffuse.tables.lookalikes import EDGES, SIGN_NAMES, EdgeFacts, check_layout


class Network(Protocol):
    """A NetworkX graph."""

    @property
    def nodes(self) -> Any: ...

    def is_multigraph(self) -> bool: ...


def is_networkx(value: object) -> TypeGuard[Network]:
    return hasattr(value, "is_multigraph") and hasattr(value, "edges")


def _weight_key(edges: list[tuple[Any, Any, dict[Any, Any]]], weight: str | None, origin: str) -> Any:
    keys = sorted({key for *_, attributes in edges for key in attributes}, key=str, reverse=True)
    key = (
        weight
        if weight in keys
        else next((key for key in keys if str(key).lower() == (weight or "weight").lower()), None)
    )
    if key is None and weight is not None:
        raise InputError(
            f"{origin} has no edge attribute {show(weight)}. It has: {show_some(keys, 20) or 'none'}."
        )
    return key


def _as_float(value: Any) -> float:
    try:
        return float(value)
    except (TypeError, ValueError, OverflowError):
        return np.nan


def read_network(
    network: Any, weight: str | None, rules: EdgeRules, origin: str
) -> tuple[Ids, Adjacency, str]:
    """Also returns a note on the weights. An edge without the weight attribute weighs 1, as in NetworkX."""
    if not len(network):
        raise InputError(f"{origin} holds no nodes.")
    ids, rows = encode(series_of(list(network)))
    row_of = dict(zip(network, rows.tolist(), strict=True))
    edges = list(network.edges(data=True))
    ends = np.array([(row_of[source], row_of[target]) for source, target, _ in edges], np.int32).reshape(
        -1, 2
    )
    key = None if rules.unweighted else _weight_key(edges, weight, origin)
    weights, note = None, "no weights"
    if key is not None:
        default = network.graph.get("edge_default", {}).get(key, 1)
        values = [attributes.get(key, default) for *_, attributes in edges]
        weights, note = (
            np.array([_as_float(value) for value in values]),
            f"weights from attribute {show(key)}",
        )
        check_weights(
            weights, lambda at: f"{origin}, edge {show_some(edges[at][:2])}: the weight {show(values[at])}"
        )
    signs = (
        name
        for *_, attributes in edges
        for name, value in attributes.items()
        if name != key and str(name).lower() in SIGN_NAMES and str(value).startswith("-")
    )
    check_layout(EDGES, EdgeFacts(signed=next(signs, None)), origin)
    if rules.directed and not network.is_directed():
        rules = EdgeRules(duplicates=rules.duplicates)
    return ids, adjacency_from_rows(len(ids), ends[:, 0], ends[:, 1], weights, rules), note
