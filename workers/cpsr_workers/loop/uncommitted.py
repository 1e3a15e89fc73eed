"""The batches that are linked but not committed, so that linking goes on during a delivery."""

import asyncio
from collections.abc import AsyncIterator
from contextlib import asynccontextmanager, suppress

from cpsr_workers.loop.routing import LinkedBatch

# Linking pauses while this much waits for the delivery before it.
_WAITING_BYTES = 32 << 20
# While more input is waiting, batches gather for this long, so that each commit covers several.
_LINGER_SECONDS = 0.1


class UncommittedBatches:
    """A bounded queue from the task that links to the task that delivers."""

    def __init__(self) -> None:
        self._waiting: list[LinkedBatch] = []
        self._open = 0
        self._has_batch, self._is_urgent = asyncio.Event(), asyncio.Event()
        self._is_taken = asyncio.Event()
        self.is_empty = asyncio.Event()  # nothing is being linked, waiting or being delivered
        self.is_empty.set()

    def begin(self) -> None:
        """Records have been read, and their batch will be `put`."""
        self._open += 1
        self.is_empty.clear()

    async def put(self, batch: LinkedBatch, more_is_coming: bool) -> None:
        """Queue the batch, and return once there is room for another."""
        self._waiting.append(batch)
        self._has_batch.set()
        is_full = sum(each.size for each in self._waiting) >= _WAITING_BYTES
        if is_full or not more_is_coming:
            self._is_urgent.set()
        if is_full:
            self._is_taken.clear()
            await self._is_taken.wait()

    @asynccontextmanager
    async def take(self) -> AsyncIterator[list[LinkedBatch]]:
        """Wait for batches, in order. They count as uncommitted until the block ends well."""
        await self._has_batch.wait()
        with suppress(TimeoutError):
            await asyncio.wait_for(self._is_urgent.wait(), _LINGER_SECONDS)
        batches, self._waiting = self._waiting, []
        self._has_batch.clear()
        self._is_urgent.clear()
        self._is_taken.set()
        yield batches
        self._open -= len(batches)
        batches.clear()
        if not self._open:
            self.is_empty.set()
