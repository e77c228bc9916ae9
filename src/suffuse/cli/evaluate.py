from collections.abc import Callable
from typing import Annotated, Any

from typer import Option

import suffuse
from suffuse.cli import options
from suffuse.cli.inputs import JobOptions
from suffuse.cli.terminal import say
from suffuse.errors import InputError, show


def _several(what: str) -> Any:
    return Option(metavar="A,B,...", help=f"{what} to compare, repeated or separated by commas.")


def _parsed(flag: str, values: list[str], convert: Callable[[str], Any]) -> list[Any]:
    try:
        return [convert(part.strip()) for value in values for part in value.split(",")]
    except ValueError as error:
        raise InputError(
            f"--{flag} needs {'whole ' * (convert is int)}numbers; got {show(','.join(values))}."
        ) from error


def evaluate(
    edges: options.Edges,
    labels: options.LabelPath = None,
    *,
    output: options.Output = None,
    method: Annotated[list[str] | None, _several("Methods")] = None,
    steps: Annotated[list[str] | None, _several("Walk lengths")] = None,
    smoothness: Annotated[list[str] | None, _several("Values of adadif's smoothness")] = None,
    mode: Annotated[list[str] | None, _several("Modes of adadif")] = None,
    ridge: Annotated[list[str] | None, _several("Values of adadif's or robust's ridge")] = None,
    quantile: Annotated[list[str] | None, _several("Values of robust's quantile")] = None,
    tau: Annotated[list[str] | None, _several("Values of zhou's tau")] = None,
    damping: Annotated[list[str] | None, _several("Values of ppr's damping")] = None,
    time: Annotated[list[str] | None, _several("Values of heat's time")] = None,
    rounding: Annotated[list[str] | None, _several("Roundings, value or rank,")] = None,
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
    seed: options.Seed = 0,
    threads: options.Threads = None,
    job: JobOptions,
) -> None:
    """Compare methods and parameters on held-out labels.

    Writes micro-F1, macro-F1 and the share of nodes left without an answer, as fractions.

    Example: suffuse evaluate edges.csv labels.csv --method adadif,ppr --damping 0.85,0.98 --per-class 20
    """
    given: dict[str, tuple[list[str] | None, Callable[[str], Any]]] = {
        "method": (method, str),
        "steps": (steps, int),
        "smoothness": (smoothness, float),
        "mode": (mode, str),
        "ridge": (ridge, float),
        "quantile": (quantile, float),
        "tau": (tau, float),
        "damping": (damping, float),
        "time": (time, float),
        "rounding": (rounding, str),
    }
    grid: dict[str, Any] = {
        name: _parsed(name, values, convert) for name, (values, convert) in given.items() if values
    }
    if signature and (
        set(grid) - {"steps"} or tune or balanced or quick or drop_suspects or min_confidence or by_class
    ):
        raise InputError(
            "--signature scores single walk lengths, so it takes no method or parameter but --steps."
        )
    if signature and job.attributes:
        raise InputError("--signature scores single walk lengths, so it cannot use --attributes.")
    options.prepare_output(output, edges, labels, *job.paths)
    split: dict[str, Any] = {"folds": folds, "per_class": per_class, "fraction": fraction, "trials": trials}
    with job.read(edges, labels, seed, threads) as inputs:
        if signature:
            del inputs["attributes"]
            table = suffuse.signature(**inputs, steps=max(grid.get("steps", [20])), **split)
            bound = suffuse.walk_length_bound(inputs["graph"], inputs["labels"])
            say(f"Bound on a useful walk's length (gamma 0.001): {bound:.0f}")
        else:
            table = suffuse.evaluate(
                **inputs,
                balanced=balanced,
                quick=quick,
                tune=tune,
                drop_suspects=drop_suspects,
                min_confidence=min_confidence,
                by_class=by_class,
                **grid,
                **split,
            )
    options.write(table, output)
