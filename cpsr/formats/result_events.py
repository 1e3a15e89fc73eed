"""Results as a flat list of events, from which kernels write Avro, Protobuf and Arrow.

Those formats' libraries take longer to write a result from Python objects than linking it takes.
msgspec writes MessagePack in a fraction of that time, so results pass through it.
"""

from functools import cache
from typing import Any, NamedTuple

import msgspec
import numpy as np

from cpsr.documents import Result
from cpsr.formats.field_types import FieldKind, FieldType, message_type
from cpsr.kernels.compiler import Array, inline_kernel, kernel

RECORD, PAIR, LIST, MAP = (int(FieldKind[name]) for name in ("RECORD", "PAIR", "LIST", "MAP"))

# A field of the result type. They are listed depth first, after a list of results as the root.
FIELD = np.dtype(
    [
        ("kind", "u1"),
        ("is_optional", "?"),
        ("number", "i2"),  # from 1 within its record; a list's items have the list's
        ("end", "i2"),  # the first field that is not inside it
        ("key_size", "i2"),
    ]
)

# Each field of a record has an event, even if it is absent. One with children has two.
NULL, TEXT, INTEGER, FLOAT, BOOLEAN, OPEN, CLOSE = range(7)
EVENT = np.dtype(
    [
        ("value", "i8"),  # a number, a float's bits, or where a text starts in the MessagePack
        ("size", "i4"),  # a text's bytes, or a list's items
        ("field", "i2"),
        ("type", "u1"),
    ],
    align=True,
)
_FRAME = np.dtype([("field", "i8"), ("left", "i8"), ("next_child", "i8")])
_NIL = 0xC0


class ResultLayout(NamedTuple):
    """The result type, as kernels read it."""

    fields: Array  # a FIELD for each
    keys: Array  # [field, byte]: its name in MessagePack


@cache
def result_fields() -> list[tuple[FieldType, int, int]]:
    """Each field in the order of FIELD, with its `number` and `end`."""

    def listed(field: FieldType, number: int, place: int) -> list[tuple[FieldType, int, int]]:
        inside: list[tuple[FieldType, int, int]] = []
        for own, child in enumerate(field.children, 1):
            inside += listed(child, number if field.kind >= LIST else own, place + 1 + len(inside))
        return [(field, number, place + 1 + len(inside)), *inside]

    return listed(FieldType("", FieldKind.LIST, False, (message_type(Result),)), 0, 0)


@cache
def result_layout() -> ResultLayout:
    """The layout of `Result`."""
    keys = [msgspec.msgpack.encode(field.name) for field, _, _ in result_fields()]
    rows = [
        (field.kind, field.is_optional, number, end, len(key))
        for (field, number, end), key in zip(result_fields(), keys, strict=True)
    ]
    return ResultLayout(np.array(rows, FIELD), np.array(keys).view(np.uint8).reshape(len(keys), -1))


@kernel
def read_events(packed: Array, count: int, fields: Array, keys: Array) -> Array:
    """The EVENTs of `count` results, or nils, that msgspec wrote end to end in `packed` [byte].

    `fields` and `keys` are those of the ResultLayout. Each result's `meta` must be text or absent.
    """
    frames, events = np.empty(len(fields), _FRAME), np.empty(len(packed) // 4 + 1, EVENT)
    used = _fill_events(packed, count, fields, keys, frames, events)
    while used < 0:
        events = np.empty(2 * len(events), EVENT)
        used = _fill_events(packed, count, fields, keys, frames, events)
    return events[:used]


@inline_kernel
def _fill_events(
    packed: Array, count: int, fields: Array, keys: Array, frames: Array, events: Array
) -> int:
    """Write the events, and return their number, or -1 if `events` [event] is too short.

    `frames` [depth] is the stack of the records and lists that are open.
    """
    frames[0]["field"], frames[0]["left"] = 0, count
    depth = at = 0
    for used in range(len(events)):
        frame, event = frames[depth], events[used]
        parent = frame["field"]
        kind = fields[parent]["kind"]
        field = parent + 1 if kind >= LIST else frame["next_child"]
        if frame["left"] == 0 if kind >= LIST else field == fields[parent]["end"]:
            if depth == 0:
                return used
            event["field"], event["type"], depth = parent, CLOSE, depth - 1
            continue
        frame["next_child"] = fields[field]["end"]
        event["field"], event["type"], event["value"], event["size"] = field, NULL, 0, 0
        if kind == RECORD:
            # msgspec writes a record's fields in order, but leaves out those with their default.
            if frame["left"] == 0 or not _has_key(packed, at, keys, field, fields):
                continue
            at += fields[field]["key_size"]
        frame["left"] -= 1
        if fields[field]["kind"] == PAIR:  # which has no header of its own
            event["type"] = OPEN
        else:
            at = _read_value(packed, at, event)
        if event["type"] == OPEN:
            depth += 1
            inner = frames[depth]
            inner["field"], inner["left"], inner["next_child"] = field, event["size"], field + 1
    return -1


@inline_kernel
def _has_key(packed: Array, at: int, keys: Array, field: int, fields: Array) -> bool:
    """Whether the name of `field` stands at `at`. A name's first byte holds its length."""
    byte, size = 0, fields[field]["key_size"]
    while byte < size and packed[at + byte] == keys[field, byte]:
        byte += 1
    return bool(byte == size)


@inline_kernel
def _read_value(packed: Array, at: int, event: Array) -> int:
    """Fill a NULL `event` from the value, or the list's or map's header, at `at`; give its end."""
    first: Any = np.int64(packed[at])
    width = 0
    if first < 0x80 or first >= 0xE0:
        event["type"], number = INTEGER, first - 256 * (first >= 0xE0)
    elif first < 0xC0:
        event["type"], number = (OPEN, first & 0x0F) if first < 0xA0 else (TEXT, first & 0x1F)
    elif first <= 0xC3:
        event["type"], number = NULL if first == _NIL else BOOLEAN, first & 1
    else:
        if first == 0xCB:
            event["type"], width = FLOAT, 8
        elif first <= 0xD3:
            event["type"], width = INTEGER, 1 << (first & 3)
        elif first <= 0xDB:
            event["type"], width = TEXT, 1 << (first - 0xD9)
        else:
            event["type"], width = OPEN, 2 << (first & 1)
        number = -1 if 0xD0 <= first <= 0xD3 and packed[at + 1] >= 0x80 else 0
        for byte in range(at + 1, at + 1 + width):
            number = number << 8 | packed[byte]
    at += 1 + width
    if event["type"] == TEXT:
        event["value"], event["size"] = at, number
        return int(at + number)
    event["value"], event["size"] = number, number if event["type"] == OPEN else 0
    return at


@inline_kernel
def copy_text(packed: Array, event: Array, out: Array, at: int) -> int:
    """Copy the bytes of a TEXT `event` to `out` [byte] from `at` on, and return where they end."""
    # Unsigned indices spare the check for negative ones, so the loop is vectorised.
    source, target = np.uint64(event["value"]), np.uint64(at)
    for byte in range(np.uint64(event["size"])):
        out[target + byte] = packed[source + byte]
    return at + int(event["size"])
