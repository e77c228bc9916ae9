"""Which sources a job can afford, and how far it walks. Everything that depends on a job's size is decided here."""

from dataclasses import dataclass

from suffuse.dataset.dataset import Dataset
from suffuse.dataset.numbers import Numbers
from suffuse.dataset.target import Target
from suffuse.engine.limits import is_large
from suffuse.engine.operator import padded_width
from suffuse.engine.ridge import LANDMARKS
from suffuse.features.attributes import FAR, HOP, NEAR, OWN, SECOND_HOP, SMOOTHINGS, fit_encoding
from suffuse.features.embeddings import EMBEDDING, JOINT, NEAR_EMBEDDING, SPECTRAL, EmbeddingFeature
from suffuse.learn.folds import Folds
from suffuse.learn.regressions import BESIDE_KERNELS, KERNELS, REGRESSIONS, ROLES, TREES, TREES_ON_ALL

ENOUGH_HELD_OUT = 2000  # They measure an accuracy to about a point; more would cost further walks.
_MOST_HELD_OUT = 10_000  # on a small graph, where walks are cheap and regressions are not
_CHEAP_WALKS = 2e9  # entries times columns times steps: a fraction of a second
_SMALL_WALK = 2**26  # entries times columns; beyond it, five folds do for ten
# Columns of all the folds that walk. Up to two cache lines a row, more columns cost far less than more walks.
_LENGTH_COLUMNS, _SHORT_COLUMNS, _QUICK_COLUMNS = 32, 128, 40
_SHORT_STEPS, _QUICK_STEPS = 16, 10
_MANY_KNOWN, _NODES_FOR_EACH = 200, 100  # With so many known nodes, and so close, a short fixed walk does.
_SNAPSHOTS, _FEW_SNAPSHOTS = 64, 6
_FEW_LABELS, _LABELS_TO_TEACH = 30, 60  # a class
_MIXING_DEGREE = 10  # With more entries a node, short walks reach every node.
_LEAST_TO_REGRESS, _LEAST_FOR_TREES = 50, 200  # known nodes; with fewer, the fit is noise
_LEAST_FOR_EACH_ROLE = 8  # labels a class; roles have three inputs for each class
_MOST_EMBEDDED = 100_000  # nodes; beyond them, an embedding would take far longer than the walks
_NARROW_EMBEDDING, WIDEST_EMBEDDING = 32, 96
_MOST_ROLE_COLUMNS = 128  # The regression's cost is cubic in the classes.
_MOST_SMOOTHED = 2**27  # nodes times dimensions; beyond them, the attributes go one hop
_MOST_KERNEL_WORK = 2e8 * LANDMARKS  # nodes times landmarks times dimensions: a few seconds
_MOST_JOINED = 10_000  # known nodes, which the kernel on the embedding holds all at once
_MOST_TREE_DIMENSIONS, _MOST_TREE_CELLS = 96, 2**22  # On wider vectors, trees are no better than kernels.
_TOO_LARGE, _TOO_FEW, _QUICK = "the job is too large", "too few nodes are known", "the job is to be quick"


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


def _obstacles(data: Dataset, quick: bool) -> dict[str, str]:
    """Why each source that this job cannot have is left out."""
    n_nodes = data.walk.n_nodes
    known = len(data.target)
    columns = data.target.values.shape[1]
    trees = [TREES, TREES_ON_ALL]
    rules = [
        ([EMBEDDING, ROLES, *KERNELS, *trees], quick, _QUICK),
        ([EMBEDDING, ROLES], known < _LEAST_TO_REGRESS, _TOO_FEW),
        ([EMBEDDING], data.target.times is not None, "an embedding would see later edges"),
        ([EMBEDDING], not can_embed(data), _TOO_LARGE),
        ([ROLES], columns > _MOST_ROLE_COLUMNS, _TOO_LARGE),
        ([ROLES], data.target.exclusive and known < _LEAST_FOR_EACH_ROLE * columns, _TOO_FEW),
        (trees, known < _LEAST_FOR_TREES, _TOO_FEW),
        (trees, not data.target.exclusive, "a node has several labels"),
        ([TREES], n_nodes * columns > _MOST_TREE_CELLS, _TOO_LARGE),
        ([TREES_ON_ALL], is_large(data.walk.n_entries), _TOO_LARGE),
    ]
    if data.nodes is not None:
        width = fit_encoding(data).width
        # The exponential costs about as much as a hundred more dimensions.
        kernel_work = n_nodes * min(known, LANDMARKS) * (4 * width + 200)
        rules += [
            ([*KERNELS, JOINT], kernel_work > _MOST_KERNEL_WORK, _TOO_LARGE),
            ([JOINT], known > _MOST_JOINED, _TOO_LARGE),
            ([TREES], width > _MOST_TREE_DIMENSIONS, "the attributes are too wide"),
        ]
    return {name: reason for names, applies, reason in reversed(rules) if applies for name in names}


