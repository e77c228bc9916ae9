"""Labels matched to a graph, as rows and classes."""

from dataclasses import dataclass, replace
from typing import Any

import numpy as np
import polars as pl

from suffuse.dataset.classes import Classes, ClassSets
from suffuse.dataset.numbers import Numbers, Scale
from suffuse.engine.arrays import Floats, Ints, Mask, run_starts
from suffuse.errors import InputError, counted, did_you_mean, show, show_some, warn
from suffuse.graph.ids import Ids, ordinary, series_of
from suffuse.graph.numbering import encode
from suffuse.graph.spelling import check_meeting, looks_of, mismatch, near_miss
from suffuse.progress import note
from suffuse.read.lookalikes import AS_THEY_ARE, LABELS, MANY_INTEGERS, check_layout
from suffuse.read.nodes.label_table import LabelTable
from suffuse.read.values.words import BLANKS, truths

_MANY_CLASSES = 20  # With fewer, numbers that are both classes and ids are no surprise.
_NEARLY_ALL, _MANY_MARKS = 0.9, 0.1
_FEW_LETTERS = 8
_MOST_POWERS = 100
_FEW_CONFLICTS = 0.05  # Up to this share of nodes with several labels, they look like mistakes.


@dataclass(frozen=True, eq=False)
class Labels:
    """Distinct pairs of row and class. The graph lacks the `isolated` nodes, whose rows follow its own."""

    rows: Ints
    codes: Ints
    classes: Ids
    isolated: Ids
    n_labelled: int
    multi_label: bool
    times: Floats | None = None  # of the distinct rows
    values: Floats | None = None  # of the rows, if they are numbers and there are no classes
    is_checked: Mask | None = None  # of the distinct rows
    blank_checks: int = 0
    descriptions: tuple[str, ...] = ()  # of the classes, if the user named them; some may be empty

    def among(self, classes: pl.Series, *, multi_label: bool) -> "Labels":
        """With the classes of a saved model."""
        known = Ids(series_of(classes))
        codes = known.find(series_of(self.classes.series))
        if codes.min(initial=0) < 0:  # A file spells the model's Booleans and floats as text.
            spellings = [str(each).lower() for each in classes]
            texts = [str(each).lower() for each in self.classes.series]
            typed = classes.dtype in (pl.Boolean, pl.Float64)
            codes = (
                np.array([spellings.index(each) if each in spellings else -1 for each in texts])
                if typed
                else codes
            )
        if codes.min(initial=0) < 0:
            raise InputError(
                f"The model does not know the class {show_some(self.classes.series.filter(codes < 0))}. Its classes "
                f"are {show_some(classes, 20)}. Correct the labels, or fit again."
            )
        if self.multi_label and not multi_label:
            raise InputError(
                "The model gives one label a node, and some of these nodes have several. Fit again."
            )
        return replace(self, codes=codes[self.codes], classes=Ids(classes), multi_label=multi_label)

    def with_classes(self, named: pl.DataFrame) -> "Labels":
        """Add the classes that the user named. Where a label spells one differently, the label's spelling stays."""
        own, looks = self.classes.series, looks_of(named["label"])
        further = named["label"].filter(~looks.is_in(looks_of(own).to_list()))
        if len(own) and len(further) and own.dtype != further.dtype:
            own, further = (pl.Series(map(str, each), dtype=pl.String) for each in (own, further))
        classes, codes = encode(pl.concat([each for each in (own, further) if len(each)]))
        described = dict(zip(looks, named["description"], strict=True))
        if len(others := own.filter(~looks_of(own).is_in(looks.to_list()))):
            note(f"The labels add to the named classes: {show_some(others)}")
        descriptions = tuple(described.get(each, "") for each in looks_of(classes.series))
        return replace(
            self, classes=Ids(ordinary(classes.series)), codes=codes[self.codes], descriptions=descriptions
        )

    def with_check(self, nodes: pl.Series | None, ids: Ids) -> "Labels":
        """Mark the rows of a check's nodes."""
        if nodes is None:
            return self
        rows = ids.find(nodes)
        is_checked = np.isin(np.unique(self.rows), rows)
        return replace(self, is_checked=is_checked, blank_checks=len(np.unique(rows)) - int(is_checked.sum()))

    def code_of(self, label: Any) -> int:
        """A class also goes by its spelling, since the command has only text."""
        spellings = [str(each) for each in self.classes.series]
        if isinstance(label, str) and self.classes.series.dtype == pl.Boolean:
            label = label.capitalize()
        code = int(self.classes.find_each([label])[0])
        alike = (looks_of(self.classes.series) == looks_of(pl.Series([str(label)]))[0]).arg_true()
        if code < 0 and str(label) not in spellings and len(alike) == 1:
            return int(alike[0])
        if code < 0 and str(label) not in spellings:
            raise InputError(
                f"There is no class {show(label)}. The classes are {show_some(self.classes.series, 20)}."
                + did_you_mean(label, spellings)
            )
        return code if code >= 0 else spellings.index(str(label))

    def as_classes(self) -> Classes:
        kind = ClassSets if self.multi_label else Classes
        return replace(
            kind.from_pairs(self.rows, self.codes, len(self.classes)),
            times=self.times,
            is_checked=self.is_checked,
        )

    def as_numbers(self, graph: Any, scale: Scale | None) -> Numbers:
        """On a saved model's `scale`, or else on that of the graph's own nodes."""
        assert self.values is not None
        inside = self.values[self.rows < graph.n_nodes]
        if scale is None and inside.min() == inside.max():
            raise InputError(f"Every known value is {inside[0]:g}, so there is nothing to predict.")
        if scale is not None and scale.offset is not None and inside.min() + scale.offset <= 0:
            raise InputError(
                f"The model works on logarithms, so it cannot take the value {inside.min():g}. Fit again."
            )
        scale = scale or Scale.fit(inside, None)
        level = len(inside) / (graph.operator.volume or 1)
        return Numbers(
            self.rows,
            scale.standardised(self.values)[:, None],
            self.values,
            scale,
            level,
            times=self.times,
            is_checked=self.is_checked,
        )


