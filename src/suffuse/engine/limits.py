"""The sizes and weights that a graph may have."""

from collections.abc import Callable

import numpy as np

from suffuse.engine.arrays import Floats
from suffuse.engine.memory import require_memory
from suffuse.errors import InputError

MAX_NODES = 2**31 - 1  # Indices are int32.
MAX_WEIGHT_RATIO = 1e280  # Beyond it, densities overflow float64.
_LARGE_GRAPH = 2**21  # entries, which is about a million edges
_NODE_BYTES = 64  # pointers, degrees, components and an id
_EDGE_BYTES = 32  # an index and two weights, in each direction


def check_node_count(nodes: int, edges: int = 0, origin: str = "The graph") -> None:
    if not 0 <= nodes <= MAX_NODES:
        raise InputError(f"{origin} declares {nodes:,} nodes; the limit is {MAX_NODES:,}.")
    size = f"{nodes:,} nodes" + (f" and {edges:,} edges" if edges else "")
    require_memory(_NODE_BYTES * nodes + _EDGE_BYTES * edges, f"{origin}, with a size of {size},")


def check_weights(weights: Floats, place: Callable[[int], str]) -> None:
    """Refuse the first negative, infinite or missing weight; `place` says where an index lies, with its value."""
    if len(weights) and not (weights.min() >= 0 and weights.max() < np.inf):
        index = int(np.argmin((weights >= 0) & (weights < np.inf)))
        fault = "negative" if weights[index] < 0 else "infinite" if weights[index] > 0 else "not a number"
        raise InputError(
            f"{place(index)} is {fault}. Correct it, or ignore all weights with `unweighted=True`."
        )


def check_weight_spread(least: float, most: float, total: float) -> None:
    if not total / MAX_WEIGHT_RATIO < least:
        raise InputError(
            f"The weights run from {least:g} to {most:g}, and their sum may be at most "
            f"{MAX_WEIGHT_RATIO:g} times the smallest. Rescale them, or pass `unweighted=True`."
        )


def check_weight_range(weights: Floats) -> None:
    if len(weights):
        with np.errstate(over="ignore"):
            check_weight_spread(float(weights.min()), float(weights.max()), float(weights.sum()))


def is_large(n_entries: int) -> bool:
    """Whether a step over so many entries takes long enough to be worth saving."""
    return n_entries > _LARGE_GRAPH
