"""Leading eigenpairs of N = D^-1/2 A D^-1/2, by Chebyshev-filtered subspace iteration on the block walk.

The walk D^-1 A has the same eigenvalues, and eigenvectors D^-1/2 u, orthonormal under D. Each component's
eigenvalue 1 is known, so it is projected out rather than computed.
"""

from dataclasses import dataclass

import numpy as np

from suffuse.engine.arrays import Floats, Ints
from suffuse.engine.memory import require_memory
from suffuse.engine.operator import Block, Operator
from suffuse.engine.threads import cross_products, multiply, row_chunks, run_tasks, serial_blas, whitener
from suffuse.errors import counted, warn
from suffuse.progress import track

MAX_PRODUCTS = 20_000  # a bound on the time; stopping there gets a warning
_DENSE_NODES = 300  # Up to here, a dense solve takes milliseconds.
_CROWDING = 0.1  # Residuals must also be below this share of 1 - lambda, which is what matters on meshes.
_FLOAT32_RESIDUAL = 2e-5  # Smaller ones are lost in float32's rounding.
_MOST_DEGREE = 400  # between two looks at the residuals


@dataclass(frozen=True)
class Spectrum:
    values: Floats  # falling
    vectors: Floats  # of the walk, orthonormal under the operator's degrees; spare columns may follow


class _Components:
    """Removes each component's constant vector from a block."""

    def __init__(self, operator: Operator) -> None:
        from scipy.sparse import csr_array

        self.numbers, self.isolated = operator.adjacency.components, operator.degrees == 0
        volumes = np.bincount(self.numbers, operator.degrees)
        shares = operator.degrees / np.where(volumes > 0, volumes, 1)[self.numbers]
        self.count = int(np.count_nonzero(volumes))
        self.means = csr_array((shares, (self.numbers, np.arange(operator.n_nodes))))

    def project_out(self, block: Block) -> None:
        shares = self.means.astype(block.dtype)
        means = (
            cross_products(shares.data[:, None], block)[0].astype(block.dtype)
            if shares.shape[0] == 1
            else shares @ block
        )

        def subtract(rows: slice) -> None:
            block[rows] -= means if len(means) == 1 else means[self.numbers[rows]]

        run_tasks(subtract, row_chunks(len(block), 2**12))


def _dense_spectrum(operator: Operator, components: _Components, count: int) -> Spectrum:
    roots = np.sqrt(operator.degrees)
    matrix = operator.adjacency.to_scipy().toarray() / operator.adjacency.mean_weight / roots / roots[:, None]
    # Moving the trivial eigenvalues from 1 to -2 puts them last.
    matrix -= 3 * roots[:, None] * components.means.toarray()[components.numbers] / roots
    values, vectors = np.linalg.eigh(matrix)
    return Spectrum(values[::-1][:count], vectors[:, ::-1][:, :count] / roots[:, None])


def _survey(space: "_Subspace", rank: int) -> tuple[float, float, float]:
    """Lanczos quadrature's cautious guesses at the lowest, the `rank`-th highest and the highest eigenvalue."""
    operator, current, previous = space.operator, space.block, space.image
    space.randomise(0)
    space.components.project_out(current)
    length = np.sqrt(operator.accumulate(current, current, 0.0, norms=True).sum())
    coupling = 0.0
    diagonal: list[float] = []
    beside: list[float] = []
    for step in range(1, 97):
        # The block is treated as one long vector, which averages its columns' estimates.
        operator.accumulate(current, current, 0.0, keep=1 / length)
        diagonal.append(operator.step(current, previous, recall=-coupling, moments=True)[0].sum())
        length = coupling = np.sqrt(operator.accumulate(previous, current, -diagonal[-1], norms=True).sum())
        if length < 1e-3:
            return -1.0, -0.5, 1.0
        if step % 4 == 0:
            values, vectors = np.linalg.eigh(np.diag(diagonal) + np.diag(beside, -1))
            weights = operator.n_nodes * vectors[0, ::-1] ** 2
            if step >= 12 and weights[:3].sum() < rank:
                break
        beside.append(length)
        current, previous = previous, current
    errors = np.abs(length * vectors[-1])
    cut = np.interp(rank, np.cumsum(weights) - weights, values[::-1])
    return max(-1.0, values[0] - errors[0] - 0.01), float(cut), min(1.0, values[-1] + errors[-1])


