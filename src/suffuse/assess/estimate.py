"""How well a fit does on the labels that it did not see, and how well it can be expected to do elsewhere."""

from dataclasses import dataclass, field, replace
from typing import Any, NamedTuple

import numpy as np
import polars as pl

from suffuse.assess.answers import PREDICTED
from suffuse.assess.prediction import Prediction, ask_for_a_check
from suffuse.dataset.classes import Classes
from suffuse.dataset.comparison import effective_count
from suffuse.dataset.labels import Labels
from suffuse.dataset.numbers import Numbers
from suffuse.engine.arrays import Array, Floats, Mask, nonzero_rows, row_shares, run_starts
from suffuse.errors import counted, show, spelled_number
from suffuse.learn.metrics import ClassFigures, hits_by_row, top_classes
from suffuse.learn.stack.weighing import significance
from suffuse.learn.trust.calibration import covered_by_ranges
from suffuse.learn.trust.corrections import LabelBias

_LEAST_HELD_OUT = 20  # Fewer cannot show that a graph says little.
# A gain in AUC or in accuracy counts if it passes this size and this many standard errors. See `find.py rare`.
_LEAST_AUC_GAIN, _LEAST_ACCURACY_GAIN, _ERRORS = 0.05, 0.02, 2.0
_DISPUTING_ODDS, _MANY_DISPUTED = 2, 0.12
_DOMINANT = 0.75  # of the labels
_CLASSES_NAMED = 12  # More would push the rest of the summary off the screen.
_MOST_CELLS = 2**21  # of rows by classes, to sort; more would change no figure

_WIDEST_MARGIN = 0.15  # A figure with a wider one is too vague to act on.
_LEAST_FOR_A_FIGURE = 10  # labels of a class
_LEAST_R2 = 0.03  # A gain over guessing the mean counts if it passes this.


