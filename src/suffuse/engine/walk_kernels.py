"""The inner loops of the block walk.

A node's row of a block is a run of vectors whose length is fixed when the kernel compiles, so the sum
over its neighbours stays in registers. LLVM fits the vectors to whichever CPU it finds.
The intrinsics live beside their kernels because Numba's cache ignores edits in other files.
"""

import operator
from collections.abc import Callable
from functools import cache
from typing import Any, NamedTuple

import numpy as np
from llvmlite import ir
from numba import types
from numba.core import cgutils
from numba.extending import intrinsic, models, overload, register_model

from suffuse.engine.arrays import CACHE_LINE, Floats, Ints
from suffuse.engine.compiling import emit_prefetch, kernel

LOOKAHEAD = 32  # cache lines in flight
RUN = 128  # neighbours summed in the block's own precision; longer rows add their runs in float64
_I32, _I64 = ir.IntType(32), ir.IntType(64)


class Lanes(types.Type):
    """`count` floats, as an array of short vectors. One long vector would do only for powers of two."""

    def __init__(self, dtype: Any, count: int) -> None:
        self.dtype, self.count = dtype, count
        super().__init__(f"Lanes({dtype}, {count})")

    @property
    def piece(self) -> Any:
        return ir.VectorType(
            ir.FloatType() if self.dtype.bitwidth == 32 else ir.DoubleType(), min(self.count, 8)
        )

    @property
    def llvm(self) -> Any:
        return ir.ArrayType(self.piece, self.count // self.piece.count)


@register_model(Lanes)
class _LanesModel(models.PrimitiveModel):
    def __init__(self, manager: Any, lanes: Lanes) -> None:
        super().__init__(manager, lanes, lanes.llvm)


def _element(context: Any, builder: Any, array_type: Any, array: Any, offset: Any) -> Any:
    return builder.gep(context.make_array(array_type)(context, builder, array).data, [offset])


def _addresses(builder: Any, pointer: Any, lanes: Lanes) -> list[Any]:
    starts = range(0, lanes.count, lanes.piece.count)
    return [
        builder.bitcast(builder.gep(pointer, [_I64(start)]), lanes.piece.as_pointer()) for start in starts
    ]


def _resized(builder: Any, value: Any, source: Lanes, target: Lanes) -> list[Any]:
    pieces = cgutils.unpack_tuple(builder, value)
    if source.dtype == target.dtype:
        return pieces
    convert = builder.fpext if target.dtype == types.float64 else builder.fptrunc
    return [convert(piece, target.piece) for piece in pieces]


def _repeat(builder: Any, value: Any, lanes: Lanes) -> Any:
    single = builder.insert_element(ir.Constant(lanes.piece, None), value, _I32(0))
    return builder.shuffle_vector(single, single, ir.Constant(ir.VectorType(_I32, lanes.piece.count), None))


@intrinsic(prefer_literal=True)
def load(typing: Any, array: Any, offset: Any, count: Any) -> Any:
    """The `count` values of a contiguous array from a flat offset on."""
    lanes = Lanes(array.dtype, count.literal_value)

    def generate(context: Any, builder: Any, signature: Any, args: Any) -> Any:
        addresses = _addresses(builder, _element(context, builder, array, *args[:2]), lanes)
        return cgutils.pack_array(builder, [builder.load(address, align=4) for address in addresses])

    return lanes(array, types.int64, count), generate


@intrinsic(prefer_literal=True)
def blank(typing: Any, like: Any, count: Any) -> Any:
    lanes = Lanes(like.dtype, count.literal_value)
    return lanes(like, count), lambda *_: ir.Constant(lanes.llvm, None)


@intrinsic
def store(typing: Any, array: Any, offset: Any, value: Any) -> Any:
    lanes = Lanes(array.dtype, value.count)

    def generate(context: Any, builder: Any, signature: Any, args: Any) -> None:
        addresses = _addresses(builder, _element(context, builder, array, *args[:2]), lanes)
        for piece, address in zip(_resized(builder, args[2], value, lanes), addresses, strict=True):
            builder.store(piece, address, align=4)

    return types.void(array, types.int64, value), generate


@intrinsic
def cast(typing: Any, value: Any, like: Any) -> Any:
    """Lanes in the precision of the array `like`."""
    lanes = Lanes(like.dtype, value.count)

    def generate(context: Any, builder: Any, signature: Any, args: Any) -> Any:
        return cgutils.pack_array(builder, _resized(builder, args[0], value, lanes))

    return lanes(value, like), generate


def _define(symbol: Callable[[Any, Any], Any], instruction: str) -> None:
    """Give lanes an arithmetic operator, whose right side may be a scalar."""

    @intrinsic
    def apply(typing: Any, left: Any, right: Any) -> Any:
        scalar = not isinstance(right, Lanes)

        def generate(context: Any, builder: Any, signature: Any, args: Any) -> Any:
            lefts = cgutils.unpack_tuple(builder, args[0])
            rights = (
                [_repeat(builder, args[1], left)] * len(lefts)
                if scalar
                else cgutils.unpack_tuple(builder, args[1])
            )
            return cgutils.pack_array(builder, list(map(getattr(builder, instruction), lefts, rights)))

        return left(left, left.dtype if scalar else left), generate

    @overload(symbol, strict=False)
    def choose(left: Any, right: Any) -> Any:
        return (lambda left, right: apply(left, right)) if isinstance(left, Lanes) else None


_define(operator.add, "fadd")
_define(operator.mul, "fmul")


@intrinsic
def sum_neighbours(
    typing: Any, indices: Any, weights: Any, start: Any, stop: Any, block: Any, column: Any, lanes: Any
) -> Any:
    """`lanes` plus weights[e] * block[indices[e], column:], for e in start..stop in that order."""

    def generate(context: Any, builder: Any, signature: Any, args: Any) -> Any:
        edges = context.make_array(indices)(context, builder, args[0])
        source = context.make_array(block)(context, builder, args[4])
        width = builder.extract_value(source.shape, 1)
        tile = builder.gep(source.data, [args[5]])

        def row_of(edge: Any) -> Any:
            node = builder.zext(builder.load(builder.gep(edges.data, [edge])), _I64)
            return builder.gep(tile, [builder.mul(node, width)])

        lines = range(0, lanes.count, CACHE_LINE * 8 // block.dtype.bitwidth)
        # Stopping at L2 allows more misses at once; wide rows want L1.
        locality = 2 if len(lines) == 1 else 3
        last = builder.sub(edges.nitems, _I64(1))
        totals = [cgutils.alloca_once(builder, lanes.piece) for _ in range(lanes.llvm.count)]
        for total, initial in zip(totals, cgutils.unpack_tuple(builder, args[6]), strict=True):
            builder.store(initial, total)
        with cgutils.for_range_slice(builder, args[2], args[3], _I64(1)) as (edge, _):
            ahead = builder.add(edge, _I64(max(12, LOOKAHEAD // len(lines))))
            coming = row_of(builder.select(builder.icmp_signed("<", ahead, last), ahead, last))
            for offset in lines:
                emit_prefetch(builder, builder.gep(coming, [_I64(offset)]), locality)
            values = [builder.load(address, align=4) for address in _addresses(builder, row_of(edge), lanes)]
            if weights != types.none:
                weight = _repeat(
                    builder, builder.load(_element(context, builder, weights, args[1], edge)), lanes
                )
                values = [builder.fmul(value, weight) for value in values]
            for total, value in zip(totals, values, strict=True):
                builder.store(builder.fadd(builder.load(total), value), total)
        return cgutils.pack_array(builder, [builder.load(total) for total in totals])

    return lanes(indices, weights, types.int64, types.int64, block, types.int64, lanes), generate


class Kernels(NamedTuple):
    step: Any
    accumulate: Any


@cache
def kernels_for(lanes: int, fused: bool = False) -> Kernels:
    """The kernels for tiles of `lanes` columns. Each handles chunks first..stop of the rows in `cuts`.

    Only a `fused` step has recurrences, totals and dot products. Most jobs need none, and it compiles twice as long.
    """

    def step(
        indptr: Ints,
        indices: Ints,
        weights: Floats | None,
        scale: Floats,
        degrees: Floats,
        source: Floats,
        target: Floats,
        gain: float,
        keep: float,
        recall: float,
        total: Floats,
        share: float,
        sums: Floats,
        cuts: Ints,
        column: int,
        first: int,
        stop: int,
    ) -> None:
        width, zero = source.shape[1], blank(source, lanes)
        for chunk in range(first, stop):
            for row in range(cuts[chunk], cuts[chunk + 1]):
                start, end, here = indptr[row], indptr[row + 1], row * width + column
                new = sum_neighbours(indices, weights, start, min(end, start + RUN), source, column, zero)
                if end - start > RUN:
                    wide = cast(new, sums)
                    for run in range(start + RUN, end, RUN):
                        part = sum_neighbours(
                            indices, weights, run, min(end, run + RUN), source, column, zero
                        )
                        wide = wide + cast(part, sums)
                    new = cast(wide, source)
                new = new * (gain * scale[row])
                if not fused:
                    store(target, here, new)
                    continue
                if keep != 0:
                    new = new + load(source, here, lanes) * keep
                if recall != 0:
                    new = new + load(target, here, lanes) * recall
                store(target, here, new)
                if share != 0:
                    store(total, here, load(total, here, lanes) + new * share)
                if len(sums):
                    mass = cast(new, sums) * degrees[row]
                    slot = 2 * chunk * width + column
                    store(sums, slot, load(sums, slot, lanes) + mass * cast(load(source, here, lanes), sums))
                    store(sums, slot + width, load(sums, slot + width, lanes) + mass * cast(new, sums))

    def accumulate(
        degrees: Floats,
        total: Floats,
        block: Floats,
        shares: Floats,
        keep: Floats,
        sums: Floats,
        cuts: Ints,
        column: int,
        first: int,
        stop: int,
    ) -> None:
        width = total.shape[1]
        for chunk in range(first, stop):
            for row in range(cuts[chunk], cuts[chunk + 1]):
                here, slot = row * width + column, 2 * chunk * width + column
                new = load(total, here, lanes) * load(keep, column, lanes)
                new = new + load(block, here, lanes) * load(shares, column, lanes)
                store(total, here, new)
                if len(sums):
                    wide = cast(new, sums)
                    store(sums, slot, load(sums, slot, lanes) + wide * degrees[row] * wide)

    # Numba names a cache file after its function, and processes that share one can race.
    functions: tuple[Any, ...] = (step, accumulate)
    for function in functions:
        function.__qualname__ = f"{function.__name__}_{lanes}" + "_fused" * fused
    return Kernels(*map(kernel, functions))


@kernel
def spread_rows(table: Floats, slots: Ints, block: Floats, first: int, stop: int) -> None:
    for row in range(first, stop):
        for column in range(block.shape[1]):
            block[row, column] = table[slots[row], column]


@kernel
def restore_mass(
    block: Floats,
    levels: Floats,
    slots: Ints,
    noise: float,
    signed: bool,
    degrees: Floats,
    scores: Floats,
    first: int,
    stop: int,
) -> None:
    """scores = degrees * (block + levels), or zero where that sum is within the noise of the level."""
    for row in range(first, stop):
        for column in range(scores.shape[1]):
            level = levels[slots[row], column]
            density = np.float64(block[row, column]) + level
            scores[row, column] = (
                density * degrees[row] if (abs(density) if signed else density) > noise * level else 0.0
            )
