"""What the views showed at a known node when its answer fell due: no later edge, and no label of its own time or later.

A neighbour's summaries would bring a node's later edges back to it, so whole snapshots of the graph are taken.
Nodes whose times lie close share one, from the earliest of them; only their own summaries are exact.
"""

from collections.abc import Sequence
from dataclasses import replace

import numpy as np

from suffuse.engine.arrays import Floats, Ints
from suffuse.engine.walk.mixing import mixed_densities
from suffuse.inputs.dataset import Dataset
from suffuse.learn.left_out import leave_out
from suffuse.learn.plan import folds_for
from suffuse.progress import track
from suffuse.views.attributes import OWN, AttributeView
from suffuse.views.base import View
from suffuse.views.walks import WalkView


def snapshot_moments(times: Floats, most: int) -> Floats:
    """For each time, the earliest of its group. The groups hold about equally many."""
    distinct = np.unique(times)
    starts = (
        distinct if len(distinct) <= most else np.unique(np.sort(times)[np.arange(most) * len(times) // most])
    )
    return starts[np.searchsorted(starts, times, "right") - 1]


def _walked(data: Dataset, walks: WalkView, rows: Ints, moment: float, *, among_peers: bool) -> Floats:
    """`among_peers`, the walk also starts from the other `rows`, which must then be known."""
    target = data.target
    earlier = np.ones(len(target), bool) if target.times is None else target.times < moment
    if not among_peers or earlier.sum() >= len(rows):
        known = target.take(earlier)
        return mixed_densities(data.walk, known.seeds(), rows, walks.stacked(known))
    data = data.take(earlier | np.isin(target.rows, rows))
    mixes = walks.stacked(data.target)
    return leave_out(data, mixes, folds_for(data, mixes.shape[1]))[:, data.target.locate(rows)[1]]


def rows_as_of(
    data: Dataset,
    views: Sequence[View],
    rows: Ints,
    times: Floats,
    moments: Floats,
    *,
    among_peers: bool = False,
) -> dict[str, Floats]:
    """The views' columns at distinct rows, each from the snapshot of its moment, which is at or before its time.

    With `among_peers`, a group that outnumbers the earlier labels is also spoken for by its own other members.
    """
    walks, found = views[0], dict[str, Floats]()
    assert isinstance(walks, WalkView)
    for moment in track(np.unique(moments).tolist(), "Going back in time"):
        own = np.flatnonzero(moments == moment)
        then = data if data.history is None else replace(data.history.before(moment), target=data.target)
        part = dict(
            zip(walks.names, _walked(then, walks, rows[own], moment, among_peers=among_peers), strict=True)
        )
        for view in views[1:]:
            part |= view.at(then, rows[own])
        for name, values in part.items():
            found.setdefault(name, np.zeros((len(rows), values.shape[1]), values.dtype))[own] = values
    for view in views:
        if isinstance(view, AttributeView) and data.history is not None:
            found[OWN] = view.encoding.vectors(data.history.nodes_before(rows, times))
    return found
