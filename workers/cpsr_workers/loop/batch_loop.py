"""The batch loop, which is why no document is lost: nothing is committed until it is delivered.

Faust's agents acknowledge a message even when handling or sending it fails, so none is used.
"""

import asyncio
import time
from collections.abc import Callable, Coroutine
from concurrent.futures import ThreadPoolExecutor
from contextlib import AsyncExitStack
from typing import Any

from mode import Service

from cpsr import CpsrError, Linker
from cpsr.updates.live_kb import LiveKB
from cpsr_workers.kafka.clients import in_time, new_producer, running, wait_for_broker
from cpsr_workers.kafka.connection import Connection
from cpsr_workers.kafka.outbox import Outbox
from cpsr_workers.kafka.topics import Topic, prepare_topics
from cpsr_workers.loop.group_member import Source
from cpsr_workers.loop.health import Health
from cpsr_workers.loop.metrics import Metrics
from cpsr_workers.loop.routing import route
from cpsr_workers.loop.settings import Settings
from cpsr_workers.loop.update_feed import UpdateFeed


class BatchLoop(Service):
    mundane_level = "debug"

    def __init__(
        self,
        linker: Linker,
        connection: Connection,
        settings: Settings,
        on_failure: Callable[[], None],
    ) -> None:
        super().__init__()
        self._linker, self._connection, self._settings = linker, connection, settings
        self._on_failure = on_failure
        self.health = Health()
        self.metrics = Metrics(linker, self.health)
        self._source = Source(connection, settings, self.health, self.metrics)
        # Batches and updates take turns on one thread, so the KB never changes within a batch.
        self._linking_thread = ThreadPoolExecutor(1)

    async def on_start(self) -> None:
        self._task = asyncio.create_task(self._run_to_the_end())

    async def on_stop(self) -> None:
        """Drain: a batch in flight is delivered and committed first."""
        self.health.is_stopping = True
        if self._source.is_idle.is_set():
            self._task.cancel()
        await asyncio.wait([self._task])

    async def _run_to_the_end(self) -> None:
        try:
            async with AsyncExitStack() as clients:
                await self._run(clients)
        except Exception as error:
            self._fail(error)
        except asyncio.CancelledError:
            if not self.health.is_stopping:
                self._fail(_cancelled())

    def _fail(self, error: BaseException | None) -> None:
        self.health.failure = self.health.failure or error
        self._on_failure()

    def _alongside(self, work: Coroutine[Any, Any, None], clients: AsyncExitStack) -> None:
        """Run `work` for as long as the loop does. If it fails, so does the worker."""

        def ended(task: asyncio.Task[None]) -> None:
            self._fail(_cancelled() if task.cancelled() else task.exception())

        task = asyncio.create_task(work)
        task.add_done_callback(ended)
        clients.push_async_callback(asyncio.wait, [task])
        clients.callback(task.cancel)
        clients.callback(task.remove_done_callback, ended)

    async def _run(self, clients: AsyncExitStack) -> None:
        connection, settings, source = self._connection, self._settings, self._source
        await wait_for_broker(connection)
        topics = await prepare_topics(connection, settings)
        producer = await clients.enter_async_context(running(new_producer(connection)))
        if isinstance(kb := self._linker.kb, LiveKB):
            feed = UpdateFeed(kb, self._linking_thread, self.health, self.metrics)
            self._alongside(feed.follow(connection, settings.updates_topic), clients)
        else:
            self.health.has_updates.set()
        # Joining any sooner would take partitions from workers that can link.
        await self.health.has_updates.wait()
        await source.join(clients)
        self._alongside(source.watch(), clients)
        while not self.health.is_stopping:
            await self.health.has_updates.wait()
            if records := await source.read():
                with self.metrics.batch_seconds.time():
                    await self._handle(records, producer, topics)

    async def _handle(self, records: list[Any], producer: Any, topics: tuple[Topic, Topic]) -> None:
        oldest = min(record.timestamp or 0 for record in records) / 1000
        self.metrics.lag_seconds.set(max(time.time() - oldest, 0))
        results, dead_letters = [await Outbox.to(topic, producer) for topic in topics]

        # 1. Link off the event loop, which keeps the heartbeats and the health checks going.
        report = await asyncio.get_running_loop().run_in_executor(
            self._linking_thread, route, records, self._linker, results, dead_letters
        )
        async with in_time(self._connection):
            # 2. Wait until the broker has every result and every dead letter.
            await results.deliver(producer)
            await dead_letters.deliver(producer)
            report.stats.lap("deliver")
            # 3. Only then commit. Any failure before this leaves the batch to be read again.
            await self._source.commit()
            report.stats.lap("commit")
        self.metrics.record(report)


def _cancelled() -> CpsrError:
    """Awaiting a future that the client has cancelled must not leave a worker alive but idle."""
    return CpsrError("the Kafka client cancelled a request")
