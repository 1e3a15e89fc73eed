"""A network with one hidden layer, and the probabilities that its scores give a group."""

from typing import NamedTuple

import numpy as np

from cpsr.kernels import Array, kernel

HIDDEN_UNITS = 32


class Network(NamedTuple):
    """score = relu(features · hidden) · output. The feature `one` stands in for biases."""

    hidden: Array  # float32 [feature, unit]
    output: Array  # float32 [unit]


@kernel
def run(network: Network, features: Array) -> Array:
    """A score for each row. Not a BLAS product, whose bits depend on the rows beside it."""
    scores = np.empty(len(features), np.float32)
    units = np.empty(HIDDEN_UNITS, np.float32)
    for i, row in enumerate(features):
        units[:] = 0
        for feature, value in enumerate(row):
            for unit in range(HIDDEN_UNITS):
                units[unit] += value * network.hidden[feature, unit]
        score = np.float32(0)
        for unit in range(HIDDEN_UNITS):
            score += max(units[unit], np.float32(0)) * network.output[unit]
        scores[i] = score
    return scores


@kernel
def probabilities(scores: Array, bounds: Array) -> Array:
    """A softmax over each list of scores and one more choice, "none of them", whose score is 0."""
    result = np.empty(len(scores))
    for group in range(len(bounds) - 1):
        own = range(bounds[group], bounds[group + 1])
        highest = np.float32(0)
        for i in own:
            highest = max(highest, scores[i])
        total = np.float64(np.exp(-highest))
        for i in own:
            result[i] = np.exp(max(scores[i] - highest, np.float32(-60)))
            total += result[i]
        for i in own:
            result[i] /= total
    return result
