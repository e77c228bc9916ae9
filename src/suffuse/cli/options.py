"""Options that several commands share, so that one flag has one meaning."""

import inspect
from collections.abc import Callable
from dataclasses import asdict, dataclass, is_dataclass
from functools import wraps
from typing import TYPE_CHECKING, Annotated, Any

from typer import Argument, Option

import suffuse
from suffuse.cli.terminal import say
from suffuse.errors import InputError, counted

if TYPE_CHECKING:
    import polars as pl

    from suffuse.io import layout

Edges = Annotated[
    str, Argument(metavar="EDGES", help="The graph: an edge list or another graph file; - for stdin.")
]
LabelPath = Annotated[
    str | None,
    Argument(
        metavar="[LABELS]", help="A table of nodes and labels. Leave out if EDGES holds the labels too."
    ),
]
Output = Annotated[
    str | None,
    Option("--output", "-o", metavar="FILE", help="Write .csv, .tsv, .parquet or .xlsx, not CSV to stdout."),
]
Seed = Annotated[int, Option(help="The random seed.")]
Threads = Annotated[int | None, Option(help="The thread count.  [default: all cores]")]
Tune = Annotated[bool, Option("--tune", help="Pick smoothness, mode, damping or time by cross-validation.")]
MinConfidence = Annotated[
    float, Option(help="Give no label below this confidence; the status is then 'uncertain'.")
]
Balanced = Annotated[bool, Option("--balanced", help="With auto, favour rare classes.")]
DropSuspects = Annotated[
    bool, Option("--drop-suspects", help="Do not learn from labels that audit calls suspect.")
]
Top = Annotated[int | None, Option(min=1, help="Write only this many rows.")]
Dim = Annotated[int, Option(help="The embedding's dimensions.")]
Bits = Annotated[int | None, Option(help="Use binary codes of this many bits, a multiple of 64.")]
Directed = Annotated[bool, Option("--directed", help="Keep each row as an arc from source to target.")]


def _column(purpose: str) -> Any:
    return Option(metavar="COLUMN", help=f"The column of {purpose}, by name or by number from 1.")


@dataclass(frozen=True)
class TextOptions:
    format: Annotated[
        str | None, Option(help="The file's format, if its extension does not say: text, parquet, ...")
    ] = None
    delimiter: Annotated[str | None, Option(help="A character, or tab, space, comma, semicolon or pipe.")] = (
        None
    )
    header: Annotated[
        bool | None, Option("--header/--no-header", help="Whether the first row names the columns.")
    ] = None
    encoding: Annotated[str | None, Option(help="The text encoding.  [default: utf-8]")] = None
    decimal: Annotated[str | None, Option(metavar="MARK", help="The decimal mark, '.' or ','.")] = None

    def layout(self) -> "layout.TextOptions":
        from suffuse.io import layout

        return layout.TextOptions(
            delimiter=self.delimiter, header=self.header, encoding=self.encoding, decimal=self.decimal
        )


@dataclass(frozen=True)
class GraphOptions(TextOptions):
    source: Annotated[str | None, _column("one end of the edges")] = None
    target: Annotated[str | None, _column("the other end")] = None
    weight: Annotated[str | None, _column("weights")] = None
    unweighted: Annotated[bool, Option("--unweighted", help="Ignore any weights.")] = False
    duplicates: Annotated[
        str | None,
        Option(metavar="RULE", help="How a pair's two directions merge: max (default), sum, mean or min."),
    ] = None

    def read(self, path: str, *, directed: bool = False) -> "suffuse.Graph":
        graph = suffuse.read_graph(path, directed=directed, **asdict(self))
        edges = (
            counted(graph.n_edges, "arc")
            if directed
            else f"{counted(graph.n_edges, 'edge')}, read as undirected"
        )
        say(f"{path}: {counted(graph.n_nodes, 'node')}, {edges} ({'; '.join(graph.notes)})")
        return graph


