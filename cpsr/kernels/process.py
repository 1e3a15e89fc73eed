"""Process-wide settings for the commands that link until they are stopped.

Each saves several percent of their CPU time.
"""

import ctypes
import gc
import platform

_M_TRIM_THRESHOLD, _M_MMAP_THRESHOLD = -1, -3


def tune_process() -> None:
    # The compiler's many objects, and each batch's records, would be walked again and again.
    gc.freeze()
    gc.set_threshold(50_000)
    if platform.libc_ver()[0] == "glibc":
        # By default each batch's buffers go back to the kernel, which zeroes them for the next.
        mallopt = ctypes.CDLL(None).mallopt
        mallopt(_M_MMAP_THRESHOLD, 32 << 20)
        mallopt(_M_TRIM_THRESHOLD, 128 << 20)
