"""`embed`, `local_eigenvectors` and `eigenpairs`."""

from collections.abc import Iterable, Sequence
from dataclasses import replace
from typing import Any, NamedTuple

import numpy as np

from suffuse.dataset.graphs import as_graph
from suffuse.engine.arrays import Floats, random_generator
from suffuse.engine.eigen import Spectrum, leading_eigenpairs
from suffuse.engine.memory import require_memory
from suffuse.engine.operator import Operator
from suffuse.engine.threads import using_threads
from suffuse.errors import InputError, check_choice, check_count, check_range, counted, show_some, warn
from suffuse.features.factors import embed_by_component
from suffuse.graph.graph import Graph
from suffuse.graph.spelling import find_rows
from suffuse.tasks.vectors.ase import (
    TRANSFORMS,
    AseSettings,
    Choice,
    choose_similarity,
    diffusion_map,
    embed_rows,
    spectrum_of,
    weighted_rows,
)
from suffuse.tasks.vectors.embedding import WORD, Embedding, fit_projection
from suffuse.tasks.vectors.local import locally_biased, roughness
from suffuse.typing import GraphLike, SeedsLike

_MOST_DIMENSIONS = 4096  # The solver's dense steps are cubic in them.
_MOST_LOCAL = 200  # Each vector solves a dense problem on what the others leave.


class _Method(NamedTuple):
    dim: int
    options: tuple[str, ...] = ()


_METHODS = {
    "ase": _Method(100, ("transform", "steps", "sample_size", "splits", "ridge", "raw")),
    "spectral": _Method(100),
    "diffusion-map": _Method(10, ("time",)),
    "local": _Method(4, ("seeds", "kappa")),
}


def eigenpairs(
    graph: GraphLike,
    k: int,
    *,
    tol: float = 1e-3,
    start: Floats | None = None,
    seed: int = 0,
    threads: int | None = None,
) -> tuple[Floats, Floats]:
    """The largest eigenvalues of D^-1/2 A D^-1/2, trivial ones included, and their vectors.

    Args:
        graph: A graph, in any of the forms that `classify` takes.
        k: How many.
        tol: The greatest length of a residual; smaller where the eigenvalues crowd near 1. If it is not met, a
            warning says so.
        start: The vectors of a similar graph on the same nodes, as a warm start.
        seed: The random seed.
        threads: The thread count; by default, all cores.

    Returns:
        The values, largest first, and the vectors as columns.

    Examples:
        >>> import numpy
        >>> path = numpy.array([[0, 1], [1, 2], [2, 3]])
        >>> suffuse.eigenpairs(path, 2)[0].astype(float).round(3).tolist()
        [1.0, 0.5]
    """
    check_range("tol", tol, 1e-12, 1, ends="[)")
    with using_threads(threads):
        graph = as_graph(graph)
        check_count("k", k, most=graph.n_nodes)
        if start is not None and not (
            np.ndim(start) == 2 and len(start) == graph.n_nodes and np.isfinite(start).all()
        ):
            raise InputError("start must be a finite matrix with a row for each node.")
        return leading_eigenpairs(graph.operator, k, tolerance=tol, rng=random_generator(seed), start=start)


def _ase(
    graph: Graph, dim: int, settings: AseSettings, raw: bool, rng: np.random.Generator
) -> tuple[Embedding, int]:
    choices = [Choice("linear", np.full(settings.steps, 1 / settings.steps))]

    def rows(operator: Operator, count: int) -> Floats:
        choices.append(choose_similarity(operator, count, settings, rng))
        return np.empty((operator.n_nodes, 0)) if raw else embed_rows(operator, count, choices[-1], rng)

    vectors, filled = embed_by_component(graph.operator, dim, rows, rng)
    if raw:
        filled = min(dim, graph.n_nodes)
        spectrum = Spectrum(*leading_eigenpairs(graph.operator, filled, tolerance=1e-4, rng=rng))
        vectors = np.pad(weighted_rows(spectrum, choices[-1].step_weights), ((0, 0), (0, dim - filled)))
    return Embedding(graph.ids, vectors, "ase", choices[-1].transform, choices[-1].step_weights), filled


