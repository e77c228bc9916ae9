"""`recommend`, the model behind it, and its evaluation."""

from dataclasses import asdict, dataclass
from typing import TYPE_CHECKING, Any, TypedDict, Unpack

import numpy as np
import polars as pl

from suffuse.engine.adjacency import Adjacency
from suffuse.engine.arrays import Floats, Ints, random_generator
from suffuse.engine.memory import require_memory
from suffuse.engine.threads import using_threads
from suffuse.errors import InputError, check_count, counted, show_some, warn
from suffuse.graph.ids import Ids
from suffuse.graph.matrices import check_compressed
from suffuse.graph.spelling import find_rows
from suffuse.read.files import PathLike, origin_of, parsing
from suffuse.read.interactions import Interactions, as_interactions
from suffuse.tasks.recommending.items import Histories
from suffuse.tasks.recommending.model import (
    LEAST_USERS,
    ItemModel,
    RecommenderSettings,
    discounted_gains,
    fit_model,
    popularity_ranks,
)
from suffuse.tasks.recommending.walks import SEEN, ItemWalk
from suffuse.typing import InteractionsLike, NodesLike
from suffuse.write import charts
from suffuse.write.archives import ids_as_array, ids_of_array, read_archive, write_archive

if TYPE_CHECKING:
    from scipy.sparse import csr_array


@dataclass(frozen=True, eq=False, repr=False)
class Recommendations:
    """Each user's unseen items, best first, and the `model` that chose them.

    Examples:
        >>> histories = {"ann": ["tea", "jam"], "bob": ["tea", "jam", "scone"], "cy": ["jam", "scone"], "di": ["tea"]}
        >>> suffuse.recommend(histories).to_frame().columns
        ['user', 'item', 'rank', 'score', 'status']
    """

    model: "Recommender"
    _table: pl.DataFrame

    def to_frame(self) -> pl.DataFrame:
        """user, item, rank, score, status. An item that the user's walk did not reach is "popular", with score 0."""
        return self._table.clone()

    def plot(self) -> charts.Figure:
        """How often each item is recommended."""
        counts = self._table["item"].unique_counts().to_numpy()
        return charts.page(lambda axes: charts.falling(axes, counts, "times recommended", among="item"))

    def __repr__(self) -> str:
        popular = (self._table["status"] == "popular").sum()
        return f"Recommendations({len(self._table) - popular:,} personal, {popular:,} popular)"


