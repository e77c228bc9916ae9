"""What `backtest` returns."""

from collections.abc import Iterator
from functools import cached_property
from typing import Any, NamedTuple

import numpy as np
import polars as pl

from suffuse.assess.estimate import Estimate, NumberEstimate, Statement, Trial
from suffuse.dataset.dataset import Dataset
from suffuse.engine.arrays import Floats, Ints
from suffuse.errors import InputError, check_count, counted, show, warn
from suffuse.learn.trust.corrections import NOT_COMPARED
from suffuse.read.columns import unused_name
from suffuse.tasks.labelling.results import Summarised
from suffuse.write import charts

_USUAL_K = 100  # a list that one person can look through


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

    def __init__(self, whole: Dataset, periods: list[Period]) -> None:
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
        outcomes = self._pooled.outcomes
        truth = self._labels.codes[self._pooled.positions, None] == np.arange(outcomes.shape[1])
        first = np.take_along_axis(truth, np.argsort(-outcomes, axis=0, kind="stable")[:k], axis=0)
        columns = {"hits": first.sum(axis=0), "by_chance": len(first) * truth.mean(axis=0)}
        return pl.DataFrame({"label": self._labels.classes.series, **columns})

    def plot(self) -> charts.Figure:
        """The figures of each period, beside those of a guess."""
        names = (
            ["auc", "average_precision", "base_rate"]
            if self._labels.values is None
            else ["mean_absolute_error", "baseline_error"]
        )
        return charts.page(lambda axes: charts.by_period(axes, self.periods, names), size=(7, 4))

    def _details(self) -> Iterator[str]:
        for period, row in zip(self._periods, self.periods.iter_rows(named=True), strict=True):
            shown = ("base_rate", "auc", "average_precision") if "auc" in row else ("r2", "coverage")
            figures = ", ".join(
                f"{name.replace('_', ' ').replace('auc', 'AUC')} {row[name]:.3f}"
                for name in shown
                if row[name] is not None
            )
            yield f"  From {self._clock.spelled(period.start)}: {row['tested']:,} tested, {figures or 'no figure'}"

    def _summary(self, top: int | None) -> Iterator[str]:
        if isinstance(estimate := self.estimate, NumberEstimate):
            yield from estimate.sentences()
        elif estimate is not None:
            yield f"On what came next: AUC {estimate.auc:.3f}, average precision {estimate.average_precision:.3f}"
            yield f"Accuracy: {estimate.accuracy:.1%}; guessing the commonest class: {estimate.baseline:.1%}"
            k = min(top or min(_USUAL_K, max(1, estimate.n_held_out // 5)), estimate.n_held_out)
            label, hits, by_chance = self.hits(k).row(self._rarest)
            yield f"Among the {k:,} likeliest to be {show(label)}, {hits:,} were; by chance, {by_chance:.1f}"

    def __repr__(self) -> str:
        return f"Backtest({counted(len(self._pooled.positions), 'node')} in {counted(len(self._periods), 'period')})"
