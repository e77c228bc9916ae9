from dataclasses import asdict
from typing import Annotated

from typer import Option

import suffuse
from suffuse.cli import options, results, scale
from suffuse.cli.inputs import JobOptions
from suffuse.cli.models import ModelOptions, predict
from suffuse.cli.terminal import say, summarise


def classify(
    edges: options.Edges,
    labels: options.LabelPath = None,
    *,
    output: options.Output = None,
    report: options.Report = None,
    probabilities: Annotated[bool, Option("--probabilities", help="Add a column for each class.")] = False,
    join: options.Join = False,
    only: options.Only = None,
    label_time: options.LabelTime = None,
    model_options: ModelOptions,
    base_rate: options.BaseRates = None,
    further_labels: Annotated[
        str | None,
        Option(
            metavar="FILE", help="With several labels a node, also write those that labelled nodes may lack."
        ),
    ] = None,
    method_options: options.MethodOptions,
    min_confidence: options.MinConfidence = 0.0,
    seed: options.Seed = 0,
    threads: options.Threads = None,
    scale_options: scale.ScaleOptions,
    job: JobOptions,
) -> None:
    """Label every node from a few labels.

    Writes node,label,confidence,status.

    \b
    suffuse classify edges.csv labels.csv -o out.csv
    suffuse classify edges.csv --attributes nodes.csv --label-column topic --join
    suffuse classify more_edges.csv --load model.npz
    """
    from suffuse.learn.settings import Settings, method_named
    from suffuse.read.files import extension_of
    from suffuse.write.graphs import ANNOTATED_EXTENSIONS

    paths, rates = (edges, labels, model_options.load, only, *job.paths), options.base_rates_of(base_rate)
    settings = Settings(
        method_named(method_options.method or "auto"), drop_suspects=method_options.drop_suspects
    )
    if job.attributes is not None:
        settings.check_for_attributes()
    if scale_options.on_cluster:
        refused = {
            "report": report,
            "probabilities": probabilities,
            "join": join,
            "further_labels": further_labels,
        }
        scale.check_job(
            settings.kind.name, job, drop_suspects=settings.drop_suspects, label_time=label_time, **refused
        )
        scale.prepare_folder(output, *paths)
    else:
        options.prepare_output(output, *paths, other_extensions=() if join else ANNOTATED_EXTENSIONS)
    options.prepare_output(further_labels, *paths)
    options.prepare_report(report, *paths)
    wanted, model = (
        options.nodes_in(only),
        model_options.prepare(paths, base_rate=rates, seed=seed, **asdict(method_options)),
    )
    job = job.for_model(model, edges)
    with (
        scale_options.client(threads) as client,
        job.read(
            edges, labels, seed, threads, client, needs_labels=model is None, label_time=label_time
        ) as inputs,
    ):
        options.check_rows(output, 0 if only else inputs["graph"].n_nodes)
        own = job.own_tables(labels, inputs) if join else []
        inputs |= {"only": wanted, "min_confidence": min_confidence}
        result = (
            predict(model, inputs, numbers=False)
            if model
            else suffuse.classify(**inputs, base_rates=rates, **asdict(method_options))
        )
        summarise(result)
        model_options.write(result)
        if scale_options.on_cluster:
            results.write_parts(result, output)
            return
        if further_labels is not None:
            options.write(result.further_labels(), further_labels)
        if output is not None and extension_of(output) in ANNOTATED_EXTENSIONS:
            result.write_graph(output, probabilities=probabilities)
            say(f"Wrote the graph with its predictions to {output}")
        else:
            results.write_table(result, output, own, probabilities=probabilities)
        results.write_report(result, report)
