"""The commands that fit a model or apply one: classify, regress, review and explain."""

from dataclasses import dataclass
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Any

from typer import Argument, Option

import suffuse
from suffuse.cli import options
from suffuse.cli.reading import JobFlags
from suffuse.cli.terminal import check_before_fit, say, say_summary
from suffuse.errors import InputError, show

if TYPE_CHECKING:
    import polars as pl

_MOST_NAMED = 5  # classes or words; the table has the rest


@dataclass(frozen=True)
class FitFlags(options.ModelFlags, options.TimeFlags):
    checked: Annotated[
        str | None, Option(metavar="FILE", help="The nodes from suggest --check, with their labels.")
    ] = None
    allow_drift: Annotated[
        bool, Option("--allow-drift", help="With --load, score data that looks broken.")
    ] = False

    def paths(self, *named: str | None) -> list[str | None]:
        return super().paths(*named, self.checked)

    def run(self, task: str, inputs: dict[str, Any], **fitting: Any) -> Any:
        """Fit by the `task`, or apply the loaded model. `fitting` are the options that only a fit can use."""
        inputs = inputs | self.times | {"checked": self.checked and suffuse.File(self.checked)}
        if self.allow_drift and self.load is None:
            raise InputError("--allow-drift applies only with --load.")
        if self.load is None:
            tasks: dict[str, Any] = {
                "classify": suffuse.classify,
                "regress": _regress,
                "classify-edges": _classify_edges,
            }
            return tasks[task](**inputs, **fitting)
        del inputs["static_edges"]
        return self.loaded(task, **fitting, seed=inputs.pop("seed")).predict(
            **inputs, allow_drift=self.allow_drift
        )


@dataclass(frozen=True, kw_only=True)
class ClassFlags(FitFlags):
    classes: options.Classes = None
    base_rate: options.BaseRates = None
    method_flags: options.MethodFlags

    def paths(self, *named: str | None) -> list[str | None]:
        return super().paths(*named, self.classes)

    def classify(
        self, job: JobFlags, edges: str | None, labels: str | None, only: str | None, **others: Any
    ) -> Any:
        inputs = job.inputs(edges, labels) | others
        rates = options.base_rates_of(self.base_rate)
        return self.run(
            "classify",
            inputs | {"only": options.as_path(only)},
            base_rates=rates,
            classes=self.classes and suffuse.File(self.classes),
            **vars(self.method_flags),
        )


def _write_table(result: Any, output: str | None, join: bool, **columns: bool) -> None:
    if hasattr(result, "status_counts"):
        result.write(output)
        say(f"Wrote Parquet parts to {output}")
        return
    join = join or str(output).lower().endswith(".h5ad")
    options.write((result.join if join else result.to_frame)(**columns), output)


def _write_report(result: Any, path: str | None) -> None:
    if path is not None:
        result.write_report(path)
        say(f"Wrote the report to {path}")


def classify(
    edges: options.AnyEdges = None,
    labels: options.LabelPath = None,
    *,
    output: options.Output = None,
    report: options.Report = None,
    probabilities: Annotated[bool, Option("--probabilities", help="Add a column for each class.")] = False,
    join: options.Join = False,
    only: options.Only = None,
    further_labels: Annotated[
        str | None,
        Option(
            metavar="FILE", help="With several labels a node, also write those that labelled nodes may lack."
        ),
    ] = None,
    precision: options.Precision = None,
    min_confidence: options.MinConfidence = 0.0,
    scale: options.ScaleFlags,
    job: JobFlags,
    model: ClassFlags,
) -> None:
    """Label every node from a few labels.

    Writes node,label,confidence,status.

    \b
    suffuse classify edges.csv labels.csv -o out.csv
    suffuse classify edges.csv --attributes nodes.csv --label-column topic --join
    suffuse classify more_edges.csv --load model.npz
    """
    paths = model.paths(*job.paths, edges, labels, only)
    scale.refuse(
        report=report,
        probabilities=probabilities,
        join=join,
        further_labels=further_labels,
        points=job.network.points,
    )
    suffuse.check_output(
        output, "parts" if scale.on_cluster else "joined" if join else "classification", paths
    )
    suffuse.check_output(further_labels, "table", paths)
    suffuse.check_output(report, "report", paths)
    options.limit_rows(None if only or scale.on_cluster else output)
    with suffuse.connect(**vars(scale), threads=job.network.threads) as client:
        result = model.classify(
            job, edges, labels, only, min_confidence=min_confidence, precision=precision, client=client
        )
        say_summary(result)
        model.write(result)
        if further_labels is not None:
            options.write(result.further_labels(), further_labels)
        if {".graphml", ".gexf"} & set(Path(str(output).lower()).suffixes[-2:]):
            result.write_graph(output, probabilities=probabilities)
            say(f"Wrote the graph with its predictions to {output}")
        else:
            _write_table(result, output, join, probabilities=probabilities)
        _write_report(result, report)


