"""A fitted recommender, and how held-out interactions choose its form.

PerDif: each user's own step weights, fitted to find one hidden item. Nikolakopoulos and others, 2019.

With P the landing probabilities of the probe and of some unseen items, theta minimises |P theta - e1|^2 on the simplex.
"""

from dataclasses import dataclass, replace

import numpy as np

from suffuse.engine.adjacency import Adjacency
from suffuse.engine.arrays import Floats, Ints
from suffuse.engine.fitting.simplex import minimize_on_simplex
from suffuse.engine.series import Heat, PageRank, Profile, truncated_weights
from suffuse.errors import InputError, check_choice, check_count, check_range
from suffuse.tasks.recommending.items import CoOccurrences, Histories
from suffuse.tasks.recommending.walks import ItemWalk

NEGATIVES = 100  # unseen items against each probe; more cost time for every user
PERSONAL = ("free", "dictionary")
_PENALTIES = ((1.0, 25.0), (1.0, 400.0), (3.0, 2.0))  # l1 and l2; the first is the default
_VALIDATION_USERS, LEAST_USERS = 2048, 50  # More users cost time; with too few, a choice is noise.
_SMALL_DATA = 5000  # interactions
_CUTOFF = 10  # the usual length of a list
_MARGIN = 1.5  # standard errors by which a default must be beaten


def dictionary(steps: int) -> Floats:
    """Fifteen PageRank and fifteen heat profiles, as columns."""
    profiles: list[Profile] = [PageRank(0.01 + index / 17) for index in range(15)]
    profiles += [Heat(1 + 10 * index / 17) for index in range(15)]
    return np.stack([truncated_weights(profile, steps) for profile in profiles], axis=1)


def probe_entries(histories: Histories) -> tuple[Ints, Ints]:
    """The users with two items or more, and the entry of each one's probe.

    It depends on the history alone, so a model can be fitted without the probes that it will later be asked about.
    """
    users = np.flatnonzero(histories.sizes > 1)
    totals = np.append(0, np.cumsum(histories.items, dtype=np.int64))
    mixed = np.diff(totals[histories.indptr])[users] * 2654435761 % 2**31 >> 7
    return users, histories.indptr[users] + mixed % histories.sizes[users]


def personal_weights(
    walk: ItemWalk, histories: Histories, form: str, fallback: Floats, space: Floats
) -> Floats:
    """Users x steps, for one block. A user with no probe, or whose walk misses it, gets `fallback`."""
    users, entries = probe_entries(histories)
    landings = walk.land(histories.without(entries), space[: len(fallback)])
    found = landings[:, histories.items[entries], users].T.astype(np.float64)
    landings[:, histories.items, histories.owners()] = 0
    negatives = np.random.default_rng(0).choice(walk.n_items, min(NEGATIVES, walk.n_items), replace=False)
    others = landings[:, negatives][:, :, users].astype(np.float64)
    gram = np.einsum("jnu,knu->ujk", others, others) + found[:, :, None] * found[:, None]
    basis = dictionary(len(fallback)) if form == "dictionary" else np.eye(len(fallback))
    weights = np.tile(fallback, (histories.n_users, 1))
    reached = found.any(axis=1)
    if reached.any():
        weights[users[reached]] = (
            minimize_on_simplex(basis.T @ gram[reached] @ basis, -2 * found[reached] @ basis) @ basis.T
        )
    return weights


@dataclass(frozen=True)
class RecommenderSettings:
    """What is "auto" or None is chosen on held-out interactions."""

    item_model: str = "regression"
    mode: str = "auto"
    steps: int = 5
    neighbours: int = 100
    l1: float | None = None
    l2: float | None = None

    def __post_init__(self) -> None:
        check_choice("item_model", self.item_model, ("regression", "cosine"))
        check_choice("mode", self.mode, ("auto", "shared", *PERSONAL))
        check_count("steps", self.steps, most=20)
        check_count("neighbours", self.neighbours, most=5000)
        for name, value in (("l1", self.l1), ("l2", self.l2)):
            if value is not None:
                check_range(name, value, 0, 1e30, ends="[)")
                if self.item_model != "regression":
                    raise InputError(f"{name} applies only to the regression item model.")


@dataclass(frozen=True, eq=False)
class ItemModel:
    """`step_weights` are the shared ones, from step 1 on. `validation` is the held-out NDCG at 10, if any."""

    walk: ItemWalk
    settings: RecommenderSettings
    step_weights: Floats
    validation: float | None = None

    def mixes(self, histories: Histories, space: Floats) -> Floats:
        if self.settings.mode in PERSONAL:
            return personal_weights(self.walk, histories, self.settings.mode, self.step_weights, space)
        return np.tile(self.step_weights, (histories.n_users, 1))

    def recommend(self, histories: Histories, seen: Histories, top: int) -> tuple[Ints, Floats]:
        def work(users: Ints, space: Floats) -> tuple[Ints, Floats]:
            own = histories.take(users)
            return self.walk.best(
                own, own if seen is histories else seen.take(users), self.mixes(own, space), top, space
            )

        items, scores = map(
            np.vstack, zip(*self.walk.in_blocks(histories.n_users, self.settings.steps, work), strict=True)
        )
        return items, scores

    def ranks(
        self, histories: Histories, seen: Histories, targets: Ints, limit: int, shared: Floats | None = None
    ) -> Ints:
        """Users x mixes: under the model's own weights, or under each row of `shared`."""

        def work(users: Ints, space: Floats) -> Ints:
            own = histories.take(users)
            mixes = self.mixes(own, space)[:, None] if shared is None else np.tile(shared, (len(users), 1, 1))
            return self.walk.ranks(own, seen.take(users), targets[users], mixes, limit, space)

        return np.vstack(self.walk.in_blocks(histories.n_users, self.settings.steps, work))