class Recommender:
    """A fitted model, with the histories that it was fitted on. Make one with `fit_recommender`.

    Examples:
        >>> histories = {"ann": ["tea", "jam"], "bob": ["tea", "jam", "scone"], "cy": ["jam", "scone"], "di": ["tea"]}
        >>> suffuse.fit_recommender(histories).recommend({"new": ["scone"]}, top=1).to_frame()["item"].to_list()
        ['jam']
    """

    def __init__(self, model: ItemModel, users: Ids, items: Ids, liked: Histories, seen: Histories) -> None:
        self._model, self._users, self._items, self._liked, self._seen = model, users, items, liked, seen

    @property
    def items(self) -> list[Any]:
        """The items' ids."""
        return self._items.series.to_list()

    @property
    def parameters(self) -> dict[str, Any]:
        """The settings as given or chosen."""
        return {name: value for name, value in asdict(self._model.settings).items() if value is not None}

    @property
    def step_weights(self) -> Floats:
        """The shared weight of each step from 1 on."""
        return self._model.step_weights

    @property
    def validation(self) -> float | None:
        """NDCG at 10 on the held-out interactions that chose the settings; None if there were too few."""
        return self._model.validation

    def summary(self) -> list[str]:
        """What the command says of the model, line by line."""
        chosen = ", ".join(f"{name} {value}" for name, value in self.parameters.items())
        return [
            f"Chosen: {chosen}; shared step weights {self.step_weights.round(2).tolist()}",
            f"Fewer than {LEAST_USERS} users have three items or more, too few to choose on, so these are the defaults."
            if self.validation is None
            else f"NDCG at 10 on the held-out interactions that chose them: {self.validation:.4f}",
        ]

    def item_weights(self) -> "csr_array":
        """W as a SciPy matrix, in the order of `items`: W[i, j] is what having item i says for item j."""
        return self._model.walk.weights.to_scipy().T.tocsr()

    def recommend(
        self,
        histories: InteractionsLike | None = None,
        *,
        top: int = 10,
        users: NodesLike | None = None,
        threads: int | None = None,
    ) -> Recommendations:
        """The `top` unseen items of every user, or of `users`. Other `histories` need no refit."""
        check_count("top", top)
        ids = self._users
        liked = self._liked
        seen = self._seen
        top = min(top, len(self._items))
        if histories is not None:
            data = as_interactions(histories)
            ids, (liked, seen) = data.users, histories_of(data, self._items)
            if len(unknown := data.items.series.filter(self._items.find(data.items.series) < 0)):
                warn(
                    f"The model does not know {counted(len(unknown), 'item')}, and ignored: {show_some(unknown)}."
                )
        rows: Ints = np.arange(len(ids))
        if users is not None:
            rows = np.unique(find_rows(ids, users, "user"))
            liked, seen = liked.take(rows), seen.take(rows)
        require_memory(
            90 * len(rows) * top, f"Listing {counted(top, 'item')} for {counted(len(rows), 'user')}"
        )
        with using_threads(threads):
            items, scores = self._model.recommend(liked, seen, top)
        owners, places = np.nonzero(kept := scores > SEEN)
        columns = {
            "user": ids.take(rows[owners]),
            "item": self._items.take(items[kept]),
            "rank": places + 1,
            "score": scores[kept],
            "status": pl.Series(["popular", "personal"]).gather((scores[kept] > 0).astype(np.uint8)),
        }
        return Recommendations(self, pl.DataFrame(columns))

    def save(self, path: PathLike) -> None:
        """As a versioned `.npz`, for `load_recommender`."""
        weights = self._model.walk.weights
        arrays = {"users": ids_as_array(self._users, path), "items": ids_as_array(self._items, path)}
        arrays |= {"step_weights": self.step_weights, "indptr": weights.indptr, "indices": weights.indices}
        for name, histories in (("liked", self._liked), ("seen", self._seen)):
            arrays |= {f"{name}_indptr": histories.indptr, f"{name}_indices": histories.items}
        description = {"settings": self.parameters, "validation": self.validation}
        write_archive(path, "recommender", description, arrays | {"weights": weights.weights})

    def plot(self) -> charts.Figure:
        """The weight of each step."""
        return charts.page(lambda axes: charts.by_step(axes, self.step_weights, "weight", "Step weights"))

    def __repr__(self) -> str:
        chosen = ", ".join(f"{name} {value}" for name, value in self.parameters.items())
        return (
            f"Recommender({counted(len(self._users), 'user')}, {counted(len(self._items), 'item')}, {chosen})"
        )


def load_recommender(path: PathLike) -> Recommender:
    """Open a model that `Recommender.save` or the command `suffuse recommend` wrote.

    Args:
        path: The file.

    Returns:
        The model.

    Examples:
        >>> histories = {"ann": ["tea", "jam"], "bob": ["tea", "jam", "scone"], "cy": ["jam", "scone"], "di": ["tea"]}
        >>> suffuse.fit_recommender(histories).save("model.npz")
        >>> suffuse.load_recommender("model.npz").items
        ['jam', 'scone', 'tea']
    """
    description, arrays = read_archive(path, "recommender")
    with parsing(path, "Suffuse recommender"):
        users = ids_of_array(arrays["users"])
        items = ids_of_array(arrays["items"])

        def pattern(prefix: str, rows: Ids) -> tuple[Ints, Ints]:
            indptr = arrays[f"{prefix}indptr"].astype(np.int64)
            indices = arrays[f"{prefix}indices"].astype(np.int32)
            check_compressed(indptr, indices, (len(rows), len(items)), origin_of(path))
            return indptr, indices

        liked, seen = (Histories(*pattern(prefix, users), len(items)) for prefix in ("liked_", "seen_"))
        walk = ItemWalk(Adjacency(*pattern("", items), arrays["weights"]), liked.popularity)
        settings = RecommenderSettings(**description["settings"])
        model = ItemModel(
            walk, settings, arrays["step_weights"].reshape(settings.steps), description["validation"]
        )
    return Recommender(model, users, items, liked, seen)


