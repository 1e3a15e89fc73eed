"""Which candidates go on to the graph, and their final features."""

import numpy as np

from cpsr.kernels.compiler import Array, kernel
from cpsr.kernels.ragged import Ragged

# A candidate is kept if it has this probability, and this share of its group's.
_MIN_PROBABILITY, _MIN_SHARE = 0.025, 0.04
_MOST_KEPT = 10
_SURE = 0.88


def sure_nodes(probabilities: Array, bounds: Array) -> Array:
    """Which nodes have no rival and a high local probability. `bounds` has each group's nodes."""
    sizes = bounds[1:] - bounds[:-1]
    is_sure: Array = (sizes == 1).repeat(sizes) & (probabilities >= _SURE)
    return is_sure


@kernel
def likely_candidates(probabilities: Array, bounds: Array) -> Ragged:
    """For each group, the places of the candidates that become nodes, in ascending order.

    `probabilities` is [candidate] and `bounds` is [groups + 1]. A group always keeps its best
    candidate, and at most _MOST_KEPT.
    """
    kept = np.empty(len(probabilities), np.int64)
    kept_bounds = np.zeros(len(bounds), np.int64)
    end = 0
    for group in range(len(bounds) - 1):
        first, total, best = end, 0.0, 0.0
        for i in range(bounds[group], bounds[group + 1]):
            total, best = total + probabilities[i], max(best, probabilities[i])
        for i in range(bounds[group], bounds[group + 1]):
            kept[end] = i
            end += probabilities[i] >= min(max(_MIN_SHARE * total, _MIN_PROBABILITY), best)
        while end - first > _MOST_KEPT:
            worst = first
            for at in range(first, end):
                worst = at if probabilities[kept[at]] <= probabilities[kept[worst]] else worst
            end -= 1
            for at in range(worst, end):
                kept[at] = kept[at + 1]
        kept_bounds[group + 1] = end
    return Ragged(kept[:end], kept_bounds)


@kernel
def final_features(local: Array, kept: Array, probabilities: Array, support: Array) -> Array:
    """The matrix [node, FINAL_FEATURES], with its columns in that order.

    `local` is [candidate, LOCAL_FEATURES], and `support` is [node, SUPPORT]. `kept` [node] has each
    node's candidate, and `probabilities` [node] its local probability.
    """
    width = local.shape[1]
    rows = np.empty((len(kept), width + 2 + support.shape[1]), np.float32)
    for node, candidate in enumerate(kept):
        row, own, probability = rows[node], local[candidate], probabilities[node]
        for column in range(width):
            row[column] = own[column]
        row[width] = np.log(np.float32((probability + 1e-4) / (1 - probability + 1e-4)))
        row[width + 1] = probability
        for column in range(support.shape[1]):
            row[width + 2 + column] = support[node, column]
    return rows
