from dataclasses import replace
from typing import Annotated

from typer import Option

import suffuse
from suffuse.cli import options, scale
from suffuse.cli.inputs import JobOptions
from suffuse.cli.terminal import say, summarise


def backtest(
    edges: options.Edges,
    labels: options.LabelPath = None,
    *,
    label_time: Annotated[str, Option(metavar="COLUMN", help="When each label became known.")] = "time",
    start: Annotated[
        str | None,
        Option(metavar="DATE", help="When the test begins.  [default: the last 40% of the labels]"),
    ] = None,
    output: options.Output = None,
    top: Annotated[int | None, Option(min=1, help="Count the hits among this many likeliest nodes.")] = None,
    plot: Annotated[
        str | None, Option(metavar="FILE", help="Draw the periods, as .png, .svg or .pdf.")
    ] = None,
    value_column: Annotated[
        str | None, Option(metavar="COLUMN", help="A column of numbers, to test regress instead.")
    ] = None,
    coverage: options.Coverage = 0.9,
    only: options.Only = None,
    quick: options.Quick = False,
    seed: options.Seed = 0,
    threads: options.Threads = None,
    memory: scale.Memory = None,
    job: JobOptions,
) -> None:
    """Fit on the past, and test on what came next, period by period.

    Writes node,time,label,predicted and each class's probability. The edges are read as with --edge-attributes.

    Example: suffuse backtest payments.csv cases.csv --label-time decided
    """
    from suffuse.write.charts import check_figure_path, save_figure
    from suffuse.write.tables import check_not_input

    paths = [each for each in (edges, labels, only, *job.paths) if each]
    options.prepare_output(output, *paths)
    if plot is not None:
        check_not_input(plot, paths)
        check_figure_path(plot)
    job = replace(job, event_options=replace(job.event_options, edge_attributes=True))
    job, wanted = job.with_value_column(value_column) if value_column else job, options.nodes_in(only)
    with (
        scale.ScaleOptions(memory).client(threads),
        job.read(edges, labels, seed, threads, label_time=label_time, numbers=bool(value_column)) as inputs,
    ):
        test = suffuse.backtest(
            inputs.pop("graph"),
            **inputs,
            label_time=label_time,
            start=start,
            value_column=value_column,
            coverage=coverage,
            only=wanted,
            quick=quick,
        )
    say(repr(test))
    summarise(test, k=top)
    options.write(test.to_frame(), output)
    if plot is not None:
        save_figure(test.plot(), plot)
        say(f"Wrote the plot to {plot}")
