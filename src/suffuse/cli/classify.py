from dataclasses import asdict
from typing import Annotated, Any

from typer import Option

import suffuse
from suffuse.cli import options, scale
from suffuse.cli.attributes import AttributeOptions, say_kinds
from suffuse.cli.inputs import JobOptions
from suffuse.cli.models import ModelOptions, predict
from suffuse.cli.terminal import say, say_evidence
from suffuse.errors import InputError, counted, show, show_some, warn

_CLASSES_NAMED = 12  # More would push the rest of the summary off the screen.


def _percent(share: float | None) -> str:
    return "none" if share is None else f"{share:.1%}"


def _say_estimate(result: "suffuse.Classification | suffuse.PartitionedClassification") -> None:
    if (estimate := result.estimate) is None:
        if len(result.classes) > 1:
            say("No label could be held out, so confidences are uncalibrated shares of the scores.")
        return
    for sentence in estimate.sentences(result.multi_label):
        say(sentence)
    for label, count, precision, recall, *_ in estimate.by_class.head(_CLASSES_NAMED).iter_rows():
        say(
            f"  {show(label)}: precision {_percent(precision)}, recall {_percent(recall)} of {count:,} held out"
        )
    if (further := len(result.classes) - _CLASSES_NAMED) > 0:
        say(f"  and {counted(further, 'class', 'classes')} more; evaluate --by-class gives them all")


def summarise(result: "suffuse.Classification | suffuse.PartitionedClassification") -> None:
    _say_estimate(result)
    parameters = "".join(f", {name} {value}" for name, value in result.parameters.items())
    say(f"Method: {result.method}{parameters}")
    for note in result._problem.notes:
        say(note)
    say_kinds(result.attribute_kinds)
    if result.trust is not None:
        say_evidence(result.evidence)
    if result.n_new_nodes is not None:
        say(f"New since the fit: {counted(result.n_new_nodes, 'node')}. Held-out figures are the fit's.")
    for reason in dict.fromkeys(result.skipped.values()):
        say(
            f"Not tried, since {reason}: {', '.join(name for name, own in result.skipped.items() if own == reason)}"
        )
    if outliers := result.outliers:
        say(f"Not learnt from: {counted(len(outliers), 'label')}, on {show_some(outliers)}")


def _say_statuses(counts: dict[str, int], multi_label: bool) -> None:
    listed = ", ".join(f"{count:,} {status}" for status, count in sorted(counts.items()))
    say(f"{'Labels' if multi_label else 'Nodes'}: {listed}")


def _own_table(job: JobOptions, labels: str | None, inputs: dict[str, Any]) -> "suffuse.AttributeTable":
    """The first of --attributes, or else LABELS."""
    tables = [each for each in inputs["attributes"] or () if isinstance(each, suffuse.AttributeTable)]
    if not tables and labels:
        tables = AttributeOptions([labels]).read(
            inputs["graph"], job.graph_options, labels, job.label_options
        )
    if not tables or not isinstance(tables[0], suffuse.AttributeTable):
        raise InputError("--join needs a table of nodes: give --attributes or LABELS.")
    return tables[0]


def _write(
    result: "suffuse.Classification",
    output: str | None,
    probabilities: bool,
    own: "suffuse.AttributeTable | None",
) -> None:
    from suffuse.io.exports import ANNOTATED_EXTENSIONS
    from suffuse.io.files import extension_of

    if output is not None and extension_of(output) in ANNOTATED_EXTENSIONS:
        result.write_graph(output, probabilities=probabilities)
        say(f"Wrote the graph with its predictions to {output}")
        return
    table = result.to_frame(probabilities=probabilities and own is None)
    _say_statuses(dict(table["status"].value_counts().iter_rows()), result.multi_label)
    if own is not None:
        table = result.join(own, probabilities=probabilities)
        if renamed := [name for name in table.columns[own.table.width :][:3] if name[-1].isdigit()]:
            say(f"The table has columns so named already, so the new ones are {show_some(renamed)}.")
        if (absent := len(result.nodes) - len(table)) > 0:
            warn(
                f"{own.table.origin} has no row for {counted(absent, 'node')}. To get them all, leave out --join."
            )
    options.write(table, output)


def _prepare_report(path: str, *inputs: str | None) -> None:
    from suffuse.io.writers import check_not_input
    from suffuse.plots.report import check_report_path

    check_not_input(path, [each for each in inputs if each])
    check_report_path(path)


def classify(
    edges: options.Edges,
    labels: options.LabelPath = None,
    *,
    output: options.Output = None,
    report: Annotated[
        str | None, Option(metavar="FILE", help="Also write a page of figures on the job, as .html.")
    ] = None,
    probabilities: Annotated[bool, Option("--probabilities", help="Add a column for each class.")] = False,
    join: Annotated[
        bool,
        Option("--join", help="Write the nodes' table, with predictions added."),
    ] = False,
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
    from suffuse.backends.dask.refusals import check_for_cluster
    from suffuse.io.exports import ANNOTATED_EXTENSIONS
    from suffuse.learn.recipe import Recipe, method_named

    paths, rates = (edges, labels, model_options.load, *job.paths), options.base_rates_of(base_rate)
    recipe = Recipe(method_named(method_options.method or "auto"), drop_suspects=method_options.drop_suspects)
    if job.attributes is not None:
        recipe.check_for_attributes()
    if scale_options.on_cluster:
        check_for_cluster(
            recipe.kind.name,
            attributes=job.attributes,
            drop_suspects=recipe.drop_suspects,
            points=job.source_options.points,
            report=report,
            probabilities=probabilities,
            join=join,
            further_labels=further_labels,
        )
        scale.prepare_folder(output, *paths)
    else:
        options.prepare_output(output, *paths, other_extensions=() if join else ANNOTATED_EXTENSIONS)
    options.prepare_output(further_labels, *paths)
    if report is not None:
        _prepare_report(report, *paths)
    model = model_options.prepare(paths, base_rate=rates, seed=seed, **asdict(method_options))
    with (
        scale_options.client(threads) as client,
        job.read(edges, labels, seed, threads, client, needs_labels=model is None) as inputs,
    ):
        options.check_rows(output, inputs["graph"].n_nodes)
        own = _own_table(job, labels, inputs) if join else None
        if model is None:
            result = suffuse.classify(
                **inputs, base_rates=rates, **asdict(method_options), min_confidence=min_confidence
            )
        else:
            result = predict(model, inputs, min_confidence=min_confidence)
        summarise(result)
        model_options.write(result)
        if isinstance(result, suffuse.PartitionedClassification):
            _say_statuses(result.status_counts(), result.multi_label)
            scale.write_folder(result, output)
            return
        if further_labels is not None:
            options.write(result.further_labels(), further_labels)
        _write(result, output, probabilities, own)
        if report is not None:
            result.write_report(report)
            say(f"Wrote the report to {report}")