def _spectral(graph: Graph, dim: int, rng: np.random.Generator) -> tuple[Embedding, int]:
    def rows(operator: Operator, count: int) -> Floats:
        spectrum = spectrum_of(operator, count, rng)
        return spectrum.vectors[:, : len(spectrum.values)]

    vectors, filled = embed_by_component(graph.operator, dim, rows, rng)
    return Embedding(graph.ids, vectors, "spectral"), filled


def _ase_settings(given: dict[str, Any], raw: bool) -> AseSettings:
    settings = replace(AseSettings(transform="linear" if raw else "auto"), **given)
    check_choice("transform", settings.transform, ["linear"] if raw else TRANSFORMS)
    check_count("steps", settings.steps, most=100)
    check_count("sample_size", settings.sample_size)
    check_count("splits", 1 if settings.splits is None else settings.splits, most=100)
    check_range("ridge", settings.ridge, 0, ends="[)")
    return settings


def _diffusion_map(graph: Graph, dim: int, time: float, rng: np.random.Generator) -> tuple[Embedding, int]:
    rows, found, values = diffusion_map(graph.operator, dim, time, rng)
    vectors = np.zeros((graph.n_nodes, dim))
    vectors[rows, : len(values)] = found
    if left := graph.n_nodes - len(rows):
        warn(
            f"Rows of zeros were given to {counted(left, 'node')} in components too small for a diffusion map."
        )
    return Embedding(graph.ids, vectors, "diffusion-map", eigenvalues=values), len(values)


def local_eigenvectors(
    graph: GraphLike,
    seeds: SeedsLike,
    *,
    kappa: float | Sequence[float] = 0.05,
    seed: int = 0,
    threads: int | None = None,
) -> Embedding:
    """The smoothest vectors that each keep a squared correlation with the seeds.

    They are orthonormal under D, and zero outside the seeds' components.

    Args:
        graph: A graph, in any of the forms that `classify` takes.
        seeds: An id, or several.
        kappa: The least squared correlation, for each vector. They may sum to at most 1, and a larger one gives a
            more local vector. One kappa gives the MOV vector.
        seed: The random seed.
        threads: The thread count; by default, all cores.

    Returns:
        The vectors.

    Examples:
        >>> graph = suffuse.example()[0]
        >>> suffuse.local_eigenvectors(graph, 42, kappa=[0.1, 0.1]).vectors.shape
        (1797, 2)
    """
    kappas = np.ravel(kappa).tolist()
    check_count("The number of kappas", len(kappas), most=_MOST_LOCAL)
    for each in kappas:
        check_range("kappa", each, 0, 1, ends="[]")
    if sum(kappas) > 1 + 1e-12:
        raise InputError(f"The kappas are infeasible: they sum to {sum(kappas):g}, and may sum to at most 1.")
    with using_threads(threads):
        graph = as_graph(graph)
        starts = np.unique(find_rows(graph.ids, seeds))
        if len(isolated := starts[graph.adjacency.degrees[starts] == 0]):
            raise InputError(
                f"The seed {show_some(graph.ids.take(isolated))} is in no edge, so it has no local vectors."
            )
        rows, found, gammas = locally_biased(graph.adjacency, starts, kappas, random_generator(seed))
        vectors = np.zeros((graph.n_nodes, len(kappas)))
        vectors[rows] = found
        return Embedding(
            graph.ids, vectors, "local", eigenvalues=roughness(graph.operator, vectors), gammas=gammas
        )


def _check_options(method: str, given: Iterable[str], bits: int | None) -> None:
    check_choice("method", method, _METHODS)
    for name in given:
        if name not in _METHODS[method].options:
            owner = next(each for each in _METHODS if name in _METHODS[each].options)
            raise InputError(f"`{name}` applies only to method {owner}.")
    if bits is not None:
        check_count("bits", bits, WORD, _MOST_DIMENSIONS)
        if bits % WORD:
            raise InputError(f"bits must be a multiple of {WORD}; got {bits}.")


