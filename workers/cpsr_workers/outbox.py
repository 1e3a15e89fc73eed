"""Messages for one topic, packed into record batches that the broker will accept."""

import asyncio
from collections import defaultdict
from typing import Any

from aiokafka.codec import gzip_encode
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

    def add(self, spread: int, key: bytes | None, value: bytes | None, headers: Headers) -> bool:
        """Queue a message; return False if it cannot fit the topic.

        `send_batch` checks no sizes, and one refusal by the broker would stop the worker.
        """
        batches, now = self._batches[spread % self._partitions], self._timestamp
        size, codec = _size_in_a_batch(key, value, headers), DefaultRecordBatch.CODEC_NONE
        if size > self.topic.max_bytes:
            # The limit is on compressed bytes, so a book's result can fit Kafka's default 1 MB.
            saved = len(value) - _GZIP_MARGIN * len(gzip_encode(value)) if value else 0
            if size - saved > self.topic.max_bytes:
                return False
            codec = DefaultRecordBatch.CODEC_GZIP
        elif batches and batches[-1].append(timestamp=now, key=key, value=value, headers=headers):
            return True
        # A batch takes its first message whatever the size, and others only up to its limit.
        batches.append(BatchBuilder(self._batch_bytes, codec))
        batches[-1].append(timestamp=now, key=key, value=value, headers=headers)
        return True

    async def deliver(self, producer: Any) -> None:
        """Return once the broker has acknowledged every message."""

        async def send_in_order(partition: int, batches: list[Any]) -> None:
            for batch in batches:
                await (await producer.send_batch(batch, self.topic.name, partition=partition))

        await asyncio.gather(*map(send_in_order, self._batches, self._batches.values()))
