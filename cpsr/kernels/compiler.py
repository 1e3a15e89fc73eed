"""How kernels are compiled, and the few machine operations that Numba does not expose."""

import re
import sys
from collections.abc import Callable
from functools import cache, cached_property
from pathlib import Path
from typing import Any, TypeVar, cast

import numba
import xxhash
from llvmlite import ir
from numba.core import cgutils
from numba.core.registry import CPUDispatcher
from numba.core.types.misc import unliteral
from numba.extending import intrinsic
from numpy.typing import NDArray

from cpsr.kernels import cache as disk_cache
from cpsr.kernels.pipeline import KernelCompiler

Array = NDArray[Any]
Function = TypeVar("Function", bound=Callable[..., Any])

# No fastmath: sums keep their order, so that every CPU and batch gives the same bits.
_OPTIONS = {"nopython": True, "nogil": True, "error_model": "numpy", "no_cfunc_wrapper": True}


@cache
def source_digest(module: str) -> str:
    """A digest of a module's source and of each `from cpsr.<module> import`, followed through.

    A kernel's machine code holds that of the kernels it calls, so it is stale when any of them is.
    """
    source = Path(str(sys.modules[module].__file__)).read_text(encoding="utf-8")
    imported = re.findall(r"^from (cpsr\.[\w.]+) import", source, re.MULTILINE)
    return xxhash.xxh32_hexdigest("".join([source, *map(source_digest, imported)]).encode())


class _Callee(CPUDispatcher):  # type: ignore[misc]
    """A kernel as other kernels call it: with no wrapper for Python, and no machine code yet."""

    def get_call_template(self, arguments: Any, keywords: Any) -> Any:
        """Forget the values of constants, for each of which Numba would compile it again."""
        keywords = {name: unliteral(each) for name, each in keywords.items()}
        return super().get_call_template(tuple(map(unliteral, arguments)), keywords)


class Kernel(CPUDispatcher):  # type: ignore[misc]
    """A kernel as Python calls it. Its machine code holds all that it calls, and is cached."""

    def __init__(self, function: Callable[..., Any], **options: bool | str) -> None:
        digest = source_digest(function.__module__)
        # The machine code's symbols are made from this name, so two versions must not share it.
        function.__qualname__ += "_" + digest
        super().__init__(function, {}, _OPTIONS | options, KernelCompiler)
        self._cache = disk_cache.KernelCache(function, digest)

    @cached_property
    def _callee(self) -> _Callee:
        options = self.targetoptions | {"no_cpython_wrapper": True}
        return _Callee(self.py_func, {}, options, KernelCompiler)

    @property
    def _numba_type_(self) -> Any:
        """What Numba sees where a kernel names this one."""
        return self._type if self.is_compiling else self._callee._type


def _compile(function: Function, **options: bool | str) -> Function:
    return cast(Function, Kernel(function, **options))


def kernel(function: Function) -> Function:
    """Compile a function over plain arrays. It releases the GIL and is cached on disk."""
    return _compile(function, _nrt=True)


def inline_kernel(function: Function) -> Function:
    """Compile a kernel that allocates nothing, and so can skip reference counting."""
    return _compile(function, _nrt=False, forceinline=True)


def view_kernel(function: Function) -> Function:
    """Compile a kernel that returns a slice of an array. Numba inlines it in its callers."""
    return _compile(function, inline="always")


@intrinsic  # type: ignore[untyped-decorator]
def prefetch(_typing_context: Any, array: Any, index: Any) -> Any:
    """Start loading `array[index]` into the CPU's cache, so that scattered reads overlap.

    Only kernels can call it. `index` counts along the first axis. Nothing is read or changed, so an
    index out of bounds does no harm.
    """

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
