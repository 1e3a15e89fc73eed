"""The topics as they should be: creating the missing ones, and learning what the others accept."""

import asyncio
import logging
from collections.abc import AsyncIterator
from contextlib import asynccontextmanager, suppress
from typing import Any, NamedTuple

from aiokafka import errors
from aiokafka.admin import AIOKafkaAdminClient, NewTopic
from aiokafka.admin.config_resource import ConfigResource, ConfigResourceType

from cpsr.documents import MAX_DOCUMENT_BYTES, MAX_RESULT_BYTES
from cpsr.errors import CpsrError
from cpsr_workers.kafka.clients import in_time
from cpsr_workers.kafka.connection import Connection
from cpsr_workers.loop.settings import Settings

KAFKA_DEFAULT_BYTES = 1_048_588
_KEY_AND_HEADER_BYTES = 1 << 20
INPUT_BYTES = MAX_DOCUMENT_BYTES + _KEY_AND_HEADER_BYTES
OUTPUT_BYTES = MAX_RESULT_BYTES + _KEY_AND_HEADER_BYTES
DEAD_LETTER_BYTES = INPUT_BYTES + _KEY_AND_HEADER_BYTES
_FOR_EVER = {"retention.ms": "-1", "retention.bytes": "-1", "cleanup.policy": "delete"}
# A reader that is cut off for longer than tombstones are kept would miss an undo.
_COMPACTED = {"cleanup.policy": "compact", "delete.retention.ms": str(365 * 86_400_000)}
_BROKER_DEFAULT = -1

_log = logging.getLogger(__name__)


class Topic(NamedTuple):
    name: str
    max_bytes: int
    policy: str = ""  # its cleanup.policy, if that is known
    keeps_gzip: bool = True

    @property
    def is_compacted(self) -> bool:
        return "compact" in self.policy


class MayNotCreateError(CpsrError):
    pass


class Topics:
    """The cluster's topics, as far as we may see them."""

    def __init__(self, admin: Any, names: list[str], replication: int | None) -> None:
        self._admin, self.names, self._replication = admin, names, replication

    async def provide(self, name: str, partitions: int, configs: dict[str, str]) -> Topic:
        if name not in self.names:
            await self._create(name, partitions, configs)
        return await self.describe(name)

    async def provide_compacted(self, name: str) -> Topic:
        topic = await self.provide(name, 1, _COMPACTED)
        if "delete" in topic.policy:
            raise CpsrError(f"{name} would lose old records; set its cleanup.policy to compact")
        return topic

    async def describe(self, name: str) -> Topic:
        resource = ConfigResource(ConfigResourceType.TOPIC, name)
        while True:
            (response,) = await self._admin.describe_configs([resource])
            ((code, _, _, _, entries),) = response.resources
            if code != errors.UnknownTopicOrPartitionError.errno:
                break
            await asyncio.sleep(0.05)  # a new topic has not reached this broker yet
        if code != errors.NoError.errno:
            _log.warning("may not read the settings of %s, so Kafka's size limit is assumed", name)
            return Topic(name, KAFKA_DEFAULT_BYTES)
        configs = {setting: value for setting, value, *_ in entries}
        keeps_gzip = configs["compression.type"] == "producer"
        return Topic(name, int(configs["max.message.bytes"]), configs["cleanup.policy"], keeps_gzip)

    async def _create(self, name: str, partitions: int, configs: dict[str, str]) -> None:
        new = NewTopic(name, partitions, 1, None, configs)
        # The constructor predates KIP-464, and refuses the broker's default.
        new.replication_factor = self._replication or _BROKER_DEFAULT
        ((_, code, message),) = (await self._admin.create_topics([new])).topic_errors
        if code == errors.NoError.errno:
            _log.info("created the topic %s", name)
        elif code in (
            errors.TopicAuthorizationFailedError.errno,
            errors.PolicyViolationError.errno,
        ):
            raise MayNotCreateError(
                f"{name} is missing or hidden from this user, who may not create it: {message}"
            )
        elif code != errors.TopicAlreadyExistsError.errno:  # another worker was quicker
            raise CpsrError(f"cannot create the topic {name}: {message}")


@asynccontextmanager
async def cluster_topics(connection: Connection, replication: int | None) -> AsyncIterator[Topics]:
    admin = AIOKafkaAdminClient(**connection.client_settings)
    try:
        async with in_time(connection):
            await admin.start()
            yield Topics(admin, await admin.list_topics(), replication)
    finally:
        await admin.close()


async def prepare_topics(connection: Connection, settings: Settings) -> tuple[Topic, Topic]:
    """Provide a worker's topics. Returns those for results and for dead letters."""
    wanted = (
        Topic(settings.output_topic, OUTPUT_BYTES),
        Topic(settings.dead_letter_topic, DEAD_LETTER_BYTES),
    )
    if not settings.manage_topics:
        return wanted
    async with cluster_topics(connection, settings.replication) as topics:
        if settings.input_topic not in topics.names:
            await topics.provide(settings.input_topic, settings.partitions, _taking(INPUT_BYTES))
        output = await topics.provide(wanted[0].name, settings.partitions, _taking(OUTPUT_BYTES))
        letters = await topics.provide(wanted[1].name, 1, _taking(DEAD_LETTER_BYTES) | _FOR_EVER)
        if settings.updates:
            with suppress(MayNotCreateError):  # the feed says so, and waits for it
                await topics.provide_compacted(settings.updates_topic)
    if letters.is_compacted:
        raise CpsrError(f"{letters.name} is compacted, so it would lose dead letters")
    for topic, ideal in zip((output, letters), wanted, strict=True):
        if topic.policy and topic.max_bytes < ideal.max_bytes:
            _log.warning(
                "%s takes messages of %d bytes; set its max.message.bytes to %d for all to fit",
                *(topic.name, topic.max_bytes, ideal.max_bytes),
            )
    return output, letters


def check_one_partition(updates_topic: str, partitions: int) -> None:
    if partitions > 1:
        raise CpsrError(f"{updates_topic} must have one partition, so that updates have one order")


def _taking(max_bytes: int) -> dict[str, str]:
    return {"max.message.bytes": str(max_bytes)}
