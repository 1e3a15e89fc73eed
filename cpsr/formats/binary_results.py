"""Results in Avro and Protobuf, under the schemas of `cpsr.formats.schema_texts`."""

from collections.abc import Callable

import numpy as np
from msgspec import UNSET
from msgspec.structs import replace

from cpsr.documents import Result
from cpsr.formats.messages import JSON, MSGPACK
from cpsr.formats.result_events import (
    BOOLEAN,
    CLOSE,
    FLOAT,
    INTEGER,
    LIST,
    NULL,
    OPEN,
    TEXT,
    copy_text,
    read_events,
    result_layout,
)
from cpsr.kernels.compiler import Array, inline_kernel, kernel

_ID_FIELD = 2  # after the root and the result itself
_MOST_BYTES_AN_EVENT = 13  # beside its text
_VARINT, _FIXED_64, _DELIMITED = 0, 1, 2  # Protobuf's wire types


def as_avro(result: Result) -> bytes:
    """The result in Avro's binary encoding. A `meta` that is not text is written as JSON."""
    if type(result.id) is int and result.id >= 2**63:
        result = replace(result, id=str(result.id))
    return _written(result, _write_avro)


def as_protobuf(result: Result) -> bytes:
    """The result as a Protobuf message. Its `id` is always text, and its `meta` as in Avro."""
    if type(result.id) is int:
        result = replace(result, id=str(result.id))
    return _written(result, _write_protobuf)


def _written(result: Result, write: Callable[..., Array]) -> bytes:
    if result.meta not in (UNSET, None) and not isinstance(result.meta, str):
        result = replace(result, meta=JSON.dump(result.meta).decode())
    return write(np.frombuffer(MSGPACK.encode(result), np.uint8), *result_layout()).tobytes()


@kernel
def _write_avro(packed: Array, fields: Array, keys: Array) -> Array:
    """The Avro bytes of the one result in `packed` [byte]. See `read_events`."""
    events = read_events(packed, 1, fields, keys)
    out, at = np.empty(len(packed) + _MOST_BYTES_AN_EVENT * len(events), np.uint8), 0
    for event in events:
        field, kind = fields[event.field], event.type
        if kind == NULL or (kind == CLOSE and field.kind >= LIST):
            at = _put_long(out, at, 0)  # a union's null, an empty list, and a list's end alike
            continue
        if field.is_optional and kind != CLOSE:
            at = _put_long(out, at, 2 if event.field == _ID_FIELD and kind == INTEGER else 1)
        if kind == TEXT:
            at = copy_text(packed, event, out, _put_long(out, at, event.size))
        elif kind == INTEGER:
            at = _put_long(out, at, event.value)
        elif kind in (FLOAT, BOOLEAN):
            at = _put_fixed(out, at, event.value, 8 if kind == FLOAT else 1)
        elif kind == OPEN and field.kind >= LIST and event.size:
            at = _put_long(out, at, event.size)
    return out[:at]


@kernel
def _write_protobuf(packed: Array, fields: Array, keys: Array) -> Array:
    """The Protobuf bytes of the one result in `packed` [byte]. See `read_events`.

    They are written from the end, so that a message's length is known before it is needed.
    """
    events = read_events(packed, 1, fields, keys)
    out = np.empty(len(packed) + _MOST_BYTES_AN_EVENT * len(events), np.uint8)
    ends, at = np.empty(len(fields), np.int64), len(out)
    for event in events[-2:0:-1]:
        field, kind, wire_type = fields[event.field], event.type, _DELIMITED
        if kind == CLOSE:
            ends[event.field] = at
        if kind in (NULL, CLOSE) or field.kind >= LIST:
            continue
        if kind == OPEN:
            at = _put_before(out, at, ends[event.field] - at)
        elif kind == TEXT:
            copy_text(packed, event, out, at - event.size)
            at = _put_before(out, at - event.size, event.size)
        elif kind == FLOAT:
            at, wire_type = _put_fixed(out, at - 8, event.value, 8) - 8, _FIXED_64
        else:
            at, wire_type = _put_before(out, at, event.value), _VARINT
        at = _put_before(out, at, field.number << 3 | wire_type)
    return out[at:]


@inline_kernel
def _put_varint(out: Array, at: int, number: int) -> int:
    """Write the 64 bits of `number` to `out` [byte] at `at`, seven a byte; return their end."""
    rest = np.uint64(number)
    while rest >= np.uint64(0x80):
        out[at], at, rest = rest | np.uint64(0x80), at + 1, rest >> np.uint64(7)
    out[at] = rest
    return at + 1


@inline_kernel
def _put_long(out: Array, at: int, number: int) -> int:
    """Write Avro's zigzag varint of `number` to `out` [byte] at `at`, and return its end."""
    return _put_varint(out, at, (number << 1) ^ (number >> 63))


@inline_kernel
def _put_before(out: Array, end: int, number: int) -> int:
    """Write the varint of `number` to `out` [byte] so that it ends at `end`; return its start."""
    start, rest = end - 1, np.uint64(number) >> np.uint64(7)
    while rest:
        start, rest = start - 1, rest >> np.uint64(7)
    _put_varint(out, start, number)
    return start


@inline_kernel
def _put_fixed(out: Array, at: int, bits: int, size: int) -> int:
    """Write the `size` low bytes of `bits` to `out` [byte] at `at`, lowest first; give the end."""
    for byte in range(size):
        out[at + byte] = bits >> 8 * byte
    return at + size
