"""Flags that say how to read each input. They become the options of a `File`, which the job then reads."""

from dataclasses import dataclass, field, fields, replace
from typing import Annotated, Any

from typer import Option

import suffuse
from suffuse.cli import options
from suffuse.cli.terminal import say
from suffuse.errors import InputError, counted

_CHOICES = ("label_column", "label_format", "label_split", "unlabelled")


def column_option(purpose: str) -> Any:
    return Option(metavar="COLUMN", help=f"The column of {purpose}, by name or by number from 1.")


def _named_for(group: Any, prefix: str) -> dict[str, Any]:
    """The flags of a group that were given, by the names of a reader's options."""
    return {
        name.removeprefix(prefix): value
        for name, value in vars(group).items()
        if value is not None and value != []
    }


def _file_options(group: Any, prefix: str, *others: str) -> dict[str, Any]:
    """Those of them that say how to read a file, which the `others` do not."""
    left_out = {name.removeprefix(prefix) for name in others}
    return {name: value for name, value in _named_for(group, prefix).items() if name not in left_out}


def _refuse_unused(group: Any, needed: str) -> None:
    for name, value in vars(group).items():
        if value not in (None, False, []):
            raise InputError(f"`{name}` applies only with --{needed}.")


@dataclass(frozen=True)
class TextFlags:
    format: Annotated[
        str | None,
        Option(
            metavar="FORMAT",
            help="If the extension does not say: text, parquet or xlsx; for a graph also matrix, adjlist, "
            "graphml, gexf, gml, json, pajek, metis, sif, mtx, npz, mat or suffuse.",
        ),
    ] = None
    delimiter: Annotated[str | None, Option(help="A character, or tab, space, comma, semicolon or pipe.")] = (
        None
    )
    header: Annotated[
        bool | None, Option("--header/--no-header", help="Whether the first row names the columns.")
    ] = None
    encoding: Annotated[str | None, Option(help="The text encoding.  [default: utf-8]")] = None
    decimal: Annotated[str | None, Option(metavar="MARK", help="The decimal mark, '.' or ','.")] = None
    sheet: Annotated[
        str | None, Option(metavar="NAME", help="A workbook's sheet.  [default: the first visible one]")
    ] = None


@dataclass(frozen=True)
class GraphFlags(TextFlags):
    source: Annotated[str | None, column_option("one end of the edges")] = None
    target: Annotated[str | None, column_option("the other end")] = None
    weight: Annotated[str | None, column_option("weights")] = None
    unweighted: Annotated[bool, Option("--unweighted", help="Ignore any weights.")] = False
    duplicates: Annotated[
        str | None, options.choice("max sum mean min", "How a pair's two directions merge.  [default: max]")
    ] = None
    bipartite: Annotated[
        bool | None,
        Option("--bipartite/--no-bipartite", help="The ends are two kinds of node, as user:1 and item:1."),
    ] = None
    id_attribute: Annotated[
        str | None,
        Option(metavar="NAME", help="The node attribute that holds the ids, in GraphML, GEXF, GML or JSON."),
    ] = None

    def file(self, path: str, **options: Any) -> "suffuse.File":
        return suffuse.File(path, **vars(self), **options)


@dataclass(frozen=True)
class EventFlags:
    edge_attributes: Annotated[
        bool | None,
        Option(
            "--edge-attributes/--no-edge-attributes",
            help="Learn from the edges' other columns.  [default: if they have any]",
        ),
    ] = None
    date_order: Annotated[
        str | None, options.choice("dmy mdy ymd", "For dates such as 03/04/2024, if no date shows it.")
    ] = None
    time_format: Annotated[
        str | None,
        Option(metavar="PATTERN", help="A strftime pattern, for times that are not read by themselves."),
    ] = None
    edge_time: Annotated[
        str | None, Option(metavar="COLUMN", help="The edges' times.  [default: the column of dates]")
    ] = None
    relation: Annotated[
        str | None, Option(metavar="COLUMN", help="The kind of each edge; each kind gets its own weight.")
    ] = None
    edge_column: Annotated[
        list[str] | None, Option(metavar="COLUMN", help="Use only this other column; repeat for several.")
    ] = None
    as_of: Annotated[
        str | None, Option(metavar="DATE", help="Ignore edges, and dated labels, from this moment on.")
    ] = None

    @property
    def options(self) -> dict[str, Any]:
        return {
            "edge_attributes": self.edge_attributes,
            "date_order": self.date_order,
            "time_format": self.time_format,
            "time": self.edge_time,
            "relation": self.relation,
            "columns": self.edge_column or None,
            "as_of": self.as_of,
        }


