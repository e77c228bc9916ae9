"""What other edges say of an edge: tallies at its ends, at its pair, and on the paths through common neighbours.

Labels diffuse from edges to their ends and on to the neighbours of those, so the line graph, which is quadratic in a
hub's degree, is never built. The tallies grow edge by edge, so that each edge can be described from its own past.
"""

from typing import NamedTuple

import numpy as np

from suffuse.engine.arrays import Floats, Ints
from suffuse.engine.compiling import kernel, lean_kernel, prefetch

MISSING = -1e30  # Trees set it apart from every number.
SHRINKAGE = 2.0  # Every mean of labels has so many ordinary ones added.
_MOST_NEIGHBOURS = 128  # of the end that has fewer; this bounds the work at hubs
_AHEAD = 6
# The columns of an end's activity. Each number then has a count, a sum and a sum of squares.
COUNT, PEERS, MUTUAL, TRIANGLES, FIRST, LAST, NUMBERS = range(7)
STEPS = 2  # of the walk from the ends' effects


class Stream(NamedTuple):
    """An entry for each edge."""

    ends: Ints  # edges by source and target
    entries: Ints  # the same: the pair's place in that end's row of the adjacency
    times: Floats  # empty, if the order is unknown
    numbers: Floats  # edges by columns, on a logarithmic scale
    groups: Ints  # edges by categories; each value of each has a number of its own
    indptr: Ints
    indices: Ints


class Activity(NamedTuple):
    """The tallies that need no label. A side is 0 for the edges that leave a node, and 1 for those that reach it."""

    of_ends: Floats  # nodes by sides by columns
    of_pairs: Ints  # entries by sides
    met: Ints  # the entries of each row, in the order in which they first had an edge
    n_met: Ints
    of_groups: Ints


class Known(NamedTuple):
    """The tallies of labels, each less the mean of all. Every row starts with their count."""

    of_ends: Floats  # then the sums; the sums that allow for the other ends; and the sums after each step
    slots: Ints  # of the entries, among `of_pairs`; slot 0 stays empty
    of_pairs: Floats  # slots by sides
    of_groups: Floats


def room_for_paths() -> Ints:
    return np.empty((_MOST_NEIGHBOURS, 2), np.int64)


@lean_kernel
def find_entries(ends: Ints, indptr: Ints, indices: Ints, entries: Ints) -> None:
    for edge in range(len(ends)):
        if edge + _AHEAD < len(ends):
            for side in range(2):
                prefetch(indices, indptr[ends[edge + _AHEAD, side]])
                prefetch(indptr, ends[min(edge + 2 * _AHEAD, len(ends) - 1), side])
        for side in range(2):
            entries[edge, side] = _entry_of(indptr, indices, ends[edge, side], ends[edge, 1 - side])


@lean_kernel
def _entry_of(indptr: Ints, indices: Ints, row: int, wanted: int) -> int:
    low, count = indptr[row], indptr[row + 1] - indptr[row]
    while count > 1:
        half = count // 2
        low += half * (indices[low + half] <= wanted)
        count -= half
    return low if indices[low] == wanted else -1


@kernel
def earlier_equals(codes: Ints, times: Floats) -> Ints:
    """Count the strictly earlier edges that have each edge's code. The times rise."""
    seen, counts, start = np.zeros(codes.max() + 1, np.int32), np.empty(len(codes), np.int32), 0
    for at in range(len(codes)):
        while times[start] < times[at]:
            seen[codes[start]] += 1
            start += 1
        counts[at] = seen[codes[at]]
    return counts


