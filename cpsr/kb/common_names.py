"""A copy of the most linked names in mapped arrays, in front of the `names` table.

A RocksDB read costs ten times a probe here, and a few names make up most mentions.
"""

import numpy as np

from cpsr.kb.records import SENSE, Arrays
from cpsr.kernels.compiler import Array, inline_kernel, kernel, prefetch
from cpsr.kernels.ragged import Ragged

_AHEAD = 8
_SENSES_A_CACHE_LINE = 3


@inline_kernel
def slot_of_name(table: Array, key: np.uint64) -> int:
    """The slot that holds a key, or else an empty one, whose `senses` is 0."""
    slot = _first_slot(table, key)
    while table[slot].key != key and table[slot].senses:
        slot = (slot + 1) & (len(table) - 1)
    return slot


@inline_kernel
def _first_slot(table: Array, key: np.uint64) -> int:
    return int(np.int64(key) & (len(table) - 1))


@kernel
def find_common(kb: Arrays, keys: Array) -> tuple[Array, Array]:
    """Each key's row of `common_names`, and the keys that have none."""
    table = kb.common_names
    found, rare = np.empty(len(keys), table.dtype), np.empty(len(keys), np.uint64)
    count = 0
    for i, key in enumerate(keys):
        prefetch(table, _first_slot(table, keys[min(i + _AHEAD, len(keys) - 1)]))
        found[i] = table[slot_of_name(table, key)]
        rare[count] = key
        count += found[i].senses == 0
    return found, rare[:count]


@kernel
def merge_senses(kb: Arrays, found: Array, rare: Ragged) -> Ragged:
    """The senses of all the keys, in their order."""
    senses = np.empty(found["senses"].sum() + len(rare.values), SENSE)
    bounds = np.zeros(len(found) + 1, np.int64)
    next_rare = 0
    for i, name in enumerate(found):
        ahead = found[min(i + _AHEAD, len(found) - 1)]
        for sense in range(0, min(ahead.senses + 1, 12), _SENSES_A_CACHE_LINE):
            prefetch(kb.common_senses, ahead.start + sense)
        if name.senses:
            bounds[i + 1] = _copy(kb.common_senses, name.start, name.senses, senses, bounds[i])
        else:
            start, end = rare.bounds[next_rare], rare.bounds[next_rare + 1]
            bounds[i + 1] = _copy(rare.values, start, end - start, senses, bounds[i])
            next_rare += 1
    return Ragged(senses, bounds)


@inline_kernel
def _copy(source: Array, start: int, count: int, out: Array, at: int) -> int:
    for offset, sense in enumerate(source[start : start + count]):
        out[at + offset] = sense
    return at + count
