"""Held-out comparisons of methods and of walk lengths."""

from collections.abc import Iterable, Sequence
from itertools import product
from typing import Any

import numpy as np
import polars as pl

from suffuse.api.classifying import labelled_rows
from suffuse.api.inputs import as_graph, as_labels
from suffuse.classification.assessment import assess, training_masks
from suffuse.classification.model import LocalModel
from suffuse.classification.settings import Settings, parameters_of
from suffuse.classification.walk_length import step_accuracies, step_bound
from suffuse.engine.threads import using_threads
from suffuse.errors import InputError, check_count, check_range
from suffuse.progress import track


def _listed(values: Any) -> list[Any]:
    return (
        []
        if values is None
        else list(values)
        if isinstance(values, Iterable) and not isinstance(values, str)
        else [values]
    )


def _candidates(methods: list[str], grid: dict[str, list[Any]]) -> list[Settings]:
    """Each method with every combination of the values of the parameters that it takes."""
    if not methods:
        raise InputError("Give at least one method.")
    grid = {name: values for name, values in grid.items() if values}
    for name in grid:
        if not any(name in parameters_of(method) for method in methods):
            raise InputError(
                f"{name} applies to none of the methods {', '.join(methods)}. Add one with --method."
            )
    candidates = []
    for method in methods:
        own = {name: values for name, values in grid.items() if name in parameters_of(method)}
        candidates += [
            Settings(method, **dict(zip(own, values, strict=True))) for values in product(*own.values())
        ]
    return candidates


def evaluate(
    graph: Any,
    labels: Any,
    *,
    method: str | Sequence[str] = ("auto", "adadif", "ppr", "heat", "harmonic"),
    steps: int | Sequence[int] | None = None,
    smoothness: float | Sequence[float] | None = None,
    mode: str | Sequence[str] | None = None,
    damping: float | Sequence[float] | None = None,
    time: float | Sequence[float] | None = None,
    rounding: str | Sequence[str] | None = None,
    balanced: bool = False,
    tune: bool = False,
    drop_suspects: bool = False,
    min_confidence: float = 0.0,
    folds: int | None = None,
    per_class: int | None = None,
    fraction: float | None = None,
    trials: int | None = None,
    seed: int = 0,
    threads: int | None = None,
) -> pl.DataFrame:
    """Compare methods and parameter values on the same held-out labels: a row for each combination.

    Five folds by default; or `trials` draws of `per_class` labels a class, or of a `fraction` of the labelled
    nodes, with the rest held out. F1 is over the nodes that get an answer, and `abstained` is the share of
    the others. With several labels a node, each is told how many it has, but not for the `own_` columns.
    """
    grid: dict[str, Any] = {
        "steps": steps,
        "smoothness": smoothness,
        "mode": mode,
        "damping": damping,
        "time": time,
    }
    grid |= {"rounding": rounding, "balanced": balanced or None}
    candidates = _candidates(_listed(method), {name: _listed(values) for name, values in grid.items()})
    check_range("min-confidence", min_confidence, 0, 1, ends="[]")
    check_count("seed", seed, least=0)
    with using_threads(threads):
        graph = as_graph(graph)
        labelled = labelled_rows(
            graph, as_labels(labels, graph), max(candidates, key=lambda each: each.steps or 0)
        )
        masks = training_masks(
            labelled, folds=folds, per_class=per_class, fraction=fraction, trials=trials, seed=seed
        )
        records = []
        for (index, settings), mask in track(list(product(enumerate(candidates), masks)), "Evaluating"):
            model = LocalModel(
                graph.operator,
                labelled.take(mask),
                settings,
                tune=tune,
                drop_suspects=drop_suspects,
                seed=seed,
            )
            described = f"{settings.describe()} tuned".strip() if tune else model.settings.describe()
            names = {"index": index, "method": settings.method, "parameters": described or None}
            records.append(names | assess(model, labelled.take(~mask), min_confidence))
    trials_frame = pl.DataFrame(records, schema_overrides={"parameters": pl.String}).fill_nan(None)
    means = trials_frame.group_by("index", "method", "parameters", maintain_order=True).agg(
        pl.col(pl.Float64).mean().round(6), micro_f1_std=pl.col("micro_f1").std().round(6)
    )
    return means.drop("index")


def signature(
    graph: Any,
    labels: Any,
    *,
    steps: int = 20,
    folds: int | None = None,
    per_class: int | None = None,
    fraction: float | None = None,
    trials: int | None = None,
    seed: int = 0,
    threads: int | None = None,
) -> pl.DataFrame:
    """The graph's signature: the held-out micro-F1 of each single walk length. Splits are as in `evaluate`."""
    settings = Settings("adadif", steps)
    check_count("seed", seed, least=0)
    with using_threads(threads):
        graph = as_graph(graph)
        labelled = labelled_rows(graph, as_labels(labels, graph), settings)
        labelled = labelled.take(graph.adjacency.degrees[labelled.rows] > 0)
        masks = training_masks(
            labelled, folds=folds, per_class=per_class, fraction=fraction, trials=trials, seed=seed
        )
        accuracies = [
            step_accuracies(graph.operator, labelled.take(mask), labelled.take(~mask), steps)
            for mask in masks
        ]
    return pl.DataFrame({"step": np.arange(1, steps + 1), "micro_f1": np.mean(accuracies, axis=0).round(6)})


def walk_length_bound(graph: Any, labels: Any, *, gamma: float = 1e-3) -> float:
    """The walk length past which one more step moves no two classes' difference by over `gamma` in the 2-norm.

    It is infinite on a disconnected or bipartite graph.
    """
    check_range("gamma", gamma, 0)
    graph = as_graph(graph)
    return step_bound(
        graph.adjacency, labelled_rows(graph, as_labels(labels, graph), Settings("adadif")), gamma
    )
