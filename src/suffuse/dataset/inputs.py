"""What a user passes to a task, and how those inputs fit together as they are opened."""

import os
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field, replace
from pathlib import Path
from typing import Any, Protocol

from suffuse.dask.graph import PartitionedGraph
from suffuse.dask.nodes import further_nodes
from suffuse.dataset.attributes import as_table, check_order_of_nodes, graph_of_rows, open_attributes
from suffuse.dataset.clock import with_one_clock
from suffuse.dataset.graphs import WITH_ANY_COLUMNS, GraphReading, as_graph_anywhere
from suffuse.dataset.labels import tidied_labels
from suffuse.dataset.training import TrainingSet
from suffuse.errors import InputError, check_count, counted
from suffuse.graph.graph import Graph
from suffuse.progress import note
from suffuse.read.columns import Column
from suffuse.read.edges.graphs import ATTRIBUTE_FORMATS, format_of, is_edge_table
from suffuse.read.files import STDIO, File, check_readable, is_path, listed, options_of, origin_of
from suffuse.read.formats.cells import components_of, graph_of_cells, is_cells, obs_column, open_cells
from suffuse.read.nodes.attributes import AttributeTable, are_totals, is_matrix
from suffuse.read.nodes.classes import read_classes
from suffuse.read.nodes.label_table import ON_EDGES, LabelChoices, LabelTable, NoLabelsError
from suffuse.read.nodes.labels import check_table, label_table
from suffuse.write.tables import spelled


class Learner(Protocol):
    """What the `Settings` of a fit ask of its dataset."""

    @property
    def method_name(self) -> str: ...

    @property
    def reads_attributes(self) -> bool: ...

    def check_size(self, n_nodes: int, n_labelled: int, n_classes: int) -> None: ...

    def check_for_cluster(self) -> None: ...


def _is_a_file(source: Any) -> bool:
    """A text among the examples may be an id."""
    return is_path(source) and bool(str(source)) and (not isinstance(source, str) or os.path.exists(source))


@dataclass(frozen=True)
class Inputs:
    """A call's arguments that say what the job is about, as the user gave them."""

    graph: Any = None
    labels: Any = None
    attributes: Any = None
    choices: LabelChoices = field(default_factory=LabelChoices)
    checked: Any = None
    examples: Any = None
    set_column: Column | None = None
    only: Any = None
    classes: Any = None
    text_model: Any = None
    client: Any = None
    seed: int = 0
    static_edges: bool = False
    date_order: str | None = None
    timeless: str | None = None  # the task, if it cannot keep to the past
    needs_labels: bool = True
    must_predict: bool = False
    links_rows: bool = False  # There were no edges, so the graph has none yet.
    reading: GraphReading | None = None  # of a table of edges, if a saved model decides it
    tables: tuple[Any, ...] | None = None  # as in `Dataset`, once the inputs are open

    @property
    def on_cluster(self) -> bool:
        return self.client is not None or isinstance(self.graph, PartitionedGraph)

    @property
    def file_names(self) -> dict[str, str]:
        """Name the files of each role, without their folders, since a page that shows them is handed on."""
        roles = {
            "Edges": self.graph,
            "Labels": self.labels,
            "Examples": self.examples,
            "Attributes": self.attributes,
            "Classes": self.classes,
            "Check": self.checked,
        }
        names = {
            role: [Path(origin_of(each)).name for each in listed(sources) if _is_a_file(each)]
            for role, sources in roles.items()
        }
        return {role: ", ".join(own) for role, own in names.items() if own}


_OF_A_TABLE = ("node_column", "delimiter", "header", "encoding", "decimal", "sheet")


def _with_defaults(source: Any, options: Mapping[str, Any], names: Sequence[str]) -> Any:
    """Give a `File` those of these options that it lacks."""
    if not isinstance(source, File):
        return source
    return File(source, **({name: options[name] for name in names if name in options} | source.options))


