"""The logarithmic similarity, in the manner of NetMF and ProNE, at a cost linear in the edges.

An edge's similarity is log(1 + w vol / (d_i d_j)): how much likelier it is than by chance. That sparse
matrix is factorised, and walking the factors brings in longer paths.
"""

from collections.abc import Callable, Iterator

import numpy as np

from suffuse.engine.adjacency import Adjacency
from suffuse.engine.arrays import Floats, Ints, inverse_lengths, unit_rows
from suffuse.engine.operator import Operator
from suffuse.engine.threads import cross_products, multiply, serial_blas, whitener

_PRODUCTS = 7  # Each costs a pass over the edges; the walked sums forgive rough factors.
_RANK_FLOOR = 1e-6  # Weaker directions are float32's rounding.
ROW_LENGTH = 2  # suits scikit-learn's default regularisation
_SMOOTHING_STEPS = 4  # More would give a small component's nodes one vector.


def log_factors(
    adjacency: Adjacency, dim: int, rng: np.random.Generator, products: int = _PRODUCTS, spare: int = 10
) -> Floats:
    """U sqrt(sigma) for up to `dim` leading singular values, by subspace iteration.

    The `spare` directions help the leading ones to converge.
    """
    ratios = adjacency.volume**0.5 / adjacency.degrees
    excess = np.repeat(ratios, np.diff(adjacency.indptr)) * ratios[adjacency.indices]
    excess *= 1 if adjacency.weights is None else adjacency.weights
    ones = np.ones(adjacency.n_nodes)
    similarity = Adjacency(adjacency.indptr, adjacency.indices, np.maximum(np.log1p(excess), 1e-6))
    operator = Operator(similarity, scale=ones, degrees=ones)
    block = operator.empty(dim + spare)
    image = operator.empty(dim + spare)
    rng.random(dtype=np.float32, out=block)
    block -= 0.5
    with serial_blas():
        for left in reversed(range(1, products)):
            operator.step(block, image)
            if left % 2 == 0:  # Single precision bears two products between one whitening and the next.
                block, image = image, block
                continue
            basis = whitener(cross_products(image, image)[0], _RANK_FLOOR)
            multiply(image, np.pad(basis, ((0, 0), (0, len(basis) - basis.shape[1]))), out=block)
        operator.step(block, image)
        squares, rotation = np.linalg.eigh(cross_products(image, image)[0])
    kept = np.flatnonzero(squares > _RANK_FLOOR * squares[-1])[::-1][:dim]
    del block
    return multiply(image, rotation[:, kept] / squares[kept] ** 0.25)


def walked_factors(operator: Operator, factors: Floats, steps: int) -> Iterator[Floats]:
    """The unit rows of the centred factors, after 0 to `steps` steps. Each is overwritten by the next."""
    count, block = factors.shape[1], operator.block_of(factors)
    del factors
    block *= inverse_lengths(block)[:, None]
    mean = cross_products(operator.degrees[:, None].astype(block.dtype), block)[0] / operator.volume
    block -= mean.astype(block.dtype)
    spare = operator.empty(count)
    for step in range(steps + 1):
        if step:
            operator.step(block, spare)
            block, spare = spare, block
        yield np.multiply(block, inverse_lengths(block)[:, None], out=spare)[:, :count]


def walked_sums(operator: Operator, factors: Floats, steps: int) -> Iterator[Floats]:
    """The running sum of those from step 0 on, after each further step."""
    walked = walked_factors(operator, factors, steps)
    del factors
    total = next(walked).copy()
    for rows in walked:
        total += rows
        yield total


def major_rows(adjacency: Adjacency, dim: int, most: int | None = None) -> Ints:
    """The rows of the components that are large enough to earn a dimension: by default, at most `dim` / 4."""
    volumes = adjacency.component_volumes
    largest = np.argsort(-volumes, kind="stable")[: most or max(1, dim // 4)]
    return np.flatnonzero(
        np.isin(adjacency.components, largest[volumes[largest] * dim >= volumes.max()])
        & (adjacency.degrees > 0)
    )


def restricted(operator: Operator, rows: Ints) -> Operator:
    return operator if len(rows) == operator.n_nodes else Operator(operator.adjacency.subgraph(rows))


def _minor_vectors(operator: Operator, dim: int, rng: np.random.Generator) -> Floats:
    """Smoothed noise round a random direction for each component, so that near nodes still get near rows."""
    numbers = operator.adjacency.components
    block = operator.block_of(rng.standard_normal((operator.n_nodes, dim), np.float32))
    spare = operator.empty(block.shape[1])
    for _ in range(_SMOOTHING_STEPS):
        operator.step(block, spare, gain=0.5, keep=0.5)
        block, spare = spare, block
    return block[:, :dim] + rng.standard_normal((numbers.max() + 1, dim), np.float32)[numbers] / 2


def embed_by_component(
    operator: Operator, dim: int, embed: Callable[[Operator, int], Floats], rng: np.random.Generator
) -> tuple[Floats, int]:
    """Rows of one length, zero for isolated nodes; and how many columns the major components fill.

    `embed` sees the major components alone. If there are several, each also gets a column of its own.
    """
    vectors, filled = np.zeros((operator.n_nodes, dim), np.float32), 0
    major = major_rows(operator.adjacency, dim)
    if len(major):
        inner = restricted(operator, major)
        numbers = inner.adjacency.components
        own = int(numbers.max()) + 1 if numbers.any() else 0
        rows = embed(inner, dim - own)
        filled = own + rows.shape[1]
        if own:
            levels = np.sqrt(np.bincount(numbers, np.einsum("ij,ij->i", rows, rows)) / np.bincount(numbers))
            vectors[major, numbers] = np.maximum(levels, 1e-2 * levels.max() or 1)[numbers] / 2
        vectors[major if len(major) < len(vectors) else slice(None), own:filled] = rows
    minor = np.setdiff1d(np.flatnonzero(operator.degrees), major, assume_unique=True)
    if len(minor):
        vectors[minor] = unit_rows(_minor_vectors(restricted(operator, minor), dim, rng))
    vectors *= ROW_LENGTH * inverse_lengths(vectors)[:, None]
    return vectors, filled


def place_rows(adjacency: Adjacency, known: Ints, vectors: Floats) -> tuple[Floats, int]:
    """Put each other row at the weighted mean of its placed neighbours, layer by layer.

    Also returns how many rows have no path to a `known` one; they stay zero.
    """
    matrix = adjacency.to_scipy()
    placed = np.zeros(adjacency.n_nodes, bool)
    result = np.zeros((adjacency.n_nodes, vectors.shape[1]), vectors.dtype)
    result[known], placed[known], layer = vectors, True, known
    while len(layer := np.unique((reached := matrix[layer].indices)[~placed[reached]])):
        edges = matrix[layer]
        sources, columns = np.unique(edges.indices, return_inverse=True)
        edges = type(edges)((edges.data, columns, edges.indptr), shape=(len(layer), len(sources)))
        result[layer] = edges @ result[sources] / (edges @ placed[sources])[:, None]
        placed[layer] = True
    return result, int((~placed).sum())
