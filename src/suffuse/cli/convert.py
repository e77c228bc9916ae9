from typing import Annotated

from typer import Argument

import suffuse
from suffuse.cli import options, reading, scale
from suffuse.cli.terminal import say


def convert(
    edges: options.Edges,
    output: Annotated[
        str, Argument(metavar="OUT", help="The file to write; its extension picks the format.")
    ],
    *,
    directed: options.Directed = False,
    threads: options.Threads = None,
    memory: scale.Memory = None,
    graph_options: reading.GraphOptions,
) -> None:
    """Write a graph in another format, or as a store that opens at once.

    OUT is .suffuse (the memory-mapped store), .csv, .tsv, .parquet, .xlsx, .graphml, .gexf, .gml, .net (Pajek),
    .graph (METIS), .sif, .mtx, .npz or .mat.

    Example: suffuse convert edges.csv graph.suffuse
    """
    from suffuse.read.edge_tables import UNUSED
    from suffuse.write.graphs import GRAPH_EXTENSIONS

    options.prepare_output(output, edges, other_extensions=GRAPH_EXTENSIONS)
    with scale.ScaleOptions(memory).client(threads):
        suffuse.write_graph(graph := graph_options.read(edges, directed=directed), output)
    for note in (note for note in graph.notes if note.startswith(UNUSED)):
        say(f"Dropped the {note}. A stored graph keeps only the ends and the weights of its edges.")
    say(f"Wrote {output}")
