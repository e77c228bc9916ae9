"""`embed` and `eigenpairs`."""

from dataclasses import replace
from typing import Any

import numpy as np

from suffuse.api.embeddings import Embedding
from suffuse.api.inputs import as_graph, random_generator
from suffuse.embedding.ase import TRANSFORMS, AseSettings, Choice, choose_similarity, embed_rows, spectrum_of
from suffuse.embedding.codes import WORD, fit_projection
from suffuse.embedding.components import embed_by_component
from suffuse.embedding.spectral import weighted_rows
from suffuse.engine.arrays import Floats
from suffuse.engine.eigen import Spectrum, leading_eigenpairs
from suffuse.engine.memory import require_memory
from suffuse.engine.operator import Operator
from suffuse.engine.threads import using_threads
from suffuse.errors import InputError, check_choice, check_count, check_range, counted, warn
from suffuse.graph.graph import Graph

_MOST_DIMENSIONS = 4096


def eigenpairs(
    graph: Any,
    k: int,
    *,
    tol: float = 1e-3,
    start: Floats | None = None,
    seed: int = 0,
    threads: int | None = None,
) -> tuple[Floats, Floats]:
    """The `k` largest eigenvalues of D^-1/2 A D^-1/2, trivial ones included, and their vectors as columns.

    Each residual's length is at most `tol`, and smaller where the eigenvalues crowd near 1; if not, a warning
    says so. `start` takes the vectors of a similar graph on the same nodes, as a warm start.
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
    check_count("sample-size", settings.sample_size)
    check_count("splits", 1 if settings.splits is None else settings.splits, most=100)
    check_range("ridge", settings.ridge, 0, ends="[)")
    return settings


def embed(
    graph: Any,
    *,
    dim: int = 100,
    method: str = "ase",
    transform: str | None = None,
    steps: int | None = None,
    sample_size: int | None = None,
    splits: int | None = None,
    ridge: float | None = None,
    raw: bool = False,
    bits: int | None = None,
    seed: int = 0,
    threads: int | None = None,
) -> Embedding:
    """A vector for each node, ready for scikit-learn.

    "ase" holds out `sample_size` (1,000) edges, `splits` times, and lets them weigh walks of up to `steps` (10)
    steps under a `ridge` (0.01), and choose the `transform`: "linear" or "log". `raw` gives the paper's own
    unscaled rows. "spectral" is the plain eigenvectors. `bits`, a multiple of 64, adds binary codes.
    """
    check_choice("method", method, ("ase", "spectral"))
    check_count("dim", dim, most=_MOST_DIMENSIONS)
    options: dict[str, Any] = {
        "transform": transform,
        "steps": steps,
        "sample_size": sample_size,
        "splits": splits,
        "ridge": ridge,
    }
    given = {name: value for name, value in options.items() if value is not None}
    if method != "ase" and (given or raw):
        raise InputError(f"{next(iter(given), 'raw')} applies only to method ase.")
    settings, rng = _ase_settings(given, raw), random_generator(seed)
    if bits is not None:
        check_count("bits", bits, WORD, _MOST_DIMENSIONS)
        if bits % WORD:
            raise InputError(f"bits must be a multiple of {WORD}; got {bits}.")
    with using_threads(threads):
        graph = as_graph(graph)
        require_memory(
            30 * graph.n_nodes * dim, f"Embedding {counted(graph.n_nodes, 'node')} in {dim} dimensions"
        )
        embedding, filled = (
            _ase(graph, dim, settings, raw, rng) if method == "ase" else _spectral(graph, dim, rng)
        )
        if filled < dim:
            warn(f"The graph fills only {filled} of the {dim} dimensions; the rest are padded with zeros.")
        return (
            embedding
            if bits is None
            else replace(embedding, projection=fit_projection(embedding.vectors, bits, rng))
        )
