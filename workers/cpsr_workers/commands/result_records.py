"""Reading a result back from its record, in any format that a worker writes."""

from collections.abc import Callable
from typing import Any

import msgspec

from cpsr.errors import CpsrError, needing_extra
from cpsr.formats.messages import JSON, MSGPACK, is_framed
from cpsr.unknown.reading import ReadResult
from cpsr_workers.kafka.connection import Connection
from cpsr_workers.kafka.records import Record
from cpsr_workers.registry.options import RegistryOptions

_PREFIX_BYTES = 5


class ResultDecoder:
    """Decodes JSON and MessagePack, and with a registry also Avro, Protobuf and framed JSON."""

    def __init__(self, registry: RegistryOptions, connection: Connection) -> None:
        self._registry, self._connection = registry, connection
        self._json, self._msgpack = JSON.parser(ReadResult), MSGPACK.parser(ReadResult)
        self._readers: dict[bytes, Callable[[bytes], Any] | None] = {}

    def decode(self, record: Record) -> ReadResult | None:
        """The record's result, or None if it has none. Raises CpsrError if the registry fails."""
        value, read = record.value or b"", None
        if is_framed(value):
            prefix, value = value[:_PREFIX_BYTES], value[_PREFIX_BYTES:]
            if prefix not in self._readers:
                self._readers[prefix] = self._reader(prefix)
            read = self._readers[prefix]
        try:
            if read:
                return msgspec.convert(read(value), ReadResult)
            result: ReadResult = (self._json if value.startswith(b"{") else self._msgpack)(value)
        except Exception:  # each parser has its own error classes
            return None
        return result

    def _reader(self, prefix: bytes) -> Callable[[bytes], Any] | None:
        if not self._registry.schema_registry:
            raise CpsrError(
                "the results are in a schema registry's framing; give --schema-registry"
            )
        settings = self._registry.client_settings(self._connection.unencrypted_credentials)
        with needing_extra("registry", "--schema-registry"):
            from cpsr_workers.registry.client import SchemaRegistry
            from cpsr_workers.registry.framing import record_reader

        registry = SchemaRegistry(settings, self._connection.broker_timeout)
        if (schema := registry.schema(prefix)) is None:
            raise CpsrError(f"{registry.name} lacks the results' schema; is it the workers' one?")
        return record_reader(schema, registry.imports(schema), spots=False)
