"""The `Dataset` of a job on edges. Its rows are the edges, so labels, checks and leaks are handled as for nodes."""

from dataclasses import replace
from typing import Any

import numpy as np
import polars as pl

from suffuse.dataset.attributes import as_fitted, as_table, open_attributes, with_attributes
from suffuse.dataset.comparison import other_rows
from suffuse.dataset.dataset import Dataset
from suffuse.dataset.edge_rows import ROW, EdgeRows
from suffuse.dataset.graphs import GraphReading
from suffuse.dataset.inputs import Inputs
from suffuse.dataset.labels import NO_LABELS, match_labels, tidied_labels
from suffuse.dataset.leaks import varied_columns, without_leaks
from suffuse.dataset.training import TrainingSet
from suffuse.engine.adjacency import Adjacency
from suffuse.engine.arrays import Ints, evenly
from suffuse.errors import InputError, counted, show, show_some, warn
from suffuse.graph.edges import EdgeRules, adjacency_from_rows
from suffuse.graph.graph import Graph
from suffuse.graph.ids import Ids, series_of
from suffuse.progress import note, reporter
from suffuse.read.columns import LABEL_NAMES, Column, matching, named
from suffuse.read.files import File, is_path, listed
from suffuse.read.node_table import MATRIX, NodeTable
from suffuse.read.nodes.label_table import CHECK_COLUMN, LabelChoices, LabelTable, NoLabelsError, as_one
from suffuse.read.values.kinds import Parsed
from suffuse.write.tables import spelled

_KNOWN, _OTHERS = 5000, 20_000  # edges on which the columns are put to the test
_EXACT = 0.99  # A column that alone gets so many of the labels of each class right decides them.
_LEAST_HISTORY = 0.3  # of a model's labelled edges, which a later table must have


def _table_of(rows: Ints, labels: pl.Series, origin: str, column: str) -> LabelTable:
    labels = series_of(labels)
    frame = pl.DataFrame({"node": rows, "label": labels}).filter(labels.is_not_null())
    frame = frame.filter(pl.col("label").str.strip_chars() != "") if labels.dtype == pl.String else frame
    return LabelTable(frame, origin, column, has_blanks=len(frame) < len(labels))


def _labels_in(source: Any, edges: EdgeRows, column: Column | None, *, is_check: bool = False) -> LabelTable:
    """Read a second table, which names its edges."""
    table = as_table(source, None)
    frame, origin = table.to_frame(), table.table.origin
    own = [
        name
        for name in frame.columns
        if name not in (ROW, CHECK_COLUMN) and not matching(edges.frame.columns, name)
    ]
    if column is not None and not (is_check and not table._has(column)):
        name = frame.columns[table.table.locate(column, "label_column") or 0]
    elif len(own) == 1 or named(own, LABEL_NAMES) is not None:
        name = own[named(own, LABEL_NAMES) or 0]
    else:
        raise InputError(
            f"Name the labels' column in {origin} with `label_column`. It has {show_some(frame.columns, 20)}."
        )
    rows, theirs = edges.find(frame, origin, [name])
    if missing := len(frame) - len(np.unique(theirs)):
        warn(f"{origin}: {counted(missing, 'row')} matched no edge.")
    found = _table_of(rows, frame[name].gather(theirs), origin, name)
    return replace(found, checked=pl.Series(rows)) if is_check or CHECK_COLUMN in frame.columns else found


def _column_of(edges: EdgeRows, column: Column, is_needed: bool) -> LabelTable | None:
    if not is_needed and not matching(edges.frame.columns, str(column)):
        return None
    table = next((each for each in edges.tables if matching(each.header or (), str(column))), edges.tables[0])
    position = table.locate(column, "label_column") or 0
    name = table.header[position] if table.header else edges.frame.columns[position]
    return _table_of(np.arange(len(edges)), edges.cells(name), table.origin, name)


def identities(edges: EdgeRows, rows: Ints) -> dict[str, Any]:
    """Give what sets some edges apart, by which a saved model finds its own labelled edges in a later table."""
    ids, first = edges.graph.ids, edges.graph._events.schema.columns_of("number")[:1]
    found = {name: ids.take(each[rows]) for name, each in zip(("source", "target"), edges.ends, strict=True)}
    times = np.zeros(len(rows)) if edges.times is None else edges.times[rows]
    return found | {
        "time": times,
        "number": edges.numbers(first[0])[rows] if first else np.zeros(len(rows), np.float32),
    }


