"""aiokafka's consumer, with polls that are bounded by their decompressed bytes.

This reaches into aiokafka, whose minor version is therefore pinned.
"""

from collections.abc import AsyncIterator, Mapping
from typing import Any

from aiokafka import AIOKafkaConsumer, TopicPartition, errors
from aiokafka.consumer import fetcher

from cpsr_workers.kafka.connection import Connection
from cpsr_workers.kafka.contact import in_time
from cpsr_workers.kafka.record_batches import FetchedBatches, OmittedRecord
from cpsr_workers.kafka.records import Record

_POLL_BYTES = 1 << 20
# About what Python's objects for a record, and for each header, take beside their contents.
_RECORD_OVERHEAD, _HEADER_OVERHEAD = 200, 150


class Consumer(AIOKafkaConsumer):  # type: ignore[misc]
    """Reads one topic, without the records of aborted transactions, and commits nothing."""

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
        self.connection = connection

    async def poll(self, timeout_ms: int, max_records: int = 10_000) -> list[Record]:
        """The next records, perhaps none. They end with the one that fills a megabyte."""
        if self._fetcher.error_future.done():  # which would otherwise look like an empty topic
            raise errors.KafkaError("the client has stopped fetching")
        # `getmany` does the waiting and raises the errors, but it can only count records.
        first = await self.getmany(timeout_ms=timeout_ms, max_records=1)
        if not first:
            return []
        (records,) = first.values()
        room = _POLL_BYTES - records[0].size
        for partition, fetched in list(self._fetcher._records.items()):
            if room <= 0 or len(records) == max_records:
                break
            if isinstance(fetched, fetcher.FetchResult) and fetched.check_assignment(partition):
                for record in fetched._partition_records:
                    records.append(record)
                    room -= record.size
                    if room <= 0 or len(records) == max_records:
                        break
                else:
                    del self._fetcher._records[partition]
                    self._fetcher._notify(self._fetcher._wait_consume_future)
                fetched._update_position()
        return records  # type: ignore[no-any-return]

    def has_backlog(self) -> bool:
        """Whether the broker, at the last fetch, had records that are not polled yet."""
        positions = self.positions()
        return any(
            (self.last_stable_offset(each) or 0) > positions.get(each.partition, 0)
            for each in self.assignment()
        )

    def positions(self) -> dict[int, int]:
        """The next offset of each assigned partition that has one."""
        consumed = self._subscription.subscription.assignment.all_consumed_offsets()
        return {place.partition: position.offset for place, position in consumed.items()}

    def membership(self) -> tuple[int, str]:
        """The group's generation, and this member's id in it."""
        return self._coordinator.generation, self._coordinator.member_id

    def rejoin(self) -> None:
        """Join the group again, which gives a new assignment."""
        self._client.force_metadata_update()
        self._coordinator.request_rejoin()

    async def partitions_of(self, topic: str) -> list[Any]:
        """The topic's partitions, in order."""
        async with in_time(self.connection):
            numbers = sorted(await self._client._wait_on_metadata(topic))
        return [TopicPartition(topic, number) for number in numbers]

    async def offsets_of(self, topic: str) -> dict[Any, range]:
        """The offsets that each partition of the topic holds now."""
        partitions = await self.partitions_of(topic)
        async with in_time(self.connection):
            starts, ends = (
                await self.beginning_offsets(partitions),
                await self.end_offsets(partitions),
            )
        return {at: range(starts[at], ends[at]) for at in partitions}

    async def read_all(self, topic: str) -> AsyncIterator[Record]:
        """The records that the topic holds now."""
        async for record in self.read(await self.offsets_of(topic)):
            yield record

    async def read(self, offsets: Mapping[Any, range]) -> AsyncIterator[Record]:
        """The records in these ranges of offsets, a partition at a time, outside any group."""
        for partition, wanted in offsets.items():
            if not wanted:
                continue
            self.assign([partition])
            self.seek(partition, wanted.start)
            while (start := await self.position(partition)) < wanted.stop:
                async with in_time(self.connection):
                    while await self.position(partition) == start:
                        records = await self.poll(timeout_ms=50)
                for record in records:
                    if record.offset < wanted.stop:
                        yield record


class _PartitionRecords(fetcher.PartitionRecords):  # type: ignore[misc]
    """aiokafka's walk over a fetch, which skips aborted transactions, making our records."""

    def __iter__(self) -> Any:
        return self._records_iterator

    def _consumer_record(self, place: Any, parsed: Any) -> Record:
        key, value, headers = parsed.key, parsed.value, parsed.headers
        size = _RECORD_OVERHEAD + len(key or b"") + len(value or b"")
        for name, content in headers:
            size += _HEADER_OVERHEAD + len(name) + len(content or b"")
        timestamp, is_omitted = parsed.timestamp or 0, type(parsed) is OmittedRecord
        return Record(
            place.partition, parsed.offset, timestamp, key, value, headers, size, is_omitted
        )

    def _contains_abort_marker(self, batch: Any) -> bool:
        try:
            return bool(super()._contains_abort_marker(iter(batch)))
        except errors.KafkaError:  # compaction can leave a marker's batch empty
            return False


fetcher.MemoryRecords, fetcher.PartitionRecords = FetchedBatches, _PartitionRecords
