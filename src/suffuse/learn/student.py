"""With few labels, the stack cannot learn which dimensions of the attributes matter. Its predictions can teach that.

The student is one ridge regression on the likeliest class of many nodes, and joins the stack as one more source. It
has seen the held-out labels, so the stated figures and the calibration stay those of its teacher.
"""

from dataclasses import replace

import numpy as np

from suffuse.dataset.dataset import Dataset
from suffuse.engine.arrays import Floats, Ints, Mask
from suffuse.engine.logistic import softmax
from suffuse.engine.ridge import Ridge
from suffuse.engine.rows import NodeColumns, Rows
from suffuse.engine.threads import serial_blas
from suffuse.engine.walk import gather_rows
from suffuse.features.attributes import FAR, NEAR, OWN, AttributeFeature
from suffuse.features.feature import all_inputs
from suffuse.learn.folds import HeldOut
from suffuse.learn.regressions import Regressed
from suffuse.learn.sources import ISOLATED, UNKNOWN, Stack, situations
from suffuse.learn.survey import Survey, groups_of, unknown_sample

STUDENT = "student"
_INPUTS, _DIMENSIONS = (OWN, NEAR, FAR), 64
_PENALTY, _ROUNDS = 0.01, 2  # for each row. `attributes.py few_labels` measures these and the next.
_SHARE = 2 / 3  # of the spread of the scores
# Attributes that cannot imitate the teacher know little: between these agreements, beyond chance, its share rises.
_AGREEMENTS = (0.58, 0.74)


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
    sample = unknown_sample(data)
    rows = gather_rows(data.walk, columns, np.append(data.target.rows, sample))
    situation = situations(rows)
    totals = stack.sum_of_sources(all_inputs(stack.features, rows), situation)
    is_scored, count = situation != UNKNOWN, len(data.target)
    said = totals[count:][is_scored[count:]].argmax(axis=1)
    survey = Survey(
        data, np.ones(count), sample[is_scored[count:]], groups_of(data.target, held, said), stack
    )
    is_scored[count:][is_scored[count:]] = (survey.standing > survey.bars[survey.groups])[count:]
    return rows, totals, is_scored


def with_student(data: Dataset, stack: Stack, held: HeldOut) -> tuple[Stack, dict[str, NodeColumns]]:
    """Also the columns of its features, which would take the walks again."""
    attributes = next(each for each in stack.features if isinstance(each, AttributeFeature))
    attributes = replace(attributes, names=tuple(dict.fromkeys([*attributes.names, *_INPUTS])))
    stack = replace(
        stack,
        features=tuple(attributes if isinstance(each, AttributeFeature) else each for each in stack.features),
    )
    columns = stack.columns(data)
    rows, totals, teaches = _pupils(data, stack, held, columns)
    inputs, width = attributes.inputs(rows), attributes.encoding.width
    design = np.hstack([inputs[name][teaches, :_DIMENSIONS] for name in _INPUTS])
    design -= (centre := design.mean(axis=0))
    teacher, teacher_spread = _standardised(totals[teaches])
    given = data.target.values[teaches[: len(data.target)]]
    mixed, share = teacher, None
    with serial_blas():
        inverse = np.linalg.inv(design.T @ design + _PENALTY * len(design) * np.eye(design.shape[1]))
        for _ in range(_ROUNDS):
            taught = np.append(given.argmax(axis=1), mixed[len(given) :].argmax(axis=1))
            wanted = np.eye(given.shape[1], dtype=np.float32)[taught]
            coefficients = (inverse @ (design.T @ wanted)).astype(np.float32)
            student, spread = _standardised(design @ coefficients + wanted.mean(axis=0))
            if share is None:
                agreement = _agreement(taught, student.argmax(axis=1), given.shape[1])
                # It has seen the labels, and must at least get as many right as its teacher did without.
                errors = (student.argmax(axis=1) != taught)[: len(given)].mean()
                is_able = errors * len(held.target) <= held.target.errors(held.scores).sum()
                share = float(np.interp(agreement, _AGREEMENTS, (0, _SHARE))) * (
                    is_able or not len(held.target)
                )
            mixed = (1 - share) * teacher + share * student
    if not share:
        return stack, columns
    gain = _gain(mixed, softmax(totals[teaches]).max(axis=1).mean(), teacher_spread)
    padded = np.zeros((len(_INPUTS), width, given.shape[1]), np.float32)
    padded[:, :_DIMENSIONS] = coefficients.reshape(len(_INPUTS), -1, given.shape[1])
    ridge = Ridge(padded.reshape(-1, given.shape[1]), wanted.mean(axis=0) - centre @ coefficients)
    weights: dict[str, Floats] = {
        name: each * gain * (1 - share) / teacher_spread for name, each in stack.weights.items()
    }
    # A regression's first signal is twice its prediction.
    weights[STUDENT] = np.tile([gain * share / spread / 2, 0], (ISOLATED + 1, 1))
    influence = {name: each * (1 - share) for name, each in stack.influence.items()} | {STUDENT: share}
    sources = (*stack.sources, Regressed(STUDENT, dict.fromkeys(_INPUTS, 1.0), ridge))
    return replace(stack, sources=sources, weights=weights, influence=influence), columns
