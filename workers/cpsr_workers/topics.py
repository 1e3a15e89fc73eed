"""Creating the missing topics, and learning what the existing ones accept."""

import asyncio
import logging
from typing import Any, NamedTuple

from aiokafka import errors
from aiokafka.admin import AIOKafkaAdminClient, NewTopic
from aiokafka.admin.config_resource import ConfigResource, ConfigResourceType

from cpsr.documents import MAX_DOCUMENT_BYTES, MAX_RESULT_BYTES
from cpsr.errors import CpsrError
from cpsr_workers.settings import Settings

_KAFKA_DEFAULT_BYTES = 1_048_588
_KEY_AND_HEADER_BYTES = 1 << 20
INPUT_BYTES = MAX_DOCUMENT_BYTES + _KEY_AND_HEADER_BYTES
OUTPUT_BYTES = MAX_RESULT_BYTES + _KEY_AND_HEADER_BYTES
DEAD_LETTER_BYTES = INPUT_BYTES + _KEY_AND_HEADER_BYTES
_BROKER_DEFAULT = -1

_log = logging.getLogger(__name__)


class Topic(NamedTuple):
    name: str
    max_bytes: int
    is_compacted: bool = False


async def prepare_topics(settings: Settings) -> tuple[Topic, Topic]:
    """Return the topics for results and for dead letters."""
    output = Topic(settings.output_topic, OUTPUT_BYTES)
    dead_letters = Topic(settings.dead_letter_topic, DEAD_LETTER_BYTES)
    if not settings.manage_topics:
        return output, dead_letters
    admin = AIOKafkaAdminClient(**settings.connection)
    try:
        await admin.start()
        existing = await admin.list_topics()
        for topic in (Topic(settings.input_topic, INPUT_BYTES), output, dead_letters):
            if topic.name not in existing:
                await _create(admin, topic, settings)
        output, dead_letters = await _as_it_is(admin, output), await _as_it_is(admin, dead_letters)
    finally:
        await admin.close()
    if dead_letters.is_compacted:
        raise CpsrError(f"{dead_letters.name} is compacted, so it would lose dead letters")
    return output, dead_letters


async def _create(admin: Any, topic: Topic, settings: Settings) -> None:
    configs = {"max.message.bytes": str(topic.max_bytes)}
    holds_dead_letters = topic.name == settings.dead_letter_topic
    if holds_dead_letters:
        configs |= {"retention.ms": "-1", "retention.bytes": "-1", "cleanup.policy": "delete"}
    new = NewTopic(topic.name, 1 if holds_dead_letters else settings.partitions, 1, None, configs)
    new.replication_factor = _BROKER_DEFAULT  # the constructor predates KIP-464, and refuses it
    ((_, code, message),) = (await admin.create_topics([new])).topic_errors
    if code == errors.NoError.errno:
        _log.info("created the topic %s", topic.name)
    elif code != errors.TopicAlreadyExistsError.errno:  # another worker was quicker
        raise CpsrError(f"cannot create the topic {topic.name}: {message}")


async def _as_it_is(admin: Any, wanted: Topic) -> Topic:
    while True:
        resource = ConfigResource(ConfigResourceType.TOPIC, wanted.name)
        (response,) = await admin.describe_configs([resource])
        ((code, _, _, _, entries),) = response.resources
        if code != errors.UnknownTopicOrPartitionError.errno:
            break
        await asyncio.sleep(0.05)  # a new topic has not reached this broker yet
    configs = {name: value for name, value, *_ in entries}
    max_bytes = int(configs.get("max.message.bytes", _KAFKA_DEFAULT_BYTES))
    if max_bytes < wanted.max_bytes:
        _log.warning(
            "%s takes messages of %d bytes; set its max.message.bytes to %d for all to fit",
            *(wanted.name, max_bytes, wanted.max_bytes),
        )
    return Topic(wanted.name, max_bytes, "compact" in configs.get("cleanup.policy", ""))
