from typing import Annotated

from typer import Argument, Option

import suffuse
from suffuse.cli import options, reading, scale
from suffuse.cli.attributes import AttributeOptions, say_kinds
from suffuse.cli.terminal import say, say_evidence
from suffuse.errors import counted

_USUAL_K = 100  # a list that one person can look through


def _summarise(result: "suffuse.Candidates", k: int) -> None:
    import polars as pl

    recall = result.recall(k)
    sets = "" if result.sets is None else f" in {counted(len(recall), 'set')}"
    say(f"Learnt from {counted(int(recall['examples'].sum()), 'example')}{sets}")
    say_kinds(result.attribute_kinds)
    say_evidence(
        result.evidence.group_by("source", maintain_order=True).agg(pl.col("weight").sum() / len(recall))
    )
    if (few := recall["recall"].null_count()) == len(recall):
        say("That is too few examples to learn a mix or to measure recall, so a fixed walk was used.")
        return
    ours, degree = recall.select("recall", "degree_recall").mean().row(0)
    say(
        f"Held-out recall at {k:,}{', mean over the sets' * bool(sets)}: {ours:.1%}; by degree alone: {degree:.1%}"
    )
    if few:
        say(f"A fixed walk was used for {counted(few, 'set')} with too few examples.")


def find(
    edges: options.Edges,
    examples: Annotated[
        str, Argument(metavar="EXAMPLES", help="An id on each line, or a table of nodes and their sets.")
    ],
    *,
    output: options.Output = None,
    top: Annotated[int | None, Option(min=1, help="Write only this many nodes, for each set.")] = None,
    attribute_options: AttributeOptions,
    example_options: reading.ExampleOptions,
    quick: options.Quick = False,
    seed: options.Seed = 0,
    threads: options.Threads = None,
    memory: scale.Memory = None,
    graph_options: reading.GraphOptions,
    source_options: reading.SourceOptions,
) -> None:
    """Rank all other nodes by their likeness to known examples.

    Writes node,rank,score, best first; with sets, set,node,rank,score. Nodes that nothing speaks for come last, with
    no score.

    Example: suffuse find edges.csv examples.txt --attributes nodes.csv --top 100
    """
    from suffuse.io.files import check_readable

    if edges == examples == "-":
        raise suffuse.InputError("The graph and the examples cannot both come from stdin.")
    options.prepare_output(output, edges, examples, *attribute_options.paths)
    check_readable(examples)
    attribute_options.check()
    with scale.ScaleOptions(memory).client(threads):
        graph = source_options.read(edges, graph_options, seed, threads)[0]
        options.check_rows(output, min(graph.n_nodes, top or graph.n_nodes))
        listed = example_options.read(examples, graph, graph_options.encoding)
        attributes = attribute_options.read(graph, graph_options)
        if (column := example_options.set_column) and not column.isdigit():
            listed = listed.rename({"set": column})  # Under its own name, it is kept out of the attributes.
        with attribute_options.flags():
            named = column if column in listed.columns else None
            result = suffuse.find(
                graph, listed, attributes, set_column=named, quick=quick, seed=seed, threads=threads
            )
        _summarise(result, top or max(1, min(_USUAL_K, graph.n_nodes // 5)))
        table = result.to_frame() if top is None else result.top(top)
    if silent := table["score"].null_count():
        say(f"Nothing speaks for {counted(silent, 'node')}, listed last with no score.")
    options.write(table, output)
