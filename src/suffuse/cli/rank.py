from typing import Annotated

from typer import Option

import suffuse
from suffuse.cli import options, reading, scale


def rank(
    edges: options.Edges,
    *,
    seeds: Annotated[list[str], Option("--from", metavar="ID", help="A seed node; repeat for several.")],
    output: options.Output = None,
    method: Annotated[str, Option(help="ppr or heat.")] = "ppr",
    damping: Annotated[float | None, Option(help="The chance of walking on.  [ppr: 0.85]")] = None,
    time: Annotated[float | None, Option(help="The mean walk length.  [heat: 5]")] = None,
    tol: Annotated[float, Option(help="The most that the errors of all scores may sum to.")] = 1e-9,
    top: options.Top = None,
    directed: options.Directed = False,
    threads: options.Threads = None,
    scale_options: scale.ScaleOptions,
    graph_options: reading.GraphOptions,
) -> None:
    """Score every node by its closeness to seed nodes.

    Writes node,score, highest first.

    Example: suffuse rank edges.csv --from alice --top 10
    """
    in_parts = scale_options.on_cluster and top is None
    (scale.prepare_folder if in_parts else options.prepare_output)(output, edges)
    with scale_options.client(threads) as client:
        graph = graph_options.read(edges, directed=directed, client=client)
        result = suffuse.rank(
            graph, seeds, method=method, damping=damping, time=time, tol=tol, threads=threads
        )
        if in_parts:
            scale.write_folder(result, output)
        else:
            options.write(result.to_frame() if top is None else result.top(top), output)
