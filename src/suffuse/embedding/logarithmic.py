"""The logarithmic similarity, in the manner of NetMF and ProNE, at a cost linear in the edges.

An edge's similarity is log(1 + w vol / (d_i d_j)): how much likelier it is than by chance. That sparse
matrix is factorised, and walking the factors brings in longer paths.
"""

from collections.abc import Iterator

import numpy as np

from suffuse.engine.adjacency import Adjacency
from suffuse.engine.arrays import Floats, inverse_lengths
from suffuse.engine.runtime.dense import cross_products, multiply, serial_blas, whitener
from suffuse.engine.walk.operator import Operator

_PRODUCTS = 7  # Each costs a pass over the edges; the walked sums forgive rough factors.
_RANK_FLOOR = 1e-6  # Weaker directions are float32's rounding.


def log_factors(
    adjacency: Adjacency, dim: int, rng: np.random.Generator, products: int = _PRODUCTS, spare: int = 10
) -> Floats:
    """U sqrt(sigma) for up to `dim` leading singular values, by subspace iteration.

    The `spare` directions help the leading ones to converge.
    """
    logs = np.log(adjacency.degrees)
    excess = np.log(adjacency.volume) - logs[adjacency.arc_sources()] - logs[adjacency.indices]
    excess += 0 if adjacency.weights is None else np.log(adjacency.weights)
    ones = np.ones(adjacency.n_nodes)
    similarity = Adjacency(adjacency.indptr, adjacency.indices, np.maximum(np.logaddexp(0, excess), 1e-6))
    operator = Operator(similarity, scale=ones, degrees=ones)
    block, image = operator.empty(dim + spare), operator.empty(dim + spare)
    rng.random(dtype=np.float32, out=block)
    block -= 0.5
    with serial_blas():
        for _ in range(products - 1):
            operator.step(block, image)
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