def _local(graph: Graph, dim: int, seeds: SeedsLike, kappa: Any, seed: int) -> tuple[Embedding, int]:
    if seeds is None:
        raise InputError("Method local needs the nodes to centre on. Give `seeds`.")
    kappas = np.ravel(min(0.05, 0.5 / dim) if kappa is None else kappa)
    if len(kappas) not in (1, dim):
        raise InputError(f"Give one kappa, or one for each of the {dim} dimensions; got {len(kappas)}.")
    return local_eigenvectors(graph, seeds, kappa=np.resize(kappas, dim).tolist(), seed=seed), dim


def embed(
    graph: GraphLike,
    *,
    dim: int | None = None,
    method: str = "ase",
    transform: str | None = None,
    steps: int | None = None,
    sample_size: int | None = None,
    splits: int | None = None,
    ridge: float | None = None,
    raw: bool = False,
    time: float | None = None,
    seeds: SeedsLike | None = None,
    kappa: float | Sequence[float] | None = None,
    bits: int | None = None,
    seed: int = 0,
    threads: int | None = None,
) -> Embedding:
    """A vector for each node, ready for scikit-learn.

    Args:
        graph: A graph, in any of the forms that `classify` takes.
        dim: The dimensions: 100; for a diffusion map 10, and for local 4.
        method: "ase" lets held-out edges weigh the walk lengths; "spectral" gives the plain eigenvectors, in rows
            of one length; "diffusion-map" gives those of the lazy walk; and "local" gives `local_eigenvectors`.
        transform: ase's similarity, "linear" or "log". By default, held-out edges choose.
        steps: ase's longest walk (10).
        sample_size: How many edges ase holds out (1,000).
        splits: How many times it does so.
        ridge: Evens out ase's step weights (0.01).
        raw: Give ase's rows as in its paper, unscaled.
        time: A diffusion map's vectors are scaled by their eigenvalues to this power (0).
        seeds: The ids that local is centred on.
        kappa: local's squared correlation with the seeds: one for all dimensions, or one for each.
        bits: Add binary codes of this length, a multiple of 64.
        seed: The random seed.
        threads: The thread count; by default, all cores.

    Returns:
        The vectors.

    Examples:
        >>> graph = suffuse.example()[0]
        >>> suffuse.embed(graph, dim=16).vectors.shape
        (1797, 16)
    """
    options: dict[str, Any] = {
        "transform": transform,
        "steps": steps,
        "sample_size": sample_size,
        "splits": splits,
        "ridge": ridge,
    }
    others = {"raw": raw or None, "time": time, "seeds": seeds, "kappa": kappa}
    given = {name: value for name, value in options.items() if value is not None}
    _check_options(method, [*given, *(name for name in others if others[name] is not None)], bits)
    if dim is None:
        dim = _METHODS[method].dim if kappa is None or np.ndim(kappa) == 0 else int(np.size(kappa))
    check_count("dim", dim, most=_MOST_DIMENSIONS)
    check_range("time", time := time or 0, 0, ends="[)")
    settings, rng = _ase_settings(given, raw), random_generator(seed)
    with using_threads(threads):
        graph = as_graph(graph)
        require_memory(
            30 * graph.n_nodes * dim, f"Embedding {counted(graph.n_nodes, 'node')} in {dim} dimensions"
        )
        embedding, filled = {
            "ase": lambda: _ase(graph, dim, settings, raw, rng),
            "spectral": lambda: _spectral(graph, dim, rng),
            "diffusion-map": lambda: _diffusion_map(graph, dim, time, rng),
            "local": lambda: _local(graph, dim, seeds, kappa, seed),
        }[method]()
        if filled < dim:
            warn(f"The graph fills only {filled} of the {dim} dimensions; the rest are padded with zeros.")
        return (
            embedding
            if bits is None
            else replace(embedding, projection=fit_projection(embedding.vectors, bits, rng))
        )