@lean_kernel
def _common(stream: Stream, activity: Activity, edge: int, found: Ints) -> tuple[int, int]:
    """Note the entries from both ends to their common neighbours. Give their count, and that of the nodes tried."""
    source, target = stream.ends[edge, 0], stream.ends[edge, 1]
    fewer = 1 * (activity.n_met[target] < activity.n_met[source])
    node, other = stream.ends[edge, fewer], stream.ends[edge, 1 - fewer]
    stop, tried, count = stream.indptr[node] + activity.n_met[node], min(activity.n_met[node], len(found)), 0
    for place in range(stop - tried, stop):
        near = activity.met[place]
        between = stream.indices[near]
        far = _entry_of(stream.indptr, stream.indices, other, between)
        if (
            far >= 0
            and between != node
            and between != other
            and activity.of_pairs[far, 0] + activity.of_pairs[far, 1]
        ):
            found[count, fewer], found[count, 1 - fewer] = near, far
            count += 1
    return count, tried


@lean_kernel
def _passed_on(activity: Activity, known: Known, node: int, side: int, step: int, at: int) -> float:
    """Give what an end passes on in a step of the walk: at first its effect, and then what it was passed."""
    own = known.of_ends[node, side]
    count = activity.of_ends[node, side, COUNT] if step else own[0]
    return own[1 + (1 + step) * (known.of_groups.shape[1] - 1) + at] / (count + SHRINKAGE)


@lean_kernel
def _ask_ahead(stream: Stream, activity: Activity, known: Known, edges: Ints, place: int) -> None:
    for side in range(2):
        node = stream.ends[edges[min(place + 2 * _AHEAD, len(edges) - 1)], side]
        prefetch(stream.indptr, node)
        prefetch(activity.n_met, node)
        edge = edges[min(place + _AHEAD, len(edges) - 1)]
        node, entry, width = (
            stream.ends[edge, side],
            stream.entries[edge, side],
            2 * activity.of_ends.shape[2],
        )
        for offset in range(0, width + 7, 8):
            prefetch(activity.of_ends, node * width + offset)
        prefetch(known.of_ends, node * 2 * known.of_ends.shape[2])
        for offset in (0, 16):
            prefetch(stream.indices, stream.indptr[node] + offset)
            prefetch(activity.met, stream.indptr[node] + offset)
        prefetch(activity.of_pairs, 2 * entry)
        prefetch(known.slots, entry)


@lean_kernel
def add_edges(
    stream: Stream, activity: Activity, known: Known, edges: Ints, start: int, stop: int, found: Ints
) -> None:
    width = known.of_groups.shape[1] - 1
    for place in range(start, stop):
        _ask_ahead(stream, activity, known, edges, place)
        edge = edges[place]
        first = stream.entries[edge, 0]
        if (
            not activity.of_pairs[first, 0] + activity.of_pairs[first, 1]
            and stream.ends[edge, 0] != stream.ends[edge, 1]
        ):
            for at in range(_common(stream, activity, edge, found)[0]):
                for node in (stream.ends[edge, 0], stream.ends[edge, 1], stream.indices[found[at, 0]]):
                    activity.of_ends[node, 0, TRIANGLES] += 1
        for side in range(2):
            node, entry = stream.ends[edge, side], stream.entries[edge, side]
            own = activity.of_ends[node, side]
            if not activity.of_pairs[entry, side]:
                own[PEERS] += 1
                if activity.of_pairs[entry, 1 - side]:
                    activity.of_ends[node, 0, MUTUAL] += 1
                else:
                    activity.met[stream.indptr[node] + activity.n_met[node]] = entry
                    activity.n_met[node] += 1
            activity.of_pairs[entry, side] += 1
            if len(stream.times):
                own[FIRST] = min(own[FIRST], stream.times[edge]) if own[COUNT] else stream.times[edge]
                own[LAST] = max(own[LAST], stream.times[edge]) if own[COUNT] else stream.times[edge]
            own[COUNT] += 1
            for column in range(stream.numbers.shape[1]):
                value = np.float64(stream.numbers[edge, column])
                if not np.isnan(value):
                    own[NUMBERS + 3 * column] += 1
                    own[NUMBERS + 3 * column + 1] += value
                    own[NUMBERS + 3 * column + 2] += value**2
            for step in range(STEPS if len(known.of_ends) else 0):
                for at in range(width):
                    passed = _passed_on(activity, known, stream.ends[edge, 1 - side], 1 - side, step, at)
                    known.of_ends[node, side, 1 + (2 + step) * width + at] += passed
        for column in range(stream.groups.shape[1]):
            activity.of_groups[stream.groups[edge, column]] += 1


