"""From feature vectors to a graph: `read_points`, `knn_graph` and `densify`."""

from collections.abc import Iterable, Sequence
from dataclasses import replace
from typing import Any

import numpy as np

from suffuse.dataset.graphs import as_graph
from suffuse.engine.arrays import Floats, random_generator
from suffuse.engine.threads import using_threads
from suffuse.errors import InputError, check_choice, check_count, check_range, counted
from suffuse.graph.densifying import densified
from suffuse.graph.graph import Graph
from suffuse.graph.ids import series_of
from suffuse.graph.neighbours import SEARCHES, WEIGHTINGS, find_neighbours, link_neighbours, local_widths
from suffuse.graph.points import METRICS, Space, space_of
from suffuse.read.columns import Column
from suffuse.read.files import PathLike, is_path
from suffuse.read.formats.layout import TextOptions
from suffuse.read.points import PointColumns, Points, points_of, points_of_table, read_point_file
from suffuse.read.table import index_of, is_frame, table_of_frame
from suffuse.typing import GraphLike, Node, PointsLike


class NeighbourGraph(Graph):
    """A graph of points. `recall` is the share of true neighbours found in a sample; None for an exact search.

    Examples:
        >>> print(suffuse.knn_graph([[0.0], [1.0], [5.0]], k=1).recall)
        None
    """

    recall: float | None
    space: Space
    widths: Floats | None


def read_points(
    path: PathLike,
    *,
    id_column: Column | None = None,
    label_column: Column | None = None,
    ignore: Sequence[Column] = (),
    format: str | None = None,
    delimiter: str | None = None,
    header: bool | None = None,
    encoding: str | None = None,
    decimal: str | None = None,
    sheet: str | int | None = None,
) -> Points:
    r"""Read a row for each point from a table, from `.npz`, or from `.npy`, which is mapped rather than loaded.

    Args:
        path: The file. In `.npz`, the arrays are X, and perhaps ids and y.
        id_column: The column of ids; by default, one named like it, or a first column of text. With none, rows
            count from 0.
        label_column: A column of labels, which is kept apart from the features; by default, one named like it.
        ignore: Columns that are no features.
        format: The format, if the extension does not say.
        delimiter: A character, "::", or "tab", "space", "comma", "semicolon" or "pipe".
        header: Whether the first row names the columns.
        encoding: The text encoding; by default, UTF-8.
        decimal: The decimal mark, "." or ",".
        sheet: A workbook's sheet, by name or by number from 1.

    Returns:
        The points.

    Examples:
        >>> from pathlib import Path
        >>> _ = Path("points.csv").write_text("id,x,y\na,0.5,1\nb,2,3.5\n")
        >>> suffuse.read_points("points.csv")
        Points(2 points, 2 columns)
    """
    options = TextOptions(
        format=format, delimiter=delimiter, header=header, encoding=encoding, decimal=decimal, sheet=sheet
    )
    return read_point_file(
        path, format, options, PointColumns(id=id_column, label=label_column, ignore=ignore)
    )


def _as_points(points: Any, ids: Iterable[Node] | None, id_column: Column | None) -> Points:
    is_table = is_path(points) or is_frame(points)
    if (id_column is not None and not is_table) or (
        ids is not None and (is_table or isinstance(points, Points))
    ):
        raise InputError("ids goes with an array of points, and id_column with a frame or a file.")
    if isinstance(points, Points):
        return points
    if is_frame(points):
        return points_of_table(table_of_frame(points), PointColumns(id=id_column), index_of(points))
    if is_table:
        return read_points(points, id_column=id_column)
    if hasattr(points, "toarray"):
        raise InputError(
            "Points must be dense. Reduce a sparse matrix first, for instance by a truncated SVD."
        )
    try:
        values = np.asarray(points)
        values = values.astype(np.float64) if values.dtype == object else values
    except (TypeError, ValueError) as error:
        raise InputError(f"Points must be rows of numbers of one length: {error}") from error
    return points_of(values, Points.origin, None if ids is None else series_of(ids))


