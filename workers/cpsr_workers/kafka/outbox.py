"""Messages for one topic, packed into record batches that the broker will accept."""

import asyncio
import time
from collections import defaultdict
from typing import Any

from aiokafka.producer.message_accumulator import BatchBuilder
from aiokafka.record.default_records import DefaultRecordBatch, DefaultRecordBatchBuilder

from cpsr_workers.kafka.headers import Headers
from cpsr_workers.kafka.topics import Topic

_BATCH_BYTES = 1 << 20
_PLAIN, _GZIP = DefaultRecordBatch.CODEC_NONE, DefaultRecordBatch.CODEC_GZIP

_size_at_most = DefaultRecordBatchBuilder.estimate_size_in_bytes


class Outbox:
    def __init__(self, topic: Topic, partitions: int, in_transaction: bool) -> None:
        self.topic = topic
        self.partitions, self._in_transaction = partitions, in_transaction
        # A new timestamp, so that retention cannot expire what comes of an old backlog at once.
        self._timestamp = int(time.time() * 1000)
        self._batch_bytes = min(_BATCH_BYTES, topic.max_bytes)
        self._batches: defaultdict[int, list[Any]] = defaultdict(list)

    @classmethod
    async def to(cls, topic: Topic, producer: Any, in_transaction: bool = False) -> "Outbox":
        return cls(topic, len(await producer.partitions_for(topic.name)), in_transaction)

    def add(self, spread: int, key: bytes | None, value: bytes | None, headers: Headers) -> bool:
        """Queue a message; return False if it cannot fit the topic.

        `send_batch` checks no sizes, and one refusal by the broker would stop the worker.
        """
        batches, now, codec = self._batches[spread % self.partitions], self._timestamp, _PLAIN
        if _size_at_most(key, value, headers) > self.topic.max_bytes:
            # The limit is on compressed bytes, so a book's result can fit Kafka's default 1 MB.
            for codec in (_PLAIN, _GZIP) if self.topic.keeps_gzip else (_PLAIN,):
                if len(self._alone(codec, key, value, headers)._build()) <= self.topic.max_bytes:
                    break
            else:
                return False
        elif batches and batches[-1].append(timestamp=now, key=key, value=value, headers=headers):
            return True
        batches.append(self._alone(codec, key, value, headers))
        return True

    async def deliver(self, producer: Any) -> int:
        """Return once the broker has every message, with the highest offset that follows them."""

        async def send_in_order(partition: int, batches: list[Any]) -> int:
            end = 0
            for batch in batches:
                sent = await (
                    await producer.send_batch(batch, self.topic.name, partition=partition)
                )
                end = sent.offset + batch.record_count()
            return end

        ends = await asyncio.gather(*map(send_in_order, self._batches, self._batches.values()))
        return max(ends, default=0)

    def _alone(self, codec: int, key: bytes | None, value: bytes | None, headers: Headers) -> Any:
        # A batch takes its first message whatever the size, and others only up to its limit.
        batch = BatchBuilder(self._batch_bytes, codec, is_transactional=self._in_transaction)
        batch.append(timestamp=self._timestamp, key=key, value=value, headers=headers)
        return batch
