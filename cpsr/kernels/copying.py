"""Copying bytes in a kernel. Numba's slice assignment is slow to run, and slower to compile."""

from typing import Any

import numba
from numba.core import cgutils
from numba.extending import intrinsic

from cpsr.kernels.compiler import Array, inline_kernel


@intrinsic  # type: ignore[untyped-decorator]
def _move(_typing_context: Any, out: Any, at: Any, source: Any, start: Any, size: Any) -> Any:
    def generate(context: Any, builder: Any, signature: Any, arguments: Any) -> None:
        def address(place: int) -> Any:
            array = context.make_array(signature.args[place])(context, builder, arguments[place])
            return builder.gep(array.data, [arguments[place + 1]])

        cgutils.raw_memmove(builder, address(0), address(2), arguments[4], 1)

    are_bytes = all(each.layout == "C" and each.dtype == numba.uint8 for each in (out, source))
    signature = numba.void(out, numba.intp, source, numba.intp, numba.intp)
    return (signature, generate) if are_bytes else None


@inline_kernel
def copy_bytes(source: Array, start: int, end: int, out: Array, at: int) -> int:
    """Copy `source[start:end]` to `out[at:]`, both [byte], and return where it ends there."""
    _move(out, at, source, start, end - start)
    return at + end - start
