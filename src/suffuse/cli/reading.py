"""Options that say how to read graphs, points and labels, and the reading itself."""

from dataclasses import asdict, dataclass, fields, replace
from typing import TYPE_CHECKING, Annotated, Any

from typer import Option

import suffuse
from suffuse.cli import options
from suffuse.cli.terminal import flags_named, say
from suffuse.errors import InputError, counted

if TYPE_CHECKING:
    import polars as pl

    from suffuse.read import layout
    from suffuse.read.label_table import LabelChoices, LabelTable


def column_option(purpose: str) -> Any:
    return Option(metavar="COLUMN", help=f"The column of {purpose}, by name or by number from 1.")


@dataclass(frozen=True)
class TextOptions:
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

    def layout(self) -> "layout.TextOptions":
        from suffuse.read import layout

        return layout.TextOptions(
            delimiter=self.delimiter,
            header=self.header,
            encoding=self.encoding,
            decimal=self.decimal,
            sheet=self.sheet,
        )


@dataclass(frozen=True)
class GraphOptions(TextOptions):
    source: Annotated[str | None, column_option("one end of the edges")] = None
    target: Annotated[str | None, column_option("the other end")] = None
    weight: Annotated[str | None, column_option("weights")] = None
    unweighted: Annotated[bool, Option("--unweighted", help="Ignore any weights.")] = False
    duplicates: Annotated[
        str | None,
        options.choice("max sum mean min", "How a pair's two directions merge.  [default: max]"),
    ] = None
    bipartite: Annotated[
        bool,
        Option("--bipartite", help="The ends are two kinds of node: keep them apart, as user:1 and item:1."),
    ] = False
    id_attribute: Annotated[
        str | None,
        Option(metavar="NAME", help="The node attribute that holds the ids, in GraphML, GEXF, GML or JSON."),
    ] = None

    def read(self, path: str, *, directed: bool = False, client: Any = None) -> "suffuse.Graph":
        graph = suffuse.read_graph(path, directed=directed, client=client, **asdict(self))
        edges = (
            counted(graph.n_edges, "arc")
            if directed
            else f"{counted(graph.n_edges, 'edge')}, read as undirected"
        )
        say(f"{path}: {counted(graph.n_nodes, 'node')}, {edges} ({'; '.join(graph.notes)})")
        return graph


@dataclass(frozen=True)
class PointOptions:
    k: Annotated[int | None, Option("--k", "-k", help="The neighbours of each point.  [default: 10]")] = None
    weighting: Annotated[
        str | None,
        options.choice("self-tuning fixed none", "The neighbours' weights.  [default: self-tuning]"),
    ] = None
    width: Annotated[
        float | None, Option(help="The width of fixed weights.  [default: the typical distance]")
    ] = None
    metric: Annotated[str | None, options.choice("euclidean cosine", "[default: euclidean]")] = None
    standardize: Annotated[bool, Option("--standardize", help="Give all features the same scale.")] = False
    search: Annotated[str | None, options.choice("auto exact approximate", "[default: auto, by size]")] = None
    densify: Annotated[
        int | None, Option(metavar="K", help="Also link points by paths of up to K steps.")
    ] = None
    keep: Annotated[
        int | None, Option(help="With --densify, keep this many heaviest neighbours of each point.")
    ] = None
    id_column: Annotated[str | None, column_option("the points' ids")] = None
    ignore: Annotated[list[str] | None, column_option("something that is no feature")] = None

    def read_points(
        self, path: str, text: TextOptions, seed: int, threads: int | None, label_column: str | None = None
    ) -> tuple["suffuse.Graph", "pl.DataFrame | None"]:
        """The points' graph, and any labels that their file holds."""
        if self.keep is not None and self.densify is None:
            raise InputError("--keep applies only with --densify.")
        layout = {each.name: getattr(text, each.name) for each in fields(TextOptions)}
        points = suffuse.read_points(
            path, id_column=self.id_column, label_column=label_column, ignore=self.ignore or (), **layout
        )
        names = ("k", "weighting", "width", "metric", "standardize", "search")
        given = {name: getattr(self, name) for name in names if getattr(self, name) is not None}
        if getattr(text, "unweighted", False):
            given["weighting"] = "none"
        graph: suffuse.Graph = suffuse.knn_graph(points, **given, seed=seed, threads=threads)
        if self.densify is not None:
            graph = suffuse.densify(graph, self.densify, keep=self.keep, threads=threads)
        say(
            f"{path}: {counted(graph.n_nodes, 'point')}, {counted(graph.n_edges, 'edge')} ({'; '.join(graph.notes)})"
        )
        return graph, points.labels


@dataclass(frozen=True)
class SourceOptions(PointOptions):
    points: Annotated[
        bool,
        Option(
            "--points", help="EDGES is a table of feature vectors; link each to its nearest, as knn does."
        ),
    ] = False

    def read(
        self,
        path: str,
        graph_options: GraphOptions,
        seed: int,
        threads: int | None,
        label_column: str | None = None,
        client: Any = None,
    ) -> tuple["suffuse.Graph", "pl.DataFrame | None"]:
        if not self.points:
            if given := [name for name, value in asdict(self).items() if value not in (None, False)]:
                raise InputError(f"--{given[0].replace('_', '-')} applies only with --points.")
            return graph_options.read(path, client=client), None
        if (
            graph_options.source
            or graph_options.target
            or graph_options.weight
            or graph_options.duplicates
            or graph_options.bipartite
        ):
            raise InputError(
                "--source, --target, --weight, --duplicates and --bipartite apply to edges, not to --points."
            )
        return self.read_points(path, graph_options, seed, threads, label_column)


