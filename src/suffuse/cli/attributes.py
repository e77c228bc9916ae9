"""Options that say how to read a table about the nodes, and the reading itself."""

from contextlib import AbstractContextManager
from dataclasses import asdict, dataclass
from typing import Annotated

from typer import Option

import suffuse
from suffuse.cli.options import pairs_of
from suffuse.cli.reading import GraphOptions, LabelOptions
from suffuse.cli.terminal import flags_named, say
from suffuse.errors import InputError, counted

_FLAGS = {
    "node_column": "attribute_node_column",
    "columns": "attribute_column",
    "kinds": "attribute_kind",
    **{name: f"attribute_{name}" for name in ("delimiter", "header", "encoding", "decimal", "sheet")},
}


@dataclass(frozen=True)
class AttributeOptions:
    attributes: Annotated[
        str | None,
        Option(metavar="FILE", help="A table about the nodes, with a column of ids."),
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

    def check(self) -> None:
        """Before the graph is read, which may take long."""
        from suffuse.io.files import check_readable

        if self.attributes is not None:
            check_readable(self.attributes)
        elif given := [name for name, value in asdict(self).items() if value not in (None, [])]:
            raise InputError(f"--{given[0].replace('_', '-')} applies only with --attributes.")

    def read(
        self,
        graph: "suffuse.Graph",
        graph_options: GraphOptions,
        labels: str | None = None,
        label_options: LabelOptions | None = None,
    ) -> "suffuse.AttributeTable | str | None":
        """A table that holds the labels too is read as they were. A matrix is left as its path."""
        from suffuse.io.attributes import MATRIX_EXTENSIONS
        from suffuse.io.files import extension_of

        path = self.attributes
        if path is None or (extension_of(path) in MATRIX_EXTENSIONS and self == AttributeOptions(path)):
            return path
        shared = label_options if label_options and path == labels else LabelOptions()
        with flags_named(**_FLAGS):
            table = suffuse.read_attributes(
                path,
                graph=graph,
                node_column=self.attribute_node_column or shared.node_column,
                columns=self.attribute_column or None,
                kinds=dict(pairs_of("attribute-kind", self.attribute_kind, "zip=category").items()),
                delimiter=self.attribute_delimiter or shared.label_delimiter,
                header=shared.label_header if self.attribute_header is None else self.attribute_header,
                encoding=self.attribute_encoding or shared.label_encoding or graph_options.encoding,
                sheet=self.attribute_sheet or shared.label_sheet,
                id_attribute=graph_options.id_attribute,
                decimal=self.attribute_decimal,
            )
        say(f"{path}: {counted(len(table.cells.lines), 'row')}, {counted(table.table.width, 'column')}")
        return table

    def flags(self) -> AbstractContextManager[None]:
        """For the job itself, in which the cells are parsed."""
        return flags_named(**_FLAGS)


def say_kinds(kinds: dict[str, str]) -> None:
    from suffuse.inputs.kinds import describe_kinds

    if kinds:
        say(f"Attributes, as read: {describe_kinds(kinds)}")
