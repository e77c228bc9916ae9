"""What the other known nodes say at each: the walks' densities, with the node's own value left out.

Few nodes are left out one at a time, exactly. By reversibility that needs only each one's chance of returning to
itself, from a walk of half the length. Many are left out fold by fold, and the folds walk side by side.
"""

import numpy as np

from suffuse.dataset.dataset import Dataset
from suffuse.dataset.target import Target
from suffuse.engine.arrays import Floats, Ints
from suffuse.engine.operator import Seeds
from suffuse.engine.threads import row_chunks
from suffuse.engine.walk import CANCELLATION, WIDEST_ROW, Walk, mixed_densities, return_densities
from suffuse.learn.folds import Folds
from suffuse.progress import track


def _one_at_a_time(walk: Walk, target: Target, mixes: Floats) -> Floats:
    densities = mixed_densities(walk, target.seeds(), target.rows, mixes)
    positions, columns = np.nonzero(target.counted)
    returns = (
        return_densities(walk, target.rows, mixes.shape[1])[:, positions] * target.sent[positions, columns]
    )
    own_mixes = np.broadcast_to(mixes, (*mixes.shape[:2], target.n_walked))
    own = np.stack([(mix[:, columns] * returns).sum(axis=0) for mix in own_mixes])
    counts = np.bincount(columns)[columns]
    others = densities[:, positions, columns] * counts - own
    others *= np.abs(others) > CANCELLATION * np.abs(own)
    others *= (others > 0) | (target.sent.min(axis=0, initial=0) < 0)[columns]
    densities[:, positions, columns] = others / np.maximum(counts - 1, 1)
    return densities


def fold_seeds(target: Target, folds: Folds, span: slice = slice(None)) -> Seeds:
    """Each fold has columns of its own, which walk from the rows of all the others."""
    numbers = range(folds.count)[span]
    counted = np.hstack([target.counted & (folds.numbers != fold)[:, None] for fold in numbers])
    return Seeds.means(target.rows, np.tile(target.sent, len(numbers)), counted)


def own_columns(densities: Floats, numbers: Ints, width: int) -> Floats:
    """From anything by rows by all folds' columns, those of each row's own fold."""
    by_fold = densities.reshape(*densities.shape[:-1], densities.shape[-1] // width, width)
    return by_fold[..., np.arange(len(numbers)), numbers, :]


def _by_folds(walk: Walk, target: Target, folds: Folds, mixes: Floats) -> Floats:
    rows, numbers, width = target.rows[folds.held], folds.numbers[folds.held], target.n_walked
    densities = np.empty((len(mixes), len(rows), width), walk.dtype)
    for span in track(row_chunks(folds.count, max(1, WIDEST_ROW // width)), "Leaving labels out"):
        own = (numbers >= span.start) & (numbers < span.stop)
        repeated = mixes if mixes.shape[2] == 1 else np.tile(mixes, span.stop - span.start)
        found = mixed_densities(walk, fold_seeds(target, folds, span), rows[own], repeated)
        densities[:, own] = own_columns(found, numbers[own] - span.start, width)
    return densities


def leave_out(data: Dataset, mixes: Floats, folds: Folds | None) -> Floats:
    """Mixes by rows by columns: at the rows that `folds` hold out; or, with no folds, at all known rows."""
    if folds is None:
        return _one_at_a_time(data.walk, data.target, mixes)
    return _by_folds(data.walk, data.target, folds, mixes)
