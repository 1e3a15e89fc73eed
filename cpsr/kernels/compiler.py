"""How kernels are compiled, and the few machine operations that Numba does not expose."""

import re
import sys
from collections.abc import Callable
from functools import cache
from pathlib import Path
from typing import Any, TypeVar, cast

import numba
import xxhash
from llvmlite import ir
from numba.core import cgutils
from numba.extending import intrinsic
from numpy.typing import NDArray

Array = NDArray[Any]
Function = TypeVar("Function", bound=Callable[..., Any])


@cache
def source_digest(module: str) -> str:
    """A digest of a module's source, and of all that it imports from this package."""
    source = Path(str(sys.modules[module].__file__)).read_text(encoding="utf-8")
    imported = re.findall(r"^from (cpsr\.[\w.]+) import", source, re.MULTILINE)
    return xxhash.xxh32_hexdigest("".join([source, *map(source_digest, imported)]).encode())


def _compile(function: Function, **options: bool | str) -> Function:
    # Numba checks only a kernel's own file before it reuses cached code, though that code holds
    # its callees. The cache is keyed by this name, so the digest closes the gap.
    function.__qualname__ += "_" + source_digest(function.__module__)
    # No fastmath: sums keep their order, so that every CPU and batch gives the same bits.
    compiler = numba.njit(cache=True, nogil=True, error_model="numpy", **options)
    return cast(Function, compiler(function))


def kernel(function: Function) -> Function:
    """Compile a function over plain arrays. It releases the GIL and is cached on disk."""
    return _compile(function, _nrt=True)


def inline_kernel(function: Function) -> Function:
    """Compile a kernel that allocates nothing, and so can skip reference counting."""
    return _compile(function, _nrt=False, forceinline=True)


def view_kernel(function: Function) -> Function:
    """Compile a kernel that returns part of an array, which Numba must paste into its callers."""
    return _compile(function, inline="always")


@intrinsic  # type: ignore[untyped-decorator]
def prefetch(_typing_context: Any, array: Any, index: Any) -> Any:
    """Start loading `array[index]`, so that reads scattered over the KB overlap."""

    def generate(context: Any, builder: Any, _signature: Any, arguments: Any) -> None:
        fields = context.make_array(array)(context, builder, arguments[0])
        position = context.cast(builder, arguments[1], index, numba.intp)
        offset = builder.mul(position, builder.extract_value(fields.strides, 0))
        address = cgutils.pointer_add(builder, fields.data, offset, cgutils.voidptr_t)
        word = cgutils.int32_t
        signature = ir.FunctionType(ir.VoidType(), [cgutils.voidptr_t, word, word, word])
        function = cgutils.get_or_insert_function(builder.module, signature, "llvm.prefetch.p0")
        for_reading, keep_close, as_data = word(0), word(3), word(1)
        builder.call(function, [address, for_reading, keep_close, as_data])

    return numba.void(array, index), generate