class _Subspace:
    def __init__(
        self, operator: Operator, components: _Components, width: int, rng: np.random.Generator
    ) -> None:
        self.operator, self.components, self.rng = operator, components, rng
        self.block, self.image = operator.empty(width), operator.empty(width)
        self.values, self.residuals = np.zeros(width), np.ones(width)

    def randomise(self, first: int) -> None:
        """Fill the columns from `first` on with noise."""
        chunks = row_chunks(len(self.block), 2**12)
        scale = np.sqrt(12 / self.operator.degrees / len(self.block)).astype(self.block.dtype)

        def fill(task: tuple[slice, np.random.Generator]) -> None:
            part = self.block[task[0], first:]
            np.multiply(task[1].random(part.shape, np.float32) - 0.5, scale[task[0], None], out=part)

        run_tasks(fill, list(zip(chunks, self.rng.spawn(len(chunks)), strict=True)))

    def rayleigh_ritz(self) -> None:
        """Rotate to Ritz vectors, and measure them. Leaves their image under the walk in `image`."""
        operator, width = self.operator, self.block.shape[1]
        for _ in range(4):
            self.components.project_out(self.block)
            operator.step(self.block, self.image)
            gram, projected = cross_products(self.block, self.block, self.image, weights=operator.degrees)
            basis = whitener(gram, 30 * float(np.finfo(operator.dtype).eps))
            rotation = basis @ np.linalg.eigh(basis.T @ projected @ basis)[1][:, ::-1]
            multiply(self.block, np.pad(rotation, ((0, 0), (0, width - basis.shape[1]))), out=self.image)
            self.block, self.image = self.image, self.block
            if basis.shape[1] == width:
                break
            self.randomise(basis.shape[1])
        self.skew = (
            float(np.abs(rotation * np.sqrt(gram.diagonal())[:, None]).max()) ** 2
            * np.finfo(operator.dtype).eps
        )
        norms = operator.accumulate(self.block, self.block, 0.0, norms=True)
        products, squares = operator.step(self.block, self.image, moments=True) / norms
        self.values = products
        self.residuals = np.sqrt(np.maximum(squares - products**2, 0))
        if operator.dtype == np.float64:  # The difference of squares bottoms out near 1e-8.
            errors = operator.block_of(self.image)
            self.residuals = np.sqrt(operator.accumulate(errors, self.block, -products, norms=True) / norms)

    def filter(self, low: float, cut: float, degrees: Ints) -> None:
        """Apply the Chebyshev polynomial that stays within 1 from `low` to `cut`, and grows above.

        Each column gets at least its own degree; tiles of leading columns, which need less, stop early.
        """
        gain, keep = 2 / (cut - low), -(cut + low) / (cut - low)
        self.operator.accumulate(self.image, self.block, keep, keep=gain)
        # A tile that stops early must end in the same buffer as the rest.
        degrees = degrees + (degrees.max() - degrees) % 2
        # Rounding brings back the components' constant vectors, which grow fastest of all.
        period = max(2, int(_degree_for(100 / float(np.finfo(self.block.dtype).eps), 1, low, cut)))
        for degree in range(2, degrees.max() + 1):
            if degree % period == 0:
                self.components.project_out(self.block)
                self.components.project_out(self.image)
            self.block, self.image = self.image, self.block
            first = int((degrees >= degree + (degrees.max() - degree) % 2).argmax())
            self.operator.step(
                self.block, self.image, gain=2 * gain, keep=2 * keep, recall=-1, first_column=first
            )
        self.block, self.image = self.image, self.block

    def widen(self) -> None:
        self.operator = self.operator.in_float64()
        self.block = self.operator.block_of(self.block)
        self.image = self.operator.block_of(self.image)


def _degree_for(factor: Floats | float, value: Floats | float, low: float, cut: float) -> Floats:
    """The degree at which the filter amplifies an eigenvalue by `factor`."""
    rate = np.arccosh(np.maximum(1 + 2 * (np.asarray(value) - cut) / (cut - low), 1 + 1e-12))
    return np.log(2 * np.maximum(factor, 0.5)) / rate


def _safe_degree(operator: Operator, error: float, top: float, low: float, cut: float) -> float:
    """The strongest vector leaks into the other columns, the less the smaller its `error`, and must not swamp them."""
    rounding = float(np.finfo(operator.dtype).eps)
    leak = min(error, 1 / np.sqrt(operator.n_nodes / 400)) * error + rounding
    return float(np.clip(_degree_for(max(300, 200 / leak), top, low, cut), 2, _MOST_DEGREE))


def _iterate(space: _Subspace, count: int, tolerance: float, warm: bool, budget: int | None) -> None:
    width, products = space.block.shape[1], 0
    low, guess, top = _survey(_Subspace(space.operator, space.components, 4, space.rng), width)
    if not warm:
        cut = max(guess, low + 0.1)
        space.operator.step(space.block, space.image)
        space.filter(low, cut, np.array([int(min(100, _safe_degree(space.operator, 1, top, low, cut)))]))
    for turn in track(range(MAX_PRODUCTS), "Finding eigenvectors"):
        space.rayleigh_ritz()
        values, residuals = space.values[:count], space.residuals[:count]
        goal = min(tolerance, max(_CROWDING * (1 - values[-1]), 1e-7))
        if space.operator.dtype == np.float32 and goal < _FLOAT32_RESIDUAL:
            space.widen()
            continue
        if residuals.max() <= goal:
            if space.skew > 1e-5:
                space.rayleigh_ritz()
            return
        if budget is not None and products >= budget:
            return
        if products >= MAX_PRODUCTS:
            break
        low = -1.0 if space.values.min() < low + 0.005 else low
        # Early Ritz values lie too low. The margin matters when one eigenvalue fills all the spare columns.
        cut = max(space.values[-1], min(guess, values[-1] + residuals[-1]))
        cut = max(min(cut, values[-1] + residuals[-1] / (1 + turn) - 0.01 * (1 - values[-1])), low + 1e-3)
        hoped = np.maximum(values, cut + 0.01 * (1 - cut))
        needed = 1.2 * _degree_for(residuals / goal, hoped, low, cut) + 1
        safe = _safe_degree(space.operator, residuals[0], min(1.0, values[0] + 3 * residuals[0]), low, cut)
        space.filter(low, cut, degrees := np.clip(needed, 1, safe).astype(np.int64))
        products += degrees.max() + 10
    warn(
        f"The eigensolver stopped short, at residual {space.residuals[:count].max():.2g} where {goal:.2g} was "
        "wanted, so its vectors are approximate."
    )


