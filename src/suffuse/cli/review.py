from dataclasses import asdict
from typing import Annotated

from typer import Option

import suffuse
from suffuse.cli import options, scale
from suffuse.cli.inputs import JobOptions
from suffuse.cli.models import ModelOptions, predict
from suffuse.cli.terminal import say, summarise


def review(
    edges: options.Edges,
    labels: options.LabelPath = None,
    *,
    label: Annotated[
        str, Option("--class", metavar="LABEL", help="The class to list the likeliest nodes of.")
    ],
    top: Annotated[int, Option(min=1, help="How many nodes to list.")] = 100,
    output: options.Output = None,
    report: Annotated[
        str | None, Option(metavar="FILE", help="Also write the list as .html, with a picture for each.")
    ] = None,
    join: Annotated[bool, Option("--join", help="Add the columns of the nodes' table.")] = False,
    only: options.Only = None,
    label_time: options.LabelTime = None,
    model_options: ModelOptions,
    base_rate: options.BaseRates = None,
    method_options: options.MethodOptions,
    seed: options.Seed = 0,
    threads: options.Threads = None,
    memory: scale.Memory = None,
    job: JobOptions,
) -> None:
    """List the nodes likeliest to have a class, with reasons.

    Writes node,rank,probability,reason_1,reason_2,reason_3,linked.

    \b
    suffuse review payments.csv cases.csv --edge-attributes --class fraud --save model.npz -o list.xlsx
    suffuse review more_payments.csv --load model.npz --class fraud -o list.xlsx
    """
    from suffuse.dataset.labels import find_class
    from suffuse.graph.numbering import encode
    from suffuse.tasks.joining import with_own_columns

    paths, rates = (edges, labels, model_options.load, only, *job.paths), options.base_rates_of(base_rate)
    options.prepare_output(output, *paths)
    options.prepare_report(report, *paths, has_figures=False)
    options.check_rows(output, top)
    wanted, model = (
        options.nodes_in(only),
        model_options.prepare(paths, base_rate=rates, seed=seed, **asdict(method_options)),
    )
    job = job.for_model(model, edges)
    with (
        scale.ScaleOptions(memory).client(threads),
        job.read(edges, labels, seed, threads, needs_labels=model is None, label_time=label_time) as inputs,
    ):
        if model is None:
            find_class(encode(inputs["labels"].frame["label"])[0], label)
        own, inputs["only"] = job.own_tables(labels, inputs) if join else [], wanted
        result = (
            predict(model, inputs, numbers=False)
            if model
            else suffuse.classify(**inputs, base_rates=rates, **asdict(method_options))
        )
        summarise(result)
        model_options.write(result)
        table = result.review(label, top)
        options.write(with_own_columns(table, own, result.graph.ids), output)
        if report is not None:
            result.write_review(report, label, top)
            say(f"Wrote the page to {report}")
