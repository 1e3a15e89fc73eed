"""A network as a JSON file holds it, with its weights under the names of its features."""

from typing import Annotated

import numpy as np
from msgspec import Meta, Struct

from cpsr.kernels.compiler import Array
from cpsr.kernels.network import HIDDEN_UNITS, Network

_CACHE_LINE = 64
_Weight = Annotated[float, Meta(ge=-1e6, le=1e6)]
_Units = Annotated[list[_Weight], Meta(min_length=HIDDEN_UNITS, max_length=HIDDEN_UNITS)]


class StoredNetwork(Struct):
    """A network as a file holds it, with each feature's weights under its name."""

    hidden: dict[str, _Units]
    output: _Units


def read_network(stored: StoredNetwork, features: tuple[str, ...]) -> Network:
    """A feature that is newer than the model has no weight, so the model scores as it did."""
    if unknown := stored.hidden.keys() - features:
        raise ValueError(f"it uses unknown features: {', '.join(sorted(unknown))}; upgrade cpsr")
    # The rows start on cache lines, which makes scoring a fifth faster.
    room = np.empty((len(features) + 1) * HIDDEN_UNITS, np.float32)
    first = -room.ctypes.data % _CACHE_LINE // room.itemsize
    hidden = room[first : first - HIDDEN_UNITS].reshape(-1, HIDDEN_UNITS)
    hidden[:] = [stored.hidden.get(name, [0.0] * HIDDEN_UNITS) for name in features]
    return Network(hidden, np.array(stored.output, np.float32))


def stored_network(network: Network, features: tuple[str, ...]) -> StoredNetwork:
    """A network's weights, each in its shortest form, less the features that have none."""

    def shortest(weights: Array) -> list[float]:
        return [float(str(weight)) for weight in weights]

    rows = zip(features, network.hidden, strict=True)
    hidden = {name: shortest(row) for name, row in rows if row.any()}
    return StoredNetwork(hidden, shortest(network.output))
