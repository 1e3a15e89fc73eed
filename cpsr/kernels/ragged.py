"""Lists of lists as two flat arrays: list `i` is `values[bounds[i]:bounds[i + 1]]`."""

from collections.abc import Sequence, Sized
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray


class Ragged(NamedTuple):
    """`n` lists: all their `values` in order, and `n + 1` `bounds` that rise from 0."""

    values: NDArray[Any]
    bounds: NDArray[np.int64]


def bounds_from_sizes(sizes: NDArray[Any]) -> NDArray[np.int64]:
    """The bounds of lists that have these sizes.

    >>> bounds_from_sizes(np.array([2, 0, 1])).tolist()
    [0, 2, 2, 3]
    """
    bounds = np.zeros(len(sizes) + 1, np.int64)
    np.add.accumulate(sizes, dtype=np.int64, out=bounds[1:])
    return bounds


def bounds_of(lists: Sequence[Sized]) -> NDArray[np.int64]:
    """The bounds that these lists have when they are joined.

    >>> bounds_of(["ab", "", "c"]).tolist()
    [0, 2, 2, 3]
    """
    return bounds_from_sizes(np.fromiter(map(len, lists), np.int64, len(lists)))


def owners(bounds: NDArray[np.int64]) -> NDArray[np.int64]:
    """For each value, the index of the list that holds it.

    >>> owners(np.array([0, 2, 2, 3])).tolist()
    [0, 0, 2]
    """
    return np.arange(len(bounds) - 1).repeat(bounds[1:] - bounds[:-1])


def code_points(strings: Sequence[str]) -> Ragged:
    """Each string as a list of its Unicode code points, the form in which kernels read text.

    >>> values, bounds = code_points(["ab", "é"])
    >>> values.tolist(), bounds.tolist()
    ([97, 98, 233], [0, 2, 3])
    """
    # UTF-32 without a stated byte order has a fast path; its first word is the byte order mark.
    encoded = "".join(strings).encode("utf-32", "surrogatepass")
    return Ragged(np.frombuffer(encoded, np.uint32, offset=4), bounds_of(strings))
