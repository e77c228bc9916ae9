"""One step of the walk beside the machine's limit."""

import harness

from concurrent.futures import ThreadPoolExecutor

import numba
import numpy as np
from numba.core import cgutils
from numba.extending import intrinsic

import suffuse
from suffuse.engine.arrays import aligned_empty
from suffuse.engine.compiling import emit_prefetch
from suffuse.engine.threads import thread_count


@intrinsic(prefer_literal=True)
def prefetch(typing, address, locality):
    def generate(context, builder, signature, args):
        emit_prefetch(builder, builder.inttoptr(args[0], cgutils.voidptr_t), locality.literal_value)

    return numba.void(numba.uint64, locality), generate


def line_reader(locality):
    @numba.njit(nogil=True)
    def touch_lines(table, lines, ahead):
        total, base = 0, table.ctypes.data
        for at in range(len(lines) - ahead):
            prefetch(base + np.uint64(64) * np.uint64(lines[np.uint64(at + ahead)]), locality)
            total += table[lines[np.uint64(at)], 0]
        return total

    return touch_lines


def on_threads(work, array):
    with ThreadPoolExecutor(thread_count()) as pool:
        return harness.timed(lambda: sum(pool.map(work, np.array_split(array, thread_count()))), 7)


def random_line_rate(n_lines, count):
    """Bytes a second, at the best of several prefetch settings, from a table the size of the walk's block."""
    table, best = aligned_empty(n_lines, 16, np.int32), np.inf
    table[:] = 1
    lines = np.random.default_rng(0).integers(n_lines, size=count, dtype=np.uint32)
    for reader in map(line_reader, (1, 2, 3)):
        for ahead in (16, 32, 64, 128):
            seconds, touched = on_threads(
                lambda own, read=reader, ahead=ahead: read(table, own, ahead), lines
            )
            assert touched == count - ahead * thread_count()
            best = min(best, seconds)
    return 64 * count / best


def streaming_rate():
    values = np.ones(2**27, np.int64)
    seconds, total = on_threads(numba.njit(nogil=True)(lambda own: own.sum()), values)
    assert total == len(values)
    return values.nbytes / seconds


def timed_step(operator, values, **options):
    source, target = operator.block_of(values), operator.zeros(values.shape[1])
    return harness.timed(lambda: operator.step(source, target, **options), 15)[0], target


def random_state(n_nodes):
    return np.random.default_rng(0).random((n_nodes, 16), np.float32)


def limit():
    matrix = harness.planted()[0]
    operator, values = suffuse.Graph.from_scipy(matrix).operator, random_state(matrix.shape[0])
    rates = random_line_rate(operator.n_nodes, operator.n_entries), streaming_rate()
    harness.table(["Random lines, GB/s", "Streaming, GB/s"], [(rates[0] / 1e9, rates[1] / 1e9)])

    def rows():
        # The random lines' time includes reading their indices. A node adds its pointer, scale and new row.
        for name, moments, node_bytes in (
            ("plain", False, 16 + 64),
            ("with AdaDIF's moments", True, 24 + 128),
        ):
            seconds, found = timed_step(operator, values, moments=moments)
            np.testing.assert_allclose(found, matrix @ values * operator.scale[:, None], rtol=1e-5)
            least = 64 * operator.n_entries / rates[0] + node_bytes * operator.n_nodes / rates[1]
            yield name, 1e3 * seconds, 1e3 * least, f"{least / seconds:.0%}"

    harness.table(["Step", "ms", "Limit, ms", "Share of the limit"], rows())


if __name__ == "__main__":
    harness.main(limit)
