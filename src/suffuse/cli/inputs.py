"""The graph, the labels and the attributes of a job, read together."""

from collections.abc import Iterator
from contextlib import contextmanager, nullcontext, suppress
from dataclasses import dataclass, replace
from typing import Any

from suffuse.cli.attributes import AttributeOptions
from suffuse.cli.reading import GraphOptions, LabelOptions, SourceOptions


@dataclass(frozen=True)
class JobOptions:
    attribute_options: AttributeOptions
    graph_options: GraphOptions
    label_options: LabelOptions
    source_options: SourceOptions

    @property
    def attributes(self) -> list[str] | None:
        return self.attribute_options.paths or None

    @property
    def paths(self) -> list[str | None]:
        """Of the inputs that options name, so that no output takes their place."""
        return [*self.attribute_options.paths, *(self.label_options.more_labels or ())]

    def _label_options(self, labels: str | None) -> LabelOptions:
        """A table that holds the attributes too is read as they are."""
        own, shared = self.label_options, self.attribute_options
        if labels not in shared.paths:
            return own
        return replace(
            own,
            node_column=own.node_column or shared.attribute_node_column,
            label_delimiter=own.label_delimiter or shared.attribute_delimiter,
            label_header=shared.attribute_header if own.label_header is None else own.label_header,
            label_encoding=own.label_encoding or shared.attribute_encoding,
            label_sheet=own.label_sheet or shared.attribute_sheet,
        )

    @contextmanager
    def read(
        self,
        edges: str,
        labels: str | None,
        seed: int,
        threads: int | None,
        client: Any = None,
        *,
        needs_labels: bool = True,
    ) -> Iterator[dict[str, Any]]:
        """The arguments that `classify` and its kin share. Within the block, messages name the attributes' flags."""
        from suffuse.io.labels import NoLabelsError

        self.attribute_options.check()
        paths, own, source = self.attribute_options.paths, self._label_options(labels), self.source_options
        among_attributes = (
            bool(paths) and own.is_one_column and not source.points and labels in (None, *paths)
        )
        has_labels = needs_labels or labels or own != LabelOptions()
        if has_labels and not among_attributes:
            own.check(edges, labels, source)
        graph, inner = source.read(
            edges, self.graph_options, seed, threads, None if labels else own.label_column, client
        )
        tables = self.attribute_options.read(
            graph,
            self.graph_options,
            labels or next(iter(paths), None),
            self.label_options if labels or among_attributes else None,
        )
        table = None
        with nullcontext() if needs_labels else suppress(NoLabelsError):
            if among_attributes:
                with self.attribute_options.flags():
                    table = own.of_tables(
                        [tables[paths.index(labels)]] if labels else tables, graph, self.graph_options
                    )
            elif has_labels:
                table = own.read_for(graph, inner, edges, labels, self.graph_options, source)
        with self.attribute_options.flags():
            yield {
                "graph": graph,
                "labels": table,
                "attributes": tables or None,
                "seed": seed,
                "threads": threads,
            }
