"""Options that several commands share, so that one flag has one meaning."""

from dataclasses import dataclass
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Any

from typer import Argument, Option

from suffuse.cli.terminal import say
from suffuse.errors import InputError, counted, show

if TYPE_CHECKING:
    import polars as pl


def choice(choices: str, help: str) -> Any:
    """The call behind the command checks the value, so that a Python user gets the same message."""
    return Option(metavar=f"[{choices.replace(' ', '|')}]", help=help)


Edges = Annotated[str, Argument(metavar="EDGES", help="An edge list or other graph file; - for stdin.")]
LabelPath = Annotated[
    str | None,
    Argument(metavar="LABELS", help="A table of nodes and their labels."),
]
Output = Annotated[
    str | None,
    Option("--output", "-o", metavar="FILE", help="Write .csv, .tsv, .parquet or .xlsx, not stdout."),
]
Seed = Annotated[int, Option(help="The random seed.")]
Threads = Annotated[int | None, Option(help="The thread count.  [default: all cores]")]
Tune = Annotated[bool, Option("--tune", help="Pick smoothness, mode, damping or time by cross-validation.")]
MinConfidence = Annotated[
    float, Option(help="Give no label below this confidence; the status is then 'uncertain'.")
]
Balanced = Annotated[bool, Option("--balanced", help="With auto, favour rare classes.")]
Quick = Annotated[bool, Option("--quick", help="Use only short walks and the attributes.")]
DropSuspects = Annotated[
    bool, Option("--drop-suspects", help="Do not learn from labels that audit calls suspect.")
]
BaseRates = Annotated[
    list[str] | None,
    Option(
        "--base-rate",
        metavar="CLASS=SHARE",
        help="A class's true share, if its share of the labels differs; repeat for several.",
    ),
]
Only = Annotated[str | None, Option(metavar="FILE", help="The nodes that matter: a list of ids, or a table.")]
LabelTime = Annotated[
    str | None, Option(metavar="COLUMN", help="When each label became known; only the past then teaches.")
]
ValueColumn = Annotated[
    str | None, Option(metavar="COLUMN", help="The column of values, in VALUES or --attributes.")
]
Coverage = Annotated[float, Option(help="The share of true values that the ranges are to hold.")]
Join = Annotated[bool, Option("--join", help="Write the nodes' table, with predictions added.")]
Report = Annotated[str | None, Option(metavar="FILE", help="Also write a page on the job, as .html.")]
Top = Annotated[int | None, Option(min=1, help="Write only this many rows.")]
Dim = Annotated[int, Option(help="The embedding's dimensions.")]
Bits = Annotated[int | None, Option(help="Use binary codes of this many bits, a multiple of 64.")]
Seeds = Annotated[list[str] | None, Option("--from", metavar="ID", help="A seed node; repeat for several.")]
Refine = Annotated[str | None, choice("mqi local-flow flow", "Improve sets by maximum flows.")]
Directed = Annotated[bool, Option("--directed", help="Keep each row as an arc from source to target.")]


@dataclass(frozen=True)
class MethodOptions:
    method: Annotated[
        str | None,
        choice("auto adadif robust ppr heat harmonic zhou andersen-lang joachims", "[default: auto]"),
    ] = None
    steps: Annotated[
        int | None, Option(help="The walk's length.  [auto, adadif: 20, or 10 if multi-label]")
    ] = None
    smoothness: Annotated[
        float | None, Option(help="More favours longer walks.  [auto, adadif: 15, or 5 if multi-label]")
    ] = None
    mode: Annotated[
        str | None, choice("simplex dictionary unconstrained", "adadif's step weights.  [default: simplex]")
    ] = None
    ridge: Annotated[
        float | None, Option(help="Evens out the step weights.  [unconstrained: 0.001; robust: 1000]")
    ] = None
    damping: Annotated[
        float | None, Option(help="The chance of walking on.  [ppr: 0.98; zhou, andersen-lang: 0.99]")
    ] = None
    time: Annotated[float | None, Option(help="The mean walk length.  [heat: 5]")] = None
    balanced: Balanced = False
    quick: Quick = False
    quantile: Annotated[
        float | None,
        Option(help="Labels whose residual is above this quantile may be outliers.  [robust: 0.5]"),
    ] = None
    rounding: Annotated[
        str | None, choice("value rank", "How harmonic, zhou, andersen-lang and joachims pick a class.")
    ] = None
    tau: Annotated[
        float | None, Option(help="Solve zhou by push, to this residual for each unit of degree.")
    ] = None
    tune: Tune = False
    drop_suspects: DropSuspects = False


def pairs_of(flag: str, texts: list[str] | None, example: str) -> dict[str, str]:
    """NAME=VALUE, in which the name may hold an equals sign."""
    pairs = [text.rpartition("=") for text in texts or ()]
    if wrong := [value for name, _, value in pairs if not name]:
        raise InputError(f"--{flag} needs a pair such as {example}; got {show(wrong[0])}.")
    return {name.strip(): value.strip() for name, _, value in pairs}


def base_rates_of(texts: list[str] | None) -> dict[str, float] | None:
    rates = {}
    for label, text in pairs_of("base-rate", texts, "fraud=0.02").items():
        try:
            rates[label] = float(text.removesuffix("%")) / (100 if text.endswith("%") else 1)
        except ValueError as error:
            raise InputError(f"--base-rate needs a share such as 0.02 or 2%; got {show(text)}.") from error
    return rates or None


def prepare_output(path: str | None, *inputs: str | None, other_extensions: tuple[str, ...] = ()) -> None:
    from suffuse.write.tables import check_output

    check_output(path, other_extensions, inputs=[each for each in inputs if each])


def check_rows(path: str | None, count: int) -> None:

    check_rows(path, count)


def prepare_report(path: str | None, *inputs: str | None, has_figures: bool = True) -> None:
    if path is not None:
        from suffuse.write.pages import check_report_path
        from suffuse.write.tables import check_not_input

        check_not_input(path, [each for each in inputs if each])
        check_report_path(path, has_figures=has_figures)


def nodes_in(path: str | None) -> "Path | None":
    """For --only. As text, a path could be taken for an id."""
    from suffuse.read.files import check_readable

    if path is None:
        return None
    check_readable(path)
    return Path(path)


def prepare_model_file(path: str | None, *inputs: str | None) -> None:
    from suffuse.read.files import extension_of

    if path is not None and extension_of(path) != "npz":
        raise InputError(f"Cannot write {path}: a model's extension must be .npz.")
    prepare_output(path, *inputs, other_extensions=("npz",))


def write(frame: "pl.DataFrame", path: str | None) -> None:
    from suffuse.write.tables import write_table

    write_table(frame, path)
    if path not in (None, "-"):
        say(f"Wrote {counted(len(frame), 'row')} to {path}")