@dataclass(frozen=True)
class PointFlags:
    k: Annotated[int | None, Option("--k", "-k", help="The neighbours of each point.  [default: 10]")] = None
    weighting: Annotated[
        str | None,
        options.choice("self-tuning fixed none", "The neighbours' weights.  [default: self-tuning]"),
    ] = None
    width: Annotated[
        float | None, Option(help="The width of fixed weights.  [default: the typical distance]")
    ] = None
    metric: Annotated[str | None, options.choice("euclidean cosine", "[default: euclidean]")] = None
    standardize: Annotated[
        bool | None,
        Option("--standardize/--no-standardize", help="Give all features one scale.  [default: if uneven]"),
    ] = None
    search: Annotated[str | None, options.choice("auto exact approximate", "[default: auto, by size]")] = None
    densify: Annotated[
        int | None, Option(metavar="K", help="Also link points by paths of up to K steps.")
    ] = None
    keep: Annotated[
        int | None, Option(help="With --densify, keep this many heaviest neighbours of each point.")
    ] = None
    id_column: Annotated[str | None, column_option("the points' ids")] = None
    ignore: Annotated[list[str] | None, column_option("something that is no feature")] = None

    def linked(
        self, path: str, text: TextFlags, seed: int, threads: int | None, label_column: str | None = None
    ) -> tuple["suffuse.Graph", "suffuse.Points"]:
        if self.keep is not None and self.densify is None:
            raise InputError("--keep applies only with --densify.")
        layout = {each.name: getattr(text, each.name) for each in fields(TextFlags)}
        points = suffuse.read_points(
            path, id_column=self.id_column, label_column=label_column, ignore=self.ignore or (), **layout
        )
        names = ("k", "weighting", "width", "metric", "standardize", "search")
        given = {name: value for name, value in _named_for(self, "").items() if name in names}
        if getattr(text, "unweighted", False):
            given["weighting"] = "none"
        graph: suffuse.Graph = suffuse.knn_graph(points, **given, seed=seed, threads=threads)
        if self.densify is not None:
            graph = suffuse.densify(graph, self.densify, keep=self.keep, threads=threads)
        say(
            f"{path}: {counted(graph.n_nodes, 'point')}, {counted(graph.n_edges, 'edge')} ({'; '.join(graph.notes)})"
        )
        return graph, points


@dataclass(frozen=True, kw_only=True)
class NetworkFlags:
    points: Annotated[
        bool,
        Option(
            "--points", help="EDGES is a table of feature vectors; link each to its nearest, as knn does."
        ),
    ] = False
    point_flags: PointFlags
    graph_flags: GraphFlags
    seed: options.Seed = 0
    threads: options.Threads = None

    def graph(
        self, path: str, label_column: str | None = None, **events: Any
    ) -> tuple[Any, "suffuse.Points | None"]:
        own = self.graph_flags
        if not self.points:
            _refuse_unused(self.point_flags, "points")
            return own.file(path, **events), None
        if any(value for name, value in events.items() if name not in ("date_order", "time_format")):
            raise InputError("--edge-attributes and its kin apply to edges, not to --points.")
        if own.source or own.target or own.weight or own.duplicates or own.bipartite:
            raise InputError(
                "--source, --target, --weight, --duplicates and --bipartite apply to edges, not to --points."
            )
        return self.point_flags.linked(path, own, self.seed, self.threads, label_column)


@dataclass(frozen=True)
class AttributeFlags:
    attributes: Annotated[
        list[str] | None,
        Option(metavar="FILE", help="A table about the nodes, with a column of ids; repeat for several."),
    ] = None
    attribute_column: Annotated[
        list[str] | None,
        Option(metavar="COLUMN", help="Use only this column of --attributes; repeat for several."),
    ] = None
    attribute_kind: Annotated[
        list[str] | None,
        Option(
            metavar="COLUMN=KIND",
            help="Read a column as number, date, boolean, category, text or vector; or ignore it.",
        ),
    ] = None
    attribute_node_column: Annotated[
        str | None, Option(metavar="COLUMN", help="The column of ids in --attributes.")
    ] = None
    attribute_delimiter: Annotated[str | None, Option(help="As --delimiter, for --attributes.")] = None
    attribute_header: Annotated[
        bool | None, Option("--attribute-header/--no-attribute-header", help="As --header, for --attributes.")
    ] = None
    attribute_encoding: Annotated[
        str | None, Option(help="As --encoding, for --attributes.  [default: that of EDGES]")
    ] = None
    attribute_decimal: Annotated[
        str | None, Option(metavar="MARK", help="As --decimal, for --attributes.")
    ] = None
    attribute_sheet: Annotated[str | None, Option(metavar="NAME", help="As --sheet, for --attributes.")] = (
        None
    )

    @property
    def files(self) -> list["suffuse.File"] | None:
        if not self.attributes:
            _refuse_unused(self, "attributes")
        kinds = options.pairs_of("attribute-kind", self.attribute_kind, "zip=category")
        reading = _file_options(self, "attribute_", "attributes", "attribute_column", "attribute_kind")
        reading |= {"columns": self.attribute_column or None, "kinds": kinds or None}
        return [suffuse.File(path, **reading) for path in self.attributes or ()] or None


