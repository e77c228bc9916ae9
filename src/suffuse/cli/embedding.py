"""The commands that work with vectors: embed, similar, links and knn."""

from contextlib import suppress
from pathlib import Path
from typing import Annotated

from typer import Argument, Option

import suffuse
from suffuse.cli import options
from suffuse.cli.reading import GraphFlags, NetworkFlags, PointFlags, TextFlags
from suffuse.cli.terminal import say
from suffuse.errors import InputError, NotSavedError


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
    network: NetworkFlags,
) -> None:
    """Give every node a vector.

    Writes node,x0,x1,... With -o FILE.npz it saves the embedding, and with .vec it writes word2vec text.

    Example: suffuse embed edges.csv -o vectors.csv
    """
    if extend is not None and (
        transform or steps or raw or bits or method != "ase" or dim or time or seeds or kappa
    ):
        raise InputError(
            "--extend keeps the saved embedding's method and size, so it takes no options for them."
        )
    suffuse.check_output(output, "embedding" if clusters is None else "table", [edges])
    graph, points = network.graph(edges)
    graph = graph if points else suffuse.read_graph(graph)
    suffuse.check_output(output, "embedding", rows=graph.n_nodes)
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
            seed=network.seed,
            threads=network.threads,
        )
    weights = "" if result.step_weights is None else f", step weights {result.step_weights.round(2).tolist()}"
    say(f"{result!r}{weights}")
    if clusters is not None:
        table = result.partition(graph, clusters, seed=network.seed)
        say(f"Mean conductance: {table.unique('cluster')['conductance'].to_numpy().mean():.4f}")
        options.write(table, output)
    else:
        result.save(output or "-")


def similar(
    edges: options.Edges,
    *,
    node: Annotated[str, Option("--to", metavar="ID", help="The node to compare with.")],
    top: Annotated[int, Option(help="How many nodes to write.")] = 10,
    output: options.Output = None,
    dim: options.Dim = 100,
    bits: options.Bits = None,
    seed: options.Seed = 0,
    threads: options.Threads = None,
    graph_flags: GraphFlags,
) -> None:
    """Find the nodes whose vectors are nearest to one node's.

    Writes node,similarity. EDGES may be an embedding saved as .npz, which answers at once.

    Example: suffuse similar edges.csv --to alice
    """
    suffuse.check_output(output, "table", [edges])
    embedding = None
    if edges.lower().endswith(".npz"):
        with suppress(NotSavedError):  # It may hold a matrix.
            embedding = suffuse.load_embedding(edges)
    if embedding is None:
        graph = suffuse.read_graph(graph_flags.file(edges))
        graph.rows_of([node])
        embedding = suffuse.embed(graph, dim=dim, bits=bits, seed=seed, threads=threads)
    elif bits is not None or dim != 100:
        raise InputError(f"{edges} is already embedded. Give --dim and --bits to suffuse embed.")
    options.write(embedding.similar(node, top=top), output)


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
    graph_flags: GraphFlags,
) -> None:
    """Predict missing edges.

    Writes source,target,score, best first.

    Example: suffuse links edges.csv --from alice
    """
    if (evaluate and (sources or pairs)) or (time and not evaluate):
        raise InputError("--evaluate goes with --time, and not with --from or --pairs.")
    suffuse.check_output(output, "table", [edges, pairs])
    graph = graph_flags.file(edges, time=time)
    if evaluate:
        table = suffuse.evaluate_links(graph, held_out=held_out, dim=dim, seed=seed, threads=threads)
    else:
        table = suffuse.links(
            graph, sources or None, pairs=pairs, top=top, dim=dim, seed=seed, threads=threads
        )
    options.write(table, output)


def knn(
    points: Annotated[
        str, Argument(metavar="POINTS", help="A row for each point: a table, .npy or .npz; - for stdin.")
    ],
    *,
    output: options.Output = None,
    point_flags: PointFlags,
    seed: options.Seed = 0,
    threads: options.Threads = None,
    text_flags: TextFlags,
) -> None:
    """Link each point to its nearest neighbours.

    Writes source,target,weight; with -o FILE.suffuse, a store that opens at once.

    Example: suffuse knn points.csv -k 10 -o edges.csv
    """
    suffuse.check_output(output, "neighbour graph", [points])
    graph = point_flags.linked(points, text_flags, seed, threads)[0]
    if ".suffuse" in Path(str(output).lower()).suffixes:
        suffuse.write_graph(graph, str(output))
    else:
        options.write(
            graph.to_frame() if graph.weighted else graph.to_frame().with_columns(weight=1.0), output
        )
