"""What `backtest` returns."""

from collections.abc import Hashable, Iterator
from functools import cached_property, partial
from typing import Any, NamedTuple

import numpy as np
import polars as pl

from suffuse.assess.estimate import Estimate, NumberEstimate, Statement, Trial
from suffuse.dataset.dataset import Dataset
from suffuse.engine.arrays import Floats, Ints
from suffuse.errors import InputError, check_count, counted, show, spelled_number, warn
from suffuse.learn.trust.corrections import NOT_COMPARED
from suffuse.read.columns import unused_name
from suffuse.read.files import PathLike
from suffuse.tasks.labelling.results import Summarised
from suffuse.write import charts
from suffuse.write.files import check_output
from suffuse.write.pages import Block, Chart, Table

_USUAL_K = 100  # a list that one person can look through
_HEADINGS = {
    "auc": "AUC",
    "r2": "R²",
    "baseline": "Accuracy of a guess",
    "baseline_error": "Error of a guess",
}


class Period(NamedTuple):
    start: float
    n_known: int
    positions: Ints  # among the labels, of those that fell due
    outcomes: Floats  # for each: the classes' chances; or a value, its low end and its high end
    guess: Floats  # the classes' shares, or the mean value, before the period


class Backtest(Summarised):
    """How the method would have done, period by period. `backtest` makes it.

    Examples:
        >>> payments, cases = suffuse.example_payments()
        >>> test = suffuse.backtest(payments, cases, start="2024-04-10", quick=True)
        >>> test.to_frame().columns
        ['node', 'time', 'label', 'predicted', 'probability_fraud', 'probability_ok']
    """

    def __init__(self, whole: Dataset, periods: list[Period], warnings: list[str]) -> None:
        self._warnings = warnings
        assert whole.clock is not None
        self._data = whole
        self._labels = whole.labels
        self._clock = whole.clock
        self._periods = periods
        self._pooled = periods[0]._replace(
            positions=np.concatenate([each.positions for each in periods]),
            outcomes=np.concatenate([each.outcomes for each in periods]),
        )
        if blank := sum(self._estimate_of(each) is None for each in periods):
            warn(
                f"In {blank} of {counted(len(periods), 'period')} the labels are all alike, so there is no figure."
            )

    def _estimate_of(self, period: Period) -> Any:
        labels, outcomes = self._labels, period.outcomes
        truth: Any = (labels.codes if labels.values is None else labels.values)[period.positions]
        if truth.min() == truth.max():
            return None
        if labels.values is not None:
            covered = (outcomes[:, 1] <= truth) & (truth <= outcomes[:, 2])
            return NumberEstimate.of(truth, outcomes[:, 0], covered, float(period.guess[0]))
        indicator = np.eye(len(labels.classes), dtype=bool)[truth]
        trial = Trial(indicator, outcomes, outcomes, period.guess, np.ones(len(truth)))
        return Estimate.of(
            trial, labels, Statement.of_test(trial.accuracy_of(outcomes), len(truth)), NOT_COMPARED
        )

    @cached_property
    def estimate(self) -> Any:
        """Over all the periods, like that of `classify` or of `regress`; None if the tested labels are all alike."""
        return self._estimate_of(self._pooled)

    @cached_property
    def _rarest(self) -> int:
        return int(np.bincount(self._labels.codes).argmin())

    def _figures_of(self, period: Period) -> dict[str, Any]:
        estimate = self._estimate_of(period)
        sizes = {"known": period.n_known, "tested": len(period.positions)}
        if self._labels.values is not None:
            names = ("r2", "mean_absolute_error", "baseline_error", "coverage")
        else:
            names = ("auc", "average_precision", "accuracy", "baseline")
            sizes["base_rate"] = np.mean(self._labels.codes[period.positions] == self._rarest)
        return sizes | {name: np.nan if estimate is None else getattr(estimate, name) for name in names}

    @property
    def periods(self) -> pl.DataFrame:
        """A row for each period: its start, the labels known by then, those tested, and their figures.

        For classes, `base_rate` is the share of the rarest class. A period whose labels are all alike has no figures.
        """
        table = pl.DataFrame([self._figures_of(each) for each in self._periods]).fill_nan(None)
        return table.insert_column(0, self._clock.series("start", [each.start for each in self._periods]))

    def to_frame(self) -> pl.DataFrame:
        """node, time, label, predicted, and probability_CLASS for each; or node, time, value, predicted, low, high."""
        labels, (*_, positions, outcomes, _) = self._labels, self._pooled
        columns: dict[str, Any] = {
            "node": self._data.all_ids.take(labels.rows[positions]),
            "time": self._clock.series("time", np.asarray(labels.times)[positions]),
        }
        if labels.values is not None:
            return pl.DataFrame(
                columns
                | {
                    "value": labels.values[positions],
                    **dict(zip(("predicted", "low", "high"), outcomes.T, strict=True)),
                }
            )
        columns |= {
            "label": labels.classes.take(labels.codes[positions]),
            "predicted": labels.classes.take(outcomes.argmax(axis=1)),
        }
        for name, chances in zip(labels.classes.series, outcomes.T, strict=True):
            columns[unused_name(f"probability_{name}", columns)] = chances.round(6)
        return pl.DataFrame(columns)

    def hits(self, k: int = 100) -> pl.DataFrame:
        """label, hits, by_chance: how many of the `k` tested nodes that were likeliest to have each class had it."""
        check_count("k", k)
        if self._labels.values is not None:
            raise InputError("Only a backtest of classes has hits.")
        return self._hits(self._pooled, k)

    def _hits(self, period: Period, k: int) -> pl.DataFrame:
        outcomes = period.outcomes
        truth = self._labels.codes[period.positions, None] == np.arange(outcomes.shape[1])
        first = np.take_along_axis(truth, np.argsort(-outcomes, axis=0, kind="stable")[:k], axis=0)
        columns = {"hits": first.sum(axis=0), "by_chance": len(first) * truth.mean(axis=0)}
        return pl.DataFrame({"label": self._labels.classes.series, **columns})

    def _draw(self, axes: charts.Axes) -> None:
        names = (
            ["auc", "average_precision", "base_rate"]
            if self._labels.values is None
            else ["mean_absolute_error", "baseline_error"]
        )
        charts.by_period(axes, self.periods, names)

    def plot(self) -> charts.Figure:
        """The figures of each period, beside those of a guess."""
        return charts.page(self._draw, size=(7, 4))

    def _list_length(self, top: int | None) -> int:
        count = len(self._pooled.positions)
        return min(top or min(_USUAL_K, max(1, count // 5)), count)

    def _hits_by_period(self, top: int | None, starts: list[str]) -> list[Block]:
        share, rows = self._list_length(top) / len(self._pooled.positions), []
        for start, period in zip(starts, self._periods, strict=True):
            k = max(1, round(share * len(period.positions)))
            label, hits, by_chance = self._hits(period, k).row(self._rarest)
            members = int((self._labels.codes[period.positions] == self._rarest).sum())
            rows.append((start, len(period.positions), members, k, hits, round(by_chance, 1)))
        *_, found, chances = map(np.array, zip(*rows, strict=True))
        return [
            f"In each period, the {share:.0%} of the tested nodes that were likeliest to be {show(label)} make a "
            "list, from only what was known before. A hit is a listed node that turned out to be so.",
            Table(["From", "Tested", f"Were {label}", "Listed", "Hits", "By chance"], rows),
            [
                Chart(
                    partial(charts.hits, starts=starts, found=found, by_chance=chances), "Each period's list."
                )
            ],
        ]

    def write_report(self, path: PathLike, top: int | None = None) -> None:
        """Write one self-contained HTML page, which leads with the hits in a list of `top`. It needs the plot extra."""
        check_output(path, "report")
        starts, figures = [self._clock.spelled(each.start) for each in self._periods], self.periods
        header = [
            "From",
            *(_HEADINGS.get(name, name.replace("_", " ").capitalize()) for name in figures.columns[1:]),
        ]
        rows = [
            (start, known, tested, *("none" if each is None else spelled_number(each) for each in own))
            for start, (_, known, tested, *own) in zip(starts, figures.iter_rows(), strict=True)
        ]
        sections = (
            {}
            if self._labels.values is not None
            else {"Hits in each period": self._hits_by_period(top, starts)}
        )
        sections["Figures of each period"] = [
            "A period whose tested labels are all alike has no figure, since there is nothing to tell apart.",
            Table(header, rows),
            [Chart(self._draw, "Each period, beside what a guess would get.")],
        ]
        details = (
            f"{counted(len(self._pooled.positions), 'node')} were tested, in {counted(len(starts), 'period')}"
        )
        self._page("How it would have done", sections, list(self._answer(top, None)), details).write(path)

    def _breakdown(self) -> Iterator[str]:
        for period, row in zip(self._periods, self.periods.iter_rows(named=True), strict=True):
            shown = ("base_rate", "auc", "average_precision") if "auc" in row else ("r2", "coverage")
            figures = ", ".join(
                f"{name.replace('_', ' ').replace('auc', 'AUC')} {row[name]:.3f}"
                for name in shown
                if row[name] is not None
            )
            yield f"  From {self._clock.spelled(period.start)}: {row['tested']:,} tested, {figures or 'no figure'}"

    def _answer(self, top: int | None, label: Hashable | None) -> Iterator[str]:
        if isinstance(estimate := self.estimate, NumberEstimate):
            yield from estimate.sentences()
        elif estimate is not None:
            code = self._rarest if label is None else self._labels.code_of(label)
            name, hits, by_chance = self.hits(k := self._list_length(top)).row(code)
            yield f"Among the {k:,} likeliest to be {show(name)}, {hits:,} were; by chance, {by_chance:.1f}"
            yield f"On what came next: AUC {estimate.auc:.3f}, average precision {estimate.average_precision:.3f}"
            yield f"Accuracy: {estimate.accuracy:.1%}; guessing the commonest class: {estimate.baseline:.1%}"

    def __repr__(self) -> str:
        return f"Backtest({counted(len(self._pooled.positions), 'node')} in {counted(len(self._periods), 'period')})"
