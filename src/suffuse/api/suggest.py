"""`suggest`, and its result."""

from contextlib import suppress
from typing import Any

import numpy as np
import polars as pl

from suffuse.api.describing import describe_nodes
from suffuse.api.inputs import as_graph
from suffuse.api.problem import pose
from suffuse.assess.local_run import LocalRun
from suffuse.assess.suggestion import Suggester
from suffuse.engine.arrays import Ints, run_starts
from suffuse.engine.runtime.memory import limit_of, using_memory
from suffuse.engine.runtime.threads import using_threads
from suffuse.errors import check_count, counted, warn
from suffuse.graph.graph import Graph
from suffuse.io.label_table import LabelChoices, NoLabelsError
from suffuse.learn.recipe import Recipe, method_named
from suffuse.tables.columns import Column
from suffuse.tables.ids import Ids
from suffuse.typing import AttributesLike, GraphLike, LabelsLike, MarksLike, OnlyLike


class Suggestions:
    """The nodes most worth labelling next, most useful first. `suggest` makes it.

    Examples:
        >>> graph, labels, _ = suffuse.example()
        >>> suffuse.suggest(graph, labels, top=5)
        Suggestions(5 nodes)
    """

    def __init__(self, frame: pl.DataFrame) -> None:
        self._frame = frame

    @property
    def nodes(self) -> list[Any]:
        """The suggested nodes' ids."""
        return self._frame["node"].to_list()

    def to_frame(self) -> pl.DataFrame:
        """node, rank, label, confidence. The last two are today's guess, and null where there is none."""
        return self._frame.clone()

    def __repr__(self) -> str:
        return f"Suggestions({counted(len(self._frame), 'node')})"


def _guesses(run: LocalRun, classes: Ids, rows: Ints) -> dict[str, pl.Series]:
    made = run.predict(rows)
    best = run_starts(made.rows)
    return {
        "label": classes.take_or_null(made.classes[best]),
        "confidence": pl.Series(made.confidence[best].round(6), nan_to_null=True),
    }


def _suggestions(graph: Graph, rows: Ints, top: int, guesses: dict[str, pl.Series]) -> Suggestions:
    if len(rows) < top:
        warn(f"The graph has only {counted(len(rows), 'unlabelled node')} to suggest.")
    return Suggestions(
        pl.DataFrame({"node": graph.ids.take(rows), "rank": np.arange(1, len(rows) + 1), **guesses})
    )


def suggest(
    graph: GraphLike,
    labels: LabelsLike | None = None,
    top: int = 20,
    *,
    attributes: AttributesLike | None = None,
    label_column: Column | None = None,
    label_format: str | None = None,
    label_split: str | None = None,
    unlabelled: MarksLike = None,
    only: OnlyLike | None = None,
    quick: bool = False,
    seed: int = 0,
    threads: int | None = None,
    memory: int | str | None = None,
) -> Suggestions:
    """Pick a diverse batch of the nodes most worth labelling next.

    Args:
        graph: A `Graph`, a path, a frame or an array of edges, a matrix, or a NetworkX, igraph or PyTorch Geometric
            graph.
        labels: The labels so far, as `classify` takes them; None or an empty mapping if there are none.
        top: The size of the batch.
        attributes: A path or a frame with a column of ids, the result of `read_attributes`, a NetworkX graph, or a
            matrix with rows in the order of `graph.nodes`.
        label_column: The column of `labels` that holds them. It is never used as an attribute.
        label_format: "pairs", a row for each label; "lists", a row of a node's labels; or "indicators", a 0/1
            column for each class.
        label_split: A mark, such as ";", that splits a cell into several labels.
        unlabelled: A label that means no label, or a list of them.
        only: The nodes that matter, as ids, a path or a frame. The others are walked through, and not reported.
        quick: Use only short walks and the attributes: the least work that is still good.
        seed: The random seed.
        threads: The thread count; by default, all cores.
        memory: A limit for the whole process, such as "6GB".

    Returns:
        The nodes, with today's guess for each.

    Examples:
        >>> graph, labels, _ = suffuse.example()
        >>> suffuse.suggest(graph, labels, top=5).to_frame().columns
        ['node', 'rank', 'label', 'confidence']
    """
    check_count("top", top)
    check_count("seed", seed, least=0)
    with using_threads(threads), using_memory(limit_of(memory)):
        graph = as_graph(graph)
        is_empty = (hasattr(labels, "shape") or isinstance(labels, dict)) and not len(labels)  # type: ignore[arg-type]
        choices, problem = LabelChoices(label_column, unlabelled, label_split, label_format), None
        recipe = Recipe(method_named("auto"), {"quick": True} if quick else {})
        if not is_empty and (labels is not None or (label_column is not None and attributes is not None)):
            with suppress(NoLabelsError):
                problem = pose(graph, labels, attributes, choices, recipe, seed, only=only)
        if problem is None:
            described = describe_nodes(
                graph, attributes, [label_column] if isinstance(label_column, str) else []
            ).limited_to(only)
            rows = Suggester(described.unlabelled(seed), None, top).rows()
            kinds = {"label": pl.String, "confidence": pl.Float64}
            blanks = {name: pl.Series([None] * len(rows), dtype=kind) for name, kind in kinds.items()}
            return _suggestions(described.graph, rows, top, blanks)
        run = LocalRun.fitted(problem.data, recipe)
        rows = Suggester(run.data.with_target(problem.data.target), run, top).rows()
        return _suggestions(problem.graph, rows, top, _guesses(run, problem.labels.classes, rows))
