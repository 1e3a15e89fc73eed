"""The cores that this process may use, and the memory settings of the commands."""

import ctypes
import gc
import os
import platform
import sys
from collections.abc import Iterator
from contextlib import contextmanager
from typing import Final

_M_TRIM_THRESHOLD, _M_MMAP_THRESHOLD = -1, -3
_BYTES_BETWEEN_COLLECTIONS = 64 << 20
# A fork starts with all that is imported and loaded, which saves seconds. Only on Linux is it safe.
START_METHOD: Final = "fork" if sys.platform == "linux" else "spawn"


def cores() -> int:
    """How many cores this process may run on."""
    return len(os.sched_getaffinity(0)) if sys.platform == "linux" else os.cpu_count() or 1


def tune_process() -> None:
    """Collect garbage less often, and reuse freed buffers. Each saves several percent of CPU time.

    Python collects after a number of new objects, however large they are. So code that runs after
    this must put no input into a reference cycle, as an exception that is kept with its traceback
    does. Where a library makes such cycles, use a PacedCollector.
    """
    # The compiler's many objects, and each batch's records, would be walked again and again.
    gc.freeze()
    gc.set_threshold(50_000)
    if platform.libc_ver()[0] == "glibc":
        # By default each batch's buffers go back to the kernel, which zeroes them for the next.
        mallopt = ctypes.CDLL(None).mallopt
        mallopt(_M_MMAP_THRESHOLD, 32 << 20)
        mallopt(_M_TRIM_THRESHOLD, 128 << 20)


@contextmanager
def paused_garbage_collection() -> Iterator[None]:
    """For making many objects that all stay, which each collection would only walk again."""
    was_enabled = gc.isenabled()
    gc.disable()
    try:
        yield
    finally:
        if was_enabled:
            gc.enable()


def release_memory() -> None:
    """Free reference cycles, and return to the system what large inputs have left on the heap."""
    gc.collect()
    if platform.libc_ver()[0] == "glibc":
        ctypes.CDLL(None).malloc_trim(0)


class PacedCollector:
    """Collects garbage after every 64 MiB of input, which bounds what reference cycles can hold.

    A collection is cheap after `tune_process`, since it skips all that existed by then.
    """

    def __init__(self) -> None:
        self._bytes = 0

    def count(self, size: int) -> None:
        """Note `size` more bytes of input, and collect if it is time."""
        self._bytes += size
        if self._bytes >= _BYTES_BETWEEN_COLLECTIONS:
            self._bytes = 0
            gc.collect()
