from typing import Annotated

from typer import Argument

import suffuse
from suffuse.cli import options, results, scale
from suffuse.cli.inputs import JobOptions
from suffuse.cli.models import ModelOptions, predict
from suffuse.cli.terminal import summarise


def regress(
    edges: options.Edges,
    values: Annotated[
        str | None, Argument(metavar="VALUES", help="A table of nodes and their known values.")
    ] = None,
    *,
    value_column: options.ValueColumn = None,
    output: options.Output = None,
    coverage: options.Coverage = 0.9,
    report: options.Report = None,
    join: options.Join = False,
    only: options.Only = None,
    label_time: options.LabelTime = None,
    model_options: ModelOptions,
    quick: options.Quick = False,
    seed: options.Seed = 0,
    threads: options.Threads = None,
    scale_options: scale.ScaleOptions,
    job: JobOptions,
) -> None:
    """Predict a number for every node, with a range.

    Writes node,value,low,high,status.

    \b
    suffuse regress edges.csv prices.csv -o out.csv
    suffuse regress edges.csv --attributes houses.csv --value-column price --join
    """
    paths = (edges, values, model_options.load, only, *job.paths)
    if scale_options.on_cluster:
        scale.check_job("auto", job, report=report, join=join, label_time=label_time)
    (scale.prepare_folder if scale_options.on_cluster else options.prepare_output)(output, *paths)
    options.prepare_report(report, *paths)
    wanted, model = (
        options.nodes_in(only),
        model_options.prepare(paths, seed=seed, quick=quick, coverage=coverage != 0.9),
    )
    job = job.for_model(model, edges).with_value_column(value_column)
    with (
        scale_options.client(threads) as client,
        job.read(
            edges,
            values,
            seed,
            threads,
            client,
            needs_labels=model is None,
            label_time=label_time,
            numbers=True,
        ) as inputs,
    ):
        options.check_rows(output, 0 if only else inputs["graph"].n_nodes)
        own, inputs["only"] = job.own_tables(values, inputs) if join else [], wanted
        if model is None:
            result = suffuse.regress(values=inputs.pop("labels"), **inputs, coverage=coverage, quick=quick)
        else:
            result = predict(model, inputs, numbers=True)
        summarise(result)
        model_options.write(result)
        if scale_options.on_cluster:
            results.write_parts(result, output)
            return
        results.write_table(result, output, own)
        results.write_report(result, report)
