"""Which sources a job can afford, and how far it walks. Everything that depends on a job's size is decided here."""

from dataclasses import dataclass

from suffuse.engine.limits import is_large
from suffuse.engine.solvers.kernel_ridge import LANDMARKS
from suffuse.engine.walk.operator import padded_width
from suffuse.inputs.dataset import Dataset
from suffuse.learn.folds import Folds
from suffuse.learn.regressions import KERNELS, REGRESSIONS, ROLES, TREES
from suffuse.views.attributes import HOP, OWN, SMOOTHINGS, fit_encoding
from suffuse.views.embeddings import EMBEDDING

ENOUGH_HELD_OUT = 2000  # They measure an accuracy to about a point; more would cost further walks.
_MOST_HELD_OUT = 10_000  # on a small graph, where walks are cheap and regressions are not
_CHEAP_WALKS = 2e9  # entries times columns times steps: a fraction of a second
_SMALL_WALK = 2**26  # entries times columns; beyond it, five folds do for ten
_SCOUTED_COLUMNS = 32  # Up to two cache lines a row, more columns cost far less than more walks.
_FEW_LABELS, _MIXING_DEGREE = (
    30,
    10,
)  # a class; and the entries a node above which short walks reach every node
_LEAST_TO_REGRESS, _LEAST_FOR_TREES = 50, 200  # known nodes; with fewer, the fit is noise
_MOST_EMBEDDED, _DIMENSIONS = (
    100_000,
    100,
)  # nodes; beyond them, an embedding would take far longer than the walks
_MOST_ROLE_COLUMNS = 128  # The regression's cost is cubic in the classes.
_MOST_SMOOTHED = 2**27  # nodes times dimensions; beyond them, the attributes go one hop
_MOST_KERNEL_WORK = 2e11  # nodes times landmarks times dimensions: a few seconds
_MOST_TREE_DIMENSIONS, _MOST_TREE_CELLS = 96, 2**22  # On wider vectors, trees are no better than kernels.
_TOO_LARGE, _TOO_FEW = "the job is too large", "too few nodes are known"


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


def smoothings_for(data: Dataset) -> tuple[str, ...]:
    if data.nodes is None:
        return ()
    return SMOOTHINGS if data.walk.n_nodes * fit_encoding(data).width <= _MOST_SMOOTHED else (OWN, HOP)


def _obstacles(data: Dataset) -> dict[str, str]:
    """Why each source that this job cannot have is left out."""
    n_nodes, known, columns = data.walk.n_nodes, len(data.target), data.target.values.shape[1]
    rules = [
        ([EMBEDDING, ROLES], known < _LEAST_TO_REGRESS, _TOO_FEW),
        ([EMBEDDING], not can_embed(data), _TOO_LARGE),
        ([ROLES], columns > _MOST_ROLE_COLUMNS, _TOO_LARGE),
    ]
    if data.nodes is not None:
        width = fit_encoding(data).width
        # The exponential costs about as much as a hundred more dimensions.
        kernel_work = n_nodes * min(known, LANDMARKS) * (4 * width + 200)
        rules += [
            (list(KERNELS), kernel_work > _MOST_KERNEL_WORK, _TOO_LARGE),
            ([TREES], known < _LEAST_FOR_TREES, _TOO_FEW),
            ([TREES], width > _MOST_TREE_DIMENSIONS, "the attributes are too wide"),
            ([TREES], n_nodes * columns > _MOST_TREE_CELLS, _TOO_LARGE),
            ([TREES], not data.target.exclusive, "a node has several labels"),
        ]
    return {name: reason for names, applies, reason in reversed(rules) if applies for name in names}


@dataclass(frozen=True)
class Plan:
    large: bool  # One walk finds how far to go, and sources that weigh little are dropped.
    far_step: bool  # Labels are so few that a long walk must decide the nodes that lie far from them all.
    dimensions: int  # of the embedding, or 0
    smoothings: tuple[str, ...]  # of the attributes
    regressions: tuple[str, ...]
    skipped: dict[str, str]  # sources, each with the reason

    @classmethod
    def of(cls, data: Dataset) -> "Plan":
        walk, target, skipped, smoothings = data.walk, data.target, _obstacles(data), smoothings_for(data)
        large = is_large(walk.n_entries)
        few = len(target) <= _FEW_LABELS * target.n_walked
        possible = [name for name, each in REGRESSIONS.items() if smoothings or not each.of_attributes]
        skipped |= {name: _TOO_LARGE for name in possible if not REGRESSIONS[name].can_read(smoothings)}
        return cls(
            large=large,
            far_step=few and not large and walk.n_entries < _MIXING_DEGREE * walk.n_nodes,
            dimensions=0 if EMBEDDING in skipped else _DIMENSIONS,
            smoothings=smoothings,
            regressions=tuple(name for name in possible if name not in skipped),
            skipped=skipped,
        )

    def folds(self, data: Dataset, steps: int) -> Folds | None:
        folds = folds_for(data, steps)
        return folds and folds.until(ENOUGH_HELD_OUT if self.large else _MOST_HELD_OUT)

    def scouted_folds(self, data: Dataset) -> Folds:
        """As many as hold out enough labels, and walk side by side."""
        target = data.target
        count = max(5, len(target) // (2 * ENOUGH_HELD_OUT))  # More labels would be missed by the walk.
        folds = Folds.deal(target.strata, count, data.random()).among(target.in_company)
        return folds.until(ENOUGH_HELD_OUT).first(max(1, _SCOUTED_COLUMNS // target.n_walked))
