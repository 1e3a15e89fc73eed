"""The batch loop: one task polls and links, while another delivers and commits."""

import asyncio
import time
from collections.abc import Callable, Coroutine
from concurrent.futures import ThreadPoolExecutor
from contextlib import AsyncExitStack, suppress
from functools import partial
from typing import Any

from mode import Service

from cpsr import CpsrError, Linker
from cpsr.hits.layout import layout_for
from cpsr.kernels.process import release_memory
from cpsr.updates.live_kb import LiveKB
from cpsr_workers.kafka.cluster import Cluster, connected
from cpsr_workers.kafka.connection import Connection
from cpsr_workers.kafka.contact import in_time
from cpsr_workers.kafka.offsets import Assignment
from cpsr_workers.kafka.topics import INPUT_BYTES, OUTPUT_BYTES, MayNotCreateError, TopicAdmin
from cpsr_workers.loop.delivery import Delivery
from cpsr_workers.loop.group_member import GroupMember
from cpsr_workers.loop.health import Health
from cpsr_workers.loop.metrics import WorkerMetrics
from cpsr_workers.loop.record_formats import RecordFormats
from cpsr_workers.loop.routing import route
from cpsr_workers.loop.settings import Settings
from cpsr_workers.loop.uncommitted import UncommittedBatches
from cpsr_workers.loop.update_feed import UpdateFeed

