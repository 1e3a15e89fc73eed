"""Comparing the values of each group's candidates."""

from typing import NamedTuple

import numpy as np

from cpsr.kernels.compiler import Array, kernel
from cpsr.kernels.ragged import owners


def shares(weights: Array, bounds: Array, rest: float = 0) -> Array:
    """Each weight as a share of its list's total plus `rest`; even shares where that is zero.

    >>> shares(np.array([3, 1, 0, 0]), np.array([0, 2, 4])).tolist()
    [0.75, 0.25, 0.5, 0.5]
    """
    lists = owners(bounds)
    weights = weights + (np.bincount(lists, weights) + rest == 0)[lists]
    found: Array = weights / (np.bincount(lists, weights) + rest)[lists]
    return found


class TopTwo(NamedTuple):
    """For each list: the place of its first highest value (or -1), that value, and the next."""

    places: Array
    highest: Array
    second: Array


@kernel
def top_two(values: Array, bounds: Array) -> TopTwo:
    """The two highest of each list of `values` [value], where `bounds` is [lists + 1].

    No value may be negative. Where a list has fewer than two, the missing ones count as 0.
    """
    count = len(bounds) - 1
    places, highest, second = np.full(count, -1), np.zeros(count), np.zeros(count)
    for i in range(count):
        for place in range(bounds[i], bounds[i + 1]):
            second[i] = max(second[i], min(values[place], highest[i]))
            if places[i] < 0 or values[place] > highest[i]:
                places[i], highest[i] = place, values[place]
    return TopTwo(places, highest, second)
