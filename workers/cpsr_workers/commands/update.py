"""`cpsr kb update`: sending updates to the workers, undoing them, and listing those in force."""

import sys
from contextlib import suppress
from itertools import chain
from pathlib import Path
from typing import NamedTuple

from cpsr import CpsrError
from cpsr.cli.tables import printable
from cpsr.formats.json_files import read_values
from cpsr.updates.messages import UpdateError, decode_update, encode_update, key_of
from cpsr_workers.kafka.cluster import Cluster, connected
from cpsr_workers.kafka.connection import Connection
from cpsr_workers.kafka.consumer import Consumer
from cpsr_workers.kafka.contact import in_time, running
from cpsr_workers.kafka.producer import Producer
from cpsr_workers.kafka.records import Message
from cpsr_workers.kafka.topics import TopicAdmin, check_one_partition


class UpdateLine(NamedTuple):
    """An update from the user's file, encoded for the topic."""

    number: int
    key: bytes
    value: bytes


def read_updates(file: Path | None) -> list[UpdateLine]:
    """All the updates of a file or of standard input. Raises CpsrError if any is not valid."""
    lines = []
    for number, line in chain.from_iterable(read_values(file)):
        try:
            update = decode_update(line)
            lines.append(UpdateLine(number, key_of(update), encode_update(update)))
        except UpdateError as error:
            raise CpsrError(f"line {number}: {printable(error)}; nothing was sent") from None
    if not lines:
        raise CpsrError(f"{file or 'standard input'} holds no updates")
    return lines


async def send_updates(
    lines: list[UpdateLine], undo: bool, connection: Connection, topic: str, replication: int | None
) -> None:
    """Send the updates, or their tombstones, and print the position from which they hold."""
    async with connected(connection) as cluster:
        if undo:
            in_force = await _in_force(cluster, topic)
            for number, key, _ in lines:
                if key not in in_force:
                    missing = f"no update in force has the key {printable(key.decode())}"
                    raise CpsrError(f"line {number}: {missing} (see --list); nothing was sent")
        async with in_time(connection):
            await TopicAdmin(cluster, replication).provide_compacted(topic)
        check_one_partition(topic, await cluster.partition_count(topic))
        producer = Producer(cluster)
        await producer.reset()
        messages = [Message(0, key, None if undo else value, []) for _, key, value in lines]
        answer = await producer.send(topic, messages)
    if refused := answer.refused:
        first = next(line.number for line in lines if line.key == refused[0].key)
        raise CpsrError(
            f"{topic} refused {len(refused):,} of the updates, from line {first}; the others were"
            " sent. See its max.message.bytes"
        )
    position = answer.offsets[0].stop
    print(f"{'undid' if undo else 'sent'} {len(lines):,}; in force from position {position}")


async def list_updates(connection: Connection, topic: str) -> None:
    """Print the updates in force, as JSON Lines."""
    async with connected(connection) as cluster:
        in_force = await _in_force(cluster, topic)
    for key, message in in_force.items():
        with suppress(UpdateError):  # workers skip these too
            if key_of(update := decode_update(message)) == key:
                sys.stdout.buffer.write(encode_update(update) + b"\n")


async def _in_force(cluster: Cluster, topic: str) -> dict[bytes | None, bytes]:
    if not await cluster.has_topic(topic):
        return {}
    async with running(Consumer(cluster.connection)) as consumer:
        latest = {record.key: record.value async for record in consumer.read_all(topic)}
    return {key: message for key, message in latest.items() if message is not None}
