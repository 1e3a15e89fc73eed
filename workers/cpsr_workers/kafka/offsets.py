"""A consumer group's committed offsets. Each is stored with the id of the topic it counts in."""

from dataclasses import dataclass
from typing import Any

from aiokafka import errors
from aiokafka.client import CoordinationType
from aiokafka.protocol.commit import OffsetCommitRequest, OffsetFetchRequest
from aiokafka.protocol.group import HeartbeatRequest

from cpsr import CpsrError
from cpsr_workers.kafka.cluster import TRANSIENT, Cluster, Coordinator, error_for
from cpsr_workers.kafka.contact import in_time
from cpsr_workers.kafka.producer import Producer
from cpsr_workers.kafka.protocol import ErrorCode, FencedTxnOffsetCommit, StableOffsetFetch

# The member no longer owns these partitions, or they no longer exist.
_NOT_OURS = {
    ErrorCode.ILLEGAL_GENERATION,
    ErrorCode.UNKNOWN_MEMBER_ID,
    ErrorCode.REBALANCE_IN_PROGRESS,
    ErrorCode.GROUP_ID_NOT_FOUND,
    ErrorCode.UNKNOWN_TOPIC_OR_PARTITION,
}
_NO_LEADER_EPOCH = -1
_TOPIC_ID = "cpsr-topic-id="


@dataclass
class Assignment:
    """The partitions that a member got in one generation of its group."""

    group: str
    topic: str
    partitions: list[int]
    generation: int
    member_id: str
    topic_id: str | None = None  # None until it is known where to start
    is_lost: bool = False  # what was read under it is to be read again, and not delivered


async def committed_offsets(
    cluster: Cluster, assignment: Assignment, topic_id: str
) -> dict[int, int]:
    """By partition, once no open transaction can change them, less those of an earlier topic."""
    group, topic, partitions = assignment.group, assignment.topic, assignment.partitions

    def codes(response: Any) -> list[int]:
        # The stable version has the leader's epoch after the offset, and tagged fields at the end.
        at = 4 if isinstance(response, StableOffsetFetch.RESPONSE_TYPE) else 3
        own = [row[at] for each in response.topics for row in each[1]]
        return [getattr(response, "error_code", 0), *own]

    try:
        request = StableOffsetFetch(group, [(topic, partitions, {})], True, {})
        code, response = await cluster.ask(_coordinator(assignment), request, codes)
        rows = [(row[0], row[1], row[3]) for each in response.topics for row in each[1]]
    except errors.IncompatibleBrokerVersion:  # so no transaction of ours can be open there
        request = OffsetFetchRequest(group, [(topic, partitions)])
        code, response = await cluster.ask(_coordinator(assignment), request, codes)
        rows = [row[:3] for each in response.topics for row in each[1]]
    if code:
        raise error_for(code, group)

    def is_of_this_topic(note: str) -> bool:
        return not note.startswith(_TOPIC_ID) or note in (_TOPIC_ID, _TOPIC_ID + topic_id)

    return {number: at for number, at, note in rows if at >= 0 and is_of_this_topic(note or "")}


async def is_still_member(cluster: Cluster, assignment: Assignment) -> bool:
    """Whether the group still has the member, in that generation. A rebalance may be under way."""
    request = HeartbeatRequest(assignment.group, assignment.generation, assignment.member_id)
    code, _ = await cluster.ask(_coordinator(assignment), request)
    return code == ErrorCode.REBALANCE_IN_PROGRESS or code not in _NOT_OURS


async def commit_offsets(
    cluster: Cluster, producer: Producer, assignment: Assignment, offsets: dict[int, int]
) -> bool:
    """Commit them, with the producer's transaction if it has one.

    False if the partitions are no longer this member's. The transaction is then aborted.
    """
    group, note = assignment.group, f"{_TOPIC_ID}{assignment.topic_id}"
    member = assignment.generation, assignment.member_id
    if producer.transactional_id:
        await producer.add_group(group)
        rows: Any = [(number, at, _NO_LEADER_EPOCH, note, {}) for number, at in offsets.items()]
        topics: Any = [(assignment.topic, rows, {})]
        request = FencedTxnOffsetCommit(
            producer.transactional_id, group, *producer.identity, *member, None, topics, {}
        )
    else:
        own = [(assignment.topic, [(number, at, note) for number, at in offsets.items()])]
        request = OffsetCommitRequest(
            group, *member, OffsetCommitRequest.DEFAULT_RETENTION_TIME, own
        )
    try:
        async with in_time(cluster.connection):
            code, _ = await cluster.ask(
                _coordinator(assignment),
                request,
                lambda response: [row[1] for row in response.topics[0][1]],
                TRANSIENT - _NOT_OURS,
            )
    except errors.IncompatibleBrokerVersion:
        raise CpsrError("--exactly-once needs the transactions of Kafka 2.5 or later") from None
    if code in _NOT_OURS:
        if producer.transactional_id:
            await producer.reset()
        return False
    producer.check(code, group)
    if producer.transactional_id:
        await producer.commit()
    return True


def _coordinator(assignment: Assignment) -> Coordinator:
    return Coordinator(CoordinationType.GROUP, assignment.group)
