"""Options that read the edges with their other columns."""

from dataclasses import asdict, dataclass
from typing import Annotated, Any

from typer import Option

import suffuse
from suffuse.cli.reading import GraphOptions, SourceOptions
from suffuse.cli.terminal import flags_named, say
from suffuse.errors import InputError, counted


@dataclass(frozen=True)
class EventOptions:
    edge_attributes: Annotated[
        bool, Option("--edge-attributes", help="Learn from the edges' other columns too.")
    ] = False
    edge_time: Annotated[
        str | None, Option(metavar="COLUMN", help="The edges' times.  [default: the first column of dates]")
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
    def given(self) -> bool:
        """Any of these options implies the first."""
        return any(asdict(self).values())

    def read(
        self,
        path: str,
        graph_options: GraphOptions,
        source: SourceOptions,
        seed: int,
        threads: int | None,
        label_column: str | None = None,
        client: Any = None,
    ) -> tuple[Any, Any]:
        """The graph, and any labels that a file of points held."""
        from suffuse.read.edge_tables import UNUSED

        if not self.given:
            graph, labels = source.read(path, graph_options, seed, threads, label_column, client)
            if any(note.startswith(UNUSED) for note in graph.notes):
                say("To learn from the unused columns, add --edge-attributes.")
            return graph, labels
        if source != SourceOptions():
            raise InputError("--edge-attributes and its kin apply to edges, not to --points.")
        with flags_named(time="edge_time", columns="edge_column"):
            edges = suffuse.read_edges(
                path,
                time=self.edge_time,
                relation=self.relation,
                columns=self.edge_column or None,
                client=client,
                **asdict(graph_options),
            )
            edges = edges if self.as_of is None else edges.as_of(self.as_of)
        say(
            f"{path}: {counted(edges.n_nodes, 'node')}, {counted(edges.n_events, 'event')} ({'; '.join(edges.notes)})"
        )
        return edges, None
