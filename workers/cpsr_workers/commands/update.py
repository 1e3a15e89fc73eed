"""`cpsr kb update`: sending facts to the workers, undoing them, and listing those in force."""

import sys
from contextlib import suppress
from itertools import chain
from pathlib import Path

from cpsr import CpsrError
from cpsr.cli.tables import printable
from cpsr.formats.json_files import read_values
from cpsr.updates.messages import (
    UpdateError,
    decode_update,
    encode_update,
    key_of,
)
from cpsr_workers.kafka.clients import in_time, new_producer, running, wait_for_broker
from cpsr_workers.kafka.connection import Connection
from cpsr_workers.kafka.consumer import Consumer
from cpsr_workers.kafka.outbox import Outbox
from cpsr_workers.kafka.topics import check_one_partition, cluster_topics

Fact = tuple[int, bytes, bytes]  # the number of its line, its key and its message


def read_facts(file: Path | None) -> list[Fact]:
    facts = []
    for number, line in chain.from_iterable(read_values(file)):
        try:
            update = decode_update(line)
            facts.append((number, key_of(update), encode_update(update)))
        except UpdateError as error:
            raise CpsrError(f"line {number}: {printable(error)}; nothing was sent") from None
    if not facts:
        raise CpsrError(f"{file or 'standard input'} holds no updates")
    return facts


async def send_facts(
    facts: list[Fact], undo: bool, connection: Connection, name: str, replication: int | None
) -> None:
    await wait_for_broker(connection)
    if undo:
        live = await _in_force(connection, name)
        for number, key, _ in facts:
            if key not in live:
                missing = f"no update in force has the key {printable(key.decode())}"
                raise CpsrError(f"line {number}: {missing} (see --list); nothing was sent")
    async with cluster_topics(connection, replication) as topics:
        topic = await topics.provide_compacted(name)
    async with running(new_producer(connection)) as producer:
        outbox = await Outbox.to(topic, producer)
        check_one_partition(name, outbox.partitions)
        for number, key, message in facts:
            if not outbox.add(0, key, None if undo else message, []):
                raise CpsrError(f"line {number}: too large for {name}; nothing was sent")
        async with in_time(connection):
            position = await outbox.deliver(producer)
    print(f"{'undid' if undo else 'sent'} {len(facts):,}; in force from position {position}")


async def list_facts(connection: Connection, name: str) -> None:
    await wait_for_broker(connection)
    for key, message in (await _in_force(connection, name)).items():
        with suppress(UpdateError):  # workers skip these too
            if key_of(update := decode_update(message)) == key:
                sys.stdout.buffer.write(encode_update(update) + b"\n")


async def _in_force(connection: Connection, name: str) -> dict[bytes, bytes]:
    latest = {}
    async with running(Consumer(connection)) as consumer:
        if await consumer.has_topic(name):
            async for record in consumer.read_to_the_end(name):
                latest[record.key] = record.value
    return {key: message for key, message in latest.items() if message is not None}
