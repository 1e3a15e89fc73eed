"""Following the KB updates. Every worker reads all of them, so there is no consumer group."""

import asyncio
import logging
import time
from concurrent.futures import Executor
from contextlib import suppress
from typing import Any

from aiokafka import TopicPartition, errors

from cpsr import CpsrError
from cpsr.updates.live_kb import LiveKB
from cpsr_workers.kafka.clients import in_time, running
from cpsr_workers.kafka.connection import Connection
from cpsr_workers.kafka.consumer import Consumer
from cpsr_workers.kafka.topics import check_one_partition
from cpsr_workers.loop.health import Health
from cpsr_workers.loop.metrics import Metrics

_POLL_MS = 500
_SILENCE_SECONDS = 5
# The broker logs each denial, so it is not asked often.
_RETRY_SECONDS = {
    errors.UnknownTopicOrPartitionError: 0.5,
    errors.TopicAuthorizationFailedError: 30,
}

_log = logging.getLogger(__name__)


class UpdateFeed:
    def __init__(self, kb: LiveKB, thread: Executor, health: Health, metrics: Metrics) -> None:
        self._kb, self._thread, self._health, self._metrics = kb, thread, health, metrics

    async def follow(self, connection: Connection, topic: str) -> None:
        """Run for ever, keeping `health.has_updates` set for as long as the KB is current."""
        partition = TopicPartition(topic, 0)
        async with running(Consumer(connection)) as consumer:
            await self._wait_for_topic(consumer, topic)
            self._health.has_updates.clear()
            async with in_time(connection):
                await consumer.start_at_beginning([partition])
            self._health.note_contact()
            heard = time.monotonic()
            while True:
                if await self._take(consumer, partition) or not self._health.has_contact():
                    heard = time.monotonic()
                elif time.monotonic() - heard > connection.broker_timeout:
                    raise CpsrError(f"{topic} cannot be read, though the broker answers")

    async def _wait_for_topic(self, consumer: Consumer, topic: str) -> None:
        while True:
            pause = 1.0
            with suppress(errors.KafkaError):
                pause = _RETRY_SECONDS.get(await consumer.status_of(topic), 0)
                if not pause:
                    return
                if not self._health.has_updates.is_set():
                    _log.warning("%s is missing or hidden: no KB updates until it appears", topic)
                    self._health.has_updates.set()
            await asyncio.sleep(pause)

    async def _take(self, consumer: Consumer, partition: Any) -> bool:
        """Apply what has arrived. Returns whether the topic's broker still answers."""
        has_updates = self._health.has_updates
        try:
            # An empty topic wakes no wait, and should not hold up the start.
            fetched = await consumer.getmany(timeout_ms=_POLL_MS if has_updates.is_set() else 50)
        except errors.OffsetOutOfRangeError:
            raise CpsrError(f"{partition.topic} lost records, or was made anew") from None
        check_one_partition(
            partition.topic, len(consumer.partitions_for_topic(partition.topic) or ())
        )
        records = fetched.get(partition, [])
        silence = time.time() - (consumer.last_poll_timestamp(partition) or 0) / 1000
        if not records and silence > _SILENCE_SECONDS:
            if has_updates.is_set():
                _log.error("no word from %s; linking waits for it", partition.topic)
                has_updates.clear()
            return False
        # Compaction and transaction markers leave gaps, so the position is not counted out.
        position, end = await consumer.position(partition), consumer.last_stable_offset(partition)
        if position != self._kb.update_position:
            self._health.note_contact()
            await self._apply(records, position)
        if position >= end and not has_updates.is_set():
            _log.info("the KB is current, at update position %d", position)
            has_updates.set()
        return True

    async def _apply(self, records: list[Any], position: int) -> None:
        pairs = [(record.key, record.value) for record in records]
        faults = await asyncio.get_running_loop().run_in_executor(
            self._thread, self._kb.apply, pairs, position
        )
        for place, error in faults:
            _log.warning("skipped the update at offset %d: %s", records[place].offset, error)
        self._metrics.record_updates(self._kb, len(records) - len(faults), len(faults))