@dataclass(frozen=True)
class LabelOptions:
    node_column: Annotated[str | None, _column("nodes in LABELS")] = None
    label_column: Annotated[str | None, _column("labels in LABELS")] = None
    label_attribute: Annotated[
        str | None,
        Option(metavar="NAME", help="The node attribute that holds labels, in GraphML, GEXF, GML or .mat."),
    ] = None
    label_delimiter: Annotated[str | None, Option(help="As --delimiter, for LABELS.")] = None
    label_header: Annotated[
        bool | None, Option("--label-header/--no-label-header", help="As --header, for LABELS.")
    ] = None
    label_encoding: Annotated[
        str | None, Option(help="As --encoding, for LABELS.  [default: that of EDGES]")
    ] = None

    def read(
        self, edges: str, labels: str | None, graph_options: GraphOptions
    ) -> tuple["suffuse.Graph", "pl.DataFrame"]:
        """The graph and its labels."""
        if labels is None and self.label_attribute is None and not edges.lower().endswith(".mat"):
            raise InputError("Give a LABELS file, or --label-attribute if the graph file holds the labels.")
        if edges == "-" == (labels or edges):
            raise InputError("The graph and the labels cannot both come from stdin.")
        if labels is not None:
            from suffuse.io.files import check_readable

            check_readable(labels)
        graph = graph_options.read(edges)
        frame = suffuse.read_labels(
            labels or edges,
            graph=graph,
            format=None if labels else graph_options.format,
            delimiter=self.label_delimiter,
            header=self.label_header,
            encoding=self.label_encoding or graph_options.encoding,
            node_column=self.node_column,
            label_column=self.label_column,
            attribute=self.label_attribute,
        )
        nodes, classes = frame["node"].n_unique(), counted(frame["label"].n_unique(), "class", "classes")
        kind = ", multi-label" if frame.n_unique() > nodes else ""
        say(f"{labels or edges}: {counted(nodes, 'labelled node')}, {classes}{kind}")
        return graph, frame


@dataclass(frozen=True)
class MethodOptions:
    method: Annotated[
        str, Option(help="auto, adadif, robust, ppr, heat, harmonic, zhou, andersen-lang or joachims.")
    ] = "auto"
    steps: Annotated[
        int | None, Option(help="The walk's length.  [auto, adadif: 20, or 10 if multi-label]")
    ] = None
    smoothness: Annotated[
        float | None, Option(help="More favours longer walks.  [auto, adadif: 15, or 5 if multi-label]")
    ] = None
    mode: Annotated[
        str | None, Option(help="adadif's step weights: simplex (default), dictionary or unconstrained.")
    ] = None
    ridge: Annotated[
        float | None, Option(help="Evens out the step weights.  [unconstrained: 0.001; robust: 1000]")
    ] = None
    damping: Annotated[
        float | None, Option(help="The chance of walking on.  [ppr: 0.98; zhou, andersen-lang: 0.99]")
    ] = None
    time: Annotated[float | None, Option(help="The mean walk length.  [heat: 5]")] = None
    balanced: Balanced = False
    quantile: Annotated[
        float | None,
        Option(help="Labels whose residual is above this quantile may be outliers.  [robust: 0.5]"),
    ] = None
    rounding: Annotated[
        str | None, Option(help="How harmonic, zhou, andersen-lang and joachims pick a class: value or rank.")
    ] = None
    tau: Annotated[
        float | None, Option(help="Solve zhou by push, to this residual for each unit of degree.")
    ] = None
    tune: Tune = False
    drop_suspects: DropSuspects = False


def with_option_groups(command: Callable[..., None]) -> Callable[..., None]:
    """Show Typer the fields of each dataclass parameter as options, and give the command the dataclass."""
    own = inspect.signature(command).parameters.values()
    groups: dict[str, Any] = {each.name: each.annotation for each in own if is_dataclass(each.annotation)}
    fields = {name: inspect.signature(group).parameters for name, group in groups.items()}
    flat = [
        field for each in own for field in (fields[each.name].values() if each.name in groups else [each])
    ]

    @wraps(command)
    def run(**values: Any) -> None:
        built = {
            name: group(**{field: values.pop(field) for field in fields[name]})
            for name, group in groups.items()
        }
        command(**values, **built)

    run.__signature__ = inspect.Signature([each.replace(kind=each.KEYWORD_ONLY) for each in flat])  # type: ignore[attr-defined]
    run.__annotations__ = {each.name: each.annotation for each in flat}
    return run


def prepare_output(path: str | None, *inputs: str | None, other_extensions: tuple[str, ...] = ()) -> None:
    from suffuse.io.writers import check_output

    check_output(path, other_extensions, inputs=[each for each in inputs if each])


def write(frame: "pl.DataFrame", path: str | None) -> None:
    from suffuse.io.writers import write_table

    write_table(frame, path)
    if path not in (None, "-"):
        say(f"Wrote {counted(len(frame), 'row')} to {path}")