NO_IDS = Ids(pl.Series(dtype=pl.String))
NO_LABELS = Labels(np.empty(0, np.int64), np.empty(0, np.int64), NO_IDS, NO_IDS, 0, False)


def _without_marks(table: LabelTable, ids: Ids) -> LabelTable:
    """Without the labels that stand for "no label"."""
    lists_all = len(table.frame) >= _NEARLY_ALL * len(ids)
    if table.has_blanks or (table.frame["label"].dtype.is_integer() and not lists_all):
        return table
    classes, codes = encode(table.frame["label"])
    looks, shares = looks_of(classes.series), np.bincount(codes) / len(codes)
    is_mark = looks.is_in(BLANKS).to_numpy()
    if lists_all and len(classes) > 2:  # as scikit-learn marks them
        is_mark = is_mark | ((looks == "-1").to_numpy() & (shares > 0.5))
    if shares[is_mark].sum() < max(_MANY_MARKS, 1.5 / len(codes)) or is_mark.all():
        return table
    mark = show(classes.series[int((shares * is_mark).argmax())])
    if not lists_all:
        raise InputError(
            f"{table.origin}: if {mark} marks the nodes that have no label, pass `unlabelled={mark}`. {AS_THEY_ARE}"
        )
    warn(f"{table.origin} lists every node, so {mark} was read as no label. {AS_THEY_ARE}")
    return replace(table, frame=table.frame.filter(~is_mark[codes]))


def _spelt_alike(table: LabelTable) -> LabelTable:
    """Labels that differ only in case and the like get their commonest spelling. In an alphabet, case counts."""
    labels = table.frame["label"]
    if labels.dtype != pl.String:
        return table
    counts = labels.value_counts().sort("count", "label", descending=[True, False])
    looks = looks_of(counts["label"])
    said = truths(looks)  # As 1 and True, where two programs wrote the file.
    counts = counts.with_columns(look=looks if said.has_nulls() else said.cast(pl.String))
    is_alphabet = (counts["look"].unique().str.len_chars() == 1).sum() > _FEW_LETTERS
    if is_alphabet or not counts["look"].is_duplicated().any():
        return table
    usual = counts.select(pl.col("label").first().over("look")).to_series()
    note(
        f"{table.origin}: {show_some(counts['label'].filter(usual != counts['label']))} got the usual spelling"
    )
    return replace(table, frame=table.frame.with_columns(labels.replace_strict(counts["label"], usual)))


def _without_conflicts(table: LabelTable) -> LabelTable:
    """Several labels on a few nodes are slips, and make no multi-label job."""
    if table.lists_several or table.dates:
        return table
    nodes, rows = encode(table.frame["node"])
    if len(nodes) == len(rows):
        return table
    pairs = np.unique(np.column_stack([rows, encode(table.frame["label"])[1]]), axis=0)
    conflicts = np.flatnonzero(np.bincount(pairs[:, 0]) > 1)
    if not 0 < len(conflicts) <= max(_FEW_CONFLICTS * len(nodes), min(3, 2 * _FEW_CONFLICTS * len(nodes))):
        return table
    warn(
        f"{table.origin}: set aside the conflicting labels of {show_some(nodes.take(conflicts), 10)}. "
        "For a multi-label job, pass `label_format='pairs'`."
    )
    return replace(table, frame=table.frame.filter(~np.isin(rows, conflicts)))


def tidied_labels(table: LabelTable, ids: Ids) -> LabelTable:
    """Of classes, as people type them."""
    return _without_conflicts(_spelt_alike(_without_marks(table, ids)))