def discounted_gains(ranks: Ints, cutoff: int) -> Floats:
    return (ranks <= cutoff) / np.log2(1 + ranks)


def popularity_ranks(popularity: Ints, seen: Histories, targets: Ints) -> Ints:
    """Each target's rank by popularity among its user's unseen items. Ties lose."""
    owners, levels = seen.owners(), popularity[targets]
    seen_ahead = np.bincount(owners[popularity[seen.items] >= levels[owners]], minlength=seen.n_users)
    return len(popularity) - np.searchsorted(np.sort(popularity), levels) - seen_ahead


def _shared_mixes(steps: int) -> Floats:
    """The first two steps alike, which is the default; then each step alone, and all alike."""
    first = np.arange(steps) < 2
    return np.vstack([first / first.sum(), np.eye(steps), np.full(steps, 1 / steps)])


def _best_column(gains: Floats) -> int:
    """The first column yields only to a clear gain."""
    leads = gains - gains[:, :1]
    return int((leads.sum(axis=0) - _MARGIN * np.sqrt((leads**2).sum(axis=0))).argmax())


def _candidates(histories: Histories, settings: RecommenderSettings) -> list[RecommenderSettings]:
    if settings.item_model == "cosine":
        return [settings]
    # With l1 at 1, items that share one user are unrelated, which would leave little of a small data set.
    small = len(histories.items) < _SMALL_DATA
    pairs = [(l1 * (not small), l2) for l1, l2 in _PENALTIES]
    filled = (
        replace(
            settings,
            l1=l1 if settings.l1 is None else settings.l1,
            l2=l2 if settings.l2 is None else settings.l2,
        )
        for l1, l2 in pairs
    )
    return list(dict.fromkeys(filled))


def _item_models(histories: Histories, candidates: list[RecommenderSettings]) -> list[Adjacency]:
    counts = CoOccurrences(histories)
    most = min(candidates[0].neighbours, histories.n_items)
    if candidates[0].item_model == "cosine":
        return [counts.cosine(counts.nearest(most))]
    penalties = [(each.l1 or 0.0, each.l2 or 0.0) for each in candidates]
    # An item that shares no more users than l1 would get no weight, so it takes no neighbour's place.
    return counts.regressions(counts.nearest(most, min(l1 for l1, _ in penalties)), penalties)


def _choose(
    histories: Histories, candidates: list[RecommenderSettings], users: Ints, rng: np.random.Generator
) -> ItemModel:
    rest, targets = histories.hide_one(users, rng)
    known, mixes = rest.take(users), _shared_mixes(candidates[0].steps)
    probed, entries = probe_entries(known)
    training = rest.without(rest.indptr[users[probed]] + entries - known.indptr[probed])
    models = [
        ItemModel(ItemWalk(weights, training.popularity), each, mixes[0])
        for weights, each in zip(_item_models(training, candidates), candidates, strict=True)
    ]
    gains = discounted_gains(
        np.hstack([model.ranks(known, known, targets, _CUTOFF, mixes) for model in models]), _CUTOFF
    )
    best = _best_column(gains)
    chosen = replace(models[best // len(mixes)], step_weights=mixes[best % len(mixes)])
    asked = candidates[0].mode
    forms = [
        replace(chosen, settings=replace(chosen.settings, mode=form))
        for form in ("shared", *PERSONAL)
        if asked in ("auto", form)
    ]
    columns = [
        gains[:, [best]]
        if form.settings.mode == "shared"
        else discounted_gains(form.ranks(known, known, targets, _CUTOFF), _CUTOFF)
        for form in forms
    ]
    best = _best_column(np.hstack(columns))
    return replace(forms[best], validation=float(columns[best].mean()))


def fit_model(histories: Histories, settings: RecommenderSettings, rng: np.random.Generator) -> ItemModel:
    candidates = _candidates(histories, settings)
    users = np.flatnonzero(histories.sizes > 2)
    if len(users) >= LEAST_USERS:
        users = np.sort(rng.choice(users, min(len(users), _VALIDATION_USERS), replace=False))
        chosen = _choose(histories, candidates, users, rng)
        settings, step_weights, validation = chosen.settings, chosen.step_weights, chosen.validation
    else:
        settings = replace(candidates[0], mode="shared" if settings.mode == "auto" else settings.mode)
        step_weights, validation = _shared_mixes(settings.steps)[0], None
    training = histories.without(probe_entries(histories)[1]) if settings.mode in PERSONAL else histories
    return ItemModel(
        ItemWalk(_item_models(training, [settings])[0], histories.popularity),
        settings,
        step_weights,
        validation,
    )
