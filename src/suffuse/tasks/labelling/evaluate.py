"""Held-out comparisons of methods and of walk lengths, by the literature's protocol."""

from collections.abc import Iterable, Mapping, Sequence
from dataclasses import replace
from itertools import product
from typing import Any

import numpy as np
import polars as pl

from suffuse.assess.answers import PREDICTED
from suffuse.assess.diagnostics import step_accuracies, step_bound
from suffuse.assess.prediction import Prediction
from suffuse.dataset.building import build_dataset
from suffuse.dataset.classes import Classes
from suffuse.dataset.graphs import as_graph, refuse_partitioned
from suffuse.dataset.inputs import Inputs
from suffuse.engine.arrays import Mask, nonzero_rows, random_generator, row_shares
from suffuse.engine.threads import using_threads
from suffuse.errors import InputError, check_count, check_range
from suffuse.graph.ids import Ids
from suffuse.learn.folds import Folds
from suffuse.learn.methods.adadif import AdaDif
from suffuse.learn.methods.method import describe
from suffuse.learn.metrics import ClassFigures, f1_scores, top_classes
from suffuse.learn.settings import Settings, method_named
from suffuse.progress import note, track
from suffuse.read.columns import Column
from suffuse.read.files import File, given
from suffuse.read.nodes.label_table import LabelChoices
from suffuse.typing import AttributesLike, GraphLike, LabelsLike, MarksLike, TextModelLike

CLASS_FIGURES = ("precision", "recall", "auc", "average_precision")


def _draw_per_class(labelled: Classes, count: int, rng: np.random.Generator) -> Mask:
    """`count` rows of each class, or all of a class that has fewer."""
    drawn = np.zeros(len(labelled), bool)
    for members in labelled.indicator.T:
        drawn[rng.permutation(np.flatnonzero(members))[:count]] = True
    return drawn


def training_masks(
    labelled: Classes,
    folds: int | None,
    per_class: int | None,
    fraction: float | None,
    trials: int | None,
    seed: int,
) -> list[Mask]:
    """Five folds unless told otherwise; random draws are repeated ten times, and folds once."""
    if sum(option is not None for option in (folds, per_class, fraction)) > 1:
        raise InputError("Give just one of `folds`, `per_class` and `fraction`.")
    if trials is not None:
        check_count("trials", trials, most=10_000)
    rng = random_generator(seed)
    if per_class is not None:
        check_count("per_class", per_class)
        masks = [_draw_per_class(labelled, per_class, rng) for _ in range(trials or 10)]
    elif fraction is not None:
        check_range("fraction", fraction, 0, 1)
        size = max(1, round(fraction * len(labelled)))
        masks = [rng.permutation(len(labelled)) < size for _ in range(trials or 10)]
    else:
        check_count("folds", 5 if folds is None else folds, least=2)
        count = min(folds or 5, len(labelled))
        masks = [~held for _ in range(trials or 1) for held in Folds.deal(labelled.strata, count, rng)]
    if any(mask.all() or not mask.any() for mask in masks):
        raise InputError(
            f"With {len(labelled)} labelled nodes, this split leaves none to test or none to learn from."
        )
    return masks


def _class_figures(prediction: Prediction, test: Classes, predicted: Mask) -> dict[str, float]:
    """Overall, and then by class number."""
    found = ClassFigures.of(
        row_shares(prediction.deciding_scores(test.rows)), predicted, test.indicator, np.ones(len(test))
    )
    figures = {name: found.overall(getattr(found, name)) for name in CLASS_FIGURES}
    return figures | {
        f"{name} {at}": value for name in CLASS_FIGURES for at, value in enumerate(getattr(found, name))
    }


