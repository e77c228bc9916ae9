import json
from dataclasses import asdict
from typing import Annotated

from typer import Option

import suffuse
from suffuse.cli import options, reading


def info(
    edges: options.Edges,
    *,
    as_json: Annotated[bool, Option("--json", help="Print one JSON object.")] = False,
    output: options.Output = None,
    threads: options.Threads = None,
    graph_options: reading.GraphOptions,
) -> None:
    """Count a graph's nodes, edges and components, and say how its file was read."""
    import polars as pl

    if as_json and output is not None:
        raise suffuse.InputError(
            "--json prints to stdout. Redirect it, or leave out --json to write a table."
        )
    options.prepare_output(output, edges)
    facts = suffuse.info(suffuse.read_graph(edges, **asdict(graph_options)))
    if as_json:
        print(json.dumps(facts, indent=2))
    else:
        values = [
            "; ".join(value) if isinstance(value, list) else json.dumps(value) for value in facts.values()
        ]
        options.write(pl.DataFrame({"property": list(facts), "value": values}), output)
