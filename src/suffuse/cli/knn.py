from typing import Annotated

from typer import Argument

import suffuse
from suffuse.cli import options, reading


def knn(
    points: Annotated[
        str, Argument(metavar="POINTS", help="A row for each point: a table, .npy or .npz; - for stdin.")
    ],
    *,
    output: options.Output = None,
    point_options: reading.PointOptions,
    seed: options.Seed = 0,
    threads: options.Threads = None,
    text_options: reading.TextOptions,
) -> None:
    """Link each point to its nearest neighbours.

    Writes source,target,weight; with -o FILE.suffuse, a store that opens at once.

    Example: suffuse knn points.csv -k 10 -o edges.csv
    """
    from suffuse.read.files import extension_of

    options.prepare_output(output, points, other_extensions=("suffuse",))
    graph = point_options.read_points(points, text_options, seed, threads)[0]
    if output and extension_of(output) == "suffuse":
        suffuse.write_graph(graph, output)
    else:
        options.write(
            graph.to_frame() if graph.weighted else graph.to_frame().with_columns(weight=1.0), output
        )
