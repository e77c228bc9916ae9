"""The graph, the labels and the attributes of a job, read together."""

from collections.abc import Iterator
from contextlib import contextmanager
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
    def attributes(self) -> str | None:
        return self.attribute_options.attributes

    @property
    def paths(self) -> list[str | None]:
        """Of the inputs that options name, so that no output takes their place."""
        return [self.attributes, *(self.label_options.more_labels or ())]

    def _label_options(self, labels: str | None) -> LabelOptions:
        """A table that holds the attributes too is read as they are."""
        own, shared = self.label_options, self.attribute_options
        if labels is None or labels != self.attributes:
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
        self.attribute_options.check()
        if labels is None and self.label_options.label_column and not self.source_options.points:
            labels = self.attributes
        label_options, attributes = self._label_options(labels), None
        if labels is not None and labels == self.attributes and label_options.is_one_column:
            graph = self.source_options.read(edges, self.graph_options, seed, threads, None, client)[0]
            attributes = self.attribute_options.read(graph, self.graph_options, labels, self.label_options)
            with self.attribute_options.flags():
                table = label_options.of_table(attributes, graph, self.graph_options)
        elif needs_labels or labels or self.label_options != LabelOptions():
            graph, table = label_options.read(
                edges, labels, self.graph_options, self.source_options, seed, threads, client
            )
        else:
            graph, table = (
                self.source_options.read(edges, self.graph_options, seed, threads, None, client)[0],
                None,
            )
        if attributes is None:
            attributes = self.attribute_options.read(graph, self.graph_options, labels, self.label_options)
        with self.attribute_options.flags():
            yield {
                "graph": graph,
                "labels": table,
                "attributes": attributes,
                "seed": seed,
                "threads": threads,
            }
