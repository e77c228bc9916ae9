"""Improving a set R by maximum flows: minimise cut(S) / (vol(S and R) - sigma vol(S less R)).

With f = vol(R) / (V - vol(R)), FlowImprove (Andersen and Lang) has sigma = f, its local form (Orecchia and Zhu)
f + delta, and MQI (Lang and Rao) infinity. Dinkelbach's iteration finds the least ratio.
"""

from dataclasses import dataclass

import numpy as np

from suffuse.engine.adjacency import Adjacency
from suffuse.engine.arrays import Floats, Ints
from suffuse.engine.eigen import nontrivial_spectrum
from suffuse.engine.flow import source_side
from suffuse.engine.operator import Operator
from suffuse.engine.push import Sparse, Workspace, workspace

_ROUGH_PRODUCTS = 300  # A sweep needs only the order of the rows, which settles early.
REFINEMENTS = ("mqi", "flow", "local-flow")


@dataclass(frozen=True)
class Sweep:
    """Rows in the order swept, with their scores, and the cut and volume of each prefix."""

    order: Sparse
    cuts: Floats
    volumes: Floats

    def conductances(self, total: float) -> Floats:
        """Infinite for a prefix that leaves nothing of the `total` volume, or holds none."""
        smaller = np.minimum(self.volumes, total - self.volumes)
        proper = smaller > 1e-12 * self.volumes
        return np.divide(self.cuts, smaller, out=np.full(len(smaller), np.inf), where=proper)

    def prefix(self, size: int) -> Sparse:
        return Sparse(self.order.rows[:size], self.order.values[:size])


def sweep_in_order(space: Workspace, order: Sparse) -> Sweep:
    return Sweep(order, space.prefix_cuts(order.rows), np.cumsum(space.degrees[order.rows]))


def sweep_scores(space: Workspace, scores: Sparse, most: int | None = None) -> Sweep:
    """By falling score, ties by row."""
    return sweep_in_order(space, scores.where(np.lexsort((scores.rows, -scores.values))[:most]))


def densities_of(space: Workspace, mass: Sparse) -> Sparse:
    return Sparse(mass.rows, mass.values / space.degrees[mass.rows])


def conductance_of(space: Workspace, rows: Ints) -> float:
    """The cut over the smaller of the set's volume and the rest's; 0 where nothing is cut."""
    cut, volume = space.prefix_cuts(rows)[-1], space.degrees[rows].sum()
    return float(min(1, cut / max(min(volume, space.volume - volume), cut))) if cut else 0.0


def best_size(conductances: Floats, least: int = 1, most: int | None = None) -> int:
    """The size of the first prefix of least conductance within the limits. Near ties are ties, whatever the unit."""
    allowed = conductances[least - 1 : most]
    if not len(allowed):
        return len(conductances[:most])
    return least + int((allowed <= allowed.min() * (1 + 1e-9)).argmax())


def fiedler_vector(
    adjacency: Adjacency, tolerance: float, rng: np.random.Generator, *, rough: bool = False
) -> tuple[float, Floats]:
    """Of a connected graph: lambda_2 of the normalised Laplacian, and x with x'Dx = 1 and d'x = 0.

    A `rough` vector stops early, which is enough for a sweep that only bounds a conductance from above.
    """
    spectrum = nontrivial_spectrum(
        Operator(adjacency), 1, tolerance=tolerance, rng=rng, budget=_ROUGH_PRODUCTS if rough else None
    )
    vector = spectrum.vectors[:, 0].astype(np.float64) / np.sqrt(adjacency.mean_weight)
    return max(0.0, 1 - float(spectrum.values[0])), vector * np.sign(vector[np.abs(vector).argmax()])


