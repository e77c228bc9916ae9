"""Options that several commands share, so that one flag has one meaning."""

from dataclasses import dataclass
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Any

from typer import Argument, Option

import suffuse
from suffuse.cli.terminal import check_before_fit, say
from suffuse.errors import InputError, counted, show

if TYPE_CHECKING:
    import polars as pl


def choice(choices: str, help: str) -> Any:
    """The call behind the command checks the value, so that a Python user gets the same message."""
    return Option(metavar=f"[{choices.replace(' ', '|')}]", help=help)


Edges = Annotated[str, Argument(metavar="EDGES", help="An edge list or other graph file; - for stdin.")]
AnyEdges = Annotated[
    str | None,
    Argument(
        metavar="EDGES", help="An edge list or other graph file. With none, --attributes rows are linked."
    ),
]
Classes = Annotated[
    str | None,
    Option(metavar="FILE", help="Class names, one a line or with descriptions. Texts then need no labels."),
]
LabelPath = Annotated[str | None, Argument(metavar="LABELS", help="A table of nodes and their labels.")]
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
Precision = Annotated[float | None, Option(help="Keep only as many answers as are this share right.")]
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
NoLabelTime = Annotated[bool, Option("--no-label-time", help="Ignore the labels' dates.")]


@dataclass(frozen=True)
class TimeFlags:
    label_time: Annotated[
        str | None,
        Option(metavar="COLUMN", help="When each label became known.  [default: the column of dates]"),
    ] = None
    no_label_time: NoLabelTime = False
    static_edges: Annotated[
        bool, Option("--static-edges", help="Edges with no times were there before every label.")
    ] = False

    @property
    def times(self) -> dict[str, Any]:
        if self.no_label_time and self.label_time is not None:
            raise InputError("Give --label-time or --no-label-time, and not both.")
        return {
            "label_time": False if self.no_label_time else self.label_time,
            "static_edges": self.static_edges,
        }


RangeCoverage = Annotated[float, Option(help="The share of true values that the ranges are to hold.")]
Join = Annotated[bool, Option("--join", help="Write the nodes' table, with predictions added.")]
Report = Annotated[str | None, Option(metavar="FILE", help="Also write a page on the job, as .html.")]
Top = Annotated[int | None, Option(min=1, help="Write only this many rows.")]
Dim = Annotated[int, Option(help="The embedding's dimensions.")]
Bits = Annotated[int | None, Option(help="Use binary codes of this many bits, a multiple of 64.")]
Seeds = Annotated[list[str] | None, Option("--from", metavar="ID", help="A seed node; repeat for several.")]
Refine = Annotated[str | None, choice("mqi local-flow flow", "Improve sets by maximum flows.")]
Directed = Annotated[bool, Option("--directed", help="Keep each row as an arc from source to target.")]


@dataclass(frozen=True)
class MethodFlags:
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


Memory = Annotated[
    str | None, Option(metavar="SIZE", help="The most memory that a process may take, such as 6GB.")
]


@dataclass(frozen=True)
class ScaleFlags:
    memory: Memory = None
    scheduler: Annotated[
        str | None, Option(metavar="ADDRESS", help="Run on this Dask cluster; -o then names a folder.")
    ] = None
    workers: Annotated[
        int | None, Option(min=1, help="Run on this many new local Dask workers; -o then names a folder.")
    ] = None

    @property
    def on_cluster(self) -> bool:
        return self.scheduler is not None or self.workers is not None

    def refuse(self, **flags: Any) -> None:
        """Those that need the whole table in one place."""
        for name, value in flags.items():
            if value and self.on_cluster:
                raise InputError(f"`{name}` does not run on a cluster. Leave it out, or run on one machine.")


def write(frame: "pl.DataFrame", path: str | None) -> None:
    suffuse.write_table(frame, path)
    if path not in (None, "-"):
        say(f"Wrote {counted(len(frame), 'row')} to {path}")


def limit_rows(path: str | None, top: int | None = None) -> None:
    """Refuse a table of nodes that is too long for its format, as soon as they are counted."""
    check_before_fit(
        lambda data: suffuse.check_output(
            path if str(path).lower().endswith(".xlsx") else None,
            "classification",
            rows=min(data.graph.n_nodes, top or data.graph.n_nodes),
        )
    )


def as_path(text: str | None) -> Path | None:
    """As text, a path could be taken for an id."""
    return None if text is None else Path(text)


@dataclass(frozen=True)
class ModelFlags:
    save: Annotated[str | None, Option(metavar="FILE", help="Save the fitted model, as .npz.")] = None
    load: Annotated[str | None, Option(metavar="FILE", help="Apply a saved model, with no new fit.")] = None

    def loaded(self, task: str, **fitting: Any) -> "suffuse.Model":
        """`fitting` are the options that only a fit can use."""
        for name in (name for name, value in fitting.items() if value):
            raise InputError(f"`{name}` applies to a fit, and --load fits nothing. Leave out one of them.")
        model = suffuse.load_model(str(self.load))
        if model.task != task:
            listing = ", or with review --edges" * (model.task == "classify-edges")
            raise InputError(
                f"This model was saved by {model.task}. Load it with suffuse {model.task}{listing}."
            )
        return model

    def paths(self, *named: str | None) -> list[str | None]:
        """All the inputs, once it is known that the model can be saved."""
        suffuse.check_output(self.save, "model", paths := [*named, self.load])
        return paths

    def write(self, result: Any) -> None:
        if self.save is not None:
            result.save(self.save)
            say(f"Saved the model to {self.save}")
