from typing import Annotated

from typer import Argument, Option

import suffuse
from suffuse.cli import options, reading, scale


def rank(
    edges: options.Edges,
    seed_file: Annotated[
        str | None,
        Argument(metavar="SEEDS", help="An id on each line, or a table with columns node and weight."),
    ] = None,
    *,
    seeds: options.Seeds = None,
    from_file: Annotated[str | None, Option(metavar="FILE", help="The same as SEEDS.")] = None,
    output: options.Output = None,
    method: Annotated[str, options.choice("ppr heat", "PageRank, or the heat kernel.")] = "ppr",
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
    from suffuse.dataset.nodes import seeds_of_frame
    from suffuse.read.examples import read_examples

    if sum(map(bool, (seeds, seed_file, from_file))) != 1:
        raise suffuse.InputError("Give the seeds once: with --from, or in a file.")
    path = seed_file or from_file
    in_parts = scale_options.on_cluster and top is None
    (scale.prepare_folder if in_parts else options.prepare_output)(output, edges, path)
    with scale_options.client(threads) as client:
        graph = graph_options.read(edges, directed=directed, client=client)
        options.check_rows(output, min(graph.n_nodes, top or graph.n_nodes))
        text = reading.TextOptions(encoding=graph_options.encoding).layout()
        start = seeds_of_frame(read_examples(path, graph.ids, text)) if path else seeds
        result = suffuse.rank(
            graph, start, method=method, damping=damping, time=time, tol=tol, threads=threads
        )
        if in_parts:
            scale.write_folder(result, output)
        else:
            options.write(result.to_frame() if top is None else result.top(top), output)
