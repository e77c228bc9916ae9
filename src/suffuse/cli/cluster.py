from dataclasses import asdict, dataclass
from typing import Annotated

from typer import Option

import suffuse
from suffuse.cli import options, reading
from suffuse.cli.terminal import say
from suffuse.errors import counted


@dataclass(frozen=True)
class ClusterOptions:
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
    cluster_options: ClusterOptions,
    seed: options.Seed = 0,
    threads: options.Threads = None,
    graph_options: reading.GraphOptions,
) -> None:
    """Find the community round a seed. With no seed, cut the graph in two.

    Writes node,score; with --from-file, seed,node,score,conductance.

    Example: suffuse cluster edges.csv --from alice
    """
    from suffuse.read.examples import read_seeds

    if seeds and from_file:
        raise suffuse.InputError("Give --from, for one cluster, or --from-file, for a cluster for each seed.")
    options.prepare_output(output, edges, from_file)
    graph, settings = graph_options.read(edges), asdict(cluster_options)
    if from_file:
        listed = read_seeds(from_file, graph.ids, graph_options.encoding)
        _write_each(suffuse.cluster_each(graph, listed, **settings, seed=seed, threads=threads), output)
        return
    found = suffuse.cluster(graph, seeds or None, **settings, seed=seed, threads=threads)
    say(f"Cluster: size {len(found):,}, conductance {found.conductance:.6g}")
    if bounds := found.cheeger_bounds:
        say(f"Second eigenvalue {found.eigenvalue:.6g}; Cheeger bounds {bounds[0]:.4g} to {bounds[1]:.4g}")
    options.write(found.to_frame(), output)