def assess(prediction: Prediction, test: Classes) -> dict[str, float]:
    """F1 over the test rows that get an answer, each told how many labels it has; NaN if none does.

    With several labels a node, the `own` figures let the model choose that number.
    """
    answered = prediction.origins[test.rows] >= 0
    own = np.zeros(test.indicator.shape, bool)
    if test.multi_label or prediction.min_confidence:
        predictions = prediction.answers(test.rows)
        made = predictions.statuses == PREDICTED
        own[np.searchsorted(test.rows, predictions.rows[made]), predictions.classes[made]] = True
        answered = nonzero_rows(own)
    truth = test.indicator[answered]
    ranked = top_classes(prediction.deciding_scores(test.rows[answered]), truth.sum(axis=1))
    figures = dict(zip(("micro_f1", "macro_f1"), f1_scores(ranked, truth), strict=True))
    if test.multi_label:
        figures |= dict(zip(("own_micro_f1", "own_macro_f1"), f1_scores(own[answered], truth), strict=True))
    figures |= _class_figures(prediction, test.take(answered), ranked)
    if not answered.any():
        figures = dict.fromkeys(figures, np.nan)
    return figures | {"abstained": float(1 - answered.mean())}


def _listed(values: Any) -> list[Any]:
    if values is None:
        return []
    return list(values) if isinstance(values, Iterable) and not isinstance(values, str) else [values]


def _all_settings(methods: list[str], parameters: Mapping[str, Any], shared: Settings) -> list[Settings]:
    """Each method with every combination of the values of the parameters that it takes."""
    if not (kinds := [method_named(name) for name in methods]):
        raise InputError("Give at least one method.")
    grid = {name: _listed(values) for name, values in parameters.items() if _listed(values)}
    for name in grid:
        if not any(name in kind.parameter_names() for kind in kinds):
            raise InputError(
                f"`{name}` applies to none of the methods {', '.join(methods)}. Add one with `method`."
            )
    found = []
    for kind in kinds:
        own = {name: grid[name] for name in kind.parameter_names() if name in grid}
        for values in product(*own.values()):
            found.append(replace(shared, kind=kind, given=dict(zip(own, values, strict=True))))
    return found


def _by_class(means: pl.DataFrame, names: list[str], classes: Ids) -> pl.DataFrame:
    runs, codes = np.divmod(np.arange(len(means) * len(classes)), len(classes))
    figures = (
        pl.Series(
            name,
            means.select(f"{name} {at}" for at in range(len(classes))).to_numpy().ravel(),
            nan_to_null=True,
        )
        for name in CLASS_FIGURES
    )
    return means.select(names)[runs].with_columns(classes.take(codes).alias("label"), *figures)


