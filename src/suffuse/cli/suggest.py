from typing import Annotated

from typer import Argument, Option

import suffuse
from suffuse.cli import options, scale
from suffuse.cli.inputs import JobOptions
from suffuse.cli.terminal import say
from suffuse.errors import counted


def suggest(
    edges: options.Edges,
    labels: Annotated[
        str | None,
        Argument(metavar="LABELS", help="The labels so far, if any: a table, or a pattern for several."),
    ] = None,
    *,
    top: Annotated[int, Option(min=1, help="How many nodes to suggest.")] = 20,
    output: options.Output = None,
    only: options.Only = None,
    quick: options.Quick = False,
    seed: options.Seed = 0,
    threads: options.Threads = None,
    memory: scale.Memory = None,
    job: JobOptions,
) -> None:
    """Pick the nodes most worth labelling next.

    Writes node,rank,label,confidence, where the label is today's guess. With the right labels filled in, it is a
    label file.

    Example: suffuse suggest edges.csv 'labels*.csv' --top 20 -o round2.csv
    """
    options.prepare_output(output, edges, labels, only, *job.paths)
    with (
        scale.ScaleOptions(memory).client(threads),
        job.read(edges, labels, seed, threads, needs_labels=False) as inputs,
    ):
        column = job.label_options.label_column if inputs["labels"] is None else None
        table = suffuse.suggest(
            **inputs, label_column=column, top=top, only=options.nodes_in(only), quick=quick
        ).to_frame()
    guesses = table["label"].is_not_null().sum()
    task = (
        "The labels are guesses: correct each, or blank it to skip the node."
        if guesses
        else "Fill in their labels."
    )
    say(f"Suggested {counted(len(table), 'node')}. {task} The table is then a label file.")
    options.write(table, output)
