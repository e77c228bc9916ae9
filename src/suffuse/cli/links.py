from dataclasses import replace
from typing import TYPE_CHECKING, Annotated

from typer import Option

import suffuse
from suffuse.cli import options, reading

if TYPE_CHECKING:
    import polars as pl


def _read_times(
    edges: str, time: str, given: reading.GraphOptions
) -> tuple["pl.DataFrame", reading.GraphOptions]:
    """The times of the edges, and options under which their column is not taken for weights."""
    from suffuse.read.containers import open_table
    from suffuse.read.edge_columns import EdgeColumns, pairs_of_table
    from suffuse.read.headers import edge_kind

    if edges == "-":
        raise suffuse.InputError("--time needs a file, not stdin.")
    with open_table(
        edges, given.layout(), edge_kind(given.source, given.target, time), given.format
    ) as table:
        times = pairs_of_table(
            table, EdgeColumns(source=given.source, target=given.target, bipartite=given.bipartite), time
        )
        is_third = table.header is None and given.weight is None and table.locate(time, "time") == 2
    return times, replace(given, unweighted=given.unweighted or is_third)


def links(
    edges: options.Edges,
    *,
    output: options.Output = None,
    sources: Annotated[
        list[str] | None, Option("--from", metavar="ID", help="Only this node's links; repeat for several.")
    ] = None,
    top: Annotated[int, Option(help="How many links to find for each node.")] = 10,
    pairs: Annotated[
        str | None, Option(metavar="FILE", help="Score the pairs of nodes in this table.")
    ] = None,
    evaluate: Annotated[
        bool, Option("--evaluate", help="Write the held-out AUC, beside Adamic-Adar's.")
    ] = False,
    held_out: Annotated[float, Option(help="The share of edges that --evaluate holds out.")] = 0.1,
    time: Annotated[
        str | None, Option(metavar="COLUMN", help="With --evaluate, hold out the newest edges.")
    ] = None,
    dim: options.Dim = 100,
    seed: options.Seed = 0,
    threads: options.Threads = None,
    graph_options: reading.GraphOptions,
) -> None:
    """Predict missing edges.

    Writes source,target,score, best first.

    Example: suffuse links edges.csv --from alice
    """
    if (evaluate and (sources or pairs)) or (time and not evaluate):
        raise suffuse.InputError("--evaluate goes with --time, and not with --from or --pairs.")
    options.prepare_output(output, edges, pairs)
    times, graph_options = (None, graph_options) if time is None else _read_times(edges, time, graph_options)
    graph = graph_options.read(edges)
    if evaluate:
        table = suffuse.evaluate_links(
            graph, held_out=held_out, times=times, dim=dim, seed=seed, threads=threads
        )
    else:
        table = suffuse.links(
            graph, sources or None, pairs=pairs, top=top, dim=dim, seed=seed, threads=threads
        )
    options.write(table, output)
