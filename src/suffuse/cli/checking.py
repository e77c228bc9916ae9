"""The commands that test labels and methods: audit, evaluate and backtest."""

from collections.abc import Callable
from dataclasses import dataclass
from typing import Annotated, Any

from typer import Option

import suffuse
from suffuse.cli import options
from suffuse.cli.reading import JobFlags
from suffuse.cli.terminal import say, say_summary
from suffuse.errors import InputError, show


def audit(
    edges: options.Edges,
    labels: options.LabelPath = None,
    *,
    output: options.Output = None,
    method: Annotated[
        str, options.choice("left-out sampled", "The first finds scattered errors, and the second patches.")
    ] = "left-out",
    draws: Annotated[int | None, Option(help="How many draws of labels to make.  [sampled: 50]")] = None,
    fraction: Annotated[
        float | None, Option(help="Learn from this share of the labels.  [sampled: 0.1]")
    ] = None,
    min_accuracy: Annotated[
        float | None, Option(help="Keep only draws that get this share of the rest right.  [sampled: 0]")
    ] = None,
    top: options.Top = None,
    time_flags: options.TimeFlags,
    job: JobFlags,
) -> None:
    """Find labels that are probably wrong.

    Writes node,label,suggested,suspicion,status, most suspect first.

    Example: suffuse audit edges.csv labels.csv --top 20
    """
    suffuse.check_output(output, "table", [edges, labels, *job.paths])
    result = suffuse.audit(
        **job.inputs(edges, labels),
        **time_flags.times,
        method=method,
        draws=draws,
        fraction=fraction,
        min_accuracy=min_accuracy,
    )
    say(repr(result))
    options.write(result.to_frame()[:top], output)


def _several(what: str) -> Any:
    return Option(metavar="A,B,...", help=f"{what} to compare, repeated or separated by commas.")


def _parsed(flag: str, values: list[str], convert: Callable[[str], Any]) -> list[Any]:
    try:
        return [convert(part.strip()) for value in values for part in value.split(",")]
    except ValueError as error:
        raise InputError(
            f"--{flag} needs {'whole ' * (convert is int)}numbers; got {show(','.join(values))}."
        ) from error


@dataclass(frozen=True)
class GridFlags:
    """Each takes several values."""

    method: Annotated[list[str] | None, _several("Methods")] = None
    steps: Annotated[list[str] | None, _several("Walk lengths")] = None
    smoothness: Annotated[list[str] | None, _several("Values of adadif's smoothness")] = None
    mode: Annotated[list[str] | None, _several("Modes of adadif")] = None
    ridge: Annotated[list[str] | None, _several("Values of adadif's or robust's ridge")] = None
    quantile: Annotated[list[str] | None, _several("Values of robust's quantile")] = None
    tau: Annotated[list[str] | None, _several("Values of zhou's tau")] = None
    damping: Annotated[list[str] | None, _several("Values of ppr's damping")] = None
    time: Annotated[list[str] | None, _several("Values of heat's time")] = None
    rounding: Annotated[list[str] | None, _several("Roundings, value or rank,")] = None

    def parsed(self) -> dict[str, Any]:
        types: dict[str, type] = {"method": str, "steps": int, "mode": str, "rounding": str}
        return {
            name: _parsed(name, values, types.get(name, float))
            for name, values in vars(self).items()
            if values
        }


