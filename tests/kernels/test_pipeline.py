"""What compiling a kernel in one piece relies on in Numba, and must leave as it was."""

import gc

import numba
import numpy as np
import pytest
from numba.core.codegen import JITCodeLibrary
from numba.core.errors import TypingError

from cpsr.kernels import cache
from cpsr.kernels.compiler import inline_kernel, kernel


@pytest.fixture(autouse=True)
def nothing_cached(monkeypatch):
    monkeypatch.setattr(cache.KernelCache, "load_overload", lambda *_: None)
    monkeypatch.setattr(cache.KernelCache, "save_overload", lambda *_: None)


@pytest.fixture
def emitted(monkeypatch):
    """The names of the functions for which machine code is emitted from now on."""
    numba.njit(lambda: 0)()  # Numba's own runtime
    names, finalize = [], JITCodeLibrary.finalize

    def noting(library):
        names.append(library.name)
        finalize(library)

    monkeypatch.setattr(JITCodeLibrary, "finalize", noting)
    return names


@inline_kernel
def _scaled(value, factor):
    return value * factor


@kernel
def _filled(size):
    return np.full(size, _scaled(size, 2) + _scaled(size, factor=3), np.int16)


@kernel
def _total(size):
    return _filled(size).sum()


@kernel
def _factorial(number):
    return number * _factorial(number - 1) if number else 1


def test_only_what_python_calls_becomes_machine_code(emitted):
    assert _total(2) == 20
    assert emitted == [_total.py_func.__qualname__]
    assert len(_scaled._callee.signatures) == 1, "a constant's value made a second version"
    assert _filled(2).tolist() == [10, 10]
    assert _scaled(2, 1.5) == 3
    assert len(emitted) == 3


def test_a_kernel_can_call_itself():
    assert _factorial(5) == 120


def test_an_inner_kernel_can_print_and_raise(capsys):
    @kernel
    def checked(values):
        print(values)
        if len(values) > 1:
            raise ValueError("too many", len(values))

    @kernel
    def outer(values):
        checked(values)

    outer(np.array([7]))
    assert capsys.readouterr().out == "[7]\n"
    with pytest.raises(ValueError, match="'too many', 2"):
        outer(np.array([7, 8]))


def test_other_numba_code_is_compiled_as_usual_even_after_a_failure(emitted):
    @kernel
    def wrong(values):
        return values.no_such_field

    with pytest.raises(TypingError):
        wrong(np.zeros(1))
    assert gc.isenabled()
    assert numba.cfunc("int64(int64)")(lambda number: number + 1).ctypes(1) == 2
    assert numba.njit(lambda size: _total(size) + np.full(size, 1, np.int16).sum())(2) == 22
