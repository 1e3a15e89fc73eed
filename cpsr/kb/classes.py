"""An entity's class: the name of its infobox, keyed alike by the build and by a file of cues."""

from collections.abc import Sequence

import numpy as np

from cpsr.kernels.compiler import Array
from cpsr.kernels.ragged import code_points
from cpsr.text.names import normalise


def class_keys(types: Sequence[str], folding: Array) -> Array:
    """The key of each class name. `Infobox film` and `Film` have one key, and no name has 0."""
    names = [name.strip().lower().removeprefix("infobox") for name in types]
    return normalise(code_points(names), folding).keys.astype(np.uint32)
