"""Two mapped tables in front of RocksDB's `names`, where a read costs ten times as much.

The first is a copy of the most linked names, which make up most mentions. The second is an index
of all names. Most of those that are not common are unknown, or have one sense with a link at most,
and the index answers for both kinds. Its rows are in the order of their keys, with empty ones
between them, and each stands in the slot that its key gives, or in the first free one after that.
"""

import numpy as np

from cpsr.kb.records import NO_ENTITY, SENSE
from cpsr.kernels.compiler import Array, inline_kernel, kernel, prefetch
from cpsr.kernels.hash_table import find_slot, masked_slot, slot_among
from cpsr.kernels.ragged import Ragged
from cpsr.names.folding import CASE_COUNT

_AHEAD = 12
_SENSES_A_CACHE_LINE = 3


def home_slots(names: int) -> int:
    """Over how many slots the index spreads a KB's names."""
    return names + names // 4 + 1


@inline_kernel
def slot_of_name(table: Array, key: np.uint64) -> int:
    """The slot of the COMMON_NAME table that holds a key, or else an empty one, with no senses."""
    return find_slot(table["key"], table["senses"], key, masked_slot(table, key))


@kernel
def find_names(table: Array, index: Array, slots: int, keys: Array) -> tuple[Array, Array, Array]:
    """Look up `keys` [name] in the COMMON_NAME `table`, and the others in the RARE_NAME `index`.

    Returns each key's row [name] of the table, which has no senses if the name is not common; the
    index's row for each of those other names, which is empty for an unknown one; and the keys
    whose senses only RocksDB has. The index's last row must be empty.
    """
    common, rest, count = np.empty(len(keys), table.dtype), np.empty(len(keys), np.uint64), 0
    for i, key in enumerate(keys):
        prefetch(table, masked_slot(table, keys[min(i + _AHEAD, len(keys) - 1)]))
        common[i], rest[count] = table[slot_of_name(table, key)], key
        count += common[i].senses == 0
    rare, stored = np.empty(count, index.dtype), 0
    for i in range(count):
        prefetch(index, slot_among(slots, rest[min(i + _AHEAD, count - 1)]))
        slot = slot_among(slots, rest[i])
        while 0 < index[slot].key < rest[i]:
            slot += 1
        rare[i], rest[stored] = index[slot if index[slot].key == rest[i] else -1], rest[i]
        stored += rare[i].entity == NO_ENTITY
    return common, rare, rest[:stored]


@kernel
def gather_senses(copied: Array, common: Array, rare: Array, stored: Ragged) -> Ragged:
    """The SENSE rows [name][sense] for the `common` and `rare` rows that `find_names` gave.

    `copied` are the KB's `common_senses`, and `stored` has a list for each key that it gave.
    """
    senses = np.empty(common["senses"].sum() + len(rare) + len(stored.values), SENSE)
    bounds, next_rare, next_stored = np.zeros(len(common) + 1, np.int64), 0, 0
    for i, name in enumerate(common):
        ahead, end = common[min(i + _AHEAD, len(common) - 1)], bounds[i]
        for sense in range(0, min(ahead.senses + 1, 12), _SENSES_A_CACHE_LINE):
            prefetch(copied, ahead.start + sense)
        if name.senses:
            bounds[i + 1] = _copy(copied, name.start, name.start + name.senses, senses, end)
            continue
        row, next_rare = rare[next_rare], next_rare + 1
        if row.entity == NO_ENTITY:
            first, last = stored.bounds[next_stored], stored.bounds[next_stored + 1]
            end, next_stored = _copy(stored.values, first, last, senses, end), next_stored + 1
        elif row.key:
            senses[end].entity, senses[end].sources = row.entity, row.sources
            for case in range(CASE_COUNT):
                senses[end].links[case] = row.linked_cases >> case & 1
            end += 1
        bounds[i + 1] = end
    return Ragged(senses[: bounds[-1]], bounds)


@inline_kernel
def _copy(source: Array, start: int, end: int, out: Array, at: int) -> int:
    """Copy `source[start:end]` to `out[at:]`; return where the rows end in `out`."""
    for sense in source[start:end]:
        out[at], at = sense, at + 1
    return at
