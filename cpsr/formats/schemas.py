"""JSON Schemas of the messages. `python -m cpsr.formats.schemas DIR` writes them."""

import sys
from pathlib import Path

import msgspec

from cpsr.documents import Document, Failure, Result

_MESSAGES = {"document": Document, "result": Result, "failure": Failure}


def schema_files() -> dict[str, bytes]:
    dialect = {"$schema": "https://json-schema.org/draft/2020-12/schema"}
    schemas = {name: dialect | msgspec.json.schema(message) for name, message in _MESSAGES.items()}
    return {
        f"{name}.schema.json": msgspec.json.format(msgspec.json.encode(schema)) + b"\n"
        for name, schema in schemas.items()
    }


if __name__ == "__main__":
    for file, content in schema_files().items():
        Path(sys.argv[1], file).write_bytes(content)
