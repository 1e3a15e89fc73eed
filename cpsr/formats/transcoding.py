"""Copying values from MessagePack, either as they are or as JSON, in a kernel.

The values are nil, strings, integers from 0, and maps of these. The JSON is byte for byte what
msgspec writes.
"""

import msgspec
import numpy as np

from cpsr.kernels.compiler import Array, inline_kernel
from cpsr.kernels.copying import copy_bytes

NIL = 0xC0
# How many times as long as its MessagePack a value's JSON can be.
MOST_GROWTH = 6

_FIXED_MAP, _FIXED_STRING, _UINT_8, _STRING_8, _MAP_16 = 0x80, 0xA0, 0xCC, 0xD9, 0xDE
_QUOTE, _BACKSLASH = b'"\\'
_NULL = np.frombuffer(b"null", np.uint8)
_ESCAPED = [msgspec.json.encode(chr(byte))[1:-1] for byte in range(_BACKSLASH + 1)]
_ESCAPE_SIZES = np.array(list(map(len, _ESCAPED)))
_ESCAPES = np.frombuffer(b"".join(each.ljust(MOST_GROWTH) for each in _ESCAPED), np.uint8)


@inline_kernel
def _header(packed: Array, at: int) -> tuple[int, int]:
    """The integer or the size in the header at `at`, and where that header ends."""
    first = int(packed[at])
    if first < _FIXED_MAP:
        return first, at + 1
    if first <= NIL:
        return first & (0x0F if first < _FIXED_STRING else 0x1F), at + 1
    width = 1 << (first - (_UINT_8 if first < _STRING_8 else _STRING_8))
    width = 2 << (first - _MAP_16) if first >= _MAP_16 else width
    number = 0
    for byte in range(at + 1, at + 1 + width):
        number = number << 8 | int(packed[byte])
    return number, at + 1 + width


@inline_kernel
def put_digits(number: int, out: Array, end: int) -> int:
    """Write a number from 0 in decimal at `out[end:]`, and return where it ends."""
    rest, size = np.uint64(number), 1
    while rest >= np.uint64(10):
        rest, size = rest // np.uint64(10), size + 1
    rest = np.uint64(number)
    for place in range(end + size - 1, end - 1, -1):
        out[place], rest = np.uint64(ord("0")) + rest % np.uint64(10), rest // np.uint64(10)
    return end + size


@inline_kernel
def _put_quoted(packed: Array, start: int, stop: int, out: Array, end: int) -> int:
    """Write the UTF-8 in `packed[start:stop]` as a JSON string at `out[end:]`; return its end."""
    out[end], is_plain = _QUOTE, True
    for at in range(np.uint64(start), np.uint64(stop)):
        is_plain &= (packed[at] >= ord(" ")) & (packed[at] != _QUOTE) & (packed[at] != _BACKSLASH)
    end += 1
    if is_plain:
        end = copy_bytes(packed, start, stop, out, end)
    else:
        for at in range(start, stop):
            byte = int(packed[at])
            if byte < len(_ESCAPE_SIZES):
                first = MOST_GROWTH * byte
                end = copy_bytes(_ESCAPES, first, first + _ESCAPE_SIZES[byte], out, end)
            else:
                out[end], end = byte, end + 1
    out[end] = _QUOTE
    return end + 1


@inline_kernel
def put_scalar(packed: Array, at: int, is_json: bool, out: Array, end: int) -> tuple[int, int]:
    """Write the nil, string or integer at `packed[at:]` to `out[end:]`; return where both end."""
    first, (number, start) = packed[at], _header(packed, at)
    is_string = _FIXED_STRING <= first < NIL or first >= _STRING_8
    stop = start + number if is_string else start
    if not is_json:
        return stop, copy_bytes(packed, at, stop, out, end)
    if is_string:
        return stop, _put_quoted(packed, start, stop, out, end)
    if first == NIL:
        return stop, copy_bytes(_NULL, 0, len(_NULL), out, end)
    return stop, put_digits(number, out, end)


@inline_kernel
def put_map_as_json(packed: Array, at: int, out: Array, end: int) -> int:
    """Write the map at `packed[at:]` to `out[end:]`, and return where it ends there.

    A value may be a map too, but not a map of maps.
    """
    size, at = _header(packed, at)
    # Keys and values both count. `outer` is how many are left around an inner map, or else -1.
    left, outer = 2 * size, -1
    out[end], end = ord("{"), end + 1
    while left or outer >= 0:
        if not left:
            end -= out[end - 1] == ord(",")
            out[end], end, left, outer = ord("}"), end + 1, outer, -1
        elif packed[at] >> 4 == _FIXED_MAP >> 4 or packed[at] >= _MAP_16:
            size, at = _header(packed, at)
            out[end], end, left, outer = ord("{"), end + 1, 2 * size, left - 1
            continue
        else:
            at, end = put_scalar(packed, at, True, out, end)
            left -= 1
        out[end], end = ord(":") if left & 1 else ord(","), end + 1
    end -= out[end - 1] == ord(",")
    out[end] = ord("}")
    return int(end + 1)