def _own_labels(training: TrainingSet, edges: EdgeRows) -> LabelTable:
    then = dict(training.choices["identities"])
    ends = [edges.graph.ids.find(then.pop(name)).astype(np.int64) for name in ("source", "target")]
    pairs = pl.Series(edges.ends[0].astype(np.int64) << 32 | edges.ends[1])
    rows = pairs.is_in(pl.Series(ends[0] << 32 | ends[1]).implode()).arg_true().to_numpy().astype(np.int64)
    now = identities(edges, rows)
    keys, repeat = ["pair", *then], pl.int_range(pl.len()).over("pair", *then).alias("repeat")
    labels = series_of(training.classes.gather(training.target.values.argmax(axis=1)))
    saved = pl.DataFrame({"pair": ends[0] << 32 | ends[1], **then, "label": labels}).with_columns(repeat)
    found = pl.DataFrame({"node": rows, "pair": pairs.gather(rows), **{name: now[name] for name in then}})
    frame = found.with_columns(repeat).join(saved, on=[*keys, "repeat"]).select("node", "label")
    return LabelTable(frame, "The model", None, of_model=True)


def _label_column(asked: Inputs, training: TrainingSet | None) -> Column | None:
    return asked.choices.label_column or (None if training is None else training.choices["label_column"])


def _known(
    asked: Inputs, edges: EdgeRows, training: TrainingSet | None, allow_drift: bool
) -> LabelTable | None:
    """Read the labels and any check. They are added to a saved model's own, and win a conflict."""
    choices, sources = (
        asked.choices,
        [each for each in listed(asked.labels) if not is_path(each) or str(each)],
    )
    column = _label_column(asked, training)
    tables = [_labels_in(each, edges, choices.label_column) for each in sources]
    if not sources and column is not None:
        tables += listed(_column_of(edges, column, choices.label_column is not None))
    if asked.checked is not None:
        tables.append(_labels_in(asked.checked, edges, column, is_check=True))
    table = tables[0].joined(tables[1:]) if tables else None
    if table is not None and len(table.frame):
        table = tidied_labels(choices.applied(table), Ids.counting(len(edges)))
        table = replace(table, frame=spelled(table.frame)) if isinstance(asked.graph, File) else table
    if training is None:
        return table
    own = _own_labels(training, edges)
    n_labels = max(len(own.frame), 0 if table is None else len(table.frame))
    if n_labels < _LEAST_HISTORY * len(training.target) and not allow_drift:
        raise InputError(
            f"These edges have {len(own.frame):,} of the model's {len(training.target):,} labelled ones. It needs the "
            "whole history, with the new rows added. If the data is right, pass `allow_drift=True`."
        )
    if table is None or not len(table.frame):
        return own
    further = own.frame.filter(~own.frame["node"].is_in(table.frame["node"].implode()))
    if table.frame["label"].dtype == pl.String:
        further = further.with_columns(label=pl.Series(map(str, further["label"]), dtype=pl.String))
    return replace(table, frame=as_one([table.frame, further]) if len(further) else table.frame)


def _sample_of(data: Dataset, edges: EdgeRows, nodes: NodeTable | None) -> Dataset:
    """Make a small graph of some known edges and some others, in which those that share an end are chained."""
    known = data.target.take(evenly(len(data.target), _KNOWN))
    rows = np.append(known.rows, other_rows(data, data.target, _OTHERS))
    links = []
    for ends in (each[rows] for each in edges.ends):
        order = np.argsort(ends, kind="stable").astype(np.int32)
        links.append(np.array([order[:-1], order[1:]])[:, np.diff(ends[order]) == 0])
    firsts, seconds = np.hstack(links)
    graph = Graph(Ids.counting(len(rows)), adjacency_from_rows(len(rows), firsts, seconds, None, EdgeRules()))
    every, columns, events = np.ones(len(rows), bool), {}, edges.graph._events
    for name in varied_columns(events):
        is_number = name in events.event_counts.values
        values = (
            pl.Series(edges.numbers(name)[rows], nan_to_null=True)
            if is_number
            else edges.cells(name).gather(rows).cast(pl.String)
        )
        kind = "number" if is_number else "category"
        columns[name] = Parsed(name, kind, values, kind, is_named=events.schema.are_named, listed=every)
    for end, own in zip(edges.end_names, edges.ends, strict=True) if nodes else ():
        taken = nodes.take(own[rows]).columns if nodes else {}
        columns |= {f"{name} of the {end}": each for name, each in taken.items() if name != MATRIX}
    sample = replace(Dataset.of_graph(graph, data.seed), nodes=NodeTable(columns, every))
    return sample.with_target(replace(known, rows=np.arange(len(known))))