@dataclass(frozen=True)
class LabelFlags:
    node_column: Annotated[str | None, column_option("nodes in LABELS")] = None
    label_column: Annotated[
        str | None, Option(metavar="COLUMN", help="The column of labels, in LABELS or --attributes.")
    ] = None
    more_labels: Annotated[
        list[str] | None,
        Option(metavar="FILE", help="Add the labels of this node,label table, as from suggest."),
    ] = None
    label_attribute: Annotated[
        str | None,
        Option(metavar="NAME", help="The node attribute that holds labels, in GraphML, GEXF, GML or .mat."),
    ] = None
    label_format: Annotated[
        str | None,
        options.choice(
            "pairs lists indicators",
            "A row for each label (default); a row of a node's labels; or a 0/1 column for each class.",
        ),
    ] = None
    label_split: Annotated[
        str | None, Option(metavar="MARK", help="Split a cell into several labels at this mark.")
    ] = None
    unlabelled: Annotated[
        list[str] | None, Option(metavar="VALUE", help="A label that means no label; repeat for several.")
    ] = None
    label_sheet: Annotated[str | None, Option(metavar="NAME", help="As --sheet, for LABELS.")] = None
    label_delimiter: Annotated[str | None, Option(help="As --delimiter, for LABELS.")] = None
    label_header: Annotated[
        bool | None, Option("--label-header/--no-label-header", help="As --header, for LABELS.")
    ] = None
    label_decimal: Annotated[str | None, Option(metavar="MARK", help="As --decimal, for LABELS.")] = None
    label_encoding: Annotated[
        str | None, Option(help="As --encoding, for LABELS.  [default: that of EDGES]")
    ] = None


@dataclass(frozen=True)
class ExampleFlags:
    set_column: Annotated[str | None, column_option("sets in EXAMPLES")] = None
    example_sheet: Annotated[str | None, Option(metavar="NAME", help="As --sheet, for EXAMPLES.")] = None
    example_delimiter: Annotated[str | None, Option(help="As --delimiter, for EXAMPLES.")] = None
    example_encoding: Annotated[
        str | None, Option(help="As --encoding, for EXAMPLES.  [default: that of EDGES]")
    ] = None


@dataclass(frozen=True)
class TableFlags:
    """The graph, and the tables about its nodes."""

    attribute_flags: AttributeFlags
    event_flags: EventFlags
    network: NetworkFlags
    text_model: Annotated[
        str | None,
        Option(
            metavar="NAME",
            help="The sentence encoder: a name, a folder or none.  [default: Xenova/all-MiniLM-L6-v2]",
        ),
    ] = field(default=None, kw_only=True)

    @property
    def attributes(self) -> list[str]:
        return self.attribute_flags.attributes or []

    def inputs_of(self, edges: str | None, label_column: str | None = None) -> dict[str, Any]:
        return {
            "attributes": self.attribute_flags.files,
            "graph": edges and self.network.graph(edges, label_column, **self.event_flags.options)[0],
            "text_model": self.text_model,
            "seed": self.network.seed,
            "threads": self.network.threads,
        }

    def examples(self, edges: str | None, examples: str | None, flags: ExampleFlags) -> dict[str, Any]:
        """The arguments of `find`."""
        file = examples and suffuse.File(examples, **_file_options(flags, "example_", "set_column"))
        return self.inputs_of(edges) | {"examples": file, "set_column": flags.set_column}


@dataclass(frozen=True)
class JobFlags(TableFlags):
    label_flags: LabelFlags

    @property
    def paths(self) -> list[str]:
        """Of the inputs that flags name, so that no output takes their place."""
        return [*self.attributes, *(self.label_flags.more_labels or ())]

    def inputs(self, edges: str | None, labels: str | None) -> dict[str, Any]:
        """The arguments that `classify` and its kin share."""
        own = self.label_flags
        known: Any = suffuse.File(labels, **_file_options(own, "label_", "more_labels", *_CHOICES))
        if own.more_labels:
            known = [known, *map(suffuse.File, own.more_labels)]
        choices = {name: getattr(own, name) for name in _CHOICES if getattr(own, name)}
        return self.inputs_of(edges, None if labels else own.label_column) | choices | {"labels": known}

    def values(self, edges: str | None, values: str | None, column: str | None) -> dict[str, Any]:
        """For numbers, --value-column stands where --label-column does."""
        own = self.label_flags
        if own.label_format or own.label_split or (column and own.label_column):
            raise InputError(
                "Values are one number a cell: name their column with --value-column, and no other label option."
            )
        job = replace(self, label_flags=replace(own, label_column=column or own.label_column))
        return job.inputs(edges, values)
