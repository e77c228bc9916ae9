from typing import Annotated

from typer import Argument, Option

import suffuse
from suffuse.cli import options, reading, scale
from suffuse.cli.attributes import AttributeOptions
from suffuse.cli.events import EventOptions
from suffuse.cli.terminal import say, summarise
from suffuse.errors import counted


def find(
    edges: options.Edges,
    examples: Annotated[
        str, Argument(metavar="EXAMPLES", help="An id on each line, or a table of nodes and their sets.")
    ],
    *,
    output: options.Output = None,
    top: Annotated[int | None, Option(min=1, help="Write only this many nodes, for each set.")] = None,
    reasons: Annotated[
        bool, Option("--reasons", help="Add up to three reasons for each node, as review does.")
    ] = False,
    report: Annotated[
        str | None, Option(metavar="FILE", help="Also write the first nodes and their reasons, as .html.")
    ] = None,
    join: Annotated[bool, Option("--join", help="Add the columns of the --attributes table.")] = False,
    only: options.Only = None,
    attribute_options: AttributeOptions,
    event_options: EventOptions,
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
    from suffuse.read.files import check_readable
    from suffuse.tasks.joining import with_own_columns

    if edges == examples == "-":
        raise suffuse.InputError("The graph and the examples cannot both come from stdin.")
    options.prepare_output(output, *(paths := (edges, examples, only, *attribute_options.paths)))
    options.prepare_report(report, *paths, has_figures=False)
    if join and not attribute_options.paths:
        raise suffuse.InputError("--join needs a table of nodes: give --attributes.")
    check_readable(examples)
    attribute_options.check()
    with scale.ScaleOptions(memory).client(threads):
        graph = event_options.read(edges, graph_options, source_options, seed, threads)[0]
        options.check_rows(output, min(graph.n_nodes, top or graph.n_nodes))
        listed = example_options.read(examples, graph, graph_options.encoding)
        attributes = attribute_options.read(graph, graph_options)
        if (column := example_options.set_column) and not column.isdigit():
            listed = listed.rename({"set": column})  # Under its own name, it is kept out of the attributes.
        with attribute_options.flags():
            named = column if column in listed.columns else None
            result = suffuse.find(
                graph,
                listed,
                attributes,
                set_column=named,
                only=options.nodes_in(only),
                quick=quick,
                seed=seed,
                threads=threads,
            )
        summarise(result, k=top)
        first = {} if top is None else {"top": top}
        table = result.review(**first) if reasons else result.to_frame() if top is None else result.top(top)
        own = [each for each in attributes if join and isinstance(each, suffuse.AttributeTable)]
        table = with_own_columns(table, own, result.graph.ids)
        if report is not None:
            result.write_review(report, **first)
    if silent := table["score"].null_count():
        say(f"Nothing speaks for {counted(silent, 'node')}, listed last with no score.")
    options.write(table, output)