def evaluate(
    graph: GraphLike | None,
    labels: LabelsLike,
    *,
    attributes: AttributesLike | None = None,
    label_column: Column | None = None,
    label_format: str | None = None,
    label_split: str | None = None,
    unlabelled: MarksLike = None,
    label_time: Column | None = None,
    method: str | Sequence[str] = ("auto", "adadif", "ppr", "heat", "harmonic"),
    steps: int | Sequence[int] | None = None,
    smoothness: float | Sequence[float] | None = None,
    mode: str | Sequence[str] | None = None,
    ridge: float | Sequence[float] | None = None,
    quantile: float | Sequence[float] | None = None,
    tau: float | Sequence[float] | None = None,
    damping: float | Sequence[float] | None = None,
    time: float | Sequence[float] | None = None,
    rounding: str | Sequence[str] | None = None,
    balanced: bool = False,
    quick: bool = False,
    tune: bool = False,
    drop_suspects: bool = False,
    min_confidence: float = 0.0,
    by_class: bool = False,
    folds: int | None = None,
    per_class: int | None = None,
    fraction: float | None = None,
    trials: int | None = None,
    text_model: TextModelLike = None,
    seed: int = 0,
    threads: int | None = None,
) -> pl.DataFrame:
    """Compare methods and parameter values on the same held-out labels.

    F1 is over the nodes that get an answer, and `abstained` is the share of the others. With several labels a node,
    each is told how many it has, but not for the `own_` columns.

    Args:
        graph: A graph, in any of the forms that `classify` takes.
        labels: A mapping from node to a label or a list of labels, a frame of nodes and labels, or a path.
        attributes: Tables or a matrix about the nodes, as `classify` takes them.
        label_column: The column of `labels` that holds them. It is never used as an attribute.
        label_format: "pairs", "lists" or "indicators", as in `classify`.
        label_split: A mark, such as ";", that splits a cell into several labels.
        unlabelled: A label that means no label, or a list of them.
        label_time: False ignores the dates of the labels. Beside edges with times, they are otherwise refused.
        method: One of `classify`'s methods, or several. Each gets those of the next nine parameters that it takes.
        steps: A value, or several to try.
        smoothness: A value, or several to try.
        mode: A value, or several to try.
        ridge: A value, or several to try.
        quantile: A value, or several to try.
        tau: A value, or several to try.
        damping: A value, or several to try.
        time: A value, or several to try.
        rounding: A value, or several to try.
        balanced: With auto, favour rare classes.
        quick: With auto, use only short walks and the attributes: the least work that is still good.
        tune: Pick the smoothness, mode, damping or time, unless given, by cross-validation.
        drop_suspects: Do not learn from the labels that `audit` calls suspect. Their nodes keep them.
        min_confidence: A node with a lower confidence gets no label.
        by_class: Give precision, recall, AUC and average precision for each class.
        folds: Cross-validate with this many folds (5).
        per_class: Or learn from this many labels of each class, and test the rest.
        fraction: Or learn from this share of the labelled nodes.
        trials: How often to repeat the split: 10 draws, or the folds once.
        text_model: The sentence encoder, as in `classify`.
        seed: The random seed.
        threads: The thread count; by default, all cores.

    Returns:
        A row for each combination; with `attributes`, also one for the graph alone.

    Examples:
        >>> graph, labels, _ = suffuse.example()
        >>> suffuse.evaluate(graph, labels, method="ppr", damping=[0.85, 0.98])["parameters"].to_list()
        ['damping=0.85', 'damping=0.98']
    """
    choices = LabelChoices(
        label_column=label_column,
        unlabelled=unlabelled,
        label_split=label_split,
        label_format=label_format,
        label_time=label_time,
    )
    inputs = Inputs(graph, labels, attributes, choices, text_model=text_model, seed=seed, timeless="evaluate")
    parameters = given(
        {
            "steps": steps,
            "smoothness": smoothness,
            "mode": mode,
            "ridge": ridge,
            "damping": damping,
            "time": time,
            "balanced": balanced,
            "quick": quick,
            "quantile": quantile,
            "rounding": rounding,
            "tau": tau,
        }
    )
    refuse_partitioned(graph)
    all_settings = _all_settings(
        _listed(method),
        parameters,
        Settings(tune=tune, drop_suspects=drop_suspects, min_confidence=min_confidence, threads=threads),
    )
    if attributes is not None and not any(each.reads_attributes for each in all_settings):
        all_settings[0].check_for_attributes()
    with using_threads(threads):
        longest = max(all_settings, key=lambda each: (each.given.get("steps", 0), each.reads_attributes))
        whole = build_dataset(inputs, longest)
        bare = replace(whole, nodes=None, events=None, cache={})
        is_described = whole.nodes is not None or (
            whole.events is not None and whole.events.schema.is_summarised
        )
        jobs = [(each, whole) for each in all_settings if each.reads_attributes and is_described]
        jobs += [(each, bare if is_described else whole) for each in all_settings]
        records = []
        for (index, (settings, data)), mask in track(
            list(
                product(
                    enumerate(jobs), training_masks(whole.labelled, folds, per_class, fraction, trials, seed)
                )
            ),
            "Evaluating",
        ):
            prediction = Prediction.fitted(data.take(mask), settings)
            described = (
                f"{describe(settings.given)} tuned".strip()
                if tune
                else describe(prediction.method.parameters)
            )
            names: dict[str, Any] = {
                "index": index,
                "method": settings.method_name,
                "parameters": described or None,
            }
            if attributes is not None or is_described:
                names["attributes"] = is_described and data is whole
            records.append(names | assess(prediction, whole.labelled.take(~mask)))
    trials_frame = pl.DataFrame(records, schema_overrides={"parameters": pl.String}).fill_nan(None)
    means = trials_frame.group_by(list(names), maintain_order=True).agg(
        pl.col(pl.Float64).mean().round(6), micro_f1_std=pl.col("micro_f1").std().round(6)
    )
    if by_class:
        return _by_class(means, [name for name in names if name != "index"], whole.labels.classes)
    return means.select(pl.exclude("index", r"^.* \d+$", *CLASS_FIGURES), *CLASS_FIGURES)


