"""With few labels, the stack cannot learn which dimensions of the attributes matter. Its predictions can teach that.

The student is one ridge regression on the likeliest class of many nodes, and joins the stack as one more source. It
has seen the held-out labels, so the stated figures and the calibration stay those of its teacher. Where it differs
much from that teacher, both are fitted again without some labels, which then judge it.
"""

from collections.abc import Callable
from dataclasses import replace

import numpy as np

from suffuse.dataset.comparison import other_rows
from suffuse.dataset.dataset import Dataset
from suffuse.engine.arrays import Floats, Ints, Mask
from suffuse.engine.fitting.logistic import softmax
from suffuse.engine.fitting.ridge import Ridge
from suffuse.engine.rows import NodeColumns, Rows
from suffuse.engine.threads import serial_blas
from suffuse.engine.walk import gather_rows
from suffuse.features.attributes import FAR, NEAR, OWN, AttributeFeature
from suffuse.features.feature import all_inputs
from suffuse.learn.folds import Folds, HeldOut
from suffuse.learn.stack.regressions import LEAST_TO_REGRESS, Regressed
from suffuse.learn.stack.sources import ISOLATED, UNKNOWN, Stack, situations
from suffuse.learn.stack.weighing import significance
from suffuse.learn.trust.survey import SAMPLED_NODES, Survey

STUDENT = "student"
_INPUTS, _DIMENSIONS = (OWN, NEAR, FAR), 64
_PENALTY, _ROUNDS = 0.01, 2  # for each row. `attributes.py few_labels` measures these and the next.
_SHARE = 2 / 3  # of the spread of the scores
# Attributes that cannot imitate the teacher know little: between these agreements, beyond chance, its share rises.
_AGREEMENTS = (0.58, 0.74)
_FOLDS, _DECISIVE = 3, 2.0  # of the trial; and the gain, in standard errors, that overrules any agreement


def _standardised(totals: Floats) -> tuple[Floats, float]:
    centred = totals - totals.mean(axis=1, keepdims=True)
    spread = float(centred.std()) or 1.0
    return centred / spread, spread


def _agreement(taught: Ints, said: Ints, count: int) -> float:
    """Cohen's kappa."""
    chance = np.bincount(taught, minlength=count) @ np.bincount(said, minlength=count) / len(said) ** 2
    return float((np.mean(taught == said) - chance) / (1 - chance + 1e-9))


def _gain(totals: Floats, sureness: float, start: float) -> float:
    """The factor that makes the best class as sure, on average, as it was for the teacher."""
    low, high = start / 4, start * 4
    for _ in range(8):
        middle = (low * high) ** 0.5
        low, high = (
            (middle, high) if softmax(middle * totals).max(axis=1).mean() < sureness else (low, middle)
        )
    return (low * high) ** 0.5


def _pupils(
    data: Dataset, stack: Stack, held: HeldOut, columns: dict[str, NodeColumns]
) -> tuple[Rows, Floats, Mask]:
    """The known nodes and a sample of the others: their rows, the teacher's totals, and which of them may teach."""
    sample = other_rows(data, data.target, SAMPLED_NODES)
    rows = gather_rows(data.walk, columns, np.append(data.target.rows, sample))
    situation = situations(rows)
    totals = stack.sum_of_sources(all_inputs(stack.features, rows), situation)
    is_scored, count = situation != UNKNOWN, len(data.target)
    said = softmax(totals[count:][is_scored[count:]])
    survey = Survey(data, np.ones(count), sample[is_scored[count:]], held, said, stack)
    is_scored[count:][is_scored[count:]] = ~survey.is_unfamiliar[count:]
    return rows, totals, is_scored