def smaller_side(adjacency: Adjacency, vector: Floats) -> tuple[Sparse, float]:
    """The side of less volume of the vector's best sweep cut, most extreme row first, and its conductance."""
    with workspace(adjacency) as space:
        sweep = sweep_scores(space, Sparse(np.arange(adjacency.n_nodes), vector))
    conductances = sweep.conductances(adjacency.volume)
    size = best_size(conductances)
    side = sweep.prefix(size)
    if sweep.volumes[size - 1] > adjacency.volume / 2 * (1 + 1e-12):
        side = Sparse(sweep.order.rows[size:][::-1], -sweep.order.values[size:][::-1])
    return side, float(conductances[size - 1])


def _network_round(adjacency: Adjacency, expanded: Ints) -> tuple[Ints, Adjacency]:
    """The edges that touch `expanded`, on those rows and their neighbours."""
    counts = adjacency.indptr[expanded + 1] - adjacency.indptr[expanded]
    entries = np.repeat(adjacency.indptr[expanded] + counts - np.cumsum(counts), counts) + np.arange(
        counts.sum()
    )
    sources = np.repeat(expanded, counts)
    targets = adjacency.indices[entries]
    rows = np.union1d(expanded, targets)
    outward = ~np.isin(targets, expanded, kind="sort")
    starts = np.searchsorted(rows, np.append(sources, targets[outward]))
    ends = np.searchsorted(rows, np.append(targets, sources[outward]))
    order = np.argsort(starts * len(rows) + ends)
    weights = (
        None if adjacency.weights is None else adjacency.weights[np.append(entries, entries[outward])[order]]
    )
    indptr = np.append(0, np.cumsum(np.bincount(starts, minlength=len(rows))))
    return rows, Adjacency(indptr, ends[order].astype(np.int32), weights)


def improve(
    adjacency: Adjacency,
    space: Workspace,
    reference: Ints,
    sigma: float,
    *,
    local: bool,
    pinned: Ints | None = None,
) -> tuple[Ints, float]:
    """The best set and its ratio. `pinned` rows of `reference` stay in it."""
    best = reference = np.sort(reference)
    ratio = float(space.prefix_cuts(best)[-1] / space.degrees[best].sum())
    expanded = reference if local else np.arange(adjacency.n_nodes)
    rows, network = _network_round(adjacency, expanded) if local else (expanded, adjacency)
    while ratio > 0:
        degrees = space.degrees[rows]
        inside = np.isin(rows, reference, kind="sort")
        gains = np.where(inside, 1.0, np.where(degrees > 0, -sigma, 0)) * degrees
        excess = ratio * gains
        if pinned is not None:
            excess[np.searchsorted(rows, pinned)] = np.inf
        side = source_side(network, excess)
        if len(grown := np.union1d(expanded, rows[side])) > len(expanded):
            expanded = grown
            rows, network = _network_round(adjacency, expanded)
            continue
        # The tolerance keeps out the whole graph, whose ratio is 0/0 for FlowImprove.
        gain = gains[side].sum()
        if gain <= 1e-9 * degrees[inside].sum() or (
            found := space.prefix_cuts(rows[side])[-1] / gain
        ) >= ratio * (1 - 1e-10):
            break
        best, ratio = rows[side], float(found)
    return best, ratio


def refine_set(
    adjacency: Adjacency,
    space: Workspace,
    rows: Ints,
    method: str,
    delta: float = 0.3,
    pinned: Ints | None = None,
) -> Ints:
    """A set of no higher conductance. One of over half the volume is improved through its complement."""
    volume = space.degrees[rows].sum()
    if not volume or not space.prefix_cuts(rows)[-1]:
        return rows
    if volume > space.volume / 2 * (1 + 1e-12):
        everything = np.flatnonzero(space.degrees)
        rest = refine_set(adjacency, space, np.setdiff1d(everything, rows), method, delta)
        return rows if pinned is not None and np.isin(pinned, rest).any() else np.setdiff1d(everything, rest)
    sigma = {"mqi": np.inf, "flow": 0.0, "local-flow": delta}[method] + volume / (space.volume - volume)
    return improve(adjacency, space, rows, sigma, local=method != "flow", pinned=pinned)[0]