def evaluate(
    edges: options.Edges,
    labels: options.LabelPath = None,
    *,
    output: options.Output = None,
    grid_flags: GridFlags,
    no_label_time: options.NoLabelTime = False,
    balanced: options.Balanced = False,
    quick: options.Quick = False,
    tune: options.Tune = False,
    drop_suspects: options.DropSuspects = False,
    min_confidence: options.MinConfidence = 0.0,
    by_class: Annotated[
        bool, Option("--by-class", help="Write a row for each class: precision, recall and AUC.")
    ] = False,
    folds: Annotated[int | None, Option(help="Cross-validate with this many folds.  [default: 5]")] = None,
    per_class: Annotated[
        int | None, Option(help="Learn from this many labels of each class, and test the rest.")
    ] = None,
    fraction: Annotated[
        float | None, Option(help="Learn from this share of the labels, and test the rest.")
    ] = None,
    trials: Annotated[
        int | None, Option(help="How often to repeat the split.  [default: 10 draws, or folds once]")
    ] = None,
    signature: Annotated[
        bool, Option("--signature", help="Score each single walk length, up to --steps.")
    ] = False,
    job: JobFlags,
) -> None:
    """Compare methods and parameters on held-out labels.

    Writes micro-F1, macro-F1 and the share of nodes left without an answer, as fractions.

    Example: suffuse evaluate edges.csv labels.csv --method adadif,ppr --damping 0.85,0.98 --per-class 20
    """
    grid = grid_flags.parsed()
    split: dict[str, Any] = {"folds": folds, "per_class": per_class, "fraction": fraction, "trials": trials}
    fitting: dict[str, Any] = {
        "balanced": balanced,
        "quick": quick,
        "tune": tune,
        "drop_suspects": drop_suspects,
        "min_confidence": min_confidence,
        "by_class": by_class,
    }
    if signature and (set(grid) - {"steps"} or any(fitting.values())):
        raise InputError(
            "--signature scores single walk lengths, so it takes no method or parameter but --steps."
        )
    if signature and job.attributes:
        raise InputError("--signature scores single walk lengths, so it cannot use --attributes.")
    suffuse.check_output(output, "table", [edges, labels, *job.paths])
    inputs: dict[str, Any] = job.inputs(edges, labels) | {"label_time": False if no_label_time else None}
    if signature:
        del inputs["attributes"], inputs["text_model"]
        table = suffuse.signature(**inputs, steps=max(grid.get("steps", [20])), **split)
    else:
        table = suffuse.evaluate(**inputs, **fitting, **grid, **split)
    options.write(table, output)


def backtest(
    edges: options.Edges,
    labels: options.LabelPath = None,
    *,
    time_flags: options.TimeFlags,
    start: Annotated[
        str | None,
        Option(metavar="DATE", help="When the test begins.  [default: the last 40% of the labels]"),
    ] = None,
    output: options.Output = None,
    top: Annotated[int | None, Option(min=1, help="Count the hits among this many likeliest nodes.")] = None,
    plot: Annotated[
        str | None, Option(metavar="FILE", help="Draw the periods, as .png, .svg or .pdf.")
    ] = None,
    report: options.Report = None,
    value_column: Annotated[
        str | None, Option(metavar="COLUMN", help="A column of numbers, to test regress instead.")
    ] = None,
    coverage: options.RangeCoverage = 0.9,
    only: options.Only = None,
    quick: options.Quick = False,
    memory: options.Memory = None,
    job: JobFlags,
) -> None:
    """Fit on the past, and test on what came next, period by period.

    Writes node,time,label,predicted and each class's probability.

    Example: suffuse backtest payments.csv cases.csv
    """
    paths = [edges, labels, only, *job.paths]
    suffuse.check_output(output, "table", paths)
    suffuse.check_output(plot, "plot", paths)
    suffuse.check_output(report, "report", paths)
    inputs = job.values(edges, labels, value_column)
    if value_column:
        inputs["value_column"] = inputs.pop("label_column")
    test = suffuse.backtest(
        inputs.pop("graph"),
        **inputs,
        **time_flags.times,
        start=start,
        coverage=coverage,
        only=options.as_path(only),
        quick=quick,
        memory=memory,
    )
    say(repr(test))
    say_summary(test, top)
    options.write(test.to_frame(), output)
    if plot is not None:
        suffuse.write_figure(test.plot(), plot)
        say(f"Wrote the plot to {plot}")
    if report is not None:
        test.write_report(report, top)
        say(f"Wrote the report to {report}")