# A batch has as many records as the one before would have linked in this time, within these limits.
_BATCH_SECONDS = 0.25
_FIRST_RECORDS, _MOST_RECORDS = 8, 500
_RELEASE_SECONDS, _CANCEL_SECONDS = 5, 5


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
        self._layout = layout_for(linker.kb, formats.fields.keep) if settings.hits_topic else None
        self.health = Health()
        self.metrics = WorkerMetrics(linker, self.health)
        self._queue: UncommittedBatches | None = None
        self._feed: UpdateFeed | None = None
        self._parts: list[asyncio.Task[None]] = []  # the tasks that the loop's own has started
        # Batches and updates take turns on one thread, so the KB never changes within a batch.
        # It is not the event loop's, which keeps the heartbeats and the health checks going.
        self._linking_thread = ThreadPoolExecutor(1)

    async def on_start(self) -> None:
        """Start the loop, which connects in the background."""
        self._task = asyncio.create_task(self._guard(self._run()))

    async def on_stop(self) -> None:
        """Deliver and commit the batches in flight, unless the worker has failed, and stop."""
        self.health.is_stopping = True
        if self._queue:
            drained = asyncio.create_task(self._queue.is_empty.wait())
            await asyncio.wait([self._task, drained], return_when=asyncio.FIRST_COMPLETED)
            drained.cancel()
        if not self.health.failure:
            self._task.cancel()
        # Python 3.11's `wait_for` loses a cancellation that comes together with its result.
        while not (await asyncio.wait([self._task], timeout=_CANCEL_SECONDS))[0]:
            for part in self._parts:
                part.cancel()

    async def _guard(self, work: Coroutine[Any, Any, None]) -> None:
        """Run one of the worker's tasks. If it fails, so does the worker."""
        try:
            return await work
        except Exception as error:
            failure = error
        except asyncio.CancelledError:
            if (task := asyncio.current_task()) and task.cancelling():
                raise
            # The task awaited a cancelled future. That must not leave the worker alive but idle.
            failure = CpsrError("the Kafka client cancelled a request")
        if not self.health.failure:
            self.health.failure = failure
            self._task.cancel()
            self._on_failure()

    async def _run(self) -> None:
        async with AsyncExitStack() as clients, asyncio.TaskGroup() as tasks:
            self._start(tasks, self._start_tasks(clients, tasks))

    def _start(self, tasks: asyncio.TaskGroup, work: Coroutine[Any, Any, None]) -> None:
        self._parts.append(tasks.create_task(self._guard(work)))

    async def _start_tasks(self, clients: AsyncExitStack, tasks: asyncio.TaskGroup) -> None:
        settings, health, metrics = self._settings, self.health, self.metrics
        cluster = await clients.enter_async_context(connected(self._connection))
        await _provide_topics(cluster, settings)
        delivery = Delivery(cluster, settings, metrics)
        await delivery.producer.reset()
        self._queue = queue = delivery.queue
        if isinstance(kb := self._linker.kb, LiveKB):
            topic, thread = settings.updates_topic, self._linking_thread
            self._feed = UpdateFeed(cluster, topic, kb, thread, health, metrics)
            self._start(tasks, self._feed.follow())
        else:
            health.has_updates.set()
        # Joining any sooner would take partitions from workers that can link.
        await health.has_updates.wait()
        member = GroupMember(cluster, settings, queue.is_empty, health, metrics)
        await member.join(clients)
        for work in (member.watch(), self._link(member, queue), self._deliver(member, delivery)):
            self._start(tasks, work)
        while True:
            await asyncio.sleep(_RELEASE_SECONDS)
            release_memory()

    async def _link(self, member: GroupMember, queue: UncommittedBatches) -> None:
        max_records = _FIRST_RECORDS
        while True:
            await self.health.has_updates.wait()
            max_records = await self._link_batch(member, queue, max_records)

    async def _link_batch(
        self, member: GroupMember, queue: UncommittedBatches, max_records: int
    ) -> int:
        """Poll, link and queue one batch. Returns the most records that the next may have."""
        records, batch = await member.poll(max_records)
        if self.health.is_stopping:
            await asyncio.Future()  # until the task is cancelled
        if batch is None:
            return max_records
        queue.begin()
        if records:
            oldest = min(record.timestamp for record in records) / 1000
            self.metrics.lag_seconds.set(max(time.time() - oldest, 0))
            work = partial(route, records, self._linker, self._formats, self._layout, batch)
            await asyncio.get_running_loop().run_in_executor(self._linking_thread, work)
            rate = len(records) / (time.monotonic() - batch.read_at)
            max_records = max(1, min(int(rate * _BATCH_SECONDS), 2 * max_records, _MOST_RECORDS))
        await queue.put(batch, member.has_backlog())
        return max_records

    async def _deliver(self, member: GroupMember, delivery: Delivery) -> None:
        while True:
            is_refused = not await delivery.deliver(partial(self._check, member))
            assignment = delivery.queue.taken[0].assignment
            if is_refused:
                member.note_refused_commit(assignment)
            elif member.is_leaving(assignment) and delivery.producer.pace.is_slow():
                # Nothing of the waiting batches is sent yet, so the next owner repeats nothing.
                assignment.is_lost = True
            delivery.queue.finish()
            self.health.note_progress()

    async def _check(self, member: GroupMember, assignment: Assignment) -> None:
        async with in_time(self._connection):
            await asyncio.gather(
                # This only spares duplicates. The commit is what fences a member that was dropped.
                member.check_membership(assignment),
                # A fetch names its topic but not the id, so it may have read a topic made anew.
                member.check_topic(assignment),
                *([self._feed.check_topic()] if self._feed else []),
            )


async def _provide_topics(cluster: Cluster, settings: Settings) -> None:
    admin = TopicAdmin(cluster, settings.replication, settings.manage_topics)
    async with in_time(cluster.connection):
        await admin.provide_sized(settings.input_topic, settings.partitions, INPUT_BYTES)
        await admin.provide_sized(settings.output_topic, settings.partitions, OUTPUT_BYTES)
        if settings.hits_topic:
            await admin.provide_sized(settings.hits_topic, settings.partitions, INPUT_BYTES)
        await admin.provide_dead_letters(settings.dead_letter_topic)
        if settings.updates:
            with suppress(MayNotCreateError):  # the feed tells a missing topic from a hidden one
                await admin.provide_compacted(settings.updates_topic)
