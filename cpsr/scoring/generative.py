"""DBpedia Spotlight's generative model: P(e) P(s|e) P(c|e), for an entity, a name and a context."""

import numpy as np

from cpsr.kernels.compiler import Array, kernel
from cpsr.kernels.ragged import Ragged
from cpsr.scoring.shares import shares

# A title or an alias that no link uses is still a name of its entity.
_UNSEEN_LINKS = 0.5
_CONCENTRATION = 8.0


def posteriors(candidates: Ragged, similarities: Array) -> Array:
    """P(e | s, c), where P(e) P(s|e) is in proportion to the links from s to e.

    P(c|e) is a von Mises-Fisher density over the context's topic, centred on the entity's.
    """
    joint = (candidates.values["links"] + _UNSEEN_LINKS) * _exp(_CONCENTRATION * similarities)
    return shares(joint, candidates.bounds)


@kernel
def _exp(values: Array) -> Array:
    """e to the power of each of `values` [n]. NumPy's own gives other last bits on other CPUs."""
    powers: Array = np.exp(values)
    return powers