def _deciding(sample: Dataset) -> list[str]:
    """Name the columns whose values give the label, as a rating gives its sign."""
    truth, found = sample.target.values.argmax(axis=1), []
    for name, values in sample.nodes.take(slice(len(truth))).as_numbers() if sample.nodes else ():
        ordered = truth[np.lexsort((np.random.default_rng(0).random(len(truth)), values))]
        alike = (
            np.bincount(ordered[1:], ordered[1:] == ordered[:-1], truth.max() + 1)
            + np.sqrt(np.bincount(truth)) / 2
        )
        found += [name] if len(truth) >= 100 and (alike >= _EXACT * np.bincount(truth)).all() else []
    return found


def _without_leaks(data: Dataset, edges: EdgeRows) -> Dataset:
    sample = without_leaks(_sample_of(data, edges, data.nodes_at_ends))
    gone, nodes = sample.kinds, data.nodes_at_ends
    of_nodes = {
        name
        for name in (nodes.columns if nodes else ())
        for end in edges.end_names
        if f"{name} of the {end}" in gone
    }
    said = [
        f"The column {show(name)} decides the label by itself, and every row has it"
        for name in _deciding(sample)
    ]
    return replace(
        data,
        nodes_at_ends=nodes and nodes.without(of_nodes),
        kinds=data.kinds | gone,
        left_out_of_edges=tuple(gone),
        notes=(*data.notes, *said),
    )


def build_edge_dataset(
    asked: Inputs, training: TrainingSet | None = None, allow_drift: bool = False
) -> Dataset:
    if asked.on_cluster:
        raise InputError("classify-edges does not run on a cluster. Run it on one machine.")
    choices: LabelChoices = asked.choices
    has_own_table = any(not is_path(each) or str(each) for each in listed(asked.labels))
    column = _label_column(asked, training)
    if (
        training is None
        and column is None
        and not has_own_table
        and asked.checked is None
        and asked.needs_labels
    ):
        raise InputError(
            "Name the column of labels with `label_column`, or give a table of `labels` with the edges' ids."
        )
    reading = asked.reading or GraphReading()
    reading = replace(
        reading, events=replace(reading.events, time=choices.time_column or reading.events.time)
    )
    edges = EdgeRows.open(
        asked.graph,
        reading,
        None if has_own_table and not isinstance(column, str) else column,
        (choices.label_time if training is None else training.choices["label_time"]) is not False,
    )
    sources = open_attributes(asked.attributes, edges.graph)
    sources = sources if training is None else as_fitted(sources, training.choices.get("tables", ()))
    of_nodes = with_attributes(
        replace(
            Dataset.of_graph(edges.graph),
            choices={
                "date_order": edges.graph._events.schema.clock
                and edges.graph._events.schema.clock.proven_order
            },
        ),
        sources,
        [],
        None if training is None else training.columns,
        keep_blanks=False,
    )
    table = _known(asked, edges, training, allow_drift)
    rows = Graph(
        Ids.counting(len(edges)), Adjacency(np.zeros(len(edges) + 1, np.int64), np.empty(0, np.int32), None)
    )
    if table is not None and len(table.frame):
        labels = match_labels(table, rows).with_check(table.checked, rows.ids)
    elif training is None and asked.needs_labels:
        raise NoLabelsError(f"No row has a label{f' in column {show(table.column)}' if table else ''}.")
    else:
        labels = NO_LABELS
    if labels.multi_label:
        raise InputError("Some edges have several labels, and each can have only one.")
    if training is not None:
        labels = labels.among(training.classes, multi_label=False)
    elif len(labels.classes) == 1 and asked.needs_labels:
        raise InputError(
            f"Every label is {show(labels.classes.series[0])}, so there is nothing to tell "
            "it from. Label some edges of "
            "another class too; a blank is read as unknown."
        )
    if isinstance(asked.graph, File) and table is not None:
        note(
            f"{table.origin}: {counted(labels.n_labelled, 'labelled edge')}, "
            f"{counted(len(labels.classes), 'class', 'classes')}"
        )
    own_column = None if has_own_table or table is None or table.of_model else table.column
    data = replace(
        Dataset.of_graph(rows, asked.seed),
        labels=labels,
        target=labels.as_classes(),
        nodes=NodeTable({}, np.ones(0, bool)),
        edges=edges,
        nodes_at_ends=of_nodes.nodes,
        text_model=asked.text_model,
        clock=edges.graph._events.schema.clock if edges.is_dated else None,
        kinds=of_nodes.kinds,
        notes=of_nodes.notes,
        file_names=asked.file_names,
        choices=of_nodes.choices
        | {"label_column": own_column, "label_time": None if edges.is_dated else False},
    )
    reporter.get().before_fit(data)
    return _without_leaks(data, edges) if training is None and len(data.target) else data
