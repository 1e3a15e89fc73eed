"""The batch loop: one task polls and links, while another delivers and commits."""

import asyncio
import time
from collections.abc import Callable, Coroutine
from concurrent.futures import ThreadPoolExecutor
from contextlib import AsyncExitStack, suppress
from typing import Any

from mode import Service

from cpsr import CpsrError, Linker
from cpsr.kernels.process import release_memory
from cpsr.updates.live_kb import LiveKB
from cpsr_workers.kafka.cluster import Cluster, connected
from cpsr_workers.kafka.connection import Connection
from cpsr_workers.kafka.contact import in_time
from cpsr_workers.kafka.topics import INPUT_BYTES, OUTPUT_BYTES, MayNotCreateError, TopicAdmin
from cpsr_workers.loop.delivery import Delivery
from cpsr_workers.loop.group_member import GroupMember
from cpsr_workers.loop.health import Health
from cpsr_workers.loop.metrics import WorkerMetrics
from cpsr_workers.loop.record_formats import RecordFormats
from cpsr_workers.loop.routing import LinkedBatch, route
from cpsr_workers.loop.settings import Settings
from cpsr_workers.loop.uncommitted import UncommittedBatches
from cpsr_workers.loop.update_feed import UpdateFeed

# A batch has as many records as the one before would have linked in this time, within these limits.
_BATCH_SECONDS = 0.25
_FIRST_RECORDS, _MOST_RECORDS = 8, 500
_RELEASE_SECONDS = 5


class BatchLoop(Service):
    """The worker's one Faust service. If any of its tasks fails, it calls `on_failure`."""

    mundane_level = "debug"

    def __init__(
        self,
        linker: Linker,
        formats: RecordFormats,
        connection: Connection,
        settings: Settings,
        on_failure: Callable[[], None],
    ) -> None:
        super().__init__()
        self._linker, self._connection, self._settings = linker, connection, settings
        self._formats, self._on_failure = formats, on_failure
        self.health = Health()
        self.metrics = WorkerMetrics(linker, self.health)
        self._uncommitted = UncommittedBatches()
        self._feed: UpdateFeed | None = None
        # Batches and updates take turns on one thread, so the KB never changes within a batch.
        # It is not the event loop's, which keeps the heartbeats and the health checks going.
        self._linking_thread = ThreadPoolExecutor(1)

    async def on_start(self) -> None:
        """Start the loop, which connects in the background."""
        self._task = asyncio.create_task(self._run_to_the_end())

    async def on_stop(self) -> None:
        """Deliver and commit the batches in flight, unless the worker has failed, and stop."""
        self.health.is_stopping = True
        drained = asyncio.create_task(self._uncommitted.is_empty.wait())
        await asyncio.wait([self._task, drained], return_when=asyncio.FIRST_COMPLETED)
        drained.cancel()
        if not self.health.failure:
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
        if not self.health.failure:
            self.health.failure = error
            self._task.cancel()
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
        settings, health, metrics = self._settings, self.health, self.metrics
        cluster = await clients.enter_async_context(connected(self._connection))
        await _provide_topics(cluster, settings)
        delivery = Delivery(cluster, settings, metrics)
        await delivery.producer.reset()
        if isinstance(kb := self._linker.kb, LiveKB):
            topic, thread = settings.updates_topic, self._linking_thread
            self._feed = UpdateFeed(cluster, topic, kb, thread, health, metrics)
            self._alongside(self._feed.follow(), clients)
        else:
            health.has_updates.set()
        # Joining any sooner would take partitions from workers that can link.
        await health.has_updates.wait()
        member = GroupMember(cluster, settings, self._uncommitted.is_empty, health, metrics)
        await member.join(clients)
        self._alongside(member.watch(), clients)
        self._alongside(self._link_batches(member), clients)
        self._alongside(self._deliver_batches(member, delivery), clients)
        while True:
            await asyncio.sleep(_RELEASE_SECONDS)
            release_memory()

    async def _link_batches(self, member: GroupMember) -> None:
        max_records = _FIRST_RECORDS
        while True:
            await self.health.has_updates.wait()
            max_records = await self._link_batch(member, max_records)

    async def _link_batch(self, member: GroupMember, max_records: int) -> int:
        """Poll, link and queue one batch. Returns the most records that the next may have."""
        records, batch = await member.poll(max_records)
        if self.health.is_stopping:
            await asyncio.Future()  # until the task is cancelled
        if batch is None:
            return max_records
        self._uncommitted.begin()
        if records:
            oldest = min(record.timestamp for record in records) / 1000
            self.metrics.lag_seconds.set(max(time.time() - oldest, 0))
            await asyncio.get_running_loop().run_in_executor(
                self._linking_thread, route, records, self._linker, self._formats, batch
            )
            rate = len(records) / (time.monotonic() - batch.read_at)
            max_records = max(1, min(int(rate * _BATCH_SECONDS), 2 * max_records, _MOST_RECORDS))
        await self._uncommitted.put(batch, member.has_backlog())
        return max_records

    async def _deliver_batches(self, member: GroupMember, delivery: Delivery) -> None:
        while True:
            async with self._uncommitted.take() as batches:
                await self._deliver(batches, member, delivery)
            self.health.note_progress()

    async def _deliver(
        self, batches: list[LinkedBatch], member: GroupMember, delivery: Delivery
    ) -> None:
        # A rebalance waits for the queue to empty, so these share one assignment.
        assignment = batches[-1].assignment
        async with in_time(self._connection):
            await asyncio.gather(
                # This only spares duplicates. The commit is what fences a member that was dropped.
                member.check_membership(assignment),
                # Fetches name a topic and not its id, so what they brought is trusted only now.
                member.check_topic(assignment),
                *([self._feed.check_topic()] if self._feed else []),
            )
        if not assignment.is_lost and not await delivery.deliver(batches):
            member.note_refused_commit(assignment)


async def _provide_topics(cluster: Cluster, settings: Settings) -> None:
    admin = TopicAdmin(cluster, settings.replication, settings.manage_topics)
    async with in_time(cluster.connection):
        await admin.provide_sized(settings.input_topic, settings.partitions, INPUT_BYTES)
        await admin.provide_sized(settings.output_topic, settings.partitions, OUTPUT_BYTES)
        await admin.provide_dead_letters(settings.dead_letter_topic)
        if settings.updates:
            with suppress(MayNotCreateError):  # the feed tells a missing topic from a hidden one
                await admin.provide_compacted(settings.updates_topic)


def _cancelled() -> CpsrError:
    """Awaiting a future that the client has cancelled must not leave a worker alive but idle."""
    return CpsrError("the Kafka client cancelled a request")