def _embeddings(target: Target) -> tuple[EmbeddingFeature, ...]:
    """Sets of classes follow the finer structure of a graph, and always gain from the widest."""
    names = EMBEDDING, NEAR_EMBEDDING
    if not target.exclusive:
        return (EmbeddingFeature((*names, SPECTRAL), WIDEST_EMBEDDING),)
    return EmbeddingFeature(names, _NARROW_EMBEDDING), EmbeddingFeature(names, WIDEST_EMBEDDING)


def _fixed_steps(quick: bool, has_enough_labels: bool) -> int:
    if quick and has_enough_labels:
        return _QUICK_STEPS
    return _SHORT_STEPS if quick or has_enough_labels else 0


@dataclass(frozen=True)
class Plan:
    quick: bool
    large: bool  # One walk finds how far to go, and sources that weigh little are dropped.
    fixed_steps: int  # of a PageRank that stands in for a learnt diffusion, or 0
    far_step: bool  # Labels are so few that a long walk must decide the nodes that lie far from them all.
    embeddings: tuple[EmbeddingFeature, ...]  # Each replaces the one before, if that one weighed much.
    joint: bool  # A kernel reads the embedding beside the attributes. It pays for numbers.
    smoothings: tuple[str, ...]  # of the attributes
    regressions: tuple[str, ...]
    student: bool  # Labels are so few that the predictions teach more about the attributes than they do.
    snapshots: int  # of the graph at earlier times, for dated labels
    skipped: dict[str, str]  # sources, each with the reason

    @classmethod
    def of(cls, data: Dataset, *, quick: bool = False) -> "Plan":
        walk, target = data.walk, data.target
        skipped = _obstacles(data, quick)
        smoothings = smoothings_for(data, quick)
        large = is_large(walk.n_entries)
        sparse = walk.n_entries < _MIXING_DEGREE * walk.n_nodes
        far_apart = sparse and walk.n_nodes > _NODES_FOR_EACH * len(target)
        has_enough_labels = (len(target) >= _MANY_KNOWN and not far_apart) or target.times is not None
        possible = [name for name, each in REGRESSIONS.items() if smoothings or not each.of_attributes]
        possible = [name for name in possible if REGRESSIONS[name].for_classes or isinstance(target, Numbers)]
        embedded = (EMBEDDING, JOINT) if smoothings and isinstance(target, Numbers) else (EMBEDDING,)
        skipped = {name: reason for name, reason in skipped.items() if name in (*embedded, *possible)}
        unread = [name for name in possible if not REGRESSIONS[name].can_read(smoothings)]
        skipped |= dict.fromkeys(unread, _QUICK if quick else _TOO_LARGE)
        is_few = len(target) <= _LABELS_TO_TEACH * target.n_walked and bool(target.values.any(axis=0).all())
        student = FAR in smoothings and target.exclusive and target.times is None and is_few
        if not isinstance(target, Numbers):
            needless = BESIDE_KERNELS[1:] if KERNELS[0] in skipped else BESIDE_KERNELS
            possible = [name for name in possible if name not in needless]
            read = {name for each in possible for name in REGRESSIONS[each].needed}
            smoothings = tuple(name for name in smoothings if name != NEAR or student or NEAR in read)
        return cls(
            quick=quick,
            large=large,
            fixed_steps=_fixed_steps(quick, has_enough_labels),
            far_step=sparse and not large and len(target) <= _FEW_LABELS * target.n_walked,
            embeddings=() if EMBEDDING in skipped else _embeddings(target),
            joint=JOINT in embedded and not skipped.keys() & embedded,
            smoothings=smoothings,
            regressions=tuple(name for name in possible if name not in skipped),
            student=student,
            snapshots=_FEW_SNAPSHOTS if large or quick else _SNAPSHOTS,
            skipped=skipped,
        )

    def folds(self, data: Dataset, steps: int) -> Folds | None:
        """None, where the known nodes are best left out one at a time."""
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
        return folds.until(ENOUGH_HELD_OUT).first(max(1, _LENGTH_COLUMNS // target.n_walked))