class Trial(NamedTuple):
    """Held-out rows by classes."""

    truth: Mask
    ranking: Floats  # orders the rows within each class
    deciding: Floats  # orders the classes within each row
    guess: Floats  # the classes' shares, for one who knows nothing of the node
    weights: Floats  # how many nodes each row stands for
    unseen: float = 0.0  # the share of the labels that are alone in their class, and so count as missed

    def accuracy_of(self, scores: Floats) -> float:
        """Where the scores say nothing, the commonest class is guessed."""
        return (1 - self.unseen) * float(
            self.weights @ self.hits_of(scores) / (self.weights @ self.truth.sum(axis=1))
        )

    def hits_of(self, scores: Floats) -> Floats:
        return 1.0 * hits_by_row(np.where(scores.any(axis=1, keepdims=True), scores, self.guess), self.truth)

    def class_figures(self) -> ClassFigures:
        kept = slice(None, None, 1 + self.truth.size // _MOST_CELLS)
        predicted = top_classes(self.deciding[kept], self.truth[kept].sum(axis=1))
        return ClassFigures.of(self.ranking[kept], predicted, self.truth[kept], self.weights[kept])


def _ranks_better_than_chance(figures: ClassFigures, n_rows: int, multi_label: bool) -> bool:
    """By the classes' mean AUC, each weighted by the inverse of the variance that it would have by chance."""
    known = ~np.isnan(figures.auc)
    precisions = 12 * figures.counts[known] * (n_rows - figures.counts[known]) / (n_rows + 1)
    if not known.any():
        return False
    # With one label a node, the last class tells nothing that the others have not.
    independent = 1 if multi_label else max(1, known.sum() - 1) / known.sum()
    gain = np.average(figures.auc[known], weights=precisions) - 0.5
    return bool(gain > max(_LEAST_AUC_GAIN, _ERRORS / np.sqrt(independent * precisions.sum())))


def _sampling_margin(accuracy: float, count: float) -> float:
    """Two standard errors, by Agresti and Coull's rule."""
    share = (accuracy * count + 2) / (count + 4)
    return float(2 * np.sqrt(share * (1 - share) / (count + 4)))


def _disputed_share(trial: Trial) -> float:
    """Of held-out nodes at which another class has far more evidence than any of their own."""
    own, rival = (np.where(kept, trial.ranking, 0).max(axis=1) for kept in (trial.truth, ~trial.truth))
    return float(np.mean(rival > _DISPUTING_ODDS * own))


class Statement(NamedTuple):
    """The figure for the predicted nodes; or why there is none."""

    expected: float | None
    margin: float | None
    basis: str  # what it rests on, or what stands in its way

    @classmethod
    def of_test(cls, accuracy: float, count: int) -> "Statement":
        return cls(accuracy, _sampling_margin(accuracy, count), "")


def _basis_of(prediction: Prediction) -> str:
    blanks, count = (
        prediction.blank_checks,
        int(max(prediction.given.target.checked.sum(), prediction.held_out.target.checked.sum())),
    )
    left_blank = f"; {blanks:,} more were left blank" if blanks else ""
    return f"by a random check of {counted(count, prediction.data.noun)}{left_blank}"


@dataclass(frozen=True)
class Estimate:
    """What held-out labels say of a classification. With several labels a node, accuracy is micro-F1.

    Attributes:
        accuracy: On the held-out labels, which are like the other nodes only if they are `representative`.
        baseline: The accuracy of guessing the commonest class.
        standard_error: Of the difference between those two.
        n_held_out: The count of held-out nodes.
        expected_accuracy: The accuracy to expect on the predicted nodes; None where the labels cannot show it.
        representative: False if the labelled nodes are unlike the others.
        differences: How they are unlike them, as phrases.
        auc: The area under the ROC curve: the mean over the classes, each against the rest.
        average_precision: The mean over the classes; with two classes, the rarer one's.
        uninformative: True if neither the AUC nor the accuracy is clearly better than chance.
        without_attributes: The `accuracy` of the graph alone, if the job has attributes.
        margin: How far the true accuracy may lie from the expected one, as a share. It is None where that is.

    Examples:
        >>> graph, labels, _ = suffuse.example()
        >>> estimate = suffuse.classify(graph, labels).estimate
        >>> estimate.representative, estimate.expected_accuracy > estimate.baseline
        (True, True)
    """

    accuracy: float
    baseline: float
    standard_error: float
    n_held_out: int
    expected_accuracy: float | None
    representative: bool
    differences: tuple[str, ...]
    auc: float
    average_precision: float
    uninformative: bool
    without_attributes: float | None
    margin: float | None
    _basis: str = field(repr=False, compare=False)
    _disputed: float = field(repr=False, compare=False)
    _figures: ClassFigures = field(repr=False, compare=False)
    _classes: pl.Series = field(repr=False, compare=False)
    _noun: str = field(default="node", repr=False, compare=False)

    @classmethod
    def of(
        cls,
        trial: Trial,
        labels: Labels,
        stated: Statement,
        bias: LabelBias,
        graph_alone: Floats | None = None,
    ) -> "Estimate":
        figures, silent = trial.class_figures(), np.zeros(trial.truth.shape)
        accuracy = trial.accuracy_of(trial.deciding)
        baseline = trial.accuracy_of(silent)
        gains = (trial.hits_of(trial.deciding) - trial.hits_of(silent)) * trial.weights
        error = float(gains.std() * np.sqrt(len(gains)) / (trial.weights @ trial.truth.sum(axis=1)))
        informative = accuracy - baseline > max(_LEAST_ACCURACY_GAIN, (_ERRORS + 1) * error)
        informative |= _ranks_better_than_chance(
            figures, len(trial.truth[:: 1 + trial.truth.size // _MOST_CELLS]), labels.multi_label
        )
        return cls(
            accuracy=accuracy,
            baseline=baseline,
            standard_error=error,
            n_held_out=len(gains),
            expected_accuracy=stated.expected,
            representative=bias.representative,
            differences=bias.differences,
            auc=figures.overall(figures.auc),
            average_precision=figures.overall(figures.average_precision),
            uninformative=len(gains) >= _LEAST_HELD_OUT and not informative,
            without_attributes=None if graph_alone is None else trial.accuracy_of(graph_alone),
            margin=stated.margin,
            _basis=stated.basis,
            _disputed=_disputed_share(trial),
            _figures=figures,
            _classes=labels.classes.series,
        )

    @property
    def by_class(self) -> pl.DataFrame:
        """label, held_out, precision, recall, auc, average_precision: each class against all the others."""
        names = ("precision", "recall", "auc", "average_precision")
        columns: dict[str, Any] = {
            name: pl.Series(getattr(self._figures, name), nan_to_null=True) for name in names
        }
        return pl.DataFrame({"label": self._classes, "held_out": self._figures.counts, **columns})

    def describe(self, multi_label: bool) -> str:
        """The held-out accuracy beside the baseline, in words."""
        return (
            f"Cross-validated {'micro-F1' if multi_label else 'accuracy'}: {self.accuracy:.1%} on "
            f"{self.n_held_out:,} held-out {self._noun}s; guessing the commonest class: {self.baseline:.1%}"
        )

    def _class_lines(self) -> list[str]:
        """The precision and the recall of the first classes, as the command's summary gives them."""
        table, lines = self.by_class, []
        for label, count, *shares, _, _ in table.head(_CLASSES_NAMED).iter_rows():
            precision, recall = ("none" if each is None else f"{each:.1%}" for each in shares)
            lines.append(f"  {show(label)}: precision {precision}, recall {recall} of {count:,} held out")
        if (further := len(table) - _CLASSES_NAMED) > 0:
            lines.append(
                f"  and {counted(further, 'class', 'classes')} more; evaluate --by-class gives them all"
            )
        return lines

    def _ranking_lines(self) -> list[str]:
        if np.isnan(self.auc):
            return []
        whose = "of the rarer class" if len(self._figures.counts) == 2 else "as means over the classes"
        return [f"Held-out AUC: {self.auc:.3f}; average precision: {self.average_precision:.3f}, {whose}"]

    def _headline(self, multi_label: bool) -> str:
        """Where one class has most of the labels, guessing it is accurate, so the rarest one's ranking is given."""
        figures = self._figures
        is_measured = (figures.counts >= _LEAST_FOR_A_FIGURE) & ~np.isnan(figures.average_precision)
        rarest = int(np.where(is_measured, figures.masses, np.inf).argmin())
        if (
            multi_label
            or self.expected_accuracy is None
            or self.baseline < _DOMINANT
            or is_measured.sum() < 2
        ):
            return self.sentences(multi_label)[0]
        return self._class_figure(rarest)

    def _class_figure(self, code: int) -> str:
        figures = self._figures
        if np.isnan(precision := figures.average_precision[code]):
            return (
                f"No figure is stated for {show(self._classes[code])}, since none of its labels was held out"
            )
        return (
            f"Held-out average precision for {show(self._classes[code])}: {precision:.2f}, give or take "
            f"{_sampling_margin(precision, int(figures.counts[code])):.2f}; by chance "
            f"{figures.masses[code] / figures.masses.sum():.2f}. AUC: {figures.auc[code]:.2f}"
        )

    def sentences(self, multi_label: bool) -> list[str]:
        """The whole estimate in words, as the command's summary gives it."""
        measure = "micro-F1" if multi_label else "accuracy"
        if self.expected_accuracy is None or self.margin is None:
            figure = f"No {measure} is stated, since {self._basis}. {ask_for_a_check(self._noun)}"
        else:
            figure = f"Expected {measure} on the predicted {self._noun}s: {self.expected_accuracy:.1%}, give or take "
            figure += f"{100 * self.margin:.1f} points{self._basis and ', ' + self._basis}"
        found = [
            figure,
            self.describe(multi_label),
            "These figures count agreement with your labels, so wrong labels lower them"
            + (
                ". The other labels dispute some of them: audit lists those"
                * (self._disputed > _MANY_DISPUTED)
            ),
        ]
        found += self._ranking_lines()
        if self.without_attributes is not None:
            gain = 100 * (self.accuracy - self.without_attributes)
            found.append(
                f"The attributes added {gain:.1f} points to the graph alone, which gets {self.without_attributes:.1%} "
                "of the held-out labels right"
            )
        return found


@dataclass(frozen=True)
class NumberEstimate:
    """What held-out values say of a regression, in the user's units.

    Attributes:
        r2: One less the squared error over the variance. Guessing the mean gets 0.
        mean_absolute_error: Of the predictions.
        baseline_error: The mean absolute error of guessing the mean.
        coverage: The share of held-out values that lay within their ranges.
        n_held_out: Their count.
        uninformative: True if the predictions are not clearly better than that guess.
        differences: How the known nodes are unlike the others, as phrases.
        margin: Two standard errors of the expected error.
        expected_error: The mean absolute error to expect on the predicted nodes; None where the values cannot show it.

    Examples:
        >>> graph, _, table = suffuse.example()
        >>> estimate = suffuse.regress(graph, table.select("node", "ink_3e")[::5]).estimate
        >>> estimate.mean_absolute_error < estimate.baseline_error
        True
    """

    r2: float
    mean_absolute_error: float
    baseline_error: float
    coverage: float
    n_held_out: int
    uninformative: bool
    differences: tuple[str, ...] = ()
    margin: float = 0.0
    expected_error: float | None = None
    _basis: str = field(default="", repr=False, compare=False)

    @classmethod
    def of(cls, truth: Floats, predicted: Floats, covered: Array, guess: float | Floats) -> "NumberEstimate":
        unit = np.abs(truth - truth.mean()).max() or 1
        errors, misses = np.abs(truth - predicted), np.abs(truth - guess)
        r2 = float(1 - np.mean((errors / unit) ** 2) / (np.var(truth / unit) or np.nan))
        is_better = (
            significance((misses - errors) / unit) > _ERRORS
            and errors.mean() < (1 - _LEAST_R2 / 2) * misses.mean()
        )
        return cls(
            r2,
            float(errors.mean()),
            float(misses.mean()),
            float(covered.mean()),
            len(truth),
            not is_better,
            margin=float(2 * unit * np.std(errors / unit) / np.sqrt(len(errors))),
        )

    @property
    def representative(self) -> bool:
        """False if the known nodes are unlike the others."""
        return not self.differences

    def sentences(self) -> list[str]:
        """The estimate in words, as the command's summary gives it."""
        return [
            f"Held-out R²: {self.r2:.3f} on {counted(self.n_held_out, 'node')}; guessing the mean: 0",
            f"Held-out mean absolute error: {spelled_number(self.mean_absolute_error)}; "
            f"guessing the mean: {spelled_number(self.baseline_error)}",
            f"The ranges covered {self.coverage:.1%} of the held-out values",
        ]


def _unseen(prediction: Prediction) -> float:
    if prediction.check is None:
        return getattr(prediction.confidence, "unseen", 0.0)
    known = prediction.given.target
    return float(np.mean(~known.can_hold_out[known.checked])) if known.checked.any() else 0.0


def trial_of(prediction: Prediction) -> Trial:
    held, commonness = prediction.tested[0], prediction.commonness
    assert isinstance(held.target, Classes)
    scored = nonzero_rows(held.scores)[:, None]
    deciding = (
        held.scores
        if prediction.factors is None
        else prediction.confidence.of_classes(held.scores, held.places)
    )
    ranking = np.where(scored, row_shares(held.scores), row_shares(commonness))
    weights = held.target.row_weights(prediction.factors if prediction.check is None else None)
    return Trial(
        held.target.indicator,
        ranking,
        np.where(scored, deciding, commonness),
        commonness,
        weights,
        _unseen(prediction),
    )


def _statement(prediction: Prediction, trial: Trial) -> Statement:
    """State the mean confidence of a sample's predictions, which the tested rows have calibrated."""
    (held, weights), check, noun = prediction.tested, prediction.check, prediction.data.noun
    if prediction.bias.lie_together:
        return Statement(
            None,
            None,
            f"the labelled {noun}s {'lie together' if noun == 'node' else 'are no fair sample'}, and say "
            "little of the others",
        )
    made, accuracy = prediction.sampled_answers(), trial.accuracy_of(trial.deciding)
    chances = made.figures[run_starts(made.rows) & (made.statuses == PREDICTED), 0]
    expected = (
        prediction.confidence.expected(float(chances.mean()), accuracy, (held.scores, held.places))
        if len(chances)
        else accuracy
    )
    shift = getattr(prediction.confidence, "prior_shift", None) if check is None else None
    # Where the classes' shares differ, the few labels of a common class speak for many nodes.
    by_class = 1 if shift is None else trial.truth @ shift
    count = effective_count(trial.weights * by_class * (1 if weights is None else weights))
    margin, basis = _sampling_margin(expected, count), ""
    if check is not None:
        if (
            prediction.labelled.exclusive
        ):  # The confidences explain part of the errors (prediction-powered inference).
            expected *= 1 - trial.unseen
            own = prediction.confidence.of_classes(held.scores, held.places).max(axis=1)
            margin = min(
                margin, 2 * float(np.sqrt((np.var(trial.hits_of(trial.deciding) - own) + 1 / count) / count))
            )
        blanks = prediction.blank_checks
        margin, basis = margin + blanks / (blanks + count) / 2, _basis_of(prediction)
    # A few nodes can differ from what is expected of them by chance.
    n_predicted = len(chances) * prediction.usable.n_wanted / max(1, run_starts(made.rows).sum())
    margin = (
        float(np.hypot(margin, 2 * np.sqrt(expected * (1 - expected) / n_predicted)))
        if len(chances)
        else margin
    )
    if margin > _WIDEST_MARGIN:
        return Statement(
            None,
            None,
            f"too few labels speak for the other {noun}s (the margin would be {100 * margin:.0f} points)",
        )
    return Statement(expected, margin, basis)


def estimate_classes(prediction: Prediction) -> Estimate | None:
    held, labels = prediction.tested[0], prediction.given.labels
    if len(labels.classes) < 2 or not labels.n_labelled or not held.scores.any():
        return None
    alone = held.graph_alone
    alone = alone if alone is None or prediction.factors is None else alone * prediction.factors
    trial = trial_of(prediction)
    return replace(
        Estimate.of(trial, labels, _statement(prediction, trial), prediction.bias, alone),
        _noun=prediction.data.noun,
    )


def held_out_values(prediction: Prediction) -> tuple[Floats, Floats]:
    """Given and predicted, in the user's units."""
    held = prediction.tested[0]
    assert isinstance(held.target, Numbers)
    return held.target.given, prediction.confidence.figures(
        held.scores[:, 0], held.places.degrees, held.target.scale
    )[:, 0]


def estimate_numbers(prediction: Prediction) -> NumberEstimate:
    ranges, (held, weights) = prediction.confidence, prediction.tested
    truth, predicted = held_out_values(prediction)
    covered = covered_by_ranges(held, ranges.coverage, prediction.data.random())
    estimate = NumberEstimate.of(truth, predicted, covered, float(truth.mean()))
    basis = "" if prediction.check is None else _basis_of(prediction)
    errors, expected, margin = np.abs(truth - predicted), estimate.mean_absolute_error, estimate.margin
    if weights is not None:
        expected, margin = (
            float(np.average(errors, weights=weights)),
            margin * np.sqrt(len(errors) / effective_count(weights)),
        )
    margin *= 1 + (prediction.blank_checks / np.sqrt(len(errors)) / 2 if basis else 0)
    stated = None if prediction.bias.lie_together else expected
    return replace(
        estimate,
        differences=prediction.bias.differences,
        expected_error=stated,
        margin=float(margin),
        _basis=basis,
    )
