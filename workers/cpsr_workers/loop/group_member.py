"""Reading the input topic as a member of the group, and watching how far behind that is."""

import asyncio
import logging
from contextlib import AsyncExitStack, suppress
from itertools import chain
from typing import Any

from aiokafka import ConsumerRebalanceListener, errors

from cpsr_workers.kafka.clients import check_login, running
from cpsr_workers.kafka.connection import Connection
from cpsr_workers.kafka.consumer import Consumer
from cpsr_workers.loop.health import Health
from cpsr_workers.loop.metrics import Metrics
from cpsr_workers.loop.settings import Settings

_BATCH_RECORDS = 2_000
_POLL_MS = 1_000
_PROBE_SECONDS = 2

_log = logging.getLogger(__name__)


class Source(ConsumerRebalanceListener):  # type: ignore[misc]
    def __init__(
        self, connection: Connection, settings: Settings, health: Health, metrics: Metrics
    ) -> None:
        self._connection, self._settings = connection, settings
        self._health, self._metrics = health, metrics
        self._lag = 0
        self._positions: dict[Any, int] = {}
        self._has_moved = False
        # Clear from the moment records are handed out until they are committed.
        self.is_idle = asyncio.Event()
        self.is_idle.set()

    async def join(self, clients: AsyncExitStack) -> None:
        self._consumer = Consumer(
            self._connection,
            group_id=self._settings.group,
            session_timeout_ms=int(self._settings.session_timeout * 1000),
            heartbeat_interval_ms=1_000,
            rebalance_timeout_ms=300_000,
        )
        self._consumer.subscribe([self._settings.input_topic], listener=self)
        await clients.enter_async_context(running(self._consumer))

    async def on_partitions_revoked(self, revoked: Any) -> None:
        self._health.is_in_group = False
        await self.is_idle.wait()
        self._metrics.lag.clear()

    async def on_partitions_assigned(self, assigned: Any) -> None:
        self._health.is_in_group = True
        _log.info("reading partitions %s", sorted(each.partition for each in assigned))

    async def read(self) -> list[Any]:
        """The next records, perhaps none. The caller must `commit` once they are delivered."""
        try:
            batches = await self._consumer.getmany(timeout_ms=_POLL_MS, max_records=_BATCH_RECORDS)
        except errors.NoOffsetForPartitionError as error:
            await self._rewind(error.args[0], None)
            return []
        except errors.OffsetOutOfRangeError as error:
            for partition, offset in error.args[0].items():
                await self._rewind(partition, offset)
            return []
        if batches:
            self.is_idle.clear()
        elif self._health.is_in_group and not self._lag:
            self._health.note_progress()
            self._metrics.lag_seconds.set(0)
            await self._commit_skipped()
        return list(chain.from_iterable(batches.values()))

    async def commit(self) -> None:
        """Commit all that was read, which includes transaction markers and other gaps."""
        # Refused in a rebalance: the next owner reads the batch again, and gives the same results.
        with suppress(errors.CommitFailedError, errors.IllegalStateError):
            await self._consumer.commit()
        self._health.note_progress()
        self.is_idle.set()

    async def _commit_skipped(self) -> None:
        """Markers and aborted records at a partition's end would otherwise stay as lag."""
        if self._has_moved:
            self._has_moved = False
            with suppress(TimeoutError):
                async with asyncio.timeout(_PROBE_SECONDS):
                    await self.commit()

    async def _rewind(self, partition: Any, missing_offset: int | None) -> None:
        earliest = (await self._consumer.beginning_offsets([partition]))[partition]
        if partition not in self._consumer.assignment():
            return
        self._consumer.seek(partition, earliest)
        if missing_offset is not None:
            self._metrics.expired.inc(max(earliest - missing_offset, 0))
            _log.error(
                "offset %d of partition %d is gone from the broker; going on from %d",
                *(missing_offset, partition.partition, earliest),
            )

    async def watch(self) -> None:
        """Keep asking the broker for the lag, which also shows whether it is there."""
        while True:
            try:
                async with asyncio.timeout(2 * _PROBE_SECONDS):
                    await self._measure_lag()
            except (errors.KafkaError, TimeoutError):
                # A worker whose secrets have expired should exit, so that it reads the new ones.
                await check_login(self._connection)
            await asyncio.sleep(_PROBE_SECONDS if self._health.is_in_group else 0.1)

    async def _measure_lag(self) -> None:
        partitions = list(self._consumer.assignment())
        if not partitions:
            await self._consumer.status_of(self._settings.input_topic)
        ends = await self._consumer.end_offsets(partitions) if partitions else {}
        self._health.note_contact()
        positions = {each: await self._consumer.position(each) for each in partitions}
        self._has_moved |= positions != self._positions
        self._positions = positions
        lags = {each: max(ends[each] - positions[each], 0) for each in partitions}
        self._lag = sum(lags.values())
        for partition in lags.keys() & self._consumer.assignment():
            self._metrics.lag.labels(partition.partition).set(lags[partition])
