"""Avro values as plain records, by their writer's schema."""

import json
from collections.abc import Callable
from io import BytesIO
from typing import Any

import fastavro


def avro_reader(schema: str, imports: dict[str, str]) -> Callable[[bytes], Any]:
    """A function from a value to its record. `imports` has the named types that it refers to."""
    named: dict[str, Any] = {}
    for text in imports.values():
        fastavro.parse_schema(json.loads(text), named)
    parsed = fastavro.parse_schema(json.loads(schema), named)

    def read(payload: bytes) -> Any:
        stream = BytesIO(payload)
        record = fastavro.schemaless_reader(stream, parsed, None)
        if stream.tell() < len(payload):
            raise ValueError("bytes are left over")
        return record

    return read
