from typing import Annotated

from typer import Option

import suffuse
from suffuse.cli import options, reading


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
    graph_options: reading.GraphOptions,
) -> None:
    """Find the nodes whose vectors are nearest to one node's.

    Writes node,similarity. EDGES may be an embedding saved as .npz, which answers at once.

    Example: suffuse similar edges.csv --to alice
    """
    from suffuse.dataset.graphs import find_rows
    from suffuse.write.archives import is_archive

    options.prepare_output(output, edges)
    if not is_archive(edges):
        graph = graph_options.read(edges)
        find_rows(graph.ids, [node], "node")
        embedding = suffuse.embed(graph, dim=dim, bits=bits, seed=seed, threads=threads)
    elif bits is not None or dim != 100:
        raise suffuse.InputError(f"{edges} is already embedded. Give --dim and --bits to suffuse embed.")
    else:
        embedding = suffuse.load_embedding(edges)
    options.write(embedding.similar(node, top=top), output)
