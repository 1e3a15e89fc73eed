"""Sums of 64 lanes that stay in one vector value. As loops, the compiler keeps them in memory."""

from typing import Any

import numba
from llvmlite import ir
from numba.core import cgutils
from numba.extending import intrinsic

from cpsr.kernels.compiler import Array, inline_kernel

LANES = 64
_MOST_IN_A_BYTE = 255


@intrinsic  # type: ignore[untyped-decorator]
def add_rows(_typing_context: Any, matrix: Any, rows: Any, total: Any) -> Any:
    """Add the `rows` [n] of an int8 `matrix` [row, LANES] to the int32 `total` [LANES].

    Only kernels can call it. `rows` is uint32, and all three arrays must be contiguous.
    """

    def generate(context: Any, builder: Any, signature: Any, arguments: Any) -> None:
        source, places, target = (
            context.make_array(kind)(context, builder, value)
            for kind, value in zip(signature.args, arguments, strict=True)
        )
        small, large = (ir.VectorType(ir.IntType(width), LANES) for width in (8, 32))
        address = builder.bitcast(target.data, large.as_pointer())
        running = cgutils.alloca_once_value(builder, builder.load(address, align=4))
        with cgutils.for_range(builder, places.nitems) as loop:
            place = builder.zext(
                builder.load(builder.gep(places.data, [loop.index])), cgutils.intp_t
            )
            row = builder.gep(builder.bitcast(source.data, small.as_pointer()), [place])
            widened = builder.sext(builder.load(row, align=1), large)
            builder.store(builder.add(builder.load(running), widened), running)
        builder.store(builder.load(running), address, align=4)

    fits = (matrix.dtype, rows.dtype, total.dtype) == (numba.int8, numba.uint32, numba.int32)
    is_packed = matrix.layout == rows.layout == total.layout == "C"
    return (numba.void(matrix, rows, total), generate) if fits and is_packed else None


@inline_kernel
def count_bits(words: Array, counts: Array) -> None:
    """Add to `counts[i]` how many of the uint64 `words` [word] have bit `i` set.

    `counts` is uint32 [LANES] or longer. Both arrays must be contiguous.
    """
    for start in range(0, len(words), _MOST_IN_A_BYTE):
        _count_in_bytes(words[start : start + _MOST_IN_A_BYTE], counts)


@intrinsic  # type: ignore[untyped-decorator]
def _count_in_bytes(_typing_context: Any, words: Any, counts: Any) -> Any:
    def generate(context: Any, builder: Any, _signature: Any, arguments: Any) -> None:
        source = context.make_array(words)(context, builder, arguments[0])
        target = context.make_array(counts)(context, builder, arguments[1])
        bits, small, large = (ir.VectorType(ir.IntType(width), LANES) for width in (1, 8, 32))
        total = cgutils.alloca_once_value(builder, ir.Constant(small, None))
        with cgutils.for_range(builder, source.nitems) as loop:
            word = builder.bitcast(builder.load(builder.gep(source.data, [loop.index])), bits)
            builder.store(builder.add(builder.load(total), builder.zext(word, small)), total)
        address = builder.bitcast(target.data, large.as_pointer())
        added = builder.add(
            builder.load(address, align=4), builder.zext(builder.load(total), large)
        )
        builder.store(added, address, align=4)

    fits = (words.dtype, counts.dtype) == (numba.uint64, numba.uint32)
    is_packed = words.layout == counts.layout == "C"
    return (numba.void(words, counts), generate) if fits and is_packed else None