def _with_labels_found(asked: Inputs, training: TrainingSet | None) -> Inputs:
    """Find the input that holds the labels, where they have no file of their own."""
    first, *further = asked.labels if isinstance(asked.labels, list) and asked.labels else [asked.labels]
    if first is not None and not (isinstance(first, File) and not first.path):
        return asked
    options, graph, attributes = options_of(first), asked.graph, listed(asked.attributes)
    is_named = "attribute" in options or (asked.choices.label_column is not None and not attributes)
    format = format_of(graph, options_of(graph).get("format")) if is_path(graph) else None
    if (
        "attribute" in options
        or (format in ATTRIBUTE_FORMATS and is_named)
        or (format == "mat" and asked.needs_labels and not (training or attributes))
    ):
        first = File(graph, format=format, **options)
    elif isinstance(graph, Graph) and graph._labels is not None and (asked.needs_labels or is_named):
        first = graph._labels
    else:
        first = None
        attributes[:1] = [_with_defaults(each, options, _OF_A_TABLE) for each in attributes[:1]]
    return replace(asked, labels=[first, *further] if further else first, attributes=attributes)


def _with_shared_options(asked: Inputs) -> Inputs:
    """Let files share their options: all take the graph's encoding, and one in two roles has those of both."""

    def completed(source: Any, others: list[Any]) -> Any:
        for other in others:
            if is_path(source) and is_path(other) and str(other) == str(source):
                source = _with_defaults(source, options_of(other), _OF_A_TABLE)
        return _with_defaults(source, options_of(asked.graph), ("encoding", "id_attribute"))

    labels, attributes = listed(asked.labels), listed(asked.attributes)
    labels[1:] = [_with_defaults(each, options_of(labels[0]), ("encoding", "decimal")) for each in labels[1:]]
    known = [completed(each, attributes) for each in labels]
    return replace(
        asked,
        labels=known if isinstance(asked.labels, list) else completed(asked.labels, attributes),
        attributes=[completed(each, labels) for each in attributes],
        checked=completed(asked.checked, []),
        classes=completed(asked.classes, []),
        examples=completed(asked.examples, []),
    )


def _reading_for(asked: Inputs) -> GraphReading:
    """A time for the labels asks for the times of the edges."""
    if options_of(asked.graph).get("edge_attributes") is False:
        return GraphReading()
    return WITH_ANY_COLUMNS if asked.choices.time_column is None else GraphReading(edge_attributes=True)


def _check_inputs(inputs: Inputs, learner: Learner) -> None:
    """Before the graph is read, which may take long."""
    check_count("seed", inputs.seed, least=0)
    if inputs.on_cluster:
        learner.check_for_cluster()
        if inputs.graph is None:
            raise InputError("A cluster needs edges. Give them, or run on one machine.")
        if any(map(is_matrix, listed(inputs.attributes))):
            raise InputError("On a cluster, `attributes` must be tables with a column of ids, and no matrix.")
        if inputs.choices.time_column is not None:
            raise InputError("`label_time` does not run on a cluster. Leave it out, or run on one machine.")
    is_own = inputs.labels is inputs.graph is not None or (
        is_path(inputs.graph) and is_path(inputs.labels) and str(inputs.graph) == str(inputs.labels)
    )
    own = options_of(inputs.labels)
    is_own = is_own and "sheet" not in own and not (is_path(inputs.graph) and str(inputs.graph) == STDIO)
    if is_own and "node_column" not in own and is_edge_table(inputs.graph, own.get("format")):
        raise InputError(ON_EDGES)
    others = [
        *listed(inputs.labels),
        *listed(inputs.attributes),
        *listed(inputs.checked),
        inputs.examples,
        inputs.only,
    ]
    for path in (each for each in others if isinstance(each, os.PathLike)):
        check_readable(path)
        if str(path) == STDIO and is_path(inputs.graph) and str(inputs.graph) == STDIO:
            raise InputError("The graph and another input cannot both come from stdin.")