class _Lesson:
    """What a stack teaches, on its own predictions."""

    def __init__(self, data: Dataset, stack: Stack, held: HeldOut) -> None:
        own = next(each for each in stack.features if isinstance(each, AttributeFeature))
        attributes = replace(own, names=tuple(dict.fromkeys([*own.names, *_INPUTS])))
        self.teacher = replace(
            stack, features=tuple(attributes if each is own else each for each in stack.features)
        )
        self.columns = self.teacher.columns(data)
        rows, totals, teaches = _pupils(data, self.teacher, held, self.columns)
        inputs, self._width = attributes.inputs(rows), attributes.encoding.width
        everyone = np.hstack([inputs[name][:, :_DIMENSIONS] for name in _INPUTS])
        self._centre = everyone[teaches].mean(axis=0)
        everyone -= self._centre
        self._design = design = everyone[teaches]
        is_scored = situations(rows) != UNKNOWN
        self._everyone, self._said = everyone[is_scored], totals[is_scored].argmax(axis=1)
        self._inverse = np.linalg.inv(design.T @ design + _PENALTY * len(design) * np.eye(design.shape[1]))
        self._totals, self._given = totals[teaches], data.target.values[teaches[: len(data.target)]]

    def _imitated(self, totals: Floats) -> Ridge:
        """Regress the given labels, and the other nodes' likeliest classes."""
        taught = np.append(self._given.argmax(axis=1), totals[len(self._given) :].argmax(axis=1))
        wanted = np.eye(totals.shape[1], dtype=np.float32)[taught]
        return Ridge((self._inverse @ (self._design.T @ wanted)).astype(np.float32), wanted.mean(axis=0))

    @property
    def agreement(self) -> float:
        """How far a student agrees with its teacher, also at the unfamiliar nodes that it did not learn from."""
        imitated = self._imitated(self._totals).predict(self._everyone).argmax(axis=1)
        return _agreement(self._said, imitated, self._totals.shape[1])

    @property
    def class_shares(self) -> Floats:
        """Among the nodes, as the student has them."""
        said = self._imitated(self._totals).predict(self._everyone).argmax(axis=1)
        return np.bincount(said, minlength=self._totals.shape[1]) / len(said)

    def stack(self, share: float) -> Stack:
        """The teacher, with a student that has this share."""
        if not share:
            return self.teacher
        teacher, teacher_spread = _standardised(self._totals)
        mixed, stack = teacher, self.teacher
        for _ in range(_ROUNDS):
            ridge = self._imitated(mixed)
            student, spread = _standardised(ridge.predict(self._design))
            mixed = (1 - share) * teacher + share * student
        gain = _gain(mixed, softmax(self._totals).max(axis=1).mean(), teacher_spread)
        ridge = Ridge(ridge.coefficients, ridge.intercept - self._centre @ ridge.coefficients)
        ridge = ridge.widened(len(_INPUTS), self._width)
        weights: dict[str, Floats] = {
            name: each * gain * (1 - share) / teacher_spread for name, each in stack.weights.items()
        }
        # A regression's first signal is twice its prediction.
        weights[STUDENT] = np.tile([gain * share / spread / 2, 0], (ISOLATED + 1, 1))
        influence = {name: each * (1 - share) for name, each in stack.influence.items()} | {STUDENT: share}
        sources = (*stack.sources, Regressed(STUDENT, dict.fromkeys(_INPUTS, 1.0), ridge))
        return replace(stack, sources=sources, weights=weights, influence=influence)


def _held_out_gain(data: Dataset, shares: Floats, fit: Callable[[Dataset], tuple[Stack, HeldOut]]) -> float:
    """Measure, in standard errors, how many more labels a student gets right that neither it nor its teacher saw.

    A label counts for as many nodes as it stands for, by its class's share of them.
    """
    gains, weights = [], shares * len(data.target) / data.labelled.class_sizes
    for own in Folds.deal(data.target.strata, _FOLDS, data.random()).among(data.target.can_hold_out):
        others, held = data.take(~own), data.target.take(own)
        lesson = _Lesson(others, *fit(others))
        rows = gather_rows(data.walk, lesson.columns, held.rows)
        gain = held.errors(lesson.teacher.scores(rows)) - held.errors(lesson.stack(_SHARE).scores(rows))
        gains.append(gain * (held.values @ weights))
    return float(significance(np.concatenate(gains), 1.0)) if gains else 0.0


def with_student(
    data: Dataset, stack: Stack, held: HeldOut, fit: Callable[[Dataset], tuple[Stack, HeldOut]]
) -> tuple[Stack, dict[str, NodeColumns]]:
    """Add a student to the stack that `fit` gave. Also give its features' columns, which would take the walks again."""
    with serial_blas():
        lesson = _Lesson(data, stack, held)
        promise = (lesson.agreement - _AGREEMENTS[0]) / (_AGREEMENTS[1] - _AGREEMENTS[0])
        if abs(promise) < 1 and len(data.target) >= LEAST_TO_REGRESS:
            promise += _held_out_gain(data, lesson.class_shares, fit) / _DECISIVE
        return lesson.stack(_SHARE * float(np.clip(promise, 0, 1))), lesson.columns
