"""Which sources a job can afford, and how far it walks. Everything that depends on a job's size is decided here."""

from dataclasses import dataclass

from suffuse.dataset.dataset import Dataset
from suffuse.dataset.numbers import Numbers
from suffuse.dataset.target import Target
from suffuse.engine.limits import is_large
from suffuse.engine.operator import padded_width
from suffuse.engine.walk import Walk
from suffuse.features.attributes import FAR, HOP, NEAR, OWN, SECOND_HOP, SMOOTHINGS, fit_encoding
from suffuse.features.embeddings import EMBEDDING, JOINT, NEAR_EMBEDDING, SPECTRAL, EmbeddingFeature
from suffuse.learn.folds import Folds
from suffuse.learn.stack.regressions import (
    LEAST_TO_REGRESS,
    QUICK,
    TOO_FEW,
    TOO_LARGE,
    Boosted,
    FarAttributes,
    FittedSource,
    Job,
    Kernel,
    NodeRoles,
    OwnAttributes,
    RidgeByHop,
    RidgeOnEverything,
    TreesOnEverything,
)
from suffuse.learn.stack.self_taught import SelfTaught

ENOUGH_HELD_OUT = 2000  # They measure an accuracy to about a point; more would cost further walks.
_MOST_HELD_OUT = 10_000  # on a small graph, where walks are cheap and regressions are not
_CHEAP_WALKS = 2e9  # entries times columns times steps: a fraction of a second
_SMALL_WALK = 2**26  # entries times columns; beyond it, five folds do for ten
# Columns of all the folds that walk. Up to two cache lines a row, more columns cost far less than more walks.
_LENGTH_COLUMNS, _SHORT_COLUMNS, _QUICK_COLUMNS = 32, 64, 32
_SHORT_STEPS, _QUICK_STEPS, _QUICK_STEPS_TO_FEW = 13, 10, 16
_FINDING_STEPS, _FEW_FINDING_STEPS = 30, 8
_MANY_KNOWN, _NODES_FOR_EACH = 200, 100  # With so many known nodes, and so close, a short fixed walk does.
_SNAPSHOTS, _FEW_SNAPSHOTS = 64, 6

FEW_LABELS = 60  # a class; with so few, predictions teach more about the attributes than labels do
_MIXING_DEGREE = 10  # With more entries a node, short walks reach every node.
_MOST_EMBEDDED = 100_000  # nodes; beyond them, an embedding would take far longer than the walks
_NARROW_EMBEDDING, WIDEST_EMBEDDING = 32, 96
_MOST_SMOOTHED = 2**27  # nodes times dimensions; beyond them, the attributes go one hop
_MOST_JOINED = 10_000  # known nodes, which the kernel on the embedding holds all at once


SOURCES: list[type[FittedSource]] = [
    NodeRoles,
    Kernel,
    RidgeByHop,
    OwnAttributes,
    FarAttributes,
    SelfTaught,
    Boosted,
    RidgeOnEverything,
    TreesOnEverything,
]


def walk_is_large(walk: Walk) -> bool:
    """Whether a step takes long enough to be worth saving."""
    return is_large(walk.n_entries)


def walks_beside(data: Dataset) -> bool:
    """Tell whether the graph is so small that whole walks are best run side by side, and their blocks fit."""
    is_small = not walk_is_large(data.walk) and not is_large(data.walk.n_nodes * data.target.n_walked)
    return data.is_local and is_small and len(data.target) > 0


def finding_steps(walk: Walk, quick: bool) -> int:
    """A large, dense graph is crossed in fewer steps, and each is dear."""
    is_dense = walk_is_large(walk) and walk.n_entries > _MIXING_DEGREE * walk.n_nodes
    return _FEW_FINDING_STEPS if is_dense or quick else _FINDING_STEPS


def most_left_out_singly(walk: Walk, steps: int) -> int:
    """How many of a set's examples can be left out one at a time."""
    return 0 if walk_is_large(walk) else int(4 * _CHEAP_WALKS / (walk.n_entries * steps))


def fold_count(data: Dataset) -> int:
    return 10 if data.walk.n_entries * data.target.n_walked < _SMALL_WALK else 5


def folds_for(data: Dataset, steps: int) -> Folds | None:
    """None where leaving the known nodes out one at a time costs little more than folds do."""
    walk, target, count = data.walk, data.target, fold_count(data)
    cheap = walk.n_entries * len(target) * steps / 2 < _CHEAP_WALKS
    if cheap or len(target) <= 2 * count * padded_width(target.n_walked, walk.dtype):
        return None
    return Folds.deal(target.strata, count, data.random())