def _check_classes(
    classes: Ids, codes: Ints, n_labelled: int, ids: Ids, isolated: Ids, table: LabelTable
) -> None:
    """Refuse labels that seem to be something else."""
    many = len(classes) >= max(_MANY_CLASSES, n_labelled / 2)
    if (
        many
        and len(classes) >= 0.9 * len(ids)
        and classes.series.dtype == pl.String
        and (ids.find(classes.series) < 0).all()
    ):
        raise InputError(
            f"{table.origin} gives nearly every node a class of its own. If these are names, choose the labels with "
            "`label_column`. If they are numbers, use regress."
        )
    if (
        classes.series.dtype.is_integer() and len(classes) < MANY_INTEGERS
    ):  # A few integers can pass for nothing else.
        return
    sizes = pl.DataFrame({"label": [str(label) for label in classes.series], "count": np.bincount(codes)})
    are_nodes = (
        (ids.find(classes.series) >= 0) | (isolated.find(classes.series) >= 0)
        if many and len(isolated)
        else False
    )
    check_layout(
        LABELS, sizes.with_columns(is_node=are_nodes, column=pl.lit(str(table.column))), table.origin
    )


def _match_known(table: LabelTable, graph: Any) -> tuple[pl.Series, Ints, Ids]:
    """The labels, their rows, and the labelled nodes that the graph lacks."""
    frame = table.frame
    if table.checked is not None and len(unknown := table.checked.filter(graph.ids.find(table.checked) < 0)):
        raise InputError(
            "The check has ids that are not among this job's nodes: "
            f"{show_some(unknown)}.{near_miss(unknown, graph.ids)}"
        )
    rows = graph.ids.find(frame["node"])
    known = rows >= 0
    if not known.any():
        raise InputError(
            f"None of the labelled nodes is in the graph. The labels have {mismatch(frame['node'], graph.ids)}"
        )
    further = frame["node"].filter(~known)
    is_spelt = (further.dtype, graph.ids.series.dtype) == (pl.Int64, pl.String)  # Files give text.
    isolated, isolated_rows = encode(further.cast(pl.String) if is_spelt else further)
    rows[~known] = graph.n_nodes + isolated_rows
    if len(isolated) and not table.of_model:
        check_meeting(isolated.series, graph.ids.series, known.sum(), table.origin)
        warn(
            f"{counted(len(isolated), 'labelled node')} not in any edge, kept as isolated: "
            f"{show_some(isolated.series)}." + near_miss(isolated.series, graph.ids)
        )
    return frame["label"], rows, isolated


def _times_of(table: LabelTable, graph: Any, isolated: Ids, rows: Ints) -> Floats | None:
    """For distinct, rising rows."""
    if table.dates is None:
        return None
    ids, nodes = graph.ids, table.dates.frame["node"]
    latest = -np.inf if graph._events is None else graph._events.event_counts.latest
    times = table.dates.frame["time"].to_numpy()
    places = np.where(
        (found := ids.find(nodes)) >= 0, found, len(ids) + isolated.find(nodes) if len(isolated) else -1
    )
    kept = np.flatnonzero(np.isin(places, rows))
    found_times = np.full(len(rows), np.nan)
    positions = np.searchsorted(rows, places[kept])
    found_times[positions] = times[kept]
    if len(clashes := np.flatnonzero(found_times[positions] != times[kept])):
        first, spell = int(kept[clashes[0]]), table.dates.clock.spelled
        raise InputError(
            f"{table.origin}: node {show(nodes[first])} has several times, {spell(times[first])} and "
            f"{spell(found_times[positions[clashes[0]]])}. "
            "A node has one row of summaries, so keep only its latest label."
        )
    # A check is of today, and a saved model's own labels were known before any of these.
    is_checked = table.checked is not None and np.isin(rows, ids.find(table.checked))
    today = np.nextafter(max(np.nanmax(found_times), latest), np.inf)
    return np.where(np.isnan(found_times), np.where(is_checked, today, np.nanmin(found_times)), found_times)


def match_labels(table: LabelTable, graph: Any) -> Labels:
    names, rows, isolated = _match_known(table, graph)
    classes, codes = encode(names)
    pairs = np.sort(rows * len(classes) + codes)
    rows, codes = np.divmod(pairs[run_starts(pairs)], len(classes))
    distinct = rows[run_starts(rows)]
    times = _times_of(table, graph, isolated, distinct)
    if not (table.of_model or table.is_literal):
        _check_classes(classes, codes, len(distinct), graph.ids, isolated, table)
    return Labels(
        rows, codes, Ids(ordinary(classes.series)), isolated, len(distinct), len(rows) > len(distinct), times
    )


def match_values(table: LabelTable, graph: Any) -> Labels:
    column, rows, isolated = _match_known(table, graph)
    values = column.to_numpy()
    if np.ptp(np.log10(np.abs(values[values != 0] if values.any() else 1))) > _MOST_POWERS:
        raise InputError(
            f"The values of {table.origin} span over {_MOST_POWERS} powers of ten. Give their logarithms."
        )
    distinct, firsts, places = np.unique(rows, return_index=True, return_inverse=True)
    if len(clashes := np.flatnonzero(values[firsts][places] != values)):
        raise InputError(
            f"{table.origin}: node {show(table.frame['node'][int(clashes[0])])} has two values, "
            f"{values[firsts[places[clashes[0]]]]:g} and {values[clashes[0]]:g}. Give each node one."
        )
    times = _times_of(table, graph, isolated, distinct)
    return Labels(
        distinct, np.full(len(distinct), -1), NO_IDS, isolated, len(distinct), False, times, values[firsts]
    )
