"""`cpsr replay`: dead letters back to the input topic, each once.

A receipt for each is written to a compacted topic, in the transaction that sends it. A consumer
group's offsets would not do: they pass over the causes that are left out, and expire in a week.
"""

from collections import Counter, defaultdict
from collections.abc import AsyncIterator, Collection
from contextlib import AsyncExitStack
from dataclasses import dataclass
from typing import Any

from aiokafka import errors

from cpsr import CpsrError
from cpsr.cli.tables import print_table, printable
from cpsr_workers.kafka.clients import in_time, new_producer, running, wait_for_broker
from cpsr_workers.kafka.connection import Connection
from cpsr_workers.kafka.consumer import Consumer
from cpsr_workers.kafka.headers import CAUSE, OMITTED, SOURCE, SOURCE_TIMESTAMP, senders_own
from cpsr_workers.kafka.outbox import Outbox
from cpsr_workers.kafka.topics import Topic, cluster_topics

# Workers cannot read past an open transaction, so one that a kill leaves behind must end soon.
_TRANSACTION_MS = 15_000
_TRANSACTION_LETTERS, _TRANSACTION_BYTES = 2_000, 4 << 20


class Letter:
    def __init__(self, record: Any) -> None:
        self.record, headers = record, dict(record.headers)
        own_place = b"%s/%d/%d" % (record.topic.encode(), record.partition, record.offset)
        source = headers.get(SOURCE) or own_place
        # Duplicates share this. The timestamp tells apart the offsets of a topic that was remade.
        self.identity = b"%s@%s" % (source, headers.get(SOURCE_TIMESTAMP) or b"")
        self.source = source.decode(errors="replace")
        self.cause = (headers.get(CAUSE) or b"unknown").decode(errors="replace")
        self.is_omitted = OMITTED in headers
        topic, partition, *_ = f"{self.source}/".split("/")
        self.topic, self.partition = topic, int(partition) if partition.isdecimal() else 0


class Sender:
    """Sends letters with their receipts, a transaction at a time."""

    def __init__(self, connection: Connection, producer: Any, topics: tuple[Topic, Topic]) -> None:
        self._connection, self._producer, self._topics = connection, producer, topics
        self._outboxes: list[Outbox] = []
        self._letters = self._bytes = 0

    async def send(self, letter: Letter) -> bool:
        """False if the letter does not fit the input topic."""
        if not self._outboxes:
            self._outboxes = [await Outbox.to(each, self._producer, True) for each in self._topics]
        (documents, receipts), record = self._outboxes, letter.record
        # Its old partition is where its producer, whatever the partitioner, puts that key.
        headers = senders_own(record.headers)
        if not documents.add(letter.partition, record.key, record.value, headers):
            return False
        receipts.add(0, letter.identity, letter.cause.encode(), [])
        self._letters += 1
        self._bytes += len(record.key or b"") + len(record.value or b"")
        if self._letters >= _TRANSACTION_LETTERS or self._bytes >= _TRANSACTION_BYTES:
            await self.flush()
        return True

    async def flush(self) -> None:
        if self._letters:
            async with in_time(self._connection), self._producer.transaction():
                for outbox in self._outboxes:
                    await outbox.deliver(self._producer)
        self._outboxes, self._letters, self._bytes = [], 0, 0


@dataclass(frozen=True)
class Replay:
    connection: Connection
    input_topic: str
    dead_letter_topic: str
    receipts_topic: str
    replication: int | None

    async def run(self, causes: Collection[str], is_dry: bool) -> None:
        await wait_for_broker(self.connection)
        async with AsyncExitStack() as clients:
            consumer = await clients.enter_async_context(running(Consumer(self.connection)))
            for name in (self.dead_letter_topic, self.input_topic):
                if not await consumer.has_topic(name):
                    raise CpsrError(f"there is no topic {name}")
            # Starting a sender ends any other's transaction, so the receipts are read after it.
            sender = None if is_dry else await self._start_sender(clients)
            try:
                counts = await self._go_through(consumer, sender, causes)
            except errors.ProducerFenced:
                raise CpsrError("another replay took over, or this one stalled") from None
        columns = ["waiting", "sent now", "sent before", "cannot be sent"]
        rows = [[cause, *(f"{counts[cause][c]:,}" for c in columns)] for cause in sorted(counts)]
        print_table(["cause", *columns], rows, text_columns=1)

    async def _start_sender(self, clients: AsyncExitStack) -> Sender:
        async with cluster_topics(self.connection, self.replication) as topics:
            documents = await topics.describe(self.input_topic)
            receipts = await topics.provide_compacted(self.receipts_topic)
        producer = new_producer(
            self.connection, transactional_id=receipts.name, transaction_timeout_ms=_TRANSACTION_MS
        )
        async with in_time(self.connection):
            await clients.enter_async_context(running(producer))
        return Sender(self.connection, producer, (documents, receipts))

    async def _go_through(
        self, consumer: Consumer, sender: Sender | None, causes: Collection[str]
    ) -> dict[str, Counter[str]]:
        counts: defaultdict[str, Counter[str]] = defaultdict(Counter)
        sent = set()
        if sender or await consumer.has_topic(self.receipts_topic):
            sent = {record.key async for record in consumer.read_to_the_end(self.receipts_topic)}
        async for letter in self._distinct_letters(consumer):
            is_wanted = not causes or letter.cause in causes
            obstacle, state = self._obstacle(letter), "waiting"
            if letter.identity in sent:
                obstacle, state = None, "sent before"
            elif sender and is_wanted and not obstacle:
                state = "sent now"
                if not await sender.send(letter):
                    obstacle = f"is too large for {self.input_topic}"
            if obstacle and is_wanted:
                print(printable(f"{letter.source} {obstacle}"))
            counts[letter.cause]["cannot be sent" if obstacle else state] += 1
        if sender:
            await sender.flush()
        return counts

    def _obstacle(self, letter: Letter) -> str | None:
        if letter.is_omitted:
            return f"did not fit {self.dead_letter_topic}, so its letter holds no document"
        if letter.topic != self.input_topic:
            return f"did not come from {self.input_topic}; see --input-topic"
        return None

    async def _distinct_letters(self, consumer: Consumer) -> AsyncIterator[Letter]:
        """Those there now: a document that fails again is a new letter, for a later run."""
        seen = set()
        async for record in consumer.read_to_the_end(self.dead_letter_topic):
            letter = Letter(record)
            if (letter.identity, letter.is_omitted) not in seen:
                seen.add((letter.identity, letter.is_omitted))
                yield letter
