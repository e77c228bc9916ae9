"""The commands that look round a seed: rank, cluster and profile."""

from dataclasses import dataclass
from typing import Annotated, Any

from typer import Argument, Option

import suffuse
from suffuse.cli import options
from suffuse.cli.reading import GraphFlags
from suffuse.cli.terminal import say
from suffuse.errors import InputError, counted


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
    scale: options.ScaleFlags,
    graph_flags: GraphFlags,
) -> None:
    """Score every node by its closeness to seed nodes.

    Writes node,score, highest first.

    Example: suffuse rank edges.csv --from alice --top 10
    """
    if sum(map(bool, (seeds, seed_file, from_file))) != 1:
        raise InputError("Give the seeds once: with --from, or in a file.")
    path = seed_file or from_file
    in_parts = scale.on_cluster and top is None
    suffuse.check_output(output, "parts" if in_parts else "table", [edges, path])
    with suffuse.connect(**vars(scale), threads=threads) as client:
        graph = suffuse.read_graph(graph_flags.file(edges), directed=directed, client=client)
        if not in_parts:
            suffuse.check_output(output, rows=min(graph.n_nodes, top or graph.n_nodes))
        start = suffuse.File(path, encoding=graph_flags.encoding) if path else seeds
        result: Any = suffuse.rank(
            graph, start, method=method, damping=damping, time=time, tol=tol, threads=threads
        )
        if in_parts:
            result.write(output)
            say(f"Wrote Parquet parts to {output}")
        else:
            options.write(result.to_frame() if top is None else result.top(top), output)


@dataclass(frozen=True)
class ClusterFlags:
    method: Annotated[str | None, options.choice("auto push heat nibble evolving mov", "[default: auto]")] = (
        None
    )
    size: Annotated[int | None, Option(help="Take this many nodes.")] = None
    max_size: Annotated[int | None, Option(help="Take at most this many nodes.")] = None
    refine: options.Refine = None
    damping: Annotated[float | None, Option(help="The chance of walking on.  [push: 0.99]")] = None
    tau: Annotated[
        float | None, Option(help="The tolerance of push, heat or nibble; less reaches further.")
    ] = None
    rho: Annotated[float | None, Option(help="The share of tau that a push leaves behind.  [push: 0]")] = None
    time: Annotated[float | None, Option(help="The mean walk length.  [heat: 10]")] = None
    steps: Annotated[int | None, Option(help="The walk's length.  [nibble: 40; evolving: 100]")] = None
    kappa: Annotated[float | None, Option(help="The squared correlation with the seeds.  [mov: 0.05]")] = None


def _write_each(found: list["suffuse.Cluster"], output: str | None) -> None:
    import numpy as np
    import polars as pl

    ids, sizes = found[0].graph.ids, [len(each) for each in found]
    conductances = [each.conductance for each in found]
    medians = f"median size {np.median(sizes):g}, median conductance {np.median(conductances):.4g}"
    say(f"{counted(len(found), 'cluster')}: {medians}")
    columns = {
        "seed": ids.take(np.repeat([each.rows[0] for each in found], sizes)),
        "node": ids.take(np.concatenate([each.rows for each in found])),
        "score": np.concatenate([each.scores for each in found]),
        "conductance": np.repeat(conductances, sizes),
    }
    options.write(pl.DataFrame(columns), output)


def cluster(
    edges: options.Edges,
    *,
    seeds: options.Seeds = None,
    from_file: Annotated[
        str | None, Option(metavar="FILE", help="A seed on each line; each gets its own cluster.")
    ] = None,
    output: options.Output = None,
    cluster_flags: ClusterFlags,
    seed: options.Seed = 0,
    threads: options.Threads = None,
    graph_flags: GraphFlags,
) -> None:
    """Find the community round a seed. With no seed, cut the graph in two.

    Writes node,score; with --from-file, seed,node,score,conductance.

    Example: suffuse cluster edges.csv --from alice
    """
    if seeds and from_file:
        raise InputError("Give --from, for one cluster, or --from-file, for a cluster for each seed.")
    suffuse.check_output(output, "table", [edges, from_file])
    graph = graph_flags.file(edges)
    settings: dict[str, Any] = vars(cluster_flags) | {"seed": seed, "threads": threads}
    if from_file:
        _write_each(
            suffuse.cluster_each(graph, suffuse.File(from_file, encoding=graph_flags.encoding), **settings),
            output,
        )
        return
    found = suffuse.cluster(graph, seeds or None, **settings)
    say(f"Cluster: size {len(found):,}, conductance {found.conductance:.6g}")
    if bounds := found.cheeger_bounds:
        say(f"Second eigenvalue {found.eigenvalue:.6g}; Cheeger bounds {bounds[0]:.4g} to {bounds[1]:.4g}")
    options.write(found.to_frame(), output)


def profile(
    edges: options.Edges,
    *,
    output: options.Output = None,
    plot: Annotated[
        str | None, Option(metavar="FILE", help="Draw both profiles, as .png, .svg or .pdf.")
    ] = None,
    sets: Annotated[str | None, Option(metavar="FILE", help="Write the best sets, as size,node.")] = None,
    effort: Annotated[float, Option(help="Multiplies the number of sweeps.")] = 1.0,
    refine: options.Refine = None,
    seed: options.Seed = 0,
    threads: options.Threads = None,
    graph_flags: GraphFlags,
) -> None:
    """Show how well sets of each size can be cut off from the graph.

    Writes size,conductance,ratio.

    Example: suffuse profile edges.csv --plot profile.png
    """
    import polars as pl

    suffuse.check_output(output, "table", [edges])
    suffuse.check_output(sets, "table", [edges])
    suffuse.check_output(plot, "plot", [edges])
    result = suffuse.profile(
        graph_flags.file(edges), effort=effort, refine=refine, seed=seed, threads=threads
    )
    say(repr(result))
    table = result.to_frame()
    options.write(table, output)
    if sets:
        members = (pl.DataFrame({"size": size, "node": result.best_set(size)}) for size in table["size"])
        options.write(pl.concat(members), sets)
    if plot:
        suffuse.write_figure(result.plot(), plot)
        say(f"Drew the profiles in {plot}")
