"""Messages for one topic, packed into record batches that the broker will accept."""

import asyncio
from collections import defaultdict
from typing import Any

from aiokafka.codec import gzip_encode
from aiokafka.partitioner import murmur2
from aiokafka.producer.message_accumulator import BatchBuilder
from aiokafka.record.default_records import DefaultRecordBatch, DefaultRecordBatchBuilder

from cpsr_workers.topics import Topic

Headers = list[tuple[str, bytes | None]]

_BATCH_BYTES = 1 << 20
# gzip here sees the value alone, and in the batch the whole record.
_GZIP_MARGIN = 1.02

_size_in_a_batch = DefaultRecordBatchBuilder.estimate_size_in_bytes


class Outbox:
    def __init__(self, topic: Topic, partitions: int, timestamp: int) -> None:
        self.topic = topic
        self._partitions = partitions
        self._timestamp = timestamp
        self._batch_bytes = min(_BATCH_BYTES, topic.max_bytes)
        self._batches: defaultdict[int, list[Any]] = defaultdict(list)

    def add(self, source: int, key: bytes | None, value: bytes | None, headers: Headers) -> bool:
        """Queue a message from partition `source`; return False if it cannot fit the topic.

        `send_batch` checks no sizes, and one refusal by the broker would stop the worker.
        """
        # Java's partitioner for keys. Without one, the order of the source partition is kept.
        partition = (source if key is None else murmur2(key) & 0x7FFFFFFF) % self._partitions
        batches = self._batches[partition]
        message = {"timestamp": self._timestamp, "key": key, "value": value, "headers": headers}
        size = _size_in_a_batch(key, value, headers)
        if size <= self.topic.max_bytes:
            if not batches or batches[-1].append(**message) is None:
                batches.append(BatchBuilder(self._batch_bytes, DefaultRecordBatch.CODEC_NONE))
                batches[-1].append(**message)
            return True
        # The limit is on compressed bytes, which lets a book's result into a topic of Kafka's 1 MB.
        if value and size - len(value) + _GZIP_MARGIN * len(gzip_encode(value)) <= self.topic.max_bytes:
            batches.append(BatchBuilder(self._batch_bytes, DefaultRecordBatch.CODEC_GZIP))
            batches[-1].append(**message)
            batches[-1].close()
            return True
        return False

    async def deliver(self, producer: Any) -> None:
        """Return once the broker has acknowledged every message."""

        async def send_in_order(partition: int, batches: list[Any]) -> None:
            for batch in batches:
                await (await producer.send_batch(batch, self.topic.name, partition=partition))

        await asyncio.gather(*map(send_in_order, self._batches, self._batches.values()))
