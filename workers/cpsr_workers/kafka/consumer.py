"""aiokafka's consumer, mended where a record that the broker accepts would stop it for good.

This reaches into aiokafka, whose minor version is therefore pinned.
"""

import struct
from collections import deque
from collections.abc import AsyncIterator, Iterator
from typing import Any

from aiokafka import AIOKafkaConsumer, TopicPartition, errors
from aiokafka.consumer import fetcher
from aiokafka.protocol.metadata import MetadataRequest
from aiokafka.record.default_records import _DefaultRecordBatchPy
from aiokafka.record.memory_records import MemoryRecords

from cpsr_workers.kafka.clients import in_time
from cpsr_workers.kafka.connection import Connection

_BATCH_HEAD = struct.Struct(">qi")  # the first offset, and the length of the rest


class Consumer(AIOKafkaConsumer):  # type: ignore[misc]
    def __init__(self, connection: Connection, **settings: Any) -> None:
        super().__init__(
            **connection.client_settings,
            enable_auto_commit=False,
            isolation_level="read_committed",
            # Resets are left to the caller, since the client would skip lost offsets in silence.
            auto_offset_reset="none",
            fetch_max_bytes=4 << 20,
            **settings,
        )
        self._connection = connection

    async def getmany(self, **limits: int) -> Any:
        if self._fetcher.error_future.done():  # which would otherwise look like an empty topic
            raise errors.KafkaError("the client has stopped fetching")
        return await super().getmany(**limits)

    async def status_of(self, topic: str) -> Any:
        """The class of Kafka's error for the topic. Asked in other ways, a broker may create it."""
        request = MetadataRequest([topic], allow_auto_topic_creation=False)
        response = await self._client.send(self._client.get_random_node(), request)
        return errors.for_code(response.topics[0][0])

    async def has_topic(self, topic: str) -> bool:
        status = await self.status_of(topic)
        if status is errors.TopicAuthorizationFailedError:
            raise status(topic)
        return status is not errors.UnknownTopicOrPartitionError

    async def start_at_beginning(self, partitions: list[Any]) -> None:
        """Read these partitions alone, outside any group."""
        self.assign(partitions)
        for partition, offset in (await self.beginning_offsets(partitions)).items():
            self.seek(partition, offset)

    async def read_to_the_end(self, topic: str) -> AsyncIterator[Any]:
        """The records that the topic holds now, a partition at a time."""
        async with in_time(self._connection):
            numbers = sorted(await self._client._wait_on_metadata(topic))
            ends = await self.end_offsets([TopicPartition(topic, number) for number in numbers])
        for partition, end in sorted(ends.items()):
            async with in_time(self._connection):
                await self.start_at_beginning([partition])
            while (start := await self.position(partition)) < end:
                async with in_time(self._connection):
                    while await self.position(partition) == start:
                        fetched = await self.getmany(timeout_ms=50)
                for record in fetched.get(partition, ()):
                    if record.offset < end:
                        yield record


class _Fetched:
    """One partition's batches, with the bytes kept for a second try."""

    def __init__(self, content: bytes) -> None:
        self.content, batches = content, MemoryRecords(content)
        self.has_next, self.next_batch = batches.has_next, batches.next_batch
        self.size_in_bytes = batches.size_in_bytes


class _PartitionRecords(fetcher.PartitionRecords):  # type: ignore[misc]
    _records: Any

    def _unpack_records(self) -> Iterator[Any]:
        try:
            yield from super()._unpack_records()
        except UnicodeDecodeError:  # a header's name
            self._records = _LenientBatches(self._records.content, self.next_fetch_offset)
            yield from super()._unpack_records()

    def _contains_abort_marker(self, batch: Any) -> bool:
        try:
            return bool(super()._contains_abort_marker(batch))
        except errors.KafkaError:  # compaction can leave a marker's batch empty
            return False


class _LenientBatches(deque[Any]):
    """The batches from `offset` on, for the slow parser, whose strings can be read leniently."""

    def __init__(self, content: bytes, offset: int) -> None:
        start = 0
        while start + _BATCH_HEAD.size <= len(content):
            end = start + _BATCH_HEAD.size + _BATCH_HEAD.unpack_from(content, start)[1]
            if end <= len(content):  # a fetch may cut its last batch short
                batch = _LenientBatch(content[start:end])
                if batch.next_offset > offset:
                    self.append(batch)
            start = end

    has_next, next_batch = deque.__len__, deque.popleft


class _LenientBatch(_DefaultRecordBatchPy):  # type: ignore[misc]
    _buffer: bytearray

    def __iter__(self) -> "_LenientBatch":
        self._maybe_uncompress()
        self._buffer = _LenientBytes(self._buffer)
        return self


class _LenientBytes(bytearray):
    """Decodes as Java's client does, with U+FFFD for what is not UTF-8."""

    def __getitem__(self, place: Any) -> Any:
        found = super().__getitem__(place)
        return _LenientBytes(found) if isinstance(place, slice) else found

    def decode(self, encoding: str = "utf-8", errors: str = "replace") -> str:
        return super().decode(encoding, errors)


fetcher.MemoryRecords, fetcher.PartitionRecords = _Fetched, _PartitionRecords