def nontrivial_spectrum(
    operator: Operator,
    count: int,
    *,
    tolerance: float,
    rng: np.random.Generator,
    start: Floats | None = None,
    budget: int | None = None,
) -> Spectrum:
    """Up to `count` leading eigenpairs other than the components' own, of a graph with no isolated node.

    `start` holds vectors of the walk to begin from, such as those of a similar graph. With a `budget` of
    products, rough vectors will do, and stopping short gets no warning.
    """
    components = _Components(operator)
    count = min(count, operator.n_nodes - components.count)
    width = operator.width_for(count + max(8, count // 4))
    with serial_blas():
        if count < 1:
            return Spectrum(np.empty(0), np.empty((operator.n_nodes, 0)))
        if operator.n_nodes <= max(_DENSE_NODES, 4 * width):
            require_memory(32 * operator.n_nodes**2, f"Finding {counted(count, 'eigenvector')}")
            return _dense_spectrum(operator, components, count)
        require_memory(3 * operator.block_bytes(width), f"Finding {counted(count, 'eigenvector')}")
        space = _Subspace(operator, components, width, rng)
        known = 0 if start is None else min(start.shape[1], width)
        if start is not None:
            space.block[:, :known] = start[:, :known]
        space.randomise(known)
        _iterate(space, count, tolerance, start is not None, budget)
    order = np.argsort(-space.values[:count], kind="stable")
    if (moved := np.flatnonzero(order != np.arange(count))).size:
        space.block[:, moved] = space.block[:, order[moved]]
    return Spectrum(space.values[order], space.block)


def fix_signs(vectors: Floats, rng: np.random.Generator) -> None:
    """Turn each column towards one random vector."""
    probe = rng.random((len(vectors), 1), np.float32).astype(vectors.dtype) - 0.5
    vectors *= np.where(cross_products(probe, vectors)[0] < 0, -1, 1).astype(vectors.dtype)


def leading_eigenpairs(
    operator: Operator, count: int, *, tolerance: float, rng: np.random.Generator, start: Floats | None = None
) -> tuple[Floats, Floats]:
    """The `count` largest eigenvalues of N, and orthonormal eigenvectors. An isolated node has eigenvalue 0."""
    adjacency = operator.adjacency
    linked = np.flatnonzero(operator.degrees > 0)
    isolated = np.flatnonzero(operator.degrees == 0)[:count]
    volumes = adjacency.component_volumes
    largest = np.argsort(-volumes, kind="stable")[: min(count, np.count_nonzero(volumes))]
    rest: Floats = np.empty(0)
    found: Floats = np.empty((len(linked), 0))
    if len(linked) and count > len(largest):
        inner = Operator(adjacency.subgraph(linked)) if len(isolated) else operator
        roots = np.sqrt(inner.degrees)[:, None]
        begin = None if start is None else start[linked, len(largest) :] / roots
        spectrum = nontrivial_spectrum(inner, count - len(largest), tolerance=tolerance, rng=rng, start=begin)
        rest = spectrum.values
        found = spectrum.vectors[:, : len(spectrum.values)]
        fix_signs(found, rng)
    values = np.concatenate(
        [np.ones(len(largest)), rest[rest >= 0], np.zeros(len(isolated)), rest[rest < 0]]
    )[:count]
    require_memory(8 * operator.n_nodes * count, f"Holding {counted(count, 'eigenvector')}")
    vectors = np.zeros((operator.n_nodes, count))
    columns = np.full(len(volumes), -1)
    columns[largest] = np.arange(len(largest))
    rows = np.flatnonzero(columns[adjacency.components] >= 0)
    vectors[rows, columns[adjacency.components[rows]]] = np.sqrt(
        adjacency.degrees[rows] / volumes[adjacency.components[rows]]
    )
    zeros_at = len(largest) + int((rest >= 0).sum())
    isolated = isolated[: count - zeros_at]
    vectors[isolated, zeros_at + np.arange(len(isolated))] = 1
    if len(rest):
        split, after = zeros_at - len(largest), zeros_at + len(isolated)

        def copy(rows: slice) -> None:
            scaled = found[rows] * roots[rows]
            where = linked[rows] if len(linked) < len(vectors) else rows
            vectors[where, len(largest) : zeros_at] = scaled[:, :split]
            vectors[where, after:] = scaled[:, split : split + count - after]

        run_tasks(copy, row_chunks(len(linked)))
    return values, vectors
