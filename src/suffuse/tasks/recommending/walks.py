"""Users' walks on the item graph, a block of users at a time, and the ranking of what they reach.

With s the row sums of W, a step is S = W / max(s) + diag(1 - s / max(s)). A walk starts uniform on the user's items.
"""

from collections.abc import Callable
from typing import TypeVar

import numpy as np

from suffuse.engine.adjacency import Adjacency
from suffuse.engine.arrays import Floats, Ints, aligned_empty
from suffuse.engine.compiling import kernel
from suffuse.engine.memory import require_memory
from suffuse.engine.operator import Operator
from suffuse.engine.threads import row_chunks, run_tasks, thread_count
from suffuse.errors import counted
from suffuse.progress import track
from suffuse.tasks.recommending.items import Histories

Result = TypeVar("Result")
WIDTH = 64  # users in a block
SEEN = -1.0  # the score that keeps an item out
_BLOCKS_AT_ONCE = 256  # between updates of the progress bar


@kernel
def _first_step(matrix: tuple[Ints, Ints, Floats], indptr: Ints, items: Ints, block: Floats) -> None:
    """Histories are sparse, so pushing from them costs far less than a step of the block."""
    for user in range(len(indptr) - 1):
        share = 1 / max(1, indptr[user + 1] - indptr[user])
        for item in items[indptr[user] : indptr[user + 1]]:
            for edge in range(matrix[0][item], matrix[0][item + 1]):
                block[np.uint32(matrix[1][edge]), user] += share * matrix[2][edge]


@kernel
def _best_items(scores: Floats, order: Ints, floors: Floats, items: Ints, values: Floats) -> None:
    top = items.shape[1]
    for item in order:
        row, entering = scores[item], False
        for user in range(WIDTH):
            entering |= row[user] > floors[user]
        if not entering:
            continue
        for user in range(len(items)):
            if row[user] > floors[user]:
                at = top - 1
                while at and row[user] > values[user, at - 1]:
                    values[user, at], items[user, at] = values[user, at - 1], items[user, at - 1]
                    at -= 1
                values[user, at], items[user, at] = row[user], item
                floors[user] = values[user, top - 1]


@kernel
def _count_ahead(
    landings: Floats, mixes: Floats, targets: Ints, order: Ints, popularity: Ints, limit: int, ahead: Ints
) -> None:
    """For each user's mixes, the items that beat or tie the target. Counting stops once all are at `limit`."""
    steps, waiting = len(landings), len(targets)
    bars = np.full((steps, WIDTH), np.inf, landings.dtype)
    rivals = np.empty(WIDTH, np.bool_)
    for user, target in enumerate(targets):
        for step in range(steps):
            bars[step, user] = landings[step, target, user]
    # Item by item, so that one vector pass rules out the users whose target leads at every step.
    for item in order:
        rivals[:] = False
        for step in range(steps):
            for user in range(WIDTH):
                rivals[user] |= landings[step, item, user] >= bars[step, user]
        for user, target in enumerate(targets):
            if not rivals[user] or item == target or landings[0, item, user] == SEEN:
                continue
            fewest = limit
            for mix in range(mixes.shape[1]):
                lead = 0.0
                for step in range(steps):
                    lead += mixes[user, mix, step] * (landings[step, item, user] - bars[step, user])
                ahead[user, mix] += lead > 0 or (lead == 0 and popularity[item] >= popularity[target])
                fewest = min(fewest, ahead[user, mix])
            if fewest >= limit:
                bars[:, user], waiting = np.inf, waiting - 1
        if not waiting:
            break


class ItemWalk:
    """`weights` is W transposed. Equal scores go to the more popular item."""

    def __init__(self, weights: Adjacency, popularity: Ints) -> None:
        from scipy.sparse import diags_array

        self.weights, self.popularity, self.n_items = weights, popularity, weights.n_nodes
        self._order = np.argsort(-popularity, kind="stable")
        matrix = weights.to_scipy()
        sums = matrix.sum(axis=0)
        matrix = (matrix / (most := sums.max() or 1) + diags_array(1 - sums / most)).tocsr()
        matrix.data[matrix.data < 1e-12] = 0  # The rounding of 1 - s / max(s) would force float64.
        matrix.eliminate_zeros()
        pulling = Adjacency.from_canonical(matrix)
        pushing = pulling.transposed()
        self._pushing = pushing.indptr, pushing.indices, pushing.weights
        ones = np.ones(self.n_items)
        self._operator = Operator(pulling, scale=pulling.mean_weight * ones, degrees=ones)

    def in_blocks(self, n_users: int, steps: int, work: Callable[[Ints, Floats], Result]) -> list[Result]:
        """Call `work` on each block's users, with scratch space for `steps` landings and their mix."""
        require_memory(
            4 * WIDTH * (steps + 1) * self.n_items * thread_count(),
            f"Walking on {counted(self.n_items, 'item')}",
        )
        idle: list[Floats] = []

        def run(users: slice) -> Result:
            try:
                space = idle.pop()
            except IndexError:
                space = aligned_empty((steps + 1) * self.n_items, WIDTH, self._operator.dtype).reshape(
                    steps + 1, -1, WIDTH
                )
            result = work(np.arange(users.start, users.stop), space)
            idle.append(space)
            return result

        blocks = row_chunks(n_users, WIDTH)
        starts = track(range(0, len(blocks), _BLOCKS_AT_ONCE), "Walking")
        return [
            result for start in starts for result in run_tasks(run, blocks[start : start + _BLOCKS_AT_ONCE])
        ]

    def land(self, histories: Histories, landings: Floats) -> Floats:
        """Fill steps x items x users with the landing probabilities from step 1 on."""
        landings[0].fill(0)
        _first_step(self._pushing, histories.indptr, histories.items, landings[0])
        for step in range(1, len(landings)):
            self._operator.step(landings[step - 1], landings[step])
        return landings

    def best(
        self, histories: Histories, seen: Histories, mixes: Floats, top: int, space: Floats
    ) -> tuple[Ints, Floats]:
        """Each user's best items, under its row of `mixes`. Where items run out, the score is `SEEN`."""
        used = np.flatnonzero(mixes.any(axis=0))
        landings = self.land(histories, space[: used[-1] + 1])
        scores = landings[used[0]]
        if len(used) > 1:
            self._operator.accumulate(scores, landings[used[1]], mixes[:, used[1]], keep=mixes[:, used[0]])
        for step in used[2:]:
            self._operator.accumulate(scores, landings[step], mixes[:, step])
        scores[seen.items, seen.owners()] = SEEN
        items = np.zeros((len(mixes), top), np.int32)
        values = np.full((len(mixes), top), SEEN, scores.dtype)
        _best_items(
            scores,
            self._order,
            np.where(np.arange(WIDTH) < len(mixes), SEEN, np.inf).astype(scores.dtype),
            items,
            values,
        )
        return items, values

    def ranks(
        self, histories: Histories, seen: Histories, targets: Ints, mixes: Floats, limit: int, space: Floats
    ) -> Ints:
        """Each target's rank among its user's unseen items, for `mixes` of users x mixes x steps. Ties lose.

        Ranks beyond `limit` are only known to be so.
        """
        landings = self.land(histories, space[: mixes.shape[2]])
        landings[0, seen.items, seen.owners()] = SEEN
        ahead = np.zeros(mixes.shape[:2], np.int64)
        _count_ahead(
            landings, np.ascontiguousarray(mixes), targets, self._order, self.popularity, limit, ahead
        )
        return ahead + 1
