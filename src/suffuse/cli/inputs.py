"""The graph, the labels and the attributes of a job, read together."""

from collections.abc import Iterator
from contextlib import contextmanager, nullcontext, suppress
from dataclasses import dataclass, replace
from typing import Any

import suffuse
from suffuse.cli.attributes import AttributeOptions
from suffuse.cli.events import EventOptions
from suffuse.cli.reading import GraphOptions, LabelOptions, SourceOptions
from suffuse.cli.terminal import flags_named
from suffuse.errors import InputError


@dataclass(frozen=True)
class JobOptions:
    attribute_options: AttributeOptions
    event_options: EventOptions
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
            label_decimal=own.label_decimal or shared.attribute_decimal,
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
        label_time: str | None = None,
        numbers: bool = False,
    ) -> Iterator[dict[str, Any]]:
        """The arguments that `classify` and its kin share. Within the block, messages name the attributes' flags."""
        from suffuse.read.label_table import NoLabelsError
        from suffuse.tasks.files import is_edge_table

        self.attribute_options.check()
        paths, own, source = self.attribute_options.paths, self._label_options(labels), self.source_options
        among_attributes = (
            bool(paths) and own.is_one_column and not source.points and labels in (None, *paths)
        )
        has_labels = needs_labels or labels or own != LabelOptions()
        if has_labels and not among_attributes:
            own.check(edges, labels, source)
        choices = replace(own.choices(), time=label_time, numbers=numbers)
        events = self.event_options
        if label_time is not None and not source.points and is_edge_table(edges, self.graph_options.format):
            events = replace(events, edge_attributes=True)
        graph, inner = events.read(
            edges, self.graph_options, source, seed, threads, None if labels else own.label_column, client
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
                        [tables[paths.index(labels)]] if labels else tables,
                        graph,
                        self.graph_options,
                        choices,
                    )
            elif has_labels:
                table = own.read_for(graph, inner, edges, labels, self.graph_options, source, choices)
        with self.attribute_options.flags(), flags_named(time="edge_time"):
            yield {
                "graph": graph,
                "labels": table,
                "attributes": tables or None,
                "seed": seed,
                "threads": threads,
            }

    def for_model(self, model: "suffuse.Model | None", edges: str) -> "JobOptions":
        """A table of edges is read as the fit's was, unless options say otherwise."""
        from suffuse.tasks.files import is_edge_table

        if model is None:
            return self
        saved, events, own = model._saved.reading_options, self.event_options, self.graph_options
        if model._saved.learnt.edges is not None:
            time, relation = saved.pop("time", None), saved.pop("relation", None)
            events = replace(
                events,
                edge_attributes=True,
                edge_time=events.edge_time or time,
                relation=events.relation or relation,
            )
        elif self.source_options.points or not is_edge_table(edges, own.format):
            return self
        overruled = ("weight", "unweighted") if own.weight or own.unweighted else ()
        kept = {name: getattr(own, name) or value for name, value in saved.items() if name not in overruled}
        return replace(self, event_options=events, graph_options=replace(own, **kept))

    def own_tables(self, labels: str | None, inputs: dict[str, Any]) -> list["suffuse.AttributeTable"]:
        """For --join: those of --attributes, or else LABELS."""
        tables = [each for each in inputs["attributes"] or () if isinstance(each, suffuse.AttributeTable)]
        if not tables and labels:
            tables = AttributeOptions([labels]).read(
                inputs["graph"], self.graph_options, labels, self.label_options
            )
        if not tables or not isinstance(tables[0], suffuse.AttributeTable):
            raise InputError("--join needs a table of nodes: give --attributes or LABELS.")
        return tables

    def with_value_column(self, column: str | None) -> "JobOptions":
        """For numbers, --value-column stands where --label-column does."""
        own = self.label_options
        if own.label_format or own.label_split or (column and own.label_column):
            raise InputError(
                "Values are one number a cell: name their column with --value-column, and no other label option."
            )
        return replace(self, label_options=replace(own, label_column=column or own.label_column))
