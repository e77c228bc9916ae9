"""The community round some seeds: a diffusion, a sweep over its densities, and perhaps a refinement."""

from collections.abc import Iterator
from dataclasses import dataclass, fields, replace
from typing import Any

import numpy as np

from suffuse.engine.adjacency import Adjacency
from suffuse.engine.arrays import Ints
from suffuse.engine.push import Sparse, Workspace
from suffuse.engine.series import Heat
from suffuse.errors import InputError, check_choice, check_count, check_range
from suffuse.tasks.local.cuts import REFINEMENTS, Sweep, best_size, densities_of, refine_set, sweep_in_order
from suffuse.tasks.vectors.local import locally_biased

_DEFAULTS: dict[str, dict[str, Any]] = {
    "auto": {},
    "push": {"damping": 0.99, "tau": None, "rho": 0.0},
    "heat": {"time": 10.0, "tau": None},
    "nibble": {"steps": 40, "tau": None},
    "evolving": {"steps": 100},
    "mov": {"kappa": 0.05},
}
_AUTO_DAMPING = 0.95  # More reaches further, at more work. `local.py` measures the default cluster.
_REACH = 1700  # A diffusion may spread over this many times the seeds' volume.
_LEAST_VOLUME = 5  # mean weights
_AUTO_SIZE = 1000  # nodes; a sweep's cost grows with it
_SIZE_PENALTY = 0.1  # the power of the size that divides a set's gain; less runs on into larger sets
_LEAST_GAIN = 0.1  # Below it, no prefix holds the walk much better than chance.
LIMIT_SLACK = 1e-6  # With rho = 1, push converges only in the limit.


def _at_least(space: Workspace, mass: Sparse, density: float) -> Sparse:
    return mass.where((mass.values >= density * space.degrees[mass.rows]) & (mass.values > 0))


def nibble_walk(space: Workspace, seeds: Sparse, steps: int, tau: float) -> Iterator[Sparse]:
    """Spielman and Teng's lazy walk, cut below tau d. After t steps it errs by at most t tau d, from below."""
    mass = seeds
    for _ in range(steps):
        if not len((mass := _at_least(space, space.step(mass, stay=0.5), tau)).rows):
            return
        yield mass


def local_heat(space: Workspace, seeds: Sparse, time: float, tau: float) -> Sparse:
    """The heat kernel to within tau d, from below: Kloster and Gleich's relaxation, level by level."""
    peak = float((seeds.values / space.degrees[seeds.rows]).max())
    weights = Heat(time).powers(min(1e-3 * tau / peak, 1e-6))
    beyond = np.append(np.cumsum(weights[::-1])[::-1][1:], 0)
    last = max(1, int((beyond * peak <= 0.499 * tau).argmax()))
    tails = np.cumsum(weights[last::-1])[::-1]
    mass, terms = seeds, []
    for level in range(last):
        mass = _at_least(space, mass, tau / (2 * last * tails[level]))
        terms.append(Sparse(mass.rows, weights[level] * mass.values))
        mass = space.step(mass)
    terms.append(Sparse(mass.rows, weights[last] * mass.values))
    rows, positions = np.unique(np.concatenate([term.rows for term in terms]), return_inverse=True)
    sums = np.bincount(positions, np.concatenate([term.values for term in terms]), len(rows))
    total = Sparse(rows, sums.astype(np.float64))
    return total.where(total.values > 0)


def _lazy_move(adjacency: Adjacency, node: int, rng: np.random.Generator) -> int:
    edges = slice(adjacency.indptr[node], adjacency.indptr[node + 1])
    chances = None if adjacency.weights is None else adjacency.weights[edges] / adjacency.degrees[node]
    return node if rng.random() < 0.5 else int(rng.choice(adjacency.indices[edges], p=chances))


def evolving_sets(
    adjacency: Adjacency, space: Workspace, seeds: Sparse, steps: int, rng: np.random.Generator
) -> Iterator[tuple[int, Sparse]]:
    """Andersen and Peres' volume-biased process: the walker, and the set round it with each member's pull."""
    walker, rows = int(rng.choice(seeds.rows, p=seeds.values)), seeds.rows
    for _ in range(steps):
        walker = _lazy_move(adjacency, walker, rng)
        ties = space.spread(Sparse(rows, np.ones(len(rows))), space.degrees[rows])
        pulls = Sparse(ties.rows, ties.values / (2 * space.degrees[ties.rows]))
        members = pulls.where(pulls.values >= (1 - rng.random()) * pulls.values[pulls.rows == walker][0])
        rows = members.rows
        yield walker, members


