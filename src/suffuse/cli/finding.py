"""The commands that pick nodes out: find and suggest."""

from typing import Annotated

from typer import Argument, Option

import suffuse
from suffuse.cli import options
from suffuse.cli.reading import ExampleFlags, JobFlags, TableFlags
from suffuse.cli.terminal import say, say_summary
from suffuse.errors import InputError, counted


def find(
    edges: options.AnyEdges = None,
    examples: Annotated[
        str | None,
        Argument(metavar="EXAMPLES", help="An id on each line, or a table of nodes and their sets."),
    ] = None,
    *,
    query: Annotated[
        str | None, Option(metavar="TEXT", help="A phrase that says what to find in the texts.")
    ] = None,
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
    quick: options.Quick = False,
    memory: options.Memory = None,
    no_label_time: options.NoLabelTime = False,
    model: options.ModelFlags,
    example_flags: ExampleFlags,
    tables: TableFlags,
) -> None:
    """Rank all other nodes by their likeness to known examples.

    Writes node,rank,score, best first; with sets, set,node,rank,score. Nodes that nothing speaks for come last, with
    no score.

    Example: suffuse find edges.csv examples.txt --attributes nodes.csv --top 100
    """
    paths = model.paths(edges, examples, only, *tables.attributes)
    suffuse.check_output(output, "table", paths)
    suffuse.check_output(report, "review", paths)
    if join and not tables.attributes:
        raise InputError("--join needs a table of nodes: give --attributes.")
    options.limit_rows(output, top)
    with suffuse.connect(memory=memory):
        inputs = tables.examples(edges, examples, example_flags)
        inputs |= {"label_time": False if no_label_time else None, "only": options.as_path(only)}
        if model.load is None:
            result = suffuse.find(**inputs, query=query, quick=quick)
        else:
            saved = model.loaded("find", query=query, quick=quick, seed=inputs.pop("seed"))
            result = saved.predict(
                labels=inputs.pop("examples"), label_column=inputs.pop("set_column"), **inputs
            )
        say_summary(result, top)
        model.write(result)
        first = {} if top is None else {"top": top}
        if reasons:
            table = result.review(**first)
        elif top is None:
            table = result.to_frame()
        else:
            table = result.top(top)
        if report is not None:
            result.write_review(report, top, join=join)
    if silent := table["score"].null_count():
        say(f"Nothing speaks for {counted(silent, 'node')}, listed last with no score.")
    options.write(result.with_own_columns(table) if join else table, output)


def suggest(
    edges: options.AnyEdges = None,
    labels: Annotated[
        str | None,
        Argument(metavar="LABELS", help="The labels so far, if any: a table, or a pattern for several."),
    ] = None,
    *,
    top: Annotated[int, Option(min=1, help="How many nodes to suggest.")] = 20,
    check: Annotated[
        int | None,
        Option(min=1, metavar="N", help="Draw this many nodes at random instead, to measure a job."),
    ] = None,
    classes: options.Classes = None,
    value_column: Annotated[
        str | None, Option(metavar="COLUMN", help="A column of known numbers, to pick for regress.")
    ] = None,
    join: Annotated[bool, Option("--join", help="Add the columns of the nodes' table.")] = False,
    output: options.Output = None,
    only: options.Only = None,
    quick: options.Quick = False,
    scale: options.ScaleFlags,
    time_flags: options.TimeFlags,
    job: JobFlags,
) -> None:
    """Pick the nodes most worth labelling next.

    Writes node,rank,label,confidence, where the label is today's guess. With the right labels filled in, it is a
    label file.

    Example: suffuse suggest edges.csv 'labels*.csv' --top 20 -o round2.csv
    """
    suffuse.check_output(output, "table", [edges, labels, only, classes, *job.paths])
    scale.refuse(join=join, points=job.network.points)
    with suffuse.connect(**vars(scale), threads=job.network.threads) as client:
        found = suffuse.suggest(
            **job.inputs(edges, labels),
            **time_flags.times,
            top=top,
            check=check,
            classes=classes and suffuse.File(classes),
            value_column=value_column,
            only=options.as_path(only),
            quick=quick,
            client=client,
        )
    table = found.join() if join else found.to_frame()
    has_guesses = not check and found.to_frame().to_series(2).count()
    task = (
        "The labels are guesses: correct each, or blank it to skip the node."
        if has_guesses
        else "Fill in their labels."
    )
    use = "Then pass the table as --checked." if check else "The table is then a label file."
    say(f"{'Drew' if check else 'Suggested'} {counted(len(table), 'node')}. {task} {use}")
    options.write(table, output)
