"""The commands about files: info and convert."""

import json
from typing import Annotated

from typer import Argument, Option

import suffuse
from suffuse.cli import options
from suffuse.cli.reading import GraphFlags
from suffuse.cli.terminal import say
from suffuse.errors import InputError


def info(
    edges: options.Edges,
    *,
    as_json: Annotated[bool, Option("--json", help="Print one JSON object.")] = False,
    output: options.Output = None,
    threads: options.Threads = None,
    graph_flags: GraphFlags,
) -> None:
    """Count a graph's nodes, edges and components, and say how its file was read.

    Example: suffuse info edges.csv
    """
    import polars as pl

    if as_json and output is not None:
        raise InputError("--json prints to stdout. Redirect it, or leave out --json to write a table.")
    suffuse.check_output(output, "table", [edges])
    facts = suffuse.info(suffuse.read_graph(edges, **vars(graph_flags)))
    if as_json:
        print(json.dumps(facts, indent=2))
    else:
        values = [
            "; ".join(value) if isinstance(value, list) else json.dumps(value) for value in facts.values()
        ]
        options.write(pl.DataFrame({"property": list(facts), "value": values}), output)


def convert(
    edges: options.Edges,
    output: Annotated[
        str, Argument(metavar="OUT", help="The file to write; its extension picks the format.")
    ],
    *,
    directed: options.Directed = False,
    no_edge_attributes: Annotated[
        bool, Option("--no-edge-attributes", help="Keep only the ends and the weights.")
    ] = False,
    threads: options.Threads = None,
    memory: options.Memory = None,
    graph_flags: GraphFlags,
) -> None:
    """Write a graph in another format, or as a store that opens at once.

    OUT is .suffuse (the memory-mapped store), .csv, .tsv, .parquet, .xlsx, .graphml, .gexf, .gml, .net (Pajek),
    .graph (METIS), .sif, .mtx, .npz or .mat.

    Example: suffuse convert edges.csv graph.suffuse
    """
    suffuse.check_output(output, "graph", [edges])
    with suffuse.connect(memory=memory):
        file = graph_flags.file(
            edges, directed=directed, edge_attributes=False if no_edge_attributes else None
        )
        suffuse.write_graph(file, output)
    say(f"Wrote {output}")
