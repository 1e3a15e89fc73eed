"""Rows that live updates lay over a KB: added names, blocked links and added titles' bands."""

import numpy as np

from cpsr.kernels.compiler import Array, inline_kernel, view_kernel

# Sorted by key, then rank. A rank stands in for the entity's number, which depends on history.
ROW = np.dtype(
    [("key", "u8"), ("rank", "u8"), ("entity", "i4"), ("sources", "u2"), ("cases", "u2")]
)
NO_ROWS = np.empty(0, ROW)


@inline_kernel
def _count_below(rows: Array, key: np.uint64) -> int:
    """How many of the sorted ROWs [row] have a smaller key, by a binary search with no branch."""
    first, size = 0, len(rows)
    while size > 0:
        half = size // 2
        first += (size - half) * (rows[first + half].key < key)
        size = half
    return first


@view_kernel
def rows_under(rows: Array, key: np.uint64) -> Array:
    """The slice of the sorted ROWs [row] that have this key, in the order of their ranks."""
    first = end = _count_below(rows, key)
    if first < len(rows) and rows[first].key == key:
        end += _count_below(rows[first:], key + np.uint64(1))
    return rows[first:end]
