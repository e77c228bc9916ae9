"""What a node's events say of it, as columns like any other; and the walk in which each relation has its own weight."""

from collections.abc import Callable, Collection, Iterator, Sequence
from dataclasses import dataclass, replace
from functools import partial
from itertools import product
from typing import Any

import numpy as np

from suffuse.dataset.dataset import Dataset
from suffuse.dataset.leaks import varied_columns
from suffuse.engine.arrays import FLOAT32_BYTES, Floats, Ints, Mask
from suffuse.engine.memory import fits, require_memory
from suffuse.engine.threads import run_tasks
from suffuse.engine.walk import Walk
from suffuse.errors import InputError, counted, show, show_some, warn
from suffuse.features.summaries import OF_NUMBERS, OF_TIMES, Summary
from suffuse.features.tallies import Scope, Tallies
from suffuse.graph.edges import EdgeBatch
from suffuse.graph.events import EventBatch, commonest
from suffuse.read.columns import simplified
from suffuse.read.edges.edges import Events, EventSource, Schema
from suffuse.read.lookalikes import SIGN_NAMES
from suffuse.read.node_table import NodeTable, with_summaries
from suffuse.read.roles.ends import WEIGHT_NAMES
from suffuse.read.table import SECONDS_A_DAY

MOST_RELATIONS = 8  # The rarest of more are pooled.
# How a lone column of numbers may enter the walk. Codes are relations.
AS_READ, NO_WEIGHT, WEIGHT, DISTANCE = "as read", "no weight", "weight", "distance"
CODES = "codes"
_LEAST_TIE = 1e-4  # of a typical one. It keeps every path.
POOLED, NEGATIVE = "(other)", "negative"
LEAST_WEIGHT = 0.02  # of a relation. It keeps every path, so that what was reachable stays so.
_MOST_SUMMARIES = (
    90  # Beyond them, each relation gets only its counts; all edges together always get every summary.
)


