"""What `regress` returns."""

from collections.abc import Iterator
from functools import cached_property, partial
from typing import TYPE_CHECKING, Any

import numpy as np
import polars as pl

from suffuse.api.joining import joined
from suffuse.api.problem import Problem
from suffuse.api.results import AnyGraph, Options, Result
from suffuse.assess.number_run import NumberEstimate, NumberRun
from suffuse.engine.arrays import Ints
from suffuse.engine.runtime.threads import run_tasks
from suffuse.errors import counted, warn
from suffuse.graph.graph import Graph
from suffuse.io.files import PathLike
from suffuse.model.labelling import GIVEN, STATUSES, origins_of
from suffuse.model.valuing import Valuations
from suffuse.plots import charts, class_charts, report
from suffuse.tables.columns import Column
from suffuse.tables.ids import AppendedIds, join_series
from suffuse.targets.confidence import Places

if TYPE_CHECKING:
    from matplotlib.figure import Figure

    from suffuse.io.models import Saved

_ROWS_AT_ONCE = 2**16  # They stay in the cache.


def value_frame(nodes: pl.Series, made: Valuations) -> pl.DataFrame:
    values = (pl.Series(each, nan_to_null=True) for each in made.values)
    columns = dict(zip(("value", "low", "high"), values, strict=True))
    return pl.DataFrame({"node": nodes, **columns, "status": pl.Series(STATUSES).gather(made.statuses)})


class Valued(Result[AnyGraph]):
    """What is known of a regression wherever its scores are."""

    def __init__(self, problem: Problem, run: NumberRun, options: Options, n_new: int | None = None) -> None:
        super().__init__(problem, run.fit.stack, run.learnt.edges, options, n_new)
        self._run = run
        self._estimate = estimate = run.estimate()
        if estimate.uninformative:
            warn(
                f"The data says little about these values: held out, the mean absolute error is "
                f"{estimate.mean_absolute_error:,.4g}, and that of guessing the mean {estimate.baseline_error:,.4g}."
            )
        if estimate.differences:
            warn(
                f"The known nodes are unlike the others: {' and '.join(estimate.differences)}. "
                "The errors may be larger than stated, and the ranges too narrow."
            )

    @property
    def estimate(self) -> NumberEstimate:
        """What held-out values say of the result."""
        return self._estimate

    @property
    def logarithmic(self) -> bool:
        """Whether the fit was made on the values' logarithms, because held-out errors were then smaller."""
        return self._run.known.scale.offset is not None

    def _saved(self) -> "Saved":
        from suffuse.api.saving import as_saved

        return as_saved(self._problem, self._run.learnt, self._run.known, np.empty(0, np.int64))

    def _summary(self) -> Iterator[str]:
        yield from self.estimate.sentences()
        yield from self._how_it_was_tested(self._run.learnt)
        if self.logarithmic:
            yield "The values have a heavy tail, so their logarithms were fitted. Each prediction is a median."
        yield from self._what_it_used()

    def _strays(self) -> tuple[pl.Series, Valuations]:
        """The known nodes that the graph lacks, with their values."""
        labels = self._labels
        stray = (labels.rows >= self.graph.n_nodes) & (self._problem.data.wanted is None)
        rows, values = labels.rows[stray], np.tile(np.asarray(labels.values)[stray], (3, 1))
        return labels.strays.take(rows - self.graph.n_nodes), Valuations(
            rows, values, np.full(len(rows), GIVEN, np.int8)
        )

    def _figures(self) -> list[tuple[charts.Drawer, str]]:
        given, predicted = self._run.held_out_values()
        sources, weights = self.evidence["source"].to_list(), self.evidence["weight"].to_numpy()
        return [
            (
                partial(charts.against, given=given, predicted=predicted, log=self.logarithmic),
                "Each held-out node. Right predictions lie on the line.",
            ),
            (
                partial(class_charts.evidence, sources=sources, weights=weights),
                "Each source's share in the predictions.",
            ),
        ]

    def plot(self) -> "Figure":
        """Predicted against held-out values, and the weight of evidence."""
        return charts.page(*(draw for draw, _ in self._figures()))

    def write_report(self, path: PathLike) -> None:
        """Write one self-contained HTML page on the job. It needs the plot extra."""
        report.check_report_path(path)
        sections = {
            "What was read": [report.paragraph(f"{self!r}. {'; '.join(self.graph.notes)}")],
            "Summary": [report.paragraph(line) for line in self._summary()],
            "Held-out values": [report.figures(self._figures())],
        }
        report.write_page(path, "Suffuse regression report", sections)

    def __repr__(self) -> str:
        nodes = counted(self.graph.n_nodes + len(self._labels.strays), "node")
        return f"{type(self).__name__}({nodes}, {self._labels.n_labelled:,} known)"


class Regression(Valued[Graph]):
    """A number and a range for every node. `regress` makes it.

    Examples:
        >>> graph, _, table = suffuse.example()
        >>> suffuse.regress(graph, table.select("node", "ink_3e")[::5])
        Regression(1,797 nodes, 360 known)
    """

    @cached_property
    def _table(self) -> tuple[pl.DataFrame, Ints]:
        """Also the row of each node."""
        data, scores = self._run.data, self._run.fit.scores
        valuer = self._run.predictor(scores.__getitem__)
        with self._options.applied():
            origins = origins_of(data.operator.adjacency, scores, data.target.rows)
            parts = run_tasks(
                lambda rows: valuer.predict(Places(rows, origins[rows], data.operator.degrees[rows])),
                list(data.wanted_runs(_ROWS_AT_ONCE)),
            )
        names = [
            self.graph.ids.take(np.concatenate([each.rows for each in parts])),
            (strays := self._strays())[0],
        ]
        made = Valuations(*(np.concatenate(each, axis=-1) for each in zip(*parts, strays[1], strict=True)))
        return value_frame(join_series(names), made), made.rows

    def to_frame(self) -> pl.DataFrame:
        """node, value, low, high, status. A known value is its own range, and an unreachable node has none."""
        return self._table[0].clone()

    def join(self, frame: Any, *, node_column: Column | None = None) -> Any:
        """A table of your own, in its order, with `predicted`, `low`, `high` and `status` as new columns."""
        (table, rows), strays = self._table, self._labels.strays
        ids = AppendedIds(self.graph.ids, strays) if len(strays) else self.graph.ids
        return joined(frame, node_column, self.graph, ids, table.rename({"value": "predicted"}), rows)