def _classify_edges(*, graph: Any, static_edges: bool, **others: Any) -> Any:
    return suffuse.classify_edges(graph, **others)


def _edge_job(
    job: JobFlags, model: FitFlags, edges: str | None, labels: str | None, rates: Any, **others: Any
) -> Any:
    if edges is None or job.network.points or job.label_flags.label_format or job.label_flags.label_split:
        raise InputError("Labels on edges need EDGES as a table, with one label a row.")
    return model.run(
        "classify-edges", job.inputs(edges, labels) | others, base_rates=options.base_rates_of(rates)
    )


def classify_edges(
    edges: Annotated[str, Argument(metavar="EDGES", help="A table of edges, such as payments; - for stdin.")],
    labels: Annotated[
        str | None,
        Argument(metavar="LABELS", help="A table of the edges' ids and labels, unless EDGES holds them."),
    ] = None,
    *,
    output: options.Output = None,
    report: options.Report = None,
    probabilities: Annotated[bool, Option("--probabilities", help="Add a column for each class.")] = False,
    check: Annotated[
        int | None,
        Option(min=1, metavar="N", help="Write this many random rows instead, to label as --checked."),
    ] = None,
    precision: options.Precision = None,
    min_confidence: options.MinConfidence = 0.0,
    base_rate: options.BaseRates = None,
    scale: options.ScaleFlags,
    job: JobFlags,
    model: FitFlags,
) -> None:
    """Label every row of a table of edges.

    Writes your table, with predicted, confidence and status.

    \b
    suffuse classify-edges payments.csv --label-column is_fraud --save model.npz -o scored.csv
    suffuse classify-edges more_payments.csv --load model.npz -o scored.csv
    """
    paths = model.paths(*job.paths, edges, labels)
    if scale.on_cluster:
        raise InputError("classify-edges does not run on a cluster. Run it on one machine.")
    suffuse.check_output(output, "table", paths)
    suffuse.check_output(report, "report", paths)
    options.limit_rows(output, check)
    with suffuse.connect(memory=scale.memory):
        result = _edge_job(
            job, model, edges, labels, base_rate, min_confidence=min_confidence, precision=precision
        )
        say_summary(result)
        model.write(result)
        options.write(
            result.draw_check(check) if check else result.to_frame(probabilities=probabilities), output
        )
        _write_report(result, report)


def _regress(*, labels: Any, label_column: str | None = None, **others: Any) -> Any:
    return suffuse.regress(values=labels, value_column=label_column, **others)


def regress(
    edges: options.AnyEdges = None,
    values: Annotated[
        str | None, Argument(metavar="VALUES", help="A table of nodes and their known values.")
    ] = None,
    *,
    value_column: Annotated[
        str | None, Option(metavar="COLUMN", help="The column of values, in VALUES or --attributes.")
    ] = None,
    output: options.Output = None,
    coverage: options.RangeCoverage = 0.9,
    report: options.Report = None,
    join: options.Join = False,
    only: options.Only = None,
    quick: options.Quick = False,
    scale: options.ScaleFlags,
    job: JobFlags,
    model: FitFlags,
) -> None:
    """Predict a number for every node, with a range.

    Writes node,value,low,high,status.

    \b
    suffuse regress edges.csv prices.csv -o out.csv
    suffuse regress edges.csv --attributes houses.csv --value-column price --join
    """
    paths = model.paths(*job.paths, edges, values, only)
    scale.refuse(report=report, join=join, points=job.network.points)
    suffuse.check_output(output, "parts" if scale.on_cluster else "joined", paths)
    suffuse.check_output(report, "report", paths)
    options.limit_rows(None if only or scale.on_cluster else output)
    with suffuse.connect(**vars(scale), threads=job.network.threads) as client:
        inputs = job.values(edges, values, value_column)
        fitting = {"quick": quick} if coverage == 0.9 else {"quick": quick, "coverage": coverage}
        result = model.run("regress", inputs | {"only": options.as_path(only), "client": client}, **fitting)
        say_summary(result)
        model.write(result)
        _write_table(result, output, join)
        _write_report(result, report)


