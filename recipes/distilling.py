"""One network that stands for several, which differ only in their seeds.

Each teacher is erratic where it has had few examples, and users' lists often lie there. Their mean
is steadier, and the one network costs no more to run than a teacher.
"""

import numpy as np

from cpsr.kernels.network import Network, forward
from cpsr.training.fit import Examples, fit

TEACHERS, EPOCHS, DECAY, TEMPERATURE = 6, 20, 0.015, 2
HOPELESS, HOPELESS_KEPT, SWAPPED_SHARE = -5, 0.2, 0.15


def distil(teachers, features):
    """A network for the teachers' mean log odds, on `features` and on mixtures of their rows."""

    def mean_scores(rows):
        return np.mean([forward(each, rows) for each in teachers], axis=0)

    random = np.random.default_rng(0)
    is_hopeless = mean_scores(features) < HOPELESS
    own = features[~is_hopeless | (random.random(len(features)) < HOPELESS_KEPT)]
    is_swapped = random.random(own.shape) < SWAPPED_SHARE
    rows = np.vstack([own, np.where(is_swapped, random.permutation(own), own)])
    ones, shares = np.ones(len(rows)), 1 / (1 + np.exp(-mean_scores(rows) / TEMPERATURE))
    examples = Examples(rows, np.arange(len(rows) + 1), shares, ones, ones)
    hidden, output = fit(examples, random, DECAY, EPOCHS)
    return Network(hidden, TEMPERATURE * output)
