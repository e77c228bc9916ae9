"""Texts that are like a class teach what the class is, from its name and any few labels.

A class starts as the vector of its name plus the mean of its labelled nodes. Each node votes for the nearest class, by
its own vector and those round it. The surest voters then stand in for labels in a ridge regression, whose predictions
vote again (self-training).
"""

import re
from dataclasses import replace
from typing import Any, ClassVar

import numpy as np

from suffuse.dataset.classes import Classes
from suffuse.dataset.comparison import other_rows
from suffuse.dataset.dataset import Dataset
from suffuse.engine.arrays import Floats, Mask, nonzero_rows, unit_rows
from suffuse.engine.fitting.ridge import Ridge
from suffuse.engine.rows import Rows
from suffuse.errors import InputError, show, show_some
from suffuse.features.attributes import FAR, HOP, NEAR, OWN, AttributeFeature, require_meaning
from suffuse.learn.folds import Folds
from suffuse.learn.stack.regressions import Job, Regressed, Training
from suffuse.learn.stack.sources import Evidence

SELF_TAUGHT = "texts like the class"
# `text.py accuracy` measures these; half or twice any of them moves its means by about a point.
_VOTERS, _DIMENSIONS, _PENALTY, _ROUNDS = 5000, 64, 0.01, 3
_NAME_WEIGHT = 2.0  # A name that the labels bear out counts as the root of this many labels would.
_BORNE_OUT = (1.5, 3.0)  # in standard errors: between them, the names' weight rises
_FEW = 10  # labels of some class; with more, the other sources and the student do better alone
_FOLDS = 5


def phrases_of(data: Dataset) -> list[str]:
    """Say what each class is about, or give an empty text where its name is only a code, such as 3 or c1."""
    names = [str(each) for each in data.labels.classes.series]
    texts = [
        " ".join(filter(None, (name if re.search(r"[^\W\d_]{2}", name) else "", description)))
        for name, description in zip(names, data.labels.descriptions or [""] * len(names), strict=True)
    ]
    are_numbered = len({re.sub(r"\d+", "", each) for each in texts}) == 1
    return [""] * len(texts) if are_numbered else [each.replace("_", " ") for each in texts]


def _near(inputs: Rows) -> Floats:
    return inputs[OWN] + inputs[FAR if FAR in inputs else HOP]


def _surest(scores: Floats) -> Mask:
    """Mark the half of each class's voters that prefer it most clearly."""
    second, first = np.partition(scores, -2, axis=1)[:, -2:].T
    leads, votes = first - second, scores.argmax(axis=1)
    bars = [np.median(leads[votes == code]) if code in votes else 0 for code in range(scores.shape[1])]
    return leads >= np.take(bars, votes)