def review(
    edges: options.AnyEdges = None,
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
    seen: Annotated[
        list[str] | None,
        Option(metavar="FILE", help="Leave out the nodes of this earlier list; repeat for several."),
    ] = None,
    since: Annotated[
        str | None, Option(metavar="TIME", help="List only nodes with an event from this time on.")
    ] = None,
    of_edges: Annotated[
        bool, Option("--edges", help="List rows of EDGES, as classify-edges labels them.")
    ] = False,
    precision: options.Precision = None,
    only: options.Only = None,
    memory: options.Memory = None,
    job: JobFlags,
    model: ClassFlags,
) -> None:
    """List the nodes likeliest to have a class, with reasons.

    Writes node,rank,probability,reason_1,reason_2,reason_3,linked,evidence.

    \b
    suffuse review payments.csv cases.csv --class fraud --save model.npz -o list.xlsx
    suffuse review more_payments.csv --load model.npz --class fraud -o list.xlsx
    """
    paths = model.paths(*job.paths, edges, labels, only, *(seen or ()))
    lists = [Path(each) for each in seen or ()]
    suffuse.check_output(output, "table", paths, top)
    suffuse.check_output(report, "review", paths)
    check_before_fit(lambda data: data.labels.code_of(label))
    if of_edges and (only or model.classes or any(vars(model.method_flags).values())):
        raise InputError("--edges takes no --only, no --classes and no option of a method.")
    with suffuse.connect(memory=memory):
        if of_edges:
            result = _edge_job(job, model, edges, labels, model.base_rate)
        else:
            result = model.classify(job, edges, labels, only)
        say_summary(result, label=label)
        model.write(result)
        asked = {"seen": lists, "since": since, "precision": precision}
        table = result.review(label, top, **asked)
        options.write(result.with_own_columns(table) if join and not of_edges else table, output)
        if report is not None:
            result.write_review(report, label, top, **asked, join=join)
            say(f"Wrote the page to {report}")


def _say_effects(table: "pl.DataFrame", *, weighed: bool) -> None:
    import polars as pl

    totals = table.group_by("label", maintain_order=True).agg(pl.col("share", "fraction").sum())
    totals = totals.sort("share", descending=True)
    if not weighed or table["source"].is_in(["given", "nearest scored node"]).all():
        for label, score, fraction in totals.head(_MOST_NAMED).iter_rows():
            say(f"{show(label)}: score {score:.4g}, {fraction:.1%} of all")
        return
    winner, *rivals = totals["label"]
    table = table.with_columns(
        effect=pl.when(pl.col("label") == winner).then("share").otherwise(-pl.col("share"))
    )
    rival = show(rivals[0]) if rivals else "the runner-up"
    say(f"{show(winner)} leads {rival} by {table['effect'].sum():.3f} in log odds:")
    for column, most in (("source", None), ("detail", _MOST_NAMED)):
        effects = table.drop_nulls(column).group_by(column, maintain_order=True).agg(pl.col("effect").sum())
        effects = (
            effects
            if column == "source"
            else effects.filter(pl.col("detail").is_in(table.filter(source="attributes")["detail"].to_list()))
        )
        for name, effect in effects.sort(pl.col("effect").abs(), descending=True)[:most].iter_rows():
            say(
                f"  {effect:+.3f}  {name}"
                if column == "source"
                else f"  among the attributes, {effect:+.3f}  {name}"
            )


def explain(
    edges: options.AnyEdges = None,
    labels: options.LabelPath = None,
    *,
    node: Annotated[
        list[str], Option(metavar="ID", help="A node whose scores to explain; repeat for several.")
    ],
    output: options.Output = None,
    top: Annotated[
        int | None, Option(min=1, help="Write only this many rows for each node.  [default: a summary]")
    ] = None,
    by_source: Annotated[
        bool,
        Option("--by-source", help="Split the rows by source, and name the columns or words that mattered."),
    ] = False,
    job: JobFlags,
    model: ClassFlags,
) -> None:
    """Show what speaks for a node's label, and what against it.

    Takes the same inputs as classify. Writes node,label,distance,share,fraction, largest first: a row for each of the
    labelled nodes that matter most, and rows with no node for other evidence.

    Example: suffuse explain edges.csv labels.csv --node alice --top 10
    """
    suffuse.check_output(output, "table", model.paths(*job.paths, edges, labels))
    check_before_fit(lambda data: data.graph.rows_of(node))
    result = model.classify(job, edges, labels, None)
    model.write(result)
    is_weighed = bool(result.trust or (model.base_rate and result.trust is not None))
    for each in node:
        if node[1:]:
            say(f"Node {show(each)}:")
        _say_effects(result.explain(each, by_source=True), weighed=is_weighed)
    table = result.explain(
        node if node[1:] else node[0], by_source=by_source, **({} if top is None else {"top": None})
    )
    if top is not None:
        table = table.group_by("explained", maintain_order=True).head(top) if node[1:] else table[:top]
    options.write(table, output)