def can_embed(data: Dataset) -> bool:
    return (
        data.walk.n_entries > 0
        and data.walk.n_nodes <= _MOST_EMBEDDED
        and not is_large(data.walk.n_entries // 2)
    )


def smoothings_for(data: Dataset, quick: bool) -> tuple[str, ...]:
    if data.nodes is None:
        return ()
    if data.walk.n_nodes * fit_encoding(data).width > _MOST_SMOOTHED:
        return OWN, HOP
    return (OWN, HOP, SECOND_HOP) if quick else SMOOTHINGS


def _obstacles(data: Dataset, job: Job, smoothings: tuple[str, ...]) -> dict[str, str | None]:
    """Say what stands in the way of each source that suits the job, if anything does."""
    lacking = set(SMOOTHINGS) - set(smoothings)
    found = {
        each.title: each.obstacle(job)
        or ((QUICK if job.quick else TOO_LARGE) if lacking & each.needs.keys() else None)
        for each in SOURCES
        if each.suits(job)
    }
    reasons = {
        QUICK: job.quick,
        TOO_FEW: len(job.target) < LEAST_TO_REGRESS,
        "an embedding would see later edges": job.target.times is not None,
        TOO_LARGE: not can_embed(data),
    }
    found[EMBEDDING] = next((reason for reason, applies in reasons.items() if applies), None)
    if job.width and isinstance(job.target, Numbers):
        found[JOINT] = None if job.affords_kernels and len(job.target) <= _MOST_JOINED else TOO_LARGE
    return found


def _embeddings(target: Target) -> tuple[EmbeddingFeature, ...]:
    """Sets of classes follow the finer structure of a graph, and always gain from the widest."""
    names = EMBEDDING, NEAR_EMBEDDING
    if not target.exclusive:
        return (EmbeddingFeature((*names, SPECTRAL), WIDEST_EMBEDDING),)
    return EmbeddingFeature(names, _NARROW_EMBEDDING), EmbeddingFeature(names, WIDEST_EMBEDDING)


def _fixed_steps(quick: bool, has_enough_labels: bool) -> int:
    if has_enough_labels:
        return _QUICK_STEPS if quick else _SHORT_STEPS
    return _QUICK_STEPS_TO_FEW if quick else 0


@dataclass(frozen=True)
class Plan:
    quick: bool
    large: bool  # One walk finds how far to go, and sources that weigh little are dropped.
    fixed_steps: int  # of a PageRank that stands in for a learnt diffusion, or 0

    embeddings: tuple[EmbeddingFeature, ...]  # Each replaces the one before, if that one gained enough.
    joint: bool  # A kernel reads the embedding beside the attributes. It pays for numbers.
    smoothings: tuple[str, ...]  # of the attributes
    sources: tuple[type[FittedSource], ...]
    student: bool  # Labels are so few that the predictions teach more about the attributes than they do.
    snapshots: int  # of the graph at earlier times, for dated labels
    skipped: dict[str, str]  # sources, each with the reason

    @classmethod
    def of(cls, data: Dataset, *, quick: bool = False) -> "Plan":
        walk, target = data.walk, data.target
        large, smoothings = walk_is_large(walk), smoothings_for(data, quick)
        width, sentences = (fit_encoding(data).width, fit_encoding(data).sentences) if smoothings else (0, [])
        job = Job(target, walk.n_nodes, width, large, quick, bool(sentences))
        obstacles = _obstacles(data, job, smoothings)
        skipped = {name: reason for name, reason in obstacles.items() if reason}
        sources = tuple(each for each in SOURCES if each.title in obstacles.keys() - skipped.keys())
        far_apart = walk.n_entries < _MIXING_DEGREE * walk.n_nodes and walk.n_nodes > _NODES_FOR_EACH * len(
            target
        )
        has_enough_labels = (len(target) >= _MANY_KNOWN and not far_apart) or target.times is not None
        is_few = len(target) <= FEW_LABELS * target.n_walked and bool(target.values.any(axis=0).all())
        student = FAR in smoothings and target.exclusive and target.times is None and is_few
        if not student and not any(NEAR in {*each.needs, *getattr(each, "takes", ())} for each in sources):
            smoothings = tuple(name for name in smoothings if name != NEAR)
        return cls(
            quick=quick,
            large=large,
            fixed_steps=_fixed_steps(quick, has_enough_labels),
            embeddings=() if EMBEDDING in skipped else _embeddings(target),
            joint=JOINT in obstacles and not skipped.keys() & {EMBEDDING, JOINT},
            smoothings=smoothings,
            sources=sources,
            student=student,
            snapshots=_FEW_SNAPSHOTS if large or quick else _SNAPSHOTS,
            skipped=skipped,
        )

    def folds(self, data: Dataset, steps: int) -> Folds | None:
        """None, where the known nodes are best left out one at a time."""
        folds = self._affordable_folds(data, steps)
        return folds and folds.with_checks(data.target)

    def _affordable_folds(self, data: Dataset, steps: int) -> Folds | None:
        target = data.target
        if self.large or not self.fixed_steps or len(target) < _MANY_KNOWN:
            folds = folds_for(data, steps)
            return folds and folds.until(ENOUGH_HELD_OUT if self.large else _MOST_HELD_OUT)
        if data.nodes is not None and not self.quick:  # Beside the regressions, walks are cheap.
            return Folds.deal(target.strata, fold_count(data), data.random()).until(_MOST_HELD_OUT)
        folds = Folds.deal(target.strata, 5, data.random())
        affordable = (_QUICK_COLUMNS if self.quick else _SHORT_COLUMNS) // target.n_walked
        needed = folds.until(_MANY_KNOWN // 2 if self.quick else 3 * _MANY_KNOWN).count
        return folds.first(max(affordable, needed)).until(_MOST_HELD_OUT)

    def length_folds(self, data: Dataset) -> Folds:
        """As many as hold out enough labels, and walk side by side."""
        target = data.target
        count = max(5, len(target) // (2 * ENOUGH_HELD_OUT))  # More labels would be missed by the walk.
        folds = Folds.deal(target.strata, count, data.random()).among(target.can_hold_out)
        return (
            folds.until(ENOUGH_HELD_OUT).first(max(1, _LENGTH_COLUMNS // target.n_walked)).with_checks(target)
        )
