"""The entities as results show them: one MessagePack map each, laid end to end."""

import numpy as np

from cpsr.kernels.compiler import Array, inline_kernel, kernel, prefetch
from cpsr.kernels.ragged import Ragged

_ARRAY_32, _STR_8, _STR_16 = 0xDD, 0xD9, 0xDA
_ARRAY_HEADER = 5
# An entity is a map that starts with its title. With no `id`, it has three keys.
_MAP_OF_THREE = 0x83
_BEFORE_TITLE = len(b"\x83\xa5title")
_AHEAD = 8


def has_own_entities(stored: Ragged) -> bool:
    """Whether some entity has more than a title, a QID and a URL, as the user's own have ids."""
    return bool((stored.values[stored.bounds[:-1]] != _MAP_OF_THREE).any())


@inline_kernel
def _string_size(encoded: Array, at: int) -> int:
    """The bytes that the MessagePack string at `at` takes, with its header."""
    if encoded[at] == _STR_16:
        return 3 + (int(encoded[at + 1]) << 8 | int(encoded[at + 2]))
    return 2 + int(encoded[at + 1]) if encoded[at] == _STR_8 else 1 + int(encoded[at] & 0x1F)


@kernel
def join_entities(stored: Ragged, numbers: Array, titles_only: bool) -> Array:
    """The bytes of one MessagePack array of the entities in `numbers` [n], or of their titles.

    Joining them lets one call decode them all. Every number must be that of a stored entity.
    """
    starts, ends = stored.bounds[numbers], stored.bounds[numbers + 1]
    joined = np.empty(_ARRAY_HEADER + (ends - starts).sum(), np.uint8)
    joined[0] = _ARRAY_32
    for byte in range(4):
        joined[4 - byte] = (len(numbers) >> 8 * byte) & 0xFF
    return joined[: _copy_entities(stored.values, starts, ends, titles_only, joined)]


@inline_kernel
def _copy_entities(data: Array, starts: Array, ends: Array, titles_only: bool, out: Array) -> int:
    """Copy the spans `starts:ends` [n] of `data` past the header in `out`; return their end."""
    at = _ARRAY_HEADER
    for i in range(len(starts)):
        ahead = min(i + _AHEAD, len(starts) - 1)
        prefetch(data, starts[ahead])
        prefetch(data, (starts[ahead] + ends[ahead]) // 2 if titles_only else ends[ahead] - 1)
        start, size = starts[i], ends[i] - starts[i]
        if titles_only:
            start += _BEFORE_TITLE
            size = _string_size(data, start)
        source, target = data[start : start + size], out[at : at + size]
        for byte in range(len(source)):
            target[byte] = source[byte]
        at += size
    return at
