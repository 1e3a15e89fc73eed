"""Results as Arrow columns, with the fields of `Result`."""

from collections.abc import Sequence
from typing import Any, NamedTuple

import numpy as np
import pyarrow as pa

from cpsr.formats.field_types import FieldKind
from cpsr.formats.result_events import (
    CLOSE,
    LIST,
    NULL,
    PAIR,
    TEXT,
    copy_text,
    read_events,
    result_fields,
    result_layout,
)
from cpsr.kernels.compiler import Array, inline_kernel, kernel

NO_RESULT = b"\xc0"  # MessagePack's nil

_STRING = int(FieldKind.STRING)
_NUMBER_TYPES = {FieldKind.LONG: pa.int64(), FieldKind.DOUBLE: pa.float64()}
_RESULT = 1  # its place among the fields


class _FieldColumns(NamedTuple):
    """A column for each field. Each starts with a spare row of 0.

    The value of a text or a list is where it ends, so its column is Arrow's offsets.
    """

    values: Array  # [field][row]
    is_valid: Array  # [field][row]
    row_bounds: Array
    texts: Array  # [field][byte]
    text_bounds: Array


def result_columns(results: Sequence[bytes]) -> dict[str, Any]:
    """An Arrow array for each field but `id` and `meta`, from results in MessagePack.

    The results must have no `meta`. One that is NO_RESULT gives a null in every column.
    """
    packed, (fields, keys) = np.frombuffer(b"".join(results), np.uint8), result_layout()
    columns = _by_field(packed, read_events(packed, len(results), fields, keys), fields)
    return _children(columns, _RESULT)


def _children(columns: _FieldColumns, place: int) -> dict[str, Any]:
    arrays, child = {}, place + 1
    while child < result_fields()[place][2]:
        field, _, end = result_fields()[child]
        if place != _RESULT or field.name not in ("id", "meta"):
            # Inside a result, an absent list is an empty one.
            has_nulls = field.is_optional or field.kind is not FieldKind.LIST or place == _RESULT
            arrays[field.name] = _array(columns, child, has_nulls)
        child = end
    return arrays


def _array(columns: _FieldColumns, place: int, has_nulls: bool) -> Any:
    kind, inner = result_fields()[place][0].kind, _children(columns, place)
    first, end = columns.row_bounds[place : place + 2]
    values, is_valid = columns.values[first + 1 : end], columns.is_valid[first + 1 : end]
    if kind is FieldKind.BOOLEAN:
        return pa.array(values != 0, mask=~is_valid)
    if kind in _NUMBER_TYPES:
        arrow_type, buffers = _NUMBER_TYPES[kind], [values]
    elif kind in (FieldKind.RECORD, FieldKind.PAIR):
        members = [pa.field(name, each.type) for name, each in inner.items()]
        if kind is FieldKind.PAIR:
            members[0] = members[0].with_nullable(False)
        arrow_type, buffers = pa.struct(members), []
    else:
        buffers = [columns.values[first:end].astype(np.int32)]
        if kind is FieldKind.LIST:
            arrow_type = pa.list_(inner[""].type)
        elif kind is FieldKind.MAP:
            arrow_type = pa.map_(*inner[""].type)
        else:
            arrow_type = pa.string()
            buffers.append(columns.texts[slice(*columns.text_bounds[place : place + 2])])
    bitmap = None
    if has_nulls and not is_valid.all():
        bitmap = pa.py_buffer(np.packbits(is_valid, bitorder="little"))
    return pa.Array.from_buffers(
        arrow_type, len(values), [bitmap, *map(pa.py_buffer, buffers)], children=[*inner.values()]
    )


@kernel
def _by_field(packed: Array, events: Array, fields: Array) -> _FieldColumns:
    """Sort `events` [event] into columns. A null record gives a null in each of its fields."""
    row_bounds, text_bounds = (
        np.ones(len(fields) + 1, np.int64),
        np.zeros(len(fields) + 1, np.int64),
    )
    row_bounds[0] = 0
    for event in events:
        if event.type != CLOSE:
            field = event.field
            while field < (fields[event.field].end if event.type == NULL else event.field + 1):
                row_bounds[field + 1] += 1
                field = _next_column(fields, field)
            text_bounds[event.field + 1] += event.size if event.type == TEXT else 0
    row_bounds, text_bounds = np.cumsum(row_bounds), np.cumsum(text_bounds)
    values, is_valid = np.zeros(row_bounds[-1], np.int64), np.zeros(row_bounds[-1], np.bool_)
    texts, rows = np.empty(text_bounds[-1], np.uint8), row_bounds + 1
    for event in events:
        field = event.field
        if event.type == NULL:
            while field < fields[event.field].end:
                values[rows[field]] = values[rows[field] - 1]
                rows[field] += 1
                field = _next_column(fields, field)
        elif event.type != CLOSE:
            row, kind = rows[field], fields[field].kind
            has_offsets = kind >= LIST or event.type == TEXT
            values[row] = values[row - 1] + event.size if has_offsets else event.value
            if kind == _STRING:
                copy_text(packed, event, texts, text_bounds[field] + values[row - 1])
            is_valid[row], rows[field] = True, row + 1
    return _FieldColumns(values, is_valid, row_bounds, texts, text_bounds)


@inline_kernel
def _next_column(fields: Array, field: int) -> int:
    """The next of `fields` [field] that is not inside a list or a map at `field`."""
    return int(field + 1 if fields[field]["kind"] <= PAIR else fields[field]["end"])