def _labels_among(tables: list[Any], asked: Inputs, graph: Any) -> Any:
    """Labels that stand in one of the tables about the nodes are not read twice."""
    first, *further = asked.labels if isinstance(asked.labels, list) and asked.labels else [asked.labels]
    holders = [
        table
        for source, table in zip(listed(asked.attributes), tables, strict=True)
        if first is None
        or source is first
        or (is_path(first) and is_path(source) and str(source) == str(first))
    ]
    if not holders or asked.choices.label_column is None or "attribute" in options_of(first):
        return asked.labels
    holders = [each for each in holders if isinstance(each, AttributeTable)] or [as_table(holders[0], graph)]
    return [next((each for each in holders if each._has(asked.choices.label_column)), holders[0]), *further]


def _read_labels(inputs: Inputs, training: TrainingSet | None = None) -> LabelTable | None:
    """The labels or values of inputs that are open."""
    is_empty = (hasattr(inputs.labels, "shape") or isinstance(inputs.labels, dict)) and not len(inputs.labels)
    if (
        inputs.labels is None
        and inputs.examples is None
        and training is not None
        and inputs.choices.label_column is None
    ):
        return training.own_labels(inputs.graph)
    has_no_need = not inputs.needs_labels or (
        inputs.checked is not None and inputs.choices.label_column is None
    )
    if has_no_need and (inputs.labels is None or is_empty):
        return None
    if inputs.labels is None and inputs.choices.label_column is not None:
        raise InputError(
            f"`{inputs.choices.column_option}` names a column of the labels or of the `attributes`. {ON_EDGES}"
        )
    if inputs.labels is None:
        what = "values" if inputs.choices.numbers else "labels"
        raise InputError(
            f"Give `{what}`; or `{inputs.choices.column_option}`, if the `attributes` hold them."
            + ("" if inputs.choices.numbers else " For texts, the names of the `classes` will do.")
        )
    try:
        return label_table(inputs.labels, inputs.graph.ids, inputs.choices)
    except NoLabelsError:
        if inputs.needs_labels and training is None and inputs.checked is None:
            raise
        return None if training is None else training.own_labels(inputs.graph)


def _read_known(inputs: Inputs, training: TrainingSet | None) -> LabelTable | None:
    """Read the labels and any check. Today's are added to a saved model's own, and win a conflict."""
    given, ids = _read_labels(inputs, training), inputs.graph.ids
    tables = [] if given is None or given.of_model else [given]
    tables += [] if inputs.checked is None else [check_table(inputs.checked, ids, inputs.choices)]
    if not tables:
        return given
    table = tables[0].joined(tables[1:])
    if training is not None and (
        training.is_same_graph(inputs.graph) or (given is not None and given.of_model)
    ):
        table = training.with_own_labels(table, inputs.graph)
    return table


def _as_text(table: LabelTable, sources: list[Any], numbers: bool) -> LabelTable:
    """Also says what was read."""
    frame = spelled(table.frame)
    nodes = frame["node"].n_unique()
    known = counted(nodes, "known value")
    if not numbers:
        known = f"{counted(nodes, 'labelled node')}, {counted(frame['label'].n_unique(), 'class', 'classes')}"
        known += ", multi-label" if frame.n_unique() > nodes else ""
    note(f"{', '.join([table.origin, *map(str, sources[1:])])}: {known}")
    return replace(table, frame=frame)