def fit_recommender(
    interactions: InteractionsLike,
    *,
    min_rating: float | None = None,
    item_model: str = "regression",
    mode: str = "auto",
    steps: int = 5,
    neighbours: int = 100,
    l1: float | None = None,
    l2: float | None = None,
    seed: int = 0,
    threads: int | None = None,
) -> Recommender:
    """Fit a recommender. Held-out interactions choose the penalties and the mode, where they are not given.

    Args:
        interactions: A path, a frame, a users-by-items matrix, a mapping from user to items, or the result of
            `read_interactions`.
        min_rating: Rows rated below this are not learnt from, but their items still count as seen.
        item_model: A "regression" on each item's neighbours, or their "cosine".
        mode: The step weights: "shared", or each user's own, "free" or "dictionary"; or "auto".
        steps: The longest walk.
        neighbours: The most items that one item draws on.
        l1: The regression's sparsity penalty.
        l2: The regression's ridge.
        seed: The random seed.
        threads: The thread count; by default, all cores.

    Returns:
        The model.

    Examples:
        >>> histories = {"ann": ["tea", "jam"], "bob": ["tea", "jam", "scone"], "cy": ["jam", "scone"], "di": ["tea"]}
        >>> suffuse.fit_recommender(histories).items
        ['jam', 'scone', 'tea']
    """
    settings = RecommenderSettings(item_model, mode, steps, neighbours, l1, l2)
    with using_threads(threads):
        data = as_interactions(interactions, min_rating)
        liked, seen = histories_of(data, data.items)
        _check_size(liked, settings)
        return Recommender(
            fit_model(liked, settings, random_generator(seed)), data.users, data.items, liked, seen
        )


def _check_size(liked: Histories, settings: RecommenderSettings) -> None:
    if not len(liked.items):
        raise InputError("There are no interactions to learn from.")
    pairs = liked.n_items * min(settings.neighbours, liked.n_items)
    require_memory(
        40 * len(liked.items) + 60 * pairs,
        f"Relating {counted(liked.n_items, 'item')}",
        "Lower `neighbours`.",
    )


class RecommenderOptions(TypedDict, total=False):
    item_model: str
    mode: str
    steps: int
    neighbours: int
    l1: float | None
    l2: float | None


class FittingOptions(RecommenderOptions, total=False):
    min_rating: float | None
    seed: int


def recommend(
    interactions: InteractionsLike,
    *,
    top: int = 10,
    users: NodesLike | None = None,
    threads: int | None = None,
    **options: Unpack[FittingOptions],
) -> Recommendations:
    """Recommend unseen items to each user.

    Args:
        interactions: A path, a frame, a users-by-items matrix, a mapping from user to items, or the result of
            `read_interactions`.
        top: Items for each user.
        users: Only these users.
        threads: The thread count; by default, all cores.
        **options: The options of `fit_recommender`.

    Returns:
        The items.

    Examples:
        >>> histories = {"ann": ["tea", "jam"], "bob": ["tea", "jam", "scone"], "cy": ["jam", "scone"], "di": ["tea"]}
        >>> suffuse.recommend(histories, users="ann", top=1).to_frame()["item"].to_list()
        ['scone']
    """
    check_count("top", top)
    return fit_recommender(interactions, threads=threads, **options).recommend(
        top=top, users=users, threads=threads
    )


