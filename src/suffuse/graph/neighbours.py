"""Each point's nearest others, exactly or by an index whose recall is measured, and the graph that they make."""

from collections.abc import Callable
from dataclasses import dataclass
from typing import Any

import numpy as np

from suffuse.engine.adjacency import Adjacency
from suffuse.engine.arrays import Array, Floats, Ints, run_starts
from suffuse.engine.memory import require_memory
from suffuse.engine.threads import row_chunks, run_tasks, serial_blas, thread_count
from suffuse.errors import counted, import_extra, warn
from suffuse.graph.edges import EdgeRules, adjacency_from_rows
from suffuse.graph.points import Space
from suffuse.progress import track

SEARCHES = ("auto", "exact", "approximate")
_TREE_WIDTH = 8  # Up to this many columns, a k-d tree is exact and fast at any size.
_EXACT_WORK = 4e11  # pairs times columns, counting at least 100 columns
_SPARE = 8  # candidates beyond k, in case rounding has misranked the last
_ROUNDING_MARGIN = (
    1000  # A squared distance must be this many times its rounding error, for the spares to cover it.
)
_MANY_COPIES = 0.01  # of the points; fewer slow no search, and setting them aside copies the rest
_SAMPLE = 256  # queries that tune the index, and as many others that measure its recall
_GOAL, _LEAST_RECALL = 0.97, 0.9  # The index is tuned to the first; below the second, a warning comes.
_MOST_SKETCH = 256  # columns; the index's memory and time grow with them
_TASKS_AT_ONCE = 64  # between updates of the progress bar
WEIGHTINGS = ("self-tuning", "fixed", "none")
_KNEE = 25  # exp(-25) is 1e-11, just inside what float32 densities can take.


@dataclass(frozen=True)
class Neighbours:
    """Nearest first, ties by row. `recall` is None if the search was exact."""

    rows: Ints
    distances: Floats
    recall: float | None = None


def _in_batches(function: Any, chunks: list[slice], description: str) -> list[Any]:
    starts = track(range(0, len(chunks), _TASKS_AT_ONCE), description)
    return [part for start in starts for part in run_tasks(function, chunks[start : start + _TASKS_AT_ONCE])]


def _smallest(scores: Floats, count: int) -> Ints:
    return np.argpartition(scores, min(count, scores.shape[1]) - 1, axis=1)[:, :count]


def _by_products(queries: Floats, block: Floats) -> Floats:
    """Squared distances, less a constant for each query."""
    scores = (-2 * queries) @ block.T
    scores += np.einsum("ij,ij->i", block, block)
    return scores


def _by_differences(queries: Floats, block: Floats) -> Floats:
    from scipy.spatial.distance import cdist

    return cdist(queries, block, "sqeuclidean")