def signature(
    graph: GraphLike,
    labels: LabelsLike,
    *,
    label_column: Column | None = None,
    label_format: str | None = None,
    label_split: str | None = None,
    unlabelled: MarksLike = None,
    label_time: Column | None = None,
    steps: int = 20,
    folds: int | None = None,
    per_class: int | None = None,
    fraction: float | None = None,
    trials: int | None = None,
    seed: int = 0,
    threads: int | None = None,
) -> pl.DataFrame:
    """The graph's signature: the held-out micro-F1 of each single walk length.

    Args:
        graph: A graph, in any of the forms that `classify` takes.
        labels: A mapping from node to a label or a list of labels, a frame of nodes and labels, or a path.
        label_column: As in `evaluate`.
        label_format: As in `evaluate`.
        label_split: As in `evaluate`.
        unlabelled: As in `evaluate`.
        label_time: False ignores the dates of the labels. Beside edges with times, they are otherwise refused.
        steps: The longest walk.
        folds: Cross-validate with this many folds (5).
        per_class: Or learn from this many labels of each class, and test the rest.
        fraction: Or learn from this share of the labelled nodes.
        trials: How often to repeat the split: 10 draws, or the folds once.
        seed: The random seed.
        threads: The thread count; by default, all cores.

    Returns:
        step, micro_f1.

    Examples:
        >>> graph, labels, _ = suffuse.example()
        >>> suffuse.signature(graph, labels, steps=3)["step"].to_list()
        [1, 2, 3]
    """
    choices = LabelChoices(
        label_column=label_column,
        unlabelled=unlabelled,
        label_split=label_split,
        label_format=label_format,
        label_time=label_time,
    )
    inputs = Inputs(graph, labels, None, choices, seed=seed, timeless="A signature")
    refuse_partitioned(graph)
    with using_threads(threads):
        data = build_dataset(inputs, Settings(AdaDif, {"steps": steps})).linked()
        masks = training_masks(data.labelled, folds, per_class, fraction, trials, seed)
        accuracies = [
            step_accuracies(data.walk, data.labelled.take(mask), data.labelled.take(~mask), steps)
            for mask in masks
        ]
        if isinstance(graph, File):
            bound = step_bound(data.operator.adjacency, data.labelled, 1e-3)
            note(f"Bound on a useful walk's length (gamma 0.001): {bound:.0f}")
    return pl.DataFrame({"step": np.arange(1, steps + 1), "micro_f1": np.mean(accuracies, axis=0).round(6)})


def walk_length_bound(graph: GraphLike, labels: LabelsLike, *, gamma: float = 1e-3) -> float:
    """The walk length past which further steps change little.

    Args:
        graph: A graph, in any of the forms that `classify` takes.
        labels: A mapping from node to a label or a list of labels, a frame of nodes and labels, or a path.
        gamma: The most that one more step may move two classes' difference, in the 2-norm.

    Returns:
        The length. It is infinite on a disconnected or bipartite graph.

    Examples:
        >>> import numpy
        >>> path = numpy.array([[0, 1], [1, 2], [2, 3]])
        >>> suffuse.walk_length_bound(path, {0: "a", 3: "b"})
        inf
    """
    check_range("gamma", gamma, 0)
    data = build_dataset(Inputs(graph=as_graph(graph), labels=labels), Settings(AdaDif))
    return step_bound(data.operator.adjacency, data.labelled, gamma)