@dataclass(frozen=True)
class LabelOptions:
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

    def check(self, edges: str, labels: str | None, source: SourceOptions) -> None:
        """Before the graph is read, which may take long."""
        from suffuse.read.files import check_readable

        if not (labels or self.label_attribute or source.points or edges.lower().endswith(".mat")):
            raise InputError(
                "Give LABELS; or --label-column if --attributes holds them, or --label-attribute if EDGES does."
            )
        if edges == "-" == (labels or edges):
            raise InputError("The graph and the labels cannot both come from stdin.")
        if labels is not None:
            check_readable(labels)

    def read_for(
        self,
        graph: "suffuse.Graph",
        inner: "pl.DataFrame | None",
        edges: str,
        labels: str | None,
        graph_options: GraphOptions,
        source: SourceOptions,
        choices: "LabelChoices",
    ) -> "LabelTable":
        """`inner` are the labels that a file of points held."""
        from suffuse.read.label_table import LabelTable, retyped

        if labels is None and source.points:
            if inner is None:
                raise InputError(
                    "Give a LABELS file, or --label-column if the points' file holds the labels."
                )
            found = choices.applied(
                retyped(LabelTable(inner.drop_nulls(), edges, self.label_column), choices)
            )
        else:
            own = ("attribute", "decimal", "delimiter", "encoding", "header", "sheet")
            with flags_named(**{name: f"label_{name}" for name in own}):
                found = self._read_file(edges, labels, graph, graph_options, choices)
        return self._with_more(found, labels or edges, graph, graph_options, choices)

    @property
    def is_one_column(self) -> bool:
        return self.label_column is not None and self.label_attribute is None

    def of_tables(
        self, tables: list[Any], graph: "suffuse.Graph", graph_options: GraphOptions, choices: "LabelChoices"
    ) -> "LabelTable":
        """From tables about the nodes that have been read already."""
        from suffuse.dataset.building import read_labels_of

        found = read_labels_of(graph, None, tables, choices)[0]
        return self._with_more(found, found.origin, graph, graph_options, choices)

    def _with_more(
        self,
        found: "LabelTable",
        origin: str,
        graph: "suffuse.Graph",
        graph_options: GraphOptions,
        choices: "LabelChoices",
    ) -> "LabelTable":
        from suffuse.read.label_table import LabelChoices
        from suffuse.read.labels import read_label_file
        from suffuse.write.tables import spelled

        text = TextOptions(
            encoding=self.label_encoding or graph_options.encoding, decimal=self.label_decimal
        ).layout()
        found = found.joined(
            [
                read_label_file(
                    path, text, LabelChoices(time=choices.time, numbers=choices.numbers), ids=graph.ids
                )
                for path in self.more_labels or ()
            ]
        )
        frame = spelled(found.frame)
        nodes, classes = frame["node"].n_unique(), counted(frame["label"].n_unique(), "class", "classes")
        kind = ", multi-label" if frame.n_unique() > nodes else ""
        origins = ", ".join([origin, *(self.more_labels or ())])
        known = (
            counted(nodes, "known value")
            if choices.numbers
            else f"{counted(nodes, 'labelled node')}, {classes}{kind}"
        )
        say(f"{origins}: {known}")
        return replace(found, frame=frame)

    def _read_file(
        self,
        edges: str,
        labels: str | None,
        graph: "suffuse.Graph",
        graph_options: GraphOptions,
        choices: "LabelChoices",
    ) -> "LabelTable":
        from suffuse.read.labels import read_label_file

        return read_label_file(
            labels or edges,
            self.layout(graph_options),
            choices,
            ids=graph.ids,
            format=None if labels else graph_options.format,
            node_column=self.node_column,
            attribute=self.label_attribute,
        )

    def layout(self, graph_options: GraphOptions) -> "layout.TextOptions":
        encoding = self.label_encoding or graph_options.encoding
        text = TextOptions(
            delimiter=self.label_delimiter,
            header=self.label_header,
            encoding=encoding,
            decimal=self.label_decimal,
            sheet=self.label_sheet,
        )
        return replace(text.layout(), id_attribute=graph_options.id_attribute)

    def choices(self) -> "LabelChoices":
        from suffuse.read.label_table import LabelChoices

        return LabelChoices(self.label_column, self.unlabelled, self.label_split, self.label_format)


@dataclass(frozen=True)
class ExampleOptions:
    set_column: Annotated[str | None, column_option("sets in EXAMPLES")] = None
    example_sheet: Annotated[str | None, Option(metavar="NAME", help="As --sheet, for EXAMPLES.")] = None
    example_delimiter: Annotated[str | None, Option(help="As --delimiter, for EXAMPLES.")] = None
    example_encoding: Annotated[
        str | None, Option(help="As --encoding, for EXAMPLES.  [default: that of EDGES]")
    ] = None

    def read(self, path: str, graph: "suffuse.Graph", encoding: str | None) -> "pl.DataFrame":
        from suffuse.read.examples import read_examples

        text = TextOptions(
            delimiter=self.example_delimiter,
            encoding=self.example_encoding or encoding,
            sheet=self.example_sheet,
        )
        with flags_named(sheet="example_sheet", delimiter="example_delimiter", encoding="example_encoding"):
            return read_examples(path, graph.ids, text.layout(), self.set_column)