def _scan(space: Space, queries: Floats, count: int, measure: Callable[[Floats, Floats], Floats]) -> Ints:
    """The nearest `count` to each query, unordered, among all points."""

    def nearest_in(span: slice) -> tuple[Floats, Ints]:
        scores = measure(queries, space.rows(span))
        best = _smallest(scores, count)
        return np.take_along_axis(scores, best, 1), best + span.start

    size = max(1024, 2**22 // max(space.width, len(queries)))
    scores, rows = map(np.hstack, zip(*run_tasks(nearest_in, row_chunks(len(space), size)), strict=True))
    return np.take_along_axis(rows, _smallest(scores, count), 1)


def _rank(space: Space, queries: Space, rows: Ints, candidates: Ints, k: int) -> tuple[Ints, Floats]:
    """The best k candidates by true distance. A point is not its own neighbour, and -1 is no candidate."""
    spans = row_chunks(len(rows), max(1, 2**17 // (candidates.shape[1] * space.width)))
    squares = np.vstack([space.squared_distances(queries, rows[span], candidates[span]) for span in spans])
    squares[(candidates < 0) | ((candidates == rows[:, None]) & (queries is space))] = np.inf
    order = np.lexsort((candidates, squares))[:, :k]
    distances = np.sqrt(np.take_along_axis(squares, order, 1), dtype=np.float64) * space.unit
    return np.take_along_axis(candidates, order, 1).astype(np.int32), distances


def _scanned(space: Space, queries: Space, rows: Ints, k: int) -> tuple[Ints, Floats]:
    """By matrix products; but far from the centre those lose the digits that set neighbours apart."""
    points, count = queries.rows(rows), min(k + 1 + _SPARE, len(space))
    found, distances = _rank(space, queries, rows, _scan(space, points, count, _by_products), k)
    rounding = np.finfo(points.dtype).eps * np.einsum("ij,ij->i", points, points)
    squares = (distances[:, -1] / space.unit) ** 2
    if (doubtful := (squares > 0) & (squares < _ROUNDING_MARGIN * rounding)).any():
        candidates = _scan(space, points[doubtful], count, _by_differences)
        found[doubtful], distances[doubtful] = _rank(space, queries, rows[doubtful], candidates, k)
    return found, distances


def _search_all(queries: Space, search: Callable[[Ints], tuple[Ints, Floats]]) -> Neighbours:
    chunks = row_chunks(len(queries), 512)
    parts = _in_batches(lambda span: search(np.arange(span.start, span.stop)), chunks, "Finding neighbours")
    return Neighbours(*map(np.vstack, zip(*parts, strict=True)))  # type: ignore[arg-type]


def exact_neighbours(space: Space, queries: Space, k: int) -> Neighbours:
    with serial_blas():
        if space.width > _TREE_WIDTH:
            return _search_all(queries, lambda rows: _scanned(space, queries, rows, k))
        from scipy.spatial import KDTree

        tree = KDTree(space.rows(slice(None)))
        count = min(k + 1 + _SPARE, len(space))
        found = tree.query(queries.rows(slice(None)), count, workers=thread_count())[1].reshape(-1, count)
        return _search_all(queries, lambda rows: _rank(space, queries, rows, found[rows], k))


def _sketch(space: Space, rng: np.random.Generator) -> Floats:
    """The points on their leading principal axes, which a randomised SVD of a sample finds."""
    sample = space.rows(np.sort(rng.choice(len(space), min(len(space), 4096), replace=False)))
    sample -= sample.mean(axis=0)
    axes = rng.standard_normal((space.width, min(space.width, _MOST_SKETCH))).astype(sample.dtype)
    for _ in range(2):
        axes = np.linalg.qr(sample.T @ (sample @ axes))[0]
    _, strengths, rotation = np.linalg.svd(sample @ axes, full_matrices=False)
    enough = np.searchsorted(np.cumsum(strengths**2), 0.995 * (strengths**2).sum())
    axes = axes @ rotation[: 16 * (enough // 16 + 1)].T
    require_memory(9 * len(space) * axes.shape[1], f"An index of {counted(len(space), 'point')}")
    sketch = np.empty((len(space), axes.shape[1]), np.float32)
    _in_batches(
        lambda span: np.matmul(space.rows(span), axes, out=sketch[span]), space.chunks(), "Projecting"
    )
    return sketch


class _Index:
    """Faiss runs on one thread in each of Suffuse's, so that the thread count changes no result."""

    def __init__(self, faiss: Any, sketch: Floats, rng: np.random.Generator) -> None:
        self._faiss = faiss
        self.cells = max(1, min(int(2 * len(sketch) ** 0.5), len(sketch) // 40))
        self._index = faiss.index_factory(sketch.shape[1], f"IVF{self.cells},Flat")
        settings = self._index.cp
        settings.seed = int(rng.integers(2**31))
        settings.max_points_per_centroid = 40
        settings.min_points_per_centroid = 1
        faiss.omp_set_num_threads(1)
        self._index.train(sketch)
        self._index.add(sketch)

    def search(self, queries: Floats, count: int, probes: int) -> Ints:
        self._faiss.omp_set_num_threads(1)
        return self._index.search(queries, count, params=self._faiss.SearchParametersIVF(nprobe=probes))[1]


def _approximate(faiss: Any, space: Space, k: int, rng: np.random.Generator) -> Neighbours:
    sample = rng.choice(len(space), min(2 * _SAMPLE, len(space)), replace=False)
    limits = _scanned(space, space, sample, k)[1][:, -1:] * (1 + 1e-6)
    sketch, half = _sketch(space, rng), len(sample) // 2
    index = _Index(faiss, sketch, rng)

    def recall(count: int, probes: int) -> float:
        distances = _rank(space, space, sample[:half], index.search(sketch[sample[:half]], count, probes), k)[
            1
        ]
        return float((distances <= limits[:half]).mean())

    count, probes = k + 1 + _SPARE // 2, min(2, index.cells)
    while recall(count, probes) < _GOAL:
        options = [(count, min(2 * probes, index.cells))] if probes < index.cells else []
        options += [(2 * count, probes)] if count < 32 * k else []
        if not options:
            break
        count, probes = max(options, key=lambda option: recall(*option))
    found = _search_all(
        space, lambda rows: _rank(space, space, rows, index.search(sketch[rows], count, probes), k)
    )
    for short in np.array_split(
        lacking := np.flatnonzero(np.isinf(found.distances[:, -1])), 1 + len(lacking) // 512
    ):
        if len(short):
            candidates = index.search(sketch[short], count, index.cells)
            found.rows[short], found.distances[short] = _rank(space, space, short, candidates, k)
    return Neighbours(
        found.rows, found.distances, float((found.distances[sample[half:]] <= limits[half:]).mean())
    )


def _search(space: Space, k: int, search: str, rng: np.random.Generator) -> Neighbours:
    small = space.width <= _TREE_WIDTH or len(space) ** 2 * max(space.width, 100) <= _EXACT_WORK
    if search == "exact" or (search == "auto" and small):
        return exact_neighbours(space, space, k)
    faiss = import_extra("faiss", "ann")
    threads = faiss.omp_get_max_threads()
    try:
        with serial_blas():
            found = _approximate(faiss, space, k, rng)
    finally:
        faiss.omp_set_num_threads(threads)
    if (found.recall or 0) < _LEAST_RECALL:
        warn(
            f"The approximate search found only {found.recall:.0%} of the true neighbours. `search='exact'` finds all."
        )
    return found


def _surplus_copies(space: Space, k: int) -> tuple[Ints, Ints]:
    """Rows that have more than k equal points before them, and the first k of those."""
    mix = np.random.default_rng(0).standard_normal(space.width)
    prints = np.concatenate(
        run_tasks(lambda span: np.einsum("ij,j->i", space.rows(span), mix), space.chunks())
    )
    order = np.argsort(prints, kind="stable")
    starts = np.maximum.accumulate(np.arange(len(order)) * run_starts(prints[order]))
    places = np.flatnonzero(np.arange(len(order)) - starts > k)
    rows = order[places]
    firsts = order[starts[places, None] + np.arange(k)]
    spans = row_chunks(len(rows), max(1, 2**17 // (k * space.width)))
    equal = [~space.squared_distances(space, rows[span], firsts[span]).any(axis=1) for span in spans]
    kept = np.concatenate([np.empty(0, bool), *equal])
    return rows[kept], firsts[kept]


def find_neighbours(space: Space, k: int, search: str, rng: np.random.Generator) -> Neighbours:
    """Many copies of a point would make any index compare them all, so the later ones are set aside."""
    require_memory(150 * len(space) * k, f"Linking {counted(len(space), 'point')} to {k:,} neighbours each")
    surplus, firsts = _surplus_copies(space, k)
    if len(surplus) < _MANY_COPIES * len(space):
        return _search(space, k, search, rng)
    kept = np.delete(np.arange(len(space)), surplus)
    found = _search(space.holding(space.values[kept]), k, search, rng)
    rows = np.empty((len(space), k), np.int32)
    distances = np.zeros((len(space), k))
    rows[surplus], rows[kept], distances[kept] = firsts, kept[found.rows], found.distances
    return Neighbours(rows, distances, found.recall)


def local_widths(distances: Floats) -> Floats:
    """The distance to neighbour k/2 (Zelnik-Manor and Perona, 2004). Among duplicates, the least one above 0."""
    positive = np.where(distances > 0, distances, np.inf).min(axis=1)
    widths = np.maximum(distances[:, max(1, distances.shape[1] // 2) - 1], positive)
    known = np.isfinite(widths)
    return np.where(known, widths, np.median(widths[known]) if known.any() else 1)


def affinities(distances: Floats, widths: Floats, other_widths: Floats) -> Floats:
    """exp(-distance^2 / (width * other width)). Below 1e-11 it falls as a power, so that no edge underflows."""
    with np.errstate(over="ignore"):
        exponents = np.minimum((distances / widths) * (distances / other_widths), 1e25)
    return np.exp(-np.minimum(exponents, _KNEE)) * (_KNEE / np.maximum(exponents, _KNEE)) ** 4


def link_neighbours(neighbours: Neighbours, widths: Floats | None) -> Adjacency:
    """Two points are linked if either is among the other's nearest. Without `widths`, all weights are 1."""
    count, k = neighbours.rows.shape
    weights = (
        None
        if widths is None
        else affinities(neighbours.distances, widths[:, None], widths[neighbours.rows]).ravel()
    )
    sources = np.repeat(np.arange(count, dtype=np.int32), k)
    return adjacency_from_rows(count, sources, neighbours.rows.ravel(), weights, EdgeRules(duplicates="max"))


def link_new_points(space: Space, widths: Floats, values: Array, k: int) -> tuple[Any, Ints]:
    """A sparse matrix of affinities from new points to their nearest in `space`; and the point each equals, or -1."""
    from scipy.sparse import csr_array

    found = exact_neighbours(space, space.holding(values), k := min(k, len(space)))
    weights = affinities(found.distances, local_widths(found.distances)[:, None], widths[found.rows])
    links = csr_array(
        (weights.ravel(), found.rows.ravel(), k * np.arange(len(values) + 1)), (len(values), len(space))
    )
    return links, np.where(found.distances[:, 0] == 0, found.rows[:, 0], -1)
