"""The batch loop, which is why no document is lost: nothing is committed until it is delivered.

Faust's agents acknowledge a message even when handling or sending it fails, so none is used.
"""

import asyncio
import logging
import time
from collections.abc import Callable
from contextlib import AsyncExitStack, suppress
from typing import Any

from aiokafka import AIOKafkaProducer, errors
from mode import Service

from cpsr import CpsrError, Linker
from cpsr_workers.health import Health
from cpsr_workers.metrics import Metrics
from cpsr_workers.outbox import Outbox
from cpsr_workers.routing import route
from cpsr_workers.settings import Settings
from cpsr_workers.source import Source
from cpsr_workers.topics import Topic, prepare_topics

_CLOSE_SECONDS = 5

_log = logging.getLogger(__name__)


class BatchLoop(Service):
    mundane_level = "debug"

    def __init__(self, linker: Linker, settings: Settings, on_failure: Callable[[], None]) -> None:
        super().__init__()
        self.health, self.metrics = Health(), Metrics(linker)
        self._linker, self._settings, self._on_failure = linker, settings, on_failure
        self._has_batch = False

    async def on_start(self) -> None:
        self._task = asyncio.create_task(self._run_to_the_end())

    async def on_stop(self) -> None:
        """Drain: a batch in flight is delivered and committed first."""
        self.health.is_stopping = True
        if not self._has_batch:
            self._task.cancel()
        await asyncio.wait([self._task])

    async def _run_to_the_end(self) -> None:
        try:
            async with AsyncExitStack() as clients:
                await self._run(clients)
        except Exception as error:
            self.health.failure = error
            self._on_failure()

    async def _run(self, clients: AsyncExitStack) -> None:
        topics = await self._wait_for_topics()
        producer = AIOKafkaProducer(
            **self._settings.connection, acks="all", enable_idempotence=True
        )
        source = Source(self._settings, self.health, self.metrics)
        for client in (producer, source.consumer):
            clients.push_async_callback(_close, client)
            await client.start()
        clients.callback(asyncio.create_task(source.watch()).cancel)
        while not self.health.is_stopping:
            if records := await source.read():
                self._has_batch = True
                with self.metrics.batch_seconds.time():
                    await self._handle(records, source, producer, topics)
                self._has_batch = False

    async def _handle(
        self, records: list[Any], source: Source, producer: Any, topics: tuple[Topic, Topic]
    ) -> None:
        now = time.time()
        oldest = min(record.timestamp or 0 for record in records) / 1000
        self.metrics.lag_seconds.set(max(now - oldest, 0))
        # A new timestamp, so that retention cannot expire the results of an old backlog at once.
        outboxes = [
            Outbox(topic, len(await producer.partitions_for(topic.name)), int(now * 1000))
            for topic in topics
        ]

        # 1. Link off the event loop, which keeps the heartbeats and the health checks going.
        report = await asyncio.to_thread(route, records, self._linker, *outboxes)
        try:
            async with asyncio.timeout(self._settings.broker_timeout):
                # 2. Wait until the broker has every result and every dead letter.
                for outbox in outboxes:
                    await outbox.deliver(producer)
                report.tally.lap("deliver")
                # 3. Only then commit. Any failure before this leaves the batch to be read again.
                await source.commit()
                report.tally.lap("commit")
        except TimeoutError:
            raise self._no_answer() from None
        self.metrics.record(report)

    async def _wait_for_topics(self) -> tuple[Topic, Topic]:
        try:
            async with asyncio.timeout(self._settings.broker_timeout):
                while True:
                    with suppress(errors.KafkaConnectionError):
                        return await prepare_topics(self._settings)
                    _log.warning("waiting for a broker at %s", self._settings.broker)
                    await asyncio.sleep(2)
        except TimeoutError:
            raise self._no_answer() from None

    def _no_answer(self) -> CpsrError:
        broker, seconds = self._settings.broker, self._settings.broker_timeout
        return CpsrError(f"the broker at {broker} gave no answer for {seconds:g} s")


async def _close(client: Any) -> None:
    """Without a broker, a client would wait for ever to leave its group or flush."""
    await asyncio.wait([asyncio.create_task(client.stop())], timeout=_CLOSE_SECONDS)