@dataclass(frozen=True, eq=False)
class EdgeFeature:
    relations: tuple[str, ...]
    weights: Floats  # of the relations, in the walk
    sign: str | None  # the column whose negative edges are the last relation
    numbers: dict[str, bool]  # whether each has negative values
    levels: dict[str, tuple[str | float, ...]]
    dated: bool | None  # None, if there are no times
    in_full: bool  # Each relation gets every summary.
    options: dict[str, Any]  # of `read_edges`
    unused: tuple[str, ...]  # columns that could have been summarised
    directions: tuple[tuple[str, ...], ...] = ()  # as in `Schema`
    time_columns: tuple[str, ...] = ()
    is_summarised: bool = True
    lone_number: str | None = None  # the column that `reading` is of
    reading: str = AS_READ  # or another of those named beside it
    distance_unit: float = 1.0
    latest: float | None = None  # the time of the fit's newest events

    @classmethod
    def fit(cls, events: EventSource, left_out: Collection[str] = ()) -> "EdgeFeature":
        event_counts, schema = events.event_counts, events.schema
        used = [name for name in varied_columns(events) if name not in left_out]
        numbers = {name: min(event_counts.values[name]) < 0 for name in used if name in event_counts.values}
        levels = {
            name: tuple(event_counts.codes_of(name)) if name in numbers else event_counts.common_levels(name)
            for name in used
        }
        signed = [name for name in numbers if numbers[name] and max(event_counts.values[name]) > 0]
        sign = min(sorted(signed), key=lambda name: name.lower() not in (*SIGN_NAMES, "weight"), default=None)
        relations = commonest(event_counts.relations, MOST_RELATIONS)
        relations = (*relations[:-1], POOLED) if len(event_counts.relations) > MOST_RELATIONS else relations
        if sign is not None:
            relations = (*(relations if len(relations) > 1 else ["positive"]), NEGATIVE)
        dated = None if schema.clock is None else schema.clock.dated
        width = 2 + 6 * len(numbers) + sum(map(len, levels.values())) + 3 * (dated is not None)
        in_full = 2 * width * (1 + len(relations)) <= _MOST_SUMMARIES and relations != ("positive", NEGATIVE)
        weights = np.array([LEAST_WEIGHT if sign and each == NEGATIVE else 1.0 for each in relations])
        return cls(
            relations,
            weights,
            sign,
            numbers,
            {name: each for name, each in levels.items() if each},
            dated,
            in_full,
            schema.options,
            tuple(name for name in (*event_counts.values, *event_counts.levels) if name not in used),
            schema.directions,
            schema.columns_of("time"),
            schema.is_summarised,
            latest=None if dated is None else event_counts.latest,
        )

    def readings(self, events: EventSource) -> list["EdgeFeature"]:
        """List the other ways to walk: a column of few values as relations, and a lone number as another thing."""
        counts, found = events.event_counts, []
        for name in {**self.numbers, **self.levels} if len(self.relations) == 1 else ():
            is_lone = len({*self.numbers, *self.levels}) == 1 and name in counts.lows
            values = sorted(counts.values.get(name, ()))
            codes = (
                tuple(f"{each:.0f}" for each in values)
                if is_lone and all(each.is_integer() for each in values)
                else tuple(sorted(counts.levels.get(name, ())))
            )
            if 1 < len(codes) <= MOST_RELATIONS:
                found.append(
                    replace(
                        self,
                        lone_number=name,
                        reading=CODES,
                        relations=codes,
                        weights=np.ones(len(codes)),
                        in_full=False,
                    )
                )
        name = next(iter(self.numbers), "")
        is_lone = len({*self.numbers, *self.levels}) == 1 and self.sign is None and name in counts.lows
        if self.options["weight"] is not None or self.options["unweighted"]:
            return [each for each in found if each.lone_number not in self.numbers]
        if not self.numbers or not is_lone:
            return found
        own = replace(self, lone_number=name, distance_unit=counts.lows[name])
        weighs = events.schema.presumed or simplified(name) in WEIGHT_NAMES
        return [replace(own, reading=NO_WEIGHT if weighs else WEIGHT), replace(own, reading=DISTANCE), *found]

    @property
    def fitted_kinds(self) -> dict[str, str]:
        kinds = dict.fromkeys(self.levels, "category") | dict.fromkeys(self.numbers, "number")
        return dict.fromkeys(self.time_columns, "time") | kinds

    def _check_roles(self, schema: Schema) -> None:
        """Ends and times that were guessed in the fit may be guessed otherwise in a table with other columns."""
        for source, target in self.directions:
            if (target, source) in schema.directions and (target, source) not in self.directions:
                raise InputError(
                    f"The model was fitted on edges from {show(source)} to {show(target)}, and these were read the "
                    "other way round. Name the ends with `source` and `target`."
                )
        for name in self.time_columns:
            if schema.kinds.get(name, "time") != "time":
                raise InputError(
                    f"The model was fitted with {show(name)} as the time, and these edges were read with "
                    f"{show_some(schema.columns_of('time')) or 'none'}. Name its column with `time`."
                )

    def check(self, events: EventSource) -> None:
        """Refuse events that lack what the feature was fitted on."""
        event_counts, schema = events.event_counts, events.schema
        self._check_roles(schema)
        for name in {**self.numbers, **self.levels}:
            if name not in schema.kinds:
                raise InputError(
                    f"The model needs edges with the column {show(name)}. "
                    f"These have {show_some(schema.kinds, 20) or 'no further column'}."
                )
            if name not in (event_counts.values if name in self.numbers else event_counts.levels):
                kind = "number" if name in self.numbers else "category"
                raise InputError(
                    f"The model was fitted on {show(name)} as kind {kind}, "
                    f"and in these edges it is {schema.kinds[name]}."
                )
        if self.dated is not None and (schema.clock is None or schema.clock.dated != self.dated):
            raise InputError(
                f"The model needs edges with times that are {'dates' if self.dated else 'numbers'}. "
                "Name their column with `time`."
            )
        has_relations = len(self.relations) > 1 + bool(self.sign) and self.reading != CODES
        if has_relations and not set(event_counts.relations) & set(self.relations):
            raise InputError(
                f"The model needs edges of the relations {show_some(self.relations, 10)}. "
                f"These have {show_some(event_counts.relations, 10)}."
            )
        new = [each for each in event_counts.relations if each not in self.relations]
        if new and has_relations and POOLED not in self.relations:
            warn(f"The model does not know the relation {show_some(new)}, and leaves it out of the walk.")
        fitted = {*self.numbers, *self.levels, *self.unused}
        if further := [name for name in (*event_counts.values, *event_counts.levels) if name not in fitted]:
            warn(f"The model was fitted without the edges' column {show_some(further)}, so that went unused.")

    def relation_of(self, batch: EventBatch) -> Ints:
        """A relation that is new goes with the pooled ones. If there are none it gets -1, and is left out."""
        if self.reading == CODES and self.lone_number in batch.categories:
            return batch.categories[self.lone_number].among(self.relations)
        if self.reading == CODES:
            is_code = batch.numbers[str(self.lone_number)][:, None] == np.array(self.relations, np.float32)
            return np.where(is_code.any(axis=1), is_code.argmax(axis=1), -1)
        other = self.relations.index(POOLED) if POOLED in self.relations else -1
        numbers = batch.relations.among(
            self.relations, other if len(self.relations) > 1 + bool(self.sign) else 0
        )
        if self.sign in batch.numbers:
            numbers[batch.numbers[self.sign] < 0] = len(self.relations) - 1
        return numbers

    def _to_walk(self, batch: EventBatch) -> tuple[EdgeBatch, Ints]:
        edges, values = batch.edges, batch.numbers.get(str(self.lone_number))
        if self.reading in (WEIGHT, DISTANCE) and values is not None:
            sizes = np.nan_to_num(np.abs(values) / self.distance_unit, nan=1.0).astype(np.float64)
            edges = replace(
                edges,
                weights=np.maximum(sizes if self.reading == WEIGHT else np.exp(-(sizes**2)), _LEAST_TIE),
            )
        elif self.reading != AS_READ and values is not None:
            edges = replace(edges, weights=None)
        return edges, self.relation_of(batch)

    def _of_relation(self, batch: EventBatch, relation: int) -> Mask:
        return self.relation_of(batch) == relation

    def _listed(self, relation: int | None, outgoing: bool) -> Iterator[Summary]:
        ends = self.directions[0] if len(self.directions) == 1 else ("source", "target")
        name = None if relation is None else self.relations[relation]
        column_of_codes = self.lone_number if self.reading == CODES else None
        summary = partial(
            Summary,
            outgoing=outgoing,
            role=ends[not outgoing],
            relation=name,
            relation_column=column_of_codes,
        )
        yield from map(summary, ("count", "peers"))
        if relation is not None and not self.in_full:
            return
        for column, signed in self.numbers.items():
            yield from (summary(each, column=column) for each in OF_NUMBERS if signed or each != "negative")
        for column, levels in self.levels.items():
            yield from (summary("share", column=column, level=level) for level in levels)
        if self.dated is not None:
            yield from (summary(each, unit="days" if self.dated else "time") for each in OF_TIMES)

    @property
    def _groups(self) -> list[tuple[int | None, bool]]:
        relations = range(len(self.relations)) if len(self.relations) > 1 else ()
        return list(product([None, *relations], (True, False)))

    def _columns(
        self, tallies: Tallies, listed: Iterator[Summary], now: float | Floats
    ) -> Iterator[tuple[str, Floats | Ints]]:
        found: dict[str, Any] = dict(zip(("count", "peers"), tallies.counts(), strict=True))
        for summary in listed:
            if summary.statistic == OF_TIMES[0]:
                times, length = (
                    tallies.statistics(lambda batch: batch.times),
                    SECONDS_A_DAY if self.dated else 1,
                )
                first, last = times["least"], times["greatest"]
                found = dict(
                    zip(OF_TIMES, np.array([last - first, now - first, now - last]) / length, strict=True)
                )
            elif summary.statistic in (OF_NUMBERS[0], "share"):
                found = tallies.statistics(
                    partial(EventBatch.values_of, column=summary.column, level=summary.level)
                )
            yield summary.name, found["mean" if summary.statistic == "share" else summary.statistic]

    def summaries(self, batches: Sequence[EventBatch], scope: Scope) -> dict[str, Floats]:
        def summarise(group: tuple[int | None, bool]) -> dict[str, Floats]:
            relation, outgoing = group
            chosen = None if relation is None else partial(self._of_relation, relation=relation)
            found = self._columns(Tallies(batches, scope, outgoing, chosen), self._listed(*group), scope.now)
            with np.errstate(over="ignore"):
                return {name: values.astype(np.float32) for name, values in found}

        groups = self._groups
        scratch = 10 * sum(map(len, batches)) + 80 * scope.size
        kept = FLOAT32_BYTES * scope.size * 2 * (5 + 6 * len(self.numbers) + len(groups))
        require_memory(
            scratch + kept, f"Summarising the edges of {counted(scope.size, 'node')}", "Pick fewer `columns`."
        )
        parts = run_tasks(summarise, groups) if fits(4 * scratch + kept) else map(summarise, groups)
        return {name: values for part in parts for name, values in part.items()}

    def _of_span(self, batches: Sequence[EventBatch], span: range, now: float) -> dict[str, Floats]:
        return self.summaries(batches, Scope.of_span(span, now))

    def walks(self, data: Dataset) -> Callable[[Floats], Walk]:
        assert data.events is not None
        events = data.events
        return data.remembered(
            (self.relations, self.sign, self.reading, self.lone_number),
            lambda: events.walks(self._to_walk, len(self.relations)),
        )

    def applied(self, data: Dataset, *, is_cut: bool = False) -> Dataset:
        """With the summaries among its attributes, and the weighted walk. If it `is_cut`, its own walk is outdated."""
        events = data.events
        assert events is not None
        now = events.event_counts.latest if events.schema.cutoff is None else events.schema.cutoff
        is_as_read = self.reading == AS_READ and not np.ptp(self.weights)
        is_as_read &= (
            len(self.relations) == 1
            or POOLED in self.relations
            or events.event_counts.relations.keys() <= {*self.relations}
        )
        walk = data.walk if is_as_read and not is_cut else self.walks(data)(self.weights)
        nodes = (
            events.summarised(partial(self._of_span, now=now), data.nodes)
            if self.is_summarised
            else data.nodes
        )
        history = None if self.dated is None else History(self, data)
        listed = {each.name: each for group in self._groups for each in self._listed(*group)}
        return replace(data, walk=walk, nodes=nodes, events=None, history=history, summaries=listed, cache={})


@dataclass(frozen=True)
class History:
    """A dataset as it was at earlier moments. Its table about the nodes has no dates, and stays as it is."""

    feature: EdgeFeature
    data: Dataset  # before the feature was applied

    @property
    def _events(self) -> Events:
        assert isinstance(self.data.events, Events)
        return self.data.events

    def before(self, moment: float) -> Dataset:
        return self.feature.applied(
            replace(self.data, events=self._events.before(moment), cache={}), is_cut=True
        )

    def nodes_before(self, rows: Ints, moments: Floats) -> NodeTable:
        """The table's rows for these nodes, each with the summaries of its own moment."""
        summaries = self.feature.summaries(
            self._events.batches, Scope.before(rows, moments, self._events.n_nodes)
        )
        table = with_summaries(self.data.nodes and self.data.nodes.take(rows), summaries)
        assert table is not None
        return table
