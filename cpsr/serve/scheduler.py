"""Where each request is linked, so that small ones are cheap and large ones hold up no others."""

import asyncio
from collections.abc import Callable
from concurrent.futures import ThreadPoolExecutor
from typing import TypeVar

from cpsr.errors import DocumentError
from cpsr.formats.messages import MessageFormat
from cpsr.serve.bodies import ServerRefusal
from cpsr.serve.following import Follower

Value = TypeVar("Value")
Outcome = bytes | DocumentError

_SMALL_BYTES = 16 << 10
_THREADS = 4
# Each holds its request in memory.
MAX_LARGE_JOBS = 32


class Scheduler:
    """Links small documents in batches on the event loop, and large ones in a pool of threads."""

    def __init__(self, follower: Follower) -> None:
        self._follower = follower
        self._small: list[tuple[bytes, MessageFormat, asyncio.Future[Outcome]]] = []
        self._threads = ThreadPoolExecutor(_THREADS)
        self._one_thread = ThreadPoolExecutor(1)
        self._large_jobs = 0

    async def link(self, message: bytes, encoding: MessageFormat) -> Outcome:
        """The encoded result of one encoded document, or the reason why it has none."""
        if len(message) > _SMALL_BYTES:
            return await self.run_in_thread(
                lambda: self._follower.served.linker.link_messages([message], [encoding])[0]
            )
        loop = asyncio.get_running_loop()
        if not self._small:
            loop.call_soon(self._link_small)
        outcome: asyncio.Future[Outcome] = loop.create_future()
        self._small.append((message, encoding, outcome))
        return await outcome

    async def run_in_thread(self, work: Callable[[], Value]) -> Value:
        """Do slow work off the event loop. Raises ServerRefusal if too much is waiting."""
        return await self._run(self._threads, work)

    async def run_in_turn(self, work: Callable[[], Value]) -> Value:
        """As `run_in_thread`, for work of which only one piece may run at a time."""
        return await self._run(self._one_thread, work)

    async def _run(self, threads: ThreadPoolExecutor, work: Callable[[], Value]) -> Value:
        if self._large_jobs >= MAX_LARGE_JOBS:
            raise ServerRefusal("busy", "too many large requests are waiting; try again")
        self._large_jobs += 1
        try:
            return await asyncio.get_running_loop().run_in_executor(threads, work)
        finally:
            self._large_jobs -= 1

    def _link_small(self) -> None:
        """Link the small documents that arrived together. A thread would cost more than they do."""
        messages, encodings, waiting = zip(*self._small, strict=True)
        self._small = []
        try:
            outcomes = self._follower.served.linker.link_messages(messages, encodings)
            for future, outcome in zip(waiting, outcomes, strict=True):
                if not future.done():
                    future.set_result(outcome)
        except Exception as error:
            for future in waiting:
                if not future.done():
                    future.set_exception(error)
