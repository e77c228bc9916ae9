"""`links` and `evaluate_links`."""

from typing import Any

import numpy as np
import polars as pl

from suffuse.dataset.graphs import as_graph
from suffuse.engine.adjacency import Adjacency
from suffuse.engine.arrays import Ints, random_generator
from suffuse.engine.threads import using_threads
from suffuse.errors import InputError, check_count, check_range, warn
from suffuse.graph.graph import Graph
from suffuse.graph.spelling import find_rows
from suffuse.learn.metrics import area_under_roc
from suffuse.read.files import STDIO, File, PathLike, is_path, overridden
from suffuse.read.formats.containers import open_table
from suffuse.read.formats.layout import TextOptions
from suffuse.read.roles.ends import EdgeColumns, pairs_of_table
from suffuse.read.roles.headers import edge_kind
from suffuse.read.table import Frame, is_frame, table_of_frame
from suffuse.tasks.vectors.ase import hold_out_edges, split_at
from suffuse.tasks.vectors.link_model import LinkModel
from suffuse.typing import GraphLike, NodesLike, PairsLike

_MOST_TESTED_EDGES = 20_000  # An AUC is then good to three digits, and the graph keeps more edges.


def _pair_frame(pairs: Any, time: str | None = None) -> pl.DataFrame:
    if is_path(pairs):
        with open_table(pairs, TextOptions(), edge_kind()) as table:
            return pairs_of_table(table, EdgeColumns(), time)
    if not is_frame(pairs):
        try:
            pairs = pl.DataFrame([tuple(pair) for pair in pairs], ["source", "target"], orient="row")
        except (TypeError, pl.exceptions.PolarsError) as error:
            raise InputError("pairs must be a path, a frame, or pairs of ids.") from error
    return pairs_of_table(table_of_frame(pairs, "The frame of pairs"), EdgeColumns(), time)


def _with_own_times(edges: File) -> tuple[File, pl.DataFrame]:
    """The file, with options under which its times are not taken for weights; and those times."""
    options = dict(edges.options)
    time, ends = options.pop("time"), overridden(EdgeColumns(), options)
    if str(edges) == STDIO:
        raise InputError("`time` needs a file, not stdin.")
    with open_table(
        edges,
        overridden(TextOptions(), options),
        edge_kind(ends.source, ends.target, time),
        options.get("format"),
    ) as table:
        if table.header is None and ends.weight is None and table.locate(time, "time") == 2:
            options["unweighted"] = True
        return File(edges, **options), pairs_of_table(table, ends, time)


def _rows_of(graph: Graph, frame: pl.DataFrame) -> Ints:
    return np.stack([find_rows(graph.ids, frame[name], "node") for name in ("source", "target")])


def _fit(adjacency: Adjacency, dim: int, rng: np.random.Generator) -> LinkModel:
    check_count("dim", dim, most=4096)
    if not len(adjacency.indices):
        raise InputError("The graph has no edges to learn from.")
    if not (model := LinkModel(adjacency, dim, rng)).fitted:
        warn(
            "The graph has too few edges to hold some out, so link scores use fixed weights and are no chances."
        )
    return model


def links(
    graph: GraphLike,
    sources: NodesLike | None = None,
    *,
    pairs: PairsLike | None = None,
    top: int = 10,
    dim: int = 100,
    seed: int = 0,
    threads: int | None = None,
) -> pl.DataFrame:
    """The likeliest missing edges.

    Args:
        graph: A graph, in any of the forms that `classify` takes.
        sources: The nodes whose edges to find; by default, all.
        pairs: A path, a frame or a list of pairs, to score instead, in their order.
        top: How many to find for each node.
        dim: The dimensions of the embedding behind the scores.
        seed: The random seed.
        threads: The thread count; by default, all cores.

    Returns:
        source, target, score, best first. A score is the chance of an edge, were edges and other pairs equally
        common.

    Examples:
        >>> graph = suffuse.example()[0]
        >>> suffuse.links(graph, 42, top=3, dim=16).shape
        (3, 3)
    """
    if pairs is not None and sources is not None:
        raise InputError("Give nodes to find links for, or pairs to score, but not both.")
    check_count("top", top)
    with using_threads(threads):
        graph = as_graph(graph)
        if pairs is not None:
            rows = _rows_of(graph, _pair_frame(pairs))
            scores = _fit(graph.adjacency, dim, random_generator(seed)).score(rows)
        else:
            starts = (
                np.arange(graph.n_nodes)
                if sources is None
                else np.unique(find_rows(graph.ids, sources, "node"))
            )
            rows, scores = _fit(graph.adjacency, dim, random_generator(seed)).best_missing(starts, top)
    return pl.DataFrame(
        {"source": graph.ids.take(rows[0]), "target": graph.ids.take(rows[1]), "score": scores}
    )


def _newest_edges(graph: Graph, times: pl.DataFrame, held_out: float) -> Ints:
    """An edge is as old as its first row, and edges of one moment stay on one side."""
    ends = np.sort(_rows_of(graph, times), axis=0)
    order = np.argsort(times["time"].to_numpy(), kind="stable")
    firsts = order[np.sort(np.unique((ends[0] * graph.n_nodes + ends[1])[order], return_index=True)[1])]
    firsts = firsts[graph.adjacency.has_edges(*ends[:, firsts])]
    moments = times["time"].to_numpy()[firsts]
    return ends[
        :, firsts[moments > moments[max(0, len(moments) - 1 - max(1, round(held_out * len(moments))))]]
    ]


def evaluate_links(
    graph: GraphLike,
    *,
    held_out: float = 0.1,
    times: PathLike | Frame | None = None,
    dim: int = 100,
    seed: int = 0,
    threads: int | None = None,
) -> pl.DataFrame:
    """How well held-out edges are told from as many other pairs.

    Args:
        graph: A graph, in any of the forms that `classify` takes.
        held_out: The share of the edges (at most 20,000) that is removed before anything is fitted.
        times: A frame or file with the columns source, target and time. The newest edges are then held out.
        dim: The dimensions of the embedding behind the scores.
        seed: The random seed.
        threads: The thread count; by default, all cores.

    Returns:
        method, auc, held_out_edges.

    Examples:
        >>> graph = suffuse.example()[0]
        >>> suffuse.evaluate_links(graph, dim=16)["auc"][0] > 0.9
        True
    """
    check_range("held_out", held_out, 0, 1)
    rng = random_generator(seed)
    with using_threads(threads):
        if isinstance(graph, File) and "time" in graph.options:
            graph, times = _with_own_times(graph)
        graph = as_graph(graph)
        if times is None:
            split = hold_out_edges(
                graph.adjacency, min(_MOST_TESTED_EDGES, max(1, round(held_out * graph.n_edges))), rng
            )
        else:
            split = split_at(graph.adjacency, _newest_edges(graph, _pair_frame(times, "time"), held_out), rng)
        if not split.usable:
            raise InputError(
                "No edge can be held out between nodes that keep a neighbour, or no pair lacks an edge."
            )
        scores = _fit(split.thinned, dim, rng).components(split.pairs)
    areas = [round(area_under_roc(column, split.signs > 0), 6) for column in scores.T]
    table = {"method": ["combined", "embedding", "adamic-adar"], "auc": areas}
    return pl.DataFrame(table).with_columns(held_out_edges=int((split.signs > 0).sum()))
