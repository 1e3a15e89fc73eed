"""The thesis's three measures of relatedness (its equations 2.2 to 2.4), as edge weights.

Each takes EDGE rows, each node's number of in-links, and the number of pages in the KB.
"""

from collections.abc import Callable

import numpy as np

from cpsr.kernels.compiler import Array


def jaccard(edges: Array, counts: Array, pages: int) -> Array:
    """The share of the pages that link to either entity that link to both."""
    return np.ascontiguousarray(edges["jaccard"])


def wlm(edges: Array, counts: Array, pages: int) -> Array:
    """The Wikipedia link-based measure. A pair that is rarer than chance gets 0, and so no edge."""
    shared, fewer, more = _sizes(edges, counts)
    distance = np.log(more / shared) / np.log(np.maximum(pages, fewer + 1) / fewer)
    return _rounded(np.maximum(1 - distance, 0))


def pmi(edges: Array, counts: Array, pages: int) -> Array:
    """How many times more often than by chance the two are linked from one page."""
    shared, fewer, more = _sizes(edges, counts)
    return _rounded(shared * pages / (fewer * more))


def _sizes(edges: Array, counts: Array) -> tuple[Array, Array, Array]:
    """An entity in two groups shares all with itself, and at least one page."""
    one, other = (np.maximum(counts[edges[end]], 1) for end in ("one", "other"))
    shared = np.where(edges["jaccard"] == 1, one, edges["shared"])
    return shared, np.minimum(one, other), np.maximum(one, other)


def _rounded(weights: Array) -> Array:
    """To a binary fraction: sums are then exact, and a CPU's last bit of a logarithm is lost."""
    rounded: Array = np.rint(weights * 2**20) / 2**20
    return rounded


MEASURES: dict[str, Callable[[Array, Array, int], Array]] = {
    "jaccard": jaccard,
    "wlm": wlm,
    "pmi": pmi,
}
