"""How a kernel and all that it calls become machine code, in one piece.

Numba optimises each function and emits its machine code, and then does both again inside every
caller, at every depth. Here a function that only kernels call stays as LLVM's intermediate code.
The kernel that Python calls gathers those pieces, and is optimised and emitted once.

This reaches below Numba's documented interface, so `tests/kernels/test_pipeline.py` checks each
thing that it relies on. Other Numba code in the process is compiled as usual.
"""

from collections.abc import Callable
from typing import Any

from llvmlite.binding import Linkage
from numba.core.codegen import JITCodeLibrary
from numba.core.compiler import Compiler

from cpsr.kernels.process import paused_garbage_collection


class _Piece(JITCodeLibrary):  # type: ignore[misc]
    """The code of one function, which is left unfinished unless it has a wrapper for Python."""

    _has_wrapper = False
    _environment: tuple[str, Any] | None = None

    def add_ir_module(self, module: Any) -> None:
        self._has_wrapper |= module.name == "wrapper"
        if module.name != "cfunc_wrapper":  # only C would call it
            super().add_ir_module(module)

    def add_linking_library(self, library: Any) -> None:
        self._linking_libraries.append(library)

    def get_pointer_to_function(self, name: str) -> Any:
        return super().get_pointer_to_function(name) if self._has_wrapper else 0

    @property
    def codegen(self) -> Any:
        return self._codegen if self._has_wrapper else self

    def set_env(self, name: str, environment: Any) -> None:
        """Keep the function's Python objects until there is machine code to point to them."""
        self._environment = name, environment

    def finalize(self) -> None:
        """Gather the pieces that this one calls, optimise the whole, and emit its machine code."""
        callees = self._callees({})
        pieces = [each for each in callees if isinstance(each, _Piece) and not each._finalized]
        self._linking_libraries = [each for each in callees if each not in pieces]
        for piece in pieces:
            module = piece._final_module.clone()
            _change_linkage(module, Linkage.external, Linkage.weak_odr)  # two may share a helper
            self._final_module.link_in(module)
        # LLVM drops an internal function once it is inlined, and drops its unused arguments.
        _change_linkage(self._final_module, Linkage.weak_odr, Linkage.internal)
        super().finalize()
        for piece in (self, *pieces):
            if piece._environment:
                self._codegen.set_env(*piece._environment)

    def _callees(self, found: dict[Any, None]) -> dict[Any, None]:
        """Add to `found` the libraries that this one calls, directly or not."""
        for callee in self._linking_libraries:
            if callee not in found:
                found[callee] = None
                if isinstance(callee, _Piece):
                    callee._callees(found)
        return found


def _change_linkage(module: Any, old: Linkage, new: Linkage) -> None:
    for function in module.functions:
        if function.linkage == old and not function.is_declaration:
            function.linkage = new


class KernelCompiler(Compiler):  # type: ignore[misc]
    """Numba's own passes, with each function that they meet, NumPy's too, built as a piece."""

    def compile_extra(self, function: Callable[..., Any]) -> Any:
        """Compile `function`. The caller holds Numba's compiler lock."""
        codegen = self.state.targetctx.codegen()
        usual, codegen._library_class = codegen._library_class, _Piece
        try:
            with paused_garbage_collection():
                return super().compile_extra(function)
        finally:
            codegen._library_class = usual