class _Voters:
    """A sample of the nodes, and the classes' names among their vectors."""

    def __init__(self, data: Dataset, feature: AttributeFeature) -> None:
        self.names = (OWN, NEAR, FAR) if FAR in feature.names else (OWN, HOP)
        rows = np.union1d(other_rows(data, data.target, _VOTERS), data.target.rows[:_VOTERS])
        if (
            len(rows) < data.walk.n_nodes and data.n_wanted < _VOTERS
        ):  # The nodes that are not wanted teach too.
            rows = other_rows(replace(data, wanted=None), data.target.take(rows[:0]), _VOTERS)
        found = feature.at(data, rows)
        inputs = {name: each[nonzero_rows(found[OWN])] for name, each in feature.inputs(found).items()}
        self._near, self._design = _near(inputs), self.design(inputs)
        phrases, self._are_given = phrases_of(data), bool(data.labels.descriptions)
        is_named = np.array(list(map(bool, phrases)))
        vectors = feature.encoding.of_phrases([f"topic: {each}" for each in phrases])
        self._names = unit_rows(vectors - vectors.mean(axis=0)) * is_named[:, None]

    def design(self, inputs: Rows) -> Floats:
        return np.hstack([inputs[name][:, :_DIMENSIONS] for name in self.names])

    def _name_weight(self, near: Floats, truth: Floats) -> float:
        """Names that the user gave are trusted until labels speak against them; the labels' own must be borne out."""
        votes = near @ self._names.T
        votes = (votes - votes.mean(axis=1, keepdims=True)) / (votes.std(axis=1, keepdims=True) + 1e-9)
        evidence = (votes * truth).sum() / np.sqrt(len(truth) or 1) + self._are_given * _BORNE_OUT[1]
        return float(np.interp(evidence, _BORNE_OUT, (0, _NAME_WEIGHT)))

    def teach(self, inputs: Rows, truth: Floats) -> Ridge:
        """Learn from the names, and from these labelled rows."""
        near, counts = _near(inputs), truth.sum(axis=0)[:, None]
        means: Floats = truth.T @ near / counts.clip(1)
        if np.count_nonzero(counts) > 1:
            means -= means.sum(axis=0) / np.count_nonzero(counts) * (counts > 0)
        weights = np.where(counts > 0, self._name_weight(near, truth), 1)
        scores: Floats = self._near @ unit_rows(weights * self._names + np.sqrt(counts) * unit_rows(means)).T
        for _ in range(_ROUNDS if counts.mean() < _ROUNDS else 1):  # More labels start it close enough.
            sure = _surest(scores)
            design = np.vstack([self._design[sure], self.design(inputs)])
            wanted = np.vstack([np.eye(len(counts))[scores[sure].argmax(axis=1)], truth]).astype(np.float32)
            design -= (centre := design.mean(axis=0))
            gram = design.T @ design + _PENALTY * len(design) * np.eye(len(centre))
            slopes = np.linalg.solve(gram, design.T @ wanted).astype(np.float32)
            ridge = Ridge(slopes, wanted.mean(axis=0) - centre @ slopes)
            scores = ridge.predict(self._design)
        return ridge


class SelfTaught(Regressed):
    title, needs = SELF_TAUGHT, dict.fromkeys((OWN, HOP), 1.0)
    takes: ClassVar = dict.fromkeys((NEAR, FAR), 1.0)
    takes_all_threads = stands_alone = True

    @classmethod
    def suits(cls, job: Job) -> bool:
        target = job.target
        if not (
            job.has_meaning and isinstance(target, Classes) and target.exclusive and target.n_classes > 1
        ):
            return False
        return target.times is None and bool(target.class_sizes.min() <= _FEW)

    @classmethod
    def fit(cls, training: Training) -> Evidence:
        data: Any = training.data
        feature = next(each for each in training.features if isinstance(each, AttributeFeature))
        voters = _Voters(data, feature)
        inputs, truth = {name: training.inputs[name] for name in voters.names}, training.values
        left_out = np.zeros_like(truth)
        for held in Folds.deal(training.strata, _FOLDS, data.random()) if training.n_held else ():
            ridge = voters.teach({name: each[~held] for name, each in inputs.items()}, truth[~held])
            left_out[held] = ridge.predict(voters.design(inputs)[held])
        ridge = voters.teach(inputs, truth).widened(len(voters.names), feature.encoding.width)
        source = cls(SELF_TAUGHT, dict.fromkeys(voters.names, 1.0), ridge)
        return Evidence(source, training.loss.signals(left_out[: training.n_held]))


def check_named_classes(data: Dataset, reads_attributes: bool) -> None:
    """Refuse classes that have no label, unless their names can speak for them."""
    unlabelled, classes = data.labelled.class_sizes == 0, data.labels.classes.series
    if len(classes) < 2:
        raise InputError(
            f"`classes` names only {show(classes[0])}. To rank the nodes by one phrase, use find with `query`."
        )
    require_meaning(data, "classes")
    if unlabelled.any() and not (reads_attributes and data.target.exclusive and data.target.times is None):
        raise InputError(
            f"{show_some(classes.filter(unlabelled))} has no label. A name alone will do only with one label a node, "
            "and with labels that have no dates."
        )
    if len(codes := classes.filter(unlabelled & [not each for each in phrases_of(data)])):
        raise InputError(
            f"The class {show_some(codes)} has no label, and its name says nothing. Describe it in a second column of "
            "`classes`."
        )