def knn_graph(
    points: PointsLike,
    k: int = 10,
    *,
    weighting: str | None = None,
    width: float | None = None,
    metric: str = "euclidean",
    standardize: bool | None = None,
    search: str = "auto",
    ids: Iterable[Node] | None = None,
    id_column: Column | None = None,
    seed: int = 0,
    threads: int | None = None,
) -> NeighbourGraph:
    """Link each point to its nearest others.

    Weights are exp(-distance^2 / (e_i e_j)), where `weighting` decides e.

    Args:
        points: An array, a frame, a path, or the result of `read_points`.
        k: The neighbours of each point; all, if there are fewer.
        weighting: e is the distance to neighbour k/2 ("self-tuning", the default), or the same for all ("fixed");
            "none" gives weight 1.
        width: A fixed e; by default, the median of those distances.
        metric: "euclidean", or "cosine": the distance between unit rows.
        standardize: Give all columns the same scale. By default, only if one would decide the distances.
        search: "exact", "approximate" (the ann extra), or "auto", by size.
        ids: The ids of an array's rows.
        id_column: A table's column of ids; by default as in `read_points`, or else a pandas index.
        seed: The random seed.
        threads: The thread count; by default, all cores.

    Returns:
        The graph.

    Examples:
        >>> suffuse.knn_graph([[0.0], [1.0], [5.0], [6.0]], k=1, weighting="none").to_frame().rows()
        [(0, 1), (2, 3)]
    """
    check_count("k", k)
    check_choice(
        "weighting", weighting := weighting or ("self-tuning" if width is None else "fixed"), WEIGHTINGS
    )
    check_choice("metric", metric, METRICS)
    check_choice("search", search, SEARCHES)
    if width is not None:
        check_range("width", width, 0)
        if weighting != "fixed":
            raise InputError("width applies only to fixed weights.")
    with using_threads(threads):
        points = _as_points(points, ids, id_column)
        space = space_of(
            points.values,
            metric=metric,
            standardize=standardize,
            origin=points.origin,
            place=points.place,
        )
        found = find_neighbours(space, k := min(k, len(space) - 1), search, random_generator(seed))
        widths = local_widths(found.distances)
        widths = np.full(len(widths), width or np.median(widths)) if weighting == "fixed" else widths
        notes = [
            *points.notes,
            f"{counted(space.width, 'feature')}, {k:,} nearest by {metric} distance",
            *(["standardised"] if np.ptp(space.scale) else []),
            "no weights" if weighting == "none" else f"{weighting} weights",
            "exact search"
            if found.recall is None
            else f"approximate search, recall {found.recall:.3f} on a sample",
        ]
        used = None if weighting == "none" else widths
        graph = NeighbourGraph(points.ids, link_neighbours(found, used), notes=notes)
    graph.recall, graph.space, graph.widths = found.recall, space, used
    graph._labels = None if points.labels is None else replace(points, values=points.values[:0])
    return graph


def densify(graph: GraphLike, steps: int, *, keep: int | None = None, threads: int | None = None) -> Graph:
    """Also link nodes by longer paths: A + A^2 + ... + A^steps, without the diagonal.

    The size is estimated first, and one that would not fit in memory is refused.

    Args:
        graph: A graph, in any of the forms that `classify` takes.
        steps: The longest path.
        keep: Keep only this many heaviest neighbours of each node.
        threads: The thread count; by default, all cores.

    Returns:
        The denser graph.

    Examples:
        >>> import numpy
        >>> path = numpy.array([[0, 1], [1, 2], [2, 3]])
        >>> suffuse.densify(path, 2).n_edges
        5
    """
    check_count("densify's steps", steps, most=100)
    if keep is not None:
        check_count("keep", keep)
    with using_threads(threads):
        graph = as_graph(graph)
        notes = [*graph.notes, f"densified by paths of up to {counted(steps, 'step')}"]
        denser = Graph(graph.ids, densified(graph.adjacency, steps, keep), notes=notes)
        denser._labels = graph._labels
        return denser
