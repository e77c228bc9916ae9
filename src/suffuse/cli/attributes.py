"""Options that say how to read a table about the nodes, and the reading itself."""

from contextlib import AbstractContextManager
from dataclasses import asdict, dataclass
from typing import Annotated, Any

from typer import Option

import suffuse
from suffuse.cli.options import pairs_of
from suffuse.cli.reading import GraphOptions, LabelOptions
from suffuse.cli.terminal import flags_named, say
from suffuse.errors import InputError, counted, show

_FLAGS = {
    "node_column": "attribute_node_column",
    "columns": "attribute_column",
    "kinds": "attribute_kind",
    **{name: f"attribute_{name}" for name in ("delimiter", "header", "encoding", "decimal", "sheet")},
}


@dataclass(frozen=True)
class AttributeOptions:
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
    def paths(self) -> list[str]:
        return list(self.attributes or ())

    def check(self) -> None:
        """Before the graph is read, which may take long."""
        from suffuse.read.files import check_readable

        for path in self.paths:
            check_readable(path)
        if not self.paths and (
            given := [name for name, value in asdict(self).items() if value not in (None, [])]
        ):
            raise InputError(f"--{given[0].replace('_', '-')} applies only with --attributes.")

    def read(
        self,
        graph: "suffuse.Graph",
        graph_options: GraphOptions,
        labels: str | None = None,
        label_options: LabelOptions | None = None,
    ) -> list[Any]:
        """The tables, in the order of `paths`. One that holds the labels too is read as they were."""
        own = [label_options if label_options and path == labels else LabelOptions() for path in self.paths]
        with flags_named(**_FLAGS):
            tables = [
                self._read(path, graph, graph_options, each)
                for path, each in zip(self.paths, own, strict=True)
            ]
            return self._shared_out(tables, [each.node_column for each in own]) if len(tables) > 1 else tables

    @property
    def _kinds(self) -> dict[Any, str]:
        return pairs_of("attribute-kind", self.attribute_kind, "zip=category")

    def _read(
        self, path: str, graph: "suffuse.Graph", graph_options: GraphOptions, shared: LabelOptions
    ) -> Any:
        """A matrix is left as its path."""
        from suffuse.read.attributes import is_matrix

        several = len(self.paths) > 1
        if is_matrix(path) and (several or self == AttributeOptions(self.attributes)):
            return path
        choices = {
            "node_column": self.attribute_node_column or shared.node_column,
            "columns": self.attribute_column or None,
            "kinds": self._kinds,
        }
        table = suffuse.read_attributes(
            path,
            graph=graph,
            **({} if several else choices),  # type: ignore[arg-type]
            delimiter=self.attribute_delimiter or shared.label_delimiter,
            header=shared.label_header if self.attribute_header is None else self.attribute_header,
            encoding=self.attribute_encoding or shared.label_encoding or graph_options.encoding,
            sheet=self.attribute_sheet or shared.label_sheet,
            id_attribute=graph_options.id_attribute,
            decimal=self.attribute_decimal or shared.label_decimal,
        )
        rows = "on the workers" if table.pieces else counted(len(table.cells.lines), "row")
        say(f"{path}: {rows}, {counted(table.table.width, 'column')}")
        return table

    def _shared_out(self, sources: list[Any], node_columns: list[str | None]) -> list[Any]:
        """Among several tables, a column that an option names belongs to those that have it."""
        from suffuse.read.columns import matching

        headers = [[] if isinstance(each, str) else each.table.header or [] for each in sources]
        for name in filter(None, [self.attribute_node_column, *(self.attribute_column or ()), *self._kinds]):
            if not any(matching(header, name) for header in headers):
                raise InputError(f"None of the --attributes tables has a column {show(name)}.")
        found = []
        for source, header, node_column in zip(sources, headers, node_columns, strict=True):
            picked = [name for name in self.attribute_column or () if matching(header, name)]
            kinds = {name: kind for name, kind in self._kinds.items() if matching(header, name)}
            if self.attribute_node_column and matching(header, self.attribute_node_column):
                node_column = self.attribute_node_column
            found.append(
                source if isinstance(source, str) else source.choosing(node_column, picked or None, kinds)
            )
        return found

    def flags(self) -> AbstractContextManager[None]:
        """For the job itself, in which the cells are parsed."""
        return flags_named(**_FLAGS)
