"""What becomes of each record: a result, a forwarded tombstone, or a dead letter."""

import time
from dataclasses import dataclass, field

from xxhash import xxh3_64_intdigest

from cpsr import DocumentError, Linker
from cpsr.documents import MAX_DOCUMENT_BYTES
from cpsr.errors import Cause
from cpsr.stats import LinkingStats
from cpsr_workers.kafka.headers import (
    CAUSE,
    ERROR,
    OMITTED,
    SOURCE,
    SOURCE_ID,
    SOURCE_TIMESTAMP,
    senders_own,
)
from cpsr_workers.kafka.offsets import Assignment
from cpsr_workers.kafka.partitioner import partition_hashes
from cpsr_workers.kafka.records import Headers, Message, Record
from cpsr_workers.loop.record_formats import SCHEMA_HEADER, RecordFormats

# About what Python's objects for a message and its headers take beside their contents.
_MESSAGE_OVERHEAD = 600


@dataclass
class LinkedBatch:
    """One poll of the input topic, as the messages to deliver and the offsets to commit then."""

    assignment: Assignment
    offsets: dict[int, int]
    results: list[Message] = field(default_factory=list)
    dead_letters: list[Message] = field(default_factory=list)
    size: int = 0  # about the memory that it holds
    stats: LinkingStats = field(default_factory=LinkingStats)
    read_at: float = field(default_factory=time.monotonic)


def route(
    records: list[Record], linker: Linker, formats: RecordFormats, batch: LinkedBatch
) -> None:
    """Link the records, and give the batch exactly one message for each."""
    documents = [record for record in records if record.value is not None]
    outcomes = iter(linker.link_messages(*formats.of(documents), batch.stats))
    topic = batch.assignment.topic.encode()
    topic_id = (batch.assignment.topic_id or batch.assignment.topic).encode()
    for record, partition_hash in zip(records, partition_hashes(records), strict=True):
        outcome = None if record.value is None else next(outcomes)
        place = b"/%d/%d" % (record.partition, record.offset)
        # An offset is also used again after a log is truncated, and some brokers have no topic ids.
        digest = xxh3_64_intdigest(record.value or record.key or b"", max(record.timestamp, 0))
        headers: Headers = [
            (SOURCE, topic + place),
            (SOURCE_TIMESTAMP, b"%d" % record.timestamp),
            (SOURCE_ID, b"%s%s/%016x" % (topic_id, place, digest)),
        ]
        if record.headers:
            # That header names the document's schema, and a result has another.
            headers[:0] = [each for each in senders_own(record.headers) if each[0] != SCHEMA_HEADER]
        message = Message(partition_hash, record.key, None, headers, record)
        batch.size += record.size + _MESSAGE_OVERHEAD
        if record.is_omitted:
            problem = f"the document is larger than {MAX_DOCUMENT_BYTES >> 20} MiB"
            batch.dead_letters.append(without_document(dead_letter(message, "too_large", problem)))
        elif isinstance(outcome, DocumentError):
            batch.dead_letters.append(dead_letter(message, outcome.cause, outcome.message))
        else:
            message.value = outcome
            batch.size += len(outcome or b"")
            batch.results.append(message)
    batch.stats.lap("pack")


def dead_letter(result: Message, cause: Cause, problem: str) -> Message:
    """What is sent in a result's place: its source record byte for byte, with the reason."""
    assert result.source
    why: Headers = [(CAUSE, cause.encode()), (ERROR, problem.encode(errors="replace"))]
    headers = senders_own(result.source.headers) + _added(result.headers) + why
    return Message(result.partition_hash, result.key, result.source.value, headers)


def without_document(letter: Message) -> Message:
    """The dead letter with only its source position and its reason."""
    return Message(letter.partition_hash, None, b"", [*_added(letter.headers), (OMITTED, b"true")])


def cause_of(letter: Message) -> str:
    """The word that says why a message is a dead letter."""
    return (dict(letter.headers)[CAUSE] or b"").decode()


def _added(headers: Headers) -> Headers:
    return headers[len(senders_own(headers)) :]
