"""A_k = A + A^2 + ... + A^k, without its diagonal: a denser graph that keeps to the paths of a sparse one."""

import numpy as np

from suffuse.engine.adjacency import Adjacency
from suffuse.engine.arrays import Floats, Ints
from suffuse.engine.memory import require_memory
from suffuse.engine.push import Sparse, workspace
from suffuse.engine.threads import row_chunks, run_tasks
from suffuse.errors import InputError
from suffuse.graph.edges import EdgeRules, adjacency_from_rows

_SAMPLE = 200  # nodes; an estimate of the size needs no more
_ENTRY_BYTES = 70  # at the peak of building the result
_ENTRIES_AT_ONCE = 2**21  # bounds each thread's memory


def estimate_entries(adjacency: Adjacency, length: int) -> float:
    """From the balls of that radius round evenly spaced nodes."""
    starts = np.unique(np.linspace(0, adjacency.n_nodes - 1, _SAMPLE).astype(np.int64))
    total = 0
    with workspace(adjacency) as space:
        for rows in starts[:, None]:
            for _ in range(length):
                rows = space.spread(Sparse(rows, np.ones(len(rows))), np.ones(len(rows))).rows
            total += len(rows) - 1
    return total / len(starts) * adjacency.n_nodes


def densified(adjacency: Adjacency, length: int, keep: int | None) -> Adjacency:
    """With `keep`, an edge stays if it is among the heaviest that many of either end."""
    from scipy.sparse import coo_array

    entries = estimate_entries(adjacency, length)
    matrix = adjacency.to_scipy()
    kept_entries = entries if keep is None else min(entries, 2 * keep * adjacency.n_nodes)
    job = f"Densifying by paths of {length} steps, to about {kept_entries / 2:,.0f} edges,"
    require_memory(
        _ENTRY_BYTES * kept_entries,
        job,
        "Take fewer steps, or keep only the heaviest neighbours with `keep`.",
    )

    def paths_from(span: slice) -> tuple[Ints, Ints, Floats]:
        total = power = matrix[span]
        for _ in range(length - 1):
            total = total + (power := power @ matrix)
        found = coo_array(total)
        sources, targets, weights = found.row + span.start, found.col, found.data
        kept = np.flatnonzero(sources < targets if keep is None else sources != targets)
        if keep is not None:
            kept = kept[np.lexsort((targets[kept], -weights[kept], sources[kept]))]
            kept = kept[np.arange(len(kept)) - np.searchsorted(sources[kept], sources[kept]) < keep]
        return sources[kept], targets[kept], weights[kept]

    spans = row_chunks(adjacency.n_nodes, max(1, int(_ENTRIES_AT_ONCE * adjacency.n_nodes / (entries + 1))))
    sources, targets, weights = map(np.concatenate, zip(*run_tasks(paths_from, spans), strict=True))
    if not np.isfinite(weights).all():
        raise InputError(
            f"The weights of paths of {length} steps overflow. Take fewer steps, or rescale the weights."
        )
    return adjacency_from_rows(adjacency.n_nodes, sources, targets, weights, EdgeRules(duplicates="max"))