@lean_kernel
def _tally(row: Floats, value: Floats) -> None:
    row[0] += 1
    for at in range(len(value)):
        row[1 + at] += value[at]


@lean_kernel
def add_labels(stream: Stream, known: Known, edges: Ints, values: Floats) -> None:
    width = values.shape[1]
    for place in range(len(edges)):
        edge, value = edges[place], values[place]
        source, target = known.of_ends[stream.ends[edge, 0], 0], known.of_ends[stream.ends[edge, 1], 1]
        for at in range(width):
            of_source = source[1 + width + at] / (source[0] + SHRINKAGE)
            source[1 + width + at] += value[at] - target[1 + width + at] / (target[0] + SHRINKAGE)
            target[1 + width + at] += value[at] - of_source
        for side in range(2):
            _tally(known.of_ends[stream.ends[edge, side], side], value)
            _tally(known.of_pairs[known.slots[stream.entries[edge, side]], side], value)
        for group in stream.groups[edge]:
            _tally(known.of_groups[group], value)


@lean_kernel
def spread(stream: Stream, activity: Activity, passed: Floats, sums: Floats, nodes: Ints) -> None:
    """Take one step of the walk at these nodes. Both arrays are nodes by sides by columns."""
    for node in nodes:
        for entry in range(stream.indptr[node], stream.indptr[node + 1]):
            prefetch(
                passed, stream.indices[min(entry + 2 * _AHEAD, len(stream.indices) - 1)] * 2 * passed.shape[2]
            )
            for side in range(2):
                for at in range(passed.shape[2]):
                    sums[node, side, at] += (
                        activity.of_pairs[entry, side] * passed[stream.indices[entry], 1 - side, at]
                    )


@lean_kernel
def _of_end(
    stream: Stream, activity: Activity, known: Known, edge: int, end: int, side: int, row: Floats
) -> int:
    own, labels = activity.of_ends[stream.ends[edge, end], side], known.of_ends[stream.ends[edge, end], side]
    width = known.of_groups.shape[1] - 1
    row[0], row[1], row[2] = own[COUNT], own[PEERS], own[PEERS] / max(own[COUNT], 1)
    row[3] = (activity.of_ends[stream.ends[edge, end], 0, MUTUAL] + 0.5) / (own[PEERS] + 1)
    row[4] = labels[0]
    for at in range((2 + STEPS) * width):
        row[5 + at] = labels[1 + at] / ((labels[0] if at < 2 * width else own[COUNT]) + SHRINKAGE)
    place = 5 + (2 + STEPS) * width
    for column in range(stream.numbers.shape[1]):
        count, total, squares = (
            own[NUMBERS + 3 * column],
            own[NUMBERS + 3 * column + 1],
            own[NUMBERS + 3 * column + 2],
        )
        value = stream.numbers[edge, column]
        row[place] = total / count if count else MISSING
        row[place + 1] = np.sqrt(max(squares / count - (total / count) ** 2, 0)) if count > 1 else MISSING
        row[place + 2] = value - total / count if count and not np.isnan(value) else MISSING
        place += 3
    if len(stream.times):
        is_known = own[COUNT] and np.isfinite(stream.times[edge] - own[LAST])
        row[place] = stream.times[edge] - own[FIRST] if is_known else MISSING
        row[place + 1] = stream.times[edge] - own[LAST] if is_known else MISSING
        place += 2
    return place


