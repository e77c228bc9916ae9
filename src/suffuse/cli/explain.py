from dataclasses import asdict
from typing import TYPE_CHECKING, Annotated

from typer import Option

import suffuse
from suffuse.cli import options
from suffuse.cli.inputs import JobOptions
from suffuse.cli.models import ModelOptions, predict
from suffuse.cli.terminal import say
from suffuse.errors import show

if TYPE_CHECKING:
    import polars as pl

_MOST_NAMED = 5  # classes or words; the table has the rest


def _summarise(table: "pl.DataFrame", *, weighed: bool) -> None:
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
    edges: options.Edges,
    labels: options.LabelPath = None,
    *,
    node: Annotated[
        list[str], Option(metavar="ID", help="A node whose scores to explain; repeat for several.")
    ],
    output: options.Output = None,
    top: Annotated[
        int | None, Option(min=1, help="Write only this many rows for each node.  [default: a summary]")
    ] = None,
    label_time: options.LabelTime = None,
    model_options: ModelOptions,
    by_source: Annotated[
        bool,
        Option("--by-source", help="Split the rows by source, and name the columns or words that mattered."),
    ] = False,
    base_rate: options.BaseRates = None,
    method_options: options.MethodOptions,
    seed: options.Seed = 0,
    threads: options.Threads = None,
    job: JobOptions,
) -> None:
    """Show what speaks for a node's label, and what against it.

    Takes the same inputs as classify. Writes node,label,distance,share,fraction, largest first: a row for each of the
    labelled nodes that matter most, and rows with no node for other evidence.

    Example: suffuse explain edges.csv labels.csv --node alice --top 10
    """
    from suffuse.dataset.graphs import find_rows

    paths, rates = (edges, labels, model_options.load, *job.paths), options.base_rates_of(base_rate)
    options.prepare_output(output, *paths)
    model = model_options.prepare(paths, base_rate=rates, seed=seed, **asdict(method_options))
    with job.for_model(model, edges).read(
        edges, labels, seed, threads, needs_labels=model is None, label_time=label_time
    ) as inputs:
        if job.attributes is None:
            find_rows(inputs["graph"].ids, node, "node")
        result = (
            predict(model, inputs, numbers=False)
            if model
            else suffuse.classify(**inputs, base_rates=rates, **asdict(method_options))
        )
    model_options.write(result)
    for each in node:
        if node[1:]:
            say(f"Node {show(each)}:")
        _summarise(
            result.explain(each, by_source=True),
            weighed=bool(result.trust or (rates and result.trust is not None)),
        )
    table = result.explain(
        node if node[1:] else node[0], by_source=by_source, **({} if top is None else {"top": None})
    )
    if top is not None:
        table = table.group_by("explained", maintain_order=True).head(top) if node[1:] else table[:top]
    options.write(table, output)