def _of_cells(asked: Inputs, learner: Learner, training: TrainingSet | None) -> Inputs:
    """An AnnData holds the graph, the attributes, and the labels or examples."""
    if asked.on_cluster:
        raise InputError("An AnnData does not run on a cluster. Run it on one machine.")
    cells, labels, examples = open_cells(asked.graph), asked.labels, asked.examples
    column = asked.choices.label_column if labels is None else None
    if isinstance(labels, str) and not os.path.isfile(labels):
        column = labels
    if column is not None:
        asked = replace(
            asked, labels=obs_column(cells, column), choices=replace(asked.choices, label_column=None)
        )
    if isinstance(examples, str) and examples in cells.obs.columns:
        asked = replace(asked, examples=obs_column(cells, examples).to_dict())
    components = (
        listed(components_of(cells))
        if learner.reads_attributes and (training is None or training.columns)
        else []
    )
    attributes = [*listed(asked.attributes)]
    attributes += [] if any(map(is_matrix, attributes)) else components
    inputs = replace(asked, graph=graph_of_cells(cells), attributes=attributes)
    return replace(open_inputs(inputs, learner, training), tables=(cells,))


def open_inputs(asked: Inputs, learner: Learner, training: TrainingSet | None = None) -> Inputs:
    """With the graph, the tables and the labels read. Inputs that are open already stay as they are."""
    if asked.tables is not None:
        return asked
    asked = _with_shared_options(_with_labels_found(asked, training))
    if is_cells(asked.graph):
        return _of_cells(asked, learner, training)
    _check_inputs(asked, learner)
    if asked.classes is not None:
        asked = replace(asked, classes=read_classes(asked.classes), needs_labels=False)
    opened = None if asked.graph is not None else open_attributes(asked.attributes, None)
    if opened is None:
        graph = as_graph_anywhere(asked.graph, asked.client, asked.reading or _reading_for(asked))
    else:
        graph, opened[:1] = graph_of_rows(opened[0] if opened else None, listed(asked.choices.label_column))
        asked = replace(asked, links_rows=True)
    schema = graph._events and graph._events.schema
    own_format = options_of(asked.graph).get("time_format") or (schema and schema.options.get("time_format"))
    choices = replace(
        asked.choices,
        time_format=own_format or (training and training.choices.get("time_format")) or None,
        finds_time=asked.choices.finds_time or bool(schema and (schema.clock or schema.time_doubt)),
        times_are_numbers=bool(schema and schema.clock and not schema.clock.dated),
    )
    asked = replace(asked, choices=choices)
    sources = listed(asked.attributes)
    label_sources = listed(asked.labels)
    opened = opened or open_attributes(sources, graph)
    if any(map(is_matrix, opened)):
        check_order_of_nodes(graph, is_given=isinstance(asked.graph, Graph))
    if isinstance(graph, PartitionedGraph):
        graph = graph._including(
            [further_nodes(each, graph.ids, listed(asked.choices.label_column)) for each in opened]
        )
    inputs = replace(asked, graph=graph, attributes=opened, labels=_labels_among(opened, asked, graph))
    labels = _read_known(inputs, training)
    if labels and (totals := are_totals(labels.frame["node"])).any():
        totals = totals & (graph.ids.find(labels.frame["node"]) < 0)
        note(f"{labels.origin}: left out {counted(totals.sum(), 'row')} of totals")
        labels = replace(labels, frame=labels.frame.filter(~totals))
    if labels and not (labels.of_model or labels.is_literal or asked.choices.numbers):
        labels = tidied_labels(labels, graph.ids)
    if (
        labels
        and not labels.of_model
        and any(isinstance(each, File) for each in (asked.graph, *label_sources, *sources))
    ):
        labels = _as_text(labels, label_sources, asked.choices.numbers)
    order = options_of(asked.graph).get("date_order") or asked.date_order
    graph, labels, order = with_one_clock(graph, labels, order)
    # The cells of a file are kept only for the command, which may join its results to them.
    tables = [
        own if isinstance(source, File) else source for source, own in zip(sources, opened, strict=True)
    ]
    tables = [each for each in tables if not is_matrix(each)] or label_sources[:1]
    return replace(inputs, graph=graph, labels=labels, date_order=order, tables=tuple(tables))
