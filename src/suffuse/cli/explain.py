from dataclasses import asdict
from typing import Annotated

from typer import Option

import suffuse
from suffuse.cli import options, reading
from suffuse.cli.terminal import say
from suffuse.errors import show


def explain(
    edges: options.Edges,
    labels: options.LabelPath = None,
    *,
    node: Annotated[str, Option(metavar="ID", help="The node whose scores to explain.")],
    output: options.Output = None,
    top: options.Top = None,
    method_options: options.MethodOptions,
    seed: options.Seed = 0,
    threads: options.Threads = None,
    graph_options: reading.GraphOptions,
    label_options: reading.LabelOptions,
    source_options: reading.SourceOptions,
) -> None:
    """Show the labelled nodes behind one prediction.

    Writes node,label,distance,share,fraction, largest first. A class's shares sum to its diffusion score.

    Example: suffuse explain edges.csv labels.csv --node alice --top 10
    """
    import polars as pl

    from suffuse.api.inputs import find_rows

    options.prepare_output(output, edges, labels)
    graph, frame = label_options.read(edges, labels, graph_options, source_options, seed, threads)
    find_rows(graph.ids, [node], "node")
    table = suffuse.classify(graph, frame, **asdict(method_options), seed=seed, threads=threads).explain(node)
    totals = table.group_by("label", maintain_order=True).agg(pl.col("share", "fraction").sum())
    for label, score, fraction in totals.sort("share", descending=True).head(5).iter_rows():
        say(f"{show(label)}: score {score:.4g}, {fraction:.1%} of all")
    options.write(table[:top], output)
