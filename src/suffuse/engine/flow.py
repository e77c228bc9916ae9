"""Minimum cuts on real capacities, by Dinic's blocking flows, and the 2-norm minorants of such cuts."""

from functools import partial

import numpy as np

from suffuse.engine.adjacency import Adjacency
from suffuse.engine.arrays import Floats, Ints, Mask
from suffuse.engine.compiling import kernel
from suffuse.engine.krylov import solve_shifted
from suffuse.engine.operator import Operator
from suffuse.engine.search import find_entries

_ROUNDING = 1e-13  # of the largest degree; less room than this is float64's dust
_TOLERANCE = 1e-10  # Far nodes' scores are tiny, and their order must still be right.
_THIN = 40  # the mean width of a row's envelope, up to which factors stay small


@kernel
def _levels(
    indptr: Ints, indices: Ints, room: Floats, excess: Floats, level: Ints, queue: Ints, dust: float
) -> bool:
    """Number the nodes by their distance from spare supply. Says whether any of them has demand left."""
    size, head, found = 0, 0, False
    for node in range(len(level)):
        level[node] = 0 if excess[node] > dust else -1
        queue[size] = node
        size += level[node] == 0
    while head < size:
        node = queue[head]
        head += 1
        found |= excess[node] < -dust
        for edge in range(indptr[node], indptr[node + 1]):
            if level[indices[edge]] < 0 and room[edge] > dust:
                level[indices[edge]], queue[size] = level[node] + 1, indices[edge]
                size += 1
    return found


@kernel
def _block(
    indptr: Ints,
    indices: Ints,
    mirror: Ints,
    room: Floats,
    excess: Floats,
    level: Ints,
    arcs: Ints,
    path: Ints,
    dust: float,
) -> None:
    """Send supply along rising levels until no such path is left. `arcs` holds each node's next edge to try."""
    for start in range(len(level)):
        node, depth = start, 0
        while level[start] == 0 and excess[start] > dust:
            if excess[node] < -dust:
                amount = min(excess[start], -excess[node])
                for step in range(depth):
                    amount = min(amount, room[path[step]])
                excess[start] -= amount
                excess[node] += amount
                for step in range(depth - 1, -1, -1):
                    room[path[step]] -= amount
                    room[mirror[path[step]]] += amount
                    if room[path[step]] <= dust:
                        node, depth = int(indices[mirror[path[step]]]), step
            elif arcs[node] == indptr[node + 1]:
                level[node] = -1
                if depth:
                    depth -= 1
                    node = int(indices[mirror[path[depth]]])
            elif room[arcs[node]] > dust and level[indices[arcs[node]]] == level[node] + 1:
                path[depth] = arcs[node]
                node, depth = int(indices[arcs[node]]), depth + 1
            else:
                arcs[node] += 1


def source_side(network: Adjacency, excess: Floats) -> Mask:
    """The smallest source side of a minimum cut of an undirected network.

    `excess` is each node's capacity from the source less its capacity to the sink, and may be infinite.
    """
    indptr, indices = network.indptr, network.indices
    room = np.ones(len(indices)) if network.weights is None else network.weights.copy()
    mirror = find_entries(indptr, indices, indices, network.arc_sources())
    # More than its edges can carry is as good as infinite.
    most = 2 * network.degrees + network.mean_weight
    excess = np.clip(excess, -most, most)
    dust = _ROUNDING * float(network.degrees.max(initial=0))
    level = np.empty(network.n_nodes, np.int64)
    scratch = np.empty(network.n_nodes + 1, np.int64)
    while _levels(indptr, indices, room, excess, level, scratch, dust):
        _block(indptr, indices, mirror, room, excess, level, indptr[:-1].copy(), scratch, dust)
    return level >= 0


def _factorised(adjacency: Adjacency, ties: Floats, pulls: Floats) -> Floats | None:
    """Long, thin graphs need an iteration for each node, but have sparse factors. None for other graphs."""
    from scipy.sparse import diags_array
    from scipy.sparse.csgraph import reverse_cuthill_mckee
    from scipy.sparse.linalg import splu

    fixed = np.isinf(ties)
    components = adjacency.components
    matrix = adjacency.to_scipy()
    free = np.flatnonzero(~fixed & (np.bincount(components, ties > 0)[components] > 0))
    system = (diags_array(adjacency.degrees[free] + ties[free]) - matrix[free][:, free]).tocsr()
    order = reverse_cuthill_mckee(system, symmetric_mode=True)
    free, system = free[order], system[order][:, order]
    if np.mean(np.arange(len(free)) - np.minimum.reduceat(system.indices, system.indptr[:-1])) > _THIN:
        return None
    solution = np.zeros(pulls.shape)
    factors = splu(system.tocsc(), permc_spec="NATURAL", diag_pivot_thresh=0)
    solution[free] = factors.solve((pulls + matrix @ (pulls * fixed[:, None]))[free])
    return solution


def solve_grounded(adjacency: Adjacency, ties: Floats, pulls: Floats) -> Floats:
    """Solve (L + diag(ties)) x = pulls, for each column. Where a tie is infinite, x is fixed at `pulls` itself."""
    unit, fixed = adjacency.mean_weight, np.isinf(ties)
    degrees = np.where(fixed, unit, adjacency.degrees + ties) / unit
    scale = np.divide(1, degrees, out=np.zeros(len(ties)), where=~fixed & (degrees > 0))
    operator = Operator(adjacency, precise=True, scale=scale, degrees=degrees)
    residual = operator.block_of(pulls * (scale / unit)[:, None])
    if fixed.any():
        operator.step(operator.block_of(pulls * fixed[:, None]), residual, recall=1)
    shortcut = partial(_factorised, adjacency, ties, pulls)
    solution = solve_shifted(operator, residual, tolerance=_TOLERANCE, shortcut=shortcut)[:, : pulls.shape[1]]
    solution[fixed] = pulls[fixed]
    return np.maximum(solution, 0)


def minorant(adjacency: Adjacency, source: Floats, sink: Floats) -> Floats:
    """The z that minimises the weighted sum of squared edge differences, with the source at 1 and the sink at 0."""
    return solve_grounded(adjacency, source + sink, np.where(np.isinf(source), 1, source)[:, None])[:, 0]
