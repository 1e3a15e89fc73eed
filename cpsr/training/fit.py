"""Fitting one network by Adam, to the log loss of each group's softmax."""

from typing import NamedTuple

import numpy as np
from threadpoolctl import threadpool_limits

from cpsr.kernels.compiler import Array
from cpsr.kernels.ragged import bounds_from_sizes, owners
from cpsr.scoring.network import HIDDEN_UNITS, Network, probabilities

_GROUPS_A_STEP = 256
_EPOCHS = 5
_MIN_STEPS = 1500
_LEARNING_RATE = 0.01
_WEIGHT_DECAY = 0.15


class Examples(NamedTuple):
    """What one network is fitted on: groups of candidates, and which of them are gold."""

    features: Array  # a row a candidate
    bounds: Array  # of each group's rows
    right: Array  # for each row, how many of its group's mentions have it as gold
    mentions: Array  # for each group
    weights: Array  # for each group, how much each of its mentions counts


# On matrices this small, threads only spin, and their number would change the weights.
@threadpool_limits.wrap(1)  # type: ignore[untyped-decorator]
def fit(examples: Examples, random: np.random.Generator) -> Network:
    """Fit a network to the examples. The same examples and random state give the same weights."""
    features = examples.features
    sizes = np.diff(examples.bounds)
    groups = np.flatnonzero(sizes)
    sample = features[:: max(len(features) // 200_000, 1)].astype(np.float64)
    mean, spread = sample.mean(axis=0), sample.std(axis=0)
    # A feature that never varies here says nothing, so it gets no weight. Column 0 is `one`.
    scale = np.where(spread > 1e-6, 1 / np.maximum(spread, 0.1), 0)
    mean[0], scale[0] = 0, 1
    mean, scale = mean.astype(np.float32), scale.astype(np.float32)

    hidden = random.normal(0, features.shape[1] ** -0.5, (features.shape[1], HIDDEN_UNITS))
    weights = [hidden.astype(np.float32), random.normal(0, 0.1, HIDDEN_UNITS).astype(np.float32)]
    momenta, variances = ([np.zeros_like(each) for each in weights] for _ in range(2))
    steps = max(_EPOCHS * len(groups) // _GROUPS_A_STEP, _MIN_STEPS)
    for step in range(1, steps + 1):
        chosen = groups[random.integers(len(groups), size=_GROUPS_A_STEP)]
        bounds = bounds_from_sizes(sizes[chosen])
        group_of = owners(bounds)
        rows = (examples.bounds[chosen] - bounds[:-1])[group_of] + np.arange(len(group_of))
        inputs = (features[rows] - mean) * scale
        units = np.maximum(inputs @ weights[0], 0)
        expected = probabilities(units @ weights[1], bounds) * examples.mentions[chosen][group_of]
        counts_for = examples.weights[chosen][group_of] / _GROUPS_A_STEP
        error = ((expected - examples.right[rows]) * counts_for).astype(np.float32)
        gradients = [inputs.T @ ((units > 0) * error[:, None]) * weights[1], error @ units]

        rate = _LEARNING_RATE * min(step / 100, 1) * (1 - step / steps)
        for weight, gradient, momentum, variance in zip(
            weights, gradients, momenta, variances, strict=True
        ):
            momentum += 0.1 * (gradient - momentum)
            variance += 0.01 * (gradient * gradient - variance)
            weight -= rate * (momentum / (np.sqrt(variance) + 1e-8) + _WEIGHT_DECAY * weight)

    # Fold the standardisation into the weights, so that linking reads raw features.
    folded = weights[0] * scale[:, None]
    folded[0] -= mean @ folded
    return Network(folded, weights[1])