@lean_kernel
def _of_paths(stream: Stream, activity: Activity, known: Known, edge: int, row: Floats, found: Ints) -> None:
    """Each end's clustering; the common neighbours; and the mean labels on the four arcs and on whole paths."""
    width, (count, tried) = known.of_groups.shape[1] - 1, _common(stream, activity, edge, found)
    for end in range(2):
        node = stream.ends[edge, end]
        row[end] = activity.of_ends[node, 0, TRIANGLES] / max(np.float64(activity.n_met[node]), 1) ** 2
    row[2], row[3], row[4 : 4 + 5 * width] = count, count / max(tried, 1), 0
    for place in range(count):
        first, second = (
            known.of_pairs[known.slots[found[place, 0]]],
            known.of_pairs[known.slots[found[place, 1]]],
        )
        for at in range(width):
            for side in range(2):
                row[4 + side * width + at] += first[side, 1 + at] / max(first[side, 0], 1)
                row[4 + (2 + side) * width + at] += second[side, 1 + at] / max(second[side, 0], 1)
            both = (first[0, 1 + at] + first[1, 1 + at]) * (second[0, 1 + at] + second[1, 1 + at])
            row[4 + 4 * width + at] += both / max(
                (first[0, 0] + first[1, 0]) * (second[0, 0] + second[1, 0]), 1
            )
    for at in range(5 * width):
        row[4 + at] /= count + SHRINKAGE


@lean_kernel
def describe(
    stream: Stream, activity: Activity, known: Known, edges: Ints, rows: Floats, found: Ints
) -> None:
    """Fill a row for each edge, in the order of `EdgeInputs.topics`."""
    width = known.of_groups.shape[1] - 1
    for place in range(len(edges)):
        _ask_ahead(stream, activity, known, edges, place)
        edge, row, filled = edges[place], rows[place], 0
        for end in range(2):
            for side in range(2):
                filled += _of_end(stream, activity, known, edge, end, side, row[filled:])
        entry = stream.entries[edge, 0]
        for at in range(2 + stream.groups.shape[1]):
            if at < 2:
                row[filled], labels = activity.of_pairs[entry, at], known.of_pairs[known.slots[entry], at]
            else:
                group = stream.groups[edge, at - 2]
                row[filled], labels = activity.of_groups[group], known.of_groups[group]
            for column in range(width):
                row[filled + 1 + column] = labels[1 + column] / (labels[0] + SHRINKAGE)
            filled += 1 + width
        _of_paths(stream, activity, known, edge, row[filled:], found)


class Timeline(NamedTuple):
    """Edges and labels in the order in which they become known."""

    edges: Ints
    labelled: Ints
    values: Floats
    known_after: Floats  # A label counts for the edges that are later than this.
    reached: Ints  # how many edges and labels the tallies hold


@lean_kernel
def describe_from_the_past(
    stream: Stream, activity: Activity, known: Known, line: Timeline, edges: Ints, rows: Floats, found: Ints
) -> None:
    """The `edges` rise in time, and follow those of the last call."""
    start = 0
    while start < len(edges):
        now, stop = stream.times[edges[start]], start + 1
        while stop < len(edges) and stream.times[edges[stop]] == now:
            stop += 1
        at, label = line.reached[0], line.reached[1]
        while True:
            time = stream.times[line.edges[at]] if at < len(line.edges) else np.inf
            if label < len(line.labelled) and line.known_after[label] < min(time, now):
                add_labels(stream, known, line.labelled[label : label + 1], line.values[label : label + 1])
                label += 1
            elif time < now:
                last = at + 1
                until = min(now, line.known_after[label]) if label < len(line.labelled) else now
                while last < len(line.edges) and stream.times[line.edges[last]] < until:
                    last += 1
                add_edges(stream, activity, known, line.edges, at, last, found)
                at = last
            else:
                break
        line.reached[0], line.reached[1] = at, label
        describe(stream, activity, known, edges[start:stop], rows[start:stop], found)
        start = stop