@dataclass(frozen=True)
class ClusterSettings:
    """A parameter is None where it is not given."""

    method: str
    damping: float | None = None
    tau: float | None = None
    rho: float | None = None
    time: float | None = None
    steps: int | None = None
    kappa: float | None = None
    size: int | None = None
    max_size: int | None = None
    refine: str | None = None

    def __post_init__(self) -> None:
        check_choice("method", self.method, _DEFAULTS)
        for name in self.given():
            users = [method for method in _DEFAULTS if name in _DEFAULTS[method]]
            if users and self.method not in users:
                raise InputError(
                    f"`{name}` does not apply to method {self.method}, only to: {', '.join(users)}."
                )
        ranges = (
            ("damping", 1, "()"),
            ("tau", np.inf, "()"),
            ("rho", 1, "[]"),
            ("time", 1e4, "(]"),
            ("kappa", 1, "(]"),
        )
        for name, high, ends in ranges:
            if getattr(self, name) is not None:
                check_range(name, getattr(self, name), 0, high, ends=ends)
        for name in ("steps", "size", "max_size"):
            if getattr(self, name) is not None:
                check_count(name, getattr(self, name))
        if self.size and self.size > (self.max_size or self.size):
            raise InputError(f"`size` {self.size} is above `max_size` {self.max_size}.")
        if self.refine is not None:
            check_choice("refine", self.refine, REFINEMENTS)

    def given(self) -> dict[str, Any]:
        return {
            each.name: value for each in fields(self)[1:] if (value := getattr(self, each.name)) is not None
        }

    def with_defaults(self) -> "ClusterSettings":
        return replace(self, **(_DEFAULTS[self.method] | self.given()))


def seeds_first(space: Workspace, seeds: Sparse, scores: Sparse, most: int | None) -> Sweep:
    """The seeds, then the rest by falling score. Rounding to float32 keeps ties whatever the weights' unit."""
    places = np.searchsorted(seeds.rows, scores.rows).clip(max=len(seeds.rows) - 1)
    is_seed = seeds.rows[places] == scores.rows
    own = np.zeros(len(seeds.rows))
    own[places[is_seed]] = scores.values[is_seed]
    others = scores.where(~is_seed)
    # One integer that sorts by score and then by row is several times faster than a stable sort.
    bits = (others.values / -(np.abs(others.values).max(initial=0) or 1)).astype(np.float32).view(np.int32)
    others = others.where(
        np.argsort((bits ^ (bits >> 31 & 0x7FFFFFFF)).astype(np.int64) << 32 | others.rows)[:most]
    )
    return sweep_in_order(space, Sparse(np.append(seeds.rows, others.rows), np.append(own, others.values)))


def _diffusions(
    adjacency: Adjacency,
    space: Workspace,
    seeds: Sparse,
    settings: ClusterSettings,
    density: float,
    seed: int,
) -> Iterator[Sparse]:
    """The scores to sweep. By default a diffusion ignores densities below about `density`."""
    if settings.method == "heat":
        yield densities_of(space, local_heat(space, seeds, settings.time or 0, settings.tau or density))
    elif settings.method == "nibble":
        for mass in nibble_walk(space, seeds, settings.steps or 0, settings.tau or density / 10):
            yield densities_of(space, mass)
    elif settings.method == "evolving":
        for _, members in evolving_sets(
            adjacency, space, seeds, settings.steps or 0, np.random.default_rng(seed)
        ):
            yield members
            if space.degrees[members.rows].sum() * density > 10:
                return
    elif settings.method == "mov":
        rows, vectors, _ = locally_biased(
            adjacency, seeds.rows, [settings.kappa or 0], np.random.default_rng(seed)
        )
        yield Sparse(rows, vectors[:, 0])
    else:
        damping, rho = settings.damping or _AUTO_DAMPING, settings.rho or 0.0
        tau = settings.tau or (1 - damping) * density
        yield densities_of(space, space.push(seeds, damping, tau, rho, LIMIT_SLACK * (rho == 1)).scores)


def _natural_prefix(sweep: Sweep, total: float, least: int, most: int) -> tuple[Ints, float]:
    """The prefix that best holds a step of the walk, beyond chance, with a mild preference for small sets.

    Least conductance alone runs on into ever larger sets.
    """
    gains = (1 - sweep.cuts / sweep.volumes - sweep.volumes / total)[least - 1 : most]
    sizes = least + np.arange(len(gains))
    if gains.max() < _LEAST_GAIN and not sweep.cuts[sizes[-1] - 1]:
        return sweep.order.rows[: sizes[-1]], np.inf  # A small component with no structure is one community.
    quality = gains / sizes**_SIZE_PENALTY
    best = (quality >= quality.max() - 1e-9).argmax()
    return sweep.order.rows[: sizes[best]], float(quality[best])


