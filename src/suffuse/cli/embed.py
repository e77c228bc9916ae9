from typing import Annotated

from typer import Option

import suffuse
from suffuse.cli import options, reading
from suffuse.cli.terminal import say


def embed(
    edges: options.Edges,
    *,
    output: options.Output = None,
    dim: Annotated[
        int | None, Option(help="The dimensions.  [default: 100; diffusion-map: 10; local: 4]")
    ] = None,
    method: Annotated[
        str, options.choice("ase spectral diffusion-map local", "The kind of embedding.")
    ] = "ase",
    transform: Annotated[
        str | None, options.choice("auto linear log", "ase's similarity.  [default: auto]")
    ] = None,
    steps: Annotated[int | None, Option(help="The walk's length.  [ase: 10]")] = None,
    raw: Annotated[bool, Option("--raw", help="ase's rows as in its paper, unscaled.")] = False,
    time: Annotated[float | None, Option(help="The diffusion time.  [diffusion-map: 0]")] = None,
    seeds: options.Seeds = None,
    kappa: Annotated[
        list[float] | None,
        Option(help="local's squared correlation with the seeds; once, or for each dimension."),
    ] = None,
    bits: options.Bits = None,
    clusters: Annotated[
        int | None, Option(help="Write node,cluster,conductance from k-means, not the vectors.")
    ] = None,
    extend: Annotated[
        str | None, Option(metavar="FILE", help="Add EDGES' new nodes to this saved .npz, with no refit.")
    ] = None,
    seed: options.Seed = 0,
    threads: options.Threads = None,
    graph_options: reading.GraphOptions,
    source_options: reading.SourceOptions,
) -> None:
    """Give every node a vector.

    Writes node,x0,x1,... With -o FILE.npz it saves the embedding, and with .vec it writes word2vec text.

    Example: suffuse embed edges.csv -o vectors.csv
    """
    from suffuse.tasks.embedding import EMBEDDING_EXTENSIONS

    if extend is not None and (
        transform or steps or raw or bits or method != "ase" or dim or time or seeds or kappa
    ):
        raise suffuse.InputError(
            "--extend keeps the saved embedding's method and size, so it takes no options for them."
        )
    options.prepare_output(output, edges, other_extensions=EMBEDDING_EXTENSIONS if clusters is None else ())
    graph = source_options.read(edges, graph_options, seed, threads)[0]
    options.check_rows(output, graph.n_nodes)
    if extend is not None:
        result = suffuse.load_embedding(extend).extend(graph)
    else:
        result = suffuse.embed(
            graph,
            dim=dim,
            method=method,
            transform=transform,
            steps=steps,
            raw=raw,
            time=time,
            seeds=seeds or None,
            kappa=kappa[0] if kappa and len(kappa) == 1 else kappa or None,
            bits=bits,
            seed=seed,
            threads=threads,
        )
    say(
        repr(result)
        + ("" if result.step_weights is None else f", step weights {result.step_weights.round(2).tolist()}")
    )
    if clusters is not None:
        table = result.partition(graph, clusters, seed=seed)
        say(f"Mean conductance: {table.unique('cluster')['conductance'].to_numpy().mean():.4f}")
        options.write(table, output)
    else:
        result.save(output or "-")
