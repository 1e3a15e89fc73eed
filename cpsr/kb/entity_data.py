"""The entities as results show them: one MessagePack map each, laid end to end."""

from typing import get_args

import msgspec
import numpy as np

from cpsr.documents import EntityType
from cpsr.kernels.compiler import Array, inline_kernel, kernel, prefetch
from cpsr.kernels.ragged import Ragged
from cpsr.text.labels import OTHER

TYPES: tuple[EntityType, ...] = get_args(EntityType)  # in the order of `cpsr.text.labels`

_NIL, _ARRAY_32, _STR_8, _STR_16 = 0xC0, 0xDD, 0xD9, 0xDA
_ARRAY_HEADER = 5
# An entity is a map that starts with its title. With no `id`, it has three keys.
_MAP_OF_THREE = 0x83
_BEFORE_TITLE = len(b"\x83\xa5title")
_BEFORE_QID = len(b"\xa3qid")  # and before the URL
_ID, _KEY = (np.array([*msgspec.msgpack.encode(name)], np.uint8) for name in ("id", "key"))
_ENCODED_TYPES = [msgspec.msgpack.encode({"type": name})[1:] for name in TYPES]
_TYPE_SIZES = np.array([len(field) for field in _ENCODED_TYPES])
_TYPE_FIELDS = np.array([[*field.ljust(_TYPE_SIZES.max())] for field in _ENCODED_TYPES], np.uint8)
_AHEAD = 8


def has_own_entities(stored: Ragged) -> bool:
    """Whether some entity has more than a title, a QID and a URL, as the user's own have ids."""
    return bool((stored.values[stored.bounds[:-1]] != _MAP_OF_THREE).any())


@inline_kernel
def _value_end(encoded: Array, at: int) -> int:
    """Where the MessagePack string or nil that starts at `at` of `encoded` [byte] ends."""
    if encoded[at] == _STR_16:
        return at + 3 + (int(encoded[at + 1]) << 8 | int(encoded[at + 2]))
    if encoded[at] == _STR_8:
        return at + 2 + int(encoded[at + 1])
    return at + 1 + int(encoded[at] & 0x1F)  # which is 0 for nil


@inline_kernel
def _key_start(data: Array, start: int, end: int) -> int:
    """Where the id, else the QID, else the title starts in the entity at `data[start:end]`."""
    title = start + _BEFORE_TITLE
    qid = _value_end(data, title) + _BEFORE_QID
    if data[start] != _MAP_OF_THREE:
        rest = _value_end(data, _value_end(data, qid) + _BEFORE_QID)
        if rest < end and data[rest] == _ID[0] and data[rest + 1] == _ID[1]:
            return rest + len(_ID)
    return title if data[qid] == _NIL else qid


@inline_kernel
def _type_of(profile: np.record) -> int:
    """The likeliest type of a PROFILE row; OTHER if none is likelier than that."""
    best = OTHER
    for kind in range(OTHER):
        best = kind if profile.types[kind] > profile.types[best] else best
    return best


@kernel
def entity_types(profiles: Array, numbers: Array) -> Array:
    """The type [n] that results show for each entity in `numbers` [n], as a place in TYPES."""
    return np.array([_type_of(profiles[number]) for number in numbers], np.int64)


@inline_kernel
def _append(out: Array, at: int, source: Array) -> int:
    """Copy `source` [byte] to `out[at:]`, and return where it ends there."""
    target = out[at : at + len(source)]
    for byte in range(len(source)):
        target[byte] = source[byte]
    return at + len(source)


@kernel
def join_entities(stored: Ragged, profiles: Array, numbers: Array, names_only: bool) -> Array:
    """The bytes of one MessagePack array of the entities in `numbers` [n], with keys and types.

    With `names_only` it has 2n strings: each one's title, then its key. Joining them lets one call
    decode them all. Every number must be that of a stored entity.
    """
    starts, ends = stored.bounds[numbers], stored.bounds[numbers + 1]
    room = 2 * (ends - starts).sum() + len(numbers) * (len(_KEY) + _TYPE_FIELDS.shape[1])
    joined = np.empty(_ARRAY_HEADER + room, np.uint8)
    joined[0] = _ARRAY_32
    for byte in range(4):
        joined[4 - byte] = (len(numbers) * (1 + names_only) >> 8 * byte) & 0xFF
    types = numbers[:0] if names_only else entity_types(profiles, numbers)
    return joined[: _copy_entities(stored.values, starts, ends, types, joined)]


@inline_kernel
def _copy_entities(data: Array, starts: Array, ends: Array, types: Array, out: Array) -> int:
    """Copy the entities at `starts:ends` [n] of `data` past the header in `out`; return their end.

    Each gains its key and its place in `types` [n]. With no types, only title and key are copied.
    """
    at = _ARRAY_HEADER
    for i in range(len(starts)):
        ahead = min(i + _AHEAD, len(starts) - 1)
        prefetch(data, starts[ahead])
        prefetch(data, ends[ahead] - 1)
        start, end = starts[i], ends[i]
        if len(types):
            first, at = at, _append(out, at, data[start:end])
            out[first] += 2  # the size of the map
            at = _append(out, at, _TYPE_FIELDS[types[i], : _TYPE_SIZES[types[i]]])
            at = _append(out, at, _KEY)
        else:
            title = start + _BEFORE_TITLE
            at = _append(out, at, data[title : _value_end(data, title)])
        key = _key_start(data, start, end)
        at = _append(out, at, data[key : _value_end(data, key)])
    return at