def _hide_newest(data: Interactions, liked: Histories, users: Ints) -> tuple[Histories, Ints]:
    rows = pl.DataFrame({"user": data.user_rows, "item": data.item_rows, "time": data.times})
    rows = rows if data.liked is None else rows.filter(data.liked)
    # The hash keeps ties from favouring the last id.
    newest = rows.sort("user", "time", pl.col("item").cast(pl.Int64) * 2654435761 % 2**31).unique(
        "user", keep="last", maintain_order=True
    )
    targets = newest["item"].to_numpy()[np.searchsorted(newest["user"].to_numpy(), users)].astype(np.int32)
    return liked.without(liked.entries_of(users, targets)), targets


def evaluate_recommender(
    interactions: InteractionsLike,
    *,
    top: int = 10,
    negatives: int = 999,
    min_rating: float | None = None,
    seed: int = 0,
    threads: int | None = None,
    **options: Unpack[RecommenderOptions],
) -> pl.DataFrame:
    """Hide one item of each user who has two, and see where it is ranked. Ties lose.

    It is the newest if times were read, and else a random one.

    Args:
        interactions: A path, a frame, a users-by-items matrix, a mapping from user to items, or the result of
            `read_interactions`.
        top: The length of the list.
        negatives: The item is ranked among all the user's unseen items, and among a sample of this many.
        min_rating: Rows rated below this are not learnt from, but their items still count as seen.
        seed: The random seed.
        threads: The thread count; by default, all cores.
        **options: The options of `fit_recommender`.

    Returns:
        method, candidates, users, hit_rate, arhr, ndcg, beside those of plain popularity.

    Examples:
        >>> histories = {"ann": ["tea", "jam"], "bob": ["tea", "jam", "scone"], "cy": ["jam", "scone"], "di": ["tea"]}
        >>> suffuse.evaluate_recommender(histories)["users"][0]
        3
    """
    check_count("top", top)
    check_count("negatives", negatives)
    settings, rng = RecommenderSettings(**options), random_generator(seed)
    with using_threads(threads):
        data = as_interactions(interactions, min_rating)
        liked, seen = histories_of(data, data.items)
        _check_size(liked, settings)
        if not len(users := np.flatnonzero(liked.sizes > 1)):
            raise InputError("No user has two items, so none can be hidden.")
        rest, targets = liked.hide_one(users, rng) if data.times is None else _hide_newest(data, liked, users)
        model = fit_model(rest, settings, rng)
        seen = seen.without(seen.entries_of(users, targets)).take(users)
        results = {
            "suffuse": model.ranks(rest.take(users), seen, targets, rest.n_items),
            "popularity": popularity_ranks(rest.popularity, seen, targets)[:, None],
        }
    rows, others = [], rest.n_items - seen.sizes - 1
    for method, ranks in results.items():
        # How many of a sample of the unseen items rank ahead follows from how many of them all do.
        sampled = 1 + rng.hypergeometric(
            ranks[:, 0] - 1, others - ranks[:, 0] + 1, np.minimum(negatives, others)
        )
        for candidates, found in (("all", ranks[:, 0]), ("sampled", sampled)):
            figures = (found <= top, (found <= top) / found, discounted_gains(found, top))
            rows.append((method, candidates, len(users), *(round(float(each.mean()), 6) for each in figures)))
    return pl.DataFrame(rows, ["method", "candidates", "users", "hit_rate", "arhr", "ndcg"], orient="row")


def histories_of(data: Interactions, items: Ids) -> tuple[Histories, Histories]:
    """What each user liked, and what each has seen, among `items`."""
    rows = data.item_rows if items is data.items else items.find(data.items.series)[data.item_rows]

    def of(kept: Any) -> Histories:
        return Histories.from_pairs(data.user_rows[kept], rows[kept], len(data.users), len(items))

    seen = of(rows >= 0)
    return seen if data.liked is None else of((rows >= 0) & data.liked), seen
