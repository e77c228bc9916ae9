"""`info`: the facts of a graph."""

from typing import Any

import numpy as np

from suffuse.api.inputs import as_graph


def info(graph: Any) -> dict[str, Any]:
    """Counts, components, degrees (as counts of neighbours), and how the graph was read."""
    graph = as_graph(graph)
    adjacency = graph.adjacency
    sizes, degrees = np.bincount(adjacency.components), np.diff(adjacency.indptr)
    return {
        "nodes": graph.n_nodes,
        "edges": graph.n_edges,
        "components": len(sizes),
        "largest_component": int(sizes.max()),
        "isolated_nodes": int((degrees == 0).sum()),
        "self_loops": adjacency.n_loops,
        "weighted": graph.weighted,
        "min_degree": int(degrees.min()),
        "median_degree": float(np.median(degrees)),
        "mean_degree": round(float(degrees.mean()), 3),
        "max_degree": int(degrees.max()),
        "read_as": list(graph.notes),
    }