def _natural_set(space: Workspace, seeds: Sparse, sweep: Sweep, total: float, most: int) -> Sparse:
    """A diffusion flatters the seeds' own neighbours. Ranking by ties to the set's core takes those out again."""
    best, highest = _natural_prefix(sweep, total, len(seeds.rows), most)
    rows = best[: max(1, len(best) // 2)]
    for _ in range(2):
        ties = densities_of(space, space.spread(Sparse(rows, np.ones(len(rows))), np.zeros(len(rows))))
        again = seeds_first(space, seeds, ties, min(most, 4 * len(rows) + 20))
        rows, quality = _natural_prefix(again, total, len(seeds.rows), most)
        if highest + 1e-9 < quality < np.inf:
            best, highest = rows, quality
    return _members(sweep.order, best)


def _members(order: Sparse, rows: Ints) -> Sparse:
    """`rows` in this order. Those that it lacks come last, with score 0."""
    rows = np.sort(rows)
    places = np.searchsorted(rows, order.rows).clip(max=len(rows) - 1)
    inside = rows[places] == order.rows
    added = np.delete(rows, places[inside])
    return Sparse(np.append(order.rows[inside], added), np.append(order.values[inside], np.zeros(len(added))))


def _best_prefix(
    adjacency: Adjacency,
    space: Workspace,
    seeds: Sparse,
    settings: ClusterSettings,
    density: float,
    seed: int,
) -> tuple[Sparse, int]:
    """The chosen set, and the most rows that any sweep held."""
    total = float(adjacency.component_volumes[np.unique(adjacency.components[seeds.rows])].sum())
    least, most = len(seeds.rows), settings.size or settings.max_size
    if settings.method == "auto":
        most = most or max(_AUTO_SIZE, 20 * least)
    best = Sparse(seeds.rows, np.zeros(least))
    lowest = (True, np.inf)
    longest = least
    for scores in _diffusions(adjacency, space, seeds, settings, density, seed):
        sweep = seeds_first(space, seeds, scores, most)
        if settings.method == "auto" and most and not settings.size:
            return _natural_set(space, seeds, sweep, total, most), len(scores.rows)
        conductances = sweep.conductances(total)
        longest = max(longest, len(scores.rows))
        size = (
            min(settings.size, len(conductances)) if settings.size else best_size(conductances, least, most)
        )
        if (standing := (size < (settings.size or 0), conductances[size - 1] * (1 + 1e-9))) <= lowest:
            best = sweep.prefix(size)
            lowest = (standing[0], conductances[size - 1])
    return best, longest


def find_community(
    adjacency: Adjacency, space: Workspace, seeds: Sparse, settings: ClusterSettings, seed: int
) -> Sparse:
    """Rows with their scores, seeds first. `seeds` are in row order, and have edges."""
    if not space.prefix_cuts(seeds.rows)[-1]:
        return densities_of(space, seeds)
    volume = max(float(space.degrees[seeds.rows].sum()), _LEAST_VOLUME * space.unit)
    density = 1 / (_REACH * volume)
    wanted = (
        2 * settings.size
        if settings.size
        else (settings.max_size or 0) * ((settings.max_size or 0) > _AUTO_SIZE)
    )
    found, reached = _best_prefix(adjacency, space, seeds, settings, density, seed)
    if settings.tau is None and settings.method not in ("evolving", "mov"):
        while reached < wanted and space.prefix_cuts(found.rows)[-1] and density * space.volume > 1e-12:
            density /= 8
            found, reached = _best_prefix(adjacency, space, seeds, settings, density, seed)
    return found if settings.refine is None else refined(adjacency, space, found, settings, seeds)


def refined(
    adjacency: Adjacency, space: Workspace, found: Sparse, settings: ClusterSettings, seeds: Sparse | None
) -> Sparse:
    """If the flow would add too many rows, it may only take away."""
    pinned = None if seeds is None else seeds.rows
    rows = refine_set(adjacency, space, found.rows, settings.refine or "mqi", pinned=pinned)
    if len(rows) > (settings.max_size or len(rows)):
        rows = refine_set(adjacency, space, found.rows, "mqi", pinned=pinned)
    return _members(found, rows)
