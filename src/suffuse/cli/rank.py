from typing import Annotated

from typer import Option

import suffuse
from suffuse.cli import options, reading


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
    graph_options: reading.GraphOptions,
) -> None:
    """Score every node by its closeness to seed nodes.

    Writes node,score, highest first.

    Example: suffuse rank edges.csv --from alice --top 10
    """
    options.prepare_output(output, edges)
    graph = graph_options.read(edges, directed=directed)
    result = suffuse.rank(graph, seeds, method=method, damping=damping, time=time, tol=tol, threads=threads)
    options.write(result.to_frame()[:top], output)
